"""From a data set and a recipe to a calibrated checkpoint."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import nn
from tqdm import tqdm

from pointserve.errors import ModelError
from pointserve.geometry.normals import estimate_normals
from pointserve.inputs.plan import Plan
from pointserve.runtime.manifest import ObjectManifest
from pointserve_models.checkpoint import Card, load_checkpoint
from pointserve_models.data.batches import Batch, Sampler, collate
from pointserve_models.data.dataset import Dataset, Shape
from pointserve_models.data.supplements import Pool
from pointserve_models.training.course import seeded
from pointserve_models.training.loop import fit, save_run, start_from
from pointserve_models.training.object_loss import ObjectLoss
from pointserve_models.training.object_recipe import Recipe
from pointserve_models.training.object_validation import Validation

_SMALLEST_SHARD = 16


def train_objects(
    dataset: Dataset,
    recipe: Recipe,
    folder: Path,
    start: Path | None = None,
    outsiders: Dataset | None = None,
    teachers: Sequence[Path] = (),
    device: str = "cpu",
    supplements: Sequence[Pool] = (),
) -> None:
    """Leave weights, recipe and log in `folder`, resuming a run that was interrupted there."""
    plan = recipe.architecture.plan(segment=bool(dataset.labels.parts))
    if not dataset.upright:
        if plan.up == "required":
            raise ModelError("this network only works upright: give the files' axis with --up")
        plan = plan.model_copy(update={"up": "ignored"})
    if plan.normals:
        dataset = _with_normals(dataset)
    sampler = Sampler(
        dataset, plan, recipe.augmentation, _outsiders(outsiders, recipe), supplements
    )
    course = ObjectCourse(sampler, recipe, [_teacher(t, plan, dataset) for t in teachers], device)

    provenance = dataset.provenance.model_copy(update={"description": recipe.description})
    labels = dataset.labels
    manifest = ObjectManifest(
        task=labels.task,
        provenance=provenance,
        input=plan,
        labels=labels,
        exact_shapes=dataset.from_meshes,
    )
    torch.manual_seed(recipe.seed)
    card = Card(architecture=recipe.architecture, manifest=manifest)
    network = card.build()
    if start:
        card = start_from(network, card, start)
    fit(network, course, folder, device)
    calibration = course.validation.calibrate(network, recipe.flagged_share)
    provenance = card.manifest.provenance.including(recipe.credits)
    card = card.with_manifest(calibration=calibration, provenance=provenance)
    save_run(folder, network, card, recipe)


class ObjectCourse:
    def __init__(
        self, sampler: Sampler, recipe: Recipe, teachers: list[nn.Module], device: str
    ) -> None:
        labels, shapes = sampler.dataset.labels, len(sampler.dataset.train)
        self.sampler, self.recipe, self.labels_json = sampler, recipe, labels.model_dump_json()
        self.validation = Validation(sampler, device)
        self.loss = ObjectLoss(labels, recipe.label_smoothing, teachers)
        self.batch_size = min(recipe.batch_size, max(4, shapes))
        self.steps = max(1, shapes // self.batch_size)
        self.most_shards = self.batch_size // _SMALLEST_SHARD

    def draw(self, step: int, shard: int, shards: int) -> Batch:
        epoch, place = divmod(step, self.steps)
        order = self.sampler.epoch(self.recipe.balance, seeded(self.recipe, epoch))
        order = np.resize(order, (self.steps, self.batch_size))
        rng, plan = seeded(self.recipe, epoch, place + 1, shard), self._plan_at(step)
        return collate([self.sampler.draw(i, plan, rng) for i in order[place, shard::shards]])

    def score(self, network: nn.Module, step: int) -> dict[str, float]:
        return self.validation.score(network, self._plan_at(step))

    def _plan_at(self, step: int) -> Plan:
        return self.recipe.plan_at(step / (self.recipe.epochs * self.steps), self.sampler.plan)


def _teacher(path: Path, plan: Plan, dataset: Dataset) -> nn.Module:
    network, card = load_checkpoint(path)
    manifest = card.manifest
    if not isinstance(manifest, ObjectManifest) or (manifest.input, manifest.labels) != (
        plan,
        dataset.labels,
    ):
        raise ModelError(f"{path} cannot teach this network: its inputs or classes differ")
    return network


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
