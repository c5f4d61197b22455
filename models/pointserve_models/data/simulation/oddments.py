"""Things of no named class, as they lie on a table."""

import math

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
    lathe,
    ripples,
    sheet,
    tube,
    turn,
    union,
)


def oddment(rng: Generator) -> Mesh:
    odds = {_lump: 2, _assembly: 3, _bracket: 2, _rods: 2, _cap: 2, _torch: 2, _tool: 2, _cloth: 1}
    odds |= {_toy: 1, _pouch: 1, _plate: 1, _gadget: 2, _ring: 1, laptop: 1}
    rare = [monitor, lamp, plant, _kettle]
    return pick([*odds, *rare], rng, [*odds.values(), *[0.4] * len(rare)])(rng).standing()


def nameless(rng: Generator) -> Mesh:
    makers = [_lump, _assembly, _tool, _cloth, _toy, _ring]
    return pick(makers, rng, [2, 4, 1, 1, 1, 1])(rng).standing()


def _lump(rng: Generator) -> Mesh:
    length = log_uniform(0.06, 0.25, rng)
    return blob(length * rng.uniform((1, 0.4, 0.25), (1, 0.85, 0.9)), rng.uniform(0.12, 0.3), rng)


def _assembly(rng: Generator) -> Mesh:
    """Primitives that grow out of each other, at angles that no stack would keep."""
    scale = log_uniform(0.05, 0.15, rng)
    parts = [cushion(scale * rng.uniform(0.5, 1.3, 3)).moved((0, 0, -0.2 * scale))]
    for _ in range(rng.integers(2, 5)):
        shape = pick([box(1), cylinder(0.5, 1, 10), cylinder(0.5, 1, 10, 0.2), cushion(1)], rng)
        part = shape.scaled(scale * rng.uniform((0.15, 0.15, 0.6), (0.6, 0.6, 1.3)))
        parts.append(part.turned(turn(rng.uniform(0, math.tau)) @ turn(rng.uniform(0.3, 1.6), "x")))
    return union(*parts)


def _bracket(rng: Generator) -> Mesh:
    """A machined part: a plate with flanges and bosses."""
    width, length, thickness = rng.uniform((0.03, 0.08, 0.004), (0.14, 0.26, 0.025))
    parts = [box((width, length, thickness))]
    for _ in range(rng.integers(1, 4)):
        height, y = rng.uniform(0.02, 0.11), pick([-0.5, 0.5, rng.uniform(-0.4, 0.4)], rng) * length
        flange = box((width * rng.uniform(0.5, 1.8), thickness, height))
        boss = cylinder(width * rng.uniform(0.15, 0.6), height)
        parts.append(pick([flange, boss], rng).moved((0, y, 0)))
    return union(*parts).turned(turn(pick([0, math.pi / 2, math.pi], rng), "y"))


def _rods(rng: Generator) -> Mesh:
    """Bent limbs from one joint, lying flat, as pliers, hooks and roots do."""
    limbs, thickness = [], log_uniform(0.005, 0.025, rng)
    for _ in range(rng.integers(1, 4)):
        bearings = rng.uniform(0, math.tau) + np.arange(6) * rng.normal(0, 0.25)
        steps = np.column_stack([0 * bearings, np.cos(bearings), np.sin(bearings)])
        path = (steps.cumsum(axis=0) - steps[0]) * rng.uniform(0.015, 0.04)
        limbs.append(tube(path, thickness * rng.uniform(0.6, 1.2, len(path))))
    return union(*limbs).turned(turn(math.pi / 2, "y"))


def _cap(rng: Generator) -> Mesh:
    radius, height = rng.uniform((0.075, 0.07), (0.1, 0.125))
    arc = np.linspace(0, math.pi / 2, 6)
    crown = lathe(np.column_stack([radius * np.cos(arc) ** 0.8, height * np.sin(arc)]))
    crown = crown.scaled(1 + rng.uniform(0, 0.07) * ripples(crown.vertices, 0.15, rng)[:, None])
    if rng.random() < 0.2:
        return union(crown, cylinder(radius * rng.uniform(1, 1.6), 0.005))
    across, out = np.meshgrid(np.linspace(-1, 1, 7), np.linspace(0, 1, 3))
    reach = radius * 0.5 + out * (radius * 0.5 + rng.uniform(0.05, 0.08)) * (1 - 0.3 * across**2)
    peak = np.dstack([across * radius * 0.9, reach, rng.uniform(0.01, 0.035) * (1 - across**2)])
    return union(crown, sheet(peak))


def _torch(rng: Generator) -> Mesh:
    radius, length, flare = rng.uniform((0.012, 0.13, 1.25), (0.024, 0.26, 1.9))
    profile = np.array([(0, 0), (1, 0), (1, 0.68), (flare, 0.82), (flare, 1), (0, 1)])
    tilt = math.pi if rng.random() < 0.2 else math.pi / 2 - radius * (flare - 1) / length
    return lathe(profile * (radius, length), 12).turned(turn(tilt, "x"))


def _tool(rng: Generator) -> Mesh:
    length, thickness = rng.uniform((0.1, 0.006), (0.3, 0.03))
    grip = cushion((rng.uniform(0.012, 0.035), length * 0.5, thickness), (0, -length / 4, 0))
    shaft = box((0.012, length * 0.6, thickness / 2), (0, length * 0.2, thickness / 4))
    head = cushion((*rng.uniform(0.015, (0.11, 0.06)), thickness), (0, length / 2, 0))
    return union(grip, shaft, head)


def _cloth(rng: Generator) -> Mesh:
    radii = np.linspace(0, 1, 9)
    mound = lathe(np.column_stack([radii, (1 - radii**2) ** 0.6]), 20)
    plane = mound.vertices[:, :2]
    outline = np.exp(0.2 * ripples(plane, 2.5, rng))
    folds = np.abs(ripples(plane, 1.2, rng)) + 0.6
    crumpled = mound.scaled(np.column_stack([outline, outline, folds]))
    return crumpled.resized(rng.uniform((0.12, 0.1, 0.02), (0.35, 0.25, 0.1)))


def _toy(rng: Generator) -> Mesh:
    parts = [ellipsoid((0.5, 0.45, 0.6), (0, 0, 0.6)), ellipsoid(0.38, (0, -0.1, 1.4))]
    for side in (-1, 1):
        parts.append(ellipsoid(0.14, (side * 0.3, -0.1, 1.72), 6))
        parts.append(tube([(side * 0.2, 0, 0.18), (side * 0.5, -0.8, 0.18)], 0.18))
        parts.append(tube([(side * 0.3, 0, 1), (side * 0.75, -0.3, rng.uniform(0.5, 1.3))], 0.14))
    return union(*parts).scaled(rng.uniform(0.05, 0.14) * rng.uniform(0.8, 1.2, 3))


def _pouch(rng: Generator) -> Mesh:
    pillow = ellipsoid(1, sides=16, squareness=0.6)
    puff = 1.1 - pillow.vertices[:, 1] ** 2 + 0.1 * ripples(pillow.vertices, 1, rng)
    pinched = pillow.scaled(np.column_stack([np.ones((len(puff), 2)), puff]))
    return pinched.resized(rng.uniform((0.08, 0.12, 0.025), (0.2, 0.3, 0.08)))


def _plate(rng: Generator) -> Mesh:
    radius, height = rng.uniform((0.07, 0.01), (0.14, 0.024))
    profile = [(0, 0), (0.6, 0), (1, 0.85), (1, 1), (0.8, 0.8), (0.6, 0.3), (0, 0.3)]
    return lathe(np.array(profile) * (radius, height), 24)


def _gadget(rng: Generator) -> Mesh:
    """A mouse, a stapler or a shoe."""
    style = rng.random()
    if style < 0.35:
        return ellipsoid(rng.uniform((0.027, 0.045, 0.014), (0.036, 0.065, 0.02)), squareness=0.2)
    if style < 0.7:
        jaw = cushion((0.035, rng.uniform(0.1, 0.18), 0.022))
        return union(jaw, jaw.turned(turn(0.2, "x")).moved((0, 0, 0.028)))
    shoe = union(cushion((0.09, 0.27, 0.055)), cushion((0.075, 0.13, 0.1), (0, 0.06, 0)))
    return shoe.scaled(rng.uniform(0.7, 1.1, 3))


def _ring(rng: Generator) -> Mesh:
    """A roll of tape, headphones or a coiled cable."""
    arc = np.linspace(0, math.tau * pick([1, rng.uniform(0.4, 0.9)], rng), 14)
    path = np.column_stack([0 * arc, np.cos(arc), np.sin(arc)]) * rng.uniform(0.035, 0.09)
    return tube(path, rng.uniform(0.006, 0.018)).turned(turn(math.pi / 2, "y"))


def _kettle(rng: Generator) -> Mesh:
    body = lathe([(0, 0), (0.08, 0), (0.09, 0.05), (0.06, 0.16), (0.015, 0.18), (0, 0.2)])
    spout = tube([(0, -0.07, 0.07), (0, -0.14, 0.16)], [0.02, 0.01])
    handle = tube([(0, 0.06, 0.15), (0, 0.13, 0.15), (0, 0.13, 0.06), (0, 0.08, 0.04)], 0.01)
    return union(body, spout, handle).scaled(rng.uniform(0.75, 1.2))


def laptop(rng: Generator) -> Mesh:
    width = rng.uniform(0.27, 0.38)
    lid = box((width, 0.008, width * 0.68)).turned(turn(-rng.uniform(0, 0.6), "x"))
    base = box((width, width * 0.7, rng.uniform(0.012, 0.03)))
    return union(base, lid.moved((0, width * 0.35, 0.012)))


def monitor(rng: Generator) -> Mesh:
    width, lift = rng.uniform((0.35, 0.06), (0.6, 0.16))
    screen = box((width, rng.uniform(0.02, 0.05), width * 0.62), (0, -0.03, lift))
    return union(screen, box((0.06, 0.03, lift + 0.1)), cylinder(0.1, 0.015))


def lamp(rng: Generator, height: float = 0.38) -> Mesh:
    radius = rng.uniform(0.06, 0.1) + height * 0.07
    shade = lathe([(radius, height - 1.3 * radius), (radius * rng.uniform(0.3, 1), height)])
    stem = cylinder(rng.uniform(0.007, 0.02), height - radius / 2, 6)
    return union(shade, stem, cylinder(radius * 0.7, 0.02))


def plant(rng: Generator) -> Mesh:
    radius = rng.uniform(0.04, 0.075)
    leaves = foliage(radius * rng.uniform(2.5, 4.5, 3), 70, radius * 0.3, rng)
    return union(cylinder(radius * 0.75, radius * 2, 12, 1.33), leaves.moved((0, 0, radius * 1.9)))
