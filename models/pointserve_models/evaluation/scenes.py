"""Send labelled frames through a client, and report each class's IoU."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

from pointserve.client import Client
from pointserve.errors import ModelError, Unusable
from pointserve.runtime.manifest import SceneManifest
from pointserve_models.checkpoint import WEIGHTS_FILE, find_checkpoint
from pointserve_models.data.files import files_in
from pointserve_models.data.frames.files import (
    LabelledFile,
    read_labelled,
    read_names,
    split_folder,
)
from pointserve_models.data.frames.frame import UNLABELLED, Vocabulary
from pointserve_models.data.frames.sources import Source, last_strip
from pointserve_models.evaluation.metrics import Confusion
from pointserve_models.training.loop import RECIPE_FILE
from pointserve_models.training.recipes import read_recipe
from pointserve_models.training.scene_recipe import SceneRecipe


def evaluate_scenes(
    client: Client, folder: Path, manifest: SceneManifest, data: Path, up: str | None
) -> dict[str, float]:
    """On the `test` frames if there are any, or else on those that training holds out."""
    source = source_for(folder, data)
    test = split_folder(data, "test") or (data if data.name == "test" else None)
    print(f"The {'test' if test else 'validation'} frames")
    files = read_labelled(test) if test else held_out(data, source)
    return score_frames(client, folder.name, manifest.labels.classes, files, source, up)


def score_frames(
    client: Client,
    model: str,
    classes: tuple[str, ...],
    files: Iterable[LabelledFile],
    source: Source,
    up: str | None = None,
) -> dict[str, float]:
    confusion, vocabulary = Confusion(classes), Vocabulary(classes)
    for file in files:
        answer = client.segment(file.path or file.cloud.points, model=model, up=up)
        ids = [-1 if s["class_id"] is None else s["class_id"] for s in answer["segments"]]
        confusion.add(source.labels_of(file, vocabulary), np.take([*ids, -1], answer["labels"]))
    if not (ious := confusion.ious()):
        raise Unusable(f"no label in these frames is one of the classes {', '.join(classes)}")
    return {f"iou_{name}": iou for name, iou in ious.items()} | {
        "miou": float(np.mean([*ious.values()]))
    }


def held_out(data: Path, source: Source) -> Iterator[LabelledFile]:
    folder = split_folder(data, "train") or data
    paths = files_in(folder)
    if len(paths) > 1:
        return read_labelled(folder, list(compress(paths, source.splits([p.stem for p in paths]))))
    files = list(read_labelled(folder))  # One file may pack several frames.
    if len(files) > 1:
        return compress(files, source.splits([file.name for file in files]))
    aside = np.where(last_strip(files[0].cloud.points), files[0].values, UNLABELLED)
    return iter([replace(files[0], values=aside)])


def source_for(model: Path, data: Path) -> Source:
    """How the model's recipe reads this data: as the source whose label names fit it best."""
    try:
        recipe = read_recipe(
            find_checkpoint(
                model if (model / WEIGHTS_FILE).exists() else Path(model.name)
            ).with_name(RECIPE_FILE)
        )
    except (ModelError, OSError):
        return Source()
    names = set(read_names(split_folder(data, "train") or data) or ())

    def fits(source: Source) -> bool:
        listed = {name for members in source.classes.values() for name in members}
        return bool(listed) and listed <= names

    sources = recipe.sources.values() if isinstance(recipe, SceneRecipe) else ()
    return next(filter(fits, sources), Source())
