"""Prometheus metrics. With several workers, each writes to a shared folder that any can report."""

import os
from pathlib import Path

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    generate_latest,
    multiprocess,
)

SHARED_FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
_SECONDS = (0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        self.requests = Counter(
            "pointserve_requests", "Requests answered.", ["route", "status"], registry=registry
        )
        self.stages = Histogram(
            "pointserve_stage_seconds",
            "Time in each stage of a request, and its total.",
            ["route", "stage"],
            buckets=_SECONDS,
            registry=registry,
        )
        self.batch_size = Histogram(
            "pointserve_batch_size",
            "Clouds per run of a network.",
            buckets=(1, 2, 4, 8, 16, 32, 64),
            registry=registry,
        )
        self.queue_depth, self.upload_bytes = (
            Gauge(name, meaning, multiprocess_mode="livesum", registry=registry)
            for name, meaning in [
                ("pointserve_queue_depth", "Requests accepted and not yet answered."),
                ("pointserve_upload_bytes", "Bytes held for their uploads and replies."),
            ]
        )

    def report(self) -> bytes:
        if SHARED_FOLDER_VARIABLE not in os.environ:
            return generate_latest(self._registry)
        _forget_dead_workers(Path(os.environ[SHARED_FOLDER_VARIABLE]))
        combined = CollectorRegistry()
        multiprocess.MultiProcessCollector(combined)
        return generate_latest(combined)


def _forget_dead_workers(folder: Path) -> None:
    """A killed worker's gauges would count its requests as waiting for ever."""
    if os.name != "posix":  # On Windows, signal 0 is Ctrl-C.
        return
    for gauges in folder.glob("gauge_livesum_*.db"):
        try:
            os.kill(int(gauges.stem.rpartition("_")[2]), 0)
        except ProcessLookupError:
            gauges.unlink(missing_ok=True)
