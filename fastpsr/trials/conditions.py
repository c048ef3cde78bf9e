"""Counting and grouping trials by their conditions."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fastpsr._types import Array, Floats
from fastpsr.engine import fields
from fastpsr.engine.codes import Coded, Lookup, code_type
from fastpsr.engine.columns import Column, Computed, side_by_side
from fastpsr.engine.counts import count_values, distinct
from fastpsr.engine.dealing import Dealt
from fastpsr.engine.fields import check_few
from fastpsr.engine.tables import Source, Table
from fastpsr.trials.measures import numbers_of

Names = str | Sequence[str]
_MOST_FILTERED = 3  # groups that each read the whole set; more of them are dealt out first


def as_names(names: Names | None) -> tuple[str, ...]:
    """Column names from one name, a list, or a comma-separated list."""
    parts = names.split(",") if isinstance(names, str) else names or ()
    return tuple(str(name).strip() for name in parts)


def partitions(table: Table, names: Sequence[str]) -> Coded:
    """Each trial's combination of values, with commas between them and "\\," for their own."""
    coded = table.field(names[0]).coded
    if len(names) > 1:
        coded = _escaped(coded)
    # Each further name pairs the codes so far with its own. Only the pairs that occur get a code.
    for name in names[1:]:
        other = _escaped(table.field(name).coded)
        size = len(other.values)
        every = size * len(coded.values)
        pairs = Computed(partial(_paired, size, every), (coded.codes, other.codes))
        found = distinct(replace(table, keep=None, weights=None), pairs, fields.MOST_VALUES)
        check_few(",".join(names), len(found), fields.MOST_VALUES)
        halves = zip(*np.divmod(found, size), strict=True)
        values = [f"{coded.values[a]},{other.values[b]}" for a, b in halves]
        codes: Column = Computed(found.searchsorted, (pairs,))
        if every <= fields.MOST_VALUES:  # a table with an entry for every pair is much quicker
            places = np.zeros(every, code_type(len(found)))
            places[found] = np.arange(len(found))
            codes = Lookup(places, pairs)
        coded = Coded(codes, values)
    return coded


def census(
    source: Source, codings: Sequence[Coded], *, weighted: bool = False
) -> dict[str, Floats]:
    """`count_values` for each value that occurs in any table, in natural order."""
    totals: dict[str, Floats] = {}
    for table, coded in zip(source, codings, strict=True):
        counts = count_values(table, coded, weighted=weighted)
        for code in np.flatnonzero(counts.any(axis=1)).tolist():
            value = coded.values[code]
            totals[value] = totals[value] + counts[code] if value in totals else counts[code]
    return {value: totals[value] for value in sorted(totals, key=natural)}


def groups(
    source: Source, names: Sequence[str], *, in_place: bool = False
) -> Iterator[tuple[str, Source]]:
    """Each combination of values that occurs, and its trials.

    `in_place` leaves the trials in their files, where a cluster's workers can read them.
    """
    codings = [partitions(table, names) for table in source]
    counts = census(source, codings)
    dealt = None
    if len(counts) > _MOST_FILTERED and not in_place:
        place = {value: i for i, value in enumerate(counts)}
        narrow = code_type(len(counts))
        numbers = [c.lookup(np.array([place.get(v, 0) for v in c.values], narrow)) for c in codings]
        dealt = Dealt(source, numbers, np.sum(list(counts.values()), axis=1).astype(np.int64))
    for number, (value, (n_non, n_tar)) in enumerate(counts.items()):
        if dealt:
            tables = [dealt.table(number)]
        else:
            keeps = (coded.lookup(other == value for other in coded.values) for coded in codings)
            tables = [table.filtered(keep) for table, keep in zip(source, keeps, strict=True)]
        if len(tables) == 1:
            tables[0].remember(int(n_non), int(n_tar))
        yield value, tables


def with_quality(table: Table, names: Sequence[str]) -> Table:
    """The table with numeric fields as further systems."""
    measures = [numbers_of(table, name) for name in names]
    return replace(table, scores=side_by_side([table.scores, *measures]))


def _escaped(coded: Coded) -> Coded:
    return coded._replace(values=[re.sub(r"[\\,]", r"\\\g<0>", value) for value in coded.values])


def _paired(size: int, every: int, first: Array, second: Array) -> Array:
    """first * size + second, in the narrowest type that holds `every` pair."""
    pairs = first.astype(code_type(every + 1) if every < 1 << 31 else np.int64)
    pairs *= size
    pairs += second.astype(pairs.dtype, copy=False)
    return pairs


def natural(text: str) -> list[tuple[int, str]]:
    """A sort key that puts 'a2' before 'a10'."""
    parts = re.split(r"([0-9]+)", text)  # those at odd places are numbers, and go by their length
    return [(len(part.lstrip("0")) if i % 2 else 0, part) for i, part in enumerate(parts)]
