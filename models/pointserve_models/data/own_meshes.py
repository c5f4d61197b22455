"""A class that a user gives as one mesh, whose examples are simulated."""

from pathlib import Path

import numpy as np

from pointserve.arrays import Doubles
from pointserve.errors import PointserveError, Unusable
from pointserve.formats import read_file
from pointserve.geometry.mesh import sample_surface
from pointserve.geometry.pose import turn_upright
from pointserve.inputs.sampled import SampledCloud
from pointserve_models.data.dataset import Shape
from pointserve_models.data.simulation.solids import Mesh
from pointserve_models.data.simulation.unknowns import surface_of
from pointserve_models.data.simulation.views import views

_VIEWS = 360
_WHOLE_COPIES = 40
_STANDING = 0.6
"""The share of views in which it stands as modelled, if that is known."""


def is_unlabelled_mesh(path: Path) -> bool:
    try:
        cloud = SampledCloud(read_file(path, fields=["label"]))
    except (PointserveError, OSError):
        return False  # Whichever reader is chosen names the bad files.
    return cloud.is_mesh and "label" not in cloud.file.fields


def read_own_mesh(path: Path, up: Doubles | None) -> Mesh:
    cloud = SampledCloud(read_file(path))
    if cloud.triangles is None:
        raise Unusable("it has no faces. Put clouds in a folder for their class")
    if not len(sample_surface(cloud.file.points, cloud.triangles, _VIEWS)[0]):
        raise Unusable("its faces have no area")
    used, corners = np.unique(cloud.triangles, return_inverse=True)
    mesh = Mesh(cloud.file.points[used].astype(np.float64), corners.astype(np.int32)).standing()
    return mesh if up is None else mesh.turned(turn_upright(up).astype(np.float64))


def examples_of(mesh: Mesh, label: int, upright: bool) -> list[Shape]:
    rng = np.random.default_rng(label)
    seen = views(mesh, label, _VIEWS, _STANDING if upright else 0, rng, crowded=True)
    return seen + [surface_of(mesh, label)] * _WHOLE_COPIES
