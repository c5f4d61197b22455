"""Tell a folder of frames from one of objects, and work out a recipe for a user's frames."""

from collections import Counter
from pathlib import Path

import numpy as np

from pointserve.errors import PointserveError, Unusable
from pointserve.formats import colours, read_file
from pointserve.geometry.voxels import voxelise
from pointserve.inputs.channels import INTENSITY
from pointserve.inputs.valid import ValidCloud
from pointserve.runtime.manifest import Framing, Provenance, SceneLabels
from pointserve.runtime.store import Store
from pointserve.settings import Settings
from pointserve.tasks.survey import Survey
from pointserve_models.data.files import files_in
from pointserve_models.data.frames.augment import FrameAugmentation
from pointserve_models.data.frames.files import (
    LABEL_FIELDS,
    LabelledFile,
    read_labelled,
    split_folder,
)
from pointserve_models.data.frames.sources import Source
from pointserve_models.networks.pyramid import Pyramid
from pointserve_models.training.scene_recipe import SceneRecipe

_FILES_JUDGED = 7
_MOST_CLASSES = 256
_POINTS_PER_CELL = 2.5
_PURITY = 0.985
_FEWEST_NODES = 4000
_CELL_STEP = 2**0.25
_EPOCHS = 32
_NETWORK = Pyramid(widths=(24, 32, 64, 96, 128), expansion=1)
"""In a few minutes on a CPU, more steps of a small network gain more than fewer of a large one."""


def holds_frames(data: Path) -> bool:
    """Whether the files right in the folder, or in its `train`, are whole labelled frames."""
    folder = split_folder(data, "train") or data
    paths = [path for path in files_in(folder) if path.parent == folder]
    votes, surveyor = [], Store(Settings(device="cpu", models=None)).surveyor
    for path in paths[:: 1 + len(paths) // _FILES_JUDGED]:
        try:
            cloud = ValidCloud(read_file(path, fields=LABEL_FIELDS))
        except PointserveError:
            continue  # Whichever reader is chosen names the bad files.
        if cloud.file.fields.keys() & set(LABEL_FIELDS):
            only_frames_have_it = "label" not in cloud.file.fields
            votes.append(only_frames_have_it or Survey(cloud, surveyor).scene_score > 0.5)
    return 2 * sum(votes) > len(votes)


def recipe_for_frames(data: Path, framing: Framing) -> SceneRecipe:
    points: Counter[str] = Counter()
    in_instances: Counter[str] = Counter()
    values: dict[str, int] = {}
    cells: list[float] = []
    coloured, intensities = [], []
    for file in read_labelled(split_folder(data, "train") or data):
        for value, name in file.names.items():
            values[name], own = value, file.values == value
            points[name] += int(own.sum())
            in_instances[name] += int(np.count_nonzero(file.instances[own]))
        if file.names and len(cells) < _FILES_JUDGED:
            cells.append(_cell_for(file))
        colour, intensity = colours(file.cloud), file.cloud.fields.get(INTENSITY, np.zeros(1))
        coloured.append(colour is not None and np.ptp(colour, axis=0).any())
        # LAS has these fields whether or not anything was measured.
        intensities.append(np.nanquantile(intensity, 0.995) * (np.nanstd(intensity) > 0))
    classes = tuple(sorted(values, key=values.__getitem__))
    if not 2 <= len(classes) <= _MOST_CLASSES:
        raise Unusable(
            f"the frames hold {len(classes)} different labels: 2 to {_MOST_CLASSES} are needed"
        )
    objects = tuple(name for name in classes if 2 * in_instances[name] > points[name])
    return SceneRecipe(
        provenance=Provenance(data=f"{len(coloured)} of the user's own frames"),
        epochs=_EPOCHS,
        learning_rate=0.008,
        muon_width=16,
        architecture=_NETWORK,
        labels=SceneLabels(classes=classes, objects=objects),
        sources={".": Source()},
        framing=framing,
        cell=float(f"{np.median(cells) * framing.metres_per_unit:.2g}"),
        colour=all(coloured),
        full_intensity=float(np.median(intensities)) if min(intensities) > 0 else None,
        augmentation=FrameAugmentation(mixed=0.2),
    )


def _cell_for(file: LabelledFile) -> float:
    """Large enough to hold a few points, and then as large as still keeps the classes apart.

    The larger the cell, the farther the network sees.
    """
    cloud = ValidCloud(file.cloud)
    points, kept = np.unique(cloud.points, axis=0, return_index=True)
    labels = np.unique(file.values[cloud.mask][kept], return_inverse=True)[1]
    middle = np.median(points, axis=0).astype(np.float64)
    cell = float(np.median(np.abs(points - middle).max(axis=1))) / np.sqrt(len(points)) or 1.0
    while len(voxelise(points, middle, np.eye(3) / cell)[0].keys) * _POINTS_PER_CELL > max(
        len(points), 20
    ):
        cell *= _CELL_STEP
    while True:
        voxels, cell_of = voxelise(points, middle, np.eye(3) / (cell * _CELL_STEP))
        drawn = np.zeros(len(voxels.keys) + 1, labels.dtype)
        drawn[cell_of] = labels
        purity = np.mean(np.bincount(labels, drawn[cell_of] == labels) / np.bincount(labels))
        if purity < _PURITY or len(voxels.keys) < _FEWEST_NODES:
            return float(cell)
        cell *= _CELL_STEP
