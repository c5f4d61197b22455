"""What a broken CUDA does to the command and the server, by way of a stand-in."""

import json
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from support import CHAIR, CHAIR_FILE, ply, run_server, wait_until

STAND_IN = [sys.executable, str(Path(__file__).with_name("stand_in_cuda.py"))]


@pytest.fixture
def fault(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_FAULT_FILE", str(tmp_path / "fault"))
    return (tmp_path / "fault").write_text


def classify_locally(device):
    command = [*STAND_IN, "classify", CHAIR_FILE, "--json", "--device", device]
    return subprocess.run(command, capture_output=True, text=True)


def classify(server):
    return httpx.post(f"{server.url}/classify", content=ply(CHAIR), timeout=120)


@pytest.mark.parametrize("name", ["libraries", "kernels"])
def test_auto_takes_the_cpu_and_prints_only_the_answer(fault, name):
    fault(name)
    assert json.loads(classify_locally("auto").stdout)["label"] == "chair"


def test_cuda_refuses_to_start_and_says_what_it_needs(fault):
    fault("kernels")
    refused = classify_locally("cuda")
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "cannot run on CUDA: CUDA failure" in refused.stderr
    assert "driver 580" in refused.stderr


def test_a_lone_worker_outlives_a_passing_error_and_restarts_after_a_sticky_one(fault):
    with run_server(STAND_IN, drain_seconds=3) as server:
        assert "on CUDAExecutionProvider" in server.log()
        fault("once")
        assert "does not run: CUDA failure" in classify(server).json()["detail"]
        assert classify(server).json()["label"] == "chair"

        fault("sticky")
        refusal = classify(server)
        assert (refusal.status_code, refusal.headers["Retry-After"]) == (503, "1")
        with httpx.Client(base_url=server.url) as http:
            assert [http.get(route).status_code for route in ("/healthz", "/readyz")] == [503, 503]
        wait_until(server.is_ready)
        assert classify(server).json()["label"] == "chair"
        assert server.log().count("on CUDAExecutionProvider") == 2


def test_one_of_several_workers_is_replaced_after_a_sticky_error(fault):
    with run_server(STAND_IN, workers=2) as server:
        wait_until(lambda: server.log().count("ready: ") == 2)
        fault("sticky")
        assert "the GPU has failed" in classify(server).json()["detail"]
        wait_until(lambda: server.log().count("ready: ") == 3)
        assert [classify(server).status_code for _ in range(6)] == [200] * 6
