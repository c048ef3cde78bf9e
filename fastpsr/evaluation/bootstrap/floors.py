"""The least width of an interval where few or no errors were seen, by the rule of three.

Resampling cannot produce an error that is not in the data, so percentiles alone are too narrow.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastpsr._types import Floats
from fastpsr.roc.cllr import best_objective
from fastpsr.roc.curve import Roc
from fastpsr.roc.metrics import Measurement, Questions
from fastpsr.rules.family import LOG

_LEAST_ERRORS = 3  # the rule of three: a rate of 3/n gives no error in n trials one time in 20
# A fixed rate that allows fewer errors than this may have its true threshold beyond every trial.
# Independent trials would need 3.7, and those that share speakers need more.
_LEAST_ALLOWED = 5
_RARE = 100  # errors: the spread of fewer is too uncertain to narrow an interval by


class Floor(NamedTuple):
    """How far out the ends of a figure's interval must be."""

    low: float = math.inf
    high: float = -math.inf
    blind: float = 0.0  # by how much the figure could be worse, if the trials show too few errors


def floors_of(
    ends: Mapping[Measurement, Floats],
    questions: Questions,
    confidence: float,
    counts: tuple[int, int],
) -> dict[Measurement, Floor]:
    """Each figure's value for a detector with three errors of each kind, where that applies.

    It applies to a figure whose replicates cannot rule out that there are no errors. It applies
    to any rate, whose end with a few errors would otherwise lie below that for none.
    """
    errors = max(_LEAST_ERRORS, -math.log1p(-confidence))
    p_fa, p_miss = (min(errors / count, 1.0) for count in counts)
    flawless, flawed = (_detector(questions, *rates) for rates in ((0.0, 0.0), (p_miss, p_fa)))
    floors = {}
    for each, values in ends.items():
        metric, perfect = each.metric, questions.answer(each, flawless)
        best = values[int(metric.higher_is_better)]
        is_blind = bool(np.isclose(best, perfect, 1e-13, 0).mean() >= (1 - confidence) / 2)
        if each.is_fixed and _allowed(each, questions, counts) < _LEAST_ALLOWED:
            value, is_blind = 1.0, True
        elif metric.is_rate:
            value = min(metric.of_rates(p_miss, p_fa), metric.ceiling)
        elif is_blind:
            value = questions.answer(each, flawed)
        else:
            continue
        floor = Floor(low=value) if metric.higher_is_better else Floor(high=value)
        floors[each] = floor._replace(blind=is_blind * abs(value - perfect))
    return floors


def floors_of_gaps(
    first: Mapping[Measurement, Floor], second: Mapping[Measurement, Floor]
) -> dict[Measurement, Floor]:
    """Where neither system shows enough errors, either could be the one with the unseen ones."""
    reaches = {each: min(first[each].blind, second[each].blind) for each in first if each in second}
    return {each: Floor(-reach, reach) for each, reach in reaches.items() if reach}


def is_rare(
    figure: Measurement, values: Floats, questions: Questions, counts: tuple[int, int]
) -> bool:
    """Whether a figure is at a fixed point with few errors. `values` are its replicates."""
    if not figure.is_fixed:
        return False
    n_non, n_tar = counts
    errors = values.mean() / figure.metric.of_rates(1 / n_tar, 1 / n_non)
    return bool(min(errors, _allowed(figure, questions, counts)) < _RARE)


def _allowed(figure: Measurement, questions: Questions, counts: tuple[int, int]) -> float:
    """How many errors a fixed point's rate allows. A threshold allows any number."""
    at = questions.fixed[figure.point or 0]
    return round(at.value * counts[at.asked == "p_miss"], 9) if at.is_rate else math.inf


def _detector(questions: Questions, p_miss: float, p_fa: float) -> Roc:
    """The ROC of a detector that has these error rates at every threshold."""
    non, tar = np.array([0, 1 - p_fa, 0, p_fa]), np.array([p_miss, 0, 1 - p_miss, 0])
    held = non + tar > 0
    roc = Roc(non[held], tar[held], dict.fromkeys(questions.thresholds, (p_miss, p_fa)))
    return replace(roc, log_cost=best_objective(roc.hull, LOG, 0.0))
