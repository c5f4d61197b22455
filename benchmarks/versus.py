"""pointserve beside the baseline, over HTTP."""

import asyncio
import sys
import time
from contextlib import ExitStack, contextmanager
from functools import partial

import numpy as np
from tests.support import ply

from benchmarks.tools import (
    Connection,
    heading,
    medians,
    other_server,
    row,
    send,
    table_cloud,
    upload,
)

CLIENTS, SECONDS = 32, 5


@contextmanager
def other_servers(peer):
    commands = {"baseline": [sys.executable, "-m", "benchmarks.baseline"]}
    commands |= {"peer": [sys.executable, peer]} if peer else {}
    with ExitStack() as stack:
        yield {name: stack.enter_context(other_server(*c)) for name, c in commands.items()}


def compare(server, others):
    latency(server, others)
    throughput({"pointserve": server, "baseline": others["baseline"]})


def latency(server, others):
    heading("Median ms, one client", "points", "pointserve", *others, "times faster than the best")
    cases = [(route, n) for route in ("/classify", "/segment") for n in (2048, 10_000, 250_000)]
    for target, count in [*cases, ("/classify?model=pointnet2-ssg&up=z", 2048)]:
        request = upload(target, ply(table_cloud(count)))
        times = medians(*(partial(send, s.port, request) for s in [server, *others.values()]))
        row(f"`{target}`", f"{count:,}", *times, min(times[1:]) / times[0])


def throughput(servers):
    heading(f"{CLIENTS} clients, 2,048 points", "server", "answers a second", "p50 ms", "p99 ms")
    for route in ("/classify", "/segment"):
        request = upload(route, ply(table_cloud(2048)))
        for name, server in servers.items():
            started = time.perf_counter()
            times = asyncio.run(_swarm(server.port, request))
            rate = len(times) / (time.perf_counter() - started)
            row(f"`{route}`", name, rate, *(1e3 * np.quantile(times, [0.5, 0.99])))


async def _swarm(port, request):
    stop, times = time.perf_counter() + SECONDS, []

    async def client():
        connection = Connection(port)
        while (started := time.perf_counter()) < stop:
            assert (await connection.send(request))[0] == 200
            times.append(time.perf_counter() - started)
        connection.close()

    await asyncio.gather(*(client() for _ in range(CLIENTS)))
    return times
