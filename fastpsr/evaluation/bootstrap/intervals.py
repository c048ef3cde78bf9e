"""From the metrics' replicates to their intervals, and what a reader should know of those."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from fastpsr._types import Floats
from fastpsr.evaluation.bootstrap.floors import Floor
from fastpsr.evaluation.bootstrap.ranks import deviate_for, ranks, tail_beyond
from fastpsr.evaluation.bootstrap.replicates import MOST_REPLICATES, Replicates
from fastpsr.evaluation.points import Bootstrap
from fastpsr.evaluation.results import Evaluation, value_of
from fastpsr.notes.note import Note
from fastpsr.roc.metrics import Measurement
from fastpsr.trials.rosters import FEW_SPEAKERS

T = TypeVar("T")

_MUCH_WIDENING = 0.2  # of an interval's width, at one end


class Percentiles(NamedTuple):
    intervals: dict[Measurement, tuple[float, float]]
    record: Bootstrap
    notes: list[Note]


def of_point(
    values: Mapping[Measurement, T], point: int | None, *, fixed: bool = False
) -> dict[str, T]:
    """The values for one operating or fixed point, or with None for the whole, by their keys."""
    return {
        measurement.metric.key: value
        for measurement, value in values.items()
        if measurement.point == point and measurement.is_fixed == fixed
    }


def with_intervals(result: Evaluation, replicates: Replicates) -> Evaluation:
    minima = {
        each: value_of(result, each)
        for each in replicates.ends
        if each.metric.minimum_of or each.metric.is_optimistic
    }
    found = find_intervals(replicates, minima)
    points = [
        replace(point, intervals=of_point(found.intervals, number))
        for number, point in enumerate(result.operating_points)
    ]
    fixed = [
        replace(point, intervals=of_point(found.intervals, number, fixed=True))
        if not point.lowest_rate
        else point
        for number, point in enumerate(result.fixed_points)
    ]
    intervals = of_point(found.intervals, None)
    return replace(
        result,
        operating_points=tuple(points),
        fixed_points=tuple(fixed),
        intervals=intervals,
        bootstrap=found.record,
        warnings=(*result.warnings, *found.notes),
    )


def find_intervals(replicates: Replicates, minima: Mapping[Measurement, float]) -> Percentiles:
    """Percentiles of the replicates. `minima` has the value of each figure that is optimistic."""
    options = replicates.options
    size = replicates.size
    count = next(iter(replicates.ends.values())).shape[1]
    deviate = deviate_for(options.confidence, size)
    intervals = {}
    widening = dict[str, float]()
    coarse = []
    for measurement, ends in replicates.ends.items():
        of_pairs = replicates.of_pairs.get(measurement, ends[:, :0])
        places = ranks(_middle(ends), _middle(of_pairs), deviate)
        low, high, slack = _interval(
            ends, places, minima.get(measurement), measurement.metric.ceiling
        )
        floor = replicates.floors.get(measurement, Floor())
        low, high = min(low, floor.low), max(high, floor.high)
        intervals[measurement] = low, high
        key = measurement.metric.key
        if slack > 0:
            widening[key] = max(widening.get(key, 0.0), slack)
        if slack > _MUCH_WIDENING * (high - low):
            coarse.append(key)

    notes = list(replicates.notes)
    of_speakers = replicates.speakers_from != "trials"
    if of_speakers and size < FEW_SPEAKERS:
        notes.append(Note("few_speakers", n=size))
    tail = tail_beyond(deviate)
    if tail * (count + 1) < 1:
        needed = math.ceil(1 / tail)
        kind = "confidence_too_high" if needed > MOST_REPLICATES else "few_replicates"
        notes.append(Note(kind, replicates=count, needed=needed))
    if coarse:
        notes.append(Note("widened", metrics=list(dict.fromkeys(coarse))))
    speakers = size if of_speakers else None
    record = Bootstrap(
        count, options.seed, options.confidence, speakers, widening, replicates.speakers_from
    )
    return Percentiles(intervals, record, notes)


def _middle(ends: Floats) -> Floats:
    """Each replicate, halfway between its best and its worst order."""
    with np.errstate(invalid="ignore"):
        return np.asarray(ends[0] / 2 + ends[1] / 2)


def _interval(
    ends: Floats, places: tuple[int, int], minimum: float | None, ceiling: float
) -> tuple[float, float, float]:
    """From the least values to the greatest, and the most by which an end may be too far out.

    A `minimum` found on a sample lies below the truth, and its replicates lie below it by about
    as much again, so the upper end makes up for both.
    """
    ordered = np.sort(ends, axis=1)
    (low, low_at_most), (high_at_least, high) = ordered[:, places[0] - 1], ordered[:, -places[1]]
    if minimum is not None:
        most, least = 2 * np.maximum(minimum - ends.mean(axis=1), 0)
        high, high_at_least = min(high + most, ceiling), min(high_at_least + least, ceiling)
    gaps = [
        b - a for a, b in ((low, low_at_most), (high_at_least, high)) if -np.inf < a < b < np.inf
    ]
    return float(low), float(high), float(max(gaps, default=0.0))
