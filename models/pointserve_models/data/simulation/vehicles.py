"""Cars, vans, trucks, trailers, buses and cycles, which face -y."""

import math

import numpy as np
from numpy.random import Generator

from pointserve_models.data.simulation.chance import pick
from pointserve_models.data.simulation.people import rider
from pointserve_models.data.simulation.solids import Mesh, box, cushion, sheet, tube, union


def motor_vehicle(rng: Generator) -> Mesh:
    makers = [_car, _van, _pickup, _truck, _trailer, _bus]
    mesh = pick(makers, rng, [0.58, 0.14, 0.05, 0.1, 0.08, 0.05])(rng)
    return mesh.scaled(rng.uniform(0.92, 1.06, 3)).standing()


def _car(rng: Generator) -> Mesh:
    width, length, height = rng.uniform((1.6, 3.5, 1.35), (1.95, 5, 1.8))
    boot = pick([0.02, rng.uniform(0.1, 0.2)], rng)
    return _saloon(width, length, height, rng.uniform(0.2, 0.3), boot, rng)


def _van(rng: Generator) -> Mesh:
    width, length, height = rng.uniform((1.8, 4.5, 1.85), (2.1, 6.2, 2.6))
    hold = box((width * 0.94, length * 0.64, height * 0.55), (0, length * 0.17, height * 0.45))
    return union(_saloon(width, length, height, rng.uniform(0.08, 0.16), 0.01, rng), hold)


def _pickup(rng: Generator) -> Mesh:
    width, length, height = rng.uniform((1.8, 5, 1.75), (2.05, 6.2, 2))
    return _saloon(width, length, height, 0.24, rng.uniform(0.3, 0.42), rng)


def _trailer(rng: Generator) -> Mesh:
    """Open, covered, or a caravan."""
    width, length, floor = rng.uniform((1.4, 2, 0.4), (2.4, 6.5, 0.7))
    height = pick([rng.uniform(0.3, 0.7), rng.uniform(1.2, 2.3)], rng, [1, 2])
    body = pick([box, cushion], rng)((width, length, height), (0, 0, floor))
    drawbar = box((0.12, 1.3, 0.1), (0, -length / 2 - 0.6, floor - 0.1))
    return union(body, drawbar, *_wheels(width, (0, pick([0, 0.75], rng)), 0.3))


def _truck(rng: Generator) -> Mesh:
    width, length, height = rng.uniform((2, 3, 0.4), (2.5, 11, 2.9))
    cab = rng.uniform(2.2, 3)
    return union(
        box((width, length, height), (0, 1, 1)),
        box((width * 0.6, length, 0.5), (0, 0.8, 0.5)),
        box((width * 0.95, 1.8, cab - 1.2), (0, -length / 2, 0.4)),
        _cabin(width * 0.95, -length / 2 - 0.9, -length / 2 + 0.9, cab - 0.8, cab, 0.15, 0, 2),
        *_wheels(width, (-length / 2, length * 0.35), 0.48),
    )


def _bus(rng: Generator) -> Mesh:
    length, height = rng.uniform((8, 2.7), (13, 3.3))
    return union(
        box((2.5, length, 1.15), (0, 0, 0.3)),
        _cabin(2.5, -length / 2, length / 2, 1.45, height - 0.4, 0.1, 0, 8),
        box((2.35, length - 0.1, 0.5), (0, 0, height - 0.45)),
        *_wheels(2.5, (-length * 0.3, length * 0.27), 0.5),
    )


def _saloon(
    width: float, length: float, height: float, bonnet: float, boot: float, rng: Generator
) -> Mesh:
    """`bonnet` and `boot` are shares of the length."""
    belt, sill = min(height * rng.uniform(0.6, 0.68), 1.3), rng.uniform(0.17, 0.28)
    along = np.array([0, 0.001, 0.02, 0.07, 0.3, 0.9, 0.98, 0.999, 1]) - 0.5
    widths = np.array([0, 0.6, 0.82, 0.96, 1, 0.98, 0.9, 0.75, 0]) * width / 2
    tops = np.array([0.6, 0.6, 0.74, rng.uniform(0.78, 0.92), 1, 1, 0.96, 0.7, 0.7]) * belt
    across = np.array([-0.92, -1, -0.94, -0.6, 0.6, 0.94, 1, 0.92, -0.92])
    up = np.array([0, 0.55, 0.93, 1, 1, 0.93, 0.55, 0, 0])
    hull = np.broadcast_arrays(
        widths[:, None] * across, along[:, None] * length, sill + (tops[:, None] - sill) * up
    )
    front, back = (bonnet - 0.5) * length, (0.5 - boot) * length
    rake = rng.uniform(0.5, 0.9), rng.uniform(0.1, 0.4) + 2 * boot * (boot < 0.25)
    return union(
        sheet(np.stack(hull, axis=-1)),
        _cabin(width * 0.92, front, back, belt * 0.95, height, *rake, 3, rng.random() < 0.25),
        *(box((0.4, 0.15, 0.3), (x, front + 1.3, belt)) for x in (-0.38, 0.38)),
        *(box((0.16, 0.08, 0.11), (x, front + 0.45, belt)) for x in (-width / 2, width / 2)),
        *_wheels(width, (-length * 0.31, length * 0.3), rng.uniform(0.29, 0.37)),
    )


def _cabin(
    width: float,
    front: float,
    back: float,
    belt: float,
    top: float,
    front_rake: float,
    back_rake: float,
    pillars: int,
    opaque: bool = False,
) -> Mesh:
    """A roof on pillars. Rays pass through the windows between them, unless these are opaque."""
    feet = np.linspace((width / 2, front, belt), (width / 2, back, belt), pillars)
    eave = width / 2 - 0.13
    heads = np.linspace((eave, front + front_rake, top), (eave, back - back_rake, top), pillars)
    heads[:, 2] -= 0.07
    mirror = np.array([-1, 1, 1])
    roof_size = (2 * eave + 0.12, heads[-1, 1] - heads[0, 1] + 0.2, 0.14)
    roof = cushion(roof_size, (0, heads[:, 1].mean(), top - 0.14))
    if opaque:
        rings = [[e[0], e[-1], e[-1] * mirror, e[0] * mirror, e[0]] for e in (feet, heads)]
        return union(roof, sheet(np.array(rings)))
    side = union(*(tube(ends, 0.07, 4) for ends in np.stack([feet, heads], axis=1)))
    return union(roof, side, side.scaled(mirror))


def _wheels(width: float, axles: tuple[float, float], radius: float) -> list[Mesh]:
    wheel = tube([(-0.11, 0, radius), (0.11, 0, radius)], radius, 12)
    return [wheel.moved((side * (width / 2 - 0.1), y, 0)) for side in (-1, 1) for y in axles]


def cycle(rng: Generator) -> Mesh:
    """A bicycle, or now and then a scooter or motorcycle."""
    motorised = rng.random() < 0.25
    angles = np.linspace(0, math.tau, 13)
    rim = np.column_stack([0 * angles, np.cos(angles), 1 + np.sin(angles)]) * 0.32
    wheel = tube(rim, 0.07 if motorised else 0.03, 4)
    joints = [(-0.55, 0.33), (-0.38, 0.9), (0.08, 0.3), (0.55, 0.33), (0.22, 0.85), (-0.38, 0.9)]
    parts = [
        wheel.moved((0, -0.55, 0.03)),
        wheel.moved((0, 0.55, 0.03)),
        tube([(0, y, z) for y, z in joints], 0.03, 4),
        box((0.58, 0.04, 0.04), (0, -0.36, 1)),
        box((0.15, 0.26, 0.06), (0, 0.24, 0.88)),
    ]
    if motorised:
        parts += [cushion((0.42, 1.3, 0.55), (0, 0.15, 0.3))]
        parts += [cushion((0.4, 0.25, 0.6), (0, -0.45, 0.5))]
    return union(*parts)


def cyclist(rng: Generator) -> Mesh:
    whole = union(cycle(rng), rider(rng).moved((0, 0.22, 0.98)))
    return whole.scaled(rng.uniform(0.9, 1.05)).standing()
