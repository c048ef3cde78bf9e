"""A results table as a person reads it: its lines, its panels of columns, and its notes."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from fastpsr.display.entries import Ends, Heading, SystemResult, Value, entries_in
from fastpsr.display.evaluations import replicates_in_words
from fastpsr.display.marks import CLEAR_MARK, FEW_MARK, RAW_MARK, group_title
from fastpsr.display.measurements import NO_T_DCF, lacks_t_dcf, primary_priors, unweighted
from fastpsr.display.parts import bounds_in_words, protocol_line, trials
from fastpsr.evaluation.results import Evaluation
from fastpsr.experiments.rows import TabulationRow
from fastpsr.roc.thresholds import FEW_ERRORS

_NOTES = {
    FEW_MARK: f"Under {FEW_ERRORS} misses or false alarms.",
    CLEAR_MARK: "The paired interval excludes 0.",
    RAW_MARK: "The scores look uncalibrated.",
}


class Printed(NamedTuple):
    """A figure or an interval."""

    text: str = ""
    marks: str = ""
    is_best: bool = False


class Panel(NamedTuple):
    """The columns of one test set or group, with a list of cells for each of the table's lines."""

    title: str
    headings: list[str]
    cells: list[list[Printed]]


class PrintedTable(NamedTuple):
    """The table as it is laid out in any format."""

    lines: list[tuple[str, bool]]  # a label, and whether it is a detail of the system above it
    panels: list[Panel]
    about: list[str]  # what was measured

    @property
    def notes(self) -> dict[str, str]:
        used = "".join(c.marks for panel in self.panels for line in panel.cells for c in line)
        return {mark: note for mark, note in _NOTES.items() if mark in used}


def laid_out(
    rows: Sequence[TabulationRow],
    systems: Sequence[str],
    baseline: str | None,
    keys: Sequence[str],
    digits: int,
) -> PrintedTable:
    """A system has a line of figures; after a bootstrap, also its intervals and any gaps."""
    details: dict[str, list[str]] = {system: [] for system in systems}
    if bootstrap := rows[0].result.bootstrap:
        for system, labels in details.items():
            labels.append(f"{100 * bootstrap.confidence:g} % interval")
            if baseline not in (None, system):
                labels += [f"less {baseline}", "paired interval"]
    parts = dict[tuple[str | None, str | None], dict[str, SystemResult]]()
    for row in rows:
        for entry in entries_in(row):
            parts.setdefault((row.set, entry.group), {})[row.system] = entry
    panels = []
    for (test_set, group), entries in parts.items():
        titles = [] if test_set is None else [test_set]
        if any(entry.row.result.groups for entry in entries.values()):
            titles.append(group_title(group))
        panels.append(_panel(", ".join(titles), entries, details, keys, digits))
    lines = []
    for system, labels in details.items():
        lines += [(system, False), *((label, True) for label in labels)]
    return PrintedTable(lines, _merged(panels), _about(rows))


def _merged(panels: list[Panel]) -> list[Panel]:
    """Where all have one and the same column, its heading is said once, above their titles."""
    headings = panels[0].headings
    if len(panels) == 1 or len(headings) != 1 or any(p.headings != headings for p in panels):
        return panels
    lines = zip(*(panel.cells for panel in panels), strict=True)
    cells = [list(chain.from_iterable(line)) for line in lines]
    return [Panel(headings[0], [panel.title for panel in panels], cells)]


def _panel(
    title: str,
    entries: Mapping[str, SystemResult],
    details: Mapping[str, list[str]],
    keys: Sequence[str],
    digits: int,
) -> Panel:
    values = {system: entry.values(keys) for system, entry in entries.items()}
    headings = dict.fromkeys(chain.from_iterable(values.values()))
    columns = []
    for head in headings:
        having = {system: value for system, own in values.items() if (value := own.get(head))}
        cells = {system: _cells(head, value, digits) for system, value in having.items()}
        if len(cells) > 1:
            _mark_best(list(cells.values()), head)
        column = []
        for system, labels in details.items():
            own = cells.get(system, [Printed("-")])
            column += own + [Printed()] * (1 + len(labels) - len(own))
        columns.append(column)
    lines = [list(line) for line in zip(*columns, strict=True)]
    return Panel(title, [head.text for head in headings], lines)


def _cells(head: Heading, value: Value, digits: int) -> list[Printed]:
    """A figure, and as far as there are any: its interval, its gap, and the interval of that."""

    def figure(number: float, sign: str = "") -> str:
        return _figure(number, head.is_rate, digits, sign)

    def interval(ends: Ends, sign: str = "") -> Printed:
        return Printed(f"[{figure(ends[0], sign)}, {figure(ends[1], sign)}]")

    few = FEW_MARK if value.has_few_errors else ""
    cells = [Printed(figure(value.number), RAW_MARK if value.is_void else few)]
    if value.interval:
        cells.append(interval(value.interval))
    if value.gap_interval:
        gap = "-" if value.gap is None else figure(value.gap, "+")
        cells.append(Printed(gap, CLEAR_MARK if value.is_clear else ""))
        cells.append(interval(value.gap_interval, "+"))
    return cells


def _mark_best(systems: list[list[Printed]], head: Heading) -> None:
    """Figures that are printed alike tie."""
    rivals = [cells for cells in systems if cells[0].marks != RAW_MARK]
    if not (head.best and rivals):
        return
    values = [float(cells[0].text) for cells in rivals]
    best = head.best(values)
    for cells, value in zip(rivals, values, strict=True):
        cells[0] = cells[0]._replace(is_best=value == best and math.isfinite(best))


def _figure(value: float, is_rate: bool, digits: int, sign: str) -> str:
    """A rate in per cent has two places fewer. A small figure keeps two digits of its own."""
    if is_rate:
        value, digits = 100 * value, max(digits - 2, 0)
    if 0 < abs(value) < 10.0**-digits:
        return f"{value:{sign}.2g}"
    return f"{value:{sign}.{digits}f}" if abs(value) < 1e6 else f"{value:{sign}.2e}"


def _about(rows: Sequence[TabulationRow]) -> list[str]:
    """Each statement once, with its test set and its systems unless it is of them all."""
    having = dict[str, list[TabulationRow]]()
    for row in rows:
        for line in dict.fromkeys(_statements(row.result)):
            having.setdefault(line, []).append(row)
    lines = []
    for line, own in having.items():
        if len(own) == len(rows):
            lines.append(line)
            continue
        for test_set in dict.fromkeys(row.set for row in own):
            whose = [row.system for row in own if row.set == test_set]
            if len(whose) == sum(row.set == test_set for row in rows):
                whose = []
            place = [", ".join(whose), test_set]
            lines.append(f"{' on '.join(filter(None, place))}: {line}")
    return lines


def _statements(whole: Evaluation) -> Iterator[str]:
    yield trials(whole)
    yield from protocol_line(whole.protocol)
    if lacks_t_dcf(whole):
        yield f"There is {NO_T_DCF}"
    if labels := unweighted(whole):
        yield f"The protocol's weights apply to every figure but {', '.join(labels)}"
    if whole.elub:
        yield f"Clipped to the ELUB: {bounds_in_words(whole.elub)}"
    if whole.bootstrap:
        yield f"Intervals from {replicates_in_words(whole.bootstrap)}"
    if whole.groups and any(at.asked != "threshold" for at in whole.fixed_points):
        yield 'At a fixed rate each group has its own threshold; at a "pooled" one all share one'
    for value, group in whole.groups.items():
        for note in _group_notes(group.result, whole) if group.result else [group.status]:
            yield f"{group_title(value)}: {note}"


def _group_notes(own: Evaluation, whole: Evaluation) -> Iterator[str]:
    if lacks_t_dcf(own):
        yield NO_T_DCF
    if own.primary_priors != whole.primary_priors and (lacks_t_dcf(own) or not whole.tandem):
        yield f"its Cprimary is at {primary_priors(own)}"
    if whole.bootstrap and not own.intervals:
        yield "too few speakers for intervals"
