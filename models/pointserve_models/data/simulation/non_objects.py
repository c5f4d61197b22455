"""Clouds that are no object at all, for teaching and testing "none of these"."""

from functools import cache
from importlib.resources import files

import numpy as np
from numpy.random import Generator

from pointserve.arrays import Floats, Points
from pointserve.formats import read_cloud
from pointserve.geometry.thinning import to_unit_sphere
from pointserve.runtime.manifest import SETTINGS
from pointserve_models.data.simulation.chance import pick


def noise_ball(rng: Generator) -> Floats:
    count = int(np.exp(rng.uniform(np.log(200), np.log(3000))))
    points = rng.standard_normal((count, 3))
    match rng.integers(3):
        case 0:
            points *= np.cbrt(rng.random((count, 1))) / np.linalg.norm(points, axis=1)[:, None]
        case 1:
            points = rng.random((count, 3))
    return to_unit_sphere(points * np.exp(rng.normal(0, 0.2, 3)))[0]


def bare_plane(rng: Generator) -> Floats:
    spots = rng.uniform(-1, 1, (rng.integers(400, 3000), 2))
    match rng.integers(4):
        case 0:
            spots = spots[(spots**2).sum(axis=1) < 1]
        case 1:
            spots[:, 1] *= 1 + rng.uniform(0, 0.7) * spots[:, 0]  # A camera's footprint.
        case 2:
            spots = np.round(spots * rng.integers(8, 30)) / 30
    heights = rng.normal(0, 0.012 * rng.random() ** 2, len(spots))
    return to_unit_sphere(np.column_stack([spots * [1, rng.uniform(0.4, 1)], heights]))[0]


def line(rng: Generator) -> Floats:
    """Straight, bent or wound, and from a hair to a rod in thickness."""
    count = int(np.exp(rng.uniform(np.log(50), np.log(2000))))
    along = (np.linspace(0, 1, count) if rng.random() < 0.5 else rng.random(count))[:, None]
    points = along * rng.normal(size=3)
    if rng.random() < 0.5:
        points += np.sin(along * rng.uniform(1, 14) + rng.uniform(0, 7, 3)) * 0.4 * rng.random(3)
    thickness = 0.015 * rng.random() * rng.integers(2)
    return to_unit_sphere(points + rng.normal(0, thickness, points.shape))[0]


def scene(rng: Generator) -> Floats:
    """A third or more of an example frame, thinned out."""
    frame = _example_frame(pick(SETTINGS, rng))
    points = frame[rng.integers(len(frame), size=rng.integers(1500, 6000))].astype(np.float64)
    along = points @ rng.normal(size=3)
    return to_unit_sphere(points[along <= np.quantile(along, rng.uniform(1 / 3, 1))])[0]


@cache
def _example_frame(setting: str) -> Points:
    return read_cloud((files("pointserve") / f"examples/{setting}.laz").read_bytes()).points
