"""Rows of typed properties, which is what a PLY element and a PCD body both are."""

from collections.abc import Container
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from pointserve.arrays import Indices
from pointserve.errors import Malformed, TooLarge
from pointserve.formats.cloud import XYZ, Columns, Notation, spellings_of

PADDING = "_"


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

    def column(self, buffer: Any, offset: int, count: int, stride: int) -> np.typing.NDArray[Any]:
        """A view of this property in `count` rows."""
        strides = stride, self.type.itemsize
        values = np.ndarray((count, self.repeat), self.type, buffer[offset:], strides=strides)
        return values[:, 0] if self.repeat == 1 else values


@dataclass(frozen=True)
class Table:
    noun: str
    """What messages call the rows."""
    count: int
    limit: int
    properties: list[Property] = field(default_factory=list)

    @cached_property
    def spellings(self) -> dict[str, str]:
        """Each property's name, in order, under the lower-case key that it is asked for by."""
        return spellings_of(p.name for p in self.properties)

    @cached_property
    def plain(self) -> dict[str, int]:
        """The position of each property that is neither a list nor padding."""
        return {
            key: position
            for position, (key, p) in enumerate(zip(self.spellings, self.properties, strict=True))
            if p.length_type is None and p.repeat and p.name != PADDING
        }

    def scalars(self, wanted: Container[str]) -> dict[str, int]:
        return {key: position for key, position in self.plain.items() if key in wanted}

    def with_xyz(self, fields: Container[str]) -> set[str]:
        return {*XYZ, *self.scalars(fields)}

    def first_list(self, wanted: Container[str]) -> int:
        keyed = enumerate(zip(self.spellings, self.properties, strict=True))
        return next((i for i, (key, p) in keyed if p.length_type and key in wanted), -1)

    def text_notation(self) -> Notation:
        single = all(self.properties[self.plain[axis]].type.itemsize <= 4 for axis in XYZ)
        return "decimal float32" if single else "decimal"

    def check_limit(self) -> None:
        if self.count > self.limit:
            raise TooLarge(f"the file has {self.count} {self.noun}; the limit is {self.limit}")

    def miscounted(self, held: int | str) -> Malformed:
        return miscounted(self.count, self.noun, held)


def miscounted(declared: int, noun: str, held: int | str) -> Malformed:
    return Malformed(
        f"the file declares {declared} {noun}, holds {held}: "
        "it is cut short or its header is wrong, so save or send it again"
    )


Wanted = list[tuple[Table, Container[str]]]
"""A body's tables in order, each with the names to read from it."""


@dataclass(frozen=True)
class Rows:
    """The wanted plain values, the wanted list's lengths and items, and where the rows ended."""

    columns: Columns
    end: int
    lengths: Indices = field(default_factory=lambda: np.empty(0, np.int32))
    items: np.typing.NDArray[Any] = field(default_factory=lambda: np.empty(0, np.int32))
