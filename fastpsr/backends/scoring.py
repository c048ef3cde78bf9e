"""The scores of two sides by a back end, with any S-norm, and the vectors' quality measures."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from fastpsr._types import Floats, Ints
from fastpsr.backends.base import Backend, vectors_of
from fastpsr.backends.placing import Called, place_cohort, place_side
from fastpsr.backends.products import cohort_moments, products
from fastpsr.engine.columns import Column
from fastpsr.errors import InputError, counted, listed
from fastpsr.notes.note import Note
from fastpsr.trials.scoring import COHORT_MEAN, LENGTH, Scoring
from fastpsr.trials.sides import SPEAKER, Side, positions_in

MOST_WIDENED = 1 << 21  # values, such as 8,192 vectors of 256
_ROUNDING = 1e-3  # the most by which lengths differ that were made equal, even in float16
_LEAST_DEVIATION = 1e-6  # any less is the rounding of equal scores
_SMALL_DEVIATION = 1e-3  # by which float32's rounding of a cosine grows to 1e-4 or more

ScoreColumn = Callable[[Column, Column], Column]  # each trial's score, from its code into each side


class Scored(NamedTuple):
    """What a back end makes of two sides. A vector that is NaN gives scores that are NaN."""

    scorer: ScoreColumn
    measures: tuple[Mapping[str, Floats], ...]  # for each side: its vectors' quality measures
    scoring: Scoring  # the record by which a model knows such scores
    notes: list[Note]


def score_sides(backend: Backend, enrol: Side, test: Side, *, may_overwrite: bool) -> Scored:
    """Prepare to score `enrol` against `test`. For one set against itself, pass one side twice."""
    sides = [enrol] if enrol is test else [enrol, test]
    _check_dimensions(backend, sides)
    raw = vectors_of(enrol.recordings)
    scoring = backend._scoring(raw.shape[1])
    if backend._title:  # only back ends can make two systems of one set
        scoring = scoring.of_vectors(raw)
    precision = _precision([side.recordings for side in sides])
    cohort = place_cohort(backend, precision)
    points, measures, moments, notes = [], [], [], []
    for side in sides:
        own, lengths = place_side(backend, side, precision, may_overwrite=may_overwrite)
        points.append(own)
        measures.append({LENGTH: _evened(lengths)})
        if cohort:
            factors, speakers = backend._factors(own, cohort), _speakers(backend._cohort, side)
            moments.append(cohort_moments(factors, backend.top, speakers))
            measures[-1][COHORT_MEAN] = moments[-1][0]
            notes += check_deviations(backend, moments[-1][1], side.called, precision)
    factors = backend._factors(points[0], points[-1])
    scorer = partial(products, factors, (moments[0], moments[-1]) if moments else None)
    return Scored(scorer, (measures[0], measures[-1]), scoring, notes[:1])


def check_deviations(
    backend: Backend, deviations: Floats, called: Called, precision: type[np.floating]
) -> list[Note]:
    """Refuse or warn of cohort scores whose standard deviation is near 0: S-norm divides by it."""
    assert backend._cohort
    deviations = np.where(np.isnan(deviations), np.inf, deviations)
    least = deviations[row := int(deviations.argmin())]
    if least < _LEAST_DEVIATION:
        raise InputError(
            f"{called(row)} has equal {backend._scores_are} with its nearest vectors of "
            f"{listed([backend._cohort.name])}, so its scores cannot be normalised. Take the "
            "repeats out of the cohort, or give a higher --cohort-top."
        )
    if least >= _SMALL_DEVIATION or precision is np.float64:
        return []
    return [Note("flat_cohort", example=called(row), deviation=least, error=1e-6 / least)]


def _check_dimensions(backend: Backend, sides: list[Side]) -> None:
    first, *others = [*sides, *filter(None, [backend._cohort])]
    sizes = [(other.called(0), vectors_of(other).shape[1]) for other in others]
    if backend.mean.ndim:
        sizes.insert(0, (backend._name or "the back end", len(backend.mean)))
    for name, theirs in sizes:
        if theirs != (ours := vectors_of(first).shape[1]):
            raise InputError(
                f"{name} has {counted(theirs, 'dimension')}, and {first.called(0)} has "
                f"{ours:,}. Give vectors of one extractor."
            )


def _speakers(cohort: Side | None, side: Side) -> tuple[Ints, Ints] | None:
    """Numbers for the side's speakers and the cohort's, which are equal only for one person."""
    if not (cohort and SPEAKER in cohort.columns):
        return None
    theirs = cohort.columns[SPEAKER].values
    people = theirs.drop_null().unique()
    ours = positions_in(people, side.attributes()[SPEAKER].values)
    return np.where(ours < 0, -2, ours), positions_in(people, theirs)


def _precision(sides: list[Side]) -> type[np.floating]:
    """Float32 is twice as fast, but it can swap two close scores, which shows in a small set."""
    arrays = {id(side.vectors): vectors_of(side) for side in sides}.values()
    is_small = sum(each.size for each in arrays) <= MOST_WIDENED
    has_doubles = any(each.dtype == np.float64 for each in arrays)
    return np.float64 if is_small or has_doubles else np.float32


def _evened(lengths: Floats) -> Floats:
    """The lengths, made exactly equal if they differ only by rounding.

    Otherwise a fit would take the rounding errors of length-normalised vectors for a quality
    measure.
    """
    known = lengths[is_known := ~np.isnan(lengths)]
    if len(known) and np.ptp(known) < _ROUNDING * known.max():
        rounded = float(f"{known.mean():.2e}")
        lengths[is_known] = rounded if known.min() <= rounded <= known.max() else known.mean()
    return lengths
