"""The axes that a scene's floors and walls line up with, from the normals of its nodes."""

import numpy as np

from pointserve.arrays import Doubles, Floats
from pointserve.jit import summing_kernel

_CANDIDATES = 48
_ALONG = np.float32(np.sin(np.radians(9)) ** 2)
_SQUARE_WEIGHT = np.float32(0.3)
_SQUARE_ENOUGH = 0.25
_REFINEMENTS = 4


@summing_kernel
def normals_of(around: Floats) -> Floats:
    """(4, n): each node's unit normal, from the moments around it, and how flat it is there."""
    normals = np.empty((4, len(around)), np.float32)
    for i in range(len(around)):
        xx, yy, zz = around[i, 3] + 1e-4, around[i, 4] + 1e-4, around[i, 5] + 1e-4
        xy, xz, yz = around[i, 6], around[i, 7], around[i, 8]
        a, b, c = yy * zz - yz * yz, xx * zz - xz * xz, xx * yy - xy * xy
        d, e, f = xz * yz - xy * zz, xy * yz - xz * yy, xy * xz - xx * yz
        # The adjugate's leading eigenvector is the normal, and leads by far where it is flat.
        x, y, z = (a, d, e) if a >= max(b, c) else (d, b, f) if b >= c else (e, f, c)
        for _ in range(2):
            x, y, z = a * x + d * y + e * z, d * x + b * y + f * z, e * x + f * y + c * z
            length = np.sqrt(x * x + y * y + z * z) + 1e-60
            x, y, z = x / length, y / length, z / length
        normals[0, i], normals[1, i], normals[2, i] = x, y, z
        normals[3, i] = (length / (a + b + c)) ** 6 * min(1.0, 30 * (a + b + c))
    return normals


def surface_axes(normals: Floats) -> Doubles:
    """Three axes as rows. The last is the normal that most surfaces share or stand square to."""
    running = normals[3].cumsum()
    marks = np.linspace(0, 0.999 * running[-1], _CANDIDATES)
    candidates = np.ascontiguousarray(normals[:3, running.searchsorted(marks)].T)
    support = _agreements(normals, candidates)
    first = settle_axis(normals, candidates[support.argmax()].astype(np.float64))
    support[np.abs(candidates @ first) > _SQUARE_ENOUGH] = 0
    second = np.eye(3)[np.abs(first).argmin()]
    if support.any():
        second = settle_axis(normals, candidates[support.argmax()].astype(np.float64))
    return np.linalg.qr(np.column_stack([first, second]), "complete")[0].T[[1, 2, 0]]


def settle_axis(normals: Floats, axis: Doubles) -> Doubles:
    """Turn `axis` to lie along the normals that nearly do, and square to those that nearly are."""
    for _ in range(_REFINEMENTS):
        turned = np.linalg.eigh(_pull(normals, axis))[1][:, 2]
        axis = turned if turned @ axis > 0 else -turned
    return axis


@summing_kernel
def _pull(normals: Floats, axis: Doubles) -> Doubles:
    x, y, z = np.float32(axis[0]), np.float32(axis[1]), np.float32(axis[2])
    xx = yy = zz = xy = xz = yz = total = np.float32(0)
    for i in range(normals.shape[1]):
        a, b, c = normals[0, i], normals[1, i], normals[2, i]
        along, square = _nearness(a * x + b * y + c * z)
        w = normals[3, i] * (along - square)
        xx, yy, zz, total = xx + w * a * a, yy + w * b * b, zz + w * c * c, total + abs(w)
        xy, xz, yz = xy + w * a * b, xz + w * a * c, yz + w * b * c
    pull = np.empty((3, 3))
    # Where the normals leave a direction free, as one lone wall's do, the axis stays put.
    for k, term in enumerate((xx, xy, xz, xy, yy, yz, xz, yz, zz)):
        pull[k // 3, k % 3] = term + (0.02 * total + 1e-6) * axis[k // 3] * axis[k % 3]
    return pull


@summing_kernel
def _agreements(normals: Floats, axes: Floats) -> Floats:
    totals = np.empty(len(axes), np.float32)
    for k in range(len(axes)):
        x, y, z, total = axes[k, 0], axes[k, 1], axes[k, 2], np.float32(0)
        for i in range(normals.shape[1]):
            along, square = _nearness(normals[0, i] * x + normals[1, i] * y + normals[2, i] * z)
            total += normals[3, i] * (along + square)
        totals[k] = total
    return totals


@summing_kernel
def _nearness(cosine: np.float32) -> tuple[np.float32, np.float32]:
    """How much a normal counts as along an axis, and as square to it."""
    one = np.float32(1)
    off, on = (one - cosine * cosine) / _ALONG, cosine * cosine / _ALONG
    return one / (one + off * off), _SQUARE_WEIGHT / (one + on * on)
