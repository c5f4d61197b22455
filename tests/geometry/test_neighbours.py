import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from pointserve.geometry.carry import UNSET, carry_labels
from pointserve.geometry.neighbours import (
    ball_query,
    farthest_points,
    inverse_distance_weights,
    nearest,
)
from pointserve.geometry.thinning import Sample


@st.composite
def clouds(draw, largest=300):
    """On a coarse lattice, so that ties are common and float32 is exact."""
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    return (rng.integers(-16, 17, (draw(st.integers(1, largest)), 3)) / 16).astype(np.float32)


def squared(queries, points):
    return ((queries[:, None] - points) ** 2).sum(axis=2)


@given(clouds(), st.integers(1, 64))
def test_farthest_points(points, count):
    picks = [0]
    while len(picks) < count:
        picks.append(squared(points[picks], points).min(axis=0).argmax())
    assert_array_equal(farthest_points(points, count), picks)


@given(clouds(), clouds(20), st.sampled_from([0.125, 0.5, 4]), st.integers(1, 40))
def test_ball_query(points, centres, radius, size):
    balls = ball_query(points, centres, radius, size)
    for ball, distances in zip(balls, squared(centres, points), strict=True):
        inside = np.flatnonzero(distances <= radius**2).tolist() or [distances.argmin()]
        assert ball.tolist() == (inside + inside[:1] * size)[:size]


@given(clouds(), clouds(20), st.integers(1, 12))
def test_nearest(points, queries, size):
    order = squared(queries, points).argsort(axis=1, kind="stable")
    expected = np.hstack([order, order[:, :1].repeat(size, axis=1)])[:, :size]
    assert_array_equal(nearest(points, queries, size), expected)


@given(clouds(), clouds(20))
def test_inverse_distance_weights(points, queries):
    three = nearest(points, queries, 3)
    weights = 1 / (np.take_along_axis(squared(queries, points), three, axis=1) + 1e-8)
    expected = weights / weights.sum(axis=1, keepdims=True)
    assert_allclose(inverse_distance_weights(points, queries, three), expected, rtol=1e-5)


@given(clouds(), clouds(6000), st.sampled_from([0.25, 1, 2]), st.integers(1, 5))
def test_labels_are_carried_from_the_nearest_sampled_point(sample, points, scale, kinds):
    points = points * np.float32(scale)
    labels = ((sample[:, 0] + 1) * kinds / 2).astype(np.int32)
    carried = np.full(len(points), UNSET, np.int32)
    carried[0] = 99
    carry_labels(
        Sample(sample, labels, np.full(3, 4.0), 2.0, 1.0),
        labels,
        2.0 * points.astype(float) + 4,
        carried,
    )
    assert_array_equal(carried, [99, *labels[squared(points[1:], sample).argmin(axis=1)]])
