"""Random choices."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

T = TypeVar("T")


def pick(options: Sequence[T], rng: Generator, weights: ArrayLike | None = None) -> T:
    shares = np.cumsum(np.ones(len(options)) if weights is None else weights)
    return options[int(np.searchsorted(shares, rng.random() * shares[-1], side="right"))]


def log_uniform(low: float, high: float, rng: Generator) -> float:
    return float(low * (high / low) ** rng.random())
