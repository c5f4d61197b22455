"""What an object's model learns from beside its data set: scans, views and "none of these"."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.random import Generator
from pydantic import Field, PositiveInt

from pointserve.arrays import Doubles, Points
from pointserve.errors import Unusable
from pointserve.records import Record, optional
from pointserve.runtime.manifest import Labels
from pointserve_models.data.augment import single_view
from pointserve_models.data.cutouts import cut_out, with_leftovers
from pointserve_models.data.dataset import Shape, clean_shape
from pointserve_models.data.files import files_in
from pointserve_models.data.folders import read_dataset
from pointserve_models.data.frames.files import LabelledFile, read_labelled, split_folder
from pointserve_models.data.simulation.chance import pick
from pointserve_models.data.simulation.meshes import read_mesh
from pointserve_models.data.simulation.unknowns import everyday_thing, nameless_thing, surface_of
from pointserve_models.data.simulation.views import views

NONE = "none of these"
_KEPT_POINTS = 4096
_STANDING, _GENERATED_STANDING = 0.97, 0.6
_GENERATORS = {"everyday": everyday_thing, "nameless": nameless_thing}


class Supplement(Record):
    kind: Literal["shapes", "meshes", "cutouts", "frames", "everyday", "nameless"]
    """A data set of shapes; meshes, each of the class of its folder or its name; the objects in
    labelled frames; those frames whole, as "none of these"; or generated things, likewise."""
    share: float = Field(gt=0, lt=1)
    """Of all that training draws."""
    folder: str = optional("")
    """Relative to the folder that holds the data set."""
    classes: dict[str, tuple[str, ...]] = optional({})
    """The folder's classes that each of the model's, or "none of these", takes in."""
    held_out: tuple[str, ...] = optional(())
    """Patterns for the names of frames not to train on."""
    count: PositiveInt = optional(1000)
    """The most frames to read, or how many things to generate."""
    views: int = optional(0, ge=0)
    """How many to ray-cast of each mesh or generated thing. Any at all need Open3D."""


@dataclass(frozen=True)
class Pool:
    shapes: list[Shape]
    share: float

    def draw(self, rng: Generator) -> Shape:
        return pick(self.shapes, rng, self._weights)

    @cached_property
    def _weights(self) -> Doubles:
        """Part of the way to drawing every class equally often."""
        labels = np.array([shape.label for shape in self.shapes])
        return np.asarray(np.bincount(labels)[labels] ** -0.3)


def read_supplement(root: Path, source: Supplement, labels: Labels, rng: Generator) -> Pool:
    own = [*labels.classes, NONE]
    if unknown := source.classes.keys() - set(own):
        raise Unusable(f"the recipe names classes that the data lacks: {', '.join(unknown)}")
    label_of = {name: own.index(c) for c, names in source.classes.items() for name in names}
    folder, none = root / source.folder, len(labels.classes)
    match source.kind:
        case "shapes":
            shapes = _shapes(folder, label_of)
        case "meshes":
            shapes = _meshes(folder, label_of, source.views, rng)
        case "cutouts":
            shapes = _cutouts(_frames(folder, source), label_of, rng)
        case "frames":
            shapes = _scenes(_frames(folder, source), none, rng)
        case "everyday" | "nameless":
            shapes = _generated(source, none, rng)
    if not (found := list(shapes)):
        raise Unusable(f"{folder} holds nothing of the classes that the recipe names")
    return Pool(found, source.share)


def _shapes(folder: Path, label_of: dict[str, int]) -> Iterator[Shape]:
    dataset = read_dataset(folder)
    for shape in dataset.train:
        if (name := dataset.labels.classes[shape.label]) in label_of:
            yield replace(shape, label=label_of[name], parts=None)


def _meshes(folder: Path, label_of: dict[str, int], count: int, rng: Generator) -> Iterator[Shape]:
    for path in files_in(folder):
        label = label_of.get(path.stem, label_of.get(path.parent.name))
        if label is not None:
            mesh = read_mesh(path)
            yield from [surface_of(mesh, label)] * (1 + count // 4)
            yield from views(mesh, label, count, _STANDING, rng)


def _generated(source: Supplement, label: int, rng: Generator) -> Iterator[Shape]:
    for _ in range(source.count):
        mesh = _GENERATORS[source.kind](rng)
        yield (whole := surface_of(mesh, label))
        if source.views:
            crowded = source.kind == "everyday"
            yield from views(mesh, label, source.views, _GENERATED_STANDING, rng, crowded)
        else:
            yield single_view(replace(whole, captured=True), 0, rng)[0]


def _frames(folder: Path, source: Supplement) -> Iterator[LabelledFile]:
    files = read_labelled(split_folder(folder, "train") or folder)
    kept = (f for f in files if not any(fnmatch(f.name, held) for held in source.held_out))
    return islice(kept, source.count)


def _cutouts(
    files: Iterator[LabelledFile], label_of: dict[str, int], rng: Generator
) -> Iterator[Shape]:
    for file in files:
        for name, points in cut_out(file, label_of):
            yield from [_capture(points, label_of[name], _KEPT_POINTS, rng)] * 2
            if (boxed := with_leftovers(points, file.cloud.points)) is not None:
                yield _capture(boxed, label_of[name], _KEPT_POINTS, rng)


def _scenes(files: Iterator[LabelledFile], label: int, rng: Generator) -> Iterator[Shape]:
    """Each frame thinned out, and the halves of it."""
    for file in files:
        points = file.cloud.points[file.values >= 0]
        yield _capture(points, label, _KEPT_POINTS, rng)
        yield _capture(points, label, _KEPT_POINTS // 4, rng)
        along = points[:, :2] @ rng.normal(size=2)
        yield _capture(points[along >= np.median(along)], label, _KEPT_POINTS // 2, rng)


def _capture(points: Points, label: int, most: int, rng: Generator) -> Shape:
    rows = rng.choice(len(points), min(most, len(points)), replace=False)
    return clean_shape(points[rows], label, captured=True)
