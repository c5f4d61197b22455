"""Compile or load every kernel and default model before the first real request needs it."""

from importlib.resources import files

import numpy as np

from pointserve.formats import Cloud, read_cloud
from pointserve.geometry.thinning import thin
from pointserve.inputs.axes import parse_up
from pointserve.inputs.sample import build_inputs
from pointserve.tasks import choice
from pointserve.tasks.clock import Clock
from pointserve.tasks.encoding import encode
from pointserve.tasks.engine import Engine
from pointserve.tasks.options import ClassifyOptions, SegmentOptions

EXAMPLE = files("pointserve") / "chair.ply"


def warm_up(engine: Engine) -> None:
    chair = read_cloud(EXAMPLE.read_bytes()).points
    floor = np.random.default_rng(0).uniform(-1, 1, (6000, 3)) * [2, 2, 0] + chair.min(axis=0)
    frame = np.concatenate([chair, floor, [[np.nan] * 3]])
    triangles = np.arange(300, dtype=np.int32).reshape(-1, 3)
    clock = Clock()
    # Kernels are compiled for each precision apart.
    for precision in (np.float32, np.float64):
        for cloud in (Cloud(chair.astype(precision), triangles=triangles), Cloud(chair)):
            choice.classify(engine.store, cloud, ClassifyOptions(up="z"), clock)
            read_cloud(
                encode(
                    choice.segment(engine.store, cloud, SegmentOptions(up="z"), clock), cloud, "ply"
                )
            )
        choice.segment(
            engine.store, Cloud(frame.astype(precision)), SegmentOptions(mode="scene"), clock
        )
    # The other models' graphs wait for their first request, but their kernels need not.
    for model in engine.store.models.values():
        sample = thin(chair, model.manifest.input.points).points
        build_inputs(model.manifest.input, sample, parse_up("z"), normals=sample)
