"""The training loop. It saves its state after every epoch, and resumes from it."""

import json
import time
from contextlib import closing
from pathlib import Path

import torch
from pydantic import ValidationError
from torch import nn
from tqdm import tqdm

from pointserve.errors import ModelError
from pointserve.files import written_whole
from pointserve_models.checkpoint import Card, load_checkpoint, save_checkpoint
from pointserve_models.training.course import Course
from pointserve_models.training.gradients import gradient_steps
from pointserve_models.training.optimisers import optimisers
from pointserve_models.training.schedule import Schedule

STATE_FILE, LOG_FILE, RECIPE_FILE = "state.pt", "log.jsonl", "recipe.json"
_WARM_UP_STEPS = 60
_VALIDATIONS = 12
_OUTPUT_LAYERS = ("classes.", "parts.", "heads.logits.")


def fit(network: nn.Module, course: Course, folder: Path, device: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    recipe, state = course.recipe, _State(network.to(device), course, folder / STATE_FILE)
    steps = range(state.resume(device) * course.steps, recipe.epochs * course.steps)
    progress = tqdm(total=steps.stop, initial=steps.start, unit="step", disable=None)
    started, losses = time.monotonic(), []
    with progress, closing(gradient_steps(network, course, steps, device)) as run:
        for step, loss in zip(steps, run, strict=False):
            warm_up = (step + 1) / min(_WARM_UP_STEPS, 1 + steps.stop / 10)
            state.update(recipe.learning_rate * min(warm_up, 1 - step / steps.stop))
            losses.append(loss)
            progress.update()
            if len(losses) < course.steps:
                continue
            epoch = step // course.steps + 1
            record = {"epoch": epoch, "loss": torch.stack(losses).mean().item()}
            if (recipe.epochs - epoch) % max(1, recipe.epochs // _VALIDATIONS) == 0:
                record |= course.score(network, step)
                progress.set_postfix(record)
            state.save(epoch)
            record["seconds"] = time.monotonic() - started
            with (folder / LOG_FILE).open("a") as log:
                print(json.dumps({key: round(value, 4) for key, value in record.items()}), file=log)
            started, losses = time.monotonic(), []


def start_from(network: nn.Module, card: Card, start: Path) -> Card:
    """Take over all that `start` has learnt, less its output layers if the labels differ.

    The terms that bind those weights bind what is made from them, so the card gains them.
    """
    trained, earlier = load_checkpoint(start)
    if earlier.architecture.kind != card.architecture.kind:
        raise ModelError(f"{start} is another kind of network than the recipe's")
    labels = [getattr(c.manifest, "labels", None) for c in (card, earlier)]
    dropped = () if labels[0] == labels[1] else _OUTPUT_LAYERS
    state = {k: v for k, v in trained.state_dict().items() if not k.startswith(dropped)}
    try:
        network.load_state_dict(state, strict=False)
    except RuntimeError as error:
        raise ModelError(f"{start} does not fit the recipe's architecture: {error}") from error
    provenance = card.manifest.provenance.including(earlier.manifest.provenance)
    return card.with_manifest(provenance=provenance)


def save_run(folder: Path, network: nn.Module, card: Card, recipe: Schedule) -> None:
    """The state stays until the model is exported, so that an interruption before then resumes."""
    with written_whole(folder / RECIPE_FILE) as draft:
        draft.write_text(recipe.model_dump_json(indent=2) + "\n", "utf-8")
    save_checkpoint(folder, network, card)


class _State:
    """A network and its optimisers, as kept on disk between epochs."""

    def __init__(self, network: nn.Module, course: Course, path: Path) -> None:
        self.network, self.course, self.path = network, course, path
        self.optimisers = optimisers(list(network.parameters()), course.recipe)

    def update(self, learning_rate: float) -> None:
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = learning_rate
            optimiser.step()

    def save(self, epoch: int) -> None:
        state = {
            "recipe": self.course.recipe.model_dump_json(),
            "labels": self.course.labels_json,
            "epoch": epoch,
            "network": self.network.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser in self.optimisers],
        }
        with written_whole(self.path) as draft:
            torch.save(state, draft)

    def resume(self, device: str) -> int:
        """Load an interrupted run's state, if there is one; returns the epochs that it finished."""
        if not self.path.exists():
            self.path.with_name(LOG_FILE).unlink(missing_ok=True)
            return 0
        state = torch.load(self.path, device, weights_only=True)
        if not self._is_of_this_run(state["recipe"], state["labels"]):
            raise ModelError(
                f"{self.path.parent} holds an unfinished run with another recipe or other classes: "
                "repeat its command to resume it, or choose another folder"
            )
        self.network.load_state_dict(state["network"])
        for optimiser, stored in zip(self.optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(stored)
        return int(state["epoch"])

    def _is_of_this_run(self, recipe: str, labels: str) -> bool:
        own = self.course.recipe
        stored, wanted = (
            {k: v for k, v in json.loads(text).items() if v}
            for text in (labels, self.course.labels_json)
        )
        try:
            return stored == wanted and type(own).model_validate_json(recipe) == own
        except ValidationError:
            return False
