"""Let a classifier name a scene's objects, in place of the scene's own model."""

from dataclasses import dataclass, replace
from itertools import pairwise

from pointserve.arrays import Doubles, Indices, Points
from pointserve.geometry.points import group
from pointserve.geometry.thinning import thin
from pointserve.inputs.sample import build_inputs
from pointserve.runtime.manifest import UNNAMED
from pointserve.runtime.model import ObjectModel
from pointserve.tasks.clock import Clock
from pointserve.tasks.objects import is_uncertain, run, scores_of
from pointserve.tasks.results import Segment, rounded

_MOST_NAMED = 256
_FEWEST_POINTS_TO_NAME = 32
_FEWEST_POINTS_TO_TRUST = 100
"""Smaller objects are mostly scraps of others, and a scrap can look like anything."""


@dataclass(frozen=True)
class Namer:
    model: ObjectModel
    up: Doubles
    clock: Clock

    def scores(self, objects: list[Points]) -> list[Doubles]:
        plan = self.model.manifest.input
        items = [build_inputs(plan, thin(each, plan.points).points, self.up) for each in objects]
        return [scores_of(self.model, outputs) for outputs in run(self.model, items, self.clock)]

    def renamed(self, segments: list[Segment], points: Points, labels: Indices) -> list[Segment]:
        """With the classifier's names and classes. What it has no class for has no `class_id`."""
        objects = nameable(points, labels, sum(segment.kind == "object" for segment in segments))
        renamed = [
            replace(s, name=UNNAMED, score=0.0, uncertain=True, class_id=None)
            if s.kind == "object"
            else replace(s, class_id=None)
            for s in segments
        ]
        for segment, own, scores in zip(renamed, objects, self.scores(objects), strict=False):
            segment.class_id, segment.score = int(scores.argmax()), rounded(scores.max())
            segment.name = self.model.manifest.labels.classes[segment.class_id]
            is_scrap = len(own) < _FEWEST_POINTS_TO_TRUST
            segment.uncertain = is_scrap or is_uncertain(self.model, scores.max())
        return renamed


def nameable(points: Points, labels: Indices, count: int) -> list[Points]:
    """The points of the first of `count` objects, which are labelled from the largest down."""
    grouped, starts = group(points, labels, min(count, _MOST_NAMED))
    return [grouped[a:b] for a, b in pairwise(starts) if b - a >= _FEWEST_POINTS_TO_NAME]
