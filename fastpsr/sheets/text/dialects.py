"""How a text file is laid out on the page: its delimiter, and what stands above its rows."""

import re
from dataclasses import dataclass, replace
from itertools import accumulate, islice, takewhile
from pathlib import Path

from fastpsr.errors import InputError
from fastpsr.notes.note import Note
from fastpsr.sheets.hints import Hints
from fastpsr.sheets.sheet import are_labels
from fastpsr.sheets.text.cells import MOST_ABOVE, cells_of, first_lines, is_value, usual_width
from fastpsr.sheets.text.delimiters import excel_delimiter, find_delimiter, slipped_tabs
from fastpsr.sheets.text.headers import Top
from fastpsr.sheets.text.streams import Piece
from fastpsr.sheets.text.tables import top_of_matrix, top_of_table
from fastpsr.support.pipes import PathLike

MOST_COLUMNS = 1024
_MOST_BYTES = 1 << 16  # of a table's first lines, that are looked at
DELIMITERS_BY_ENDING = {".csv": ",", ".tsv": "\t"}


@dataclass(frozen=True)
class Dialect:
    delimiter: str  # empty for runs of blanks
    width: int
    header: list[str] | None
    header_line: int  # the header's last line, or 0 if there is none
    first_line: int  # of the rows
    notes: list[Note]
    lacks_corner: bool = False  # the header has no name for the first column, not even an empty one

    @property
    def form(self) -> str:
        kinds = {"": "text", "\t": "TSV", ",": "CSV"}
        return kinds.get(self.delimiter, f"{self.delimiter!r}-separated text")


def delimiter_named(path: PathLike) -> str | None:
    """What a file's name promises, by the last .csv or .tsv in it, as in 'scores.csv.gz'."""
    endings = re.findall(r"\.[ct]sv", Path(path).name.lower())
    return DELIMITERS_BY_ENDING[endings[-1]] if endings else None


def sniff(name: str, piece: Piece, hints: Hints) -> Dialect:
    """Work out the dialect from a file's start."""
    lines, comments = first_lines(piece.data, piece.first_line)
    if not hints.is_trials or hints.may_be_matrix:  # whose lines may be very long
        sizes = accumulate(map(len, lines.values()))
        lines = dict(islice(lines.items(), max(sum(size < _MOST_BYTES for size in sizes), 5)))
    delimiter = find_delimiter(name, list(lines.values()), hints) if lines else ""
    lines = {number: line for number, line in lines.items() if excel_delimiter(line) is None}
    rows = {number: cells_of(line, delimiter) for number, line in lines.items()}
    if not rows:
        raise InputError(f"{name} holds no trials." if hints.is_trials else f"{name} is empty.")
    if hints.may_be_matrix:
        cells = [cell for row in list(rows.values())[1:20] for cell in row[1:100]]
        if not are_labels(cells, hints.labels):
            return sniff(name, piece, replace(hints, may_be_matrix=False))
        hints = replace(hints, holds="matrix", header=None)
    if hints.is_trials:
        return _of_trials(name, lines, comments, rows, delimiter, hints)
    return _of_table(name, lines, rows, delimiter, hints)


def _of_table(
    name: str, lines: dict[int, bytes], rows: dict[int, list[str]], delimiter: str, hints: Hints
) -> Dialect:
    if hints.holds == "matrix":
        start, has_header, width = top_of_matrix(name, rows, hints)
    else:
        width = _width(list(rows.values()), list(rows.values()))
        start, has_header = top_of_table(rows, width, hints)
    titles = ", ".join(str(number) for number in rows if number < start)
    is_plain = has_header and hints.holds == "matrix"  # above a line of ids, there is no trial
    notes = [Note("title_line", lines=titles, file=name)] if titles and not is_plain else []
    if not has_header:
        return Dialect(delimiter, width, None, 0, start, notes)
    header, last = rows[start][:width], start + lines[start].count(b"\n")
    if lacks_corner := len([*filter(None, rows[start])]) == width - 1 and bool(header[0]):
        header = ["", *header[: width - 1]]
    header = [header[0].lstrip("#"), *header[1:], *[""] * (width - len(header))]
    return Dialect(delimiter, width, header, last, last + 1, notes, lacks_corner)


def _of_trials(
    name: str,
    lines: dict[int, bytes],
    comments: dict[int, bytes],
    rows: dict[int, list[str]],
    delimiter: str,
    hints: Hints,
) -> Dialect:
    is_key = hints.holds == "key"
    width = _width(list(rows.values()), [row for row in rows.values() if any(map(is_value, row))])
    if width > MOST_COLUMNS:
        raise InputError(
            f"{name} has {width:,} columns, and the limit is {MOST_COLUMNS:,}. The file must have "
            "one trial on each line."
        )
    top = Top(rows, width, hints.names, hints.labels)

    # Which lines stand above the rows: those that seem to, unless --header or --no-header differs.
    above = top.lines_above() or _pandas_header(top, delimiter)
    stated = _stated_header(top, above, hints.header, is_key)
    comment = _comment_above(comments, min(set(rows) - set(above), default=0), delimiter, width)
    if stated is False:
        above = list(takewhile(lambda number: len(rows[number]) < width, above))
    elif stated and not (above and top.fits(above[-1])):
        first = _first_full_line(name, top)
        if not (comment and top.has_measure(first)):
            above = [number for number in rows if number <= first]
    has_values = any(top.is_value(cell) for row in rows.values() for cell in row)
    if len(above) == len(rows) or not (has_values or is_key):
        raise InputError(
            f"{name} holds no trials: no line has a score or a label. Give a list of trials with "
            "--key, and a Kaldi scp with --embeddings. If its lines were split wrongly, check "
            "--delimiter."
        )
    start = min(set(rows) - set(above))

    # The last of those may be the header, or else a comment may. Any others are titles.
    header = None
    header_line = 0
    notes = []
    if above and stated and top.counts_columns(above[-1]):
        above.pop()  # such names would be confused with the columns' numbers, which start at 1
    elif above and top.fits(above[-1]) and not top.counts_columns(above[-1]):
        number = above.pop()
        header, header_line = rows[number], number + lines[number].count(b"\n")
        if stated and top.is_row(number) and top.has_measure(number):
            notes.append(Note("trial_as_header", line=number, file=name))
        elif not stated and not any(map(top.is_name, header)):
            notes.append(Note("header_line", line=number, file=name, names=header))
        above = []  # what stands above a header is plainly no trial
    elif comment and stated is not False and (stated or all(map(top.is_name, comment[1]))):
        header_line, header = comment
    if titles := [n for n in above if not lines[n].lstrip().startswith(b"#")]:
        notes.append(Note("title_line", lines=", ".join(map(str, titles)), file=name))
    if header is not None:
        if len(header) == width - 1:  # R leaves out the name of its row names
            header = ["", *header]
        header = [header[0].lstrip("#"), *header[1:]][:width]
        may_be_tabs = not delimiter and width > 1 and hints.delimiter is None
        if may_be_tabs and _blanks_are_tabs(lines, rows, start):
            delimiter = "\t"  # so that later values may hold blanks
    return Dialect(delimiter, width, header, header_line, start, notes)


def _blanks_are_tabs(lines: dict[int, bytes], rows: dict[int, list[str]], start: int) -> bool:
    """Whether tabs alone give the same rows from `start` on, but for a few doubled by a slip."""
    slips = slipped_tabs(list(lines.values()))
    sound = [number for number in rows if number >= start and lines[number] not in slips]
    return all(cells_of(lines[number], "\t") == rows[number] for number in sound)


def _width(rows: list[list[str]], body: list[list[str]]) -> int:
    """The usual number of fields in a row, without columns at the end that are always empty."""
    width, _ = usual_width(body or rows)
    while width > 1 and not any(row[width - 1] for row in rows if len(row) >= width):
        width -= 1
    return width


def _stated_header(top: Top, above: list[int], header: bool | None, is_key: bool) -> bool | None:
    """The option, unless the file is a key whose first line leaves no doubt that it differs."""
    if not is_key or header is None:
        return header
    if above and top.fits(above[-1]):
        has_names = any(map(top.is_name, top.rows[above[-1]]))
        return None if has_names and not header else header
    first = next((number for number in top.rows if number not in above), None)
    if first is None or not header or top.counts_columns(first):
        return header
    return None if top.is_row(first) and top.resembles_row(first) else True


def _first_full_line(name: str, top: Top) -> int:
    for number in list(top.rows)[: MOST_ABOVE + 1]:
        if top.fits(number):
            return number
        if len(top.rows[number]) >= top.width and top.has_measure(number):
            break
    raise InputError(
        f"--header: no line at the top of {name} has a name for each of its {top.width} columns."
    )


def _comment_above(
    comments: dict[int, bytes], start: int, delimiter: str, width: int
) -> tuple[int, list[str]] | None:
    """The last comment before the rows, if it could be a header as numpy.savetxt writes one."""
    last = max((number for number in comments if number < start), default=0)
    cells = cells_of(comments[last], delimiter) if last else []
    return (last, cells) if last and len(cells) == width else None


def _pandas_header(top: Top, delimiter: str) -> list[int]:
    """A first line that counts the columns, above floats with points."""
    if len(top.rows) < 2:
        return []
    (number, first), *rest = top.rows.items()
    counts = top.counts_columns(number) and (delimiter == "," or len(first) == 1)
    at = 1 if first[:1] == [""] else 0  # after any index
    have_points = all("." in cell or not cell for _, row in rest for cell in row[at : at + 1])
    return [number] if counts and have_points else []
