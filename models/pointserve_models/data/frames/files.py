"""Labelled frames as their files hold them: in a folder, or in its `train` and `test` folders."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from pointserve.arrays import Indices
from pointserve.errors import PointserveError, Unusable
from pointserve.formats import COLOUR_FIELDS, Cloud, read_file
from pointserve.inputs.valid import ValidCloud
from pointserve_models.data.files import NAMES_FILE, files_in, whole_labels
from pointserve_models.data.frames.frame import UNLABELLED

LABEL_FIELDS = ("label", "classification")
_FIELDS = (*LABEL_FIELDS, "instance", "intensity", *COLOUR_FIELDS)
_NO_NAME = ("unlabelled", "unlabeled", "")
_ASPRS = """
    unlabelled unclassified ground low_vegetation medium_vegetation high_vegetation building
    low_noise 8 water rail road 12 wire_guard wire tower wire_connector bridge high_noise
"""


@dataclass(frozen=True)
class LabelledFile:
    name: str
    cloud: Cloud
    values: Indices
    """Each point's label as the file has it, or `UNLABELLED`."""
    instances: Indices
    names: dict[int, str]
    """The name of each value that occurs and stands for a class."""
    path: Path | None = None


def split_folder(folder: Path, split: str) -> Path | None:
    """Where a data set keeps its `train` or `test` frames, if it has such a folder."""
    return folder / split if (folder / split).is_dir() else None


def read_names(folder: Path) -> list[str] | None:
    """The names of the labels, from 0. A split's are beside its folder."""
    for place in (folder, folder.parent) if folder.name in ("train", "test") else (folder,):
        if (place / NAMES_FILE).exists():
            text = (place / NAMES_FILE).read_text("utf-8-sig", "replace")
            return [line.strip() for line in text.splitlines()]
    return None


def read_labelled(folder: Path, paths: list[Path] | None = None) -> Iterator[LabelledFile]:
    """Each of the folder's files, or else of `paths`, in turn.

    The bad ones are named together, at the end.
    """
    if not folder.is_dir():
        raise Unusable(f"{folder} is not a folder")
    lines, faults = read_names(folder), []
    for path in tqdm(
        paths or files_in(folder), "reading", unit="file", leave=False, delay=1, disable=None
    ):
        try:
            if path.suffix == ".npz":
                yield from _unpack(path)
            else:
                yield replace(
                    _labelled(path.stem, read_file(path, fields=_FIELDS), lines), path=path
                )
        except (PointserveError, OSError) as error:
            faults.append(f"{path}: {error}")
    if faults:
        raise Unusable("\n  ".join(["fix or remove these files:", *faults]))


def _labelled(name: str, cloud: Cloud, lines: list[str] | None) -> LabelledFile:
    field = next((field for field in LABEL_FIELDS if field in cloud.fields), None)
    if field is None:
        raise Unusable(f"it has no field named {' or '.join(LABEL_FIELDS)}")
    values = np.where(ValidCloud(cloud).mask, whole_labels(cloud.fields[field]), UNLABELLED)
    present = [value for value in np.unique(values).tolist() if value != UNLABELLED]
    if lines is None:
        standard = dict(enumerate(_ASPRS.split())) if field == "classification" else {}
        names = {value: standard.get(value, str(value)) for value in present}
    elif present and present[-1] >= len(lines):
        raise Unusable(f"{NAMES_FILE} has {len(lines)} lines, so no name for label {present[-1]}")
    else:
        names = {value: lines[value] for value in present}
    instances = whole_labels(cloud.fields.get("instance", np.zeros(len(values)))).clip(min=0)
    named = {value: name for value, name in names.items() if name.lower() not in _NO_NAME}
    return LabelledFile(name, cloud, values, instances, named)


def _unpack(path: Path) -> Iterator[LabelledFile]:
    """Tabletops packed as `xyz` (frames, 3, points), `scale`, `ids` and `instances`."""
    with np.load(path) as arrays:
        if missing := {"xyz", "scale", "ids", "instances"} - set(arrays):
            raise Unusable(f"it lacks the arrays {', '.join(sorted(missing))}")
        frames = zip(
            arrays["ids"], arrays["xyz"] * arrays["scale"], arrays["instances"], strict=True
        )
    for name, xyz, instances in frames:
        fields = {"label": instances > 0, "instance": instances}
        yield _labelled(
            name, Cloud(np.ascontiguousarray(xyz.T), fields=fields), ["table", "object"]
        )
