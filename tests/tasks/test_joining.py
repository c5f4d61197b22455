import shutil

import numpy as np
import pytest
from support import furnished_floor

from pointserve.cli.local import LocalClient
from pointserve.geometry.voxels import voxelise
from pointserve.runtime.model import read_manifest, write_manifest
from pointserve.runtime.store import ZOO
from pointserve.settings import Settings
from pointserve.tasks.joining import join_pieces
from pointserve.tasks.results import Segment
from pointserve.tasks.scene_segments import Found, Objects


class KnowsARod:
    """Scores a cloud by its overlap with the rod that runs along x from 0 to 30."""

    def scores(self, clouds):
        counts = [(np.count_nonzero(cloud[:, 0] < 30), len(cloud)) for cloud in clouds]
        return [np.array([own / (total + 3000 - own)]) for own, total in counts]


@pytest.mark.parametrize(
    ("shown", "expected"),
    [(0, [1, 0, 0, 0, 2]), (5, [0, 1, 2, 3, 4])],
    ids=["all of it", "too little to be sure of"],
)
def test_a_known_things_pieces_join_but_not_what_touches_it(shown, expected):
    along = np.arange(shown, 60, 0.01)
    points = np.column_stack([along + 0.005, np.random.default_rng(0).random((len(along), 2))])
    pieces = np.array([3, 2, 1, 0, 4], np.int32)[np.digitize(points[:, 0], [9, 19, 30, 57])]
    voxels, cell_of = voxelise(points, np.zeros(3), np.eye(3))
    labels = np.empty(len(voxels.keys), np.int32)
    labels[cell_of] = pieces
    segments = [Segment(str(index), "object", 1, False) for index in range(4)]
    found = Found(Objects(segments, labels[labels < 4], np.zeros((4, 3, 3))), ["floor"], labels)

    joined = join_pieces(found, voxels, points, cell_of, KnowsARod())
    assert (joined.labels[cell_of] == np.take(expected, pieces)).mean() > 0.99
    assert len(joined.objects.segments) == len(joined.objects.axes) == expected[-1]


def test_a_model_of_exact_shapes_leaves_whole_things_and_surfaces_as_they_are(tmp_path):
    folder = shutil.copytree(ZOO / "shapes", tmp_path / "exact")
    write_manifest(folder, read_manifest(folder).model_copy(update={"exact_shapes": True}))
    points, truth = furnished_floor()
    answer = LocalClient(Settings(models=folder)).segment(points, model="exact")
    assert [s["name"] for s in answer["segments"]] == ["chair", "chair", "support", "other"]
    assert (answer["labels"] == np.array([2, 0, 1])[truth]).mean() > 0.98
