"""The memory that computing an answer may take, and the most that a worker can then need."""

from collections.abc import Iterator
from dataclasses import replace

from pointserve.formats import Limits
from pointserve.settings import Settings

BYTES_PER_POINT = 200
"""Beyond the file's content, from parsing to the encoded answer."""
TILE_BYTES, TILE_POINTS = 1_200_000_000, 320_000
"""A network's pass over the largest tile of a scene. A smaller one takes its share."""

SMALL = Limits(bytes=2**20, points=20_000, faces=20_000)
"""Small requests have threads and memory set aside, so that large ones cannot crowd them out."""
SMALL_WORKING_BYTES = 2**29
SMALL_IN_FLIGHT_BYTES = 2**26
_RESTING_BYTES = 2**30
"""The code, every shipped model, the connections, and what the allocators keep."""
_CONTENT_BYTES_PER_POINT = 32


def working_bytes(limits: Limits) -> int:
    """The most that a file within `limits` takes beyond its upload, however it is compressed."""
    points = max(limits.points, limits.faces)
    tile = TILE_BYTES * min(points, TILE_POINTS) // TILE_POINTS
    return limits.bytes + BYTES_PER_POINT * points + tile


def rising_limits(size: int, most: Limits) -> Iterator[Limits]:
    """Doubling limits to try an upload of `size` bytes under, of which the last is `most`."""
    points = SMALL.points
    while True:
        content = max(_CONTENT_BYTES_PER_POINT * points, SMALL.bytes)
        limits = replace(
            most,
            bytes=min(content, most.bytes),
            points=min(points, most.points),
            faces=min(points, most.faces),
        )
        if limits == most:
            break
        if size <= limits.bytes:
            yield limits
        points *= 2
    yield most


def bound(settings: Settings) -> int:
    """One worker's, in bytes."""
    in_flight = max(settings.max_in_flight, settings.max_upload) + SMALL_IN_FLIGHT_BYTES
    working = max(settings.max_working, working_bytes(settings.limits)) + SMALL_WORKING_BYTES
    return _RESTING_BYTES + in_flight + working
