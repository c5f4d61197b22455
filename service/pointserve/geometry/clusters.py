"""Split points into clusters of touching voxels, in linear time and in any point order."""

from typing import NamedTuple

import numpy as np

from pointserve.arrays import Floats, Indices, Mask
from pointserve.geometry.grid import cell_centres, cells
from pointserve.jit import kernel

NO_CLUSTER = -1
_SIDE = 1024
_EMPTY = -1
_GOLDEN = 0x9E3779B1
"""Multiplying by this spreads a grid's keys evenly over 32 bits."""


class Voxels(NamedTuple):
    """The occupied voxels, in the order of their place in the grid."""

    of_points: Indices
    clusters: Indices
    centres: Floats
    sizes: Indices
    cluster_count: int


@kernel
def find_clusters(points: Floats, width: float) -> Voxels:
    """Cluster points near the origin by voxels of `width` that share a face, edge or corner.

    Voxels at the rim of the grid, where all that is beyond it lands, get `NO_CLUSTER`.
    """
    box = np.array([[-1.0] * 3, [1.0] * 3]) * (width * _SIDE / 2)
    voxel_of, unsorted = _index_voxels(cells(points, box, _SIDE))
    order = _radix_order(unsorted)
    keys = unsorted[order]
    places, sizes = np.empty(len(keys), np.int32), np.zeros(len(keys), np.int32)
    places[order] = np.arange(len(keys), dtype=np.int32)
    for i in range(len(points)):
        voxel_of[i] = places[voxel_of[i]]
        sizes[voxel_of[i]] += 1

    inside = np.array([_is_inside(key) for key in keys], np.bool_)
    roots = _join_touching(keys, inside)
    clusters, count = np.full(len(keys), NO_CLUSTER, np.int32), 0
    for voxel in range(len(keys)):
        if inside[voxel]:
            root = _root(roots, voxel)
            clusters[voxel] = count if root == voxel else clusters[root]
            count += root == voxel
    return Voxels(
        voxel_of, clusters, cell_centres(keys, box, _SIDE).astype(np.float32), sizes, count
    )


@kernel
def _join_touching(keys: Indices, inside: Mask) -> Indices:
    """A forest over the sorted `keys` in which each cluster's root is its first voxel."""
    roots = np.arange(len(keys), dtype=np.int32)
    # A voxel's later neighbours lie in five columns, and a cursor for each only moves forward.
    for column in (0, _SIDE, _SIDE**2 - _SIDE, _SIDE**2, _SIDE**2 + _SIDE):
        cursor = 0
        for voxel in range(len(keys)):
            middle = keys[voxel] + column
            while cursor < len(keys) and keys[cursor] < middle - 1:
                cursor += 1
            other = max(cursor, voxel + 1)
            while other < len(keys) and keys[other] <= middle + 1:
                if inside[voxel] and inside[other]:
                    a, b = _root(roots, voxel), _root(roots, other)
                    roots[a] = roots[b] = min(a, b)
                other += 1
    return roots


@kernel
def _radix_order(keys: Indices) -> Indices:
    """The order that sorts the keys, found one axis at a time."""
    order = np.arange(len(keys), dtype=np.int32)
    for unit in (1, _SIDE, _SIDE**2):
        digits = keys[order] // unit % _SIDE
        places, earlier = np.cumsum(np.bincount(digits + 1)), order.copy()
        for i, digit in enumerate(digits):
            order[places[digit]] = earlier[i]
            places[digit] += 1
    return order


@kernel
def _is_inside(key: int) -> bool:
    x, y, z = key // _SIDE**2, key // _SIDE % _SIDE, key % _SIDE
    return min(x, y, z) > 0 and max(x, y, z) < _SIDE - 1


@kernel
def _index_voxels(found: Indices) -> tuple[Indices, Indices]:
    """Number the distinct cells; also returns them."""
    keys, table = np.empty(len(found), np.int32), np.full(1 << 14, _EMPTY, np.int32)
    voxel_of, done, count = np.empty(len(found), np.int32), 0, 0
    while True:
        done, count = _fill(found, voxel_of, keys, table, done, count)
        if done == len(found):
            return voxel_of, keys[:count]
        table = np.full(4 * len(table), _EMPTY, np.int32)
        for voxel in range(count):
            table[_slot(table, keys, keys[voxel])] = voxel


@kernel
def _fill(
    found: Indices, voxel_of: Indices, keys: Indices, table: Indices, done: int, count: int
) -> tuple[int, int]:
    """Go on from point `done` until the table is half full."""
    while done < len(found) and 2 * count < len(table):
        slot = _slot(table, keys, found[done])
        if table[slot] == _EMPTY:
            table[slot], keys[count] = count, found[done]
            count += 1
        voxel_of[done] = table[slot]
        done += 1
    return done, count


@kernel
def _slot(table: Indices, keys: Indices, key: int) -> int:
    slot = (key * _GOLDEN & 0xFFFFFFFF) * len(table) >> 32
    while table[slot] != _EMPTY and keys[table[slot]] != key:
        slot = (slot + 1) & (len(table) - 1)
    return slot


@kernel
def _root(roots: Indices, voxel: int) -> int:
    while roots[voxel] != voxel:
        roots[voxel] = roots[roots[voxel]]
        voxel = roots[voxel]
    return voxel
