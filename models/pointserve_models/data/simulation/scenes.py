"""Whole scenes, made up: what a camera or a LiDAR returns, or a complete scan of a room."""

import numpy as np
from numpy.random import Generator

from pointserve.arrays import Doubles, Floats
from pointserve.geometry.thinning import to_unit_sphere
from pointserve.jit import kernel
from pointserve_models.data.dataset import Shape
from pointserve_models.data.simulation import sensor

_RAYS = 3500
_FEWEST_RETURNS = 300
_VAST = 1000.0


def scene(furniture: list[Shape], rng: Generator) -> Floats:
    """Any kind of scene, with +z up."""
    kind = rng.choice(5, p=[0.13, 0.3, 0.22, 0.22, 0.13])
    points = (_tabletop, _interior, _sweep, _yard)[kind](rng) if kind < 4 else np.empty((0, 3))
    return to_unit_sphere(points if len(points) > _FEWEST_RETURNS else _room(furniture, rng))[0]


def _tabletop(rng: Generator) -> Doubles:
    """The sensor is at the origin, in these scenes, and one unit above the supporting surface."""
    pitch = rng.uniform(0.3, 1.1)
    ahead = 1 / np.tan(pitch)
    solids = [[[ahead, 0, -1.02, *rng.uniform(0.5, 2, 2), 0.02, rng.normal(0, 0.4), 0]]]
    solids += [_things(rng, rng.integers(1, 10), (ahead, 0), 0.35, (0.05, 0.22), (0.05, 0.3))]
    if rng.random() < 0.5:
        solids += [[_floor(rng.uniform(-2.5, -1.5))], _walls(rng, ahead + 2, 3)]
        solids += [_things(rng, rng.integers(6), (ahead + 2.5, 0), 1, (0.1, 0.6), (0.2, 0.8))]
    return _capture(_camera_rays(pitch, rng), solids, rng.uniform(3, 9), rng)


def _interior(rng: Generator) -> Doubles:
    ahead = rng.uniform(1.5, 7)
    solids = [[_floor(-1)], _walls(rng, ahead, rng.uniform(0.6, 3))]
    solids += [[_floor(rng.uniform(0.5, 2))]] if rng.random() < 0.5 else []
    if rng.random() < 0.6:
        solids += [_things(rng, rng.integers(2, 14), (2.7, 0), 0.9, (0.1, 0.5), (0.2, 0.8))]
    else:
        # Furniture and shelves along the far wall.
        furniture = np.array(_things(rng, 16, (ahead - 0.3, 0), (0.3, 1), (0.04, 0.4), (0.1, 0.6)))
        furniture[6:, 2] += rng.uniform(0, 1.2, 10)
        furniture[6:, 5] *= 0.3
        solids += [furniture.tolist()]
    return _capture(_camera_rays(rng.uniform(-0.1, 0.6), rng), solids, rng.uniform(3, 8), rng)


def _sweep(rng: Generator) -> Doubles:
    size, length = np.exp(rng.uniform(1, 3.2)), rng.uniform(1, 4)
    lowest, highest = rng.uniform(-0.6, -0.2), rng.uniform(0.03, 0.4)
    rings = np.linspace(lowest, highest, rng.choice([16, 32, 64, 128]))
    # A dense sweep is thinned most near the sensor, which leaves more of its level rays.
    weights = (np.abs(rings) + 0.03) ** -rng.uniform(0, 1.2)
    rises = np.tan(rng.choice(rings, _RAYS, p=weights / weights.sum()))
    headings = rng.uniform(-np.pi, np.pi, _RAYS) * min(1, rng.uniform(0.3, 2.5))
    rays = np.column_stack([np.cos(headings), np.sin(headings), rises])
    street, heights = (size * length, size), (0.4, size * rng.uniform(0.15, 0.5))
    solids = [[_floor(-1)], _walls(rng, 3 * size, size) if rng.random() < 0.5 else []]
    solids += [_things(rng, rng.integers(5, 30), (0, 0), street, (0.1, size / 4), heights)]
    points = _capture(rays, solids, size * rng.uniform(2, 10), rng)
    # Foliage returns rays from any depth, and no ground is quite flat.
    leafy = (points[:, 2] > -0.9) & (
        np.sin(points[:, :2] @ rng.normal(0, 2 / size, 2)) > rng.normal()
    )
    points[leafy] *= 1 + rng.exponential(rng.uniform(0, 0.3), (leafy.sum(), 1))
    points[:, 2] += (
        rng.normal(0, 0.03) * size * np.sin(points[:, :2] @ rng.normal(0, 0.5 / size, 2))
    )
    points[:, 1] *= min(1, rng.uniform(0.2, 1.6))  # A street reaches farther than it is wide.
    return points


def _yard(rng: Generator) -> Doubles:
    """A sweep among buildings and trees, as evening out leaves one too dense to cast ray by ray."""
    ground = rng.normal(0, rng.uniform(0.6, 1.2, 2), (rng.integers(200, 1000), 2))
    pieces = [np.pad(ground[np.hypot(*ground.T) > 0.3], [(0, 0), (0, 1)])]
    open_side, turn = rng.uniform(0.3, 2), rng.uniform(0, np.pi)
    for distance in 0.5 + rng.exponential(rng.uniform(1.5, 3.5), rng.integers(40, 110)):
        bearing = rng.normal(0, open_side + 3 / distance**2)
        heading = turn + rng.integers(2) * np.pi / 2 + rng.normal(0, 0.1)
        length, depth = rng.exponential(0.6), rng.choice([0.01, rng.exponential(0.3)])
        height = rng.uniform(0.2, 1) * (0.35 + 0.15 * distance)
        count = int(400 * (length + 0.2) * height / (1 + 0.6 * distance**1.7)) + 2
        box = rng.uniform([-0.5, -0.5, 0], [0.5, 0.5, 1], (count, 3)) * [length, depth, height]
        middle = distance * np.exp(1j * bearing)
        place = middle + (box[:, 0] + 1j * box[:, 1]) * np.exp(1j * heading)
        pieces.append(np.column_stack([place.real, place.imag, box[:, 2]]))
    points = np.concatenate(pieces)
    return np.asarray(rng.normal(points, 0.02 * rng.random()))


def _floor(height: float) -> list[float]:
    """A solid is its centre, its half sizes, its heading, and whether it is round or a box."""
    return [0, 0, height, _VAST, _VAST, 1e-3, 0, 0]


def _walls(rng: Generator, ahead: float, aside: float) -> list[list[float]]:
    turn = rng.normal(0, 0.4)
    walls = []
    for quarter, distance in enumerate(rng.uniform(0.6, 1.4, 4) * [ahead, aside, ahead, aside]):
        heading = turn + quarter * np.pi / 2
        x, y = distance * np.cos(heading), distance * np.sin(heading)
        if rng.random() < 0.7:
            walls.append([x, y, 0, 1e-3, ahead * rng.uniform(0.4, 3), 1 + aside, heading, 0])
    return walls


def _things(
    rng: Generator,
    count: int | np.integer,
    around: tuple[float, float],
    spread: float | tuple[float, float],
    widths: tuple[float, float],
    heights: tuple[float, float],
) -> list[list[float]]:
    places, tall = rng.normal(around, spread, (count, 2)), rng.uniform(*heights, count)
    rest = [rng.uniform(*widths, (count, 2)), tall, rng.uniform(0, np.pi, count)]
    things: list[list[float]] = np.column_stack(
        [places, tall - 1, *rest, rng.random(count) < 0.5]
    ).tolist()
    return things


def _camera_rays(pitch: float, rng: Generator) -> Doubles:
    image = rng.uniform(-1, 1, (_RAYS, 2)) * [1, 0.75] * rng.uniform(0.3, 0.9)
    frame = sensor.camera_frame(np.array([-np.cos(pitch), 0, np.sin(pitch)]))
    return np.asarray(np.column_stack([image, np.ones(_RAYS)]) @ frame)


def _capture(
    rays: Doubles, solids: list[list[list[float]]], reach: float, rng: Generator
) -> Doubles:
    rows = np.array([solid for group in solids for solid in group], np.float64)
    ranges, hits = _cast(rays, rows)
    # Dark, shiny and featureless patches return nothing.
    patches = np.sin(rays @ rng.normal(0, 7, (3, 3)) + rng.uniform(0, 6, 3)).sum(axis=1)
    patchiness = np.where(rng.random(len(rows)) < 0.3, rng.uniform(-1, 2, len(rows)), 3)
    kept = (ranges < reach) & (patches < patchiness[hits])
    ranges = ranges[kept]
    error = rng.standard_normal(len(ranges)) * ranges**2 / reach * rng.uniform(0, 0.02)
    return np.asarray(rays[kept] * (ranges + error)[:, None])


@kernel
def _cast(rays: Doubles, solids: Doubles) -> tuple[Doubles, np.typing.NDArray[np.int64]]:
    """How far along each ray from the origin the first solid is, and which one."""
    ranges, hits = np.full(len(rays), np.inf), np.zeros(len(rays), np.int64)
    for s in range(len(solids)):
        x, y, z, a, b, c, heading, is_round = solids[s]
        cos, sin = np.cos(heading), np.sin(heading)
        # In the solid's own frame it is the unit cube or sphere.
        start = -(cos * x + sin * y) / a, -(cos * y - sin * x) / b, -z / c
        for i in range(len(rays)):
            u, v, w = rays[i, 0], rays[i, 1], rays[i, 2]
            step = (cos * u + sin * v) / a, (cos * v - sin * u) / b, w / c
            enter, leave, squared, along, outside = -np.inf, np.inf, 0.0, 0.0, -1.0
            for axis in range(3):
                middle, half = -start[axis] / step[axis], abs(1 / step[axis])
                enter, leave = max(enter, middle - half), min(leave, middle + half)
                squared += step[axis] ** 2
                along += start[axis] * step[axis]
                outside += start[axis] ** 2
            if is_round and enter < leave:
                enter = (-along - np.sqrt(along**2 - squared * outside)) / squared
            if 0.3 < enter < min(leave, ranges[i]):
                ranges[i], hits[i] = enter, s
    return ranges, hits


def _room(furniture: list[Shape], rng: Generator) -> Doubles:
    half = np.array([1, rng.uniform(0.4, 1), rng.uniform(0.15, 0.6)])
    pieces = [rng.uniform(-1, 1, (1500, 3)) * half * [1, 1, 0]]
    for axis, side in [(0, -1), (1, -1), (1, 1), (0, 1)][: rng.choice([0, 0, 1, 2, 3, 4])]:
        wall = rng.uniform([-1, -1, 0], [1, 1, 2], (int(1500 * half[2]), 3)) * half
        wall[:, axis] = side * half[axis]
        pieces.append(wall)
    largest = rng.uniform(0.12, 0.45)
    for index in rng.integers(len(furniture), size=rng.integers(2, 12)):
        size, points = largest * rng.uniform(0.4, 1), furniture[index].points
        points = points[rng.integers(len(points), size=int(2500 * size**2) + 20)]
        piece = size * points @ sensor.camera_frame(sensor.direction(rng, 0, 0))[[0, 2, 1]]
        piece[:, 2] -= piece[:, 2].min()
        pieces.append(piece + rng.uniform(-0.8, 0.8, 3) * half * [1, 1, 0])
    return np.concatenate(pieces)
