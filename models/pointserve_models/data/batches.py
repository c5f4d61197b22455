"""Draw training batches: pick shapes, vary them, and prepare them as the service would."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from pointserve.arrays import Doubles, Feeds
from pointserve.geometry.thinning import thin
from pointserve.inputs.plan import Plan
from pointserve.inputs.sample import Disturbance, build_inputs, stack
from pointserve_models.data.augment import UP, Augmentation, augment, flip_axes, graft
from pointserve_models.data.dataset import UNLABELLED, Dataset, Shape
from pointserve_models.data.simulation import non_objects
from pointserve_models.data.simulation.chance import pick
from pointserve_models.data.supplements import Pool

Batch = dict[str, Tensor]
"""A network's inputs, with `category`, a segmenter's `parts` and, in training, the class and share
of a graft's `donor`."""


def prepare(
    plan: Plan, shape: Shape, up: Doubles | None, disturb: Disturbance = lambda frames: None
) -> Feeds:
    sample = thin(shape.points, plan.points)
    normals = None if shape.normals is None else shape.normals[sample.source]
    item = build_inputs(plan, sample.points, up, normals, disturb)
    item["category"] = np.array(shape.label, np.int64)
    if plan.labelled:
        parts = np.array([UNLABELLED]) if shape.parts is None else shape.parts[sample.source]
        item["parts"] = np.resize(parts, plan.labelled).astype(np.int64)
    return item


def collate(items: list[Feeds], device: str = "cpu") -> Batch:
    return as_tensors(stack(items), device)


def as_tensors(feeds: Feeds, device: str = "cpu") -> Batch:
    return {name: torch.from_numpy(array).to(device) for name, array in feeds.items()}


@dataclass(frozen=True)
class Sampler:
    dataset: Dataset
    plan: Plan
    how: Augmentation
    outsiders: list[Shape]
    """Objects of other classes than the data set's."""
    supplements: Sequence[Pool] = ()

    @cached_property
    def _labels(self) -> np.typing.NDArray[np.int64]:
        return np.array([shape.label for shape in self.dataset.train])

    def epoch(self, balance: float, rng: Generator) -> np.typing.NDArray[np.intp]:
        """Training shapes in random order; a `balance` of 1 makes all classes equally common."""
        labels = self._labels
        weights = np.bincount(labels)[labels] ** -float(balance)
        order = rng.permutation(len(labels))
        # Evenly spaced draws show each shape as near to its due number of times as can be.
        marks = (np.arange(len(labels)) + rng.random()) / len(labels) * weights.sum()
        drawn = np.searchsorted(np.cumsum(weights[order]), marks)
        return rng.permutation(order.take(drawn, mode="clip"))

    def draw(self, index: int, plan: Plan, rng: Generator) -> Feeds:
        """`plan` is this sampler's own, or a cheaper form of it."""
        shape = donor = self.dataset.train[index]
        share = 0.0
        if pool := self._supplement(rng):
            shape, up = augment(pool.draw(rng), self.how, rng)
        elif rng.random() < self.how.non_objects:
            shape, up = self._none_of_these(rng)
        else:
            if rng.random() < self.how.grafted:
                donor = self.dataset.train[rng.integers(len(self.dataset.train))]
                shape, share = graft(shape, donor, rng)
            shape, up = augment(shape, self.how, rng)
        disturb = partial(flip_axes, up_given=up is not None, share=self.how.flipped_axes, rng=rng)
        grafted = {"donor": np.array(donor.label), "donor_share": np.array(share, np.float32)}
        return prepare(plan, shape, up, disturb) | grafted

    def _supplement(self, rng: Generator) -> Pool | None:
        shares = [pool.share for pool in self.supplements]
        return pick([*self.supplements, None], rng, [*shares, 1 - sum(shares)])

    def _none_of_these(self, rng: Generator) -> tuple[Shape, Doubles | None]:
        label = len(self.dataset.labels.classes)
        if self.outsiders and rng.random() < 0.55:
            return augment(Shape(pick(self.outsiders, rng).points, label), self.how, rng)
        makers = non_objects.noise_ball, non_objects.bare_plane, non_objects.line, non_objects.scene
        make = pick(makers, rng, [3, 4, 2, 27 * self.how.scenes_are_non_objects])
        return Shape(make(rng), label), UP if rng.random() < self.how.up_given else None
