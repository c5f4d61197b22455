"""Training on frames: tiny seeded runs, each of which must fit its data."""

import json
from pathlib import Path

import laspy
import numpy as np
import pytest
from support import CHAIR, ROOT, ply, run_command

from pointserve.cli.local import LocalClient
from pointserve.errors import ModelError, Unusable
from pointserve.runtime.manifest import Framing
from pointserve.settings import Settings
from pointserve_models.data.frames.augment import drop_rings
from pointserve_models.data.frames.frame import UNLABELLED, Vocabulary
from pointserve_models.data.frames.pasting import Paster
from pointserve_models.data.frames.sources import Source, read_sources
from pointserve_models.data.simulation.frames import write_frames
from pointserve_models.evaluation.metrics import Confusion
from pointserve_models.networks.pyramid import Pyramid
from pointserve_models.training.own_frames import holds_frames, recipe_for_frames
from pointserve_models.training.recipes import read_recipe
from pointserve_models.training.scene_recipe import SurveyRecipe
from pointserve_models.training.survey import train_survey
from pointserve_models.training.teaching import Teacher, taught

NAMES = ["unlabelled", "support", "post", "ball"]
SMALL = Pyramid(widths=(24, 64, 64, 64), blocks_down=(0, 1, 1, 1), blocks_up=(0, 0, 0))


def yard(seed):
    """Posts and balls on the ground, with the sensor 2 m above it: points, labels and instances."""
    rng = np.random.default_rng(seed)
    pieces = [rng.uniform(-6, 6, (5000, 3)) * [1, 1, 0.002]]
    for i, spot in enumerate(
        rng.permutation([(x, y) for x in (-4, -1.5, 1.5, 4) for y in (-3, 3)])
    ):
        rays = rng.standard_normal((500, 3))
        rays /= np.linalg.norm(rays, axis=1, keepdims=True)
        pieces.append(
            rays * ([0.15, 0.15, 1] if i % 2 else 0.7) + [*spot + rng.normal(0, 0.1, 2), 1.1]
        )
    sizes = list(map(len, pieces))
    return (
        np.concatenate(pieces) - [0, 0, 2],
        np.repeat([1, *[3, 2] * 4], sizes),
        np.repeat(range(9), sizes),
    )


def write_laz(path, points, labels, **fields):
    header = laspy.LasHeader(point_format=7)
    header.scales, header.offsets = np.full(3, 1e-3), points.min(axis=0)
    header.add_extra_dim(laspy.ExtraBytesParams("instance", np.uint16))
    file = laspy.LasData(header)
    file.x, file.y, file.z = points.T
    for name, values in {"classification": labels, **fields}.items():
        file[name] = values
    file.write(path)


@pytest.fixture
def frames(tmp_path):
    (tmp_path / "frames").mkdir()
    (tmp_path / "frames" / "labels.txt").write_text("\n".join(NAMES))
    for seed in range(5):
        points, labels, instances = yard(seed)
        write_laz(tmp_path / "frames" / f"{seed}.laz", points, labels, instance=instances)
    return tmp_path / "frames"


def test_own_frames_become_a_model_that_names_and_separates(frames, tmp_path):
    recipe = recipe_for_frames(frames, Framing())
    assert recipe.labels.objects == ("post", "ball") and not recipe.plan.channels
    short = {"architecture": SMALL, "epochs": 1, "steps": 150, "nodes": 2000, "crop_nodes": 1200}
    (tmp_path / "short.json").write_text(
        recipe.model_copy(update=short | {"learning_rate": 0.02}).model_dump_json()
    )
    out = tmp_path / "yard"
    result = run_command("train", frames, "-o", out, "--recipe", tmp_path / "short.json")
    assert result.returncode == 0, result.stderr
    printed = dict(line.split() for line in result.stdout.splitlines()[-4:])
    assert list(printed) == ["iou_support", "iou_post", "iou_ball", "miou"]
    assert min(map(float, printed.values())) > 0.85
    assert (
        run_command("evaluate", out, frames).stdout.splitlines()[-4:]
        == result.stdout.splitlines()[-4:]
    )

    client, (points, labels, instances) = LocalClient(Settings(models=out)), yard(99)
    answer = client.segment(points + np.array([4e5, 5e6, 80]), model="yard")
    for instance in range(9):
        own = instances == instance
        label = np.bincount(answer["labels"][own]).argmax()
        assert answer["segments"][label]["name"] == NAMES[labels[own][0]]
        assert (own & (answer["labels"] == label)).sum() > 0.7 * (
            own | (answer["labels"] == label)
        ).sum()
    assert not answer["uncertain"] and client.segment(points * 1000, model="yard")["uncertain"]


def test_a_teacher_fills_in_open_labels_and_changes_no_others(tmp_path, open3d):
    write_frames("street", None, tmp_path / "sweeps", count=2, seed=7)
    recipe = read_recipe(ROOT / "models/recipes/street.json")
    classes, plan = recipe.labels.classes, recipe.plan
    vague = Source(classes=dict.fromkeys(("support", "building"), ("support", "building")))
    truth, given = (
        read_sources(tmp_path, {"sweeps": source}, recipe.labels, plan, Framing())
        for source in (Source(), vague)
    )
    teacher = Teacher(Path("street"), given, plan, "cpu")
    filled = taught(given, [teacher], np.random.default_rng(0))
    true, before, after = (f.collections[0].train[0].labels for f in (truth, given, filled))
    was_open = np.isin(true, [classes.index("support"), classes.index("building")])
    assert (before[was_open] != true[was_open]).all()
    assert (after[was_open] == true[was_open]).mean() > 0.8
    known = ~was_open & (true != UNLABELLED)
    assert (after[known] == true[known]).all()
    with pytest.raises(ModelError, match="cannot teach"):
        Teacher(Path("room"), given, plan, "cpu")


def test_the_survey_learns_kind_and_up(frames, tmp_path):
    (tmp_path / "objects").mkdir()
    chairs = [CHAIR[i::4].T for i in range(4)]
    np.savez(tmp_path / "objects/train.npz", xyz=chairs, labels=[0] * 4, classes=["chair"])
    recipe = SurveyRecipe(
        architecture=SMALL, epochs=1, steps=80, nodes=4000, learning_rate=0.02, cut_out_share=0.01,
        objects={"objects": 1}, settings={"street": {"frames": Source()}},
    )  # fmt: skip
    train_survey(tmp_path, recipe, tmp_path / "survey")
    scores = json.loads((tmp_path / "survey/log.jsonl").read_text())
    assert scores["kind"] > 0.9 and scores["up"] > 0.9


def test_the_cell_follows_the_unit_and_channels_need_every_file(tmp_path):
    points, labels, _ = yard(0)
    shades = dict.fromkeys(("red", "green", "blue", "intensity"), labels * 9000)
    write_laz(tmp_path / "a.laz", points, labels + 3, **shades)
    alone = recipe_for_frames(tmp_path, Framing())
    assert alone.labels.classes == ("medium_vegetation", "high_vegetation", "building")
    assert alone.plan.channels == 4 and 0.1 < alone.cell < 0.4
    assert recipe_for_frames(tmp_path, Framing(metres_per_unit=0.001)).cell == pytest.approx(
        alone.cell / 1000
    )
    write_laz(tmp_path / "b.laz", points, labels + 3, intensity=labels)
    assert recipe_for_frames(tmp_path, Framing()).plan.channels == 1


def test_frames_are_told_from_objects(tmp_path):
    street = laspy.read(ROOT / "service/pointserve/examples/street.laz").xyz
    for points, expected in [(street, True), (CHAIR, False)]:
        (tmp_path / "0.ply").write_bytes(ply(points, label=points[:, 2] > 0))
        assert holds_frames(tmp_path) == expected


def test_bad_frames_are_all_named(frames):
    (frames / "bare.ply").write_bytes(ply(CHAIR))
    (frames / "unnamed.ply").write_bytes(ply(CHAIR, label=np.full(len(CHAIR), 9)))
    with pytest.raises(Unusable, match=r"(?s)bare.ply: it has no field.*unnamed.ply: .*label 9"):
        recipe_for_frames(frames, Framing())


def test_a_name_under_several_classes_allows_each_and_counts_in_no_iou():
    vocabulary = Vocabulary(("a", "b", "object"))
    either = vocabulary.label(frozenset("ab"))
    assert vocabulary.allowed[[either, UNLABELLED]].tolist() == [[True, True, False], [True] * 3]
    confusion = Confusion(vocabulary.classes)
    confusion.add(np.array([0, 0, 0, 1, either, 2, -1]), np.array([0, 0, 1, -1, 0, 0, 0]))
    assert confusion.ious() == pytest.approx({"a": 2 / 3, "b": 0})


def test_pasted_objects_stand_on_the_ground_and_dropped_rings_leave_gaps(frames):
    recipe, rng = recipe_for_frames(frames, Framing()), np.random.default_rng(0)
    read = read_sources(
        frames, {".": Source(from_origin=True)}, recipe.labels, recipe.plan, Framing()
    )
    frame = read.collections[0].train[0]
    ground = frame.take(frame.instances == 0)
    pasted = Paster(read, {"post": 20}).paste(ground, rng)
    assert pasted.instances.max() > 2 and (pasted.instances == 0).sum() < len(ground.points)
    for instance in range(1, pasted.instances.max() + 1):
        assert pasted.points[pasted.instances == instance, 2].min() == pytest.approx(-1.8, abs=0.23)
    assert 0.1 < len(drop_rings(frame, rng).points) / len(frame.points) < 0.65


@pytest.mark.parametrize("name", ["street", "room", "tabletop", "survey"])
def test_each_shipped_scene_model_was_made_by_its_recipe(name):
    kept = read_recipe(ROOT / "models/checkpoints" / name / "recipe.json")
    assert read_recipe(ROOT / "models/recipes" / f"{name}.json") == kept
