"""Which axis of an object's file is likely to be up. Only pictures use the guess, never answers."""

import numpy as np
from scipy.spatial import KDTree

from pointserve.arrays import Doubles, Floats
from pointserve.inputs.axes import parse_up
from pointserve.inputs.sampled import SampledCloud

AXES = ("z", "y", "x", "-z", "-y", "-x")
_DIRECTIONS = np.array([parse_up(axis) for axis in AXES])
SAMPLE_POINTS = 1024
_BASE_HEIGHT = 0.03  # Of the object's radius.

# How often each of AXES is taken to be up, before the shape is seen. These are not measured.
_EXPORTERS_HABITS = (0.55, 0.36, 0.015, 0.02, 0.04, 0.015)
_CAMERAS_HABITS = (0.05, 0.04, 0.003, 0.002, 0.9, 0.005)
# Log odds for each of `_cues`, by logistic regression on 800 ModelNet40 training shapes.
_CUE_WEIGHTS = (3.9, 2.1, 1.4, -3.8)


def likely_ups(cloud: SampledCloud) -> Doubles:
    """The six signed axes, the likeliest first."""
    sample = cloud.sample(SAMPLE_POINTS)
    x, y, z = sample.centre
    faces_a_camera = cloud.triangles is None and z > max(abs(x), abs(y), 2 * sample.radius)
    habits = _CAMERAS_HABITS if faces_a_camera else _EXPORTERS_HABITS
    odds = np.log(habits) + _cues(sample.points) @ _CUE_WEIGHTS
    return _DIRECTIONS[np.argsort(-odds, kind="stable")]


def _cues(sample: Floats) -> Doubles:
    """A row for each of AXES."""
    points = sample - (sample.min(axis=0) + sample.max(axis=0)) / 2
    tree = KDTree(points)
    spacing = tree.query(points, 2)[0][:, 1].mean()
    rows = []
    for up in _DIRECTIONS:
        # Things are often alike on their left and right, and seldom on their top and bottom.
        mirror_gap = tree.query(points * (1 - 2 * abs(up)))[0].mean()
        lopsided = np.clip((mirror_gap / spacing - 1) / 0.6, 0, 1)
        heights, plan = points @ up, points[:, up == 0]
        plan = (plan - plan.mean(axis=0)) / np.maximum(np.ptp(plan, axis=0), _BASE_HEIGHT)
        base = plan[heights < heights.min() + _BASE_HEIGHT]
        balances = min(*-base.min(axis=0), *base.max(axis=0)) > 0.05
        footprint = np.ptp(base, axis=0).prod()
        # A table's flat side is its top: feet touch the floor far apart, with few points.
        contact = np.sqrt(len(base) / len(points))
        rows.append([lopsided, balances, footprint, contact])
    return np.array(rows)
