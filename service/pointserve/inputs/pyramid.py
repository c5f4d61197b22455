"""Build a scene network's inputs from voxels. Training, export and serving all come through here.

A level's nodes are the centroids of its cells, which are twice as wide as those of the level
before. No feature holds an absolute position or a count of points.
"""

from collections.abc import Iterator
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field, PositiveFloat

from pointserve.arrays import Feeds, Floats, Indices
from pointserve.crew import ALONE, Crew
from pointserve.geometry import links
from pointserve.geometry.voxels import Voxels, centroids, coarsen, corner
from pointserve.jit import summing_kernel
from pointserve.records import Record, optional

_OWN_WIDTH = 15
_SURROUNDINGS_WIDTH = 17
_TALLEST = 64
"""Heights in a column count up to this many of a level's cells."""


class PyramidPlan(Record):
    kind: Literal["pyramid"] = "pyramid"
    cell: PositiveFloat
    """The width of the finest cells, in metres."""
    levels: int = Field(ge=2, le=10)
    first_linked: int = Field(ge=0, le=1)
    """The finest level whose nodes know their neighbours."""
    colour: bool = optional(False)
    full_intensity: PositiveFloat | None = optional(None)
    """If intensity is an input, the value at which it saturates."""

    @property
    def channels(self) -> int:
        return 3 * self.colour + (self.full_intensity is not None)

    def feature_width(self, level: int) -> int:
        return _OWN_WIDTH + self.channels + _SURROUNDINGS_WIDTH * (level >= self.first_linked)


class Level(NamedTuple):
    voxels: Voxels
    positions: Floats
    columns: Floats
    """The lowest and highest z in each node's vertical column, in the finest cells."""
    parents: Indices
    """At the top, each node is its own parent."""


def build_pyramid(plan: PyramidPlan, voxels: Voxels, crew: Crew = ALONE) -> Feeds:
    feeds: Feeds = {}
    levels, features, linkings = [], [], {}
    for depth, level in enumerate(_levels(voxels, plan.levels)):
        levels.append(level)
        features.append(np.empty((len(level.parents), plan.feature_width(depth)), np.float32))
        feeds[f"features{depth}"] = features[depth]
        if depth >= plan.first_linked:
            feeds[f"positions{depth}"] = level.positions
            linkings[f"near{depth}"] = crew.offer(partial(_link, level.voxels, features[depth]))
    for depth in range(plan.levels):
        level, parent, second, third, fourth = (levels[depth:] + levels[-1:] * 4)[:5]
        _describe(level, parent, second, third, fourth, depth, features[depth])
        if level is not parent:
            feeds[f"parents{depth}"] = level.parents
            feeds[f"children{depth + 1}"] = links.list_children(level.parents, len(parent.parents))
    # Helpers begin with the finest level, so this thread begins with the coarsest.
    return feeds | {name: near() for name, near in reversed(linkings.items())}


def _levels(voxels: Voxels, count: int) -> Iterator[Level]:
    spans = None
    for depth in range(count):
        positions = centroids(voxels, depth)
        spans = positions.take([2, 2], axis=1) if spans is None else spans
        coarser, parents = voxels, np.arange(len(positions), dtype=np.int32)
        if depth + 1 < count:
            coarser, parents = coarsen(voxels)
        yield Level(voxels, positions, links.column_spans(voxels.keys, spans), parents)
        voxels, spans = coarser, links.merge_spans(spans, parents, len(coarser.keys))


def _link(voxels: Voxels, features: Floats) -> Indices:
    """Each node's neighbours. What they say of it fills the last columns of `features`."""
    near, around = links.link(voxels)
    _describe_surroundings(around, features)
    return near


@summing_kernel
def _describe(
    level: Level, parent: Level, second: Level, third: Level, fourth: Level, depth: int, out: Floats
) -> None:
    """A node's own shape, its place in its parent, and its height in columns of three widths."""
    own, theirs, keys = level.voxels.moments, parent.voxels.moments, level.voxels.keys
    at_top, size = keys[0] == parent.voxels.keys[0], np.float32(2**depth)
    gain, tallest, zero = np.float32(0 if at_top else 2), np.float32(_TALLEST), np.float32(0)
    for i in range(len(keys)):
        for k in range(6):
            out[i, k] = np.float32(16) * own[i, 3 + k]
        up = np.uint32(level.parents[i])
        for axis, place in enumerate(corner(keys[i])):
            offset = np.float32(place & 1) + own[i, axis] - np.float32(2) * theirs[up, axis]
            out[i, 6 + axis] = gain * offset
        wide = np.uint32(parent.parents[up])
        widest = np.uint32(third.parents[np.uint32(second.parents[wide])])
        z = level.positions[i, 2] * size
        heights = (
            z - level.columns[i, 0],
            level.columns[i, 1] - z,
            z - second.columns[wide, 0],
            second.columns[wide, 1] - z,
            z - fourth.columns[widest, 0],
            fourth.columns[widest, 1] - z,
        )
        for k, height in enumerate(heights):
            out[i, 9 + k] = np.float32(0.5) * np.sqrt(min(max(height / size, zero), tallest))
        for c in range(own.shape[1] - 9):
            out[i, _OWN_WIDTH + c] = np.float32(4) * own[i, 9 + c] - np.float32(2)


@summing_kernel
def _describe_surroundings(around: Floats, out: Floats) -> None:
    """The moments around a node, and from them its normal's outer product and its thickness."""
    first, floor = out.shape[1] - _SURROUNDINGS_WIDTH, np.float32(1e-3)
    for i in range(len(around)):
        for k in range(9):
            out[i, first + k] = np.float32(4) * around[i, k]
        xx, yy, zz = around[i, 3] + floor, around[i, 4] + floor, around[i, 5] + floor
        xy, xz, yz = around[i, 6], around[i, 7], around[i, 8]
        # A flat covariance's adjugate is all but its normal's outer product: no eigenvectors.
        a, b, c = yy * zz - yz * yz, xx * zz - xz * xz, xx * yy - xy * xy
        d, e, f = xz * yz - xy * zz, xy * yz - xz * yy, xy * xz - xx * yz
        scale = np.float32(1) / (a + b + c)
        for k, term in enumerate((a, b, c, d, e, f)):
            out[i, first + 9 + k] = np.float32(3) * term * scale
        out[i, first + 15] = np.float32(8) * np.sqrt(abs(xx * a + xy * d + xz * e) * scale)
        out[i, first + 16] = np.float32(0.5) * around[i, 9]
