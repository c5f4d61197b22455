"""An answer as bytes, in each of the output formats."""

import colorsys
import io
from collections import Counter

import numpy as np
import orjson

from pointserve.arrays import Colours
from pointserve.formats import OUTPUTS, Annotation, Cloud
from pointserve.tasks.options import OutputFormat
from pointserve.tasks.results import Classification, Segmentation

MEDIA_TYPES = {
    "json": "application/json",
    "npy": "application/x-npy",
    **{name: output.media_type for name, output in OUTPUTS.items()},
}
_GOLDEN_TURN = 0.381966
_TONES = {"surface": (0.3, 0.75), "other": (0, 0.45)}
"""Saturation and value. What is no part or object is muted."""
_SHADES = [(0.7, 0.95), (0.9, 0.7), (0.45, 1), (1, 0.9), (0.6, 0.6)]


def to_json(result: Classification | Segmentation) -> bytes:
    return orjson.dumps(result, option=orjson.OPT_SERIALIZE_NUMPY)


def encode(result: Segmentation, cloud: Cloud, output: OutputFormat) -> bytes:
    """A cloud file keeps the fields that `cloud` was read with: read it with `ALL_FIELDS`."""
    if output == "json":
        return to_json(result)
    if output == "npy":
        return _to_npy(result)
    return OUTPUTS[output].write(cloud, _annotation(result))


def palette(result: Segmentation) -> Colours:
    """Each segment's colour. In a scene a class keeps its hue, and its objects are shades of it."""
    colours, seen = [], Counter[int]()
    for index, segment in enumerate(result.segments):
        by_class = result.mode == "scene" and segment.class_id is not None
        hue = (segment.class_id or 0) if by_class else index
        tone = _TONES.get(segment.kind, _SHADES[seen[hue] % len(_SHADES)])
        colours.append(colorsys.hsv_to_rgb((0.58 + hue * _GOLDEN_TURN) % 1, *tone))
        seen[hue] += 1
    return np.asarray(np.rint(255 * np.reshape(colours, (-1, 3))), np.uint8)


def _annotation(result: Segmentation) -> Annotation:
    """An invalid point's label, -1, picks the last entry of each table."""
    class_ids = [-1 if s.class_id is None else s.class_id for s in result.segments]
    fields = {
        "label": result.labels.astype(np.uint32),  # PCL finds it under no other type.
        "class_id": np.array([*class_ids, -1], np.int32).take(result.labels),
    }
    colours = np.vstack([palette(result), np.zeros(3, np.uint8)]).take(result.labels, axis=0)
    legend = [f"label {i} {segment.name!a}" for i, segment in enumerate(result.segments)]
    return Annotation(fields, colours, legend)


def _to_npy(result: Segmentation) -> bytes:
    """Two arrays in a row: the labels, then the rest of the answer as the bytes of its JSON."""
    summary = orjson.dumps({key: value for key, value in vars(result).items() if key != "labels"})
    buffer = io.BytesIO()
    np.save(buffer, result.labels.astype(np.min_scalar_type(-len(result.segments))))
    np.save(buffer, np.array(summary))
    return buffer.getvalue()
