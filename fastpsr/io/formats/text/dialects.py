"""How a text file is laid out on the page: its delimiter, and what stands above its rows."""

import re
from collections import Counter
from dataclasses import dataclass

from fastpsr.errors import InputError, listed
from fastpsr.io import names
from fastpsr.io.formats.text.tokens import Tokens
from fastpsr.io.numerals import DECIMAL, MISSING, is_number, is_whole
from fastpsr.trials.labels import NON_TARGET_WORDS, TARGET_WORDS

MOST_COLUMNS = 1024
_LINES = 100  # that are looked at
_MOST_ABOVE = 20  # lines of title
_WORDS = frozenset(TARGET_WORDS + NON_TARGET_WORDS)


@dataclass(frozen=True)
class Dialect:
    delimiter: str  # empty for runs of blanks
    width: int
    header: list[str] | None
    header_line: int  # 0 if there is none
    first_line: int  # of the rows
    notes: list[str]

    @property
    def form(self) -> str:
        kinds = {"": "text", "\t": "TSV", ",": "CSV"}
        return kinds.get(self.delimiter, f"{self.delimiter!r}-separated text")


def is_value(cell: str) -> bool:
    """A score or a label, which is what a row has and a title does not."""
    return is_number(cell) or cell.lower() in _WORDS


def sniff(name: str, text: bytes, first_line: int, decimal: str | None, alone: bool) -> Dialect:
    """Work out the dialect from a file's start. `alone` says that a row may be only a score."""
    lines = {}
    comments = {}
    for number, line in enumerate(text.split(b"\n", 100 * _LINES)[:-1], first_line):
        if re.match(rb"\s*#([\s#]|$)", line):
            comments[number] = line.strip().lstrip(b"#")
        elif line.strip(b" \t\r,;"):
            lines[number] = line
            if len(lines) == _LINES:
                break
    if not lines:
        raise InputError(f"{name} holds no trials.")
    delimiter = _delimiter(name, list(lines.values()), decimal, alone)
    rows = {number: cells_of(line, delimiter) for number, line in lines.items()}
    width = _width(list(rows.values()))
    if width > MOST_COLUMNS:
        raise InputError(
            f"{name} has {width:,} columns, and the limit is {MOST_COLUMNS:,}. The file must have "
            "one trial on each line."
        )
    above = _lines_above(rows, width) or _pandas_header(rows, delimiter)
    if len(above) == len(rows):
        raise InputError(f"{name} holds no trials: no line has a score or a label.")
    start = min(set(rows) - set(above))

    header = None
    header_line = 0
    notes = []
    if above and _fits(rows[above[-1]], width) and not _pandas_header(rows, delimiter):
        header_line = above.pop()
        header = rows[header_line]
        if not any(map(names.is_known, header)):
            notes.append(f"line {header_line} of {name} was taken as a header: {listed(header)}.")
    elif last := max((number for number in comments if number < start), default=0):
        cells = cells_of(comments[last], delimiter)  # as numpy.savetxt writes a header
        if len(cells) == width and all(map(names.is_known, cells)):
            header = cells
            header_line = last
    titles = [n for n in above if not lines[n].lstrip().startswith(b"#")]
    if titles and header_line not in lines:
        notes.append(f"line {', '.join(map(str, titles))} of {name} was taken as a title.")
    if header is not None:
        if len(header) == width - 1:  # R leaves out the name of its row names
            header = ["", *header]
        header = [header[0].lstrip("#"), *header[1:]][:width]
        if not delimiter and all(cells_of(lines[n], "\t") == rows[n] for n in rows if n >= start):
            delimiter = "\t" if width > 1 else ""  # so that later values may hold blanks
    return Dialect(delimiter, width, header, header_line, start, notes)


def cells_of(line: bytes, delimiter: str) -> list[str]:
    tokens = Tokens.of(line + b"\n", delimiter)
    return tokens.cells(0) if len(tokens.rows) else []


def _width(rows: list[list[str]]) -> int:
    """The usual number of fields in a row, without columns at the end that are always empty."""
    body = [row for row in rows if any(map(is_value, row))] or rows
    width = Counter(map(len, reversed(body))).most_common(1)[0][0]
    while width > 1 and not any(row[width - 1] for row in rows if len(row) >= width):
        width -= 1
    return width


def _fits(row: list[str], width: int) -> bool:
    """Whether a line has a header's shape."""
    short = len(row) == width - 1 and any(map(names.is_known, row))
    return (short or len(row) >= width) and not any(row[width:]) and all(row[1:width])


def _regularity(lines: list[bytes], delimiter: str) -> tuple[int, int]:
    """How many lines are rows of the usual width, and that width; zeros for a poor delimiter."""
    rows = [cells_of(line, delimiter) for line in lines]
    body = [row for row in rows if any(map(is_value, row))]
    if not body:
        return 0, 0
    width, count = Counter(map(len, reversed(body))).most_common(1)[0]
    return (count, width) if width > 1 else (0, 0)


def _delimiter(name: str, lines: list[bytes], decimal: str | None, alone: bool) -> str:
    texts = [line.decode().strip() for line in lines]
    numbers = [text for text in texts if is_number(text)]
    above = texts[: texts.index(numbers[0])] if numbers else []
    if len(numbers) + len(above) == len(texts) and any("," in text for text in numbers):
        # Each row is like '3,25': one number, or two.
        if decimal or above:
            return "," if decimal == "point" or (above and "," in above[-1]) else ""
        if not all("," in text for text in numbers):
            return ""
        if alone:
            raise InputError(
                f"{numbers[0]!r} in {name} could be one number or two. Say which with {DECIMAL}."
            )
        return ","
    found = {mark: _regularity(lines, mark) for mark in ("", "\t", ";", ",", "|")}
    if not any(count for count, _ in found.values()):  # perhaps a key of conditions alone
        widths = {mark: {len(cells_of(line, mark)) for line in lines} for mark in "\t;,|"}
        return next((mark for mark, seen in widths.items() if len(seen) == 1 < min(seen)), "")
    by_blanks = [cell for line in lines[-3:] for cell in cells_of(line, "")]
    for mark in ";,|":
        if found[mark][0] and any(mark in (cell[:1], cell[-1:]) for cell in by_blanks):
            return mark  # with blanks beside it
    if found["\t"][0] >= found[""][0] and any(
        names.is_known(cell)
        for line in lines[:_MOST_ABOVE]
        if len(row := cells_of(line, "\t")) == found["\t"][1]
        for cell in row
        if not is_value(cell)
    ):
        return "\t"
    return max(found, key=lambda mark: found[mark][0])


def _pandas_header(rows: dict[int, list[str]], delimiter: str) -> list[int]:
    """A first line '0' or ',0,1': pandas' names for nameless columns, above floats with points."""
    (number, first), *rest = rows.items()
    names = first[1:] if first[:1] == [""] else first
    counts = names == [str(i) for i in range(len(names))] and (delimiter == "," or len(first) == 1)
    floats = [row[len(first) - len(names) :][:1] for _, row in rest]
    have_points = all("." in cell or not cell for row in floats for cell in row)
    return [number] if counts and rest and have_points else []


def _lines_above(rows: dict[int, list[str]], width: int) -> list[int]:
    """The lines before the first row. A line that might be a faulty row counts as a row."""
    numbers = list(rows)
    full = [n for n in numbers if len(rows[n]) >= width and any(map(is_value, rows[n]))]

    def recurs(number: int, cell: str) -> bool:
        return bool(cell) and any(cell in rows[other] for other in full if other > number)

    def is_row(number: int) -> bool:
        row = rows[number]
        last = rows[full[-1]] if full else []
        same_kind = (is_value(a) == is_value(b) for a, b in zip(row, last, strict=False))
        return (
            len(row) >= width
            and all(row[:width])
            and not any(row[width:])
            and number in full
            and all(same_kind)
        )

    for at, number in enumerate(numbers[: _MOST_ABOVE + 1]):
        row = rows[number]
        evidence = [cell for cell in row if names.is_known(cell) and not is_value(cell)]
        if (
            _fits(row, width)
            and not any(map(is_number, row))
            and any(not recurs(number, cell) for cell in evidence)
        ):
            return numbers[: at + 1]
        if is_row(number):
            break
    above = []
    for number in numbers[:_MOST_ABOVE]:
        row = [cell for cell in rows[number] if cell]
        measured = any(is_number(cell) and not is_whole(cell) for cell in row)
        known = any(recurs(number, cell) for cell in row)
        if len(row) >= width:  # a header with names of its own, unless it has the look of a row
            known |= any(re.search("[0-9]", cell) or cell.lower() in MISSING for cell in row)
        if not rows[number]:  # it has a stray quote
            break
        if is_row(number) or ((measured or known) and not "".join(row).startswith("#")):
            break
        above.append(number)
    return above
