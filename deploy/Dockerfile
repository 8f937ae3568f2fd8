# One image for the server and the agent. Build it from the project's root:
#   docker build -f deploy/Dockerfile -t gpupool .
FROM python:3.12-slim-bookworm AS base
# The compiler stays in the image, because the CPU device compiles kernels as they are launched.
RUN apt-get update \
    && apt-get install -y --no-install-recommends gcc libc6-dev libldap-2.5-0 \
    && rm -rf /var/lib/apt/lists/*

FROM base AS build
RUN apt-get update && apt-get install -y --no-install-recommends libldap-dev libsasl2-dev
COPY . /source
RUN python -m venv /opt/gpupool && /opt/gpupool/bin/pip install --no-cache-dir '/source[cluster,ldap,oidc]'

FROM base
COPY --from=build /opt/gpupool /opt/gpupool
COPY deploy/carry-over.sh /etc/gpupool/
RUN chmod -R a+rX /etc/gpupool \
    && useradd --system --user-group --home-dir /var/lib/gpupool gpupool \
    && install -d -m 755 -o gpupool -g gpupool /var/lib/gpupool
ENV PATH=/opt/gpupool/bin:$PATH \
    GPUPOOL_HOME=/var/lib/gpupool \
    GPUPOOL_FIRST_UID=200000 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
# The agent is run as root instead, so that it can give each user's work a uid of its own.
USER gpupool
VOLUME /var/lib/gpupool
EXPOSE 8470 8471
CMD ["gpupool", "server"]
