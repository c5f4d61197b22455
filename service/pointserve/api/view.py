"""All that the page shows of a file, as one form, which a browser takes apart by itself."""

from typing import get_args

import numpy as np
import orjson
from urllib3 import encode_multipart_formdata

from pointserve.api.drawing import Drawing, sphere_around
from pointserve.arrays import Doubles
from pointserve.formats import OUTPUTS, Cloud
from pointserve.inputs.axes import parse_up
from pointserve.inputs.sampled import SampledCloud
from pointserve.runtime.store import Store
from pointserve.tasks import choice
from pointserve.tasks.clock import Clock
from pointserve.tasks.encoding import encode
from pointserve.tasks.options import OutputFormat, SegmentOptions
from pointserve.tasks.overview import overview
from pointserve.tasks.results import Segmentation
from pointserve.tasks.upright import AXES, SAMPLE_POINTS, likely_ups

FORMATS: tuple[OutputFormat, ...] = get_args(OutputFormat)
_FRAMED_SHARE_OF_SCENE = 0.9


def view(store: Store, cloud: Cloud, options: SegmentOptions, clock: Clock) -> tuple[bytes, str]:
    """The body and its media type."""
    found = overview(store, cloud, options, clock)
    answer = found.answer
    drawing = Drawing.of(cloud, answer.labels)
    if answer.mode == "scene":
        ups = np.array([parse_up(axis) for axis in AXES])
        centre, radius = sphere_around(drawing.probe(), _FRAMED_SHARE_OF_SCENE)
    else:
        sampled = SampledCloud(cloud)
        ups, sample = likely_ups(sampled), sampled.sample(SAMPLE_POINTS)
        centre, radius = sphere_around(sample.points * np.float64(sample.radius) + sample.centre, 1)
    if answer.segments[0].kind == "part":
        same = SegmentOptions(model=answer.model, category=answer.category, up=options.up)
        drawing.split_faces(radius, lambda finer: choice.segment(store, finer, same, clock).labels)

    description = {
        "answer": {**vars(answer), "labels": None},
        "naming": found.naming,
        "ups": _known_first(ups, answer, options).tolist(),
        "centre": centre.tolist(),
        "radius": radius,
        "spacing": drawing.spacing() / radius,
        "loose": drawing.loose,
        "thinned": drawing.thinned,
        "labels_drawn": np.flatnonzero(np.bincount(drawing.labels)).tolist(),
    }
    arrays = [(name, (name, data)) for name, data in drawing.arrays(centre, radius).items()]
    # The server keeps nothing, so the likeliest downloads come now, and need no second upload.
    own: list[OutputFormat] = [f for f in FORMATS if f == cloud.format and f in OUTPUTS] or ["ply"]
    ready: list[OutputFormat] = [*own, "json"]
    downloads = [("download", (output, encode(answer, cloud, output))) for output in ready]
    text = orjson.dumps(description, option=orjson.OPT_SERIALIZE_NUMPY)
    form = encode_multipart_formdata([("view", text), *arrays, *downloads])
    clock.lap("encode")
    return form


def _known_first(axes: Doubles, answer: Segmentation, options: SegmentOptions) -> Doubles:
    known = np.array(answer.scene.up) if answer.scene else options.up_vector
    return axes if known is None else np.vstack([known, axes[axes @ known < 0.999]])
