"""The node's logic, on real message types and a real server, without ROS."""

import array
import runpy
import sys
from dataclasses import replace

import numpy as np
import pytest
from messages import frame
from numpy.testing import assert_allclose
from support import CHAIR, ROOT, free_port, furnished_floor

from pointserve import client


@pytest.fixture
def node(monkeypatch):
    monkeypatch.setitem(sys.modules, "client", client)
    return runpy.run_path(str(ROOT / "examples" / "ros2_node.py"))


def test_each_object_is_a_detection(node, server):
    points, truth = (values[: 64 * 587] for values in furnished_floor())
    options = {"url": server.url, "mode": "scene", "up": "z", "unit": "m", "model": ""}
    cloud, found = node["Labeller"](options, pytest.fail).label(frame(points))
    assert found["header"] == {"stamp": {"sec": 17, "nanosec": 5}, "frame_id": "camera"}
    labels = cloud["data"].view("<i4").reshape(len(points), -1)[:, -2]
    by_label = {int(detection["id"]): detection for detection in found["detections"]}
    for chair in (1, 2):
        detection, own = (
            by_label[np.bincount(labels[truth == chair]).argmax()],
            points[truth == chair],
        )
        assert detection["results"][0]["hypothesis"]["class_id"] == "chair"
        position = list(detection["bbox"]["center"]["position"].values())
        assert_allclose(position, (own.min(axis=0) + own.max(axis=0)) / 2, atol=0.1)


def test_an_oriented_box_goes_into_the_detection_as_it_is(node):
    box = {"centre": [1, 2, 3], "size": [4, 5, 6], "rotation": [0, 0, 0.6, 0.8]}
    thing = {"name": "cup", "score": 1, "box": box, "min": [0] * 3, "max": [9] * 3}
    pose = {
        "position": {"x": 1, "y": 2, "z": 3},
        "orientation": {"x": 0, "y": 0, "z": 0.6, "w": 0.8},
    }
    assert node["detection"]({}, 0, thing)["bbox"] == {
        "center": pose,
        "size": {"x": 4, "y": 5, "z": 6},
    }


def test_a_frame_of_one_object_is_one_detection(node, server):
    _, found = node["Labeller"]({"url": server.url}, pytest.fail).label(frame())
    (detection,) = found["detections"]
    assert_allclose(list(detection["bbox"]["size"].values()), np.ptp(CHAIR, axis=0), rtol=1e-6)


def test_nothing_that_arrives_or_fails_ends_it(node, server):
    warnings = []
    labeller = node["Labeller"]({"url": server.url}, warnings.append)
    blank = replace(frame(CHAIR[:0]), fields=[], width=0, point_step=0, row_step=0)
    for empty in (frame(CHAIR[:0]), blank):
        cloud, found = labeller.label(empty)
        assert (len(cloud["data"]), found["detections"]) == (0, [])
    for broken in (replace(frame(), height=65), replace(frame(), fields=[]), frame(CHAIR * np.nan)):
        assert labeller.label(broken) is None
    assert (
        node["Labeller"]({"url": f"127.0.0.1:{free_port()}"}, warnings.append).label(frame())
        is None
    )
    for warning, cause in zip(
        warnings, ["bytes of data", "no x", "is valid", "no answer"], strict=True
    ):
        assert cause in warning


@pytest.mark.parametrize(
    ("name", "parsed", "arguments", "text"),
    [
        ("up", True, ["up:=y"], "y"),
        ("up", True, [], "y"),
        ("up", "-y", [], "-y"),
        ("up", [0, 0, 1], [], "0,0,1"),
        ("up", array.array("d", [0, -0.8, 0.6]), [], "0.0,-0.8,0.6"),
        ("unit", 0.001, [], "0.001"),
        ("api_key", 12345, [], "12345"),
        ("api_key", 7, ["-p", "api_key:=007"], "007"),
        ("model", None, [], ""),
    ],
)
def test_parameters_mean_what_was_typed(node, name, parsed, arguments, text):
    assert node["as_typed"](name, parsed, arguments) == text
