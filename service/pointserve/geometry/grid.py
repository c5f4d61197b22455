"""Bounding boxes, cubic grids over them, and a hash of their cells."""

import numpy as np

from pointserve.arrays import Doubles, Points
from pointserve.jit import kernel

# CAD and sensor coordinates are often round fractions of their extent. Odd margins keep them
# off the cell walls, where the rounding of a change of unit would tip them over.
_LOW_MARGIN = 0.3183
_MARGINS = 0.5772


@kernel
def bounds(points: Points) -> Doubles:
    """The (2, 3) lowest and highest corner of finite points."""
    x0 = x1 = points[0, 0]
    y0 = y1 = points[0, 1]
    z0 = z1 = points[0, 2]
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        x0, y0, z0 = x if x < x0 else x0, y if y < y0 else y0, z if z < z0 else z0
        x1, y1, z1 = x if x > x1 else x1, y if y > y1 else y1, z if z > z1 else z1
    return np.array([[x0, y0, z0], [x1, y1, z1]], np.float64)


@kernel
def extent(box: Doubles) -> float:
    """The longest side, kept above zero so that it can divide."""
    return float(max(box[1, 0] - box[0, 0], box[1, 1] - box[0, 1], box[1, 2] - box[0, 2], 1e-30))


@kernel
def cells(points: Points, box: Doubles, side: int) -> np.typing.NDArray[np.int32]:
    """Each point's cell, as (x * side + y) * side + z, in a cube of `side` cells over `box`."""
    scale = (side - _MARGINS) / extent(box)
    x0, y0, z0, last = box[0, 0], box[0, 1], box[0, 2], side - 1.0
    found = np.empty(len(points), np.int32)
    flat = points.reshape(-1)
    for i in range(len(points)):
        x = np.int32(min(max((flat[3 * i] - x0) * scale + _LOW_MARGIN, 0.0), last))
        y = np.int32(min(max((flat[3 * i + 1] - y0) * scale + _LOW_MARGIN, 0.0), last))
        z = np.int32(min(max((flat[3 * i + 2] - z0) * scale + _LOW_MARGIN, 0.0), last))
        found[i] = (x * side + y) * side + z
    return found


@kernel
def cell_centres(found: np.typing.NDArray[np.int32], box: Doubles, side: int) -> Doubles:
    """The middle of each cell that `cells` names."""
    width = extent(box) / (side - _MARGINS)
    centres = np.empty((len(found), 3))
    for i in range(len(found)):
        rest = np.uint32(found[i])
        for axis in (2, 1, 0):
            centres[i, axis] = box[0, axis] + (rest % np.uint32(side) + 0.5 - _LOW_MARGIN) * width
            rest = np.uint32(rest // np.uint32(side))
    return centres


@kernel
def scramble(key: int) -> int:
    """A one-to-one hash of 32 bits."""
    for _ in range(3):
        key = ((key ^ (key >> 15)) * 0x2C1B3C6D + 0x3779B1) & 0xFFFFFFFF
    return key
