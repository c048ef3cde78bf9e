"""`attach`: the one way in which a table of ids or speakers gives a side its columns.

Rows go by id, or by position if the table has no ids. Only those that the side has a use for are
kept, so a table may be far larger than the trials.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastpsr._types import Array
from fastpsr.engine import arrow
from fastpsr.errors import InputError, counted, listed
from fastpsr.loading.roles import holds_row_numbers
from fastpsr.loading.side_tables import SideTable, open_ids
from fastpsr.sheets import numerals
from fastpsr.sheets.hints import Hints
from fastpsr.sheets.sheet import Sheet
from fastpsr.trials.id_patterns import ADVICE, IdPattern, joined_on
from fastpsr.trials.matrices import numbered
from fastpsr.trials.sides import Attribute, Side, positions_in


def with_listed_ids(side: Side, source: Any, hints: Hints) -> Side:
    """The side with the ids that a list gives to its rows, in order."""
    sheet, column = open_ids(source, hints)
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
            f"{table.flag}: {table.name} has no ids, and those of {side.name} have no single order "
            "for its lines to follow. Put the id before the value in each line."
        )
    are_files = sheet.is_file and side.paths and side.vectors is not None
    if are_files and side.is_numbered and list(side.ids) != numbered(len(side)):
        raise InputError(
            f"the rows of {side.name} are numbered out of order, and {table.name} has no ids, so "
            "it could follow the rows or their numbers. Put the id before the value in each line "
            "or, if the rows are in one order, add --ids ''."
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
    """A value for each of the side's rows. An extra first value, unlike the rest, is a header."""
    values = pc.utf8_trim_whitespace(arrow.joined([part for (part,) in sheet.texts([column])]))
    if len(values) == len(side) + 1 and not sheet.named:
        has_digit = arrow.to_mask(pc.match_substring_regex(values, "[0-9]"))
        values = values[1:] if has_digit[1:].all() and not has_digit[0] else values
    if len(values) != len(side):
        way = f"If its first line is a title, name it as {sheet.name}:TITLE"
        if side.vectors is not None and len(values) == side.vectors.shape[1]:
            way = "If each vector is a column there, transpose it"
        raise InputError(
            f"{sheet.name} has {counted(len(values), noun)} and {side.name} has "
            f"{counted(len(side), 'row' if side.vectors is None else 'vector')}. Give one for "
            f"each, in order. {way}."
        )
    return values


def _looked_up(side: Side, table: SideTable, pattern: IdPattern | None) -> dict[str, Attribute]:
    """Each column's value for each of the side's ids. It is empty if no row is for any of them."""
    place, columns = _used_rows(side, table, pattern)
    if not place.size:
        return {}
    first = np.full(len(side), -1, np.int32)  # the first row of each id
    first[place[::-1]] = np.arange(len(place), dtype=np.int32)[::-1]
    repeats = np.flatnonzero(first[place] != np.arange(len(place), dtype=np.int32))

    def differing(values: pa.Array) -> list[int]:
        """The rows that repeat an id with another value."""
        pair = (arrow.taken(values, rows) for rows in (repeats, first[place[repeats]]))
        return list(repeats[arrow.to_mask(pc.not_equal(*pair))].tolist())

    if pattern and (rows := differing(keys := columns.pop(0))):
        one, other = keys[int(first[place[rows[0]]])].as_py(), keys[rows[0]].as_py()
        raise pattern.merges(one, other, table.name)
    found = {}
    for name, own in table.columns.items():
        values = _tidied(table.sheet, own, columns.pop(0))
        rivals = {int(place[row]): values[row].as_py() for row in differing(values)}
        found[name] = Attribute(arrow.taken(values, first), table.name, rivals)
    return found


def _used_rows(
    side: Side, table: SideTable, pattern: IdPattern | None
) -> tuple[Array, list[pa.Array]]:
    """The table's rows whose ids the side has: each id's position in the side, and the columns.

    With a pattern, the first column has the ids as the table writes them.
    """
    wanted = arrow.from_texts(joined_on(pattern, side.ids, side.name))
    kept: list[list[pa.Array]] = []
    places = [np.empty(0, np.int32)]
    for keys, *values in _in_runs(table, len(side)):
        keys = pc.utf8_trim_whitespace(keys)
        parts = arrow.from_texts(map(pattern.find, keys.to_pylist())) if pattern else keys
        found = positions_in(wanted, parts)
        found[arrow.to_numpy(pc.binary_length(parts)) == 0] = -1  # a row without an id is no one's
        is_used = arrow.from_numpy(found >= 0)
        kept.append([each.filter(is_used) for each in ([keys] if pattern else []) + values])
        places.append(found[found >= 0].astype(np.int32))
    return np.concatenate(places), [arrow.joined(parts) for parts in zip(*kept, strict=True)]


def _in_runs(table: SideTable, rows: int) -> Iterator[list[pa.Array]]:
    """The ids and the columns, in runs long enough to repay a look-up of all the side's ids."""
    assert table.key
    run: list[list[pa.Array]] = []
    for batch in table.sheet.texts([table.key, *table.columns.values()]):
        run.append(batch)
        if 6 * sum(len(each[0]) for each in run) >= rows:
            yield [arrow.joined(parts) for parts in zip(*run, strict=True)]
            run = []
    if run:
        yield [arrow.joined(parts) for parts in zip(*run, strict=True)]


def _tidied(sheet: Sheet, column: str, values: pa.Array) -> pa.Array:
    """Trim the values. Decimal commas become points, so that they read the same from a store."""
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
    """The error for a table that matches none of the "ids" or "speakers" in `sides`."""
    ours = " and ".join(f"{by} such as {listed(side.ids[:2])}" for by, side in sides.items())
    way = f"Each row must start with its id. {ADVICE}.{how}"
    if "ids" in sides and not (side := sides["ids"].recordings).has_ids:
        way = (
            f"There are no ids for {side.name}. List them in a file, one for each row, and give "
            f"that as --ids. It may be {table.name}, if that is in the order of the rows."
        )
    return InputError(
        f"{table.flag}: no row of {table.name} is for any trial. It has ids such as "
        f"{listed(table.some_keys())}, where the trials have {ours}. {way}"
    )


def check_serves(table: SideTable, sides: Sequence[Side]) -> None:
    """Refuse a table that goes by row number or by order, unless it is for exactly one array."""
    arrays = {side.recordings.name: side.recordings for side in sides}
    bare = [side for side in arrays.values() if not (table.key and side.has_ids)]
    are_counters = all(side.vectors is not None and side.is_numbered for side in arrays.values())
    if len(arrays) > 1 and (bare or are_counters):
        stem = next(iter(table.columns))
        way = "Give a pair, as in enrol.txt,test.txt"
        if table.flag == "--meta":
            way = (
                f"Name the column enrol_{stem} or test_{stem}, or give --ids. If its rows are "
                "speakers, head its first column 'speaker'"
            )
        raise InputError(
            f"{table.flag}: {table.name} would go by the rows of both {' and '.join(arrays)}, and "
            f"1 list cannot serve for 2 sets that are each numbered from 0. {way}."
        )
    if bare and table.key and table.flag != "--meta" and table.sheet.form != "series":
        numbers = arrow.from_texts(bare[0].ids)
        for (keys,) in table.sheet.texts([table.key]):
            if positions_in(numbers, keys).min(initial=0) < 0:
                raise no_row_matches(table, {"ids": bare[0]})
