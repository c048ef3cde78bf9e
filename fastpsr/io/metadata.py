"""Reading the tables of `--meta`, which have a row for each id or each speaker."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from fastpsr.engine.files import File, check_name
from fastpsr.errors import InputError, counted, listed
from fastpsr.io import names, numerals
from fastpsr.io.formats.frames import pandas_index
from fastpsr.io.formats.registry import open_sheets, open_table
from fastpsr.io.formats.text.cells import cells_of
from fastpsr.io.formats.text.dialects import Dialect
from fastpsr.io.formats.text.sheet import TextSheet
from fastpsr.io.formats.text.streams import Piece, TextStream
from fastpsr.io.options import ReadOptions, inputs_in
from fastpsr.io.roles import holds_row_numbers
from fastpsr.io.sheets import Sheet
from fastpsr.support.pipes import PathLike

PREFIXES = "enrol_", "test_"
_LINES = 100  # that show a text file's dialect
_NAMED = "give it as --meta NAME=FILE (in Python, meta={NAME: FILE})"

# What a first column's header, or the name of one of Kaldi's files, says that the rows are.
_ROWS = {
    "speakers": re.compile(rf"({names.SPEAKER_WORDS})(_?ids?|2.*)?"),
    "ids": re.compile(rf"({names.RECORDING_WORDS}|reco|recording|file|filename)(_?ids?|2.*)?"),
}


class MetaFile(NamedTuple):
    """One table, as the user gave it."""

    source: Any  # a path or a data frame
    column: str | None  # the name of its values, if it has two columns and no header


@dataclass(eq=False)
class Attribute:
    """A column of the tables. Those that have one of the same name each add their rows to it."""

    name: str
    values: dict[str, str] = field(default_factory=dict)  # of each id or speaker
    disputed: dict[str, str] = field(default_factory=dict)  # a second value, of those that have one
    sheets: list[Sheet] = field(default_factory=list)
    rows_are: set[str | None] = field(default_factory=set)  # what each table says that its rows are
    beside_vectors: str = ""  # in place of sheets: where embeddings got it from

    @property
    def files(self) -> str:
        return self.beside_vectors or " and ".join(dict.fromkeys(s.name for s in self.sheets))

    @property
    def subject(self) -> str:
        """How a message about it begins."""
        return self.beside_vectors or f"--meta: {self.files}"

    @property
    def side(self) -> str:
        """The prefix of the one side that it is for, if any."""
        return split_side(self.name)[0]

    @property
    def stem(self) -> str:
        return split_side(self.name)[1]

    def add(self, sheet: Sheet, rows_are: str | None, ids: list[str], values: list[str]) -> None:
        self.sheets.append(sheet)
        self.rows_are.add(rows_are)
        for id_, value in zip(ids, values, strict=True):
            if self.values.setdefault(id_, value) != value:
                self.disputed[id_] = value
        self.values.pop("", None)  # a row without an id is not that of a trial without one


def split_side(name: str) -> tuple[str, str]:
    """The side that a name is for, if any, and the rest of it."""
    prefix = next((prefix for prefix in PREFIXES if name.startswith(prefix)), "")
    return prefix, name.removeprefix(prefix)


def meta_files(meta: Any) -> list[MetaFile]:
    """The tables in any form of the option."""
    files = []
    for each in inputs_in(meta):
        if isinstance(each, Mapping):
            files += [MetaFile(file, str(name)) for name in each for file in inputs_in(each[name])]
        elif isinstance(each, str) and "=" in each and not os.path.lexists(each):
            name, _, path = each.partition("=")
            files.append(MetaFile(each, None) if os.sep in name else MetaFile(path, name))
        else:
            files.append(MetaFile(each, None))
    return files


def read_attributes(files: list[MetaFile], options: ReadOptions) -> list[Attribute]:
    """Every column of the tables but the first, which has the ids."""
    attributes: dict[str, Attribute] = {}
    for file in files:
        sheet = _open(file, options)
        columns = _columns(sheet, _index(sheet, file.source))
        first, *rest = columns
        if len(rest) != 1 and file.column is not None:
            raise InputError(
                f"--meta {file.column}=FILE takes two columns, an id and its value, and "
                f"{sheet.name} has {len(columns)}. For a table with a header, leave out the name."
            )
        if not rest or not columns[first]:
            raise InputError(f"--meta: {sheet.name} needs rows, each with an id and its values.")
        titles = rest if file.column is None else [file.column]
        own = [names.canonical(title.replace(",", " ")) for title in titles]
        if not all(own) or len(set(own)) < len(own):
            raise InputError(
                f"--meta: the columns of {sheet.name} need a name each, that differs in more than "
                f"case. They have {listed(titles)}."
            )
        signs = [first, columns[first][0], Path(sheet.name).name]
        rows_are = next((kind for kind in _ROWS if names.matching(_ROWS[kind], signs)), None)
        for name, column in zip(own, rest, strict=True):
            typed = [value.replace("\N{NO-BREAK SPACE}", " ") for value in columns[column]]
            values = _with_points(sheet, column, typed)
            attribute = attributes.setdefault(name, Attribute(name))
            attribute.add(sheet, rows_are, columns[first], values)
    return list(attributes.values())


def read_columns(path: PathLike, options: ReadOptions) -> list[list[str]]:
    """Those of a small table that needs no header, as text."""
    sheet = _open(MetaFile(path, "value"), options)
    return list(_columns(sheet, _index(sheet, path)).values())


def are_numbers(values: list[str]) -> bool:
    """Whether most are. A stray word is left for whatever needs a number to report."""
    present = [value for value in values if value.lower() not in numerals.MISSING]
    some = present[:: len(present) // 1000 + 1]
    return 2 * sum(map(numerals.is_number, some)) >= len(some) > 0


def _open(file: MetaFile, options: ReadOptions) -> Sheet:
    source = file.source
    if hasattr(source, "reset_index"):  # pandas, whose index has the ids unless it numbers the rows
        is_counter = source.index.name is None and source.index.dtype.kind in "iu"
        source = source.reset_index(drop=is_counter and len(source.shape) > 1)
        source = source.rename(columns=str)
    if hasattr(source, "__arrow_c_stream__"):
        return open_sheets(source, options, alone=False)[0]
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"meta takes paths or data frames, or a mapping of names to those, not {source!r:.60}."
        )
    check_name(os.fspath(source))
    table = open_table(source, options.get("encoding"))
    if isinstance(table, Sheet):
        return table
    return _text_sheet(table, options.get("decimal"), named=file.column is None)


def _text_sheet(stream: TextStream, decimal: str | None, *, named: bool) -> TextSheet:
    """Its rows, unlike trials, need hold no number or label to be known by."""
    if not (first := next((piece for piece in stream.pieces() if any(_lines(piece))), None)):
        raise InputError(f"--meta: {stream.name} is empty.")
    dialect = _dialect(stream.name, dict(islice(_lines(first), _LINES)), named)
    return TextSheet(stream, dialect, first, decimal)


def _index(sheet: Sheet, source: Any) -> list[object]:
    """The columns of a pandas index, which it puts last in a Parquet file."""
    return pandas_index(File.at(source)) if sheet.form == "Parquet" else []


def _columns(sheet: Sheet, index: list[object]) -> dict[str, list[str]]:
    """The whole table as text, its index first, without the row numbers that pandas and R save."""
    wanted = [name for name in sheet.names if not holds_row_numbers(sheet, name)]
    wanted = sorted(wanted if len(wanted) > 1 else sheet.names, key=lambda n: n not in index)
    batches = [[part.to_pylist() for part in parts] for parts in sheet.texts(wanted)]
    return {
        name: [text.strip() for text in chain.from_iterable(batch[i] for batch in batches)]
        for i, name in enumerate(wanted)
    }


def _with_points(sheet: Sheet, column: str, values: list[str]) -> list[str]:
    """Numbers get a decimal point, so that they read the same from a store."""
    commas = [value for value in values if "," in value and numerals.is_number(value)]
    if not (commas and are_numbers(values) and sheet.decimal_comma(column)):
        return values
    if points := [value for value in values if "." in value and numerals.is_number(value)]:
        raise InputError(
            f"column {column!r} of {sheet.name} has both {commas[0]!r} and {points[0]!r}. Give it "
            "one decimal mark, and no thousands separator."
        )
    return [value.replace(",", ".") if numerals.is_number(value) else value for value in values]


def _lines(piece: Piece) -> Iterator[tuple[int, bytes]]:
    """Those that are neither empty nor comments, with their numbers."""
    for number, line in enumerate(piece.data.split(b"\n"), piece.first_line):
        if line.strip(b" \t\r,;") and not re.match(rb"\s*#([\s#]|$)", line):
            yield number, line


def _dialect(name: str, lines: dict[int, bytes], named: bool) -> Dialect:
    """The delimiter is the one under which the most lines have one width."""
    marks = ("\t", ";", ",", "|", "")
    cut = {mark: {n: cells_of(line, mark) for n, line in lines.items()} for mark in marks}

    def regularity(mark: str) -> tuple[int, bool]:
        rows = cut[mark].values()
        width, count = Counter(map(len, rows)).most_common(1)[0]
        has_whole_ids = not all(" " in row[0] for row in rows if row)  # 'utt1 3,25' is no CSV
        return count if width > 1 else 0, has_whole_ids or named

    delimiter = max(marks, key=regularity)
    rows = cut[delimiter]
    width = Counter(map(len, reversed(rows.values()))).most_common(1)[0][0]
    while width > 2 and not any(row[width - 1] for row in rows.values() if len(row) >= width):
        width -= 1
    if not named:
        return Dialect(delimiter, width, None, 0, min(rows), [])

    full = [number for number, row in rows.items() if len(row) >= width and all(row[1:width])]
    start = next(iter(full), min(rows))
    header = rows[start][:width]
    below = [row for number, row in rows.items() if number > start and row != rows[start]]
    recurs = any(a == b for row in below for a, b in zip(header[1:], row[1:], strict=False))
    titles = [number for number in rows if number < start]
    if not full or recurs or any(map(numerals.is_number, header)):
        raise InputError(
            f"--meta: {name} needs a header that names each of its {counted(width, 'column')}, "
            f"and line {start} has {listed(header)}. If it is an id and a value, {_NAMED}."
        )
    notes = (
        [f"line {', '.join(map(str, titles))} of {name} was taken as a title."] if titles else []
    )
    return Dialect(delimiter, width, [header[0].lstrip("#"), *header[1:]], start, start + 1, notes)
