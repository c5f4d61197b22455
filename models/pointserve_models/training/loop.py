"""The training loop. It saves its state after every epoch, and resumes from it."""

import json
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import torch
from torch import nn
from tqdm import tqdm

from pointserve.errors import ModelError
from pointserve.inputs.plan import Plan
from pointserve_models.data.batches import Batch, Sampler, collate
from pointserve_models.training.gradients import Gradients
from pointserve_models.training.object_loss import Objective
from pointserve_models.training.object_validation import Validation
from pointserve_models.training.recipe import Recipe

STATE_FILE = "state.pt"
LOG_FILE = "log.jsonl"
_WARM_UP_STEPS = 60
_VALIDATIONS = 12
_SMALLEST_MUON_SIDE = 64


class Trainer:
    def __init__(
        self,
        network: nn.Module,
        sampler: Sampler,
        recipe: Recipe,
        teachers: list[nn.Module],
        device: str,
    ) -> None:
        self.network, self.sampler, self.recipe = network.to(device), sampler, recipe
        self.device = device
        self.objective = Objective(sampler.dataset.labels, recipe.label_smoothing, teachers).to(
            device
        )
        self.optimisers = _optimisers(list(network.parameters()), recipe)
        self.batch_size = min(recipe.batch_size, max(4, len(sampler.dataset.train)))
        self.steps = max(1, len(sampler.dataset.train) // self.batch_size)

    def fit(self, folder: Path, validation: Validation) -> None:
        epochs, first = self.recipe.epochs, self._resume(folder / STATE_FILE)
        steps = range(first * self.steps, epochs * self.steps)
        gradients = Gradients(self.network, self.objective, self._draw, self.device)
        progress = tqdm(total=steps.stop, initial=steps.start, unit="step", disable=None)
        started, losses = time.monotonic(), []
        with progress, closing(gradients.run(steps, self.batch_size)) as run:
            for step, loss in zip(steps, run, strict=False):
                self._update(step)
                losses.append(loss)
                progress.update()
                if len(losses) < self.steps:
                    continue
                epoch = step // self.steps + 1
                record = {"epoch": epoch, "loss": float(np.mean(losses))}
                if (epochs - epoch) % max(1, epochs // _VALIDATIONS) == 0:
                    record |= validation.score(self.network, self._plan_at(step))
                    progress.set_postfix(record)
                self._save(folder, record | {"seconds": time.monotonic() - started})
                started, losses = time.monotonic(), []

    def _draw(self, step: int, shard: int, shards: int) -> Batch:
        epoch, place = divmod(step, self.steps)
        order = self.sampler.epoch(self.recipe.balance, self._rng(epoch))
        order = np.resize(order, (self.steps, self.batch_size))
        rng = self._rng(epoch, place + 1, shard)
        plan = self._plan_at(step)
        return collate([self.sampler.draw(i, plan, rng) for i in order[place, shard::shards]])

    def _plan_at(self, step: int) -> Plan:
        return self.recipe.plan_at(step / (self.recipe.epochs * self.steps), self.sampler.plan)

    def _update(self, step: int) -> None:
        total = self.recipe.epochs * self.steps
        warm_up = (step + 1) / min(_WARM_UP_STEPS, 1 + total / 10)
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = self.recipe.learning_rate * min(warm_up, 1 - step / total)
            optimiser.step()

    def _rng(self, *position: int) -> np.random.Generator:
        return np.random.default_rng([self.recipe.seed, *position])

    def _save(self, folder: Path, record: dict[str, float]) -> None:
        state = {
            "recipe": self.recipe.model_dump_json(),
            "labels": self.sampler.dataset.labels.model_dump_json(),
            "epoch": record["epoch"],
            "network": self.network.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser in self.optimisers],
        }
        unfinished = folder / f"{STATE_FILE}.part"
        torch.save(state, unfinished)
        unfinished.replace(folder / STATE_FILE)
        with (folder / LOG_FILE).open("a") as log:
            print(json.dumps({key: round(value, 4) for key, value in record.items()}), file=log)

    def _resume(self, path: Path) -> int:
        """Load an interrupted run's state, if there is one; returns the epochs that it finished."""
        if not path.exists():
            return 0
        state = torch.load(path, self.device, weights_only=True)
        same_recipe = Recipe.model_validate_json(state["recipe"]) == self.recipe
        if not same_recipe or state["labels"] != self.sampler.dataset.labels.model_dump_json():
            raise ModelError(
                f"{path.parent} holds an unfinished run with another recipe or other classes: "
                "repeat its command to resume it, or choose another folder"
            )
        self.network.load_state_dict(state["network"])
        for optimiser, stored in zip(self.optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(stored)
        return int(state["epoch"])


def _optimisers(parameters: list[nn.Parameter], recipe: Recipe) -> list[torch.optim.Optimizer]:
    """Muon for the hidden matrices, which it fits in fewer epochs; AdamW for the rest."""
    hidden: list[nn.Parameter] = []
    rest: list[nn.Parameter] = []
    for parameter in parameters:
        is_hidden = parameter.ndim == 2 and min(parameter.shape) >= _SMALLEST_MUON_SIDE
        (hidden if is_hidden else rest).append(parameter)
    return [
        torch.optim.Muon(hidden, weight_decay=recipe.weight_decay, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(rest, weight_decay=0.01, fused=True),
    ]
