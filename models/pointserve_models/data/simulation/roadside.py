"""What stands beside a road. Buildings and fences run along x."""

import numpy as np
from numpy.random import Generator

from pointserve_models.data.simulation.chance import log_uniform, pick
from pointserve_models.data.simulation.solids import (
    Mesh,
    blob,
    box,
    cushion,
    cylinder,
    ellipsoid,
    foliage,
    legs,
    ripples,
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
    for _ in range(rng.integers(3)):  # Porches, bays, steps and drainpipes.
        size = np.exp(rng.uniform(np.log((0.1, 0.1, 0.5)), np.log((4, 2.5, height))))
        base = (rng.uniform(-0.4, 0.4) * length, -size[1] / 2, -_FOOTING)
        parts.append(box(np.add(size, (0, 0, _FOOTING)), base))
    return union(*parts)


def shed(rng: Generator) -> Mesh:
    """A garage, a hut or a shelter: as large as a van, but on the ground and with eaves."""
    width, depth, height, eaves = rng.uniform((2.5, 3, 2.1, 0), (8, 7, 3.2, 0.5))
    roof = box((width + 2 * eaves, depth + 2 * eaves, 0.15), (0, 0, height))
    return union(box((width, depth, height + _FOOTING), (0, 0, -_FOOTING)), roof)


def hedge(length: float, rng: Generator) -> Mesh:
    """From clipped as flat as a wall to overgrown."""
    width, height, wildness = rng.uniform((0.4, 0.6, 0.02), (1.6, 3, 0.25))
    across = np.array([-1, -1, -1, -0.8, 0, 0.8, 1, 1, 1]) * width / 2
    up = np.array([-0.5, 0.3, 0.8, 1, 1.03, 1, 0.8, 0.3, -0.5]) * height
    along = np.linspace(-0.5, 0.5, 3 + int(2 * length))[:, None] * length
    closed = np.ones_like(along)
    closed[[0, -1]] = 0
    grid = np.stack(np.broadcast_arrays(along, across * closed, up), axis=-1)
    return sheet(grid + wildness * np.stack([ripples(grid, 2, rng) for _ in range(3)], axis=-1))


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
    bole, width = rng.uniform(0.6, 5), log_uniform(1.3, 9, rng)
    height, radius = width * rng.uniform(0.8, 2), width * rng.uniform(0.02, 0.05)
    fork = np.array([*rng.normal(0, 0.15, 2), bole])
    tips = fork + rng.uniform((-0.3, -0.3, 0.3), (0.3, 0.3, 0.7), (3, 3)) * (width, width, height)
    trunk = tube([np.array([0, 0, -0.3]), fork], [radius * 1.2, radius], 8)
    branches = [tube([fork, tip], [radius * 0.7, 0.02], 4) for tip in tips]
    crown = foliage((width, width, height), int(rng.integers(200, 500)), width * 0.05, rng)
    if rng.random() < 0.2:  # A conifer.
        taper = 1.4 - 1.3 * crown.vertices[:, 2].clip(0, height) / height
        crown = crown.scaled(np.column_stack([taper, taper, np.ones_like(taper)]))
    return union(trunk, *branches), crown.moved(fork)


def bush(rng: Generator) -> Mesh:
    size = rng.uniform((0.7, 0.7, 0.5), (4, 3, 3))
    if rng.random() < 0.2:  # Weeds.
        return foliage(size * (1.5, 1, 0.35), 300, 0.07, rng)
    leaves = foliage(size, 150, 0.1, rng)
    return union(blob(size * 0.85, 0.15, rng, 10), leaves).moved((0, 0, -0.2 * size[2]))


def pole(rng: Generator) -> Mesh:
    kind = pick(["lamp", "sign", "board", "lights", "marker"], rng, [35, 35, 6, 10, 14])
    height = rng.uniform(*{"lamp": (3.5, 10), "marker": (0.9, 1.4)}.get(kind, (2, 3.8)))
    parts = [cylinder(max(height * rng.uniform(0.009, 0.02), 0.03), height, 8, 0.8)]
    match kind:
        case "lamp":
            tip = (0, -rng.uniform(0.05, 2.5), height + 0.3)
            parts += [tube([(0, 0, height), tip], 0.04), ellipsoid((0.15, 0.35, 0.1), tip, 6)]
        case "sign":
            for width, tall in rng.uniform(0.3, 0.9, (rng.integers(1, 3), 2)):
                height -= tall
                parts.append(box((width, 0.03, tall), (0, -0.05, height)))
        case "board":
            width, tall = rng.uniform((1, 0.5), (2.5, 1.6))
            posts = [parts[0].moved((x * width, 0, 0)) for x in (-0.4, 0.4)]
            parts = [*posts, box((width, 0.04, tall), (0, -0.05, height - tall))]
        case "lights":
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
