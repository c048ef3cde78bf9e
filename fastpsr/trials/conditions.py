"""Choosing, grouping and weighting trials by their conditions. Nothing here reads a score."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fastpsr._types import Array, Floats
from fastpsr.engine import fields
from fastpsr.engine.columns import Column, Computed, side_by_side
from fastpsr.engine.counts import count_values, distinct
from fastpsr.engine.fields import Coded, check_few, to_text
from fastpsr.engine.tables import Source, Table
from fastpsr.errors import InputError, listed

Names = str | Sequence[str]
MOST_GROUPS = 1000  # each takes its own passes over the data


def as_names(names: Names | None) -> tuple[str, ...]:
    """Column names from one name, a list, or a comma-separated list."""
    parts = names.split(",") if isinstance(names, str) else names or ()
    return tuple(str(name).strip() for name in parts)


def partitions(table: Table, names: Sequence[str]) -> Coded:
    """Each trial's combination of values, with commas between them and "\\," for their own."""
    coded = table.field(names[0]).coded
    coded = _escaped(coded) if len(names) > 1 else coded
    for name in names[1:]:
        other = _escaped(table.field(name).coded)
        size = len(other.values)
        pairs = Computed(partial(_paired, size), (coded.codes, other.codes))
        found = distinct(replace(table, keep=None, weights=None), pairs, fields.MOST_VALUES)
        check_few(",".join(names), len(found))
        halves = zip(*np.divmod(found, size), strict=True)
        values = [f"{coded.values[a]},{other.values[b]}" for a, b in halves]
        coded = Coded(Computed(found.searchsorted, (pairs,)), values)
    return coded


def census(
    source: Source, codings: Sequence[Coded], *, weighted: bool = False
) -> dict[str, Floats]:
    """`count_values` for each value that occurs in any table, in natural order."""
    totals: dict[str, Floats] = {}
    for table, coded in zip(source, codings, strict=True):
        counts = count_values(table, coded, weighted=weighted)
        for value, pair in zip(coded.values, counts.T, strict=True):
            if pair.any():
                totals[value] = totals.get(value, np.zeros(2)) + pair
    return {value: totals[value] for value in sorted(totals, key=natural)}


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


def groups(source: Source, names: Sequence[str]) -> Iterator[tuple[str, Source]]:
    """Each combination of values that occurs, and its trials."""
    codings = [partitions(table, names) for table in source]
    counts = census(source, codings)
    if len(counts) > MOST_GROUPS:
        raise InputError(
            f"--by {','.join(names)} makes {len(counts):,} groups, and the limit is "
            f"{MOST_GROUPS:,}. Use a coarser condition, or choose some values with --where."
        )
    for value in counts:
        keeps = (coded.lookup(other == value for other in coded.values) for coded in codings)
        yield value, [t.filtered(keep) for t, keep in zip(source, keeps, strict=True)]


def equalize(source: Source, names: Sequence[str]) -> Source:
    """Weights under which each partition that has a class holds an equal share of it."""
    tables = reweight(source, [partitions(table, names) for table in source], lambda _: (1, 1))
    return [replace(table, balance=partial(equalize, names=names)) for table in tables]


def rebalance(source: Source) -> Source:
    """Equalise again, if the trials were equalised before some of them were left out."""
    return source[0].balance(source) if source[0].balance else source


def reweight(
    source: Source, codings: Sequence[Coded], shares: Callable[[str], tuple[float, float]]
) -> Source:
    """Scale the weights so that each value's (non-targets, targets) weigh `shares(value)`."""
    totals = census(source, codings, weighted=True)
    tables = []
    for table, coded in zip(source, codings, strict=True):
        masses = np.array([totals.get(value, np.zeros(2)) for value in coded.values])
        wanted = np.array([shares(value) for value in coded.values], float)
        factors = np.divide(wanted, masses, out=np.zeros_like(masses), where=masses > 0)
        weights = Computed(partial(_factor, factors), (coded.codes, table.target_column))
        tables.append(table.weighted(weights))
    return tables


def with_quality(table: Table, names: Sequence[str]) -> Table:
    """The table with numeric fields as further systems."""
    measures = [table.field(name).numbers for name in names]
    return replace(table, scores=side_by_side([table.scores, *measures]))


def _escaped(coded: Coded) -> Coded:
    return coded._replace(values=[re.sub(r"[\\,]", r"\\\g<0>", value) for value in coded.values])


def _paired(size: int, first: Array, second: Array) -> Array:
    return np.asarray(first.astype(np.int64) * size + second)


def _factor(factors: Floats, codes: Array, is_target: Array) -> Floats:
    return factors.take(2 * codes.astype(np.intp) + is_target)


def natural(text: str) -> list[tuple[int, str]]:
    """A sort key that puts 'a2' before 'a10'."""
    parts = re.split(r"([0-9]+)", text)
    return [(len(part.lstrip("0")) * (i % 2), part) for i, part in enumerate(parts)]
