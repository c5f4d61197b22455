"""Give each request an id and a clock, and account for it in headers, metrics and the log."""

import logging
import re
import secrets
from time import perf_counter

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pointserve.api.metrics import Metrics
from pointserve.tasks.clock import Clock

log = logging.getLogger("pointserve.requests")

_REQUEST_ID = re.compile(r"[ -~]{1,200}")


class Observe:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self.app, self.metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        given = Headers(scope=scope).get("x-request-id", "")
        request_id = given if _REQUEST_ID.fullmatch(given) else secrets.token_hex(8)
        clock = scope["clock"] = Clock()
        started, status = perf_counter(), 500

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                timing = ", ".join(f"{name};dur={1e3 * s:.2f}" for name, s in clock.stages.items())
                added = {"x-request-id": request_id, "server-timing": timing}
                message["headers"] += [(k.encode(), v.encode()) for k, v in added.items() if v]
            await send(message)

        try:
            await self.app(scope, receive, send_with_headers)
        finally:
            seconds = perf_counter() - started
            # The route's pattern, not the path: callers must not be able to mint labels.
            route = getattr(scope.get("route"), "path", "other")
            self.metrics.requests.labels(route, status).inc()
            if clock.stages:
                for stage, spent in (*clock.stages.items(), ("total", seconds)):
                    self.metrics.stages.labels(route, stage).observe(spent)
            method, path = scope["method"], scope["path"][:200]
            log.info("%s %a %d %.1f ms id=%a", method, path, status, 1e3 * seconds, request_id)
