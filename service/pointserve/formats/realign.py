"""Read a binary body that a blank line or a text-mode write has shifted."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np

from pointserve.errors import Malformed
from pointserve.formats.cloud import Cloud

ReadBody = Callable[[memoryview], tuple[Cloud, int]]
"""Gives the cloud, and the number of bytes that it took."""

_BLANKS = re.compile(rb"(?:\xef\xbb\xbf)?[ \t\r\n]{0,8}")
_BARE_LF = re.compile(rb"\n(?<!\r\n)")
_JUDGED_POINTS = 2000


def read_realigned(read: ReadBody, data: memoryview, start: int) -> Cloud:
    """Spare bytes are either padding at the end or strays before it: the coordinates tell which."""
    body, best, refusal = data[start:], [], None
    try:
        cloud, used = read(body)
        if used == len(body):
            return cloud
        best = [cloud]
    except Malformed as error:
        refusal = error
    for repaired in _repairs(body, crlf=bytes(data[start - 2 : start]) == b"\r\n"):
        with suppress(Malformed):
            best = sorted([*best, read(repaired)[0]], key=_absurd_values)[:1]
    if refusal and not best:
        raise refusal
    return best[0]


def _repairs(body: memoryview, crlf: bool) -> Iterator[memoryview]:
    bodies = [body]
    if crlf and not _BARE_LF.search(body):
        bodies.insert(0, memoryview(bytes(body).replace(b"\r\n", b"\n")))
        yield bodies[0]
    for candidate in bodies:
        blanks = _BLANKS.match(candidate)
        yield from (candidate[skipped:] for skipped in range(blanks.end() if blanks else 0, 0, -1))


def _absurd_values(cloud: Cloud) -> int:
    """Shifted floats take their exponents from other bytes, and so come in every magnitude."""
    sample = cloud.points[:: len(cloud.points) // _JUDGED_POINTS + 1]
    with np.errstate(invalid="ignore"):
        exponents = np.frexp(sample[np.isfinite(sample) & (sample != 0)])[1]
    usual = np.median(exponents) if len(exponents) else 0
    return int(np.count_nonzero((np.abs(exponents - usual) > 30) | (exponents < -100)))
