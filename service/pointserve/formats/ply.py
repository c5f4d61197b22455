"""PLY: ASCII and both byte orders, any elements in any order, polygons and triangle strips."""

import re
from collections.abc import Container
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pointserve.arrays import Indices
from pointserve.errors import Malformed, Unusable, quoted
from pointserve.formats import binary, camera, text
from pointserve.formats.cloud import Annotation, Cloud, Limits, Notation, pop_points, require_xyz
from pointserve.formats.faces import triangulate
from pointserve.formats.header import count_in, split_header
from pointserve.formats.realign import read_realigned
from pointserve.formats.records import kept_fields, one_value_each, pack
from pointserve.formats.table import Property, Rows, Table, Wanted

SIGNATURE = re.compile(rb"(?i)\s*ply\s")

_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_TYPES = {
    **{"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"},
    **{"float": "f4", "double": "f8", "half": "f2", "bool": "u1"},
    **{
        f"{name}{8 * size}": f"{name[0]}{size}" for name in ("int", "uint") for size in (1, 2, 4, 8)
    },
    **{f"float{8 * size}": f"f{size}" for size in (2, 4, 8)},
}
_TYPE_NAMES = {code: name for name, code in reversed(_TYPES.items())} | {"u2": "uint16"}
"""The classic names, but Open3D skips a property that is called ushort."""
_NOUNS = {"vertex": "points", "face": "faces", "tristrips": "triangle strips"}
_CORNER_LISTS = ["vertex_indices", "vertex_index"]
_READ = {"face": _CORNER_LISTS, "tristrips": _CORNER_LISTS, "camera": camera.PROPERTIES}


def read(data: memoryview, limits: Limits, fields: Container[str]) -> Cloud:
    lines, at = split_header(data, "end_header", limits)
    encoding = _encoding(lines)
    elements = _elements(lines, _BYTE_ORDERS[encoding], limits)
    vertices = _vertices(elements)
    wanted: Wanted = [
        (table, table.with_xyz(fields) if table is vertices else _READ.get(name, ()))
        for name, table in elements.items()
    ]

    def assemble(rows: list[Rows], notation: Notation) -> Cloud:
        found = dict(zip(elements, rows, strict=True))
        columns = found["vertex"].columns
        seen_from = found["camera"].columns if "camera" in found else {}
        return Cloud(
            pop_points(columns),
            "ply",
            camera.height(lines, seen_from, vertices.count),
            _triangles(found, vertices.count, limits),
            columns,
            vertices.spellings,
            camera.viewpoint(seen_from),
            notation,
        )

    def read_binary(body: memoryview) -> tuple[Cloud, int]:
        rows = binary.read_tables(body, wanted)
        return assemble(rows, "binary"), rows[-1].end

    if encoding == "ascii":
        return assemble(text.read_tables(data, at, wanted, limits), vertices.text_notation())
    return read_realigned(read_binary, data, at)


def _vertices(elements: dict[str, Table]) -> Table:
    if "vertex" not in elements:
        raise Unusable("the file has no vertex element, so no x, y and z: save it with its points")
    if "packed_position" in elements["vertex"].plain:
        raise Unusable(
            "the file is a compressed Gaussian splat, whose positions are packed: "
            "export it as an uncompressed PLY"
        )
    require_xyz(list(elements["vertex"].plain))
    return elements["vertex"]


def _encoding(lines: list[list[str]]) -> str:
    named = [words[1].lower() for words in lines if words[0].lower() == "format" and words[1:]]
    if not named or named[0] not in _BYTE_ORDERS:
        raise Malformed(f"the header needs a format line with one of: {', '.join(_BYTE_ORDERS)}")
    return named[0]


def _elements(lines: list[list[str]], order: str, limits: Limits) -> dict[str, Table]:
    def type_of(name: str) -> np.dtype[np.generic]:
        if name not in _TYPES:
            raise Malformed(f"the header has the unknown property type {quoted(name)}")
        return np.dtype(order + _TYPES[name])

    elements: dict[str, Table] = {}
    properties: list[Property] = []
    for words in lines:
        match [word.lower() for word in words]:
            case ["element", name, count] if name not in elements:
                noun = _NOUNS.get(name, f"{quoted(name)} elements")
                limit = limits.points if name == "vertex" else limits.faces
                elements[name] = Table(noun, count_in(count, f"number of {noun}"), limit)
                properties = elements[name].properties
            case ["property", "list", length, item, name] if elements:
                properties.append(Property(name, type_of(item), length_type=type_of(length)))
            case ["property", kind, _, *_] if elements:
                properties.append(Property(" ".join(words[2:]), type_of(kind)))
            case ["element" | "property", *_]:
                raise Malformed(f"the header line {quoted(' '.join(words))} is wrong or repeated")
    return elements


def _triangles(found: dict[str, Rows], points: int, limits: Limits) -> Indices | None:
    made = (
        triangulate(rows.lengths, rows.items, points, limits, strips=name == "tristrips")
        for name, rows in found.items()
        if name in ("face", "tristrips")
    )
    pieces = [piece for piece in made if piece is not None]
    limits.check(triangles=sum(map(len, pieces)))
    return np.concatenate(pieces) if pieces else None


def write(cloud: Cloud, annotation: Annotation) -> bytes:
    """Binary, with all the cloud's fields and triangles."""
    added = annotation.fields
    if annotation.colours is not None:
        added = dict(zip(("red", "green", "blue"), annotation.colours.T, strict=True)) | added
    rows = pack(cloud, one_value_each(added | kept_fields(cloud, added), wide_integers=False))
    header = ["ply", "format binary_little_endian 1.0"]
    header += [f"comment {line}" for line in annotation.comments]
    if cloud.height > 1:
        header += [f"obj_info num_cols {cloud.width}", f"obj_info num_rows {cloud.height}"]
    header += _declare("vertex", rows)
    faces = np.empty(0, [("length", "u1"), ("corners", "<i4", 3)])
    if cloud.triangles is not None:
        faces = np.empty(len(cloud.triangles), faces.dtype)
        faces["length"], faces["corners"] = 3, cloud.triangles
        header += [f"element face {len(faces)}", "property list uchar int vertex_indices"]
    if len(seen_from := camera.element(cloud)):
        header += _declare("camera", seen_from)
    head = "\n".join([*header, "end_header\n"]).encode()
    return b"".join([head, *(part.view(np.uint8).data for part in (rows, faces, seen_from))])


def _declare(element: str, rows: NDArray[Any]) -> list[str]:
    properties = [
        f"property {_TYPE_NAMES[str(code)[1:]]} {name}" for name, code, *_ in rows.dtype.descr
    ]
    return [f"element {element} {len(rows)}", *properties]
