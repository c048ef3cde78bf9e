"""The cosine of two centred vectors. A model is the mean of its enrolments' raw vectors."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fastpsr._types import Floats
from fastpsr.backends.base import Backend, Points, Shape, of_length_one, vectors_of
from fastpsr.backends.products import Factors
from fastpsr.backends.statistics import Sample
from fastpsr.trials.sides import Side


@dataclass(frozen=True, eq=False, repr=False)
class Cosine(Backend):
    kind = "cosine"
    length_norm = True

    @classmethod
    def _trained(cls, sample: Sample, shape: Shape) -> Self:
        return cls(mean=sample.mean)

    def _placed(self, centred: Floats) -> Floats:
        return of_length_one(centred)

    def _factors(self, enrol: Points, test: Points) -> Factors:
        return Factors(enrol.values, test.values)

    def _against(self, point: Floats, count: int, others: Floats, their_count: int) -> Any:
        return np.vecdot(others, point)


def untrained(centre: Side | None, cohort: Side | None, top: int | None) -> Backend:
    """What --centre, --cohort and --cohort-top ask for. With no centre, the mean is a scalar 0."""
    if centre is None:
        return Cosine(mean=np.zeros(()), top=top, _cohort=cohort)
    mean = vectors_of(centre).mean(axis=0, dtype=np.float64)
    return Cosine(mean=mean, top=top, _cohort=cohort, _name=centre.name)
