"""Limits, overload, keys, shutdown and workers."""

import asyncio
import threading
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import numpy as np
import psutil
import pytest
from starlette.requests import ClientDisconnect
from support import CHAIR, ply, run_server, wait_until

from pointserve.api.admission import Admission
from pointserve.api.metrics import Metrics
from pointserve.settings import Settings

GOOD = ply(CHAIR)


@pytest.fixture(scope="module")
def small():
    limits = {"max_upload": "1MB", "max_in_flight": "1.5MB", "max_points": 5000, "max_requests": 3}
    with run_server(**limits) as running:
        yield running


def classify(server, content=GOOD, **options):
    return httpx.post(f"{server.url}/classify", content=content, timeout=120, **options)


def wait_for_depth(server, depth):
    wait_until(lambda: server.metric("pointserve_queue_depth") == depth)


def test_a_declared_size_is_refused_before_the_body_is_sent(small):
    with small.start_upload(10**12) as connection:
        assert b" 413 " in connection.recv(99)


def test_chunked_bodies_and_point_counts_are_limited(small):
    assert classify(small, iter([GOOD[:999], GOOD[999:]])).json()["label"] == "chair"
    assert classify(small, iter([bytes(100_000)] * 30)).status_code == 413
    assert "limit is 5000" in classify(small, ply(np.tile(CHAIR, (2, 1)))).json()["detail"]


@pytest.mark.parametrize("sizes", [[10, 10, 10], [750_000, 740_000]], ids=["requests", "bytes"])
def test_a_full_server_refuses_at_once_and_recovers_when_clients_leave(small, sizes):
    with ExitStack() as connections:
        for size in sizes:
            connections.enter_context(small.start_upload(size))
        wait_for_depth(small, len(sizes))
        refusal = classify(small)
        assert (refusal.status_code, refusal.headers["Retry-After"]) == (503, "1")
    wait_for_depth(small, 0)
    assert small.metric("pointserve_upload_bytes") == 0
    assert classify(small).status_code == 200
    assert "Traceback" not in small.log()


def test_queued_work_is_dropped_when_its_client_leaves():
    admission, busy, ran = Admission(Settings(), 1, Metrics()), threading.Event(), []
    staying = SimpleNamespace(receive=lambda: asyncio.Event().wait())
    leaving = SimpleNamespace(receive=lambda: asyncio.sleep(0))

    async def scenario():
        first = asyncio.ensure_future(admission.compute(staying, busy.wait))
        await asyncio.sleep(0)
        with pytest.raises(ClientDisconnect):
            await admission.compute(leaving, lambda: ran.append(True))
        busy.set()
        assert await first

    asyncio.run(scenario())
    admission.close()
    assert not ran


def test_key_cors_and_stalled_uploads():
    with run_server(api_key="sésame", cors_origins="http://a.test", upload_timeout=1) as server:
        key = {"Authorization": "Bearer sésame".encode()}
        assert classify(server).status_code == 401
        assert classify(server, headers={"X-API-Key": "sesame"}).status_code == 401
        for route, status in [("/models", 401), ("/metrics", 401), ("/healthz", 200), ("/", 200)]:
            assert httpx.get(server.url + route).status_code == status
        answer = classify(server, headers=key | {"Origin": "http://a.test"})
        assert answer.json()["label"] == "chair"
        assert answer.headers["Access-Control-Allow-Origin"] == "http://a.test"
        with server.start_upload("99\r\nX-API-Key: sésame", b"ply") as connection:
            assert b" 408 " in connection.recv(99)
        assert "sésame" not in server.log()


def test_sigterm_ends_readiness_and_finishes_accepted_work():
    with run_server(drain_seconds=3) as server, server.start_upload(len(GOOD)) as connection:
        wait_for_depth(server, 1)
        server.process.terminate()
        wait_until(lambda: not server.is_ready())
        wait_until(lambda: "Waiting for connections to close" in server.log())
        connection.sendall(GOOD)
        with connection.makefile("rb") as reply:
            assert b'"label":"chair"' in reply.read()


def test_workers_share_their_metrics_and_a_killed_one_is_replaced():
    with run_server(workers=2) as server:
        wait_until(lambda: server.log().count("ready: ") == 2)
        assert [classify(server).status_code for _ in range(12)] == [200] * 12
        counter = 'pointserve_requests_total{route="/classify",status="200"}'
        wait_until(lambda: server.metric(counter) == 12)
        assert server.metric("pointserve_batch_size_sum") == 12
        with server.start_upload(99) as connection:
            wait_for_depth(server, 1)
            port = connection.getsockname()[1]
            for worker in psutil.Process(server.process.pid).children():
                if any(c.raddr and c.raddr.port == port for c in worker.net_connections()):
                    worker.kill()
            wait_until(lambda: server.log().count("ready: ") == 3)
        assert (server.metric("pointserve_queue_depth"), server.metric(counter)) == (0, 12)
        assert classify(server).json()["label"] == "chair"
