"""Stream a request's cloud and options into memory, within limits. Nothing touches the disk."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from dataclasses import dataclass, field

from multipart import MultipartError, MultipartSegment, PushMultipartParser, parse_options_header
from starlette.requests import Request

from pointserve.api.admission import Place
from pointserve.api.patience import Patience
from pointserve.errors import Malformed, Stalled, TooLarge, Unusable, quoted
from pointserve.formats import Limits
from pointserve.settings import Settings

FILE_FIELD = "file"
_FORM_OVERHEAD = 2**16
_MAX_FIELDS = 16
_MAX_OPTION_BYTES = 1024


@dataclass
class Upload:
    limits: Limits
    data: bytearray = field(default_factory=bytearray)
    options: dict[str, str] = field(default_factory=dict)

    def add_option(self, name: str, value: str) -> None:
        if self.options.setdefault(name, value) != value:
            raise Unusable(f"option {quoted(name)} is given twice, with different values")


async def receive(request: Request, settings: Settings, place: Place) -> Upload:
    upload = Upload(settings.limits)
    for name, value in request.query_params.multi_items():
        upload.add_option(name, value)
    media_type, parameters = parse_options_header(request.headers.get("content-type", ""))
    is_form = media_type == "multipart/form-data"
    async with aclosing(_chunks(request, settings, is_form * _FORM_OVERHEAD, place)) as chunks:
        if is_form:
            await _read_form(chunks, parameters.get("boundary", ""), upload)
        else:
            async for chunk in chunks:
                upload.data += chunk
    return upload


async def _chunks(
    request: Request, settings: Settings, allowance: int, place: Place
) -> AsyncGenerator[bytes, None]:
    def within_limit(size: int) -> int:
        if size > settings.max_upload + allowance:
            limit = settings.max_upload.human_readable(separator=" ")
            raise TooLarge(f"the upload is over the limit of {limit}: thin or crop the cloud")
        return size

    # A declared size can be refused early, but only the bytes that arrive take up room.
    declared = int(request.headers.get("content-length", "").lstrip("0") or 0)
    place.require_room(within_limit(declared))
    now, patience = asyncio.get_running_loop().time, Patience(settings.upload_timeout)
    try:
        async with asyncio.timeout(patience.seconds_left) as timeout:
            async for chunk in request.stream():
                place.hold(within_limit(place.size + len(chunk)))
                patience.earn(len(chunk))
                timeout.reschedule(now() + patience.seconds_left)
                yield chunk
    except TimeoutError:
        raise Stalled(f"the upload stalled after {place.size} bytes: send it again") from None


async def _read_form(chunks: AsyncIterator[bytes], boundary: str, upload: Upload) -> None:
    name, value, files, filename = "", bytearray(), 0, ""
    try:
        # Latin-1 takes any bytes, and a file's name comes in whatever its sender's system uses.
        with PushMultipartParser(
            boundary, max_segment_count=_MAX_FIELDS, header_charset="latin-1"
        ) as parser:
            async for chunk in chunks:
                for event in parser.parse(chunk) if chunk else ():
                    if isinstance(event, MultipartSegment):
                        name, value = _text(event.name), bytearray()
                        files += name == FILE_FIELD
                        if files > 1 or (name != FILE_FIELD and event.filename):
                            raise Unusable(
                                f"send one cloud per request, in the field {FILE_FIELD!r}"
                            )
                        filename = event.filename or filename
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
    if filename:
        upload.options.setdefault("filename", _text(filename))


def _text(header: str) -> str:
    return header.encode("latin-1").decode(errors="replace")
