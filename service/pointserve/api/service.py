"""What the routes share: the server's parts, the API key, and the way from upload to reply."""

import secrets
from collections.abc import Callable
from contextlib import ExitStack
from copy import copy
from dataclasses import dataclass

from fastapi import Request, Response
from starlette.types import Receive, Scope, Send

from pointserve.api.admission import Admission
from pointserve.api.metrics import Metrics
from pointserve.api.uploads import Upload, receive
from pointserve.errors import Unauthorized
from pointserve.formats import Limits
from pointserve.runtime.graph import gpu
from pointserve.settings import Settings
from pointserve.tasks.clock import Clock
from pointserve.tasks.engine import Engine

_UNCOUNTED_REPLY_BYTES = 2**16


@dataclass
class Service:
    settings: Settings
    engine: Engine
    admission: Admission
    metrics: Metrics

    def engine_within(self, limits: Limits) -> Engine:
        engine = copy(self.engine)
        engine.limits = limits
        return engine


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
    """Authorise and admit the request, read its upload, and run `work` off the event loop.

    `work` must read the file within `upload.limits`, which say what memory is set aside for it.
    If it raises `TooLarge`, it is run again with higher ones.
    """
    service, clock = authorised(request), request.scope["clock"]
    gpu.require_working()
    with ExitStack() as admitted:
        place = admitted.enter_context(service.admission.admit())
        upload = await receive(request, service.settings, place)
        clock.lap("upload")

        def work_within(limits: Limits) -> Response:
            clock.lap("queue")
            upload.limits = limits
            return work(upload, clock)

        response = await service.admission.compute(len(upload.data), work_within, request.receive)
        if len(response.body) <= _UNCOUNTED_REPLY_BYTES:
            return response
        place.hold(len(response.body))
        return _CountedReply(response, admitted.pop_all())


class _CountedReply(Response):
    """Keeps its request's place until the client has taken the last byte, or is gone."""

    def __init__(self, response: Response, admitted: ExitStack) -> None:
        super().__init__(response.body, response.status_code, response.headers)
        self._admitted = admitted

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = {"status": self.status_code, "headers": self.raw_headers}
        with self._admitted:
            await send({"type": "http.response.start", **start})
            await send({"type": "http.response.body", "body": self.body, "more_body": True})
            # A send waits for the one before it to drain.
            await send({"type": "http.response.body"})
