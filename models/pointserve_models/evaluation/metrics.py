"""The measures that models are judged by."""

import numpy as np

from pointserve.arrays import Doubles, Indices, Mask
from pointserve_models.data.dataset import UNLABELLED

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
