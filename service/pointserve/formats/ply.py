"""PLY: ASCII and both byte orders, any elements in any order, polygons and triangle strips."""

import re
from collections.abc import Iterable

import numpy as np

from pointserve.arrays import Colours, Indices
from pointserve.errors import Malformed, TooLarge, Unusable, quoted
from pointserve.formats import binary, text
from pointserve.formats.cloud import XYZ, Cloud, Limits, pop_points, require_xyz
from pointserve.formats.header import count_in, split_header
from pointserve.formats.table import Property, Rows, Table
from pointserve.jit import kernel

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
_NOUNS = {"vertex": "points", "face": "faces", "tristrips": "triangle strips"}
_CORNER_LISTS = ["vertex_indices", "vertex_index"]


def read(data: memoryview, limits: Limits, fields: Iterable[str]) -> Cloud:
    lines, at = split_header(data, "end_header", limits)
    encoding = _encoding(lines)
    elements = _elements(lines, _BYTE_ORDERS[encoding], limits)
    vertices = elements.get("vertex")
    if vertices is None:
        raise Unusable("the file has no vertex element, so no x, y and z: save it with its points")
    require_xyz([p.name for p in vertices.properties if not p.length_type])

    body = text if encoding == "ascii" else binary
    wanted = {"vertex": [*XYZ, *fields], "face": _CORNER_LISTS, "tristrips": _CORNER_LISTS}
    found: dict[str, Rows] = {}
    for name, table in elements.items():
        found[name] = body.read_rows(data, at, table, wanted.pop(name, []))
        at = found[name].end
    filled = [table for table in elements.values() if table.count]
    body.check_end(data, at, filled[-1] if filled else vertices)

    columns = found["vertex"].columns
    triangles = _triangles(found, vertices.count, limits)
    return Cloud(pop_points(columns), "ply", _height(lines, vertices.count), triangles, columns)


def _encoding(lines: list[list[str]]) -> str:
    named = [words[1].lower() for words in lines if words[0].lower() == "format" and words[1:]]
    if not named or named[0] not in _BYTE_ORDERS:
        raise Malformed(f"the header needs a format line with one of: {', '.join(_BYTE_ORDERS)}")
    return named[0]


def _height(lines: list[list[str]], points: int) -> int:
    """PCL's note of an organized cloud's number of rows, if it fits."""
    noted = [words[2] for words in lines if words[:2] == ["obj_info", "num_rows"] and words[2:]]
    rows = int(noted[0]) if noted and re.fullmatch(r"[1-9][0-9]{0,8}", noted[0]) else 1
    return rows if points and points % rows == 0 else 1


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
            case ["property", kind, *name_words] if elements and name_words:
                properties.append(Property(" ".join(name_words), type_of(kind)))
            case ["element" | "property", *_]:
                raise Malformed(f"the header line {quoted(' '.join(words))} is wrong or repeated")
    return elements


def _triangles(found: dict[str, Rows], points: int, limits: Limits) -> Indices | None:
    pieces = []
    for name in ("face", "tristrips"):
        if name not in found or not len(found[name].items):
            continue
        lengths, items, strips = found[name].lengths, found[name].items, name == "tristrips"
        for index in (items.min(), items.max()):
            if not -strips <= index < points:
                raise Malformed(f"a face refers to point {index}, but the file has {points} points")
        most = int(np.maximum(lengths - 2, 0).sum())
        if most > limits.faces:
            raise TooLarge(f"the faces make {most} triangles; the limit is {limits.faces}")
        pieces.append(_triangulate(lengths, items.astype(np.int32, copy=False), strips, most))
    triangles = np.concatenate(pieces) if pieces else ()
    return np.asarray(triangles) if len(triangles) else None


@kernel
def _triangulate(lengths: Indices, items: Indices, strips: bool, most: int) -> Indices:
    """Polygons as fans, or strips, in which -1 starts a new one, with their winding kept."""
    triangles = np.empty((most, 3), np.int32)
    start = made = 0
    for length in lengths:
        run = 0
        for i in range(start, start + length):
            run = 0 if items[i] < 0 else run + 1
            if run >= 3:
                a, b = items[i - 2] if strips else items[start], items[i - 1]
                if strips and run % 2 == 0:
                    a, b = b, a
                triangles[made, 0], triangles[made, 1], triangles[made, 2] = a, b, items[i]
                made += 1
        start += length
    return triangles[:made]


def write(cloud: Cloud, labels: Indices, colours: Colours, comments: list[str]) -> bytes:
    """Binary PLY with the cloud's own coordinates and triangles, and a colour and label each."""
    kind = "float" if cloud.points.dtype == np.float32 else "double"
    rows = np.empty(len(labels), [("xyz", "<" + _TYPES[kind], 3), ("rgb", "V3"), ("label", "<i4")])
    rows["xyz"], rows["rgb"], rows["label"] = cloud.points, colours.view("V3")[:, 0], labels
    header = ["ply", "format binary_little_endian 1.0", *(f"comment {line}" for line in comments)]
    if cloud.height > 1:
        header += [f"obj_info num_cols {cloud.width}", f"obj_info num_rows {cloud.height}"]
    header += [f"element vertex {len(rows)}", *(f"property {kind} {axis}" for axis in XYZ)]
    header += [*(f"property uchar {c}" for c in ("red", "green", "blue")), "property int label"]
    faces = np.empty(0, [("length", "u1"), ("corners", "<i4", 3)])
    if cloud.triangles is not None:
        faces = np.empty(len(cloud.triangles), faces.dtype)
        faces["length"], faces["corners"] = 3, cloud.triangles
        header += [f"element face {len(faces)}", "property list uchar int vertex_indices"]
    return b"".join(["\n".join([*header, "end_header\n"]).encode(), rows.data, faces.data])
