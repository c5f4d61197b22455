import json
import zlib

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.special import log_softmax
from support import CHAIR, run_command

from pointserve.cli.local import LocalClient
from pointserve.errors import ModelError
from pointserve.inputs.sample import build_inputs, stack
from pointserve.runtime.graph import Graph
from pointserve.runtime.model import read_manifest
from pointserve.settings import Settings
from pointserve_export.export import export
from pointserve_export.yanx27 import import_checkpoint

KINDS = ["cls_ssg", "cls_msg", "part_seg_ssg", "part_seg_msg"]


def filled(key, shape):
    if key.endswith("num_batches_tracked"):
        return torch.tensor(0)
    u = np.random.RandomState(zlib.crc32(key.encode())).uniform(-1, 1, shape)
    if len(shape) > 1:
        return torch.tensor(u * np.sqrt(6 / shape[1])).float()
    return torch.tensor(1 + 0.2 * u if key.endswith(("weight", "running_var")) else 0.1 * u).float()


@pytest.fixture
def checkpoint(shared, tmp_path):
    def save(name, **changed):
        shapes = json.loads((shared / "checkpoints" / "keys.json").read_text())[name] | changed
        state = {key: filled(key, shape) for key, shape in shapes.items() if shape is not None}
        path = tmp_path / "best_model.pth"
        torch.save({"epoch": 3, "instance_acc": np.float64(0.9), "model_state_dict": state}, path)
        return path

    return save


@pytest.mark.parametrize("name", KINDS + [f"{kind}_normals" for kind in KINDS])
def test_outputs_match_the_originals(shared, checkpoint, tmp_path, name):
    with np.load(shared / "checkpoints" / "outputs.npz") as stored:
        points, normals, expected = stored["xyz"], stored["normals"], stored[name]
    network, manifest = import_checkpoint(checkpoint(name), None, None, "y")
    plan = manifest.input.model_copy(update={"points": 1024, "labelled": 1024 * ("part" in name)})
    export(network, manifest.model_copy(update={"input": plan}), tmp_path, fp16=False)
    inputs = build_inputs(plan, points, None, normals) | {"category": np.array(4)}
    outputs = Graph(tmp_path / "model.onnx", "cpu", 1).run(stack([inputs]))
    logits = outputs["point_logits"][0, ::8] if "part" in name else outputs["logits"][0]
    assert_allclose(log_softmax(logits, axis=-1), expected, atol=1e-3)


def test_the_command_takes_names_radii_and_up(checkpoint, tmp_path):
    path, out = checkpoint("cls_ssg", **{"fc3.weight": [2, 256], "fc3.bias": [2]}), tmp_path / "own"
    (tmp_path / "names.txt").write_text("bolt\nnut\n")
    options = ["--classes", tmp_path / "names.txt", "--radii", "0.1,0.3", "--up", "y"]
    assert run_command("export", path, "--out", out, *options).returncode == 0
    assert [search.radius for search in read_manifest(out).input.searches.values()] == [0.1, 0.3]

    client = LocalClient(Settings(models=out))
    as_trained = client.classify(CHAIR, model="own")
    assert as_trained["label"] in ("bolt", "nut")
    assert client.classify(CHAIR, model="own", up="y") == as_trained


def test_numpy_1_scalars_load(checkpoint):
    path = checkpoint("cls_ssg")
    torch.save(torch.load(path, weights_only=False), path, _use_new_zipfile_serialization=False)
    path.write_bytes(path.read_bytes().replace(b"numpy._core.", b"numpy.core."))
    assert len(import_checkpoint(path, None, None, "y")[1].labels.classes) == 40


def test_keys_that_do_not_fit_are_named(checkpoint):
    path = checkpoint("cls_msg", **{"stn.weight": [3], "fc1.bias": None, "fc2.weight": [9, 9]})
    with pytest.raises(ModelError, match=r"stn.weight; 1 missing: fc1.bias; .*shape: fc2.weight"):
        import_checkpoint(path, None, None, "y")


def test_other_objects_are_never_unpickled(tmp_path):
    class Toucher:
        def __reduce__(self):
            return (tmp_path / "touched").touch, ()

    torch.save({"model_state_dict": Toucher()}, tmp_path / "model.pth")
    with pytest.raises(ModelError, match="not safe to load"):
        import_checkpoint(tmp_path / "model.pth", None, None, "y")
    assert not (tmp_path / "touched").exists()
