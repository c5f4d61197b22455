"""Things that are found on tables, at their real sizes, standing on the origin."""

import math
from functools import lru_cache

import numpy as np
from numpy.random import Generator

from pointserve.arrays import Doubles
from pointserve_models.data.simulation.chance import log_uniform, pick
from pointserve_models.data.simulation.meshes import Meshes
from pointserve_models.data.simulation.oddments import oddment
from pointserve_models.data.simulation.solids import (
    Mesh,
    box,
    ellipsoid,
    lathe,
    tube,
    turn,
    union,
)

CLASSES = ("box", "can", "cup", "bowl", "bottle", "ball", "object")

# A scan's class, by how its name ends. None leaves out a scan that is shaped like a class which
# it is not of.
_ENDINGS = {
    ("meat_can", "orange", "peach", "plum", "marbles", "dice", "blocks", "sponge", "test"): None,
    ("box", "block", "brick", "cube"): "box",
    ("can",): "can",
    ("cups", "cup", "mug"): "cup",
    ("bowl",): "bowl",
    ("bottle", "cleanser"): "bottle",
    ("ball",): "ball",
}
_SCANNED_SHARE = {"object": 0.4, "bottle": 0.2}


def household_thing(label: str, meshes: Meshes, rng: Generator) -> Mesh:
    scans = [path for path in meshes.paths("household") if _class_of(path.stem) == label]
    if not scans or rng.random() > _SCANNED_SHARE.get(label, 0.1):
        return _MAKERS[label](rng).standing()
    scan = _squared(meshes.read(pick(scans, rng)))
    if label != "object":
        return scan.scaled(rng.uniform(0.9, 1.25))
    length = np.clip(scan.size.max() * log_uniform(0.7, 1.7, rng), 0.06, 0.35)
    return scan.scaled(length / scan.size.max() * rng.uniform(0.8, 1.25, 3))


@lru_cache(256)
def _class_of(name: str) -> str | None:
    return next((label for ends, label in _ENDINGS.items() if name.endswith(ends)), "object")


@lru_cache(256)
def _squared(scan: Mesh) -> Mesh:
    """Turned to fill its bounds best."""
    turns = (scan.turned(turn(math.radians(degrees))) for degrees in range(90))
    return min(turns, key=lambda mesh: float(mesh.size.prod())).standing()


def _carton(rng: Generator) -> Mesh:
    """With x the longest or middle side and y the shortest, as a cereal box stands."""
    smallest, largest = pick(
        [
            ((0.16, 0.045, 0.23), (0.24, 0.09, 0.33)),  # cereal
            ((0.1, 0.012, 0.16), (0.21, 0.05, 0.29)),  # books
            ((0.05, 0.025, 0.07), (0.14, 0.08, 0.2)),  # groceries
            ((0.05, 0.035, 0.15), (0.1, 0.08, 0.3)),  # long
            ((0.1, 0.08, 0.12), (0.25, 0.18, 0.35)),  # parcels
            ((0.05, 0.006, 0.09), (0.16, 0.016, 0.22)),  # thin
        ],
        rng,
        [0.19, 0.2, 0.35, 0.12, 0.08, 0.06],
    )
    return box(rng.uniform(smallest, largest))


def _can(rng: Generator) -> Mesh:
    if rng.random() < 0.45:
        radius, height = rng.uniform((0.029, 0.11), (0.034, pick([0.125, 0.17], rng, [3, 1])))
        neck, shoulder = 0.82, 0.013
    else:
        radius = rng.uniform(0.026, 0.06)
        height, neck, shoulder = min(radius * log_uniform(0.9, 6.5, rng), 0.26), 1, 0.002
    side = [(radius * neck, 0), (radius, shoulder / 2), (radius, height - shoulder)]
    lid = radius * neck - 0.002, height - rng.uniform(0, 0.005)
    return lathe([(0, 0), *side, (radius * neck, height), lid, (0, lid[1])], 24)


def _vessel(radii: Doubles, heights: Doubles, wall: float, filled: float = 0) -> Mesh:
    outside = np.column_stack([radii, heights])
    inside = np.column_stack([radii - wall, heights.clip(max(wall, filled * heights[-1]))])
    return lathe([(0, 0), *outside, *inside[::-1], (0, inside[0, 1])], 24)


def _cup(rng: Generator) -> Mesh:
    mug = rng.random() < 0.65
    radius = rng.uniform(0.036, 0.052) if mug else rng.uniform(0.03, 0.048)
    height = radius * (rng.uniform(1.7, 2.9) if mug else rng.uniform(2, 3.5))
    foot = pick([1, rng.uniform(0.6, 1)], rng) if mug else rng.uniform(0.6, 0.9)
    up = np.linspace(0, 1, 6)
    radii = radius * (1 - (1 - foot) * (1 - up) ** pick([1, rng.uniform(1, 4)], rng))
    filled = rng.uniform(0.3, 0.7) if rng.random() < 0.1 else 0
    cup = _vessel(radii, up * height, rng.uniform(0.002, 0.006), filled)
    if not mug:
        return cup
    arc = np.linspace(0, math.pi, 8)
    heights = 0.53 + rng.uniform(0.25, 0.35) * np.cos(arc)
    out = np.interp(heights, up, radii) - 0.002 + rng.uniform(0.022, 0.038) * np.sin(arc) ** 0.7
    handle = tube(np.column_stack([0 * arc, out, heights * height]), rng.uniform(0.004, 0.008))
    return union(cup, handle)


def _bowl(rng: Generator) -> Mesh:
    radius = log_uniform(0.055, 0.13, rng) if rng.random() < 0.5 else rng.uniform(0.065, 0.095)
    height, foot = radius * rng.uniform(0.45, 1.05), rng.uniform(0.3, 0.65)
    up = np.linspace(0, 1, 7) ** 1.5
    radii = radius * (1 - (1 - foot) * (1 - up) ** rng.uniform(1, 2.8))
    radii[-1] += pick([0, rng.uniform(0, 0.012)], rng)
    return _vessel(radii, up * height, rng.uniform(0.003, 0.007))


def _bottle(rng: Generator) -> Mesh:
    radius, neck = rng.uniform(0.025, 0.05), rng.uniform(0.011, 0.018)
    height = min(radius * rng.uniform(4.5, 8.5), 0.34)
    shoulder = rng.uniform(0.5, 0.78)
    collar = min(shoulder + rng.uniform(0.08, 0.35), 0.93)
    body = [(0.85, 0), (1, 0.03), (1, 0.2), (pick([1, 0.88], rng), 0.35), (1, shoulder)]
    body += [(0.82, (shoulder + collar) / 2)]
    top = [(neck, collar * height), (neck * 1.1, height), (0, height)]
    profile = [(0, 0), *((r * radius, z * height) for r, z in body), *top]
    if rng.random() < 0.3:
        return lathe(profile, 20, rng.uniform(0, 0.4)).scaled((1.15, rng.uniform(0.55, 0.9), 1))
    return lathe(profile, 20)


def _ball(rng: Generator) -> Mesh:
    return ellipsoid(log_uniform(0.02, 0.115, rng), sides=24)


_MAKERS = {
    "box": _carton,
    "can": _can,
    "cup": _cup,
    "bowl": _bowl,
    "bottle": _bottle,
    "ball": _ball,
    "object": oddment,
}


def resting_pose(label: str, mesh: Mesh, rng: Generator) -> Doubles:
    """A rotation from upright, before any heading."""
    on_back, on_side, upside_down = (
        turn(math.pi / 2, "x"),
        turn(math.pi / 2, "y"),
        turn(math.pi, "x"),
    )
    odds = {
        "box": (0.45, 0.37, 0.18, 0) if mesh.size[1] > 0.02 else (0.08, 0.88, 0.04, 0),
        "can": (0.82, 0.18, 0, 0),
        "cup": (0.88, 0, 0.07, 0.05),
        "bowl": (0.96, 0, 0, 0.04),
        "bottle": (0.8, 0.2, 0, 0),
    }.get(label, (1, 0, 0, 0))
    return pick([np.eye(3), on_back, on_side, upside_down], rng, odds)
