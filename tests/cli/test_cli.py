import json
import shutil
import subprocess
import sys

import pytest
from support import CHAIR_FILE, run_command

from pointserve.cli.viewer import show_cloud
from pointserve.errors import Unusable
from pointserve.formats import read_cloud


@pytest.fixture(params=["here", "server"])
def where(request, server):
    return ["--url", server.url] if request.param == "server" else []


def test_classify_goes_on_past_a_bad_file(tmp_path, where):
    (tmp_path / "a.ply").write_text("not a cloud")
    shutil.copy(CHAIR_FILE, tmp_path / "b\x1b.PLY")
    result = run_command("classify", tmp_path, tmp_path / "absent.ply", *where)
    assert result.returncode == 1
    assert "a.ply: the file is neither PLY nor PCD" in result.stderr
    assert "absent.ply" in result.stderr
    name, label, _ = result.stdout.splitlines()[1].split()
    assert name.endswith(r"b\x1b.PLY'") and label == "chair"


def test_json_is_what_the_server_answers(http, where):
    expected = http.post("/classify?up=-y", content=CHAIR_FILE.read_bytes()).json()
    printed = run_command("classify", CHAIR_FILE, "--up", "-y", "--json", *where).stdout
    assert json.loads(printed) == {"file": str(CHAIR_FILE), **expected}


def test_segment_writes_a_labelled_cloud(tmp_path, where):
    printed = run_command(
        "segment", CHAIR_FILE, "-o", tmp_path / "out.ply", "--json", *where
    ).stdout
    cloud = read_cloud((tmp_path / "out.ply").read_bytes(), fields=["label"])
    assert cloud.fields["label"].tolist() == json.loads(printed)["labels"]


def test_segment_prints_its_parts_and_never_overwrites_its_input(tmp_path):
    path = shutil.copy(CHAIR_FILE, tmp_path)
    assert "seat" in run_command("segment", path).stdout
    assert "is the input" in run_command("segment", path, "-o", path).stderr
    assert (tmp_path / "chair.ply").read_bytes() == CHAIR_FILE.read_bytes()


def test_show_without_a_display_says_so(monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("sys.platform", "linux")
    with pytest.raises(Unusable, match="no window"):
        show_cloud(CHAIR_FILE.read_bytes(), "chair")


def test_models(where):
    rows = [line.split()[:3] for line in run_command("models", *where).stdout.splitlines()]
    assert ["shapes", "classify", "40"] in rows


@pytest.mark.parametrize("workers", [1, 2])
def test_serve_refuses_a_missing_models_folder_in_one_line(workers):
    result = run_command("serve", "--models", "absent", "--workers", workers)
    assert result.returncode == 1
    assert result.stderr == "error: the models folder absent does not exist\n"


def test_help_imports_nothing_heavy():
    code = "import sys, pointserve.cli; print({'numpy', 'pydantic', 'fastapi'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
