"""Overload, large files, bad clients, shutdown and a lost worker: python -m benchmarks.load"""

import argparse
import asyncio
import io
import json
import multiprocessing
import random
import resource
import time
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import asynccontextmanager, closing

import laspy
import numpy as np
import psutil
from tests.support import CHAIR, furnished_floor, ply, run_server, wait_until

from benchmarks import nuisances
from benchmarks.tools import Connection, get, heading, peak_memory, row, send, table_cloud, upload
from pointserve.api.memory import bound
from pointserve.settings import Settings

BROKEN = (ConnectionError, asyncio.IncompleteReadError)
SCENE = "/segment?mode=scene&format=npy"


def hall(count):
    """Furnished floors side by side, in metres."""
    floor, _ = furnished_floor()
    side = int(np.ceil(np.sqrt(count / len(floor))))
    corners = np.array([(5 * x, 4 * y, 0) for x, y in np.ndindex(side, side)])
    return (corners[:, None] + floor).reshape(-1, 3)[:count]


def laz(points):
    las = laspy.create(point_format=0)
    las.header.scales = [0.001] * 3
    las.x, las.y, las.z = points.T
    las.write(file := io.BytesIO(), do_compress=True)
    return file.getvalue()


def scene_case(count, write):
    return upload(SCENE, write(hall(count))), 200, ("scene", count)


def float_ply(points):
    return ply(points.astype(np.float32))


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


def identify(body):
    """What an answer says it is of, and how many points it accounts for."""
    if body.startswith(b"{"):
        answer = json.loads(body)
        return answer.get("label") or answer["category"], answer["input"]["points"]
    labels = np.load(arrays := io.BytesIO(body))
    return json.loads(np.load(arrays).item())["mode"], len(labels)


async def ask(connection, case):
    request, expected, identity = case
    try:
        status, body = await connection.send(request)
    except BROKEN:
        connection.close()
        return "no reply"
    said = identify(body) if status == 200 else None
    return str(status) if status == 503 or (status, said) == (expected, identity) else "wrong"


async def client(port, stop, cases, tally, seed, leave_on=()):
    choose = random.Random(seed).choice
    with closing(Connection(port)) as connection:
        while time.monotonic() < stop:
            outcome = await ask(connection, choose(cases))
            tally[outcome] += 1
            if outcome in leave_on:
                break
            if outcome in ("503", "no reply"):
                connection.close()
                await asyncio.sleep(1)


async def nuisance(port, misbehave, tally):
    while True:
        try:
            tally[await misbehave(port)] += 1
        except BROKEN:
            tally["closed"] += 1
        await asyncio.sleep(2)


def probe(port, pid, done):
    samples = []
    while not samples or not done.wait(0.02):
        started = time.perf_counter()
        send(port, get("/healthz"))
        wait = 1e3 * (time.perf_counter() - started)
        samples.append((wait, psutil.Process(pid).memory_info().rss / 1e6))
    return np.array(samples).T


@asynccontextmanager
async def watched(server):
    """From a process of its own, or the clients' work would count as the server's delay."""
    with multiprocessing.Manager() as manager, ProcessPoolExecutor(1) as pool:
        done = manager.Event()
        probing = pool.submit(probe, server.port, server.process.pid, done)
        try:
            yield
        finally:
            done.set()
        waits, memory = probing.result()
    row("`/healthz` meanwhile, median and worst ms", f"{np.median(waits):.0f}, {max(waits):.0f}")
    sixths = np.array_split(memory, min(6, len(memory)))
    row("Resident MB, in each sixth", ", ".join(f"{part.max():.0f}" for part in sixths))
    row(
        "Peak MB so far, and the bound",
        f"{peak_memory(server) / 1e6:.0f}, {bound(Settings()) / 1e6:.0f}",
    )


async def crowd(server, groups, seconds):
    """`groups` has, by name, how many clients there are and the cases that they draw from."""
    tallies, port = defaultdict(Counter), server.port
    async with watched(server):
        stop = time.monotonic() + seconds
        pests = [
            asyncio.create_task(nuisance(port, kind, tallies[f"{count} x `{kind.__name__}`"]))
            for kind, count in nuisances.CROWD.items()
            for _ in range(count)
        ]
        await asyncio.gather(
            *(
                client(port, stop, cases, tallies[f"{count} clients with {name}"], seed)
                for name, (count, cases) in groups.items()
                for seed in range(count)
            )
        )
        for pest in pests:
            pest.cancel()
        for name, tally in tallies.items():
            row(f"{name}, for {seconds} s", dict(sorted(tally.items())))


async def at_once(server, name, count, case):
    async def once():
        with closing(Connection(server.port)) as connection:
            return await ask(connection, case)

    async with watched(server):
        started = time.perf_counter()
        tally = Counter(await asyncio.gather(*(once() for _ in range(count))))
        spent = time.perf_counter() - started
        row(f"{count} {name} at once", f"{dict(sorted(tally.items()))} in {spent:.1f} s")


async def disturbed(server, cases, disturb, seconds, leave_on=()):
    stop, tally = time.monotonic() + seconds, Counter()
    asyncio.get_running_loop().call_later(2, disturb)
    await asyncio.gather(*(client(server.port, stop, cases, tally, i, leave_on) for i in range(64)))
    return dict(sorted(tally.items()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=60, help="how long the crowd stays")
    parser.add_argument("--points", type=int, default=10_000_000, help="in the largest files")
    options = parser.parse_args()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(4096, most_files), most_files))

    cases, largest = make_cases(), options.points
    frames = [scene_case(count, float_ply) for count in (120_000, 307_200)]
    surveys = [scene_case(count, laz) for count in (largest // 10, largest)]
    groups = {"objects": (200, cases), "scenes": (8, frames), "LAZ files": (3, surveys)}
    heading("Case", "result")
    with run_server() as server:
        asyncio.run(crowd(server, groups, options.seconds))
        asyncio.run(at_once(server, "frames", 150, frames[-1]))
        asyncio.run(at_once(server, f"LAZ files of {largest:,} points", 20, surveys[-1]))
        asyncio.run(
            at_once(server, f"PLY files of {largest:,} points", 20, scene_case(largest, ply))
        )
        tally = asyncio.run(
            disturbed(server, cases, server.process.terminate, 9, ("503", "no reply"))
        )
        row("SIGTERM under 64 clients", tally)
    for count in (300_000, largest * 3 // 10):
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
