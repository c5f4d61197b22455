"""Paste objects from other frames into a crop, as its own sensor would have seen them."""

from collections import defaultdict
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from pointserve.arrays import Doubles, Floats, Mask
from pointserve.geometry.points import summarise
from pointserve.jit import summing_kernel
from pointserve.runtime.manifest import SUPPORT
from pointserve_models.data.frames.frame import Frame, FrameSet

_FEWEST_POINTS = 12
_WHOLE_HEIGHT = 0.75
"""An object under this share of its class's usual height is too hidden to stand on its own."""
_SPOTS_TRIED = 16
_SHADOW_BINS = 12
_CLEARANCE = 0.1
_IN_COMPANY = 0.5


class Cutout(NamedTuple):
    frame: Frame
    foot: Doubles


class Paster:
    def __init__(self, frames: FrameSet, counts: dict[str, float]) -> None:
        classes = frames.labels.classes
        self._support = classes.index(SUPPORT) if counts else 0
        self._counts = {classes.index(name): count for name, count in counts.items()}
        self._cutouts: dict[int, list[list[Cutout]]] = defaultdict(list)
        """By class and then by source, so that a few real people weigh as much as many others."""
        for collection in frames.collections if counts else []:
            found = _cut_out(collection.train if collection.from_origin else [], set(self._counts))
            for label, cutouts in found.items():
                self._cutouts[label].append(cutouts)

    def paste(self, frame: Frame, rng: Generator) -> Frame:
        ground = frame.labels == self._support
        spots, hidden = frame.points[ground], np.zeros(len(ground), bool)
        added: list[Frame] = []
        for label, sources in self._cutouts.items() if len(spots) else ():
            for _ in range(rng.poisson(2 * self._counts[label] * rng.random())):
                cutouts = sources[rng.integers(len(sources))]
                cutout = cutouts[rng.integers(len(cutouts))]
                in_company = added and added[-1].labels[0] == label and rng.random() < _IN_COMPANY
                spot = _beside(added[-1], rng) if in_company else _spot_for(cutout, spots, rng)
                placed = _place(cutout, spot, rng)
                if _cast_shadow(placed.points, frame.points, ground, hidden):
                    added.append(placed)
        if not added:
            return frame
        return frame.take(~hidden).joined(reduce(Frame.joined, added))


def _cut_out(frames: list[Frame], labels: set[int]) -> dict[int, list[Cutout]]:
    found, heights = defaultdict(list), defaultdict(list)
    for frame in frames:
        objects = frame.take((frame.instances > 0) & np.isin(frame.labels, list(labels)))
        sizes, figures = summarise(objects.points, objects.instances, frame.instances.max() + 1)
        for instance in np.flatnonzero(sizes >= _FEWEST_POINTS):
            piece, (middle, low, high) = (
                objects.take(objects.instances == instance),
                figures[instance],
            )
            piece.instances[:] = 1
            found[int(piece.labels[0])].append(Cutout(piece, np.append(middle[:2], low[2])))
            heights[int(piece.labels[0])].append(high[2] - low[2])
    least = {label: _WHOLE_HEIGHT * np.median(heights[label]) for label in found}
    return {
        label: [
            c for c, height in zip(cutouts, heights[label], strict=True) if height >= least[label]
        ]
        for label, cutouts in found.items()
    }


def _spot_for(cutout: Cutout, spots: Floats, rng: Generator) -> Floats:
    """At about its own range, where its density fits."""
    tried = spots[rng.integers(len(spots), size=_SPOTS_TRIED)]
    return np.asarray(tried[np.abs(np.hypot(*tried.T[:2]) - np.hypot(*cutout.foot[:2])).argmin()])


def _beside(other: Frame, rng: Generator) -> Floats:
    """Shoulder to shoulder, as the sensor sees them."""
    x, y, _ = other.points.mean(axis=0)
    across = np.array([-y, x, 0]) / np.hypot(x, y)
    step = np.ptp(other.points @ across) * rng.uniform(0.7, 1.1) * rng.choice([-1, 1])
    return np.asarray([x, y, other.points[:, 2].min()] + step * across, np.float32)


def _place(cutout: Cutout, spot: Floats, rng: Generator) -> Frame:
    """With the same side to the sensor."""
    angle = np.arctan2(spot[1], spot[0]) - np.arctan2(cutout.foot[1], cutout.foot[0])
    cos, sin = np.cos(angle), np.sin(angle)
    turn = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]) * rng.uniform(0.9, 1.1)
    lifted = spot + np.array([0, 0, _CLEARANCE * rng.random() ** 3])
    return cutout.frame.moved((cutout.frame.points - cutout.foot) @ turn + lifted)


@summing_kernel
def _cast_shadow(thing: Floats, points: Floats, ground: Mask, hidden: Mask) -> bool:
    """Mark the points that `thing` hides from the origin, unless something stands in its place."""
    middle_x, middle_y, top = thing[:, 0].mean(), thing[:, 1].mean(), thing[:, 2].max()
    distance = np.hypot(middle_x, middle_y)
    cos, sin = middle_x / distance, middle_y / distance
    depths = thing[:, 0] * cos + thing[:, 1] * sin
    across, rises = (thing[:, 1] * cos - thing[:, 0] * sin) / depths, thing[:, 2] / depths
    near, far, left, lowest = depths.min(), depths.max(), across.min(), rises.min()
    if not near > 0.5:
        return False
    wide = _SHADOW_BINS / (across.max() - left + 1e-4)
    high = _SHADOW_BINS / (rises.max() - lowest + 1e-4)
    outline = np.zeros((_SHADOW_BINS, _SHADOW_BINS), np.bool_)
    for i in range(len(thing)):
        outline[int((across[i] - left) * wide), int((rises[i] - lowest) * high)] = True
    behind = []
    for i in range(len(points)):
        depth = points[i, 0] * cos + points[i, 1] * sin
        a = ((points[i, 1] * cos - points[i, 0] * sin) / depth - left) * wide
        if depth >= near and 0 <= a < _SHADOW_BINS:
            if depth <= far and points[i, 2] < top and not ground[i]:
                return False
            b = (points[i, 2] / depth - lowest) * high
            if 0 <= b < _SHADOW_BINS and outline[int(a), int(b)]:
                behind.append(i)
    for i in behind:
        hidden[i] = True
    return True
