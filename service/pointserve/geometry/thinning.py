"""Reduce a cloud of any size to a sample that does not depend on point order, unit or position.

Points are snapped to a lattice over their bounding box, and the cells with the lowest hashes are
kept. That is a uniform random draw, without duplicates, which any copy of the cloud repeats.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pointserve.arrays import Doubles, Floats, Indices, Mask, Points
from pointserve.geometry.grid import bounds, cell_centres, cells, extent, scramble
from pointserve.geometry.points import select, within
from pointserve.geometry.strays import main_body
from pointserve.jit import kernel

LATTICE = 512
_UNIT_BOX = np.array([[0.0] * 3, [1.0] * 3])
_POOL_FACTOR = 3
_EVEN_GRID = 64
_MAX_ZOOMS = 8
_UNSEEN_MARGIN = 0.05
"""How far, in its widths, an object may reach beyond the points that were drawn from it."""


class Sample(NamedTuple):
    """Distinct points in the unit sphere; `points * radius + centre` is the source's frame."""

    points: Floats
    source: Indices
    centre: Doubles
    radius: float
    share: float
    """How much of the cloud it stands for. The rest lies apart."""


def thin(points: Points, count: int) -> Sample:
    """At most `count` distinct points, in random order, evened out and without strays."""
    source, share = None, 1.0
    for zoom in range(_MAX_ZOOMS + 1):
        box = bounds(points)
        pool, snapped, core, kept = _draw(points, box, _POOL_FACTOR * count)
        share *= kept
        if core is None or zoom == _MAX_ZOOMS:
            break
        # Laid again without the strays, the lattice is the one that the object alone would get.
        points = select(points, core)
        source = np.flatnonzero(core) if source is None else source[core]
    chosen, size = spread_out(snapped, count), extent(box)
    unit, centre, radius = to_unit_sphere(snapped.take(chosen, axis=0))
    picked = pool[chosen] if source is None else source[pool[chosen]].astype(np.int32)
    return Sample(unit, picked, box[0] + centre * size, radius * size, share)


def _draw(points: Points, box: Doubles, count: int) -> tuple[Indices, Doubles, Mask | None, float]:
    """Rows of `points` in the main body, and their places on the lattice; the points to draw from
    instead, if strays have widened `box`; and the body's share of the cloud."""
    found = cells(points, box, LATTICE)
    pool = lowest_cells(found, count)
    # In a box of its own, the sample is the same to the bit in any unit and at any place,
    # and so are the many ties between distances on a lattice.
    snapped, weights = cell_centres(found[pool], _UNIT_BOX, LATTICE), np.ones(len(pool))
    every_cell = len(pool) < count
    if every_cell and 2 * len(pool) < len(points):
        # Far strays may have squeezed the object into fewer cells than they take themselves.
        if (core := _near_median(points)) is not None:
            return pool, snapped, core, float(core.mean())
        occupied, crowds = np.unique(found, return_counts=True)
        weights *= crowds[np.searchsorted(occupied, found[pool])]
    body, share = main_body(snapped, weights, 1 / LATTICE), 1.0
    if not body.all():
        pool, snapped, share = pool[body], snapped[body], float(np.average(body, weights=weights))
    elif every_cell:
        return pool, snapped, None, share
    return pool, snapped, _near(points, box, bounds(snapped), every_cell), share


def _near_median(points: Points) -> Mask | None:
    """The points in the main mass, if any are far from it."""
    offsets = np.abs(points - np.quantile(points, 0.5, axis=0, method="lower").astype(np.float64))
    distances = np.maximum(np.maximum(offsets[:, 0], offsets[:, 1]), offsets[:, 2])
    if not distances.any():
        return None
    near: Mask = distances <= 10 * np.quantile(distances[distances > 0], 0.8)
    return None if near.all() else near


def _near(points: Points, box: Doubles, body: Doubles, exact: bool) -> Mask | None:
    """The points around `body`, a box on the lattice, unless that is about all of their `box`."""
    margin = extent(box) * (1 / LATTICE + (0 if exact else _UNSEEN_MARGIN * extent(body)))
    low, high = box[0] + body * extent(box)
    if max((low - box[0]).max(), (box[1] - high).max()) < 2 * margin:
        return None
    return within(points, low - margin, high + margin)


def lowest_cells(found: Indices, count: int) -> Indices:
    """One point from each of the `count` occupied cells with the lowest hashes, in hash order."""
    share = 1.25 * count / len(found)
    while True:
        keys = _keys_below(found, int(min(share, 1) * 2**32))
        keys.sort()
        firsts = _first_per_hash(keys, count)
        if len(firsts) == count or share >= 1:
            return firsts
        share *= 4


@kernel
def _keys_below(found: Indices, limit: int) -> NDArray[np.uint64]:
    hashes = np.empty(len(found), np.uint32)
    total = 0
    for i in range(len(found)):
        hashes[i] = scramble(found[i])
        total += hashes[i] < limit
    keys = np.empty(total + 1, np.uint64)
    kept = 0
    for i in range(len(found)):
        keys[kept] = np.uint64(hashes[i]) << np.uint64(32) | np.uint64(i)
        kept += hashes[i] < limit
    return keys[:total]


@kernel
def _first_per_hash(keys: NDArray[np.uint64], count: int) -> Indices:
    firsts = np.empty(count, np.int32)
    kept = 0
    for i in range(len(keys)):
        if kept < count and (i == 0 or keys[i] >> np.uint64(32) != keys[i - 1] >> np.uint64(32)):
            firsts[kept] = keys[i] & np.uint64(0xFFFFFFFF)
            kept += 1
    return firsts[:kept]


@kernel
def spread_out(points: Doubles, count: int) -> Indices:
    """Choose `count` points, in order, taking every cell's first before any cell's second."""
    if len(points) <= count:
        return np.arange(len(points), dtype=np.int32)
    seen = np.zeros(_EVEN_GRID**3, np.uint8)
    ranks = np.empty(len(points), np.uint8)
    quota = np.zeros(256, np.int64)
    for i, cell in enumerate(cells(points, bounds(points), _EVEN_GRID)):
        ranks[i] = seen[cell]
        quota[ranks[i]] += 1
        seen[cell] = min(seen[cell] + 1, 255)
    left = count
    for rank in range(256):
        quota[rank] = min(quota[rank], left)
        left -= quota[rank]
    chosen = np.empty(count, np.int32)
    kept = 0
    for i in range(len(points)):
        if quota[ranks[i]]:
            quota[ranks[i]] -= 1
            chosen[kept] = i
            kept += 1
    return chosen


@kernel
def to_unit_sphere(points: Doubles) -> tuple[Floats, Doubles, float]:
    """Centre on the mean and scale into the unit sphere; also returns that centre and radius."""
    centre = np.array([points[:, axis].mean() for axis in range(3)])
    squared = 1e-60
    for i in range(len(points)):
        dx, dy, dz = points[i, 0] - centre[0], points[i, 1] - centre[1], points[i, 2] - centre[2]
        squared = max(squared, dx * dx + dy * dy + dz * dz)
    radius = np.sqrt(squared)
    return rescale(points, centre, radius), centre, radius


@kernel
def rescale(points: Points, centre: Doubles, radius: float) -> Floats:
    """(points - centre) / radius, in float64 until the large common part is gone."""
    moved = np.empty(points.shape, np.float32)
    scale = 1 / radius
    for i in range(len(points)):
        for axis in range(3):
            moved[i, axis] = (points[i, axis] - centre[axis]) * scale
    return moved
