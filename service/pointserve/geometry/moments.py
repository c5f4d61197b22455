"""Describe the surface around each centre by the moments of the points near it.

Smoothly weighted moments barely change with density or noise, and cost far less than the
per-neighbour network that PointNet++ runs on its first level.
"""

from typing import NamedTuple

import numpy as np

from pointserve.arrays import Floats
from pointserve.geometry.neighbours import by_axis
from pointserve.jit import summing_kernel

POSED_WIDTH = 9
INVARIANT_WIDTH = 7
_LONE_SPREAD = 0.01  # Fades the shape of a lone point to zero instead of dividing by zero.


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
    axes = by_axis(points)
    size = (len(radii), len(centres))
    mass, spread = np.empty(size, np.float32), np.empty(size, np.float32)
    mean, shape = np.empty((*size, 3), np.float32), np.empty((*size, 3, 3), np.float32)
    zero, one = np.float32(0), np.float32(1)
    for r, radius in enumerate(radii):
        xs, ys, zs = axes[0] / radius, axes[1] / radius, axes[2] / radius
        for c in range(len(centres)):
            cx, cy, cz = centres[c, 0] / radius, centres[c, 1] / radius, centres[c, 2] / radius
            m = x = y = z = xx = xy = xz = yy = yz = zz = zero
            for i in range(len(points)):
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
    for r in range(radii):
        column = 3
        for a in range(3):
            u = frame[a, 0], frame[a, 1], frame[a, 2]
            for c in range(count):
                along = u[0] * mean[r, c, 0] + u[1] * mean[r, c, 1] + u[2] * mean[r, c, 2]
                features[c, r, a] = 5 * along
            for b in range(a, 3):
                v = frame[b, 0], frame[b, 1], frame[b, 2]
                for c in range(count):
                    entry = 0.0
                    for i in range(3):
                        for j in range(3):
                            entry += u[i] * v[j] * shape[r, c, i, j]
                    features[c, r, column] = 4 * entry - 4 / 3 * (a == b)
                column += 1
    return features.reshape(count, -1)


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
