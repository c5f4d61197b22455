"""A road along x, with its traffic and what lines it, seen by a LiDAR."""

import math

import numpy as np
from numpy.random import Generator

from pointserve.arrays import Doubles
from pointserve_models.data.simulation import lidar, roadside, vehicles
from pointserve_models.data.simulation.chance import log_uniform, pick
from pointserve_models.data.simulation.floor_plan import FloorPlan, footprint
from pointserve_models.data.simulation.meshes import Meshes
from pointserve_models.data.simulation.people import standing_person
from pointserve_models.data.simulation.solids import Mesh, ripples, sheet, turn
from pointserve_models.data.simulation.stage import Capture, Stage, Thing, put

CLASSES = ("support", "building", "fence", "vegetation", "vehicle", "person", "pole", "object")
_REACH = 60
_RAYS = 66_000
_SOLID_SHARES = {"person": 0.8, "vegetation": 0.4, "pole": 0.2}
"""Of a footprint's width. In the rest, plants grow over fences and poles stand among them."""


def street(meshes: Meshes, rng: Generator) -> Capture:
    scene = _Street(rng)
    pattern = pick([lidar.spinning, lidar.raster, lidar.rosette], rng, [0.8, 0.1, 0.1])
    for side, kerb in zip((-1, 1), scene.kerbs, strict=True):
        scene.line(side, kerb)
    scene.add_traffic()
    scene.add_people(meshes, math.pi if pattern is lidar.spinning else 0.5)
    origin = np.array([0, 0, scene.height(0, 0) + rng.uniform(0.4, 2.5)])
    rays = pattern(_RAYS, rng) @ turn(rng.normal(0, 0.15))
    noise = log_uniform(0.004, 0.03, rng)
    return lidar.sweep(Stage(scene.things), origin, rays, _REACH, rng, noise).seen_from(origin)


class _Street:
    def __init__(self, rng: Generator) -> None:
        self.rng = rng
        self.kerbs = (-log_uniform(1.5, 10, rng), log_uniform(2, 14, rng))
        self.ground = self._terrain()
        self.things = [put(sheet(self.ground), "support", roughness=rng.uniform(0, 0.015))]
        self.plan = FloorPlan()
        self.plan.keep_clear(0, 0, 3)

    def _terrain(self) -> Doubles:
        rng, (right, left) = self.rng, self.kerbs
        outward = np.geomspace(0.03, 1.1 * _REACH, 22)
        across = np.concatenate(
            [right - outward[::-1], np.linspace(right, left, 7), left + outward]
        )
        along = np.sinh(np.linspace(-3, 3, 41)) * _REACH / 9
        plane = np.stack(np.meshgrid(along, across, indexing="ij"), axis=-1)
        off_road = np.maximum(right - across, across - left).clip(0)
        heights = plane @ rng.normal(0, (0.025, 0.012))
        heights += rng.uniform(0, 0.3) * ripples(plane, 70, rng)
        heights += (off_road > 0) * rng.uniform(0, 0.18)
        heights += (off_road - 3).clip(0, 6) * rng.normal(0.01, 0.06)
        heights += (off_road / 6).clip(0, 1) * rng.uniform(0, 0.1) * ripples(plane, 7, rng)
        return np.dstack([plane, heights])

    def height(self, x: float, y: float) -> float:
        along = self.ground[:, 0, 0]
        row = int(np.searchsorted(along[1:-1], x))
        ends = [np.interp(y, line[:, 1], line[:, 2]) for line in self.ground[row : row + 2]]
        return float(np.interp(x, along[row : row + 2], ends))

    def stand(self, mesh: Mesh, label: str, x: float, y: float, heading: float) -> bool:
        """Put a thing on the ground, if there is room."""
        rng = self.rng
        returns = rng.uniform(0.55, 1) if label in ("vehicle", "person") else 1
        roughness = rng.uniform(0.03, 0.15) if label == "vegetation" else rng.uniform(0, 0.015)
        position = (x, y, self.height(x, y))
        thing = put(mesh, label, position, heading, returns=returns**0.5, roughness=roughness)
        if fits := self.plan.take(footprint(thing, _SOLID_SHARES.get(label, 1))):
            self.things.append(thing)
        return fits

    def line(self, side: int, kerb: float) -> None:
        """Fill one side of the road."""
        rng = self.rng
        facing = 0 if side > 0 else math.pi
        pavement, garden = rng.uniform(0.7, 5), pick([0.3, rng.uniform(2, 14)], rng, [1, 2])
        built, fenced, hedged = rng.uniform((0, 0, -0.2), (1.2, 0.9, 0.8))
        x, boundary = -float(_REACH), kerb + side * pavement
        while x < _REACH:
            length = rng.uniform(7, 24)
            x += length / 2
            if rng.random() < built:
                y = kerb + side * (pavement + garden + rng.uniform(0, 2))
                house = roadside.building(length, rng)
                askew = rng.normal(0, pick([0.04, 0.4], rng, [4, 1]))
                self.stand(house, "building", x, y, facing + askew)
            if garden > 1 and rng.random() < fenced:
                self.stand(roadside.fence(length, rng), "fence", x, boundary, 0)
            if garden > 1 and rng.random() < hedged:
                hedge = roadside.hedge(length * rng.uniform(0.3, 1), rng)
                self.stand(hedge, "vegetation", x, boundary + side * rng.uniform(0.4, 1), 0)
            x += length / 2 + rng.exponential(3)
        for _ in range(int(log_uniform(1, 26, rng))):
            self._plant_tree(rng.normal(0, 22), kerb + side * (0.7 + rng.exponential(5)))
        for make, label, most, start, width in (
            (roadside.shed, "building", 3, pavement + 3, garden),
            (vehicles.motor_vehicle, "vehicle", 5, pavement, garden + 2),
            (roadside.bush, "vegetation", 16, pavement, garden + 2),
            (roadside.pole, "pole", 11, 0.2, pavement + 0.5),
            (roadside.street_object, "object", 8, 0, pavement),
            (vehicles.cycle, "vehicle", 3, 0.3, pavement),
        ):
            for _ in range(rng.integers(most)):
                y = kerb + side * (start + rng.uniform(0, width))
                heading = pick([facing, math.pi / 2, rng.uniform(0, math.tau)], rng)
                self.stand(make(rng), label, rng.normal(0, 17), y, heading)

    def _plant_tree(self, x: float, y: float) -> None:
        if self.plan.keep_clear(x, y, 0.7):
            trunk, crown = roadside.tree(self.rng)
            foot = (x, y, self.height(x, y))
            self.things += [put(trunk, "vegetation", foot)]
            self.things += [put(crown, "vegetation", foot, roughness=0.15)]

    def add_traffic(self) -> None:
        rng = self.rng
        for side, kerb in zip((-1, 1), self.kerbs, strict=True):
            parking = pick([math.pi / 2, 0, 0.8], rng, [0.7, 0.2, 0.1])
            x, y = rng.uniform(-35, 5), kerb - side * rng.uniform(-0.5, 1.2)
            for _ in range(rng.integers(8)):
                car = vehicles.motor_vehicle(rng)
                half = float(car.size[:2] @ (math.cos(parking), math.sin(parking))) / 2
                heading = parking + pick([0, math.pi], rng) + rng.normal(0, 0.03)
                self.stand(car, "vehicle", x + half, y, heading)
                x += 2 * half + 0.4 + rng.exponential(1.5)
        for _ in range(rng.integers(7)):
            heading = pick([-0.5, 0.5, rng.uniform(0, 2)], rng) * math.pi
            x, y = rng.normal(0, 22), rng.uniform(*self.kerbs)
            self.stand(vehicles.motor_vehicle(rng), "vehicle", x, y, heading)

    def add_people(self, meshes: Meshes, field: float) -> None:
        """Alone, in groups and beside other things, mostly within `field` radians of x."""
        rng = self.rng
        wanted = len(self.things) + rng.integers(10, 31)
        landmarks = [thing for thing in self.things[1:] if math.hypot(*thing.position[:2]) < 30]
        for _ in range(80):
            if len(self.things) >= wanted:
                return
            if landmarks and rng.random() < 0.25:
                spot = _beside(pick(landmarks, rng), rng)
            else:
                spot = turn(rng.uniform(-field, field))[:2, 0] * log_uniform(3, 35, rng)
                spot[1] = min(max(spot[1], self.kerbs[0] - rng.uniform(1, 5)), self.kerbs[1] + 4)
            heading = rng.uniform(0, math.tau)
            if rng.random() < 0.14:
                self.stand(vehicles.cyclist(rng), "person", spot[0], spot[1], heading)
                continue
            for _ in range(pick([1, 2, 3, 5], rng, [0.55, 0.25, 0.12, 0.08])):
                person = standing_person(meshes, rng)
                self.stand(person, "person", spot[0], spot[1], heading + rng.normal(0, 0.4))
                spot = spot + turn(heading + rng.normal(0, 0.6))[:2, 0] * rng.uniform(0.55, 1)


def _beside(thing: Thing, rng: Generator) -> Doubles:
    """A spot just outside a thing, on the sensor's side."""
    corners = footprint(thing)
    first, second = corners[np.argsort(np.linalg.norm(corners, axis=1))[:2]]
    edge = first + (second - first) * rng.random()
    return np.asarray(edge * (1 - rng.uniform(0.35, 1) / np.linalg.norm(edge)))
