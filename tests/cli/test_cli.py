import json
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from samples import las, table
from support import CHAIR, CHAIR_FILE, furnished_floor, pcd, ply, run_command, run_here

from pointserve.cli.viewer import show_cloud
from pointserve.errors import Unusable
from pointserve.formats import ALL_FIELDS, read_file
from pointserve.tasks import choice


@pytest.fixture(params=["here", "server"])
def where(request, server):
    return ["--url", server.url] if request.param == "server" else []


def test_classify_goes_on_past_a_bad_file(tmp_path, where):
    (tmp_path / "a.ply").write_text("not a cloud")
    shutil.copy(CHAIR_FILE, tmp_path / "b\x1b.PLY")
    result = run_here("classify", tmp_path, tmp_path / "absent.ply", *where)
    assert result.returncode == 1
    assert "a.ply: the file is neither PLY nor PCD" in result.stderr
    assert "absent.ply" in result.stderr
    name, label, _ = result.stdout.splitlines()[1].split()
    assert name.endswith(r"b\x1b.PLY'") and label == "chair"


def test_json_is_what_the_server_answers(http, where):
    expected = http.post("/classify?up=-y", content=CHAIR_FILE.read_bytes()).json()
    printed = run_here("classify", CHAIR_FILE, "--up", "-y", "--json", *where).stdout
    assert json.loads(printed) == {"file": str(CHAIR_FILE), **expected}


def test_classify_reads_every_format_and_says_what_it_skipped(tmp_path):
    files = {"a.laz": las(CHAIR, compress=True), "b.txt": table(CHAIR), "c.bin": CHAIR.astype("f4")}
    for name, data in (files | {"README.txt": b"Chairs", "d.e57": b"ASTM-E57"}).items():
        (tmp_path / name).write_bytes(data)
    result = run_here("classify", tmp_path, "--columns", 3)
    assert result.returncode == 0
    assert [line.split()[1] for line in result.stdout.splitlines()[1:]] == ["chair"] * 3
    assert "skipped 2" in result.stderr and "README.txt, d.e57" in result.stderr


@pytest.mark.parametrize("output", ["ply", "pcd", "laz", "npy", "json"])
def test_segment_writes_what_the_server_answers(http, tmp_path, where, output):
    (source := tmp_path / "chair.ply").write_bytes(ply(CHAIR, ring=range(4096)))
    printed = run_here("segment", source, "-o", tmp_path / f"out.{output}", "--json", *where).stdout
    answer = http.post("/segment", content=source.read_bytes(), params={"format": output})
    assert (tmp_path / f"out.{output}").read_bytes() == answer.content
    assert json.loads(printed) == http.post("/segment", content=source.read_bytes()).json()


def test_a_file_is_computed_once_for_all_its_outputs(tmp_path, monkeypatch):
    points, _ = furnished_floor()
    (tmp_path / "room.ply").write_bytes(ply(points, number=range(len(points))))
    calls, segment = [], choice.segment
    monkeypatch.setattr(choice, "segment", lambda *given: calls.append(given) or segment(*given))
    outputs = ["-o", tmp_path / "out.pcd", "--objects", tmp_path / "objects", "--json"]
    printed = run_here("segment", tmp_path / "room.ply", "--mode", "scene", "--unit", "m", *outputs)
    assert [options.unit for _, _, options, _ in calls] == ["m"]

    answer = json.loads(printed.stdout)
    labels = np.array(answer["labels"])
    assert_array_equal(read_file(tmp_path / "out.pcd", fields=["label"]).fields["label"], labels)
    objects = {i: s["name"] for i, s in enumerate(answer["segments"]) if s["kind"] == "object"}
    assert len(list((tmp_path / "objects").iterdir())) == len(objects) >= 2
    for label, name in objects.items():
        cloud = read_file(tmp_path / "objects" / f"room-{label}-{name}.ply", fields=ALL_FIELDS)
        assert_array_equal(cloud.points, points[labels == label])
        assert_array_equal(list(cloud.fields.values()), [np.flatnonzero(labels == label)])


def test_segment_a_folder_goes_on_past_a_bad_file(tmp_path, where):
    (tmp_path / "deep").mkdir()
    files = {"a.ply": b"ply\n", "b.pcd": pcd(CHAIR), "deep/c.xyz": table(CHAIR)}
    for name, data in (files | {"deep/c.csv": table(CHAIR, ",")}).items():
        (tmp_path / name).write_bytes(data)
    for _ in ("once", "again, which leaves the first run's outputs out"):
        result = run_here("segment", tmp_path, "-o", tmp_path / "out", "--json", *where)
        assert result.returncode == 1 and "1 of 4 files failed" in result.stderr
    answers = [json.loads(line) for line in result.stdout.splitlines()]
    assert [answer.get("category") for answer in answers] == [None, "chair", "chair", "chair"]
    assert answers[1]["file"] == str(tmp_path / "b.pcd") and "cut short" in answers[0]["error"]
    written = {
        path.relative_to(tmp_path / "out").as_posix() for path in tmp_path.glob("out/**/*.*")
    }
    assert written == {"b.pcd", "deep/c.xyz.ply", "deep/c.csv.ply"}


def test_segment_prints_its_parts_and_never_overwrites_its_input(tmp_path):
    path = shutil.copy(CHAIR_FILE, tmp_path)
    assert "seat" in run_here("segment", path).stdout
    for arguments, cause in [
        ([path, "-o", path], "is the input"),
        ([tmp_path, "-o", tmp_path], "is the input"),
        ([path, CHAIR_FILE, "-o", tmp_path / "out"], "two inputs are called chair.ply"),
        ([path, CHAIR_FILE.with_name("x.ply"), "-o", tmp_path / "out.ply"], "need a folder"),
        ([path, "-o", tmp_path / "out.xyz"], "must end in .json"),
    ]:
        assert cause in run_here("segment", *arguments).stderr
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [CHAIR_FILE.read_bytes()]


def test_a_failed_write_leaves_the_earlier_file_whole(tmp_path, monkeypatch):
    def fill_the_disk(path, data):
        path.write_text("the start")
        raise OSError("No space left on device")

    (out := tmp_path / "out.ply").write_text("earlier")
    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    assert "No space left" in run_here("segment", CHAIR_FILE, "-o", out).stderr
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_version():
    assert run_here("--version").stdout == f"pointserve {version('pointserve')}\n"


def test_show_without_a_display_says_so(monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("sys.platform", "linux")
    with pytest.raises(Unusable, match="no window"):
        show_cloud(CHAIR_FILE.read_bytes(), "chair")


def test_models(where):
    rows = [line.split()[:3] for line in run_here("models", *where).stdout.splitlines()]
    assert ["shapes", "classify", "40"] in rows


@pytest.mark.parametrize("workers", [1, 2])
def test_serve_refuses_a_missing_models_folder_in_one_line(workers):
    result = run_command("serve", "--models", "absent", "--workers", workers)
    assert result.returncode == 1
    assert result.stderr == "error: the models folder absent does not exist\n"


def test_help_imports_nothing_heavy():
    heavy = {"numpy", "pydantic", "fastapi", "tqdm"}
    code = f"import sys, pointserve.cli.main; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
