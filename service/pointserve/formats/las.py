"""LAS and LAZ, through laspy."""

import io
import re
import struct
from collections.abc import Container
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pointserve.arrays import Doubles, Indices
from pointserve.errors import Malformed, TooLarge
from pointserve.formats.cloud import ALL_FIELDS, XYZ, Cloud, Limits, spellings_of
from pointserve.formats.damage import blamed_on
from pointserve.formats.table import miscounted
from pointserve.jit import kernel

SIGNATURE = re.compile(rb"LASF")

_RECORD_HEADER_BYTES, _EXTENDED_RECORD_HEADER_BYTES = 54, 60
_MOST_RECORDS = 4096
_MOST_POINT_BYTES = 1024
_FILLER = re.compile(rb"\0*")


def read(data: memoryview, limits: Limits, fields: Container[str]) -> Cloud:
    import laspy

    from pointserve.formats import laz

    with blamed_on("the LAS file"):
        header = _header(data, limits)
        dimensions = list(header.point_format.dimension_names)
        spellings = spellings_of(dimensions)
        wanted = {k: name for k, name in zip(spellings, dimensions, strict=True) if k in fields}
        wanted = {key: name for key, name in wanted.items() if key not in XYZ}
        compressed = header.are_points_compressed and header.point_count
        stored = (
            laz.decompress(data, header, wanted.values()) if compressed else _body(data, header)
        )
        records = laspy.ScaleAwarePointRecord(
            np.frombuffer(stored, header.point_format.dtype()),
            header.point_format,
            header.scales,
            header.offsets,
        )
        x, y, z = (_frozen(records.array[axis]) for axis in "XYZ")
        points = _scale(x, y, z, header.scales, header.offsets)
        if compressed:
            laz.check_bounds(points, header)
        whole = None
        if fields is ALL_FIELDS:
            header.read_evlrs(io.BytesIO(data))
            whole = laspy.LasData(header, records)
        return Cloud(
            points,
            "laz" if header.are_points_compressed else "las",
            fields={key: np.asarray(records[name]) for key, name in wanted.items()},
            spellings=spellings,
            notation="decimal",
            las=whole,
        )


def _header(data: memoryview, limits: Limits) -> Any:
    """laspy reads as many records as a header declares, whether they are there or not."""
    import laspy

    start, records = struct.unpack_from("<II", data, 96)
    if start > len(data):
        raise miscounted(start, "bytes of header", len(data))
    _check_records(records, start // _RECORD_HEADER_BYTES)
    header = laspy.LasHeader.read_from(io.BytesIO(data[:start]))
    if header.number_of_evlrs:
        room = max(len(data) - header.start_of_first_evlr, 0) // _EXTENDED_RECORD_HEADER_BYTES
        _check_records(header.number_of_evlrs, room)
    if not (np.isfinite([header.scales, header.offsets]).all() and header.scales.all()):
        raise Malformed("the header's scale is zero or not a number: save the file again")
    if (size := header.point_format.size) > _MOST_POINT_BYTES:
        raise TooLarge(f"each point takes {size} bytes; the limit is {_MOST_POINT_BYTES}")
    limits.check(points=header.point_count, expanded=header.point_count * size)
    return header


def _check_records(declared: int, room: int) -> None:
    if declared > room:
        raise miscounted(declared, "variable-length records", f"at most {room}")
    if declared > _MOST_RECORDS:
        raise TooLarge(f"the header has {declared} records; the limit is {_MOST_RECORDS}")


def _body(data: memoryview, header: Any) -> memoryview:
    start, size = header.offset_to_point_data, header.point_format.size
    end = start + header.point_count * size
    if header.are_points_compressed:
        return data[:0]
    followers = [header.start_of_first_evlr, header.start_of_waveform_data_packet_record]
    last = min([len(data), *(place for place in followers if place >= end)])
    if last < end or (last - end >= size and not _FILLER.fullmatch(data, end, last)):
        raise miscounted(header.point_count, "points", (last - start) // size)
    return data[start:end]


def _frozen(values: NDArray[Any]) -> NDArray[Any]:
    """Fewer types to compile."""
    values.flags.writeable = False
    return values


@kernel
def _scale(x: Indices, y: Indices, z: Indices, scales: Doubles, offsets: Doubles) -> Doubles:
    points = np.empty((len(x), 3))
    for i in range(len(points)):
        points[i, 0] = x[i] * scales[0] + offsets[0]
        points[i, 1] = y[i] * scales[1] + offsets[1]
        points[i, 2] = z[i] * scales[2] + offsets[2]
    return points
