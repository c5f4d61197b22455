"""OFF, whose body is that of an ASCII PLY.

trimesh's reader drops the vertices' colours, and takes a file that is cut short for whole.
"""

import re
from collections.abc import Container

import numpy as np

from pointserve.errors import Malformed
from pointserve.formats import text
from pointserve.formats.cloud import XYZ, Cloud, Limits, pop_points
from pointserve.formats.faces import triangulate
from pointserve.formats.table import Property, Table

_GAP = rb"(?:\s|#[^\r\n]*+)*+"
SIGNATURE = re.compile(_GAP + rb"(?:ST)?(?P<colour>C)?(?P<normals>N)?OFF(?=[\s\d#])")
# ModelNet's files have no space between the keyword and the counts.
_HEADER = re.compile(SIGNATURE.pattern + _GAP + rb"(\d{1,18})[ \t]+(\d{1,18})\b[^\r\n]*")
_CORNERS = Property("corners", np.dtype("i4"), length_type=np.dtype("i4"))


def read(data: memoryview, limits: Limits, fields: Container[str]) -> Cloud:
    header = _HEADER.match(data[: limits.header_bytes])
    if not header:
        raise Malformed("the counts of points and faces do not follow OFF: save the file as text")
    properties = [Property(axis, np.dtype("f8")) for axis in XYZ]
    if header["normals"]:
        properties += [Property(f"n{axis}", np.dtype("f4")) for axis in XYZ]
    if header["colour"]:
        properties += [Property(name, np.dtype("u1")) for name in ("red", "green", "blue")]
    vertices = Table("points", int(header[3]), limits.points, properties)
    faces = Table("faces", int(header[4]), limits.faces, [_CORNERS])
    rows, polygons = text.read_tables(
        data, header.end(), [(vertices, vertices.with_xyz(fields)), (faces, ["corners"])], limits
    )
    triangles = triangulate(polygons.lengths, polygons.items, vertices.count, limits)
    return Cloud(pop_points(rows.columns), "off", 1, triangles, rows.columns, notation="decimal")
