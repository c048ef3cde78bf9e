"""What stands between the fields of a text file. An empty delimiter is any run of blanks."""

import re

from fastpsr.errors import InputError
from fastpsr.sheets import names
from fastpsr.sheets.hints import Hints
from fastpsr.sheets.numerals import DECIMAL, is_number
from fastpsr.sheets.text.cells import MOST_ABOVE, cells_of, is_value, usual_width


def find_delimiter(name: str, lines: list[bytes], hints: Hints) -> str:
    """The delimiter of --delimiter, or of Excel's 'sep=' line, or else the one that fits best.

    A key may be laid out unlike the scores, so there the option counts only if most lines have it.
    """
    if hints.delimiter is not None and hints.holds != "key":
        return hints.delimiter
    for mark in (hints.delimiter, excel_delimiter(lines[0])):
        if mark is not None:
            rows = [cells_of(line, mark) for line in lines]
            if 2 * sum(len(row) > 1 or is_number("".join(row)) for row in rows) >= len(rows):
                return mark
    is_of_values = hints.is_trials and not hints.may_be_matrix
    return (
        _by_values(name, lines, hints.decimal, hints.alone) if is_of_values else _by_widths(lines)
    )


def can_delimit(mark: str) -> bool:
    """Whether it is one byte that is no part of a word, a number, a quotation or a comment."""
    return len(mark) == 1 and mark.isascii() and not mark.isalnum() and mark not in '"#+-.\0\r\n'


def _by_widths(lines: list[bytes]) -> str:
    """The delimiter under which the most lines have one width, whatever they hold."""

    def regularity(mark: str) -> tuple[int, bool]:
        width, count = usual_width([cells_of(line, mark) for line in lines])
        # In 'utt1 3,25' and in '1,5 2,5' the commas are decimal marks.
        is_within = mark == "," and all(map(is_number, cells_of(lines[-1], "")[1:] or [""]))
        is_within &= b", " not in lines[-1]
        return count if width > 1 and 2 * count >= len(lines) else 0, not is_within

    best = max(("\t", ";", ",", "|", ""), key=regularity)
    return best if regularity(best)[0] else ""


def excel_delimiter(line: bytes) -> str | None:
    """What a line such as 'sep=;' names."""
    match = re.fullmatch(rb'"?sep=([\t -~])"?[\s,;]*', line, re.IGNORECASE)
    return match[1].decode().strip(" ") if match and can_delimit(match[1].decode()) else None


def slipped_tabs(lines: list[bytes]) -> list[bytes]:
    """The lines with a tab doubled by mistake: they are few, and it does not align the columns."""
    doubled = [line for line in lines if b"\t\t" in line.strip()]
    if not 0 < 10 * len(doubled) <= len(lines):
        return []
    starts = {
        tuple(field.start() for field in re.finditer(rb"\S+", line.expandtabs()))
        for line in lines
        if any(map(is_value, cells_of(line, "")))
    }
    return doubled if len(starts) > 1 else []


def _regularity(lines: list[bytes], delimiter: str) -> tuple[int, int]:
    """How many lines are rows of the usual width, and that width; zeros for a poor delimiter."""
    rows = [cells_of(line, delimiter) for line in lines]
    body = [row for row in rows if any(map(is_value, row))]
    if not body:
        return 0, 0
    width, count = usual_width(body)
    return (count, width) if width > 1 else (0, 0)


def _by_values(name: str, lines: list[bytes], decimal: str | None, alone: bool) -> str:
    """The delimiter under which the most lines are rows of one width, but for three cases.

    Lines like '3,25' may be single numbers. A mark with blanks beside it beats those blanks. So do
    tabs that part a header with a known name, as its other names may hold blanks.
    """
    texts = [line.decode().strip() for line in lines]
    numbers = [text for text in texts if is_number(text)]
    above = texts[: texts.index(numbers[0])] if numbers else []
    if len(numbers) + len(above) == len(texts) and any("," in text for text in numbers):
        # Each row is like '3,25': one number, or two.
        if decimal == "point" or (above and "," in above[-1]):
            return ","
        if decimal or above or not all("," in text for text in numbers):
            return ""
        if alone:
            raise InputError(
                f"{numbers[0]!r} in {name} could be one number or two. Say which with {DECIMAL}."
            )
        return ","
    found = {mark: _regularity(lines, mark) for mark in ("", "\t", ";", ",", "|")}
    if not any(count for count, _ in found.values()):  # perhaps a key of conditions alone
        return _by_widths(lines)
    by_blanks = [cell for line in lines[-3:] for cell in cells_of(line, "")]
    for mark in ";,|":
        if found[mark][0] and any(mark in (cell[:1], cell[-1:]) for cell in by_blanks):
            return mark  # with blanks beside it
    count, width = found["\t"]
    are_tabs_as_good = count + len(slipped_tabs(lines)) >= found[""][0]
    if are_tabs_as_good and _has_known_name(lines, width):
        return "\t"
    return max(found, key=lambda mark: found[mark][0])


def _has_known_name(lines: list[bytes], width: int) -> bool:
    """Whether a line at the top has that many cells between tabs, and one is a column's name."""
    rows = (cells_of(line, "\t") for line in lines[:MOST_ABOVE])
    cells = (cell for row in rows if len(row) == width for cell in row)
    return any(names.is_known(cell) and not is_value(cell) for cell in cells)
