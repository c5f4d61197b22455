"""`pointserve evaluate`: take every measurement of a model, for its manifest and its report."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from pointserve.cli.local import LocalClient
from pointserve.client import Client
from pointserve.errors import Unusable
from pointserve.runtime.manifest import Labels, ObjectManifest, SceneManifest
from pointserve.runtime.model import MANIFEST_FILE, read_manifest, write_manifest
from pointserve.runtime.store import ZOO
from pointserve.settings import Settings
from pointserve_models.data.dataset import Dataset, Shape
from pointserve_models.data.folders import read_dataset
from pointserve_models.data.simulation import non_objects
from pointserve_models.evaluation.conditions import ROTATED, SINGLE_VIEW, SPARSE, UPRIGHT, Condition
from pointserve_models.evaluation.measure import Outcomes, ServedModel, measure_name
from pointserve_models.evaluation.pages import Pages, Sweeps
from pointserve_models.evaluation.scenes import evaluate_scenes, held_out, score_frames
from pointserve_models.training.scene_recipe import SceneRecipe

_NON_OBJECTS = 200
_SWEEP_SHAPES = 800
_SWEEPS = {"points": (64, 128, 256, 512, 1024), "noise": (0, 0.01, 0.02, 0.03, 0.05)}


def evaluate_folder(
    model: str,
    data: Path,
    report: Path | None,
    write: bool,
    up: str | None,
    outsiders: Path | None,
    url: str | None,
) -> None:
    folder = (Path(model) if (Path(model) / MANIFEST_FILE).exists() else ZOO / model).resolve()
    manifest = read_manifest(folder)
    client = connect(url, folder)
    if isinstance(manifest, ObjectManifest):
        served = ServedModel(client, folder.name, manifest)
        figures = _evaluate_objects(served, data, report, up, outsiders)
    elif isinstance(manifest, SceneManifest) and not (report or outsiders):
        figures = evaluate_scenes(client, folder, manifest, data, up)
    else:
        raise Unusable(
            "--report and --outsiders are for objects' models, and the survey has no labels"
        )
    print_figures(figures)
    if write:
        rounded = {name: round(value, 4) for name, value in figures.items()}
        write_manifest(folder, manifest.model_copy(update={"metrics": rounded}))


def connect(url: str | None, model: Path) -> Client:
    return (
        Client(url, os.environ.get("POINTSERVE_API_KEY"))
        if url
        else LocalClient(Settings(models=model))
    )


def print_figures(figures: dict[str, float]) -> None:
    for name, value in figures.items():
        print(f"{name if name.isprintable() else ascii(name):39} {value:.4f}")


def report_training(model: Path, data: Path, recipe: SceneRecipe) -> None:
    """Each class's IoU on the frames that a run held out, through the serving pipeline."""
    client = connect(None, model)
    for name, source in recipe.sources.items():
        print(f"IoU on the frames held out of {data / name}")
        files = held_out(data / name, source)
        print_figures(
            score_frames(client, model.resolve().name, recipe.labels.classes, files, source)
        )


def _evaluate_objects(
    served: ServedModel, data: Path, report: Path | None, up: str | None, outsiders: Path | None
) -> dict[str, float]:
    model, manifest, dataset = served.model, served.manifest, read_dataset(data, up)
    if dataset.labels.task != manifest.task:
        raise Unusable(f"{model} is a model to {manifest.task}, but {data} is not such data")
    shapes = dataset.test or dataset.validation
    print(f"{len(shapes)} shapes of the {'test' if dataset.test else 'validation'} split")

    poses = [UPRIGHT] if dataset.upright and manifest.input.up != "ignored" else []
    poses += [ROTATED] if manifest.input.pose == "free" else []
    if not poses:
        raise Unusable(f"{model} only works on upright shapes: give the files' axis with --up")
    conditions = poses + [
        c for c in (SPARSE, SINGLE_VIEW) if c.upright in {p.upright for p in poses}
    ]
    outcomes = {c.name: served.measure(shapes, dataset.labels, c) for c in conditions}
    figures = _figures(outcomes, dataset)
    # A model that must be told the category takes the caller's word, and flags nothing.
    if not manifest.input.needs_category:
        figures |= _flagged(served, poses[-1], outsiders)
    if report:
        some = [
            shapes[i] for i in np.random.default_rng(0).permutation(len(shapes))[:_SWEEP_SHAPES]
        ]
        sweeps = _sweep(served, some, dataset.labels, poses)
        Pages(model, dataset.labels, outcomes, sweeps, len(some)).write(report)
    return figures


def _figures(outcomes: dict[str, Outcomes], dataset: Dataset) -> dict[str, float]:
    figures, measure = {}, measure_name(dataset.labels)
    for name, result in outcomes.items():
        figures[f"{measure}_{name}"] = float(result.marks.mean())
        figures[f"class_{measure}_{name}"] = float(np.mean(list(result.per_class().values())))
        # An upright condition tells a segmenter its category, so there is no guess to score.
        if not dataset.labels.parts or name in (ROTATED.name, SINGLE_VIEW.name):
            figures[f"calibration_error_{name}"] = result.calibration_error
            figures[f"uncertain_{name}"] = float(result.uncertain.mean())
    return figures


def _flagged(served: ServedModel, pose: Condition, outsiders: Path | None) -> dict[str, float]:
    rng, draws = np.random.default_rng(1), range(_NON_OBJECTS)
    groups = {
        "noise_balls": [Shape(non_objects.noise_ball(rng), 0) for _ in draws],
        "planes": [Shape(non_objects.bare_plane(rng), 0) for _ in draws],
        "lines": [Shape(non_objects.line(rng), 0) for _ in draws],
    }
    if outsiders:
        other, own = read_dataset(outsiders), served.manifest.labels.classes
        strangers = other.test or other.validation
        groups["outsiders"] = [s for s in strangers if other.labels.classes[s.label] not in own]
    return {f"uncertain_{name}": served.share_flagged(g, pose) for name, g in groups.items()}


def _sweep(
    served: ServedModel, shapes: list[Shape], labels: Labels, poses: list[Condition]
) -> Sweeps:
    def mean_mark(pose: Condition, setting: str, value: float) -> float:
        varied = replace(pose, **{setting: value})  # type: ignore[arg-type]
        return float(served.measure(shapes, labels, varied).marks.mean())

    return {
        setting: {pose.name: {v: mean_mark(pose, setting, v) for v in values} for pose in poses}
        for setting, values in _SWEEPS.items()
    }
