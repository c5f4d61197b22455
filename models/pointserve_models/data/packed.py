"""Data sets packed as `train.npz`, and optionally `val.npz` and `test.npz`."""

from pathlib import Path

import numpy as np

from pointserve.errors import Unusable
from pointserve.runtime.manifest import Labels
from pointserve_models.data.dataset import Dataset, Shape, clean_shape, split_dataset


def read_packed(folder: Path) -> Dataset:
    with np.load(folder / "train.npz") as arrays:
        if missing := {"xyz", "labels", "classes"} - set(arrays):
            raise Unusable(f"{folder / 'train.npz'} lacks the arrays {', '.join(sorted(missing))}")
        classes = tuple(arrays["classes"].tolist())
        names = arrays["part_names"].tolist() if "parts" in arrays else []
    parts = tuple(
        tuple(name.removeprefix(f"{c}_") for name in names if name.startswith(f"{c}_"))
        for c in classes
    )
    labels = Labels(classes=classes, parts=parts if names else ())
    splits = (_read_split(folder / f"{split}.npz", labels) for split in ("train", "val", "test"))
    return split_dataset(labels, *splits)


def _read_split(path: Path, labels: Labels) -> list[Shape]:
    if not path.exists():
        return []
    with np.load(path) as stored:
        arrays = dict(stored)
    shapes = []
    for i, label in enumerate(arrays["labels"].tolist()):
        parts = arrays["parts"][i] - labels.part_columns(label).start if labels.parts else None
        shapes.append(clean_shape(arrays["xyz"][i].T, label, parts))
    return shapes
