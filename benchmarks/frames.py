"""Scenes beside their peers: TRAVEL, PointNet++ over blocks, and the baseline's `/segment`."""

import os
import time
from contextlib import contextmanager
from functools import partial
from importlib.resources import files
from pathlib import Path

import numpy as np
import psutil
import travel_seg
from scipy.spatial import cKDTree
from tests.support import ply, run_server

from benchmarks import baseline
from benchmarks.tools import heading, medians, peak_memory, row, send, upload
from pointserve.client import Client
from pointserve.formats import read_cloud

EXAMPLES = [files("pointserve") / f"examples/{name}.laz" for name in ("street", "room", "tabletop")]
BLOCK_METRES = {"street": 10.0, "room": 1.0}
BLOCK_POINTS, FEWEST_IN_A_BLOCK = 2048, 100


def compare(server, others, paths):
    """No option is given, so each time includes working out the model, the up and the unit."""
    heading("Median ms", "points", "model", "pointserve", "peer", "peer's", "times faster")
    segmenter = baseline.load(segment=True)
    with Client(server.url) as client:
        for path in paths or EXAMPLES:
            frame = read_cloud(path.read_bytes()).points.astype(np.float32)
            answer = client.segment(frame)
            valid, model = frame[answer["labels"] >= 0], answer["model"]
            peers = {}
            if model == "street":
                stages = travel_seg.TravelGroundSeg(), travel_seg.ObjectCluster()
                peers["TRAVEL"] = partial(_travel, *stages, valid)
            if model in BLOCK_METRES:
                peers["PointNet++ over blocks"] = partial(
                    _blockwise, segmenter, valid, BLOCK_METRES[model]
                )
            if model != "street":
                request = upload("/segment", ply(valid))
                peers |= {
                    f"{n}'s `/segment`": partial(send, s.port, request) for n, s in others.items()
                }
            for name, peer in peers.items():
                ours, theirs = medians(partial(client.segment, frame), peer)
                row(path.name, f"{len(frame):,}", model, ours, name, theirs, theirs / ours)


def scaling():
    """The example street, laid out again and again."""
    street = read_cloud(EXAMPLES[0].read_bytes()).points.astype(np.float32)
    heading("A large scene", "seconds", "microseconds a point", "peak above idle, MB")
    for count in (100_000, 1_000_000, 10_000_000):
        side = int(np.ceil(np.sqrt(count / len(street))))
        places = np.indices((side, side, 1), np.float32).reshape(3, -1, 1).T.swapaxes(0, 1) * 100
        points = (street + places).reshape(-1, 3)[:count]
        request = upload("/segment?model=street&up=z&unit=m&format=npy", ply(points))
        with run_server() as server:
            idle, times = psutil.Process(server.process.pid).memory_info().rss, []
            for _ in range(3):
                started = time.perf_counter()
                send(server.port, request)
                times.append(time.perf_counter() - started)
            seconds = float(np.median(times))
            row(
                f"{count:,} points",
                seconds,
                1e6 * seconds / count,
                (peak_memory(server) - idle) / 1e6,
            )


def _travel(ground, clusters, points):
    with _silenced():
        clusters.segment_objects(points[~ground.estimate_ground(points)[0]])


@contextmanager
def _silenced():
    """TRAVEL prints from C++ on every call, which would break up the table."""
    with os.fdopen(os.dup(1), "w") as table, Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        try:
            yield
        finally:
            os.dup2(table.fileno(), 1)


def _blockwise(segmenter, points, width):
    """As PointNet++ is usually run on a scene, but without the usual overlap between blocks."""
    blocks = np.unique(np.floor(points[:, :2] / width) @ [1e4, 1], return_inverse=True)[1]
    labels, rng = np.zeros(len(points), int), np.random.default_rng(0)
    for block in np.flatnonzero(np.bincount(blocks) >= FEWEST_IN_A_BLOCK):
        own = (points[blocks == block] - points[blocks == block].mean(axis=0)) / np.float32(width)
        sample = own[rng.choice(len(own), BLOCK_POINTS, replace=len(own) < BLOCK_POINTS)]
        labels[blocks == block] = segmenter(sample).argmax(axis=1)[cKDTree(sample).query(own)[1]]
