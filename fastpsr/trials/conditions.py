"""Counting and grouping trials by their conditions.

Two rules hold wherever a condition is named. Spellings with the same `value_key` are one value. And
if the trials have `enrol_X` and `test_X` but no `X`, then `X` is the value that both sides have.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fastpsr._types import Array, Floats
from fastpsr.engine import fields
from fastpsr.engine.codes import Coded, Lookup, code_type
from fastpsr.engine.columns import Column, Computed, side_by_side
from fastpsr.engine.counts import count_trials, count_values, distinct
from fastpsr.engine.dealing import Dealt
from fastpsr.engine.fields import check_few, find_name
from fastpsr.engine.tables import Source, Table
from fastpsr.errors import InputError, counted
from fastpsr.trials.measures import quality_of

Names = str | Sequence[str]
Key = Callable[[str], str]

MIXED = "\0mixed"  # in place of the value of a trial whose two sides differ. It is in no group.
_MOST_FILTERED = 3  # groups that each read the whole set; more of them are dealt out first
_SPEAKER_OR_ID = re.compile(r"(?i)(.*[\W_])?(speaker|spkr?|subject|id)(_?id)?")
_WHOLE_AS_REAL = re.compile(r"^(-?[0-9]+)\.0+$")
_DIGIT = re.compile(r"\d")


def as_names(names: Names | None) -> tuple[str, ...]:
    """Column names from one name, a list, or a comma-separated list."""
    parts = names.split(",") if isinstance(names, str) else names or ()
    return tuple(str(name).strip() for name in parts)


def value_key(value: str) -> str:
    """What two spellings of one value share: neither case nor the encoding of accents matters.

    A value with a digit is a code, and keeps its case: ASVspoof has both `d1` and `D1`. But 15.0,
    which pandas writes in a column that has a gap, is 15.
    """
    text = _WHOLE_AS_REAL.sub(r"\1", unicodedata.normalize("NFC", value))
    return text if _DIGIT.search(text) else text.casefold()


def key_for(table: Table, names: Sequence[str]) -> Key:
    """How the values of some columns are compared. Ids and speakers must match exactly."""
    return joint_key([str if _holds_ids(table, name) else value_key for name in names])


def joint_key(keys: Sequence[Key]) -> Key:
    """The key for several columns' values joined by commas, given each column's key."""

    def of_each_part(value: str) -> str:
        parts = re.findall(r"(?s)((?:\\.|[^,])*),", value + ",")
        return ",".join(key(part) for key, part in zip(keys, parts, strict=False))

    return keys[0] if len(keys) == 1 else of_each_part


def columns_of(table: Table, name: str) -> list[str]:
    """The columns that a name stands for: itself, or one for each side."""
    sides = [find_name(table.fields, prefix + name) or "" for prefix in ("enrol_", "test_")]
    return sides if all(sides) and not find_name(table.fields, name) else [name]


def partitions(source: Source, names: Sequence[str]) -> list[Coded]:
    """Each table's `combinations`, with every value in its commonest spelling."""
    columns = [spelt_alike(source, name, [_values(t, name) for t in source]) for name in names]
    return [_combined(table, names, own) for table, *own in zip(source, *columns, strict=True)]


def combinations(table: Table, names: Sequence[str]) -> Coded:
    """Each trial's values as written, joined by commas. A comma inside a value is escaped."""
    return _combined(table, names, [_values(table, name) for name in names])


def spelt_alike(source: Source, name: str, codings: list[Coded]) -> list[Coded]:
    """One column of each table, with every value spelt as the most trials spell it."""
    values = {value for coded in codings for value in coded.values}
    key = key_for(source[0], [name])
    if len(set(map(key, values))) == len(values):
        return codings
    trials = {value: pair.sum() for value, pair in census(source, codings).items()}
    usual = {key(v): v for v in sorted(values, key=lambda v: (trials.get(v, 0), v))}
    return [coded.recoded(usual[key(value)] for value in coded.values) for coded in codings]


def unmixed(source: Source, names: Sequence[str]) -> Source:
    """Without the trials whose two sides differ in one of those columns."""
    return [
        table.filtered(_is_unmixed(combinations(table, own)))
        if (own := _two_sided(table, names))
        else table
        for table in source
    ]


def count_mixed(source: Source, names: Sequence[str]) -> int:
    """How many trials `unmixed` leaves out."""
    if not any(_two_sided(table, names) for table in source):
        return 0
    return sum(count_trials(source)) - sum(count_trials(unmixed(source, names)))


def mixed_in_words(count: int, source: Source, names: Sequence[str]) -> str:
    """The start of a message about the trials whose two sides differ."""
    return f"the two sides differ in {mixed_columns(source, names)} in {counted(count, 'trial')}"


def mixed_columns(source: Source, names: Sequence[str]) -> str:
    """The names of the columns in which the two sides of a trial can differ, for a message."""
    return " or ".join(dict.fromkeys(name for table in source for name in _two_sided(table, names)))


def refuse_mixed(source: Source, names: Sequence[str], why: str, way: str = "") -> None:
    """Raise if the two sides of any trial differ. `way` replaces the default advice."""
    if count := count_mixed(source, names):
        table = next(table for table in source if _two_sided(table, names))
        each_side = ",".join(column for name in names for column in columns_of(table, name))
        way = way or f"Name {each_side} instead, which gives each pair of values a group"
        same = [find_name(table.fields, f"same_{name}") for name in _two_sided(table, names)]
        if all(same):
            way += ", or leave those trials out with " + " ".join(f"--where {n}=1" for n in same)
        raise InputError(f"{mixed_in_words(count, source, names)}, {why}. {way}.")


def overridden(coded: Coded, where: Column, value: str) -> Coded:
    """The column, with that value in the trials that are marked."""
    codes = Computed(partial(_or_last, len(coded.values)), (coded.codes, where))
    return Coded(codes, [*coded.values, value])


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
    return split(source, partitions(source, names), in_place=in_place)


def split(
    source: Source, codings: Sequence[Coded], *, in_place: bool
) -> Iterator[tuple[str, Source]]:
    """Like `groups`, given each table's column of values."""
    counts = census(source, codings)
    if counts.pop(MIXED, None) is not None:
        source = list(map(Table.filtered, source, map(_is_unmixed, codings)))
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
    measures = [quality_of(table, name) for name in names]
    return replace(table, scores=side_by_side([table.scores, *measures]))


def _holds_ids(table: Table, name: str) -> bool:
    """Whether a column is called like ids or speakers, or is another name for the trials' own."""
    field = table.field(columns_of(table, name)[0])
    known = map(table.fields.get, (*table.ids, "enrol_speaker", "test_speaker"))
    return field in known or bool(_SPEAKER_OR_ID.fullmatch(name))


def _two_sided(table: Table, names: Sequence[str]) -> list[str]:
    return [name for name in names if len(columns_of(table, name)) == 2]


def _is_unmixed(coded: Coded) -> Column:
    return coded.lookup(value != MIXED for value in coded.values)


def _values(table: Table, name: str) -> Coded:
    """One column; or the value that both sides have, and MIXED where they differ or have none."""
    sides = [table.field(column).coded for column in columns_of(table, name)]
    if len(sides) == 1:
        return sides[0]
    key = key_for(table, [name])
    keys, _ = fields.in_one_coding([side.recoded(map(key, side.values)) for side in sides])
    is_mixed = Computed(np.not_equal, tuple(keys))
    if "" in sides[0].values:
        is_empty = sides[0].lookup(not value for value in sides[0].values)
        is_mixed = Computed(np.logical_or, (is_mixed, is_empty))
    return overridden(sides[0], is_mixed, MIXED)


def _combined(table: Table, names: Sequence[str], columns: Sequence[Coded]) -> Coded:
    coded, *others = map(_escaped, columns) if len(columns) > 1 else columns
    # Each further name pairs the codes so far with its own. Only the pairs that occur get a code.
    for other in others:
        size = len(other.values)
        every = size * len(coded.values)
        pairs = Computed(partial(_paired, size, every), (coded.codes, other.codes))
        found = distinct(replace(table, keep=None, weights=None), pairs, fields.MOST_VALUES)
        check_few(",".join(names), len(found), fields.MOST_VALUES)
        places = zip(*np.divmod(found, size), strict=True)
        halves = ((coded.values[a], other.values[b]) for a, b in places)
        values = [MIXED if MIXED in pair else ",".join(pair) for pair in halves]
        codes: Column = Computed(found.searchsorted, (pairs,))
        if every <= fields.MOST_VALUES:  # a table with an entry for every pair is much quicker
            lookup = np.zeros(every, code_type(len(found)))
            lookup[found] = np.arange(len(found))
            codes = Lookup(lookup, pairs)
        coded = Coded(codes, values)
    return coded


def _or_last(last: int, codes: Array, is_marked: Array) -> Array:
    kind = code_type(last + 1)
    return np.where(is_marked, np.array(last, kind), codes.astype(kind, copy=False))


def _escaped(coded: Coded) -> Coded:
    """With commas and backslashes escaped, so that the values can be joined by commas."""
    return coded._replace(values=[re.sub(r"[\\,]", r"\\\g<0>", value) for value in coded.values])


def _paired(size: int, every: int, first: Array, second: Array) -> Array:
    """first * size + second, in the narrowest type that holds `every` pair."""
    pairs = first.astype(code_type(every + 1) if every < 1 << 31 else np.int64)
    pairs *= size
    pairs += second.astype(pairs.dtype, copy=False)
    return pairs


def natural(text: str) -> tuple[list[tuple[int, str]], str]:
    """A sort key that puts 'a2' before 'a10'.

    >>> sorted(["a10", "a02", "a3", "a1"], key=natural)
    ['a1', 'a02', 'a3', 'a10']
    """
    parts = re.split(r"([0-9]+)", text)  # those at odd places are numbers, and go by their length
    parts[1::2] = (digits.lstrip("0") for digits in parts[1::2])
    return [(len(part) if i % 2 else 0, part) for i, part in enumerate(parts)], text
