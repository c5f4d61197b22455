"""Headerless rows of float32, as KITTI and nuScenes store their sweeps."""

from collections.abc import Container

import numpy as np

from pointserve.arrays import Floats
from pointserve.errors import Malformed, Unusable
from pointserve.formats.cloud import Cloud, Limits
from pointserve.formats.columns import from_rows

ADVICE = "the option columns, the number of float32 values a point: 4 for KITTI, 5 for nuScenes"
_USUAL_COLUMNS = range(3, 8)
_JUDGED_VALUES = 4200
"""A multiple of each of those."""


def read(data: memoryview, limits: Limits, fields: Container[str], columns: int | None) -> Cloud:
    if columns is None:
        raise Unusable(f"a headerless file needs {ADVICE}")
    count, spare = divmod(len(data), 4 * columns)
    if spare:
        raise Malformed(
            f"the file's {len(data)} bytes are not whole rows of {columns} float32 values: "
            "it is cut short, or columns is wrong"
        )
    limits.check(points=count)
    values = np.frombuffer(data, "<f4")
    _check_period(values, columns)
    return from_rows(values.reshape(count, columns), "bin", fields)


def _check_period(values: Floats, columns: int) -> None:
    """A wrong count often divides the size too. It mixes the columns, so that all look alike."""
    if len(values) < _JUDGED_VALUES or columns not in _USUAL_COLUMNS:
        return
    with np.errstate(invalid="ignore"):
        sizes = np.log1p(np.abs(np.nan_to_num(values[:_JUDGED_VALUES])))
    contrast = {n: sizes.reshape(-1, n).mean(axis=0).var() for n in _USUAL_COLUMNS}
    for rival, found in contrast.items():
        if rival % columns and found > max(20 * contrast[columns], sizes.var() / 10, 1e-6):
            raise Unusable(f"the values repeat in rows of {rival}, not {columns}: correct columns")
