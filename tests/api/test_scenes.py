import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation
from support import furnished_floor, ply

from pointserve.client import Client
from pointserve.formats import read_cloud

POINTS, TRUTH = furnished_floor()


@pytest.fixture(scope="module")
def client(server):
    with Client(server.url) as connected:
        yield connected


def of_kind(answer, kind):
    return [segment for segment in answer["segments"] if segment["kind"] == kind]


@pytest.mark.parametrize(("seed", "unit"), [(0, 1), (1, 1000), (2, 0.01)])
def test_a_frame_is_split_and_named_at_any_tilt_in_any_unit(client, seed, unit):
    points = Rotation.random(rng=seed).apply(POINTS) * unit
    answer = client.segment(points)
    assert (answer["mode"], answer["model"], answer["category"]) == ("scene", "shapes", None)
    names = [segment["name"] for segment in answer["segments"]]
    assert names == ["chair", "chair", "support", "other"]
    assert (answer["labels"] == np.array([2, 0, 1])[TRUTH]).mean() > 0.99
    assert_allclose(answer["segments"][0]["centroid"], points[answer["labels"] == 0].mean(axis=0))


def test_a_frame_gets_the_same_labels_in_any_order(client):
    order = np.random.default_rng(0).permutation(len(POINTS))
    assert_array_equal(
        client.segment(POINTS[order])["labels"], client.segment(POINTS)["labels"][order]
    )


@pytest.mark.parametrize(
    ("options", "mode"),
    [
        ({"category": "table"}, "object"),
        ({"model": "parts"}, "object"),
        ({"model": "shapes"}, "scene"),
    ],
)
def test_options_imply_the_mode(http, options, mode):
    assert http.post("/segment", content=ply(POINTS), params=options).json()["mode"] == mode


def test_the_mug_on_the_table_is_one_cup(client, shared):
    answer = client.segment(shared / "files/scenes/pcl__table_scene_mug_stereo_textured.pcd")
    near = [s for s in of_kind(answer, "object") if s["centroid"][2] < 1]
    assert [segment["name"] for segment in near] == ["cup"]
    assert of_kind(answer, "surface")[0]["name"] == "support"


def test_five_people_are_five_objects(client, shared):
    answer = client.segment(shared / "files/scenes/pcl__five_people.pcd")
    sizes = [
        np.subtract(s["max"], s["min"]) for s in of_kind(answer, "object") if s["points"] > 12_000
    ]
    assert sum(1.5 < height < 2.1 and width < 0.9 for width, height, _ in sizes) == 5


def test_a_lidar_sweeps_ground_is_a_surface(client, shared):
    answer = client.segment(shared / "files/scenes/patchwork__000000.pcd")
    ground = of_kind(answer, "surface")[0]
    assert ground["name"] == "support" and ground["points"] > 50_000
    assert all(s["max"][2] > ground["centroid"][2] for s in of_kind(answer, "object")[:10])


@pytest.mark.parametrize(
    "name",
    [
        "scenes/pcl__five_people.pcd",
        "scenes/pcl__table_scene_mug_stereo_textured.pcd",
        "scenes/patchwork__000000.pcd",
        "formats/smallgicp__source.ply",
    ],
)
def test_a_frame_is_a_scene_when_unorganized_and_at_any_rotation(client, shared, name):
    points = read_cloud((shared / "files" / name).read_bytes()).points
    for turn in [np.eye(3), *Rotation.random(3, rng=20).as_matrix()]:
        assert client.segment(points @ turn)["mode"] == "scene"


def test_whole_frames_are_not_classified_with_confidence(client, shared):
    frames = sorted((shared / "files/scenes").glob("*.pcd"))
    assert [client.classify(frame)["uncertain"] for frame in frames] == [True] * 3


def test_objects_are_told_from_the_table_in_real_frames(client, shared):
    with np.load(shared / "data/mosd/train.npz") as frames:
        clouds, instances = frames["xyz"].transpose(0, 2, 1) * frames["scale"], frames["instances"]
    ious = []
    for points, true in zip(clouds, instances > 0, strict=True):
        answer = client.segment(points)
        assert answer["mode"] == "scene"
        said = np.array([s["kind"] != "surface" for s in answer["segments"]])[answer["labels"]]
        ious.append((said & true).sum() / (said | true).sum())
    assert np.mean(ious) >= 0.97
