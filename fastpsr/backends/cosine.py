"""The cosine of two centred vectors. A model is the mean of its enrolments' raw vectors."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fastpsr._types import Floats
from fastpsr.backends.base import Backend, Points, of_length_one, vectors_of
from fastpsr.backends.products import Factors
from fastpsr.backends.record import Shape
from fastpsr.backends.statistics import Sample
from fastpsr.trials.scoring import Scoring, Signature
from fastpsr.trials.sides import Side

NO_BACKEND = "none"


@dataclass(frozen=True, eq=False, repr=False)
class Cosine(Backend):
    kind = "cosine"
    length_norm = True
    _needs_speakers = False
    _scores_are = "cosines"

    @classmethod
    def _trained(cls, sample: Sample, shape: Shape) -> Self:
        return cls(mean=sample.mean)

    def _projected(self, centred: Floats) -> Floats:
        return centred

    def _pooled(self, sums: Floats) -> Floats:
        return of_length_one(sums)

    def _factors(self, enrol: Points, test: Points) -> Factors:
        return Factors(enrol.values, test.values)


class PlainCosine(Cosine):
    """What --centre, --cohort and --cohort-top ask for. With no centre, the mean is a scalar 0."""

    @classmethod
    def of(
        cls, centre: Side | None = None, cohort: Side | None = None, top: int | None = None
    ) -> Self:
        mean = vectors_of(centre).mean(axis=0, dtype=np.float64) if centre else np.zeros(())
        return cls(mean=mean, top=top, _cohort=cohort, _name=centre.name if centre else "")

    @property
    def _title(self) -> str:
        """Empty, unless `--backend none` asked for it beside other back ends."""
        return "cosine" if self._name == NO_BACKEND and not self.mean.ndim else ""

    def _scoring(self, dimensions: int) -> Scoring:
        centre = Signature.of(self._name, self.mean[None]) if self.mean.ndim else None
        cohort = Signature.of(self._cohort.name, vectors_of(self._cohort)) if self._cohort else None
        return Scoring(dimensions, centre, cohort, self.top)
