import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import CHAIR

from pointserve.geometry.grid import bounds, cells, scramble
from pointserve.geometry.mesh import sample_surface
from pointserve.geometry.points import group, select, summarise, valid_points
from pointserve.geometry.thinning import lowest_cells, thin, to_unit_sphere

rngs = st.integers(0, 999).map(np.random.default_rng)


@given(rngs, st.integers(1, 3000), st.integers(1, 200))
def test_lowest_cells(rng, variety, count):
    found = rng.integers(variety, size=2000).astype(np.int32)
    _, firsts = np.unique([scramble.py_func(int(cell)) for cell in found], return_index=True)
    assert_array_equal(lowest_cells(found, count), firsts[:count])


@given(rngs)
def test_unit_sphere(rng):
    points = rng.normal(size=(50, 3)) + np.array([5e5, 5.4e6, 300])
    centred = points - points.mean(axis=0)
    expected = centred / np.linalg.norm(centred, axis=1).max()
    assert_allclose(to_unit_sphere(points)[0], expected, atol=1e-6)


def test_cells_divide_the_longest_side():
    line = np.linspace(0, 1, 1000)[:, None] * [0, 0, 7.0]
    assert_array_equal(bounds(line), [[0, 0, 0], [0, 0, 7]])
    assert np.unique(cells(line, bounds(line), 10)).tolist() == list(range(10))


@given(rngs, st.integers(16, 5000))
def test_thinning_ignores_order_duplicates_unit_and_place(rng, count):
    expected = thin(CHAIR, count)
    again = rng.permutation(np.concatenate([CHAIR, CHAIR[:999]])) / 1000 + [5e5, 5.4e6, 300]
    sample = thin(again, count)
    assert_array_equal(sample.points, expected.points)
    assert_allclose(sample.points * sample.radius + sample.centre, again[sample.source], 0, 2e-3)
    assert len(np.unique(sample.points, axis=0)) == len(sample.points) >= min(count, 4000)


@pytest.mark.parametrize("distance", [3e3, 1e5, 1e9, 1e30])
def test_outliers_do_not_shrink_the_shape(distance):
    outliers = np.random.default_rng(0).normal(0, distance, (12, 3))
    sample = thin(np.concatenate([CHAIR, outliers]), 1024)
    assert len(sample.points) == 1024
    assert sample.radius == pytest.approx(thin(CHAIR, 1024).radius, rel=0.1)


def test_a_dense_patch_is_evened_out():
    rng = np.random.default_rng(0)
    square = np.concatenate([rng.random((9000, 3)), rng.random((9000, 3)) * 0.2]) * [1, 1, 0]
    assert (square[thin(square, 1024).source] < 0.2).all(axis=1).mean() < 0.2


def test_a_mesh_is_sampled_evenly_by_area_in_any_face_order():
    vertices = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 5], [3, 0, 5], [0, 1, 5.0]])
    triangles = np.arange(6, dtype=np.int32).reshape(2, 3)
    points, faces = sample_surface(vertices, triangles, 8000)
    assert_allclose(np.bincount(faces), [2000, 6000], atol=1)
    for face, corners in enumerate(vertices[triangles]):
        assert_allclose(points[faces == face].mean(axis=0), corners.mean(axis=0), atol=0.03)
    assert (points[:, 0] / (1 + 2 * faces) + points[:, 1] <= 1).all()
    reordered = sample_surface(vertices, triangles[::-1].copy(), 8000)[0]
    assert_array_equal(np.unique(reordered, axis=0), np.unique(points, axis=0))


def test_zeros_are_invalid_only_when_repeated_in_a_cloud():
    points = np.array([[0, 0, 0], [1, 0, 0], [np.nan, 1, 1], [1, -np.inf, 1], [1, 1e300, 1]])
    twice = np.concatenate([points, [[0, -0.0, 0]]])
    assert valid_points(points, True).tolist() == [1, 1, 0, 0, 0]
    assert valid_points(twice, True).tolist() == [0, 1, 0, 0, 0, 0]
    assert valid_points(twice, False).tolist() == [1, 1, 0, 0, 0, 1]


@given(rngs)
def test_passes_over_labelled_points(rng):
    points, labels = rng.normal(size=(200, 3)), rng.integers(3, size=200).astype(np.int32)
    sizes, figures = summarise(points, labels, 4)
    grouped, starts = group(points, labels, 2)
    assert sizes.tolist() == [*np.bincount(labels), 0]
    for label in range(2):
        own = points[labels == label]
        assert_array_equal(select(points, labels == label), own)
        assert_array_equal(grouped[starts[label] : starts[label + 1]], own)
        assert_allclose(figures[label], [own.mean(axis=0), own.min(axis=0), own.max(axis=0)])
