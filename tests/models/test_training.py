"""Training objects' models: tiny seeded runs, each of which must fit its data."""

import gc
import json
import os
import signal

import numpy as np
import pytest
import torch
from support import CHAIR, ROOT, ply, run_here

from pointserve.cli.local import LocalClient
from pointserve.errors import ModelError
from pointserve.runtime.manifest import Labels
from pointserve.settings import Settings
from pointserve_export.export import export_checkpoint
from pointserve_models.checkpoint import load_checkpoint
from pointserve_models.data.augment import Augmentation
from pointserve_models.data.dataset import Dataset, clean_shape
from pointserve_models.data.folders import read_dataset
from pointserve_models.networks.compact import Compact
from pointserve_models.training.command import Request, train_folder
from pointserve_models.training.object_recipe import Recipe
from pointserve_models.training.objects import ObjectCourse, train_objects
from pointserve_models.training.recipes import read_recipe

PAPERS = [
    p
    for p in sorted((ROOT / "models/recipes").rglob("*.json"))
    if isinstance(read_recipe(p), Recipe)
]
TINY = Recipe(
    architecture=Compact(
        points=256, centres=(64, 16), widths=(32, 64), blocks=(1, 1), neighbours=6,
        moment_radii=(0.2,), summary_width=64, dropout=0,
    ),
    augmentation=Augmentation(non_objects=0),
    epochs=3,
    batch_size=8,
    learning_rate=0.01,
)  # fmt: skip


@pytest.fixture
def classes(tmp_path):
    for name, stretch in [("tall", [1, 2, 1]), ("wide", [3, 1, 1])]:
        (tmp_path / "data" / name).mkdir(parents=True)
        for index in range(20):
            (tmp_path / "data" / name / f"{index}.ply").write_bytes(ply(CHAIR[index::20] * stretch))
    return tmp_path / "data"


def log_of(folder):
    return [json.loads(line) for line in (folder / "log.jsonl").read_text().splitlines()]


def test_own_classes_from_files_to_a_served_and_evaluated_model(classes, tmp_path):
    out = tmp_path / "models" / "mine"
    result = run_here("train", classes, "-o", out, "--epochs", 25, "--up", "y")
    assert result.returncode == 0, result.stderr
    assert not (out / "state.pt").exists()

    result = run_here("evaluate", out, classes, "--up", "y", "--write", "--report", tmp_path)
    assert "8 shapes of the validation split" in result.stdout, result.stderr
    report = (tmp_path / "mine.md").read_text()
    assert "| wide | 4 |" in report and "| points | 64 | 128 | 256 | 512 | 1024 |" in report
    assert (tmp_path / "mine.png").read_bytes().startswith(b"\x89PNG")

    client = LocalClient(Settings(models=out.parent))
    assert client.classify(CHAIR * [1, 2, 1], model="mine")["label"] == "tall"
    assert client.classify(CHAIR * [3, 1, 1], model="mine")["label"] == "wide"
    (listed,) = (model for model in client.models() if model["name"] == "mine")
    assert listed["metrics"]["accuracy_up"] == 1
    assert "Research only" in listed["provenance"]["terms"]


def test_own_point_labels_on_objects_are_learnt_as_parts(tmp_path, capsys):
    for index in range(5):
        points = CHAIR[index::5]
        (tmp_path / f"{index}.ply").write_bytes(ply(points, label=7 * (points[:, 1] > 500)))
    out = tmp_path / ".models" / "mine"
    train_folder(Request(tmp_path, out, epochs=40))
    assert "single objects" in capsys.readouterr().out
    export_checkpoint(out, out)
    answer = LocalClient(Settings(models=out)).segment(CHAIR, model="mine")
    assert [segment["name"] for segment in answer["segments"]] == ["0", "7"]
    assert (answer["labels"] == (CHAIR[:, 1] > 500)).mean() > 0.9


@pytest.mark.parametrize("kept", ["weights.safetensors", "model.onnx", "manifest.json"])
def test_a_folder_that_holds_any_model_is_not_trained_over(classes, tmp_path, kept):
    (tmp_path / kept).write_text("mine")
    with pytest.raises(ModelError, match=r"already holds a model.*--replace"):
        train_folder(Request(classes, tmp_path))
    assert (tmp_path / kept).read_text() == "mine"


def test_a_run_interrupted_before_its_export_resumes(classes, tmp_path):
    (tmp_path / "tiny.json").write_text(TINY.model_dump_json())
    request = Request(classes, tmp_path / "mine", recipe=tmp_path / "tiny.json")
    train_folder(request)
    weights = load_checkpoint(request.out)[0].state_dict()
    train_folder(request)
    torch.testing.assert_close(load_checkpoint(request.out)[0].state_dict(), weights)
    assert len(log_of(request.out)) == TINY.epochs


def test_workers_do_not_collect_a_session_that_their_parent_dropped(classes, tmp_path, monkeypatch):
    dataset, draw, parent = read_dataset(classes), ObjectCourse.draw, os.getpid()

    def collect(self, step, *shard):
        if step == 0 and os.getpid() != parent:
            signal.alarm(120)  # Ends a worker that hangs, which fails the run.
            gc.collect()
        return draw(self, step, *shard)

    monkeypatch.setattr(ObjectCourse, "draw", collect)
    gc.disable()
    try:
        LocalClient(Settings(cores=2)).classify(CHAIR)
        train_objects(dataset, TINY.model_copy(update={"batch_size": 32}), tmp_path)
    finally:
        gc.enable()
    assert len(log_of(tmp_path)) == TINY.epochs


def test_an_interrupted_run_resumes_where_it_stopped(classes, tmp_path, monkeypatch):
    dataset, draw = read_dataset(classes), ObjectCourse.draw
    train_objects(dataset, TINY, tmp_path / "straight")

    def interrupt(self, step, *shard):
        if step == 6:
            raise KeyboardInterrupt
        return draw(self, step, *shard)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ObjectCourse, "draw", interrupt)
        train_objects(dataset, TINY, tmp_path / "resumed")
    with pytest.raises(ModelError, match="another recipe"):
        train_objects(dataset, TINY.model_copy(update={"seed": 1}), tmp_path / "resumed")
    train_objects(dataset, TINY, tmp_path / "resumed")

    straight, resumed = (load_checkpoint(tmp_path / name)[0] for name in ("straight", "resumed"))
    torch.testing.assert_close(resumed.state_dict(), straight.state_dict())
    assert [line["epoch"] for line in log_of(tmp_path / "resumed")] == [1, 2, 3]


@pytest.mark.parametrize("path", PAPERS, ids=lambda path: path.stem)
def test_each_recipe_learns_in_sparser_sparse_and_full_steps(path, tmp_path):
    segment, points = "parts" in path.stem, CHAIR[::8, [0, 2, 1]]
    labels = Labels(classes=("a", "b"), parts=(("low", "high"),) * 2 if segment else ())
    parts = points[:, 2] > 500 if segment else None
    shapes = [clean_shape(points * (1, 1, 1 + 4 * (i % 2)), i % 2, parts, points) for i in range(4)]
    recipe = read_recipe(path)
    if recipe.architecture.kind == "pointnet2":
        design = recipe.architecture.model_copy(update={"normals": True})
        recipe = recipe.model_copy(update={"architecture": design})
    changes = {"epochs": 10, "sparser_share": 0.8, "sparse_share": 0.9, "label_smoothing": 0}
    plain = recipe.augmentation.model_copy(
        update={"grafted": 0, "flipped_axes": 0, "input_dropout": 0}
    )
    recipe = recipe.model_copy(update=changes | {"augmentation": plain})
    train_objects(Dataset(labels, shapes, shapes[:1]), recipe, tmp_path)

    losses = [line["loss"] for line in log_of(tmp_path)]
    assert 0 < min(losses[4:]) < 0.7 * losses[0]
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
    result = run_here("evaluate", "pointnet2-ssg-parts", tmp_path)
    assert result.returncode == 0, result.stderr
    figures = dict(line.split() for line in result.stdout.splitlines()[1:])
    assert float(figures["miou_up"]) > 0.8
