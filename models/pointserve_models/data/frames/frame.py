"""A labelled frame, and a data set of them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pointserve.arrays import Colours, Floats, Indices, Mask
from pointserve.runtime.manifest import SceneLabels

UNLABELLED = -1


@dataclass(frozen=True)
class Frame:
    """In metres, with z up."""

    points: Floats
    labels: NDArray[np.int16]
    """Rows of `Vocabulary.allowed`, or `UNLABELLED`."""
    instances: Indices
    """0 where a point is of no object, or of none that is known."""
    channels: Colours

    def take(self, rows: NDArray[Any]) -> "Frame":
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        return Frame(*(column.take(rows, axis=0) for column in vars(self).values()))

    def moved(self, points: NDArray[np.floating]) -> "Frame":
        return replace(self, points=np.ascontiguousarray(points, np.float32))

    def joined(self, other: "Frame") -> "Frame":
        """Both frames' points, with their objects kept apart."""
        renumbered = (other.instances + self.instances.max(initial=0)) * (other.instances > 0)
        theirs = vars(replace(other, instances=renumbered)).values()
        return Frame(*map(np.concatenate, zip(vars(self).values(), theirs, strict=True)))


class Vocabulary:
    """Labels as sets of classes, so that sources which say less can train beside the others.

    The first labels are the classes themselves.
    """

    def __init__(self, classes: tuple[str, ...]) -> None:
        self.classes = classes
        self._sets = [frozenset([name]) for name in classes]

    def label(self, classes: frozenset[str]) -> int:
        if not classes:
            return UNLABELLED
        if classes not in self._sets:
            self._sets.append(classes)
        return self._sets.index(classes)

    @property
    def allowed(self) -> Mask:
        """(labels, classes), with a last row for `UNLABELLED` that allows any."""
        rows = [[name in members for name in self.classes] for members in self._sets]
        return np.array([*rows, [True] * len(self.classes)])


@dataclass(frozen=True)
class Collection:
    """The frames of one source."""

    name: str
    train: list[Frame]
    validation: list[Frame]
    share: float = 1.0
    from_origin: bool = False
    """Whether each frame was seen from its origin, so that rings and shadows can be told."""


@dataclass(frozen=True)
class FrameSet:
    labels: SceneLabels
    allowed: Mask
    collections: list[Collection]
