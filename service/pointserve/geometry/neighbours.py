"""Farthest point sampling and neighbour searches over a few thousand points.

At this size a vectorised scan beats any tree. Non-negative floats order as their bit patterns
do, so minima and maxima are taken over integers, which vectorise without reordering anything.
"""

import numpy as np

from pointserve.arrays import Floats, Indices
from pointserve.jit import kernel

NO_KEY = np.uint32(2**32 - 1)


@kernel
def index_bits(count: int) -> np.uint32:
    """The mask that holds any index below `count`."""
    mask = 0
    while mask < count - 1:
        mask = 2 * mask + 1
    return np.uint32(mask)


@kernel
def distance_key(squared: np.float32, index: int, mask: np.uint32) -> np.uint32:
    """A distance with its index in place of its last bits, so that one minimum finds both.

    Among 2,048 points, distances that agree to one part in 8,000 may then count as a tie.
    """
    return np.uint32(np.float32(squared).view(np.uint32) & ~mask | np.uint32(index))


@kernel
def by_axis(points: Floats) -> Floats:
    """(n, 3) to (3, n), the layout that vector instructions want."""
    axes = np.empty((3, len(points)), np.float32)
    for i in range(len(points)):
        for axis in range(3):
            axes[axis, i] = points[i, axis]
    return axes


@kernel
def squared_distances(
    axes: Floats, x: np.float32, y: np.float32, z: np.float32, out: Floats
) -> None:
    for i in range(len(out)):
        dx, dy, dz = axes[0, i] - x, axes[1, i] - y, axes[2, i] - z
        out[i] = dx * dx + dy * dy + dz * dz


@kernel
def farthest_points(points: Floats, count: int) -> Indices:
    """Start at point 0, then keep picking the point farthest from all picked so far."""
    axes = by_axis(points)
    size = np.int32(len(points))
    gaps = np.full(size, np.inf, np.float32).view(np.int32)
    picks = np.empty(count, np.int32)
    pick = np.int32(0)
    for step in range(count):
        picks[step] = pick
        x, y, z = points[pick, 0], points[pick, 1], points[pick, 2]
        widest = np.int32(0)
        for i in range(size):
            dx, dy, dz = axes[0, i] - x, axes[1, i] - y, axes[2, i] - z
            gap = min(gaps[i], np.float32(dx * dx + dy * dy + dz * dz).view(np.int32))
            gaps[i] = gap
            widest = max(widest, gap)
        pick = size
        for i in range(size):
            pick = min(pick, np.int32(i) if gaps[i] == widest else size)
    return picks


@kernel
def ball_query(points: Floats, centres: Floats, radius: float, size: int) -> Indices:
    """The first `size` points within `radius` of each centre; a short ball repeats its first.

    An empty ball holds the nearest point.
    """
    axes = by_axis(points)
    limit = np.float32(radius * radius)
    distances = np.empty(len(points), np.float32)
    balls = np.empty((len(centres), size), np.int32)
    for c in range(len(centres)):
        squared_distances(axes, centres[c, 0], centres[c, 1], centres[c, 2], distances)
        found = 0
        for i in range(len(points)):
            # Writing first and advancing only on a hit avoids an unpredictable branch.
            balls[c, found] = i
            found += distances[i] <= limit
            if found == size:
                break
        balls[c, found:] = balls[c, 0] if found else np.argmin(distances)
    return balls


@kernel
def nearest(points: Floats, queries: Floats, size: int) -> Indices:
    """The `size` points nearest to each query, nearest first; ties go to the lower index."""
    axes, mask = by_axis(points), index_bits(len(points))
    keys = np.empty(len(points), np.uint32)
    found = np.empty((len(queries), size), np.int32)
    for q in range(len(queries)):
        x, y, z = queries[q, 0], queries[q, 1], queries[q, 2]
        for i in range(len(keys)):
            dx, dy, dz = axes[0, i] - x, axes[1, i] - y, axes[2, i] - z
            keys[i] = distance_key(dx * dx + dy * dy + dz * dz, i, mask)
        floor = np.uint32(0)
        for rank in range(size):
            if rank >= len(keys):
                found[q, rank] = found[q, 0]
                continue
            # Keys already taken are below the floor, so they wrap around to huge values.
            step = NO_KEY
            for i in range(len(keys)):
                step = min(step, np.uint32(keys[i] - floor))
            found[q, rank] = (floor + step) & mask
            floor = np.uint32(floor + step + 1)
    return found


@kernel
def inverse_distance_weights(points: Floats, queries: Floats, neighbours: Indices) -> Floats:
    """Weights, summing to 1 per query, that interpolate values from its `neighbours`."""
    weights = np.empty(neighbours.shape, np.float32)
    for q in range(len(queries)):
        total = 0.0
        for k in range(neighbours.shape[1]):
            squared = 1e-8
            for axis in range(3):
                squared += (points[neighbours[q, k], axis] - queries[q, axis]) ** 2
            weights[q, k] = 1 / squared
            total += 1 / squared
        for k in range(neighbours.shape[1]):
            weights[q, k] /= total
    return weights
