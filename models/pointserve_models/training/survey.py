"""Train the model that tells what a cloud is, which way is up in it, and how large it is."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, smooth_l1_loss

from pointserve.arrays import Floats
from pointserve.inputs.sketch import SKETCH_POINTS
from pointserve.runtime.manifest import SETTINGS, SurveyManifest
from pointserve_models.checkpoint import Card
from pointserve_models.data.batches import Batch, as_tensors
from pointserve_models.data.folders import read_dataset
from pointserve_models.data.frames.frame import Frame
from pointserve_models.data.frames.sources import read_frames
from pointserve_models.data.sketches import NO_AXIS, OBJECT, Pool, cut_out_objects, sketch_batch
from pointserve_models.training.course import seeded
from pointserve_models.training.loop import fit, save_run, start_from
from pointserve_models.training.scene_recipe import SurveyRecipe

_KEPT_POINTS = {
    "tabletop": 4 * SKETCH_POINTS,
    "room": 5 * SKETCH_POINTS,
    "street": 20 * SKETCH_POINTS,
}
_FRAMES_CUT_FROM = 600
_VALIDATION_BATCHES = 16


def train_survey(
    data: Path, recipe: SurveyRecipe, folder: Path, start: Path | None = None, device: str = "cpu"
) -> None:
    provenance = recipe.provenance.model_copy(update={"description": recipe.description})
    manifest = SurveyManifest(provenance=provenance, input=recipe.architecture.plan(cell=1))
    torch.manual_seed(recipe.seed)
    card = Card(architecture=recipe.architecture, manifest=manifest)
    network = card.build()
    if start:
        card = start_from(network, card, start)
    fit(network, SurveyCourse(_read_pools(data, recipe), recipe, device), folder, device)
    save_run(folder, network, card, recipe)


class SurveyCourse:
    most_shards, labels_json = 2, "{}"

    def __init__(self, pools: list[Pool], recipe: SurveyRecipe, device: str) -> None:
        self.pools, self.recipe, self.device = pools, recipe, device
        self.steps, self.plan, self.loss = recipe.steps, recipe.architecture.plan(1), SurveyLoss()

    def draw(self, step: int, shard: int, shards: int) -> Batch:
        rng = seeded(self.recipe, step, shard)
        return as_tensors(sketch_batch(self.pools, self.plan, self.recipe.nodes // shards, rng))

    @torch.no_grad()
    def score(self, network: nn.Module, step: int) -> dict[str, float]:
        kinds, ups, rng = [], [], seeded(self.recipe)
        for _ in range(_VALIDATION_BATCHES):
            feeds = sketch_batch(self.pools, self.plan, self.recipe.nodes, rng, held_out=True)
            batch = as_tensors(feeds, self.device)
            said = _by_sketch(network.eval()(batch), batch)
            kinds += (said["kinds"].argmax(dim=1) == batch["kind"]).tolist()
            right = said["ups"][:, :NO_AXIS].argmax(dim=1) == batch["up"]
            ups += right[batch["kind"] != OBJECT].tolist()
        return {"kind": float(np.mean(kinds)), "up": float(np.mean(ups))}


class SurveyLoss(nn.Module):
    def forward(self, outputs: dict[str, Tensor], batch: Batch) -> Tensor:
        said, scenes = _by_sketch(outputs, batch), batch["kind"] != OBJECT
        sizes = said["sizes"].gather(1, (batch["kind"][:, None] - 1).clamp(min=0))[:, 0]
        of_scenes = cross_entropy(said["ups"], batch["up"], reduction="none", label_smoothing=0.01)
        of_scenes = of_scenes + smooth_l1_loss(sizes, batch["size"], reduction="none", beta=0.2)
        kinds = cross_entropy(said["kinds"], batch["kind"], label_smoothing=0.005)
        return kinds + (of_scenes * scenes).mean()


def _by_sketch(outputs: dict[str, Tensor], batch: Batch) -> dict[str, Tensor]:
    """The mean of each output over each sketch's nodes."""
    owners = batch["sketch"]
    members = (owners == torch.arange(len(batch["kind"]), device=owners.device)[:, None]).float()
    shares = members / members.sum(dim=1, keepdim=True)
    with torch.autocast(owners.device.type, enabled=False):
        return {name: shares @ rows[: len(owners)].float() for name, rows in outputs.items()}


def _read_pools(data: Path, recipe: SurveyRecipe) -> list[Pool]:
    pools, rng = [], seeded(recipe)
    for name, share in recipe.objects.items():
        dataset = read_dataset(data / name)
        splits = (
            [shape.points for shape in split] for split in (dataset.train, dataset.validation)
        )
        pools.append(Pool(OBJECT, share, *splits))

    def thinned(frames: list[Frame], count: int) -> list[Floats]:
        return [f.points.take(rng.permutation(len(f.points))[:count], axis=0) for f in frames]

    for setting, sources in recipe.settings.items():
        cut: tuple[list[Floats], list[Floats]] = [], []
        for name, source in sources.items():
            frames = read_frames(data, name, source)
            both = frames.train, frames.validation
            pools.append(
                Pool(
                    1 + SETTINGS.index(setting),
                    source.share,
                    *(thinned(s, _KEPT_POINTS[setting]) for s in both),
                )
            )
            for objects, split in zip(cut, both, strict=True):
                some = split[:: 1 + len(split) // _FRAMES_CUT_FROM]
                objects += [points for frame in some for points in cut_out_objects(frame)]
        if all(cut):
            pools.append(Pool(OBJECT, recipe.cut_out_share, *cut))
    return pools
