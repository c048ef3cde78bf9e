"""Recordings that are in two sets of vectors. No recording may be evidence about itself."""

from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from fastpsr._types import Array, Floats, Ints
from fastpsr.engine import arrow
from fastpsr.errors import InputError
from fastpsr.loading.attaching import attach
from fastpsr.loading.side_tables import PREFIXES, SideTable
from fastpsr.trials.id_patterns import IdPattern
from fastpsr.trials.sides import SPEAKER, Attribute, Side

# How far a copy of a vector may be from it, as a share of its length.
_EXTRACTED_AGAIN = 0.01  # even in float16
_ROUNDED = 1e-4  # as when it is saved as text
_EXACT = 1e-6
_MANY_DIMENSIONS = 8  # in which two recordings never have the same direction by chance
_NEIGHBOURS = 4
_AT_ONCE = 1 << 10


def twins(one: Side, other: Side, pattern: IdPattern | None) -> Ints:
    """For each of the other side's vectors, the row of the same recording in the one, or -1.

    Two are the same recording if they have the same id and nearly the same vector, or the same
    vector but for rounding. An id alone is not enough: it may name a person, or be a counter.
    """
    ours, theirs = one.vectors, other.vectors
    assert ours is not None and theirs is not None
    if one is other:
        return np.arange(len(one))
    rows = np.full(len(other), -1)
    if ours.shape[1] != theirs.shape[1]:
        return rows
    tolerance = _ROUNDED if ours.shape[1] >= _MANY_DIMENSIONS else _EXACT
    candidates = [(_nearest(_projections(ours), _projections(theirs), tolerance), tolerance)]
    if one.has_ids and other.has_ids:
        candidates.append((one.positions(other.ids, other.name, pattern), _EXTRACTED_AGAIN))
    for found, tolerance in candidates:
        for some in _in_runs(np.flatnonzero(found >= 0)):
            copies = _comparable(theirs[some])
            gaps = np.linalg.norm(_comparable(ours[found[some]]) - copies, axis=1)
            is_same = gaps <= tolerance * np.linalg.norm(copies, axis=1)
            rows[some[is_same]] = found[some[is_same]]
    return rows


def _in_runs(rows: Ints) -> list[Ints]:
    return np.array_split(rows, len(rows) // _AT_ONCE + 1)


def _comparable(vectors: Array) -> Floats:
    """Scaled to length 1, as one copy may be. Not in few dimensions, where directions recur."""
    wide = vectors.astype(np.float64)
    if wide.shape[1] >= _MANY_DIMENSIONS:
        with np.errstate(all="ignore"):
            wide /= np.sqrt(np.einsum("ij,ij->i", wide, wide))[:, None]
    return wide


def _projections(vectors: Array) -> Floats:
    """Each one's projections on two fixed directions, of shape (2, vectors)."""
    directions = _comparable(np.cos(np.outer([1, 2.5], np.arange(vectors.shape[1]))))
    runs = (_comparable(vectors[rows]) for rows in _in_runs(np.arange(len(vectors))))
    return np.hstack([np.einsum("ij,kj->ki", run, directions) for run in runs])


def _nearest(ours: Floats, theirs: Floats, tolerance: float) -> Ints:
    """For each of their projections, the closest of its few neighbours in ours, or -1 if far."""
    order = np.argsort(ours[0], kind="stable")
    places = ours[0][order].searchsorted(theirs[0]) + np.arange(-_NEIGHBOURS, _NEIGHBOURS)[:, None]
    near = order.take(places, mode="clip")
    gaps = np.nan_to_num(np.abs(ours[:, near] - theirs[:, None]).max(axis=0), nan=np.inf)
    best = near[gaps.argmin(axis=0), np.arange(near.shape[1])]
    return np.where(gaps.min(axis=0) <= 10 * tolerance * (1 + np.abs(theirs).max(axis=0)), best, -1)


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
    """The cohort, with its speakers added if it holds some of the scored recordings.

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
