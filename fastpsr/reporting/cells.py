"""What a report's tables share: a figure with its marks, its name, and the footnotes."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TypeVar

from fastpsr.display.marks import FEW_MARK, RAW_MARK
from fastpsr.display.measurements import PRIMARY, held, in_full, label, star
from fastpsr.evaluation.results import (
    Evaluation,
    FixedPoint,
    holder_of,
    is_measured,
    measurements_of,
    value_of,
)
from fastpsr.reporting.markup import CaptionedTable, Cell
from fastpsr.reporting.systems import Reported
from fastpsr.reporting.wording import Wording, figure, joined
from fastpsr.roc.metrics import Measurement
from fastpsr.roc.thresholds import FEW_ERRORS

Cells = list[str | Cell]
T = TypeVar("T")

MOST_COLUMNS = 5  # of figures, each of which may have an interval
ERRORS = [Cell("Misses"), Cell("False alarms")]
_FOOTNOTES = {
    FEW_MARK: f"This rests on under {FEW_ERRORS} misses or false alarms, and could change much on "
    "other trials.",
    RAW_MARK: "This takes the scores as LLRs, which they do not seem to be. It is no measure of "
    "the system.",
}


def evenly(items: Sequence[T], most: int) -> Iterator[Sequence[T]]:
    """As few runs as have at most so many items each, and of about the same length."""
    runs = math.ceil(len(items) / most)
    ends = [math.ceil(number * len(items) / runs) for number in range(1, runs + 1)]
    for start, stop in pairwise([0, *ends]):
        yield items[start:stop]


def threshold_asked(value: float, systems: list[Reported], words: Wording) -> str:
    """A threshold that the user gave. It is a natural log for LLRs, and else a plain score."""
    having = dict[str, list[str]]()
    for each in systems:
        text = f"{each.curves._raw.lower()} ≥ {in_full(value)}"
        if each.has_llrs:
            text = f"{words.log} LR ≥ {words.in_base(value)}"
        having.setdefault(text, []).append(each.name)
    if len(having) == 1:
        return next(iter(having))
    return " or ".join(f"{text} (for {joined(names)})" for text, names in having.items())


def is_at_a_prior(measurement: Measurement) -> bool:
    is_of_a_point = measurement.point is not None and not measurement.is_fixed
    return is_of_a_point or measurement.metric.key in PRIMARY


def label_of(
    result: Evaluation, measurement: Measurement, systems: list[Reported], words: Wording
) -> str:
    holder = holder_of(result, measurement)
    if isinstance(holder, FixedPoint):
        return f"{measurement.metric.label} at {held_in_base(holder, systems, words)}"
    return words.reworded(label(result, measurement))


def held_in_base(at: FixedPoint, systems: list[Reported], words: Wording) -> str:
    return threshold_asked(at.value, systems, words) if at.asked == "threshold" else held(at)


def cell_of(system: Reported, result: Evaluation, measurement: Measurement) -> Cell:
    """A figure of the system, or of one of its groups."""
    if measurement not in measurements_of(result) or not is_measured(result, measurement):
        return Cell("-")
    metric = measurement.metric
    text = figure(metric, value_of(result, measurement))
    if metric.is_actual and system.is_raw:
        return Cell(text, RAW_MARK)
    ends = holder_of(result, measurement).intervals.get(metric.key, ())
    interval = " to ".join(figure(metric, end) for end in ends).replace("\u202f% to", " to")
    return Cell(text, star(result, measurement), interval)


def with_footnotes(caption: str, rows: list[Cells], notes: Sequence[str] = ()) -> CaptionedTable:
    """With the footnotes that its marks call for, and each note once."""
    marks = {cell.mark for row in rows for cell in row if isinstance(cell, Cell)}
    footnotes = [f"{mark} {note}" for mark, note in _FOOTNOTES.items() if mark in marks]
    return CaptionedTable(caption, rows, [*dict.fromkeys(notes), *footnotes])


def count(number: int | None) -> Cell:
    return Cell("-" if number is None else f"{number:,}")


def system_head(systems: list[Reported]) -> list[str]:
    return ["System"] if len(systems) > 1 else []


def system_name(system: Reported, systems: list[Reported]) -> list[str]:
    return [system.name] if len(systems) > 1 else []
