"""Excel workbooks. A worksheet is read as tab-separated text, with a line for each row.

So its titles, header and layout are found by the rules for text. The reader is openpyxl, because it
tells a cell that holds an error, or a formula with no result, from an empty one.
"""

import re
import warnings
import zipfile
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import IO, Any

import numpy as np

from fastpsr.engine.fields import find_name
from fastpsr.engine.files import File
from fastpsr.engine.spool import Spool
from fastpsr.errors import InputError, damaged, listed
from fastpsr.formats.base import Format, Request
from fastpsr.sheets import names
from fastpsr.sheets.sheet import Sheet
from fastpsr.sheets.text.sheet import text_sheet
from fastpsr.sheets.text.streams import TextStream

_BREAKS = re.compile("[\t\r\n]+")
_NEEDS_QUOTES = re.compile(r'^#|[\s",;|]')
_ROWS_AT_ONCE = 1 << 12
_XML_AT_ONCE = 1 << 20
_MOST_ROWS, _LONGEST_CELL = 1 << 20, 32_767  # Excel's own limits
_MOST_CELLS = 50_000_000  # in the rectangle from A1 to the last cell, whether filled or not
_MOST_TEXT = 128 << 20
_LONG_CELL = f"a cell of more than {_LONGEST_CELL:,} characters"
_CELL_END = re.compile(rb"</(c|si)>")

_MERGED = re.compile(rb"""mergeCell\s+ref=["']([A-Z]+[0-9]+:[A-Z]+[0-9]+)["']\s*/?>""")
_NOT_CALCULATED = re.compile(rb"""fullCalcOnLoad=["'](1|true)""")
# A range in one column of the same worksheet, and the $ before each of its rows.
_RANGE = re.compile(r"(?<![!\w$])\$?([A-Z]+)(\$?)[0-9]+:\$?\1(\$?)[0-9]+")
_TABLE_TOTAL = re.compile(r"=SUBTOTAL\([0-9]+,[^()]*\]\)")  # in the total row of an Excel table

# These texts replace a bad cell, so that it causes an error only if its column is used.
_NO_RESULT = "=formula with no result: open the workbook in a spreadsheet, recalculate and save it"
_TOTAL = "=formula that sums up its own column and is no trial: delete it, or move it elsewhere"


def _open(request: Request) -> Sheet:
    """FILE:NAME is a worksheet, or else a column, as is the end of FILE:WORKSHEET:COLUMN."""
    hints, column = request.hints, ""
    has_columns = hints.holds in ("class", "table", "vectors")
    if request.chosen and has_columns and not _is_worksheet(request):
        title, _, column = request.chosen.rpartition(":")
        request = replace(request, chosen=title)
    stream = _worksheet_text(request)
    sheet = text_sheet(stream, replace(hints, delimiter="\t"))
    is_settled = column or hints.has_columns or _has_titled_column(sheet, hints.holds == "key")
    if hints.holds != "table" and not is_settled:
        _check_formulas(stream)
    sheet.form, sheet.chosen = "worksheet", column
    return sheet


def _has_titled_column(sheet: Sheet, is_key: bool) -> bool:
    return sheet.named and bool(names.matching(names.LABEL if is_key else names.SCORE, sheet.names))


def _check_formulas(stream: TextStream) -> None:
    """Where the scores are found by their values, a stand-in could hide the right column."""
    for piece in stream.pieces():
        if (at := piece.data.find(_NO_RESULT.encode())) >= 0:
            row = piece.first_line + piece.data.count(b"\n", 0, at)
            raise InputError(f"row {row} of {stream.name} has a {_NO_RESULT[1:]}.")


def _is_worksheet(request: Request) -> bool:
    with _workbook(request.file, results=False) as book:
        return find_name(book.sheetnames, request.chosen) is not None


def _worksheet_text(request: Request) -> TextStream:
    """The worksheet that FILE:NAME names, or else the only one in use."""
    file = request.file
    with _workbook(file, results=False) as book:
        title = _choose(book, request)
        name = f"{file.name}:{title}" if request.chosen else file.name
        lines, margin, width, size = [], None, 0, 0
        with closing(_rows(file, book[title])) as rows:
            for cells in _with_merged(rows, book[title]):
                if filled := [at for at, cell in enumerate(cells) if cell]:
                    margin = filled[0] if margin is None else min(margin, filled[0])
                    width = max(width, filled[-1] + 1)
                lines.append("\t".join(cells).rstrip("\t"))
                size += len(lines[-1])
                if size > _MOST_TEXT:
                    raise _too_large(file, f"more than {_MOST_TEXT >> 20} MiB of text")
                if len(lines) * width > _MOST_CELLS:
                    raise _too_large(file, f"a worksheet of more than {_MOST_CELLS:,} cells")

    def squared(line: str) -> str:
        """The line without the empty columns left of the table, and padded to the full width."""
        padding = "\t" * (width - 1 - line.count("\t"))
        return f"{line[margin:]}{padding}\n" if line else "\n"

    spool = Spool()
    for start in range(0, len(lines), _ROWS_AT_ONCE):
        text = "".join(map(squared, lines[start : start + _ROWS_AT_ONCE]))
        spool.append(np.frombuffer(text.encode("utf-8", "replace"), np.uint8))
    return TextStream(name, spool, "utf-8")


@contextmanager
def _workbook(file: File, *, results: bool) -> Iterator[Any]:
    """With either its formulas, or the `results` that were saved with them."""
    from openpyxl import load_workbook

    with file.open() as stream, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # of what it could not write back
        try:
            if not results:  # the formulas are read first, so the check runs once
                _check_cell_sizes(file, zipfile.ZipFile(stream))
            book = load_workbook(stream, read_only=True, data_only=results, keep_links=False)
            with closing(book):
                for sheet in book.worksheets:
                    sheet.reset_dimensions()  # some writers understate them, which would lose rows
                yield book
        except (InputError, MemoryError):
            raise
        except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
            raise damaged(file.name, error) from None


def _check_cell_sizes(file: File, archive: zipfile.ZipFile) -> None:
    """Before openpyxl is given the file, since it holds a cell and all shared texts in memory."""
    for member in archive.infolist():
        is_shared = member.filename.lower().endswith("sharedstrings.xml")
        if is_shared and member.file_size > _MOST_TEXT:
            raise _too_large(file, f"more than {_MOST_TEXT >> 20} MiB of text")
        if is_shared or re.search(r"worksheets/[^/]*\.xml$", member.filename):
            with archive.open(member) as xml:
                for block in _blocks(xml):
                    # It lies within one cell if it has no tag, or only those of formatted text.
                    is_text = b"<" not in block or b"</r>" in block
                    if is_text and len(block) == _XML_AT_ONCE and not _CELL_END.search(block):
                        raise _too_large(file, _LONG_CELL)


def _blocks(xml: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(xml.read, _XML_AT_ONCE), b"")


def _too_large(file: File, what: str) -> InputError:
    return InputError(
        f"{file.name} has {what}, which is the limit for a workbook. Delete what is not needed, "
        "or save the trials as CSV."
    )


def _cells(file: File, sheet: Any) -> Iterator[Any]:
    """Each row's cells. openpyxl makes up every row and cell that the file skips."""
    count = 0
    for number, row in enumerate(sheet.rows, 1):
        count += len(row)
        if number > _MOST_ROWS:
            raise _too_large(file, f"a row beyond number {_MOST_ROWS:,}")
        if count > _MOST_CELLS:
            raise _too_large(file, f"a worksheet of more than {_MOST_CELLS:,} cells")
        yield row


def _choose(book: Any, request: Request) -> str:
    name = request.file.name
    if request.chosen:
        titles = [sheet.title for sheet in book.worksheets]
        if (title := find_name(titles, request.chosen)) is None:
            raise InputError(
                f"{name} has no worksheet {request.chosen!r}. It has {listed(titles)}."
            )
        return title
    used: list[str] = [
        sheet.title
        for sheet in book.worksheets
        if sheet.sheet_state == "visible"
        and any(cell.value is not None for row in _cells(request.file, sheet) for cell in row)
    ]
    if not used:
        raise InputError(f"{name} has no worksheet with anything in it.")
    if len(used) > 1:
        raise InputError(f"{name} has the worksheets {listed(used)}. Choose one as {name}:NAME.")
    return used[0]


def _rows(file: File, sheet: Any) -> Generator[list[str], None, None]:
    """Each row's texts. From the first formula on, a second reader supplies the results."""
    with ExitStack() as stack:
        results, is_stale = None, False
        for number, row in enumerate(_cells(file, sheet)):
            if results is None and any(cell.data_type == "f" for cell in row):
                book = stack.enter_context(_workbook(file, results=True))
                results = islice(book[sheet.title].rows, number, None)
                # openpyxl cannot tell this setting's absence from its presence.
                is_stale = bool(_NOT_CALCULATED.search(book._archive.read("xl/workbook.xml")))
            if results is None:
                texts = list(map(_text, row))
            else:
                texts = list(map(partial(_result, is_stale), row, next(results)))
            if max(map(len, texts), default=0) > 2 * _LONGEST_CELL + 2:  # with every quote doubled
                raise _too_large(file, _LONG_CELL)
            yield texts


def _with_merged(rows: Iterator[list[str]], sheet: Any) -> Iterator[list[str]]:
    """The rows with a merged range's value in each of its cells. The file has it in the first."""
    from openpyxl.utils import range_boundaries

    # openpyxl lists the ranges only of a worksheet that it holds in memory.
    by_top: dict[int, set[tuple[int, int, int]]] = {}
    with sheet._get_source() as xml:
        before = b""
        for block in _blocks(xml):
            for found in _MERGED.findall(before[-100:] + block):
                left, top, right, bottom = range_boundaries(found.decode())
                by_top.setdefault(top, set()).add((left - 1, right, bottom))
            before = block
    merged: list[tuple[int, int, int, str, bool]] = []
    for number, cells in enumerate(rows, 1):
        merged = [each for each in merged if each[2] >= number]
        filled = sum(map(bool, cells))
        for left, right, bottom in by_top.get(number, ()):
            is_title = right - left > 1 and filled == 1  # across the table
            if left < len(cells) and cells[left] and not is_title:
                merged.append((left, right, bottom, cells[left], filled == 1))
        for left, right, _, value, is_alone in merged:
            if filled or is_alone:  # an empty row of a table does not become a trial
                cells += [""] * (right - len(cells))
                cells[left:right] = [value] * (right - left)
        yield cells


def _result(is_stale: bool, cell: Any, saved: Any) -> str:
    """A program that writes a formula seldom works it out, and saves no result or a 0.

    The workbook `is_stale` if it asks to be calculated when it is opened, as such programs make it.
    """
    if cell.data_type != "f":
        return _text(saved)
    if _is_total(cell):
        return _quoted(_TOTAL)
    if (saved.value is None and saved.data_type != "str") or (is_stale and saved.value == 0):
        return _quoted(_NO_RESULT)
    return _text(saved)


def _is_total(cell: Any) -> bool:
    """Whether a formula works on a range of its own column, as a sum or a mean below it does."""
    formula = str(getattr(cell.value, "text", cell.value))  # an array formula is an object
    ranges = _RANGE.findall(formula)  # one like A$2:A9 is a running count, with a value in each row
    is_own = any(
        column == cell.column_letter and (end or not start) for column, start, end in ranges
    )
    return is_own or bool(_TABLE_TOTAL.fullmatch(formula))


def _text(cell: Any) -> str:
    """A number is in full, however it is shown, but an id keeps the zeros shown before it."""
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float) and not (value.is_integer() and abs(value) < 1e16):
        return repr(value)
    if isinstance(value, int | float):
        shown = cell.number_format
        is_padded = set(shown) == {"0"}  # a format such as 0000
        return str(int(value)).zfill(len(shown) if is_padded else 0)
    return _quoted(_BREAKS.sub(" ", str(value)).strip())


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


FORMAT = Format(lambda request: "xl/workbook.xml" in request.zip_members, _open, takes_name=True)
