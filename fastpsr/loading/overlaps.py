"""Recordings that are in two sets of vectors. No recording may be evidence about itself."""

from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from fastpsr._types import Array, Ints
from fastpsr.engine import arrow
from fastpsr.errors import InputError
from fastpsr.loading.attaching import attach
from fastpsr.loading.side_tables import PREFIXES, SideTable
from fastpsr.trials.id_patterns import IdPattern
from fastpsr.trials.sides import SPEAKER, Attribute, Side, positions_in

_SAME_VECTOR = 0.01  # of its length: a second extraction differs by less, even in float16
_AT_ONCE = 1 << 12


def twins(one: Side, other: Side, pattern: IdPattern | None) -> Ints:
    """For each of the other side's vectors, the row of the same recording in the one, or -1.

    That has the same id and nearly the same vector, or else exactly the same vector. An id alone
    may name a person in both sets, or be a counter.
    """
    ours, theirs = one.vectors, other.vectors
    assert ours is not None and theirs is not None
    if one is other:
        return np.arange(len(one))
    rows = np.full(len(other), -1)
    if ours.shape[1] != theirs.shape[1]:
        return rows
    candidates = [(positions_in(*map(_fingerprints, (ours, theirs))), 1e-6)]
    if one.has_ids and other.has_ids:
        candidates.append((one.positions(other.ids, other.name, pattern), _SAME_VECTOR))
    for found, tolerance in candidates:
        chosen = np.flatnonzero(found >= 0)
        for some in np.array_split(chosen, len(chosen) // _AT_ONCE + 1):
            gaps = np.linalg.norm(ours[found[some]] - theirs[some], axis=1)
            is_same = gaps <= tolerance * np.linalg.norm(theirs[some], axis=1)
            rows[some[is_same]] = found[some[is_same]]
    return rows


def _fingerprints(vectors: Array) -> Array:
    """A number for each vector, which is the same for a copy in the other precision."""
    some = vectors[:, :: vectors.shape[1] // 32 + 1].astype(np.float32)
    waves = np.cos(np.arange(some.shape[1]))
    return arrow.from_numpy(np.einsum("ij,j->i", some, waves, dtype=np.float64))  # type: ignore[no-any-return]


def own_pairs(sides: Sequence[Side], pattern: IdPattern | None) -> tuple[Ints, Ints]:
    """The codes of each enrolment and test that have a recording in common."""
    same = twins(sides[0].recordings, sides[1].recordings, pattern)
    (models, enrolled), (tests, tested) = map(_recordings, sides)
    order = np.argsort(enrolled, kind="stable")
    firsts, ends = (enrolled[order].searchsorted(same[tested], side) for side in ("left", "right"))
    counts = ends - firsts
    within = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    return models[order[np.repeat(firsts, counts) + within]], np.repeat(tests, counts)


def _recordings(side: Side) -> tuple[Ints, Ints]:
    """Each code of the side, once for each of its recordings; and the rows of those."""
    if side.members:
        return side.members.models, side.members.rows
    return np.arange(len(side)), np.arange(len(side))


def with_shared_speakers(
    cohort: Side, sides: Sequence[Side], tables: Sequence[SideTable], pattern: IdPattern | None
) -> Side:
    """A cohort that holds some of the scored recordings, with its speakers. Any other as it is.

    The back end then leaves each side's own speaker out of its cohort.
    """
    people = None
    for side in dict.fromkeys(each.recordings for each in sides):
        if (rows := twins(side, cohort, pattern)).max() < 0:
            continue
        if not all(SPEAKER in each.attributes() for each in sides):
            raise InputError(
                f"the cohort has recordings of {side.name}, such as "
                f"{side.called(int(rows.max()))}, so a speaker would be their own impostor. Give "
                "--speakers, and each speaker is then left out of their own cohort. Or give a "
                "cohort of other speakers."
            )
        own = arrow.taken(side.columns[SPEAKER].values, rows)
        people = own if people is None else pc.coalesce(people, own)
    if people is None:
        return cohort
    for table in (each.for_side(prefix) for each in tables for prefix in PREFIXES):
        if (
            table.key
            and table.columns
            and cohort.has_ids
            and (more := attach(cohort, table, pattern))
        ):
            people = pc.coalesce(people, more.columns[SPEAKER].values)
    return cohort.with_columns({SPEAKER: Attribute(people, cohort.name)})
