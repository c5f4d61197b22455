"""The lines of text that PLY and PCD begin with."""

import re

from pointserve.errors import Malformed, TooLarge, quoted
from pointserve.formats.cloud import Limits


def split_header(data: memoryview, last_word: str, limits: Limits) -> tuple[list[list[str]], int]:
    """The words of each line up to the one that starts with `last_word`, and where that ends."""
    head = bytes(data[: limits.header_bytes])
    last_line = rb"(?i)[\r\n][ \t]*%b(?:[ \t][^\r\n]*)?(\r\n|\r|\n|$)" % last_word.encode()
    match = re.search(last_line, head)
    if not match and re.search(rb"[\r\n]%b[^\s]" % last_word.encode(), head):
        raise Malformed(f"no line break follows the header's {last_word}: save the file again")
    if len(data) > len(head) and (not match or match.end() == len(head)):
        raise TooLarge(f"no {last_word} line within the header limit of {len(head)} bytes")
    if not match:
        raise Malformed(f"the header has no {last_word} line: the file is cut short or damaged")
    end = match.end()
    # Where every line ends in a bare CR, an LF after the last one is the body's first byte.
    if match[1] == b"\r\n" and b"\n" not in head[: end - 1]:
        end -= 1
    lines = (line.decode(errors="replace").split() for line in head[:end].splitlines())
    return [words for words in lines if words], end


def count_in(word: str, meaning: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", word):
        raise Malformed(f"the header's {meaning} is {quoted(word)}, which is not a count")
    return int(word)
