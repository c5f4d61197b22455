"""Text tables: XYZ, PTS, CSV and TXT, as programs, people and spreadsheets save them."""

import io
import re
from collections.abc import Callable, Container, Iterator
from contextlib import suppress

import numpy as np

from pointserve.arrays import Doubles
from pointserve.errors import Malformed, TooLarge, quoted
from pointserve.formats import text
from pointserve.formats.cloud import XYZ, Cloud, Limits, pop_points, spellings_of
from pointserve.formats.columns import MOST_COLUMNS, name_columns
from pointserve.formats.dialect import (
    MISSING,
    Dialect,
    cells_of,
    count_on,
    find_dialect,
    is_number,
    is_skipped,
    name_header,
)
from pointserve.formats.precision import as_fitting
from pointserve.formats.table import miscounted

_SLICE_BYTES = 2**19
"""NumPy holds the GIL while it parses, so other requests wait for as long as one slice takes."""
_PTS_FIELDS = {
    4: ["intensity"],
    6: ["red", "green", "blue"],
    7: ["intensity", "red", "green", "blue"],
}


def recognises(data: memoryview) -> bool:
    return _dialect(data) is not None


def read(data: memoryview, limits: Limits, fields: Container[str]) -> Cloud:
    dialect = _dialect(data)
    if dialect is None:
        head = bytes(data[: limits.header_bytes])
        if b"\0" in head:
            raise Malformed("the file has NUL bytes, so it is not plain text: save it as UTF-8")
        example = quoted(b"".join(head.strip().splitlines()[:3][-1:]), 60)
        raise Malformed(
            f"the text has no rows of three or more plain numbers, but lines like {example}"
        )
    if len(dialect.numeric) > MOST_COLUMNS:
        raise TooLarge(f"the table has {len(dialect.numeric)} columns; the limit is {MOST_COLUMNS}")
    if fields or len(data) > 6 * limits.points:
        lines = text.count_lines(data, dialect.start)
        limits.check(lines, expanded=8 * lines * (len(dialect.numeric) - 3) if fields else 0)

    declared = [dialect.count or 0]
    slices = _parse(data, dialect, declared)
    first = next(slices)
    spellings = spellings_of(_names(dialect, first))
    kept = {
        key: index
        for index, key in enumerate(spellings)
        if key in XYZ or (key in fields and dialect.numeric[index])
    }
    chosen = list(kept.values())
    table = np.concatenate([first[:, chosen], *(rows[:, chosen] for rows in slices)])
    limits.check(points=len(table))
    if dialect.count is not None and sum(declared) != len(table):
        raise miscounted(sum(declared), "points", len(table))
    columns = dict(zip(kept, table.T, strict=True))
    points = pop_points(columns)
    typed = {key: as_fitting(values) for key, values in columns.items()}
    return Cloud(points, "text", fields=typed, spellings=spellings, notation="decimal")


def _dialect(data: memoryview) -> Dialect | None:
    head = bytes(data[: Limits.header_bytes])
    return None if b"\0" in head else find_dialect(head, whole=len(head) == len(data))


def _names(dialect: Dialect, rows: Doubles) -> list[str]:
    if dialect.header:
        return name_header(dialect.header, dialect.numeric)
    names = [f"unread{index}" for index in range(len(dialect.numeric))]
    numeric = np.flatnonzero(dialect.numeric).tolist()
    if len(numeric) > 3 and len(rows) > 2 and (np.diff(rows[:, numeric[0]]) == 1).all():
        names[numeric.pop(0)] = "index"
    if dialect.count is not None and len(numeric) in _PTS_FIELDS:
        found = [*XYZ, *_PTS_FIELDS[len(numeric)]]
    else:
        found = name_columns(rows[:, numeric])
    for index, name in zip(numeric, found, strict=True):
        names[index] = name
    return names


def _parse(data: memoryview, dialect: Dialect, declared: list[int]) -> Iterator[Doubles]:
    """The rows, a slice of the file at a time. Each further scan's count joins `declared`."""
    line, at = dialect.first_line, dialect.start
    while at < len(data):
        piece = bytes(data[at : at + _SLICE_BYTES])
        if at + len(piece) < len(data):
            end = piece.rfind(b"\n") + 1 or piece.rfind(b"\r") + 1
            if not end:
                raise TooLarge(f"line {line} is longer than the limit of {_SLICE_BYTES} bytes")
            piece = piece[:end]
        rows = _parse_regular(piece, dialect)
        yield _parse_by_cell(piece, dialect, line, declared) if rows is None else rows
        line += text.line_number(np.frombuffer(piece, np.uint8), len(piece)) - 1
        at += len(piece)


def _parse_regular(piece: bytes, dialect: Dialect) -> Doubles | None:
    """None unless each line is a whole row, with one kind of decimal mark."""
    if dialect.separator != "," and b"," in piece and b"." not in piece:
        piece = piece.replace(b",", b".")
    unread: dict[int | str, Callable[[str], float]] = {
        i: lambda _: np.nan for i, holds in enumerate(dialect.numeric) if not holds
    }
    with suppress(ValueError):
        if piece and not piece.isspace() and not (unread and re.search(rb"[#%]|//", piece)):
            lines = io.BytesIO(piece if b"\n" in piece else piece.replace(b"\r", b"\n"))
            rows = np.loadtxt(
                lines,
                comments=None,
                delimiter=dialect.separator,
                quotechar='"',
                converters=unread,
                ndmin=2,
                encoding="latin-1",
            )
            return rows if rows.shape[1] == len(dialect.numeric) else None
    return None


def _parse_by_cell(piece: bytes, dialect: Dialect, first_line: int, declared: list[int]) -> Doubles:
    width, rows, marks = len(dialect.numeric), [], set[str]()
    for number, raw in enumerate(piece.splitlines(), first_line):
        if is_skipped(line := raw.decode(errors="replace")):
            continue
        if dialect.count is not None and (count := count_on(line)) is not None:
            declared.append(count)
            continue
        cells = cells_of(line, dialect.separator)
        if dialect.header and [*filter(None, cells)] == [*filter(None, dialect.header)]:
            continue  # Files joined end to end.
        if any(cells[width:]) or any(dialect.numeric[len(cells) :]):
            raise Malformed(
                f"line {number} has {len(cells)} values where the others have {width}: "
                f"{quoted(line)}"
            )
        cells += [""] * (width - len(cells))
        numeric = zip(cells, dialect.numeric, strict=False)
        rows.append([_number(cell, number, marks) if holds else np.nan for cell, holds in numeric])
    return np.array(rows).reshape(-1, width)


def _number(cell: str, line: int, marks: set[str]) -> float:
    if MISSING.fullmatch(cell):
        return np.nan
    marks.update(mark for mark in ".," if mark in cell)
    if len(marks) > 1:
        raise Malformed(
            f"line {line} has {quoted(cell)}, so that numbers have both points and commas: "
            "save them with one decimal mark and no thousands separator"
        )
    if not is_number(cell):
        raise Malformed(f"line {line} has {quoted(cell)} where a number belongs")
    return float(cell.replace(",", ".").replace("\u2212", "-"))
