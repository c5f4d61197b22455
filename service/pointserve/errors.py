"""Every way in which pointserve refuses. Each message names the cause and, if any, the cure."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class PointserveError(Exception):
    pass


class Malformed(PointserveError):
    """The bytes break their own format."""


class UnknownFormat(PointserveError):
    """The bytes are in none of the formats that can be read."""


class TooLarge(PointserveError):
    """The input is past a configured limit."""


class HeadersTooLarge(PointserveError):
    """The request's URL and headers are past their limit."""


class Unusable(PointserveError):
    """A well-formed cloud or option that no answer can be given for."""


class UnknownModel(PointserveError):
    """No model has that name."""


class ModelError(PointserveError):
    """A model folder, checkpoint or device that cannot be used."""


class Unauthorized(PointserveError):
    """The API key is missing or wrong."""


class Stalled(PointserveError):
    """The client stopped sending its upload."""


class Overloaded(PointserveError):
    """The server is full or stopping; try again after `Retry-After` seconds."""


class DeviceLost(PointserveError):
    """The GPU has failed, and this worker is being replaced."""


def quoted(text: str | bytes, limit: int = 40) -> str:
    """A user's text, short and with its control characters escaped, to stand in a message."""
    text = text.decode(errors="replace") if isinstance(text, bytes) else text
    return repr(text[:limit]) + ("..." if len(text) > limit else "")


def explain(error: "ValidationError") -> str:
    """Each field at fault and why, on one line, without the values, which may be secrets."""
    reasons = []
    for fault in error.errors():
        place, reason = ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")
        reasons.append(f"{place}: {reason}" if place else reason)
    return "; ".join(reasons)
