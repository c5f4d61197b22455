"""Single passes over every point of a cloud."""

import numpy as np

from pointserve.arrays import Doubles, Floats, Indices, Mask, Points
from pointserve.jit import kernel

_LARGEST = float(np.finfo(np.float32).max)


@kernel
def valid_points(points: Points, zeros_are_missing: bool) -> Mask:
    """False where a point is not finite, or is one of several (0, 0, 0): a sensor's "no return".

    Some drivers write the largest float32 for infinity, so that and beyond count as not finite.
    """
    flat, valid = points.reshape(-1), np.empty(len(points), np.bool_)
    zeros = 0
    for i in range(len(points)):
        x, y, z = abs(flat[3 * i]), abs(flat[3 * i + 1]), abs(flat[3 * i + 2])
        valid[i] = (x < _LARGEST) & (y < _LARGEST) & (z < _LARGEST)
        zeros += (x == 0) & (y == 0) & (z == 0)
    if zeros_are_missing and zeros > 1:
        for i in range(len(points)):
            valid[i] &= (flat[3 * i] != 0) | (flat[3 * i + 1] != 0) | (flat[3 * i + 2] != 0)
    return valid


@kernel
def select(points: Points, mask: Mask) -> Points:
    """`points[mask]`, several times faster."""
    kept, count = np.empty((mask.sum() + 1, 3), points.dtype), 0
    for i in range(len(points)):
        kept[count, 0], kept[count, 1], kept[count, 2] = points[i, 0], points[i, 1], points[i, 2]
        count += mask[i]
    return kept[:count]


@kernel
def within(points: Points, low: Doubles, high: Doubles) -> Mask:
    inside = np.ones(len(points), np.bool_)
    for i in range(len(points)):
        for axis in range(3):
            inside[i] &= (low[axis] <= points[i, axis]) & (points[i, axis] <= high[axis])
    return inside


@kernel
def group(points: Points, labels: Indices, count: int) -> tuple[Points, Indices]:
    """The points labelled 0 to `count` - 1, in order of label, and where each label's begin."""
    starts = np.zeros(count + 1, np.int32)
    for label in labels:
        if 0 <= label < count:
            starts[label + 1] += 1
    starts = np.cumsum(starts).astype(np.int32)
    grouped, places = np.empty((starts[-1], 3), points.dtype), starts.copy()
    for i, label in enumerate(labels):
        if 0 <= label < count:
            for axis in range(3):
                grouped[places[label], axis] = points[i, axis]
            places[label] += 1
    return grouped, starts


@kernel
def summarise(points: Points, labels: Indices, count: int) -> tuple[Indices, Doubles]:
    """Per label: how many points it has, and their (centroid, lowest, highest) coordinates."""
    sizes, figures = np.zeros(count, np.int32), np.zeros((count, 3, 3))
    figures[:, 1], figures[:, 2] = np.inf, -np.inf
    for i in range(len(points)):
        label = np.uint32(labels[i])
        sizes[label] += 1
        for axis in range(3):
            value = points[i, axis]
            figures[label, 0, axis] += value
            if value < figures[label, 1, axis]:
                figures[label, 1, axis] = value
            if value > figures[label, 2, axis]:
                figures[label, 2, axis] = value
    for row in range(count):
        for axis in range(3):
            figures[row, 0, axis] /= max(sizes[row], 1)
    return sizes, figures


@kernel
def totals(rows: Floats, labels: Indices, count: int) -> Floats:
    """The sum of the rows of each label. Rows with a negative label are left out."""
    sums = np.zeros((count, rows.shape[1]))
    for i, label in enumerate(labels):
        if label >= 0:
            for column in range(rows.shape[1]):
                sums[label, column] += rows[i, column]
    return sums.astype(np.float32)
