"""Find the points that a sensor put at its maximum range because it hit nothing."""

import numpy as np

from pointserve.arrays import Doubles, Mask, Points
from pointserve.jit import summing_kernel

_SAME = 2e-4
"""Two ranges this near, relative to their size, differ only by rounding."""
_SMALLEST_SHARE = 0.002
_FEWEST = 16
_SPHERE_LEAD = 1.25
_PLANE_LEAD = 2.5
"""How far beyond most of the scene they must lie. A real floor can face a camera squarely too."""
_WIDEST_VIEW = 3.0
"""A camera's ray is at most this many times as long as its depth."""
_RANGE = 3


def no_hits(points: Points, box: Doubles) -> Mask | None:
    """Those on a sphere around the origin, as from a LiDAR, or on a camera's farthest plane."""
    # Cameras look along z, or along x in a robot's convention.
    for axis in (_RANGE, *(axis for axis in (2, 0) if box[0, axis] >= 0)):
        depths = _depths(points, axis)
        limit = depths.max()
        far: Mask = depths >= limit * (1 - _SAME)
        count = np.count_nonzero(far)
        if not max(_FEWEST, _SMALLEST_SHARE * len(points)) <= count <= len(points) - _FEWEST:
            continue
        nearer = depths * (_SPHERE_LEAD if axis == _RANGE else _PLANE_LEAD) < limit
        in_view = _depths(points, _RANGE) <= _WIDEST_VIEW * depths
        if 2 * np.count_nonzero(nearer) > len(points) - count and in_view.mean() > 0.99:
            return far
    return None


@summing_kernel
def _depths(points: Points, axis: int) -> Points:
    if axis != _RANGE:
        return points[:, axis].copy()
    flat, ranges = points.reshape(-1), np.empty(len(points), points.dtype)
    for i in range(len(points)):
        ranges[i] = np.sqrt(flat[3 * i] ** 2 + flat[3 * i + 1] ** 2 + flat[3 * i + 2] ** 2)
    return ranges
