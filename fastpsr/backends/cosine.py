"""The cosine back end. A vector is centred, scaled to length 1, and then set against a cohort."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from fastpsr._types import Array, Floats, Ints
from fastpsr.backends.base import Scored
from fastpsr.backends.products import UnitVectors, against_cohort, cosines
from fastpsr.errors import InputError, counted, listed
from fastpsr.notes.note import Note
from fastpsr.trials.scoring import Scoring, Signature
from fastpsr.trials.sides import SPEAKER, Side, positions_in

MOST_WIDENED = 1 << 21  # values, such as 8,192 vectors of 256
_AT_ONCE = 1 << 16  # values that are centred together
_LENGTHS = 1e-150, 1e150  # whose squares are normal floats
_ROUNDING = 1e-3  # the most by which lengths differ that were made equal, even in float16
_LEAST_DEVIATION = 1e-6  # any less is the rounding of equal cosines
_SMALL_DEVIATION = 1e-3  # by which float32's rounding of a cosine grows to 1e-4 or more


@dataclass(frozen=True)
class Cosine:
    """If the cohort has speakers, no vector is set against those of its own speaker."""

    centre: Side | None = None
    cohort: Side | None = None
    top: int | None = None

    def __call__(self, enrol: Side, test: Side) -> Scored:
        sides = [enrol] if enrol is test else [enrol, test]
        _check_dimensions([*sides, *filter(None, [self.cohort, self.centre])])
        mean = _values(self.centre).mean(axis=0, dtype=np.float64) if self.centre else None
        scoring = self._scoring(_values(enrol).shape[1], mean)
        kind = _precision([side.recordings for side in sides])
        units, measures, notes = [], [], []
        cohort = _of_length_one(self.cohort, mean, kind)[0] if self.cohort else None
        for side in sides:
            values, lengths = _of_length_one(side, mean, kind)
            units.append(UnitVectors(values))
            measures.append({"length": lengths})
            if cohort is not None:
                units[-1] = against_cohort(values, cohort, scoring.top, self._speakers(side))
                measures[-1]["cohort_mean"] = np.asarray(units[-1].cohort_means)
                notes += self._check_deviations(side, units[-1])
        scorer = partial(cosines, units[0], units[-1])
        return Scored(scorer, (measures[0], measures[-1]), scoring, notes[:1])

    def _scoring(self, dimensions: int, mean: Floats | None) -> Scoring:
        centre, cohort, top = self.centre, self.cohort, self.top
        if cohort and len(cohort) < (top or 2):
            way = "Give a lower --cohort-top, or none to use them all"
            raise InputError(
                f"the cohort, {cohort.name}, has {counted(len(cohort), 'vector')}, and "
                f"{top or 2:,} are needed. {way if len(cohort) > 1 else 'Give a larger one'}."
            )
        return Scoring(
            dimensions,
            centre=Signature.of(centre.name, mean[None]) if centre and mean is not None else None,
            cohort=Signature.of(cohort.name, _values(cohort)) if cohort else None,
            top=top if cohort and top != len(cohort) else None,
        )

    def _speakers(self, side: Side) -> tuple[Ints, Ints] | None:
        """Numbers for the side's speakers and the cohort's, which are equal only for one person."""
        if not (self.cohort and SPEAKER in self.cohort.columns):
            return None
        theirs = self.cohort.columns[SPEAKER].values
        people = theirs.drop_null().unique()
        ours = positions_in(people, side.attributes()[SPEAKER].values)
        return np.where(ours < 0, -2, ours), positions_in(people, theirs)

    def _check_deviations(self, side: Side, unit: UnitVectors) -> list[Note]:
        assert self.cohort and unit.cohort_deviations is not None
        deviations = np.nan_to_num(unit.cohort_deviations, nan=np.inf)
        least = deviations[row := int(deviations.argmin())]
        if least < _LEAST_DEVIATION:
            raise InputError(
                f"{side.called(row)} has equal cosines with its nearest vectors of "
                f"{listed([self.cohort.name])}, so its scores cannot be normalised. Take the "
                "repeats out of the cohort, or give a higher --cohort-top."
            )
        if least >= _SMALL_DEVIATION or unit.values.dtype == np.float64:
            return []
        return [Note("flat_cohort", example=side.called(row), deviation=least, error=1e-6 / least)]


def _values(side: Side) -> Array:
    assert side.vectors is not None
    return side.vectors


def _precision(sides: list[Side]) -> type[np.floating]:
    """Float32 is twice as fast, but it can swap two close scores, which shows in a small set."""
    arrays = {id(side.vectors): _values(side) for side in sides}.values()
    is_small = sum(each.size for each in arrays) <= MOST_WIDENED
    has_doubles = any(each.dtype == np.float64 for each in arrays)
    return np.float64 if is_small or has_doubles else np.float32


def _check_dimensions(sides: list[Side]) -> None:
    first, *others = sides
    for other in others:
        if (theirs := _values(other).shape[1]) != (ours := _values(first).shape[1]):
            raise InputError(
                f"{other.called(0)} has {counted(theirs, 'dimension')}, and {first.called(0)} has "
                f"{ours:,}. Give vectors of one extractor."
            )


def _of_length_one(
    side: Side, mean: Floats | None, kind: type[np.floating]
) -> tuple[Array, Floats]:
    """The side's vectors, centred and scaled, and the lengths that they had once centred."""
    raw = _values(side)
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
                f"{side.called(start + row)} has length {own[row]:g}{centred}, so it has no "
                "cosine. Leave it out."
            )
        np.divide(part, own[:, None], out=unit[rows], casting="same_kind")
    known = lengths[is_known := ~np.isnan(lengths)]
    # Lengths that were made equal stay so, or a fit would take their rounding for quality.
    if len(known) and np.ptp(known) < _ROUNDING * known.max():
        rounded = float(f"{known.mean():.2e}")
        lengths[is_known] = rounded if known.min() <= rounded <= known.max() else known.mean()
    return unit, lengths
