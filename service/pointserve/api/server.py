"""Run the application under uvicorn."""

import os
import tempfile
from functools import partial

import uvicorn

from pointserve.api.app import create_app
from pointserve.api.metrics import SHARED_FOLDER_VARIABLE
from pointserve.settings import Settings
from pointserve.tasks.engine import Engine

_LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"line": {"format": "%(asctime)s %(levelname)s %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "line"}},
    "loggers": {
        name: {"handlers": ["stderr"], "level": "INFO"} for name in ("pointserve", "uvicorn")
    },
}
_WORKER_PATIENCE_SECONDS = 30
_SHUTDOWN_SECONDS = 50


def serve(settings: Settings) -> None:
    run = partial(
        uvicorn.run,
        factory=True,
        host=settings.host,
        port=settings.port,
        workers=settings.workers,
        ws="none",
        access_log=False,
        log_config=_LOGGING,
        timeout_worker_healthcheck=_WORKER_PATIENCE_SECONDS,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    if settings.workers == 1:
        run(partial(create_app, settings))
        return
    # A bad model or device must stop the server here, not restart its workers for ever.
    Engine(settings)
    with tempfile.TemporaryDirectory(prefix="pointserve-metrics-") as folder:
        os.environ[SHARED_FOLDER_VARIABLE] = folder
        run("pointserve.api.app:create_app")
