"""Let trained models fill in the labels that a data set leaves open.

Sweeps that were labelled only in part show many more places than those labelled in full.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from tqdm import tqdm

from pointserve.arrays import Floats, Mask
from pointserve.errors import ModelError
from pointserve.geometry.voxels import voxelise
from pointserve.inputs.pyramid import PyramidPlan, build_pyramid
from pointserve.runtime.manifest import SceneManifest
from pointserve_models.checkpoint import load_checkpoint
from pointserve_models.data.batches import as_tensors
from pointserve_models.data.frames.augment import FrameAugmentation, vary
from pointserve_models.data.frames.frame import Frame, FrameSet

_LOOKS = 4
_GLANCE = FrameAugmentation(scale=0.04, tilt=0, noise=0, thinned=0)
_SURE = 0.85
_WORTHWHILE = 0.2
"""A frame with a smaller share of open labels is left as it is."""


class Teacher:
    def __init__(self, path: Path, frames: FrameSet, plan: PyramidPlan, device: str) -> None:
        network, card = load_checkpoint(path)
        manifest = card.manifest
        if not (
            isinstance(manifest, SceneManifest)
            and manifest.labels.classes == frames.labels.classes
            and manifest.input.channels == plan.channels
        ):
            raise ModelError(f"{path} cannot teach this network: its inputs or classes differ")
        self._network, self._plan, self._device = network.to(device), manifest.input, device

    @torch.no_grad()
    def look(self, frame: Frame, rng: Generator) -> Floats:
        """Each point's scores, at a random heading."""
        cell = self._plan.cell
        points = vary(frame, _GLANCE, cell, rng).points
        voxels, cell_of = voxelise(points, np.zeros(3), np.eye(3) / cell, frame.channels)
        outputs = self._network(as_tensors(build_pyramid(self._plan, voxels), self._device))
        scores: Floats = outputs["logits"].softmax(dim=1).cpu().numpy()
        return scores.take(cell_of, axis=0)


def taught(frames: FrameSet, teachers: list[Teacher], rng: Generator) -> FrameSet:
    """In the training frames, a point that has no class or a choice of several takes the one that
    the teachers are sure of, over several looks."""
    collections = []
    for collection in frames.collections:
        each = tqdm(collection.train, collection.name, leave=False, disable=None)
        filled = [_filled_in(frame, frames.allowed, teachers, rng) for frame in each]
        collections.append(replace(collection, train=filled))
    return replace(frames, collections=collections)


def _filled_in(frame: Frame, allowed: Mask, teachers: list[Teacher], rng: Generator) -> Frame:
    if (allowed.sum(axis=1) > 1)[frame.labels].mean() < _WORTHWHILE:
        return frame
    looks = [teacher.look(frame, rng) for teacher in teachers for _ in range(_LOOKS)]
    scores = np.mean(looks, axis=0) * allowed[frame.labels]
    sure = scores.max(axis=1) > _SURE
    return replace(frame, labels=np.where(sure, scores.argmax(axis=1), frame.labels).astype("i2"))
