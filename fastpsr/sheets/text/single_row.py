"""A file of one line that lists scores, or their labels, as MATLAB saves a row vector."""

import re
from collections.abc import Iterator

from fastpsr.engine.fields import MISSING
from fastpsr.errors import InputError
from fastpsr.sheets.hints import Hints
from fastpsr.sheets.numerals import is_number, is_whole
from fastpsr.sheets.text.cells import is_value
from fastpsr.sheets.text.streams import LONGEST_LINE, Piece, TextStream

LONGEST_ROW = 256 << 20  # bytes, which is some 25 million scores
_MOST_FIELDS = 8  # of a lone trial that has nothing but numbers
_SAMPLE_BYTES = 4096


def row_delimiter(stream: TextStream, hints: Hints) -> str | None:
    """The delimiter of a file that is one row of values, or None for any other file.

    A line of a few numbers could also be one trial. It is if an option names its columns, or if
    it is not given as a class and half of them could be ids or labels.
    """
    is_key = hints.holds == "key"
    if not hints.is_trials or hints.has_columns or hints.header:
        return None
    if not (start := _only_line(stream)):
        return None
    if is_number(start):  # which leaves '3,25' to --decimal
        return None
    stated = hints.delimiter
    marks = ["\t", ";", ",", " "] if stated is None else [stated or " "]
    is_entry = is_value if is_key else is_number
    for mark in marks:
        cells = [cell.strip() for cell in start.split(mark) if cell.strip()]
        if len(start) >= _SAMPLE_BYTES:  # the last may be cut short
            cells = cells[:-1]
        values = [cell for cell in cells if cell.lower() not in MISSING]
        if len(cells) < 2 or not values or not all(map(is_entry, values)):
            continue
        is_class = hints.holds == "class"
        are_fractional = 2 * sum(map(is_whole, cells)) < len(cells)
        return mark if is_key or is_class or are_fractional or len(cells) > _MOST_FIELDS else None
    return None


def _only_line(stream: TextStream) -> str:
    """The start of a file's only line, or "" if it has more lines."""
    start = b""
    has_ended = False
    size = 0  # of the line that has not ended yet
    for data in stream.parts():
        has_break = b"\n" in data or b"\r" in data  # which is much quicker than a pattern
        size = 0 if has_break else size + len(data)
        if size > LONGEST_ROW:
            raise InputError(
                f"{stream.name} has a line longer than {LONGEST_ROW >> 20} MiB, which is the limit "
                "for a single row of scores. Save it with one trial on each line."
            )
        line = data if start else data.lstrip()
        if has_ended and line.strip():
            return ""
        if has_break and (end := re.search(rb"[\r\n]", line)):
            if re.compile(rb"\S").search(line, end.end()):
                return ""
            line, has_ended = line[: end.start()], True
        start += line[: _SAMPLE_BYTES - len(start)]
    return start.decode(errors="replace")


def as_lines(stream: TextStream, delimiter: str) -> Iterator[Piece]:
    """The row in pieces with a value on each line, which restore to a row."""
    mark = delimiter.encode()
    empty_field = re.compile(rb"(?<![^%b]) *(?=%b)" % (re.escape(mark), re.escape(mark)))
    rest = b""
    field = 1
    for data in stream.parts():
        has_begun = field > 1 or rest
        data = rest + data if has_begun else data.lstrip()
        if mark == b" ":
            data = re.sub(rb" +", b" ", data)
        # The last value is held back, along with whatever ends the line.
        end = data.rstrip(b" \t\r\n" + mark).rfind(mark) + 1
        if len(data) - end > LONGEST_LINE:
            raise stream.too_long(1)
        whole, rest = data[:end], data[end:]
        if whole:
            if mark != b" ":  # an empty field is a missing score, where an empty line is nothing
                whole = empty_field.sub(b'""', whole)
            piece = stream.piece(whole.replace(mark, b"\n"), field, mark)
            yield piece
            field += piece.lines
    last = rest.rstrip(b" \t\r\n" + mark)
    yield stream.piece(last + b"\n", field, mark)._replace(completed=True, ending=rest[len(last) :])
