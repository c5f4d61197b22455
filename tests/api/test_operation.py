"""Limits, overload, keys, shutdown and workers."""

import json
import socket
from contextlib import ExitStack
from http.client import HTTPResponse

import httpx
import numpy as np
import psutil
import pytest
from support import CHAIR, furnished_floor, ply, run_server, wait_until

GOOD = ply(CHAIR)
PADDED = ply(CHAIR, **{f"field{i}": CHAIR[:, 0] for i in range(40)})


@pytest.fixture(scope="module")
def small():
    limits = {"max_upload": "3MB", "max_in_flight": "4.5MB", "max_points": 5000, "max_requests": 3}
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
    assert classify(small, iter([bytes(100_000)] * 40)).status_code == 413
    assert "limit is 5000" in classify(small, ply(np.tile(CHAIR, (2, 1)))).json()["detail"]


def test_uploads_that_are_declared_and_not_sent_take_no_room(small):
    with ExitStack() as connections:
        for _ in range(9):
            connections.enter_context(small.start_upload(3_000_000))
        wait_for_depth(small, 9)
        assert classify(small, PADDED).json()["label"] == "chair"
    wait_for_depth(small, 0)


def test_a_full_server_refuses_large_uploads_and_recovers_when_clients_leave(small):
    with ExitStack() as connections:
        for _ in range(2):
            connections.enter_context(small.start_upload(2_250_000, bytes(2_249_999)))
        wait_until(lambda: small.metric("pointserve_upload_bytes") == 4_499_998)
        for content in (PADDED, iter([PADDED])):
            refusal = classify(small, content)
            assert (refusal.status_code, refusal.headers["Retry-After"]) == (503, "1")
        assert classify(small).status_code == 200
    wait_for_depth(small, 0)
    assert small.metric("pointserve_upload_bytes") == 0
    assert classify(small, PADDED).status_code == 200
    assert "Traceback" not in small.log()


@pytest.mark.parametrize(
    ("limit", "cause"), [({"max_wait": 0.001}, "in time"), ({"max_requests": 2}, "in hand")]
)
def test_a_crowd_gets_right_answers_and_refusals(limit, cause):
    head = "POST /segment?mode=scene HTTP/1.1\r\nHost: x\r\nContent-Length: {}\r\n\r\n"
    frame = ply(furnished_floor()[0])
    with run_server(cores=1, **limit) as server, ExitStack() as stack:
        address = ("127.0.0.1", server.port)
        crowd = [stack.enter_context(socket.create_connection(address)) for _ in range(20)]
        for part in (head.format(len(frame)).encode() + frame[:-1], frame[-1:]):
            for connection in crowd:
                connection.sendall(part)
        replies = [stack.enter_context(HTTPResponse(connection)) for connection in crowd]
        for reply in replies:
            reply.begin()
            answer = json.load(reply)
            assert cause in answer["detail"] if reply.status == 503 else answer["mode"] == "scene"
        assert {reply.status for reply in replies} == {200, 503}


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


def test_workers_share_their_metrics_are_replaced_and_stop_with_their_parent():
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

        children = psutil.Process(server.process.pid).children()
        server.process.kill()
        wait_until(lambda: not any(map(is_alive, children)))
        socket.create_server(("127.0.0.1", server.port)).close()


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
