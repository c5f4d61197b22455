import json
import zlib

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from support import CHAIR, run_here

from pointserve.cli.local import LocalClient
from pointserve.errors import ModelError
from pointserve.geometry.thinning import thin
from pointserve.inputs.sample import build_inputs
from pointserve.runtime.model import read_manifest
from pointserve.settings import Settings
from pointserve_export.yanx27 import import_checkpoint
from pointserve_models.data.batches import collate

KINDS = ["cls_ssg", "cls_msg", "part_seg_ssg", "part_seg_msg"]
LEVELS = [(3, 64, 64, 128), (131, 128, 128, 256), (259, 256, 512, 1024)]
NORM = ("weight", "bias", "running_mean", "running_var")


def filled(key, shape):
    if key.endswith("num_batches_tracked"):
        return torch.tensor(0)
    u = np.random.RandomState(zlib.crc32(key.encode())).uniform(-1, 1, shape)
    if len(shape) > 1:
        return torch.tensor(u * np.sqrt(6 / shape[1])).float()
    return torch.tensor(1 + 0.2 * u if key.endswith(("weight", "running_var")) else 0.1 * u).float()


def classifier_shapes():
    """Of the keys in a single-scale classifier's state."""
    layers = [
        (f"sa{level}.mlp_convs.{i}", f"sa{level}.mlp_bns.{i}", [widths[i + 1], widths[i], 1, 1])
        for level, widths in enumerate(LEVELS, 1)
        for i in range(3)
    ]
    shapes = {"fc3.weight": [40, 256], "fc3.bias": [40]}
    for linear, norm, shape in [*layers, ("fc1", "bn1", [512, 1024]), ("fc2", "bn2", [256, 512])]:
        shapes |= {f"{linear}.weight": shape, f"{linear}.bias": shape[:1]}
        shapes |= {f"{norm}.{name}": shape[:1] for name in NORM}
    return shapes


def plain_classifier(state, points, inputs):
    """The paper's network, read straight from the state, on the service's own balls."""

    def layer(rows, linear, norm):
        rows = rows @ state[f"{linear}.weight"].flatten(1).T + state[f"{linear}.bias"]
        gain, bias, mean, variance = (state[f"{norm}.{name}"] for name in NORM)
        return (gain * (rows - mean) / (variance + 1e-5).sqrt() + bias).relu()

    def pooled(rows, level):
        for i in range(3):
            rows = layer(rows, f"sa{level}.mlp_convs.{i}", f"sa{level}.mlp_bns.{i}")
        return rows.amax(dim=-2)

    rows, centres = torch.tensor(points), torch.tensor(inputs["centres"])
    for level, balls in enumerate((a for a in inputs.values() if a.dtype == np.int32), 1):
        members, own = rows[balls], centres[: len(balls)]
        members[..., :3] -= own[:, None]
        rows = torch.cat([own, pooled(members, level)], dim=1)
    summary = layer(layer(pooled(rows, 3), "fc1", "bn1"), "fc2", "bn2")
    return state["fc3.weight"] @ summary + state["fc3.bias"]


@pytest.fixture
def checkpoint(tmp_path):
    def save(shapes=None, **changed):
        shapes = (shapes or classifier_shapes()) | changed
        state = {key: filled(key, shape) for key, shape in shapes.items() if shape is not None}
        path = tmp_path / "best_model.pth"
        torch.save({"epoch": 3, "instance_acc": np.float64(0.9), "model_state_dict": state}, path)
        return path

    return save


def test_a_generated_checkpoint_computes_the_papers_network(checkpoint):
    path, points = checkpoint(), thin(CHAIR, 1024).points
    network, manifest = import_checkpoint(path, None, None, "y")
    inputs = build_inputs(manifest.input, points, None)
    logits = network(collate([inputs]))["logits"][0].detach()
    state = torch.load(path, weights_only=False)["model_state_dict"]
    assert_allclose(logits, plain_classifier(state, points, inputs), atol=1e-3)


@pytest.mark.parametrize("name", KINDS + [f"{kind}_normals" for kind in KINDS])
def test_outputs_match_the_originals(shared, checkpoint, name):
    with np.load(shared / "checkpoints" / "outputs.npz") as stored:
        points, normals, expected = stored["xyz"], stored["normals"], stored[name]
    shapes = json.loads((shared / "checkpoints" / "keys.json").read_text())[name]
    network, manifest = import_checkpoint(checkpoint(shapes), None, None, "y")
    plan = manifest.input.model_copy(update={"points": 1024, "labelled": 1024 * ("part" in name)})
    inputs = build_inputs(plan, points, None, normals) | {"category": np.array(4)}
    outputs = network(collate([inputs]))
    logits = outputs["point_logits"][0, ::8] if "part" in name else outputs["logits"][0]
    assert_allclose(logits.detach().log_softmax(-1), expected, atol=1e-3)


def test_the_command_takes_names_radii_and_up(checkpoint, tmp_path):
    path, out = checkpoint(**{"fc3.weight": [2, 256], "fc3.bias": [2]}), tmp_path / "own"
    (tmp_path / "names.txt").write_text("bolt\nnut\n")
    options = ["--classes", tmp_path / "names.txt", "--radii", "0.1,0.3", "--up", "y"]
    assert run_here("export", path, "--out", out, *options).returncode == 0
    assert [search.radius for search in read_manifest(out).input.searches.values()] == [0.1, 0.3]

    client = LocalClient(Settings(models=out))
    as_trained = client.classify(CHAIR, model="own")
    assert as_trained["label"] in ("bolt", "nut")
    assert client.classify(CHAIR, model="own", up="y") == as_trained


def test_numpy_1_scalars_load(checkpoint):
    path = checkpoint()
    torch.save(torch.load(path, weights_only=False), path, _use_new_zipfile_serialization=False)
    path.write_bytes(path.read_bytes().replace(b"numpy._core.", b"numpy.core."))
    assert len(import_checkpoint(path, None, None, "y")[1].labels.classes) == 40


def test_keys_that_do_not_fit_are_named(checkpoint):
    path = checkpoint(**{"stn.weight": [3], "fc1.bias": None, "fc2.weight": [9, 9]})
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
