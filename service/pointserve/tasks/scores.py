"""From a network's logits to calibrated scores and choices."""

import numpy as np

from pointserve.arrays import Doubles, Floats, Indices, Mask
from pointserve.jit import summing_kernel
from pointserve.runtime.manifest import Calibration, Labels


def softmax(logits: Doubles) -> Doubles:
    odds = np.exp(logits - logits.max())
    return np.asarray(odds / odds.sum())


def class_scores(logits: Floats, labels: Labels, calibration: Calibration) -> Doubles:
    """One score per class. What they lack of 1 is the score of "none of these"."""
    return softmax(logits.astype(np.float64) / calibration.temperature)[: len(labels.classes)]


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


def choose_classes(logits: Floats, temperature: float, is_object: Mask) -> tuple[Floats, Indices]:
    """A scene's nodes' scores and classes. A node is of an object if those classes together win."""
    # Without the usual shift, the exponential runs over the whole array at once.
    odds = (logits * np.float32(1 / temperature)).clip(-80, 80)
    return odds, _normalise_and_choose(np.exp(odds, out=odds), is_object)


@summing_kernel
def _normalise_and_choose(odds: Floats, is_object: Mask) -> Indices:
    chosen, an_object = np.empty(len(odds), np.int32), is_object.argmax()
    for i in range(len(odds)):
        total = objects = most = np.float32(0)
        best = 0
        for c in range(len(is_object)):
            total += odds[i, c]
            objects += odds[i, c] * is_object[c]
            best = c if odds[i, c] > most else best
            most = max(most, odds[i, c])
        chosen[i] = an_object if objects > most else best
        for c in range(len(is_object)):
            odds[i, c] /= total
    return chosen
