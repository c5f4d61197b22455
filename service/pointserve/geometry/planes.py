"""Fit planes to a surface's nodes, and split a surface into its planes. Lengths are in cells."""

from typing import NamedTuple

import numpy as np

from pointserve.arrays import Doubles, Floats, Indices, Points
from pointserve.geometry.grid import scramble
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


@summing_kernel
def _find_planes(axes: Floats, most: int, fewest: float) -> Doubles:
    """RANSAC on (3, n) points. A try starts from one point's patch, and is refitted as it grows."""
    planes, found, seed = np.empty((most, 4)), 0, 0
    while found < most and axes.shape[1] >= max(fewest, 3):
        count, size = axes.shape[1], 0
        for _ in range(_TRIES):
            seed += 1
            members = _patch(axes, scramble(seed) % count)
            for _ in range(3):
                plane = _fit(axes, members)
                members = _within(axes, plane, _TOLERANCE)
                if members.sum() <= max(0.5 * size, 3):
                    break
            if members.sum() > size:
                planes[found], size = plane, members.sum()
            if size > _FLAT_SHARE * count:
                break
        if size < max(fewest, 3):
            break
        planes[found] = _fit(axes, _within(axes, planes[found], _TOLERANCE))
        axes = np.ascontiguousarray(axes[:, ~_within(axes, planes[found], _RELIEF)])
        found += 1
    return planes[:found]


@summing_kernel
def _patch(axes: Floats, seed: int) -> np.typing.NDArray[np.bool_]:
    squared = (axes[0] - axes[0, seed]) ** 2 + (axes[1] - axes[1, seed]) ** 2
    squared += (axes[2] - axes[2, seed]) ** 2
    reach = np.float32(16)
    while (squared < reach).sum() < min(12, len(squared)):
        reach *= np.float32(2)
    return np.asarray(squared < reach)


@summing_kernel
def _within(axes: Floats, plane: Doubles, reach: float) -> np.typing.NDArray[np.bool_]:
    a, b, c, d = plane
    return np.asarray(np.abs(a * axes[0] + b * axes[1] + c * axes[2] + d) < reach)


@summing_kernel
def _fit(axes: Floats, members: np.typing.NDArray[np.bool_]) -> Doubles:
    n = x = y = z = xx = yy = zz = xy = xz = yz = 0.0
    for i in range(len(members)):
        w = np.float64(members[i])
        a, b, c = w * axes[0, i], w * axes[1, i], w * axes[2, i]
        n, x, y, z, xx, yy, zz = n + w, x + a, y + b, z + c, xx + a * a, yy + b * b, zz + c * c
        xy, xz, yz = xy + a * b, xz + a * c, yz + b * c
    n = max(n, 1.0)
    mean = np.array([x, y, z]) / n
    products = np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]]) / n
    normal = np.linalg.eigh(products - np.outer(mean, mean))[1][:, 0]
    return np.append(normal, -(normal * mean).sum())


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
