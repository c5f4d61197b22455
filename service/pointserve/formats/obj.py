"""Wavefront OBJ: its vertices, in order, and its faces. Nothing else in it is looked at.

trimesh's reader splits and reorders the vertices, counts relative corners from the file's end, and
takes twelve times the file's size in memory while it holds the GIL.
"""

import re
from collections.abc import Container

import numpy as np

from pointserve.arrays import Doubles, Indices
from pointserve.errors import Malformed, quoted
from pointserve.formats.binary import Bytes
from pointserve.formats.cloud import XYZ, Cloud, Limits, pop_points
from pointserve.formats.decimals import SPACE, parse_number
from pointserve.formats.faces import triangulate
from pointserve.formats.precision import as_fitting
from pointserve.formats.text import line_end, line_number, next_row
from pointserve.jit import kernel

_VERTEX_LINE = re.compile(rb"(?m)(?:^|\r)[ \t]*+v[ \t]++[-+.\d]")
_LF, _CR, _HASH, _BACKSLASH, _SLASH, _V, _N, _F = b"\n\r#\\/vnf"
_COLOUR, _NORMAL = ("red", "green", "blue"), ("nx", "ny", "nz")
_SOUND, _SHORT, _NOT_A_NUMBER, _NO_SUCH_POINT = range(4)
_FAULTS = {
    _SHORT: "has fewer than three numbers, so the file is cut short or damaged",
    _NOT_A_NUMBER: "has something else where a number belongs",
    _NO_SUCH_POINT: "refers to a point that the file does not have, counting from 1",
}


def recognises(data: memoryview) -> bool:
    head = bytes(data[: Limits.header_bytes])
    return b"v" in head and b"\0" not in head.rstrip(b"\0") and bool(_VERTEX_LINE.search(head))


def read(data: memoryview, limits: Limits, fields: Container[str]) -> Cloud:
    text = np.frombuffer(data, np.uint8)
    count, normal_count, faces, corner_count = _count(text)
    limits.check(points=count, triangles=max(faces, corner_count - 2 * faces))
    if not count:
        raise Malformed("the file has no line that starts with v, so no points")
    names = [*XYZ, *(_COLOUR if _COLOUR[0] in fields else ())]
    # A face pairs each corner with any normal, so only a bare cloud has one for each point.
    has_normals = _NORMAL[0] in fields and normal_count == count and not faces
    vertices, normals = np.empty((count, len(names))), np.empty((count * has_normals, 3))
    lengths, corners = np.empty(faces, np.int32), np.empty(corner_count, np.int32)
    fault, at, fewest = _parse(text, vertices, normals, lengths, corners)
    if fault:
        line = quoted(bytes(data[at : min(line_end(text, at), at + 99)]))
        raise Malformed(f"line {line_number(text, at)}, {line}, {_FAULTS[fault]}")
    columns = dict(zip(names if fewest >= len(names) else XYZ, vertices.T, strict=False))
    columns |= zip(_NORMAL, normals.T, strict=True) if has_normals else ()
    points = pop_points(columns)
    typed = {name: as_fitting(values) for name, values in columns.items()}
    triangles = triangulate(lengths, corners, count, limits)
    return Cloud(points, "obj", 1, triangles, typed, notation="decimal")


@kernel
def _statement(text: Bytes, at: int) -> int:
    """`_V`, `_F`, `_N` for a normal, or 0."""
    end = _word_end(text, at)
    if end - at == 2 and text[at] == _V and text[at + 1] == _N:
        return _N
    return int(text[at]) if end - at == 1 and (text[at] == _V or text[at] == _F) else 0


@kernel
def _word_end(text: Bytes, at: int) -> int:
    while at < len(text) and text[at] > SPACE:
        at += 1
    return at


@kernel
def _next_word(text: Bytes, at: int) -> tuple[int, bool]:
    """The place after the word at `at`, and whether the statement has another one there."""
    at, continued = _word_end(text, at), False
    while at < len(text) and (text[at] <= SPACE or text[at] == _BACKSLASH):
        if (text[at] == _LF or text[at] == _CR) and not continued:
            return at, False
        at, continued = at + 1, continued or text[at] == _BACKSLASH
    return at, at < len(text) and text[at] != _HASH


@kernel
def _count(text: Bytes) -> tuple[int, int, int, int]:
    """The vertices, normals, faces and corners."""
    vertices = normals = faces = corners = 0
    at = next_row(text, 0)
    while at < len(text):
        statement = _statement(text, at)
        vertices, normals = vertices + (statement == _V), normals + (statement == _N)
        faces += statement == _F
        more = statement != 0
        while more:
            at, more = _next_word(text, at)
            corners += more and statement == _F
        at = next_row(text, line_end(text, at))
    return vertices, normals, faces, corners


@kernel
def _parse(
    text: Bytes, vertices: Doubles, normals: Doubles, lengths: Indices, corners: Indices
) -> tuple[int, int, int]:
    """Fill the arrays. Returns any fault, where its line starts, and a vertex's fewest numbers."""
    vertex = normal = face = corner = 0
    at, fewest = next_row(text, 0), vertices.shape[1]
    while at < len(text):
        start, statement, words = at, _statement(text, at), 0
        at, more = _next_word(text, at) if statement else (at, False)
        while more:
            value, after = parse_number(text[: _number_end(text, at)], at)
            if after < 0:
                return _NOT_A_NUMBER, start, 0
            if statement == _F:
                index = vertex + value if value < 0 else value - 1
                if not 0 <= index < len(vertices) or index % 1:
                    return _NO_SUCH_POINT, start, 0
                corners[corner], corner = index, corner + 1
            elif statement == _V and words < vertices.shape[1]:
                vertices[vertex, words] = value
            elif statement == _N and words < 3 and len(normals):
                normals[normal, words] = value
            (at, more), words = _next_word(text, after), words + 1
        if statement and words < 3 and (statement != _F or next_row(text, at) == len(text)):
            return _SHORT, start, 0
        if statement == _F:
            lengths[face], face = words, face + 1
        elif statement == _V:
            vertex, fewest = vertex + 1, min(fewest, words)
        normal += statement == _N
        at = next_row(text, line_end(text, at))
    return _SOUND, at, fewest


@kernel
def _number_end(text: Bytes, at: int) -> int:
    """A corner's texture and normal follow its point, after slashes."""
    at += 1
    while at < len(text) and text[at] > SPACE and text[at] != _SLASH:
        at += 1
    return at
