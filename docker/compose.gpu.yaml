# docker compose -f compose.yaml -f docker/compose.gpu.yaml up
services:
  pointserve:
    build:
      target: gpu
    image: pointserve-gpu
    mem_limit: 8g
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]
