"""Excel workbooks. A worksheet is read as tab-separated text, with a line for each row.

So its titles, header and layout are found by the rules for text. The reader is openpyxl, because it
tells a cell that holds an error, or a formula with no result, from an empty one.
"""

import re
import warnings
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from fastpsr.engine.fields import find_name
from fastpsr.engine.files import File
from fastpsr.engine.spool import Spool
from fastpsr.errors import InputError, listed
from fastpsr.io.formats.bare_matrices import open_text_matrix
from fastpsr.io.formats.base import Request, damaged
from fastpsr.io.formats.class_columns import table_or_column
from fastpsr.io.formats.text.sheet import open_stream
from fastpsr.io.formats.text.streams import TextStream
from fastpsr.io.options import inputs_in, wants_matrices
from fastpsr.io.sheets import Sheet

_BREAKS = re.compile("[\t\r\n]+")
_NEEDS_QUOTES = re.compile(r'^#|[\s",;|]')
_ROWS_AT_ONCE = 1 << 12


def is_workbook(request: Request) -> bool:
    return "xl/workbook.xml" in request.zip_members


def open_workbook(request: Request) -> list[Sheet]:
    """With --tar and --non, FILE:NAME may be a column, and so may the end of FILE:SHEET:NAME."""
    column = ""
    if request.array and inputs_in(request.options.get("tar")) and not _is_worksheet(request):
        title, _, column = request.array.rpartition(":")
        request = replace(request, array=title)
    stream = worksheet_text(request)
    options = request.options | {"delimiter": "tab"}
    if wants_matrices(options):
        sheets = open_text_matrix(stream, options, request.alone, request.is_key)
    else:
        sheets = open_stream(stream, options, request.alone, request.is_key)
    sheets[0].form = "worksheet"
    sheets[0].can_chain &= not request.array
    return [table_or_column(replace(request, array=column), sheets[0])]


def _is_worksheet(request: Request) -> bool:
    with _workbook(request.file, results=False) as book:
        return find_name(book.sheetnames, request.array) is not None


def worksheet_text(request: Request) -> TextStream:
    """The worksheet that FILE:NAME names, or else the only one in use."""
    file = request.file
    with _workbook(file, results=False) as book:
        title = _choose(book, request)
        name = f"{file.name}:{title}" if request.array else file.name
        lines, margin, width = [], None, 0
        with closing(_rows(file, book[title])) as rows:
            for cells in rows:
                if filled := [at for at, cell in enumerate(cells) if cell]:
                    margin = filled[0] if margin is None else min(margin, filled[0])
                    width = max(width, filled[-1] + 1)
                lines.append("\t".join(cells).rstrip("\t"))

    def squared(line: str) -> str:
        """Without the empty columns left of the table, and with every other."""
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
            book = load_workbook(stream, read_only=True, data_only=results, keep_links=False)
            with closing(book):
                for sheet in book.worksheets:
                    sheet.reset_dimensions()  # some writers understate them, which would lose rows
                yield book
        except (InputError, MemoryError):
            raise
        except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
            raise damaged(file.name, error) from None


def _choose(book: Any, request: Request) -> str:
    name = request.file.name
    if request.array:
        titles = [sheet.title for sheet in book.worksheets]
        if (title := find_name(titles, request.array)) is None:
            raise InputError(f"{name} has no worksheet {request.array!r}. It has {listed(titles)}.")
        return title
    used: list[str] = [
        sheet.title
        for sheet in book.worksheets
        if sheet.sheet_state == "visible"
        and any(value is not None for row in sheet.values for value in row)
    ]
    if not used:
        raise InputError(f"{name} has no worksheet with anything in it.")
    if len(used) > 1:
        raise InputError(f"{name} has the worksheets {listed(used)}. Choose one as {name}:NAME.")
    return used[0]


def _rows(file: File, sheet: Any) -> Generator[list[str], None, None]:
    """Each row's texts. From the first formula on, a second reader supplies the results."""
    with ExitStack() as stack:
        results = None
        for number, row in enumerate(sheet.rows):
            if results is None and any(cell.data_type == "f" for cell in row):
                book = stack.enter_context(_workbook(file, results=True))
                results = islice(book[sheet.title].rows, number, None)
            if results is None:
                yield list(map(_text, row))
            else:
                yield list(map(_result, row, next(results)))


def _result(cell: Any, saved: Any) -> str:
    """A program that writes a formula seldom works it out. It must not pass for an empty cell."""
    if cell.data_type == "f" and saved.value is None and saved.data_type != "str":
        return _quoted("=formula with no result: open and save the workbook in a spreadsheet")
    return _text(saved)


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
