"""Training batches for the survey model: objects and frames at any rotation."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from pointserve.arrays import Feeds, Floats
from pointserve.geometry.pose import project
from pointserve.geometry.voxels import Voxels, side_by_side
from pointserve.inputs.pyramid import PyramidPlan, build_pyramid
from pointserve.inputs.sketch import SKETCH_POINTS, sketch
from pointserve.runtime.manifest import SETTINGS
from pointserve_models.data.augment import Augmentation, augment
from pointserve_models.data.dataset import Shape, clean_shape
from pointserve_models.data.frames.crops import padded
from pointserve_models.data.frames.frame import Frame
from pointserve_models.data.simulation import non_objects, sensor

OBJECT = 0
NO_AXIS = 6
_NEAR_AN_AXIS = np.cos(np.radians(15))
_FEWEST_POINTS = 500
_AS_SCANNED = Augmentation(single_view=0.3, all_round_scan=0.1, table_patch=0.06, tipped=0.03)


@dataclass(frozen=True)
class Pool:
    """Clouds of one kind from one source. Scenes are in metres with z up."""

    kind: int
    """`OBJECT`, or 1 more than the index of a setting."""
    share: float
    train: list[Floats]
    validation: list[Floats]


def cut_out_objects(frame: Frame) -> list[Floats]:
    """Each sizeable object of a frame, alone."""
    large = np.flatnonzero(np.bincount(frame.instances)[1:] >= 300) + 1
    return [frame.points[frame.instances == instance][: 4 * SKETCH_POINTS] for instance in large]


def sketch_batch(
    pools: list[Pool], plan: PyramidPlan, nodes: int, rng: Generator, held_out: bool = False
) -> Feeds:
    """Sketches side by side, with each node's `sketch`, and each sketch's kind, up and size."""
    shares, targets = np.array([pool.share for pool in pools]), []
    pieces: list[Voxels] = []
    while sum(len(piece.keys) for piece in pieces) < nodes:
        pool = pools[rng.choice(len(pools), p=shares / shares.sum())]
        clouds = pool.validation if held_out else pool.train
        points = clouds[rng.integers(len(clouds))]
        if pool.kind == OBJECT and not held_out:
            points = _vary_object(points, rng)
        elif not held_out:
            points = _vary_scene(points, SETTINGS[pool.kind - 1] == "street", rng)
        turn = Rotation.random(rng=rng).as_matrix() * rng.choice([-1, 1])
        drawn = points[rng.choice(len(points), min(len(points), SKETCH_POINTS), replace=False)]
        seen = sketch(project(drawn, turn.astype(np.float32)).astype(np.float64))
        along = seen.axes @ turn[:, 2]
        signed = np.concatenate([along, -along])
        pieces.append(seen.voxels())
        up = signed.argmax() if signed.max() > _NEAR_AN_AXIS else NO_AXIS
        targets.append((pool.kind, up, np.float32(np.log(seen.cell))))
    kinds, ups, sizes = map(np.array, zip(*targets, strict=True))
    owners = np.repeat(np.arange(len(pieces)), [len(piece.keys) for piece in pieces])
    pyramid = padded(build_pyramid(plan, side_by_side(pieces)))
    return pyramid | {"sketch": owners, "kind": kinds, "up": ups, "size": sizes}


def _vary_object(points: Floats, rng: Generator) -> Floats:
    if rng.random() < 0.04:
        return (non_objects.noise_ball if rng.random() < 0.5 else non_objects.bare_plane)(rng)
    shape: Shape = clean_shape(points, 0)
    if rng.random() < 0.5 and len(points) <= 2048:
        shape = augment(shape, _AS_SCANNED, rng)[0]
    # Otherwise the density alone would tell an object from a scene.
    if len(shape.points) < SKETCH_POINTS and rng.random() < 0.5:
        shape = sensor.refill(shape, rng)
    return shape.points


def _vary_scene(points: Floats, outdoors: bool, rng: Generator) -> Floats:
    """Cut as a narrower view, fewer rings, a range limit or a lost ceiling would cut it."""
    x, y, z = points.T
    kept, ranges = np.ones(len(points), bool), np.hypot(x, y)
    if rng.random() < 0.3 + 0.2 * outdoors:
        toward = max(rng.integers(len(points), size=1 + 7 * outdoors), key=ranges.__getitem__)
        widest = np.exp(rng.uniform(np.log(0.1 if outdoors else 0.5), np.log(2)))
        kept &= np.cos(np.arctan2(y, x) - np.arctan2(y[toward], x[toward])) > np.cos(widest)
        if outdoors and rng.random() < 0.5:
            kept &= ranges > rng.uniform(6, 14)  # A narrow view meets the ground only far off.
    if rng.random() < 0.15:
        kept &= np.degrees(np.arctan2(z, ranges)) % rng.uniform(0.8, 2.2) < 0.45
    if rng.random() < 0.15:
        kept &= z < np.quantile(z[::8], rng.uniform(0.7, 1))
    if rng.random() < 0.25:
        kept &= ranges < np.quantile(ranges[::8], rng.uniform(0.35, 0.9))
    if rng.random() < 0.25:
        # Voxel filters even out the density, which moves the weight to what is far.
        kept &= rng.random(len(points)) < (ranges / np.quantile(ranges[::8], 0.85)) ** rng.uniform(
            1, 2
        )
    if rng.random() < 0.15:
        kept &= rng.random(len(points)) < rng.uniform(_FEWEST_POINTS, SKETCH_POINTS) / len(points)
    points = points[kept] if kept.sum() >= _FEWEST_POINTS else points
    return np.asarray(points * np.exp(rng.uniform(-0.15, 0.15, 3)), np.float32)
