"""Build a network's inputs from a sample. Training, export and serving all come through here."""

from collections.abc import Callable
from functools import partial

import numpy as np

from pointserve.arrays import Doubles, Feeds, Floats
from pointserve.crew import ALONE, Crew
from pointserve.geometry import moments, neighbours, pose
from pointserve.geometry.normals import estimate_normals, keypoint_response
from pointserve.inputs.axes import parse_up
from pointserve.inputs.plan import Plan

POSITION_WIDTH = 9
_HEADING_PATCHES = 128
_HEADING_RADIUS = np.array([0.3], np.float32)

Disturbance = Callable[[list[Floats]], None]


def feature_width(plan: Plan) -> int:
    per_radius = 3 * moments.POSED_WIDTH + moments.INVARIANT_WIDTH
    return 2 + per_radius * len(plan.moment_radii)


def build_inputs(
    plan: Plan,
    sample: Floats,
    up: Doubles | None,
    normals: Floats | None = None,
    disturb: Disturbance = lambda frames: None,
    crew: Crew = ALONE,
) -> Feeds:
    """One cloud's inputs, without a batch axis. `sample` holds distinct, normalised points.

    Training passes `disturb` to rehearse the frames that an unusual shape would get.
    """
    up = None if plan.up == "ignored" else up
    points = centres = _repeat_to(plan.points, sample)
    if plan.centres:
        picks = neighbours.farthest_points(sample, min(plan.centres[0], len(sample)))
        centres = _repeat_to(plan.centres[0], sample.take(picks, axis=0))
    searches = crew.offer(partial(_search, plan, points, centres))
    feeds: Feeds = {}
    if plan.pose == "free":
        axes, feeds["features"] = _describe(plan, sample, centres, up, disturb)
        points = points[: plan.labelled]
    else:
        axes = _single_frame(plan, sample, up, disturb)
    if len(points):
        feeds["points"] = pose.project(points, axes)
    if plan.centres:
        feeds["centres"] = pose.project(centres, axes)
    if plan.normals:
        normals = estimate_normals(sample) if normals is None else normals
        feeds["normals"] = pose.project(_repeat_to(plan.points, normals), axes)
    return searches() | feeds


def stack(items: list[Feeds]) -> Feeds:
    if len(items) == 1:
        return {name: array[None] for name, array in items[0].items()}
    return {name: np.stack([item[name] for item in items]) for name in items[0]}


def _search(plan: Plan, points: Floats, centres: Floats) -> Feeds:
    """The index inputs, and a `NAME_weights` input for each interpolation."""
    levels = [points, *(centres[:size] for size in plan.centres)]
    feeds: Feeds = {}
    for name, search in plan.searches.items():
        among, queries = levels[search.among], levels[search.queries]
        if search.queries == 0 and plan.labelled:
            queries = queries[: plan.labelled]
        if search.radius is not None:
            feeds[name] = neighbours.ball_query(among, queries, search.radius, search.size)
        else:
            feeds[name] = neighbours.nearest(among, queries, search.size)
        if search.kind == "interpolate":
            weights = neighbours.inverse_distance_weights(among, queries, feeds[name])
            feeds[f"{name}_weights"] = weights
    if plan.response_over:
        feeds["response"] = keypoint_response(points, feeds[plan.response_over])
    return feeds


def _describe(
    plan: Plan, sample: Floats, centres: Floats, up: Doubles | None, disturb: Disturbance
) -> tuple[Floats, Floats]:
    """The three frames' nine axes, and the centres' features. All that needs `up` is 0 without."""
    local = moments.local_moments(sample, centres, np.array(plan.moment_radii, np.float32))
    shapes = local.shape[-1]
    principal = pose.principal_frame(sample)
    frames = [pose.surface_frame(sample, shapes, principal), principal]
    if up is not None:
        frames.append(pose.upright_frame(sample, shapes, up))
    disturb(frames)
    columns = [moments.invariant_features(local, centres)]
    columns += [moments.posed_features(local, frame) for frame in frames]
    if up is None:
        frames.append(np.zeros_like(principal))
        columns.append(np.zeros_like(columns[-1]))
    columns.append(np.full((len(centres), 1), up is not None, np.float32))
    return np.concatenate(frames), np.concatenate(columns, axis=1)


def _single_frame(plan: Plan, sample: Floats, up: Doubles | None, disturb: Disturbance) -> Floats:
    if up is None:
        return np.eye(3, dtype=np.float32)
    if plan.pose == "given":
        return np.ascontiguousarray(
            pose.turn_upright(parse_up(plan.up_axis)).T @ pose.turn_upright(up)
        )
    shapes = moments.local_moments(sample, sample[:_HEADING_PATCHES], _HEADING_RADIUS).shape[0]
    frames = [pose.upright_frame(sample, shapes, up)]
    disturb(frames)
    return frames[0]


def _repeat_to(count: int, points: Floats) -> Floats:
    return points if len(points) == count else np.resize(points, (count, 3))
