"""Work out what kind of cloud this is, which way is up in it, and what its unit is."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pointserve.arrays import Doubles
from pointserve.geometry.axes import settle_axis
from pointserve.geometry.voxels import side_by_side
from pointserve.inputs.axes import METRES_PER_UNIT
from pointserve.inputs.pyramid import build_pyramid
from pointserve.inputs.sketch import draw, sketch
from pointserve.inputs.valid import ValidCloud
from pointserve.runtime.manifest import SETTINGS, Setting
from pointserve.runtime.model import SurveyModel
from pointserve.tasks.scores import softmax


@dataclass(frozen=True)
class Habits:
    """What sensors and their users tend to do, as odds to weigh against the network's."""

    units: tuple[tuple[str, float], ...] = (("m", 1.0), ("mm", 1.0), ("cm", 0.03))
    size_error: float = 0.45
    """The standard deviation of the network's guess at the log of a scene's size."""
    trust: float = 0.6
    """The power of the network's odds on a setting. A floor with chairs looks like a tabletop."""
    worst_size_ratio: float = 3.5
    """A scene this many times larger or smaller than it looks is `uncertain`."""
    size_range: tuple[float, float] = (0.4, 3.0)
    """For a scene over an object: if its size fits no usual unit, and if it fits one exactly."""
    image: float = 10.0
    """For a scene, if an organized cloud's valid points fill most of its image."""
    few_points: tuple[int, float] = (3000, 0.25)
    """For a scene, if it has fewer points than sensors give."""
    z_up: float = 20.0
    optical: float = 10.0
    """For a camera's frame, with y down and z forward, that is not rolled or looking far up."""
    near_degrees: float = 20.0
    snap_degrees: float = 5.0
    """An up this near to one of the file's axes is taken to be that axis."""
    sure: float = 0.8


HABITS = Habits()
_UNITS = {METRES_PER_UNIT[name]: odds for name, odds in HABITS.units}
_SETTLED = 0.95
_MIRRORINGS = ((1, -1, -1), (-1, 1, -1), (-1, -1, 1))
"""A cloud that the first look leaves unsettled is also looked at in these ways."""


@dataclass(frozen=True)
class Reading:
    """How to read a cloud as a scene."""

    setting: Setting | None
    up: Doubles
    metres_per_unit: float
    uncertain: bool


class Survey:
    """The survey model's opinion of a cloud: the mean of its nodes' opinions."""

    def __init__(self, cloud: ValidCloud, model: SurveyModel) -> None:
        self._sketch, self._model = sketch(draw(cloud.points, cloud.box)), model
        (self._said,) = self._ask((1, 1, 1))
        kinds, ups = softmax(self._said["kinds"]), softmax(self._said["ups"])
        if kinds[0] < _SETTLED and min(kinds.max(), ups.max()) < _SETTLED:
            opinions = [self._said, *self._ask(*_MIRRORINGS)]
            self._said = {k: np.mean([o[k] for o in opinions], axis=0) for k in self._said}
        file = cloud.file
        fills_an_image = file.height > 1 and 2 * len(cloud.points) > len(file.points)
        fits = np.exp(self._size_odds(_UNITS)).max(axis=1)
        odds = softmax(self._said["kinds"])
        odds[1:] *= np.interp(fits, (0, 1), HABITS.size_range) * HABITS.image**fills_an_image
        odds[1:] *= HABITS.few_points[1] if len(cloud.points) < HABITS.few_points[0] else 1
        self.scene_score = float(odds[1:].sum() / odds.sum())

    def read(
        self, setting: Setting | None, up: Doubles | None, metres_per_unit: float | None
    ) -> Reading:
        """Whatever is given stands, and the rest is worked out."""
        setting, metres_per_unit, sure_of_scale = self._scale(setting, metres_per_unit)
        up, sure_of_up = self._up() if up is None else (up, True)
        return Reading(setting, up, metres_per_unit, not (sure_of_scale and sure_of_up))

    def _ask(self, *mirrorings: tuple[int, int, int]) -> Iterator[dict[str, Doubles]]:
        """An opinion of each, from one run."""
        looks = [self._sketch.voxels(signs) for signs in mirrorings]
        pyramid = build_pyramid(self._model.manifest.input, side_by_side(looks))
        outputs, start = self._model.graph.run(pyramid), 0
        for signs, look in zip(mirrorings, looks, strict=True):
            own, count = slice(start, start + len(look.keys)), np.float64(len(look.keys))
            said = {name: np.einsum("ij->j", rows[own]) / count for name, rows in outputs.items()}
            for axis in np.flatnonzero(np.array(signs) < 0):
                said["ups"][[axis, axis + 3]] = said["ups"][[axis + 3, axis]]
            yield said
            start = own.stop

    def _misfits(self, units: dict[float, float]) -> Doubles:
        """(settings, units): the log of how much larger the cloud would be than it looks."""
        return np.asarray(
            np.log(self._sketch.cell * np.array(list(units))) - self._said["sizes"][:, None]
        )

    def _size_odds(self, units: dict[float, float]) -> Doubles:
        """Their logs, with heavy tails, since the network is now and then far off."""
        surprise = 4 * np.log1p((self._misfits(units) / HABITS.size_error) ** 2 / 7)
        return np.asarray(np.log(list(units.values())) - surprise)

    def _scale(self, setting: Setting | None, unit: float | None) -> tuple[Setting, float, bool]:
        """The setting and the unit go together: a room in centimetres is no street in metres."""
        units = {unit: 1.0} if unit else _UNITS
        odds = self._size_odds(units) + HABITS.trust * self._said["kinds"][1:, None]
        odds[[setting not in (None, candidate) for candidate in SETTINGS]] = -np.inf
        row, column = divmod(int(odds.argmax()), len(units))
        fits = abs(self._misfits(units)[row, column]) < np.log(HABITS.worst_size_ratio)
        sure = (fits and softmax(odds.ravel()).max() > HABITS.sure) or (setting and unit)
        return SETTINGS[row], list(units)[column], bool(sure)

    def _up(self) -> tuple[Doubles, bool]:
        axes = np.concatenate([self._sketch.axes, -self._sketch.axes])
        x, y, z = axes.T
        near = np.radians(HABITS.near_degrees)
        optical = (abs(x) < np.sin(near)) & (y < np.sin(near)) & (z < np.sin(near))
        habits = np.where(z > np.cos(near), HABITS.z_up, np.where(optical, HABITS.optical, 1))
        # The network's last choice is that up is none of the six.
        scores = softmax(self._said["ups"] + np.log([*habits, 1]))
        up = settle_axis(self._sketch.normals, axes[scores[:-1].argmax()])
        if abs(up).max() > np.cos(np.radians(HABITS.snap_degrees)):
            up = up.round() + 0.0
        return up, bool(scores[:-1].max() > HABITS.sure)
