"""Read a table from binary data, as views where its rows are all one size."""

import re
from collections.abc import Container
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from pointserve.arrays import Indices
from pointserve.formats.cloud import Columns
from pointserve.formats.table import Rows, Table, Wanted
from pointserve.jit import kernel

Bytes = NDArray[np.uint8]
_FILLER = re.compile(rb"[\0\s\x1a]*")


def read_tables(body: memoryview, wanted: Wanted) -> list[Rows]:
    found: list[Rows] = []
    for table, names in wanted:
        found.append(_read_rows(body, found[-1].end if found else 0, table, names))
    last = next((table for table, _ in reversed(wanted) if table.count), wanted[0][0])
    _check_end(body, found[-1].end, last)
    return found


def _read_rows(data: memoryview, start: int, table: Table, wanted: Container[str]) -> Rows:
    if any(p.length_type for p in table.properties):
        return _read_ragged(data, start, table, wanted)
    stride = _fixed_size(table)
    if table.count * stride > len(data) - start:
        raise table.miscounted((len(data) - start) // stride)
    table.check_limit()
    return Rows(_views(data[start:], table, wanted), start + table.count * stride)


def _check_end(data: memoryview, end: int, last: Table) -> None:
    """Refuse bytes beyond the declared rows. PCL pads its files with zeros, which are no rows."""
    if _FILLER.fullmatch(data, end):
        return
    stride, spare = _fixed_size(last), len(data) - end
    if not stride or spare % stride or any(p.length_type for p in last.properties):
        raise last.miscounted(f"{spare} bytes more than they take")
    raise last.miscounted(last.count + spare // stride)


def _fixed_size(table: Table) -> int:
    return sum(p.size for p in table.properties if not p.length_type)


def _views(data: memoryview, table: Table, wanted: Container[str]) -> Columns:
    offsets = [0, *accumulate(0 if p.length_type else p.size for p in table.properties)]
    return {
        name: table.properties[i].column(data, offsets[i], table.count, offsets[-1])
        for name, i in table.scalars(wanted).items()
    }


def _read_ragged(data: memoryview, start: int, table: Table, wanted: Container[str]) -> Rows:
    body = np.frombuffer(data, np.uint8)[start:]
    sizes = np.array([p.size for p in table.properties])
    prefixes = np.array([p.length_type.itemsize if p.length_type else 0 for p in table.properties])
    big_endian = any(p.length_type and p.length_type.byteorder == ">" for p in table.properties)
    room = len(body) // (_fixed_size(table) + prefixes.sum())
    if table.count <= room:
        table.check_limit()
    chosen = table.first_list(wanted)
    fixed, lengths, items, used = _separate(
        body, min(table.count, room, table.limit), sizes, prefixes, big_endian, chosen
    )
    if len(lengths) < table.count:
        raise table.miscounted(len(lengths))
    columns = _views(fixed.data, table, wanted)
    return Rows(columns, start + used, lengths, items.view(table.properties[chosen].type))


@kernel
def _separate(
    body: Bytes,
    rows: int,
    sizes: NDArray[np.int64],
    prefixes: NDArray[np.int64],
    big_endian: bool,
    chosen: int,
) -> tuple[Bytes, Indices, Bytes, int]:
    """Split rows into their fixed-size bytes and the `chosen` list's, until the body runs out."""
    fixed = np.empty(rows * sizes[prefixes == 0].sum(), np.uint8)
    items = np.empty(len(body) if chosen >= 0 else 0, np.uint8)
    lengths = np.zeros(rows, np.int32)
    at = fixed_end = items_end = 0
    for row in range(rows):
        for p in range(len(sizes)):
            length = 0 if prefixes[p] else 1
            for byte in range(min(prefixes[p], len(body) - at)):
                shift = prefixes[p] - 1 - byte if big_endian else byte
                length |= np.int64(body[at + byte]) << 8 * shift  # type: ignore[assignment]
            at += prefixes[p]
            size = length * sizes[p]
            if not 0 <= length <= len(body) or at + size > len(body):
                return fixed, lengths[:row], items[:0], at
            if p == chosen:
                lengths[row] = length
                for byte in range(size):
                    items[items_end + byte] = body[at + byte]
                items_end += size
            elif not prefixes[p]:
                for byte in range(size):
                    fixed[fixed_end + byte] = body[at + byte]
                fixed_end += size
            at += size
    return fixed, lengths, items[:items_end], at
