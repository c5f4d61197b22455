services:
  pointserve:
    build:
      context: .
      target: cpu
    ports:
      - "127.0.0.1:8000:8000"
    environment:
      POINTSERVE_API_KEY: ${POINTSERVE_API_KEY:-}
      POINTSERVE_WORKERS: ${POINTSERVE_WORKERS:-1}
    volumes:
      - ${POINTSERVE_MODELS:-models}:/models:ro
      - kernels:/var/cache/pointserve
    read_only: true
    tmpfs:
      - /tmp:size=64m
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true
    # One worker's bound. Raise it in step with POINTSERVE_WORKERS.
    mem_limit: ${POINTSERVE_MEMORY:-6g}
    stop_grace_period: 60s
    restart: unless-stopped

volumes:
  kernels:
  models:
