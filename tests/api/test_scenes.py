"""Scenes through the server: generated frames that no model has seen, and real ones."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation
from support import CHAIR, ROOT, furnished_floor, ply

from pointserve.cli.local import LocalClient
from pointserve.client import Client, ClientError
from pointserve.formats import read_file
from pointserve.settings import Settings

SETTINGS = ["street", "room", "tabletop"]
FRAMES = {s: read_file(ROOT / f"service/pointserve/examples/{s}.laz").points for s in SETTINGS}
POINTS, TRUTH = furnished_floor()


@pytest.fixture(scope="module")
def client(server):
    with Client(server.url) as connected:
        yield connected


def of_kind(answer, kind):
    return [segment for segment in answer["segments"] if segment["kind"] == kind]


def names(answer):
    return np.array([segment["name"] for segment in answer["segments"]])[answer["labels"]]


def main_segment(answer, points):
    return answer["segments"][np.bincount(answer["labels"][points]).argmax()]


@pytest.mark.parametrize("setting", SETTINGS)
def test_simulated_frames_are_labelled_as_they_were_made(client, open3d, setting):
    from pointserve_models.data.simulation.frames import CLASSES, simulate
    from pointserve_models.data.simulation.meshes import Meshes

    right, whole = [], []
    for seed in range(12 if setting == "tabletop" else 4):
        capture = simulate(setting, Meshes(None), np.random.default_rng([77, seed]))
        answer = client.segment(capture.points)
        assert answer["model"] == setting
        truth = np.array(["", *CLASSES[setting]])[capture.labels(CLASSES[setting])]
        right.append((names(answer) == truth).mean())
        for instance in np.flatnonzero(np.bincount(capture.instances)[1:] > 200) + 1:
            own = capture.instances == instance
            said = answer["labels"] == np.bincount(answer["labels"][own]).argmax()
            whole.append((own & said).sum() > 0.7 * (own | said).sum())
    assert np.mean(right) > 0.88 and np.mean(whole) > 0.7


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize(("seed", "unit"), [(0, 1), (1, 1000)])
def test_the_model_the_up_and_the_unit_are_worked_out(client, setting, seed, unit):
    plain, turn = client.segment(FRAMES[setting]), Rotation.random(rng=seed)
    answer = client.segment(turn.apply(FRAMES[setting]) * unit)
    assert (answer["mode"], answer["model"], answer["uncertain"]) == ("scene", setting, False)
    assert answer["scene"]["metres_per_unit"] == 1 / unit
    assert turn.apply(plain["scene"]["up"]) @ answer["scene"]["up"] > np.cos(np.radians(5))
    assert (names(answer) == names(plain)).mean() > 0.9
    assert client.classify(FRAMES[setting])["uncertain"]


@pytest.mark.parametrize("setting", SETTINGS)
def test_the_answer_is_the_same_in_any_order_and_at_map_coordinates(client, setting):
    points = FRAMES[setting].astype(np.float64)
    labels, order = (
        client.segment(points)["labels"],
        np.random.default_rng(0).permutation(len(points)),
    )
    assert_array_equal(client.segment(points[order])["labels"], labels[order])
    assert_array_equal(client.segment(points + np.array([4e5, 5.6e6, 310]))["labels"], labels)


@pytest.mark.parametrize("setting", SETTINGS)
def test_segments_are_in_order_with_class_ids_boxes_and_planes(client, setting):
    points = Rotation.random(rng=3).apply(FRAMES[setting]) * 1000 + 700
    answer = client.segment(points)
    (classes,) = (model["classes"] for model in client.models() if model["name"] == setting)
    *segments, other = answer["segments"]
    assert (other["name"], other["class_id"]) == ("other", None)
    assert segments == sorted(segments, key=lambda s: (s["kind"], -s["points"]))
    for label, segment in enumerate(segments):
        own = points[answer["labels"] == label]
        assert classes[segment["class_id"]] == segment["name"]
        assert (segment["box"] is not None) == (segment["kind"] == "object")
        if box := segment["box"]:
            inside = Rotation.from_quat(box["rotation"]).inv().apply(own - box["centre"])
            assert (np.abs(inside) <= np.add(box["size"], 0.1) / 2).mean() >= (
                0.98 if setting == "tabletop" else 1
            )
            assert (np.ptp(inside, axis=0) >= np.subtract(box["size"], 0.1)).all()
        if plane := segment["plane"]:
            assert_allclose(np.linalg.norm(plane[:3]), 1)
            limit = {"street": 300, "room": 100, "tabletop": 20}[setting]
            assert np.median(np.abs(own @ plane[:3] + plane[3])) < limit
    if setting != "street":
        support = next(s for s in segments if s["name"] == "support")
        assert np.dot(support["plane"][:3], answer["scene"]["up"]) > 0.99


def test_tiles_show_no_seams(monkeypatch):
    street, local = FRAMES["street"], LocalClient(Settings())
    points = np.concatenate([street + np.array([70.0 * i, 0, 0]) for i in range(4)])
    options = {"model": "street", "up": "z", "unit": "m"}
    whole = local.segment(points, **options)
    monkeypatch.setattr("pointserve.tasks.scene_network.MOST_NODES", len(street) // 2)
    tiled = local.segment(points, **options)
    assert (names(tiled) == names(whole)).mean() > 0.999
    assert abs(len(tiled["segments"]) - len(whole["segments"])) <= 2


def test_no_hits_at_the_maximum_range_change_nothing(client):
    rays = np.random.default_rng(0).standard_normal((60_000, 3))
    misses = 150 * rays / np.linalg.norm(rays, axis=1, keepdims=True)
    points = FRAMES["street"].astype(np.float64)
    labels = client.segment(np.concatenate([points, misses]))["labels"]
    assert_array_equal(labels, [*client.segment(points)["labels"], *[-1] * len(misses)])


def test_far_strays_are_other_and_never_support(client):
    strays = [[9e3, 0, -2], [1e30, 0, 0], [0, -400, -2]]
    answer = client.segment(np.concatenate([FRAMES["street"], strays]))
    assert answer["model"] == "street" and names(answer)[-3:].tolist() == ["other"] * 3


@pytest.mark.parametrize("model", [None, "street", "tabletop"])
@pytest.mark.parametrize(
    "points",
    [
        np.ones((1, 3)),
        np.ones((600, 3)),
        np.linspace([0, 0, 0], [1, 2, 3], 5000),
        np.random.default_rng(0).uniform(0, 1e4, (20_000, 3)),
    ],
    ids=["one point", "one point repeated", "a line", "10 km of noise"],
)
def test_what_is_no_scene_gets_no_confident_object(client, points, model):
    answer = client.segment(points, mode="scene", model=model)
    assert len(answer["labels"]) == len(points)
    assert all(s["uncertain"] or s["name"] == "object" for s in of_kind(answer, "object"))


def test_two_chairs_on_a_floor_and_a_classifier_that_names_them(client):
    for options, model in [({}, "room"), ({"model": "shapes"}, "shapes")]:
        answer = client.segment(POINTS, **options)
        assert (answer["model"], answer["scene"]["model"]) == (model, "room")
        assert [s["name"] for s in answer["segments"]] == ["chair", "chair", "support", "other"]
        assert (answer["labels"] == np.array([2, 0, 1])[TRUTH]).mean() > 0.98


@pytest.mark.parametrize(
    ("options", "mode"),
    [
        ({"category": "table"}, "object"),
        ({"model": "parts"}, "object"),
        ({"model": "street"}, "scene"),
    ],
)
def test_options_imply_the_mode(http, options, mode):
    assert http.post("/segment", content=ply(POINTS), params=options).json()["mode"] == mode


def test_given_options_stand_and_bad_ones_are_refused(client):
    answer = client.segment(POINTS / 0.3048, model="room", up="z", unit="ft")
    assert answer["scene"] == {"model": "room", "up": [0, 0, 1], "metres_per_unit": 0.3048}
    assert [s["name"] for s in of_kind(answer, "object")] == ["chair", "chair"]
    for options in [{"unit": "furlong"}, {"unit": -1}, {"model": "room", "category": "chair"}]:
        with pytest.raises(ClientError, match=r"unit|category"):
            client.segment(POINTS, **options)
    with pytest.raises(ClientError, match="cannot classify"):
        client.classify(CHAIR, model="room")


def test_the_mug_on_the_table_is_one_cup(client, shared):
    answer = client.segment(shared / "files/scenes/pcl__table_scene_mug_stereo_textured.pcd")
    near = [s for s in of_kind(answer, "object") if s["centroid"][2] < 1 and s["points"] > 300]
    assert [segment["name"] for segment in near] == ["cup"]


def test_five_people_are_five(client, shared):
    answer = client.segment(shared / "files/scenes/pcl__five_people.pcd")
    assert sum(s["name"] == "person" and not s["uncertain"] for s in answer["segments"]) == 5


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("scenes/patchwork__000000.pcd", "street"),
        ("faults/real-livox.pcd", "street"),
        ("faults/real-room-scan.pcd", "room"),
        ("faults/frame-as-object.pcd", "room"),
    ],
)
def test_other_sensors_frames_are_scenes_with_z_up(client, shared, name, model):
    answer = client.segment(shared / "files" / name)
    assert answer["model"] == model and answer["scene"]["up"][2] > 0.98
    assert "support" in names(answer) and client.classify(shared / "files" / name)["uncertain"]


@pytest.mark.parametrize("name", ["sparse-objects-lost", "far-plane", "thin-object"])
def test_sparse_and_thin_things_are_objects(client, shared, name):
    answer = client.segment(shared / f"files/faults/{name}.pcd")
    truth = np.load(shared / f"files/faults/{name}.truth.npy").ravel()
    assert {main_segment(answer, truth == i)["kind"] for i in np.unique(truth[truth > 0])} == {
        "object"
    }


def test_a_room_has_a_floor_and_four_walls(client, shared):
    surfaces = of_kind(client.segment(shared / "files/faults/wrong-surfaces.pcd"), "surface")
    assert sorted(s["name"] for s in surfaces if not s["uncertain"]) == ["support", *["wall"] * 4]
