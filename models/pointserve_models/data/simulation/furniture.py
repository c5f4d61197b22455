"""Furniture at real sizes, standing on the origin with its back to +y."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from pointserve.arrays import Doubles
from pointserve_models.data.simulation.chance import pick
from pointserve_models.data.simulation.meshes import Meshes
from pointserve_models.data.simulation.oddments import monitor
from pointserve_models.data.simulation.solids import (
    Mesh,
    box,
    cushion,
    cylinder,
    lathe,
    legs,
    turn,
    union,
)
from pointserve_models.data.simulation.stage import Stage, Thing, put


def table(size: Doubles, rng: Generator, *, oval: bool = False) -> Mesh:
    width, depth, height = size
    thickness = rng.uniform(0.018, 0.06)
    under = height - thickness
    if oval:
        top = cylinder(0.5, 1, 40).scaled((width, depth, thickness)).moved((0, 0, under))
        return union(top, cylinder(0.045, under, 8), cylinder(min(width, depth) * 0.28, 0.03))
    top, inset = box((width, depth, thickness), (0, 0, under)), rng.uniform(0, 0.15)
    apron = box((width - inset - 0.02, depth - inset - 0.02, 0.07), (0, 0, under - 0.07))
    frame = legs(width - inset, depth - inset, under, rng.uniform(0.03, 0.07))
    return union(top, *frame, *([apron] if rng.random() < 0.5 else []))


def _desk(size: Doubles, rng: Generator) -> Mesh:
    width, depth, height = size
    parts = [box((width, depth, 0.03), (0, 0, height - 0.03))]
    for side in (-1, 1):
        pedestal = pick([0.03, 0.4], rng, [2, 1])
        parts.append(
            box((pedestal, depth * 0.9, height - 0.03), (side * (width - pedestal) / 2, 0, 0))
        )
    return union(*parts, box((width, 0.02, 0.4), (0, depth * 0.4, height - 0.43)))


def _chair(size: Doubles, rng: Generator) -> Mesh:
    seat = cushion((0.47, 0.47, rng.uniform(0.04, 0.1)), (0, 0, 0.41))
    gap = rng.uniform(0, 0.22)
    back = cushion((0.45, 0.06, size[2] - 0.45 - gap), (0, 0, gap))
    back = union(back, *(box((0.03, 0.03, 0.3), (x, 0, 0)) for x in (-0.17, 0.17)))
    parts = [seat, back.turned(turn(-rng.uniform(0, 0.2), "x")).moved((0, 0.22, 0.45))]
    if rng.random() < 0.5:
        parts += legs(0.44, 0.46, 0.43, rng.uniform(0.02, 0.045))
    else:
        spoke = box((0.04, 0.3, 0.08), (0, 0.15, 0))
        parts += [
            cylinder(0.03, 0.42, 6),
            *(spoke.turned(turn(n * math.tau / 5)) for n in range(5)),
        ]
    if rng.random() < 0.5:
        arm = union(box((0.05, 0.3, 0.03), (0, 0, 0.65)), box((0.03, 0.04, 0.22), (0, 0.05, 0.44)))
        parts += [arm.moved((x, 0.02, 0)) for x in (-0.26, 0.26)]
    return union(*parts).standing()


def _sofa(size: Doubles, rng: Generator) -> Mesh:
    width, depth, height = size[0], min(size[1], 1), size[2]
    arm, seats = rng.uniform(0.12, 0.28), max(2, int(width / 0.75))
    parts = [box((width - 0.1, depth - 0.1, 0.27), (0, 0, 0.04))]
    parts += [cushion((width, 0.2, height - 0.1), (0, depth / 2 - 0.1, 0))]
    side = cushion((arm, depth, rng.uniform(0.55, 0.7)))
    parts += [side.moved((x * (width - arm) / 2, 0, 0)) for x in (-1, 1)]
    each = (width - 1.6 * arm) / seats
    for x in (np.arange(seats) - (seats - 1) / 2) * each:
        parts.append(cushion((each, depth - 0.15, 0.2), (x, -0.08, 0.27)))
        parts.append(cushion((each, 0.25, height - 0.4), (x, depth / 2 - 0.25, 0.4)))
    return union(*parts)


def _bed(size: Doubles, rng: Generator) -> Mesh:
    (width, length, height), top = size, rng.uniform(0.42, 0.7)
    parts = [box((width, 0.06, height), (0, length / 2 - 0.03, 0))]
    parts += [box((width - 0.08, length - 0.08, top - 0.2))]
    parts += [cushion((width, length, 0.35), (0, 0, top - 0.35))]
    for x in [0] if width < 1.3 else [-width / 4, width / 4]:
        pillow = cushion((0.62, 0.42, 0.15)).turned(turn(rng.uniform(0, 0.8), "x"))
        parts.append(pillow.moved((x, length / 2 - 0.3, top)))
    return union(*parts)


def _cupboard(size: Doubles, rng: Generator) -> Mesh:
    width, depth, height = size
    doors = max(1, round(width / rng.uniform(0.4, 0.7)))
    door = box((width / doors - 0.015, 0.02, height - 0.1), (0, 0.01 - depth / 2, 0.08))
    fronts = [door.moved(((n + 0.5) * width / doors - width / 2, 0, 0)) for n in range(doors)]
    return union(box((width, depth - 0.02, height), (0, 0.01, 0)), *fronts)


def _bookcase(size: Doubles, rng: Generator) -> Mesh:
    """With its books and files, which count as part of it."""
    width, depth, height = size
    levels = np.linspace(0.05, height - 0.025, round(height / rng.uniform(0.3, 0.42)) + 1)
    parts = [box((width, depth, 0.025), (0, 0, z)) for z in levels]
    parts += [box((0.025, depth, height), (x * (width - 0.025) / 2, 0, 0)) for x in (-1, 1)]
    parts += [box((width, 0.01, height), (0, depth / 2 - 0.005, 0))] * (rng.random() < 0.75)
    fullness = rng.uniform(0.2, 1)
    for z in levels[:-1]:
        edges = np.sort(rng.uniform(-width / 2, width / 2, int(width * 8)))
        for left, right in pairwise(edges):
            if rng.random() < fullness:
                deep, tall = rng.uniform(0.5, 0.92, 2) * (depth, levels[1] - levels[0])
                parts.append(box((right - left, deep, tall), ((left + right) / 2, 0, z)))
    return union(*parts)


def _toilet(size: Doubles, rng: Generator) -> Mesh:
    pan = cylinder(0.13, 0.42, 12, 1.5).scaled((1, 1.3, 1))
    return union(pan, cushion((0.42, 0.2, 0.45), (0, 0.32, 0.35))).resized(size)


def _bathtub(size: Doubles, rng: Generator) -> Mesh:
    profile = [(1, 0), (1, 1), (0.87, 1), (0.7, 0.2), (0, 0.2)]
    return lathe(profile, 16, rng.uniform(0.4, 0.9)).resized(size)


@dataclass(frozen=True)
class _Kind:
    label: str
    make: Callable[[Doubles, Generator], Mesh]
    smallest: tuple[float, float, float]
    largest: tuple[float, float, float]
    folder: str = ""
    faces_x: bool = False
    """ModelNet turns some classes to face -x, and the rest to face -y."""


_KINDS = {
    "chair": _Kind("chair", _chair, (0.42, 0.45, 0.76), (0.75, 0.75, 1.1), "chair"),
    "table": _Kind("table", table, (0.8, 0.7, 0.7), (2.2, 1.15, 0.78), "table", True),
    "long table": _Kind("table", table, (2, 0.9, 0.72), (4, 1.5, 0.77), "table", True),
    "low table": _Kind("table", table, (0.5, 0.45, 0.36), (1.3, 0.75, 0.55), "table", True),
    "desk": _Kind("table", _desk, (1.1, 0.55, 0.71), (2, 0.85, 0.78), "desk", True),
    "sofa": _Kind("sofa", _sofa, (1.4, 0.8, 0.72), (2.7, 1.6, 1), "sofa", True),
    "bed": _Kind("bed", _bed, (0.95, 1.95, 0.75), (1.9, 2.2, 1.3), "bed"),
    "dresser": _Kind("cabinet", _cupboard, (0.45, 0.4, 0.7), (1.7, 0.6, 1.4), "dresser", True),
    "night stand": _Kind("cabinet", _cupboard, (0.38, 0.35, 0.48), (0.6, 0.5, 0.7), "night_stand"),
    "wardrobe": _Kind("cabinet", _cupboard, (0.6, 0.4, 1.6), (2.2, 0.65, 2.2)),
    "wall cupboard": _Kind("cabinet", _cupboard, (0.8, 0.3, 0.45), (2.4, 0.38, 0.8)),
    "bookcase": _Kind("cabinet", _bookcase, (0.6, 0.26, 0.8), (2, 0.45, 2.2)),
    "monitor": _Kind(
        "object", lambda _, rng: monitor(rng), (0.4, 0.15, 0.35), (0.7, 0.3, 0.55), "monitor", True
    ),
    "toilet": _Kind("object", _toilet, (0.38, 0.62, 0.68), (0.48, 0.75, 0.82), "toilet"),
    "bathtub": _Kind("object", _bathtub, (1.5, 0.7, 0.5), (1.8, 0.9, 0.62), "bathtub", True),
}
_MODELLED_SHARE = 0.65


def furniture(name: str, meshes: Meshes, rng: Generator) -> Thing:
    kind = _KINDS[name]
    size = rng.uniform(kind.smallest, kind.largest)
    paths = meshes.paths(kind.folder)
    if paths and rng.random() < _MODELLED_SHARE:
        model = meshes.read(pick(paths, rng))
        if kind.label != "table" or _has_level_top(model):
            model = model.turned(turn(math.pi / 2)) if kind.faces_x else model
            size = (model.size * size[2] / model.size[2]).clip(kind.smallest, kind.largest)
            return put(model.resized(size), kind.label)
    return put(kind.make(size, rng).standing(), kind.label)


@lru_cache(256)
def _has_level_top(model: Mesh) -> bool:
    """False for a corner desk or one with shelves, whose height is not its working height."""
    spots = [(x, y, 1.1) for x in (-0.3, 0, 0.3) for y in (-0.3, 0, 0.3)]
    drops = Stage([put(model.resized(1), "table")]).cast(spots, (0, 0, -1)).distances
    return bool((drops < 0.12).all())
