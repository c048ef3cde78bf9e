"""Which search each trial is in, and what is known of each search's probe."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle
from typing import Literal, NamedTuple, Self, get_args

import numpy as np

from fastpsr._types import Array, Floats, Ints
from fastpsr.engine.codes import Along, Coded, as_input, damaged_codes
from fastpsr.engine.columns import Column
from fastpsr.engine.executor import Executor
from fastpsr.engine.fields import MOST_IDS_HELD, in_one_coding
from fastpsr.engine.matrices import OffDiagonal
from fastpsr.engine.pairs import Pairs
from fastpsr.engine.reductions import AT_ONCE, Reduction
from fastpsr.engine.tables import Rows, Source, Table
from fastpsr.errors import InputError, listed, option
from fastpsr.identification import repeats
from fastpsr.identification.embedding_order import parts_of
from fastpsr.kernels.galleries import widen_ranges
from fastpsr.notes.note import Note
from fastpsr.sheets.names import PROBE, matching
from fastpsr.trials.conditions import columns_of, partitions
from fastpsr.trials.id_patterns import in_halves
from fastpsr.trials.links import find_links
from fastpsr.trials.matrices import IDS, numbered
from fastpsr.trials.rosters import SpeakersFrom
from fastpsr.trials.speakers import SIDES, check_named

ProbeSide = Literal["test", "enrol", "both"]
Ranges = tuple[Floats, Floats]  # each search's lowest and highest value

_SIDES = {"enrol": (0,), "test": (1,), "both": (0, 1)}


class PerSearch(NamedTuple):
    """For each search, a position among some values."""

    codes: Ints
    values: Sequence[str]


class Speakers(NamedTuple):
    """The speaker of each probe."""

    of_search: PerSearch | None  # None if the bootstrap resamples searches, not speakers
    found: SpeakersFrom
    notes: Sequence[Note] = ()


@dataclass(frozen=True)
class Probes:
    """A search is all the trials of one id on the probes' side."""

    source: Source
    side: ProbeSide
    codes: Sequence[Column]  # each trial's search: for each of the probes' sides, of each table
    ids: Sequence[str]
    n_gallery: int | None  # the most ids that a probe can meet, if the other side has ids

    @classmethod
    def of(cls, source: Source, side: ProbeSide | None) -> Self:
        if side not in (None, *get_args(ProbeSide)):
            raise InputError(f"--probes must be test, enrol or both, not {side!r}.")
        ids = list(map(_ids_of, source))
        named = _side_by_name(source[0])
        if named and side in ("enrol", "test") and side != named:
            raise InputError(
                f"--probes {side} would take the gallery for the probes, by the names of the "
                f"columns {listed(source[0].ids[:2])}. Leave it out."
            )
        is_one_set = all(map(_has_each_pair_once, source, ids))
        side = side or ("both" if is_one_set else named or "test")
        if side != "test" and any(enrol is test for enrol, test in ids):
            raise InputError(
                f"--probes {side} needs two ids for each trial, and there is one, which is taken "
                "for the probe's. Leave it out, or name both with --ids GALLERY,PROBE."
            )
        if side == "both" and not is_one_set and all(map(_are_two_sets, ids)):
            raise InputError(
                "--probes both is for a set that is compared with itself, and no id is on both "
                "sides of these trials. Leave it out."
            )
        for table, (enrol, test) in zip(source, ids, strict=True):
            if repeats.may_repeat(enrol, test) and table.scores.shape[0] <= repeats.MOST_CHECKED:
                repeats.check_repeats(table, enrol, test)
        codings = [own[at] for at in _SIDES[side] for own in ids]
        if len(source) > 1 and all(map(_is_bare_axis, codings)):
            raise InputError(
                "the shards are matrices without ids, so nothing says whether they have the same "
                "probes. Give each its ids, or join them into one matrix."
            )
        others = [own[1 - at] for at in _SIDES[side] for own in ids if own[0] is not own[1]]
        most = sum(len(each.values) for each in others) if len(others) == len(codings) else None
        if len(codings) == 1:
            return cls(source, side, [codings[0].codes], codings[0].values, most)
        return cls(source, side, *in_one_coding(codings), most)

    def tables(self, source: Source) -> Source:
        """Tables of the same trials, whose blocks have the searches' codes as their `speakers`."""
        each = [table for _ in _SIDES[self.side] for table in source]
        return [replace(t, speakers=codes) for t, codes in zip(each, self.codes, strict=True)]

    def check_rivals(self, source: Source, bars: Floats) -> None:
        """In a long list, refuse a repeat of a trial that reaches its search's entry in `bars`."""
        for table, raw in zip(self.tables(source), cycle(self.source)):
            enrol, test = _ids_of(raw)
            if repeats.may_repeat(enrol, test) and raw.scores.shape[0] > repeats.MOST_CHECKED:
                repeats.check_repeats(table, enrol, test, bars)

    def groups(self, names: Sequence[str]) -> PerSearch:
        """Each search's group. For a condition that both sides have, the probe's value counts."""
        tables = []
        for at in _SIDES[self.side]:
            for table in self.source:
                columns = {name: columns_of(table, name) for name in names}
                own = {name: table.field(each[at % len(each)]) for name, each in columns.items()}
                tables.append(replace(table, fields={**table.fields, **own}))
        way = "--by takes what is known of the probes. To search a part of the gallery, use --where"
        return self._of_each_search(partitions(tables, names), ",".join(names), way)

    def speakers(self) -> Speakers:
        """Each probe's speaker: as given, or else found from the ids that target trials link."""
        source = self.source
        if source[0].is_independent:
            return Speakers(None, "trials")
        found: SpeakersFrom
        if all(side in table.fields for table in source for side in SIDES):
            sides = [[table.fields[side].coded for side in SIDES] for table in source]
            found, notes = "given", []
        elif links := find_links(source):
            found, sides, notes = "ids", links.sides, links.notes
        else:
            return Speakers(None, "trials")
        codings = [own[at] for at in _SIDES[self.side] for own in sides]
        way = "Give the probes' own speakers or, to resample the searches, use --speakers trials"
        people = self._of_each_search(codings, "speaker", way)
        check_named(people.values[code] for code in np.unique(people.codes) if code >= 0)
        return Speakers(people, found, notes)

    def _of_each_search(self, codings: Sequence[Coded], name: str, way: str) -> PerSearch:
        """For each search, the one value that all its trials have, or -1 if it has no trials."""
        columns, values = in_one_coding(codings)
        start = partial(no_ranges, len(self.ids))
        low, high = ranges = start()
        for table, codes, column in zip(self.tables(self.source), self.codes, columns, strict=True):
            if (
                isinstance(codes, Along)
                and isinstance(column, Along)
                and codes.axis == column.axis
                and not table.keep
            ):  # both are known for each id, so no trial need be read
                widened(ranges, column.table, codes.table)
                continue
            reduction = Reduction[Rows, Ranges](
                partial(_add_rows, column, codes), start, joined, span=8, at_once=AT_ONCE
            )
            joined(ranges, Executor().reduce_rows([table], reduction))
        if (differs := low < high).any():
            at = int(differs.argmax())
            raise InputError(
                f"the trials of the probe {listed([self.ids[at]])} have more than one {name}, such "
                f"as {listed([values[int(low[at])], values[int(high[at])]])}. {way}."
            )
        return PerSearch(high.clip(-1).astype(np.int64), values)


def no_ranges(searches: int) -> Ranges:
    return np.full(searches, np.inf), np.full(searches, -np.inf)


def widened(ranges: Ranges, values: Array, codes: Array) -> Ranges:
    if not widen_ranges(as_input(values.astype(float, copy=False)), as_input(codes), *ranges):
        raise damaged_codes()
    return ranges


def joined(ranges: Ranges, more: Ranges) -> Ranges:
    """Widen `ranges` in place to cover `more`."""
    low, high = ranges
    return np.minimum(low, more[0], out=low), np.maximum(high, more[1], out=high)


def _add_rows(column: Column, codes: Column, ranges: Ranges, rows: Rows) -> Ranges:
    return widened(ranges, rows.counted(column), rows.counted(codes))


def _ids_of(table: Table) -> list[Coded]:
    """The ids of the table's two sides. A lone column of ids is taken to name the probes."""
    names = [name for name in table.ids[:2] if name.casefold() != "side" and name in table.fields]
    if not names and "test" in table.fields:  # of arrays, which have only conditions
        names = [name for name in IDS if name in table.fields]
    if not names:
        raise InputError(
            f"the trials of {table.origin.name} have no ids to group them into searches. "
            f"Name the columns of the gallery's ids and the probes' with --ids, or use "
            f"{option('matrix')}. For arrays, use Scores.from_matrix, or give from_labels the "
            "probes' ids as conditions={'test': ids}."
        )
    ids = in_halves([table.fields[name].coded_up_to(MOST_IDS_HELD) for name in names])
    return [ids[0], ids[-1]]


def _side_by_name(table: Table) -> ProbeSide | None:
    """The side whose id column is called probe or query, if exactly one is."""
    are_probes = [bool(matching(PROBE, [name])) for name in table.ids[:2]]
    return None if len(set(are_probes)) < 2 else "enrol" if are_probes[0] else "test"


def _are_two_sets(ids: list[Coded]) -> bool:
    return set(ids[0].values).isdisjoint(ids[1].values)


def _has_each_pair_once(table: Table, ids: list[Coded]) -> bool:
    """Whether it is the upper half of the matrix of one set against itself."""
    pairs = Pairs.behind(ids[0].codes, ids[1].codes)
    masks = [each for each in parts_of(table.keep) if isinstance(each, OffDiagonal)]
    return bool(pairs and pairs.is_upper) or any(not each.both_sides for each in masks)


def _is_bare_axis(ids: Coded) -> bool:
    return isinstance(ids.codes, Along) and list(ids.values) == numbered(len(ids.values))
