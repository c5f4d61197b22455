"""The papers' networks, as shipped, through a running server."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import CHAIR, ply, table_mesh

CLASSIFIERS = ["pointnet", "pointnet2-ssg", "pointnet2-msg", "pointnet2-mrg", "sa-pointnetvlad"]
SEGMENTER = "pointnet2-ssg-parts"


@pytest.mark.parametrize("model", CLASSIFIERS)
def test_each_classifier_knows_a_chair_and_a_table_at_any_heading(http, model):
    vertices, faces = table_mesh()
    for degrees in (0, 130):
        chair = ply(Rotation.from_euler("y", degrees, degrees=True).apply(CHAIR))
        table = ply(Rotation.from_euler("z", degrees, degrees=True).apply(vertices), faces=faces)
        for label, data, up in [("chair", chair, "y"), ("table", table, "z")]:
            answer = http.post("/classify", content=data, params={"model": model, "up": up}).json()
            assert (answer["label"], answer["model"]) == (label, model)


def test_the_segmenter_finds_the_chairs_parts(http):
    options = {"model": SEGMENTER, "up": "y", "category": "chair"}
    labels = http.post("/segment", content=ply(CHAIR), params=options).json()["labels"]
    assert (labels == np.select([CHAIR[:, 1] > 468, CHAIR[:, 1] > 432], [0, 1], 2)).mean() > 0.9


@pytest.mark.parametrize(
    ("route", "options", "cause"),
    [
        *(("/classify", {"model": model}, "only works on upright") for model in CLASSIFIERS),
        ("/segment", {"model": SEGMENTER, "category": "chair"}, "only works on upright"),
        ("/segment", {"model": SEGMENTER, "up": "y"}, "cannot predict the category"),
    ],
)
def test_what_a_network_cannot_do_without_is_asked_for(http, route, options, cause):
    response = http.post(route, content=ply(CHAIR), params=options)
    assert response.status_code == 422
    assert cause in response.json()["detail"]
