"""Compile or load every kernel and default model before the first real request needs it."""

from importlib.resources import files

import numpy as np

from pointserve.formats import Cloud, read_cloud
from pointserve.geometry.thinning import thin
from pointserve.inference.clock import Clock
from pointserve.inference.encoding import encode
from pointserve.inference.engine import Engine
from pointserve.inference.inputs import build_inputs
from pointserve.inference.options import ClassifyOptions, SegmentOptions, parse_up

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
            engine.classify(cloud, ClassifyOptions(up="z"), clock)
            read_cloud(encode(engine.segment(cloud, SegmentOptions(up="z"), clock), cloud, "ply"))
        engine.segment(Cloud(frame.astype(precision)), SegmentOptions(mode="scene"), clock)
    # The other models' graphs wait for their first request, but their kernels need not.
    for model in engine.store.models.values():
        sample = thin(chair, model.manifest.plan.points).points
        build_inputs(model.manifest.plan, sample, parse_up("z"), normals=sample)
