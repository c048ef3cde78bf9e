"""Where a table or a matrix starts, and whether its first line is a header.

Unlike trials, their rows need hold no score or label. So titles are told from rows by their width.
"""

from fastpsr.errors import InputError
from fastpsr.sheets import names
from fastpsr.sheets.hints import Hints
from fastpsr.sheets.numerals import MISSING, is_number, is_whole
from fastpsr.sheets.text.cells import is_value

Rows = dict[int, list[str]]  # the cells of a file's first lines, by the lines' numbers


def top_of_table(rows: Rows, width: int, hints: Hints) -> tuple[int, bool]:
    """The number of the first line that is no title, and whether that line is a header."""
    numbers = list(rows)
    full = [n for n in numbers if len(rows[n]) >= width and all(rows[n][1:width])]
    start = full[0] if full else numbers[0]
    short = max((n for n in numbers if n < start), default=0)
    if short and hints.header is not False and len(cells := rows[short]) > 1 and all(cells):
        # R leaves out the name of its row names.
        is_of_r = len(cells) == width - 1 and any(map(_is_name, cells))
        if is_of_r or all(map(_is_name, cells)):
            return short, True
    if hints.header is not None:
        return (start if hints.header else _first_row(rows, start)), hints.header
    for number in full[:2]:  # a title may happen to have the rows' width
        if _is_header(rows[number], [rows[n] for n in full[::-1] if n != number], hints):
            return number, True
    return _first_row(rows, start), False


def _first_row(rows: Rows, start: int) -> int:
    """With no header, a short line may be a faulty row, which must be reported and not skipped."""
    return next((n for n in rows if n < start and any(map(is_number, rows[n]))), start)


def _is_name(cell: str) -> bool:
    return not is_number(cell) and names.is_table_name(cell)


def _is_header(row: list[str], others: list[list[str]], hints: Hints) -> bool:
    """It has a name that no other row has or, above vectors, words where those have numbers."""
    if any(is_number(cell) and not is_whole(cell) for cell in row):
        return False
    shapes = {names.shape_of(cell) for other in others for cell in other if not is_number(cell)}
    if any(names.shape_of(cell) != cell and names.shape_of(cell) in shapes for cell in row):
        return False  # it has a numbered id like those of the other rows
    for at, cell in enumerate(row):
        is_named = _is_name(cell) or (cell.casefold() in hints.names and not is_number(cell))
        if is_named and not any(cell == other[at] for other in others if len(other) > at):
            return True
    if hints.holds != "vectors" or not others:
        return False
    counters = [cell for cell in row if is_whole(cell)]
    counts_up = len(counters) > 1 and counters == [str(i) for i in range(len(counters))]
    has_words = sum(map(is_number, row)) + 1 < sum(map(is_number, others[0]))
    return has_words or (counts_up and not all(map(is_whole, filter(is_number, others[0]))))


def top_of_matrix(name: str, rows: Rows, hints: Hints) -> tuple[int, bool, int]:
    """As `top_of_table`, with the rows' width too. A matrix's header is its columns' ids."""
    numbers = list(rows)[_count_titles(list(rows.values())) :]
    first, second = rows[numbers[0]], rows[numbers[1]] if numbers[1:] else []
    if first[-1:] == [""]:  # a delimiter after the last cell of each line
        first, second = first[:-1], second[:-1]
    if hints.header is not False and len(second) == len(first) + 1:  # nothing is in the corner
        return numbers[0], True, len(second)
    is_cell = not first or is_value(first[0]) or (first[0] and first[0].lower() in MISSING)
    if hints.header is False or (is_cell and not hints.header):
        return numbers[0], False, len(first)
    if "" in first[1:] or len(first) < len(second):
        raise InputError(
            f"{name} must start with a line of ids, one for each column. Remove any title or "
            "empty column."
        )
    return numbers[0], True, len(first)


def _count_titles(rows: list[list[str]]) -> int:
    for count, cells in enumerate(rows):
        if not _is_title(cells, len(rows[-1])):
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
