"""Inputs, a lean HTTP client, and timing."""

import asyncio
import re
import socket
import statistics
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from tests.support import Server, free_port, table_mesh, wait_until

from pointserve.geometry.mesh import sample_surface


def table_cloud(count, seed=0):
    """A noisy scan of a table, in float32."""
    vertices, quads = table_mesh()
    triangles = np.vstack([quads[:, :3], quads[:, [0, 2, 3]]]).astype(np.int32)
    rng = np.random.default_rng(seed)
    points = rng.permutation(sample_surface(vertices, triangles, count + 100)[0])[:count]
    return (points + rng.normal(0, 0.002, points.shape)).astype(np.float32)


def upload(target, data):
    """The bytes of the request that `curl -F file=@...` makes."""
    boundary = b"------------------------0a1b2c3d4e5f6071"
    disposition = b'Content-Disposition: form-data; name="file"; filename="cloud"'
    body = b"--%b\r\n%b\r\n\r\n%b\r\n--%b--\r\n" % (boundary, disposition, data, boundary)
    head = f"POST {target} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n".encode()
    return b"%bContent-Type: multipart/form-data; boundary=%b\r\n\r\n%b" % (head, boundary, body)


def get(target):
    return f"GET {target} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()


def body_length(head):
    return int(re.search(rb"(?i)content-length: (\d+)", head)[1])


def send(port, request):
    """On a new connection, as curl does. Returns the reply's head."""
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.sendall(request)
        with connection.makefile("rb") as reply:
            head = b"".join(iter(lambda: reply.readline().rstrip(b"\r\n") + b"\n", b"\n"))
            body = reply.read(body_length(head))
    assert b" 200 " in head[:20], body
    return head


class Connection:
    """One of many clients at once, keeping its connection alive."""

    def __init__(self, port):
        self.port, self.streams = port, None

    async def send(self, request):
        self.streams = self.streams or await asyncio.open_connection("127.0.0.1", self.port)
        reader, writer = self.streams
        for start in range(0, len(request), 2**20):
            writer.write(memoryview(request)[start : start + 2**20])
            await writer.drain()
        head = await reader.readuntil(b"\r\n\r\n")
        return int(head[9:12]), await reader.readexactly(body_length(head))

    def close(self):
        if self.streams:
            self.streams[1].close()
        self.streams = None


def medians(*actions, seconds=4.0):
    """Milliseconds for each action, taken in short turns so that all meet the same noise.

    A turn's first call is not counted: it finds the caches full of the others' data.
    """
    times, stop = [[] for _ in actions], time.perf_counter() + seconds
    while time.perf_counter() < stop or len(times[0]) < 3:
        for action, taken in zip(actions, times, strict=True):
            action()
            turn_ends = time.perf_counter() + 0.03
            while (started := time.perf_counter()) < turn_ends:
                action()
                taken.append(1e3 * (time.perf_counter() - started))
    return list(map(statistics.median, times))


@contextmanager
def other_server(*command):
    """A server whose last argument is its port."""
    port = free_port()
    with subprocess.Popen([*command, str(port)]) as process:
        try:
            server = Server(port, process, Path("/dev/null"))
            wait_until(server.is_ready)
            yield server
        finally:
            process.terminate()


def heading(*columns):
    print(f"\n| {' | '.join(columns)} |\n| --- |{' ---: |' * (len(columns) - 1)}")


def row(*cells):
    texts = (
        f"{c:.{0 if c >= 100 else 1 if c >= 10 else 2}f}" if isinstance(c, float) else str(c)
        for c in cells
    )
    print(f"| {' | '.join(texts)} |", flush=True)


def peak_memory(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return 1024 * int(re.search(r"VmHWM:\s+(\d+)", status)[1])
