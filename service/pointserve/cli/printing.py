"""Tables, warnings and progress on the terminal."""

import sys
from collections.abc import Iterable, Sequence
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")


def progress(items: Iterable[Item], unit: str, total: int | None = None) -> Iterable[Item]:
    return tqdm(items, total=total, unit=unit, leave=False, delay=0.5, disable=None)


def say(line: str) -> None:
    tqdm.write(plain(line))


def warn(line: str) -> None:
    tqdm.write(plain(line), sys.stderr)


def print_table(heading: list[str], rows: Sequence[Sequence[object]]) -> None:
    lines = [[plain(cell) for cell in row] for row in [heading, *rows]]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        say("  ".join(map(str.ljust, line, widths)).rstrip())


def doubt(uncertain: bool) -> str:
    return "uncertain" if uncertain else ""


def plain(value: object) -> str:
    """File and class names must not steer the terminal."""
    return str(value) if str(value).isprintable() else ascii(str(value))
