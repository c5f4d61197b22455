"""Generated clouds and files, and a real server to send them to."""

import io
import os
import socket
import struct
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import httpx
import lzf
import numpy as np

from pointserve.cli.main import main

ROOT = Path(__file__).parents[1]
CHAIR_FILE = ROOT / "examples" / "chair.ply"
CHAIR = np.loadtxt(CHAIR_FILE, skiprows=7)
"""Millimetres, y up."""
COMMAND = [sys.executable, "-m", "pointserve"]
PLY_ENCODINGS = ["ascii", "binary_little_endian", "binary_big_endian"]
PCD_ENCODINGS = ["ascii", "binary", "binary_compressed"]


def ply(points, encoding="binary_little_endian", faces=(), **fields):
    points = np.asarray(points)
    kind, code = ("float", "f") if points.dtype == np.float32 else ("double", "d")
    table = np.column_stack([points, *fields.values()])
    header = ["ply", f"format {encoding} 1.0", f"element vertex {len(points)}"]
    header += [f"property {kind} {name}" for name in [*"xyz", *fields]]
    if len(faces):
        header += [f"element face {len(faces)}", "property list uchar int vertex_indices"]
    head = "\n".join([*header, "end_header\n"]).encode()
    if encoding == "ascii":
        return head + _text([*table.tolist(), *([len(f), *map(int, f)] for f in faces)])
    order = ">" if "big" in encoding else "<"
    corners = b"".join(struct.pack(f"{order}B{len(f)}i", len(f), *f) for f in faces)
    return head + table.astype(order + code).tobytes() + corners


def pcd(points, encoding="binary", height=1):
    size = points.itemsize
    head = (
        f"# .PCD v0.7\nVERSION 0.7\nFIELDS x y z\nSIZE {size} {size} {size}\nTYPE F F F\n"
        f"COUNT 1 1 1\nWIDTH {len(points) // height}\nHEIGHT {height}\nPOINTS {len(points)}\n"
        f"DATA {encoding}\n"
    ).encode()
    if encoding == "ascii":
        return head + _text(points.tolist())
    return head + (points.tobytes() if encoding == "binary" else compressed(points.T.tobytes()))


def compressed(block):
    packed = lzf.compress(block, 2 * len(block) + 16)
    return struct.pack("<II", len(packed), len(block)) + packed


def _text(rows):
    return "".join(" ".join(map(repr, row)) + "\n" for row in rows).encode()


def box_mesh(centre, size):
    corners = np.array([[x, y, z] for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)])
    quads = [[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]]
    return corners * np.array(size) / 2 + centre, np.array(quads)


def table_mesh():
    """Z up: 40 vertices that look nothing like a table without their faces."""
    legs = [box_mesh((x, y, 0.35), (0.06, 0.06, 0.7)) for x in (-0.6, 0.6) for y in (-0.35, 0.35)]
    boxes = [box_mesh((0, 0, 0.72), (1.4, 0.85, 0.04)), *legs]
    faces = [quads + 8 * i for i, (_, quads) in enumerate(boxes)]
    return np.concatenate([corners for corners, _ in boxes]), np.concatenate(faces)


def furnished_floor():
    """Z up, metres: two chairs on a floor. Returns points, and 0 for the floor or 1 or 2."""
    floor = np.random.default_rng(0).uniform(-1, 1, (30_000, 3)) * [2.5, 2, 0.002]
    chair = CHAIR[:, [0, 2, 1]] / 1000
    pieces = [floor, chair + np.array([-0.9, 0, 0]), chair[:3500] + np.array([0.8, 0.4, 0])]
    return np.concatenate(pieces), np.repeat([0, 1, 2], list(map(len, pieces)))


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the awaited state never came"
        time.sleep(0.05)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@dataclass
class Server:
    port: int
    process: subprocess.Popen
    log_file: Path

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def log(self):
        return self.log_file.read_text()

    def is_ready(self):
        assert self.process.poll() is None, self.log()
        try:
            return httpx.get(f"{self.url}/readyz").status_code == 200
        except httpx.TransportError:
            return False

    def start_upload(self, length, first_bytes=b""):
        """A connection whose request is accepted, and whose body is not all sent."""
        connection = socket.create_connection(("127.0.0.1", self.port), timeout=120)
        head = f"POST /classify HTTP/1.1\r\nHost: x\r\nContent-Length: {length}\r\n\r\n"
        connection.sendall(head.encode() + first_bytes)
        return connection

    def metric(self, name):
        lines = httpx.get(f"{self.url}/metrics").text.splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(name))


@contextmanager
def run_server(command=COMMAND, **settings):
    """`pointserve serve` in a process of its own, away from the checkout."""
    port = free_port()
    variables = {f"POINTSERVE_{k.upper()}": str(v) for k, v in {"port": port, **settings}.items()}
    with tempfile.TemporaryDirectory() as folder, (Path(folder) / "log").open("w") as log:
        process = subprocess.Popen(
            [*command, "serve"], env=os.environ | variables, cwd=folder, stderr=log
        )
        try:
            server = Server(port, process, Path(log.name))
            wait_until(server.is_ready)
            yield server
        finally:
            process.terminate()
            process.wait(120)


def run_command(*arguments):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True)


def run_here(*arguments):
    """`run_command` without the seconds that a new process takes to start."""
    out, err, words = io.StringIO(), io.StringIO(), ["pointserve", *map(str, arguments)]
    with (
        redirect_stdout(out),
        redirect_stderr(err),
        mock.patch("sys.argv", words),
        mock.patch.dict(os.environ),
    ):
        try:
            main()
        except SystemExit as ending:
            status = ending.code
    if isinstance(status, str):
        print(status, file=err)
        status = 1
    return subprocess.CompletedProcess(words, status, out.getvalue(), err.getvalue())
