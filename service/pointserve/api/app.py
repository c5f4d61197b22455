"""The FastAPI application: how it is put together, started and stopped."""

import asyncio
import gc
import logging
import signal
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from starlette.middleware.cors import CORSMiddleware

import pointserve
from pointserve.api import memory, page, problems, routes
from pointserve.api.admission import Admission
from pointserve.api.metrics import Metrics
from pointserve.api.observe import Observe
from pointserve.api.service import Service
from pointserve.settings import Settings
from pointserve.tasks.engine import Engine
from pointserve.tasks.warm_up import warm_up

log = logging.getLogger(__name__)


def create_app(settings: Settings | None = None) -> FastAPI:
    """Load and warm up the models, so that the first request is as quick as any."""
    settings = settings or Settings()
    metrics = Metrics()
    engine = Engine(settings)
    log.info("warming up; a first start also compiles kernels, for up to a minute")
    warm_up(engine)
    engine.store.on_batch = metrics.batch_size.observe
    # Threads beyond the cores keep them busy between requests, and fill a GPU's next batch.
    spare = settings.max_batch if engine.store.device == "cuda" else 1
    admission = Admission(settings, settings.cores_per_worker + spare, metrics)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        _drain_on_sigterm(admission, settings.drain_seconds)
        gc.freeze()  # Or each full collection stalls every request, walking numba's many objects.
        gibibytes = memory.bound(settings) / 2**30
        log.info("cores: %d; memory: at most %.1f GiB", settings.cores_per_worker, gibibytes)
        log.info("ready: %s on %s", ", ".join(engine.store.models), engine.store.provider)
        yield
        admission.close()

    app = FastAPI(
        title="pointserve",
        summary=pointserve.__doc__,
        version=version("pointserve"),
        lifespan=lifespan,
        exception_handlers=dict(problems.HANDLERS.items()),
        redoc_url=None,
    )
    app.state.service = Service(settings, engine, admission, metrics)
    app.include_router(routes.router)
    app.include_router(page.router)
    if settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=["GET", "POST"],
            allow_headers=["Authorization", "X-API-Key", "X-Request-ID"],
            expose_headers=["Retry-After", "Server-Timing", "X-Request-ID"],
        )
    app.add_middleware(Observe, metrics=metrics)
    return app


def _drain_on_sigterm(admission: Admission, seconds: float) -> None:
    """Refuse new work for a moment before uvicorn closes the port, so clients are told to retry."""
    stop, loop = signal.getsignal(signal.SIGTERM), asyncio.get_running_loop()
    if not callable(stop) or threading.current_thread() is not threading.main_thread():
        return

    def drain(number: int, _: object) -> None:
        admission.draining = True
        loop.call_soon_threadsafe(loop.call_later, seconds, stop, number, None)

    signal.signal(signal.SIGTERM, drain)
