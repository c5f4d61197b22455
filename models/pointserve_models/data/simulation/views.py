"""What a depth camera sees of one mesh, once that is cut out of its frame."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from pointserve.arrays import Doubles, Indices, Mask
from pointserve.extras import import_open3d
from pointserve.geometry.voxels import voxelise
from pointserve_models.data.dataset import Shape, clean_shape
from pointserve_models.data.simulation.chance import log_uniform, pick
from pointserve_models.data.simulation.solids import Mesh, box, turn
from pointserve_models.data.simulation.unknowns import everyday_thing

_VIEWS_PER_POSE = 6
_ATTEMPTS = 4
_FEWEST_POINTS = 60
_MOST_POINTS = 2048
_DIAGONALS = (0.1, 0.45)
"""In metres, whatever the mesh's size: larger things are seen from farther, and as noisily."""
_LEFTOVER_SHARE = 0.25
_CROWDED_SHARE = 0.7
_OVERRUN_SHARE = 0.25
_CELL = 0.008
"""In metres, as in the tabletop model."""
_SIDES = Rotation.create_group("O").as_matrix()


def views(
    mesh: Mesh, label: int, count: int, standing: float, rng: Generator, crowded: bool = False
) -> list[Shape]:
    """With z up. In a share `standing` of them, so is the mesh's; in the others it lies anyhow.

    If `crowded`, many show it among other things, as a scene model would cut it out of those.
    There may be fewer than `count` of a mesh that is too thin to see.
    """
    import_open3d("simulating views of meshes")
    seen: list[Shape] = []
    for _ in range(_ATTEMPTS * math.ceil(count / _VIEWS_PER_POSE)):
        posed = mesh.turned(np.eye(3) if rng.random() < standing else _lying(mesh, rng))
        posed = posed.scaled(log_uniform(*_DIAGONALS, rng) / np.linalg.norm(mesh.size)).standing()
        others = _neighbours(posed, rng) if crowded and rng.random() < _CROWDED_SHARE else []
        for points in _photographs(posed, others, min(_VIEWS_PER_POSE, count - len(seen)), rng):
            kept = points[rng.permutation(len(points))[:_MOST_POINTS]]
            seen.append(clean_shape(kept, label, captured=True))
        if len(seen) == count:
            break
    return seen


def _lying(mesh: Mesh, rng: Generator) -> Doubles:
    """Mostly on a side, and then more often on a broad one."""
    if rng.random() < 0.25:
        return np.asarray(Rotation.random(rng=rng).as_matrix())
    heights = np.abs(_SIDES[:, 2]) @ mesh.size
    return np.asarray(pick(_SIDES, rng, 1 / (heights + 0.2 * mesh.size.max())))


def _neighbours(mesh: Mesh, rng: Generator) -> list[Mesh]:
    others = []
    for bearing in rng.uniform(0, math.tau, rng.integers(2, 5)):
        other = everyday_thing(rng).turned(turn(rng.uniform(0, math.tau))).standing()
        way, touching = turn(bearing)[:, 0], (mesh.size + other.size)[:2] / 2
        distance = (touching / (abs(way[:2]) + 1e-9)).min() * rng.uniform(0.85, 1.3)
        others.append(other.moved(distance * way))
    return others


def _as_segmented(points: Doubles, owners: Indices, rng: Generator) -> Mask:
    """The mesh's points in whole cells, which take in or leave out what lies along its border."""
    cell_of = voxelise(points, rng.random(3), np.eye(3) / _CELL)[1]
    own = (owners == 0) & (points[:, 2] > rng.uniform(-1, 1.2) * _CELL)
    if own.any() and rng.random() < _OVERRUN_SHARE:
        border = rng.choice(points[own])
        gaps = np.linalg.norm(points - border, axis=1)
        own |= (owners > 1) & (gaps < np.quantile(gaps[own], rng.uniform(0.3, 1)))
    shares = np.bincount(cell_of, own) / np.bincount(cell_of)
    return np.asarray(shares[cell_of] > rng.uniform(0.05, 0.7))


def _photographs(mesh: Mesh, others: list[Mesh], count: int, rng: Generator) -> Iterator[Doubles]:
    # These need Open3D, which training on anything but meshes does without.
    from pointserve_models.data.simulation.depth_camera import Camera, Flaws, photograph
    from pointserve_models.data.simulation.stage import Stage, put

    stage = Stage([put(each, "") for each in (mesh, box((4, 4, 0.1), (0, 0, -0.1)), *others)])
    diagonal = float(np.linalg.norm(mesh.size))
    for _ in range(count):
        heading, pitch = rng.uniform(0, math.tau), math.radians(rng.triangular(3, 28, 89))
        distance = max(rng.triangular(0.4, 0.7, 1.5), 1.3 * diagonal)
        position = mesh.bounds.mean(axis=0) - distance * (turn(heading) @ turn(pitch, "y"))[:, 0]
        field, width = 2 * math.atan(0.62 * diagonal / distance), int(log_uniform(36, 110, rng))
        camera = Camera(position, heading, pitch, field, width)
        capture = photograph(stage, camera, Flaws.random(rng), 4, rng)
        points, own = capture.points, capture.owners == 0
        if others:
            own = _as_segmented(np.ascontiguousarray(points), capture.owners, rng)
        elif rng.random() < _LEFTOVER_SHARE:
            reach = mesh.size[:2] / 2 + rng.uniform(0, 0.05) * diagonal
            beside = (np.abs(points[:, :2] - rng.normal(0, 0.04 * diagonal, 2)) < reach).all(axis=1)
            own |= beside & ((beside & ~own).sum() < 0.5 * own.sum())
        elif rng.random() < 0.5:
            own &= points[:, 2] > rng.uniform(0, 0.1) * mesh.size[2]
        if own.sum() >= _FEWEST_POINTS:
            yield points[own]
