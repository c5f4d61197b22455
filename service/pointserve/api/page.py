"""The page at `/`, and the files that it loads."""

from importlib.resources import files

from fastapi import APIRouter, Request, Response

from pointserve.tasks.warm_up import EXAMPLE

router = APIRouter(include_in_schema=False)

_STATIC = files("pointserve.api") / "static"
_FILES = {
    "/": (_STATIC / "index.html", "text/html"),
    "/static/page.css": (_STATIC / "page.css", "text/css"),
    "/static/page.js": (_STATIC / "page.js", "text/javascript"),
    "/static/viewer.js": (_STATIC / "viewer.js", "text/javascript"),
    "/static/chair.ply": (EXAMPLE, "application/x-ply"),
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:",
    "X-Content-Type-Options": "nosniff",
}


async def _static_file(request: Request) -> Response:
    resource, media_type = _FILES[request.scope["route"].path]
    return Response(resource.read_bytes(), headers=_HEADERS, media_type=media_type)


for path in _FILES:
    router.add_api_route(path, _static_file)
