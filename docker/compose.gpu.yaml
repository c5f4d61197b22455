# docker compose -f compose.yaml -f docker/compose.gpu.yaml up
services:
  pointserve:
    build:
      target: gpu
    image: pointserve-gpu
    # One worker's bound, and room for CUDA's libraries.
    mem_limit: ${POINTSERVE_MEMORY:-8g}
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]
