"""What the server sends the page, without a browser."""

import io
import json

import multipart
import numpy as np
import pytest
import trimesh
from support import CHAIR, ply, table_mesh

from pointserve.api import drawing
from pointserve.formats import Cloud, read_cloud
from pointserve.geometry.mesh import sample_surface


def view_of(http, content, **options):
    reply = http.post("/page/view", content=content, params=options).raise_for_status()
    boundary = multipart.parse_options_header(reply.headers["content-type"])[1]["boundary"]
    parts = multipart.MultipartParser(io.BytesIO(reply.content), boundary, spool_limit=2**26)
    return {part.filename or part.name: part.raw for part in parts}


def test_each_valid_point_is_drawn_in_its_place_with_the_label_that_the_api_gives(http):
    points = np.vstack([CHAIR / 1000 + [5e5, 5e6, 0], [[np.nan] * 3]])
    parts, answer = view_of(http, ply(points)), http.post("/segment", content=ply(points)).json()
    assert json.loads(parts["json"]) == answer
    view = json.loads(parts["view"])
    drawn = np.frombuffer(parts["positions"], "<f4").reshape(-1, 3).astype(float)
    rows = np.c_[drawn * view["radius"] + view["centre"], np.frombuffer(parts["labels"], "<u4")]
    expected = np.c_[points, answer["labels"]][:-1]
    assert sorted(rows.round(4).tolist()) == sorted(expected.round(4).tolist())


def test_the_ready_download_is_the_apis_own_with_every_field(http):
    content = ply(CHAIR, intensity=np.arange(len(CHAIR)))
    assert (
        view_of(http, content)["ply"] == http.post("/segment?format=ply", content=content).content
    )


@pytest.mark.parametrize("suffix", ["stl", "glb", "obj"])
def test_meshes_of_other_formats_are_drawn_with_their_faces(http, suffix):
    content = trimesh.Trimesh(*table_mesh()).export(file_type=suffix)
    parts = view_of(http, content, filename=f"table.{suffix}")
    assert len(parts["triangles"]) >= 60 * 12
    assert json.loads(parts["view"])["loose"] == 0
    assert len(read_cloud(parts["ply"]).triangles) == 60


def test_a_sofa_is_a_sofa_on_the_page_and_in_each_download(http, shared):
    content = (shared / "files/objects/tinyply_sofa.ply").read_bytes()
    parts = view_of(http, content)
    for answer in (json.loads(parts["view"])["answer"], json.loads(parts["json"])):
        assert (answer["category"], answer["model"]) == ("sofa", "shapes")
        assert [segment["name"] for segment in answer["segments"]] == ["sofa"]
    assert b"sofa" in parts["ply"][:1000]
    assert b"sofa" in http.post("/page/download?format=pcd", content=content).content[:1000]


@pytest.mark.parametrize("mode", ["auto", "object"])
def test_a_chosen_classifier_names_the_object(http, mode):
    view = json.loads(view_of(http, ply(CHAIR), model="pointnet", up="y", mode=mode)["view"])
    assert view["naming"]["model"] == "pointnet"
    assert view["ups"][0] == [0, 1, 0]
    assert len(view["ups"]) == 6


def test_split_faces_keep_the_surface_and_the_answers_own_labels():
    corners, quads = table_mesh()
    triangles = np.vstack([quads[:, :3], quads[:, [0, 2, 3]]]).astype(np.int32)
    drawn = drawing.Drawing.of(Cloud(corners, triangles=triangles), np.zeros(40, np.int32))
    drawn.split_faces(0.9, lambda finer: np.ones(len(finer.points), np.int32))
    assert np.array_equal(drawn.points[drawn.labels == 0], corners)
    assert 1000 < len(drawn.triangles) <= 30_000
    before = sample_surface(corners, triangles, 50_000)[0]
    after = sample_surface(drawn.points, drawn.triangles, 50_000)[0]
    assert np.allclose(np.cov(before.T), np.cov(after.T), atol=0.003)


def test_a_huge_cloud_is_thinned_and_points_beside_a_face_are_still_drawn(monkeypatch):
    monkeypatch.setattr(drawing, "MOST_POINTS", 1000)
    cloud = Cloud(CHAIR, triangles=np.array([[5, 6, 7]], np.int32))
    drawn = drawing.Drawing.of(cloud, np.arange(len(CHAIR), dtype=np.int32))
    assert (drawn.loose, drawn.thinned) == (1000, True)
    assert np.array_equal(drawn.points, CHAIR[drawn.labels])
    assert drawn.labels[drawn.triangles].tolist() == [[5, 6, 7]]
