"""Sum up points by the cubic cell that they fall in.

Sums are of whole numbers and cells are sorted, so the result is the same in any point order.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pointserve.arrays import Doubles, Floats, Indices, Keys, Points
from pointserve.jit import kernel

BITS = 21
"""A key holds a cell's x, y and z, in that order and in this many bits each."""
REACH = 2 ** (BITS - 1) - 2**12
"""How many cells from the origin a point may lie."""
NO_CELL = -1

_LAST = 2**BITS - 1
_STEPS = 16
"""A point's place in its cell is kept to this many steps a side."""
# Files often hold round multiples of the cell size. This keeps them off the walls between steps,
# where the rounding of a change of unit or of origin would tip them over.
_SHIFT = _STEPS * 2 ** (BITS - 1) + 0.3183
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_BLOCK = 2048
_GAP_CELLS = 4096


class Voxels(NamedTuple):
    """Occupied cells in key order. Lengths are in cells."""

    keys: Keys
    moments: Floats
    """Each cell's centroid, from its corner; its covariance as xx, yy, zz, xy, xz, yz; and the
    mean of each channel."""

    def take(self, rows: NDArray[np.integer]) -> "Voxels":
        return Voxels(self.keys[rows], self.moments.take(rows, axis=0))


def voxelise(
    points: Points, origin: Doubles, axes: Doubles, channels: NDArray[np.uint8] | None = None
) -> tuple[Voxels, Indices]:
    """The unit cells of `axes @ (point - origin)`, and each point's cell or `NO_CELL`."""
    keys, steps = _locate(points, origin, axes * _STEPS)
    keys, cell_of = distinct(keys)
    channels = np.empty((len(points), 0), np.uint8) if channels is None else channels
    return Voxels(keys, _moments(cell_of, steps, channels, len(keys))), cell_of


def distinct(keys: Keys) -> tuple[Keys, Indices]:
    """`np.unique` with its inverse, in linear time. A negative key is left out, as `NO_CELL`."""
    found, numbers = numbered(keys)
    order = found.argsort()
    _renumber(numbers, order)
    return found[order], numbers


def coarsen(voxels: Voxels) -> tuple[Voxels, Indices]:
    """The cells of twice the size, and each voxel's among them. All children weigh the same."""
    keys, parents = distinct(voxels.keys >> 1 & ~(1 << BITS - 1 | 1 << 2 * BITS - 1))
    return Voxels(keys, _merge(voxels, parents, len(keys))), parents


def side_by_side(pieces: list[Voxels]) -> Voxels:
    """Far enough apart along x that no layer of a network sees from one to the next."""
    keys = [piece.keys + (i * _GAP_CELLS << 2 * BITS) for i, piece in enumerate(pieces)]
    return Voxels(np.concatenate(keys), np.concatenate([piece.moments for piece in pieces]))


@kernel
def count_points(cell_of: Indices, cells: int) -> Indices:
    counts = np.zeros(cells + 1, np.int32)
    for cell in cell_of:
        counts[np.uint32(cell + 1)] += 1
    return counts[1:]


@kernel
def corner(key: int) -> tuple[int, int, int]:
    return key >> 2 * BITS, key >> BITS & _LAST, key & _LAST


@kernel
def centroids(voxels: Voxels, level: int = 0) -> Floats:
    """From the origin, for voxels that were coarsened `level` times."""
    middle, found = 1 << BITS - 1 - level, np.empty((len(voxels.keys), 3), np.float32)
    for i, key in enumerate(voxels.keys):
        for axis, place in enumerate(corner(key)):
            found[i, axis] = place - middle + voxels.moments[i, axis]
    return found


@kernel
def _locate(points: Points, origin: Doubles, axes: Doubles) -> tuple[Keys, NDArray[np.uint16]]:
    keys, steps = np.empty(len(points), np.int64), np.empty(len(points), np.uint16)
    flat, (x0, y0, z0) = points.reshape(-1), origin
    xx, xy, xz, yx, yy, yz, zx, zy, zz = axes.copy().reshape(-1)
    for i in range(len(points)):
        x, y, z = flat[3 * i] - x0, flat[3 * i + 1] - y0, flat[3 * i + 2] - z0
        u, v, w = xx * x + xy * y + xz * z, yx * x + yy * y + yz * z, zx * x + zy * y + zz * z
        inside = abs(u) + abs(v) + abs(w) < _STEPS * REACH
        a = np.int64(u + _SHIFT if inside else 0.0)
        b = np.int64(v + _SHIFT if inside else 0.0)
        c = np.int64(w + _SHIFT if inside else 0.0)
        keys[i] = (a >> 4) << 2 * BITS | (b >> 4) << BITS | c >> 4 if inside else NO_CELL
        steps[i] = (a & 15) << 8 | (b & 15) << 4 | c & 15
    return keys, steps


@kernel
def numbered(keys: Keys) -> tuple[Keys, Indices]:
    """As `distinct`, but in order of first sight: through a hash table that grows as it fills."""
    found, numbers = np.empty(len(keys), np.int64), np.empty(len(keys), np.int32)
    bits = min(int(np.log2(len(keys) + _BLOCK)) + 3, 18)
    table, count = np.full(1 << bits, NO_CELL, np.int32), 0
    for start in range(0, len(keys), _BLOCK):
        if 2 * (count + _BLOCK) > len(table):
            bits += 2
            table = np.full(1 << bits, NO_CELL, np.int32)
            _enter(found[:count], np.empty(count, np.int32), table, bits, found, 0)
        block = slice(start, start + _BLOCK)
        count = _enter(keys[block], numbers[block], table, bits, found, count)
    return found[:count], numbers


@kernel
def _enter(keys: Keys, numbers: Indices, table: Indices, bits: int, found: Keys, count: int) -> int:
    shift, last = np.uint64(64 - bits), np.uint64(len(table) - 1)
    for i in range(len(keys)):
        key = keys[i]
        slot = np.uint64(key) * _GOLDEN >> shift
        while table[slot] != NO_CELL and found[np.uint32(table[slot])] != key:
            slot = slot + np.uint64(1) & last
        if table[slot] == NO_CELL and key >= 0:
            table[slot], found[count] = count, key
            count += 1
        numbers[i] = table[slot]
    return count


@kernel
def _renumber(numbers: Indices, order: NDArray[np.intp]) -> None:
    places = np.full(len(order) + 1, NO_CELL, np.int32)
    for place in range(len(order)):
        places[order[place] + 1] = place
    for i in range(len(numbers)):
        numbers[i] = places[np.uint32(numbers[i] + 1)]


@kernel
def _moments(
    cell_of: Indices, steps: NDArray[np.uint16], channels: NDArray[np.uint8], count: int
) -> Floats:
    extra = channels.shape[1]
    sums = np.zeros((count, 10 + extra), np.uint32)
    for i in range(len(cell_of)):
        if cell_of[i] != NO_CELL:
            n, step = np.uint32(cell_of[i]), np.int64(steps[i])
            x, y, z = step >> 8, step >> 4 & 15, step & 15
            for k, term in enumerate((x, y, z, x * x, y * y, z * z, x * y, x * z, y * z)):
                sums[n, k] += term
            sums[n, 9] += 1
            for c in range(extra):
                sums[n, 10 + c] += channels[i, c]
    moments = np.empty((count, 9 + extra), np.float32)
    for cell in range(count):
        share = 1 / (_STEPS * sums[cell, 9])
        for k in range(9):
            moments[cell, k] = sums[cell, k] * (share if k < 3 else share / _STEPS)
        centre_moments(moments, cell)
        for k in range(3):
            moments[cell, k] += 0.5 / _STEPS
        for c in range(extra):
            moments[cell, 9 + c] = sums[cell, 10 + c] * share * (_STEPS / 255)
    return moments


@kernel
def _merge(voxels: Voxels, parents: Indices, count: int) -> Floats:
    own, half = voxels.moments, np.float32(0.5)
    merged, children = np.zeros((count, own.shape[1]), np.float32), np.zeros(count, np.float32)
    for i, key in enumerate(voxels.keys):
        parent, (a, b, c) = np.uint32(parents[i]), corner(key)
        x = half * (np.float32(a & 1) + own[i, 0])
        y = half * (np.float32(b & 1) + own[i, 1])
        z = half * (np.float32(c & 1) + own[i, 2])
        for k, term in enumerate((x, y, z, x * x, y * y, z * z, x * y, x * z, y * z)):
            merged[parent, k] += term if k < 3 else term + half * half * own[i, k]
        for k in range(9, own.shape[1]):
            merged[parent, k] += own[i, k]
        children[parent] += 1
    for cell in range(count):
        for k in range(own.shape[1]):
            merged[cell, k] /= children[cell]
        centre_moments(merged, cell)
    return merged


@kernel
def centre_moments(rows: Floats, i: int) -> None:
    """Turn the mean products in a row laid out as `Voxels.moments` into its covariance."""
    x, y, z = rows[i, 0], rows[i, 1], rows[i, 2]
    for k, term in enumerate((x * x, y * y, z * z, x * y, x * z, y * z)):
        rows[i, 3 + k] -= term
