"""Frames that turn with the shape, so that a network sees it the same way at any rotation.

A frame is three orthonormal rows. It may be a mirror image: no class or part has a handedness.
"""

import numpy as np

from pointserve.arrays import Doubles, Floats
from pointserve.jit import summing_kernel

_SWEEPS = 6


@summing_kernel
def principal_frame(points: Floats) -> Floats:
    """The axes of greatest to least variance of centred points."""
    return _settle(_diagonalise(_covariance(points), np.eye(3), 3), points, 3)


@summing_kernel
def surface_frame(points: Floats, shapes: Floats, start: Floats) -> Floats:
    """The axes that the local planes and edges, given as (n, 3, 3) covariances, line up with.

    A chair's principal axes run diagonally through it, and move when part of it is hidden.
    These follow its seat and legs.
    """
    return _settle(_diagonalise(shapes, start.astype(np.float64), 3), points, 3)


@summing_kernel
def upright_frame(points: Floats, shapes: Floats, up: Doubles) -> Floats:
    """The frame with z along the unit vector `up`, and its heading set as in `surface_frame`."""
    return _settle(_diagonalise(shapes, turn_upright(up).astype(np.float64), 2), points, 2)


@summing_kernel
def turn_upright(up: Doubles) -> Floats:
    """The rotation with z along the unit vector `up` that moves x least."""
    x, y, z = up[0], up[1], up[2]
    level = np.sqrt(y * y + z * z)
    c, s = (z / level, y / level) if level > 1e-9 else (1.0, 0.0)
    return np.array([[level, -x * s, -x * c], [0.0, c, -s], [x, y, z]], np.float32)


@summing_kernel
def project(points: Floats, frame: Floats) -> Floats:
    """Coordinates along each row of `frame`."""
    posed = np.empty((len(points), len(frame)), np.float32)
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        for a in range(len(frame)):
            posed[i, a] = x * frame[a, 0] + y * frame[a, 1] + z * frame[a, 2]
    return posed


@summing_kernel
def _covariance(points: Floats) -> Floats:
    total = np.zeros((1, 3, 3), np.float32)
    for a in range(3):
        for b in range(3):
            entry = 0.0
            for i in range(len(points)):
                entry += points[i, a] * points[i, b]
            total[0, a, b] = entry
    return total


@summing_kernel
def _diagonalise(matrices: Floats, frame: Doubles, free: int) -> Doubles:
    """Turn the first `free` axes to make all matrices as diagonal as they can be at once.

    Jacobi rotations for joint diagonalisation (Cardoso and Souloumiac, 1996).
    """
    flat = matrices.reshape(-1, 9)
    products = np.zeros((9, 9))
    for m in range(len(flat)):
        for i in range(9):
            for j in range(9):
                products[i, j] += flat[m, i] * flat[m, j]
    difference, cross = np.empty(9), np.empty(9)
    for _ in range(_SWEEPS):
        for a in range(free):
            for b in range(a + 1, free):
                for k in range(9):
                    i, j = k // 3, k % 3
                    difference[k] = frame[a, i] * frame[a, j] - frame[b, i] * frame[b, j]
                    cross[k] = 2 * frame[a, i] * frame[b, j]
                on = off = 0.0
                for i in range(9):
                    for j in range(9):
                        on += products[i, j] * (difference[i] * difference[j] - cross[i] * cross[j])
                        off += 2 * products[i, j] * difference[i] * cross[j]
                angle = np.arctan2(off, on) / 4
                cos, sin = np.cos(angle), np.sin(angle)
                for i in range(3):
                    u, v = frame[a, i], frame[b, i]
                    frame[a, i], frame[b, i] = cos * u + sin * v, cos * v - sin * u
    return frame


@summing_kernel
def _settle(frame: Doubles, points: Floats, free: int) -> Floats:
    """Order the first `free` axes by falling variance, and point each along its longer tail."""
    settled = frame.astype(np.float32)
    posed = project(points, settled)
    variance, skew = np.zeros(free), np.zeros(free)
    for a in range(free):
        squares = cubes = 0.0
        for i in range(len(posed)):
            squares += posed[i, a] ** 2
            cubes += posed[i, a] ** 3
        variance[a], skew[a] = squares, cubes
    for place in range(free):
        widest = np.argmax(variance)
        variance[widest] = -1
        for i in range(3):
            settled[place, i] = frame[widest, i] if skew[widest] >= 0 else -frame[widest, i]
    return settled
