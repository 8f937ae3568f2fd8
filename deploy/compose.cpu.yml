# For a machine with no GPU: docker compose -f docker-compose.yml -f deploy/compose.cpu.yml up
services:
  agent:
    environment:
      GPUPOOL_CPU: "1"
    deploy: !reset null
