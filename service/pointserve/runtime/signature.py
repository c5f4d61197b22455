"""Check a graph's declared inputs and outputs against its manifest."""

import numpy as np

from pointserve.arrays import Feeds
from pointserve.errors import ModelError
from pointserve.geometry.voxels import voxelise
from pointserve.inputs.pyramid import build_pyramid
from pointserve.inputs.sample import build_inputs, stack
from pointserve.runtime.graph import Graph
from pointserve.runtime.manifest import Manifest, ObjectManifest


def check_signature(name: str, manifest: Manifest, graph: Graph) -> None:
    """The first axis is of any length everywhere, so only the others are compared."""
    fed = {key: array.shape[1:] for key, array in _trial_inputs(manifest).items()}
    # The exporter drops the inputs that a network does not read.
    taken = fed | {key: shape[1:] for key, shape in graph.inputs.items()}
    outputs = {key: shape[1:] for key, shape in graph.outputs.items()}
    for ours, theirs in ((fed, taken), (manifest.outputs, outputs)):
        for key in sorted(ours.keys() | theirs.keys()):
            if ours.get(key) != theirs.get(key):
                raise ModelError(
                    f"model {name!r} does not match its manifest: {key} is {theirs.get(key)} in "
                    f"the graph, but {ours.get(key)} by the manifest. Export it again"
                )


def _trial_inputs(manifest: Manifest) -> Feeds:
    points = np.random.default_rng(0).uniform(-0.5, 0.5, (64, 3))
    if not isinstance(manifest, ObjectManifest):
        channels = np.zeros((len(points), manifest.input.channels), np.uint8)
        return build_pyramid(manifest.input, voxelise(points, np.zeros(3), np.eye(3), channels)[0])
    sample = points.astype(np.float32)
    inputs = build_inputs(manifest.input, sample, np.array([0.0, 0.0, 1.0]), normals=sample)
    return stack([inputs | ({"category": np.array(0)} if manifest.input.needs_category else {})])
