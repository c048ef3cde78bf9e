"""Matrices that the user says are such: a NumPy array, or text with ids along its edges.

Either could otherwise be a table with a trial in each row, so neither is ever guessed at.
"""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastpsr._types import Array
from fastpsr.engine.arrays import check_array
from fastpsr.engine.codes import Coded
from fastpsr.engine.columns import Computed, Constant, ranges
from fastpsr.engine.fields import FEW_VALUES, Coder
from fastpsr.engine.spool import Spool
from fastpsr.errors import InputError, counted, listed
from fastpsr.io import numerals
from fastpsr.io.formats import arrays, numpy_files
from fastpsr.io.formats.arrays import ArraySheet
from fastpsr.io.formats.base import Request, Trials, opened
from fastpsr.io.formats.matrices import Matrices, MatrixSheet, rows_of_llrs
from fastpsr.io.formats.text.cells import is_value
from fastpsr.io.formats.text.dialects import DELIMITERS_BY_ENDING
from fastpsr.io.formats.text.matrix_top import find_top
from fastpsr.io.formats.text.sheet import open_stream
from fastpsr.io.formats.text.streams import TextStream
from fastpsr.io.formats.text.tokens import FIELDS, FIRST, LINE, Tokens
from fastpsr.io.marks import note_no_record
from fastpsr.io.options import ReadOptions, vocabulary_of, wants_matrices
from fastpsr.io.sheets import SAMPLE_ROWS, Sheet, encode
from fastpsr.io.spans import Spans
from fastpsr.support.pipes import PathLike
from fastpsr.trials.labels import spelling

_CORNER = 32  # the rows and columns in which ids are looked for
_ARRAYS = (
    (arrays.is_hdf5, arrays.open_hdf5),
    (numpy_files.is_npy, numpy_files.open_npy),
    (numpy_files.is_npz, numpy_files.open_npz),
)


def is_bare_matrix(request: Request) -> bool:
    return wants_matrices(request.options) and not request.starts_with(b"PAR1")


def open_bare_matrix(request: Request) -> list[Sheet]:
    for recognises, open_arrays in _ARRAYS:
        if recognises(request):
            return [from_array(open_arrays(request), request.is_key)]
    request.refuse_array()
    stream = TextStream(request.file.name, request.file, request.options.get("encoding"))
    return open_text_matrix(stream, request.options, request.alone, request.is_key)


def open_text_matrix(
    stream: TextStream, options: ReadOptions, alone: bool, is_key: bool
) -> list[Sheet]:
    if is_key and _is_list(stream, options):
        return open_stream(stream, options, alone, is_key)
    return [TextMatrix(stream, options, is_key)]


class ArrayMatrix(MatrixSheet):
    def suits(self, ending: str) -> bool:
        return ending == ".npy"


def from_array(sheets: list[Sheet], is_key: bool) -> Sheet:
    sheet = sheets[0]
    assert isinstance(sheet, ArraySheet)
    shapes = {name: entry.shape for name, entry in sheet.entries.items()}
    found = [name for name, shape in shapes.items() if len(shape) == 2 and all(shape)]
    if len(found) != 1 or len(sheets) > 1:
        raise InputError(
            f"--matrix needs one array of shape (models, segments), and {sheet.name} has "
            f"{listed(f'{name} {shape}' for name, shape in shapes.items())}. Name it as FILE:NAME."
        )
    (name,) = found
    rows, across = shapes[name]
    check_array(sheet.name, (rows, across), None if is_key else sheet.entries[name].kind)
    column = sheet.in_place(name, scores=not is_key)
    if is_key:
        held = Matrices((rows, across), ids=None, labels=column)
    else:
        held = Matrices((rows, across), ids=None, scores=column)
    matrix = ArrayMatrix(sheet.file, sheet.name, f"{sheet.form} matrix", held)
    matrix.linked = sheet.linked
    return matrix


class TextMatrix(MatrixSheet):
    """It has ids unless its first cell is a score or a label. A key's empty cell is no trial."""

    def __init__(self, stream: TextStream, options: ReadOptions, is_key: bool) -> None:
        self.name = stream.name
        self._stream = stream
        self.delimiter, self._first_line, titles = find_top(stream, options)
        has_ids, decimal = options.get("header"), options.get("decimal")
        header, across = self._header(None if is_key else has_ids)
        row_ids, scores, coder = list[str](), Spool(), Coder(stream.name, FEW_VALUES)
        self.comma = None if decimal is None else decimal == "comma"
        rows = 0
        for ids, cells, lines in self._rows(header, across):
            row_ids += ids
            rows += len(lines)
            if is_key:
                coder.add(*encode(cells))
                continue
            if self.comma is None:
                sample = cells[:SAMPLE_ROWS].to_pylist()
                self.comma = numerals.uses_comma(sample, self.delimiter == ";", self.name)
            where = partial(self._where, lines, across, bool(header))
            scores.append(numerals.parse(cells, self.comma, where).reshape(-1, across))
        if not rows:
            raise InputError(f"{self.name} holds no trials.")
        held = Matrices((rows, across), [row_ids, header[-across:]] if header else None)
        if is_key:
            held = _with_labels(held, coder.finish())
        else:
            held = replace(held, scores=scores)
            if not header and has_ids is None:
                _check_no_ids(stream.name, scores.read(0, min(rows, _CORNER))[:, :_CORNER])
        self.header = header
        super().__init__(None, stream.name, "text matrix", held)
        if titles and not header:
            numbers = ", ".join(map(str, titles))
            self.notes.append(f"line {numbers} of {self.name} was taken as a title.")

    def suits(self, ending: str) -> bool:
        if ending in DELIMITERS_BY_ENDING:
            return self.delimiter == DELIMITERS_BY_ENDING[ending]
        return ending != ".npy"

    def _header(self, has_ids: bool | None) -> tuple[list[str], int]:
        """The first line's cells if they are ids, and the number of the matrix's columns."""
        lines = (
            tokens.cells(row) for tokens, _ in self._tokens() for row in range(len(tokens.rows))
        )
        first, second = next(lines, [""]), next(lines, [])
        if has_ids is False:
            return [], len(first)
        if len(second) == len(first) + 1:  # nothing stands in the corner
            return first, len(first)
        is_cell = is_value(first[0]) or (first[0] and first[0].lower() in numerals.MISSING)
        if is_cell and not has_ids:
            return [], len(first)
        if "" in first[1:] or len(first) < len(second):
            raise InputError(
                f"{self.name} must start with a line of ids, one for each column. Remove any title "
                "or empty column."
            )
        return first, max(len(first) - 1, 1)

    def _tokens(self) -> Iterator[tuple[Tokens, int]]:
        spare = re.compile(re.escape(self.delimiter.encode()) + rb"(?=\r?\n)")
        has_spare = None  # a delimiter after the last cell of each line
        for piece in self._stream.pieces():
            skip = min(max(self._first_line - piece.first_line, 0), piece.lines)
            text, first_line = piece.data.split(b"\n", skip)[-1], piece.first_line + skip
            if not text:
                continue
            if has_spare is None:
                has_spare = bool(self.delimiter and spare.search(io.BytesIO(text).readline()))
            tokens = Tokens.of(spare.sub(b"", text) if has_spare else text, self.delimiter)
            if tokens.stray_quote >= 0:
                raise InputError(
                    f"line {first_line + tokens.stray_quote} of {self.name} has a quote that "
                    "does not close a field. Mend it."
                )
            yield tokens, first_line

    def _rows(self, header: list[str], across: int) -> Iterator[tuple[list[str], pa.Array, Array]]:
        """For each piece: the rows' ids, their other cells end to end, and their lines."""
        edge = 1 if header else 0  # the fields before a row's cells
        has_header_left = bool(header)
        for tokens, first_line in self._tokens():
            rows = tokens.rows
            if has_header_left and len(rows):
                rows = rows[1:]
                has_header_left = False
            lines = first_line + rows[:, LINE]
            if (ragged := rows[:, FIELDS] != edge + across).any():
                row = ragged.argmax()
                raise InputError(
                    f"line {lines[row]} of {self.name} has {counted(rows[row, FIELDS], 'field')} "
                    f"where the matrix has {edge + across:,}. Mend it, or leave out --matrix."
                )
            if len(rows):
                cells = _texts(tokens, (rows[:, FIRST, None] + edge + np.arange(across)).ravel())
                ids = _texts(tokens, rows[:, FIRST]).to_pylist() if header else []
                yield ids, cells, lines

    def _where(self, lines: Array, across: int, has_ids: bool, cell: int) -> str:
        row, column = divmod(cell, across)
        first_field = 2 if has_ids else 1
        return f"line {lines[row]}, field {first_field + column} of {self.name}"


def _with_labels(held: Matrices, coded: Coded) -> Matrices:
    """From the words of a key's cells, end to end. An empty one is no trial."""
    across, labels = held.shape[1], Spool()
    for top, bottom in ranges(Constant(False, held.shape)):
        labels.append(coded.codes.read(top * across, bottom * across).reshape(-1, across))
    trials = None
    if "" in coded.values:
        trials = Computed(partial(np.not_equal, coded.values.index("")), (labels,), across)
    return replace(held, labels=labels, words=coded.values, trials=trials)


def _check_no_ids(name: str, corner: Array) -> None:
    """Whole numbers along one edge of real ones are ids, as pandas saves them by default."""
    is_whole = corner == np.rint(corner)
    rest_are_real = 2 * is_whole[1:, 1:].sum() < is_whole[1:, 1:].size
    for edge, what in ((corner[0], "line"), (corner[:, 0], "column")):
        counts_up = np.array_equal(edge, np.arange(len(edge)))
        stands_out = rest_are_real and np.array_equal(edge, np.rint(edge)) and len(set(edge)) > 2
        if len(edge) >= 4 and (counts_up or stands_out):
            raise InputError(
                f"the first {what} of {name} looks like ids. Save the matrix with ids along both "
                "its top and its left edge, or along neither. --header says that it has both, and "
                "--no-header that it has neither."
            )


def _is_list(stream: TextStream, options: ReadOptions) -> bool:
    """A key may be a list of trials instead. Then few of its cells are labels."""
    top = next((piece.data for piece in stream.pieces()), b"\n")
    delimiter, first_line, _ = find_top(stream, options)
    tokens = Tokens.of(top.split(b"\n", first_line - 1)[-1], delimiter)
    vocabulary = vocabulary_of(options)
    words = {"", *vocabulary.targets, *vocabulary.non_targets}
    cells = [cell for row in range(len(tokens.rows))[1:20] for cell in tokens.cells(row)[1:100]]
    return 3 * sum(spelling(cell) in words for cell in cells) < 2 * len(cells)


def _texts(tokens: Tokens, fields: Array) -> pa.Array:
    edges = tokens.spans[: fields[-1] + 1].reshape(-1)
    texts = Spans(tokens.data, edges, 2, len(edges) // 2).texts(fields)
    return pc.replace_substring(texts, '""', '"')


def rewrite_bare_matrix(trials: Trials, path: PathLike) -> None:
    """A matrix of the input's kind, with NaN in each cell that is no trial."""
    sheet = trials.own_sheet(MatrixSheet)
    if not sheet.has_every_cell:
        raise InputError(
            f"{sheet.name} cannot be written as a matrix, as it is joined to a list of trials or "
            "has an id twice. Leave out --key, or choose another --format."
        )
    sheet.check_needs_no_ids()
    note_no_record(trials.meaning, path)
    shape = sheet.matrices.shape
    parts = (llrs for llrs, _ in rows_of_llrs(trials.tables[0], sheet, np.nan))
    with opened(trials, path) as stream:
        if not isinstance(sheet, TextMatrix):
            numpy_files.write_npy(stream, shape, parts)
            return
        gap, ids = sheet.delimiter or " ", iter(sheet.ids[0])
        if sheet.header:
            stream.write(_lines([sheet.header], gap))
        for llrs in parts:
            texts = numerals.write(llrs.ravel(), bool(sheet.comma) and gap != ",").to_pylist()
            rows = [texts[at : at + shape[1]] for at in range(0, len(texts), shape[1])]
            if sheet.header:
                rows = [[next(ids), *row] for row in rows]
            stream.write(_lines(rows, gap))


def _lines(rows: list[list[str]], gap: str) -> bytes:
    text = io.StringIO()
    csv.writer(text, delimiter=gap, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()
