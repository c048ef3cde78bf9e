"""Who speaks on the two sides of each trial. Trials that share a speaker are not independent."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from fastpsr._types import Array
from fastpsr.engine.codes import Coded
from fastpsr.engine.columns import Column, Computed, RowNumbers, side_by_side
from fastpsr.engine.counts import count_trials, count_values, distinct
from fastpsr.engine.fields import Coder, Field
from fastpsr.engine.tables import Source, Table
from fastpsr.errors import InputError, counted, listed
from fastpsr.trials.conditions import census, natural

SIDES = "enrol_speaker", "test_speaker"
HOW = "Give speakers with --speakers or --speaker-pattern (in Python, speakers=)"
FEW_SPEAKERS = 20
_MOST_GROUPS = 65_521  # of trials, in place of speakers; a prime, so as to follow no trial list
_NOBODY = ("", "nan", "None", "<NA>")

Encode = Callable[[object], tuple[list[str], Array]]  # a batch's distinct texts, and which is where


class Roster(NamedTuple):
    """Tables whose blocks carry the speakers' codes, which run from 0 to `size`."""

    source: Source
    size: int
    names: list[str] | None  # None where trials stand in for speakers
    notes: list[str]


def roster(source: Source, without: str) -> Roster:
    """The speakers of the trials that count. `without` is what follows if there are none."""
    if not all(side in table.fields for table in source for side in SIDES):
        tables, size = _trials_as_speakers(source)
        note = f"without speakers, trials are taken to be independent: {without}. {HOW}."
        return Roster(tables, size, None, [note])
    codings = [[table.fields[side].coded for table in source] for side in SIDES]
    names = sorted({name for side in codings for name in census(source, side)}, key=natural)
    check_named(names)
    code = {name: i for i, name in enumerate(names)}
    tables, odd = [], np.zeros(2, int)
    for table, *sides in zip(source, *codings, strict=True):
        codes = [
            each.lookup(np.array([code.get(v, 0) for v in each.values], np.int32)) for each in sides
        ]
        tables.append(replace(table, speakers=side_by_side(codes)))
        oddities = Coded(Computed(_oddity, (table.target_column, *codes)), ["usual", "odd"])
        odd += count_values(table, oddities)[1].astype(int)
    notes = [
        f"{counted(odd[0], 'non-target trial')} with one speaker on both sides. Anyone else who "
        "speaks in them is not held out or resampled.",
        f"{counted(odd[1], 'target trial')} with a different speaker on each side. If one person "
        "has two names, their trials pass for more independent than they are.",
    ]
    return Roster(tables, len(names), names, list(compress(notes, odd)))


def check_named(speakers: Iterable[str]) -> None:
    if nobody := [name for name in speakers if name.strip() in _NOBODY]:
        raise InputError(
            f"some trials have no speaker ({listed(nobody)}). Name one, or leave them out."
        )


def named(table: Table, columns: Sequence[str], pattern: str | None, encode: Encode) -> Table:
    """The table with speakers: some columns or else its ids, or a pattern's match in them."""
    columns = columns or table.ids[:2]
    if not 1 <= len(columns) <= 2:
        raise InputError(
            "--speakers takes the columns of the enrolment and the test speaker, or one for both. "
            "Without it, --speaker-pattern needs the trials to have ids."
        )
    fields = [table.field(name) for name in columns]
    if pattern is not None:
        try:
            compiled = re.compile(pattern)
        except (re.error, TypeError) as error:
            raise InputError(f"--speaker-pattern is no regular expression: {error}.") from None
        # An id like 'enrol*test' holds both sides.
        halves = [None, None] if len(fields) > 1 else [0, -1]
        fields = [
            Field(partial(_extract, field, partial(_match, compiled, half), encode))
            for field, half in zip((fields[0], fields[-1]), halves, strict=True)
        ]
    return replace(table, fields={**table.fields, SIDES[0]: fields[0], SIDES[1]: fields[-1]})


def _match(pattern: re.Pattern[str], half: int | None, text: str) -> str:
    found = pattern.search(text if half is None else text.split("*")[half])
    if not (found and (speaker := found[min(pattern.groups, 1)])):
        raise InputError(
            f"--speaker-pattern {pattern.pattern!r} finds no speaker in {listed([text])}. It must "
            "match the speaker, or have it as its first group: '^[^/]+' for VoxCeleb."
        )
    return speaker


def _extract(field: Field, speaker_of: Callable[[str], str], encode: Encode, most: int) -> Coded:
    if not field.texts:
        return field.coded.recoded(map(speaker_of, field.coded.values))
    (scan, name), coder = field.texts, Coder("--speaker-pattern's matches", most)
    batches: Iterator[tuple[list[str], Array]] = (encode(part) for (part,) in scan([name]))
    for texts, positions in batches:
        coder.add(map(speaker_of, texts), positions)
    return coder.finish()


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
        tables.append(replace(table, speakers=Computed(_dealt, (numbers,), 2)))
        first += rows
    return tables, min(trials, _MOST_GROUPS)


def _rank(kept: Array, first: int, rows: Array) -> Array:
    return np.asarray(first + np.minimum(np.searchsorted(kept, rows), max(len(kept) - 1, 0)))


def _dealt(numbers: Array) -> Array:
    return np.repeat((numbers % _MOST_GROUPS).astype(np.int32), 2).reshape(-1, 2)


def _oddity(is_target: Array, enrol: Array, test: Array) -> Array:
    return np.asarray(is_target != (enrol == test), np.uint8)
