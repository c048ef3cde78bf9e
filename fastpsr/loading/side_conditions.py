"""What is known of the ids on each side, as conditions of the trials.

A side's column X gives `enrol_X` and `test_X`, and from those `same_X`, `min_X` and `max_X`. An id
without a row is a fault only in a trial that counts, and which trials count is known last. Until
then such an id borrows another's value, and `faulty` marks its trials so that none is lost unseen.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastpsr._types import Array, Ints
from fastpsr.engine import arrow
from fastpsr.engine.codes import Coded, code_type
from fastpsr.engine.columns import Column, Computed, either, pieces
from fastpsr.engine.counts import count_values, find_marked
from fastpsr.engine.fields import FEW_VALUES, Field, check_few
from fastpsr.engine.tables import Table
from fastpsr.errors import InputError, counted, listed
from fastpsr.sheets import numerals
from fastpsr.sheets.sheet import are_measures
from fastpsr.trials.conditions import value_key
from fastpsr.trials.measures import ENDS
from fastpsr.trials.sides import SPEAKER, Attribute, positions_in


class Link(NamedTuple):
    """How one side of the trials gets the values of a column."""

    prefix: str
    stem: str
    by: str  # "ids" or "speakers"
    keys: Coded  # each trial's
    attribute: Attribute  # with a value for each of those

    @property
    def name(self) -> str:
        return self.prefix + self.stem

    @property
    def conditions(self) -> list[str]:
        """The names of all that may follow from it."""
        return [self.name, *(f"{end}_{self.stem}" for end in ("same", *ENDS))]

    @property
    def faulty(self) -> Column | None:
        """The trials whose key has no row, or two that differ."""
        marks = ~self.attribute.is_known
        marks[list(self.attribute.rivals)] = True
        return self.keys.lookup(marks) if marks.any() else None

    @property
    def values(self) -> pa.Array:
        values = self.attribute.values
        return values.fill_null(values.drop_null()[0]) if values.null_count else values


def fields_of(links: Sequence[Link]) -> dict[str, Field]:
    """The conditions that one column gives, from its link for one side or for each."""
    fields = {link.name: _of_one_side(link) for link in links}
    if len(links) == 1:
        return fields
    stem, values = links[0].stem, cache(lambda: arrow.joined([link.values for link in links]))
    is_numeric = stem != SPEAKER and all(numerals.are_numbers(link.values) for link in links)
    if pa.types.is_string(links[0].values.type):
        fields[f"same_{stem}"] = Field(lambda _: _same(links, values(), is_numeric))
    for end, pick in ENDS.items() if is_numeric else ():
        name, inputs = f"{end}_{stem}", {link.name: fields[link.name] for link in links}
        fields[name] = _as_field(name, partial(_min_or_max, links, values, pick), inputs=inputs)
    return fields


def _of_one_side(link: Link) -> Field:
    def locate(row: int) -> str:
        return f"the row {listed([link.keys.at(row)])} of {link.attribute.source}"

    return _as_field(link.name, lambda: (link.keys, link.values), locate=locate)


def _as_field(name: str, make: Callable[[], tuple[Coded, pa.Array]], **more: Any) -> Field:
    """From each trial's code into some values, which may repeat and be very many."""
    made = cache(make)

    def coded(most: int) -> Coded:
        keys, values = made()
        encoded = pc.dictionary_encode(arrow.as_text(values))
        check_few(name, count := len(encoded.dictionary), most)
        codes = arrow.to_numpy(encoded.indices).astype(code_type(count))
        return Coded(keys.lookup(codes), arrow.to_texts(encoded.dictionary))

    def scan(_: list[str]) -> Iterator[list[pa.Array]]:
        keys, values = made()
        return ([values.take(arrow.from_numpy(codes))] for _, codes in pieces(keys.codes))

    def is_measure() -> bool:
        values = made()[1]
        some = np.arange(0, len(values), len(values) // FEW_VALUES + 1)
        return are_measures(arrow.as_text(arrow.taken(values, some)).to_pylist())

    def numbers() -> Column:
        return made()[0].lookup(_numbers(made()[1]))

    return Field(coded, numbers, (scan, name), cache(is_measure), **more)


def _numbers(values: pa.Array) -> Array:
    return numerals.parse(values, False, None).astype(np.float64, copy=False)


def _ranked(links: Sequence[Link], ranks: Ints) -> tuple[Column, ...]:
    """Each side's ranks, from one for each value of the first side and then of the second."""
    narrow = ranks.astype(code_type(int(ranks.max()) + 1))
    parts = np.split(narrow, [len(links[0].attribute.values)])
    return tuple(link.keys.lookup(own) for link, own in zip(links, parts, strict=True))


def _same(links: Sequence[Link], values: pa.Array, is_numeric: bool) -> Coded:
    """It is empty where a side lacks its value. Whole numbers are compared as ids: 007 is not 7."""
    distinct = values.unique()
    texts = distinct.to_pylist()
    missing = numerals.MISSING if is_numeric else {""}
    keys: list[object] = [None if text.lower() in missing else text for text in texts]
    if is_numeric and are_measures(texts):
        keys = [key and number + 0.0 for key, number in zip(keys, _numbers(distinct), strict=True)]
    elif links[0].stem != SPEAKER:
        keys = [key and value_key(text) for key, text in zip(keys, texts, strict=True)]
    known: dict[object, int] = {None: 0}
    ranks = np.array([known.setdefault(key, len(known)) for key in keys])
    codes = _ranked(links, ranks.take(positions_in(distinct, values)))
    if ranks.all():
        return Coded(Computed(_equal, codes), ["0", "1"])
    return Coded(Computed(_equal_if_known, codes), ["0", "1", ""])


def _equal(enrol: Array, test: Array) -> Array:
    return np.asarray(enrol == test).view(np.uint8)


def _equal_if_known(enrol: Array, test: Array) -> Array:
    return np.where(np.minimum(enrol, test) == 0, np.uint8(2), _equal(enrol, test))


def _min_or_max(
    links: Sequence[Link], values: Callable[[], pa.Array], pick: np.ufunc
) -> tuple[Coded, pa.Array]:
    """The lower or the higher of the two sides' values. It is missing if either is not a number."""
    numbers, most = _numbers(values()), np.finfo(float).max
    ordered = np.where(np.isnan(numbers), pick(-np.inf, np.inf), numbers.clip(-most, most))
    _, firsts, ranks = np.unique(ordered, return_index=True, return_inverse=True)
    picked = arrow.taken(values(), np.where(np.isnan(numbers[firsts]), -1, firsts))
    return Coded(Computed(pick, _ranked(links, ranks)), ()), picked


def check_rows(linked: Sequence[tuple[Table, Sequence[Link]]]) -> None:
    """Refuse the trials that count and whose id has no row, or two that differ."""
    faults = [(table, link, link.faulty) for table, links in linked for link in links]
    found = [(t, link, marks) for t, link, marks in faults if marks and find_marked(t, marks)[0]]
    if not found:
        return
    first = found[0][1]
    alike = [(t, link, marks) for t, link, marks in found if link.stem == first.stem]
    lacking, disputed = dict[str, None](), dict[str, tuple[str, str]]()
    for table, link, _ in alike:
        values, rivals = link.attribute.values, link.attribute.rivals
        is_used = count_values(table, link.keys).sum(axis=1) > 0
        unknown = np.flatnonzero(is_used & ~link.attribute.is_known).tolist()
        lacking |= dict.fromkeys(link.keys.values[at] for at in unknown)
        for at in (at for at in rivals if is_used[at]):
            disputed[link.keys.values[at]] = values[at].as_py(), rivals[at]
    marked = ((t, either(*(marks for own, _, marks in alike if own is t))) for t, _ in linked)
    trials = counted(sum(find_marked(t, marks)[0] for t, marks in marked if marks), "trial")
    stem, noun, source = first.stem, first.by.removesuffix("s"), first.attribute.source
    apart = f"name the column enrol_{stem} or test_{stem}"
    if lacking:
        also = f" If a table is for one side only, {apart}." if first.prefix else ""
        raise InputError(
            f"{source} has no row for {counted(len(lacking), noun)}, in {trials}: "
            f"{listed(sorted(lacking), 5)}. Add rows with their {stem}, or leave those trials "
            f"out.{also}"
        )
    also = ""
    if " and " in source:
        also = f" If the two sides use the same ids for different things, {apart}."
    key, two = next(iter(disputed.items()))
    raise InputError(
        f"found more than one {stem} for {counted(len(disputed), noun)} in {source}, and so in "
        f"{trials}: {listed([key])} has {listed(two)}. Keep one row for each.{also}"
    )
