"""From a network's logits to calibrated scores and choices."""

import numpy as np

from pointserve.arrays import Doubles, Floats, Indices
from pointserve.runtime.manifest import Calibration, Labels


def class_scores(logits: Floats, labels: Labels, calibration: Calibration) -> Doubles:
    """One score per class. What they lack of 1 is the score of "none of these"."""
    odds = np.exp((logits - logits.max()) / calibration.temperature, dtype=np.float64)
    return np.asarray(odds[: len(labels.classes)] / odds.sum())


def choose_parts(logits: Floats, calibration: Calibration) -> tuple[Indices, Floats]:
    """Each point's part and its score, from (points, parts) logits."""
    by_part = np.ascontiguousarray(logits.T)
    odds = np.exp((by_part - by_part.max(axis=0)) / np.float32(calibration.part_temperature))
    chosen = by_part.argmax(axis=0)
    wins = np.bincount(chosen, minlength=len(by_part))
    present = wins >= min(calibration.smallest_part * len(chosen), wins.max())
    if wins[~present].any():
        chosen = np.flatnonzero(present)[by_part[present].argmax(axis=0)]
    return chosen.astype(np.int32), odds[chosen, np.arange(len(chosen))] / odds.sum(axis=0)
