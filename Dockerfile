# Targets: `cpu` (the default) and `gpu`. BASE may be any Debian 12 image.
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS system
# Debian keeps only a package's newest build, so a pinned version would soon fail to install.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends python3 libgl1 libegl1 libgomp1 libusb-1.0-0 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --no-create-home pointserve \
    && install -d /models \
    && install -d -o pointserve /var/cache/pointserve
# Kernels are compiled for the processor that runs them, so on the first start and not here.
ENV PATH=/opt/pointserve/bin:$PATH \
    HOME=/tmp \
    NUMBA_CACHE_DIR=/var/cache/pointserve \
    POINTSERVE_HOST=0.0.0.0 \
    POINTSERVE_MODELS=/models
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=180s CMD ["python", "-c", \
    "import os, urllib.request as r; r.urlopen('http://127.0.0.1:%s/readyz' % os.getenv('POINTSERVE_PORT', 8000))"]
ENTRYPOINT ["pointserve"]
CMD ["serve"]

FROM system AS build-cpu
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends python3-venv ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && python3 -m venv /opt/pointserve
WORKDIR /src
COPY docker/requirements.txt ./
RUN pip install --no-cache-dir --no-deps --requirement requirements.txt
COPY . .
RUN pip install --no-cache-dir --no-deps .

FROM build-cpu AS build-gpu
RUN pip uninstall --yes onnxruntime \
    && pip install --no-cache-dir --no-deps --requirement docker/requirements-gpu.txt

FROM system AS gpu
COPY --from=build-gpu /opt/pointserve /opt/pointserve
ENV POINTSERVE_DEVICE=cuda
USER 10001

FROM system AS cpu
COPY --from=build-cpu /opt/pointserve /opt/pointserve
USER 10001
