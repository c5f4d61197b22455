"""LAZ's compressed points, through lazrs.

lazrs allocates whatever a file declares, and ends the process if it cannot. So every size that it
will read is first checked against the file.
"""

import io
import struct
from collections.abc import Iterable
from typing import Any

import laspy
import lazrs
import numpy as np

from pointserve.arrays import Doubles
from pointserve.cpus import usable_cpus
from pointserve.errors import Malformed, TooLarge
from pointserve.formats.table import miscounted

Chunks = list[tuple[int, int]]
"""Each one's number of points, and of bytes."""

_UNCHUNKED = 1
_MOST_CHUNKS = 2**15
_POINTS_A_CALL = 50_000
"""For each core. lazrs holds the GIL, so other requests wait for as long as one call takes."""
_LAYERS = {10: 9, 11: 1, 12: 2, 13: 1}
_LAYERED_EXTRA_BYTES = 14
_Layer = laspy.DecompressionSelection
_LAYER_OF = {
    **dict.fromkeys(["return_number", "number_of_returns", "scanner_channel"], _Layer.base()),
    **dict.fromkeys(["red", "green", "blue"], _Layer.RGB),
    "classification": _Layer.CLASSIFICATION,
    "intensity": _Layer.INTENSITY,
}


def decompress(data: memoryview, header: Any, dimensions: Iterable[str]) -> memoryview:
    """The points' records. Formats 6 and up have layers, and only the needed ones are filled in."""
    (settings,) = (record.record_data for record in header.vlrs.get("LasZipVlr"))
    count, size = header.point_count, header.point_format.size
    if sum(item_size for _, item_size in _items(settings)) != size:
        raise _damaged("its compression does not match its point format")
    source = io.BytesIO(data)
    chunks = _checked_chunks(data, source, header, settings)
    layers = _Layer.base() | _Layer.Z
    for name in dimensions:
        extra = name in header.point_format.extra_dimension_names
        layers |= _Layer.ALL_EXTRA_BYTES if extra else _LAYER_OF.get(name, _Layer.all())

    parallel = len(chunks) > 1 and max(points for points, _ in chunks) <= 2 * _POINTS_A_CALL
    source.seek(header.offset_to_point_data)
    kind = lazrs.ParLasZipDecompressor if parallel else lazrs.LasZipDecompressor
    decompressor = kind(source, settings, layers.to_lazrs())
    records = np.zeros(count * size, np.uint8).data
    step = size * _POINTS_A_CALL * (usable_cpus() if parallel else 1)
    for start in range(0, len(records), step):
        decompressor.decompress_many(records[start : start + step])
    return records


def check_bounds(points: Doubles, header: Any) -> None:
    """LAZ has no checksum, but from a damaged byte on, a chunk's points fly out of the box."""
    margin = (header.maxs - header.mins).max()
    sample = np.concatenate([points[::16], points[-1:]])
    within = ((sample >= header.mins - margin) & (sample <= header.maxs + margin)).all(axis=1)
    if margin > 0 and within[0] and not within.all():
        raise _damaged("some points lie far outside its header's bounds")


def _checked_chunks(data: memoryview, source: io.BytesIO, header: Any, settings: bytes) -> Chunks:
    start, count = header.offset_to_point_data, header.point_count
    layers = sum(
        size if kind == _LAYERED_EXTRA_BYTES else _LAYERS.get(kind, 0)
        for kind, size in _items(settings)
    )
    if settings[0] == _UNCHUNKED and not layers:
        return []
    (table,) = struct.unpack_from("<q", data, start)
    if table == -1:  # A writer that could not seek back.
        (table,) = struct.unpack_from("<q", data, len(data) - 8)
    if not start + 8 <= table <= len(data) - 8:
        raise Malformed("the LAZ file has no chunk table: it is cut short, so send it again")
    (declared,) = struct.unpack_from("<I", data, table + 4)
    if declared > table - start:
        raise miscounted(declared, "chunks", "fewer")
    if declared > _MOST_CHUNKS:
        raise TooLarge(f"the file has {declared} chunks; the limit is {_MOST_CHUNKS}")
    source.seek(start)
    vlr = lazrs.LazVlr(settings)
    chunks: Chunks = lazrs.read_chunk_table(source, vlr)
    most = sum(points for points, _ in chunks)
    fewest = most if vlr.uses_variable_size_chunks() else most - vlr.chunk_size()
    if not fewest <= count <= most:
        raise miscounted(count, "points", "fewer" if count > most else "more")
    if start + 8 + sum(size for _, size in chunks) > table:
        raise _damaged("its chunks are larger than the file")
    if layers:
        _check_layers(data[start + 8 :], chunks, layers, header)
    return chunks


def _check_layers(body: memoryview, chunks: Chunks, layers: int, header: Any) -> None:
    """A chunk is its first point, its number of points, its layers' sizes, then the layers."""
    first, layout, at, held = header.point_format.size, struct.Struct(f"<{1 + layers}I"), 0, 0
    for _, size in chunks:
        if size:
            points, *sizes = layout.unpack_from(body, at + first)
            if first + layout.size + sum(sizes) != size:
                raise _damaged("a chunk's layers do not add up to its size")
            at, held = at + size, held + points
    if held != header.point_count:
        raise miscounted(header.point_count, "points", held)


def _items(settings: bytes) -> list[tuple[int, int]]:
    """The type and size of each part of a point, from the LASzip record."""
    (count,) = struct.unpack_from("<H", settings, 32)
    return [struct.unpack_from("<HH", settings, 34 + 6 * index) for index in range(count)]


def _damaged(cause: str) -> Malformed:
    return Malformed(f"the LAZ file is damaged, for {cause}: save or send it again")
