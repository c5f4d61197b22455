"""Compile or load the usual kernels and the default models before any request needs them."""

from importlib.resources import files

import numpy as np

from pointserve.formats import Cloud, read_cloud
from pointserve.runtime.manifest import SETTINGS
from pointserve.tasks import choice
from pointserve.tasks.clock import Clock
from pointserve.tasks.encoding import encode
from pointserve.tasks.engine import Engine
from pointserve.tasks.options import ClassifyOptions, SegmentOptions

EXAMPLE = files("pointserve") / "chair.ply"


def warm_up(engine: Engine) -> None:
    store, clock = engine.store, Clock()
    chair = read_cloud(EXAMPLE.read_bytes()).points
    triangles = np.arange(3000, dtype=np.int32).reshape(-1, 3)
    floor = np.random.default_rng(0).uniform(-2000, 2000, (8000, 3)) * [1, 0, 1]
    frame = np.concatenate([chair, floor + chair.min(axis=0), [[np.nan] * 3]])
    # Kernels are compiled for each precision apart.
    for precision in (np.float32, np.float64):
        for cloud in (Cloud(chair.astype(precision), triangles=triangles), Cloud(chair)):
            choice.classify(store, cloud, ClassifyOptions(up="z"), clock)
            parts = choice.segment(store, cloud, SegmentOptions(up="z"), clock)
            read_cloud(encode(parts, cloud, "ply"))
        for setting in SETTINGS:
            options = SegmentOptions(model=store.scene_model(setting).name, unit="mm")
            choice.segment(store, Cloud(frame.astype(precision)), options, clock)
    store.surveyor.graph.shrink_arena()
