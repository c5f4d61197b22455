"""The mechanics of training, on runs of a few steps."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from support import CHAIR, ROOT, ply, run_command, run_server

from pointserve.client import Client
from pointserve.errors import ModelError
from pointserve.runtime.manifest import Labels
from pointserve_models.checkpoint import load_checkpoint
from pointserve_models.data.dataset import Dataset, clean_shape
from pointserve_models.data.folders import read_dataset
from pointserve_models.training.loop import Trainer
from pointserve_models.training.objects import train
from pointserve_models.training.recipe import fine_tuning, read_recipe

RECIPES = ROOT / "models" / "recipes"


@pytest.fixture
def classes(tmp_path):
    for name, stretch in [("tall", [1, 2, 1]), ("wide", [3, 1, 1])]:
        (tmp_path / "data" / name).mkdir(parents=True)
        for index in range(20):
            (tmp_path / "data" / name / f"{index}.ply").write_bytes(ply(CHAIR[index::20] * stretch))
    return tmp_path / "data"


def test_own_classes_from_files_to_a_served_and_evaluated_model(classes, tmp_path):
    out = tmp_path / "models" / "mine"
    result = run_command("train", classes, "-o", out, "--epochs", 2, "--up", "y")
    assert result.returncode == 0, result.stderr
    assert "already holds" in run_command("train", classes, "-o", out).stderr

    result = run_command("evaluate", out, classes, "--up", "y", "--write", "--report", tmp_path)
    assert "8 shapes of the validation split" in result.stdout, result.stderr
    report = (tmp_path / "mine.md").read_text()
    assert "| wide | 4 |" in report and "| points | 64 | 128 | 256 | 512 | 1024 |" in report
    assert (tmp_path / "mine.png").read_bytes().startswith(b"\x89PNG")

    with run_server(models=out.parent) as server, Client(server.url) as client:
        top = client.classify(CHAIR, model="mine")["top"]
        (listed,) = (model for model in client.models() if model["name"] == "mine")
    assert {guess["label"] for guess in top} == {"tall", "wide"}
    assert 0 <= listed["metrics"]["accuracy_up"] <= 1
    assert "Research only" in listed["provenance"]["terms"]


def test_own_point_labels_need_no_category(tmp_path):
    for index in range(5):
        points = CHAIR[index::5]
        (tmp_path / f"{index}.ply").write_bytes(ply(points, label=7 * (points[:, 1] > 500)))
    result = run_command("train", tmp_path, "-o", tmp_path / "mine", "--epochs", 1)
    assert result.returncode == 0, result.stderr
    options = ["--models", tmp_path / "mine", "--model", "mine", "--json"]
    answer = json.loads(run_command("segment", tmp_path / "0.ply", *options).stdout)
    assert [segment["name"] for segment in answer["segments"]] == ["0", "7"]


def test_an_interrupted_run_resumes_where_it_stopped(classes, tmp_path, monkeypatch):
    monkeypatch.setattr("pointserve_models.training.gradients.usable_cpus", lambda: 1)
    dataset = read_dataset(classes)
    design = load_checkpoint(Path("shapes"))[1].architecture.model_copy(update={"dropout": 0})
    recipe = fine_tuning(design, dataset).model_copy(update={"epochs": 3, "batch_size": 16})
    train(dataset, recipe, tmp_path / "straight")

    update = Trainer._update

    def interrupt(self, step):
        if step == 3:
            raise KeyboardInterrupt
        update(self, step)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "_update", interrupt)
        train(dataset, recipe, tmp_path / "resumed")
    with pytest.raises(ModelError, match="another recipe"):
        train(dataset, recipe.model_copy(update={"seed": 1}), tmp_path / "resumed")
    train(dataset, recipe, tmp_path / "resumed")

    straight, resumed = (load_checkpoint(tmp_path / name)[0] for name in ("straight", "resumed"))
    torch.testing.assert_close(resumed.state_dict(), straight.state_dict())
    log = (tmp_path / "resumed" / "log.jsonl").read_text().splitlines()
    assert [json.loads(line)["epoch"] for line in log] == [1, 2, 3]
    assert np.isfinite([json.loads(line)["loss"] for line in log]).all()


@pytest.mark.parametrize("path", sorted(RECIPES.rglob("*.json")), ids=lambda path: path.stem)
def test_each_recipe_takes_a_sparser_step_a_sparse_one_and_a_full_one(path, tmp_path):
    segment, points = "parts" in path.stem, CHAIR[::8, [0, 2, 1]]
    labels = Labels(classes=("a", "b"), parts=(("low", "high"),) * 2 if segment else ())
    parts = points[:, 2] > 500 if segment else None
    shapes = [clean_shape(points * (1, 1, 1 + i), i % 2, parts, points) for i in range(4)]
    recipe = read_recipe(path)
    if recipe.architecture.kind == "pointnet2":
        design = recipe.architecture.model_copy(update={"normals": True})
        recipe = recipe.model_copy(update={"architecture": design})
    recipe = recipe.model_copy(update={"epochs": 3, "sparser_share": 0.3, "sparse_share": 0.6})
    train(Dataset(labels, shapes, shapes[:1]), recipe, tmp_path)

    torch.manual_seed(recipe.seed)
    before, after = recipe.architecture.build(labels), load_checkpoint(tmp_path)[0]
    for start, end in zip(before.parameters(), after.parameters(), strict=True):
        assert end.isfinite().all() and not torch.equal(start, end)


def test_a_segmenter_that_must_be_told_the_category_is_evaluated(tmp_path):
    np.savez(
        tmp_path / "train.npz",
        xyz=[CHAIR.T[[0, 2, 1]]] * 2,
        labels=[0, 0],
        classes=["chair"],
        parts=[np.select([CHAIR[:, 1] > 468, CHAIR[:, 1] > 432], [0, 1], 2)] * 2,
        part_names=["chair_back", "chair_seat", "chair_leg"],
    )
    result = run_command("evaluate", "pointnet2-ssg-parts", tmp_path)
    assert result.returncode == 0, result.stderr
    figures = dict(line.split() for line in result.stdout.splitlines()[1:])
    assert float(figures["miou_up"]) > 0.8
