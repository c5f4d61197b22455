"""A room's floor, walls and ceiling, centred on the origin, and the space left in it."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from pointserve.arrays import Doubles
from pointserve_models.data.simulation.chance import pick
from pointserve_models.data.simulation.floor_plan import FloorPlan, footprint
from pointserve_models.data.simulation.solids import Mesh, box, cylinder, sheet, turn, union
from pointserve_models.data.simulation.stage import Thing, put

_THICKNESS = 0.15
_TRIES = 16


class Interior:
    def __init__(self, width: float, depth: float, height: float, rng: Generator) -> None:
        self.size, self._rng = np.array([width, depth, height]), rng
        self._plan = FloorPlan()
        beyond = rng.uniform(2.5, 5)
        slab = box((width + beyond, depth + beyond, 0.1))
        self.things = [put(slab, "support", (0, 0, -0.1)), put(slab, "ceiling", (0, 0, height))]
        # What is seen through a doorway.
        self.things += [put(box((*slab.size[:2], height + 0.1), (0, 0, -0.05)), "wall")]
        for side in range(4):
            self._build_wall(side)
        for _ in range(rng.poisson(0.4)):
            self.against_wall([put(box((*rng.uniform((0.25, 0.1), (1.2, 0.6)), height)), "wall")])
        for _ in range(rng.poisson(width * depth / 70)):
            width = rng.uniform(0.25, 0.6)
            pillar = pick([box((width, width, height)), cylinder(width / 2, height)], rng)
            self.anywhere([put(pillar, "wall")])

    def open_up(self) -> None:
        """Leave a bare floor, as in a hall whose walls and ceiling are out of range."""
        floor = box((*self.size[:2] + self._rng.uniform(2, 30), 0.1))
        self.things = [put(floor, "support", (0, 0, -0.1))]

    def _wall(self, side: int) -> tuple[float, float, Doubles]:
        """Its length, its distance from the middle, and the rotation that takes +y to it."""
        return self.size[side % 2], self.size[1 - side % 2] / 2, turn(side * math.pi / 2)

    def _build_wall(self, side: int) -> None:
        rng, height = self._rng, self.size[2]
        length, distance, rotation = self._wall(side)
        bays = np.linspace(-length / 2, length / 2, max(1, int(length / rng.uniform(1.5, 3))) + 1)
        parts = []
        for middle in (bays[1:] + bays[:-1]) / 2:
            bay, doorway = _bay(bays[1] - bays[0], height, rng)
            parts.append(bay.moved((middle, 0, 0)))
            if doorway:
                approach = put(box((1, 0.8, 1)), "door", (middle, distance - 0.4, 0))
                self._plan.take(footprint(approach.carried(rotation, 0)))
        self.things.append(put(union(*parts), "wall", (0, distance, 0)).carried(rotation, 0))

    def against_wall(self, group: Sequence[Thing]) -> bool:
        rng = self._rng
        back = max(footprint(thing)[:, 1].max() for thing in group)
        half = max(np.abs(footprint(thing)[:, 0]).max() for thing in group) + 0.01
        for _ in range(_TRIES):
            length, distance, rotation = self._wall(pick(range(4), rng, self.size[[0, 1, 0, 1]]))
            along = np.clip(rng.uniform(-0.55, 0.55) * length, half - length / 2, length / 2 - half)
            spot = rotation @ (along, distance - back - 0.01 - rng.exponential(0.04), 0)
            if self._place([thing.carried(rotation, spot) for thing in group]):
                return True
        return False

    def anywhere(self, group: Sequence[Thing], *, square: bool = True) -> bool:
        rng = self._rng
        for _ in range(_TRIES):
            squared = rng.integers(4) * math.pi / 2 + rng.normal(0, 0.03)
            rotation = turn(squared if square else rng.uniform(0, math.tau))
            spot = (*rng.triangular(-0.5, 0, 0.5, 2) * self.size[:2], 0)
            if self._place([thing.carried(rotation, spot) for thing in group]):
                return True
        return False

    def viewpoint(self, height: float, clearance: float) -> Doubles:
        """A spot that stays clear of furniture, more often near a wall than in the middle."""
        while True:
            x, y = (self._rng.beta(0.7, 0.7, 2) - 0.5) * (self.size[:2] - 0.5)
            if self._plan.keep_clear(x, y, clearance):
                return np.array([x, y, height])
            clearance *= 0.9

    def _place(self, group: list[Thing]) -> bool:
        prints = [footprint(thing) for thing in group if thing.position[2] == 0]
        fits = (np.abs(prints) <= self.size[:2] / 2).all() and self._plan.take(*prints)
        if fits:
            self.things += group
        return bool(fits)


def _bay(width: float, height: float, rng: Generator) -> tuple[Mesh, bool]:
    """A stretch of wall with its face on y = 0, and whether it has a doorway."""

    def panel(across: float, low: float, high: float, x: float = 0, proud: float = 0) -> Mesh:
        return box((across, _THICKNESS, high - low), (x, _THICKNESS / 2 - proud, low))

    def around(gap: float, low: float, high: float) -> list[Mesh]:
        jambs = [panel((width - gap) / 2, 0, height, x * (width + gap) / 4) for x in (-1, 1)]
        return [*jambs, panel(gap, -0.1, low), panel(gap, high, height)]

    feature = pick(["plain", "picture", "door", "window", "curtain"], rng, [4, 2.5, 1.4, 1.5, 0.6])
    wide, low, high = rng.uniform((0.3, 0.7, 1.6), (0.85, 1.25, 2.2)) * (width, 1, 1)
    if feature == "door":
        gap, ajar = min(rng.uniform(0.75, 1.1), 0.9 * width), pick([0, rng.uniform(0.3, 1.7)], rng)
        leaf = box((gap, 0.04, 2.05), (gap / 2, 0, 0)).turned(turn(ajar)).moved((-gap / 2, 0.06, 0))
        return union(*around(gap, -0.01, 2.05), leaf), True
    if feature == "window":
        pane = panel(wide if rng.random() < 0.6 else 0.05, low, high, proud=-0.1)
        return union(*around(wide, low, high), pane), False
    parts = [panel(width, 0, height), panel(width, 0, 0.09, proud=0.012)]
    if feature == "picture":
        parts.append(panel(wide, low, high, proud=rng.uniform(0.015, 0.06)))
    if feature == "curtain":
        folds = [(x, rng.uniform(-0.1, -0.01)) for x in np.arange(-wide / 2, wide / 2, 0.07)]
        parts.append(sheet(np.array([[(x, y, z) for x, y in folds] for z in (0.1, height - 0.1)])))
    return union(*parts), False
