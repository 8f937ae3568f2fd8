# A server, and an agent for this machine's GPUs. docs/nodes.md explains the two variables that it needs.
name: gpupool

x-service: &service
  build:
    context: .
    dockerfile: deploy/Dockerfile
  init: true
  restart: unless-stopped

services:
  server:
    <<: *service
    command: [gpupool, server]
    environment:
      GPUPOOL_JOIN_TOKEN: ${GPUPOOL_JOIN_TOKEN:?set it to a secret, such as the output of openssl rand -hex 32}
      GPUPOOL_PUBLIC_URL: http://${GPUPOOL_HOST:?set it to the name by which other machines reach this one}:8470
    ports:
      - 8470:8470  # the panel and the API
      - 8471:8471  # agents' reports
    volumes:
      - server:/var/lib/gpupool
    healthcheck:
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 8471), 2)"]
      interval: 5s
      start_period: 30s

  agent:
    <<: *service
    command: [gpupool-agent]
    user: root
    # Programs' traffic goes straight to the relays, with no proxy or address translation between.
    network_mode: host
    environment:
      GPUPOOL_SERVER: http://127.0.0.1:8470
      GPUPOOL_JOIN_TOKEN: ${GPUPOOL_JOIN_TOKEN:?}
      GPUPOOL_NAME: ${GPUPOOL_HOST:?}
      GPUPOOL_ADVERTISE: ${GPUPOOL_HOST:?}
      GPUPOOL_PORT: "8472"
      GPUPOOL_RELAY_PORTS: 8500-8999
    volumes:
      - agent:/var/lib/gpupool
      - /run/gpupool:/run/gpupool  # the socket by which programs on this machine count as local
    depends_on:
      server:
        condition: service_healthy
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: all, capabilities: [gpu]}

volumes:
  server:
  agent:
