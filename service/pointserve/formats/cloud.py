"""What the readers return and the writers take, and the limits that the readers keep to."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from pointserve.arrays import Colours, Indices, Mask, Points
from pointserve.errors import TooLarge, Unusable, quoted
from pointserve.jit import kernel

XYZ = ("x", "y", "z")
Columns = dict[str, NDArray[Any]]
Notation = Literal["binary", "decimal", "decimal float32"]
"""How a file holds numbers: as bits, as digits, or as digits that it declares to be float32."""
Viewpoint = tuple[float, ...]
"""The sensor's position, then its rotation as the quaternion w, x, y, z."""
AT_ORIGIN: Viewpoint = (0, 0, 0, 1, 0, 0, 0)


class EveryName(Container[str]):
    def __contains__(self, name: object) -> bool:
        return True


ALL_FIELDS = EveryName()
"""Asks a reader for all that a writer can keep."""


@dataclass(frozen=True)
class Limits:
    bytes: int = 256 * 2**20
    """Of a file, and of its content once decompressed."""
    points: int = 10_000_000
    faces: int = 10_000_000
    header_bytes: int = 2**16

    def check(self, points: int = 0, triangles: int = 0, expanded: int = 0, size: int = 0) -> None:
        if size > self.bytes:
            raise TooLarge(f"the file has {size} bytes; the limit is {self.bytes}")
        if points > self.points:
            raise TooLarge(f"the file has {points} points; the limit is {self.points}")
        if triangles > self.faces:
            raise TooLarge(f"the faces make {triangles} triangles; the limit is {self.faces}")
        if expanded > self.bytes:
            raise TooLarge(f"the file decompresses to {expanded} bytes; the limit is {self.bytes}")


@dataclass(frozen=True)
class Cloud:
    """Every point of a file, in file order, invalid ones included."""

    points: Points
    format: str = "ply"
    height: int = 1
    triangles: Indices | None = None
    fields: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """By lower-case name. One with several values a point is (n, k), under its name and `[]`."""
    spellings: Mapping[str, str] = field(default_factory=dict)
    """The file's own spelling of those names."""
    viewpoint: Viewpoint = AT_ORIGIN
    notation: Notation = "binary"
    las: Any = None
    """laspy's header and records, of a LAS or LAZ file that was read with `ALL_FIELDS`."""

    @property
    def width(self) -> int:
        return len(self.points) // self.height

    def with_vectors_apart(self) -> "Cloud":
        """So that whoever looks up a field by its name gets one value a point."""
        keys = {key: f"{key}[]" for key, values in self.fields.items() if values.ndim > 1}
        if not keys:
            return self
        fields = {keys.get(key, key): values for key, values in self.fields.items()}
        spellings = {keys.get(key, key): name for key, name in self.spellings.items()}
        return replace(self, fields=fields, spellings=spellings)

    def select(self, kept: Mask) -> "Cloud":
        """Some of the points, with their fields and the triangles among them."""
        triangles = None
        if self.triangles is not None and (whole := kept[self.triangles].all(axis=1)).any():
            triangles = (np.cumsum(kept, dtype=np.int32) - 1)[self.triangles[whole]]
        fields = {name: values[kept] for name, values in self.fields.items()}
        return replace(
            self, points=self.points[kept], height=1, triangles=triangles, fields=fields, las=None
        )


@dataclass(frozen=True)
class Annotation:
    """What a writer adds to a cloud."""

    fields: Columns = field(default_factory=dict)
    colours: Colours | None = None
    comments: Sequence[str] = ()


def spellings_of(names: Iterable[str]) -> dict[str, str]:
    """Each name under its lower case, in order. A repeated one gets its position as a suffix."""
    spellings: dict[str, str] = {}
    for position, name in enumerate(names, start=1):
        while name.lower() in spellings:
            name = f"{name}_{position}"
        spellings[name.lower()] = name
    return spellings


def require_xyz(names: list[str]) -> None:
    if missing := [axis for axis in XYZ if axis not in names]:
        raise Unusable(
            f"the points have no {' or '.join(missing)} coordinate, only "
            f"{quoted(' '.join(names), 80)}: save the cloud with fields x, y and z"
        )


def pop_points(columns: Columns) -> Points:
    """Move x, y and z into one new array, of float32 where that loses nothing."""
    axes = [columns.pop(axis) for axis in XYZ]
    axes = [axis if axis.ndim == 1 else axis[:, 0] for axis in axes]
    single = np.result_type(np.float32, *axes) == np.float32
    points = np.empty((len(axes[0]), 3), np.float32 if single else np.float64)
    with np.errstate(invalid="ignore", over="ignore"):  # Signalling NaNs are just more NaNs.
        x, y, z = (axis.astype(points.dtype, copy=False).view() for axis in axes)
    x.flags.writeable = y.flags.writeable = z.flags.writeable = False  # Fewer types to compile.
    _interleave(x, y, z, points)
    return points


@kernel
def _interleave(x: Points, y: Points, z: Points, points: Points) -> None:
    """NumPy is seven times slower wherever a header's length leaves the values unaligned."""
    for i in range(len(points)):
        points[i, 0], points[i, 1], points[i, 2] = x[i], y[i], z[i]
