"""Tight oriented boxes around objects."""

import numpy as np

from pointserve.arrays import Doubles, Floats, Indices, Keys, Mask, Points
from pointserve.geometry.points import summarise
from pointserve.geometry.pose import surface_frame, upright_frame
from pointserve.jit import summing_kernel

_NODES_TRIED = 192
_HEADINGS = np.array(
    [
        [[np.cos(angle), np.sin(angle), 0], [-np.sin(angle), np.cos(angle), 0], [0, 0, 1]]
        for angle in np.radians(range(0, 90, 3))
    ],
    np.float32,
)
_HEADING_HANDICAP = 1.15
"""Seen from a corner, a box fits about as tightly along its diagonal, so its faces come first."""
_LEANING_HANDICAP = 1.3
_BINS = 256
_COVARIANCE = [3, 6, 7, 6, 4, 8, 7, 8, 5]


def box_axes(nodes: Floats, around: Floats, labels: Indices, may_lean: Mask) -> Doubles:
    """Each object's right-handed axes as rows: its length, its width, and the one nearest to z.

    `around` are the moments at each node. A node with a negative label is of no object.
    """
    rows, starts = _some_of_each(labels, len(may_lean))
    nodes, shapes = nodes.take(rows, axis=0), around.take(rows, axis=0).take(_COVARIANCE, axis=1)
    tried = np.empty((len(may_lean), 2 + len(_HEADINGS), 3, 3), np.float32)
    tried[:, 2:] = _HEADINGS
    sides = _try_frames(nodes, shapes.reshape(-1, 3, 3), starts, may_lean, tried)
    handicaps = [1, _LEANING_HANDICAP, *[_HEADING_HANDICAP] * len(_HEADINGS)]
    each, best = np.arange(len(tried)), (sides.prod(axis=2) * handicaps).argmin(axis=1)
    frames, sides = tried[each, best].astype(np.float64), sides[each, best]
    tops = np.abs(frames[:, :, 2]).argmax(axis=1)
    sides[each, tops] = 0
    length, top = frames[each, sides.argmax(axis=1)], frames[each, tops]
    top *= np.sign(top[:, 2:])
    return np.stack([length, np.cross(top, length), top], axis=1)


def _some_of_each(labels: Indices, count: int) -> tuple[Keys, Keys]:
    """Evenly spaced rows of each object in turn, and where each object's begin."""
    order = labels.argsort(kind="stable")
    edges = labels[order].searchsorted(np.arange(count + 1))
    sizes = np.diff(edges)
    taken = np.minimum(sizes, _NODES_TRIED)
    starts, owners = np.append(0, taken.cumsum()), np.repeat(np.arange(count), taken)
    places = (np.arange(starts[-1]) - starts[owners]) * sizes[owners] // taken[owners]
    return order[edges[owners] + places], starts


@summing_kernel
def _try_frames(
    nodes: Floats, shapes: Floats, starts: Keys, may_lean: Mask, tried: Floats
) -> Floats:
    """Make each object's first two frames those of its faces, upright and leaning; then measure
    its sides in each, with a cell to spare, since a centroid stands for a whole cell."""
    sides, up = np.empty(tried.shape[:3], np.float32), np.array([0.0, 0.0, 1.0])
    for i in range(len(tried)):
        points, own = nodes[starts[i] : starts[i + 1]], shapes[starts[i] : starts[i + 1]]
        upright = upright_frame(points, own, up)
        leaning = surface_frame(points, own, upright) if may_lean[i] else upright
        for a in range(3):
            for b in range(3):
                tried[i, 0, a, b], tried[i, 1, a, b] = upright[a, b], leaning[a, b]
        for f in range(tried.shape[1]):
            for a in range(3):
                x, y, z = tried[i, f, a, 0], tried[i, f, a, 1], tried[i, f, a, 2]
                low, high = np.float32(1e30), np.float32(-1e30)
                for p in range(len(points)):
                    along = points[p, 0] * x + points[p, 1] * y + points[p, 2] * z
                    low, high = min(low, along), max(high, along)
                sides[i, f, a] = high - low + 1
    return sides


def box_spans(
    points: Points, labels: Indices, origin: Doubles, axes: Doubles, left_out: float
) -> tuple[Doubles, Doubles]:
    """The (objects, 3) lowest and highest coordinates from `origin` along each object's axes,
    less up to the share `left_out` of its points at each end."""
    along, owners = _project(points, labels, origin, axes)
    _, low, high = summarise(along, owners, len(axes))[1].transpose(1, 0, 2)
    if not left_out:
        return low, high
    widths = np.maximum(high - low, 1e-30) / _BINS
    running = _histograms(along, owners, low.copy(), 1 / widths).cumsum(axis=2, dtype=np.int32)
    shares = running / running[..., -1:].clip(min=1)
    below, above = (shares <= left_out).sum(axis=2), (shares[..., :-1] >= 1 - left_out).sum(axis=2)
    return low + below * widths, high - above * widths


@summing_kernel
def _project(
    points: Points, labels: Indices, origin: Doubles, axes: Doubles
) -> tuple[Doubles, Indices]:
    """The objects' points along their own axes, and their labels."""
    total, count = 0, 0
    for label in labels:
        total += label < len(axes)
    along, owners = np.empty((total, 3)), np.empty(total, np.int32)
    for i, label in enumerate(labels):
        if label < len(axes):
            x, y, z = points[i, 0] - origin[0], points[i, 1] - origin[1], points[i, 2] - origin[2]
            for a in range(3):
                u, v, w = axes[label, a, 0], axes[label, a, 1], axes[label, a, 2]
                along[count, a] = u * x + v * y + w * z
            owners[count] = label
            count += 1
    return along, owners


@summing_kernel
def _histograms(along: Doubles, owners: Indices, low: Doubles, scales: Doubles) -> Indices:
    counts = np.zeros((len(low), 3, _BINS), np.int32)
    for i, owner in enumerate(owners):
        for a in range(3):
            place = (along[i, a] - low[owner, a]) * scales[owner, a]
            counts[owner, a, min(int(place), _BINS - 1)] += 1
    return counts
