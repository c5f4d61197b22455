"""Bound the bytes and the work that requests hold, and run that work off the event loop."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from time import monotonic

from starlette.responses import Response
from starlette.types import Receive

from pointserve.api import memory, problems
from pointserve.api.lane import Job, Lane
from pointserve.api.metrics import Metrics
from pointserve.errors import Overloaded, PointserveError, TooLarge
from pointserve.formats import Limits
from pointserve.runtime.graph import give_back_memory
from pointserve.settings import Settings

_RECENT_RUNS = 4
_SMALL_JOB_BYTES = memory.working_bytes(memory.SMALL)
_MOST_LARGE_THREADS = 16
"""The C allocator keeps freed memory for each thread."""


class Place:
    """A request's part of `max_in_flight`: its upload as it arrives, and then its reply."""

    def __init__(self, admission: "Admission") -> None:
        self._admission, self.size = admission, 0

    def require_room(self, size: int) -> None:
        self._admission.require_room(size, self.size)

    def hold(self, size: int) -> None:
        self.require_room(size)
        self._admission.count(0, size - self.size)
        self.size = size


class Admission:
    """Only the event loop's thread touches the counts, so they need no lock."""

    def __init__(self, settings: Settings, threads: int, metrics: Metrics) -> None:
        self.draining = False
        self._settings, self._limits, self._metrics = settings, settings.limits, metrics
        self._requests = self._uploaded = self._bytes = 0
        self._small = Lane(threads, memory.SMALL_WORKING_BYTES)
        self._large = Lane(min(threads, _MOST_LARGE_THREADS), settings.max_working)
        self._seconds_by_size: defaultdict[int, deque[float]] = defaultdict(
            lambda: deque([0.0] * _RECENT_RUNS, _RECENT_RUNS)
        )

    @contextmanager
    def admit(self) -> Iterator[Place]:
        if self.draining:
            raise Overloaded("the server is shutting down: try again")
        self._require_fewer_requests()
        place = Place(self)
        self.count(1, 0)
        try:
            yield place
        finally:
            self.count(-1, -place.size)

    async def compute(
        self, size: int, work: Callable[[Limits], Response], receive: Receive
    ) -> Response:
        """Run `work` on an upload of `size` bytes, with the memory that its file turns out to need.

        Only a file's reader can tell how far it expands, and a reader refuses what is past its
        limits before it allocates. So `work` is tried under rising limits, each with its memory.
        """
        self._require_fewer_requests()
        deadline = monotonic() + self._settings.max_wait
        recent = self._seconds_by_size[size.bit_length()]
        self._uploaded += 1
        try:
            for limits in memory.rising_limits(size, self._limits):
                job = Job(deadline, memory.working_bytes(limits), min(recent))
                lane = self._small if job.memory <= _SMALL_JOB_BYTES else self._large
                response, seconds = await lane.run(job, partial(_attempt, work, limits), receive)
                if response.status_code != problems.STATUSES[TooLarge]:
                    recent.append(seconds)
                    break
            return response
        finally:
            self._uploaded -= 1

    def require_room(self, size: int, held: int) -> None:
        """For a request that holds `held` bytes to hold `size`. A lone request always has it."""
        spare = memory.SMALL_IN_FLIGHT_BYTES if size <= memory.SMALL.bytes else 0
        others = self._bytes - held
        if size > held and others and others + size > self._settings.max_in_flight + spare:
            raise Overloaded("the server has no room for this request just now: try again")

    def count(self, requests: int, size: int) -> None:
        self._requests += requests
        self._bytes += size
        self._metrics.queue_depth.set(self._requests)
        self._metrics.upload_bytes.set(self._bytes)

    def close(self) -> None:
        self._small.close()
        self._large.close()

    def _require_fewer_requests(self) -> None:
        """Only whole uploads count, or clients that send nothing could fill the server."""
        if self._uploaded >= self._settings.max_requests:
            raise Overloaded(f"the server has {self._uploaded} requests in hand: try again")


def _attempt(work: Callable[[Limits], Response], limits: Limits) -> tuple[Response, float]:
    started = monotonic()
    try:
        response = work(limits)
    except PointserveError as error:
        # Raised through the future, it would form a cycle that keeps the upload alive.
        response = problems.refusal(error)
    finally:
        give_back_memory()
    return response, monotonic() - started
