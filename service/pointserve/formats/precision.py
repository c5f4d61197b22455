"""The narrowest type that loses nothing of what a file held.

Text is read as doubles, but most tools want float32, and Open3D reads a double PCD as zeros.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pointserve.arrays import Doubles
from pointserve.formats.cloud import Notation
from pointserve.jit import kernel

_NEGLIGIBLE = {"decimal": 1e-12, "decimal float32": 1e-5}
"""Of the values' spread. Map coordinates that are declared float32 would lose far more."""
_SPREAD_SAMPLE = 4096


def narrowed(values: NDArray[Any], notation: Notation) -> NDArray[Any]:
    """`values` as float32 if they fit, and else as they are."""
    if values.dtype != np.float64:
        return values
    with np.errstate(over="ignore", invalid="ignore"):
        single = values.astype(np.float32)
        if notation == "binary":
            fits = np.array_equal(single, values, equal_nan=True)
        else:
            tolerance = _NEGLIGIBLE[notation] * _spread(values)
            fits = _keeps_digits(np.ascontiguousarray(values).ravel(), tolerance)
    return single if fits else values


def as_declared(values: Doubles, declared: np.dtype[Any]) -> NDArray[Any]:
    """Numbers from text in the type that their header gives them, if they fit it."""
    if declared.kind == "f":
        return narrowed(values, "decimal float32") if declared.itemsize <= 4 else values
    with np.errstate(invalid="ignore"):
        whole = values.astype(declared)
    return whole if np.array_equal(whole, values) else values


def as_fitting(values: Doubles) -> NDArray[Any]:
    """Numbers from text that has no types."""
    for declared in (np.uint8, np.int32):
        if (whole := as_declared(values, np.dtype(declared))) is not values:
            return whole
    return narrowed(values, "decimal")


def _spread(values: Doubles) -> float:
    """The widest column's interquartile range, which zeros for "no return" must not widen."""
    sample = values[:: len(values) // _SPREAD_SAMPLE + 1]
    columns = [column[np.isfinite(column) & (column != 0)] for column in np.atleast_2d(sample.T)]
    return max((float(np.ptp(np.percentile(c, [25, 75]))) for c in columns if len(c)), default=0.0)


@kernel
def _keeps_digits(values: Doubles, tolerance: float) -> bool:
    """Whether each value's float32 is within `tolerance`, or prints as the value's own digits."""
    for value in values:
        single = np.float64(np.float32(value))
        if not np.isfinite(value) or abs(single - value) <= tolerance:
            continue
        sixth_digit = 10.0 ** (np.floor(np.log10(abs(value))) - 5)
        for place in (sixth_digit, sixth_digit / 10, sixth_digit / 100, sixth_digit / 1000):
            if abs(np.rint(single / place) * place - value) <= tolerance + 1e-14 * abs(value):
                break
        else:
            return False
    return True
