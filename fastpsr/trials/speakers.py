"""Who speaks on the two sides of each trial. Trials that share a speaker are not independent."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from fastpsr._types import Array
from fastpsr.engine.codes import Coded
from fastpsr.engine.columns import Column, Computed, RowNumbers, side_by_side
from fastpsr.engine.counts import count_trials, count_values, distinct, find_marked
from fastpsr.engine.fields import (
    MOST_VALUES,
    Coder,
    Field,
    TooManyValues,
    in_one_coding,
    is_missing,
)
from fastpsr.engine.tables import Source, Table
from fastpsr.errors import InputError, counted, listed
from fastpsr.trials.conditions import census, natural

SIDES = "enrol_speaker", "test_speaker"
HOW = "Give speakers with --speakers or --speaker-pattern (in Python, speakers=)"
FEW_SPEAKERS = 20
_MOST_GROUPS = 65_521  # of trials, in place of speakers; a prime, so as to follow no trial list
_NOBODY = ("", "nan", "None", "<NA>")

Pattern = re.Pattern[str]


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
    tables = []
    odd = np.zeros(2, int)  # the (non-targets, targets) whose speakers belie their label
    for table, *sides in zip(source, *codings, strict=True):
        codes = [
            each.lookup(np.array([code.get(v, 0) for v in each.values], np.int32)) for each in sides
        ]
        tables.append(replace(table, speakers=side_by_side(codes)))
        oddities = Coded(Computed(_oddity, (table.target_column, *codes)), ["usual", "odd"])
        odd += count_values(table, oddities)[1].astype(int)
    if any(map(_pattern_of, source)):
        odd[1] = 0  # `pattern_note` has told of these
    notes = [
        f"{counted(odd[0], 'non-target trial')} with one speaker on both sides. Anyone else who "
        "speaks in them is not held out or resampled.",
        f"{counted(odd[1], 'target trial')} with a different speaker on each side. If one person "
        "has two names, their trials pass for more independent than they are.",
    ]
    notes = list(compress(notes, odd))
    if unknown := [name for name in names if is_missing(name)]:
        notes.append(
            f"{listed(unknown[:1])} is taken for one speaker's name. If it means that the speaker "
            "is not known, name them or leave out those trials."
        )
    return Roster(tables, len(names), names, notes)


def check_named(speakers: Iterable[str]) -> None:
    if nobody := [name for name in speakers if name.strip() in _NOBODY]:
        raise InputError(
            f"some trials have no speaker ({listed(nobody)}). Give them one, or leave them "
            "out, as with --where 'speaker!=' if it is empty."
        )


def named(table: Table, columns: Sequence[str], pattern: Pattern | None) -> Table:
    """The table with speakers: some columns or else its ids, or a pattern's match in them."""
    columns = columns or table.ids[:2]
    if not 1 <= len(columns) <= 2:
        raise InputError(
            "--speakers takes the columns of the enrolment and the test speaker, or one for both. "
            "Without it, --speaker-pattern needs the trials to have ids: name those with --ids."
        )
    fields = [table.field(name) for name in columns]
    if pattern is not None:
        # An id like 'enrol*test' holds both sides.
        halves = [None, None] if len(fields) > 1 else [0, -1]
        fields = [
            Field(_Extraction(table, field, pattern, half))
            for field, half in zip((fields[0], fields[-1]), halves, strict=True)
        ]
    return replace(table, fields={**table.fields, SIDES[0]: fields[0], SIDES[1]: fields[-1]})


def compiled_pattern(pattern: Any) -> Pattern:
    try:
        return re.compile(pattern)
    except (re.error, TypeError, OverflowError, RecursionError) as error:
        raise InputError(f"--speaker-pattern is no regular expression: {error}.") from None


def speakers_in(ids: Iterable[str], pattern: Pattern) -> list[str]:
    """The speaker in each, or an empty text."""
    group = min(pattern.groups, 1)
    return [(found and found[group]) or "" for found in map(pattern.search, ids)]


def no_speaker_in(id_: str, pattern: Pattern) -> InputError:
    return InputError(
        f"--speaker-pattern {pattern.pattern!r} finds no speaker in {listed([id_])}. It must match "
        "the speaker, or have it as its first group: '^[^/]+' for VoxCeleb."
    )


def pattern_note(source: Source) -> list[str]:
    """A pattern that gives a target trial two speakers has most likely found something else."""
    tables = [table for table in source if _pattern_of(table)]
    count, example = split_targets(tables)
    if not (count and (pattern := _pattern_of(tables[0]))):
        return []
    return [
        f"--speaker-pattern {pattern.pattern!r} gives {counted(count, 'target trial')} a different "
        f"speaker on each side, such as {example}. Mend the pattern: if one person has two names, "
        "their trials pass for more independent than they are."
    ]


def split_targets(source: Source) -> tuple[int, str]:
    """How many target trials have a different speaker on each side, and the first such two."""
    count, example = 0, ""
    for table in source:
        try:
            sides, names = in_one_coding([table.fields[side].coded for side in SIDES])
        except InputError:  # it is raised again by whatever needs the speakers
            return 0, ""
        found, rows = find_marked(table, Computed(_is_split, (table.target_column, *sides)))
        count += found
        if found and not example:
            enrol, test = (names[side.read(rows[0], rows[0] + 1)[0]] for side in sides)
            example = f"{listed([enrol])} and {listed([test])}"
    return count, example


def _pattern_of(table: Table) -> Pattern | None:
    field = table.fields.get(SIDES[0])
    if field and isinstance(field.read_coded, _Extraction):
        return field.read_coded.pattern
    return None


def _is_split(is_target: Array, enrol: Array, test: Array) -> Array:
    return np.asarray(is_target & (enrol != test))


def narrowed(table: Table) -> Table:
    """The table, whose pattern need not match the ids of trials left out since `named`."""
    fields = {
        name: Field(replace(field.read_coded, table=table))
        for name, field in table.fields.items()
        if isinstance(field.read_coded, _Extraction)
    }
    return replace(table, fields={**table.fields, **fields})


@dataclass(frozen=True)
class _Extraction:
    """Reads one side's speakers. The pattern runs once for each distinct id."""

    table: Table  # the trials that must have a speaker
    ids: Field
    pattern: Pattern
    half: int | None  # which side of an id like 'enrol*test'; None for the whole id

    def __call__(self, most: int) -> Coded:
        try:
            ids = self.ids.coded_up_to(MOST_VALUES // 2 if self.ids.texts else MOST_VALUES)
        except TooManyValues:
            if not self.ids.texts:
                raise
            return self._batch_by_batch(most)
        speakers = self._match(ids.values)
        if "" in speakers:
            count, rows = find_marked(self.table, ids.lookup(not each for each in speakers))
            if count:
                raise no_speaker_in(ids.at(rows[0]), self.pattern)
        return ids.recoded(_filled(speakers))

    def _batch_by_batch(self, most: int) -> Coded:
        """For ids that are too many to hold."""
        from fastpsr.engine import arrow

        assert self.ids.texts
        (scan, name), coder = self.ids.texts, Coder("--speaker-pattern's matches", most)
        start = 0
        for (part,) in scan([name]):
            texts, which = arrow.encode(part)
            speakers = self._match(texts)
            if "" in speakers:
                keep = self.table.kept(start, start + len(which))
                for code in (which if keep is None else which[keep]).tolist():
                    if not speakers[code]:
                        raise no_speaker_in(texts[code], self.pattern)
            coder.add(_filled(speakers), which)
            start += len(which)
        return coder.finish()

    def _match(self, texts: Iterable[str]) -> list[str]:
        if self.half is not None:
            texts = (text.split("*")[self.half] for text in texts)
        return speakers_in(texts, self.pattern)


def _filled(speakers: list[str]) -> list[str]:
    """An id that no trial which counts has takes another's speaker, so as to add no value."""
    somebody = next(filter(None, speakers), "")
    return [speaker or somebody for speaker in speakers]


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
    """Each row's place among those that are `kept`, counted on from `first`."""
    return np.asarray(first + np.minimum(np.searchsorted(kept, rows), max(len(kept) - 1, 0)))


def _dealt(numbers: Array) -> Array:
    return np.repeat((numbers % _MOST_GROUPS).astype(np.int32), 2).reshape(-1, 2)


def _oddity(is_target: Array, enrol: Array, test: Array) -> Array:
    return np.asarray(is_target != (enrol == test), np.uint8)
