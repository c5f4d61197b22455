"""Batching with no timer: whoever finds the device free runs all that has queued up meanwhile."""

import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from pointserve.arrays import Feeds
from pointserve.inputs.sample import stack

RunItems = Callable[[list[Feeds]], list[Feeds]]


def run_batch(run: Callable[[Feeds], Feeds], items: list[Feeds]) -> list[Feeds]:
    """Each item's outputs, without a batch axis."""
    outputs = run(stack(items))
    return [{name: array[i] for name, array in outputs.items()} for i in range(len(items))]


@dataclass
class _Job:
    feeds: Feeds
    outcome: Feeds | Exception | None = None


class Batcher:
    """Runs on its callers' threads, so on an idle server an item waits for nothing."""

    def __init__(self, run: Callable[[Feeds], Feeds], max_batch: int) -> None:
        self._run, self._max_batch, self._busy = run, max_batch, False
        self._queue: deque[_Job] = deque()
        self._changed = threading.Condition()

    def run(self, items: list[Feeds]) -> list[Feeds]:
        jobs = [_Job(feeds) for feeds in items]
        with self._changed:
            self._queue.extend(jobs)
        while batch := self._next_batch(jobs):
            try:
                self._settle(batch)
            finally:
                with self._changed:
                    self._busy = False
                    self._changed.notify_all()
        outputs = []
        for job in jobs:
            if not isinstance(job.outcome, dict):
                raise job.outcome or RuntimeError("the batch was interrupted")
            outputs.append(job.outcome)
        return outputs

    def _next_batch(self, own: list[_Job]) -> list[_Job]:
        """Work to do while `own` is unfinished; nothing once it is."""
        with self._changed:
            while any(job.outcome is None for job in own):
                if self._queue and not self._busy:
                    self._busy = True
                    size = min(len(self._queue), self._max_batch)
                    return [self._queue.popleft() for _ in range(size)]
                self._changed.wait()
        return []

    def _settle(self, batch: list[_Job]) -> None:
        try:
            outputs = run_batch(self._run, [job.feeds for job in batch])
        except Exception as error:
            if len(batch) == 1:
                batch[0].outcome = error
                return
            for job in batch:  # One by one, only the item at fault fails.
                self._settle([job])
        else:
            for job, own in zip(batch, outputs, strict=True):
                job.outcome = own
