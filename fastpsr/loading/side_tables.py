"""Tables with a row for each id or speaker, from --meta, --speakers, --row-speakers and --ids.

They may be in any format. Opening one finds its columns, and `attaching` reads its rows.
"""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from fastpsr.errors import InputError, counted, listed
from fastpsr.formats.opening import open_file
from fastpsr.loading.options import MetaFile
from fastpsr.loading.roles import columns_named, holds_row_numbers
from fastpsr.sheets import names, numerals
from fastpsr.sheets.arrays import ArraySheet
from fastpsr.sheets.hints import Hints
from fastpsr.sheets.sheet import Sheet, are_measures

PREFIXES = "enrol_", "test_"

_NAMED = "give it as --meta NAME=FILE (in Python, meta={NAME: FILE})"
# What a first column's header, or the name of one of Kaldi's files, says that the rows are.
_ROWS = {
    "speakers": re.compile(rf"({names.SPEAKER_WORDS})(_?ids?|2.*)?"),
    "ids": re.compile(rf"({names.RECORDING_WORDS}|reco|recording|file|filename)(_?ids?|2.*)?"),
}


@dataclass(frozen=True)
class SideTable:
    """Some columns of a sheet, and the one that says which id each row is of."""

    sheet: Sheet
    flag: str  # the option that gave it
    key: str | None  # None where the rows are in the side's order
    columns: Mapping[str, str]  # the sheet's own name for each. `enrol_X` is for that side alone
    rows_are: str | None = None  # "ids" or "speakers", where the table says which

    @property
    def name(self) -> str:
        return self.sheet.name

    def for_side(self, prefix: str) -> Self:
        """The columns that one side takes, without any prefix."""
        own = {
            name.removeprefix(prefix): column
            for name, column in self.columns.items()
            if name.startswith(prefix or PREFIXES) == bool(prefix) or not name.startswith(PREFIXES)
        }
        return replace(self, columns=own)

    def split(self, stems: Sequence[str]) -> tuple[Self, Self]:
        """The columns of those names, for either side, and the others."""
        wanted = {prefix + stem for prefix in ("", *PREFIXES) for stem in stems}
        return (
            replace(self, columns={k: v for k, v in self.columns.items() if k in wanted}),
            replace(self, columns={k: v for k, v in self.columns.items() if k not in wanted}),
        )

    def some_keys(self) -> list[str]:
        return next(self.sheet.texts([self.key]))[0][:2].to_pylist() if self.key else []


def open_meta(file: MetaFile, hints: Hints) -> SideTable:
    """Every column of a table but the first, which has the ids."""
    if not (
        isinstance(file.source, str | os.PathLike) or hasattr(file.source, "__arrow_c_stream__")
    ):
        raise InputError(
            "meta takes paths or data frames, or a mapping of names to those, not "
            f"{file.source!r:.60}."
        )
    sheet, columns = _open(file.source, hints, "the table", header=file.column is None)
    key = _key_among(sheet, columns)
    rest = [name for name in columns if name != key]
    if len(rest) != 1 and file.column is not None:
        raise InputError(
            f"--meta {file.column}=FILE takes two columns, an id and its value, and "
            f"{sheet.name} has {len(columns)}. For a table with a header, leave out the name."
        )
    if not rest or not (isinstance(sheet, ArraySheet) or sheet.sample(key)):
        raise InputError(f"--meta: {sheet.name} needs rows, each with an id and its values.")
    if file.column is None and sheet.format in ("text", "workbooks"):
        _check_header(sheet, rest)
    titles = rest if file.column is None else [file.column]
    own = [names.canonical(title.replace(",", " ")) for title in titles]
    if not all(own) or len(set(own)) < len(own):
        raise InputError(
            f"--meta: the columns of {sheet.name} need a name each, that differs in more than "
            f"case. They have {listed(titles)}."
        )
    signs = [key, *sheet.sample(key)[:1], Path(sheet.name).name]
    rows_are = next((kind for kind in _ROWS if names.matching(_ROWS[kind], signs)), None)
    return SideTable(sheet, "--meta", key, dict(zip(own, rest, strict=True)), rows_are)


def _key_among(sheet: Sheet, columns: list[str]) -> str:
    """The column of ids: the first, unless it holds values and one other is headed like ids."""
    first, *others = columns
    headed = [name for name in others if any(names.matching(p, [name]) for p in _ROWS.values())]
    keys = [name for name in headed if not _holds_values(sheet, name)]
    return keys[0] if len(keys) == 1 and _holds_values(sheet, first) else first


def _holds_values(sheet: Sheet, name: str) -> bool:
    """Whether a sample shows that a column has no ids: it has measures, or mostly repeats."""
    sample = sheet.sample(name)
    return bool(sample) and (2 * len(set(sample)) < len(sample) or are_measures(sample))


def _check_header(sheet: Sheet, columns: list[str]) -> None:
    """A first row that has a number, or a value that recurs below, is no header."""
    for name in columns:
        below = sheet.sample(name)
        if numerals.is_number(name) or (
            name in below and set(below) != {name} and _recurs(sheet, name)
        ):
            raise InputError(
                f"--meta: {sheet.name} needs a header that names each of its "
                f"{counted(len(sheet.names), 'column')}, and it starts with {listed(sheet.names)}. "
                f"If it is an id and a value, {_NAMED}."
            )


def _recurs(sheet: Sheet, name: str) -> bool:
    """Whether a column's name is among its values, other than in a repeat of the whole header."""
    pairs = zip(sheet.sample(sheet.names[0]), sheet.sample(name), strict=True)
    return any(value == name and key != sheet.names[0] for key, value in pairs)


def open_values(sources: Sequence[Any], name: str, flag: str, hints: Hints) -> list[SideTable]:
    """Lists of one value, such as the speaker, for each id or for each row.

    One serves both sides, and a pair has one for each. `FILE:NAME` chooses the values' column.
    """
    if len(sources) > 2:
        raise InputError(f"{flag} takes one file, or a pair such as enrol.txt,test.txt.")
    prefixes = PREFIXES if len(sources) == 2 else [""] * len(sources)
    tables = []
    for prefix, source in zip(prefixes, sources, strict=True):
        sheet, columns = _open(source, hints, name)
        if not (isinstance(sheet, ArraySheet) or sheet.sample(columns[0])):
            raise InputError(f"{flag}: {sheet.name} has no rows. Give it one for each id.")
        key, column = _key_and_value(sheet, columns, flag)
        tables.append(SideTable(sheet, flag, key, {prefix + name: column}))
    return tables


def _key_and_value(sheet: Sheet, columns: list[str], flag: str) -> tuple[str | None, str]:
    known = columns if sheet.named else []
    chosen = columns_named(sheet, [sheet.chosen], flag) if sheet.chosen else ()
    values = chosen or names.matching(names.SPEAKER, known) or names.matching(names.CLASS, known)
    others = [name for name in columns if name not in values]
    keys = names.ids_of_rows([name for name in known if name in others], sheet.index)
    is_by_row = bool(values) and not keys and all(_holds_values(sheet, name) for name in others)
    if len(columns) <= 2 and not (is_by_row or isinstance(sheet, ArraySheet)):  # their order tells
        keys = keys or tuple(others[: len(columns) - 1])
    values = values or tuple(name for name in columns if name not in keys)
    if len(values) != 1 or len(keys) > 1 or not (keys or chosen or is_by_row or len(columns) == 1):
        raise InputError(
            f"{flag}: {sheet.name} has the columns {listed(columns)}. Head one of them 'id' and "
            f"another 'speaker', or name the values' column as {sheet.name}:NAME."
        )
    return next(iter(keys), None), values[0]


def _open(
    source: Any, hints: Hints, name: str, header: bool | None = None
) -> tuple[Sheet, list[str]]:
    """A table and its columns: any index first, and without the row numbers that pandas saves."""
    chosen = frozenset({source.rpartition(":")[2].casefold()} if isinstance(source, str) else ())
    hints = Hints("table", header, None, hints.decimal, hints.encoding, chosen)
    sheet = open_file(source, hints, name)
    if not sheet.named and sheet.chosen == "0":  # the title that pandas gives a nameless series
        sheet = open_file(source, replace(hints, header=True), name)
    if isinstance(sheet, ArraySheet):
        main = sheet.only(sheet.chosen).names if sheet.chosen else []
        sheet.narrow(main)
        if not sheet.names:
            raise InputError(f"{sheet.name} has no 1-D arrays. Save each column as one.")
        familiar = names.ids_of_rows(sheet.names, ())
        return sheet, sorted(sheet.names, key=lambda name: name not in familiar)
    columns = [name for name in sheet.names if not holds_row_numbers(sheet, name)]
    if len(columns) < 2 and header is not None:  # then the row numbers are the ids
        columns = sheet.names
    return sheet, sorted(columns or sheet.names, key=lambda name: name not in sheet.index)


def open_ids(source: Any, hints: Hints) -> tuple[Sheet, str]:
    """A list of ids, and the column that has them."""
    sheet, columns = _open(source, hints, "ids")
    chosen = columns_named(sheet, [sheet.chosen], "--ids") if sheet.chosen else ()
    return sheet, (chosen or names.ids_of_rows(columns if sheet.named else [], ()) or columns)[0]
