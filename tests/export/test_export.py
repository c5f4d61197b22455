import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from numpy.testing import assert_allclose
from support import CHAIR, ROOT, ply, table_mesh

from pointserve.cli.local import LocalClient
from pointserve.errors import ModelError, Unusable
from pointserve.formats import read_cloud
from pointserve.inputs.sampled import SampledCloud
from pointserve.runtime.graph import Graph
from pointserve.runtime.manifest import Labels, ObjectManifest
from pointserve.runtime.model import read_manifest
from pointserve.runtime.store import ZOO
from pointserve.settings import Settings
from pointserve_export.export import example_batch, export, export_checkpoint
from pointserve_models.checkpoint import load_checkpoint
from pointserve_models.networks.pointnet2 import PointNet2
from pointserve_models.training.recipes import read_recipe

SHIPPED = sorted(folder.name for folder in ZOO.iterdir())
RECIPES = sorted((ROOT / "models" / "recipes").glob("*pointnet*.json"))
TINY = PointNet2(points=64, levels=(), summary=(8,), head=(8,), normals=True)
TWO = Labels(classes=("a", "b"))


@pytest.mark.parametrize("name", SHIPPED)
def test_each_shipped_graph_is_its_checkpoint_in_standard_operators(name):
    network, card = load_checkpoint(Path(name))
    manifest, path = read_manifest(ZOO / name), ZOO / name / "model.onnx"
    assert manifest.model_copy(update={"metrics": {}, "graph_sha256": None}) == card.manifest
    batch = example_batch(manifest, 4, np.random.default_rng(7))
    expected = network({key: torch.from_numpy(array) for key, array in batch.items()})
    for output, array in Graph(path, "cpu", 1).run(batch).items():
        assert_allclose(array, expected[output].detach(), atol=3e-3 * np.abs(array).max())
    nodes = onnx.load(path).graph.node
    assert {node.domain for node in nodes} == {""}
    assert not {node.op_type for node in nodes} & {"Loop", "If", "GatherND", "GatherElements"}
    assert b".py" not in b"".join(str(node).encode() for node in nodes)


def test_the_shipped_weights_stay_under_70_mb():
    files = [*ZOO.glob("*/*.onnx"), *(ROOT / "models" / "checkpoints").rglob("*.safetensors")]
    assert len(files) == 2 * len(SHIPPED)
    assert sum(file.stat().st_size for file in files) < 70e6


@pytest.mark.parametrize("path", RECIPES, ids=lambda path: path.stem)
def test_each_of_the_papers_networks_was_made_by_its_recipe(path):
    assert read_recipe(path) == read_recipe(ROOT / "models/checkpoints" / path.stem / "recipe.json")


@pytest.mark.parametrize("name", ["pointnet2-ssg-parts", "sa-pointnetvlad"])
def test_every_kind_of_layer_in_the_papers_networks_exports(name, tmp_path):
    network, card = load_checkpoint(Path(name))
    assert export(network, card.manifest, tmp_path, fp16=False) < 1e-4


def test_another_model_is_replaced_only_on_request(tmp_path):
    old = ROOT / "tests/stored/version-1"
    for kept in (["model.onnx", "manifest.json"], ["weights.safetensors"]):
        out = tmp_path / kept[0]
        out.mkdir()
        for name in kept:
            shutil.copy(old / "classifier" / name, out)
        with pytest.raises(ModelError, match=r"already holds another model.*--replace"):
            export_checkpoint(old / "pointnet", out)
        assert {f.name: f.read_bytes() for f in out.iterdir()} == {
            name: (old / "classifier" / name).read_bytes() for name in kept
        }
    export_checkpoint(old / "pointnet", out, replace=True)
    assert read_manifest(out).input.points == 64


def test_nothing_is_written_if_the_graph_disagrees(tmp_path):
    network = TINY.build(TWO)
    network.classes.register_forward_hook(lambda _, __, out: out + torch.compiler.is_exporting())
    with pytest.raises(ModelError, match="differs from PyTorch"):
        export(
            network, ObjectManifest(input=TINY.plan(False), labels=TWO), tmp_path / "net", fp16=True
        )
    assert not (tmp_path / "net").exists()


def test_normals_come_from_the_file_or_else_the_mesh():
    stored = SampledCloud(
        read_cloud(
            ply(CHAIR, nx=CHAIR[:, 0], ny=[0] * 4096, nz=[0] * 4096), fields=["nx", "ny", "nz"]
        )
    )
    assert_allclose(stored.normals(64)[:, 0], np.sign(CHAIR[stored.sample(64).source, 0]))
    mesh = SampledCloud(read_cloud(ply(table_mesh()[0], faces=table_mesh()[1])))
    heights = mesh.sample(512).points[:, 2]
    assert np.median(mesh.normals(512)[heights == heights.max()], axis=0).tolist() == [0, 0, 1]


def test_missing_normals_are_estimated_or_the_extra_is_named(open3d, tmp_path, monkeypatch):
    export(
        TINY.build(TWO), ObjectManifest(input=TINY.plan(False), labels=TWO), tmp_path / "net", True
    )
    client = LocalClient(Settings(models=tmp_path))
    for points in (CHAIR, CHAIR * [1, 0, 1]):
        assert client.classify(points, model="net", up="y")["label"] in "ab"
    monkeypatch.setitem(sys.modules, "open3d", None)
    with pytest.raises(Unusable, match=r"pip install .*open3d"):
        client.classify(CHAIR, model="net", up="y")
