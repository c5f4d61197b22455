"""A cloud and its annotation as the binary rows that PLY and PCD both store."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pointserve.formats.cloud import XYZ, Cloud, Columns, spellings_of
from pointserve.formats.colour import COLOUR_FIELDS
from pointserve.formats.precision import narrowed

KEPT_PREFIX = "input_"


def kept_fields(cloud: Cloud, needed: Iterable[str]) -> Columns:
    """The cloud's fields, under names that suit any header and leave the `needed` ones free."""
    taken = {*XYZ, *needed}
    if taken & set(COLOUR_FIELDS):  # A reader must not find two colours.
        taken |= {*COLOUR_FIELDS, "alpha"}
    used, kept = taken | set(cloud.fields), {}
    for key, values in cloud.fields.items():
        name = re.sub(r"[^!-~]", "_", cloud.spellings.get(key, key))
        while name.lower() in (taken if name.lower() == key else used):
            name = KEPT_PREFIX + name
        used.add(name.lower())
        kept[name] = values.astype(np.float32) if values.dtype.str[1:] == "f2" else values
    return kept


def one_value_each(columns: Columns, wide_integers: bool = True) -> Columns:
    """For formats whose fields hold a single value, and perhaps no integer of 64 bits."""
    pairs = [pair for item in columns.items() for pair in _split(*item, wide_integers)]
    names = spellings_of(name for name, _ in pairs).values()
    return dict(zip(names, (values for _, values in pairs), strict=True))


def _split(name: str, values: NDArray[Any], wide: bool) -> Iterator[tuple[str, NDArray[Any]]]:
    if values.ndim > 1:
        for index, column in enumerate(values.T):
            yield from _split(f"{name}_{index}", column, wide)
    elif wide or values.dtype.kind == "f" or values.itemsize < 8:
        yield name, values
    elif np.array_equal(narrow := values.astype(f"{values.dtype.kind}4"), values):
        yield name, narrow
    else:
        yield f"{name}_high", (values >> 32).astype(f"{values.dtype.kind}4")
        yield f"{name}_low", values.astype(np.uint32)


def pack(cloud: Cloud, columns: Columns) -> NDArray[np.void]:
    """Little-endian rows of x, y, z and `columns`."""
    points = narrowed(cloud.points, cloud.notation)
    columns = dict(zip(XYZ, points.T, strict=True)) | columns
    layout = [(name, v.dtype.newbyteorder("<"), v.shape[1:]) for name, v in columns.items()]
    rows = np.empty(len(points), layout)
    for name, values in columns.items():
        rows[name] = values
    return rows
