"""Who speaks on the two sides of each trial. Trials that share a speaker are not independent."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastpsr._types import Array
from fastpsr.engine.codes import Coded
from fastpsr.engine.columns import Computed
from fastpsr.engine.counts import find_marked
from fastpsr.engine.fields import (
    MOST_VALUES,
    Coder,
    Field,
    TooManyValues,
    in_one_coding,
)
from fastpsr.engine.tables import Source, Table
from fastpsr.errors import InputError, listed
from fastpsr.notes.note import Note

SIDES = "enrol_speaker", "test_speaker"
_NOBODY = ("", "nan", "None", "<NA>")

Pattern = re.Pattern[str]


def check_named(speakers: Iterable[str]) -> None:
    if nobody := [name for name in speakers if name.strip() in _NOBODY]:
        raise InputError(
            f"some trials have no speaker ({listed(nobody)}). "
            "Give them one, or leave them out, as with --where 'speaker!=' if it is empty."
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
        raise InputError(f"--speaker-pattern is not a regular expression: {error}.") from None


def speakers_in(ids: Iterable[str], pattern: Pattern) -> list[str]:
    """The speaker in each, or an empty text."""
    group = min(pattern.groups, 1)
    return [(found and found[group]) or "" for found in map(pattern.search, ids)]


def no_speaker_in(id_: str, pattern: Pattern) -> InputError:
    return InputError(
        f"--speaker-pattern {pattern.pattern!r} finds no speaker in {listed([id_])}. It must match "
        "the speaker, or have it as its first group: '^[^/]+' for VoxCeleb."
    )


def pattern_note(source: Source) -> list[Note]:
    """A pattern that gives a target trial two speakers has most likely found something else."""
    tables = [table for table in source if pattern_of(table)]
    count, example = split_targets(tables)
    if not (count and (pattern := pattern_of(tables[0]))):
        return []
    return [Note("split_targets_by_pattern", pattern=pattern.pattern, n=count, example=example)]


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


def pattern_of(table: Table) -> Pattern | None:
    field = table.fields.get(SIDES[0])
    if field and isinstance(field.read_coded, _Extraction):
        return field.read_coded.pattern
    return None


def _is_split(is_target: Array, enrol: Array, test: Array) -> Array:
    return np.asarray(is_target & (enrol != test))


def narrowed(table: Table) -> Table:
    """Call this after filtering, so that the speaker pattern need match only the kept trials."""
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
            texts = (text.split("*", 1)[self.half] for text in texts)
        return speakers_in(texts, self.pattern)


def _filled(speakers: list[str]) -> list[str]:
    """Give unmatched ids, which are in no kept trial, an existing speaker and not a new one."""
    somebody = next(filter(None, speakers), "")
    return [speaker or somebody for speaker in speakers]
