"""A furnished room with people in it: one depth frame, a LiDAR's sweep or a whole scan."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from pointserve.arrays import Doubles
from pointserve_models.data.simulation import lidar
from pointserve_models.data.simulation.arrangements import Arranger, Group
from pointserve_models.data.simulation.chance import log_uniform, pick
from pointserve_models.data.simulation.depth_camera import Camera, Flaws, photograph
from pointserve_models.data.simulation.interior import Interior
from pointserve_models.data.simulation.meshes import Meshes
from pointserve_models.data.simulation.solids import turn
from pointserve_models.data.simulation.stage import SURFACES, Capture, Stage

CLASSES = (
    *("support", "wall", "ceiling"),
    *("table", "chair", "sofa", "bed", "cabinet", "person", "object"),
)
_MOST_POINTS = 60_000
_FEWEST_POINTS = 3000
_OPEN_SHARE = 0.15


@dataclass(frozen=True)
class _Use:
    odds: float
    widths: tuple[float, float]
    depths: tuple[float, float]
    contents: dict[str, float]
    """How many of each group there are in 20 square metres, the most important first."""


_STORAGE = {"bookcase": 0.7, "dresser": 0.7, "wardrobe": 0.4, "wall cupboard": 0.15}
_USES = {
    "office": _Use(
        3, (2.5, 9), (3, 9), {"workplace": 2.5, "island": 0.5, **_STORAGE, "chair": 0.7}
    ),
    "living": _Use(3, (3, 7), (3.5, 8), {"lounge": 1.7, "dining": 0.3, **_STORAGE, "chair": 1}),
    "bedroom": _Use(2.3, (3, 5), (3.3, 6), {"bedside": 2, "workplace": 0.5, **_STORAGE}),
    "dining": _Use(2, (3, 8), (3, 10), {"dining": 1.4, "kitchen": 0.9, "dresser": 0.6}),
    "meeting": _Use(1.2, (4, 7), (5, 10), {"meeting": 0.8, "row": 0.4, "dresser": 0.4}),
    "bathroom": _Use(0.3, (2, 3), (2, 4), {"bathtub": 3, "toilet": 3, "dresser": 3}),
    "corridor": _Use(1, (1.6, 3), (6, 14), {"row": 0.3, "dresser": 0.3, "bookcase": 0.2}),
    "hall": _Use(1, (7, 14), (7, 14), {"audience": 0.2, "dining": 0.3, "lounge": 0.15}),
    "bare": _Use(0.8, (2, 10), (2.5, 10), {"chair": 0.3, "table": 0.2, "stack": 0.5}),
    "store": _Use(0.8, (4, 10), (4, 12), {"stack": 1.5, "bookcase": 0.7, "chair": 0.3}),
}
_FREE_STANDING = {"island", "dining", "meeting", "audience", "chair", "table", "stack"}


def room(meshes: Meshes, rng: Generator) -> Capture:
    sensor = pick([_depth_frame, _whole_scan, _sweep], rng, [0.6, 0.2, 0.2])
    while True:
        use = pick(list(_USES.values()), rng, [use.odds for use in _USES.values()])
        width, depth = log_uniform(*use.widths, rng), log_uniform(*use.depths, rng)
        height = rng.uniform(2.35, 2.8 + min(width, depth) / 8)
        interior = Interior(width, depth, height, rng)
        if sensor is not _whole_scan and rng.random() < _OPEN_SHARE:
            interior.open_up()
        origin = interior.viewpoint(rng.uniform(0.4, 1.8), 1.1)
        _furnish(interior, use, meshes, rng)
        capture = sensor(interior, origin, rng)
        if len(capture.points) >= _FEWEST_POINTS:
            return capture.seen_from(origin)


def _furnish(interior: Interior, use: _Use, meshes: Meshes, rng: Generator) -> None:
    people = pick(range(7), rng, [4, 1.5, 2, 2, 1.7, 1.5, 1.2])
    sitters = int(rng.binomial(people, 0.25))
    arranger = Arranger(meshes, sitters, rng)
    makers: dict[str, Callable[[], Group]] = {
        "workplace": arranger.workplace,
        "island": arranger.workplace,
        "lounge": arranger.lounge,
        "bedside": arranger.bedside,
        "dining": arranger.dining,
        "meeting": lambda: arranger.dining("long table"),
        "kitchen": arranger.kitchen,
        "row": arranger.row_of_chairs,
        "audience": lambda: arranger.row_of_chairs(int(rng.integers(2, 4))),
        "wall cupboard": arranger.wall_cupboard,
        "object": arranger.floor_object,
        "stack": arranger.stack,
    }
    area = min(float(interior.size[:2].prod()), 90) / 20
    for name, density in {**use.contents, "object": rng.uniform(0, 3)}.items():
        for _ in range(int(density * area * rng.uniform(0.7, 1.4) + rng.random())):
            group = makers[name]() if name in makers else arranger.piece(name)
            if name in _FREE_STANDING or (name in ("lounge", "object") and rng.random() < 0.3):
                interior.anywhere(group, square=name not in ("chair", "object"))
            else:
                interior.against_wall(group)
    standing = people - sitters
    for _ in range(8):
        if standing:
            count = pick([standing, int(rng.integers(1, standing + 1))], rng)
            group = arranger.company(count)
            by_wall = rng.random() < 0.2 and interior.against_wall(group)
            standing -= count * (by_wall or interior.anywhere(group, square=False))


def _depth_frame(interior: Interior, origin: Doubles, rng: Generator) -> Capture:
    sights = [thing for thing in interior.things if thing.label not in SURFACES]
    odds = [
        {"person": 4, "bed": 5, "sofa": 5, "object": 0.1}.get(thing.label, 1) for thing in sights
    ]
    target = pick(sights, rng, odds).box.centre if sights and rng.random() < 0.8 else (0, 0, 0.9)
    x, y, z = target - origin
    heading = math.atan2(y, x) + rng.normal(0, 0.2)
    pitch = np.clip(0.7 * math.atan2(-z, math.hypot(x, y)) + rng.normal(0, 0.1), -0.2, 0.7)
    field, width = math.radians(rng.triangular(55, 60, 95)), int(rng.integers(160, 201))
    camera = Camera(origin, heading, pitch, field, width, rng.normal(0, 0.03))
    # These pixels are coarser than a tabletop's, and a camera made for rooms errs less far away.
    flaws = Flaws.random(rng)
    flaws = replace(
        flaws, jitter=flaws.jitter * 0.7, smoothing=flaws.smoothing / 2, blotches=flaws.blotches / 2
    )
    if rng.random() < 0.25:
        # As after a program has filled in the holes.
        flaws = replace(flaws, grazing=0, baseline=0, holes=0, textureless=0, flying=0.35)
    return photograph(Stage(interior.things), camera, flaws, rng.uniform(5, 9), rng)


def _sweep(interior: Interior, origin: Doubles, rng: Generator) -> Capture:
    rays = pick([lidar.spinning, lidar.dome], rng, [0.6, 0.4])(_MOST_POINTS, rng)
    rays = rays @ turn(rng.uniform(0, math.tau))
    return lidar.sweep(Stage(interior.things), origin, rays, 30, rng, log_uniform(0.002, 0.02, rng))


def _whole_scan(interior: Interior, origin: Doubles, rng: Generator) -> Capture:
    stage, noise = Stage(interior.things), log_uniform(0.002, 0.012, rng)
    stations = [interior.viewpoint(rng.uniform(0.9, 1.9), 0.3) for _ in range(rng.integers(3, 6))]
    sweeps = [
        lidar.sweep(stage, station, lidar.dome(30_000, rng), 30, rng, noise)
        for station in [origin, *stations]
    ]
    points = np.concatenate([sweep.points for sweep in sweeps])
    scan = Capture(points, np.concatenate([sweep.owners for sweep in sweeps]), interior.things)
    top = interior.size[2] + (0.1 if rng.random() < 0.65 else -rng.uniform(0.1, 0.6))
    inside = (np.abs(points[:, :2]) < interior.size[:2] / 2 + 0.2).all(axis=1)
    scan = scan.subset(inside & (points[:, 2] < top))
    cells = np.floor(scan.points / rng.uniform(0.025, 0.04)).astype(np.int64)
    _, firsts = np.unique(cells @ (1 << 40, 1 << 20, 1), return_index=True)
    return scan.subset(rng.permutation(firsts)[:_MOST_POINTS])
