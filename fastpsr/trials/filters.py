"""Choosing trials by their conditions."""

import re
from collections.abc import Callable, Iterable, Mapping

from fastpsr.engine.columns import Column
from fastpsr.engine.fields import to_text
from fastpsr.engine.tables import Source, Table
from fastpsr.errors import InputError, listed
from fastpsr.trials.conditions import natural


def matching(table: Table, name: str, test: Callable[[str], bool]) -> Column:
    """For each trial, whether its value passes the test."""
    coded = table.field(name).coded
    return coded.lookup(map(test, coded.values))


def choices(choice: object) -> list[str]:
    """One value, or several, as texts."""
    if isinstance(choice, Iterable) and not isinstance(choice, str | bytes):
        return [to_text(value) for value in choice]
    return [to_text(choice)]


def same_value(value: str, known: Iterable[str]) -> str | None:
    """The value as `known` has it. Formats differ in writing 1 or 1.0, and true or True."""

    def bare(text: str) -> str:
        return re.sub(
            r"(?<=[0-9])\.0+(?=,|$)|\b(true|false)\b",
            lambda m: (m[1] or "").lower(),
            text,
            flags=re.I,
        )

    alike = [value] if value in known else [each for each in known if bare(each) == bare(value)]
    return alike[0] if len(alike) == 1 else None


def where(source: Source, wanted: Mapping[str, object], *, checked: bool = True) -> Source:
    """The trials that have the given value, or one of the given values, of each condition.

    Unless `checked`, a value may be absent, as it may from one shard.
    """
    for name, choice in wanted.items():
        values = set(choices(choice))
        present = {value for table in source for value in table.field(name).coded.values}
        values = {same_value(value, present) or value for value in values}
        if checked and (absent := values - present):
            raise InputError(
                f"no trial has {name} = {min(absent)!r}. "
                f"The values are {listed(sorted(present, key=natural))}."
            )
        source = [table.filtered(matching(table, name, values.__contains__)) for table in source]
    return source
