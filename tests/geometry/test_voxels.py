import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

from pointserve.geometry.boxes import box_spans
from pointserve.geometry.links import NEIGHBOURS, link, list_children
from pointserve.geometry.no_hits import no_hits
from pointserve.geometry.planes import plane_if_flat, split_into_planes
from pointserve.geometry.tiles import tiles
from pointserve.geometry.voxels import NO_CELL, centroids, coarsen, distinct, voxelise

seeds = st.integers(0, 2**32 - 1)


def scatter(seed, count=600, side=5):
    return np.random.default_rng(seed).uniform(-side, side, (count, 3))


def voxels_of(points):
    return voxelise(points, np.zeros(3), np.eye(3))


@given(seeds, st.sampled_from([1, 50, 5000, 200_000]))
def test_distinct_is_numpys_unique(seed, count):
    keys = np.random.default_rng(seed).integers(0, count, count) * 2**20
    for ours, theirs in zip(distinct(keys), np.unique(keys, return_inverse=True), strict=True):
        assert_array_equal(ours, theirs)


@given(seeds)
def test_a_voxel_holds_its_points_mean_and_covariance_in_any_order(seed):
    points = scatter(seed, side=1.5)
    voxels, cell_of = voxels_of(points)
    fullest = np.bincount(cell_of).argmax()
    own = points[cell_of == fullest]
    assert_allclose(centroids(voxels)[fullest], own.mean(axis=0), atol=0.05)
    covariance = np.cov(own.T, bias=True)[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]]
    assert_allclose(voxels.moments[fullest, 3:], covariance, atol=0.02)
    again, back = voxels_of(points[::-1].copy())
    assert_array_equal(again.moments, voxels.moments)
    assert_array_equal(back[::-1], cell_of)


def test_a_point_out_of_reach_is_in_no_cell():
    assert voxels_of(np.array([[0, 0, 0], [1e7, 0, 0], [0, -1e30, 0]]))[1].tolist() == [
        0,
        NO_CELL,
        NO_CELL,
    ]


@given(seeds)
def test_a_parent_is_the_mean_of_its_children_and_lists_them(seed):
    voxels, _ = voxels_of(scatter(seed))
    coarse, parents = coarsen(voxels)
    means = [np.bincount(parents, axis) / np.bincount(parents) for axis in centroids(voxels).T]
    assert_allclose(2 * centroids(coarse, 1), np.transpose(means), atol=1e-4)
    for parent, listed in enumerate(list_children(parents, len(coarse.keys))):
        assert (parents[listed] == parent).all()
        assert len(set(listed)) == min(4, (parents == parent).sum())


@given(seeds, st.sampled_from([30, 300, 1500]))
def test_links_are_the_nearest_in_the_cells_around(seed, count):
    voxels, _ = voxels_of(scatter(seed, count))
    nodes, near = centroids(voxels), link(voxels)[0]
    for i in range(0, len(nodes), 17):
        around = np.abs(np.floor(nodes) - np.floor(nodes[i])).max(axis=1) == 1
        distances = np.linalg.norm(nodes - nodes[i], axis=1)
        found = np.sort(distances[near[i][near[i] != i]])
        assert_allclose(found, np.sort(distances[around])[:NEIGHBOURS], atol=2e-3)


@pytest.mark.parametrize("size", [(2000, 2000, 1), (60, 60, 60)], ids=["wide", "solid"])
def test_tiles_are_bounded_and_each_node_is_one_tiles_own(size):
    voxels, _ = voxels_of(scatter(0, 60_000, 0.5) * size)
    cut = list(tiles(voxels.keys, 4, 8000))
    assert max(len(tile.rows) for tile in cut) <= 8000
    assert_array_equal(
        np.sort(np.concatenate([t.rows[t.own] for t in cut])), np.arange(len(voxels.keys))
    )


@given(seeds)
def test_a_corners_three_planes_are_found_at_any_rotation(seed):
    sides = [
        scatter(seed + a, 900, 20) * (np.arange(3) != a) + 21 * (np.arange(3) == a)
        for a in range(3)
    ]
    nodes = Rotation.random(rng=seed).apply(np.concatenate(sides)).astype(np.float32)
    planes, labels = split_into_planes(nodes)
    assert len(planes) == 3 and plane_if_flat(nodes) is None
    for own, points in zip(labels.reshape(3, -1), nodes.reshape(3, -1, 3), strict=True):
        assert (own == own[0]).mean() > 0.98 and abs(planes[own[0]].heights(points)).max() < 0.3


@pytest.mark.parametrize("sensor", ["lidar", "camera", "tilted camera"])
def test_returns_at_the_maximum_range_are_no_hits(sensor):
    rays = scatter(0, 2000, 0.5) * [1, 1, 0] + [0, 0, 1]
    if sensor == "lidar":
        rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    missed = np.arange(2000) % 3 > 0
    points = rays * np.where(missed, 10, np.linspace(1, 4, 2000))[:, None]
    if sensor == "tilted camera":
        points = Rotation.random(rng=0).apply(points) + np.array([0, 0, 0.3])
    assert_array_equal(no_hits(points.round(4)), missed)


@pytest.mark.parametrize("shift", [0, 5e6])
def test_a_floor_that_faces_the_camera_and_a_ball_are_not_no_hits(shift):
    floor = scatter(0, 2000, 0.5) * [1, 1, 0] + [0, 0, 1]
    floor[:300, 2] = 0.8
    ball = scatter(0) / np.linalg.norm(scatter(0), axis=1, keepdims=True)
    for points in (floor + shift, ball + shift):
        assert no_hits(points) is None


def test_scattered_nodes_get_smaller_tiles_than_a_surfaces():
    spots = np.random.default_rng(0).uniform(0, 1, (20_000, 3))
    largest = []
    for extent in ([150, 150, 0], [3000, 3000, 300]):
        voxels, _ = voxelise(spots * extent, np.zeros(3), np.eye(3))
        largest.append(max(len(tile.rows) for tile in tiles(voxels.keys, 5, 15_000)))
    assert largest[0] > 10_000 and largest[1] < 3500


def test_a_box_leaves_out_flying_points_only_if_asked():
    points = np.random.default_rng(0).uniform(0, 1, (5000, 3))
    points[:20, 0] += 1
    arguments = points, np.zeros(len(points), np.int32), np.zeros(3), np.eye(3)[None]
    assert_allclose(box_spans(*arguments, 0), [[points.min(axis=0)], [points.max(axis=0)]])
    assert_allclose(box_spans(*arguments, 0.01), [[[0] * 3], [[1] * 3]], atol=0.02)
