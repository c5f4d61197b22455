"""The order in which work gets threads and memory."""

import asyncio
import threading
from time import monotonic

import pytest
from starlette.requests import ClientDisconnect

from pointserve.api.lane import Job, Lane
from pointserve.errors import Overloaded


class Work:
    """A job that runs until it is told to end."""

    def __init__(self, lane, memory=1, wait=600, seconds=0):
        self.left, self._ended = asyncio.Event(), threading.Event()
        self.job, self._lane = Job(monotonic() + wait, memory, seconds), lane
        self.task = asyncio.ensure_future(lane.run(self.job, self._run, self.left.wait))
        self.ran = False

    def _run(self):
        self.ran = True
        return self._ended.wait(60)

    async def end(self):
        self._ended.set()
        assert await self.task


async def running(*works):
    for _ in range(9):
        await asyncio.sleep(0)
    return [work.job in work._lane._running for work in works]


def test_queued_work_is_dropped_when_its_client_leaves():
    async def scenario(lane):
        first, leaving, last = Work(lane), Work(lane), Work(lane)
        leaving.left.set()
        with pytest.raises(ClientDisconnect):
            await leaving.task
        await first.end()
        await last.end()
        assert not leaving.ran

    asyncio.run(scenario(Lane(1, 9)))


def test_work_that_cannot_start_in_time_is_refused():
    async def scenario(lane):
        first = Work(lane)
        with pytest.raises(Overloaded):
            await Work(lane, wait=0.01).task
        queued = [Work(lane, seconds=250) for _ in range(5)]
        await running()
        assert [work.task.done() for work in queued] == [False] * 3 + [True] * 2
        assert all(isinstance(work.task.exception(), Overloaded) for work in queued[3:])
        for work in [first, *queued[:3]]:
            await work.end()

    asyncio.run(scenario(Lane(1, 9)))


def test_work_passes_what_waits_for_memory_but_cannot_starve_it():
    async def scenario(lane):
        works = [Work(lane, memory) for memory in (5, 7, 3, 1)]
        assert await running(*works) == [True, False, True, False]
        await works[0].end()
        assert await running(*works) == [False, True, True, False]
        for work in works[1:]:
            await work.end()

    asyncio.run(scenario(Lane(8, 10)))


def test_work_larger_than_the_budget_runs_alone():
    async def scenario(lane):
        works = [Work(lane, memory) for memory in (1, 99, 1)]
        for index, work in enumerate(works):
            assert await running(*works) == [other == index for other in range(3)]
            await work.end()

    asyncio.run(scenario(Lane(8, 10)))


def test_cancelled_work_keeps_its_memory_until_its_thread_is_done():
    async def scenario(lane):
        first, second = Work(lane, 9), Work(lane, 9)
        while not first.ran:
            await asyncio.sleep(0)
        first.task.cancel()
        assert await running(first, second) == [True, False]
        first._ended.set()
        await second.end()

    asyncio.run(scenario(Lane(8, 10)))
