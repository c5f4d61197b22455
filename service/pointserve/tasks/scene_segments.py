"""From what a scene network says of each node to objects and surfaces. Lengths are in cells."""

from typing import NamedTuple

import numpy as np

from pointserve.arrays import Doubles, Feeds, Floats, Indices, Keys, Mask
from pointserve.geometry.boxes import box_axes
from pointserve.geometry.instances import group_nodes
from pointserve.geometry.links import link
from pointserve.geometry.planes import Plane, plane_if_flat, split_into_planes
from pointserve.geometry.points import totals
from pointserve.geometry.voxels import Voxels, centroids
from pointserve.runtime.manifest import SUPPORT, UNNAMED, SceneManifest
from pointserve.runtime.model import SceneModel
from pointserve.tasks.results import Segment, rounded
from pointserve.tasks.scores import choose_classes

OTHER = -1
_SPECK_NODES = 3
"""An object of no more nodes is `other`."""
_DOUBTFUL_NODES = 10
"""A segment of no more nodes is too little to go by, whatever its score."""
_SURE_SURFACE = 0.6
_LEVEL = np.cos(np.radians(30))


class Objects(NamedTuple):
    segments: list[Segment]
    labels: Indices
    axes: Doubles
    """Of each one's box."""


class Surface(NamedTuple):
    segment: Segment
    rows: Keys
    plane: Plane | None


class Found(NamedTuple):
    """The objects come first among the labels, then the surfaces; the largest first in each."""

    objects: Objects
    surfaces: list[Surface]
    labels: Indices
    """Each node's, or `OTHER`."""


def find_segments(model: SceneModel, voxels: Voxels, sizes: Indices, said: Feeds) -> Found:
    """`sizes` are the nodes' counts of points."""
    manifest = model.manifest
    is_object = np.array([name in manifest.labels.objects for name in manifest.labels.classes])
    scores, chosen = choose_classes(said["logits"], manifest.calibration.temperature, is_object)
    chosen[said["alone"]] = OTHER
    found_surfaces = model.crew.offer(lambda: _find_surfaces(manifest, voxels, chosen, scores))
    rows = np.flatnonzero(is_object.take(chosen) & (chosen != OTHER))
    objects = Objects([], np.empty(0, np.int32), np.empty((0, 3, 3)))
    if len(rows):
        votes, own = said["votes"].take(rows, axis=0), scores.take(rows, axis=0) * is_object
        objects = _find_objects(manifest, voxels.take(rows), sizes[rows], votes, own)
    surfaces = sorted(found_surfaces(), key=lambda surface: -sizes.take(surface.rows).sum())

    labels = np.full(len(chosen), OTHER, np.int32)
    labels[rows] = objects.labels
    for label, surface in enumerate(surfaces, len(objects.segments)):
        labels[surface.rows] = label
    return Found(objects, surfaces, labels)


def _find_objects(
    manifest: SceneManifest, voxels: Voxels, sizes: Indices, votes: Floats, scores: Floats
) -> Objects:
    nodes, (near, around) = centroids(voxels), link(voxels)
    groups = group_nodes(nodes, near, votes, scores)
    counts = np.bincount(groups)
    kept = np.argsort(-np.bincount(groups, sizes), kind="stable")
    kept = kept[counts[kept] > _SPECK_NODES]
    means = totals(scores, groups, len(counts))[kept] / counts[kept, None]
    classes, best = means.argmax(axis=1).tolist(), means.max(axis=1)
    doubted = (best < manifest.calibration.threshold) | (counts[kept] <= _DOUBTFUL_NODES)
    segments = [
        Segment(manifest.labels.classes[index], "object", rounded(score), uncertain, index)
        for index, score, uncertain in zip(classes, best.tolist(), doubted.tolist(), strict=True)
    ]
    numbers = np.full(len(counts), OTHER, np.int32)
    numbers[kept] = np.arange(len(kept))
    labels = numbers.take(groups)
    things_stand = manifest.framing.setting in ("room", "street")
    may_lean = np.array([not things_stand or s.name == UNNAMED for s in segments], bool)
    return Objects(segments, labels, box_axes(nodes, around, labels, may_lean))


def _find_surfaces(
    manifest: SceneManifest, voxels: Voxels, chosen: Indices, scores: Floats
) -> list[Surface]:
    nodes = centroids(voxels)
    surfaces, middle = [], nodes[:: 1 + len(nodes) // 1024].mean(axis=0)
    for index, name in enumerate(manifest.labels.classes):
        if name in manifest.labels.objects:
            continue
        for rows, plane in _pieces(nodes, chosen == index, name in manifest.labels.planar):
            score = scores[rows, index].mean()
            doubted = bool(score < _SURE_SURFACE or len(rows) <= _DOUBTFUL_NODES)
            segment = Segment(name, "surface", rounded(score), doubted, index)
            surfaces.append(Surface(segment, rows, plane and _facing(plane, name, middle)))
    return surfaces


def _pieces(nodes: Floats, members: Mask, planar: bool) -> list[tuple[Keys, Plane | None]]:
    if not len(rows := np.flatnonzero(members)):
        return []
    if not planar:
        return [(rows, plane_if_flat(nodes.take(rows, axis=0)))]
    planes, labels = split_into_planes(nodes.take(rows, axis=0))
    pieces = [(rows[labels == label], plane) for label, plane in enumerate([*planes, None])]
    return [piece for piece in pieces if len(piece[0])]


def _facing(plane: Plane, name: str, middle: Floats) -> Plane:
    """A support's normal points up, and any other's toward the middle of the scene."""
    level_support = name == SUPPORT and abs(plane.normal[2]) > _LEVEL
    side = plane.normal[2] if level_support else plane.heights(middle)
    return plane if side >= 0 else Plane(-plane.normal, -plane.offset)
