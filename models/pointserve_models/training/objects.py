"""From a data set and a recipe to a calibrated checkpoint."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import nn
from tqdm import tqdm

from pointserve.errors import ModelError
from pointserve.geometry.normals import estimate_normals
from pointserve.inputs.plan import Plan
from pointserve.runtime.manifest import ObjectManifest, Provenance
from pointserve.runtime.store import DEFAULTS
from pointserve_models.checkpoint import WEIGHTS_FILE, Card, load_checkpoint, save_checkpoint
from pointserve_models.data.batches import Sampler
from pointserve_models.data.dataset import Dataset, Shape
from pointserve_models.data.folders import read_dataset
from pointserve_models.training.loop import LOG_FILE, STATE_FILE, Trainer
from pointserve_models.training.object_validation import Validation
from pointserve_models.training.recipe import RECIPE_FILE, Recipe, fine_tuning, read_recipe

_SCRATCH = "scratch"
_INHERITED = ("data", "credit", "terms")


def train_folder(
    data: Path,
    out: Path,
    start: str | None,
    recipe_file: Path | None,
    epochs: int | None,
    up: str | None,
    outsiders: Path | None,
    teachers: list[Path],
    device: str,
) -> None:
    """`pointserve train`: with no recipe, fine-tune the shipped model for the data's task."""
    dataset = read_dataset(data, up)
    if recipe_file:
        recipe = read_recipe(recipe_file)
    else:
        start = start or DEFAULTS[dataset.labels.task]
        template = DEFAULTS[dataset.labels.task] if start == _SCRATCH else start
        recipe = fine_tuning(load_checkpoint(Path(template))[1].architecture, dataset)
    if epochs:
        recipe = recipe.model_copy(update={"epochs": epochs})
    if recipe.outsider_classes and not outsiders:
        raise ModelError(
            "this recipe also learns from other data: name its folder with --outsiders"
        )
    if device == "cuda" and not torch.cuda.is_available():
        raise ModelError("PyTorch finds no CUDA device: use --device cpu, or a CUDA build of torch")
    device = "cuda" if device != "cpu" and torch.cuda.is_available() else "cpu"
    print(
        f"{len(dataset.train)} shapes to train on and {len(dataset.validation)} held out; {device}"
    )
    weights = None if start in (None, _SCRATCH) else Path(str(start))
    others = read_dataset(outsiders) if outsiders else None
    train(dataset, recipe, out, weights, others, teachers, device)
    print((out / LOG_FILE).read_text().splitlines()[-1])


def train(
    dataset: Dataset,
    recipe: Recipe,
    folder: Path,
    start: Path | None = None,
    outsiders: Dataset | None = None,
    teachers: Sequence[Path] = (),
    device: str = "cpu",
) -> None:
    """Leave weights, recipe and log in `folder`, resuming a run that was interrupted there."""
    if (folder / WEIGHTS_FILE).exists():
        raise ModelError(f"{folder} already holds a trained model: choose another folder")
    torch.manual_seed(recipe.seed)
    network = recipe.architecture.build(dataset.labels)
    provenance = dataset.provenance.model_copy(update={"description": recipe.description})
    if start:
        # Terms that bind the starting weights bind what is made from them.
        earlier = _start_from(network, dataset, recipe, start)
        provenance = provenance.model_copy(
            update={
                key: _both(getattr(provenance, key), getattr(earlier, key)) for key in _INHERITED
            }
        )
    plan = recipe.architecture.plan(segment=bool(dataset.labels.parts))
    if not dataset.upright:
        if plan.up == "required":
            raise ModelError("this network only works upright: give the files' axis with --up")
        plan = plan.model_copy(update={"up": "ignored"})
    if plan.normals:
        dataset = _with_normals(dataset)
    sampler = Sampler(dataset, plan, recipe.augmentation, _outsiders(outsiders, recipe))
    validation = Validation(sampler, device)
    taught_by = [_teacher(path, plan, dataset) for path in teachers]

    folder.mkdir(parents=True, exist_ok=True)
    Trainer(network, sampler, recipe, taught_by, device).fit(folder, validation)

    manifest = ObjectManifest(
        task=dataset.labels.task,
        provenance=provenance,
        input=plan,
        labels=dataset.labels,
        calibration=validation.calibrate(network),
    )
    (folder / RECIPE_FILE).write_text(recipe.model_dump_json(indent=2) + "\n", "utf-8")
    save_checkpoint(folder, network, Card(architecture=recipe.architecture, manifest=manifest))
    (folder / STATE_FILE).unlink()


def _start_from(network: nn.Module, dataset: Dataset, recipe: Recipe, start: Path) -> Provenance:
    """Take over all that `start` has learnt, less its output layers if the labels differ."""
    trained, card = load_checkpoint(start)
    if card.architecture.kind != recipe.architecture.kind:
        raise ModelError(f"{start} is another kind of network than the recipe's")
    outputs = () if card.manifest.labels == dataset.labels else ("classes.", "parts.")
    state = {k: v for k, v in trained.state_dict().items() if not k.startswith(outputs)}
    try:
        network.load_state_dict(state, strict=False)
    except RuntimeError as error:
        raise ModelError(f"{start} does not fit the recipe's architecture: {error}") from error
    return card.manifest.provenance


def _teacher(path: Path, plan: Plan, dataset: Dataset) -> nn.Module:
    network, card = load_checkpoint(path)
    if (card.manifest.input, card.manifest.labels) != (plan, dataset.labels):
        raise ModelError(f"{path} cannot teach this network: its inputs or classes differ")
    return network


def _both(own: str, inherited: str) -> str:
    return "; ".join(dict.fromkeys(filter(None, [own, inherited])))


def _with_normals(dataset: Dataset) -> Dataset:
    def complete(shapes: list[Shape]) -> list[Shape]:
        return [
            replace(s, normals=estimate_normals(s.points)) if s.normals is None else s
            for s in tqdm(shapes, "normals", leave=False, disable=None)
        ]

    return replace(dataset, train=complete(dataset.train), validation=complete(dataset.validation))


def _outsiders(other: Dataset | None, recipe: Recipe) -> list[Shape]:
    if other is None:
        return []
    wanted = recipe.outsider_classes or other.labels.classes
    return [shape for shape in other.train if other.labels.classes[shape.label] in wanted]
