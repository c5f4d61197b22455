"""Polygons and strips to triangles."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pointserve.arrays import Indices
from pointserve.errors import Malformed
from pointserve.formats.cloud import Limits
from pointserve.jit import kernel


def triangulate(
    lengths: Indices, corners: NDArray[Any], points: int, limits: Limits, strips: bool = False
) -> Indices | None:
    """The triangles, if any, of faces whose `corners` follow one another."""
    if not len(corners):
        return None
    for index in (corners.min(), corners.max()):
        if not -strips <= index < points:
            raise Malformed(f"a face refers to point {index}, but the file has {points} points")
    most = int(np.maximum(lengths - 2, 0).sum())
    limits.check(triangles=most)
    triangles = _triangulate(lengths, corners.astype(np.int32, copy=False), strips, most)
    return triangles if len(triangles) else None


def triangulate_array(faces: NDArray[Any], points: int, limits: Limits) -> Indices | None:
    """For faces that all have the same number of corners, one a row."""
    lengths = np.full(len(faces), faces.shape[-1], np.int32)
    return triangulate(lengths, faces.ravel(), points, limits)


@kernel
def _triangulate(lengths: Indices, items: Indices, strips: bool, most: int) -> Indices:
    """Polygons as fans, or strips, in which -1 starts a new one, with their winding kept."""
    triangles = np.empty((most, 3), np.int32)
    start = made = 0
    for length in lengths:
        run = 0
        for i in range(start, start + length):
            run = 0 if items[i] < 0 else run + 1
            if run >= 3:
                a, b = items[i - 2] if strips else items[start], items[i - 1]
                if strips and run % 2 == 0:
                    a, b = b, a
                triangles[made, 0], triangles[made, 1], triangles[made, 2] = a, b, items[i]
                made += 1
        start += length
    return triangles[:made]
