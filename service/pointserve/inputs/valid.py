"""A cloud without its invalid points, and the way back to the file's order."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pointserve.arrays import Doubles, Indices
from pointserve.errors import Unusable
from pointserve.formats import Cloud
from pointserve.geometry.grid import bounds
from pointserve.geometry.no_hits import no_hits
from pointserve.geometry.points import select, valid_points

INVALID = -1


@dataclass
class Input:
    """What was read. `min` and `max` cover the valid points, in the file's frame and units."""

    format: str
    points: int
    valid: int
    width: int
    height: int
    min: list[float]
    max: list[float]


class ValidCloud:
    def __init__(self, cloud: Cloud) -> None:
        self.file = cloud
        self.mask = valid_points(cloud.points, cloud.triangles is None)
        count = np.count_nonzero(self.mask)
        if not len(cloud.points):
            raise Unusable("the cloud is empty: its header declares 0 points")
        if not count:
            raise Unusable(
                f"none of the {len(cloud.points)} points is valid: all are NaN, infinite or "
                "(0, 0, 0). Check that the sensor returned anything"
            )
        self.whole = count == len(cloud.points)
        self.points = cloud.points if self.whole else select(cloud.points, self.mask)

    @cached_property
    def box(self) -> Doubles:
        return bounds(self.points)

    def without_no_hits(self) -> "ValidCloud":
        """As a sensor's frame, in which what lies at the maximum range is invalid too."""
        if (far := no_hits(self.points, self.box)) is None:
            return self
        points = self.file.points.copy()
        points[np.flatnonzero(self.mask)[far]] = np.nan
        return ValidCloud(replace(self.file, points=points))

    def describe(self) -> Input:
        cloud, (low, high) = self.file, self.box.tolist()
        counts = len(cloud.points), len(self.points)
        return Input(cloud.format, *counts, cloud.width, cloud.height, low, high)

    def in_file_order(self, labels: Indices) -> Indices:
        """Labels for the valid points, with `INVALID` put in for the others."""
        if self.whole:
            return labels
        every = np.full(len(self.mask), INVALID, np.int32)
        every[self.mask] = labels
        return every
