import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.csgraph import connected_components
from support import furnished_floor

from pointserve.geometry.clusters import find_clusters
from pointserve.geometry.layout import lay_out
from pointserve.geometry.thinning import thin

RNG = np.random.default_rng(0)
FLOOR = furnished_floor()[0][:30_000]


def layout_of(*pieces):
    points = np.concatenate(pieces)
    return lay_out(points, thin(points, 2048), None)


def tube(x, radius, low, high, angles=(0, 2 * np.pi)):
    turn, z = RNG.uniform(*angles, 2500), RNG.uniform(low, high, 2500)
    return np.column_stack([x + radius * np.cos(turn), radius * np.sin(turn), z])


@given(st.integers(0, 999))
def test_clusters_are_the_connected_voxels(seed):
    points = np.random.default_rng(seed).uniform(-1, 1, (300, 3)).astype(np.float32)
    voxels = find_clusters(points, 0.125)
    assert np.abs(voxels.centres[voxels.of_points] - points).max() < 0.063
    assert_array_equal(voxels.sizes, np.bincount(voxels.of_points))
    touching = np.abs(voxels.centres[:, None] - voxels.centres).max(axis=2) < 0.13
    assert_array_equal(voxels.clusters, connected_components(touching)[1])


def test_clustering_outgrows_its_first_hash_table():
    lattice = np.indices((30, 30, 30)).reshape(3, -1).T.astype(np.float32, order="C")
    assert find_clusters(lattice, 0.3).cluster_count == 27_000


def test_gravity_comes_from_the_floor_and_not_the_larger_wall():
    wall = RNG.uniform([-2.5, 2, 0], [2.5, 2.002, 3], (40_000, 3))
    layout = layout_of(furnished_floor()[0], wall)
    assert (layout.objects, len(layout.planes)) == (2, 2)
    assert_allclose(layout.up, [0, 0, 1], atol=0.01)


def test_people_shoulder_to_shoulder_are_split():
    people = [np.vstack([tube(x, 0.24, 0, 1.5), tube(x, 0.15, 1.5, 1.8)]) for x in (0, 0.54)]
    layout = layout_of(FLOOR, *people)
    first, second = (np.bincount(half).argmax() for half in layout.labels[30_000:].reshape(2, -1))
    assert (layout.objects, {first, second}) == (2, {0, 1})


def test_the_two_seen_walls_of_a_cup_are_joined():
    near, far = tube(0, 0.4, 0, 0.8, (0.3, 2.84)), tube(0, 0.4, 0.3, 0.8, (3.44, 5.98))
    assert layout_of(FLOOR, near, far).objects == 1
