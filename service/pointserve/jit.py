"""Numba compilation, with the options that every kernel shares."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar, cast

import numba

from pointserve.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk, and release the GIL while running."""
    return _compile(function, fastmath=False)


def summing_kernel(function: Function) -> Function:
    """A kernel that may reorder floating-point sums, without which they cannot vectorise."""
    return _compile(function, fastmath=True)


def _compile(function: Function, fastmath: bool) -> Function:
    compiled = numba.njit(nogil=True, error_model="numpy", fastmath=fastmath)(function)
    with suppress(RuntimeError):  # No folder can be written to, so each start compiles.
        compiled._cache = KernelCache(function)  # type: ignore[attr-defined]
    return cast(Function, compiled)
