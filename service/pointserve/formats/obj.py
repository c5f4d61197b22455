"""Wavefront OBJ, through trimesh, which is shown only the vertices and the faces' corners.

Given materials, textures or normals, it would open other files, and split and reorder the points.
"""

import io
import re
from collections.abc import Container, Iterator

import numpy as np

from pointserve.errors import Malformed, quoted
from pointserve.formats.cloud import Cloud, Columns, Limits
from pointserve.formats.damage import blamed_on
from pointserve.formats.faces import triangulate_array
from pointserve.formats.precision import as_fitting

SIGNATURE = re.compile(rb"(?:[^\0\r\n]*+[\r\n]++)*?[ \t]*+v[ \t]++[-+.\d]")

_RESPELT = {"\r\n": "\n", "\r": "\n", "\\\n": " ", "\t": " ", ",": ".", "\x1a": ""}
_DROPPED = [r"#.*", r"usemtl.*", r"\n(?! *+(?:v|vn|f) ).*", r"/\S*"]
_UNUSUAL_CORNER = re.compile(r"\nf(?: ++[1-9]\d*+)*+ ++[-0]")


def read(data: memoryview, limits: Limits, fields: Container[str]) -> Cloud:
    from trimesh.exchange.obj import load_obj

    text = _geometry_only(data)
    count = text.count("\nv ")
    limits.check(points=count, triangles=_count_triangles(text, limits))
    if not count:
        raise Malformed("the file has no line that starts with v, so no points")
    with blamed_on("the OBJ file"):
        if _UNUSUAL_CORNER.search(text):
            text = "\n".join(_counted_from_start(text))
        try:
            loaded = load_obj(io.StringIO(text), skip_materials=True, maintain_order=True)
        except IndexError as error:
            raise Malformed(f"a face refers to more than the file's {count} points") from error
        (mesh,) = loaded["geometry"].values() if "geometry" in loaded else [loaded]
    if mesh["vertices"].shape != (count, 3):
        raise Malformed("a v line has fewer than three numbers: the file is cut short or damaged")
    columns: Columns = {}
    for key, names in (("vertex_colors", "red green blue"), ("vertex_normals", "nx ny nz")):
        if np.shape(mesh.get(key, ())) == (count, 3):
            named = zip(names.split(), mesh[key].T, strict=True)
            columns |= {name: as_fitting(values) for name, values in named if name in fields}
    triangles = triangulate_array(mesh["faces"], count, limits) if "faces" in mesh else None
    points = np.ascontiguousarray(mesh["vertices"])
    return Cloud(points, "obj", 1, triangles, columns, notation="decimal")


def _geometry_only(data: memoryview) -> str:
    text = "\n" + str(data, "ascii", "ignore")
    for old, new in _RESPELT.items():
        text = text.replace(old, new)
    for pattern in _DROPPED:
        text = re.sub(pattern, "", text)
    return re.sub(r"\n +", "\n", text)


def _count_triangles(text: str, limits: Limits) -> int:
    """Exact where it matters: the spaces are quicker to count, and no fewer."""
    faces = text.count("\nf ")
    if faces > limits.faces or text.count(" ") <= limits.faces:
        return faces
    spaced = (re.sub(" +", " ", face[0]).rstrip() for face in re.finditer(r"\nf .*", text))
    return sum(max(face.count(" ") - 2, 0) for face in spaced)


def _counted_from_start(text: str) -> Iterator[str]:
    """A negative corner counts back from its own line. trimesh counts from the file's end."""
    seen = 0
    for line in text.split("\n"):
        seen += line.startswith("v ")
        if line.startswith("f "):
            corners = [seen + 1 + c if c < 0 else c for c in map(int, line.split()[1:])]
            if min(corners, default=1) < 1:
                raise Malformed(f"the face {quoted(line)} refers to no point: OBJ counts from 1")
            line = "f " + " ".join(map(str, corners))
        yield line
