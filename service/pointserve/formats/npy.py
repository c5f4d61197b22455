"""NumPy's .npy: an (n, 3 or more) or (height, width, 3 or more) array, or one with named fields."""

import io
import math
import re
from collections.abc import Container
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pointserve.errors import Unusable
from pointserve.formats.cloud import XYZ, Cloud, Limits, pop_points, require_xyz, spellings_of
from pointserve.formats.columns import MOST_COLUMNS, from_rows
from pointserve.formats.damage import blamed_on
from pointserve.formats.table import miscounted

SIGNATURE = re.compile(rb"\x93NUMPY")


def read(data: memoryview, limits: Limits, fields: Container[str]) -> Cloud:
    array = _view(data, limits)
    grid = array.shape if array.dtype.names else array.shape[:-1]
    if not array.dtype.names:
        _check_columns(array)
    if len(grid) not in (1, 2):
        raise Unusable(f"the array's shape is {array.shape}: save (n, 3) or (height, width, 3)")
    count = math.prod(grid)
    limits.check(points=count)
    height = grid[0] if len(grid) == 2 and count else 1
    if not array.dtype.names:
        return from_rows(array.reshape(count, array.shape[-1]), "npy", fields, height)

    records = array.reshape(count)
    names = [name for name in array.dtype.names if _is_field(records[name])]
    spellings = spellings_of(names)
    require_xyz(list(spellings))
    keyed = zip(spellings, names, strict=True)
    columns = {key: records[name] for key, name in keyed if key in XYZ or key in fields}
    columns = {k: v.view(np.uint8) if v.dtype == bool else v for k, v in columns.items()}
    return Cloud(pop_points(columns), "npy", height, fields=columns, spellings=spellings)


def _view(data: memoryview, limits: Limits) -> NDArray[Any]:
    """`np.load` would allocate whatever the header declares, and copy."""
    head, npy = io.BytesIO(data[: limits.header_bytes]), np.lib.format
    with blamed_on("the array's header"):
        first_version = npy.read_magic(head) == (1, 0)
        read_header = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
        shape, fortran, kind = read_header(head)
        if kind.hasobject:
            raise Unusable("the file holds pickled Python objects: save a plain array of numbers")
        declared, body = math.prod(shape) * kind.itemsize, data[head.tell() :]
        if declared != len(body):
            raise miscounted(declared, "bytes of values", len(body))
        return np.frombuffer(body, kind).reshape(shape, order="F" if fortran else "C")


def _check_columns(array: NDArray[Any]) -> None:
    if array.dtype.kind not in "fiu" or array.itemsize > 8:
        raise Unusable(f"the array holds {array.dtype}: save it as float32 or float64")
    if array.ndim == 2 and len(array) == 3 and array.shape[1] > 16:
        raise Unusable(f"the array's shape is {array.shape}: transpose it, to one point a row")
    if not array.ndim or not 3 <= array.shape[-1] <= MOST_COLUMNS:
        raise Unusable(f"the array's shape is {array.shape}: its last axis must start with x, y, z")


def _is_field(values: NDArray[Any]) -> bool:
    sized = values.itemsize <= 8 and values.ndim <= 2 and 0 not in values.shape[1:]
    return values.dtype.kind in "fiub" and sized
