"""What a depth sensor would see of a shape that is known only as sparse points."""

import numpy as np
from numpy.random import Generator
from scipy.spatial import ConvexHull

from pointserve.arrays import Doubles, Floats, Indices, Mask
from pointserve.geometry.grid import bounds
from pointserve.geometry.neighbours import nearest
from pointserve.geometry.pose import project
from pointserve.jit import kernel
from pointserve_models.data.dataset import Shape

_DENSE_POINTS = 6144
_REFILL_NEIGHBOURS = 10
_MARGIN = 2
_FAR = 100.0


def direction(rng: Generator, lowest: float = -90, highest: float = 90) -> Doubles:
    """A unit vector, uniform over the band between two elevations in degrees."""
    height = rng.uniform(np.sin(np.radians(lowest)), np.sin(np.radians(highest)))
    heading, level = rng.uniform(0, 2 * np.pi), np.sqrt(1 - height**2)
    return np.array([level * np.cos(heading), level * np.sin(heading), height])


def camera_frame(eye: Doubles) -> Floats:
    """Right, up and forward for a level camera that looks at the origin from direction `eye`."""
    x, y, z = eye
    level = max(np.hypot(x, y), 1e-9)
    right, up = [-y / level, x / level, 0], [-z * x / level, -z * y / level, level]
    return np.array([right, up, -eye], np.float32)


def refill(shape: Shape, rng: Generator) -> Shape:
    """Append points inside triangles of neighbours, so that any one side is dense."""
    count = len(shape.points)
    if count >= _DENSE_POINTS:
        return shape
    neighbours = nearest(shape.points, shape.points, _REFILL_NEIGHBOURS)
    dense = shape.take(np.arange(_DENSE_POINTS) % count)
    _scatter(dense.points, neighbours, rng.random((_DENSE_POINTS, 4), np.float32))
    return dense


def visible(points: Floats, eye: Doubles, rng: Generator, steepest: float = np.inf) -> Mask:
    """Which of the dense points in the unit sphere are seen from far off in direction `eye`.

    A surface whose depth rises faster than `steepest` is seen too glancingly to return anything.
    """
    low, high = bounds(points)
    width, depth, height = high - low
    area = width * depth + depth * height + height * width
    pixels = int(np.clip(72 / np.sqrt(area + 1e-6), 36, 110))
    seen = project(points, camera_frame(eye))
    return _unoccluded(seen, pixels, rng.uniform(1.6, 4) / pixels, steepest)


def unhidden(points: Floats, eye: Doubles, flip_radius: float) -> Indices:
    """Hidden point removal (Katz, Tal and Basri, 2007), which needs no dense points."""
    rays = points - eye
    ranges = np.linalg.norm(rays, axis=1, keepdims=True)
    flipped = rays * (2 * flip_radius * ranges.max() / ranges - 1)
    corners = ConvexHull(np.vstack([flipped, np.zeros(3)]), qhull_options="QJ").vertices
    return np.asarray(corners[corners < len(rays)])


def one_per_pixel(points: Floats, eye: Doubles) -> Indices:
    """The nearest point along each of a camera's rays, in an image about as fine as the points."""
    seen = project(points, camera_frame(eye))
    covered = len(_front_points(seen, 32))
    return _front_points(seen, int(min(32 * np.sqrt(0.9 * len(points) / covered), 400)) + 1)


@kernel
def _scatter(points: Floats, neighbours: Indices, draws: Floats) -> None:
    count, size = neighbours.shape
    for i in range(count, len(points)):
        own = i % count
        a, b = neighbours[own, int(draws[i, 0] * size)], neighbours[own, int(draws[i, 1] * size)]
        u, v = draws[i, 2], draws[i, 3]
        if u + v > 1:
            u, v = 1 - u, 1 - v
        for axis in range(3):
            points[i, axis] += u * (points[a, axis] - points[own, axis])
            points[i, axis] += v * (points[b, axis] - points[own, axis])


@kernel
def _pixel(coordinates: Floats, pixels: int) -> Indices:
    """Inside a margin that lets filters read past the image's edge."""
    inside = np.minimum(np.maximum((coordinates + 1) * pixels / 2, 0), pixels - 1)
    return inside.astype(np.int32) + np.int32(_MARGIN)


@kernel
def _front_points(seen: Floats, pixels: int) -> Indices:
    rows, cols = _pixel(seen[:, 0], pixels), _pixel(seen[:, 1], pixels)
    front = np.full((pixels + 2 * _MARGIN, pixels + 2 * _MARGIN), -1, np.int32)
    for i in range(len(seen)):
        other = front[rows[i], cols[i]]
        if other < 0 or seen[i, 2] < seen[other, 2]:
            front[rows[i], cols[i]] = i
    return front.ravel()[front.ravel() >= 0]


@kernel
def _unoccluded(seen: Floats, pixels: int, tolerance: float, steepest: float) -> Mask:
    side = pixels + 2 * _MARGIN
    rows, cols = _pixel(seen[:, 0], pixels), _pixel(seen[:, 1], pixels)
    # Closing the depth image, a minimum and then a maximum filter, plugs the holes between
    # points yet leaves slopes and outlines where they were.
    grown, closed = np.full((side, side), _FAR, np.float32), np.full((side, side), _FAR, np.float32)
    for i in range(len(seen)):
        for r in range(rows[i] - 1, rows[i] + 2):
            for c in range(cols[i] - 1, cols[i] + 2):
                grown[r, c] = min(grown[r, c], seen[i, 2])
    for r in range(_MARGIN, side - _MARGIN):
        for c in range(_MARGIN, side - _MARGIN):
            if grown[r, c] < _FAR:
                closed[r, c] = grown[r - 1 : r + 2, c - 1 : c + 2].max()
    unoccluded = np.empty(len(seen), np.bool_)
    for i in range(len(seen)):
        r, c = rows[i], cols[i]
        down = _rise(closed[r - 1, c], closed[r, c], closed[r + 1, c])
        across = _rise(closed[r, c - 1], closed[r, c], closed[r, c + 1])
        glancing = np.sqrt(down**2 + across**2) * pixels / 2 > steepest
        unoccluded[i] = seen[i, 2] <= closed[r, c] + tolerance and not glancing
    return unoccluded


@kernel
def _rise(before: float, here: float, after: float) -> float:
    """The gentler of the two steps in depth, since the other may be the edge of an occluder."""
    rise = min(abs(here - before), abs(after - here))
    return rise if rise < _FAR / 2 else 0.0
