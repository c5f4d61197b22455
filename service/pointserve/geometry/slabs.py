"""Points ordered along their longest side, so that a search within a radius scans only a run."""

from typing import NamedTuple

import numpy as np

from pointserve.arrays import Floats, Indices
from pointserve.jit import kernel

_SLABS = 256
_LANES = 32
_FAR = 1e6


class Slabs(NamedTuple):
    axes: Floats
    """(3, n) coordinates slab by slab, then `_LANES` points too far off to be near anything."""
    starts: Indices
    axis: int
    middle: float
    per_unit: float


@kernel
def cut_into_slabs(points: Floats) -> Slabs:
    # The spread, unlike the bounding box, is not stretched by a few distant points.
    spreads = np.array([np.abs(points[:, a] - points[:, a].mean()).mean() for a in range(3)])
    axis = int(spreads.argmax())
    middle, per_unit = float(points[:, axis].mean()), _SLABS / (6 * float(spreads[axis]) + 1e-9)
    found = np.array([_slab(value, middle, per_unit) for value in points[:, axis]])
    starts = np.cumsum(np.bincount(found + 1, minlength=_SLABS + 1)).astype(np.int32)
    axes, places = np.full((3, len(points) + _LANES), _FAR, np.float32), starts.copy()
    for i, slab in enumerate(found):
        for a in range(3):
            axes[a, places[slab]] = points[i, a]
        places[slab] += 1
    return Slabs(axes, starts, axis, middle, per_unit)


@kernel
def within(slabs: Slabs, value: float, radius: float) -> tuple[int, int]:
    """The start and length of a run with every point this near `value` along the slabs' axis.

    The length is rounded up, which spares a vectorised loop its slow remainder.
    """
    first = slabs.starts[_slab(value - radius, slabs.middle, slabs.per_unit)]
    last = slabs.starts[_slab(value + radius, slabs.middle, slabs.per_unit) + 1]
    return first, (last - first + _LANES - 1) // _LANES * _LANES


@kernel
def _slab(value: float, middle: float, per_unit: float) -> int:
    return int(min(max((value - middle) * per_unit + _SLABS / 2, 0), _SLABS - 1))
