"""Warnings of embeddings whose scores may not be what was meant."""

import numpy as np

from fastpsr.errors import counted, listed
from fastpsr.io.embeddings.sides import ScoredSet
from fastpsr.io.embeddings.vectors import Vectors
from fastpsr.io.id_patterns import IdPattern

_SMALL_DEVIATION = 1e-3  # by which float32's rounding of a cosine grows to 1e-4 or more
_SAME_VECTOR = 0.01  # of its length: a second extraction differs by less, even in float16


def of_self_trials(enrol: Vectors, test: Vectors, used: list[str] | None) -> list[str]:
    """Of two sets, of whose first only the `used` ids may count."""
    if not (fact := _overlap(enrol, test, used)):
        return []
    return [
        f"the enrolments and the tests {fact}. A recording's trial against itself counts as a "
        "target. For one set against itself, give it only once."
    ]


def of_cohort(sets: list[Vectors], cohort: Vectors) -> list[str]:
    return [
        f"the cohort and {vectors.name} {fact}. A vector that is in the cohort is its own nearest "
        "impostor."
        for vectors in sets
        if (fact := _overlap(vectors, cohort, None))
    ]


def of_rounding(sides: list[ScoredSet]) -> list[str]:
    for side in sides:
        deviations = side.unit.cohort_deviations
        if deviations is None or side.unit.values.dtype == np.float64:
            continue
        if (least := deviations.min()) < _SMALL_DEVIATION:
            return [
                f"the cosines of {side.vectors.called(int(deviations.argmin()))} with the cohort "
                f"deviate by only {least:.0e}, so rounding can move its scores by "
                f"{1e-6 / least:.0e}. Centre the vectors, or give them as float64."
            ]
    return []


def share_recordings(one: Vectors, other: Vectors, pattern: IdPattern | None) -> bool:
    """Whether an id has one vector in both sets. It may name a person in each, or be a counter."""
    if not (one.ids and other.ids) or one.values.shape[1] != other.values.shape[1]:
        return False
    find = pattern.find if pattern else str
    theirs = {find(id_): row for row, id_ in enumerate(other.ids)}
    return any(
        np.linalg.norm(vector - other.values[row]) < _SAME_VECTOR * np.linalg.norm(vector)
        for id_, vector in zip(one.ids, one.values, strict=True)
        if (row := theirs.get(find(id_))) is not None
    )


def _overlap(one: Vectors, other: Vectors, used: list[str] | None) -> str:
    if shared := sorted(set(used or one.ids or ()) & set(other.ids or ())):
        return f"both have {counted(len(shared), 'id')}: {listed(shared, 3)}"
    return "are equal" if np.array_equal(one.values, other.values) else ""
