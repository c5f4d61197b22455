"""Stray points, faces and markers leave an object's sample as it is without them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from strays import STRAYS, clump, outlier, scatter, somewhere, twin
from support import CHAIR, box_mesh, table_mesh

from pointserve.formats import Cloud
from pointserve.geometry.thinning import thin
from pointserve.inputs.sampled import SampledCloud
from pointserve.inputs.valid import ValidCloud
from pointserve_models.data.simulation.solids import box, cylinder, ellipsoid, lathe, union

rngs = st.integers(0, 999).map(np.random.default_rng)
UNIT_CHAIR = (CHAIR - CHAIR.mean(axis=0)) / np.ptp(CHAIR, axis=0).max()
BALL = ellipsoid((0.5, 0.4, 0.3), sides=24)


def chair(count, rng):
    return UNIT_CHAIR[rng.permutation(max(count, 4096))[:count] % 4096] + rng.normal(
        0, 0.002, (count, 3)
    )


def sample_of(points, triangles=None):
    faces = None if triangles is None else np.array(triangles, np.int32)
    return SampledCloud(Cloud(points, triangles=faces)).sample(1024)


def triangulated(vertices, quads):
    return vertices, quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)


@pytest.mark.parametrize("make", [outlier, clump, scatter, STRAYS["repeated markers"]])
@given(rngs, st.sampled_from([300, 1024, 3000]))
def test_a_small_cloud_has_the_very_same_sample(make, rng, count):
    points = chair(count, rng)
    spoilt = rng.permutation(np.vstack([points, make(points, rng)]))
    assert_array_equal(sample_of(spoilt).points, sample_of(points).points)


@pytest.mark.parametrize("make", STRAYS.values())
@pytest.mark.parametrize("count", [100, 5000, 40_000])
def test_any_cloud_keeps_its_size_in_the_sample(make, count):
    rng = np.random.default_rng(count)
    points = chair(count, rng)
    for _ in range(5):
        sample = sample_of(np.vstack([points, make(points, rng)]))
        assert len(sample.points) >= min(0.98 * count, 1024)
        assert sample.radius == pytest.approx(sample_of(points).radius, rel=0.1)


@given(rngs)
def test_a_sample_says_how_much_it_left_out(rng):
    points = chair(1000, rng)
    assert thin(points, 1024).share == 1
    assert thin(np.vstack([points, twin(points[:500], rng)]), 1024).share == pytest.approx(
        2 / 3, abs=0.1
    )


def test_an_object_in_separate_pieces_is_kept_whole():
    seen = UNIT_CHAIR[(CHAIR[:, 1] < 150) | (CHAIR[:, 1] > 400)]
    assert thin(seen, 1024).share == 1


@pytest.mark.parametrize("precision", [np.float32, np.float64])
@pytest.mark.parametrize("count", [20, 9000])
@pytest.mark.parametrize(
    "marker",
    [[-9999] * 3, [1e30] * 3, [0, 0, 65.535], [np.nan, np.nan, -9999], [[-9999] * 3, [999] * 3]],
    ids=str,
)
def test_a_repeated_marker_is_invalid(marker, count, precision):
    """NaN stands for a coordinate that is measured as usual."""
    rng = np.random.default_rng(0)
    marked = np.resize(marker, (count, 3))
    marked = np.where(np.isnan(marked), chair(count, rng), marked)
    cloud = ValidCloud(Cloud(np.vstack([marked, UNIT_CHAIR]).astype(precision)))
    assert_array_equal(cloud.mask, np.arange(len(cloud.mask)) >= count)
    assert np.abs(cloud.box).max() < 1


@pytest.mark.parametrize(
    "points",
    [
        np.repeat(CHAIR[:200], 10, axis=0),
        np.vstack([CHAIR, np.repeat(CHAIR[[CHAIR[:, 1].argmax()]], 5000, axis=0)]),
        np.vstack([CHAIR * [1, 0, 1], [[0, 9e6, 0]]]) + 1,
        np.vstack([CHAIR * [1, 0, 1], CHAIR * [1, 0, 1] + [0, 2000, 0]]) + 1,
        np.linspace(1, 2, 500)[:, None] * np.ones(3),
        np.take(*triangulated(*box_mesh((0, 0, 0), (2, 2, 2))), axis=0).reshape(-1, 3),
    ],
    ids=["repeats", "padding", "plane and outlier", "two planes", "diagonal", "faces' corners"],
)
def test_ordinary_duplicates_stay_valid(points):
    assert ValidCloud(Cloud(points)).whole


@given(rngs)
def test_a_stray_face_leaves_a_cloud_a_cloud(rng):
    points = chair(300, rng)
    assert_array_equal(
        sample_of(points, [rng.permutation(300)[:3]]).points, sample_of(points).points
    )


@pytest.mark.parametrize("mesh", [(BALL.vertices, BALL.faces), triangulated(*table_mesh())])
@given(rngs)
def test_a_far_speck_or_spike_leaves_a_mesh_its_shape(mesh, rng):
    (vertices, faces), far = mesh, somewhere(rng, 10, 1e6)
    clean = sample_of(vertices, faces)
    speck = far + rng.normal(0, 10 ** rng.uniform(-3, -1), (3, 3))
    specked = sample_of(np.vstack([vertices, speck]), [*faces, len(vertices) + np.arange(3)])
    assert_array_equal(specked.points, clean.points)

    moved = vertices.copy()
    moved[rng.integers(len(vertices))] = far
    spiked = sample_of(moved, faces)
    assert spiked.radius == pytest.approx(clean.radius, rel=0.3) and len(spiked.points) == 1024


@pytest.mark.parametrize(
    "mesh",
    [
        lathe([(0, 0), (0.1, 0), (0, 2)]),
        union(BALL, cylinder(0.05, 9, 4)),
        union(BALL, box((9, 0.5, 20))),
    ],
    ids=["a needle", "a lamp on a pole", "a door and its knob"],
)
def test_a_long_part_with_few_vertices_is_no_spike(mesh):
    sample = sample_of(mesh.vertices, mesh.faces)
    assert_allclose(np.ptp(sample.points[:, 2]) * sample.radius, mesh.size[2], rtol=0.15)
