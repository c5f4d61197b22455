"""Let spare cores take parts of one request's work."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")


class Crew:
    def __init__(self, helpers: int) -> None:
        self._pool = ThreadPoolExecutor(helpers, "crew") if helpers else None

    def offer(self, work: Callable[[], Result]) -> Callable[[], Result]:
        """Returns what to call, once, for the result.

        If no helper has begun by then, the caller does the work, so it never waits in a queue.
        """
        if self._pool is None:
            return work
        offered = self._pool.submit(work)
        return lambda: work() if offered.cancel() else offered.result()


ALONE = Crew(helpers=0)
