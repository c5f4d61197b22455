"""Carry labels from a sample back to every point, in time linear in the number of points."""

import numpy as np

from pointserve.arrays import Floats, Indices
from pointserve.geometry.neighbours import by_axis, squared_distances
from pointserve.jit import kernel

UNSET = -1
_REACH = 1.1


@kernel
def carry_labels(sample: Floats, labels: Indices, points: Floats, carried: Indices) -> None:
    """Fill each `UNSET` entry of `carried` with the label of that point's nearest in `sample`.

    Each cell of a grid over the unit sphere lists the sampled points that can be nearest to
    anything inside it. Most lists hold one label only, so most points need no search at all.
    """
    axes, distances = by_axis(sample), np.empty(len(sample), np.float32)
    side = int(min(max(0.5 * np.cbrt(len(points)), 8), 64))
    cells = _cells(points, side)
    starts, candidates = _list_candidates(axes, labels, cells, carried, side)
    for i in range(len(points)):
        if carried[i] != UNSET:
            continue
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        first, last = starts[cells[i]], starts[cells[i] + 1]
        if first == last:
            squared_distances(axes, x, y, z, distances)
            carried[i] = labels[_lowest(distances) & 0xFFFFFFFF]
            continue
        best, least = candidates[first], np.float32(np.inf)
        for k in range(first, last if last - first > 1 else first):
            j = np.uint32(candidates[k])
            dx, dy, dz = sample[j, 0] - x, sample[j, 1] - y, sample[j, 2] - z
            distance = dx * dx + dy * dy + dz * dz
            best, least = candidates[k] if distance < least else best, min(least, distance)
        carried[i] = labels[best]


@kernel
def _cells(points: Floats, side: int) -> Indices:
    """Points outside the grid share one last cell, which lists nothing."""
    cells, flat = np.empty(len(points), np.int32), points.reshape(-1)
    scale, reach = np.float32(side / (2 * _REACH)), np.float32(_REACH)
    for i in range(len(points)):
        x, y, z = flat[3 * i], flat[3 * i + 1], flat[3 * i + 2]
        a, b, c = (x + reach) * scale, (y + reach) * scale, (z + reach) * scale
        inside = max(abs(x), abs(y), abs(z)) < np.float32(0.999 * _REACH)
        cells[i] = (np.int32(a) * side + np.int32(b)) * side + np.int32(c) if inside else side**3
    return cells


@kernel
def _list_candidates(
    axes: Floats, labels: Indices, cells: Indices, carried: Indices, side: int
) -> tuple[Indices, Indices]:
    waiting = np.zeros(side**3 + 1, np.int32)
    for i in range(len(cells)):
        waiting[cells[i]] += carried[i] == UNSET
    size, width = axes.shape[1], 2 * _REACH / side
    starts, candidates = np.zeros(side**3 + 2, np.int32), np.empty(16 * size, np.int32)
    distances, used = np.empty(size, np.float32), 0
    for cell in range(side**3):
        # A list costs a few plain searches to make.
        if waiting[cell] > 3:
            if used + size >= len(candidates):
                candidates = np.concatenate((candidates, candidates))
            x = np.float32((cell // side**2 + 0.5) * width - _REACH)
            y = np.float32((cell // side % side + 0.5) * width - _REACH)
            z = np.float32((cell % side + 0.5) * width - _REACH)
            squared_distances(axes, x, y, z, distances)
            used += _shortlist(distances, labels, 1.001 * np.sqrt(3) * width, candidates[used:])
        starts[cell + 1] = used
    starts[-1] = used
    return starts, candidates


@kernel
def _shortlist(distances: Floats, labels: Indices, diagonal: float, out: Indices) -> int:
    closest = _lowest(distances) & 0xFFFFFFFF
    limit = np.float32((np.sqrt(distances[closest]) + diagonal) ** 2)
    label, mixed = labels[closest], False
    for j in range(len(distances)):
        mixed |= (distances[j] <= limit) & (labels[j] != label)
    if not mixed:
        out[0] = closest
        return 1
    listed = 0
    for j in range(len(distances)):
        out[listed] = j
        listed += distances[j] <= limit
    return listed


@kernel
def _lowest(distances: Floats) -> np.int64:
    """The least distance's bits, above its index."""
    bits, lowest = distances.view(np.int32), np.int64(np.iinfo(np.int64).max)
    for j in range(len(bits)):
        lowest = min(lowest, np.int64(bits[j]) << 32 | j)
    return lowest
