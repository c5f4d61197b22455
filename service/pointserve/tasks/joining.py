"""Join the pieces of a thing whose very shape a classifier knows.

A scene model cuts an odd shape, or one that is hidden in the middle, into several objects.
"""

from itertools import combinations, pairwise, product

import numpy as np

from pointserve.arrays import Indices, Points
from pointserve.geometry.boxes import box_axes
from pointserve.geometry.links import link
from pointserve.geometry.points import group
from pointserve.geometry.voxels import Voxels, centroids
from pointserve.tasks.naming import Namer, nameable
from pointserve.tasks.scene_segments import OTHER, Found, Objects

Whole = frozenset[int]

_GAP_CELLS = 3
_NODES_COMPARED = 300
_COMPLETE = 0.95
"""What scores this takes in nothing more."""
_GAIN = 0.03
_SURE = 0.9
"""Pieces that end up scoring less together are parted again."""
_MOST_TRIED = 512


def join_pieces(
    found: Found, voxels: Voxels, points: Points, cell_of: Indices, namer: Namer
) -> Found:
    """A whole keeps the name of its largest piece, until it is renamed."""
    count, labels = len(found.objects.segments), np.append(found.labels, np.int32(OTHER))[cell_of]
    pieces, owners = nameable(points, labels, count), np.arange(count)
    if len(pieces) < 2:
        return found
    for whole in _wholes(pieces, _neighbours(voxels, found.labels, len(pieces)), namer):
        owners[list(whole)] = min(whole)
    sizes = np.bincount(owners, np.bincount(labels + 1)[1 : count + 1], count)
    kept = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    numbers = np.empty(count, np.int32)
    numbers[kept] = range(len(kept))
    surfaces = len(kept) + np.arange(len(found.surfaces))
    renumbered = np.concatenate([numbers[owners], surfaces, [OTHER]]).astype(np.int32)[found.labels]

    rows = np.flatnonzero((renumbered != OTHER) & (renumbered < len(kept)))
    members, may_lean = voxels.take(rows), np.ones(len(kept), bool)
    axes = box_axes(centroids(members), link(members)[1], renumbered[rows], may_lean)
    segments = [found.objects.segments[index] for index in kept]
    return Found(Objects(segments, renumbered[rows], axes), found.surfaces, renumbered)


def _wholes(pieces: list[Points], near: set[tuple[int, int]], namer: Namer) -> list[Whole]:
    """Neighbours join, the best pair first, for as long as they score more together than apart."""
    scores: dict[Whole, float] = {}

    def score(wholes: list[Whole]) -> None:
        new = [whole for whole in wholes if whole not in scores][: _MOST_TRIED - len(scores)]
        clouds = [np.concatenate([pieces[index] for index in sorted(whole)]) for whole in new]
        scores.update(zip(new, (float(each.max()) for each in namer.scores(clouds)), strict=True))

    wholes = [frozenset([index]) for index in range(len(pieces))]
    score(wholes)
    while True:
        growing = (whole for whole in wholes if scores[whole] < _COMPLETE)
        pairs = [(a, b) for a, b in combinations(growing, 2) if not near.isdisjoint(product(a, b))]
        score([a | b for a, b in pairs])
        gains = [
            a | b for a, b in pairs if scores.get(a | b, 0) > max(scores[a], scores[b]) + _GAIN
        ]
        if not gains:
            return [whole for whole in wholes if scores[whole] > _SURE]
        best = max(gains, key=scores.__getitem__)
        wholes = [best, *(whole for whole in wholes if not whole & best)]


def _neighbours(voxels: Voxels, labels: Indices, count: int) -> set[tuple[int, int]]:
    """The pairs among the first `count` objects, both ways round."""
    from scipy.spatial import KDTree  # Slow to import, and objects never need it.

    nodes, starts = group(centroids(voxels), labels, count)
    samples = [nodes[a : b : 1 + (b - a) // _NODES_COMPARED] for a, b in pairwise(starts)]
    owners = np.repeat(range(count), list(map(len, samples)))
    pairs = owners[KDTree(np.concatenate(samples)).query_pairs(_GAP_CELLS, output_type="ndarray")]
    touching = np.zeros((count, count), bool)
    touching[pairs[:, 0], pairs[:, 1]] = True
    return {(a, b) for a, b in np.argwhere(touching | touching.T).tolist()}
