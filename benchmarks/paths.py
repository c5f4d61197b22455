"""Every other path: readers, outputs, models, frames, the client and the command line."""

import os
import re
import subprocess
import tempfile
import time
from collections import defaultdict
from functools import partial
from pathlib import Path
from unittest import mock

import fpsample
import numpy as np
import onnx
import open3d
import psutil
import torch
from tests.support import CHAIR_FILE, COMMAND, PCD_ENCODINGS, PLY_ENCODINGS, pcd, ply, run_server

from benchmarks.tools import get, heading, medians, peak_memory, row, send, table_cloud, upload
from pointserve.client import Client
from pointserve.formats import read_cloud
from pointserve.geometry.neighbours import farthest_points
from pointserve.runtime.store import ZOO


def readers():
    heading("Reading a file, ms", "points", "pointserve", "Open3D", "times faster")
    open3d.utility.set_verbosity_level(open3d.utility.VerbosityLevel.Error)
    for count in (30_000, 300_000):
        points = table_cloud(count).round(4)
        text = points.astype(float).round(4)
        grid = np.indices((count // 100, 100, 1), np.float32).reshape(3, -1).T
        faces = [
            [i, i + 1, i + 101, i + 100][: 3 + i % 2] for i in range(count - 101) if i % 100 < 99
        ]
        files = {f"{e}.ply": ply(text if e == "ascii" else points, e) for e in PLY_ENCODINGS}
        files |= {f"{e}.pcd": pcd(text if e == "ascii" else points, e) for e in PCD_ENCODINGS}
        files["mixed_faces.ply"] = ply(grid, faces=faces)
        for name, data in files.items():
            theirs = open3d.io.read_triangle_mesh if "faces" in name else open3d.io.read_point_cloud
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, name)
                path.write_bytes(data)
                ours = partial(lambda path: read_cloud(path.read_bytes()), path)
                times = medians(ours, partial(theirs, path), seconds=0.5)
            row(name, f"{count:,}", *times, times[1] / times[0])


def sampling():
    points = table_cloud(1024)
    theirs = [partial(fpsample.bucket_fps_kdline_sampling, h=h) for h in (1, 2, 3, 5, 7)]
    methods = [farthest_points, fpsample.fps_sampling, fpsample.bucket_fps_kdtree_sampling, *theirs]
    ours, *others = medians(*(partial(method, points, 512) for method in methods), seconds=1)
    heading("Microseconds", "pointserve", "fpsample's best", "times faster")
    row("FPS, 512 of 1,024", 1e3 * ours, 1e3 * min(others), min(others) / ours)


def requests(server):
    counts = (3000, 300_000, 3_000_000)
    files = [ply(table_cloud(count)) for count in counts]
    heading("Median ms", *(f"{count:,} points" for count in counts))
    targets = [f"/segment?format={output}" for output in ("json", "npy", "ply", "pcd")]
    with Client(server.url) as client:
        for model in (model for model in client.models() if model["task"] != "scene"):
            told = "&category=table" * (model["task"] == "segment")
            targets.append(f"/{model['task']}?model={model['name']}&up=z{told}")
        for target in targets:
            sends = (partial(send, server.port, upload(target, data)) for data in files)
            row(f"`{target}`", *medians(*sends, seconds=0.6))
        calls = (partial(client.segment, read_cloud(data).points) for data in files)
        row("`Client.segment(array)`", *medians(*calls, seconds=0.6))


def stages(server):
    """Each request's stages beside what the machine allows."""
    (empty,) = medians(partial(send, server.port, get("/healthz")), seconds=0.5)
    rate = _multiply_adds_per_ms()
    names = ("upload", "queue", "parse", "prepare", "network", "survey", "finish", "encode")
    heading("Stage, median ms", *names, "floor: network", "floor: empty route")
    for route, model in [("/classify", "shapes"), ("/segment", "parts")]:
        for count in (2048, 250_000):
            request, spent = upload(route, ply(table_cloud(count))), defaultdict(list)
            for _ in range(60):
                for name, ms in re.findall(
                    r"(\w+);dur=([\d.]+)", send(server.port, request).decode()
                ):
                    spent[name].append(float(ms))
            figures = (float(np.median(spent[name] or 0)) for name in names)
            row(f"`{route}`, {count:,}", *figures, _multiply_adds(model) / rate, empty)


def _multiply_adds_per_ms():
    square = torch.rand(1024, 1024)
    return 1024**3 / medians(lambda: square @ square, seconds=0.5)[0]


def _multiply_adds(model):
    graph = onnx.load(ZOO / model / "model.onnx").graph
    dims = {v.name: v.type.tensor_type.shape.dim for v in [*graph.value_info, *graph.output]}

    def size(name):
        """For a batch of one: the rows of a layer are named like `256*batch`."""
        return [d.dim_value or int(re.match(r"\d*", d.dim_param)[0] or 1) for d in dims[name]]

    products = (node for node in graph.node if node.op_type == "Gemm")
    return sum(np.prod(size(node.output[0])) * size(node.input[0])[1] for node in products)


def footprint():
    heading("Start-up and memory", "measured")
    for arguments in (["--help"], ["classify", CHAIR_FILE]):
        run = partial(subprocess.run, [*COMMAND, *arguments], capture_output=True, check=True)
        row(f"`pointserve {arguments[0]}`, s", medians(run, seconds=0.5)[0] / 1e3)
    data = ply(table_cloud(3_000_000))
    for route in ("/classify", "/segment"):
        started = time.perf_counter()
        with run_server() as server:
            ready, idle = (
                time.perf_counter() - started,
                psutil.Process(server.process.pid).memory_info().rss,
            )
            send(server.port, upload(route, data))
            row(
                f"Peak above idle, `{route}` of 3 million points, in uploads",
                (peak_memory(server) - idle) / len(data),
            )
    row("Ready, s", ready)
    with tempfile.TemporaryDirectory() as empty, mock.patch.dict(os.environ, NUMBA_CACHE_DIR=empty):
        started = time.perf_counter()
        with run_server():
            row("Ready at the first start, s", time.perf_counter() - started)
    row("Resident when idle, MB", idle / 1e6)
