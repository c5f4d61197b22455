"""Labelled shapes, split for training."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pointserve.arrays import Floats, Indices
from pointserve.geometry.normals import unit
from pointserve.geometry.pose import project
from pointserve.geometry.thinning import to_unit_sphere
from pointserve.runtime.manifest import Labels, Provenance
from pointserve_models.data.benchmarks import provenance_of

UNLABELLED = -1
_VALIDATION_SEED = 0
_PUBLIC_VALIDATION_SHARE = 0.06


@dataclass(frozen=True)
class Shape:
    """Points in the unit sphere, with +z up where the data set has an up."""

    points: Floats
    label: int
    parts: Indices | None = None
    """Per point, an index into its class's parts, or `UNLABELLED`."""
    normals: Floats | None = None
    captured: bool = False
    """Whether it is only what a sensor saw, so that there is no view of it left to simulate."""

    def take(self, rows: NDArray[np.integer]) -> "Shape":
        parts = None if self.parts is None else self.parts[rows]
        normals = None if self.normals is None else self.normals[rows]
        return Shape(self.points.take(rows, axis=0), self.label, parts, normals, self.captured)

    def moved(self, points: NDArray[np.floating]) -> "Shape":
        """With each point shifted too little to turn its normal."""
        return replace(self, points=np.ascontiguousarray(points, np.float32))

    def transformed(self, matrix: NDArray[np.floating]) -> "Shape":
        normals = None if self.normals is None else unit(self.normals @ np.linalg.inv(matrix))
        return replace(
            self, points=project(self.points, matrix.astype(np.float32)), normals=normals
        )

    def with_clutter(self, points: NDArray[np.floating]) -> "Shape":
        joined = self.take(np.pad(np.arange(len(self.points)), (0, len(points))))
        joined.points[len(self.points) :] = points
        if joined.parts is not None:
            joined.parts[len(self.points) :] = UNLABELLED
        if joined.normals is not None:
            joined.normals[len(self.points) :] = 0, 0, 1
        return joined


@dataclass(frozen=True)
class Dataset:
    labels: Labels
    train: list[Shape]
    validation: list[Shape]
    test: list[Shape] = field(default_factory=list)
    upright: bool = True
    provenance: Provenance = field(default_factory=Provenance)

    @property
    def from_meshes(self) -> bool:
        """Whether a class was given as one mesh. Only its examples are known to be captures."""
        return any(shape.captured for shape in self.train)


def hold_out(shapes: list[Shape], share: float) -> tuple[list[Shape], list[Shape]]:
    """Split off the same `share` of each class, at least one, as validation on every run."""
    rng = np.random.default_rng(_VALIDATION_SEED)
    labels = np.array([shape.label for shape in shapes])
    held = np.zeros(len(shapes), bool)
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        held[rng.choice(members, max(1, round(share * len(members))), replace=False)] = True
    return [shapes[i] for i in np.flatnonzero(~held)], [shapes[i] for i in np.flatnonzero(held)]


def clean_shape(
    points: NDArray[Any],
    label: int,
    parts: NDArray[Any] | None = None,
    normals: NDArray[Any] | None = None,
    captured: bool = False,
) -> Shape:
    """A shape from points that are all valid."""
    scaled = to_unit_sphere(np.ascontiguousarray(points, np.float64))[0]
    numbers = None if parts is None else parts.astype(np.int32)
    return Shape(scaled, label, numbers, None if normals is None else unit(normals), captured)


def split_dataset(
    labels: Labels, train: list[Shape], validation: list[Shape], test: list[Shape]
) -> Dataset:
    """A public data set, with a validation split held out if it comes with none."""
    if not validation:
        train, validation = hold_out(train, _PUBLIC_VALIDATION_SHARE)
    return Dataset(labels, train, validation, test, provenance=provenance_of(labels))
