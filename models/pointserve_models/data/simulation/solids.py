"""Triangle meshes, and the simple solids that everything procedural is made of."""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from pointserve.arrays import Doubles, Indices


@dataclass(frozen=True, eq=False)
class Mesh:
    vertices: Doubles
    faces: Indices

    @cached_property
    def bounds(self) -> Doubles:
        return np.array([self.vertices.min(axis=0), self.vertices.max(axis=0)])

    @property
    def size(self) -> Doubles:
        return np.asarray(self.bounds[1] - self.bounds[0])

    def moved(self, offset: ArrayLike) -> "Mesh":
        return Mesh(self.vertices + np.asarray(offset), self.faces)

    def scaled(self, factors: ArrayLike) -> "Mesh":
        return Mesh(self.vertices * np.asarray(factors), self.faces)

    def turned(self, rotation: Doubles) -> "Mesh":
        return Mesh(self.vertices @ rotation.T, self.faces)

    def resized(self, size: ArrayLike) -> "Mesh":
        return self.scaled(np.asarray(size) / self.size).standing()

    def standing(self) -> "Mesh":
        """Centred over the origin, with its lowest point at z = 0."""
        x, y, _ = self.bounds.mean(axis=0)
        return self.moved((-x, -y, -self.bounds[0, 2]))


def turn(angle: float, axis: str = "z") -> Doubles:
    """The matrix of an anticlockwise rotation about one axis."""
    first, second = {"x": (1, 2), "y": (2, 0), "z": (0, 1)}[axis]
    matrix = np.eye(3)
    matrix[first, first] = matrix[second, second] = math.cos(angle)
    matrix[second, first], matrix[first, second] = math.sin(angle), -math.sin(angle)
    return matrix


def union(*parts: Mesh) -> Mesh:
    starts = np.cumsum([0, *(len(part.vertices) for part in parts[:-1])]).tolist()
    faces = [part.faces + start for part, start in zip(parts, starts, strict=True)]
    return Mesh(np.concatenate([part.vertices for part in parts]), np.concatenate(faces))


def sheet(grid: Doubles) -> Mesh:
    """The surface through a (rows, columns, 3) grid of points."""
    return Mesh(grid.reshape(-1, 3), _grid_faces(*grid.shape[:2]))


@cache
def _grid_faces(rows: int, columns: int) -> Indices:
    corner = np.arange(rows * columns).reshape(rows, columns)[:-1, :-1].reshape(-1, 1)
    quads = corner + np.array([0, 1, columns + 1, 0, columns + 1, columns])
    return np.asarray(quads.reshape(-1, 3), dtype=np.int32)


@cache
def _circle(sides: int) -> Doubles:
    angles = (np.arange(sides + 1) + 0.5) * math.tau / sides
    return np.column_stack([np.cos(angles), np.sin(angles)])


def lathe(profile: ArrayLike, sides: int = 16, squareness: float = 0) -> Mesh:
    """(radius, height) pairs turned about z. A squareness near 1 makes the circles squares."""
    radii, heights = np.asarray(profile, dtype=float).T
    outline = _circle(sides)
    if squareness:
        outline = np.sign(outline) * np.abs(outline) ** (1 - squareness)
    grid = np.empty((len(radii), sides + 1, 3))
    grid[..., :2] = radii[:, None, None] * outline
    grid[..., 2] = heights[:, None]
    return sheet(grid)


def cylinder(radius: float, height: float, sides: int = 16, taper: float = 1) -> Mesh:
    return lathe([(0, 0), (radius, 0), (radius * taper, height), (0, height)], sides)


_CUBE = Mesh(
    np.array([(x, y, z) for x in (-0.5, 0.5) for y in (-0.5, 0.5) for z in (0.0, 1.0)]),
    np.array(
        [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)],
        dtype=np.int32,
    )[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3),
)


def box(size: ArrayLike, base: ArrayLike = (0, 0, 0)) -> Mesh:
    """`base` is the middle of the bottom face."""
    return Mesh(_CUBE.vertices * np.asarray(size) + np.asarray(base), _CUBE.faces)


@cache
def _sphere(sides: int, squareness: float) -> Mesh:
    angles = np.linspace(0, math.pi, sides // 2 + 1)
    profile = np.column_stack([np.sin(angles), -np.cos(angles)])
    return lathe(np.sign(profile) * np.abs(profile) ** (1 - squareness), sides, squareness)


def ellipsoid(
    radii: ArrayLike, centre: ArrayLike = (0, 0, 0), sides: int = 10, squareness: float = 0
) -> Mesh:
    return _sphere(sides, squareness).scaled(radii).moved(centre)


def cushion(size: ArrayLike, base: ArrayLike = (0, 0, 0)) -> Mesh:
    """A box with well rounded edges."""
    return ellipsoid(0.5, (0, 0, 0.5), 12, 0.65).scaled(size).moved(base)


def tube(path: ArrayLike, radii: ArrayLike, sides: int = 6) -> Mesh:
    """A limb, rod or handle along a path that bends, if at all, mostly about x."""
    points = np.asarray(path, dtype=float)
    steps = np.diff(points, axis=0)
    along = np.concatenate([steps[:1], steps[:-1] + steps[1:], steps[-1:]])
    along /= np.linalg.norm(along, axis=1, keepdims=True)
    side = np.array([1, 0.01, 0.02])
    across = side - along * (along @ side)[:, None]
    across /= np.linalg.norm(across, axis=1, keepdims=True)
    third = along[:, [1, 2, 0]] * across[:, [2, 0, 1]] - along[:, [2, 0, 1]] * across[:, [1, 2, 0]]
    rings = _circle(sides) @ np.stack([across, third], axis=1) * np.reshape(radii, (-1, 1, 1))
    cap = np.zeros((1, sides + 1, 3))
    return sheet(np.concatenate([cap + points[0], rings + points[:, None], cap + points[-1]]))


def ripples(points: Doubles, wavelength: float, rng: Generator) -> Doubles:
    """Smooth noise of about unit spread at each point."""
    waves = rng.normal(0, 4 / wavelength, (points.shape[-1], 6))
    return np.asarray(np.sin(points @ waves + rng.uniform(0, math.tau, 6)).sum(axis=-1) / 1.7)


def blob(size: ArrayLike, lumpiness: float, rng: Generator, sides: int = 16) -> Mesh:
    ball = _sphere(sides, 0)
    radii = np.exp(lumpiness * ripples(ball.vertices, rng.uniform(1.3, 3.5), rng))
    return ball.scaled(radii[:, None]).resized(size)


def foliage(size: ArrayLike, leaves: int, leaf: float, rng: Generator) -> Mesh:
    """Loose triangles, densest towards the outside of a lumpy crown, which rays partly pass."""
    directions = rng.normal(size=(leaves, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    reach = rng.random(leaves) ** 0.2 * (1 + 0.15 * ripples(directions, 2, rng))
    centres = (directions * reach[:, None] + (0, 0, 1)) * np.asarray(size) / 2
    corners = centres[:, None] + rng.normal(0, leaf, (leaves, 3, 3))
    return Mesh(corners.reshape(-1, 3), np.arange(3 * leaves, dtype=np.int32).reshape(-1, 3))


def legs(width: float, depth: float, height: float, thickness: float) -> list[Mesh]:
    """Four legs inside the corners of a rectangle."""
    x, y = (width - thickness) / 2, (depth - thickness) / 2
    return [box((thickness, thickness, height), (a, b, 0)) for a in (-x, x) for b in (-y, y)]
