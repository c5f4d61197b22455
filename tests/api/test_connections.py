"""Clients that are odd, slow or silent."""

import json
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from http.client import HTTPResponse

import httpx
import numpy as np
import pytest
from support import CHAIR, CHAIR_FILE, COMMAND, ply, run_server, wait_until

from pointserve.api.connection import MAX_HEAD_BYTES, MAX_HEADERS
from pointserve.api.patience import Patience

GOOD = ply(CHAIR)
HEALTH = b"GET /healthz HTTP/1.1\r\nHost: x\r\n"
POST = b"POST /classify HTTP/1.1\r\nHost: x\r\n"
SIZED = b"Content-Length: %d\r\n\r\n%b" % (len(GOOD), GOOD)
CHUNKED = b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%b\r\n0\r\n\r\n" % (len(GOOD), GOOD)
OFFER = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAEAAEAA\r\n"


@pytest.fixture(scope="module")
def impatient():
    with run_server(upload_timeout=2) as running:
        yield running
        assert "Traceback" not in running.log()


def connect(server, request=b""):
    connection = socket.socket()
    connection.settimeout(120)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**16)
    connection.connect(("127.0.0.1", server.port))
    connection.sendall(request)
    return connection


def read_reply(connection):
    with HTTPResponse(connection) as reply:
        reply.begin()
        return reply.status, json.loads(reply.read())


def read_to_the_end(connection):
    with connection.makefile("rb") as stream:
        return stream.read()


def ask_for_a_large_reply(server):
    cloud = ply(np.tile(CHAIR, (100, 1)))
    head = b"POST /segment?format=ply&mode=object HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n"
    connection = connect(server, head % len(cloud) + cloud)
    assert connection.recv(12, socket.MSG_PEEK) == b"HTTP/1.1 200"
    return connection


@pytest.mark.parametrize("body", [SIZED, CHUNKED], ids=["sized", "chunked"])
def test_an_offer_of_http2_is_declined_and_the_request_answered(server, body):
    with connect(server) as connection:
        for _ in range(2):
            connection.sendall(POST + OFFER + body)
            assert read_reply(connection)[1]["label"] == "chair"
        connection.sendall(HEALTH + OFFER + b"\r\n")
        assert read_reply(connection) == (200, {"status": "ok"})


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
@pytest.mark.parametrize("options", [[], ["-H", "Expect: 100-continue"]])
def test_curl_with_http2(server, options):
    command = ["curl", "--http2", *options, "-F", f"file=@{CHAIR_FILE}", f"{server.url}/classify"]
    assert json.loads(subprocess.run(command, capture_output=True).stdout)["label"] == "chair"


@pytest.mark.parametrize(
    "head",
    [
        HEALTH + b"A: %b\r\n\r\n" % (b"a" * MAX_HEAD_BYTES),
        HEALTH + b"A: a\r\n" * MAX_HEADERS + b"\r\n",
        HEALTH + b"A: " + b"a" * 2**24,
        HEALTH + b"A:" + b" " * 2**20,
        b"GET /" + b"a" * 2**20,
    ],
    ids=["long", "many", "endless", "blank", "url"],
)
def test_headers_past_their_limit_are_refused(server, head):
    with connect(server, head) as connection:
        status, problem = read_reply(connection)
    assert status == 431
    assert "32 KiB or 100 fields" in problem["detail"]


def test_the_header_limit_is_for_each_request_and_counts_no_body(server):
    with connect(server) as connection:
        for _ in range(4):
            connection.sendall(POST + b"A: %b\r\n" % (b"a" * 32_000) + SIZED)
            assert read_reply(connection)[0] == 200


def test_a_length_may_have_any_number_of_leading_zeros(server):
    with connect(server, POST + SIZED.replace(b": ", b": " + b"0" * 5000, 1)) as connection:
        assert read_reply(connection)[1]["label"] == "chair"


@pytest.mark.parametrize("encoding", ["latin-1", "utf-8", "shift-jis"])
def test_a_file_name_may_be_in_any_encoding(http, encoding):
    name = "×§.ply".encode(encoding)  # noqa: RUF001
    part = b'--x\r\nContent-Disposition: form-data; name="file"; filename="%b"\r\n\r\n' % name
    form = {"Content-Type": "multipart/form-data; boundary=x"}
    answer = http.post("/classify", content=part + GOOD + b"\r\n--x--\r\n", headers=form)
    assert answer.json()["label"] == "chair"


def test_a_forms_file_name_tells_the_format_unless_an_option_does(http):
    def send(name, **options):
        return http.post("/classify", params=options, files={"file": (name, sweep)})

    sweep = CHAIR.astype(np.float32).tobytes()
    assert send("blob").status_code == 415
    assert send("a.bin").status_code == send("a.obj", filename="a.bin").status_code == 422
    assert "needs the option columns" in send("a.obj", filename="a.bin").json()["detail"]


def test_pipelined_requests_are_answered_up_to_a_limit(server):
    with connect(server, (HEALTH + b"\r\n") * 1000) as connection:
        replies = read_to_the_end(connection)
    assert 10 < replies.count(b"200 OK") < 100
    assert replies.count(b"connection: close") == 1


def test_a_client_may_leave_amid_its_pipelined_requests(impatient):
    request = POST + b"X-Request-ID: left\r\n" + SIZED
    connect(impatient, request + HEALTH + b"\r\n").close()
    wait_until(lambda: "id='left'" in impatient.log())
    assert impatient.is_ready() and "Traceback" not in impatient.log()


def test_a_tunnel_is_refused(server):
    with connect(server, b"CONNECT x:1 HTTP/1.1\r\nHost: x\r\n\r\n") as connection:
        assert read_to_the_end(connection).startswith(b"HTTP/1.1 400")


def test_connections_that_fall_silent_are_closed(impatient):
    refused_early = POST + b"Content-Length: 999999999999\r\n\r\n"
    with ExitStack() as stack:
        starts = [b"", HEALTH, HEALTH + b"\r\n", refused_early]
        connections = [stack.enter_context(connect(impatient, start)) for start in starts]
        for connection, status in zip(connections[2:], (200, 413), strict=True):
            assert read_reply(connection)[0] == status
            connection.sendall(b"G")
        assert [read_to_the_end(connection) for connection in connections] == [b""] * 4


def test_a_reply_counts_until_it_is_read(server):
    with ask_for_a_large_reply(server) as connection, HTTPResponse(connection) as reply:
        held = server.metric("pointserve_upload_bytes")
        reply.begin()
        assert len(reply.read()) == held > 10**7
        wait_until(lambda: server.metric("pointserve_upload_bytes") == 0)


def test_a_reply_that_nobody_reads_is_dropped(impatient):
    with ask_for_a_large_reply(impatient) as connection:
        wait_until(lambda: impatient.metric("pointserve_upload_bytes") == 0)
        assert len(read_to_the_end(connection)) < 10**7


def test_a_fast_start_earns_no_time_for_a_later_trickle(monkeypatch):
    now = 0
    monkeypatch.setattr("pointserve.api.patience.monotonic", lambda: now)
    patience = Patience(20)
    patience.earn(10**9)
    now = 19
    patience.earn(32_000)
    assert patience.seconds_left == 2


@pytest.mark.skipif(sys.platform == "win32", reason="needs ulimit")
def test_silent_connections_give_way_before_the_file_descriptors_run_out():
    few_files = ["sh", "-c", 'ulimit -n 128 && exec "$@"', "sh", *COMMAND]
    with run_server(few_files, upload_timeout=600) as server, ExitStack() as stack:
        for start in [b"", POST + b"Content-Length: 9\r\n\r\n"] * 150:
            stack.enter_context(connect(server, start))
        assert httpx.get(f"{server.url}/healthz", timeout=120).status_code == 200
        assert httpx.post(f"{server.url}/classify", content=GOOD, timeout=120).status_code == 200
        assert "Traceback" not in server.log()
