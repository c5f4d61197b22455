"""Bring folders of labelled frames into one frame of reference and one set of classes."""

from fnmatch import fnmatch
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat

from pointserve.arrays import Doubles, Mask, Points
from pointserve.errors import Unusable
from pointserve.geometry.planes import fit_plane
from pointserve.geometry.pose import turn_upright
from pointserve.inputs.axes import parse_up
from pointserve.inputs.channels import read_channels
from pointserve.inputs.pyramid import PyramidPlan
from pointserve.inputs.valid import ValidCloud
from pointserve.records import Record, optional
from pointserve.runtime.manifest import SUPPORT, Framing, SceneLabels
from pointserve_models.data.frames.files import LabelledFile, read_labelled, split_folder
from pointserve_models.data.frames.frame import UNLABELLED, Collection, Frame, FrameSet, Vocabulary

_VALIDATION_SHARE = 0.2
_FAR_FROM_ORIGIN = 1000.0


class Source(Record):
    """One folder of frames."""

    share: PositiveFloat = 1.0
    """How often it is drawn from, beside the other sources' shares."""
    classes: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """The folder's label names that each class takes in. A name under several classes is any of
    them. One that is under none is the class of that name, or else is unlabelled."""
    held_out: tuple[str, ...] = optional(())
    """Patterns for the names of the validation frames. Default: the last fifth."""
    from_origin: bool = optional(False)
    """Whether each frame was seen from its origin, so that rings and shadows can be told."""
    level_by_support: bool = optional(False)
    """Whether up is the normal of each frame's `support`, on the side of its origin."""

    def labels_of(self, file: LabelledFile, vocabulary: Vocabulary) -> NDArray[np.int16]:
        values = sorted({UNLABELLED, *file.names})
        table = [vocabulary.label(self._meaning(file.names.get(v), vocabulary)) for v in values]
        places = np.searchsorted(values, file.values).clip(max=len(values) - 1)
        known = np.take(values, places) == file.values
        return np.where(known, np.take(table, places), UNLABELLED).astype(np.int16)

    def splits(self, names: list[str]) -> list[bool]:
        """Whether each frame is held out. Neighbouring names often show the same place."""
        if self.held_out:
            return [any(fnmatch(name, pattern) for pattern in self.held_out) for name in names]
        kept = len(names) - max(1, round(_VALIDATION_SHARE * len(names)))
        return [i >= max(kept, 1) for i in range(len(names))]

    def _meaning(self, name: str | None, vocabulary: Vocabulary) -> frozenset[str]:
        listed = frozenset(c for c, names in self.classes.items() if name in names)
        return listed or frozenset(c for c in vocabulary.classes if c == name)


def read_sources(
    root: Path, sources: dict[str, Source], labels: SceneLabels, plan: PyramidPlan, framing: Framing
) -> FrameSet:
    vocabulary = Vocabulary(labels.classes)
    collections = [_collect(root, *named, vocabulary, plan, framing) for named in sources.items()]
    return FrameSet(labels, vocabulary.allowed, collections)


def read_frames(root: Path, name: str, source: Source) -> Collection:
    """For their points and instances alone."""
    plan = PyramidPlan(cell=1, levels=2, first_linked=1)
    return _collect(root, name, source, Vocabulary((SUPPORT,)), plan, Framing())


def last_strip(points: Points) -> Mask:
    """What is held out of a data set's only frame."""
    return np.asarray(points[:, 0] > np.nanquantile(points[:, 0], 1 - _VALIDATION_SHARE))


def _collect(
    root: Path,
    name: str,
    source: Source,
    vocabulary: Vocabulary,
    plan: PyramidPlan,
    framing: Framing,
) -> Collection:
    files = read_labelled(split_folder(root / name, "train") or root / name)
    named = [(f.name, _frame(f, source, vocabulary, plan, framing)) for f in files]
    splits: tuple[list[Frame], list[Frame]] = [], []
    for (_, frame), held in zip(named, source.splits([name for name, _ in named]), strict=True):
        splits[held].append(frame)
    if not splits[0]:
        raise Unusable(f"source {name!r} has no labelled frame to train on")
    if len(named) == 1:
        whole = splits[0][0]
        aside = last_strip(whole.points)
        splits = [whole.take(~aside)], [whole.take(aside)]
    return Collection(name, *splits, source.share, source.from_origin)


def _frame(
    file: LabelledFile, source: Source, vocabulary: Vocabulary, plan: PyramidPlan, framing: Framing
) -> Frame:
    cloud = ValidCloud(file.cloud)
    labels = source.labels_of(file, vocabulary)[cloud.mask]
    points, up = cloud.points * np.float64(framing.metres_per_unit), parse_up(framing.up)
    if source.level_by_support:
        up = _toward_origin(points[labels == vocabulary.classes.index(SUPPORT)])
    if np.abs(points[0]).max() > _FAR_FROM_ORIGIN:
        points = points - np.median(points, axis=0)  # Map coordinates would not fit float32.
    upright = np.einsum("ij,kj->ik", points.astype(np.float32), turn_upright(up))
    # Files may number their objects from 1 in each class, or with very large numbers.
    objects, known = np.zeros(len(labels), np.int32), file.instances[cloud.mask]
    pairs = (known.astype(np.int64) << 16 | labels.astype(np.uint16))[known > 0]
    objects[known > 0] = np.unique(pairs, return_inverse=True)[1] + 1
    return Frame(upright, labels, objects, read_channels(plan, cloud))


def _toward_origin(support: NDArray[np.floating]) -> Doubles:
    plane = fit_plane(support)
    return np.asarray(plane.normal * np.sign(plane.offset))
