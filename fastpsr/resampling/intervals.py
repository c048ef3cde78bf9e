"""From a metric's replicates to its interval."""

from dataclasses import replace

import numpy as np
import scipy

from fastpsr._types import Floats
from fastpsr.resampling.figures import Key
from fastpsr.resampling.replicates import Replicates
from fastpsr.results import Bootstrap, Evaluation

_FEW_SPEAKERS = 20


def with_intervals(result: Evaluation, replicates: Replicates) -> Evaluation:
    found, widening = {}, 0.0
    for key, ends in replicates.ends.items():
        is_minimum = (key if isinstance(key, str) else key[0]).startswith("min_")
        found[key], slack = interval(
            ends, replicates, value_of(result, key) if is_minimum else None
        )
        widening = max(widening, slack)
    options, size = replicates.options, replicates.size
    points = tuple(
        replace(point, intervals={name: found[name, i] for name in ("act_dcf", "min_dcf")})
        for i, point in enumerate(result.operating_points)
    )
    few = f"intervals from only {size} speakers are rough, and may be too narrow."
    notes = replicates.notes + [few] * (replicates.of_speakers and size < _FEW_SPEAKERS)
    return replace(
        result,
        operating_points=points,
        intervals={key: found[key] for key in vars(result) if key in found},
        bootstrap=Bootstrap(
            len(replicates.ends["cllr"][0]),
            options.seed,
            options.confidence,
            size if replicates.of_speakers else None,
            widening,
        ),
        warnings=(*result.warnings, *notes),
    )


def value_of(result: Evaluation, key: Key) -> float:
    holder, name = (
        (result, key) if isinstance(key, str) else (result.operating_points[key[1]], key[0])
    )
    return float(getattr(holder, name))


def interval(
    ends: Floats, replicates: Replicates, minimum: float | None = None
) -> tuple[tuple[float, float], float]:
    """Percentiles of the least and of the greatest values, and how much wider that may be.

    They are moved outwards as Student's t is from the normal, since few speakers give a spread
    that is both too small and uncertain. A `minimum` found on a sample lies below the truth, and
    its replicates lie below it by about as much again, so the upper end makes up for both.
    """
    size, tail = replicates.size, (1 - replicates.options.confidence) / 2
    tail = scipy.special.ndtr((size / (size - 1)) ** 0.5 * scipy.special.stdtrit(size - 1, tail))
    ordered = np.sort(ends, axis=1)
    cut = max(int(tail * (ordered.shape[1] + 1)), 1)
    (low, low_at_most), (high_at_least, high) = ordered[:, cut - 1], ordered[:, -cut]
    if minimum is not None:
        most, least = 2 * np.maximum(minimum - ends.mean(axis=1), 0)
        high, high_at_least = min(high + most, 1.0), min(high_at_least + least, 1.0)
    gaps = [b - a for a, b in ((low, low_at_most), (high_at_least, high)) if a < b]
    return (float(low), float(high)), float(max(gaps, default=0.0))
