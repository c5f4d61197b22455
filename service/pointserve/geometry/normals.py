"""Surface normals, for the networks that want them."""

import numpy as np

from pointserve.arrays import Floats, Indices, Points
from pointserve.extras import import_open3d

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


def keypoint_response(points: Floats, neighbours: Indices) -> Floats:
    """How much the normals around each point differ, signs aside: 0 on a plane, more on an edge."""
    patches = points[neighbours]
    patches -= patches.mean(axis=1, keepdims=True)
    normals = np.linalg.eigh(patches.mT @ patches)[1][:, :, 0]
    agreement = np.abs(normals[neighbours] @ normals[:, :, None])
    return np.asarray(1 - agreement.mean(axis=(1, 2)), np.float32)
