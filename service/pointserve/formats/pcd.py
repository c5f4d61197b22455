"""PCD: ascii, binary and binary_compressed, organized or not, from version 0.5 on."""

import math
import re
import struct
from collections.abc import Container, Iterable

import lzf
import numpy as np

from pointserve.errors import Malformed, quoted
from pointserve.formats import binary, text
from pointserve.formats.cloud import (
    AT_ORIGIN,
    Annotation,
    Cloud,
    Columns,
    Limits,
    Notation,
    Viewpoint,
    pop_points,
    require_xyz,
)
from pointserve.formats.header import count_in, split_header
from pointserve.formats.realign import read_realigned
from pointserve.formats.records import kept_fields, pack
from pointserve.formats.table import PADDING, Property, Rows, Table

# A table's title may start with a word such as "Points", but its next line will not.
SIGNATURE = re.compile(
    rb"(?i)(?:(?:\s*+#[^\r\n]*+)*+\s*+"
    rb"(?:VERSION|FIELDS|COLUMNS|SIZE|TYPE|COUNT|WIDTH|HEIGHT|POINTS)[ \t][^\r\n]*+){2}"
    rb"|\s*# \.PCD"
)

_TYPES = {f"{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8)} | {"f2", "f4", "f8"}
_ENCODINGS = ("ascii", "binary_compressed", "binary")
_LZF_BEST_RATIO = 88

Header = dict[str, list[str]]


def read(data: memoryview, limits: Limits, fields: Container[str]) -> Cloud:
    lines, at = split_header(data, "DATA", limits)
    header = {words[0].upper(): words[1:] for words in lines}
    properties, encoding = _properties(header), _encoding(header)
    count, height = _dimensions(header)
    table = Table("points", count, limits.points, properties)
    require_xyz(list(table.plain))
    wanted = table.with_xyz(fields)

    def assemble(columns: Columns, notation: Notation) -> Cloud:
        points, viewpoint = pop_points(columns), _viewpoint(header)
        return Cloud(points, "pcd", height, None, columns, table.spellings, viewpoint, notation)

    def read_binary(body: memoryview) -> tuple[Cloud, int]:
        if encoding == "binary":
            (rows,) = binary.read_tables(body, [(table, wanted)])
        else:
            rows = _decompress(body, table, wanted, limits)
        return assemble(rows.columns, "binary"), rows.end

    if encoding == "ascii":
        (rows,) = text.read_tables(data, at, [(table, wanted)], limits)
        return assemble(rows.columns, table.text_notation())
    return read_realigned(read_binary, data, at)


def _encoding(header: Header) -> str:
    named = " ".join(header["DATA"]).lower()
    if named in _ENCODINGS:
        return named
    for encoding in _ENCODINGS:
        if re.match(f"{encoding}[^a-z_]", named):
            raise Malformed(f"no line break follows DATA {encoding}: save the file again")
    raise Malformed(f"DATA is {quoted(named)}, not ascii, binary or binary_compressed")


def _viewpoint(header: Header) -> Viewpoint:
    """A broken one is no reason to refuse the points."""
    try:
        values = tuple(float(word.replace(",", ".")) for word in header.get("VIEWPOINT", ()))
    except ValueError:
        return AT_ORIGIN
    sound = len(values) == 7 and math.hypot(*values) < 1e30 and math.hypot(*values[3:]) > 1e-9
    return values if sound else AT_ORIGIN


def _properties(header: Header) -> list[Property]:
    names = header.get("FIELDS") or header.get("COLUMNS", [])
    defaults = {"SIZE": "4", "TYPE": "f", "COUNT": "1"}
    columns = [header.get(key, [default] * len(names)) for key, default in defaults.items()]
    for key, values in zip(defaults, columns, strict=True):
        if len(values) != len(names):
            raise Malformed(f"the header has {len(names)} FIELDS but {len(values)} {key} values")
    properties = []
    for name, size, kind, repeat in zip(names, *columns, strict=True):
        if (kind := kind.lower()) + size not in _TYPES:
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


def _decompress(body: memoryview, table: Table, wanted: set[str], limits: Limits) -> Rows:
    """The body is one LZF block that holds each field's values in turn."""
    if len(body) < 8:
        raise table.miscounted(0)
    packed, size = struct.unpack_from("<II", body)
    if packed > len(body) - 8:
        raise table.miscounted(f"only {len(body) - 8} of their {packed} compressed bytes")
    # PCL leaves padding fields out of the block; other writers keep them in.
    keeps_padding = size == table.count * sum(p.size for p in table.properties)
    sizes = [p.size * (keeps_padding or p.name != PADDING) for p in table.properties]
    if size != table.count * sum(sizes):
        raise table.miscounted(size // sum(sizes))
    table.check_limit()
    limits.check(expanded=size)
    block = memoryview(_inflate(body[8 : 8 + packed], size))
    columns = {}
    for name, i in table.scalars(wanted).items():
        field, start = table.properties[i], table.count * sum(sizes[:i])
        columns[name] = field.column(block, start, table.count, field.size)
    return Rows(columns, 8 + packed)


def _inflate(packed: memoryview, size: int) -> bytes:
    block: bytes | None = b""
    if 0 < size <= _LZF_BEST_RATIO * len(packed):
        try:
            block = lzf.decompress(bytes(packed), size)
        except ValueError:
            block = None
    if block is not None and len(block) == size:
        return block
    if len(packed) == size:  # pypcd stores what LZF cannot shrink as it is.
        return bytes(packed)
    raise Malformed("the compressed data is damaged: save or send the file again")


def write(cloud: Cloud, annotation: Annotation) -> bytes:
    """Binary, with all the cloud's fields, its shape and its viewpoint."""
    added = annotation.fields
    if annotation.colours is not None:
        bgra = np.full((len(cloud.points), 4), 255, np.uint8)
        for channel in range(3):
            bgra[:, channel] = annotation.colours[:, 2 - channel]
        added = {"rgb": bgra.view("<f4")[:, 0]} | added
    rows = pack(cloud, added | kept_fields(cloud, added))
    types = {name: rows.dtype[name] for name in rows.dtype.names or ()}
    entries: dict[str, Iterable[object]] = {
        "VERSION": [0.7],
        "FIELDS": types,
        "SIZE": [kind.base.itemsize for kind in types.values()],
        "TYPE": [kind.base.kind.upper() for kind in types.values()],
        "COUNT": [math.prod(kind.shape) for kind in types.values()],
        "WIDTH": [cloud.width],
        "HEIGHT": [cloud.height],
        "VIEWPOINT": [repr(value).removesuffix(".0") for value in cloud.viewpoint],
        "POINTS": [len(rows)],
        "DATA": ["binary"],
    }
    header = [f"# {line}\n" for line in [".PCD v0.7", *annotation.comments]]
    header += [f"{key} {' '.join(map(str, values))}\n" for key, values in entries.items()]
    return b"".join(["".join(header).encode(), rows.view(np.uint8).data])
