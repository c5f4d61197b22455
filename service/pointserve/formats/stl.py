"""STL, through trimesh. Its points are each triangle's three corners in turn."""

import io
import re
from collections.abc import Container, Iterator

import numpy as np

from pointserve.arrays import Points
from pointserve.errors import Malformed
from pointserve.formats.cloud import Cloud, Limits
from pointserve.formats.damage import blamed_on
from pointserve.formats.table import miscounted

_TEXT = re.compile(rb"(?i)\s*+solid[^\r\n\0]*+\s++(?:facet|endsolid)")
_HEADER_BYTES, _TRIANGLE_BYTES = 84, 50
_FACET_END = re.compile(rb"(?i)endfacet")
_SLICE_BYTES = 2**19
"""trimesh holds the GIL, and takes ten times the text's size in memory."""


def recognises(data: memoryview) -> bool:
    """A binary file has no signature, and often starts with `solid` too. Its size gives it away."""
    return _fits_binary(data) or bool(_TEXT.match(data))


def read(data: memoryview, limits: Limits, _: Container[str]) -> Cloud:
    is_text = _TEXT.match(data) and not _fits_binary(data)
    with blamed_on("the STL file"):
        pieces = _read_text(data, limits) if is_text else _read_binary(data, limits)
        points = np.concatenate([np.empty((0, 3), np.float32), *pieces])
    triangles = np.arange(len(points), dtype=np.int32).reshape(-1, 3) if len(points) else None
    return Cloud(points, "stl", 1, triangles, notation="decimal float32" if is_text else "binary")


def _declared(data: memoryview) -> int:
    return int.from_bytes(data[_HEADER_BYTES - 4 : _HEADER_BYTES], "little")


def _fits_binary(data: memoryview) -> bool:
    return len(data) == _HEADER_BYTES + _TRIANGLE_BYTES * _declared(data)


def _read_binary(data: memoryview, limits: Limits) -> Iterator[Points]:
    from trimesh.exchange.stl import load_stl_binary

    count = _declared(data)
    if not _fits_binary(data):
        held = max(len(data) - _HEADER_BYTES, 0) / _TRIANGLE_BYTES
        raise miscounted(count, "triangles", f"{held:.10g}")
    limits.check(points=3 * count, triangles=count)
    if count:
        yield load_stl_binary(io.BytesIO(data))["vertices"]


def _read_text(data: memoryview, limits: Limits) -> Iterator[Points]:
    from trimesh.exchange.stl import load_stl_ascii

    last_line = bytes(data[-1024:]).rstrip(b"\r\n \t\0\x1a").splitlines()[-1:]
    if b"endsolid" not in b"".join(last_line).lower():
        raise Malformed("the file does not end with endsolid: it is cut short, so send it again")
    slices = list(_slices(data))
    counts = [bytes(piece).lower().count(b"endfacet") for piece in slices]
    limits.check(points=3 * sum(counts), triangles=sum(counts))
    for piece, count in zip(slices, counts, strict=True):
        text = str(piece, "ascii", "ignore").lower().replace("\r", "\n").replace(",", ".")
        # Solids' names could hold a keyword, and trimesh need not parse the normals.
        facets = re.sub(r"solid.*", "", text).replace("normal", "unread")
        corners = load_stl_ascii(io.StringIO(f"solid\n{facets}\nendsolid")).get("vertices", ())
        if len(corners) != 3 * count:
            raise Malformed("a facet does not have three vertices: save or send the file again")
        yield np.reshape(corners, (-1, 3))


def _slices(data: memoryview) -> Iterator[memoryview]:
    """Of whole facets."""
    start = 0
    while start < len(data):
        found = _FACET_END.search(data, start + _SLICE_BYTES, start + 2 * _SLICE_BYTES)
        if not found and start + 2 * _SLICE_BYTES < len(data):
            raise Malformed("a facet has no endfacet: save or send the file again")
        end = found.end() if found else len(data)
        yield data[start:end]
        start = end
