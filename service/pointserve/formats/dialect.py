"""How a text table is laid out: its separator, its header, and where its rows start."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice

from pointserve.errors import Malformed, Unusable, quoted
from pointserve.formats.cloud import XYZ

# The comma comes last, since among any of the others it is a decimal mark. None is white space.
_SEPARATORS = (";", "\t", "|", None, ",")
_JUDGED_LINES, _JUDGED_ROWS = 200, 12
_PREAMBLE_ROWS = 6
"""A header may come after fewer lines of numbers than this, such as a scanner's position."""
MISSING = re.compile(r"(?i)|#?n/?a|null|none|-|-?nan\(\w*\)|#[a-z/0]+[!?]")
_NUMBER = re.compile(
    r"(?i)[-+\u2212]?(?:(?:\d+(?:[.,]\d+|\.)?|[.,]\d+)(?:e[-+]?\d+)?|nan|inf(?:inity)?)"
)
_LINE = re.compile(rb"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_UNIT = re.compile(r" ?[(\[][^()\[\]]*[)\]]$|[ _](?:[cm]?m|ft|in)$")
_AXIS = re.compile(
    r"(?:(?:points?|pos|position|coord|coordinate)[ ._]?)?([xyz])(?:[ _-]?coord\w*)?"
)
_PANDAS_HEADER = re.compile(r",?0,1,2(?:,\d+)*")
_ALIASES = {
    **{"easting": "x", "east": "x", "northing": "y", "north": "y"},
    **dict.fromkeys(["elevation", "elev", "height", "altitude"], "z"),
    **{f"points{mark}{index}": axis for index, axis in enumerate(XYZ) for mark in ":_"},
}
_ERROR_CELL = re.compile(r"#N/A|#[A-Z/0]+[!?]")
_COMMENT_MARKS = ("#", "//", "%", "```")


@dataclass(frozen=True)
class Dialect:
    separator: str | None
    numeric: tuple[bool, ...]
    """For each column, whether it holds numbers."""
    header: list[str] | None
    count: int | None
    """The number of points, where a line of its own declares it, as in PTS."""
    start: int
    first_line: int


def cells_of(line: str, separator: str | None) -> list[str]:
    if '"' not in line:
        return [cell.strip() for cell in line.split(separator)]
    spaced = line if separator else line.replace("\t", " ").strip()
    rows = csv.reader(
        [spaced[: csv.field_size_limit()]], delimiter=separator or " ", skipinitialspace=True
    )
    return [cell.strip() for cell in next(rows)]


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def count_on(line: str) -> int | None:
    return int(line) if re.fullmatch(r" *[0-9]{1,18}\s*", line) else None


def is_skipped(line: str) -> bool:
    """Empty, a spreadsheet's empty row, or a comment."""
    text = line.strip().strip(',;|"\t \x1a')
    return not text or (text.startswith(_COMMENT_MARKS) and not _ERROR_CELL.match(text))


def find_dialect(head: bytes, whole: bool) -> Dialect | None:
    """From the start of a file, or the `whole` of it. None if that has no rows of three numbers."""
    raw = [line[0] for line in islice(_LINE.finditer(head), _JUDGED_LINES + 1)]
    raw = raw if whole and len(raw) <= _JUDGED_LINES else raw[:-1]
    lines = [line.decode(errors="replace").rstrip("\r\n") for line in raw]
    sample = list(islice((line for line in lines[::-1] if not is_skipped(line)), _JUDGED_ROWS))
    found = {separator: _numeric_rows(sample, separator) for separator in _SEPARATORS}
    separator = max(found, key=lambda separator: len(found[separator]))
    if not (rows := found[separator]) or (
        len(sample) == _JUDGED_ROWS and len(rows) < len(sample) / 2
    ):
        return None
    numeric = tuple(any(map(is_number, column)) for column in zip(*rows, strict=True))
    first, header = _first_row(lines, separator, len(numeric))
    counts = (count_on(line) for line in reversed(lines[:first]) if not is_skipped(line))
    count = next(counts, None)
    return Dialect(separator, numeric, header, count, sum(map(len, raw[:first])), first + 1)


def name_header(header: list[str], numeric: tuple[bool, ...]) -> list[str]:
    """The header's names, with those of the coordinates as x, y and z."""
    names = [name or f"column{index + 1}" for index, name in enumerate(header)]
    places = _axis_places(header)
    unnamed = [index for index, holds in enumerate(numeric) if holds and header[index]]
    if not places and len(unnamed) == 3 and not re.search(r"(?i)\b(lat|lon)", " ".join(header)):
        places = unnamed
    if not places:
        raise Unusable(
            f"the columns are {quoted(' '.join(header), 80)}: "
            "name the coordinates x, y and z, and give them in one unit of length"
        )
    for axis, index in zip(XYZ, places, strict=True):
        if not numeric[index]:
            raise Unusable(f"the column {quoted(header[index])} holds no numbers")
        names[index] = axis
    return names


def _numeric_rows(lines: list[str], separator: str | None) -> list[list[str]]:
    """The rows with three numbers or more, of the width that most of those have."""
    rows = [cells_of(line, separator) for line in lines if (separator or "") in line]
    rows = [cells for cells in rows if sum(map(is_number, cells)) >= 3 and "," not in cells]
    widths = Counter(map(len, rows))
    return [cells for cells in rows if len(cells) == widths.most_common(1)[0][0]]


def _first_row(lines: list[str], separator: str | None, width: int) -> tuple[int, list[str] | None]:
    """Its index, and the header before it, if any. Titles, notes and units are passed over."""
    read = ((i, cells_of(line, separator)) for i, line in enumerate(lines) if not is_skipped(line))
    rows = list(islice((i for i, cells in read if _looks_like_row(cells, width)), _PREAMBLE_ROWS))
    if len(rows) > 1 and _PANDAS_HEADER.fullmatch(lines[0]) and "." in lines[rows[1]]:
        return rows[1], None
    for index in range(rows[-1]):
        if _axis_places(names := _header_cells(lines[index], separator)):
            first = next(row for row in rows if row > index)
            if len(names) > width or any(cells_of(lines[first], separator)[len(names) : width]):
                raise Malformed(
                    f"the header names {len(names)} columns, but line {first + 1} has {width}: "
                    "name each, and put no separator within a number"
                )
            return first, names + [""] * (width - len(names))
    above = (cells_of(line, separator) for line in lines[: rows[0]] if not is_skipped(line))
    headers = (cells for cells in above if len(cells) == width and sum(map(bool, cells)) >= 3)
    return rows[0], next(headers, None)


def _looks_like_row(cells: list[str], width: int) -> bool:
    """Broken rows too, so that a first one is refused and not taken for a title."""
    values = [cell for cell in cells if is_number(cell) or (cell[1:] and MISSING.fullmatch(cell))]
    words = sum(map(bool, cells)) - len(values)
    if len(cells) == width:
        return len(values) >= 2 or (len(values) == 1 and not words)
    return len(values) >= 2 and not words


def _header_cells(line: str, separator: str | None) -> list[str]:
    """A header in a comment need not use the rows' separator."""
    text = line.strip(" ").lstrip("#/% ")
    if separator and separator in text:
        return cells_of(text.rstrip(separator), separator)
    return cells_of(re.sub(r"[(\[][^()\[\]]*[)\]]|[,;]", " ", text), None)


def _axis_places(header: list[str]) -> list[int]:
    """Where x, y and z are, or nothing if one is missing. A plain name wins over an alias."""
    keys = [_UNIT.sub("", name.lower()) for name in header]
    aliases = {
        _ALIASES[key]: index for index, key in reversed(list(enumerate(keys))) if key in _ALIASES
    }
    matches = reversed(list(enumerate(map(_AXIS.fullmatch, keys))))
    places = aliases | {match[1]: index for index, match in matches if match}
    return [places[axis] for axis in XYZ] if len(places) == 3 else []
