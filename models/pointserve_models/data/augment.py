"""Turn a clean, upright shape into one like those that users send.

Nothing here turns, moves or scales a shape as a whole: the inputs do not depend on that.
"""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from pointserve.arrays import Doubles, Floats
from pointserve.geometry.grid import bounds
from pointserve.geometry.pose import project
from pointserve.records import Record, optional
from pointserve_models.data.dataset import Shape
from pointserve_models.data.simulation import sensor
from pointserve_models.data.simulation.chance import log_uniform

UP = np.array([0.0, 0.0, 1.0])
_FEWEST_POINTS = 48


class Augmentation(Record):
    """The share of training shapes that get each treatment, unless noted."""

    stretch: float = 0.15
    """The most that an axis is stretched, as a logarithm."""
    warp: float = 0.3
    distort: float = 0.1
    """Flattened to as little as half, and made to lean."""
    grafted: float = 0.0
    """Given a piece of another shape, and that share of its class (after Lee et al.'s RSMix)."""
    tipped: float = 0.0
    """Laid on its side. Tall, thin shapes are ten times as likely to be."""
    single_view: float = 0.0
    sparse_view: float = 0.0
    """What hidden point removal leaves of the shape's own points."""
    all_round_scan: float = 0.0
    hidden: float = 0.0
    """The share of views and scans that lose a piece, as if behind something or out of frame."""
    dropout: float = 0.15
    """Thinned to between 100 and 800 points."""
    input_dropout: float = 0.0
    """The paper's random input dropout: each shape loses a share of points up to this."""
    uneven: float = 0.1
    table_patch: float = 0.0
    noise: float = 0.4
    outliers: float = 0.08
    up_given: float = 0.5
    flipped_axes: float = 0.1
    """The share of frame axes that are reversed."""
    non_objects: float = 0.04
    """Replaced by noise, a plane, a line or one of the `--outsiders`."""
    scenes_are_non_objects: bool = optional(False)
    """Whether pieces of the example frames are among those."""


def augment(shape: Shape, how: Augmentation, rng: Generator) -> tuple[Shape, Doubles | None]:
    """The varied shape, and the `up` that comes with it."""
    shape, up = _deform(shape, how, rng), UP
    if not shape.captured:
        shape, up = _capture(_tip_over(shape, how.tipped, rng), how, rng)
    if shape.captured and rng.random() < how.hidden:
        shape = _hide_a_piece(shape, rng)
    shape = _drop_points(shape, how, rng)
    if rng.random() < how.noise:
        jitter = rng.standard_normal(shape.points.shape, np.float32)
        shape = shape.moved(shape.points + jitter * (0.025 * rng.random() ** 2))
    if rng.random() < how.outliers:
        count = rng.integers(1, 2 + len(shape.points) // 40)
        shape = shape.with_clutter(rng.normal(0, rng.uniform(0.4, 1), (count, 3)))
    if rng.random() < 0.2:
        up = up + rng.normal(0, 0.07, 3)
    return shape, up / np.linalg.norm(up) if rng.random() < how.up_given else None


def graft(shape: Shape, donor: Shape, rng: Generator) -> tuple[Shape, float]:
    """Swap a round piece of `shape` for one of `donor`; also gives the donor's share."""
    share = rng.uniform(0.05, 0.5)
    removed, kept = _around_a_point(shape.points, share, rng)
    given, _ = _around_a_point(donor.points, share, rng)
    piece = donor.points[given] - donor.points[given[0]] + shape.points[removed[0]]
    return shape.take(kept).with_clutter(piece), len(given) / (len(given) + len(kept))


def flip_axes(frames: list[Floats], up_given: bool, share: float, rng: Generator) -> None:
    """Reverse axes as a slightly different shape might, but never the last if it is `up`."""
    flips = rng.random((3, 3))[: len(frames)] < share
    flips[-1, 2] &= not up_given
    for frame, flipped in zip(frames, flips, strict=True):
        frame[flipped] *= -1


def _around_a_point(points: Floats, share: float, rng: Generator) -> list[NDArray[np.intp]]:
    """The rows of the `share` of points nearest to a random one, nearest first; and the rest."""
    offsets = points - points[rng.integers(len(points))]
    order = np.einsum("ij,ij->i", offsets, offsets).argsort()
    return np.split(order, [1 + int(share * len(points))])


def _deform(shape: Shape, how: Augmentation, rng: Generator) -> Shape:
    matrix = np.diag(np.exp(rng.uniform(-how.stretch, how.stretch, 3)))
    if rng.random() < how.distort:
        matrix[rng.integers(2)] *= rng.uniform(0.5, 0.9)
        matrix[:2, 2] = rng.normal(0, 0.06, 2) * matrix[2, 2]
    shape = shape.transformed(matrix)
    points = shape.points
    if rng.random() < how.warp:
        # Sliding along each axis changes proportions and keeps planes flat; a taper tilts them.
        waves, phases = rng.uniform([[1], [0]], [[4.0], [2 * np.pi]], (2, 3)).astype(np.float32)
        points += np.sin(points * waves + phases) * (np.float32(0.35) / waves)
        points[:, :2] *= 1 + np.float32(rng.normal(0, 0.08)) * points[:, 2:]
    return shape.moved(points / np.sqrt(np.einsum("ij,ij->i", points, points).max()))


def _tip_over(shape: Shape, share: float, rng: Generator) -> Shape:
    low, high = bounds(shape.points)
    width, depth, height = high - low
    if rng.random() >= share * (10 if height > 3 * min(width, depth) else 1):
        return shape
    swap = np.eye(3)[[2, 1, 0] if width < depth else [0, 2, 1]]
    return shape.transformed(np.diag([1, 1, rng.choice([-1, 1])]) @ swap)


def _capture(shape: Shape, how: Augmentation, rng: Generator) -> tuple[Shape, Doubles]:
    chances = np.cumsum([how.single_view, how.sparse_view, how.all_round_scan])
    captured = replace(shape, captured=True)
    match np.searchsorted(chances, rng.random(), side="right"):
        case 0:
            return single_view(captured, 2 * how.table_patch, rng)
        case 1:
            eye = rng.uniform(2, 5) * sensor.direction(rng)
            seen = sensor.unhidden(shape.points, eye, log_uniform(30, 400, rng))
            return captured.take(seen) if len(seen) >= _FEWEST_POINTS else shape, UP
        case 2:
            shape = _all_round_scan(captured, rng)
    if rng.random() < how.table_patch / 2:
        shape = shape.with_clutter(_table_patch(shape.points, rng))
    return shape, UP


def _hide_a_piece(shape: Shape, rng: Generator) -> Shape:
    if rng.random() < 0.5:
        nearness = _along(shape.points, sensor.direction(rng, -90, 30))
    else:
        across = project(shape.points, sensor.camera_frame(sensor.direction(rng, 0, 60))[:2])
        nearness = -np.abs((across - rng.normal(0, 0.4, 2)) * rng.uniform(0.3, 1, 2)).max(axis=1)
    kept = rng.triangular(0.25, 0.9, 0.95)
    return _keep(shape, nearness.argsort().argsort() < kept * len(nearness))


def single_view(shape: Shape, table_share: float, rng: Generator) -> tuple[Shape, Doubles]:
    eye = sensor.direction(rng, -5, 65) if rng.random() < 0.7 else sensor.direction(rng)
    dense = sensor.refill(shape, rng)
    if eye[2] > 0.1 and rng.random() < table_share:
        dense = dense.with_clutter(_table_patch(dense.points, rng))
    seen = sensor.visible(dense.points, eye, rng, steepest=np.exp(rng.uniform(0.1, 2.2)))
    if rng.random() < 0.15:
        along = _along(dense.points, sensor.direction(rng))
        seen &= along < along.max() - rng.uniform(0, 0.25) * np.ptp(along)  # Something in front.
    if rng.random() < 0.25:
        # A sparse capture, some of whose points come through gaps in the front surface.
        seen[len(shape.points) :] = False
        seen[: len(shape.points)] |= rng.random(len(shape.points)) < 0.2 * rng.random() ** 2
        view = _keep(dense, seen)
    else:
        view = _keep(dense, seen)
        if rng.random() < 0.75:
            view = view.take(sensor.one_per_pixel(view.points, eye))
    view = _cut_from_table(view, rng)
    depth_error = rng.standard_normal((len(view.points), 1)) * 0.02 * rng.random() ** 2
    # Users often give the camera's up, which is off by however far it looks down.
    camera_up = 0 < eye[2] < 0.8 and rng.random() < 0.4
    up = sensor.camera_frame(eye)[1].astype(np.float64) if camera_up else UP
    return view.moved(view.points + depth_error * eye), up


def _all_round_scan(shape: Shape, rng: Generator) -> Shape:
    """The outer surface only: CAD models also have faces inside that no scan sees."""
    dense = sensor.refill(shape, rng)
    eyes = [sensor.direction(rng, -30, 70) for _ in range(rng.integers(2, 5))]
    eyes += [eye * [-1, -1, rng.choice([-1, 1])] for eye in eyes[1:]]
    seen = np.any([sensor.visible(dense.points, eye, rng) for eye in eyes], axis=0)
    return _cut_from_table(_keep(dense, seen), rng)


def _cut_from_table(shape: Shape, rng: Generator) -> Shape:
    """Cutting an object out of its scene often costs it the slice that touches the table."""
    if rng.random() > 0.35:
        return shape
    heights = shape.points[:, 2]
    return _keep(shape, heights > heights.min() + rng.uniform(0, 0.12) * np.ptp(heights))


def _along(points: Floats, direction: Doubles) -> Floats:
    return project(points, direction[None].astype(np.float32))[:, 0]


def _table_patch(points: Floats, rng: Generator) -> Floats:
    low, high = bounds(points)
    size = (high - low)[:2] / 2 + rng.uniform(0, 0.3, 2)
    spots = rng.uniform(-1, 1, (int(len(points) * rng.uniform(0.05, 0.35)), 2))
    if rng.random() < 0.5:
        spots = spots[(spots**2).sum(axis=1) < 1]
    spots = spots * size + (low + high)[:2] / 2 + rng.normal(0, 0.1, 2)
    return np.column_stack([spots, np.full(len(spots), low[2])]).astype(np.float32)


def _drop_points(shape: Shape, how: Augmentation, rng: Generator) -> Shape:
    count = len(shape.points)
    chance = np.full(count, 1 - 0.2 * rng.random() ** 2)
    if rng.random() < how.dropout:
        chance[:] = np.exp(rng.uniform(np.log(100), np.log(800))) / count
    elif rng.random() < how.uneven:
        along = _along(shape.points, sensor.direction(rng))
        if rng.random() < 0.6:
            chance = np.exp((along - along.max()) * rng.uniform(0.4, 1.5))
        else:
            chance = np.cos(along * rng.uniform(25, 80)) * 2 + 0.5  # A LiDAR's scan lines.
    if how.input_dropout:
        chance *= 1 - rng.uniform(0, how.input_dropout)
    return _keep(shape, rng.random(count) < chance)


def _keep(shape: Shape, kept: NDArray[np.bool_]) -> Shape:
    rows = np.flatnonzero(kept)
    return shape.take(rows) if len(rows) >= _FEWEST_POINTS else shape
