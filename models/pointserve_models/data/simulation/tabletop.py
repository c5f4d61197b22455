"""Things on a table, on a shelf, in a bin or on the floor, seen by a depth camera."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.random import Generator

from pointserve_models.data.simulation import household
from pointserve_models.data.simulation.chance import log_uniform, pick
from pointserve_models.data.simulation.clutter import Clutter
from pointserve_models.data.simulation.depth_camera import Camera, Flaws, photograph
from pointserve_models.data.simulation.floor_plan import FloorPlan, footprint
from pointserve_models.data.simulation.furniture import furniture, table
from pointserve_models.data.simulation.heap import Heap
from pointserve_models.data.simulation.meshes import Meshes
from pointserve_models.data.simulation.people import standing_person
from pointserve_models.data.simulation.solids import Mesh, box, sheet, turn, union
from pointserve_models.data.simulation.stage import NOTHING, Capture, Stage, Thing, put

CLASSES = ("support", "wall", *household.CLASSES)
_FEWEST_POINTS = 2000


@dataclass(frozen=True)
class _Support:
    """Its surface is at z = 0, and it is seen from the side of -y."""

    heap: Heap
    parts: list[Thing] = field(default_factory=list)
    floor: float = 0
    pitches: tuple[float, float] = (10, 90)
    """The range of the camera's pitch, in degrees."""
    swing: float = 1.1
    """How far to either side the camera may go, in radians."""
    tumbled: bool = False


def tabletop(meshes: Meshes, rng: Generator, named: Sequence[tuple[str, Mesh]] = ()) -> Capture:
    """`named` meshes, in metres, are put down first, upright and labelled with their names."""
    while True:
        capture = _attempt(meshes, rng, named)
        if len(capture.points) >= _FEWEST_POINTS and capture.instances.any():
            return capture


def _attempt(meshes: Meshes, rng: Generator, named: Sequence[tuple[str, Mesh]]) -> Capture:
    support = pick([_table, _shelf, _bin, _floor], rng, [0.7, 0.09, 0.1, 0.11])(rng)
    count = int(
        pick([rng.integers(1, 7), rng.integers(5, 15), rng.integers(14, 28)], rng, [2, 4, 4])
    )
    spread = math.sqrt(count + len(named)) * rng.uniform(0.045, 0.11) + 0.03
    clutter = Clutter(support.heap, spread, rng)
    clutter.add_named(named)
    clutter.add_household(count, meshes, tumbled=support.tumbled)
    camera = _camera(support, spread, rng)

    things = [*support.heap.things, *support.parts]
    cut_away = rng.random() < 1 / 3
    if not (cut_away and support.floor):
        things.append(put(box((12, 12, 0.1), (0, 0, support.floor - 0.1)), "support"))
    if not cut_away:
        things += _surroundings(support, camera, meshes, rng)
    capture = photograph(Stage(things), camera, Flaws.random(rng), rng.uniform(2.2, 4), rng)
    if cut_away:
        near = (np.abs(capture.points[:, :2]) < support.heap.size / 2 + 0.05).all(axis=1)
        kept = near & (capture.points[:, 2] > -rng.uniform(0.02, 0.08))
        capture = capture.subset(kept & ((capture.owners != NOTHING) | (rng.random() < 0.5)))
    return capture.seen_from(camera.position)


def _table(rng: Generator) -> _Support:
    width, depth, height = rng.uniform((0.6, 0.5, 0.4), (1.7, 1.1, 0.95))
    oval = rng.random() < 0.25
    if oval:
        width = depth = rng.uniform(0.65, 1.3)
    mesh = table(np.array([width, depth, height]), rng, oval=oval)
    return _Support(
        Heap(width, depth, 0.42, oval=oval), [put(mesh, "support", (0, 0, -height))], -height
    )


def _floor(rng: Generator) -> _Support:
    return _Support(Heap(rng.uniform(0.9, 1.6), rng.uniform(0.8, 1.3), 0.42))


def _shelf(rng: Generator) -> _Support:
    width, depth, gap, height = rng.uniform((0.5, 0.28, 0.3, 0.5), (1.3, 0.55, 0.6, 1.2))
    boards = [box((width, depth, 0.02), (0, 0, z - 0.02)) for z in np.arange(gap, -height, -gap)]
    sides = [
        box((0.02, depth, height + gap), (x * (width / 2 + 0.01), 0, -height)) for x in (-1, 1)
    ]
    back = box((width, 0.02, height + gap), (0, depth / 2 + 0.01, -height))
    parts = [put(union(*boards), "support"), put(union(*sides, back), "wall")]
    return _Support(Heap(width, depth, gap - 0.02), parts, -height, (10, 30), 0.5)


def _bin(rng: Generator) -> _Support:
    width, depth, height, flare = rng.uniform((0.35, 0.28, 0.08, 0), (0.75, 0.55, 0.3, 0.04))
    corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)])
    rim = flare + rng.uniform(0.004, 0.025)
    rings = [
        np.column_stack([corners * (width / 2 + out, depth / 2 + out), np.full(5, z)])
        for out, z in (
            (0, 0),
            (flare, height),
            (rim, height),
            (rim, height - 0.015),
            (0.004, -0.01),
        )
    ]
    parts = [put(box((width, depth, 0.01), (0, 0, -0.01)), "support")]
    parts += [put(sheet(np.array(rings)), "wall")]
    return _Support(Heap(width, depth, height + 0.15), parts, -0.01, (45, 90), math.pi, True)


def _camera(support: _Support, spread: float, rng: Generator) -> Camera:
    """Far views are narrow, like a crop of a finer image, so that things keep their detail."""
    lowest, highest = support.pitches
    usual = rng.triangular(
        lowest, lowest + 0.33 * (highest - lowest), highest - 0.2 * (highest - lowest)
    )
    pitch = math.radians(pick([usual, rng.uniform(lowest, highest)], rng, [2, 1]))
    heading = math.pi / 2 + rng.uniform(-1, 1) * support.swing
    distance = rng.triangular(0.4, 0.85, 1.8)
    distance = max(distance, min(spread, float(support.heap.size.max()) / 2) + 0.35)
    centres = [np.zeros(3), *(thing.box.centre for thing in support.heap.things)]
    target = np.mean(centres, axis=0) + rng.normal(0, (0.05, 0.05, 0.01))
    position = target - distance * (turn(heading) @ turn(pitch, "y"))[:, 0]
    half_view = (spread + 0.15) * log_uniform(1, 2.4, rng)
    angle = min(max(2 * math.atan(half_view / distance), 0.5), 1.45)
    return Camera(position, heading, pitch, angle, int(rng.integers(240, 321)), rng.normal(0, 0.04))


def _surroundings(support: _Support, camera: Camera, meshes: Meshes, rng: Generator) -> list[Thing]:
    """Walls, furniture and people, clear of the support and of the camera."""
    width, depth = support.heap.size
    plan = FloorPlan()
    plan.take(
        footprint(put(box((width + 0.05, depth + 0.05, 1)), "support")),
        footprint(put(box(0.8), "camera", camera.position)),
    )
    things = []
    if rng.random() < 0.75:
        for reach, heading, chance in (
            (depth, 0, 1),
            (width, pick([-1, 1], rng) * math.pi / 2, 0.35),
        ):
            away = reach / 2 + 0.03 + pick([0, rng.exponential(0.6)], rng)
            wall = put(box((10, 4, 3), (0, away + 2, support.floor)), "wall", heading=heading)
            if rng.random() < chance and plan.is_free(footprint(wall)):
                things.append(wall)
        if things:
            plan.take(*map(footprint, things))
    for _ in range(rng.integers(6)):
        name = pick(["chair", "dresser", "sofa", "person"], rng, [5, 1, 0.5, 1.5])
        piece = (
            put(standing_person(meshes, rng), name)
            if name == "person"
            else furniture(name, meshes, rng)
        )
        bearing = rng.uniform(-0.3, math.pi + 0.3)
        spot = turn(bearing)[:2, 0] * (support.heap.size / 2 + rng.uniform(0.3, 1.2))
        rotation = turn(bearing - math.pi / 2 + rng.normal(0, 0.4))
        piece = replace(piece, label="object").carried(rotation, (*spot, support.floor))
        if plan.take(footprint(piece)):
            things.append(piece)
    return things
