"""An answer as bytes, in each of the output formats."""

import colorsys
import io

import numpy as np
import orjson

from pointserve.formats import Cloud, pcd, ply
from pointserve.tasks.options import OutputFormat
from pointserve.tasks.results import Classification, Segment, Segmentation

MEDIA_TYPES: dict[OutputFormat, str] = {
    "json": "application/json",
    "npy": "application/x-npy",
    "ply": "application/x-ply",
    "pcd": "application/x-pcd",
}
_GOLDEN_TURN = 0.381966


def to_json(result: Classification | Segmentation) -> bytes:
    return orjson.dumps(result, option=orjson.OPT_SERIALIZE_NUMPY)


def encode(result: Segmentation, cloud: Cloud, output: OutputFormat) -> bytes:
    if output == "json":
        return to_json(result)
    if output == "npy":
        return _to_npy(result)
    colours = np.array(
        [*(colour(i, s) for i, s in enumerate(result.segments)), (0, 0, 0)], np.uint8
    )
    legend = [f"label {i} {segment.name!a}" for i, segment in enumerate(result.segments)]
    writer = ply.write if output == "ply" else pcd.write
    return writer(cloud, result.labels, colours.take(result.labels, axis=0), legend)


def colour(index: int, segment: Segment) -> tuple[int, ...]:
    """Hues far apart for neighbouring indices, muted for what is no part or object."""
    saturation, value = {"surface": (0.15, 0.75), "other": (0, 0.45)}.get(segment.kind, (0.7, 0.95))
    rgb = colorsys.hsv_to_rgb((0.58 + index * _GOLDEN_TURN) % 1, saturation, value)
    return tuple(round(255 * channel) for channel in rgb)


def _to_npy(result: Segmentation) -> bytes:
    """Two arrays in a row: the labels, then the rest of the answer as the bytes of its JSON."""
    summary = orjson.dumps({key: value for key, value in vars(result).items() if key != "labels"})
    buffer = io.BytesIO()
    np.save(buffer, result.labels.astype(np.min_scalar_type(-len(result.segments))))
    np.save(buffer, np.array(summary))
    return buffer.getvalue()
