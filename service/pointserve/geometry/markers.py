"""Find the values, such as -9999, that a file repeats to say that a ray did not return."""

import numpy as np

from pointserve.arrays import Doubles, Mask, Points
from pointserve.geometry.grid import bounds, extent
from pointserve.geometry.points import select
from pointserve.jit import kernel

_FEWEST = 16
_CROWD_SHARE = 0.01
_POINT_GAP = 0.5
_COORDINATE_GAP = 10.0
"""How far from all others, in their widths, a repeated point or a lone coordinate must lie."""
_LANE_AXES = np.arange(3 * 128) % 3


def markers(points: Points, box: Doubles) -> Mask | None:
    """The finite points that hold one marker. Duplicates among their fellows are no such thing."""
    crowded = _crowded(points)
    if crowded is not None:
        return crowded
    inner = _runners_up(points, box)
    # Markers at one end of an axis may hide in the width of those at another.
    suspect = np.abs(box - inner) > _POINT_GAP * (inner[1] - inner[0])
    for end, axis in np.argwhere(suspect & (inner[0] <= inner[1])):
        marked: Mask = points[:, axis] == box[end, axis]
        if 2 <= np.count_nonzero(marked) <= len(points) - _FEWEST:
            own, others = bounds(select(points, marked)), bounds(select(points, ~marked))
            gap = abs(box[end, axis] - others[end, axis])
            if (own[0] == own[1]).all():
                if gap > _POINT_GAP * extent(others):
                    return marked
            elif gap > _COORDINATE_GAP * max(extent(others), abs(others[end, axis])):
                return marked
    return None


def _crowded(points: Points) -> Mask | None:
    """One number on all three axes, in more points than chance would put there."""
    enough = max(_FEWEST, _CROWD_SHARE * len(points))
    if _count_diagonal(points) < enough:
        return None
    x, y, z = points.T
    diagonal = (x == y) & (y == z)
    values, counts = np.unique(x[diagonal], return_counts=True)
    if not enough <= counts.max() < len(points):
        return None
    return np.asarray(diagonal & (x == values[counts.argmax()]))


@kernel
def _count_diagonal(points: Points) -> int:
    flat, count = points.reshape(-1), 0
    for i in range(len(points)):
        count += (flat[3 * i] == flat[3 * i + 1]) & (flat[3 * i] == flat[3 * i + 2])
    return count


def _runners_up(points: Points, box: Doubles) -> Doubles:
    """Each axis's second lowest and second highest value, found in lanes so as to vectorise."""
    ends = box.astype(points.dtype).take(_LANE_AXES, axis=1)
    inner = ends[::-1].copy()
    _narrow(points.reshape(-1), *ends, *inner)
    by_axis = inner.reshape(2, -1, 3).transpose(0, 2, 1).copy()
    return np.array([by_axis[0].min(axis=1), by_axis[1].max(axis=1)], np.float64)


@kernel
def _narrow(flat: Points, low: Points, high: Points, lowest: Points, highest: Points) -> None:
    for start in range(0, len(flat), len(low)):
        block = flat[start : start + len(low)]
        for j in range(len(block)):
            value, least, most = block[j], lowest[j], highest[j]
            lowest[j] = value if (value > low[j]) & (value < least) else least
            highest[j] = value if (value < high[j]) & (value > most) else most
