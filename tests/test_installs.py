"""A wheel, and an install from git, each serve away from the checkout and without torch."""

import subprocess
import sys

import httpx
import pytest
from support import CHAIR_FILE, ROOT, run_server


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_plain_install_serves(request, tmp_path, monkeypatch, source):
    if not request.config.option.installs:
        pytest.skip("takes minutes and a package index: pass --installs")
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
        assert "<canvas" in httpx.get(server.url).text
    refusal = subprocess.run([command, "train", ".", "-o", "x"], capture_output=True, text=True)
    assert 'pip install ".[train]"' in refusal.stderr
