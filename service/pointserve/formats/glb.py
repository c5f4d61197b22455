"""Binary glTF, through trimesh. Its points are those of each mesh, as the scene places it."""

import io
import json
import re
import struct
from collections.abc import Container, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pointserve.arrays import Doubles
from pointserve.errors import Malformed, TooLarge, Unusable, quoted
from pointserve.formats.cloud import Cloud, Columns, Limits
from pointserve.formats.damage import blamed_on
from pointserve.formats.faces import triangulate_array
from pointserve.formats.table import miscounted

SIGNATURE = re.compile(rb"glTF")

_MOST_JSON_BYTES = 2**23
_MOST_PIECES = 50_000
_UNREAD_EXTENSIONS = re.compile(r"draco|meshopt|gpu_instancing")
_POINTS, _TRIANGLES, _STRIP, _FAN = 0, 4, 5, 6
_COMPONENT_BYTES = {5120: 1, 5121: 1, 5122: 2, 5123: 2, 5125: 4, 5126: 4}
_COMPONENTS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT2": 4, "MAT3": 9, "MAT4": 16}

Json = dict[str, Any]
Placed = list[tuple[Json, Doubles]]


def read(data: memoryview, limits: Limits, fields: Container[str]) -> Cloud:
    from trimesh.exchange.gltf import load_glb

    with blamed_on("the GLB file"):
        description = _description(data)
        _check_readable(description)
        _check_sizes(description, limits)
        placed = list(_placed(load_glb(io.BytesIO(data), skip_materials=True)))
        if not placed:
            raise Unusable("the file's scene has no triangles or points")
        sizes = [(len(mesh["vertices"]), len(mesh.get("faces", ()))) for mesh, _ in placed]
        limits.check(*map(sum, zip(*sizes, strict=True)))
        return _join(placed, limits, fields)


def _description(data: memoryview) -> Json:
    version, length, json_length = struct.unpack_from("<3I", data, 4)
    if version != 2:
        raise Unusable(f"the file is glTF {version}: export it as glTF 2")
    if length > len(data):
        raise miscounted(length, "bytes", len(data))
    if min(json_length, length) > _MOST_JSON_BYTES:
        raise TooLarge(f"the scene's JSON is over the limit of {_MOST_JSON_BYTES} bytes")
    return dict(json.loads(str(data[20 : 20 + json_length], "utf-8")))


def _check_readable(description: Json) -> None:
    """Refuse what trimesh would fetch, leave out or fill with zeros."""
    for buffer in description.get("buffers", ()):
        if not buffer.get("uri", "data:").startswith("data:"):
            raise Unusable(
                f"the file's data is in {quoted(buffer['uri'])}, which is never opened: "
                "export one self-contained GLB"
            )
    for name in description.get("extensionsUsed", ()):
        if _UNREAD_EXTENSIONS.search(name):
            raise Unusable(f"the file uses {quoted(name)}: export it without that extension")
    for mesh in description.get("meshes", ()):
        for primitive in mesh["primitives"]:
            positions = description["accessors"][primitive["attributes"]["POSITION"]]
            if (
                "bufferView" not in positions
                or "sparse" in positions
                or positions.get("normalized")
            ):
                raise Unusable("the file's positions are packed or sparse: export it uncompressed")
            if primitive.get("mode") == _FAN:
                raise Unusable("the file has triangle fans: export it with plain triangles")


def _check_sizes(description: Json, limits: Limits) -> None:
    """Views may overlap, and nodes share meshes, so a small file can stand for a vast one."""
    accessors = description.get("accessors", [])
    lengths = [view["byteLength"] for view in description.get("bufferViews", ())]
    counts = [accessor["count"] for accessor in accessors]
    if not all(isinstance(size, int) and size >= 0 for size in lengths + counts):
        raise Malformed("a length in the GLB file is not a count: save or send it again")
    widths = [_COMPONENTS[a["type"]] * _COMPONENT_BYTES[a["componentType"]] for a in accessors]
    limits.check(expanded=max(sum(lengths), sum(map(int.__mul__, counts, widths))))

    meshes, nodes = description.get("meshes", []), description.get("nodes", [])
    children = [child for node in nodes for child in node.get("children", ())]
    if len(children) > len(set(children)):
        raise Malformed("a node of the GLB file has two parents: save or send it again")
    uses = np.bincount([node["mesh"] for node in nodes if "mesh" in node], minlength=len(meshes))
    pieces = points = triangles = 0
    for mesh, used in zip(meshes, uses.clip(1).tolist(), strict=True):
        for primitive in mesh["primitives"]:
            positions, mode = primitive["attributes"]["POSITION"], primitive.get("mode", _TRIANGLES)
            corners = counts[primitive.get("indices", positions)]
            pieces, points = pieces + used, points + used * counts[positions]
            triangles += used * {_POINTS: 0, _STRIP: max(corners - 2, 0)}.get(mode, corners // 3)
    limits.check(points, triangles)
    if max(pieces, len(nodes)) > _MOST_PIECES:
        raise TooLarge(f"the scene has more than the limit of {_MOST_PIECES} nodes or meshes")


def _placed(scene: Json) -> Iterator[tuple[Json, Doubles]]:
    """Each mesh with its transform. The graph lists parents first."""
    meshes = {name: mesh for name, mesh in scene["geometry"].items() if "entities" not in mesh}
    if not scene["graph"]:
        yield from ((mesh, np.eye(4)) for mesh in meshes.values())
    world = {scene["base_frame"]: np.eye(4)}
    for edge in scene["graph"]:
        if edge["frame_from"] in world:
            world[edge["frame_to"]] = world[edge["frame_from"]] @ edge["matrix"]
            if edge.get("geometry") in meshes:
                yield meshes[edge["geometry"]], world[edge["frame_to"]]


def _join(placed: Placed, limits: Limits, fields: Container[str]) -> Cloud:
    points, faces, count = [], [], 0
    for mesh, matrix in placed:
        vertices, moved = mesh["vertices"], not np.array_equal(matrix, np.eye(4))
        points.append(vertices @ matrix[:3, :3].T + matrix[:3, 3] if moved else vertices)
        own = triangulate_array(mesh.get("faces", np.empty((0, 3))), len(vertices), limits)
        if own is not None:
            mirrored = moved and np.linalg.det(matrix) < 0
            faces.append(count + (own[:, ::-1] if mirrored else own))
        count += len(vertices)
    joined = np.concatenate(points).reshape(count, 3)
    joined = joined if joined.dtype == np.float32 else joined.astype(np.float64, copy=False)
    triangles = np.concatenate(faces) if faces else None
    return Cloud(joined, "glb", 1, triangles, _fields(placed, fields), notation="decimal float32")


def _fields(placed: Placed, wanted: Container[str]) -> Columns:
    """Colours and normals, if every mesh has them."""
    columns: Columns = {}
    for key, names, convert in (
        ("vertex_colors", ("red", "green", "blue"), _as_bytes),
        ("vertex_normals", ("nx", "ny", "nz"), _turned),
    ):
        if names[0] in wanted and all(len(m.get(key, ())) == len(m["vertices"]) for m, _ in placed):
            values = np.concatenate([convert(mesh[key][:, :3], matrix) for mesh, matrix in placed])
            columns |= zip(names, values.T, strict=True)
    return columns


def _as_bytes(colours: NDArray[Any], _: Doubles) -> NDArray[Any]:
    white = 1 if colours.dtype.kind == "f" else np.iinfo(colours.dtype).max
    return np.asarray(np.rint(colours * (255 / white)).clip(0, 255), np.uint8)


def _turned(normals: NDArray[Any], matrix: Doubles) -> NDArray[Any]:
    turned = normals @ np.linalg.pinv(matrix[:3, :3])
    return np.asarray(turned / np.linalg.norm(turned, axis=1, keepdims=True), np.float32)
