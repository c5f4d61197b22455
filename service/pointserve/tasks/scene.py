"""A whole sensor frame's surfaces and objects."""

from dataclasses import dataclass

import numpy as np

from pointserve.arrays import Doubles, Indices, Points
from pointserve.geometry.boxes import box_spans
from pointserve.geometry.planes import Plane
from pointserve.geometry.pose import turn_upright
from pointserve.geometry.voxels import REACH, count_points, voxelise
from pointserve.inputs.channels import read_channels
from pointserve.inputs.valid import ValidCloud
from pointserve.runtime.model import SceneModel
from pointserve.tasks.clock import Clock
from pointserve.tasks.joining import join_pieces
from pointserve.tasks.naming import Namer
from pointserve.tasks.results import Box, Scene, Segment, Segmentation, measure
from pointserve.tasks.scene_network import run_scene
from pointserve.tasks.scene_segments import OTHER, Found, find_segments
from pointserve.tasks.survey import Reading

_FEWEST_NODES = 100
_MOST_ALONE = 0.3
"""With fewer nodes, or a larger share of lone ones, a scene is not at its model's scale."""
_FLYING_SHARE = 0.01
"""Left outside each face of a tabletop's boxes: a depth camera smears edges along its rays."""


@dataclass(frozen=True)
class Grid:
    """Where a scene's cells lie in its file's frame."""

    origin: Doubles
    axes: Doubles
    cell: float

    @classmethod
    def over(cls, cloud: ValidCloud, reading: Reading, cell_metres: float) -> "Grid":
        cell, origin = cell_metres / reading.metres_per_unit, cloud.box.mean(axis=0)
        if (cloud.box[1] - origin).sum() * np.sqrt(3) > REACH * cell:
            origin = np.quantile(cloud.points, 0.5, axis=0, method="lower").astype(np.float64)
        return cls(origin, turn_upright(reading.up).astype(np.float64), cell)

    def plane_in_file(self, plane: Plane) -> list[float]:
        normal = plane.normal @ self.axes
        normal /= np.linalg.norm(normal)
        return [*normal.tolist(), float(plane.offset * self.cell - normal @ self.origin)]


def segment_scene(
    cloud: ValidCloud, model: SceneModel, reading: Reading, namer: Namer | None, clock: Clock
) -> Segmentation:
    """`namer`, if given, names the objects in the scene model's place."""
    plan = model.manifest.input
    grid = Grid.over(cloud, reading, plan.cell)
    channels = read_channels(plan, cloud)
    voxels, cell_of = voxelise(cloud.points, grid.origin, grid.axes / grid.cell, channels)
    said = run_scene(model, voxels, clock)
    found = find_segments(model, voxels, count_points(cell_of, len(voxels.keys)), said)
    if namer and namer.model.manifest.exact_shapes:
        found = join_pieces(found, voxels, cloud.points, cell_of, namer)

    flying = _FLYING_SHARE * (model.manifest.framing.setting == "tabletop")
    segments, labels = _in_the_file(found, cloud.points, cell_of, grid, flying)
    if namer:
        segments = namer.renamed(segments, cloud.points, labels)
    measure(segments, cloud.points, labels)
    out_of_scale = len(voxels.keys) < _FEWEST_NODES or said["alone"].mean() > _MOST_ALONE
    result = Segmentation(
        mode="scene",
        category=None,
        category_score=None,
        uncertain=False,
        segments=segments,
        labels=cloud.in_file_order(labels),
        model=(namer.model if namer else model).name,
        input=cloud.describe(),
        scene=Scene(model.name, reading.up.tolist(), reading.metres_per_unit),
    )
    if reading.uncertain or out_of_scale:
        result.doubt()
    return result


def _in_the_file(
    found: Found, points: Points, cell_of: Indices, grid: Grid, flying: float
) -> tuple[list[Segment], Indices]:
    """The segments with their boxes and planes, and each point's label."""
    surfaces = [surface.segment for surface in found.surfaces]
    segments = [*found.objects.segments, *surfaces, Segment("other", "other", 0.0, True)]
    # Both `OTHER` and a point in no cell are -1, which wraps to the last of each.
    labels = (np.append(found.labels, np.int32(OTHER)) % len(segments)).take(cell_of)
    boxes = _boxes(points, labels, grid, found.objects.axes, flying)
    for segment, box in zip(found.objects.segments, boxes, strict=True):
        segment.box = box
    for segment, _, plane in found.surfaces:
        segment.plane = plane and grid.plane_in_file(plane)
    return segments, labels


def _boxes(
    points: Points, labels: Indices, grid: Grid, upright_axes: Doubles, flying: float
) -> list[Box]:
    if not len(upright_axes):
        return []
    from scipy.spatial.transform import Rotation  # Slow to import, and objects never need it.

    axes = upright_axes @ grid.axes
    low, high = box_spans(points, labels, grid.origin, axes, flying)
    centres = grid.origin + np.einsum("na,naj->nj", (low + high) / 2, axes)
    turns = Rotation.from_matrix(axes.transpose(0, 2, 1)).as_quat(canonical=True)
    return list(map(Box, centres.tolist(), (high - low).tolist(), turns.tolist()))
