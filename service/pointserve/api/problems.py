"""Errors as RFC 9457 problem JSON."""

from collections.abc import Mapping
from dataclasses import dataclass
from http import HTTPStatus

import orjson
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from pointserve import errors

MEDIA_TYPE = "application/problem+json"
STATUSES: dict[type[Exception], int] = {
    errors.Malformed: 400,
    errors.Unauthorized: 401,
    errors.UnknownModel: 404,
    errors.Stalled: 408,
    errors.TooLarge: 413,
    errors.UnknownFormat: 415,
    errors.Unusable: 422,
    errors.HeadersTooLarge: 431,
    errors.Overloaded: 503,
    errors.DeviceLost: 503,
    errors.ModelError: 503,
}
_HEADERS: dict[type[Exception], dict[str, str]] = {
    errors.Unauthorized: {"WWW-Authenticate": "Bearer"},
    errors.Stalled: {"Connection": "close"},
    errors.HeadersTooLarge: {"Connection": "close"},
    errors.Overloaded: {"Retry-After": "1"},
    errors.DeviceLost: {"Retry-After": "1"},
}
_CLIENT_GONE = 499


@dataclass
class Problem:
    type: str
    title: str
    status: int
    detail: str


async def respond(_: Request, error: Exception) -> Response:
    if isinstance(error, ClientDisconnect):
        return Response(status_code=_CLIENT_GONE)
    if isinstance(error, HTTPException):
        return _problem(error.status_code, f"{error.detail}: see /docs", error.headers)
    return refusal(error)


def refusal(error: Exception) -> Response:
    return _problem(STATUSES[type(error)], str(error), _HEADERS.get(type(error)))


HANDLERS = dict.fromkeys([errors.PointserveError, HTTPException, ClientDisconnect], respond)


def _problem(status: int, detail: str, headers: Mapping[str, str] | None) -> Response:
    problem = Problem("about:blank", HTTPStatus(status).phrase, status, detail)
    return Response(orjson.dumps(problem), status, headers, MEDIA_TYPE)
