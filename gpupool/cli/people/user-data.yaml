#cloud-config
# Gives a machine with no GPU those of one gpupool allocation. It needs Python 3.11 or later as python3.
# `gpupool tokens cloud-init` prints this file with the words between @ signs filled in.
package_update: true
packages: [python3-venv]
write_files:
  # By its URL, since a package of this name in an index would be somebody else's.
  - path: /etc/gpupool/requirements.txt
    permissions: "0600"
    content: |
      @SOURCE@
  # Whoever can read this can use the allocation's GPUs.
  - path: /etc/gpupool/allocation.env
    permissions: "0644"
    content: |
      GPUPOOL_URL=@URL@
      GPUPOOL_TOKEN=@TOKEN@
      GPUPOOL_ALLOCATION=@ALLOCATION@
  # Not a profile, which services and `ssh HOST COMMAND` would not read.
  - path: /usr/local/bin/gpupool
    permissions: "0755"
    content: |
      #!/bin/sh
      . /etc/gpupool/allocation.env
      export GPUPOOL_URL GPUPOOL_TOKEN GPUPOOL_ALLOCATION
      exec /opt/gpupool/bin/gpupool "$@"
runcmd:
  - [python3, -m, venv, /opt/gpupool]
  - [/opt/gpupool/bin/pip, install, --requirement, /etc/gpupool/requirements.txt]
  # Fails, and so does `cloud-init status`, unless the pool answers and takes the token.
  - [/usr/local/bin/gpupool, ps]
