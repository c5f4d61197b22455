"""Let a classifier name a scene's objects, in place of the scene's own model."""

from dataclasses import replace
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


def name_objects(
    segments: list[Segment],
    points: Points,
    labels: Indices,
    namer: ObjectModel,
    up: Doubles,
    clock: Clock,
) -> list[Segment]:
    """With the classifier's names and classes. What it has no class for has no `class_id`."""
    plan, classes = namer.manifest.input, namer.manifest.labels.classes
    grouped, starts = group(
        points, labels, min(sum(s.kind == "object" for s in segments), _MOST_NAMED)
    )
    objects = [grouped[a:b] for a, b in pairwise(starts) if b - a >= _FEWEST_POINTS_TO_NAME]
    items = [build_inputs(plan, thin(o, plan.points).points, up) for o in objects]
    renamed = [
        replace(s, name=UNNAMED, score=0.0, uncertain=True, class_id=None)
        if s.kind == "object"
        else replace(s, class_id=None)
        for s in segments
    ]
    for segment, outputs in zip(renamed, run(namer, items, clock), strict=False):
        scores = scores_of(namer, outputs)
        segment.class_id = int(scores.argmax())
        segment.name, segment.score = classes[segment.class_id], rounded(scores.max())
        segment.uncertain = is_uncertain(namer, scores.max())
    return renamed
