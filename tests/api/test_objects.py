"""The shipped objects' models among strays, on things that they do not know, and on real scans."""

import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from strays import STRAYS
from support import CHAIR, ROOT, ply

from pointserve.tasks.agreement import agree
from pointserve_models.data.cutouts import cut_out
from pointserve_models.data.frames.files import read_labelled
from pointserve_models.data.simulation import non_objects


def ask(http, route, points):
    response = http.post(route, content=ply(points))
    assert response.status_code == 200, response.text
    return response.json()


def packed(path, count=None):
    """Shapes 1 wide, with their points shuffled, and their classes."""
    rng = np.random.default_rng(0)
    with np.load(path) as stored:
        xyz, names = stored["xyz"], stored["classes"][stored["labels"]]
    for index in rng.permutation(len(xyz))[:count]:
        points = rng.permutation(xyz[index].T).astype(float)
        yield (points - points.mean(axis=0)) / np.ptp(points, axis=0).max(), names[index]


@pytest.mark.parametrize("size", [300, 1024])
def test_test_shapes_keep_their_label_among_strays(http, shared, size):
    rng, kept = np.random.default_rng(size), []
    for points, _ in packed(shared / "data/modelnet40/test.npz", 35):
        clean = points[:size]
        clouds = [clean, *(np.vstack([clean, make(clean, rng)]) for make in STRAYS.values())]
        label, *others = (ask(http, "/classify", cloud)["label"] for cloud in clouds)
        kept.append([other == label for other in others])
    assert np.mean(kept, axis=0).min() >= 0.97


@pytest.mark.parametrize(
    "name", ["mesh-far-speck", "mesh-spike", "sparse-one-outlier", "cloud-one-face", "sentinel"]
)
def test_files_with_strays_are_still_a_chair(http, shared, name):
    data = (shared / "files" / "faults" / f"{name}.ply").read_bytes()
    named, parts = (http.post(route, content=data).json() for route in ("/classify", "/segment"))
    assert named["label"] == parts["category"] == "chair"
    assert not (named["uncertain"] or parts["uncertain"])


def test_markers_get_minus_one_and_change_nothing_else(http):
    labels = ask(http, "/segment", np.vstack([np.full((999, 3), -9999), CHAIR]))["labels"]
    assert_array_equal(labels, [-1] * 999 + ask(http, "/segment", CHAIR)["labels"])


@pytest.mark.parametrize("route", ["/classify", "/segment?mode=object"])
def test_of_two_objects_far_apart_one_is_named_in_doubt(http, route):
    answer = ask(http, route, np.vstack([CHAIR, CHAIR[:3000] + 1e7]))
    assert answer["uncertain"] and "chair" in (answer.get("label"), answer.get("category"))


@pytest.mark.parametrize("route", ["/classify", "/segment"])
def test_a_line_is_none_of_the_classes(http, route):
    rng = np.random.default_rng(3)
    straight = np.linspace(1, 2, 200)[:, None] * [1, 2, 3]
    lines = [straight, *(non_objects.line(rng)[:400] for _ in range(10))]
    assert all(ask(http, route, line)["uncertain"] for line in lines)


def test_shapes_of_classes_that_training_never_saw_are_mostly_flagged(http, shared):
    recipe = json.loads((ROOT / "models/checkpoints/shapes/recipe.json").read_text())
    (taught,) = (s["classes"] for s in recipe["supplements"] if s.get("folder") == "other-shapes")
    shapes = packed(shared / "data/other-shapes/train.npz", 400)
    unseen = [points for points, name in shapes if name not in taught["none of these"]]
    assert np.mean([ask(http, "/classify", points)["uncertain"] for points in unseen]) > 0.75


def test_chairs_cut_from_real_rooms_are_named(http, shared):
    rooms = read_labelled(shared / "data/room/s3dis/test")
    chairs = [points for room in rooms for _, points in cut_out(room, ["chair"])]
    assert np.mean([ask(http, "/classify", points)["label"] == "chair" for points in chairs]) > 0.85


@pytest.mark.parametrize("name", ["tinyply_sofa", "scan_bowl", "aws_bed"])
def test_an_object_with_no_known_parts_is_named_and_its_parts_doubted(http, shared, name):
    data = (shared / f"files/objects/{name}.ply").read_bytes()
    named, parts = (http.post(route, content=data).json() for route in ("/classify", "/segment"))
    assert name.endswith(named["label"]) and not named["uncertain"]
    assert parts["uncertain"] and all(segment["uncertain"] for segment in parts["segments"])


def test_the_two_routes_do_not_confidently_disagree(http, shared):
    clashes = []
    for points, _ in packed(shared / "data/modelnet40/test.npz", 200):
        named, parts = ask(http, "/classify", points), ask(http, "/segment", points)
        if not (
            named["uncertain"] or parts["uncertain"] or agree(named["label"], parts["category"])
        ):
            clashes.append((named["label"], parts["category"]))
    assert len(clashes) <= 2, clashes
