"""The right answers, through a running server."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import clouds_of, meshes_of, triangles_of
from scipy.spatial.transform import Rotation
from support import CHAIR, CHAIR_FILE, PCD_ENCODINGS, pcd, ply, table_mesh

from pointserve.formats import ALL_FIELDS, read_cloud
from pointserve_models.data.simulation import non_objects

RNG = np.random.default_rng(0)


def ask(http, route, data, **options):
    response = http.post(route, content=data, params=options)
    assert response.status_code == 200, response.text
    return response.json()


def labels_of(http, points):
    return np.array(ask(http, "/segment", ply(points))["labels"])


def test_classify_the_example_as_a_form(http):
    response = http.post("/classify", files={"file": CHAIR_FILE.read_bytes()}, data={"top_k": 3})
    answer = response.json()
    assert (answer["label"], answer["uncertain"], answer["model"]) == ("chair", False, "shapes")
    assert answer["top"][0] == {"label": "chair", "score": answer["score"]}
    scores = [guess["score"] for guess in answer["top"]]
    assert scores == sorted(scores, reverse=True) and len(scores) == 3
    counts = {"format": "ply", "points": 4096, "valid": 4096, "width": 4096, "height": 1}
    assert answer["input"] == {**counts, "min": list(CHAIR.min(0)), "max": list(CHAIR.max(0))}
    assert "network;dur=" in response.headers["Server-Timing"]


@pytest.mark.parametrize("options", [{}, {"up": "y", "category": "Chair"}])
def test_the_chairs_parts_are_where_they_were_built(http, options):
    answer = ask(http, "/segment", ply(CHAIR), **options)
    assert (answer["mode"], answer["category"], answer["uncertain"]) == ("object", "chair", False)
    assert [segment["name"] for segment in answer["segments"]] == ["back", "seat", "leg", "arm"]
    labels = np.array(answer["labels"])
    assert (labels == np.select([CHAIR[:, 1] > 468, CHAIR[:, 1] > 432], [0, 1], 2)).mean() > 0.93
    back, *_, arm = answer["segments"]
    own = CHAIR[labels == 0]
    assert back["points"] == len(own)
    assert_allclose(
        [back["centroid"], back["min"], back["max"]], [own.mean(0), own.min(0), own.max(0)]
    )
    assert (arm["points"], arm["centroid"]) == (0, None)


@pytest.mark.parametrize("seed", range(5))
def test_any_rotation_with_or_without_up(http, seed):
    turn = Rotation.random(rng=seed)
    data, up = ply(turn.apply(CHAIR)), ",".join(map(str, turn.apply([0, 2, 0])))
    assert ask(http, "/classify", data)["label"] == "chair"
    assert ask(http, "/classify", data, up=up)["label"] == "chair"


def test_every_spelling_of_up_means_the_same(http):
    spellings = ["y", "+y", "%2BY", "0,3,0"]
    assert len({http.post(f"/classify?up={up}", content=ply(CHAIR)).text for up in spellings}) == 1


def test_labels_are_the_same_on_every_run_in_any_order_and_format(http):
    expected = labels_of(http, CHAIR)
    for order in (np.arange(4096), RNG.permutation(4096), CHAIR[:, 0].argsort()):
        assert_array_equal(labels_of(http, CHAIR[order]), expected[order])
    for encoding in PCD_ENCODINGS:
        assert_array_equal(ask(http, "/segment", pcd(CHAIR, encoding))["labels"], expected)


def test_every_format_gets_the_same_answer(http):
    expected = labels_of(http, CHAIR)
    for data in clouds_of(CHAIR).values():
        assert (ask(http, "/segment", data)["labels"] == expected).mean() > 0.99
    vertices, quads = table_mesh()
    for data in meshes_of(vertices, triangles_of(quads)).values():
        assert ask(http, "/classify", data)["label"] == "table"
    assert ask(http, "/classify", CHAIR.astype("<f4").tobytes(), columns=3)["label"] == "chair"


@pytest.mark.parametrize("output", ["ply", "pcd", "las", "laz"])
def test_a_written_cloud_keeps_its_fields_and_gains_the_labels(http, output):
    data = ply(CHAIR, ring=range(4096), label=np.ones(4096))
    written = http.post("/segment", content=data, params={"format": output}).content
    cloud = read_cloud(written, fields=ALL_FIELDS)
    assert cloud.format == output
    assert_allclose(cloud.points, CHAIR, atol=1e-9)
    assert_array_equal(cloud.fields["label"], labels_of(http, CHAIR))
    assert_array_equal(
        [cloud.fields["ring"], cloud.fields["input_label"]], [range(4096), [1] * 4096]
    )


@pytest.mark.parametrize(
    "moved", [CHAIR.astype(np.float32) / 1000, CHAIR / 1000 + [5e5, 5.4e6, 300], CHAIR * 1e-12]
)
def test_labels_survive_other_units_and_map_coordinates(http, moved):
    assert (labels_of(http, moved) == labels_of(http, CHAIR)).mean() >= 0.97


def test_invalid_points_get_minus_one_and_change_nothing_else(http):
    junk = np.tile([[np.nan] * 3, [1, np.inf, 2], [0, 0, 0], [3, 4, -np.inf]], (500, 1))
    order = RNG.permutation(4096 + 2000)
    expected = np.concatenate([labels_of(http, CHAIR), np.full(2000, -1)])
    assert_array_equal(labels_of(http, np.concatenate([CHAIR, junk])[order]), expected[order])


def test_far_outliers_change_neither_class_nor_parts(http):
    noisy = np.concatenate([CHAIR, RNG.normal(0, 20_000, (15, 3))])
    assert ask(http, "/classify", ply(noisy))["label"] == "chair"
    assert (labels_of(http, noisy)[:4096] == labels_of(http, CHAIR)).mean() > 0.95


@pytest.mark.parametrize(
    "points",
    [
        CHAIR * [1, 0, 1],
        CHAIR * [0, 1, 0] + 1,
        CHAIR[:50],
        CHAIR[:16],
        np.repeat(CHAIR[:40], 2000, axis=0),
        np.concatenate([CHAIR, np.repeat(CHAIR[:1], 300_000, axis=0)]),
        CHAIR * 1e34,
    ],
    ids=["flat", "line", "50", "16", "duplicated", "one point mostly", "vast"],
)
@pytest.mark.parametrize("mode", ["auto", "scene"])
def test_degenerate_clouds_get_an_answer(http, points, mode):
    assert 0 <= ask(http, "/classify", ply(points))["score"] <= 1
    answer = ask(http, "/segment", ply(points), mode=mode)
    assert min(answer["labels"]) >= 0
    assert sum(segment["points"] for segment in answer["segments"]) == len(points)


def test_a_mesh_is_judged_by_its_surface_and_labelled_by_vertex(http):
    vertices, faces = table_mesh()
    data = ply(np.concatenate([vertices, [[np.nan] * 3]]), faces=[*faces, [0, 1, 40]])
    assert ask(http, "/classify", data)["label"] == "table"
    answer = ask(http, "/segment", data)
    names = np.array([segment["name"] for segment in answer["segments"]])[answer["labels"][:40]]
    assert set(names[:8]) == {"top"}
    assert set(names[vertices[:, 2] < 0.1]) == {"leg"}
    assert answer["labels"][40] == -1


@pytest.mark.parametrize("route", ["/classify", "/segment?mode=object"])
@pytest.mark.parametrize("make", [non_objects.noise_ball, non_objects.bare_plane])
def test_non_objects_are_uncertain(http, route, make):
    rng = np.random.default_rng(5)
    answers = [http.post(route, content=ply(make(rng))).json() for _ in range(20)]
    assert sum(answer["uncertain"] for answer in answers) >= 18


def test_real_objects(http, shared):
    folder, wrong = shared / "files" / "objects", {False: [], True: []}
    for entry in json.loads((folder / "expected.json").read_text()):
        data = (folder / entry["file"]).read_bytes()
        assert ask(http, "/segment", data)["mode"] == "object", entry["file"]
        for with_up in wrong if entry["clear"] and entry["label"] else ():
            label = ask(http, "/classify", data, **{"up": entry["up"]} if with_up else {})["label"]
            if label not in [entry["label"], *entry["also_right"]]:
                wrong[with_up].append(entry["file"])
    assert len(wrong[True]) <= len(wrong[False]) <= 1, wrong
