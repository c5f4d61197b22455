"""How people leave things on a surface: apart, side by side, stacked and leaning."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from pointserve.arrays import Doubles
from pointserve_models.data.simulation.chance import pick
from pointserve_models.data.simulation.heap import Heap
from pointserve_models.data.simulation.household import CLASSES, household_thing, resting_pose
from pointserve_models.data.simulation.meshes import Meshes
from pointserve_models.data.simulation.solids import Mesh, turn
from pointserve_models.data.simulation.stage import Thing, put

# The odds of each class, in the order of CLASSES.
_MIXED = np.array([2, 1.3, 1.4, 1.2, 0.9, 0.4, 3])
_GROCERIES = np.array([6, 2, 1, 0.7, 0.5, 0.1, 0.8])
_BOXES = np.array([10, 0.3, 0.1, 0.1, 0.1, 0.05, 0.3])


class Clutter:
    """Fills a heap, mostly within `spread` metres of its middle."""

    def __init__(self, heap: Heap, spread: float, rng: Generator) -> None:
        self._heap, self._rng = heap, rng
        self._spread = np.minimum(spread, heap.size / 2)
        self._tidiness = rng.random()

    def add_named(self, named: Sequence[tuple[str, Mesh]]) -> None:
        """Upright, leaving out any for which there is no room."""
        for name, mesh in named:
            thing = put(mesh.standing(), name)
            any(self._apart(thing) for _ in range(30))

    def add_household(self, count: int, meshes: Meshes, *, tumbled: bool) -> None:
        rng = self._rng
        odds = rng.dirichlet(2 * pick([_MIXED, _GROCERIES, _BOXES], rng, [0.55, 0.32, 0.13]))
        ways = [self._apart, self._beside, self._on_top, self._leaning, self._tumbled]
        usual = pick([(8, 1.5, 0.3, 0.1, 0), (1.5, 4, 3, 1, 0.7)], rng, [0.33, 0.67])
        habits = rng.dirichlet(np.array((1, 1, 1, 0.5, 8) if tumbled else usual) + 0.05)
        thing = None
        for _ in range(count):
            if thing is None or rng.random() > 0.12:
                label = pick(CLASSES, rng, odds)
                mesh = household_thing(label, meshes, rng)
                shiny = rng.random() < (0.08 if label == "box" else 0.25)
                returns = rng.uniform(0.6, 1) if shiny else 1
                thing = Thing(mesh, label, np.zeros(3), resting_pose(label, mesh, rng), returns)
            for _ in range(4):
                way = pick(ways, rng, habits) if self._heap.things else self._apart
                if way(thing):
                    break

    def _at(self, thing: Thing, spot: Doubles, heading: float) -> Thing:
        turned = thing.carried(turn(heading), (0, 0, 0))
        return replace(turned, position=turned.position + np.append(spot, 0) - turned.box.centre)

    def _anywhere(self, thing: Thing) -> Thing:
        spot = self._rng.uniform(-self._spread, self._spread)
        return self._at(thing, spot, self._rng.uniform(0, math.tau))

    def _heading_like(self, other: Thing) -> float:
        """Square to another thing, if whoever put it there was tidy."""
        rng = self._rng
        if rng.random() > 0.3 + 0.7 * self._tidiness:
            return rng.uniform(0, math.tau)
        return _heading(other) + pick([0, math.pi / 2], rng, [3, 1]) + rng.normal(0, 0.06)

    def _apart(self, thing: Thing) -> bool:
        return self._heap.set_down(self._anywhere(thing))

    def _tumbled(self, thing: Thing) -> bool:
        return self._heap.drop(self._anywhere(thing))

    def _beside(self, thing: Thing) -> bool:
        rng = self._rng
        other = pick(self._heap.things, rng)
        heading = self._heading_like(other)
        direction = turn(heading + rng.integers(4) * math.pi / 2)[:2, 0]
        distance = float(other.mesh.size.max() + thing.mesh.size.max()) * 0.6
        start = other.box.centre[:2] - direction * distance + rng.normal(0, 0.02, 2)
        return self._heap.slide(self._at(thing, start, heading), direction, distance)

    def _on_top(self, thing: Thing) -> bool:
        rng = self._rng
        other = pick(self._heap.things, rng, [_steadiness(each) for each in self._heap.things])
        if rng.random() > 8 * _steadiness(other):
            return self._beside(thing)
        spot = other.box.centre[:2] + rng.normal(0, 0.15, 2) * other.placed.size[:2]
        return self._heap.drop(self._at(thing, spot, self._heading_like(other)))

    def _leaning(self, thing: Thing) -> bool:
        if thing.label != "box":
            return self._beside(thing)
        rng = self._rng
        other = pick(self._heap.things, rng)
        tilt = rng.uniform(0.2, 1.1)
        heading = _heading(other) + rng.integers(4) * math.pi / 2 + rng.normal(0, 0.1)
        direction = -turn(heading)[:2, 1]
        distance = float(other.mesh.size.max() + thing.mesh.size.max()) * 0.6
        start = other.box.centre[:2] - direction * distance
        tilted = self._at(replace(thing, rotation=turn(tilt, "x")), start, heading)
        above = 0.4 * thing.mesh.size[2] * math.cos(tilt)
        return self._heap.slide(tilted, direction, distance, above)


def _steadiness(thing: Thing) -> float:
    """How good a base it makes: flat, wide and low is best."""
    size = np.abs(thing.rotation) @ thing.mesh.size
    flatness = {"box": 1, "can": 0.5, "bowl": 0.15}.get(thing.label, 0.03)
    return float(flatness * size[:2].min() / (thing.box.centre[2] + size[2] / 2 + 0.1))


def _heading(thing: Thing) -> float:
    """Of the first of its sides that is about level."""
    x, y, _ = thing.rotation[:, 0 if abs(thing.rotation[2, 0]) < 0.7 else 2]
    return math.atan2(y, x)
