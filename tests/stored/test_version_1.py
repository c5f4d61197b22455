"""What release 0.1.0 stored: tiny models trained and exported by it, and the answers it gave."""

import json
from pathlib import Path

import pytest
from support import CHAIR

from pointserve.cli.local import LocalClient
from pointserve.runtime.model import read_manifest
from pointserve.settings import Settings
from pointserve_export.export import export_checkpoint
from pointserve_models.checkpoint import load_checkpoint
from pointserve_models.training.recipes import read_recipe

STORED = Path(__file__).parent / "version-1"
ANSWERS = json.loads((STORED / "answers.json").read_text())


def assert_answers_as_then(folder):
    client, name = LocalClient(Settings(models=folder)), folder.name
    if name == "segmenter":
        labels = client.segment(CHAIR[::16], model=name, up="y")["labels"]
        assert sum(str(a) != b for a, b in zip(labels, ANSWERS[name], strict=True)) <= 2
    else:
        top = client.classify(CHAIR[::16] * [3, 1, 1], model=name, up="y")["top"]
        assert top == [pytest.approx(guess, abs=0.01) for guess in ANSWERS[name]]


def held_in(stored, opened):
    """Whether each stored value is among the opened ones."""
    if isinstance(stored, dict):
        return all(
            held_in(value, getattr(opened, key) if hasattr(opened, "model_dump") else opened[key])
            for key, value in stored.items()
        )
    if isinstance(stored, list):
        return all(held_in(*pair) for pair in zip(stored, opened, strict=True))
    return stored == opened


@pytest.mark.parametrize("name", ANSWERS)
def test_a_model_folder_opens_whole_and_answers_as_it_did(name):
    stored, manifest = (
        json.loads((STORED / name / "manifest.json").read_text()),
        read_manifest(STORED / name),
    )
    assert (stored.pop("format_version"), manifest.format_version) == (1, 2)
    stored["input"] = stored.pop("plan")
    assert held_in(stored, manifest)
    assert_answers_as_then(STORED / name)


@pytest.mark.parametrize("name", ANSWERS)
def test_a_checkpoint_and_its_recipe_open_whole(name):
    card, recipe = load_checkpoint(STORED / name)[1], read_recipe(STORED / name / "recipe.json")
    assert card.manifest == read_manifest(STORED / name).model_copy(update={"graph_sha256": None})
    assert card.architecture == recipe.architecture
    assert held_in(json.loads((STORED / name / "recipe.json").read_text()), recipe)


def test_a_checkpoint_exports_to_the_same_answers(tmp_path):
    export_checkpoint(STORED / "segmenter", tmp_path / "segmenter")
    assert_answers_as_then(tmp_path / "segmenter")
