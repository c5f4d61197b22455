"""Bytes to cloud and back: PLY and PCD, read from memory."""

import codecs
from collections.abc import Iterable
from pathlib import Path

from pointserve.errors import Malformed, TooLarge, UnknownFormat, quoted
from pointserve.formats import las, pcd, ply
from pointserve.formats.cloud import Cloud, Limits
from pointserve.formats.colour import COLOUR_FIELDS, colours

__all__ = ["COLOUR_FIELDS", "SUFFIXES", "Cloud", "Limits", "colours", "read_cloud", "read_file"]

SUFFIXES = (".ply", ".pcd", ".las", ".laz")

_DEFAULT_LIMITS = Limits()


def read_cloud(
    data: bytes | bytearray | memoryview,
    limits: Limits = _DEFAULT_LIMITS,
    fields: Iterable[str] = (),
) -> Cloud:
    """Read a file of either format, with those of the per-point `fields` that it has."""
    view = memoryview(data).toreadonly()
    if len(view) > limits.bytes:
        raise TooLarge(f"the file has {len(view)} bytes; the limit is {limits.bytes}")
    if bytes(view[:3]) == codecs.BOM_UTF8:
        view = view[3:]
    if not view:
        raise Malformed("the file is empty: send a PLY or PCD point cloud")
    for reader in (ply, pcd, las):
        if reader.SIGNATURE.match(view[: limits.header_bytes]):
            cloud: Cloud = reader.read(view, limits, list(fields))
            return cloud
    raise UnknownFormat(
        f"the file is neither PLY nor PCD: it starts with {quoted(bytes(view[:17]), 16)}. "
        "Convert it to one of them"
    )


def read_file(path: Path, limits: Limits = _DEFAULT_LIMITS, fields: Iterable[str] = ()) -> Cloud:
    return read_cloud(path.read_bytes(), limits, fields)
