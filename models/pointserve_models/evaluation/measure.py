"""Send shapes through a client, and score the answers."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from tqdm import tqdm

from pointserve.arrays import Doubles, Indices
from pointserve.client import Client
from pointserve.geometry.thinning import thin
from pointserve.inputs.sampled import FEWEST_POINTS
from pointserve.runtime.manifest import Labels, ObjectManifest
from pointserve_models.data.dataset import Shape
from pointserve_models.evaluation.conditions import Condition
from pointserve_models.evaluation.metrics import calibration_error, shape_iou


def measure_name(labels: Labels) -> str:
    return "miou" if labels.parts else "accuracy"


@dataclass(frozen=True)
class Outcomes:
    """One entry per shape. One with too few points to send counts as wrong and uncertain."""

    labels: np.typing.NDArray[np.int64]
    marks: Doubles
    """1 or 0 for the class; for a segmenter, the shape's mean IoU."""
    right: np.typing.NDArray[np.bool_]
    scores: Doubles
    uncertain: np.typing.NDArray[np.bool_]

    def per_class(self) -> dict[int, float]:
        return {int(c): float(self.marks[self.labels == c].mean()) for c in np.unique(self.labels)}

    @property
    def calibration_error(self) -> float:
        return calibration_error(self.scores, self.right)


@dataclass(frozen=True)
class ServedModel:
    client: Client
    model: str
    manifest: ObjectManifest

    def measure(self, shapes: list[Shape], labels: Labels, condition: Condition) -> Outcomes:
        rows = []
        for shape, answer in self._answers(shapes, labels, condition):
            name = labels.classes[shape.label]
            if answer is None:
                rows.append((shape.label, 0.0, False, 0.0, True))
                continue
            if shape.parts is None:
                right, score = answer["label"] == name, answer["score"]
                mark = float(right)
            else:
                right = answer["category"] == name or len(labels.classes) == 1
                score = answer["category_score"]
                mark = _iou(answer, shape.parts, labels.parts[shape.label]) if right else 0.0
            rows.append((shape.label, mark, right, score, answer["uncertain"]))
        return Outcomes(*map(np.array, zip(*rows, strict=True)))

    def share_flagged(self, shapes: list[Shape], condition: Condition) -> float:
        answers = self._answers(shapes, None, condition)
        return float(np.mean([answer is None or answer["uncertain"] for _, answer in answers]))

    def _answers(
        self, shapes: list[Shape], labels: Labels | None, condition: Condition
    ) -> Iterator[tuple[Shape, dict[str, Any] | None]]:
        rng, segments = np.random.default_rng(0), bool(self.manifest.labels.parts)
        ask = self.client.segment if segments else self.client.classify
        for original in tqdm(shapes, condition.name, leave=False, disable=None):
            shape = condition.apply(original, rng)
            options = {"model": self.model, "up": "z" if condition.upright else None}
            told = condition.upright or self.manifest.input.needs_category
            name = labels.classes[shape.label] if labels else None
            if segments and told and name in self.manifest.labels.classes:
                options["category"] = name
            sample = thin(shape.points, self.manifest.input.points)
            yield (
                shape,
                None if len(sample.points) < FEWEST_POINTS else ask(shape.points, **options),
            )


def _iou(answer: dict[str, Any], truth: Indices, names: tuple[str, ...]) -> float:
    same = [names.index(s["name"]) if s["name"] in names else -1 for s in answer["segments"]]
    return shape_iou(np.take([*same, -1], answer["labels"]), truth, len(names))
