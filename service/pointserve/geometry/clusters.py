"""Split points into clusters of touching voxels, in linear time and in any point order."""

from typing import NamedTuple

import numpy as np

from pointserve.arrays import Floats, Indices
from pointserve.geometry.grid import cell_centres, cells, scramble
from pointserve.jit import kernel

NO_CLUSTER = -1
_SIDE = 1024
_EMPTY = -1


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
    voxel_of, keys, table = _index_voxels(cells(points, box, _SIDE))
    roots = np.arange(len(keys), dtype=np.int32)
    inside = np.array([_is_inside(key) for key in keys], np.bool_)
    for voxel in range(len(keys)):
        # The half of the 3x3x3 block that comes after its middle.
        for step in range(14, 27 if inside[voxel] else 14):
            shift = ((step // 9 - 1) * _SIDE + step // 3 % 3 - 1) * _SIDE + step % 3 - 1
            other = table[_slot(table, keys, keys[voxel] + shift)]
            if other != _EMPTY and inside[other]:
                a, b = _root(roots, voxel), _root(roots, other)
                roots[a] = roots[b] = a if keys[a] < keys[b] else b

    clusters, count = np.full(len(keys), NO_CLUSTER, np.int32), 0
    order = np.argsort(keys)
    for voxel in order:
        if inside[voxel]:
            root = _root(roots, voxel)
            clusters[voxel] = count if root == voxel else clusters[root]
            count += root == voxel

    places, sizes = np.empty(len(keys), np.int32), np.zeros(len(keys), np.int32)
    places[order] = np.arange(len(keys), dtype=np.int32)
    for i in range(len(points)):
        voxel_of[i] = places[voxel_of[i]]
        sizes[voxel_of[i]] += 1
    centres = cell_centres(keys[order], box, _SIDE).astype(np.float32)
    return Voxels(voxel_of, clusters[order], centres, sizes, count)


@kernel
def _is_inside(key: int) -> bool:
    x, y, z = key // _SIDE**2, key // _SIDE % _SIDE, key % _SIDE
    return min(x, y, z) > 0 and max(x, y, z) < _SIDE - 1


@kernel
def _index_voxels(found: Indices) -> tuple[Indices, Indices, Indices]:
    """Number the distinct cells; also returns them, and the hash table that `_slot` looks in."""
    keys, table = np.empty(len(found), np.int32), np.full(1 << 14, _EMPTY, np.int32)
    voxel_of, done, count = np.empty(len(found), np.int32), 0, 0
    while True:
        done, count = _fill(found, voxel_of, keys, table, done, count)
        if done == len(found):
            return voxel_of, keys[:count], table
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
    slot = scramble(key) * len(table) >> 32
    while table[slot] != _EMPTY and keys[table[slot]] != key:
        slot = (slot + 1) & (len(table) - 1)
    return slot


@kernel
def _root(roots: Indices, voxel: int) -> int:
    while roots[voxel] != voxel:
        roots[voxel] = roots[roots[voxel]]
        voxel = roots[voxel]
    return voxel
