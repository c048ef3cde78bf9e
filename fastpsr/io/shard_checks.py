"""Faults of shards that only their values show: swapped columns, and trials held twice."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from fastpsr.engine.fields import FEW_VALUES, TooManyValues
from fastpsr.errors import InputError, listed
from fastpsr.io.alignment import Contents, repeats_note
from fastpsr.io.coding import MOST_IDS
from fastpsr.io.layouts import Look
from fastpsr.io.options import ReadOptions, vocabulary_of
from fastpsr.io.roles import Assignment
from fastpsr.io.sheets import Batch, Roles, Sheet

T = TypeVar("T")


def check_column_order(first: Sheet, other: Sheet, options: ReadOptions) -> None:
    """Refuse shards with no header, if two columns each hold what the other did in the first."""
    ours, theirs = ({n: _kinds(sheet, n, options) for n in first.names} for sheet in (first, other))
    changed = [name for name in first.names if ours[name].isdisjoint(theirs[name])]
    moved = [name for name in changed if any(theirs[name] & ours[old] for old in changed)]
    if len(moved) > 1:
        rows = [listed(sheet.sample(name)[0] for name in first.names) for sheet in (first, other)]
        raise InputError(
            f"the shards disagree in the order of columns {' and '.join(moved)}: {first.name} has "
            f"rows like {rows[0]}, and {other.name} like {rows[1]}. Write them alike, or give "
            "each a header."
        )


def _kinds(sheet: Sheet, name: str, options: ReadOptions) -> set[str]:
    """What a column holds: real numbers, labels, or ids of some shapes, such as 'spk0'."""
    look = Look.of(sheet.sample(name), vocabulary_of(options))
    if look.fractional:
        return {"numbers"}
    if look.is_label:
        return {"labels"}
    return {"like " + re.sub("[0-9]+", "0", value) for value in set(look.values)}


def note_repeats(groups: Sequence[Sequence[Assignment]]) -> None:
    """For shards that are read in place, which each have a table and a group of sheets."""
    alike: dict[tuple[bool | None, tuple[str, ...]], list[Sheet]] = {}
    for each in filter(None, map(_with_ids, groups)):
        alike.setdefault((each.sheet.is_target, each.roles.ids), []).append(each.sheet)
    for (_, ids), sheets in alike.items():
        if len(sheets) > 1 and not any(_is_split_by(name, sheets) for name in ids):
            assignment = Assignment(_InTurn(sheets, ids), Roles(ids=ids), {})
            sheets[0].notes += repeats_note(Contents.read(assignment, ids, glued=False))


def _with_ids(group: Sequence[Assignment]) -> Assignment | None:
    """The sheet to take a shard's ids from: one of scores if that has them, or else a key."""
    having = list(filter(_has_ids, group))
    scored = [each for each in having if each.roles.scores]
    return next(iter(scored or having), None)


def _has_ids(assignment: Assignment) -> bool:
    is_named = bool(assignment.roles.ids) and assignment.ids_are_certain
    return is_named and assignment.sheet.has_arrays


def _is_split_by(name: str, sheets: Sequence[Sheet]) -> bool:
    """Whether no two share a value of an id. A store lists its values, so this reads no trial."""
    seen: set[str] = set()
    for sheet in sheets:
        try:
            values = sheet.field(name).coded_up_to(FEW_VALUES).values
        except TooManyValues:
            return False
        if len(seen) > MOST_IDS or not seen.isdisjoint(values):
            return False
        seen.update(values)
    return True


class _InTurn(Sheet):
    """Some columns of open sheets, one sheet after another."""

    def __init__(self, sheets: Sequence[Sheet], names: Sequence[str]) -> None:
        super().__init__(sheets[0].name, sheets[0].form, names)
        self._sheets = sheets

    def scan(self, work: Callable[[Batch], T]) -> Iterator[T]:
        for sheet in self._sheets:
            yield from sheet.scan(work)
