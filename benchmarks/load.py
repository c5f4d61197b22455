"""Overload, large uploads, shutdown and a lost worker, on loopback: python -m benchmarks.load"""

import asyncio
import json
import random
import time
from collections import Counter

import numpy as np
import psutil
from tests.support import CHAIR, ply, run_server, wait_until

from benchmarks.paths import peak_memory
from benchmarks.tools import Connection, get, heading, row, send, table_cloud, upload

BROKEN = (ConnectionError, asyncio.IncompleteReadError)


def make_cases():
    """Requests, each with the status and, if good, the name and point count that it must get."""
    cases = []
    for index in range(40):
        route = ("/classify", "/segment")[index % 2]
        name, points = [("chair", CHAIR[index:]), ("table", table_cloud(2000 + index, index))][
            index % 4 // 2
        ]
        cases.append((upload(route, ply(points)), 200, (name, len(points))))
    cases.append((upload("/segment", ply(table_cloud(100_000))), 200, ("table", 100_000)))
    bad = [(ply(CHAIR)[:-99], 400), (b"", 400), (b"GIF89a", 415), (ply(CHAIR * np.nan), 422)]
    return cases + [
        (upload(r, data), status, None) for data, status in bad for r in ("/classify", "/segment")
    ]


async def client(port, stop, cases, tally, seed, leave_on=()):
    connection, choose = Connection(port), random.Random(seed).choice
    while time.monotonic() < stop:
        request, expected, identity = choose(cases)
        try:
            status, body = await connection.send(request)
        except BROKEN:
            outcome = "no reply"
            connection.close()
        else:
            answer = json.loads(body)
            said = (
                (answer.get("label") or answer["category"], answer["input"]["points"])
                if status == 200
                else None
            )
            right = status == 503 or (status, said) == (expected, identity)
            outcome = str(status) if right else "wrong"
        tally[outcome] += 1
        if outcome in leave_on:
            break
        if outcome in ("503", "no reply"):
            await asyncio.sleep(1)
    connection.close()


async def crowd(server, cases):
    stop, tally, waits, memory = time.monotonic() + 60, Counter(), [], []
    clients = asyncio.gather(*(client(server.port, stop, cases, tally, i) for i in range(200)))
    probe, process = Connection(server.port), psutil.Process(server.process.pid)
    while time.monotonic() < stop:
        started = time.perf_counter()
        assert (await probe.send(get("/healthz")))[0] == 200
        waits.append(1e3 * (time.perf_counter() - started))
        memory.append(process.memory_info().rss / 1e6)
        await asyncio.sleep(0.1)
    await clients
    row("200 clients for 60 s", dict(sorted(tally.items())))
    row("`/healthz` meanwhile, median and worst ms", f"{np.median(waits):.0f}, {max(waits):.0f}")
    row(
        "Resident MB, each 10 s",
        ", ".join(f"{part.max():.0f}" for part in np.array_split(memory, 6)),
    )


async def heavy(server):
    padded = np.tile(table_cloud(1_000_000).astype(float), (9, 1))[:8_333_000]
    request = upload("/segment", ply(padded))
    replies = await asyncio.gather(*(Connection(server.port).send(request) for _ in range(20)))
    row("Twenty 200 MB uploads at once", dict(Counter(str(status) for status, _ in replies)))
    row("Peak resident MB meanwhile", peak_memory(server) / 1e6)


async def disturbed(server, cases, disturb, seconds, leave_on=()):
    stop, tally = time.monotonic() + seconds, Counter()
    asyncio.get_running_loop().call_later(2, disturb)
    await asyncio.gather(*(client(server.port, stop, cases, tally, i, leave_on) for i in range(64)))
    return dict(sorted(tally.items()))


def main():
    cases = make_cases()
    heading("Case", "result")
    with run_server() as server:
        asyncio.run(crowd(server, cases))
        asyncio.run(heavy(server))
        tally = asyncio.run(
            disturbed(server, cases, server.process.terminate, 9, ("503", "no reply"))
        )
        row("SIGTERM under 64 clients", tally)
    for count in (300_000, 3_000_000):
        with run_server() as server:
            idle = peak_memory(server)
            request = upload("/segment", ply(table_cloud(count)))
            started = time.perf_counter()
            send(server.port, request)
            spent, grown = 1e3 * (time.perf_counter() - started), (peak_memory(server) - idle) / 1e6
            row(
                f"A first `/segment` of {count:,} points",
                f"{spent:.0f} ms, {grown:.0f} MB above idle",
            )
    with run_server(workers=2) as server:
        wait_until(lambda: server.log().count("ready: ") == 2)
        worker = psutil.Process(server.process.pid).children()[-1]
        tally = asyncio.run(disturbed(server, cases, worker.kill, 15))
        wait_until(lambda: server.log().count("ready: ") == 3, 60)
        row("One of two workers killed, and replaced, under 64 clients", tally)


if __name__ == "__main__":
    main()
