"""Answers about a whole sensor frame: its surfaces, and the class of each object among them."""

from itertools import pairwise

import numpy as np

from pointserve.arrays import Doubles, Points
from pointserve.geometry.layout import Layout, lay_out
from pointserve.geometry.planes import Plane
from pointserve.geometry.points import group
from pointserve.geometry.thinning import thin
from pointserve.inputs.sample import build_inputs
from pointserve.inputs.sampled import SampledCloud
from pointserve.runtime.store import Model
from pointserve.tasks.clock import Clock
from pointserve.tasks.objects import is_uncertain, require_up, run, scores_of
from pointserve.tasks.results import Segment, Segmentation, measure, rounded

PROBE_POINTS = 2048
_FEWEST_SCENE_POINTS = 500
_LEVEL = np.cos(np.radians(25))
_VERTICAL = np.sin(np.radians(25))


def find_scene(
    cloud: SampledCloud, judge: Model, up: Doubles | None, clock: Clock
) -> Layout | None:
    """The layout, if `judge` doubts that the cloud is of any class and it has a large surface."""
    if len(cloud.points) < _FEWEST_SCENE_POINTS:
        return None
    (outputs,) = run(judge, [cloud.inputs(judge.manifest.input, None)], clock)
    fills_an_image = cloud.file.height > 1 and 2 * len(cloud.points) > len(cloud.file.points)
    if scores_of(judge, outputs).sum() > (0.98 if fills_an_image else 0.9):
        return None
    layout = layout_of(cloud, up, clock)
    return layout if layout.planes else None


def layout_of(cloud: SampledCloud, up: Doubles | None, clock: Clock) -> Layout:
    layout = lay_out(cloud.points, cloud.sample(PROBE_POINTS), up)
    clock.lap("layout")
    return layout


def segment_scene(cloud: SampledCloud, layout: Layout, model: Model, clock: Clock) -> Segmentation:
    up = layout.up
    require_up(model, up)
    grouped, starts = group(cloud.points, layout.labels, layout.objects)
    segments = _name_objects([grouped[a:b] for a, b in pairwise(starts)], model, up, clock)
    segments += [Segment(_role(p, up), "surface", rounded(p.score), False) for p in layout.planes]
    segments.append(Segment("other", "other", 0.0, True))
    measure(segments, cloud.points, layout.labels)
    return Segmentation(
        mode="scene",
        category=None,
        category_score=None,
        uncertain=not layout.planes,
        segments=segments,
        labels=cloud.in_file_order(layout.labels),
        model=model.name,
        input=cloud.describe(),
    )


def _name_objects(
    objects: list[Points], model: Model, up: Doubles | None, clock: Clock
) -> list[Segment]:
    plan, classes = model.manifest.input, model.manifest.labels.classes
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
