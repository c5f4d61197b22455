"""Bound the work that is waiting, and run it off the event loop."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from starlette.requests import ClientDisconnect, Request

from pointserve.api.metrics import Metrics
from pointserve.errors import Overloaded
from pointserve.settings import Settings

Result = TypeVar("Result")
Reserve = Callable[[int], None]
"""Claim room for an upload to grow to this many bytes."""


class Admission:
    """Only the event loop's thread touches the counts, so they need no lock."""

    def __init__(self, settings: Settings, threads: int, metrics: Metrics) -> None:
        self.draining = False
        self._settings, self._metrics = settings, metrics
        self._requests = self._bytes = 0
        self._pool = ThreadPoolExecutor(threads, "compute")

    @contextmanager
    def admit(self) -> Iterator[Reserve]:
        if self.draining:
            raise Overloaded("the server is shutting down: try again")
        if self._requests >= self._settings.max_requests:
            raise Overloaded(f"the server has {self._requests} requests in hand: try again")
        held = 0

        def reserve(size: int) -> None:
            nonlocal held
            more, others = max(size - held, 0), self._bytes - held
            if more and others and self._bytes + more > self._settings.max_in_flight:
                raise Overloaded("the server has no room for this upload just now: try again")
            held += more
            self._count(0, more)

        self._count(1, 0)
        try:
            yield reserve
        finally:
            self._count(-1, -held)

    async def compute(self, request: Request, work: Callable[[], Result]) -> Result:
        """Run `work` on a thread, unless the client leaves before its turn comes."""
        job = self._pool.submit(work)
        done = asyncio.wrap_future(job)
        # With the body read, the only message still to come is the disconnect.
        gone = asyncio.ensure_future(request.receive())
        gone.add_done_callback(lambda _: job.cancel())
        try:
            return await done
        except asyncio.CancelledError:
            if gone.done():
                raise ClientDisconnect from None
            raise
        finally:
            gone.cancel()

    def close(self) -> None:
        self._pool.shutdown()

    def _count(self, requests: int, size: int) -> None:
        self._requests += requests
        self._bytes += size
        self._metrics.queue_depth.set(self._requests)
        self._metrics.upload_bytes.set(self._bytes)
