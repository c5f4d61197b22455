"""Cut a large scene into overlapping tiles, each small enough for one pass of a network."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pointserve.arrays import Keys, Mask
from pointserve.geometry.voxels import BITS, distinct

_MARGIN = 5
"""In the coarsest cells. A network's reach has all but faded by then."""


class Tile(NamedTuple):
    rows: NDArray[np.intp]
    own: Mask
    """Which of the rows this tile answers for. The others are only there to be seen."""


def tiles(keys: Keys, levels: int, most_nodes: int) -> Iterator[Tile]:
    """Tiles are made of whole coarsest cells, so each has the same pyramid as the whole scene."""
    within = (1 << levels - 1) - 1
    blocks, block_of = distinct(keys & ~(within | within << BITS | within << 2 * BITS))
    places = np.column_stack([blocks >> shift & 2**BITS - 1 for shift in (2 * BITS, BITS, 0)])
    places >>= levels - 1
    sizes, order = np.bincount(block_of), block_of.argsort(kind="stable")
    starts = np.cumsum(sizes) - sizes
    pending = [(np.arange(len(blocks)),) * 2]
    while pending:
        own, seen = pending.pop()
        low, high = places[own].min(axis=0), places[own].max(axis=0)
        # Only a solid block of points is so dense that the margin must give way to the bound.
        margin = min(_MARGIN, (high - low).max() // 2)
        seen = seen[((places[seen] >= low - margin) & (places[seen] <= high + margin)).all(axis=1)]
        if sizes[seen].sum() > most_nodes and len(own) > 1:
            axis = (high - low).argmax()
            lower = places[own, axis] <= (low[axis] + high[axis]) // 2
            pending += [(own[lower], seen), (own[~lower], seen)]
            continue
        rows = np.sort(np.concatenate([order[starts[b] : starts[b] + sizes[b]] for b in seen]))
        yield Tile(rows, np.isin(block_of[rows], own, kind="table"))
