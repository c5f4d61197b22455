"""A cloud without its invalid points, and the way back to the file's order."""

from dataclasses import dataclass, replace

import numpy as np

from pointserve.arrays import Indices
from pointserve.errors import Unusable
from pointserve.formats import Cloud
from pointserve.geometry.grid import bounds
from pointserve.geometry.markers import markers
from pointserve.geometry.no_hits import no_hits
from pointserve.geometry.points import select, valid_points

INVALID = -1
_MOST_MARKERS = 4
_FEWEST_CORNERS = 0.25
"""Per point. A file with fewer corners of faces is a cloud with some stray faces."""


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
        self.is_mesh = cloud.triangles is not None and (
            cloud.triangles.size >= _FEWEST_CORNERS * len(cloud.points)
        )
        self.mask = valid_points(cloud.points, not self.is_mesh)
        count = np.count_nonzero(self.mask)
        if not len(cloud.points):
            raise Unusable("the cloud is empty: its header declares 0 points")
        if not count:
            raise Unusable(
                f"none of the {len(cloud.points)} points is valid: all are NaN, infinite or "
                "(0, 0, 0). Check that the sensor returned anything"
            )
        self.points = cloud.points if count == len(self.mask) else select(cloud.points, self.mask)
        self.box = bounds(self.points)
        if not self.is_mesh:
            self._drop_markers()
        self.whole = len(self.points) == len(self.mask)

    def _drop_markers(self) -> None:
        for _ in range(_MOST_MARKERS):
            if (marked := markers(self.points, self.box)) is None:
                return
            self.mask[self.mask] = ~marked
            self.points = select(self.points, ~marked)
            self.box = bounds(self.points)

    def without_no_hits(self) -> "ValidCloud":
        """As a sensor's frame, in which what lies at the maximum range is invalid too."""
        if (far := no_hits(self.points)) is None:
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
