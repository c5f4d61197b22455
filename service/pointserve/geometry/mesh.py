"""Sample a mesh's surface by area, the same way for any order of its vertices and faces."""

import numpy as np

from pointserve.arrays import Doubles, Indices, Points
from pointserve.geometry.grid import bounds, cells, scramble
from pointserve.geometry.thinning import thin
from pointserve.jit import kernel

_SEED_GRID = 1024
_ROUGH_POINTS = 512
_FARTHEST_FACE = 3.0
"""In radii of the rest of the surface."""


def main_faces(vertices: Points, triangles: Indices) -> tuple[Indices, float]:
    """Those that are not far from the rest, and their share of the area.

    A far face would leave all others one seed to share, and so has to go before sampling.
    """
    middles, areas = _measure(vertices, triangles)
    total = areas.sum()
    if not total > 0:
        return triangles, 1.0
    seeds = np.arange(len(triangles), dtype=np.int32)
    rough = thin(
        _draw(vertices, triangles, areas * (_ROUGH_POINTS / total), seeds)[0], _ROUGH_POINTS
    )
    reach = _FARTHEST_FACE * rough.radius
    if np.abs(bounds(middles) - rough.centre).max() <= reach:
        return triangles, 1.0
    near = (np.abs(middles - rough.centre) <= reach).all(axis=1)
    return triangles[near], float(areas[near].sum() / total)


def sample_surface(vertices: Points, triangles: Indices, count: int) -> tuple[Doubles, Indices]:
    """About `count` points, and the triangle that each lies on; no points if there is no area."""
    middles, areas = _measure(vertices, triangles)
    total = areas.sum()
    if not total > 0:
        return np.empty((0, 3)), np.empty(0, np.int32)
    # Each face draws from a generator seeded by its own place, and so needs no place in a list.
    box = bounds(middles)
    seeds = cells(middles, box, _SEED_GRID)
    return _draw(vertices, triangles, areas * (count / total), seeds)


@kernel
def _measure(vertices: Points, triangles: Indices) -> tuple[Doubles, Doubles]:
    middles, areas = np.empty((len(triangles), 3)), np.empty(len(triangles))
    u, v = np.empty(3), np.empty(3)
    for t in range(len(triangles)):
        a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
        for axis in range(3):
            corner = np.float64(vertices[a, axis])
            u[axis], v[axis] = vertices[b, axis] - corner, vertices[c, axis] - corner
            middles[t, axis] = corner + (u[axis] + v[axis]) / 3
        x, y, z = u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]
        areas[t] = np.sqrt(x * x + y * y + z * z)
    return middles, areas


@kernel
def _draw(
    vertices: Points, triangles: Indices, shares: Doubles, seeds: Indices
) -> tuple[Doubles, Indices]:
    counts = np.empty(len(triangles), np.int32)
    for t in range(len(triangles)):
        counts[t] = shares[t] + scramble(seeds[t]) / 2**32
    points, faces = np.empty((counts.sum(), 3)), np.empty(counts.sum(), np.int32)
    made = 0
    for t in range(len(triangles)):
        a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
        state = scramble(seeds[t])
        for _ in range(counts[t]):
            u = scramble(state) / 2**32
            state = scramble(scramble(state))
            v = state / 2**32
            if u + v > 1:
                u, v = 1 - u, 1 - v
            for axis in range(3):
                corner = np.float64(vertices[a, axis])
                points[made, axis] = (
                    corner + u * (vertices[b, axis] - corner) + v * (vertices[c, axis] - corner)
                )
            faces[made] = t
            made += 1
    return points, faces
