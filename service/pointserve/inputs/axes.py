"""How users say which way is up, and what a unit of length is."""

import math
from collections.abc import Callable
from typing import Annotated

import numpy as np
from pydantic import AfterValidator

from pointserve.arrays import Doubles
from pointserve.errors import quoted

METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254, "ft": 0.3048}


def parse_up(text: str) -> Doubles:
    """A unit vector from `z`, `-y`, `+x` or `0,-0.8,-0.6`. A URL's `+` arrives as a space."""
    axis = text.strip().lower()
    if axis.removeprefix("+") in ("x", "y", "z", "-x", "-y", "-z"):
        return np.asarray(np.eye(3)["xyz".index(axis[-1])] * (-1 if "-" in axis else 1))
    try:
        x, y, z = map(float, text.split(","))
    except ValueError:
        x = y = z = 0.0
    if not 1e-30 < math.hypot(x, y, z) < math.inf:
        raise ValueError(f"{quoted(text)} is neither an axis like z or -y nor a vector like 0,1,1")
    return np.array([value / math.hypot(x, y, z) for value in (x, y, z)])


def parse_unit(text: str) -> float:
    """Metres per unit, from a unit's name or a number."""
    try:
        metres = METRES_PER_UNIT.get(text.strip().lower()) or float(text)
    except ValueError:
        metres = 0.0
    if not 1e-9 <= metres <= 1e9:
        names = ", ".join(METRES_PER_UNIT)
        raise ValueError(f"{quoted(text)} is neither one of {names} nor a length in metres")
    return metres


def _parsed_by(parse: Callable[[str], object]) -> AfterValidator:
    def check(text: str) -> str:
        parse(text)
        return text

    return AfterValidator(check)


Up = Annotated[str, _parsed_by(parse_up)]
Unit = Annotated[str, _parsed_by(parse_unit)]
