"""Find the large, flat surfaces of a scene. Lengths are in units of the scene's own size."""

from typing import NamedTuple

import numpy as np

from pointserve.arrays import Doubles, Floats, Indices, Mask
from pointserve.geometry.clusters import NO_CLUSTER, find_clusters
from pointserve.geometry.moments import local_moments
from pointserve.geometry.neighbours import by_axis
from pointserve.jit import kernel, summing_kernel

MAX_PLANES = 8
NO_PLANE = -1

_PATCH_RADIUS = np.array([0.07], np.float32)
_SEEDS = 40
_VOTERS = 1500
_SEARCH_TOLERANCE = 0.02
_TOLERANCE_RANGE = (0.006, 0.02)
_FLATNESS = 0.1
_SMALLEST_SHARE = 0.025
_DOMINANT_SHARE = 0.3
_SMALLEST_SIDES = (0.2, 0.7)
_PIECE_GAP = 0.08
_CLOSE = 0.15
_LOWEST_SCORE = 0.75
_ZONE_WIDTH = 0.125
_ZONES = 96


class Plane(NamedTuple):
    normal: Doubles
    """Toward the side that has more on it."""
    offset: float
    tolerance: float
    members: Floats
    """The sampled points that lie flat in it."""
    score: float
    """1 less what lies close behind it, as a share of what lies in it. Nothing is seen through a
    wall, but plenty is through the plane that a row of people's backs happen to share."""

    def heights(self, points: Floats) -> Doubles:
        return np.asarray(np.einsum("ij,j->i", points, self.normal) - self.offset)


def find_planes(sample: Floats) -> list[Plane]:
    """Largest first. The sample's order is random, so its first points serve as RANSAC's draws."""
    shapes = local_moments(sample, sample, _PATCH_RADIUS).shape[0]
    free = np.ones(len(sample), bool)
    planes: list[Plane] = []
    for _ in range(MAX_PLANES):
        seeds = np.flatnonzero(free)[:_SEEDS]
        normals = np.linalg.eigh(shapes[seeds])[1][:, :, 0].astype(np.float64)
        members = _best_plane(sample, shapes, free, seeds, normals)
        if members.sum() < max(_SMALLEST_SHARE * len(sample), 16):
            break
        free &= ~members
        if members.mean() < _DOMINANT_SHARE and not _is_large(sample[members]):
            continue
        plane = _describe(sample, members)
        if plane.score > _LOWEST_SCORE:
            planes.append(plane)
            free &= np.abs(plane.heights(sample)) > plane.tolerance
    return planes


def label_planes(points: Floats, planes: list[Plane]) -> Indices:
    """The first plane that each point lies in, near that plane's members, or `NO_PLANE`.

    An endless plane would also slice through whoever stands beside the table.
    """
    zones = np.zeros((_ZONES,) * 3, np.uint8)
    for index, plane in enumerate(planes):
        _mark_zones(zones, plane.members, 1 << index)
    slabs = np.array([[*p.normal, p.offset, p.tolerance] for p in planes], np.float32)
    return _label(points, slabs.reshape(-1, 5), zones)


def _is_large(members: Floats) -> bool:
    """Judged by the largest piece: things that stand apart can share a plane by chance."""
    voxels = find_clusters(members, _PIECE_GAP)
    pieces = voxels.clusters[voxels.of_points] - NO_CLUSTER
    variances = _fit(members, pieces == np.bincount(pieces).argmax())[2]
    return bool((np.sqrt(12 * np.abs(variances[1:])) >= _SMALLEST_SIDES).all())


def _describe(sample: Floats, members: Mask) -> Plane:
    points = sample[members]
    normal, offset, _ = _fit(sample, members)
    noise = 1.48 * np.median(np.abs(points @ normal - offset))
    tolerance = float(np.clip(4 * noise, *_TOLERANCE_RANGE))
    plane = Plane(normal, offset, tolerance, points, 1)
    nearby = sample[label_planes(sample, [plane._replace(tolerance=_CLOSE)]) == 0]
    heights = plane.heights(nearby)
    above, below = (heights > _SEARCH_TOLERANCE).sum(), (heights < -_SEARCH_TOLERANCE).sum()
    if below > above:
        plane = plane._replace(normal=-normal, offset=-offset)
    return plane._replace(score=1 - min(above, below) / len(points))


@summing_kernel
def _best_plane(
    sample: Floats, shapes: Floats, free: Mask, seeds: np.typing.NDArray[np.intp], normals: Doubles
) -> Mask:
    places = np.flatnonzero(free)
    axes, flat = by_axis(sample[places]), np.ascontiguousarray(shapes[places].reshape(-1, 9).T)
    voters = sample[places[places < _VOTERS]]
    best, most = np.zeros(len(voters), np.bool_), 0
    for s in range(len(seeds)):
        normal, offset = normals[s].copy(), (normals[s] * sample[seeds[s]]).sum()
        members = _members(axes, flat, len(voters), normal, offset)
        # One patch's normal is rough, so a promising plane is refitted as it grows.
        for _ in range(4):
            if members.sum() < max(0.4 * most, 3):
                break
            normal, offset, _variances = _fit(voters, members)
            members = _members(axes, flat, len(voters), normal, offset)
        if members.sum() > most:
            best, most = members, members.sum()
    found = np.zeros(len(sample), np.bool_)
    if most:
        normal, offset, _variances = _fit(voters, best)
        found[places] = _members(axes, flat, len(places), normal, offset)
    return found


@summing_kernel
def _members(axes: Floats, shapes: Floats, count: int, normal: Doubles, offset: float) -> Mask:
    """Which of the first `count` points lie flat in the plane. Points are the last axis here."""
    a, b, c = normal[0], normal[1], normal[2]
    members = np.empty(count, np.bool_)
    for i in range(count):
        height = a * axes[0, i] + b * axes[1, i] + c * axes[2, i] - offset
        across = a * a * shapes[0, i] + b * b * shapes[4, i] + c * c * shapes[8, i]
        across += 2 * (a * b * shapes[1, i] + a * c * shapes[2, i] + b * c * shapes[5, i])
        members[i] = (abs(height) < _SEARCH_TOLERANCE) & (across < _FLATNESS)
    return members


@summing_kernel
def _fit(sample: Floats, members: Mask) -> tuple[Doubles, float, Doubles]:
    """The least-squares plane's normal and offset, and the variances along its axes."""
    mean, products = np.zeros(3), np.zeros((3, 3))
    for i in np.flatnonzero(members):
        for a in range(3):
            mean[a] += sample[i, a]
            for b in range(3):
                products[a, b] += sample[i, a] * sample[i, b]
    mean /= members.sum()
    variances, axes = np.linalg.eigh(products / members.sum() - np.outer(mean, mean))
    return axes[:, 0].copy(), (axes[:, 0] * mean).sum(), variances


@kernel
def _zone(coordinate: float) -> int:
    return int(min(max(coordinate / _ZONE_WIDTH + _ZONES / 2, 1), _ZONES - 2))


@kernel
def _mark_zones(zones: np.typing.NDArray[np.uint8], members: Floats, bit: int) -> None:
    for i in range(len(members)):
        x, y, z = _zone(members[i, 0]), _zone(members[i, 1]), _zone(members[i, 2])
        for a in range(x - 1, x + 2):
            for b in range(y - 1, y + 2):
                for c in range(z - 1, z + 2):
                    zones[a, b, c] |= bit


@kernel
def _label(points: Floats, slabs: Floats, zones: np.typing.NDArray[np.uint8]) -> Indices:
    labels = np.full(len(points), NO_PLANE, np.int32)
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        for p in range(len(slabs)):
            height = slabs[p, 0] * x + slabs[p, 1] * y + slabs[p, 2] * z - slabs[p, 3]
            if abs(height) < slabs[p, 4] and zones[_zone(x), _zone(y), _zone(z)] >> p & 1:
                labels[i] = p
                break
    return labels
