import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation
from support import CHAIR

from pointserve.geometry import moments, pose
from pointserve.geometry.neighbours import nearest
from pointserve.geometry.normals import keypoint_response
from pointserve.geometry.slabs import cut_into_slabs, within
from pointserve.geometry.thinning import thin

SAMPLE = thin(CHAIR, 1024).points
RADII = np.array([0.15, 0.3], np.float32)
rotations = st.integers(0, 999).map(lambda seed: Rotation.random(rng=seed).as_matrix())


def turned(rotation):
    points = np.ascontiguousarray(SAMPLE @ rotation.T, np.float32)
    return points, moments.local_moments(points, points[:200], RADII)


def test_local_moments():
    local = moments.local_moments(SAMPLE, SAMPLE[:20], RADII)
    for r, c in np.ndindex(2, 20):
        offsets = (SAMPLE - SAMPLE[c]) / RADII[r]
        weights = np.maximum(1 - (offsets**2).sum(axis=1), 0)
        covariance = np.cov(offsets.T, aweights=weights, bias=True)
        assert local.mass[r, c] == pytest.approx(weights.mean() / RADII[r] ** 2, rel=1e-4)
        assert_allclose(local.mean[r, c], np.average(offsets, 0, weights), atol=1e-4)
        assert_allclose(local.shape[r, c], covariance / (covariance.trace() + 0.01), atol=1e-4)


@given(rotations)
def test_principal_frame(rotation):
    points, _ = turned(rotation)
    axes = np.linalg.eigh(points.T @ points)[1].T[::-1]
    axes = axes * np.sign(((points @ axes.T) ** 3).sum(axis=0))[:, None]
    assert_allclose(pose.principal_frame(points), axes, atol=1e-3)


@given(rotations)
def test_surface_and_upright_frames_follow_the_seat_and_legs(rotation):
    points, local = turned(rotation)
    surface = pose.surface_frame(points, local.shape[1], pose.principal_frame(points))
    upright = pose.upright_frame(points, local.shape[1], rotation[:, 1].copy())
    assert_allclose(np.abs(surface @ rotation), [[0, 1, 0], [0, 0, 1], [1, 0, 0]], atol=0.12)
    assert_allclose(np.abs(upright @ rotation), [[0, 0, 1], [1, 0, 0], [0, 1, 0]], atol=0.05)


@given(rotations)
def test_features_do_not_depend_on_the_rotation(rotation):
    def features(rotation):
        points, local = turned(rotation)
        posed = moments.posed_features(local, pose.principal_frame(points))
        return np.hstack([posed, moments.invariant_features(local, points[:200])])

    assert_allclose(features(rotation), features(np.eye(3)), atol=2e-3)


@pytest.mark.parametrize("up", [*np.eye(3), *-np.eye(3), np.array([0.6, 0, -0.8])])
def test_turning_upright_is_a_rotation(up):
    frame = pose.turn_upright(up)
    assert_allclose(frame @ up, [0, 0, 1], atol=1e-6)
    assert_allclose(np.cross(frame[0], frame[1]), frame[2], atol=1e-6)


def test_keypoint_response_marks_a_crease():
    x, y = np.random.default_rng(0).uniform(-1, 1, (2, 2000))
    roof = np.column_stack([x, y, np.abs(x)]).astype(np.float32)
    response = keypoint_response(roof, nearest(roof, roof, 8))
    assert response[np.abs(x) > 0.3].max() < 1e-4
    assert response[np.abs(x) < 0.03].mean() > 0.03


@given(st.integers(0, 999), st.sampled_from([1e-3, 0.1, 5]))
def test_a_run_of_slabs_holds_every_point_within_the_radius(seed, radius):
    points = np.random.default_rng(seed).standard_cauchy((200, 3)).astype(np.float32)
    slabs = cut_into_slabs(points)
    for centre in points[:20]:
        first, count = within(slabs, centre[slabs.axis], radius)
        near = points[np.linalg.norm(points - centre, axis=1) < radius]
        assert first + count <= slabs.axes.shape[1]
        assert set(map(tuple, near)) <= set(map(tuple, slabs.axes.T[first : first + count]))


def test_keypoint_response_is_how_much_the_neighbours_normals_differ():
    near = nearest(SAMPLE, SAMPLE, 8)
    patches = SAMPLE[near].astype(float)
    patches -= patches.mean(axis=1, keepdims=True)
    normals = np.linalg.eigh(patches.mT @ patches)[1][:, :, 0]
    expected = 1 - np.abs(normals[near] @ normals[:, :, None]).mean(axis=(1, 2))
    assert_allclose(keypoint_response(SAMPLE, near), expected, atol=1e-4)


@pytest.mark.parametrize("kept", [(1, 1, 0), (1, 0, 0), (0, 0, 0)])
def test_a_plane_a_line_or_a_point_has_no_keypoints(kept):
    points = np.random.default_rng(0).random((300, 3), np.float32) * np.float32(kept)
    assert_allclose(keypoint_response(points, nearest(points, points, 8)), 0, atol=1e-4)
