"""Write a model folder, but only once ONNX Runtime has been seen to agree with PyTorch."""

import hashlib
from pathlib import Path

import numpy as np
import torch
from torch import nn

from pointserve.arrays import Doubles, Feeds
from pointserve.errors import ModelError
from pointserve.files import written_whole
from pointserve.geometry.thinning import thin
from pointserve.geometry.voxels import voxelise
from pointserve.inputs.pyramid import build_pyramid
from pointserve.inputs.sample import build_inputs, stack
from pointserve.runtime.graph import Graph
from pointserve.runtime.manifest import Manifest, ObjectManifest
from pointserve.runtime.model import GRAPH_FILE, MANIFEST_FILE, read_manifest, write_manifest
from pointserve.runtime.signature import check_signature
from pointserve.tasks.options import Options
from pointserve_export.graph import to_onnx, with_fp16_matrices
from pointserve_export.yanx27 import import_checkpoint
from pointserve_models.checkpoint import WEIGHTS_FILE, find_checkpoint, load_checkpoint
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
    replace: bool = False,
) -> float:
    """Returns the largest difference from PyTorch that was seen."""
    foreign = checkpoint.is_file() and checkpoint.suffix != ".safetensors"
    is_own = False
    if (out / WEIGHTS_FILE).exists():
        # A training run's folder is its own checkpoint's, and no other's.
        is_own = not foreign and find_checkpoint(checkpoint).samefile(out / WEIGHTS_FILE)
        if not (is_own or replace):
            raise ModelError(
                f"{out} already holds another model: choose another folder, or add --replace"
            )
    if foreign:
        up_axis = Options.parse({"up": up or "y"}).up
        names = None if classes is None else _read_names(classes)
        imported = import_checkpoint(checkpoint, names, _parse_radii(radii), str(up_axis))
        return export(*imported, out, fp16=False, replace=replace)
    if classes or radii or up:
        raise ModelError("--classes, --radii and --up are for .pth files: ours carry their own")
    network, card = load_checkpoint(checkpoint)
    return export(network, card.manifest, out, fp16=True, replace=replace or is_own)


def _read_names(path: Path) -> list[str]:
    lines = path.read_text("utf-8-sig", "replace").splitlines()
    return [line.strip() for line in lines if line.strip()]


def _parse_radii(text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(word) for word in text.split(",")]
    except ValueError:
        raise ModelError(f"--radii {text} is not a list of numbers like 0.2,0.4") from None


def export(
    network: nn.Module, manifest: Manifest, out: Path, fp16: bool, replace: bool = False
) -> float:
    """With `fp16`, store the weights at half size if they still pass."""
    rng = np.random.default_rng(0)
    network.eval()
    graph = to_onnx(network, example_batch(manifest, 2, rng), isinstance(manifest, ObjectManifest))
    batches = [example_batch(manifest, size, rng) for size in _CHECKED_BATCHES]
    for candidate in [with_fp16_matrices(graph), graph] if fp16 else [graph]:
        content = candidate.SerializeToString()
        runtime = Graph(content, "cpu", threads=1)
        error = float(np.max([_difference(network, runtime, batch) for batch in batches]))
        if error <= TOLERANCE:
            break
    else:
        raise ModelError(f"the graph differs from PyTorch by {error:.1e}: nothing was written")
    check_signature(out.name, manifest, runtime)
    manifest = manifest.model_copy(update={"graph_sha256": hashlib.sha256(content).hexdigest()})
    _write(out, content, manifest, replace)
    return error


def _write(out: Path, graph: bytes, manifest: Manifest, replace: bool) -> None:
    if not replace and any((out / name).exists() for name in (GRAPH_FILE, MANIFEST_FILE)):
        if _holds(out, manifest):
            return
        raise ModelError(
            f"{out} already holds another model: choose another folder, or add --replace"
        )
    out.mkdir(parents=True, exist_ok=True)
    # Both files are whole before either takes its place.
    with written_whole(out / GRAPH_FILE) as draft:
        draft.write_bytes(graph)
        write_manifest(out, manifest)


def _holds(folder: Path, manifest: Manifest) -> bool:
    try:
        return read_manifest(folder).model_copy(update={"metrics": manifest.metrics}) == manifest
    except ModelError:
        return False


def example_batch(manifest: Manifest, size: int, rng: np.random.Generator) -> Feeds:
    """Lumpy surfaces: a scene of that many, or objects of which some are sparser than the
    network's input, with and without `up`."""
    if not isinstance(manifest, ObjectManifest):
        lumps = [
            _lumpy(3000, rng)[0] * 30 + rng.normal(0, 2**manifest.input.levels, 3)
            for _ in range(size)
        ]
        channels = rng.integers(256, size=(3000 * size, manifest.input.channels), dtype=np.uint8)
        voxels, _ = voxelise(np.concatenate(lumps), np.zeros(3), np.eye(3), channels)
        return build_pyramid(manifest.input, voxels)
    plan, items = manifest.input, []
    for _ in range(size):
        points, rays = _lumpy(rng.choice([100, 3000, 3000]), rng)
        sample = thin(points, plan.points)
        up = sensor.direction(rng) if plan.up == "required" or rng.random() < 0.5 else None
        normals = rays[sample.source].astype(np.float32) if plan.normals else None
        items.append(build_inputs(plan, sample.points, up, normals))
        if plan.needs_category:
            items[-1]["category"] = np.array(rng.integers(len(manifest.labels.classes)))
    return stack(items)


def _lumpy(count: int, rng: np.random.Generator) -> tuple[Doubles, Doubles]:
    """Points, and the directions to them."""
    rays = rng.standard_normal((count, 3))
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    lumps = 1 + 0.3 * np.sin(rays @ rng.normal(0, 3, (3, 3)))
    return rays * lumps * rng.uniform(0.3, 1, 3), rays


@torch.no_grad()
def _difference(network: nn.Module, runtime: Graph, batch: Feeds) -> float:
    expected = network({name: torch.from_numpy(array) for name, array in batch.items()})
    errors = [
        np.abs(array - expected[name].numpy()).max() / max(1, np.abs(array).max())
        for name, array in runtime.run(batch).items()
    ]
    return float(np.max(errors))
