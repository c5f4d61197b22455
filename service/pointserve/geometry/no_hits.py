"""Find the points that a sensor put at its maximum range because it hit nothing."""

import numpy as np

from pointserve.arrays import Doubles, Mask, Points
from pointserve.geometry.planes import fit_plane

_SAME = 2e-4
"""Two ranges this near, relative to their size, differ only by rounding."""
_POINTS_TRIED = 4096
_FARTHEST = 12
_SPHERE_LEAD = 1.25
_PLANE_LEAD = 2.5
"""How far beyond most of the scene they must lie. A real floor can face a camera squarely too."""
_WIDEST_VIEW = 3.0
"""A camera's ray is at most this many times as long as its depth."""
_CLEAR_GAP = 0.9


def no_hits(points: Points) -> Mask | None:
    """Those on a sphere around the origin, as from a LiDAR, or on a camera's farthest plane."""
    if len(points) < 4 * _FARTHEST:
        return None
    tried = points[:: 1 + len(points) // _POINTS_TRIED].astype(np.float64)
    farthest = tried[_ranges(tried).argpartition(-_FARTHEST)[-_FARTHEST:]]
    if len(np.unique(farthest.sum(axis=1))) < _FARTHEST // 2:
        return None  # A few points, repeated, lie on any sphere or plane.
    tolerance = _SAME * _ranges(farthest).max()
    on_a_sphere = np.ptp(_ranges(farthest)) < tolerance
    if on_a_sphere and (far := _at_the_limit(_ranges(points), _SPHERE_LEAD)) is not None:
        return far
    middle = farthest.mean(axis=0)
    normal = fit_plane(farthest).normal
    if not np.ptp(farthest @ normal) <= tolerance:
        return None
    # A plane through a few points is rough, so it is fitted again to all that lie in it.
    normal = fit_plane(tried[np.abs((tried - middle) @ normal) < 4 * tolerance]).normal
    depths = points @ (normal * np.sign(middle @ normal))
    far = _at_the_limit(depths, _PLANE_LEAD)
    if far is None or (_ranges(points) <= _WIDEST_VIEW * depths).mean() < 0.99:
        return None
    # In any frame but the camera's own, only a gap tells the plane from a noiseless wall.
    along_an_axis = np.abs(normal).max() > np.cos(np.radians(0.2))
    return far if along_an_axis or depths[~far].max() < _CLEAR_GAP * depths.max() else None


def _at_the_limit(depths: Doubles, lead: float) -> Mask | None:
    limit = depths.max()
    far: Mask = depths >= limit * (1 - _SAME)
    rest = len(depths) - np.count_nonzero(far)
    return far if rest >= _FARTHEST and 2 * np.count_nonzero(depths * lead < limit) > rest else None


def _ranges(points: Points) -> Doubles:
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", points, points, dtype=np.float64)))
