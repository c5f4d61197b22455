"""Read a table from ASCII data.

`np.loadtxt` cannot read rows that hold lists, and keeps the GIL for as long as it runs.
"""

import codecs
import re
from collections.abc import Container
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from pointserve.arrays import Doubles, Indices
from pointserve.errors import Malformed, quoted
from pointserve.formats.binary import Bytes
from pointserve.formats.cloud import XYZ, Limits
from pointserve.formats.decimals import SPACE, parse_number
from pointserve.formats.precision import as_declared
from pointserve.formats.table import Rows, Table, Wanted
from pointserve.jit import kernel

_LF, _CR, _HASH = b"\n\r#"
_COMMENT = np.frombuffer(b"comment", np.uint8)
_LIST, _SKIP = -1, -1
_DONE, _SHORT_ROW, _NOT_A_NUMBER = range(3)
_LAST_WORD = re.compile(rb"\s*|[-+.0-9eEnNaAiI]+")
"""Where a file that was cut short stops: at a blank, or in the middle of a number."""


class _ShortRow(Malformed):
    """A line ended before its row did."""


def read_tables(data: memoryview, start: int, wanted: Wanted, limits: Limits) -> list[Rows]:
    """A row a line or, failing that, rows that wrap or share lines and use up every value."""
    for table, names in wanted:
        kept = sum(
            table.properties[i].repeat for n, i in table.scalars(names).items() if n not in XYZ
        )
        limits.check(expanded=8 * min(table.count * kept, len(data) // 2))
    start += 3 * (bytes(data[start : start + 3]) == codecs.BOM_UTF8)
    try:
        return _read_tables(data, start, wanted, by_line=True)
    except Malformed as refusal:
        try:
            return _read_tables(data, start, wanted, by_line=False)
        except Malformed:
            rows = sum(table.count for table, _ in wanted)
            if isinstance(refusal, _ShortRow) and count_lines(data, start) > rows:
                raise  # The rows do wrap, so the short line was not the fault.
            raise refusal from None


def count_lines(data: memoryview, start: int) -> int:
    """Those that are neither empty nor comments."""
    return _count_lines(np.frombuffer(data, np.uint8), start)


def line_number(text: Bytes, at: int) -> int:
    return 1 + max(int(np.count_nonzero(text[:at] == end)) for end in (_LF, _CR))


def _read_tables(data: memoryview, start: int, wanted: Wanted, by_line: bool) -> list[Rows]:
    found: list[Rows] = []
    for table, names in wanted:
        found.append(_read_rows(data, found[-1].end if found else start, table, names, by_line))
    if extra := count_lines(data, found[-1].end):
        last = next((table for table, _ in reversed(wanted) if table.count), wanted[0][0])
        raise last.miscounted(last.count + extra if by_line else "more")
    return found


def _read_rows(
    data: memoryview, start: int, table: Table, wanted: Container[str], by_line: bool
) -> Rows:
    text = np.frombuffer(data, np.uint8)
    repeats = [_LIST if p.length_type else p.repeat for p in table.properties]
    if not any(repeats):
        return Rows({}, start)
    scalars = table.scalars(wanted)
    firsts = [0, *accumulate(repeats[i] for i in scalars.values())]
    targets = np.full(len(repeats), _SKIP)
    targets[list(scalars.values())] = firsts[:-1]
    room = (len(text) - start + 1) // (2 * sum(map(abs, repeats))) + 1
    if table.count <= room:
        table.check_limit()
    values = np.empty((firsts[-1], min(table.count, room, table.limit)))
    status, at, lengths, items = _parse(
        text, start, np.array(repeats), targets, table.first_list(wanted), by_line, values
    )
    if status != _DONE and not _LAST_WORD.fullmatch(data, at):
        raise _bad_line(text, at, status, table, len(lengths))
    if len(lengths) < table.count:
        raise table.miscounted(len(lengths) + (_count_lines(text, at) if status == _DONE else 0))
    columns = {}
    for name, i in scalars.items():
        column = values[targets[i]] if repeats[i] == 1 else values[targets[i] :][: repeats[i]].T
        columns[name] = column if name in XYZ else as_declared(column, table.properties[i].type)
    return Rows(columns, at, lengths, items)


def _bad_line(text: Bytes, at: int, status: int, table: Table, row: int) -> Malformed:
    line = line_number(text, at)
    place = f"line {line} (row {row + 1} of the {table.count} declared {table.noun})"
    if status == _SHORT_ROW:
        return _ShortRow(f"{place} has fewer values than the header declares")
    word = re.split(rb"\s", text[at : at + 64].tobytes())[0]
    advice = ": put spaces between numbers, and no separators within" if b"," in word else ""
    return Malformed(f"{place} has {quoted(word)} where a number belongs{advice}")


@kernel
def next_row(text: Bytes, at: int) -> int:
    """Skip blanks, empty lines and comments."""
    in_comment = False
    while at < len(text):
        byte = text[at]
        if byte in (_LF, _CR):
            in_comment = False
        elif byte > SPACE and not in_comment:
            same = 0
            while (
                same < len(_COMMENT) and at + same < len(text) and text[at + same] == _COMMENT[same]
            ):
                same += 1
            in_comment = byte == _HASH or same == len(_COMMENT)
            if not in_comment:
                break
        at += 1
    return at


@kernel
def line_end(text: Bytes, at: int) -> int:
    while at < len(text) and text[at] != _LF and text[at] != _CR:
        at += 1
    return at


@kernel
def _count_lines(text: Bytes, at: int) -> int:
    at, lines = next_row(text, at), 0
    while at < len(text):
        at, lines = next_row(text, line_end(text, at)), lines + 1
    return lines


@kernel
def _parse(
    text: Bytes,
    at: int,
    repeats: NDArray[np.int64],
    targets: NDArray[np.int64],
    chosen: int,
    by_line: bool,
    values: Doubles,
) -> tuple[int, int, Indices, Indices]:
    """Fill `values`; returns a status, the place reached, and the `chosen` list of whole rows."""
    end = len(text)
    lengths = np.zeros(values.shape[1], np.int32)
    items = np.empty((end - at + 1) // 2 if chosen >= 0 else 0, np.int32)
    kept = 0
    for row in range(len(lengths)):
        while at < end and text[at] <= SPACE:
            at += 1
        if at < end and (text[at] == _HASH or text[at] == _COMMENT[0]):  # A call a row is slow.
            at = next_row(text, at)
        for p in range(len(repeats)):
            index, count = (-1, 0) if repeats[p] == _LIST else (0, repeats[p])
            while index < count:
                while at < end and text[at] <= SPACE:
                    if by_line and (text[at] == _LF or text[at] == _CR):
                        break
                    at += 1
                if at == end or text[at] <= SPACE:
                    return _SHORT_ROW, at, lengths[:row], items[:kept]
                if index >= 0 and p != chosen and targets[p] == _SKIP:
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
                        values[targets[p] + index, row] = value
                index += 1
        if by_line:
            at = line_end(text, at)
    return _DONE, at, lengths, items[:kept]
