"""The page at `/`, the files that it loads, and the routes that only it calls."""

from pathlib import Path
from typing import Any

from fastapi import APIRouter, Request, Response

from pointserve.api import openapi
from pointserve.api.service import Service, answer_upload, authorised, service_of
from pointserve.api.uploads import Upload
from pointserve.api.view import FORMATS, view
from pointserve.formats import SUFFIXES, Cloud
from pointserve.inputs.axes import METRES_PER_UNIT
from pointserve.runtime.catalogue import catalogue
from pointserve.tasks.clock import Clock
from pointserve.tasks.encoding import MEDIA_TYPES, encode
from pointserve.tasks.options import SegmentOptions
from pointserve.tasks.overview import overview
from pointserve.tasks.upright import AXES

router = APIRouter(include_in_schema=False, lifespan=openapi.offering_authorize)

_STATIC = Path(__file__).parent / "static"
_PACKAGE = Path(__file__).parents[1]
_EXAMPLES = [_PACKAGE / "chair.ply", *sorted(_PACKAGE.glob("examples/*.laz"))]
_FILES = {
    "/": _STATIC / "index.html",
    **{f"/static/{file.relative_to(_STATIC).as_posix()}": file for file in _STATIC.rglob("*.*")},
    **{f"/examples/{file.name}": file for file in _EXAMPLES},
}
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:",
    "X-Content-Type-Options": "nosniff",
}


@router.get("/page/setup")
async def setup(request: Request) -> dict[str, Any]:
    service = authorised(request)
    return {
        "models": catalogue(service.engine.store).models,
        "suffixes": SUFFIXES,
        "formats": FORMATS,
        "examples": [file.name for file in _EXAMPLES],
        "axes": AXES,
        "units": METRES_PER_UNIT,
        "largest_file": service.settings.max_upload,
        "largest_file_in_words": service.settings.max_upload.human_readable(separator=" "),
    }


@router.post("/page/view")
async def view_of_upload(request: Request) -> Response:
    service = service_of(request)

    def work(upload: Upload, clock: Clock) -> Response:
        body, media_type = view(service.engine.store, *_read(service, upload, clock), clock)
        return Response(body, media_type=media_type)

    return await answer_upload(request, work)


@router.post("/page/download")
async def download(request: Request) -> Response:
    """The answer that the page shows, in a format that did not come with it."""
    service = service_of(request)

    def work(upload: Upload, clock: Clock) -> Response:
        cloud, options = _read(service, upload, clock)
        answer = overview(service.engine.store, cloud, options, clock).answer
        body = encode(answer, cloud, options.format)
        return Response(body, media_type=MEDIA_TYPES[options.format])

    return await answer_upload(request, work)


def _read(service: Service, upload: Upload, clock: Clock) -> tuple[Cloud, SegmentOptions]:
    options = SegmentOptions.parse(upload.options)
    cloud = service.engine_within(upload.limits).read(upload.data, options, whole=True)
    clock.lap("parse")
    return cloud, options


async def _static_file(request: Request) -> Response:
    file = _FILES[request.scope["route"].path]
    media_type = _MEDIA_TYPES.get(file.suffix, "application/octet-stream")
    return Response(file.read_bytes(), headers=_HEADERS, media_type=media_type)


for path in _FILES:
    router.add_api_route(path, _static_file)
