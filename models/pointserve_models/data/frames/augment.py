"""Make a frame look like one from another place and another sensor."""

import numpy as np
from numpy.random import Generator
from pydantic import Field
from scipy.spatial.transform import Rotation

from pointserve.arrays import Floats
from pointserve.geometry.pose import project
from pointserve.records import Record
from pointserve_models.data.frames.frame import Frame

_RING_DEGREES = 0.42
_RING_SPACING_DEGREES = (0.7, 2.4)
_WAVELENGTH_CELLS = (80, 400)
_FEWEST_POINTS = 64


class FrameAugmentation(Record):
    """The share of crops that get each treatment, unless noted. All get a heading and a mirror."""

    scale: float = 0.1
    """The most that a crop is scaled, as a logarithm. Each axis is stretched by half as much."""
    tilt: float = 2.0
    """The standard deviation in degrees."""
    slope: float = 0.0
    """The steepest that the ground is bent to, as a gradient."""
    noise: float = 0.15
    """The largest standard deviation, in cells."""
    thinned: float = 0.25
    """Left with between a sixth and all of its points."""
    fewer_rings: float = 0.0
    """Cut to rings as far apart as those of a LiDAR with 40 down to 12."""
    mixed: float = 0.0
    """Half replaced by another frame's crop."""
    pasted: dict[str, float] = Field(default_factory=dict)
    """How many objects of each class are pasted into a crop from other frames, on average."""


def drop_rings(frame: Frame, rng: Generator) -> Frame:
    x, y, z = frame.points.T
    elevations = np.degrees(np.arctan2(z, np.hypot(x, y)))
    spacing = rng.uniform(*_RING_SPACING_DEGREES)
    return keep(frame, (elevations + rng.uniform(0, spacing)) % spacing < _RING_DEGREES)


def vary(frame: Frame, how: FrameAugmentation, cell: float, rng: Generator) -> Frame:
    """For a crop around the origin."""
    if rng.random() < how.thinned:
        frame = keep(frame, rng.random(len(frame.points), np.float32) < 6 ** -rng.random())
    stretch = np.exp(how.scale * (rng.uniform(-1, 1) + rng.uniform(-0.5, 0.5, 3)))
    stretch[0] *= rng.choice([-1, 1])
    angles = [rng.uniform(0, 360), *rng.normal(0, how.tilt, 2)]
    turn = Rotation.from_euler("zxy", angles, degrees=True).as_matrix()
    points = project(frame.points, (turn * stretch).astype(np.float32))
    if how.slope:
        _bend(points, how.slope * rng.random() ** 2, cell, rng)
    if rng.random() < 0.5:
        jitter = rng.standard_normal(points.shape, np.float32)
        points += jitter * np.float32(cell * how.noise * rng.random() ** 2)
    channels = frame.channels
    if channels.size:
        gains = np.exp(rng.normal(0, 0.15) + rng.normal(0, 0.04, channels.shape[1]))
        channels = (channels * gains.astype(np.float32)).clip(0, 255).astype(np.uint8)
    return Frame(points, frame.labels, frame.instances, channels)


def keep(frame: Frame, kept: np.typing.NDArray[np.bool_]) -> Frame:
    return frame.take(kept) if np.count_nonzero(kept) >= _FEWEST_POINTS else frame


def _bend(points: Floats, slope: float, cell: float, rng: Generator) -> None:
    """Heave the ground in long waves. What stands on it stays upright."""
    for axis in (0, 1):
        wave = 2 * np.pi / (cell * rng.uniform(*_WAVELENGTH_CELLS))
        points[:, 2] += slope / wave * np.sin(wave * points[:, axis] + rng.uniform(0, 7))
