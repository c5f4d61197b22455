"""Furniture in the groups that people put it in. A group's back is to +y."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from pointserve_models.data.simulation import household, oddments
from pointserve_models.data.simulation.chance import pick
from pointserve_models.data.simulation.floor_plan import FloorPlan, footprint
from pointserve_models.data.simulation.furniture import furniture, table
from pointserve_models.data.simulation.meshes import Meshes
from pointserve_models.data.simulation.people import seated_person, standing_person
from pointserve_models.data.simulation.solids import blob, box, cushion, cylinder, turn, union
from pointserve_models.data.simulation.stage import Thing, put

Group = list[Thing]


class Arranger:
    def __init__(self, meshes: Meshes, sitters: int, rng: Generator) -> None:
        self._meshes, self._sitters, self._rng = meshes, sitters, rng
        self._mess = rng.uniform(0, 5)

    def piece(self, name: str) -> Group:
        """One piece of furniture, with things on it if it has a top."""
        piece = furniture(name, self._meshes, self._rng)
        if piece.label in ("table", "cabinet"):
            return [piece, *self._things_on(piece)]
        return [piece, *(self._sitter(piece) if piece.label in ("chair", "sofa") else [])]

    def workplace(self) -> Group:
        rng = self._rng
        desk = furniture("desk", self._meshes, rng)
        width, depth, height = desk.mesh.size
        screens = [
            _moved(furniture("monitor", self._meshes, rng), x * width, depth / 2 - 0.17, height)
            for x in pick([[], [rng.uniform(-0.2, 0.2)], [-0.26, 0.26]], rng, [3, 5, 2])
        ]
        chair = furniture("chair", self._meshes, rng)
        seat = self._drawn_up(chair, rng.normal(0, 0.1), depth / 2, math.pi)
        return [desk, *screens, *self._things_on(desk, *screens), *seat]

    def dining(self, name: str = "table") -> Group:
        rng = self._rng
        chair, top = (furniture(each, self._meshes, rng) for each in ("chair", name))
        pitch = chair.mesh.size[0] + rng.uniform(0.03, 0.3)
        if name == "table" and rng.random() < 0.25:
            across = rng.uniform(0.8, 1.5)
            top = put(table(np.array([across, across, 0.74]), rng, oval=True), "table")
            count = int(rng.integers(2, 4 + int(across > 1.1) * 2))
            places = [(0.0, across / 2, n * math.tau / count) for n in range(count)]
        else:
            width, depth, _ = top.mesh.size
            along = _spaced(max(1, int(width / pitch)), pitch)
            places = [(x, depth / 2, side) for x in along for side in (0, math.pi)]
            places += [(0, width / 2 + 0.1, end * math.pi / 2) for end in (-1, 1)][
                : rng.integers(3)
            ]
        seats = [self._drawn_up(chair, *place) for place in places if rng.random() < 0.88]
        return [top, *self._things_on(top), *(thing for seat in seats for thing in seat)]

    def row_of_chairs(self, rows: int = 1) -> Group:
        rng = self._rng
        chair = furniture("chair", self._meshes, rng)
        along = _spaced(int(rng.integers(2, 7)), chair.mesh.size[0] + rng.uniform(0.02, 0.2))
        chairs = [_moved(chair, x, y) for y in _spaced(rows, rng.uniform(0.95, 1.3)) for x in along]
        return [*chairs, *(person for each in chairs for person in self._sitter(each))]

    def lounge(self) -> Group:
        rng = self._rng
        group = self.piece("sofa")
        width, depth, _ = group[0].mesh.size
        if rng.random() < 0.7:
            away = depth / 2 + rng.uniform(0.7, 1)
            group += [_moved(thing, 0, -away) for thing in self.piece("low table")]
        pillow = cushion((0.42, 0.14, 0.4)).turned(turn(-0.4, "x"))
        sides = [side for side in (-1, 1) if depth <= 1.05 and rng.random() < 0.3]
        return group + [put(pillow, "object", (side * width * 0.3, 0, 0.42)) for side in sides]

    def bedside(self) -> Group:
        bed = furniture("bed", self._meshes, self._rng)
        width, length, _ = bed.mesh.size
        group = [bed]
        for side in (-1, 1)[: self._rng.integers(3)]:
            stand = self.piece("night stand")
            group += [
                _moved(thing, side * (width / 2 + 0.33), length / 2 - 0.25) for thing in stand
            ]
        return group

    def kitchen(self) -> Group:
        """Cupboards under a counter, and more on the wall above."""
        rng = self._rng
        width = rng.uniform(1.2, 3)
        base, above = (furniture(name, self._meshes, rng) for name in ("wardrobe", "wall cupboard"))
        base = replace(base, mesh=base.mesh.resized((width, 0.58, 0.86)))
        counter = put(box((width, 0.63, 0.04)), "table", (0, -0.025, 0.86))
        above = replace(above, mesh=above.mesh.resized((width, 0.33, rng.uniform(0.55, 0.8))))
        return [base, counter, *self._things_on(counter), _moved(above, 0, 0.125, 1.4)]

    def wall_cupboard(self) -> Group:
        """Over a desk or a low cupboard."""
        below = self.piece(pick(["desk", "night stand"], self._rng))
        above = furniture("wall cupboard", self._meshes, self._rng)
        flush = (below[0].mesh.size[1] - above.mesh.size[1]) / 2
        above = replace(
            above, mesh=above.mesh.resized((below[0].mesh.size[0], *above.mesh.size[1:]))
        )
        return [*below, _moved(above, 0, flush, self._rng.uniform(1.35, 1.5))]

    def floor_object(self) -> Group:
        """A bin, carton, bag, lamp, plant or stack."""
        rng = self._rng
        match rng.integers(6):
            case 0:
                mesh = cylinder(rng.uniform(0.1, 0.2), rng.uniform(0.25, 0.7), 12, 1.2)
            case 1:
                mesh = box(rng.uniform(0.15, (0.6, 0.45, 0.45)))
            case 2:
                mesh = blob(rng.uniform(0.2, 0.6, 3), 0.15, rng, 10)
            case 3:
                mesh = oddments.lamp(rng, rng.uniform(1.2, 1.85))
            case 4:
                return self.stack()
            case _:
                mesh = oddments.plant(rng).scaled(rng.uniform(2, 3.5))
        return [put(mesh, "object")]

    def stack(self) -> Group:
        """Cartons, drums or a machine: as tall and as plain as a pillar, but short of a ceiling."""
        rng = self._rng
        tops = np.sort(rng.uniform(0.3, 1, rng.integers(1, 5)))
        tops *= rng.uniform(0.8, 2) / tops[-1]
        size, parts = rng.uniform(0.25, (0.8, 0.6)), []
        for low, high in pairwise([0, *tops]):
            part = pick([box((*size, high - low)), cylinder(size[1] / 2, high - low)], rng, [3, 1])
            parts.append(part.moved((*rng.normal(0, 0.02, 2), low)))
            size = size * rng.uniform(0.5, 1.1, 2)
        return [put(union(*parts), "object")]

    def company(self, count: int) -> Group:
        """People shoulder to shoulder, arm in arm, in a queue or in a ring."""
        rng = self._rng
        bodies = [standing_person(self._meshes, rng) for _ in range(count)]
        style = rng.random()
        if style < 0.25 and count > 1:
            radius = 0.22 + 0.11 * count + rng.uniform(0, 0.2)
            people = [put(body, "person", (0, radius, 0)) for body in bodies]
            return [each.carried(turn(n * math.tau / count), 0) for n, each in enumerate(people)]
        heading = 0 if style < 0.85 else math.pi / 2
        widths = np.array([body.size[0 if heading == 0 else 1] for body in bodies])
        huddled = heading == 0 and rng.random() < 0.5
        if huddled:
            widths = np.minimum(widths, rng.uniform(0.36, 0.56, count))
        else:
            widths += rng.exponential(pick([0.03, 0.25], rng), count) - 0.02
        along = np.cumsum(widths) - widths / 2 - widths.sum() / 2
        return [
            put(
                body,
                "person",
                (x, rng.normal(0, 0.08 + 0.05 * huddled), 0),
                heading + rng.normal(0, 0.2),
            )
            for body, x in zip(bodies, along, strict=True)
        ]

    def _drawn_up(self, chair: Thing, along: float, edge: float, side: float) -> Group:
        """A chair at, or tucked under, the edge of a table, and whoever sits on it."""
        rng = self._rng
        tucked = rng.random() < 0.55
        out = chair.mesh.size[1] / 2 + (-rng.uniform(0.1, 0.3) if tucked else rng.uniform(0, 0.3))
        swivel = rng.normal(0, 0.04 if tucked else 0.25)
        chair = chair.carried(turn(swivel), (along, edge + out, 0)).carried(turn(side), 0)
        return [chair, *([] if tucked else self._sitter(chair))]

    def _sitter(self, seat: Thing) -> Group:
        if not self._sitters or self._rng.random() < 0.5:
            return []
        self._sitters -= 1
        person = put(seated_person(self._rng), "person", (0, 0.03, 0.54))
        return [person.carried(seat.rotation, seat.position)]

    def _things_on(self, base: Thing, *already: Thing) -> Group:
        rng, plan, things = self._rng, FloorPlan(), []
        for thing in already:
            plan.take(footprint(thing))
        for _ in range(rng.poisson(self._mess * math.sqrt(base.mesh.size[:2].prod()))):
            label = pick(household.CLASSES, rng, [4, 0.5, 1, 0.7, 1, 0.1, 4])
            mesh = household.household_thing(label, self._meshes, rng)
            mesh = mesh.turned(household.resting_pose(label, mesh, rng)).standing()
            mesh = mesh.scaled(rng.uniform(1, 1.4))
            room = (base.mesh.size[:2] * 0.4 - mesh.size[:2].max() / 2).clip(0)
            spot = (*rng.uniform(-room, room), base.position[2] + base.mesh.size[2])
            thing = put(mesh, "object", spot, rng.uniform(0, math.tau))
            if room.all() and plan.take(footprint(thing)):
                things.append(thing)
        return things


def _moved(thing: Thing, x: float, y: float, z: float = 0) -> Thing:
    return thing.carried(np.eye(3), (x, y, z))


def _spaced(count: int, pitch: float) -> list[float]:
    return [(n - (count - 1) / 2) * pitch for n in range(count)]
