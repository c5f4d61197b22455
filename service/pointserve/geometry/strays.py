"""Tell an object's points from strays: small pieces that lie far from it."""

import numpy as np

from pointserve.arrays import Doubles, Indices, Mask
from pointserve.geometry.grid import bounds, cells, extent
from pointserve.jit import kernel

_GRID_SIDES = (8, 16)
_REACH = 3.0
"""A piece is a stray beyond this many times the width that its share of the surface would have."""


def main_body(points: Doubles, weights: Doubles, least_width: float) -> Mask:
    """The heaviest piece, and every other that is near enough to it for its weight."""
    piece_of = _pieces(points)
    if not piece_of.any():
        return np.ones(len(points), np.bool_)
    masses = np.bincount(piece_of, weights)
    joined = np.arange(len(masses)) == masses.argmax()
    body: Mask = joined[piece_of]
    newest, gaps = body, np.full(len(masses), np.inf)
    while newest.any():
        _narrow_gaps(points[~body], piece_of[~body], points[newest], gaps)
        width = max(extent(bounds(points[body])), least_width)
        joined |= gaps <= (_REACH * width) ** 2 * masses / masses[joined].sum()
        newest = joined[piece_of] & ~body
        body = body | newest
    return body


@kernel
def _narrow_gaps(points: Doubles, piece_of: Indices, others: Doubles, gaps: Doubles) -> None:
    """Lower each piece's squared gap to its distance from `others`."""
    for i, piece in enumerate(piece_of):
        x, y, z, gap = points[i, 0], points[i, 1], points[i, 2], gaps[piece]
        for j in range(len(others)):
            squared = (others[j, 0] - x) ** 2 + (others[j, 1] - y) ** 2 + (others[j, 2] - z) ** 2
            gap = squared if squared < gap else gap
        gaps[piece] = gap


@kernel
def _pieces(points: Doubles) -> Indices:
    """Number the runs of adjoining cells, in a grid that is coarser for fewer points."""
    side = min(max(int(np.sqrt(len(points))), _GRID_SIDES[0]), _GRID_SIDES[1])
    found, wide = cells(points, bounds(points), side), side + 2
    # An empty border spares the search any test for the grid's edge.
    padded = ((found // side**2 + 1) * wide + found // side % side + 1) * wide + found % side + 1
    waiting, numbers = np.zeros(wide**3, np.bool_), np.empty(wide**3, np.int32)
    waiting[padded] = True
    stack, pieces = np.empty(len(points), np.int64), 0
    for start in padded:
        if not waiting[start]:
            continue
        stack[0], height, waiting[start] = start, 1, False
        while height:
            height -= 1
            cell = stack[height]
            numbers[cell] = pieces
            for column in range(9):
                middle = cell + ((column // 3 - 1) * wide + column % 3 - 1) * wide
                for other in range(middle - 1, middle + 2):
                    if waiting[other]:
                        stack[height], waiting[other] = other, False
                        height += 1
        pieces += 1
    return np.asarray(numbers[padded])
