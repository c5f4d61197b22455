"""The measures that models are judged by."""

import numpy as np

from pointserve.arrays import Doubles, Indices, Mask
from pointserve.runtime.manifest import UNNAMED
from pointserve_models.data.dataset import UNLABELLED

Labelling = np.typing.NDArray[np.integer]
_CALIBRATION_BINS = 15


def shape_iou(predicted: Indices, truth: Indices, parts: int) -> float:
    """Mean IoU over a class's parts, as ShapeNetPart has it: a part absent from both counts 1."""
    known = truth != UNLABELLED
    columns = np.arange(parts)[:, None]
    said, true = predicted[known] == columns, truth[known] == columns
    overlap, union = (said & true).sum(axis=1), (said | true).sum(axis=1)
    return float(np.where(union, overlap / np.maximum(union, 1), 1).mean())


def calibration_error(scores: Doubles, right: Mask) -> float:
    """Expected calibration error: the mean gap between score and accuracy, over equal bins."""
    bins = np.minimum(scores * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, scores - right)).sum() / len(scores))


class Confusion:
    """Counts of points by true and predicted class. A prediction of -1 is of no class."""

    def __init__(self, classes: tuple[str, ...]) -> None:
        self.classes = classes
        self._counts = np.zeros((len(classes), len(classes) + 1))

    def add(self, truth: Labelling, predicted: Labelling, weights: Labelling | None = None) -> None:
        """Points whose truth is not one single named class are left out."""
        width = len(self.classes) + 1
        known = (truth >= 0) & (truth < len(self.classes))
        pairs = truth[known].astype(np.int64) * width + predicted[known] % width
        counts = np.bincount(pairs, None if weights is None else weights[known], self._counts.size)
        self._counts += counts.reshape(-1, width)

    def ious(self) -> dict[str, float]:
        """For each named class that is present."""
        named = np.array([name != UNNAMED for name in self.classes])
        counts = self._counts * named[:, None]
        right, true = counts.diagonal(), counts.sum(axis=1)
        union = true + counts[:, :-1].sum(axis=0) - right
        return {self.classes[c]: float(right[c] / union[c]) for c in np.flatnonzero(true)}
