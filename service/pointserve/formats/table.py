"""Rows of typed properties, which is what a PLY element and a PCD body both are."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pointserve.arrays import Indices
from pointserve.errors import Malformed, TooLarge
from pointserve.formats.cloud import Columns


@dataclass(frozen=True)
class Property:
    name: str
    type: np.dtype[Any]
    repeat: int = 1
    length_type: np.dtype[Any] | None = None
    """Set for a list, which starts with its own length."""

    @property
    def size(self) -> int:
        return self.type.itemsize * self.repeat


@dataclass(frozen=True)
class Table:
    noun: str
    """What messages call the rows."""
    count: int
    limit: int
    properties: list[Property] = field(default_factory=list)

    def scalars(self, wanted: list[str]) -> dict[str, int]:
        """The position of each wanted property that holds a plain value; the first, if repeated."""
        positions: dict[str, int] = {}
        for position, p in enumerate(self.properties):
            if p.name in wanted and p.length_type is None and p.repeat:
                positions.setdefault(p.name, position)
        return positions

    def first_list(self, wanted: list[str]) -> int:
        lists = (i for i, p in enumerate(self.properties) if p.length_type and p.name in wanted)
        return next(lists, -1)

    def check_limit(self) -> None:
        if self.count > self.limit:
            raise TooLarge(f"the file has {self.count} {self.noun}; the limit is {self.limit}")

    def miscounted(self, held: int | str) -> Malformed:
        return Malformed(
            f"the file declares {self.count} {self.noun}, holds {held}: "
            "it is cut short or its header is wrong, so save or send it again"
        )


@dataclass(frozen=True)
class Rows:
    """The wanted plain values, the wanted list's lengths and items, and where the rows ended."""

    columns: Columns
    end: int
    lengths: Indices = field(default_factory=lambda: np.empty(0, np.int32))
    items: np.typing.NDArray[Any] = field(default_factory=lambda: np.empty(0, np.int32))
