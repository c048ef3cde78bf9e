"""The first lines of a file as cells, from which its dialect is worked out."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from fastpsr.sheets.numerals import is_number
from fastpsr.sheets.text.tokens import Tokens
from fastpsr.trials.labels import NON_TARGET_WORDS, TARGET_WORDS

LINES = 100  # how many of the first lines are looked at
MOST_ABOVE = 20  # the most title lines that may stand above the rows
_WORDS = frozenset(TARGET_WORDS + NON_TARGET_WORDS)
_OPEN_QUOTE = re.compile(rb'(^|[,;|\t]) *"([^"]|"")*$')


def is_value(cell: str) -> bool:
    """A score or a label, which is what a row has and a title does not."""
    return is_number(cell) or cell.lower() in _WORDS


def usual_width(rows: list[list[str]]) -> tuple[int, int]:
    """The commonest width, and how many rows have it. Titles come first, so they lose a tie."""
    return Counter(map(len, reversed(rows))).most_common(1)[0]


def cells_of(line: bytes, delimiter: str) -> list[str]:
    tokens = Tokens.of(line + b"\n", delimiter)
    return tokens.cells(0) if len(tokens.rows) else []


def first_lines(text: bytes, first_line: int) -> tuple[dict[int, bytes], dict[int, bytes]]:
    """The first lines that are not empty, and separately the comments, by line number."""
    lines = {}
    comments = {}
    for number, line in _joined_in_quotes(text.split(b"\n", 100 * LINES)[:-1], first_line):
        if _is_comment(line):
            comments[number] = line.strip().lstrip(b"#")
        elif line.strip(b" \t\r,;"):
            lines[number] = line
            if len(lines) == LINES:
                break
    return lines, comments


def _is_comment(line: bytes) -> bool:
    return bool(re.match(rb"\s*#([\s#]|$)", line))


def _joined_in_quotes(lines: list[bytes], first_line: int) -> Iterator[tuple[int, bytes]]:
    """Each line with its number. One that ends within quotes takes in those up to their end."""
    at = 0
    while at < len(lines):
        stop = at + 1
        quotes = lines[at].count(b'"')
        if quotes % 2 and _OPEN_QUOTE.search(lines[at]) and not _is_comment(lines[at]):
            for end, line in enumerate(islice(lines, stop, stop + LINES), stop + 1):
                quotes += line.count(b'"')
                if quotes % 2 == 0:
                    stop = end
                    break
        yield first_line + at, b"\n".join(lines[at:stop])
        at = stop
