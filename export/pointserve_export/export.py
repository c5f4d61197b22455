"""Write a model folder, but only once ONNX Runtime has been seen to agree with PyTorch."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import nn

from pointserve.arrays import Feeds
from pointserve.errors import ModelError
from pointserve.geometry.thinning import thin
from pointserve.inputs.sample import build_inputs, stack
from pointserve.runtime.graph import Graph
from pointserve.runtime.manifest import ObjectManifest
from pointserve.runtime.store import GRAPH_FILE, MANIFEST_FILE, graph_digest
from pointserve.tasks.options import Options
from pointserve_export.graph import to_onnx, with_fp16_matrices
from pointserve_export.yanx27 import import_checkpoint
from pointserve_models.checkpoint import load_checkpoint
from pointserve_models.data.simulation import sensor

TOLERANCE = 1e-3
"""Relative to the largest output, or absolute where that is below 1."""
_CHECKED_BATCHES = (1, 3, 5)


def export_checkpoint(
    checkpoint: Path,
    out: Path,
    classes: Path | None = None,
    radii: str | None = None,
    up: str | None = None,
) -> float:
    """Returns the largest difference from PyTorch that was seen."""
    if checkpoint.is_file() and checkpoint.suffix != ".safetensors":
        up_axis = Options.parse({"up": up or "y"}).up
        names = None if classes is None else _read_names(classes)
        imported = import_checkpoint(checkpoint, names, _parse_radii(radii), str(up_axis))
        return export(*imported, out, fp16=False)
    if classes or radii or up:
        raise ModelError("--classes, --radii and --up are for .pth files: ours carry their own")
    network, card = load_checkpoint(checkpoint)
    return export(network, card.manifest, out, fp16=True)


def _read_names(path: Path) -> list[str]:
    lines = path.read_text("utf-8-sig", "replace").splitlines()
    return [line.strip() for line in lines if line.strip()]


def _parse_radii(text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(word) for word in text.split(",")]
    except ValueError:
        raise ModelError(f"--radii {text} is not a list of numbers like 0.2,0.4") from None


def export(network: nn.Module, manifest: ObjectManifest, out: Path, fp16: bool) -> float:
    """With `fp16`, store the weights at half size if they still pass."""
    rng = np.random.default_rng(0)
    network.eval()
    graph = to_onnx(network, example_batch(manifest, 2, rng))
    batches = [example_batch(manifest, size, rng) for size in _CHECKED_BATCHES]
    with tempfile.TemporaryDirectory() as temporary:
        draft = Path(temporary)
        for candidate in [with_fp16_matrices(graph), graph] if fp16 else [graph]:
            onnx.save(candidate, draft / GRAPH_FILE)
            runtime = Graph(draft / GRAPH_FILE, "cpu", threads=1)
            error = float(np.max([_difference(network, runtime, batch) for batch in batches]))
            if error <= TOLERANCE:
                break
        else:
            raise ModelError(f"the graph differs from PyTorch by {error:.1e}: nothing was written")
        manifest = manifest.model_copy(update={"graph_sha256": graph_digest(draft)})
        (draft / MANIFEST_FILE).write_text(manifest.model_dump_json(indent=2) + "\n", "utf-8")
        out.mkdir(parents=True, exist_ok=True)
        for name in (GRAPH_FILE, MANIFEST_FILE):
            shutil.copyfile(draft / name, out / name)
    return error


def example_batch(manifest: ObjectManifest, size: int, rng: np.random.Generator) -> Feeds:
    """Lumpy surfaces, some sparser than the network's input, with and without `up`."""
    plan, items = manifest.input, []
    for _ in range(size):
        rays = rng.standard_normal((rng.choice([100, 3000, 3000]), 3))
        rays /= np.linalg.norm(rays, axis=1, keepdims=True)
        lumps = 1 + 0.3 * np.sin(rays @ rng.normal(0, 3, (3, 3)))
        sample = thin(rays * lumps * rng.uniform(0.3, 1, 3), plan.points)
        up = sensor.direction(rng) if plan.up == "required" or rng.random() < 0.5 else None
        normals = rays[sample.source].astype(np.float32) if plan.normals else None
        items.append(build_inputs(plan, sample.points, up, normals))
        if plan.needs_category:
            items[-1]["category"] = np.array(rng.integers(len(manifest.labels.classes)))
    return stack(items)


@torch.no_grad()
def _difference(network: nn.Module, runtime: Graph, batch: Feeds) -> float:
    expected = network({name: torch.from_numpy(array) for name, array in batch.items()})
    errors = [
        np.abs(array - expected[name].numpy()).max() / max(1, np.abs(array).max())
        for name, array in runtime.run(batch).items()
    ]
    return float(np.max(errors))
