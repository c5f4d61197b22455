"""A wheel, and an install from git, each serve away from the checkout and without torch."""

import subprocess
import sys
import tomllib

import httpx
import pytest
from packaging.requirements import Requirement
from samples import clouds_of, meshes_of, triangles_of
from support import CHAIR, CHAIR_FILE, ROOT, run_server, table_mesh


@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.slow
def test_a_plain_install_serves(tmp_path, monkeypatch, source):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    subprocess.run([sys.executable, "-m", "venv", tmp_path], check=True)
    pip, command = tmp_path / "bin" / "pip", tmp_path / "bin" / "pointserve"
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        subprocess.run([pip, "wheel", "--quiet", "--no-deps", "-w", tmp_path, ROOT], check=True)
        (package,) = tmp_path.glob("*.whl")
    subprocess.run([pip, "install", "--quiet", package], check=True)

    assert "torch" not in subprocess.check_output([pip, "list"], text=True)
    assert list(tmp_path.glob("lib/*/*/pointserve_models/checkpoints/shapes/weights.safetensors"))
    with run_server([command]) as server:
        answer = httpx.post(f"{server.url}/classify", files={"file": CHAIR_FILE.read_bytes()})
        assert answer.json()["label"] == "chair"
        meshes = meshes_of(table_mesh()[0], triangles_of(table_mesh()[1]))
        for files, label in [(clouds_of(CHAIR), "chair"), (meshes, "table")]:
            for data in files.values():
                assert (
                    httpx.post(f"{server.url}/classify", content=data, timeout=60).json()["label"]
                    == label
                )
        assert "<canvas" in httpx.get(server.url).text
    refusal = subprocess.run([command, "train", ".", "-o", "x"], capture_output=True, text=True)
    assert 'pip install ".[train]"' in refusal.stderr


@pytest.mark.parametrize("system", ["linux x86_64", "linux aarch64", "darwin arm64", "win32 AMD64"])
def test_the_gpu_extra_never_installs_both_builds_of_onnx_runtime(system):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    platform = dict(zip(["sys_platform", "platform_machine"], system.split(), strict=True))
    wanted = map(Requirement, project["dependencies"] + project["optional-dependencies"]["gpu"])
    names = {r.name for r in wanted if not r.marker or r.marker.evaluate(platform)}
    assert len(names & {"onnxruntime", "onnxruntime-gpu"}) == 1
