"""How high an error rate may be although no error was seen, which no replicate can show."""

import math
from collections.abc import Iterable

from fastpsr.roc.metrics import Measurement

_LEAST_ERRORS = 3  # the rule of three: a rate of 3/n gives no error in n trials one time in 20


def floors_of(
    figures: Iterable[Measurement], confidence: float, n_non: int, n_tar: int
) -> dict[Measurement, float]:
    """For each rate, the least that the upper end of its interval may be.

    It holds for a rate with a few errors too, whose end would otherwise lie below that for none.
    """
    errors = max(_LEAST_ERRORS, -math.log1p(-confidence))
    p_miss, p_fa = min(errors / n_tar, 1.0), min(errors / n_non, 1.0)
    return {
        each: min(each.metric.of_rates(p_miss, p_fa), each.metric.ceiling)
        for each in figures
        if each.metric.is_rate
    }
