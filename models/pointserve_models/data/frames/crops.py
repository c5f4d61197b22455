"""Draw varied crops of frames, and lay them side by side as one cloud: a batch."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from pointserve.arrays import Doubles, Feeds, Floats, Indices
from pointserve.geometry.links import link
from pointserve.geometry.voxels import Voxels, centroids, count_points, side_by_side, voxelise
from pointserve.inputs.pyramid import PyramidPlan, build_pyramid
from pointserve_models.data.frames.augment import FrameAugmentation, drop_rings, keep, vary
from pointserve_models.data.frames.frame import UNLABELLED, Frame, FrameSet
from pointserve_models.data.frames.pasting import Paster

_NODES_PER_SPOT = 16
_WIDEST_CELLS = 1200
_FRAMES_COUNTED = 40


class Nodes(NamedTuple):
    """Voxels, each with the label and the instance of one of its points, drawn at random."""

    voxels: Voxels
    drawn: Frame
    sizes: Indices


def nodes_of(frame: Frame, cell: float, rng: Generator) -> Nodes:
    origin = rng.uniform(0, 64 * cell, 3)
    voxels, cell_of = voxelise(frame.points, origin, np.eye(3) / cell, frame.channels)
    drawn, order = np.zeros(len(voxels.keys) + 1, np.intp), rng.permutation(len(cell_of))
    drawn[cell_of[order]] = order
    return Nodes(voxels, frame.take(drawn[:-1]), count_points(cell_of, len(voxels.keys)))


def padded(pyramid: Feeds) -> Feeds:
    """Each level repeats its first nodes up to a round count. PyTorch compiles a matrix product for
    every new shape, which would take a third of the time."""
    step = {name: 1 << max(len(rows).bit_length() - 4, 0) for name, rows in pyramid.items()}
    return {name: np.concatenate([r, r[: -len(r) % step[name]]]) for name, r in pyramid.items()}


class Cropper:
    def __init__(self, frames: FrameSet, plan: PyramidPlan, how: FrameAugmentation) -> None:
        self.frames, self.plan, self.how = frames, plan, how
        self._paster = Paster(frames, how.pasted)
        shares = np.array([collection.share for collection in frames.collections])
        self._shares = shares / shares.sum()
        self._spots: dict[int, Frame] = {}
        self.class_shares = self._count_classes()
        rarity = np.ones(len(frames.allowed))
        rarity[: len(self.class_shares)] = (self.class_shares + 0.01) ** -0.5
        rarity[UNLABELLED] = 1e-9
        self._rarity = rarity

    def batch(self, nodes: int, crop_nodes: int, rng: Generator) -> Feeds:
        """A pyramid of about `nodes` nodes, with the targets that `SceneLoss` reads."""
        pieces: list[Nodes] = []
        while (left := nodes - sum(len(piece.sizes) for piece in pieces)) > crop_nodes / 4:
            wanted = min(left, crop_nodes * rng.uniform(0.6, 1.4))
            crop = self._crop(wanted, rng)
            if rng.random() < self.how.mixed:
                other = self._crop(wanted, rng)
                crop = keep(crop, crop.points[:, 0] < 0).joined(keep(other, other.points[:, 0] > 0))
            pieces.append(nodes_of(crop, self.plan.cell, rng))
        voxels, drawn = side_by_side([piece.voxels for piece in pieces]), pieces[0].drawn
        for piece in pieces[1:]:
            drawn = drawn.joined(piece.drawn)
        sizes = np.concatenate([piece.sizes for piece in pieces]).astype(np.float32)
        targets: Feeds = {"labels": drawn.labels.astype(np.int64), "sizes": sizes}
        return padded(build_pyramid(self.plan, voxels)) | targets | _instance_targets(voxels, drawn)

    def _crop(self, nodes: float, rng: Generator) -> Frame:
        """Around a labelled spot, more likely one of a rare class, with its ground at z = 0."""
        collection = self.frames.collections[rng.choice(len(self._shares), p=self._shares)]
        frame = collection.train[rng.integers(len(collection.train))]
        fewer_rings = collection.from_origin and rng.random() < self.how.fewer_rings
        spots = self._spots_of(frame)
        chances = self._rarity[spots.labels]
        middle = spots.points[rng.choice(len(chances), p=chances / chances.sum())].copy()
        reaches = np.sort(_squared_reach(spots.points, middle))
        wanted = int(nodes * (2 if fewer_rings else 1) / _NODES_PER_SPOT)
        limit = min(reaches[wanted] if wanted < len(reaches) else np.inf, self._widest**2)
        crop = frame.take(_squared_reach(frame.points, middle) <= limit)
        middle[2] = np.quantile(crop.points[::_NODES_PER_SPOT, 2], 0.1)
        if collection.from_origin:
            crop = self._paster.paste(crop, rng)
        if fewer_rings:
            crop = drop_rings(crop, rng)
        return vary(crop.moved(crop.points - middle), self.how, self.plan.cell, rng)

    @property
    def _widest(self) -> float:
        return _WIDEST_CELLS * self.plan.cell

    def _spots_of(self, frame: Frame) -> Frame:
        """Points spread as the frame's nodes are, whatever the sensor's density."""
        if id(frame) not in self._spots:
            drawn = nodes_of(frame, self.plan.cell, np.random.default_rng(0)).drawn
            self._spots[id(frame)] = drawn.take(np.arange(0, len(drawn.labels), _NODES_PER_SPOT))
        return self._spots[id(frame)]

    def _count_classes(self) -> Doubles:
        count, totals = len(self.frames.labels.classes), []
        for collection in self.frames.collections:
            some = collection.train[:: 1 + len(collection.train) // _FRAMES_COUNTED]
            labels = np.concatenate([self._spots_of(frame).labels for frame in some])
            totals.append(np.bincount(labels + 1, minlength=count + 1)[1 : count + 1] / len(labels))
        shares = self._shares @ np.array(totals) + 1e-9
        return np.asarray(shares / shares.sum())


def _squared_reach(points: Floats, middle: Floats) -> Floats:
    return np.asarray((points[:, 0] - middle[0]) ** 2 + (points[:, 1] - middle[1]) ** 2)


def _instance_targets(voxels: Voxels, drawn: Frame) -> Feeds:
    """For the nodes of objects: the way to the object's centre, its spread, and their links."""
    rows = np.flatnonzero(drawn.instances)
    members, instances = voxels.take(rows), drawn.instances[rows]
    positions, counts = centroids(members), np.bincount(instances)[instances]

    def mean(values: Floats) -> Doubles:
        return np.asarray(np.bincount(instances, values)[instances] / counts)

    offsets = np.column_stack([mean(axis) - axis for axis in positions.T])
    variances = [mean(offsets[:, 0] ** 2 + offsets[:, 1] ** 2), mean(offsets[:, 2] ** 2)]
    return {
        "members": rows,
        "instances": instances,
        "instance_sizes": counts.astype(np.float32),
        "offsets": offsets.astype(np.float32),
        "spreads": np.sqrt(np.column_stack(variances) + 1).astype(np.float32),
        "links": link(members)[0],
    }
