"""Cut a large scene into overlapping tiles, each small enough for one pass of a network."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pointserve.arrays import Doubles, Keys, Mask
from pointserve.geometry.voxels import BITS, distinct

_MARGIN = 5
"""In the coarsest cells. A network's reach has all but faded by then."""
_SURFACE_LOAD = 3
"""What `_loads` sums to for each node of a sensor's frame."""


class Tile(NamedTuple):
    rows: NDArray[np.intp]
    own: Mask
    """Which of the rows this tile answers for. The others are only there to be seen."""


def tiles(keys: Keys, levels: int, most_nodes: int) -> Iterator[Tile]:
    """Tiles are made of whole coarsest cells, so each has the same pyramid as the whole scene."""
    blocks, block_of = distinct(_corners(keys, levels - 1))
    places = np.column_stack([blocks >> shift & 2**BITS - 1 for shift in (2 * BITS, BITS, 0)])
    places >>= levels - 1
    sizes, order = np.bincount(block_of), block_of.argsort(kind="stable")
    starts = np.cumsum(sizes) - sizes
    loads = np.maximum(sizes, _loads(keys, blocks, levels))
    pending = [(np.arange(len(blocks)),) * 2]
    while pending:
        own, seen = pending.pop()
        low, high = places[own].min(axis=0), places[own].max(axis=0)
        # Only a solid block of points is so dense that the margin must give way to the bound.
        margin = min(_MARGIN, (high - low).max() // 2)
        seen = seen[((places[seen] >= low - margin) & (places[seen] <= high + margin)).all(axis=1)]
        if loads[seen].sum() > most_nodes and len(own) > 1:
            axis = (high - low).argmax()
            lower = places[own, axis] <= (low[axis] + high[axis]) // 2
            pending += [(own[lower], seen), (own[~lower], seen)]
            continue
        rows = np.sort(np.concatenate([order[starts[b] : starts[b] + sizes[b]] for b in seen]))
        yield Tile(rows, np.isin(block_of[rows], own, kind="table"))


def _corners(keys: Keys, level: int) -> Keys:
    within = (1 << level) - 1
    return np.asarray(keys & ~(within | within << BITS | within << 2 * BITS))


def _loads(keys: Keys, blocks: Keys, levels: int) -> Doubles:
    """The memory for each block, in a frame's nodes. Scattered points keep a node at every level,
    and the coarser a level, the wider its layers."""
    loads = np.zeros(len(blocks))
    for level in range(levels):
        keys = distinct(_corners(keys, level))[0] if level else keys
        owners = blocks.searchsorted(_corners(keys, levels - 1))
        loads += (1 + level) * np.bincount(owners, minlength=len(blocks))
    return loads / _SURFACE_LOAD
