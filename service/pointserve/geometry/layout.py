"""The layout of a sensor frame: its surfaces, the objects among them, and which way is up."""

from dataclasses import dataclass

import numpy as np

from pointserve.arrays import Doubles, Floats, Indices, Mask, Points
from pointserve.geometry.clusters import NO_CLUSTER, Voxels, find_clusters
from pointserve.geometry.planes import NO_PLANE, Plane, find_planes, label_planes
from pointserve.geometry.points import select
from pointserve.geometry.pose import project, turn_upright
from pointserve.geometry.regroup import join_vessels, split_uprights
from pointserve.geometry.thinning import Sample, draw_as_dense, rescale

MAX_OBJECTS = 32
_PROBE_POINTS = 4096
_VOXEL = 1 / 64
_FEWEST_POINTS = 32
_SMALLEST_SHARE = 0.002
_FEWEST_VOXELS = 12
_FRINGE = 1.5
"""How many tolerances from a surface its noise can still be."""


@dataclass(frozen=True)
class Layout:
    labels: Indices
    """The objects from 0, largest first; then the planes; then one label for all that is left."""
    objects: int
    planes: list[Plane]
    up: Doubles | None
    """As given, or else the normal of the plane that the objects stand on."""


def lay_out(points: Points, sample: Sample, up: Doubles | None) -> Layout:
    scaled, probe = _in_scene_sizes(points, sample)
    planes = find_planes(probe)
    labels = label_planes(scaled, planes)
    loose = labels == NO_PLANE
    voxels = find_clusters(select(scaled, loose), _VOXEL)

    # A cluster that lies all but wholly along a plane is that plane's noise, or its far part.
    nearness = np.array(
        [*(_share_near(p, voxels) for p in planes), np.full(voxels.cluster_count + 1, 0.9)]
    )
    fates = nearness.argmax(axis=0)
    clusters = _largest(voxels, fates == len(planes), len(points))
    objects = [np.flatnonzero(voxels.clusters == c).astype(np.int32) for c in clusters]
    if up is None and planes:
        up = _support(
            planes, nearness[:-1, clusters], _per_cluster(voxels, voxels.sizes)[clusters]
        ).normal
    if up is not None:
        objects = _regroup(project(voxels.centres, turn_upright(up)), objects)
    objects.sort(key=lambda rows: -voxels.sizes[rows].sum())

    voxel_labels = (fates[voxels.clusters] + len(objects)).astype(np.int32)
    for label, rows in enumerate(objects):
        voxel_labels[rows] = label
    labels += len(objects)
    labels[loose] = voxel_labels.take(voxels.of_points)
    return Layout(labels, len(objects), planes, up)


def _in_scene_sizes(points: Points, sample: Sample) -> tuple[Floats, Floats]:
    """All points, and a draw of them, in a unit that spans the bulk of the scene."""
    probe = draw_as_dense(points, sample, _PROBE_POINTS)
    middle = np.median(probe, axis=0)
    size = 2 * float(np.median(np.linalg.norm(probe - middle, axis=1))) or 1.0
    scaled = rescale(
        points, sample.centre + middle * np.float64(sample.radius), size * sample.radius
    )
    return scaled, (probe - middle) / np.float32(size)


def _share_near(plane: Plane, voxels: Voxels) -> Doubles:
    """Per cluster, with one more entry at the end for `NO_CLUSTER`."""
    near = np.abs(plane.heights(voxels.centres)) < _FRINGE * plane.tolerance + _VOXEL / 2
    return _per_cluster(voxels, near) / np.maximum(_per_cluster(voxels, None), 1)


def _per_cluster(voxels: Voxels, values: Indices | Mask | None) -> Doubles:
    totals = np.bincount(voxels.clusters - NO_CLUSTER, values, voxels.cluster_count + 1)
    return np.append(totals[1:], 0.0)


def _largest(voxels: Voxels, eligible: Mask, points: int) -> list[int]:
    sizes = _per_cluster(voxels, voxels.sizes)
    large = sizes >= max(_FEWEST_POINTS, _SMALLEST_SHARE * points)
    clusters = np.flatnonzero(eligible & large & (_per_cluster(voxels, None) >= _FEWEST_VOXELS))
    return list(clusters[np.argsort(-sizes[clusters], kind="stable")][:MAX_OBJECTS])


def _support(planes: list[Plane], nearness: Doubles, sizes: Doubles) -> Plane:
    """The plane that the most stands on: touching it, but with only a small part of itself."""
    standing = (nearness > 0) * (1 - nearness) ** 2 * sizes
    return planes[int(standing.sum(axis=1).argmax())]


def _regroup(upright: Floats, objects: list[Indices]) -> list[Indices]:
    split = [rows[part] for rows in objects for part in split_uprights(upright[rows], _VOXEL)]
    return join_vessels(upright, split, _VOXEL)
