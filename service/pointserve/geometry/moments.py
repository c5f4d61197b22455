"""Describe the surface around each centre by the moments of the points near it.

Smoothly weighted moments barely change with density or noise, and cost far less than the
per-neighbour network that PointNet++ runs on its first level.
"""

from typing import NamedTuple

import numpy as np

from pointserve.arrays import Floats
from pointserve.geometry.slabs import cut_into_slabs, within
from pointserve.jit import summing_kernel

POSED_WIDTH = 9
INVARIANT_WIDTH = 7
_LONE_SPREAD = 0.01  # Fades the shape of a lone point to zero instead of dividing by zero.

Triple = tuple[np.float32, np.float32, np.float32]


class Moments(NamedTuple):
    """Per radius and centre, in units of that radius."""

    mass: Floats
    mean: Floats
    spread: Floats
    """The covariance's trace."""
    shape: Floats
    """The (3, 3) covariance over its trace."""


@summing_kernel
def local_moments(points: Floats, centres: Floats, radii: Floats) -> Moments:
    slabs = cut_into_slabs(points)
    axes, size = slabs.axes, (len(radii), len(centres))
    mass, spread = np.empty(size, np.float32), np.empty(size, np.float32)
    mean, shape = np.empty((*size, 3), np.float32), np.empty((*size, 3, 3), np.float32)
    zero, one = np.float32(0), np.float32(1)
    for r, radius in enumerate(radii):
        xs, ys, zs = axes[0] / radius, axes[1] / radius, axes[2] / radius
        for c in range(len(centres)):
            cx, cy, cz = centres[c, 0] / radius, centres[c, 1] / radius, centres[c, 2] / radius
            m = x = y = z = xx = xy = xz = yy = yz = zz = zero
            first, count = within(slabs, centres[c, slabs.axis], radius)
            for step in range(count):
                i = np.uint64(first + step)
                dx, dy, dz = xs[i] - cx, ys[i] - cy, zs[i] - cz
                weight = max(one - dx * dx - dy * dy - dz * dz, zero)
                wx, wy, wz = weight * dx, weight * dy, weight * dz
                m, x, y, z = m + weight, x + wx, y + wy, z + wz
                xx, xy, xz = xx + wx * dx, xy + wx * dy, xz + wx * dz
                yy, yz, zz = yy + wy * dy, yz + wy * dz, zz + wz * dz
            x, y, z = x / m, y / m, z / m
            xx, yy, zz = xx / m - x * x, yy / m - y * y, zz / m - z * z
            mass[r, c] = m / (len(points) * radius * radius)
            mean[r, c, 0], mean[r, c, 1], mean[r, c, 2] = x, y, z
            spread[r, c] = xx + yy + zz
            scale = 1 / (spread[r, c] + _LONE_SPREAD)
            shape[r, c, 0, 0], shape[r, c, 1, 1] = xx * scale, yy * scale
            shape[r, c, 2, 2] = zz * scale
            shape[r, c, 0, 1] = shape[r, c, 1, 0] = (xy / m - x * y) * scale
            shape[r, c, 0, 2] = shape[r, c, 2, 0] = (xz / m - x * z) * scale
            shape[r, c, 1, 2] = shape[r, c, 2, 1] = (yz / m - y * z) * scale
    return Moments(mass, mean, spread, shape)


@summing_kernel
def posed_features(moments: Moments, frame: Floats) -> Floats:
    """Each centre's means and shapes along the rows of `frame`, scaled to about unit variance."""
    radii, count = moments.mass.shape
    features = np.empty((count, radii, POSED_WIDTH), np.float32)
    mean, shape = moments.mean, moments.shape
    u = frame[0, 0], frame[0, 1], frame[0, 2]
    v = frame[1, 0], frame[1, 1], frame[1, 2]
    w = frame[2, 0], frame[2, 1], frame[2, 2]
    for c in range(count):
        for r in range(radii):
            m = mean[r, c, 0], mean[r, c, 1], mean[r, c, 2]
            su, sv, sw = _times(shape, r, c, u), _times(shape, r, c, v), _times(shape, r, c, w)
            for column, along in enumerate((_dot(u, m), _dot(v, m), _dot(w, m))):
                features[c, r, column] = 5 * along
            for column, entry in ((3, _dot(u, su)), (6, _dot(v, sv)), (8, _dot(w, sw))):
                features[c, r, column] = 4 * entry - 4 / 3
            for column, entry in ((4, _dot(u, sv)), (5, _dot(u, sw)), (7, _dot(v, sw))):
                features[c, r, column] = 4 * entry
    return features.reshape(count, -1)


@summing_kernel
def _dot(a: Triple, b: Triple) -> np.float32:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@summing_kernel
def _times(shape: Floats, r: int, c: int, vector: Triple) -> Triple:
    return (
        _dot((shape[r, c, 0, 0], shape[r, c, 0, 1], shape[r, c, 0, 2]), vector),
        _dot((shape[r, c, 1, 0], shape[r, c, 1, 1], shape[r, c, 1, 2]), vector),
        _dot((shape[r, c, 2, 0], shape[r, c, 2, 1], shape[r, c, 2, 2]), vector),
    )


@summing_kernel
def invariant_features(moments: Moments, centres: Floats) -> Floats:
    """What no rotation changes, scaled to about unit variance."""
    radii, count = moments.mass.shape
    features = np.empty((count, 1 + radii * INVARIANT_WIDTH), np.float32)
    for c in range(count):
        reach = np.sqrt(centres[c, 0] ** 2 + centres[c, 1] ** 2 + centres[c, 2] ** 2) + 1e-6
        features[c, 0] = 4 * reach - 2.5
        for r in range(radii):
            lopsided = outward = squares = cubes = radial = 0.0
            for i in range(3):
                lopsided += moments.mean[r, c, i] ** 2
                outward += moments.mean[r, c, i] * centres[c, i] / reach
                for j in range(3):
                    entry = moments.shape[r, c, i, j]
                    squares += entry * entry
                    radial += entry * centres[c, i] * centres[c, j] / reach**2
                    for k in range(3):
                        cubes += entry * moments.shape[r, c, j, k] * moments.shape[r, c, k, i]
            at = 1 + r * INVARIANT_WIDTH
            features[c, at] = np.log(moments.mass[r, c]) + 0.7
            features[c, at + 1] = 8 * moments.spread[r, c] - 2
            features[c, at + 2] = 8 * np.sqrt(lopsided) - 1.5
            features[c, at + 3] = 6 * outward + 0.5
            features[c, at + 4] = 6 * squares - 3
            trace = moments.spread[r, c] / (moments.spread[r, c] + _LONE_SPREAD)
            determinant = (trace**3 - 3 * trace * squares + 2 * cubes) / 6
            features[c, at + 5] = 100 * determinant - 1
            features[c, at + 6] = 5 * radial - 1.2
    return features
