"""Surface normals, for the networks that want them."""

import numpy as np

from pointserve.arrays import Doubles, Floats, Indices, Points
from pointserve.extras import import_open3d
from pointserve.jit import summing_kernel

_NEIGHBOURS = 16


def unit(vectors: Points) -> Floats:
    """Scaled to length 1; zero where a vector has no direction."""
    with np.errstate(all="ignore"):
        scaled = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.ascontiguousarray(np.where(np.isfinite(scaled), scaled, 0), np.float32)


def face_normals(vertices: Points, triangles: Indices) -> Floats:
    a, b, c = vertices[triangles.T].astype(np.float64)
    return unit(np.cross(b - a, c - a))


def estimate_normals(sample: Floats) -> Floats:
    """Open3D's consistently oriented normals, facing outward on the whole."""
    open3d = import_open3d("a model that takes normals, given a file without any,")
    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(sample.astype(np.float64)))
    cloud.estimate_normals(open3d.geometry.KDTreeSearchParamKNN(_NEIGHBOURS))
    # Orienting triangulates in 3-D, which fails on an exactly flat cloud.
    shaken = sample + np.random.default_rng(0).normal(0, 1e-5, sample.shape)
    cloud.points = open3d.utility.Vector3dVector(shaken)
    cloud.orient_normals_consistent_tangent_plane(min(_NEIGHBOURS, len(sample) - 1))
    normals = np.asarray(cloud.normals)
    return unit(normals if (normals * sample).sum() >= 0 else -normals)


@summing_kernel
def keypoint_response(points: Floats, neighbours: Indices) -> Floats:
    """How much the normals around each point differ, signs aside: 0 on a plane, more on an edge."""
    normals = np.empty((len(points), 3))
    spread = np.empty((3, 3))
    for i in range(len(points)):
        _fill_covariance(spread, points, neighbours[i])
        normals[i, 0], normals[i, 1], normals[i, 2] = flattest_direction(spread)
    response = np.ones(len(points), np.float32)
    for i in range(len(points)):
        x, y, z = normals[i, 0], normals[i, 1], normals[i, 2]
        for j in neighbours[i]:
            agreement = abs(x * normals[j, 0] + y * normals[j, 1] + z * normals[j, 2])
            response[i] -= agreement / neighbours.shape[1]
    return response


@summing_kernel
def _fill_covariance(spread: Doubles, points: Floats, members: Indices) -> None:
    for a in range(3):
        for b in range(a + 1):
            sum_a = sum_b = products = 0.0
            for j in members:
                u = np.float64(points[j, a] - points[members[0], a])
                v = np.float64(points[j, b] - points[members[0], b])
                sum_a, sum_b, products = sum_a + u, sum_b + v, products + u * v
            spread[a, b] = spread[b, a] = products - sum_a * sum_b / len(members)


@summing_kernel
def flattest_direction(spread: Doubles) -> tuple[float, float, float]:
    """The eigenvector of least eigenvalue, by the closed form for a symmetric 3 x 3 matrix."""
    mean = (spread[0, 0] + spread[1, 1] + spread[2, 2]) / 3
    xx, yy, zz = spread[0, 0] - mean, spread[1, 1] - mean, spread[2, 2] - mean
    xy, xz, yz = spread[0, 1], spread[0, 2], spread[1, 2]
    size = np.sqrt((xx * xx + yy * yy + zz * zz + 2 * (xy * xy + xz * xz + yz * yz)) / 6) + 1e-60
    determinant = xx * (yy * zz - yz * yz) - xy * (xy * zz - yz * xz) + xz * (xy * yz - yy * xz)
    angle = np.arccos(min(max(determinant / (2 * size**3), -1.0), 1.0))
    least = 2 * size * np.cos((angle + 2 * np.pi) / 3)
    xx, yy, zz = xx - least, yy - least, zz - least
    # Every row of the shifted matrix's adjugate lies along the eigenvector; take the longest.
    best, longest = (0.0, 0.0, 1.0), 0.0
    for x, y, z in (
        (yy * zz - yz * yz, xz * yz - xy * zz, xy * yz - xz * yy),
        (xz * yz - xy * zz, xx * zz - xz * xz, xy * xz - xx * yz),
        (xy * yz - xz * yy, xy * xz - xx * yz, xx * yy - xy * xy),
    ):
        length = np.sqrt(x * x + y * y + z * z)
        if length > longest:
            best, longest = (x / length, y / length, z / length), length
    return best
