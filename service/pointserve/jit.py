"""Numba compilation, with the options that every kernel shares."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk, and release the GIL while running."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def summing_kernel(function: Function) -> Function:
    """A kernel that may reorder floating-point sums, without which they cannot vectorise."""
    compile_fast = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=True)
    return cast(Function, compile_fast(function))
