"""Compile or load every kernel and default model before the first real request needs it."""

from importlib.resources import files

import numpy as np

from pointserve.formats import Cloud, read_cloud
from pointserve.geometry.thinning import thin
from pointserve.inputs.axes import parse_up
from pointserve.inputs.sample import build_inputs
from pointserve.runtime.manifest import SETTINGS
from pointserve.runtime.model import ObjectModel
from pointserve.tasks import choice
from pointserve.tasks.clock import Clock
from pointserve.tasks.encoding import encode
from pointserve.tasks.engine import Engine
from pointserve.tasks.options import ClassifyOptions, SegmentOptions

EXAMPLE = files("pointserve") / "chair.ply"


def warm_up(engine: Engine) -> None:
    store, clock = engine.store, Clock()
    chair = read_cloud(EXAMPLE.read_bytes()).points.copy()
    chair[-1] *= 50  # A stray.
    triangles = np.arange(300, dtype=np.int32).reshape(-1, 3)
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
    # The other models' graphs wait for their first request, but their kernels need not.
    for model in store.models.values():
        if isinstance(model, ObjectModel):
            sample = thin(chair, model.manifest.input.points).points
            build_inputs(model.manifest.input, sample, parse_up("z"), normals=sample)
