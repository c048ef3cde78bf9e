"""Tables as an Excel workbook. Figures are numbers, and users' text is never a formula."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from openpyxl import Workbook
from openpyxl.styles import Alignment, Font

from fastpsr.display.grids import Cell, Grid, Page
from fastpsr.support.documents import plain

_WIDEST = 40  # letters in a column


def write_workbook(path: Path, page: Page | None, rows: Sequence[Sequence[Any]]) -> None:
    """The sheet "Table" has the page as it is laid out, and "Data" has the rows of the CSV."""
    book = Workbook()
    book.remove(book.worksheets[0])
    if page:
        sheet = book.create_sheet("Table")
        number = 1
        for part in page.parts:
            if isinstance(part, str):
                _put(sheet, number, 1, part)
                number += 1
            else:
                number = _table(sheet, number, part)
    data = book.create_sheet("Data")
    for number, row in enumerate(rows, 1):
        for column, value in enumerate(row, 1):
            _put(data, number, column, value).font = Font(bold=number == 1)
    _widen(data, rows[:1])
    data.freeze_panes = "A2"
    book.save(path)


def _table(sheet: Any, number: int, grid: Grid) -> int:
    """Write the grid from row `number` on, and return the number of the next free row."""
    if grid.caption:
        _put(sheet, number, 1, grid.caption).font = Font(bold=True)
        number += 1
    if any(grid.panels):
        for title, span in grid.spans:
            _put(sheet, number, span[0] + 1, title).font = Font(bold=True)
        number += 1
    head = [[Cell(text, is_best=True) for text in grid.head]] if any(grid.head) else []
    for row in [*head, *grid.rows]:
        for column, cell in enumerate(row):
            written = _put(sheet, number, column + 1, cell.text + cell.marks)
            if cell.number is not None and math.isfinite(cell.number):
                written.value, written.number_format = cell.number, _format(cell)
            written.font = Font(bold=cell.is_best)
            written.alignment = Alignment(horizontal="left" if column < grid.left else "right")
        number += 1
    _widen(sheet, [grid.head, *([cell.text for cell in row] for row in grid.rows)])
    for note in grid.notes:
        _put(sheet, number, 1, note)
        number += 1
    return number


def _format(cell: Cell) -> str:
    """An Excel number format that shows the number as the cell's text does, with its marks."""
    places = len(cell.text.removesuffix(" %").partition(".")[2])
    code = "0.00E+00" if "e" in cell.text else "#,##0" + ("." + "0" * places if places else "")
    return code + "%" * cell.text.endswith("%") + (f'"{cell.marks}"' if cell.marks else "")


def _put(sheet: Any, row: int, column: int, value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):  # a workbook has no such number
        value = str(value)
    cell = sheet.cell(row, column, plain(value) if isinstance(value, str) else value)
    if isinstance(value, str):
        cell.data_type = "s"
    return cell


def _widen(sheet: Any, rows: Iterable[Sequence[Any]]) -> None:
    for row in rows:
        for column, value in enumerate(row, 1):
            size = sheet.column_dimensions[sheet.cell(1, column).column_letter]
            size.width = max(size.width, min(len(str(value)) + 3, _WIDEST))
