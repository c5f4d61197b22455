"""Read a table from ASCII data, one row a line.

`np.loadtxt` cannot read rows that hold lists, and keeps the GIL for as long as it runs.
"""

import re

import numpy as np
from numpy.typing import NDArray

from pointserve.arrays import Doubles, Indices
from pointserve.errors import Malformed, quoted
from pointserve.formats.binary import Bytes
from pointserve.formats.decimals import SPACE, parse_number
from pointserve.formats.table import Rows, Table
from pointserve.jit import kernel

_LF, _CR, _HASH = b"\n\r#"
_LIST, _SKIP = -1, -1
_DONE, _SHORT_ROW, _NOT_A_NUMBER = range(3)
_LAST_WORD = re.compile(rb"\s*|[-+.0-9eEnNaAiI]+")
"""Where a file that was cut short stops: at a blank, or in the middle of a number."""


def read_rows(data: memoryview, start: int, table: Table, wanted: list[str]) -> Rows:
    text = np.frombuffer(data, np.uint8)
    repeats = [_LIST if p.length_type else p.repeat for p in table.properties]
    if not any(repeats):
        return Rows({}, start)
    scalars = table.scalars(wanted)
    targets = np.full(len(repeats), _SKIP)
    targets[list(scalars.values())] = range(len(scalars))
    room = (len(text) - start + 1) // (2 * sum(map(abs, repeats))) + 1
    if table.count <= room:
        table.check_limit()
    values = np.empty((len(scalars), min(table.count, room, table.limit)))
    status, at, lengths, items = _parse(
        text, start, np.array(repeats), targets, table.first_list(wanted), values
    )
    if status != _DONE and not _LAST_WORD.fullmatch(data, at):
        raise _bad_line(text, at, status, table, len(lengths))
    if len(lengths) < table.count:
        raise table.miscounted(len(lengths) + (_count_lines(text, at) if status == _DONE else 0))
    return Rows(dict(zip(scalars, values, strict=True)), at, lengths, items)


def check_end(data: memoryview, end: int, last: Table) -> None:
    if extra := _count_lines(np.frombuffer(data, np.uint8), end):
        raise last.miscounted(last.count + extra)


def _bad_line(text: Bytes, at: int, status: int, table: Table, row: int) -> Malformed:
    line = 1 + max(np.count_nonzero(text[:at] == end) for end in (_LF, _CR))
    place = f"line {line} (row {row + 1} of the {table.count} declared {table.noun})"
    if status == _SHORT_ROW:
        return Malformed(f"{place} has fewer values than the header declares")
    word = re.split(rb"\s", text[at : at + 64].tobytes())[0]
    return Malformed(
        f"{place} has {quoted(word)} where a number belongs: "
        "write numbers with a decimal point, and separate them with spaces"
    )


@kernel
def _next_row(text: Bytes, at: int) -> int:
    """Skip blanks, empty lines and comments."""
    while at < len(text) and (text[at] <= SPACE or text[at] == _HASH):
        at = _line_end(text, at) if text[at] == _HASH else at + 1
    return at


@kernel
def _line_end(text: Bytes, at: int) -> int:
    while at < len(text) and text[at] != _LF and text[at] != _CR:
        at += 1
    return at


@kernel
def _count_lines(text: Bytes, at: int) -> int:
    at, lines = _next_row(text, at), 0
    while at < len(text):
        at, lines = _next_row(text, _line_end(text, at)), lines + 1
    return lines


@kernel
def _parse(
    text: Bytes,
    at: int,
    repeats: NDArray[np.int64],
    targets: NDArray[np.int64],
    chosen: int,
    values: Doubles,
) -> tuple[int, int, Indices, Indices]:
    """Fill `values`; returns a status, the place reached, and the `chosen` list of whole rows."""
    end = len(text)
    lengths = np.zeros(values.shape[1], np.int32)
    items = np.empty((end - at + 1) // 2 if chosen >= 0 else 0, np.int32)
    kept = 0
    for row in range(len(lengths)):
        at = _next_row(text, at)
        for p in range(len(repeats)):
            index, count = (-1, 0) if repeats[p] == _LIST else (0, repeats[p])
            while index < count:
                while at < end and text[at] <= SPACE and text[at] != _LF and text[at] != _CR:
                    at += 1
                if at == end or text[at] <= SPACE:
                    return _SHORT_ROW, at, lengths[:row], items[:kept]
                if index >= 0 and p != chosen and (index or targets[p] == _SKIP):
                    while at < end and text[at] > SPACE:
                        at += 1
                else:
                    value, after = parse_number(text, at)
                    whole = abs(value) < 2**31 and value == np.floor(value)
                    if after < 0 or (repeats[p] == _LIST and not whole):
                        return _NOT_A_NUMBER, at, lengths[:row], items[:kept]
                    at = after
                    if index < 0:
                        count = int(value)
                    elif p == chosen:
                        items[kept] = value
                        kept, lengths[row] = kept + 1, count
                    else:
                        values[targets[p], row] = value
                index += 1
        at = _line_end(text, at)
    return _DONE, at, lengths, items[:kept]
