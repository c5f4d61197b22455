"""Objects cut out of labelled frames, as a user would cut them."""

from collections.abc import Collection, Iterator

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from pointserve.arrays import Indices, Points
from pointserve_models.data.frames.files import LabelledFile

_LINK = 0.1
"""Metres. Where a frame has no instances, points of one class this near are of one object."""
_FEWEST_POINTS = 150
_MOST_LEFTOVER = 0.6


def cut_out(file: LabelledFile, classes: Collection[str]) -> Iterator[tuple[str, Points]]:
    """Each object of these classes, with its class."""
    for value, name in file.names.items():
        if name in classes:
            own = file.values == value
            points, instances = file.cloud.points[own], file.instances[own]
            pieces = instances if instances.any() else 1 + _connected(points)
            numbers, sizes = np.unique(pieces[pieces > 0], return_counts=True)
            for number in numbers[sizes >= _FEWEST_POINTS]:
                yield name, points[pieces == number]


def with_leftovers(points: Points, frame: Points) -> Points | None:
    """All that a box around the object holds, unless that is no more, or mostly something else."""
    low, high = points.min(axis=0) - _LINK / 2, points.max(axis=0) + _LINK / 2
    slab = frame[(frame[:, 0] >= low[0]) & (frame[:, 0] <= high[0])]
    boxed: Points = slab[((slab >= low) & (slab <= high)).all(axis=1)]
    return boxed if 0.05 < len(boxed) / len(points) - 1 < _MOST_LEFTOVER else None


def _connected(points: Points) -> Indices:
    cells = ((points - points.min(axis=0)) / (_LINK / 2.5)).astype(np.int64)
    keys = np.ravel_multi_index(tuple(cells.T), tuple(cells.max(axis=0) + 1))
    _, firsts, cell_of = np.unique(keys, return_index=True, return_inverse=True)
    pairs = KDTree(points[firsts]).query_pairs(_LINK, output_type="ndarray")
    links = coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), (len(firsts),) * 2)
    return np.asarray(connected_components(links, directed=False)[1][cell_of], np.int32)
