"""Which patches of ground are taken."""

import numpy as np

from pointserve.arrays import Doubles
from pointserve_models.data.simulation.stage import Thing

_CORNERS = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])


def footprint(thing: Thing, shrink: float = 1) -> Doubles:
    """The four corners of an upright thing, from above."""
    box = thing.box
    return np.asarray(_CORNERS * box.size[:2] * shrink @ box.rotation[:2, :2].T + box.centre[:2])


class FloorPlan:
    def __init__(self) -> None:
        self._taken = np.empty((0, 4, 2))

    def is_free(self, corners: Doubles) -> bool:
        """Two rectangles are apart if their shadows are, along a side of either."""
        pairs = np.stack(np.broadcast_arrays(corners, self._taken))
        sides = np.concatenate(list(pairs[:, :, 1:3] - pairs[:, :, :2]), axis=1)
        shadows = pairs @ sides.transpose(0, 2, 1)
        apart = shadows.min(axis=2).max(axis=0) >= shadows.max(axis=2).min(axis=0)
        return bool(apart.any(axis=1).all())

    def take(self, *rectangles: Doubles) -> bool:
        """All of them, which may overlap each other, or none if any is not free."""
        if not all(map(self.is_free, rectangles)):
            return False
        self._taken = np.concatenate([self._taken, rectangles])
        return True

    def keep_clear(self, x: float, y: float, width: float) -> bool:
        return self.take(_CORNERS * width + (x, y))
