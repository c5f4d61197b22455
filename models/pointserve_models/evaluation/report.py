"""`pointserve evaluate`: figures for a manifest; per-class results and plots for the docs."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from pointserve.client import Client
from pointserve.errors import Unusable
from pointserve.inference.store import MANIFEST_FILE, ZOO, read_manifest
from pointserve.local import LocalClient
from pointserve.settings import Settings
from pointserve_models.data import non_objects, scenes
from pointserve_models.data.dataset import Dataset, Shape
from pointserve_models.data.layouts import read_dataset
from pointserve_models.evaluation.conditions import ROTATED, SINGLE_VIEW, SPARSE, UPRIGHT, Condition
from pointserve_models.evaluation.measure import Examiner, Outcomes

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
    manifest, dataset = read_manifest(folder), read_dataset(data, up)
    if dataset.labels.task != manifest.labels.task:
        raise Unusable(f"{model} is a model to {manifest.labels.task}, but {data} is not such data")
    client = Client(url) if url else LocalClient(Settings(models=folder))
    examiner = Examiner(client, folder.name, manifest)
    shapes = dataset.test or dataset.validation
    print(f"{len(shapes)} shapes of the {'test' if dataset.test else 'validation'} split")

    poses = [UPRIGHT] if dataset.upright and manifest.plan.up != "ignored" else []
    poses += [ROTATED] if manifest.plan.pose == "free" else []
    if not poses:
        raise Unusable(f"{model} only works on upright shapes: give the files' axis with --up")
    conditions = poses + [
        c for c in (SPARSE, SINGLE_VIEW) if c.upright in {p.upright for p in poses}
    ]
    outcomes = {c.name: examiner.measure(shapes, dataset.labels, c) for c in conditions}
    figures = _figures(outcomes, dataset) | _flagged(examiner, shapes, poses[-1], outsiders)
    figures = {name: round(value, 4) for name, value in figures.items()}
    for name, value in figures.items():
        print(f"{name:40}{value:.4f}")

    if write:
        updated = manifest.model_copy(update={"metrics": figures})
        (folder / MANIFEST_FILE).write_text(updated.model_dump_json(indent=2) + "\n", "utf-8")
    if report:
        report.mkdir(parents=True, exist_ok=True)
        (report / f"{folder.name}.md").write_text(
            _class_table(folder.name, outcomes, dataset), "utf-8"
        )
        _plot_sweeps(examiner, shapes, dataset, poses).savefig(report / f"{folder.name}.png")


def _measure_name(dataset: Dataset) -> str:
    return "miou" if dataset.labels.parts else "accuracy"


def _figures(outcomes: dict[str, Outcomes], dataset: Dataset) -> dict[str, float]:
    figures, measure = {}, _measure_name(dataset)
    for name, result in outcomes.items():
        figures[f"{measure}_{name}"] = float(result.merit.mean())
        figures[f"class_{measure}_{name}"] = float(np.mean(list(result.per_class().values())))
        # An upright condition tells a segmenter its category, so there is no guess to score.
        if not dataset.labels.parts or name in (ROTATED.name, SINGLE_VIEW.name):
            figures[f"calibration_error_{name}"] = result.calibration_error
            figures[f"uncertain_{name}"] = float(result.uncertain.mean())
    return figures


def _flagged(
    examiner: Examiner, shapes: list[Shape], pose: Condition, outsiders: Path | None
) -> dict[str, float]:
    rng, draws = np.random.default_rng(1), range(_NON_OBJECTS)
    groups = {
        "noise_balls": [Shape(non_objects.noise_ball(rng), 0) for _ in draws],
        "planes": [Shape(non_objects.bare_plane(rng), 0) for _ in draws],
        "scenes": [Shape(scenes.scene(shapes, rng), 0) for _ in draws],
    }
    if outsiders:
        other, own = read_dataset(outsiders), examiner.manifest.labels.classes
        strangers = other.test or other.validation
        groups["outsiders"] = [s for s in strangers if other.labels.classes[s.label] not in own]
    return {f"uncertain_{name}": examiner.share_flagged(g, pose) for name, g in groups.items()}


def _class_table(model: str, outcomes: dict[str, Outcomes], dataset: Dataset) -> str:
    columns = [result.per_class() for result in outcomes.values()]
    counts = np.bincount(next(iter(outcomes.values())).labels)
    rows = [["class", "shapes", *outcomes], ["---", *["---:"] * (1 + len(outcomes))]]
    for label in columns[0]:
        cells = [f"{100 * column[label]:.1f}" for column in columns]
        rows.append([dataset.labels.classes[label], str(counts[label]), *cells])
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    title = f"# `{model}`: {_measure_name(dataset)} per class, in percent"
    return f"{title}\n\nWritten by `pointserve evaluate`.\n\n{table}"


def _plot_sweeps(
    examiner: Examiner, shapes: list[Shape], dataset: Dataset, poses: list[Condition]
) -> Figure:
    some = [shapes[i] for i in np.random.default_rng(0).permutation(len(shapes))[:_SWEEP_SHAPES]]
    figure = Figure((8, 3), dpi=100, layout="constrained")
    figure.suptitle(f"{examiner.model}, on {len(some)} shapes")
    by_points, by_noise = figure.subplots(1, 2, sharey=True)
    for axes, (setting, values) in zip((by_points, by_noise), _SWEEPS.items(), strict=True):
        for pose in poses:
            varied = [replace(pose, **{setting: value}) for value in values]  # type: ignore[arg-type]
            merits = [100 * examiner.measure(some, dataset.labels, c).merit.mean() for c in varied]
            axes.plot(values, merits, "o-", label=pose.name.replace("_", " "))
        axes.grid(alpha=0.3)
    by_points.set_xscale("log")
    by_points.set_xticks(_SWEEPS["points"], map(str, _SWEEPS["points"]))
    by_points.minorticks_off()
    by_points.set(xlabel="points", ylabel=f"{_measure_name(dataset)}, %")
    by_noise.set(xlabel="noise, standard deviation in radii")
    by_noise.legend()
    return figure
