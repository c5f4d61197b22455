"""A labelled cloud or mesh as the page draws it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from pointserve.arrays import Doubles, Floats, Indices, Points
from pointserve.formats import Cloud, colours

MOST_POINTS = 2_000_000
_MOST_SPLIT_FACES = 30_000
_LONGEST_EDGE = 0.04  # Of the object's radius: about the gap between the points that a model sees.
_PROBE_POINTS = 4096


@dataclass
class Drawing:
    """Points on no face come first. They and the faces are shuffled: any run is a fair sample."""

    points: Points
    labels: Indices
    colours: Floats
    """Three columns, or none."""
    triangles: Indices
    loose: int
    """How many points are on no face."""
    thinned: bool

    @classmethod
    def of(cls, cloud: Cloud, labels: Indices) -> Self:
        shuffled, valid = np.random.default_rng(0).permutation, labels >= 0
        triangles = np.empty((0, 3), np.int32) if cloud.triangles is None else cloud.triangles
        triangles = triangles[valid[triangles].all(axis=1)]
        on_a_face = np.zeros_like(valid)
        on_a_face[triangles] = True
        loose = shuffled(np.flatnonzero(valid & ~on_a_face))
        kept = np.concatenate([loose[:MOST_POINTS], np.flatnonzero(on_a_face)])
        places = np.empty(len(valid), np.int32)
        places[kept] = np.arange(len(kept))
        own = colours(cloud)
        return cls(
            points=cloud.points.take(kept, axis=0),
            labels=labels[kept],
            colours=np.empty((len(kept), 0), np.float32) if own is None else own.take(kept, axis=0),
            triangles=places[triangles.take(shuffled(len(triangles)), axis=0)],
            loose=min(len(loose), MOST_POINTS),
            thinned=len(loose) > MOST_POINTS,
        )

    def split_faces(self, radius: float, label: Callable[[Cloud], Indices]) -> None:
        """Halve long faces and `label` the new corners, so that parts can meet within a face."""
        vertices, triangles = np.column_stack([self.points, self.colours]), self.triangles
        while 0 < len(triangles) <= _MOST_SPLIT_FACES / 2:
            corners = vertices[triangles, :3]
            edges = np.linalg.norm(corners - np.roll(corners, -1, axis=1), axis=2)
            long = edges.max(axis=1) > _LONGEST_EDGE * radius
            if not long.any():
                break
            from_longest = (edges[long].argmax(axis=1, keepdims=True) + np.arange(3)) % 3
            a, b, c = np.take_along_axis(triangles[long], from_longest, axis=1).T
            middle = len(vertices) + np.arange(len(a), dtype=np.int32)
            vertices = np.concatenate([vertices, (vertices[a] + vertices[b]) / 2])
            triangles = np.concatenate([triangles[~long], np.c_[a, middle, c], np.c_[middle, b, c]])
        if len(triangles) > len(self.triangles):
            self.points, self.colours = np.ascontiguousarray(vertices[:, :3]), vertices[:, 3:]
            self.triangles = triangles
            added = label(Cloud(self.points, triangles=triangles))[len(self.labels) :]
            self.labels = np.concatenate([self.labels, added])

    def probe(self) -> Doubles:
        return self.points[:: 1 + len(self.points) // _PROBE_POINTS].astype(np.float64)

    def spacing(self) -> float:
        """The width at which points about cover the surface that they are on."""
        probe = self.probe()
        gap = np.median(KDTree(probe).query(probe, 2)[0][:, 1])
        return float(3 * gap * np.sqrt(len(probe) / len(self.points)))

    def arrays(self, centre: Doubles, radius: float) -> dict[str, bytes]:
        """Positions are taken from `centre`, because WebGL's float32 cannot hold a map's."""
        return {
            "positions": np.clip((self.points - centre) / radius, -1e6, 1e6)
            .astype("<f4")
            .tobytes(),
            "labels": self.labels.astype("<u4").tobytes(),
            "colours": (255 * self.colours).round().astype(np.uint8).tobytes(),
            "triangles": self.triangles.astype("<u4").tobytes(),
        }


def sphere_around(points: Doubles, share: float) -> tuple[Doubles, float]:
    """The centre and radius of a ball that holds this share of the points."""
    centre = np.quantile(points, [(1 - share) / 2, (1 + share) / 2], axis=0).mean(axis=0)
    return centre, float(np.quantile(np.linalg.norm(points - centre, axis=1), share)) or 1.0
