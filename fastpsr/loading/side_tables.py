"""Tables with a row for each id or speaker, and the one way in which they are attached to a side.

They come from --meta, --speakers, --row-speakers and --ids, in any format. Only the rows that the
side has a use for are kept, so a table may be far larger than the trials.
"""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastpsr.engine import arrow
from fastpsr.errors import InputError, counted, listed
from fastpsr.formats.opening import open_file
from fastpsr.loading.options import MetaFile
from fastpsr.loading.roles import columns_named, holds_row_numbers
from fastpsr.sheets import names, numerals
from fastpsr.sheets.arrays import ArraySheet
from fastpsr.sheets.hints import Hints
from fastpsr.sheets.sheet import Sheet
from fastpsr.trials.id_patterns import ADVICE, IdPattern, joined_on
from fastpsr.trials.sides import SPEAKER, Attribute, Side, positions_in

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
    sheet, columns = _open(file.source, replace(hints, header=file.column is None), "the table")
    key, *rest = columns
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
    """Other than in a repeat of the whole header, as where two tables were put together."""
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
        key, column = _key_and_value(sheet, columns, flag)
        tables.append(SideTable(sheet, flag, key, {prefix + name: column}))
    return tables


def _key_and_value(sheet: Sheet, columns: list[str], flag: str) -> tuple[str | None, str]:
    known = columns if sheet.named else []
    chosen = columns_named(sheet, [sheet.chosen], flag) if sheet.chosen else ()
    values = chosen or names.matching(names.SPEAKER, known) or names.matching(names.CLASS, known)
    others = [name for name in columns if name not in values]
    keys = names.ids_of_rows([name for name in known if name in others], sheet.index)
    if len(columns) <= 2 and not isinstance(sheet, ArraySheet):  # then their order tells
        keys = keys or tuple(others[: len(columns) - 1])
    values = values or tuple(name for name in columns if name not in keys)
    if len(values) != 1 or len(keys) > 1 or not (keys or chosen or len(columns) == 1):
        raise InputError(
            f"{flag}: {sheet.name} has the columns {listed(columns)}. Head one of them 'id' and "
            f"another 'speaker', or name the values' column as {sheet.name}:NAME."
        )
    return next(iter(keys), None), values[0]


def _open(source: Any, hints: Hints, name: str) -> tuple[Sheet, list[str]]:
    """A table and its columns: any index first, and without the row numbers that pandas saves."""
    chosen = frozenset({source.rpartition(":")[2].casefold()} if isinstance(source, str) else ())
    hints = Hints("table", hints.header, None, hints.decimal, hints.encoding, chosen)
    sheet = open_file(source, hints, name)
    if isinstance(sheet, ArraySheet):
        main = sheet.only(sheet.chosen).names if sheet.chosen else []
        sheet.narrow(main)
        if not sheet.names:
            raise InputError(f"{sheet.name} has no vectors. It needs one for each column.")
        familiar = names.ids_of_rows(sheet.names, ())
        return sheet, sorted(sheet.names, key=lambda name: name not in familiar)
    columns = [name for name in sheet.names if not holds_row_numbers(sheet, name)]
    if len(columns) < 2 and hints.header is not None:  # then the row numbers are the ids
        columns = sheet.names
    return sheet, sorted(columns or sheet.names, key=lambda name: name not in sheet.index)


def with_listed_ids(side: Side, source: Any, hints: Hints) -> Side:
    """The side with the ids that a list gives to its rows, in order."""
    sheet, columns = _open(source, hints, "ids")
    chosen = columns_named(sheet, [sheet.chosen], "--ids") if sheet.chosen else ()
    column = (chosen or names.ids_of_rows(columns if sheet.named else [], ()) or columns)[0]
    ids = _in_order(sheet, column, side, "id").to_pylist()
    if side.has_ids and ids != list(side.ids):
        raise InputError(
            f"{side.name} has ids of its own, and {sheet.name} has others or another order. Leave "
            "out --ids. To score only some vectors, give a key, or list their speakers and use "
            "--allow-missing."
        )
    return replace(side.with_ids(ids, sheet.name), paths=(*side.paths, *sheet.paths))


def with_ids_of(side: Side, table: SideTable) -> Side:
    """A side without ids takes those of a table that the user says has a line for each row."""
    if side.has_ids or not table.key:
        return side
    ids = _in_order(table.sheet, table.key, side, "line").to_pylist()
    return side if set(ids) == set(side.ids) and ids != side.ids else side.with_ids(ids, table.name)


def attach(side: Side, table: SideTable, pattern: IdPattern | None) -> Side | None:
    """The side with the table's columns, or None if no row is for any of its ids.

    Models get them both from rows of their own, and by way of their recordings.
    """
    if not side.members:
        if table.sheet.form == "series" and not side.has_ids and table.flag != "--meta":
            table = replace(table, key=None)  # as pandas itself pairs a series with an array
        columns = _looked_up(side, table, pattern) if table.key else _by_row(side, table)
        if not (table.key and side.has_ids):
            columns = {name: own._replace(rows_of=side.name) for name, own in columns.items()}
        return side.with_columns(columns) if columns else None
    recordings = attach(side.members.side, table, pattern)
    own = _looked_up(side, table, pattern) if table.key else {}
    if recordings and own:  # a row is not a model's if a recording has the same name
        is_recording = recordings.positions(side.ids, side.name, pattern) >= 0
        rows = np.where(is_recording, -1, np.arange(len(side)))
        own = {k: v._replace(values=arrow.taken(v.values, rows)) for k, v in own.items()}
    if not (recordings or own):
        return None
    members = side.members._replace(side=recordings or side.members.side)
    return replace(side, members=members).with_columns(own)


def _by_row(side: Side, table: SideTable) -> dict[str, Attribute]:
    sheet = table.sheet
    if not side.is_in_order:
        raise InputError(
            f"{table.flag}: {table.name} has no ids, and the order of the ids in {side.name} is "
            "not one that it could follow. Put the id before the value in each line."
        )
    for index in (name for name in sheet.names if side.has_ids and holds_row_numbers(sheet, name)):
        numbers = _in_order(sheet, index, side, "value").to_pylist()
        if numbers != list(side.ids) and set(numbers) == set(side.ids):
            raise InputError(
                f"the index of {table.name} has the ids of {side.name} in another order. Give its "
                "to_dict() to go by those, or its to_numpy() to go by position."
            )
    return {
        name: Attribute(_tidied(sheet, own, _in_order(sheet, own, side, "value")), table.name)
        for name, own in table.columns.items()
    }


def _in_order(sheet: Sheet, column: str, side: Side, noun: str) -> pa.Array:
    """A value for each of the side's rows. One more is a title if it is unlike all the rest."""
    values = pc.utf8_trim_whitespace(arrow.joined([part for (part,) in sheet.texts([column])]))
    if len(values) == len(side) + 1 and not sheet.named:
        has_digit = arrow.to_mask(pc.match_substring_regex(values, "[0-9]"))
        values = values[1:] if has_digit[1:].all() and not has_digit[0] else values
    if len(values) != len(side):
        raise InputError(
            f"{sheet.name} has {counted(len(values), noun)} and {side.name} has "
            f"{counted(len(side), 'row' if side.vectors is None else 'vector')}. Give one for "
            f"each, in order. If its first line is a title, name it as {sheet.name}:TITLE."
        )
    return values


def _looked_up(side: Side, table: SideTable, pattern: IdPattern | None) -> dict[str, Attribute]:
    """Each column's value for each of the side's ids. It is empty if no row is for any of them."""
    assert table.key
    wanted = arrow.from_texts(joined_on(pattern, side.ids, side.name))
    kept: list[list[pa.Array]] = []
    places = []
    for keys, *values in _in_runs(table, len(side)):
        keys = pc.utf8_trim_whitespace(keys)
        parts = arrow.from_texts(map(pattern.find, keys.to_pylist())) if pattern else keys
        found = positions_in(wanted, parts)
        found[arrow.to_numpy(pc.binary_length(parts)) == 0] = -1  # a row without an id is no one's
        is_used = arrow.from_numpy(found >= 0)
        kept.append([each.filter(is_used) for each in (keys, *values)][0 if pattern else 1 :])
        places.append(found[found >= 0])
    if not (place := np.concatenate([np.empty(0, np.int64), *places])).size:
        return {}
    first = np.full(len(side), -1)  # the first row of each id
    first[place[::-1]] = np.arange(len(place))[::-1]
    repeats = np.flatnonzero(first[place] != np.arange(len(place)))
    columns = [arrow.joined(parts) for parts in zip(*kept, strict=True)]

    def differing(values: pa.Array) -> list[int]:
        """The rows that repeat an id with another value."""
        pair = (arrow.taken(values, rows) for rows in (repeats, first[place[repeats]]))
        return list(repeats[arrow.to_mask(pc.not_equal(*pair))].tolist())

    if pattern and (rows := differing(keys := columns.pop(0))):
        raise pattern.merges(
            keys[int(first[place[rows[0]]])].as_py(), keys[rows[0]].as_py(), table.name
        )
    found_columns = {}
    for (name, own), values in zip(table.columns.items(), columns, strict=True):
        values = _tidied(table.sheet, own, values)
        rivals = {int(place[row]): values[row].as_py() for row in differing(values)}
        found_columns[name] = Attribute(arrow.taken(values, first), table.name, rivals)
    return found_columns


def _in_runs(table: SideTable, rows: int) -> Iterator[list[pa.Array]]:
    """The ids and the columns, in runs long enough to repay each look-up's table of the side."""
    assert table.key
    run: list[list[pa.Array]] = []
    for batch in table.sheet.texts([table.key, *table.columns.values()]):
        run.append(batch)
        if 4 * sum(len(each[0]) for each in run) >= rows:
            yield [arrow.joined(parts) for parts in zip(*run, strict=True)]
            run = []
    if run:
        yield [arrow.joined(parts) for parts in zip(*run, strict=True)]


def _tidied(sheet: Sheet, column: str, values: pa.Array) -> pa.Array:
    """Without stray blanks. Numbers get a decimal point, to read the same from a store."""
    values = pc.utf8_trim_whitespace(pc.replace_substring(values, "\N{NO-BREAK SPACE}", " "))
    commas, points = (
        values.filter(pc.match_substring_regex(values, rf"^[-+]?[0-9]*[{mark}][0-9]*([eE].*)?$"))
        for mark in ",."
    )
    if not (len(commas) and numerals.are_numbers(values) and sheet.decimal_comma(column)):
        return values
    if len(points):
        raise InputError(
            f"column {column!r} of {sheet.name} has both {commas[0].as_py()!r} and "
            f"{points[0].as_py()!r}. Give it one decimal mark, and no thousands separator."
        )
    return pc.replace_substring_regex(values, r"^([-+]?[0-9]*),([0-9]*([eE].*)?)$", r"\1.\2")


def no_row_matches(table: SideTable, sides: Mapping[str, Side], how: str = "") -> InputError:
    """`sides` has the "ids" or the "speakers" that its rows could have been of."""
    ours = " and ".join(f"{by} such as {listed(side.ids[:2])}" for by, side in sides.items())
    way = f"{ADVICE}.{how}"
    if "ids" in sides and not (side := sides["ids"].recordings).has_ids:
        way = (
            f"There are no ids for {side.name}. List them in a file, one for each row, and give "
            f"that as --ids. It may be {table.name}, if that is in the order of the rows."
        )
    return InputError(
        f"{table.flag}: no row of {table.name} is for any trial. It has ids such as "
        f"{listed(table.some_keys())}, where the trials have {ours}. {way}"
    )


def with_speakers(
    sides: Sequence[Side], tables: Sequence[SideTable], pattern: IdPattern | None
) -> list[Side]:
    """The two sides of a matrix or of embeddings, with the speakers that some tables give."""
    found = list(sides)
    for table in tables:
        own = {i: table.for_side(prefix) for i, prefix in enumerate(PREFIXES)}
        own = {i: each for i, each in own.items() if each.columns}
        if not table.key:
            check_serves(table, [found[i] for i in own])
        attached = {i: attach(found[i], each, pattern) for i, each in own.items()}
        if table.key and (len(set(found)) > 1 or not any(attached.values())):
            attached = _by_values(found, own, attached, pattern)
        served = [found[i] for i, each in attached.items() if each]
        if len(served) < (1 if table.flag == "--meta" else len(own)):
            raise no_row_matches(table, {"ids": next(found[i] for i in own if not attached[i])})
        check_serves(table, served)
        is_one_set = found[0] is found[1] and len(own) == 2
        found = [attached.get(i) or side for i, side in enumerate(found)]
        found = [found[0], found[0]] if is_one_set else found
    return found


def _by_values(
    sides: Sequence[Side],
    tables: Mapping[int, SideTable],
    attached: Mapping[int, Side | None],
    pattern: IdPattern | None,
) -> dict[int, Side | None]:
    """Where a side's ids are in the table's other column.

    Either its lines are `speaker id`, or that side has one vector for each speaker, as Kaldi's
    spk_xvector.ark does, and the lines are for the other side.
    """
    found = dict(attached)
    for i, table in tables.items():
        side, other = sides[i], attached.get(1 - i)
        turned = replace(table, key=table.columns[SPEAKER], columns={SPEAKER: table.key or ""})
        if not side.has_ids or side.members or not (inverse := attach(side, turned, pattern)):
            continue
        if not attached[i] and (other or inverse.columns[SPEAKER].rivals):
            found[i] = side.with_columns(
                {SPEAKER: Attribute(arrow.from_texts(side.ids), table.name)}
            )
        elif not attached[i]:
            found[i] = inverse
        elif other and inverse.columns[SPEAKER].is_known.all():
            _check_not_speakers(attached[i] or side, other, table.name)
    return found


def _check_not_speakers(side: Side, other: Side, source: str) -> None:
    """Where both are numbered, a speaker's vector must not get the line of a recording."""
    pairs = zip(side.ids, side.columns[SPEAKER].values.to_pylist(), strict=True)
    theirs = set(other.ids)
    if both := [id_ for id_, speaker in pairs if id_ in theirs and speaker not in (id_, None)]:
        raise InputError(
            f"the ids of {side.name} could be speakers or recordings: {source} has "
            f"{listed(both[:1])} as each. Give each set its own list: --speakers "
            "enrol.txt,test.txt."
        )


def check_serves(table: SideTable, sides: Sequence[Side]) -> None:
    """Rows' numbers and rows' order mean nothing beyond one array, and must cover just that."""
    arrays = {side.recordings.name: side.recordings for side in sides}
    bare = [side for side in arrays.values() if not (table.key and side.has_ids)]
    if bare and len(arrays) > 1:
        stem = next(iter(table.columns))
        way = "Give a pair, as in enrol.txt,test.txt"
        if table.flag == "--meta":
            way = (
                f"Name the column enrol_{stem} or test_{stem}, or give --ids. If its rows are "
                "speakers, head its first column 'speaker'"
            )
        raise InputError(
            f"{table.flag}: {table.name} would go by the rows of both {' and '.join(arrays)}, and "
            f"1 list cannot serve for 2 sets without their ids. {way}."
        )
    if bare and table.key and table.flag != "--meta" and table.sheet.form != "series":
        numbers = arrow.from_texts(bare[0].ids)
        for (keys,) in table.sheet.texts([table.key]):
            if positions_in(numbers, keys).min(initial=0) < 0:
                raise no_row_matches(table, {"ids": bare[0]})
