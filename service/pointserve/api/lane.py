"""A queue for threads and memory, in which nothing waits past its deadline."""

import asyncio
from bisect import insort
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from time import monotonic
from typing import Any, TypeVar

from starlette.requests import ClientDisconnect
from starlette.types import Receive

from pointserve.errors import Overloaded

Result = TypeVar("Result")


@dataclass(eq=False)
class Job:
    deadline: float
    """When it must have started. The earliest goes first."""
    memory: int
    seconds: float
    """How long it will run at least."""


class Lane:
    """Only the event loop's thread touches the queue, so it needs no lock."""

    def __init__(self, threads: int, memory: int) -> None:
        self._threads, self._memory = threads, memory
        self._pool = ThreadPoolExecutor(threads, "compute")
        self._running: set[Job] = set()
        self._waiting: list[tuple[Job, asyncio.Future[None]]] = []

    async def run(self, job: Job, work: Callable[[], Result], receive: Receive) -> Result:
        """Run `work` on a thread, unless its turn would come too late or its client leaves."""
        loop = asyncio.get_running_loop()
        await self._turn(job, receive)
        running = self._pool.submit(work)
        try:
            return await asyncio.wrap_future(running)
        finally:
            if running.done():
                self._finish(job)
            else:
                running.add_done_callback(lambda _: loop.call_soon_threadsafe(self._finish, job))

    def close(self) -> None:
        self._pool.shutdown()

    async def _turn(self, job: Job, receive: Receive) -> None:
        decided: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        insort(self._waiting, (job, decided), key=lambda entry: entry[0].deadline)
        self._dispatch()
        if not decided.done():
            # With the body read, the only message still to come is the disconnect.
            gone: asyncio.Future[Any] = asyncio.ensure_future(receive())
            try:
                await asyncio.wait(
                    [decided, gone],
                    timeout=job.deadline - monotonic(),
                    return_when=asyncio.FIRST_COMPLETED,
                )
                if gone.done():
                    raise ClientDisconnect
            except BaseException:
                self._finish(job)
                raise
            finally:
                gone.cancel()
                with suppress(ValueError):
                    self._waiting.remove((job, decided))
        if job not in self._running:
            self._finish(job)
            raise Overloaded("the server has too much work to start this in time: try again")

    def _finish(self, job: Job) -> None:
        self._running.discard(job)
        if self._waiting:
            # Not at once: a request that comes straight back for more memory keeps its place.
            asyncio.get_running_loop().call_soon(self._dispatch)

    def _dispatch(self) -> None:
        """Start each job that can, and turn away each that the work ahead of it will make late."""
        waiting, self._waiting, start = self._waiting, [], monotonic()
        for job, decided in waiting:
            if len(self._running) < self._threads and self._has_room(job):
                self._running.add(job)
                decided.set_result(None)
            elif start > job.deadline:
                decided.set_result(None)
            else:
                self._waiting.append((job, decided))
                start += job.seconds / self._threads

    def _has_room(self, job: Job) -> bool:
        """A job may pass the first that waits for memory, but not take what that one will need."""
        if self._running and job.memory + sum(j.memory for j in self._running) > self._memory:
            return False
        if not self._waiting:
            return True
        first, _ = self._waiting[0]
        passed = sum(j.memory for j in self._running if j.deadline > first.deadline)
        return first.memory + passed + job.memory <= self._memory
