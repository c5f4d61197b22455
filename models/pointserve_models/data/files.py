"""A user's own files: a folder or a mesh per class, or files with a `label` for each point."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from tqdm import tqdm

from pointserve.arrays import Doubles, Indices
from pointserve.errors import PointserveError, Unusable
from pointserve.formats import SUFFIXES, is_cloud_file, read_file
from pointserve.geometry.pose import turn_upright
from pointserve.inputs.sampled import NORMAL_FIELDS, SampledCloud
from pointserve.runtime.manifest import Labels, Provenance
from pointserve_models.data.dataset import UNLABELLED, Dataset, Shape, hold_out
from pointserve_models.data.own_meshes import examples_of, is_unlabelled_mesh, read_own_mesh

T = TypeVar("T")
NAMES_FILE = "labels.txt"
_IGNORED = (*SUFFIXES, ".md", ".json", ".png", ".jpg", ".jpeg", ".mtl", ".db", ".ini")
"""Unless they are clouds: a .txt file may be one, or a README."""
_KEPT_POINTS = 6144
_VALIDATION_SHARE = 0.2
_MOST_PARTS = 256
_SPLITS = ("train", "test")


def read_files(folder: Path, up: Doubles | None) -> Dataset:
    """Subfolders are classes. So are the files in `folder` itself, unless they are labelled."""
    loose = [path for path in files_in(folder) if path.parent == folder]
    clouds = list(filter(is_cloud_file, loose))
    if clouds and not is_unlabelled_mesh(clouds[0]):
        labels, shapes, test = *_read_segmented(folder, up), list[Shape]()
    else:
        labels, shapes, test = _read_classes(folder, loose if clouds else [], up)
    train, validation = hold_out(shapes, _VALIDATION_SHARE)
    provenance = Provenance(data=f"{len(files_in(folder))} of the user's own files")
    return Dataset(labels, train, validation, test, up is not None, provenance)


def _read_classes(
    folder: Path, meshes: list[Path], up: Doubles | None
) -> tuple[Labels, list[Shape], list[Shape]]:
    """CLASS.stl, and either CLASS/* or train/CLASS/* beside test/CLASS/*."""
    roots = [folder / split for split in _SPLITS] if (folder / "train").is_dir() else [folder]
    folders = {p.name for p in roots[0].iterdir() if p.is_dir() and p.name[0] != "."}
    modelled = {path.stem for path in meshes}
    classes = sorted(folders | modelled)
    if len(classes) < 2 and not meshes:
        raise Unusable(
            f"{folder} needs a folder for each of at least two classes, a mesh for each class, "
            "or files that have a label field"
        )
    files = {
        path: (split, label)
        for split, root in enumerate(roots)
        for label, name in enumerate(classes)
        for path in files_in(root / name)
    }
    counts = Counter(files.values())
    if few := [c for label, c in enumerate(classes) if counts[0, label] < 2 and c not in modelled]:
        raise Unusable(f"each class needs at least two files; these have fewer: {', '.join(few)}")
    splits: tuple[list[Shape], list[Shape]] = [], []
    shapes = _read_all(list(files), partial(_read_shape, up=up, labelled=False))
    for shape, (split, label) in zip(shapes, files.values(), strict=True):
        splits[split].append(replace(shape, label=label))
    for path, mesh in zip(meshes, _read_all(meshes, partial(read_own_mesh, up=up)), strict=True):
        splits[0].extend(examples_of(mesh, classes.index(path.stem), up is not None))
    return Labels(classes=tuple(classes)), *splits


def _read_segmented(folder: Path, up: Doubles | None) -> tuple[Labels, list[Shape]]:
    shapes = _read_all(files_in(folder), partial(_read_shape, up=up, labelled=True))
    values = np.unique(np.concatenate([s.parts for s in shapes if s.parts is not None]))
    values = values[values != UNLABELLED]
    if len(shapes) < 2 or len(values) < 2:
        raise Unusable(f"{folder} needs at least two files, and two different labels among them")
    if len(values) > _MOST_PARTS:
        raise Unusable(f"the files hold {len(values)} different labels; the limit is {_MOST_PARTS}")
    names = [str(value) for value in values]
    if (folder / NAMES_FILE).exists():
        lines = (folder / NAMES_FILE).read_text("utf-8-sig", "replace").splitlines()
        if values[-1] >= len(lines):
            raise Unusable(
                f"{NAMES_FILE} has {len(lines)} lines, so no name for label {values[-1]}"
            )
        names = [lines[value].strip() for value in values]
    for shape in shapes:
        assert shape.parts is not None
        known = shape.parts != UNLABELLED
        shape.parts[known] = np.searchsorted(values, shape.parts[known])
    return Labels(classes=(folder.resolve().name,), parts=(tuple(names),)), shapes


def files_in(folder: Path) -> list[Path]:
    """All that may be meant as data: a file of another format is then refused, not passed over."""
    paths = (path for path in sorted(folder.rglob("*")) if path.is_file())
    shown = (p for p in paths if not any(part[0] == "." for part in p.relative_to(folder).parts))
    return [path for path in shown if is_cloud_file(path) or path.suffix.lower() not in _IGNORED]


def _read_all(paths: list[Path], read: Callable[[Path], T]) -> list[T]:
    contents, faults = [], []
    for path in tqdm(paths, "reading", unit="file", leave=False, delay=1, disable=None):
        try:
            contents.append(read(path))
        except (PointserveError, OSError) as error:
            faults.append(f"{path}: {error}")
    if faults:
        raise Unusable("\n  ".join(["fix or remove these files:", *faults]))
    return contents


def _read_shape(path: Path, up: Doubles | None, labelled: bool) -> Shape:
    cloud = SampledCloud(read_file(path, fields=chain(["label"], *NORMAL_FIELDS)))
    shape = Shape(cloud.sample(_KEPT_POINTS).points, 0, normals=cloud.normals(_KEPT_POINTS))
    shape = shape if up is None else shape.transformed(turn_upright(up))
    if not labelled:
        return shape
    if "label" not in cloud.file.fields:
        raise Unusable("it has no label field. To classify, sort the files into a folder per class")
    return replace(
        shape, parts=whole_labels(cloud.at_sample(_KEPT_POINTS, cloud.file.fields["label"]))
    )


def whole_labels(stored: np.typing.NDArray[Any]) -> Indices:
    """A field's values, with `UNLABELLED` for those that are negative or no number."""
    known = (stored >= 0) & (stored < np.float64(2**31))
    if stored.dtype.kind == "f" and (stored[known] % 1).any():
        raise Unusable("its labels are not whole numbers")
    return np.where(known, stored, np.int32(UNLABELLED)).astype(np.int32)
