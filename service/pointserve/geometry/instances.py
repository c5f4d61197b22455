"""Separate the objects among a scene's nodes, from what the network says of each node."""

from typing import NamedTuple

import numpy as np

from pointserve.arrays import Doubles, Floats, Indices, Keys
from pointserve.geometry.links import NEIGHBOURS
from pointserve.geometry.points import totals
from pointserve.geometry.voxels import numbered
from pointserve.jit import kernel

OFFSET, SPREAD, MARKS = slice(0, 3), slice(3, 5), slice(5, 11)
"""The columns of a node's vote: the way to its object's centre; the logs of the object's spread,
level and upright; and marks that differ across a border between objects."""
VOTE_WIDTH = MARKS.stop
OFFSET_GAIN = 8.0
LINK_BIAS = 5.0
"""The log odds that two neighbours with the same marks are of one object."""


class Grouping(NamedTuple):
    """Distances between votes are in units of the object's own spread."""

    touching: float = 0.4
    """Touching groups join if their links' mean score, less the penalty, is above this."""
    penalty: float = 0.13
    """Times the squared distance between their votes."""
    unlike: float = 0.3
    """A further penalty, times the share of their class scores that they do not have in common."""
    apart: float = 1.3
    """Groups of a like class, such as the two ends of a half-hidden box, join within this."""
    sliver_share: float = 0.08
    sliver_reach: float = 1.8
    """A group with under that share of another's nodes joins it within this."""
    alike: float = 0.35
    """Both reaches shrink for groups that have less of their class scores in common than this."""
    speck_nodes: float = 4
    """A group this small has no class to speak of."""


GROUPING = Grouping()


def group_nodes(
    positions: Floats, near: Indices, votes: Floats, scores: Floats, how: Grouping = GROUPING
) -> Indices:
    """Each node's object, numbered from 0. `scores` are the nodes' for each class."""
    centres = positions + OFFSET_GAIN * votes[:, OFFSET]
    spreads = np.exp(votes[:, SPREAD].clip(0, 8))
    # A group's row is the sum of its nodes': a count, the vote, the spread, then the scores.
    sums = np.column_stack([np.ones(len(near)), centres, spreads, scores])
    owners = np.arange(len(near), dtype=np.int32)
    pairs, links = _score_links(near, np.ascontiguousarray(votes[:, MARKS]))
    # Joining the surest first, and judging by whole borders, keeps one wrong link from bridging.
    for least in (0.9, 0.7, how.touching):
        while _join(sums, owners, _partners_by_links(pairs, links, sums, least, how)):
            pairs, numbers = numbered(_between_groups(pairs, owners))
            links = totals(links, numbers, len(pairs))
    _join_by_votes(sums, owners, how)
    return numbered(_roots(owners))[1]


@kernel
def _score_links(near: Indices, marks: Floats) -> tuple[Keys, Floats]:
    """Each link's two nodes as one key, and its (count, score). A mutual link counts twice."""
    pairs, links = np.empty(near.size, np.int64), np.empty((near.size, 2), np.float32)
    count = np.uint64(0)
    for i in range(len(near)):
        for k in range(NEIGHBOURS):
            j, mutual = near[i, k], False
            for back in range(NEIGHBOURS):
                mutual |= near[np.uint32(j), back] == i
            pairs[count], links[count, 0] = min(i, j) << 32 | max(i, j), 1 + mutual
            count += np.uint64((i < j) | (not mutual))
    for p in range(count):
        a, b, gap = np.uint32(pairs[p] >> 32), np.uint32(pairs[p]), np.float32(-LINK_BIAS)
        for k in range(marks.shape[1]):
            gap += abs(marks[a, k] - marks[b, k])
        links[p, 1] = links[p, 0] / (np.float32(1) + np.exp(gap))
    return pairs[:count], links[:count]


@kernel
def _partners_by_links(
    pairs: Keys, links: Floats, sums: Doubles, least: float, how: Grouping
) -> Indices:
    """Each group's best neighbour among the larger ones, or -1."""
    best, partners = np.full(len(sums), least), np.full(len(sums), -1, np.int32)
    for p, pair in enumerate(pairs):
        large, small = pair >> 32, pair & 0xFFFFFFFF
        if sums[small, 0] > sums[large, 0]:
            large, small = small, large
        score = links[p, 1] / links[p, 0]
        if score > best[small]:
            score -= how.penalty * _distance(sums, large, small) ** 2
        if score > best[small]:
            score -= how.unlike * (1 - _likeness(sums, large, small))
        if score > best[small]:
            best[small], partners[small] = score, large
    return partners


def _join_by_votes(sums: Doubles, owners: Indices, how: Grouping) -> None:
    groups = np.flatnonzero(owners == np.arange(len(owners)))
    groups = groups[np.argsort(sums[groups, 1] / sums[groups, 0])]
    xs, spreads = (sums[groups, column] / sums[groups, 0] for column in (1, 4))
    firsts, lasts = (xs.searchsorted(xs + side * how.sliver_reach * spreads) for side in (-1, 1))
    _join(sums, owners, _partners_by_votes(sums, groups, firsts, lasts, how))


@kernel
def _partners_by_votes(
    sums: Doubles, groups: Keys, firsts: Keys, lasts: Keys, how: Grouping
) -> Indices:
    """Each of `groups` is tried with those from its first to its last."""
    best, partners = np.ones(len(sums)), np.full(len(sums), -1, np.int32)
    for place, large in enumerate(groups):
        for small in groups[firsts[place] : lasts[place]]:
            if (sums[small, 0], large) >= (sums[large, 0], small):
                continue
            is_sliver = sums[small, 0] < how.sliver_share * sums[large, 0]
            allowed = how.sliver_reach if is_sliver else how.apart
            if sums[small, 0] > how.speck_nodes:
                allowed *= min(1.0, _likeness(sums, large, small) / how.alike)
            share = _distance(sums, large, small) / allowed
            if share < best[small]:
                best[small], partners[small] = share, large
    return partners


@kernel
def _distance(sums: Doubles, a: int, b: int) -> float:
    own, theirs, both = 1 / sums[a, 0], 1 / sums[b, 0], sums[a, 0] + sums[b, 0]
    x = (sums[a, 1] * own - sums[b, 1] * theirs) / (sums[a, 4] + sums[b, 4])
    y = (sums[a, 2] * own - sums[b, 2] * theirs) / (sums[a, 4] + sums[b, 4])
    z = (sums[a, 3] * own - sums[b, 3] * theirs) / (sums[a, 5] + sums[b, 5])
    return float(both * np.sqrt(x * x + y * y + z * z))


@kernel
def _likeness(sums: Doubles, a: int, b: int) -> float:
    """The share of their class scores that two groups have in common."""
    own, theirs, common, total = 1 / sums[a, 0], 1 / sums[b, 0], 0.0, 1e-9
    for c in range(6, sums.shape[1]):
        common += min(sums[a, c] * own, sums[b, c] * theirs)
        total += sums[a, c] * own + sums[b, c] * theirs
    return 2 * common / total


@kernel
def _join(sums: Doubles, owners: Indices, partners: Indices) -> bool:
    """Merge each group that has a partner into it. Returns whether any had."""
    joined = False
    for group, partner in enumerate(partners):
        if partner >= 0:
            owner, joined = _root(owners, int(partner)), True
            owners[group] = owner
            for column in range(sums.shape[1]):
                sums[owner, column] += sums[group, column]
    return joined


@kernel
def _root(owners: Indices, node: int) -> int:
    while owners[node] != node:
        owners[node] = owners[owners[node]]
        node = owners[node]
    return node


@kernel
def _roots(owners: Indices) -> Keys:
    return np.array([np.int64(_root(owners, node)) for node in range(len(owners))])


@kernel
def _between_groups(pairs: Keys, owners: Indices) -> Keys:
    """The pairs as pairs of groups; negative within one."""
    roots, renamed = _roots(owners), np.empty_like(pairs)
    for p, pair in enumerate(pairs):
        a, b = roots[pair >> 32], roots[pair & 0xFFFFFFFF]
        renamed[p] = -1 if a == b else min(a, b) << 32 | max(a, b)
    return renamed
