"""A client for pointserve. This one file needs only numpy and urllib3: copy it to a robot.

client = Client("http://localhost:8000")
client.classify("chair.ply")["label"]
client.segment(message)["labels"]
"""

from __future__ import annotations

import io
import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlencode

import numpy as np
import urllib3

Task = Literal["classify", "segment"]
Pieces = list[Any]
"""Bytes and memoryviews that make up a file."""

# sensor_msgs/PointField's datatypes, from INT8 = 1 to FLOAT64 = 8.
_ROS_TYPES = dict(enumerate(["i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"], start=1))
_ROS_INT32, _ROS_UINT32 = 5, 6
_MOST_COLUMNS = 16


class ClientError(Exception):
    """The server's refusal, with its HTTP `status`, or a failure to reach it, without one."""

    def __init__(self, detail: str, status: int | None = None) -> None:
        super().__init__(detail)
        self.status = status


class Client:
    """Keeps its connections alive, and can be shared between threads.

    A `cloud` is a path, a file's bytes, an (n, 3) or (height, width, 3) array, an Open3D cloud
    or mesh, or a ROS `PointCloud2`. Its colour and intensity are sent with it. Options are the
    server's: `model`, `up`, `top_k` and so on.
    """

    def __init__(
        self, url: str = "http://localhost:8000", api_key: str | None = None, timeout: float = 30
    ) -> None:
        self.url = (url if "://" in url else f"http://{url}").rstrip("/")
        self._headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        self._pool = urllib3.PoolManager(timeout=timeout, retries=False, maxsize=8)

    def classify(self, cloud: Any, request_id: str | None = None, **options: Any) -> dict[str, Any]:
        return dict(json.loads(self._ask("classify", cloud, request_id, options)))

    def segment(self, cloud: Any, request_id: str | None = None, **options: Any) -> dict[str, Any]:
        """The server's answer, with `labels` as a flat numpy array."""
        body = io.BytesIO(self.segment_as("npy", cloud, request_id, **options))
        labels = np.load(body)
        return {**json.loads(np.load(body).item()), "labels": labels}

    def segment_as(
        self, file_format: str, cloud: Any, request_id: str | None = None, **options: Any
    ) -> bytes:
        """The answer as a `json`, `npy`, `ply`, `pcd`, `las` or `laz` file."""
        return self._ask("segment", cloud, request_id, {**options, "format": file_format})

    def models(self) -> list[dict[str, Any]]:
        return list(json.loads(self._send("GET", "/models", None, {}))["models"])

    def close(self) -> None:
        self._pool.clear()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _ask(
        self, task: Task, cloud: Any, request_id: str | None, options: dict[str, Any]
    ) -> bytes:
        given = {name: value for name, value in options.items() if value is not None}
        if not isinstance(given.get("up", ""), str):
            given["up"] = ",".join(map(str, given["up"]))
        if isinstance(cloud, (str, os.PathLike)) and Path(cloud).suffix[1:].isalnum():
            given.setdefault("filename", f"cloud{Path(cloud).suffix}")
        return self._post(task, encode(cloud), request_id, given)

    def _post(
        self, task: Task, pieces: Pieces, request_id: str | None, options: dict[str, Any]
    ) -> bytes:
        headers = {
            "Content-Type": "application/octet-stream",
            "Content-Length": str(sum(map(len, pieces))),
            **({"X-Request-ID": request_id} if request_id else {}),
        }
        return self._send("POST", f"/{task}?{urlencode(options)}", pieces, headers)

    def _send(self, method: str, target: str, body: Any, headers: dict[str, str]) -> bytes:
        try:
            response = self._pool.request(
                method, self.url + target, body=body, headers={**self._headers, **headers}
            )
        except urllib3.exceptions.HTTPError as error:
            raise ClientError(f"no answer from {self.url}: {error}") from error
        if response.status == 200:
            return response.data
        if response.headers.get("Content-Type") == "application/problem+json":
            raise ClientError(json.loads(response.data)["detail"], response.status)
        raise ClientError(
            f"{self.url} answered {response.status} {response.reason}", response.status
        )


def encode(cloud: Any) -> Pieces:
    """The pieces of a file that holds `cloud`, copying as little as can be."""
    if isinstance(cloud, (bytes, bytearray)):
        return [memoryview(cloud)]
    if isinstance(cloud, (str, os.PathLike)):
        return [Path(cloud).read_bytes()]
    if hasattr(cloud, "point_step"):
        return _encode_message(cloud)
    if hasattr(cloud, "has_normals") or hasattr(cloud, "triangles") or hasattr(cloud, "to_legacy"):
        return _encode_geometry(cloud)
    return _encode_array(np.asarray(getattr(cloud, "points", cloud)))


def labelled_fields(
    message: Any, labels: np.ndarray[Any, Any], segments: Sequence[dict[str, Any]] = ()
) -> dict[str, Any]:
    """A `PointCloud2`'s attributes for `message` with each point's `label` and `class_id` added.

    `fields` holds the keyword arguments of each `PointField`.
    """
    offset = -(-message.point_step // 4) * 4
    original = _message_rows(message)
    rows = np.zeros((len(original), offset + 8), np.uint8)
    rows[:, : message.point_step] = original
    added = rows.view(">i4" if message.is_bigendian else "<i4")[:, -2:]
    class_ids = [-1 if s.get("class_id") is None else s["class_id"] for s in segments]
    added[:, 0], added[:, 1] = labels, np.array([*class_ids, -1])[labels] if segments else -1

    keys = ("name", "offset", "datatype", "count")
    fields = [{key: getattr(field, key) for key in keys} for field in message.fields]
    for field in fields:
        if re.fullmatch(r"(input_)*(label|class_id)", field["name"]):
            field["name"] = f"input_{field['name']}"
    # PCL finds a label only if it is unsigned.
    for values in [("label", offset, _ROS_UINT32, 1), ("class_id", offset + 4, _ROS_INT32, 1)]:
        fields.append(dict(zip(keys, values)))
    kept = ("header", "height", "width", "is_bigendian", "is_dense")
    return {
        **{name: getattr(message, name) for name in kept},
        "fields": fields,
        "point_step": offset + 8,
        "row_step": (offset + 8) * message.width,
        "data": rows.reshape(-1),
    }


def _encode_array(points: np.ndarray[Any, Any]) -> Pieces:
    """As .npy. The server names the columns past z, or goes by a structured array's names."""
    if not points.dtype.names:
        if points.ndim not in (2, 3) or points.shape[-1] < 3:
            raise ValueError(f"expected an (n, 3) or (height, width, 3) array, not {points.shape}")
        if points.ndim == 2 and len(points) == 3 and points.shape[1] > _MOST_COLUMNS:
            raise ValueError(f"expected one point per row: transpose this {points.shape} array")
        kind = np.float32 if points.dtype == np.float32 else np.float64
        points = points[..., :_MOST_COLUMNS].astype(kind, copy=False)
    points, header = np.ascontiguousarray(points), io.BytesIO()
    np.lib.format.write_array_header_1_0(header, np.lib.format.header_data_from_array_1_0(points))
    return [header.getvalue(), _bytes_of(points)]


def _encode_geometry(geometry: Any) -> Pieces:
    """An Open3D cloud or mesh, as PLY."""
    attributes = getattr(geometry, "point", {})
    intensity = [
        attributes[n].cpu().numpy() for n in ("intensity", "intensities") if n in attributes
    ]
    geometry = geometry.to_legacy() if hasattr(geometry, "to_legacy") else geometry
    is_mesh = hasattr(geometry, "triangles")
    points = np.asarray(geometry.vertices if is_mesh else geometry.points)
    colours = np.asarray(getattr(geometry, "vertex_colors" if is_mesh else "colors", ()))
    columns = [(axis, "<f8", values) for axis, values in zip("xyz", points.T)]
    if len(colours) == len(points) > 0:
        channels = np.rint(255 * colours.clip(0, 1)).T
        columns += zip(("red", "green", "blue"), ["u1"] * 3, channels)
    columns += [("intensity", "<f4", values.ravel()) for values in intensity[:1]]
    names, kinds, values = zip(*columns)
    vertices = np.rec.fromarrays(values, list(zip(names, kinds)))

    triangles = np.asarray(getattr(geometry, "triangles", ())).reshape(-1, 3)
    faces = np.empty(len(triangles), [("length", "u1"), ("corners", "<i4", 3)])
    faces["length"], faces["corners"] = 3, triangles
    header = (
        f"ply\nformat binary_little_endian 1.0\nelement vertex {len(vertices)}\n"
        + "".join(f"property {np.dtype(kind).name} {name}\n" for name, kind in zip(names, kinds))
        + f"element face {len(faces)}\nproperty list uchar int vertex_indices\nend_header\n"
    )
    return [header.encode(), _bytes_of(np.asarray(vertices)), _bytes_of(faces)]


def _encode_message(message: Any) -> Pieces:
    """A PCD header that describes the message's own bytes."""
    rows = _message_rows(message)
    rows = rows.copy() if message.is_bigendian else np.ascontiguousarray(rows)
    columns, end = [], 0
    for field in sorted(message.fields, key=lambda field: int(field.offset)):
        kind, count = _ROS_TYPES.get(field.datatype, "u0"), max(field.count, 1)
        start, size = field.offset, int(kind[1])
        fits = size and end <= start <= message.point_step - size * count
        if fits and re.fullmatch(r"[!-~]+", field.name):
            columns += [("_", "u1", start - end), (field.name, kind, count)]
            end = start + size * count
            for at in range(start, end, size) if message.is_bigendian else ():
                rows[:, at : at + size] = rows[:, at : at + size][:, ::-1]
    columns.append(("_", "u1", message.point_step - end))
    header = _pcd_header([c for c in columns if c[2]] or columns, message.width, message.height)
    return [header, _bytes_of(rows)]


def _message_rows(message: Any) -> np.ndarray[Any, Any]:
    """(points, point_step) bytes, without the padding that may end each row of the image."""
    data, used = np.frombuffer(message.data, np.uint8), message.width * message.point_step
    step = max(message.row_step, used) if message.height > 1 else used
    if len(data) < message.height * step:
        raise ValueError(f"the message has {len(data)} bytes of data, not {message.height * step}")
    image = data[: message.height * step].reshape(message.height, step)
    return image[:, :used].reshape(message.height * message.width, message.point_step)


def _pcd_header(columns: list[tuple[str, str, int]], width: int, height: int) -> bytes:
    names, kinds, counts = zip(*columns)
    return (
        f"VERSION 0.7\nFIELDS {' '.join(names)}\nSIZE {' '.join(kind[1] for kind in kinds)}\n"
        f"TYPE {' '.join(kind[0].upper() for kind in kinds)}\nCOUNT {' '.join(map(str, counts))}\n"
        f"WIDTH {width}\nHEIGHT {height}\nPOINTS {width * height}\nDATA binary\n"
    ).encode()


def _bytes_of(array: np.ndarray[Any, Any]) -> memoryview:
    return array.reshape(-1).view(np.uint8).data
