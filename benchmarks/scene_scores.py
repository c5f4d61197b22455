"""Ways to score a scene's answer against a labelled frame."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import linear_sum_assignment


@dataclass
class Compared:
    answer: dict
    classes: tuple[str, ...]
    allowed: np.ndarray
    """(points, classes): what each point may be called. Any, where it is unlabelled."""
    instances: np.ndarray

    @cached_property
    def labelled(self):
        return ~self.allowed.all(axis=1)

    @cached_property
    def truth(self):
        """Each point's class, or -1 where that is not a single one."""
        return np.where(self.allowed.sum(axis=1) == 1, self.allowed.argmax(axis=1), -1)

    @cached_property
    def predicted(self):
        names = [segment["name"] for segment in self.answer["segments"]]
        ids = [self.classes.index(name) if name in self.classes else -1 for name in names]
        return np.take([*ids, -1], self.answer["labels"])

    @cached_property
    def overlaps(self):
        """(true objects, segments) counts of points, with a first row for the rest."""
        width, labels = len(self.answer["segments"]), self.answer["labels"].astype(np.int64)
        kept = (labels >= 0) & self.labelled
        rows = np.unique(np.append(self.instances[kept], 0), return_inverse=True)[1][:-1]
        counts = np.bincount(rows * width + labels[kept], minlength=(rows.max() + 1) * width)
        return counts.reshape(-1, width)

    @cached_property
    def is_object(self):
        return np.array([segment["kind"] == "object" for segment in self.answer["segments"]])

    def objects(self):
        """Each true object's points, and its best segment and their IoU."""
        counts = self.overlaps
        ious = counts / np.maximum(counts.sum(1, keepdims=True) + counts.sum(0) - counts, 1)
        present = np.unique(self.instances[(self.answer["labels"] >= 0) & self.labelled])
        for instance, row in zip(present[present > 0], ious[1:], strict=True):
            yield self.instances == instance, self.answer["segments"][row.argmax()], row.max()

    def overlap_f(self):
        """Xie et al.'s, under the matching with the highest sum of F-measures."""
        counts, said = self.overlaps[1:, self.is_object], self.overlaps.sum(axis=0)[self.is_object]
        true = self.overlaps[1:].sum(axis=1)
        matched = linear_sum_assignment(2 * counts / np.maximum(true[:, None] + said, 1), True)
        return 2 * counts[matched].sum() / (true.sum() + said.sum())

    def confident(self, names):
        """Whether each confident segment of these names is right, if it is mostly labelled."""
        for label, segment in enumerate(self.answer["segments"]):
            if segment["name"] in names and not segment["uncertain"]:
                own = self.answer["labels"] == label
                if self.labelled[own].mean() > 0.5:
                    column = self.classes.index(segment["name"])
                    yield self.allowed[own & self.labelled, column].mean() > 0.5
