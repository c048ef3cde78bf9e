"""What is resampled or held out: given speakers, speakers inferred from ids, or else trials."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Literal, NamedTuple

import numpy as np

from fastpsr._types import Array, Mask
from fastpsr.engine.codes import Coded, as_input, code_type, damaged_codes
from fastpsr.engine.columns import Column, Computed, RowNumbers, side_by_side
from fastpsr.engine.counts import count_trials, count_values, distinct
from fastpsr.engine.executor import Executor
from fastpsr.engine.fields import Field, is_missing
from fastpsr.engine.reductions import Reduction
from fastpsr.engine.tables import Rows, Source, Table
from fastpsr.kernels.folds import mark_codes
from fastpsr.kernels.jit import read_only
from fastpsr.notes.kinds import GIVE_SPEAKERS
from fastpsr.notes.note import Note
from fastpsr.trials.conditions import natural
from fastpsr.trials.links import find_links
from fastpsr.trials.speakers import SIDES, check_named, pattern_of

SpeakersFrom = Literal["given", "ids", "trials"]

FEW_SPEAKERS = 20
FROM_IDS = "found from the ids that target trials link"
AS_TRIALS = "To take the trials as independent instead, use --speakers trials"
_LINKED = "enrol_linked_speaker", "test_linked_speaker"  # the fields that `with_links` adds
_MOST_GROUPS = 65_521  # of trials, in place of speakers; a prime, so as to follow no trial list


class Roster(NamedTuple):
    """Tables whose blocks carry the speakers' codes, which run from 0 to `size`."""

    source: Source
    size: int
    names: list[str] | None  # None where trials stand in for speakers
    notes: list[Note]
    found: SpeakersFrom

    @property
    def way_on(self) -> str:
        """The advice that ends a message about too few speakers."""
        if self.found == "ids":
            found = f"The speakers were {FROM_IDS}. Add more, or correct them"
            return f"{found}. {GIVE_SPEAKERS}. {AS_TRIALS}."
        return "Add more."


def roster(source: Source, without: str) -> Roster:
    """The speakers of the kept trials. `without` is the risk to warn of if none is known."""
    if source[0].is_independent:
        return Roster(*_trials_as_speakers(source), None, [], "trials")
    if _has(source, SIDES):
        return _as_given(source)
    if _has(source, _LINKED):
        tables, names = _numbered(source, _codings(source, _LINKED))
        return Roster(tables, len(names), names, [], "ids")
    if links := find_links(source):
        tables, names = _numbered(source, links.sides)
        return Roster(tables, len(names), names, links.notes, "ids")
    tables, size = _trials_as_speakers(source)
    note = Note("no_speakers", risk=without)
    return Roster(tables, size, None, [note], "trials")


def sides_of(table: Table) -> tuple[Column, ...]:
    """The two speakers' codes in a roster's table, each as a column of its own."""
    assert isinstance(table.speakers, Computed)
    return table.speakers.inputs


def without_speakers(source: Source) -> Source:
    """The tables without their speakers, so that a pass does not read them."""
    return [replace(table, speakers=None) for table in source]


def packed(source: Source) -> Source:
    """A roster's tables with both speakers in one word, which is far quicker to move about."""
    return [replace(table, speakers=Computed(pack, sides_of(table))) for table in source]


def pack(enrol: Array, test: Array) -> Array:
    words = test.astype(f"u{2 * test.itemsize}")
    words <<= 8 * test.itemsize
    words |= enrol
    return words


def unpacked(words: Array) -> Array:
    """A read-only view, with a row of two codes for each trial."""
    return read_only(words.view(f"u{words.itemsize // 2}").reshape(-1, 2))


def speaker_type(size: int) -> np.dtype[np.unsignedinteger]:
    """The dtype of speaker codes. It has 16 bits or more, so that most sets share one kernel."""
    return np.promote_types(code_type(size), np.uint16)


def with_links(source: Source) -> Source:
    """The tables with speakers inferred from the whole set, which any subset then keeps.

    A group alone may lack the very target trials that link two of its ids.
    """
    if source[0].is_independent or _has(source, SIDES) or not (links := find_links(source)):
        return source
    tables = []
    for table, sides in zip(source, links.sides, strict=True):
        own = map(Field.of_codes, sides)
        tables.append(
            replace(table, fields={**table.fields, **dict(zip(_LINKED, own, strict=True))})
        )
    return tables


def _has(source: Source, sides: Sequence[str]) -> bool:
    return all(side in table.fields for table in source for side in sides)


def _codings(source: Source, sides: Sequence[str]) -> list[list[Coded]]:
    return [[table.fields[side].coded for side in sides] for table in source]


def _numbered(source: Source, codings: Sequence[Sequence[Coded]]) -> tuple[Source, list[str]]:
    """The tables with their speakers' places among the names that occur, and those names."""
    occurring = set[str]()
    for table, sides in zip(source, codings, strict=True):
        for each in sides:
            start = partial(np.zeros, len(each.values), bool)
            marking = Reduction[Rows, Mask](partial(_mark, each.codes), start, span=8)
            occurring.update(compress(each.values, Executor().reduce_rows([table], marking)))
    names = sorted(occurring, key=natural)
    code = {name: i for i, name in enumerate(names)}
    tables, narrow = [], speaker_type(len(names))
    for table, sides in zip(source, codings, strict=True):
        codes = [
            each.lookup(np.array([code.get(v, 0) for v in each.values], narrow)) for each in sides
        ]
        tables.append(replace(table, speakers=side_by_side(codes)))
    return tables, names


def _mark(codes: Column, seen: Mask, rows: Rows) -> Mask:
    if not mark_codes(as_input(rows.counted(codes)), seen):
        raise damaged_codes()
    return seen


def _as_given(source: Source) -> Roster:
    tables, names = _numbered(source, _codings(source, SIDES))
    check_named(names)
    odd = np.zeros(2, int)  # the (non-targets, targets) whose speakers contradict their label
    for table in tables:
        is_odd = Computed(_contradicts_label, (table.target_column, *sides_of(table)))
        odd += count_values(table, Coded(is_odd, ["usual", "odd"]))[1].astype(int)
    if any(map(pattern_of, source)):
        odd[1] = 0  # `pattern_note` has told of these
    notes = [Note("same_speaker_non_targets", n=odd[0]), Note("split_targets", n=odd[1])]
    notes = list(compress(notes, odd))
    if unknown := [name for name in names if is_missing(name)]:
        notes.append(Note("unknown_speaker", name=unknown[0]))
    return Roster(tables, len(names), names, notes, "given")


def _trials_as_speakers(source: Source) -> tuple[Source, int]:
    """Each trial as a speaker of its own or, in a large set, dealt round into groups."""
    trials = sum(count_trials(source))
    tables, first = [], 0
    for table in source:
        rows = table.scores.shape[0]
        numbers: Column = RowNumbers(first, (rows,))
        if trials <= _MOST_GROUPS:  # count only the rows that count
            kept = distinct(table, numbers)
            numbers, rows = Computed(partial(_rank, kept, first), (numbers,)), len(kept)
        tables.append(replace(table, speakers=side_by_side([Computed(_dealt, (numbers,))] * 2)))
        first += rows
    return tables, min(trials, _MOST_GROUPS)


def _rank(kept: Array, first: int, rows: Array) -> Array:
    """Each row's place among those that are `kept`, counted on from `first`."""
    return np.asarray(first + np.minimum(np.searchsorted(kept, rows), max(len(kept) - 1, 0)))


def _dealt(numbers: Array) -> Array:
    return np.asarray(numbers - numbers // _MOST_GROUPS * _MOST_GROUPS, np.uint16)  # % is slower


def _contradicts_label(is_target: Array, enrol: Array, test: Array) -> Array:
    return np.asarray(is_target != (enrol == test)).view(np.uint8)
