"""From what a scene network says of each node to objects and surfaces. Lengths are in cells."""

from dataclasses import dataclass

import numpy as np

from pointserve.arrays import Doubles, Feeds, Floats, Indices
from pointserve.geometry.boxes import box_axes
from pointserve.geometry.instances import group_nodes
from pointserve.geometry.links import link
from pointserve.geometry.planes import Plane, plane_if_flat, split_into_planes
from pointserve.geometry.points import totals
from pointserve.geometry.voxels import Voxels, centroids
from pointserve.runtime.manifest import SUPPORT, UNNAMED, SceneManifest
from pointserve.tasks.results import Segment, rounded
from pointserve.tasks.scores import choose_classes

OTHER = -1
_OF_AN_OBJECT = -2
_SPECK_NODES = 3
"""An object of no more nodes is `other`."""
_DOUBTFUL_NODES = 10
"""An object of no more nodes is too little to go by, whatever its score."""
_SURE_SURFACE = 0.6
_LEVEL = np.cos(np.radians(30))


@dataclass
class Found:
    segments: list[Segment]
    """The objects, then the surfaces, each with the most points first."""
    labels: Indices
    """Each node's segment, or `OTHER`."""
    axes: Doubles
    """The axes of each object's box."""
    planes: list[Plane | None]
    """Of each surface."""


def find_segments(manifest: SceneManifest, voxels: Voxels, sizes: Indices, said: Feeds) -> Found:
    """`sizes` are the nodes' counts of points."""
    classes = manifest.labels.classes
    is_object = np.array([name in manifest.labels.objects for name in classes])
    scores, chosen = choose_classes(said["logits"], manifest.calibration.temperature, is_object)
    kinds = np.where(said["alone"], OTHER, np.where(is_object.take(chosen), _OF_AN_OBJECT, chosen))
    found = Found([], np.full(len(kinds), OTHER, np.int32), np.empty((0, 3, 3)), [])
    if len(rows := np.flatnonzero(kinds == _OF_AN_OBJECT)):
        votes, own_scores = said["votes"].take(rows, axis=0), scores.take(rows, axis=0) * is_object
        found.labels[rows] = _objects(
            found, manifest, voxels.take(rows), sizes[rows], votes, own_scores
        )
    _surfaces(found, manifest, centroids(voxels), sizes, kinds, scores)
    return found


def _objects(
    found: Found,
    manifest: SceneManifest,
    voxels: Voxels,
    sizes: Indices,
    votes: Floats,
    scores: Floats,
) -> Indices:
    nodes, (near, around) = centroids(voxels), link(voxels)
    groups = group_nodes(nodes, near, votes, scores)
    counts = np.bincount(groups)
    kept = np.argsort(-np.bincount(groups, sizes), kind="stable")
    kept = kept[counts[kept] > _SPECK_NODES]
    means = totals(scores, groups, len(counts))[kept] / counts[kept, None]
    for best, score, count in zip(
        means.argmax(1).tolist(), means.max(1).tolist(), counts[kept], strict=True
    ):
        doubted = bool(score < manifest.calibration.threshold or count <= _DOUBTFUL_NODES)
        name = manifest.labels.classes[best]
        found.segments.append(Segment(name, "object", rounded(score), doubted, best))

    numbers = np.full(len(counts), OTHER, np.int32)
    numbers[kept] = np.arange(len(kept))
    labels = numbers.take(groups)
    standing = manifest.framing.setting in ("room", "street")
    may_lean = np.array([not standing or s.name == UNNAMED for s in found.segments], bool)
    found.axes = box_axes(nodes, around, labels, may_lean)
    return labels


def _surfaces(
    found: Found,
    manifest: SceneManifest,
    nodes: Floats,
    sizes: Indices,
    kinds: Indices,
    scores: Floats,
) -> None:
    pieces: list[tuple[int, np.typing.NDArray[np.intp], Plane | None]] = []
    for index, name in enumerate(manifest.labels.classes):
        if not len(rows := np.flatnonzero(kinds == index)):
            continue
        if name in manifest.labels.planar:
            planes, members = split_into_planes(nodes.take(rows, axis=0))
            pieces += [(index, rows[members == i], p) for i, p in enumerate([*planes, None])]
        else:
            pieces.append((index, rows, plane_if_flat(nodes.take(rows, axis=0))))
    middle = nodes[:: 1 + len(nodes) // 1024].mean(axis=0)
    for index, rows, plane in sorted(pieces, key=lambda piece: -sizes.take(piece[1]).sum()):
        if len(rows):
            name, score = manifest.labels.classes[index], scores[:, index].take(rows).mean()
            found.labels[rows] = len(found.segments)
            doubted = bool(
                score < _SURE_SURFACE or (plane is None and len(rows) <= _DOUBTFUL_NODES)
            )
            found.segments.append(Segment(name, "surface", rounded(score), doubted, index))
            found.planes.append(plane and _facing(plane, name, middle))


def _facing(plane: Plane, name: str, middle: Floats) -> Plane:
    """A support's normal points up, and any other's toward the middle of the scene."""
    level_support = name == SUPPORT and abs(plane.normal[2]) > _LEVEL
    side = plane.normal[2] if level_support else plane.heights(middle)
    return plane if side >= 0 else Plane(-plane.normal, -plane.offset)
