"""Run the application under uvicorn, and replace a worker that can no longer work."""

import multiprocessing
import os
import signal
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import uvicorn
from fastapi import FastAPI
from uvicorn.supervisors import Multiprocess

from pointserve.api.app import create_app
from pointserve.api.connection import Connection
from pointserve.api.metrics import SHARED_FOLDER_VARIABLE
from pointserve.runtime.graph import gpu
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
_ACCEPTS_PER_TURN = 12


def serve(settings: Settings) -> None:
    if settings.workers == 1:
        _serve_alone(settings)
        return
    # A bad model or device must stop the server here, not restart its workers for ever.
    Engine(settings)
    with tempfile.TemporaryDirectory(prefix="pointserve-metrics-") as folder:
        os.environ[SHARED_FOLDER_VARIABLE] = folder
        config = _configure(f"{__name__}:create_worker", settings)
        Multiprocess(config, sockets=_listeners(config)).run()


def create_worker() -> FastAPI:
    """One of several. uvicorn replaces it when it stops."""
    stop = partial(signal.raise_signal, signal.SIGTERM)
    if parent := multiprocessing.parent_process():
        _after(parent.join, stop)
    _after(gpu.lost.wait, stop)
    return create_app()


def _serve_alone(settings: Settings) -> None:
    config = _configure(partial(create_app, settings), settings)
    config.load()
    server = uvicorn.Server(config)

    def stop() -> None:
        time.sleep(settings.drain_seconds)
        server.should_exit = True

    _after(gpu.lost.wait, stop)
    with suppress(KeyboardInterrupt):
        server.run(_listeners(config))
        if gpu.lost.is_set():  # Only a new process gets a new CUDA context.
            os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])


def _after(wait: Callable[[], object], action: Callable[[], None]) -> None:
    def watch() -> None:
        wait()
        action()

    threading.Thread(target=watch, daemon=True).start()


def _listeners(config: uvicorn.Config) -> list[socket.socket]:
    """In each turn of a busy loop, uvloop accepts one connection from each: too few for a burst."""
    with config.bind_socket() as bound:
        return [bound.dup() for _ in range(_ACCEPTS_PER_TURN)]


def _configure(factory: str | Callable[[], FastAPI], settings: Settings) -> uvicorn.Config:
    return uvicorn.Config(
        factory,
        factory=True,
        host=settings.host,
        port=settings.port,
        workers=settings.workers,
        http=partial(Connection, settings),  # type: ignore[arg-type]
        ws="none",
        access_log=False,
        log_config=_LOGGING,
        timeout_worker_healthcheck=_WORKER_PATIENCE_SECONDS,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
