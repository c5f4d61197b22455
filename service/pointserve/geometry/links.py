"""How voxels relate to those around them: neighbours, children and vertical columns."""

import numpy as np

from pointserve.arrays import Floats, Indices, Keys
from pointserve.geometry.voxels import BITS, Voxels, centre_moments, corner
from pointserve.jit import kernel, summing_kernel

NEIGHBOURS = 8
CHILDREN = 4
SURROUNDINGS_WIDTH = 10


@summing_kernel
def link(voxels: Voxels) -> tuple[Indices, Floats]:
    """Each voxel's nearest among the 26 cells around it, padded with itself; and what surrounds
    it: those cells' weighted mean offset and covariance, laid out as moments, and their weight.

    Keys are sorted, so the three cells of an adjoining column are a run, and a cursor for each
    of the nine columns only moves forward.
    """
    own, count = voxels.moments, len(voxels.keys)
    keys = np.append(voxels.keys, np.full(3, np.iinfo(np.int64).max))
    near = np.empty((count, NEIGHBOURS), np.int32)
    around = np.empty((count, SURROUNDINGS_WIDTH), np.float32)
    cursors, found, codes = np.zeros(9, np.uint64), np.empty(30, np.uint64), np.empty(30, np.int64)
    ranked, one = np.empty(27, np.int64), np.uint64(1)
    for i in range(count):
        seen = 0
        for column in range(9):
            lowest = keys[i] + (column // 3 - 1 << 2 * BITS) + (column % 3 - 1 << BITS) - 1
            j = cursors[column]
            j += np.uint64(keys[j] < lowest)  # Mostly enough, and no branch to mispredict.
            j += np.uint64(keys[j] < lowest)
            while keys[j] < lowest:
                j += one
            cursors[column] = j
            for _ in range(3):
                found[seen], codes[seen] = j, column * 4 + keys[j] - lowest
                seen += keys[j] < lowest + 3
                j += one

        total = sx = sy = sz = xx = yy = zz = xy = xz = yz = np.float32(0)
        others = 0
        for s in range(seen):
            j, side = found[s], np.uint8(codes[s] >> 2)
            x = np.float32(np.int32(side // np.uint8(3)) - 1) + own[j, 0] - own[i, 0]
            y = np.float32(np.int32(side % np.uint8(3)) - 1) + own[j, 1] - own[i, 1]
            z = np.float32((codes[s] & 3) - 1) + own[j, 2] - own[i, 2]
            squared = x * x + y * y + z * z
            # Fading with distance hides where the grid happens to lie.
            weight = max(np.float32(1) - np.float32(0.3) * squared, np.float32(0.05))
            total, sx, sy, sz = total + weight, sx + weight * x, sy + weight * y, sz + weight * z
            xx += weight * (x * x + own[j, 3])
            yy += weight * (y * y + own[j, 4])
            zz += weight * (z * z + own[j, 5])
            xy += weight * (x * y + own[j, 6])
            xz += weight * (x * z + own[j, 7])
            yz += weight * (y * z + own[j, 8])
            ranked[others] = np.int64(squared * np.float32(4096)) << 32 | np.int64(j)
            others += np.int64(j) != i
        for k, term in enumerate((sx, sy, sz, xx, yy, zz, xy, xz, yz)):
            around[i, k] = term / total
        around[i, 9] = total
        centre_moments(around, i)

        for k in range(NEIGHBOURS):
            near[i, k] = ranked[k] & 0xFFFFFFFF if k < others else i
        if others > NEIGHBOURS:
            for s in range(others):
                rank = 0
                for t in range(others):
                    rank += ranked[t] < ranked[s]
                found[rank] = ranked[s] & 0xFFFFFFFF
            for k in range(NEIGHBOURS):
                near[i, k] = found[k]
    return near, around


@kernel
def list_children(parents: Indices, count: int) -> Indices:
    """Up to four children of each parent, padded by repeats. A surface seldom has more."""
    children, seen = np.empty((count, CHILDREN), np.int32), np.zeros(count, np.uint8)
    for child in range(len(parents)):
        parent = np.uint32(parents[child])
        for k in range(CHILDREN):
            # Later children replace every other earlier one, to keep some from each side.
            taken = k >= seen[parent] or (
                seen[parent] >= CHILDREN and k == seen[parent] % 2 * 2 + 1
            )
            children[parent, k] = child if taken else children[parent, k]
        seen[parent] += 1
    return children


@kernel
def column_spans(keys: Keys, spans: Floats) -> Floats:
    """For each voxel, the lowest and highest of the (low, high) `spans` in its vertical column."""
    columns, first = np.empty_like(spans), 0
    for i in range(len(keys)):
        if corner(keys[i])[:2] != corner(keys[first])[:2]:
            first = i
        columns[i, 0] = spans[first, 0]
    last = len(keys) - 1
    for i in range(last, -1, -1):
        if corner(keys[i])[:2] != corner(keys[last])[:2]:
            last = i
        columns[i, 1] = spans[last, 1]
    return columns


@kernel
def merge_spans(spans: Floats, parents: Indices, count: int) -> Floats:
    merged = np.empty((count, 2), np.float32)
    merged[:, 0], merged[:, 1] = np.inf, -np.inf
    for i in range(len(parents)):
        parent = np.uint32(parents[i])
        merged[parent, 0] = min(merged[parent, 0], spans[i, 0])
        merged[parent, 1] = max(merged[parent, 1], spans[i, 1])
    return merged
