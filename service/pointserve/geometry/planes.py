"""Fit planes to a surface's nodes, and split a surface into its planes. Lengths are in cells."""

from typing import NamedTuple

import numpy as np

from pointserve.arrays import Doubles, Floats, Indices, Mask, Points
from pointserve.geometry.grid import scramble
from pointserve.geometry.normals import flattest_direction
from pointserve.jit import summing_kernel

MOST_PLANES = 12
_VOTERS = 1024
_TRIES = 24
_TOLERANCE = 1.25
_RELIEF = 4.0
"""What lies this near a plane is part of it: a door frame, a picture, a far sensor's noise."""
_SMALLEST_SHARE = 0.04
_FEWEST_NODES = 40
_FLAT_SHARE = 0.8

Coefficients = tuple[float, float, float, float]


class Plane(NamedTuple):
    normal: Doubles
    offset: float

    def heights(self, points: Points) -> Doubles:
        return np.asarray(np.einsum("...j,j->...", points, self.normal) + self.offset)


def fit_plane(points: Points) -> Plane:
    """By least squares."""
    middle = points.mean(axis=0, dtype=np.float64)
    normal = np.linalg.eigh((points - middle).T @ (points - middle))[1][:, 0]
    return Plane(normal, -float(normal @ middle))


def plane_if_flat(nodes: Floats) -> Plane | None:
    if len(nodes) < _FEWEST_NODES:
        return None
    voters = _voters(nodes)
    planes = _find_planes(voters, 1, _FLAT_SHARE * voters.shape[1])
    return Plane(planes[0, :3], planes[0, 3]) if len(planes) else None


def split_into_planes(nodes: Floats) -> tuple[list[Plane], Indices]:
    """The large planes, and each node's. The nodes near none get one label more."""
    voters = _voters(nodes)
    fewest = voters.shape[1] * max(_SMALLEST_SHARE, _FEWEST_NODES / len(nodes))
    planes = _find_planes(voters, MOST_PLANES, fewest)
    return [Plane(row[:3], row[3]) for row in planes], _nearest_plane(nodes, planes)


def _voters(nodes: Floats) -> Floats:
    return np.ascontiguousarray(nodes[:: 1 + len(nodes) // _VOTERS].T)


def _find_planes(axes: Floats, most: int, fewest: float) -> Doubles:
    """The largest first, among (3, n) points."""
    planes: list[Coefficients] = []
    while len(planes) < most and axes.shape[1] >= fewest:
        members = np.empty(axes.shape[1], np.bool_)
        plane, size = _largest_plane(axes, members)
        if size < fewest:
            break
        planes.append(plane)
        _mark_near(axes, plane, _RELIEF, members)
        axes = axes.compress(~members, axis=1)
    return np.reshape(planes, (-1, 4))


@summing_kernel
def _largest_plane(axes: Floats, members: Mask) -> tuple[Coefficients, int]:
    """RANSAC. A try starts from one point's patch, and is refitted as it grows."""
    best, size = (0.0, 0.0, 1.0, 0.0), 0
    for attempt in range(_TRIES):
        _mark_patch(axes, scramble(attempt + 1) % len(members), members)
        for _ in range(3):
            plane = _fit(axes, members)
            count = _mark_near(axes, plane, _TOLERANCE, members)
            if count <= max(size // 2, 3):
                break
        if count > size:
            best, size = plane, count
        if size > _FLAT_SHARE * len(members):
            break
    _mark_near(axes, best, _TOLERANCE, members)
    return _fit(axes, members), size


@summing_kernel
def _mark_patch(axes: Floats, seed: int, members: Mask) -> None:
    x, y, z, reach, count = axes[0, seed], axes[1, seed], axes[2, seed], 8.0, 0
    while count < min(12, len(members)):
        reach, count = 2 * reach, 0
        for i in range(len(members)):
            dx, dy, dz = axes[0, i] - x, axes[1, i] - y, axes[2, i] - z
            members[i] = dx * dx + dy * dy + dz * dz < reach
            count += members[i]


@summing_kernel
def _mark_near(axes: Floats, plane: Coefficients, reach: float, members: Mask) -> int:
    (a, b, c, d), count = plane, 0
    for i in range(len(members)):
        members[i] = abs(a * axes[0, i] + b * axes[1, i] + c * axes[2, i] + d) < reach
        count += members[i]
    return count


@summing_kernel
def _fit(axes: Floats, members: Mask) -> Coefficients:
    n = x = y = z = xx = yy = zz = xy = xz = yz = 0.0
    for i in range(len(members)):
        w = np.float64(members[i])
        a, b, c = w * axes[0, i], w * axes[1, i], w * axes[2, i]
        n, x, y, z, xx, yy, zz = n + w, x + a, y + b, z + c, xx + a * a, yy + b * b, zz + c * c
        xy, xz, yz = xy + a * b, xz + a * c, yz + b * c
    n, spread = max(n, 1.0), np.empty((3, 3))
    spread[0, 0], spread[1, 1], spread[2, 2] = xx - x * x / n, yy - y * y / n, zz - z * z / n
    spread[0, 1], spread[0, 2], spread[1, 2] = xy - x * y / n, xz - x * z / n, yz - y * z / n
    u, v, t = flattest_direction(spread)
    return u, v, t, -(u * x + v * y + t * z) / n


@summing_kernel
def _nearest_plane(nodes: Floats, planes: Doubles) -> Indices:
    labels = np.full(len(nodes), len(planes), np.int32)
    for i in range(len(nodes)):
        x, y, z, least = nodes[i, 0], nodes[i, 1], nodes[i, 2], 2 * _RELIEF
        for p in range(len(planes)):
            height = abs(planes[p, 0] * x + planes[p, 1] * y + planes[p, 2] * z + planes[p, 3])
            if height < least:
                labels[i], least = p, height
    return labels
