"""Small files of the formats beyond PLY and PCD, written without the code that reads them."""

import io
import json
import struct

import laspy
import numpy as np


def las(points, point_format=3, compress=False, **fields):
    header = laspy.LasHeader(point_format=point_format)
    header.scales, header.offsets = np.full(3, 0.001), np.floor(np.min(points, axis=0))
    standard = set(header.point_format.dimension_names)
    extra = [name for name in fields if name not in standard]
    header.add_extra_dims([laspy.ExtraBytesParams(name, fields[name].dtype) for name in extra])
    cloud = laspy.LasData(header)
    cloud.xyz = points
    for name, values in fields.items():
        cloud[name] = values
    return las_bytes(cloud, compress)


def las_bytes(cloud, compress=False):
    file = io.BytesIO()
    cloud.write(file, do_compress=compress)
    return file.getvalue()


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def table(rows, separator=" ", header=""):
    lines = [separator.join(map(repr, row)) for row in np.asarray(rows).tolist()]
    return (header + "".join(f"{line}\n" for line in lines)).encode()


def obj(vertices, faces):
    lines = [f"v {x!r} {y!r} {z!r}" for x, y, z in np.asarray(vertices).tolist()]
    lines += ["f " + " ".join(str(corner + 1) for corner in face) for face in faces]
    return "\n".join([*lines, ""]).encode()


def off(vertices, faces):
    head = table(vertices, header=f"OFF\n{len(vertices)} {len(faces)} 0\n")
    return head + "".join(f"{len(f)} {' '.join(map(str, f))}\n" for f in faces).encode()


def stl(vertices, triangles, text=False):
    corners = np.asarray(vertices, np.float32)[triangles]
    if not text:
        rows = b"".join(bytes(12) + triangle.tobytes() + bytes(2) for triangle in corners)
        return b"solid, though binary".ljust(80) + struct.pack("<I", len(corners)) + rows
    loops = ("".join(f"  vertex {x} {y} {z}\n" for x, y, z in t.tolist()) for t in corners)
    facets = (f"facet normal 0 0 0\n outer loop\n{loop} endloop\nendfacet\n" for loop in loops)
    return f"solid part\n{''.join(facets)}endsolid part\n".encode()


def glb(vertices, triangles, **changes):
    positions, indices = np.asarray(vertices, "<f4"), np.asarray(triangles, "<u4")
    description = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "indices": 1}]}],
        "accessors": [
            {"bufferView": 0, "componentType": 5126, "type": "VEC3", "count": len(positions)},
            {"bufferView": 1, "componentType": 5125, "type": "SCALAR", "count": indices.size},
        ],
        "bufferViews": [
            {"buffer": 0, "byteLength": positions.nbytes},
            {"buffer": 0, "byteOffset": positions.nbytes, "byteLength": indices.nbytes},
        ],
        "buffers": [{"byteLength": positions.nbytes + indices.nbytes}],
    }
    text = json.dumps(description | changes).encode()
    chunks = {
        b"JSON": text + b" " * (-len(text) % 4),
        b"BIN\0": positions.tobytes() + indices.tobytes(),
    }
    body = b"".join(struct.pack("<I", len(data)) + kind + data for kind, data in chunks.items())
    return b"glTF" + struct.pack("<II", 2, 12 + len(body)) + body


def triangles_of(quads):
    return np.vstack([quads[:, :3], quads[:, [0, 2, 3]]])


def clouds_of(points):
    """By file name."""
    return {
        "cloud.las": las(points),
        "cloud.laz": las(points, compress=True),
        "layered.laz": las(points, 6, compress=True),
        "cloud.npy": npy(points),
        "cloud.xyz": table(points),
        "cloud.pts": table(points, header=f"{len(points)}\n"),
        "cloud.csv": table(points, ",", "x,y,z\n"),
    }


def meshes_of(vertices, triangles):
    """By file name."""
    return {
        "mesh.obj": obj(vertices, triangles),
        "mesh.off": off(vertices, triangles),
        "mesh.stl": stl(vertices, triangles),
        "text.stl": stl(vertices, triangles, text=True),
        "mesh.glb": glb(vertices, triangles),
    }
