"""Stream a request's cloud and options into memory, within limits. Nothing touches the disk."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from dataclasses import dataclass, field

from multipart import MultipartError, MultipartSegment, PushMultipartParser, parse_options_header
from starlette.requests import Request

from pointserve.api.admission import Reserve
from pointserve.errors import Malformed, Stalled, TooLarge, Unusable, quoted
from pointserve.settings import Settings

FILE_FIELD = "file"
_FORM_OVERHEAD = 2**16
_MAX_FIELDS = 16
_MAX_OPTION_BYTES = 1024
_SLOWEST_BYTES_PER_SECOND = 32_000


@dataclass
class Upload:
    data: bytearray = field(default_factory=bytearray)
    options: dict[str, str] = field(default_factory=dict)

    def add_option(self, name: str, value: str) -> None:
        if self.options.setdefault(name, value) != value:
            raise Unusable(f"option {quoted(name)} is given twice, with different values")


async def receive(request: Request, settings: Settings, reserve: Reserve) -> Upload:
    upload = Upload()
    for name, value in request.query_params.multi_items():
        upload.add_option(name, value)
    media_type, parameters = parse_options_header(request.headers.get("content-type", ""))
    is_form = media_type == "multipart/form-data"
    async with aclosing(_chunks(request, settings, is_form * _FORM_OVERHEAD, reserve)) as chunks:
        if is_form:
            await _read_form(chunks, parameters.get("boundary", ""), upload)
        else:
            async for chunk in chunks:
                upload.data += chunk
    return upload


async def _chunks(
    request: Request, settings: Settings, allowance: int, reserve: Reserve
) -> AsyncGenerator[bytes, None]:
    def claim(size: int) -> None:
        if size > settings.max_upload + allowance:
            limit = settings.max_upload.human_readable(separator=" ")
            raise TooLarge(f"the upload is over the limit of {limit}: thin or crop the cloud")
        reserve(size)

    claim(int(request.headers.get("content-length", 0)))
    clock, patience = asyncio.get_running_loop().time, settings.upload_timeout
    started, received = clock(), 0
    try:
        async with asyncio.timeout(patience) as deadline:
            async for chunk in request.stream():
                received += len(chunk)
                claim(received)
                # A trickle would hold its place for ever, so time is earned by the byte.
                earned = started + received / _SLOWEST_BYTES_PER_SECOND
                deadline.reschedule(min(clock(), earned) + patience)
                yield chunk
    except TimeoutError:
        raise Stalled(f"the upload stalled after {received} bytes: send it again") from None


async def _read_form(chunks: AsyncIterator[bytes], boundary: str, upload: Upload) -> None:
    name, value, files = "", bytearray(), 0
    try:
        with PushMultipartParser(boundary, max_segment_count=_MAX_FIELDS) as parser:
            async for chunk in chunks:
                for event in parser.parse(chunk) if chunk else ():
                    if isinstance(event, MultipartSegment):
                        name, value = event.name, bytearray()
                        files += name == FILE_FIELD
                        if files > 1 or (name != FILE_FIELD and event.filename):
                            raise Unusable(
                                f"send one cloud per request, in the field {FILE_FIELD!r}"
                            )
                    elif name == FILE_FIELD:
                        upload.data += event or b""
                    elif event is None:
                        upload.add_option(name, value.decode(errors="replace"))
                    elif len(value := value + event) > _MAX_OPTION_BYTES:
                        raise Unusable(f"field {quoted(name)} is too long to be an option")
    except MultipartError as error:
        raise Malformed(f"the multipart form is broken: {quoted(str(error), 100)}") from error
    if not files:
        raise Unusable(f"the form has no field {FILE_FIELD!r}: try curl -F file=@cloud.ply")
