import json
import shutil

import pytest
from numpy.testing import assert_allclose
from support import CHAIR

from pointserve.cli.local import LocalClient
from pointserve.errors import ModelError
from pointserve.geometry.thinning import thin
from pointserve.inputs.sample import build_inputs
from pointserve.runtime.batcher import run_batch
from pointserve.runtime.store import ZOO, Store
from pointserve.settings import Settings


@pytest.fixture
def mine(tmp_path):
    return shutil.copytree(ZOO / "shapes", tmp_path / "mine")


def chairs(model, count, up=None):
    plan = model.manifest.input
    return [build_inputs(plan, thin(CHAIR[i:], plan.points).points, up) for i in range(count)]


@pytest.mark.parametrize("parent", [True, False])
def test_a_users_model_loads_on_first_use(mine, parent):
    model = Store(Settings(models=mine.parent if parent else mine)).get("mine")
    assert not model.loaded
    logits = model.run(chairs(model, 1))[0]["logits"]
    assert model.loaded
    assert model.manifest.labels.classes[logits.argmax()] == "chair"


@pytest.mark.parametrize("name", ["shapes", "parts"])
def test_a_batch_gives_what_each_item_gives_alone(name):
    model = Store(Settings(device="cpu")).get(name)
    items = chairs(model, 5)
    for item, together in zip(items, run_batch(model.graph.run, items), strict=True):
        for output, alone in model.run([item])[0].items():
            assert_allclose(together[output], alone, atol=1e-4)


def test_nothing_is_batched_on_the_cpu():
    store, seen = Store(Settings(device="cpu")), []
    store.on_batch = seen.append
    store.get("shapes").run(chairs(store.get("shapes"), 3))
    assert seen == [1, 1, 1]


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("model.onnx", lambda data: data[:-9] + bytes(9), "damaged model.onnx"),
        ("manifest.json", lambda data: data[:50], "bad manifest"),
        (
            "manifest.json",
            lambda data: data.replace(b'"input"', b'"inputs"'),
            "input: Field required",
        ),
        ("manifest.json", lambda data: data.replace(b'version": 2', b'version": 3'), "upgrade"),
    ],
)
def test_a_bad_folder_is_refused_by_name(mine, name, damage, cause):
    (mine / name).write_bytes(damage((mine / name).read_bytes()))
    with pytest.raises(ModelError, match=f"mine .*{cause}"):
        Store(Settings(models=mine.parent))


def test_a_graph_replaced_under_a_running_store_never_answers(mine):
    model = Store(Settings(models=mine)).get("mine")
    shutil.copytree(ZOO / "parts", mine, dirs_exist_ok=True)
    with pytest.raises(ModelError, match="replaced after the server started"):
        model.run(chairs(model, 1))


@pytest.mark.parametrize(
    ("name", "section", "key"),
    [
        ("shapes", "labels", "classes"),
        ("pointnet", "labels", "classes"),
        ("shapes", "input", "moment_radii"),
        ("street", "labels", "classes"),
    ],
)
def test_a_manifest_that_lost_an_entry_never_answers(tmp_path, name, section, key):
    folder = shutil.copytree(ZOO / name, tmp_path / "mine")
    manifest = json.loads((folder / "manifest.json").read_text())
    del manifest[section][key][1]
    (folder / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(ModelError, match="does not match its manifest"):
        LocalClient(Settings(models=folder)).segment(CHAIR, model="mine", mode="scene", up="y")


def test_cuda_is_used_or_refused_with_the_cause_and_auto_says_why(caplog):
    with caplog.at_level("INFO"):
        automatic = Store(Settings(device="auto"))
    if automatic.device == "cuda":
        assert Store(Settings(device="cuda")).provider == "CUDAExecutionProvider"
        return
    assert "running on the CPU: " in caplog.text
    with pytest.raises(ModelError, match=r"cannot run on CUDA: .*(driver|provider|load)"):
        Store(Settings(device="cuda"))
