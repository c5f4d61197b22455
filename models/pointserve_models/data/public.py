"""ModelNet40 and ShapeNetPart, in the layouts that they are downloaded in."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from tqdm import tqdm

from pointserve.errors import Unusable
from pointserve.geometry.mesh import sample_surface
from pointserve.runtime.manifest import Labels
from pointserve_models.data.benchmarks import SHAPENET_PART
from pointserve_models.data.dataset import Dataset, Shape, clean_shape, split_dataset

_KEPT_POINTS = 2048


def read_modelnet_meshes(folder: Path) -> Dataset:
    """The original: CLASS/train/*.off and CLASS/test/*.off."""
    classes = sorted({path.parents[1].name for path in folder.glob("*/train/*.off")})
    train, test = (
        [
            clean_shape(_sample_off(path), classes.index(path.parents[1].name))
            for path in _progress(sorted(folder.glob(f"*/{split}/*.off")))
        ]
        for split in ("train", "test")
    )
    return split_dataset(Labels(classes=tuple(classes)), train, [], test)


def read_modelnet_hdf5(folder: Path) -> Dataset:
    """modelnet40_ply_hdf5_2048."""
    classes = tuple((folder / "shape_names.txt").read_text().split())
    splits: dict[str, list[Shape]] = {"train": [], "test": []}
    for split, shapes in splits.items():
        for path in sorted(folder.glob(f"*{split}*.h5")):
            with h5py.File(path) as stored:
                clouds, labels = stored["data"][:], stored["label"][:].ravel().tolist()
            shapes += map(clean_shape, _z_up(clouds), labels)
    return split_dataset(Labels(classes=classes), splits["train"], [], splits["test"])


def read_modelnet_text(folder: Path) -> Dataset:
    """modelnet40_normal_resampled."""
    classes = tuple((folder / "modelnet40_shape_names.txt").read_text().split())

    def read(name: str) -> Shape:
        kind = name.rpartition("_")[0]
        rows = _load_text(folder / kind / f"{name}.txt", delimiter=",", max_rows=_KEPT_POINTS)
        return clean_shape(_z_up(rows[:, :3]), classes.index(kind), normals=_z_up(rows[:, 3:]))

    train, test = (
        list(map(read, _progress((folder / f"modelnet40_{split}.txt").read_text().split())))
        for split in ("train", "test")
    )
    return split_dataset(Labels(classes=classes), train, [], test)


def read_shapenet_text(folder: Path) -> Dataset:
    """shapenetcore_partanno_segmentation_benchmark_v0, with or without `_normal`."""
    lines = (folder / "synsetoffset2category.txt").read_text().lower().splitlines()
    label_of = {line.split()[1]: SHAPENET_PART.classes.index(line.split()[0]) for line in lines}

    def read(entry: str) -> Shape:
        _, synset, name = entry.split("/")
        label, root = label_of[synset], folder / synset
        if (root / "points").is_dir():
            points = _load_text(root / "points" / f"{name}.pts")
            parts = _load_text(root / "points_label" / f"{name}.seg")[:, 0] - 1
            return clean_shape(_z_up(points), label, parts)
        rows = _load_text(root / f"{name}.txt")
        parts = rows[:, -1] - SHAPENET_PART.part_columns(label).start
        return clean_shape(_z_up(rows[:, :3]), label, parts, _z_up(rows[:, 3:6]))

    train, validation, test = (
        list(map(read, _progress(json.loads(listing.read_bytes()))))
        for split in ("train", "val", "test")
        for listing in [folder / "train_test_split" / f"shuffled_{split}_file_list.json"]
    )
    return split_dataset(SHAPENET_PART, train, validation, test)


def _z_up(points: np.typing.NDArray[Any]) -> np.typing.NDArray[Any]:
    """These copies have y up."""
    return np.asarray(points[..., [0, 2, 1]] * [1, -1, 1])


def _load_text(path: Path, **options: Any) -> np.typing.NDArray[np.float64]:
    try:
        return np.loadtxt(path, ndmin=2, **options)
    except ValueError as error:
        raise Unusable(f"{path}: {error}") from error


def _sample_off(path: Path) -> np.typing.NDArray[np.float64]:
    try:
        # Many of ModelNet's files lack the line break after the keyword.
        numbers = np.array(path.read_text().removeprefix("OFF").split(), float)
        end = 3 + 3 * int(numbers[0])
        vertices, faces = numbers[3:end].reshape(-1, 3), numbers[end:].reshape(int(numbers[1]), 4)
        if faces[:, 1:].min() < 0 or faces[:, 1:].max() >= len(vertices):
            raise ValueError("a face refers to a vertex that does not exist")
        points = sample_surface(vertices, faces[:, 1:].astype(np.int32), _KEPT_POINTS)[0]
        if not len(points):
            raise ValueError("it has no area")
    except (ValueError, IndexError) as error:
        raise Unusable(f"{path} is not a triangle mesh in OFF format: {error}") from error
    return points


def _progress(items: Iterable[Any]) -> Iterable[Any]:
    return tqdm(items, "reading", unit="file", leave=False, delay=1, disable=None)
