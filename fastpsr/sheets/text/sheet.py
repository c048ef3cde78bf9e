"""Text files as sheets."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastpsr._types import Array
from fastpsr.engine import arrow
from fastpsr.errors import InputError, counted, listed
from fastpsr.kernels.jit import read_only
from fastpsr.notes.note import Note
from fastpsr.sheets import numerals
from fastpsr.sheets.hints import Hints
from fastpsr.sheets.sheet import SAMPLE_ROWS, Batch, Sheet, distinct_names
from fastpsr.sheets.spans import Spans
from fastpsr.sheets.text import formulas
from fastpsr.sheets.text.breaks import line_that_hides_rows, whole_rows
from fastpsr.sheets.text.cells import is_value
from fastpsr.sheets.text.comments import could_hide_a_row
from fastpsr.sheets.text.dialects import Dialect, sniff
from fastpsr.sheets.text.single_row import as_lines, row_delimiter
from fastpsr.sheets.text.streams import Piece, TextStream
from fastpsr.sheets.text.tokens import FIELDS, FILLED, FIRST, LINE, Tokens

T = TypeVar("T")
Item = TypeVar("Item")
_MOST_PIECES = 12
_MOST_SAMPLED = 16  # columns of a matrix


def text_sheet(stream: TextStream, hints: Hints) -> "TextSheet":
    if not hints.may_be_matrix and (delimiter := row_delimiter(stream, hints)):
        return RowSheet(stream, hints.decimal, delimiter)
    pieces = (piece for piece in stream.pieces() if re.search(rb"(?m)^\s*[^#\s]", piece.data))
    first = next(pieces, Piece(b"", 1, 0, ""))
    return TextSheet(stream, sniff(stream.name, first, hints), first, hints.decimal)


def _after_lines(piece: Piece, lines: int) -> int:
    """The offset in a piece at which the file's first `lines` lines have ended."""
    start = 0
    for _ in range(min(lines + 1 - piece.first_line, piece.lines)):
        start = piece.data.find(b"\n", start) + 1
    return start


class Cut(NamedTuple):
    """A piece as what stands above the rows, and the rest in tokens with one row for each trial."""

    piece: Piece
    above: bytes
    tokens: Tokens
    first_line: int

    def spans(self, position: int) -> Array:
        return self.tokens.spans.take(self.tokens.rows[:, FIRST] + position, axis=0)

    def cells(self, position: int) -> Spans:
        """A column's fields, in which any quote is still doubled."""
        tokens = self.tokens
        if tokens.is_plain:  # the column's spans are evenly spaced, and need no copy
            spans, step = tokens.spans[position:], tokens.spans.size // len(tokens.rows)
        else:
            spans, step = self.spans(position), 2
        return Spans(tokens.data, read_only(spans.reshape(-1)), step, len(tokens.rows))


class TextSheet(Sheet):
    """Every line is a row, a comment, empty or above the rows. Any other is an error.

    `first` is the first piece with more than comments, from which the dialect was worked out.
    """

    def __init__(
        self, stream: TextStream, dialect: Dialect, first: Piece, decimal: str | None
    ) -> None:
        header = formulas.unguarded(arrow.from_texts(dialect.header or [""] * dialect.width))
        names = distinct_names(header.to_pylist())
        super().__init__(stream.name, dialect.form, names)
        self.stream = stream
        self.dialect = dialect
        self.named = dialect.header is not None
        self.header = dialect.header or names
        self.index = tuple(names[:1]) if dialect.header and not dialect.header[0] else ()
        self.notes += dialect.notes
        self._positions = {name: at for at, name in enumerate(names)}
        self._first = first
        self._decimal = decimal

    def scan(self, work: Callable[[Batch], T]) -> Iterator[T]:
        return self.stream_of(lambda piece: work(self._batch(self.cut(piece))), self.pieces())

    def pieces(self) -> Iterator[Piece]:
        return whole_rows(self.stream.pieces(), self.dialect.delimiter)

    def stream_of(self, work: Callable[[Item], T], items: Iterable[Item]) -> Iterator[T]:
        """`work` on items that each hold a piece. One thread reads, and cannot feed many."""
        executor = self.executor
        return executor.stream(work, items, at_once=min(2 * executor.threads, _MOST_PIECES))

    def sample(self, name: str) -> list[str]:
        return list(self._batch(self._sample).column(name).to_pylist())

    def decimal_comma(self, *names: str) -> bool:
        if self._decimal:
            return self._decimal == "comma"
        sample = [text for name in names[:_MOST_SAMPLED] for text in self.sample(name)]
        return numerals.uses_comma(sample, self.dialect.delimiter == ";", self.name)

    def writes_comma(self, *names: str) -> bool:
        """Whether the LLRs of a column get a decimal comma. Between commas it would need quotes."""
        return self.decimal_comma(*names) and self.dialect.delimiter != ","

    def cut(self, piece: Piece) -> Cut:
        """Tokenise a piece, and check that each row is whole."""
        skip = max(self.dialect.first_line - piece.first_line, 0)
        start = _after_lines(piece, self.dialect.first_line - 1)
        text, delimiter, width = piece.data[start:], self.dialect.delimiter, self.dialect.width
        plain = piece.is_large and Tokens.if_plain(text, delimiter, piece.lines - skip, width)
        tokens = plain or Tokens.of(text, delimiter)
        cut = Cut(piece, piece.data[:start], tokens, piece.first_line + skip)
        if tokens.comments or b"#" in cut.above:
            self._note_rows_in_comments(cut)
        if plain:
            return cut
        has_spare_lines = len(tokens.rows) + tokens.comments < piece.lines - skip
        if delimiter and has_spare_lines and b'"' in text:  # so a quote may hold a line break
            self._check_breaks(cut)
        if b"#" in piece.data:
            cut = self._without_comments(cut)
        rows = cut.tokens.rows
        if (ragged := (rows[:, FIELDS] < width) | (rows[:, FILLED] > width)).any():
            row = int(ragged.argmax())
            cells = cut.tokens.cells(row)
            raise InputError(
                f"{self._where(cut, row)} has {counted(len(cells), 'field')} where the other "
                f"rows have {width}: {listed(cells)}. Correct it, or put '# ' before it."
            )
        if tokens.stray_quote >= 0:
            raise InputError(
                f"line {cut.first_line + tokens.stray_quote} of {self.name} has a quote that does "
                "not close a field. Correct or remove the quote."
            )
        return cut

    def _check_breaks(self, cut: Cut) -> None:
        line = line_that_hides_rows(cut.tokens, self.dialect.delimiter, self.dialect.width)
        if line >= 0:
            raise InputError(
                f"line {cut.first_line + line} of {self.name} has a quote that runs on over what "
                "looks like another trial. Correct it, or remove the line break from that field."
            )

    @cached_property
    def _sample(self) -> Cut:
        """Not a Batch, which would refer back to the sheet and so keep its scratch files open."""
        cut = self.cut(self._first_with_rows())
        rows = cut.tokens.rows
        rows = rows[:: max(len(rows) // SAMPLE_ROWS, 1) | 1]  # odd, for classes that alternate
        return cut._replace(tokens=cut.tokens._replace(rows=rows, is_plain=False))

    def _first_with_rows(self) -> Piece:
        if b'"' not in self._first.data:
            return self._first
        start = self.dialect.first_line
        return next((p for p in self.pieces() if p.first_line + p.lines > start), self._first)

    def _batch(self, cut: Cut) -> Batch:
        data = cut.piece.data
        # One byte is found much faster than two, and most text has no quote at all.
        has_quotes = not cut.tokens.is_plain and b'"' in data and b'""' in data
        has_guards = self.named and formulas.may_have_guards(data)

        def cells(name: str) -> Spans:
            return cut.cells(self._positions[name])

        def unquoted(texts: pa.Array) -> pa.Array:
            texts = pc.replace_substring(texts, '""', '"') if has_quotes else texts
            return formulas.unguarded(texts) if has_guards else texts

        def many(names: Sequence[str]) -> pa.Array:
            fields = cut.tokens.rows[:, FIRST, None] + [self._positions[name] for name in names]
            edges = cut.tokens.spans[: fields.max(initial=0) + 1].reshape(-1)
            spans = Spans(cut.tokens.data, edges, 2, fields.size)
            return unquoted(spans.texts(fields.ravel()))

        raw = cells if cut.piece.is_large and not (has_quotes or has_guards) else None
        rows, locate = len(cut.tokens.rows), partial(self._where, cut)
        return Batch(rows, lambda name: unquoted(cells(name).texts()), locate, raw, many)

    def _where(self, cut: Cut, row: int) -> str:
        return f"line {cut.first_line + cut.tokens.rows[row, LINE]} of {self.name}"

    def _note_rows_in_comments(self, cut: Cut) -> None:
        """What stands above a header is no trial, but with no header the first line may be."""
        note = Note("trials_in_comments", file=self.name)
        text = cut.piece.data[_after_lines(cut.piece, self.dialect.header_line) :]
        row = cut.tokens.cells(-1) if len(cut.tokens.rows) else []
        delimiter, width = self.dialect.delimiter, self.dialect.width
        if note not in self.notes and could_hide_a_row(text, delimiter, width, row):
            self.notes.append(note)

    def _without_comments(self, cut: Cut) -> Cut:
        """Drop the lines like '#note', unless one could be a row whose first field is '#note'."""
        tokens = cut.tokens
        starts = cut.spans(0)[:, 0]
        marked = (tokens.data[starts] == ord("#")) & (tokens.data[starts - 1] != ord('"'))
        for row in np.flatnonzero(marked & (tokens.rows[:, FIELDS] >= self.dialect.width)).tolist():
            cells = tokens.cells(row)
            if cells[0].endswith("!") or cells[0].lower() in numerals.MISSING:
                marked[row] = False  # a spreadsheet's #N/A or #VALUE!
            elif tokens.rows[row, FILLED] <= self.dialect.width and any(
                is_value(cell.lstrip("#")) for cell in cells
            ):
                raise InputError(
                    f"{self._where(cut, row)} could be a comment or a trial. Put a blank after "
                    "the # if it is a comment, or quotes around its first field if not."
                )
        return cut._replace(tokens=tokens._replace(rows=tokens.rows[~marked]))


class RowSheet(TextSheet):
    """A single row of values, read as a column."""

    def __init__(self, stream: TextStream, decimal: str | None, delimiter: str) -> None:
        first = next(as_lines(stream, delimiter))
        decimal = "point" if delimiter == "," else decimal
        super().__init__(stream, Dialect("", 1, None, 0, 1, []), first, decimal)
        self.form = "one row of text"
        self._delimiter = delimiter

    def pieces(self) -> Iterator[Piece]:
        return as_lines(self.stream, self._delimiter)

    def _where(self, cut: Cut, row: int) -> str:
        return f"field {cut.first_line + cut.tokens.rows[row, LINE]} of {self.name}"
