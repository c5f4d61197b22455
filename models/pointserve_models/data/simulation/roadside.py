"""What stands beside a road. Buildings and fences run along x."""

import numpy as np
from numpy.random import Generator

from pointserve_models.data.simulation.chance import log_uniform
from pointserve_models.data.simulation.solids import (
    Mesh,
    blob,
    box,
    cushion,
    cylinder,
    ellipsoid,
    foliage,
    legs,
    sheet,
    tube,
    union,
)

_FOOTING = 1.5
"""How far long things reach into the ground, so that none floats over a slope."""


def building(length: float, rng: Generator) -> Mesh:
    """With its front on y = 0, facing -y."""
    depth, height, recess = rng.uniform(6, 14), log_uniform(2.8, 16, rng), rng.uniform(0.08, 0.5)
    parts = [box((length, depth, height + _FOOTING), (0, depth / 2 + recess, -_FOOTING))]
    pier, band = rng.uniform(0.4, 2), rng.uniform(0.8, 1.8)
    for x in np.linspace(-1, 1, int(length / rng.uniform(2.5, 5)) + 2) * (length - pier) / 2:
        parts.append(box((pier, recess, height + _FOOTING), (x, recess / 2, -_FOOTING)))
    for z in np.arange(rng.uniform(-1.5, -0.3), height - band, 3):
        parts.append(box((length, recess, band), (0, recess / 2, z)))
        if z > 1.8 and rng.random() < 0.25:
            parts.append(box((length * rng.uniform(0.2, 0.6), 1.2, 1), (0, -0.6, z + 0.5)))
    if rng.random() < 0.5:
        gable = [(-0.5, height), (depth / 2, height + depth * 0.35), (depth + 1, height)]
        ends = (-length / 2, length / 2)
        parts.append(sheet(np.array([[(x, y, z) for y, z in gable] for x in ends])))
    return union(*parts)


def fence(length: float, rng: Generator) -> Mesh:
    height, style = rng.uniform(0.6, 2), rng.random()
    if style < 0.4:
        return box((length, rng.uniform(0.05, 0.35), height + _FOOTING), (0, 0, -_FOOTING))
    spacing, rail = (rng.uniform(0.12, 0.25), 0.05) if style < 0.7 else (2, rng.uniform(0.05, 0.25))
    post = box((0.07, 0.05, height + _FOOTING), (0, 0, -_FOOTING))
    posts = [post.moved((x, 0, 0)) for x in np.arange(-length / 2, length / 2, spacing)]
    rails = [box((length, 0.04, rail), (0, 0, z * height - rail)) for z in (0.35, 0.65, 1)]
    return union(*posts, *rails)


def tree(rng: Generator) -> tuple[Mesh, Mesh]:
    """A trunk and its crown."""
    bole, width = rng.uniform(1.2, 4), log_uniform(1.8, 8, rng)
    height, radius = width * rng.uniform(0.8, 1.6), width * rng.uniform(0.025, 0.05)
    fork = np.array([*rng.normal(0, 0.15, 2), bole])
    tips = fork + rng.uniform((-0.3, -0.3, 0.3), (0.3, 0.3, 0.7), (3, 3)) * (width, width, height)
    trunk = tube([np.array([0, 0, -0.3]), fork], [radius * 1.2, radius], 8)
    branches = [tube([fork, tip], [radius * 0.7, 0.02], 4) for tip in tips]
    crown = foliage((width, width, height), int(rng.integers(200, 500)), width * 0.05, rng)
    return union(trunk, *branches), crown.moved(fork)


def bush(rng: Generator) -> Mesh:
    size = rng.uniform((0.7, 0.7, 0.5), (3, 2, 2.4))
    if rng.random() < 0.3:
        return cushion(size * (3, 0.7, 1), (0, 0, -0.2))
    leaves = foliage(size, 150, 0.1, rng)
    return union(blob(size * 0.85, 0.15, rng, 10), leaves).moved((0, 0, -0.2 * size[2]))


def pole(rng: Generator) -> Mesh:
    """A lamp, a sign, a traffic light or a bare post."""
    style = rng.random()
    height = rng.uniform(4, 9) if style < 0.35 else rng.uniform(2, 3.6)
    parts = [cylinder(height * rng.uniform(0.01, 0.02), height, 8, 0.8)]
    if style < 0.35:
        tip = (0, -rng.uniform(0.2, 2.2), height + 0.3)
        parts += [tube([(0, 0, height), tip], 0.04), ellipsoid((0.15, 0.35, 0.1), tip, 6)]
    elif style < 0.75:
        width, tall = rng.uniform(0.35, 0.9, 2)
        parts.append(box((width, 0.03, tall), (0, -0.05, height - tall)))
    elif style < 0.87:
        parts.append(box((0.3, 0.25, 0.9), (0, -0.15, height - 0.6)))
    return union(*parts)


def street_object(rng: Generator) -> Mesh:
    """A bin, cone, box, bench or heap."""
    match rng.integers(6):
        case 0:
            return cylinder(rng.uniform(0.18, 0.33), rng.uniform(0.6, 1.15), 12, 1.15)
        case 1:
            cone = cylinder(0.15, rng.uniform(0.45, 0.9), 10, 0.15)
            return union(cone, box((0.38, 0.38, 0.04)))
        case 2:
            return box(rng.uniform((0.35, 0.3, 0.3), (1.4, 0.9, 1.6)))
        case 3:
            length = rng.uniform(1.3, 2.1)
            seat, back = box((length, 0.5, 0.06), (0, 0, 0.4)), box((length, 0.05, 0.35))
            return union(seat, back.moved((0, 0.23, 0.5)), *legs(length, 0.5, 0.4, 0.06))
        case 4:
            width, depth, height = rng.uniform((0.5, 0.55, 0.85), (1.3, 0.9, 1.25))
            lid = cushion((width * 1.1, depth * 1.1, 0.14), (0, 0, height - 0.05))
            return union(box((width, depth, height - 0.1), (0, 0, 0.1)), lid)
        case _:
            return blob(rng.uniform((0.4, 0.4, 0.3), (1.1, 1.1, 0.8)), 0.1, rng, 10)
