"""What the training loop needs to know of a task."""

from typing import Protocol

import numpy as np
from torch import nn

from pointserve_models.data.batches import Batch
from pointserve_models.training.schedule import Schedule


class Course(Protocol):
    @property
    def recipe(self) -> Schedule: ...

    @property
    def steps(self) -> int:
        """In one epoch."""

    @property
    def most_shards(self) -> int:
        """Into how many shares a batch may be split, for as many cores."""

    @property
    def labels_json(self) -> str:
        """A run only resumes with the same."""

    @property
    def loss(self) -> nn.Module:
        """Of the network's outputs and the batch."""

    def draw(self, step: int, shard: int, shards: int) -> Batch:
        """The batch for a step, or one of several equal shards of it."""

    def score(self, network: nn.Module, step: int) -> dict[str, float]:
        """On the validation split."""


def seeded(recipe: Schedule, *position: int) -> np.random.Generator:
    """The same for one place in a run, however often the run was interrupted."""
    return np.random.default_rng([recipe.seed, *position])
