import json

import numpy as np
import pytest
from support import CHAIR

from pointserve.formats import Cloud, read_file
from pointserve.inputs.axes import parse_up
from pointserve.inputs.sampled import SampledCloud
from pointserve.tasks.upright import likely_ups


def likeliest(cloud):
    return likely_ups(SampledCloud(cloud))[0].tolist()


@pytest.mark.parametrize(
    ("points", "up"),
    [
        (CHAIR, [0, 1, 0]),
        (CHAIR[:, [0, 2, 1]], [0, 0, 1]),
        (CHAIR * [1, -1, 1] + [0, 400, 2500], [0, -1, 0]),
    ],
    ids=["y up", "z up", "before a camera"],
)
def test_a_chair_is_stood_on_its_legs(points, up):
    assert likeliest(Cloud(np.ascontiguousarray(points))) == up


def test_a_flat_shape_still_gets_all_six_axes():
    flat = np.random.default_rng(0).uniform(1, 2, (500, 3)) * [1, 1, 0]
    assert len(np.unique(likely_ups(SampledCloud(Cloud(flat))), axis=0)) == 6


def test_most_real_objects_are_stood_upright(shared):
    folder = shared / "files/objects"
    right = [
        likeliest(read_file(folder / entry["file"])) == parse_up(entry["up"]).tolist()
        for entry in json.loads((folder / "expected.json").read_text())
    ]
    assert np.mean(right) > 0.8
