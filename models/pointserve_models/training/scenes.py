"""From labelled frames and a recipe to a calibrated scene checkpoint."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from scipy.special import softmax
from torch import nn

from pointserve.arrays import Floats
from pointserve.inputs.pyramid import build_pyramid
from pointserve.runtime.manifest import SceneCalibration, SceneManifest
from pointserve_models.checkpoint import Card
from pointserve_models.data.batches import Batch, as_tensors
from pointserve_models.data.frames.crops import Cropper, Nodes, nodes_of
from pointserve_models.data.frames.frame import UNLABELLED, Collection, FrameSet
from pointserve_models.data.frames.sources import read_sources
from pointserve_models.evaluation.metrics import Confusion
from pointserve_models.training.course import seeded
from pointserve_models.training.loop import fit, save_run, start_from
from pointserve_models.training.scene_loss import SceneLoss
from pointserve_models.training.scene_recipe import SceneRecipe
from pointserve_models.training.teaching import Teacher, taught

_FRAMES_SCORED = 24
_NODES_SCORED = 150_000


def train_scenes(
    data: Path,
    recipe: SceneRecipe,
    folder: Path,
    start: Path | None = None,
    device: str = "cpu",
    teachers: Sequence[Path] = (),
) -> None:
    """Leave weights, recipe and log in `folder`, resuming a run that was interrupted there."""
    frames = read_sources(data, recipe.sources, recipe.labels, recipe.plan, recipe.framing)
    if teachers:
        loaded = [Teacher(path, frames, recipe.plan, device) for path in teachers]
        frames = taught(frames, loaded, seeded(recipe))
    manifest = SceneManifest(
        provenance=recipe.provenance.model_copy(update={"description": recipe.description}),
        input=recipe.plan,
        framing=recipe.framing,
        labels=recipe.labels,
    )
    torch.manual_seed(recipe.seed)
    card = Card(architecture=recipe.architecture, manifest=manifest)
    network = card.build()
    if start:
        card = start_from(network, card, start)
    course = SceneCourse(frames, recipe, device)
    fit(network, course, folder, device)
    calibration = SceneCalibration(
        temperature=course.temperature(network), threshold=recipe.threshold
    )
    save_run(folder, network, card.with_manifest(calibration=calibration), recipe)


class SceneCourse:
    def __init__(self, frames: FrameSet, recipe: SceneRecipe, device: str) -> None:
        self.frames, self.recipe, self.device = frames, recipe, device
        self.steps, self.labels_json = recipe.steps, frames.labels.model_dump_json()
        # Batch norm needs more than one crop.
        self.most_shards = recipe.nodes // (2 * recipe.crop_nodes)
        self._cropper = Cropper(frames, recipe.plan, recipe.augmentation)
        self.loss = SceneLoss(frames.allowed, self._cropper.class_shares, recipe.instance_weight)

    def draw(self, step: int, shard: int, shards: int) -> Batch:
        rng = seeded(self.recipe, step, shard)
        return as_tensors(
            self._cropper.batch(self.recipe.nodes // shards, self.recipe.crop_nodes, rng)
        )

    def score(self, network: nn.Module, step: int) -> dict[str, float]:
        """Each source's mean IoU over nodes, weighted by their points."""
        scores = {}
        for collection in self.frames.collections:
            confusion = Confusion(self.frames.labels.classes)
            for nodes, logits in self._predict(network, collection):
                confusion.add(nodes.drawn.labels, logits.argmax(axis=1), nodes.sizes)
            if ious := confusion.ious():
                scores[f"miou {collection.name}"] = float(np.mean(list(ious.values())))
        return scores

    def temperature(self, network: nn.Module) -> float:
        """The one that makes the held-out labels likeliest."""
        seen = [pair for c in self.frames.collections for pair in self._predict(network, c)]
        if not seen:
            return 1.0
        labels = np.concatenate([nodes.drawn.labels[::8] for nodes, _ in seen])
        logits = np.concatenate([logits[::8] for _, logits in seen])[labels != UNLABELLED]
        allowed = self.frames.allowed[labels[labels != UNLABELLED]]

        def surprise(temperature: float) -> float:
            right = softmax(logits / temperature, axis=1).sum(axis=1, where=allowed)
            return -float(np.log(right + 1e-9).sum())

        return round(float(minimize_scalar(surprise, bounds=(0.7, 4), method="bounded").x), 3)

    @torch.no_grad()
    def _predict(
        self, network: nn.Module, collection: Collection
    ) -> Iterator[tuple[Nodes, Floats]]:
        network.eval()
        for frame in collection.validation[:: 1 + len(collection.validation) // _FRAMES_SCORED]:
            voxels, drawn, sizes = nodes_of(frame, self.recipe.cell, seeded(self.recipe))
            rows = np.arange(min(len(sizes), _NODES_SCORED))
            nodes = Nodes(voxels.take(rows), drawn.take(rows), sizes[rows])
            inputs = as_tensors(build_pyramid(self.recipe.plan, nodes.voxels), self.device)
            yield nodes, network(inputs)["logits"].cpu().numpy()
