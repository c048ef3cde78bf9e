"""From raw vectors to the two sides that are scored.

the mean of a model's enrolments → less the centre → of length 1 → set against the cohort
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastpsr._types import Array, Floats
from fastpsr.engine.cosines import UnitVectors, against_cohort
from fastpsr.errors import InputError, counted, listed
from fastpsr.io.embeddings.vectors import Vectors
from fastpsr.trials.scoring import Scoring, Signature

MOST_WIDENED = 1 << 21  # values, such as 8,192 vectors of 256
_AT_ONCE = 1 << 16  # values that are centred together
_LENGTHS = 1e-150, 1e150  # whose squares are normal floats
_ROUNDING = 1e-3  # the most by which lengths differ that were made equal, even in float16
_LEAST_DEVIATION = 1e-6  # any less is the rounding of equal cosines


class ScoredSet(NamedTuple):
    """The enrolments or the tests."""

    vectors: Vectors  # for their ids and conditions: their values have become `unit`'s
    unit: UnitVectors
    lengths: Floats  # after centring

    @property
    def measures(self) -> dict[str, Floats]:
        """Each vector's quality measures."""
        if self.unit.cohort_means is None:
            return {"length": self.lengths}
        return {"length": self.lengths, "cohort_mean": self.unit.cohort_means}


def precision_for(sets: list[Vectors]) -> type[np.floating]:
    """Float32 is twice as fast, but it can swap two close scores, which shows in a small set."""
    is_small = sum(each.values.size for each in sets) <= MOST_WIDENED
    has_doubles = any(each.values.dtype == np.float64 for each in sets)
    return np.float64 if is_small or has_doubles else np.float32


def sides_of(
    sets: list[Vectors],
    centre: Vectors | None,
    cohort: Vectors | None,
    top: int | None,
    kind: type[np.floating],
) -> tuple[list[ScoredSet], Scoring]:
    """A side for each set, whose values are overwritten; and the record of how."""
    scored = [*sets, *filter(None, [cohort])]
    _check_dimensions([*scored, *filter(None, [centre])])
    mean = centre.values.mean(axis=0, dtype=np.float64) if centre else None
    scoring = Scoring(
        sets[0].values.shape[1],
        centre=Signature.of(centre.name, mean[None]) if centre and mean is not None else None,
        cohort=Signature.of(cohort.name, cohort.values) if cohort else None,
        top=_checked_top(cohort, top),
    )
    sides = [_of_length_one(each, mean, kind) for each in scored]
    if cohort:
        impostors = sides.pop().unit.values
        sides = [_normalised(side, impostors, scoring) for side in sides]
    return sides, scoring


def _check_dimensions(sets: list[Vectors]) -> None:
    first, *others = sets
    for other in others:
        if other.values.shape[1] != first.values.shape[1]:
            raise InputError(
                f"{other.called(0)} has {counted(other.values.shape[1], 'dimension')}, and "
                f"{first.called(0)} has {first.values.shape[1]:,}. Give vectors of one extractor."
            )


def _checked_top(cohort: Vectors | None, top: int | None) -> int | None:
    """None for the whole cohort."""
    if not cohort:
        return None
    size = len(cohort.values)
    if size < (top or 2):
        way = (
            "Give a lower --cohort-top, or none to use them all"
            if size > 1
            else "Give a larger one"
        )
        raise InputError(
            f"the cohort, {cohort.name}, has {counted(size, 'vector')}, and {top or 2:,} are "
            f"needed. {way}."
        )
    return None if top == size else top


def _of_length_one(vectors: Vectors, mean: Floats | None, kind: type[np.floating]) -> ScoredSet:
    raw = vectors.values
    unit = raw if raw.dtype == kind else np.empty(raw.shape, kind)
    lengths = np.empty(len(raw))
    step = max(_AT_ONCE // raw.shape[1], 1)
    for start in range(0, len(raw), step):
        rows = slice(start, start + step)
        part = raw[rows].astype(np.float64)
        if mean is not None:
            part -= mean
        lengths[rows] = own = np.sqrt(np.einsum("ij,ij->i", part, part))
        if (is_bad := (own < _LENGTHS[0]) | (own > _LENGTHS[1])).any():
            row = int(is_bad.argmax())
            centred = "" if mean is None else " once it is centred"
            raise InputError(
                f"{vectors.called(start + row)} has length {own[row]:g}{centred}, so it has no "
                "cosine. Leave it out."
            )
        np.divide(part, own[:, None], out=unit[rows], casting="same_kind")
    if np.ptp(lengths) < _ROUNDING * lengths.max():  # or a fit would take that noise for quality
        rounded = float(f"{lengths.mean():.2e}")
        lengths[:] = rounded if lengths.min() <= rounded <= lengths.max() else lengths.mean()
    return ScoredSet(replace(vectors, values=unit), UnitVectors(unit), lengths)


def _normalised(side: ScoredSet, cohort: Array, scoring: Scoring) -> ScoredSet:
    unit = against_cohort(side.unit.values, cohort, scoring.top)
    assert unit.cohort_deviations is not None and scoring.cohort
    if unit.cohort_deviations[row := int(unit.cohort_deviations.argmin())] < _LEAST_DEVIATION:
        raise InputError(
            f"{side.vectors.called(row)} has equal cosines with its nearest vectors of "
            f"{listed([scoring.cohort.name])}, so its scores cannot be normalised. Take the "
            "repeats out of the cohort, or give a higher --cohort-top."
        )
    return side._replace(unit=unit)
