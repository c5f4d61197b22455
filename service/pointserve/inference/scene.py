"""Answers about a whole sensor frame: its surfaces, and the class of each object among them."""

from itertools import pairwise

import numpy as np

from pointserve.arrays import Doubles, Points
from pointserve.geometry.layout import Layout, lay_out
from pointserve.geometry.planes import Plane
from pointserve.geometry.points import group
from pointserve.geometry.thinning import thin
from pointserve.inference.clock import Clock
from pointserve.inference.inputs import build_inputs
from pointserve.inference.objects import is_uncertain, run, scores_of
from pointserve.inference.results import Segment, Segmentation, measure, rounded
from pointserve.inference.store import Model
from pointserve.inference.subject import Subject, require_up

PROBE_POINTS = 2048
_FEWEST_SCENE_POINTS = 500
_LEVEL = np.cos(np.radians(25))
_VERTICAL = np.sin(np.radians(25))


def find_scene(subject: Subject, judge: Model, up: Doubles | None, clock: Clock) -> Layout | None:
    """The layout, if `judge` doubts that the cloud is of any class and it has a large surface."""
    if len(subject.points) < _FEWEST_SCENE_POINTS:
        return None
    (outputs,) = run(judge, [subject.inputs(judge, None)], clock)
    cloud = subject.cloud
    fills_an_image = cloud.height > 1 and 2 * len(subject.points) > len(cloud.points)
    if scores_of(judge, outputs).sum() > (0.98 if fills_an_image else 0.9):
        return None
    layout = layout_of(subject, up, clock)
    return layout if layout.planes else None


def layout_of(subject: Subject, up: Doubles | None, clock: Clock) -> Layout:
    layout = lay_out(subject.points, subject.sample(PROBE_POINTS), up)
    clock.lap("layout")
    return layout


def segment_scene(subject: Subject, layout: Layout, model: Model, clock: Clock) -> Segmentation:
    up = layout.up
    require_up(model, up)
    grouped, starts = group(subject.points, layout.labels, layout.objects)
    segments = _name_objects([grouped[a:b] for a, b in pairwise(starts)], model, up, clock)
    segments += [Segment(_role(p, up), "surface", rounded(p.score), False) for p in layout.planes]
    segments.append(Segment("other", "other", 0.0, True))
    measure(segments, subject.points, layout.labels)
    return Segmentation(
        mode="scene",
        category=None,
        category_score=None,
        uncertain=not layout.planes,
        segments=segments,
        labels=subject.in_file_order(layout.labels),
        model=model.name,
        input=subject.describe(),
    )


def _name_objects(
    objects: list[Points], model: Model, up: Doubles | None, clock: Clock
) -> list[Segment]:
    plan, classes = model.manifest.plan, model.manifest.labels.classes
    items = [build_inputs(plan, thin(points, plan.points).points, up) for points in objects]
    return [
        Segment(classes[s.argmax()], "object", rounded(s.max()), is_uncertain(model, s.max()))
        for s in (scores_of(model, outputs) for outputs in run(model, items, clock))
    ]


def _role(plane: Plane, up: Doubles | None) -> str:
    """Without units a table cannot be told from a floor, so both are a `support`."""
    assert up is not None
    slope = plane.normal @ up
    if abs(slope) > _LEVEL:
        return "ceiling" if slope < 0 and plane.members.mean(axis=0) @ up > 0 else "support"
    return "wall" if abs(slope) < _VERTICAL else "slope"
