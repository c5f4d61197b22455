"""STL, through trimesh. Its points are each triangle's three corners in turn."""

import io
import re
from collections.abc import Container

import numpy as np

from pointserve.errors import Malformed, TooLarge
from pointserve.formats.cloud import Cloud, Limits, Notation
from pointserve.formats.damage import blamed_on
from pointserve.formats.table import miscounted

_TEXT = re.compile(rb"(?i)\s*+solid[^\r\n\0]*+\s++(?:facet|endsolid)")
_HEADER_BYTES, _TRIANGLE_BYTES = 84, 50
_MOST_SOLIDS = 10_000


def recognises(data: memoryview) -> bool:
    """A binary file has no signature, and often starts with `solid` too. Its size gives it away."""
    return _fits_binary(data) or bool(_TEXT.match(data))


def read(data: memoryview, limits: Limits, _: Container[str]) -> Cloud:
    from trimesh.exchange import stl

    notation: Notation = "binary"
    with blamed_on("the STL file"):
        if _TEXT.match(data) and not _fits_binary(data):
            text, count = _checked_text(data, limits)
            loaded, notation = stl.load_stl_ascii(io.StringIO(text)), "decimal float32"
        else:
            count = _declared(data)
            if not _fits_binary(data):
                held = max(len(data) - _HEADER_BYTES, 0) / _TRIANGLE_BYTES
                raise miscounted(count, "triangles", f"{held:.10g}")
            limits.check(points=3 * count, triangles=count)
            loaded = stl.load_stl_binary(io.BytesIO(data))
    solids = loaded["geometry"].values() if "geometry" in loaded else [loaded]
    points = np.concatenate([np.empty((0, 3), np.float32), *(s["vertices"] for s in solids)])
    if len(points) != 3 * count:
        raise miscounted(3 * count, "corners", len(points))
    triangles = np.arange(len(points), dtype=np.int32).reshape(-1, 3)
    return Cloud(points, "stl", triangles=triangles if count else None, notation=notation)


def _declared(data: memoryview) -> int:
    return int.from_bytes(data[_HEADER_BYTES - 4 : _HEADER_BYTES], "little")


def _fits_binary(data: memoryview) -> bool:
    return len(data) == _HEADER_BYTES + _TRIANGLE_BYTES * _declared(data)


def _checked_text(data: memoryview, limits: Limits) -> tuple[str, int]:
    """The text as trimesh needs it, and its number of triangles."""
    text = str(data, "ascii", "ignore").lower().replace("\r", "\n").replace(",", ".")
    text, solids = re.subn(r"solid.*", "solid", text, count=2 * _MOST_SOLIDS + 1)
    if solids > 2 * _MOST_SOLIDS:
        raise TooLarge(f"the file has more than the limit of {_MOST_SOLIDS} solids")
    if not text.rstrip("\n \t\0\x1a").endswith("endsolid"):
        raise Malformed("the file does not end with endsolid: it is cut short, so send it again")
    count = text.count("endfacet")
    limits.check(points=text.count("vertex"), triangles=count)
    return text, count
