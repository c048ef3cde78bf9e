"""Choosing trials by their conditions."""

import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from fastpsr._types import Array, Mask
from fastpsr.engine.columns import Column, Computed
from fastpsr.engine.counts import find_marked
from fastpsr.engine.fields import FEW_VALUES, Field, TooManyValues, to_number, to_text
from fastpsr.engine.tables import Source, Table
from fastpsr.errors import InputError, counted, listed
from fastpsr.trials.conditions import Key, columns_of, key_for, natural
from fastpsr.trials.measures import numbers_of

# The negation of each comparison. A NaN fails none, so it stays for `check_numbers` to report.
_FAILS = {"<": np.greater_equal, "<=": np.greater, ">": np.less_equal, ">=": np.less}
_OPERATORS = ("=", "!=", *_FAILS)


class Clause(NamedTuple):
    """One test of one condition."""

    name: str
    operator: str
    values: list[str]

    def __str__(self) -> str:
        return f"{self.name}{self.operator}{','.join(self.values)}"

    def passed(self, table: Table) -> Column:
        """Which trials pass. Under a comparison, so do those that have no number.

        If the name is that of a column of each side, both sides must pass.
        """
        sides = tuple(self._passed_in(table, name) for name in columns_of(table, self.name))
        return Computed(np.logical_and, sides) if len(sides) == 2 else sides[0]

    def _passed_in(self, table: Table, name: str) -> Column:
        field = table.field(name)
        if self.operator in _FAILS:
            test = partial(_within, _FAILS[self.operator], to_number(self.values[0]))
            return Computed(test, (field.numbers,))
        if self.operator == "!=" and _is_continuous(field):
            return Computed(partial(_differs, list(map(to_number, self.values))), (field.numbers,))
        key = key_for(table, [name])
        keys = list(map(key, field.coded.values))
        named = set(same_values(list(map(key, self.values)), keys))
        return field.coded.lookup((each in named) == (self.operator == "=") for each in keys)


def clauses_of(wanted: Mapping[str, object]) -> list[Clause]:
    """Each name has a value, a list of values, or a mapping from operators to those."""
    clauses = []
    for name, choice in wanted.items():
        for operator, operand in _tests(name, choice).items():
            clause = Clause(name, operator, choices(operand))
            numbers = [to_number(value) for value in clause.values]
            if operator in _FAILS and (len(numbers) != 1 or math.isnan(numbers[0])):
                raise InputError(
                    f"--where {str(clause)!r}: {operator} takes one number, with a decimal point."
                )
            clauses.append(clause)
    return clauses


def where(source: Source, wanted: Mapping[str, object]) -> Source:
    """The trials that pass every clause."""
    clauses = clauses_of(wanted)
    check_values(source, clauses)
    for clause in clauses:
        source = [table.filtered(clause.passed(table)) for table in source]
    check_numbers(source, clauses)
    return source


def check_values(source: Source, clauses: Iterable[Clause]) -> None:
    """Refuse a value that does not occur, which is likely to be misspelt."""
    for name, operator, values in clauses:
        fields = [table.field(column) for table in source for column in columns_of(table, name)]
        if operator in _FAILS or (operator == "!=" and any(map(_is_continuous, fields))):
            continue
        present = {value for field in fields for value in field.coded.values}
        key = key_for(source[0], [name])
        found = zip(values, same_values(list(map(key, values)), map(key, present)), strict=True)
        if absent := [value for value, known in found if known is None]:
            raise InputError(
                f"no trial has {name} = {min(absent)!r}. "
                f"The values are {listed(sorted(present, key=natural))}."
            )


def check_numbers(source: Source, clauses: Iterable[Clause]) -> None:
    """Refuse a trial that passed a comparison only because it has no number to compare."""
    comparisons = {each.name: each for each in clauses if each.operator in _FAILS}
    for name, clause in comparisons.items():
        sides = [tuple(numbers_of(t, each) for each in columns_of(t, name)) for t in source]
        marks = list(map(find_marked, source, (Computed(_any_nan, own) for own in sides)))
        for table, (_, rows) in zip(source, marks, strict=True):
            if rows:
                raise InputError(
                    f"--where {str(clause)!r}: {name} is not a number in "
                    f"{counted(sum(count for count, _ in marks), 'trial')}, first at "
                    f"{_where_missing(table, name, rows[0])}. "
                    "Correct those values, or leave the trials out by the text that they have, "
                    f"as with --where {name + '!=NA'!r} or, if it is empty, {name + '!='!r}."
                )


def _where_missing(table: Table, name: str, row: int) -> str:
    """Where a trial's missing number should have been: in a table of --meta, or in its own row."""
    fields = [table.field(column) for column in columns_of(table, name)]
    for field in (each for own in fields for each in own.inputs.values() or [own]):
        if field.locate and np.isnan(field.numbers.read(row, row + 1)[0]):
            return field.locate(row)
    return table.origin.label(row)


def matching(table: Table, name: str, test: Callable[[str], bool]) -> Column:
    """For each trial, whether its value passes the test."""
    coded = table.field(name).coded
    return coded.lookup(map(test, coded.values))


def choices(choice: object) -> list[str]:
    """One value, or several, as texts."""
    if isinstance(choice, Iterable) and not isinstance(choice, str | bytes):
        return [to_text(value) for value in choice]
    return [to_text(choice)]


def same_values(values: Collection[str], known: Iterable[str], key: Key = str) -> list[str | None]:
    """Each value as `known` has it. Formats differ in writing 1 or 1.0, and true, True or 1."""
    exact = set(known)
    if exact.issuperset(values):
        return list(values)
    alike: dict[str, str | None] = {}  # None where two known values have one bare spelling
    for each in exact:
        bare = _bare(key(each))
        alike[bare] = None if bare in alike else each

    def spelt(value: str) -> str | None:
        bare = _bare(key(value))
        digits = ",".join({"true": "1", "false": "0"}.get(part, part) for part in bare.split(","))
        return alike.get(bare if bare in alike else digits)

    return [value if value in exact else spelt(value) for value in values]


def _bare(text: str) -> str:
    """The text with 1.0 as 1, and with true and false in lower case."""
    return re.sub(
        r"(?<=[0-9])\.0+(?=,|$)|\b(true|false)\b", lambda m: (m[1] or "").lower(), text, flags=re.I
    )


def _tests(name: str, choice: object) -> Mapping[str, object]:
    if not (isinstance(choice, Mapping) and any(key in _OPERATORS for key in choice)):
        return {"=": choice}
    if unknown := [str(key) for key in choice if key not in _OPERATORS]:
        raise InputError(
            f"where: {name} is tested by {listed(unknown)}. Use {', '.join(_OPERATORS)}."
        )
    return choice


def _is_continuous(field: Field) -> bool:
    """Whether it has real numbers, and too many to tell apart by their spelling."""
    if not field.is_measure():
        return False
    try:
        return len(field.coded_up_to(FEW_VALUES).values) > FEW_VALUES
    except TooManyValues:
        return True


def _any_nan(*sides: Array) -> Mask:
    return np.asarray(reduce(np.logical_or, map(np.isnan, sides)))


def _within(fails: np.ufunc, bound: float, numbers: Array) -> Mask:
    """Floats are compared in their own precision, so that a float32's 0.1 is 0.1."""
    with np.errstate(over="ignore"):
        return np.asarray(~fails(numbers, bound))


def _differs(unwanted: list[float], numbers: Array) -> Mask:
    """Which numbers are not `unwanted`. A NaN among those rejects every NaN."""
    differs = np.ones(len(numbers), bool)
    for value in unwanted:
        differs &= ~np.isnan(numbers) if math.isnan(value) else numbers != value
    return differs
