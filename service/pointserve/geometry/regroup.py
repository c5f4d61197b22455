"""Mend the two commonest mistakes of clustering by touch, using which way is up.

Both work on voxel centres with z up, and give each object as the rows of its voxels.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from pointserve.arrays import Floats, Indices

_TALL = 2.2
_VALLEY_DEPTH = 0.7
_HEAD = 0.1
_SMALLEST_SIDE = 0.25


class Footprint(NamedTuple):
    middle: Floats
    along: Floats
    """The horizontal direction in which it is widest."""
    width: float
    top: float
    height: float

    @classmethod
    def of(cls, voxels: Floats, voxel: float) -> "Footprint":
        middle = voxels[:, :2].mean(axis=0)
        x, y = (voxels[:, :2] - middle).T
        angle = np.arctan2(2 * x @ y, x @ x - y @ y) / 2
        along = np.array([np.cos(angle), np.sin(angle)])
        top, width = voxels[:, 2].max(), np.ptp(x * along[0] + y * along[1]) + voxel
        return cls(middle, along, width, top, top - voxels[:, 2].min() + voxel)


def split_uprights(voxels: Floats, voxel: float) -> list[Indices]:
    """The rows of each of the tall things, such as people, that stand side by side in a cluster."""
    whole, rows = Footprint.of(voxels, voxel), np.arange(len(voxels), dtype=np.int32)
    if whole.height < 12 * voxel or whole.width < 6 * voxel:
        return [rows]
    along = voxels[:, :2] @ whole.along
    steps = ((along - along.min()) / voxel).astype(int)
    counts = np.bincount(steps)
    peaks = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
    central = np.abs(np.cumsum(counts) / len(voxels) - 0.5) < 0.5 - _SMALLEST_SIDE
    # One person thins out between the legs too, but has a head above that spot.
    heads = np.bincount(steps, voxels[:, 2] > whole.top - _HEAD * whole.height)
    between_heads = (heads == 0) & (np.cumsum(heads) > 0) & (np.cumsum(heads) < heads.sum())
    depths = np.where(central & between_heads, counts / peaks, 1)
    if depths.min() > _VALLEY_DEPTH:
        return [rows]
    sides = rows[steps <= depths.argmin()], rows[steps > depths.argmin()]
    pieces = [side[piece] for side in sides for piece in split_uprights(voxels[side], voxel)]
    prints = (Footprint.of(voxels[piece], voxel) for piece in pieces)
    upright = all(p.height > max(_TALL * p.width, 0.7 * whole.height) for p in prints)
    return pieces if upright else [rows]


def join_vessels(voxels: Floats, objects: list[Indices], voxel: float) -> list[Indices]:
    """A sensor sees a cup's near outside and far inside, but not the sides that join them."""
    prints = [Footprint.of(voxels[rows], voxel) for rows in objects]
    joined = dict(enumerate(objects))
    for (i, a), (j, b) in combinations(enumerate(prints), 2):
        width = max(a.width, b.width)
        if (
            abs(a.top - b.top) < 1.5 * voxel
            and min(a.width, b.width) > 0.7 * width
            and max(a.height, b.height) < _TALL * width
            and np.hypot(*(a.middle - b.middle)) < 0.85 * width
            and {i, j} <= joined.keys()
        ):
            joined[i] = np.concatenate([joined[i], joined.pop(j)])
    return list(joined.values())
