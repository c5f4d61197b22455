"""What the routes share: the server's parts, the API key, and the way from upload to reply."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass

from fastapi import Request, Response

from pointserve.api import problems
from pointserve.api.admission import Admission
from pointserve.api.metrics import Metrics
from pointserve.api.uploads import Upload, receive
from pointserve.errors import PointserveError, Unauthorized
from pointserve.settings import Settings
from pointserve.tasks.clock import Clock
from pointserve.tasks.engine import Engine


@dataclass
class Service:
    settings: Settings
    engine: Engine
    admission: Admission
    metrics: Metrics


def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


def authorised(request: Request) -> Service:
    service, headers = service_of(request), request.headers
    if key := service.settings.api_key:
        given = headers.get("x-api-key") or headers.get("authorization", "").partition(" ")[2]
        if not secrets.compare_digest(given.encode("latin-1"), key.get_secret_value().encode()):
            raise Unauthorized("a valid API key is needed: send it as Authorization: Bearer KEY")
    return service


async def answer_upload(request: Request, work: Callable[[Upload, Clock], Response]) -> Response:
    """Authorise and admit the request, read its upload, and run `work` off the event loop."""
    service, clock = authorised(request), request.scope["clock"]
    with service.admission.admit() as reserve:
        upload = await receive(request, service.settings, reserve)
        clock.lap("upload")

        def reply() -> Response:
            clock.lap("queue")
            try:
                return work(upload, clock)
            except PointserveError as error:
                # Raised through the future, it would form a cycle that keeps the upload alive.
                return problems.refusal(error)

        return await service.admission.compute(request, reply)
