"""People, who face -y."""

import math

import numpy as np
from numpy.random import Generator

from pointserve.arrays import Doubles
from pointserve_models.data.simulation.chance import pick
from pointserve_models.data.simulation.meshes import Meshes
from pointserve_models.data.simulation.solids import Mesh, cushion, ellipsoid, lathe, tube, union


def standing_person(meshes: Meshes, rng: Generator) -> Mesh:
    height = rng.uniform(1.1, 1.5) if rng.random() < 0.1 else rng.uniform(1.5, 2)
    if meshes.paths("people") and rng.random() < 0.5:
        body = meshes.read(pick(meshes.paths("people"), rng))
        # The models are slimmer than people in clothes.
        body = body.scaled((*rng.uniform(1, 1.35, 2), 1))
    else:
        stride = rng.uniform(-0.45, 0.45) if rng.random() < 0.6 else rng.normal(0, 0.04)
        knees = [(swing, swing - rng.uniform(0, 0.1 + abs(stride))) for swing in (stride, -stride)]
        elbows = [(swing, swing + rng.exponential(0.5)) for swing in (-stride, stride)]
        body = _figure(knees, elbows, rng.normal(0.04, 0.05), rng).standing()
    return body.scaled(height / body.size[2])


def seated_person(rng: Generator) -> Mesh:
    """With the hips at the origin."""
    knees = [(rng.uniform(1.35, 1.55), rng.uniform(-0.2, 0.6)) for _ in range(2)]
    elbows = [(rng.uniform(0, 0.6), rng.uniform(1, 1.9)) for _ in range(2)]
    return _figure(knees, elbows, rng.uniform(-0.1, 0.3), rng).scaled(rng.uniform(0.9, 1.05))


def rider(rng: Generator) -> Mesh:
    """With the hips at the origin."""
    pedal = rng.uniform(-0.35, 0.35)
    knees = [(0.8 + pedal, -0.2), (0.8 - pedal, -0.1)]
    return _figure(knees, [(0.7, 1.1)] * 2, rng.uniform(0.1, 0.7), rng)


def _limb(root: Doubles, swings: tuple[float, float], bone: float, splay: float) -> Doubles:
    """Three joints. Each swing is a bone's angle forward from straight down."""
    bones = [(splay, -bone * math.sin(swing), -bone * math.cos(swing)) for swing in swings]
    return np.asarray(root + np.cumsum([(0, 0, 0), *bones], axis=0))


def _figure(
    legs: list[tuple[float, float]], arms: list[tuple[float, float]], stoop: float, rng: Generator
) -> Mesh:
    girth = rng.uniform(0.9, 1.3)
    spine = np.array([0, -math.sin(stoop), math.cos(stoop)])
    hem = rng.uniform(-0.5, -0.2) if legs[0][0] < 0.5 and rng.random() < 0.25 else -0.1
    waist = rng.uniform(0.14, 0.18)
    outline = [(0, hem), (0.18, hem), (waist, 0.18), (0.185, 0.42), (0.16, 0.53), (0.05, 0.58)]
    trunk = lathe([*outline, (0.05, 0.66)], 10).scaled((girth, 0.68 * girth, 1))
    parts = [
        trunk.moved(trunk.vertices[:, 2:] * (spine - (0, 0, 1))),
        ellipsoid(np.array([0.085, 0.1, 0.12]) * rng.uniform(0.95, 1.15), spine * 0.71),
    ]
    for side, leg, arm in zip((-1, 1), legs, arms, strict=True):
        joints = _limb(np.array([side * 0.09, 0, 0]), leg, 0.43, side * rng.uniform(0, 0.04))
        parts.append(tube(joints, np.array([0.095, 0.068, 0.05]) * girth, 8))
        parts.append(ellipsoid((0.055, 0.14, 0.05), joints[2] - (0, 0.06, 0.02), 6))
        shoulder = spine * 0.5 + (side * 0.19 * girth, 0, 0)
        joints = _limb(shoulder, arm, 0.32, side * rng.uniform(0, 0.05))
        parts.append(tube(joints, np.array([0.056, 0.047, 0.033]) * girth))
    if rng.random() < 0.2:
        parts.append(cushion((0.3, 0.2, rng.uniform(0.3, 0.45)), spine * 0.15 + (0, 0.17, 0)))
    return union(*parts)
