"""Run a scene model over voxels of any number, a tile at a time."""

import numpy as np

from pointserve.arrays import Feeds, Mask
from pointserve.geometry.tiles import tiles
from pointserve.geometry.voxels import Voxels
from pointserve.inputs.pyramid import build_pyramid
from pointserve.runtime.model import SceneModel
from pointserve.tasks.clock import Clock

MOST_NODES = 250_000


def run_scene(model: SceneModel, voxels: Voxels, clock: Clock) -> Feeds:
    """The graph's outputs for each voxel, and whether it is `alone`: far from all others."""
    if len(voxels.keys) <= MOST_NODES // 4:  # These fit, however scattered they are.
        return _run_once(model, voxels, clock)
    whole: Feeds = {}
    for tile in tiles(voxels.keys, model.manifest.input.levels, MOST_NODES):
        for name, rows in _run_once(model, voxels.take(tile.rows), clock).items():
            if name not in whole:
                whole[name] = np.empty((len(voxels.keys), *rows.shape[1:]), rows.dtype)
            whole[name][tile.rows[tile.own]] = rows[tile.own]
    return whole


def _run_once(model: SceneModel, voxels: Voxels, clock: Clock) -> Feeds:
    pyramid = build_pyramid(model.manifest.input, voxels, model.crew)
    clock.lap("prepare")
    outputs = model.graph.run(pyramid)
    clock.lap("network")
    return outputs | {"alone": _alone(pyramid, model.manifest.input.levels - 1)}


def _alone(pyramid: Feeds, top: int) -> Mask:
    """The nodes whose coarsest cell touches no other, and holds only one cell of the next level."""
    near, children = pyramid[f"near{top}"], pyramid[f"children{top}"]
    alone: Mask = (near[:, 0] == np.arange(len(near))) & (children[:, 0] == children[:, 1])
    for level in reversed(range(top)):
        alone = alone.take(pyramid[f"parents{level}"])
    return alone
