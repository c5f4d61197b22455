"""Carry labels from a sample back to every point, in time linear in the number of points."""

import numpy as np

from pointserve.arrays import Floats, Indices, Points
from pointserve.geometry.neighbours import (
    NO_KEY,
    by_axis,
    distance_key,
    index_bits,
    squared_distances,
)
from pointserve.geometry.thinning import Sample, rescale
from pointserve.jit import kernel

UNSET = -1
_REACH = 1.1
_BLOCK = 2**14


def carry_labels(sample: Sample, labels: Indices, points: Points, carried: Indices) -> None:
    """Fill each `UNSET` entry of `carried` with the label of that point's nearest in `sample`.

    `labels` are those of the sample's first points.

    Each cell of a grid over the unit sphere lists the sampled points that can be nearest to
    anything inside it. Most lists hold one label only, so most points need no search at all.
    """
    side = int(min(max(0.66 * np.cbrt(len(points)), 12), 64))
    labelled, cells = sample.points[: len(labels)], np.empty(len(points), np.int32)
    # A block at a time, so that there is never a second copy of the cloud.
    for at in range(0, len(points), _BLOCK):
        block = rescale(points[at : at + _BLOCK], sample.centre, sample.radius)
        _find_cells(block, side, cells[at : at + _BLOCK])
    spans, listed = _list_candidates(by_axis(labelled), labels, cells, carried, side)
    axes = by_axis(labelled.take(listed, axis=0))
    _choose(sample, points, cells, spans, axes, labels.take(listed), carried)


@kernel
def _choose(
    sample: Sample,
    points: Points,
    cells: Indices,
    spans: Indices,
    axes: Floats,
    labels: Indices,
    carried: Indices,
) -> None:
    """Among the candidates, of which `spans` gives each cell's."""
    cx, cy, cz, scale = sample.centre[0], sample.centre[1], sample.centre[2], 1 / sample.radius
    for i in range(len(points)):
        if carried[i] == UNSET:
            first, last = spans[cells[i], 0], spans[cells[i], 1]
            if last - first > 1:
                x = np.float32((points[i, 0] - cx) * scale)
                y = np.float32((points[i, 1] - cy) * scale)
                z = np.float32((points[i, 2] - cz) * scale)
                first = _closest(axes, first, last, x, y, z)
            carried[i] = labels[first]


@kernel
def _find_cells(points: Floats, side: int, cells: Indices) -> None:
    """Points outside the grid share one last cell."""
    flat = points.reshape(-1)
    scale, reach = np.float32(side / (2 * _REACH)), np.float32(_REACH)
    for i in range(len(points)):
        x, y, z = flat[3 * i], flat[3 * i + 1], flat[3 * i + 2]
        a, b, c = (x + reach) * scale, (y + reach) * scale, (z + reach) * scale
        inside = max(abs(x), abs(y), abs(z)) < np.float32(0.999 * _REACH)
        cells[i] = (np.int32(a) * side + np.int32(b)) * side + np.int32(c) if inside else side**3


@kernel
def _list_candidates(
    axes: Floats, labels: Indices, cells: Indices, carried: Indices, side: int
) -> tuple[Indices, Indices]:
    waiting = np.zeros(side**3 + 1, np.int32)
    for i in range(len(cells)):
        waiting[cells[i]] += carried[i] == UNSET
    size, width = axes.shape[1], 2 * _REACH / side
    # The first list is the whole sample, for cells with too few points to repay their own.
    spans, listed = np.zeros((side**3 + 1, 2), np.int32), np.empty(16 * size, np.int32)
    for j in range(size):
        listed[j] = j
    spans[:, 1] = used = size
    distances = np.empty(size, np.float32)
    for cell in range(side**3):
        if waiting[cell] <= 4:
            continue
        if used + size >= len(listed):
            listed = np.concatenate((listed, listed))
        x = np.float32((cell // side**2 + 0.5) * width - _REACH)
        y = np.float32((cell // side % side + 0.5) * width - _REACH)
        z = np.float32((cell % side + 0.5) * width - _REACH)
        squared_distances(axes, x, y, z, distances)
        spans[cell, 0] = used
        used += _shortlist(distances, labels, 1.001 * np.sqrt(3) * width, listed[used:])
        spans[cell, 1] = used
    return spans, listed[:used]


@kernel
def _shortlist(distances: Floats, labels: Indices, diagonal: float, out: Indices) -> int:
    lowest, mask = NO_KEY, index_bits(len(distances))
    for j in range(len(distances)):
        lowest = min(lowest, distance_key(distances[j], j, mask))
    closest = lowest & mask
    limit = np.float32((np.sqrt(distances[closest]) + diagonal) ** 2)
    label, mixed = labels[closest], False
    for j in range(len(distances)):
        mixed |= (distances[j] <= limit) & (labels[j] != label)
    if not mixed:
        out[0] = closest
        return 1
    count = 0
    for j in range(len(distances)):
        out[count] = j
        count += distances[j] <= limit
    return count


@kernel
def _closest(
    axes: Floats, first: int, last: int, x: np.float32, y: np.float32, z: np.float32
) -> int:
    lowest, mask = NO_KEY, index_bits(last - first)
    for step in range(last - first):
        j = np.uint64(first + step)
        dx, dy, dz = axes[0, j] - x, axes[1, j] - y, axes[2, j] - z
        lowest = min(lowest, distance_key(dx * dx + dy * dy + dz * dz, step, mask))
    return first + int(lowest & mask)
