"""Clients that misbehave. Each does so once, and returns what the server made of it."""

import asyncio
import socket
from contextlib import closing, suppress

import numpy as np
from tests.support import CHAIR, ply

from benchmarks.tools import Connection, upload

POST = b"POST /classify HTTP/1.1\r\nHost: localhost\r\n"
CHAIR_BODY = b"%d\r\n\r\n%b" % (len(ply(CHAIR)), ply(CHAIR))
LARGE_REPLY = upload("/segment?mode=object&format=ply", ply(np.tile(CHAIR, (100, 1))))


async def _status(port, request):
    with closing(Connection(port)) as connection:
        return str((await connection.send(request))[0])


async def _fall_silent(port, start):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    with closing(writer), suppress(ConnectionError):
        writer.write(start)
        return (await reader.read())[9:12].decode() or "closed"
    return "closed"


async def says_nothing(port):
    return await _fall_silent(port, b"")


async def declares_and_sends_nothing(port):
    return await _fall_silent(port, POST + b"Content-Length: %d\r\n\r\n" % 2**28)


async def never_reads(port):
    loop = asyncio.get_running_loop()
    with socket.socket() as connection:
        connection.setblocking(False)
        await loop.sock_connect(connection, ("127.0.0.1", port))
        await loop.sock_sendall(connection, LARGE_REPLY)
        with suppress(ConnectionError):
            while True:  # Blank lines mean nothing to HTTP, and fail once the server has gone.
                await asyncio.sleep(1)
                await loop.sock_sendall(connection, b"\r\n")
    return "closed"


async def sends_endless_headers(port):
    return await _status(port, POST + b"A: " + b"a" * 2**24)


async def pads_its_length(port):
    return await _status(port, POST + b"Content-Length: " + b"0" * 5000 + CHAIR_BODY)


async def offers_http2(port):
    offer = b"Connection: Upgrade\r\nUpgrade: h2c\r\n"
    return await _status(port, POST + offer + b"Content-Length: " + CHAIR_BODY)


CROWD = {
    says_nothing: 1030,
    declares_and_sends_nothing: 3,
    never_reads: 20,
    sends_endless_headers: 1,
    pads_its_length: 1,
    offers_http2: 1,
}
