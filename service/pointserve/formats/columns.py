"""What the columns of a table without a header are."""

from collections.abc import Container
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pointserve.arrays import Doubles
from pointserve.formats.cloud import XYZ, Cloud, pop_points

MOST_COLUMNS = 256
_JUDGED_ROWS = 1000


def name_columns(rows: NDArray[Any]) -> list[str]:
    """x, y and z; then normals, colour or a lone intensity, where the values leave no doubt."""
    names = [*XYZ, *(f"column{index + 1}" for index in range(3, rows.shape[1]))]
    if len(names) == 4:
        return [*XYZ, "intensity"]
    if len(names) < 6:
        return names
    with np.errstate(all="ignore"):
        sample = rows[:: len(rows) // _JUDGED_ROWS + 1].astype(np.float64)
        for triple, fits in (("nx ny nz", _are_normals), ("red green blue", _are_colours)):
            free = [i for i in range(3, len(names) - 2) if _unnamed(names[i : i + 3])]
            if len(starts := [i for i in free if fits(sample[:, i : i + 3])]) == 1:
                names[starts[0] : starts[0] + 3] = triple.split()
    return names


def from_rows(rows: NDArray[Any], name: str, fields: Container[str], height: int = 1) -> Cloud:
    names = name_columns(rows) if fields else XYZ
    columns = {key: rows[:, i] for i, key in enumerate(names) if key in XYZ or key in fields}
    return Cloud(pop_points(columns), name, height, fields=columns)


def _unnamed(names: list[str]) -> bool:
    return all(name.startswith("column") for name in names)


def _are_normals(values: Doubles) -> bool:
    lengths = np.linalg.norm(values, axis=1)
    given = lengths[lengths > 0]
    return bool(len(given) and np.abs(given - 1).max() < 0.02)


def _are_colours(values: Doubles) -> bool:
    """Bytes, or fractions."""
    within = (values >= 0) & ((values <= 1) | ((values <= 255) & (values % 1 == 0)))
    return bool(within.all())
