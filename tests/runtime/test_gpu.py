import json
import time
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from pointserve.errors import ModelError
from pointserve.runtime.graph import Graph, choose_device, ort
from pointserve.runtime.store import ZOO, read_manifest
from pointserve_export.export import example_batch

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.parametrize("name", sorted(p.name for p in ZOO.iterdir())),
]
SHAPE_ARITHMETIC = 16


@pytest.fixture
def case(name):
    path = ZOO / name / "model.onnx"
    try:
        choose_device("cuda", path)
    except ModelError as error:
        pytest.skip(str(error))
    return path, example_batch(read_manifest(path.parent), 16, np.random.default_rng(0))


def test_cuda_agrees_with_the_cpu(case):
    path, batch = case
    expected = Graph(path, "cpu", 1).run(batch)
    for output, array in Graph(path, "cuda", 1).run(batch).items():
        assert_allclose(array, expected[output], atol=2e-3)


def test_only_shape_arithmetic_stays_on_the_cpu(case, tmp_path):
    path, batch = case
    options = ort.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "profile")
    session = ort.InferenceSession(path, options, ["CUDAExecutionProvider"])
    session.run(None, batch)
    events = json.loads(Path(session.end_profiling()).read_text())
    nodes = [event["args"] for event in events if "provider" in event.get("args", {})]
    on_cpu = [node for node in nodes if node["provider"] == "CPUExecutionProvider"]
    assert len(on_cpu) < len(nodes)
    assert all(int(node["output_size"]) <= 8 * SHAPE_ARITHMETIC for node in on_cpu)


def test_sustained_batches_stay_right_and_report_their_rate(case, record_property):
    path, batch = case
    graph = Graph(path, "cuda", 1)
    first, started = graph.run(batch)["logits"], time.perf_counter()
    for _ in range(200):
        assert_allclose(graph.run(batch)["logits"], first, atol=1e-4)
    record_property("clouds_per_second", 200 * 16 / (time.perf_counter() - started))
