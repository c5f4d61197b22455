"""Follow a network's progress on held-out shapes, and calibrate its scores on them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from torch import nn

from pointserve.arrays import Doubles, Floats, Indices
from pointserve.inputs.plan import Plan
from pointserve.runtime.manifest import Calibration
from pointserve.tasks.scores import choose_parts, class_scores
from pointserve_models.data.augment import UP, augment
from pointserve_models.data.batches import Sampler, collate, prepare
from pointserve_models.data.dataset import UNLABELLED, Shape
from pointserve_models.evaluation.metrics import shape_iou
from pointserve_models.training.precision import fastest_precision

_BATCH_SIZE = 32
_QUICK_SHAPES = 600
_SMALLEST_PARTS = (0.0, 0.002, 0.005, 0.01, 0.02)
_THRESHOLD_RANGE = (0.5, 0.8)


@dataclass(frozen=True)
class Prediction:
    label: int
    logits: Floats
    parts: Indices | None = None
    part_logits: Floats | None = None

    def iou(self, calibration: Calibration) -> float:
        assert self.parts is not None and self.part_logits is not None
        chosen, _ = choose_parts(self.part_logits, calibration)
        return shape_iou(chosen, self.parts, self.part_logits.shape[1])


class Validation:
    def __init__(self, sampler: Sampler, device: str) -> None:
        self.sampler, self.device = sampler, device
        self.labels, plan = sampler.dataset.labels, sampler.plan
        held_out = sampler.dataset.validation
        self.shapes = [held_out[i] for i in np.random.default_rng(0).permutation(len(held_out))]
        self.ups: dict[str, Doubles | None] = {} if plan.up == "ignored" else {"_up": UP}
        if plan.up != "required":
            self.ups[""] = None

    def score(self, network: nn.Module, plan: Plan) -> dict[str, float]:
        """`plan` is the one that training has reached: a sparse network fails on a dense one."""
        scores = {}
        for suffix, up in self.ups.items():
            cases = [(shape, up) for shape in self.shapes[:_QUICK_SHAPES]]
            seen = list(self._predict(network, plan, cases))
            classes = len(self.labels.classes)
            right = [p.logits[:classes].argmax() == p.label for p in seen]
            scores[f"accuracy{suffix}"] = float(np.mean(right))
            if self.labels.parts:
                scores[f"miou{suffix}"] = float(np.mean([p.iou(Calibration()) for p in seen]))
        return scores

    def calibrate(self, network: nn.Module, flagged_share: float) -> Calibration:
        """Fit on clean shapes, with and without `up`, and on as many varied as in training."""
        rng, how, plan = np.random.default_rng(0), self.sampler.how, self.sampler.plan
        cases = [(shape, up) for shape in self.shapes for up in self.ups.values()]
        clean = list(self._predict(network, plan, cases))
        varied = list(self._predict(network, plan, [augment(s, how, rng) for s, _ in cases]))
        temperature = _fit_temperature([(p.logits[None], [p.label]) for p in clean + varied])
        fitted = Calibration(temperature=temperature)
        best = [class_scores(p.logits, self.labels, fitted).max() for p in clean]
        threshold = np.clip(np.quantile(best, flagged_share), *_THRESHOLD_RANGE)
        fitted = fitted.model_copy(update={"threshold": round(float(threshold), 3)})
        return _calibrate_parts(fitted, clean) if self.labels.parts else fitted

    @torch.no_grad()
    def _predict(
        self, network: nn.Module, plan: Plan, cases: list[tuple[Shape, Doubles | None]]
    ) -> Iterator[Prediction]:
        network.eval()
        for start in range(0, len(cases), _BATCH_SIZE):
            items = [prepare(plan, *case) for case in cases[start : start + _BATCH_SIZE]]
            with fastest_precision(self.device):
                tensors = network(collate(items, self.device))
            outputs = {name: tensor.float().cpu().numpy() for name, tensor in tensors.items()}
            for i, item in enumerate(items):
                label, logits = int(item["category"]), outputs["logits"][i]
                if self.labels.parts:
                    own = outputs["point_logits"][i, :, self.labels.part_columns(label)]
                    yield Prediction(label, logits, item["parts"], own.copy())
                else:
                    yield Prediction(label, logits)


def _calibrate_parts(fitted: Calibration, clean: list[Prediction]) -> Calibration:
    points = []
    for p in clean:
        assert p.parts is not None and p.part_logits is not None
        known = np.flatnonzero(p.parts != UNLABELLED)[:64]
        points.append((p.part_logits[known], p.parts[known].tolist()))
    update = {"part_temperature": _fit_temperature(points)}
    options = [fitted.model_copy(update=update | {"smallest_part": s}) for s in _SMALLEST_PARTS]
    return max(options, key=lambda option: sum(p.iou(option) for p in clean))


def _fit_temperature(groups: list[tuple[Floats, list[int]]]) -> float:
    """The temperature that makes the true columns of these logits likeliest."""
    width = max(logits.shape[1] for logits, _ in groups)
    padded = [np.pad(g, [(0, 0), (0, width - g.shape[1])], constant_values=-1e4) for g, _ in groups]
    logits, truth = np.concatenate(padded), [column for _, columns in groups for column in columns]

    def surprise(temperature: float) -> float:
        return -float(log_softmax(logits / temperature, axis=1)[range(len(truth)), truth].mean())

    # A small validation set without one mistake would drive the temperature to zero.
    return round(float(minimize_scalar(surprise, bounds=(0.4, 4), method="bounded").x), 3)
