"""Colour, in each of the ways that files hold it."""

import numpy as np

from pointserve.arrays import Floats
from pointserve.formats.cloud import Cloud

_CHANNELS = (
    ("red", "green", "blue"),
    ("r", "g", "b"),
    ("diffuse_red", "diffuse_green", "diffuse_blue"),
)
PACKED_COLOUR = ("rgb", "rgba")
"""PCL's: the bytes blue, green, red and alpha in one 32-bit value, often declared a float."""
COLOUR_FIELDS = (*(name for names in _CHANNELS for name in names), *PACKED_COLOUR)


def colours(cloud: Cloud) -> Floats | None:
    """(n, 3) in 0..1, from a cloud read with `COLOUR_FIELDS`. All black counts as no colour."""
    values = _stored(cloud)
    if values is None or not values.any():
        return None
    # The type says too little: LAS often has 8-bit values in 16 bits, and text has no types.
    brightest, fractions = values.max(), values.dtype.kind == "f"
    white = 1 if fractions and brightest <= 1 else 255 if brightest <= 255 else 65535
    scaled: Floats = np.clip(values.astype(np.float32) / np.float32(white), 0, 1)
    return scaled


def _stored(cloud: Cloud) -> np.typing.NDArray[np.number] | None:
    fields = cloud.fields
    for names in _CHANNELS:
        if all(name in fields for name in names):
            stacked = np.column_stack([fields[name] for name in names])
            return np.asarray(np.nan_to_num(stacked, posinf=0))
    for name in PACKED_COLOUR:
        if name in fields and fields[name].itemsize == 4:
            packed = fields[name].astype(fields[name].dtype.newbyteorder("<"))
            return packed.view(np.uint8).reshape(-1, 4)[:, 2::-1]
    return None
