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
from fastpsr.trials.speakers import Pattern, speakers_in


def with_speakers(
    sides: Sequence[Side], tables: Sequence[SideTable], pattern: IdPattern | None
) -> list[Side]:
    """The two sides, with the speakers that some tables give."""
    found = list(sides)
    for table in tables:
        own = {i: table.for_side(prefix) for i, prefix in enumerate(PREFIXES)}
        own = {i: each for i, each in own.items() if each.columns}
        if not table.key:
            check_serves(table, [found[i] for i in own])
        attached = {i: attach(found[i], each, pattern) for i, each in own.items()}
        if table.key and (len(set(found)) > 1 or not any(attached.values())):
            attached = _by_values(found, own, attached, pattern)
        served = [found[i] for i, each in attached.items() if each]
        if len(served) < (1 if table.flag == "--meta" else len(own)):
            raise no_row_matches(table, {"ids": next(found[i] for i in own if not attached[i])})
        check_serves(table, served)
        is_one_set = found[0] is found[1] and len(own) == 2
        found = [attached.get(i) or side for i, side in enumerate(found)]
        found = [found[0], found[0]] if is_one_set else found
    return found


def _by_values(
    sides: Sequence[Side],
    tables: Mapping[int, SideTable],
    attached: Mapping[int, Side | None],
    pattern: IdPattern | None,
) -> dict[int, Side | None]:
    """Where a side's ids are in the table's other column.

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
        rows = np.where(np.array(speakers) == "", -1, np.arange(len(side)))
        found = arrow.taken(arrow.from_texts(speakers), rows)
        return side.with_columns({SPEAKER: Attribute(found, "--speaker-pattern")})

    distinct = {side: named(side) for side in set(sides)}  # one set against itself stays one side
    return [distinct[side] for side in sides]
