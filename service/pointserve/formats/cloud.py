"""What the readers return, and the limits that they keep to."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pointserve.arrays import Indices, Points
from pointserve.errors import Unusable, quoted
from pointserve.jit import kernel

XYZ = ("x", "y", "z")
Columns = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Limits:
    bytes: int = 256 * 2**20
    """Of a file, and of its content once decompressed."""
    points: int = 10_000_000
    faces: int = 10_000_000
    header_bytes: int = 2**16


@dataclass(frozen=True)
class Cloud:
    """Every point of a file, in file order, invalid ones included."""

    points: Points
    format: str = "ply"
    height: int = 1
    triangles: Indices | None = None
    fields: Mapping[str, NDArray[Any]] = field(default_factory=dict)

    @property
    def width(self) -> int:
        return len(self.points) // self.height


def require_xyz(names: list[str]) -> None:
    if missing := [axis for axis in XYZ if axis not in names]:
        raise Unusable(
            f"the points have no {' or '.join(missing)} coordinate, only "
            f"{quoted(' '.join(names), 80)}: save the cloud with fields x, y and z"
        )


def pop_points(columns: Columns) -> Points:
    """Move x, y and z into one new array, of float32 where that loses nothing."""
    axes = [columns.pop(axis) for axis in XYZ]
    points = np.empty((len(axes[0]), 3), np.result_type(np.float32, *axes))
    with np.errstate(invalid="ignore"):  # Signalling NaNs are just more NaNs.
        x, y, z = (axis.astype(points.dtype, copy=False).view() for axis in axes)
    x.flags.writeable = y.flags.writeable = z.flags.writeable = False  # Fewer types to compile.
    _interleave(x, y, z, points)
    return points


@kernel
def _interleave(x: Points, y: Points, z: Points, points: Points) -> None:
    """NumPy is seven times slower wherever a header's length leaves the values unaligned."""
    for i in range(len(points)):
        points[i, 0], points[i, 1], points[i, 2] = x[i], y[i], z[i]
