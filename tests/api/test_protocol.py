"""Refusals, output formats, headers and the other routes."""

import io
import json
import shutil
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from support import CHAIR, pcd, ply, table_mesh, wait_until

from pointserve.formats import read_cloud

GOOD = ply(CHAIR)
ORGANIZED = np.where(np.arange(4096)[:, None] % 9, CHAIR, np.nan).astype(np.float32)


def assert_problem(response, status, cause):
    assert response.headers["Content-Type"] == "application/problem+json"
    assert (response.status_code, response.json()["status"]) == (status, status), response.text
    assert cause in response.json()["detail"]


@pytest.mark.parametrize("route", ["/classify", "/segment"])
@pytest.mark.parametrize(
    ("data", "status", "cause"),
    [
        (b"", 400, "empty"),
        (ply(CHAIR[:200])[: -75 * 24], 400, "declares 200 points, holds 125"),
        (GOOD.replace(b"4096", b"4096000000"), 400, "declares 4096000000 points, holds 4096"),
        (b"<html>", 415, "neither PLY nor PCD"),
        (ply(CHAIR[:0]), 422, "empty"),
        (ply(CHAIR * np.nan), 422, "none of the 4096 points is valid"),
        (ply(np.tile(CHAIR[:15], (9, 1))), 422, "only 15 distinct points"),
    ],
    ids=range(7),
)
def test_bad_uploads_are_refused_with_their_cause(http, route, data, status, cause):
    assert_problem(http.post(route, content=data), status, cause)
    assert_problem(http.post(route, files={"file": data}), status, cause)


@pytest.mark.parametrize(
    ("target", "status", "cause"),
    [
        ("/classify?model=../x", 404, "no model '../x'"),
        ("/classify?model=parts", 422, "cannot classify"),
        ("/classify?topk=3", 422, "unknown option 'topk'"),
        ("/classify?top_k=0", 422, "top_k"),
        ("/classify?up=0,0,0", 422, "neither an axis"),
        ("/classify?up=nan,1,1", 422, "neither an axis"),
        ("/classify?up=z&up=y", 422, "given twice"),
        ("/segment?category=sofa", 422, "no category 'sofa': use one of airplane"),
        ("/segment?mode=scene&category=chair", 422, "not a scene"),
        ("/segment?mode=object&model=shapes", 422, "cannot segment"),
        ("/segment?format=xml", 422, "'json', 'npy', 'ply', 'pcd'"),
        ("/nowhere", 404, "Not Found"),
    ],
)
def test_bad_options_are_refused_by_name(http, target, status, cause):
    assert_problem(http.post(target, content=GOOD), status, cause)


def test_bad_forms_are_refused(http):
    assert_problem(http.post("/classify", files={"cloud": GOOD}), 422, "in the field 'file'")
    assert_problem(http.post("/classify", files=[("file", GOOD)] * 2), 422, "one cloud")
    assert_problem(http.post("/classify", files={"up": (None, "z")}), 422, "no field 'file'")
    for boundary in ("", "; boundary=x"):
        headers = {"Content-Type": f"multipart/form-data{boundary}"}
        assert_problem(http.post("/classify", content=b"--x\r\n", headers=headers), 400, "broken")


@given(st.dictionaries(st.sampled_from(["model", "up", "category", "mode", "é"]), st.text()))
def test_no_option_value_gives_a_server_error(http, options):
    assert http.post("/segment", content=GOOD, params=options).status_code in (200, 404, 422)


def test_npy_holds_the_labels_and_then_the_summary(http):
    expected = http.post("/segment", content=pcd(ORGANIZED)).json()
    body = io.BytesIO(http.post("/segment?format=npy", content=pcd(ORGANIZED)).content)
    labels, summary = np.load(body), json.loads(np.load(body).item())
    assert labels.dtype == np.int8
    assert {**summary, "labels": labels.tolist()} == expected


@pytest.mark.parametrize("output", ["ply", "pcd"])
@pytest.mark.parametrize("points", [ORGANIZED, ORGANIZED + np.array([5e5, 5.4e6, 300.001])])
def test_files_keep_the_coordinates_and_the_organized_shape(http, output, points):
    data = pcd(points, height=64)
    written = http.post("/segment", content=data, params={"format": output}).content
    cloud = read_cloud(written, fields=["label"])
    assert (cloud.format, cloud.height, cloud.points.dtype) == (output, 64, points.dtype)
    assert_array_equal(cloud.points, points)
    labels = http.post("/segment", content=data).json()["labels"]
    assert_array_equal(cloud.fields["label"].astype(np.int32), labels)


def test_a_mesh_keeps_its_faces_in_ply(http):
    data = ply(table_mesh()[0], faces=table_mesh()[1])
    written = http.post("/segment?format=ply", content=data).content
    assert_array_equal(read_cloud(written).triangles, read_cloud(data).triangles)


@pytest.mark.parametrize(("output", "other"), [("ply", "pcd"), ("pcd", "ply")])
def test_open3d_and_pcl_open_the_files(http, open3d, tmp_path, output, other):
    path, converted = tmp_path / f"out.{output}", tmp_path / f"converted.{other}"
    response = http.post("/segment", content=pcd(ORGANIZED, height=64), params={"format": output})
    path.write_bytes(response.content)
    cloud = open3d.io.read_point_cloud(path)
    assert_array_equal(cloud.points, ORGANIZED)
    assert len(np.unique(cloud.colors, axis=0)) == 4
    if not (tool := shutil.which(f"pcl_{output}2{other}")):
        pytest.skip("PCL's tools are not installed")
    subprocess.run([tool, path, converted], check=True, capture_output=True)
    ours, theirs = (read_cloud(p.read_bytes(), fields=["label"]) for p in (path, converted))
    assert_array_equal(theirs.points, ORGANIZED)
    assert_array_equal(theirs.fields["label"], ours.fields["label"])


@pytest.mark.parametrize(
    ("accept", "chosen"),
    [
        ("application/x-npy", "application/x-npy"),
        ("application/x-ply;q=0.2, application/x-pcd;q=0.15", "application/x-ply"),
        ("application/x-ply;q=0, */*", "application/json"),
    ],
)
def test_accept_chooses_the_format(http, accept, chosen):
    response = http.post("/segment", content=GOOD, headers={"Accept": accept})
    assert response.headers["Content-Type"] == chosen


def test_a_request_id_is_echoed_and_logged_as_text(http, server):
    response = http.get("/a%0Ab", headers={"X-Request-ID": "frame 17"})
    assert response.headers["X-Request-ID"] == "frame 17"
    wait_until(lambda: "id='frame 17'" in server.log())
    assert r"GET '/a\nb' 404" in server.log()
    assert len(http.get("/healthz").headers["X-Request-ID"]) == 16


def test_models_lists_the_defaults_with_their_terms(http):
    models = {model["name"]: model for model in http.get("/models").json()["models"]}
    assert (models["shapes"]["task"], len(models["shapes"]["classes"])) == ("classify", 40)
    assert models["parts"]["parts"]["mug"] == ["handle", "body"]
    for model in models.values():
        assert model["provider"].endswith("ExecutionProvider")
        assert "Research only" in model["provenance"]["terms"]


@pytest.mark.parametrize("route", ["/classify", "/segment"])
def test_openapi_examples_have_the_real_answers_fields(http, route):
    operation = http.get("/openapi.json").json()["paths"][route]["post"]
    example = operation["responses"]["200"]["content"]["application/json"]["example"]
    answer = http.post(route, content=GOOD).json()
    # FastAPI leaves nulls out of its schema, examples included.
    assert example.keys() == {key for key, value in answer.items() if value is not None}
    assert {"model", "up"} < {parameter["name"] for parameter in operation["parameters"]}


def test_no_cors_by_default(http):
    headers = http.get("/models", headers={"Origin": "http://other.test"}).headers
    assert "Access-Control-Allow-Origin" not in headers
