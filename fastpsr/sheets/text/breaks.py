"""Line breaks within quotes, as a spreadsheet saves a cell of several lines."""

from collections.abc import Iterable, Iterator

import numpy as np

from fastpsr.sheets.numerals import is_number
from fastpsr.sheets.text.streams import LONGEST_LINE, Piece
from fastpsr.sheets.text.tokens import LINE, Tokens


def whole_rows(pieces: Iterable[Piece], delimiter: str) -> Iterator[Piece]:
    """The same text in pieces that do not end within quotes.

    A quote that stays open for too long is left where it is, for the tokeniser to report.
    """
    rest = None
    for piece in pieces:
        if rest:
            data, lines = rest.data + piece.data, rest.lines + piece.lines
            piece = piece._replace(data=data, first_line=rest.first_line, lines=lines)
        line = _open_line(piece.data, delimiter)
        tail = piece.data.split(b"\n", line)[-1] if line >= 0 else b""
        if not 0 < len(tail) <= LONGEST_LINE:
            rest = None
            yield piece
            continue
        rest = piece._replace(
            data=tail, first_line=piece.first_line + line, lines=piece.lines - line
        )
        if line:
            yield piece._replace(data=piece.data[: -len(tail)], lines=line, completed=False)
    if rest:
        yield rest


def _open_line(text: bytes, delimiter: str) -> int:
    """The line, from 0, of a row whose quote is not closed, or else -1."""
    last = text.rfind(b'"')
    if not delimiter or last < 0:
        return -1
    # The last quote of an open field starts it or is doubled. That rules out most text at once.
    if last > 0 and text[last - 1] not in f'{delimiter}\n\t "'.encode():
        return -1
    return Tokens.of(text, delimiter).stray_quote


def line_that_hides_rows(tokens: Tokens, delimiter: str, width: int) -> int:
    """The first line, from 0, whose quote runs over what could as well be rows, or else -1.

    Two stray quotes, such as ditto marks, would otherwise make one trial of several.
    """

    def is_row(line: str) -> bool:
        cells = line.split(delimiter)
        return len(cells) == width and any(is_number(cell.strip('"')) for cell in cells)

    firsts, lasts = tokens.rows[:, LINE], tokens.last_lines()
    starts = tokens.line_starts()
    for row in np.flatnonzero(lasts > firsts).tolist():
        text = tokens.data[starts[firsts[row]] : starts[lasts[row] + 1]].tobytes().decode()
        if sum(map(is_row, text.split("\n"))) > 1:
            return int(firsts[row])
    return -1
