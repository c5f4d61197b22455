"""uvicorn's HTTP protocol, with a limit on all that a client could otherwise hold for ever."""

import asyncio
import sys
from collections import deque
from typing import Any

import httptools
from uvicorn.protocols.http.httptools_impl import (
    STATUS_LINE,
    HttpToolsProtocol,
    RequestResponseCycle,
)

from pointserve.api import problems
from pointserve.api.patience import Patience
from pointserve.errors import HeadersTooLarge
from pointserve.settings import Settings

MAX_HEAD_BYTES = 2**15
MAX_HEADERS = 100
_MAX_PIPELINED = 16
_CHECK_SECONDS = 0.5
_OTHER_FILES = 64


def connection_limit(settings: Settings) -> int:
    """`max_connections`, or fewer where they would use up the file descriptors."""
    if sys.platform == "win32":
        return settings.max_connections
    import resource

    files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if files == resource.RLIM_INFINITY:
        return settings.max_connections
    return min(settings.max_connections, files - _OTHER_FILES)


class _StopParsing(Exception):
    pass


class Connection(HttpToolsProtocol):
    """An upload's pauses are timed where it is read, so that it can be told why it failed."""

    def __init__(self, settings: Settings, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._limit = connection_limit(settings)
        self._patience = Patience(settings.upload_timeout)
        self._unsent = self._head_bytes = self._unparsed_bytes = 0
        self._ignoring = False
        self._ahead: deque[RequestResponseCycle] = deque()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._watch = self.loop.call_later(_CHECK_SECONDS, self._check_progress)
        if len(self.connections) > self._limit:
            waiting = (c for c in self.connections if isinstance(c, Connection) and not c._is_busy)
            min(waiting, key=lambda connection: connection._patience.deadline)._drop()

    def connection_lost(self, exc: Exception | None) -> None:
        self._watch.cancel()
        for cycle in self._ahead:  # uvicorn tells only the last of the pipelined requests.
            cycle.disconnected = True
            cycle.message_event.set()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        if self._ignoring:
            return
        self._unset_keepalive_if_required()
        try:
            self._parse(memoryview(data))
        except httptools.HttpParserError:
            if not self._ignoring:
                self.send_400_response("Invalid HTTP request received.")

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._head_bytes = 0

    def on_url(self, url: bytes) -> None:
        self._count_head(len(url))
        super().on_url(url)

    def on_header(self, name: bytes, value: bytes) -> None:
        self._count_head(len(name) + len(value))
        super().on_header(name, value)

    def on_headers_complete(self) -> None:
        self._unparsed_bytes = 0
        if len(self.pipeline) >= _MAX_PIPELINED:
            self.cycle.keep_alive, self._ignoring = False, True
            raise _StopParsing
        if not self.parser.should_upgrade():
            if self._has_request:
                self._ahead.append(self.cycle)
            super().on_headers_complete()
        elif self.parser.get_method() == b"CONNECT":
            raise _StopParsing

    def on_body(self, body: bytes) -> None:
        self._unparsed_bytes = 0
        self._patience.earn(len(body))
        super().on_body(body)

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_message_complete()

    def on_response_complete(self) -> None:
        self._patience.renew()
        if self._ahead:
            self._ahead.popleft()
        super().on_response_complete()

    def _parse(self, data: memoryview) -> None:
        # The parser gathers a header of any length before it reports it.
        self._unparsed_bytes += len(data)
        while data:
            try:
                self.parser.feed_data(data)
                break
            except httptools.HttpParserUpgrade as upgrade:
                self._decline_upgrade()
                data = data[upgrade.args[0] :]
        if self._unparsed_bytes > 2 * MAX_HEAD_BYTES:
            self._refuse_head()

    def _decline_upgrade(self) -> None:
        """The parser skips the body of a request that offers HTTP/2, so it gets one without."""
        version = self.parser.get_http_version().encode()
        lines = [b"%b %b HTTP/%b" % (self.parser.get_method(), self.url, version)]
        lines += [b"%b: %b" % header for header in self.headers if header[0] != b"upgrade"]
        self.parser = httptools.HttpRequestParser(self)
        self.parser.feed_data(b"\r\n".join(lines) + b"\r\n\r\n")

    def _count_head(self, size: int) -> None:
        self._head_bytes += size
        if self._head_bytes > MAX_HEAD_BYTES or len(self.headers) >= MAX_HEADERS:
            self._refuse_head()
            raise _StopParsing

    def _refuse_head(self) -> None:
        """Closing while the client sends would reset the connection, and lose the reply."""
        if self._has_request:
            self._drop()
            return
        self._ignoring = True
        limit = f"{MAX_HEAD_BYTES // 1024} KiB or {MAX_HEADERS} fields"
        reply = problems.refusal(HeadersTooLarge(f"the URL and headers are past {limit}"))
        head = STATUS_LINE[reply.status_code]
        head += b"".join(b"%b: %b\r\n" % header for header in reply.raw_headers)
        self.transport.write(head + b"\r\n" + reply.body)
        self.transport.write_eof()

    @property
    def _has_request(self) -> bool:
        return self.cycle is not None and not self.cycle.response_complete

    @property
    def _is_busy(self) -> bool:
        """Whether it is the client that waits for the server."""
        uploaded = self._has_request and not self.cycle.more_body
        return uploaded and not self.transport.get_write_buffer_size()

    def _check_progress(self) -> None:
        self._watch = self.loop.call_later(_CHECK_SECONDS, self._check_progress)
        unsent = self.transport.get_write_buffer_size()
        self._patience.earn(max(self._unsent - unsent, 0))
        self._unsent = unsent
        if self._has_request and not unsent:
            if not self.cycle.more_body:
                self._patience.renew()
        elif self._patience.seconds_left < 0:
            self._drop()

    def _drop(self) -> None:
        """`close` would wait for the client to read what is left."""
        self._ignoring = True
        self.connections.discard(self)
        self.transport.abort()
