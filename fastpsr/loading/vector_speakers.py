"""The speakers of embeddings, which models and cohorts need before there are any trials."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from fastpsr.engine import arrow
from fastpsr.errors import InputError, listed
from fastpsr.loading.attaching import attach, check_serves, no_row_matches
from fastpsr.loading.side_tables import PREFIXES, SideTable
from fastpsr.trials.id_patterns import IdPattern
from fastpsr.trials.sides import SPEAKER, Attribute, Side
from fastpsr.trials.speakers import Pattern, no_speaker_in, speakers_in


def with_speakers(
    sides: Sequence[Side], tables: Sequence[SideTable], pattern: IdPattern | None
) -> list[Side]:
    """The two sides, with the speakers that some tables give. One set stays one side."""
    found = list(sides)
    for table in tables:
        if sides[0] is sides[1]:
            found = [_of_one_set(found[0], table, pattern)] * 2
        else:
            found = _of_two_sets(found, table, pattern)
    return found


def _of_one_set(side: Side, table: SideTable, pattern: IdPattern | None) -> Side:
    if list(table.columns) != [SPEAKER]:
        raise InputError(
            f"{table.flag}: {table.name} has the speakers of one side alone, and both sides are "
            f"the vectors of {side.name}. Give one list, with a speaker for each vector."
        )
    attached = attach(side, table, pattern) or _by_values([side], {0: table}, {0: None}, pattern)[0]
    if not attached:
        raise no_row_matches(table, {"ids": side})
    check_serves(table, [side])
    return attached


def _of_two_sets(sides: list[Side], table: SideTable, pattern: IdPattern | None) -> list[Side]:
    own = {at: table.for_side(prefix) for at, prefix in enumerate(PREFIXES)}
    own = {at: each for at, each in own.items() if each.columns}
    if not table.key:
        check_serves(table, [sides[at] for at in own])
    attached = {at: attach(sides[at], each, pattern) for at, each in own.items()}
    if table.key:
        attached = _by_values(sides, own, attached, pattern)
    served = [sides[at] for at, each in attached.items() if each]
    if len(served) < (1 if table.flag == "--meta" else len(own)):
        raise no_row_matches(table, {"ids": next(sides[at] for at in own if not attached[at])})
    check_serves(table, served)
    return [attached.get(at) or side for at, side in enumerate(sides)]


def _by_values(
    sides: Sequence[Side],
    tables: Mapping[int, SideTable],
    attached: Mapping[int, Side | None],
    pattern: IdPattern | None,
) -> dict[int, Side | None]:
    """Attach the speakers to a side whose ids are in the table's column of values.

    Either its lines are `speaker id`, or that side has one vector for each speaker, as Kaldi's
    spk_xvector.ark does, and the lines are for the other side.
    """
    found = dict(attached)
    for i, table in tables.items():
        side, other = sides[i], attached.get(1 - i)
        turned = replace(table, key=table.columns[SPEAKER], columns={SPEAKER: table.key or ""})
        if not side.has_ids or side.members or not (inverse := attach(side, turned, pattern)):
            continue
        if not attached[i] and (other or inverse.columns[SPEAKER].rivals):
            found[i] = side.with_columns(
                {SPEAKER: Attribute(arrow.from_texts(side.ids), table.name)}
            )
        elif not attached[i]:
            found[i] = inverse
        elif other and inverse.columns[SPEAKER].is_known.all():
            _check_not_speakers(attached[i] or side, other, table.name)
    return found


def _check_not_speakers(side: Side, other: Side, source: str) -> None:
    """Where both are numbered, a speaker's vector must not get the line of a recording."""
    pairs = zip(side.ids, side.columns[SPEAKER].values.to_pylist(), strict=True)
    theirs = set(other.ids)
    if both := [id_ for id_, speaker in pairs if id_ in theirs and speaker not in (id_, None)]:
        raise InputError(
            f"the ids of {side.name} could be speakers or recordings: {source} has "
            f"{listed(both[:1])} as each. Give each set its own list: --speakers "
            "enrol.txt,test.txt."
        )


def with_speaker_pattern(sides: list[Side], pattern: Pattern) -> list[Side]:
    """The two sides, with the speakers that a pattern finds in their ids."""

    def named(side: Side) -> Side:
        speakers = speakers_in(side.ids, pattern)
        if not any(speakers):
            raise no_speaker_in(side.ids[0], pattern)
        rows = np.where(np.array(speakers) == "", -1, np.arange(len(side)))
        found = arrow.taken(arrow.from_texts(speakers), rows)
        return side.with_columns({SPEAKER: Attribute(found, "--speaker-pattern")})

    distinct = {side: named(side) for side in set(sides)}  # one set against itself stays one side
    return [distinct[side] for side in sides]
