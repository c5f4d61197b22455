"""Generated things, from which a model learns "none of these"."""

import numpy as np
from numpy.random import Generator

from pointserve.geometry.mesh import sample_surface
from pointserve_models.data.dataset import Shape, clean_shape
from pointserve_models.data.simulation import household, oddments
from pointserve_models.data.simulation.chance import pick
from pointserve_models.data.simulation.meshes import Meshes
from pointserve_models.data.simulation.solids import Mesh

_POINTS = 2048


def everyday_thing(rng: Generator) -> Mesh:
    """Boxes, cans, cups and whatever else may lie beside a user's own objects."""
    label = pick(household.CLASSES, rng, [3, 1.5, 1, 1, 0.7, 0.3, 3])
    return household.household_thing(label, Meshes(), rng)


def nameless_thing(rng: Generator) -> Mesh:
    """Lumps, rings and jumbles of solids, which no data set has a class for."""
    return oddments.nameless(rng)


def surface_of(mesh: Mesh, label: int) -> Shape:
    points, _ = sample_surface(np.ascontiguousarray(mesh.vertices), mesh.faces, _POINTS)
    return clean_shape(points, label)
