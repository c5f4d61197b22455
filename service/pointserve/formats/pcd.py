"""PCD: ascii, binary and binary_compressed, organized or not, from version 0.5 on."""

import re
import struct
from collections.abc import Iterable

import lzf
import numpy as np

from pointserve.arrays import Colours, Indices
from pointserve.errors import Malformed, TooLarge, quoted
from pointserve.formats import binary, text
from pointserve.formats.cloud import XYZ, Cloud, Columns, Limits, pop_points, require_xyz
from pointserve.formats.header import count_in, split_header
from pointserve.formats.table import Property, Table

SIGNATURE = re.compile(
    rb"(?i)(?:\s*#[^\r\n]*[\r\n])*\s*(?:VERSION|FIELDS|COLUMNS|SIZE|TYPE|WIDTH|POINTS)[ \t]"
    rb"|\s*# \.PCD"
)

_TYPES = {f"{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8)} | {"f2", "f4", "f8"}
_PADDING = "_"
_LZF_BEST_RATIO = 88

Header = dict[str, list[str]]


def read(data: memoryview, limits: Limits, fields: Iterable[str]) -> Cloud:
    lines, at = split_header(data, "DATA", limits)
    header = {words[0].upper(): [word.lower() for word in words[1:]] for words in lines}
    properties = _properties(header)
    require_xyz([p.name for p in properties if p.repeat])
    count, height = _dimensions(header)
    table, wanted = Table("points", count, limits.points, properties), [*XYZ, *fields]

    encoding = " ".join(header["DATA"])
    if encoding == "binary_compressed":
        columns = _decompress(data[at:], table, wanted, limits)
    elif encoding in ("ascii", "binary"):
        body = text if encoding == "ascii" else binary
        rows = body.read_rows(data, at, table, wanted)
        body.check_end(data, rows.end, table)
        columns = rows.columns
    else:
        raise Malformed(f"DATA is {quoted(encoding)}, not ascii, binary or binary_compressed")
    return Cloud(pop_points(columns), "pcd", height, fields=columns)


def _properties(header: Header) -> list[Property]:
    names = header.get("FIELDS") or header.get("COLUMNS", [])
    defaults = {"SIZE": "4", "TYPE": "f", "COUNT": "1"}
    columns = [header.get(key, [default] * len(names)) for key, default in defaults.items()]
    for key, values in zip(defaults, columns, strict=True):
        if len(values) != len(names):
            raise Malformed(f"the header has {len(names)} FIELDS but {len(values)} {key} values")
    properties = []
    for name, size, kind, repeat in zip(names, *columns, strict=True):
        if kind + size not in _TYPES:
            raise Malformed(f"field {quoted(name)} has the unknown type {quoted(kind + size)}")
        properties.append(Property(name, np.dtype(f"<{kind}{size}"), count_in(repeat, "COUNT")))
    if sum(p.size for p in properties) >= 2**31:
        raise Malformed("the header's COUNT values make one point larger than any file")
    return properties


def _dimensions(header: Header) -> tuple[int, int]:
    """The number of points and of rows."""
    width, height, points = (
        count_in(" ".join(header[key]), key) if key in header else None
        for key in ("WIDTH", "HEIGHT", "POINTS")
    )
    height = height or 1
    if points is None:
        if width is None:
            raise Malformed("the header has neither POINTS nor WIDTH")
        points = width * height
    # Writers that filter a cloud often leave WIDTH and HEIGHT stale or zero. POINTS is the one
    # that the body is checked against.
    return points, height if points and width and width * height == points else 1


def _decompress(body: memoryview, table: Table, wanted: list[str], limits: Limits) -> Columns:
    """The body is one LZF block that holds each field's values in turn."""
    if len(body) < 8:
        raise table.miscounted(0)
    packed, size = struct.unpack_from("<II", body)
    if packed > len(body) - 8:
        raise table.miscounted(f"only {len(body) - 8} of their {packed} compressed bytes")
    # PCL leaves padding fields out of the block; other writers keep them in.
    keeps_padding = size == table.count * sum(p.size for p in table.properties)
    sizes = [p.size * (keeps_padding or p.name != _PADDING) for p in table.properties]
    if size != table.count * sum(sizes):
        raise table.miscounted(size // sum(sizes))
    table.check_limit()
    if size > limits.bytes:
        raise TooLarge(f"the file decompresses to {size} bytes; the limit is {limits.bytes}")
    block = _inflate(body[8 : 8 + packed], size)
    columns = {}
    for name, i in table.scalars(wanted).items():
        field, start = table.properties[i], table.count * sum(sizes[:i])
        columns[name] = np.ndarray(table.count, field.type, block, start, field.size)
    return columns


def _inflate(packed: memoryview, size: int) -> bytes:
    block: bytes | None = b""
    if 0 < size <= _LZF_BEST_RATIO * len(packed):
        try:
            block = lzf.decompress(bytes(packed), size)
        except ValueError:
            block = None
    if block is None or len(block) != size:
        raise Malformed("the compressed data is damaged: save or send the file again")
    return block


def write(cloud: Cloud, labels: Indices, colours: Colours, comments: list[str]) -> bytes:
    """Binary PCD with the cloud's own coordinates and shape, and a colour and label each."""
    size = cloud.points.itemsize
    rows = np.zeros(len(labels), [("xyz", f"<f{size}", 3), ("bgra", "u1", 4), ("label", "<i4")])
    rows["xyz"], rows["label"] = cloud.points, labels
    for channel in range(3):
        rows["bgra"][:, channel] = colours[:, 2 - channel]
    header = "".join(f"# {line}\n" for line in [".PCD v0.7", *comments]) + (
        f"VERSION 0.7\nFIELDS x y z rgb label\nSIZE {size} {size} {size} 4 4\nTYPE F F F F I\n"
        f"COUNT 1 1 1 1 1\nWIDTH {cloud.width}\nHEIGHT {cloud.height}\nVIEWPOINT 0 0 0 1 0 0 0\n"
        f"POINTS {len(rows)}\nDATA binary\n"
    )
    return b"".join([header.encode(), rows.data])
