"""What stands above a text matrix, and what parts its cells."""

from itertools import islice
from typing import NamedTuple

from fastpsr.io.formats.text.cells import MOST_ABOVE, cells_of, first_lines, is_value
from fastpsr.io.formats.text.delimiters import excel_delimiter, stated_delimiter
from fastpsr.io.formats.text.streams import TextStream
from fastpsr.io.numerals import is_whole
from fastpsr.io.options import ReadOptions


class MatrixTop(NamedTuple):
    delimiter: str  # empty for runs of blanks
    first_line: int  # of the matrix, with any ids
    titles: list[int]  # the lines above that, other than Excel's 'sep=;'


def find_top(stream: TextStream, options: ReadOptions) -> MatrixTop:
    tops = (first_lines(piece.data, piece.first_line)[0] for piece in stream.pieces())
    lines = dict(islice((line for top in tops for line in top.items()), MOST_ABOVE))
    if not lines:
        return MatrixTop("", 1, [])
    stated = stated_delimiter(list(lines.values()), options)
    numbers = [number for number, line in lines.items() if excel_delimiter(line) is None]
    texts = [lines[number] for number in numbers]
    if not texts:
        return MatrixTop("", max(lines) + 1, [])
    above = _count_titles(texts, _delimiter(texts[-2:]) if stated is None else stated)
    delimiter = _delimiter(texts[above : above + 2]) if stated is None else stated
    return MatrixTop(delimiter, numbers[above], numbers[:above])


def _delimiter(lines: list[bytes]) -> str:
    return next((mark for mark in "\t;," if all(mark.encode() in line for line in lines)), "")


def _count_titles(lines: list[bytes], delimiter: str) -> int:
    width = len(cells_of(lines[-1], delimiter))
    for count, line in enumerate(lines):
        if not _is_title(cells := cells_of(line, delimiter), width):
            # Above a row with an id, the last of them is a line of ids that has too few.
            return 0 if _is_row_with_an_id(cells) else count
    return 0


def _is_title(cells: list[str], width: int) -> bool:
    """Too short even for ids with nothing in the corner, and no row of scores or labels."""
    filled = [cell for cell in cells if cell]
    has_gap = cells[: len(filled)] != filled
    return 0 < len(filled) < width - 1 and not has_gap and not is_value(filled[0])


def _is_row_with_an_id(cells: list[str]) -> bool:
    """Whole numbers after it could be ids themselves, unless one repeats."""
    if not cells or not cells[0] or is_value(cells[0]):
        return False
    values = [cell for cell in cells[1:] if is_value(cell)]
    return not all(map(is_whole, values)) or len(set(values)) < len(values)
