"""Batching with no timer: whoever finds a slot free runs all that has queued up meanwhile."""

import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from pointserve.arrays import Feeds
from pointserve.inputs.sample import stack


@dataclass
class _Job:
    feeds: Feeds
    outcome: Feeds | Exception | None = None


class Batcher:
    """Runs on its callers' threads, so on an idle server an item waits for nothing."""

    def __init__(self, run: Callable[[Feeds], Feeds], slots: int, max_batch: int) -> None:
        self._run, self._free_slots, self._max_batch = run, slots, max_batch
        self._queue: deque[_Job] = deque()
        self._changed = threading.Condition()

    def run(self, items: list[Feeds]) -> list[Feeds]:
        """Each item's outputs, without a batch axis."""
        jobs = [_Job(feeds) for feeds in items]
        with self._changed:
            self._queue.extend(jobs)
        while batch := self._next_batch(jobs):
            try:
                self._settle(batch)
            finally:
                with self._changed:
                    self._free_slots += 1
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
                if self._queue and self._free_slots:
                    self._free_slots -= 1
                    size = min(len(self._queue), self._max_batch)
                    return [self._queue.popleft() for _ in range(size)]
                self._changed.wait()
        return []

    def _settle(self, batch: list[_Job]) -> None:
        try:
            outputs = self._run(stack([job.feeds for job in batch]))
        except Exception as error:
            if len(batch) == 1:
                batch[0].outcome = error
                return
            for job in batch:  # One by one, only the item at fault fails.
                self._settle([job])
        else:
            for i, job in enumerate(batch):
                job.outcome = {name: array[i] for name, array in outputs.items()}
