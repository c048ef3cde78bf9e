"""What a report's tables share: a figure with its marks, its name, and the footnotes."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from fastpsr.display.measurements import held, label, star
from fastpsr.evaluation.results import Evaluation, FixedPoint, holder_of, value_of
from fastpsr.reporting.markup import Cell, Table
from fastpsr.reporting.systems import System
from fastpsr.reporting.wording import Wording, figure
from fastpsr.roc.metrics import Measurement
from fastpsr.roc.thresholds import FEW_ERRORS

Row = list[str | Cell]
T = TypeVar("T")

MOST_COLUMNS = 5  # of figures, each of which may have an interval
PRIMARY = ("c_primary", "min_c_primary")
ERRORS = [Cell("Misses"), Cell("False alarms")]
_FOOTNOTES = {
    "*": f"* This rests on under {FEW_ERRORS} misses or false alarms, and could change much on "
    "other trials.",
    "†": "† This takes the scores as LLRs, which they do not seem to be. It is no measure of the "
    "system.",
}


def evenly(items: Sequence[T], most: int) -> Iterator[Sequence[T]]:
    """As few runs as have at most so many items each, and of about the same length."""
    runs = -(-len(items) // most)
    for number in range(runs):
        yield items[-(-number * len(items) // runs) : -(-(number + 1) * len(items) // runs)]


def threshold_asked(value: float, systems: list[System], words: Wording) -> str:
    """A threshold that the user gave as a natural log, or as a plain score."""
    if any(each.has_llrs for each in systems):
        return f"{words.log} LR ≥ {words.in_base(value)}"
    return f"threshold {value:g}"


def is_at_a_prior(measurement: Measurement) -> bool:
    is_of_a_point = measurement.point is not None and not measurement.is_fixed
    return is_of_a_point or measurement.metric.key in PRIMARY


def label_of(
    result: Evaluation, measurement: Measurement, systems: list[System], words: Wording
) -> str:
    holder = holder_of(result, measurement)
    if isinstance(holder, FixedPoint):
        return f"{measurement.metric.label} at {held_in_base(holder, systems, words)}"
    return words.reworded(label(result, measurement))


def held_in_base(at: FixedPoint, systems: list[System], words: Wording) -> str:
    return threshold_asked(at.value, systems, words) if at.asked == "threshold" else held(at)


def cell_of(system: System, result: Evaluation, measurement: Measurement) -> Cell:
    """A figure of the system, or of one of its groups."""
    metric = measurement.metric
    text = figure(metric, value_of(result, measurement))
    if metric.is_actual and system.is_raw:
        return Cell(text, "†")
    ends = holder_of(result, measurement).intervals.get(metric.key, ())
    interval = " to ".join(figure(metric, end) for end in ends).replace("\u202f% to", " to")
    return Cell(text, star(result, measurement), interval)


def with_footnotes(caption: str, rows: list[Row], notes: Sequence[str] = ()) -> Table:
    """With the footnotes that its marks call for, and each note once."""
    marks = {cell.mark for row in rows for cell in row if isinstance(cell, Cell)}
    footnotes = [note for mark, note in _FOOTNOTES.items() if mark in marks]
    return Table(caption, rows, [*dict.fromkeys(notes), *footnotes])


def count(number: int) -> Cell:
    return Cell(f"{number:,}")


def system_head(systems: list[System]) -> list[str]:
    return ["System"] if len(systems) > 1 else []


def system_name(system: System, systems: list[System]) -> list[str]:
    return [system.name] if len(systems) > 1 else []
