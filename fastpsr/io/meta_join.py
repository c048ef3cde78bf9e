"""Joining the tables of `--meta` to the trials, as conditions.

Their columns are looked up once for each distinct id. An id without a row is a fault
only in a trial that counts, and which trials count is known last. Until then such an id borrows
another's value, and its trials pass every clause on those columns, so that none is lost unseen.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial, reduce
from typing import Any, NamedTuple

import numpy as np

from fastpsr._types import Array, Mask
from fastpsr.engine.codes import Coded, code_type
from fastpsr.engine.columns import Column, Computed, pieces
from fastpsr.engine.counts import find_marked
from fastpsr.engine.fields import FEW_VALUES, Field, find_name, in_one_coding, to_number
from fastpsr.engine.tables import Table
from fastpsr.errors import InputError, counted, listed
from fastpsr.io import arrow, numerals
from fastpsr.io.id_patterns import IdPattern, pattern_advice
from fastpsr.io.metadata import PREFIXES, Attribute, are_numbers, split_side
from fastpsr.io.sheets import are_measures
from fastpsr.trials import conditions, speakers

SPEAKER = "speaker"

Keys = dict[str, Coded]  # a side's "ids" and its "speakers", or whichever of them it has


class Link(NamedTuple):
    """How one side of the trials finds its rows of an attribute."""

    attribute: Attribute
    prefix: str
    by: str  # "ids" or "speakers"
    keys: Coded
    faulty: Mask  # for each key: it has no row, or two that differ

    @property
    def name(self) -> str:
        return self.prefix + self.attribute.stem

    @property
    def marked(self) -> Column:
        """The trials whose key is faulty."""
        return self.keys.lookup(self.faulty)


@dataclass
class MetaJoin:
    """The attributes, joined to one table. `with_conditions` finds it as the option `meta`."""

    attributes: Sequence[Attribute] = ()
    links: list[Link] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def giving(self, columns: Sequence[str]) -> list[Attribute]:
        """The attributes from which those columns would come."""
        stems = {split_side(name.casefold())[1] for name in columns}
        return [each for each in self.attributes if each.stem in stems]

    def added(
        self, table: Table, attributes: Sequence[Attribute], pattern: IdPattern | None
    ) -> Table:
        """The table with a column for each side that has rows, and with those of both sides."""
        sides = _sides(table) if attributes else {}
        new: dict[str, Field] = {}
        for attribute in attributes:
            if attribute.beside_vectors and find_name([*table.fields, *new], attribute.name):
                self.notes.append(
                    f"the trials have their own {attribute.stem!r}, so that of {attribute.files} "
                    "was not used."
                )
                continue
            spelt = _spelt_as(attribute, sides, pattern, table.origin.label_file)
            for link in _links(table, attribute, spelt):
                _check_free(link.name, attribute, [*table.fields, *new])
                new[link.name] = _looked_up(link)
                self.links.append(link)
                stem = attribute.stem
                if all(pair := [new.get(prefix + stem) for prefix in PREFIXES]):
                    for name, both in _of_both(stem, *(each.coded for each in pair if each)):
                        _check_free(name, attribute, [*table.fields, *new])
                        new[name] = both
        return replace(table, fields={**table.fields, **new})

    def or_faulty(self, passed: Column) -> Column:
        """Those trials, and any whose id has no one row."""
        return _any_of([passed, *(link.marked for link in self.links if link.faulty.any())])

    def describe(self) -> str:
        """Each file with the columns that were taken from it."""
        taken: dict[str, dict[str, list[str]]] = {}
        for link in self.links:
            files = [f"{sheet.name} ({sheet.form})" for sheet in link.attribute.sheets]
            for file in files or [link.attribute.files]:
                taken.setdefault(file, {}).setdefault(link.by, []).append(link.name)
        return "; ".join(
            f"{file}: " + ", ".join(f"{listed(names, 30)} by {by}" for by, names in ways.items())
            for file, ways in taken.items()
        )


def check_rows(tables: Sequence[Table], joins: Sequence[MetaJoin]) -> None:
    """Refuse the trials that count and whose id has no row, or two that differ."""
    faults = [
        (table, link)
        for table, join in zip(tables, joins, strict=True)
        for link in join.links
        if link.faulty.any()
    ]
    for table, link in faults:
        if not find_marked(table, link.marked)[0]:
            continue
        attribute = link.attribute
        alike = [(t, each) for t, each in faults if each.attribute is attribute]
        counts = conditions.census([t for t, _ in alike], [each.keys for _, each in alike])
        lacking = [key for key in counts if key not in attribute.values]
        disputed = [key for key in counts if key in attribute.disputed]
        marks = [(t, [each.marked for u, each in alike if u is t]) for t in tables]
        trials = counted(sum(find_marked(t, _any_of(own))[0] for t, own in marks if own), "trial")
        stem, noun = attribute.stem, link.by.removesuffix("s")
        apart = f"name the column enrol_{stem} or test_{stem}"
        if lacking:
            also = f" If a table is for one side only, {apart}." if link.prefix else ""
            raise InputError(
                f"{attribute.subject} has no row for {counted(len(lacking), noun)}, in "
                f"{trials}: {listed(lacking, 5)}. Add rows with their {stem}, or leave those "
                f"trials out.{also}"
            )
        two = attribute.values[disputed[0]], attribute.disputed[disputed[0]]
        also = f" If the two sides use the same ids for different things, {apart}."
        raise InputError(
            f"{attribute.subject} has more than one {stem} for "
            f"{counted(len(disputed), noun)}, in {trials}: {listed(disputed[:1])} has "
            f"{listed(two)}. Keep one row for each.{also if len(attribute.sheets) > 1 else ''}"
        )


def in_halves(ids: list[Coded]) -> list[Coded]:
    """One id like 'enrol*test' as two. Any others stay as they are."""
    if len(ids) != 1 or not all("*" in value for value in ids[0].values):
        return ids
    return [ids[0].recoded(value.split("*")[half] for value in ids[0].values) for half in (0, -1)]


def _any_of(masks: list[Column]) -> Column:
    return reduce(lambda one, other: Computed(np.logical_or, (one, other)), masks)


def _speakers(table: Table) -> list[Coded]:
    fields = [table.fields.get(side) for side in speakers.SIDES]
    return [each.coded for each in fields if each] if all(fields) else []


def _sides(table: Table) -> dict[str, Keys]:
    """What each prefix of a column's name can be looked up by."""
    ids = in_halves([table.fields[n].coded for n in table.ids[:2] if n.casefold() != "side"])
    people = _speakers(table)
    if len(ids) == 1 and people and _agree(table, *people):
        people = people[:1]
    elif len(ids) == 1 and not people and (name := find_name(table.fields, SPEAKER)):
        people = [table.fields[name].coded]
    sides: dict[str, Keys] = {}
    for by, codings in (("ids", ids), ("speakers", people)):
        for prefix, coded in zip(PREFIXES if len(codings) > 1 else [""], codings, strict=False):
            sides.setdefault(prefix, {})[by] = coded
    if not sides:
        raise InputError(
            f"--meta needs the trials' ids or speakers, and none are known in {table.origin.name}. "
            "Name their columns with --ids or --speakers."
        )
    return sides


def _spelt_as(
    attribute: Attribute, sides: dict[str, Keys], pattern: IdPattern | None, file: str
) -> dict[str, Keys]:
    """The sides, with each id replaced by that of the row in which the pattern finds the same."""
    if not pattern:
        return sides
    rows: dict[str, str] = {}
    rivals = {}  # no fault unless a trial needs them, as the rows may be speakers
    for id_ in attribute.values:
        part = pattern.find(id_)
        if rows.setdefault(part, id_) != id_:
            rivals[part] = id_

    def spelt(ids: Coded) -> Coded:
        parts = pattern.parts(ids.values, file)
        for part in filter(rivals.__contains__, parts):
            raise pattern.merges(rows[part], rivals[part], attribute.files)
        return ids.recoded(map(rows.get, parts, ids.values))

    return {
        prefix: {by: spelt(coded) if by == "ids" else coded for by, coded in keys.items()}
        for prefix, keys in sides.items()
    }


def _agree(table: Table, *pair: Coded) -> bool:
    return not find_marked(table, Computed(np.not_equal, tuple(in_one_coding(pair)[0])))[0]


def _links(table: Table, attribute: Attribute, sides: dict[str, Keys]) -> list[Link]:
    """One for each side that has any row. A table may be for the enrolments or the tests alone."""
    own, known = attribute.side, attribute.values
    sides = {prefix: keys for prefix, keys in sides.items() if own in ("", prefix)}
    if not sides:
        raise InputError(
            f"{attribute.subject} has {attribute.name!r}, but the trials have one id and no "
            f"two sides. Take {own!r} off its name."
        )
    links = []
    for prefix, keys in sides.items():
        found = {by: each for by, each in keys.items() if not known.keys().isdisjoint(each.values)}
        if found:
            by = _settled(table, attribute, found) if len(found) > 1 else next(iter(found))
            faulty = [key not in known or key in attribute.disputed for key in found[by].values]
            links.append(Link(attribute, prefix, by, found[by], np.array(faulty)))
    if not links:
        keys = {by: coded for each in sides.values() for by, coded in each.items()}
        ours = " and ".join(f"{by} such as {listed(each.values[:2])}" for by, each in keys.items())
        way = "" if "speakers" in keys else f" If they are speakers: {speakers.HOW}."
        if "ids" in keys and (advice := pattern_advice([keys["ids"].values], [list(known)])):
            way = f" {advice}."
        raise InputError(
            f"--meta: no row of {attribute.files} is for any trial. Its first column must have the "
            f"ids, and has {listed(list(known)[:2])}, where the trials have {ours}.{way}"
        )
    return links


def _settled(table: Table, attribute: Attribute, found: Keys) -> str:
    """Whether rows are of ids or of speakers, where some are named like each, as numbers are."""
    if len(attribute.rows_are) == 1 and (said := next(iter(attribute.rows_are))):
        return said
    known = attribute.values
    values = (each.recoded(repr(known.get(key)) for key in each.values) for each in found.values())
    if _agree(table, *values):
        return "ids"
    raise InputError(
        f"--meta: the rows of {attribute.files} could be of ids or of speakers, since both occur "
        "in its first column. Say which, with the header 'utterance' or 'speaker' on that column."
    )


def _check_free(name: str, attribute: Attribute, taken: list[str]) -> None:
    if name in {"score", *map(str.casefold, taken)}:
        raise InputError(
            f"{attribute.subject} would give the trials a column {name!r}, and they have "
            f"one already. Rename {attribute.name!r} there, or leave it out. A store keeps "
            "the columns that it was imported with."
        )


def _looked_up(link: Link) -> Field:
    values = list(map(link.attribute.values.get, link.keys.values))
    borrowed = next(value for value in values if value is not None)
    coded = link.keys.recoded(borrowed if value is None else value for value in values)
    return _as_field(link.name, lambda: coded, len(coded.values))


def _of_both(stem: str, enrol: Coded, test: Coded) -> Iterator[tuple[str, Field]]:
    """The columns that follow from both sides. Each is empty where a side lacks its value."""
    values = [*enrol.values, *test.values]
    numeric = stem != SPEAKER and are_numbers(values)
    yield f"same_{stem}", _as_field(f"same_{stem}", partial(_same, enrol, test, numeric), 3)
    for end, sign in (("min", 1), ("max", -1)) if numeric else ():
        name = f"{end}_{stem}"
        yield name, _as_field(name, partial(_least, enrol, test, sign), len(values))


def _same(enrol: Coded, test: Coded, numeric: bool) -> Coded:
    """Whole numbers are compared as texts, like ids: 007 is not 7."""
    missing = numerals.MISSING if numeric else {""}
    present = [value for value in (*enrol.values, *test.values) if value.lower() not in missing]
    spelt = {value: value for value in present}
    if numeric and are_measures(present):
        spelt = {value: repr(to_number(value) + 0.0) for value in present}
    codes = _in_order([enrol, test], spelt, list(dict.fromkeys(["", *spelt.values()])))
    if len(present) == len(enrol.values) + len(test.values):
        return Coded(Computed(_equal, codes), ["0", "1"])
    return Coded(Computed(_equal_if_known, codes), ["0", "1", ""])


def _least(enrol: Coded, test: Coded, sign: int) -> Coded:
    """The value that is the lesser when multiplied by the sign: the one with the lesser rank."""
    numbers = {value: sign * to_number(value) for value in (*enrol.values, *test.values)}
    ranked = sorted((v for v in numbers if not math.isnan(numbers[v])), key=numbers.__getitem__)
    order = ranked if len(ranked) == len(numbers) else ["", *ranked]
    codes = _in_order([enrol, test], {value: value for value in ranked}, order)
    return Coded(Computed(np.minimum, codes), order)


def _in_order(sides: list[Coded], spelt: dict[str, str], order: list[str]) -> tuple[Column, ...]:
    """Each side's places in `order`. A value that is not `spelt` has that of the empty text."""
    place, narrow = {value: i for i, value in enumerate(order)}, code_type(len(order))
    return tuple(
        side.lookup(np.array([place[spelt.get(value, "")] for value in side.values], narrow))
        for side in sides
    )


def _equal(enrol: Array, test: Array) -> Array:
    return np.asarray(enrol == test).view(np.uint8)


def _equal_if_known(enrol: Array, test: Array) -> Array:
    return np.where(np.minimum(enrol, test) == 0, np.uint8(2), _equal(enrol, test))


def _as_field(name: str, make: Callable[[], Coded], values: int) -> Field:
    """Of up to that many values. A store copies them as texts if they are too many for codes."""
    coded = cache(make)

    def scan(_: list[str]) -> Iterator[list[Any]]:
        texts = arrow.from_texts(coded().values)
        return ([texts.take(arrow.from_numpy(codes))] for _, codes in pieces(coded().codes))

    return Field(
        lambda _: coded(),
        texts=(scan, name) if values > FEW_VALUES else None,
        is_measure=cache(lambda: are_measures(coded().values)),
    )
