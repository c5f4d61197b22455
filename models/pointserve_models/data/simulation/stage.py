"""Labelled meshes in place, and what rays cast at them hit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import open3d as o3d
from numpy.typing import ArrayLike

from pointserve.arrays import Doubles, Floats, Indices
from pointserve_models.data.simulation.solids import Mesh, turn

UNLABELLED = "unlabelled"
SURFACES = frozenset({"support", "wall", "ceiling", "building", "fence", "vegetation"})
NOTHING = -1
"""In place of a thing's index, for a point that lies on none."""
_tensor = o3d.core.Tensor.from_numpy


@dataclass(frozen=True)
class OrientedBox:
    centre: Doubles
    size: Doubles
    rotation: Doubles
    """Its columns are the box's axes."""


@dataclass(frozen=True, eq=False)
class Thing:
    mesh: Mesh
    label: str
    position: Doubles
    rotation: Doubles
    returns: float = 1
    """The share of rays that come back: less from what is dark or shiny."""
    roughness: float = 0
    """The spread of ranges, in metres, from detail that the mesh leaves out."""

    @property
    def placed(self) -> Mesh:
        return self.mesh.turned(self.rotation).moved(self.position)

    @property
    def box(self) -> OrientedBox:
        centre = self.rotation @ self.mesh.bounds.mean(axis=0) + self.position
        return OrientedBox(centre, self.mesh.size, self.rotation)

    def carried(self, rotation: Doubles, offset: ArrayLike) -> "Thing":
        """Turned about the origin, then moved."""
        position = rotation @ self.position + np.asarray(offset)
        return replace(self, position=position, rotation=rotation @ self.rotation)


def put(
    mesh: Mesh,
    label: str,
    position: ArrayLike = (0, 0, 0),
    heading: float = 0,
    *,
    returns: float = 1,
    roughness: float = 0,
) -> Thing:
    """An upright thing."""
    return Thing(mesh, label, np.asarray(position, dtype=float), turn(heading), returns, roughness)


@dataclass(frozen=True, eq=False)
class Capture:
    """Points, and the thing that each lies on."""

    points: Doubles
    owners: Indices
    """Indexes `things`, or is NOTHING."""
    things: Sequence[Thing]

    def labels(self, classes: Sequence[str]) -> Indices:
        """1 for the first class, and 0 for a point on nothing."""
        numbers = [classes.index(thing.label) + 1 for thing in self.things]
        return np.array([*numbers, 0], dtype=np.int32)[self.owners]

    @property
    def instances(self) -> Indices:
        """n for a point on `things[n - 1]`, and 0 for one on a surface or on nothing."""
        counted = np.array([*(thing.label not in SURFACES for thing in self.things), False])
        return np.where(counted[self.owners], self.owners + 1, 0)

    def subset(self, kept: Any) -> "Capture":
        return Capture(self.points[kept], self.owners[kept], self.things)

    def seen_from(self, origin: Doubles) -> "Capture":
        things = [replace(thing, position=thing.position - origin) for thing in self.things]
        return Capture(self.points - origin, self.owners, things)


@dataclass(frozen=True)
class Hits:
    distances: Floats
    """In lengths of each ray's direction; infinite for a miss."""
    owners: Indices
    normals: Floats


class Stage:
    def __init__(self, things: Sequence[Thing]) -> None:
        self.things = things
        self.returns = np.array([*(thing.returns for thing in things), 0])
        self.roughness = np.array([*(thing.roughness for thing in things), 0])
        self._scene = o3d.t.geometry.RaycastingScene(nthreads=1)
        for thing in things:
            mesh = thing.placed
            vertices, faces = mesh.vertices.astype(np.float32), mesh.faces.astype(np.uint32)
            self._scene.add_triangles(_tensor(vertices), _tensor(faces))

    def cast(self, origins: ArrayLike, directions: ArrayLike) -> Hits:
        rays = np.empty((*np.broadcast(origins, directions).shape[:-1], 6), dtype=np.float32)
        rays[..., :3], rays[..., 3:] = origins, directions
        found = self._scene.cast_rays(_tensor(rays), nthreads=1)
        # Open3D marks a miss with the largest unsigned id, which is NOTHING when read as signed.
        owners = found["geometry_ids"].numpy().view(np.int32)
        return Hits(found["t_hit"].numpy(), owners, found["primitive_normals"].numpy())
