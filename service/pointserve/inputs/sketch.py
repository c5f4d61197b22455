"""A cloud of any size, unit and pose as about a thousand voxels: what the survey model sees."""

from typing import NamedTuple

import numpy as np

from pointserve.arrays import Doubles, Floats, Indices, Points
from pointserve.geometry.axes import normals_of, surface_axes
from pointserve.geometry.grid import extent
from pointserve.geometry.links import link
from pointserve.geometry.thinning import lowest_cells
from pointserve.geometry.voxels import Voxels, voxelise
from pointserve.jit import kernel

SKETCH_POINTS = 3072
_CELLS_PER_SIZE = 8
_FARTHEST_SIZES = 8
_LATTICE = 2**15


class Sketch(NamedTuple):
    points: Doubles
    axes: Doubles
    normals: Floats
    """In the cloud's own frame, as `normals_of` gives them."""
    middle: Doubles
    cell: float
    """In the cloud's own unit."""

    def voxels(self, signs: tuple[int, int, int] = (1, 1, 1)) -> Voxels:
        """Along `axes`, each reversed or not."""
        return voxelise(self.points, self.middle, self.axes * np.array(signs)[:, None] / self.cell)[
            0
        ]


def draw(points: Points, box: Doubles) -> Doubles:
    """Points as densely as the cloud has them, and the same ones in any order, unit or place."""
    drawn = lowest_cells(_lattice_keys(points, box), SKETCH_POINTS)
    if len(drawn) < min(len(points), SKETCH_POINTS) // 2:
        # Far outliers may have left the scene only a corner of the lattice.
        inner = np.quantile(points, [0.1, 0.9], axis=0, method="lower").astype(np.float64)
        drawn = lowest_cells(_lattice_keys(points, inner), SKETCH_POINTS)
    return points.take(drawn, axis=0).astype(np.float64)


def sketch(drawn: Doubles) -> Sketch:
    """The size of a cloud is its points' median distance from their middle."""
    middle = np.partition(drawn.T, len(drawn) // 2)[:, len(drawn) // 2]
    offsets = drawn - middle
    distances = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
    size = float(np.partition(distances, len(drawn) // 2)[len(drawn) // 2]) or 1.0
    near = drawn[distances <= _FARTHEST_SIZES * size]
    cell = size / _CELLS_PER_SIZE
    normals = normals_of(link(voxelise(near, middle, np.eye(3) / cell)[0])[1])
    return Sketch(near, surface_axes(normals), normals, middle, cell)


@kernel
def _lattice_keys(points: Points, box: Doubles) -> Indices:
    keys, flat = np.empty(len(points), np.int32), points.reshape(-1)
    scale, (x0, y0, z0) = _LATTICE / extent(box), box[0]
    for i in range(len(points)):
        x = np.int32(min(max((flat[3 * i] - x0) * scale + 0.3183, -1e9), 1e9))
        y = np.int32(min(max((flat[3 * i + 1] - y0) * scale + 0.3183, -1e9), 1e9))
        z = np.int32(min(max((flat[3 * i + 2] - z0) * scale + 0.3183, -1e9), 1e9))
        keys[i] = (x * 1_600_033 + y) * 40_009 + z & 0x7FFFFFFF
    return keys
