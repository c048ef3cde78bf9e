"""A results table: its columns, its figures as a person reads them, and its records in full."""

import math
from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

from fastpsr.display.evaluations import is_clear, replicates_in_words
from fastpsr.display.measurements import headlines, held, name, star
from fastpsr.display.parts import bounds_in_words, protocol_line, trials
from fastpsr.errors import InputError, listed
from fastpsr.evaluation.compare import Comparison, differences_at
from fastpsr.evaluation.results import Evaluation, FixedPoint, holder_of, measurements_of, value_of
from fastpsr.experiments.rows import Row
from fastpsr.roc.metrics import AT_EACH_FIXED, AT_EACH_POINT, METRICS, Measurement, Metric
from fastpsr.roc.thresholds import FEW_ERRORS

FEW, RAW, CLEAR = "*", "‡", "†"
MARKS = {
    FEW: f"Under {FEW_ERRORS} misses or false alarms.",
    CLEAR: "The paired interval excludes 0.",
    RAW: "The scores look uncalibrated.",
}


class Cell(NamedTuple):
    text: str = ""
    marks: str = ""
    is_best: bool = False


class Block(NamedTuple):
    """The columns of one test set or group, with a list of cells for each of a `Grid`'s lines."""

    title: str
    headings: list[str]
    cells: list[list[Cell]]


class Grid(NamedTuple):
    """The table as it is laid out in any format."""

    lines: list[tuple[str, bool]]  # a label, and whether it is a detail of the system above it
    blocks: list[Block]
    about: list[str]  # what was measured

    @property
    def notes(self) -> dict[str, str]:
        used = "".join(c.marks for block in self.blocks for line in block.cells for c in line)
        return {mark: note for mark, note in MARKS.items() if mark in used}


class _Entry(NamedTuple):
    """One system on one test set or group."""

    row: Row
    group: str | None
    result: Evaluation | None
    paired: Comparison | None

    @property
    def is_raw(self) -> bool:
        return any(each and each.looks_uncalibrated for each in (self.row.result, self.result))


def check_metrics(keys: Sequence[str]) -> None:
    known = [metric.key for metric in (*METRICS, *AT_EACH_POINT, *AT_EACH_FIXED)]
    if unknown := [key for key in keys if key not in known]:
        raise InputError(f"--metrics has {listed(unknown)}. Choose from {', '.join(known)}.")


def check_measured(keys: Sequence[str], result: Evaluation) -> None:
    taken = dict.fromkeys(each.metric.key for each in measurements_of(result))
    if absent := [key for key in keys if key not in taken]:
        raise InputError(
            f"--metrics has {listed(absent)}, for which these options give no figure. Add the "
            "--protocol, --prior, --at-fa, --at-miss or --threshold that gives it, or choose from "
            f"{', '.join(taken)}."
        )


def records(rows: Sequence[Row], keys: Sequence[str]) -> list[dict[str, Any]]:
    """One for each system, test set and group, at full precision. All have the same keys."""
    found = []
    has_groups = any(row.result.groups for row in rows)
    for row, group, result, paired in chain.from_iterable(map(_entries, rows)):
        record: dict[str, Any] = {"system": row.system}
        if row.set is not None:
            record["set"] = row.set
        if has_groups:
            record["group"] = group
        counted = row.result if group is None else row.result.groups[group]
        record |= {"n_tar": counted.n_tar, "n_non": counted.n_non}
        found.append(record | _figures(result, paired, keys) if result else record)
    names = dict.fromkeys(key for each in sorted(found, key=len, reverse=True) for key in each)
    return [{key: record.get(key) for key in names} for record in found]


def _figures(
    result: Evaluation, paired: Comparison | None, keys: Sequence[str]
) -> dict[str, float | None]:
    figures = dict[str, float | None]()
    for column, measurement in _columns(result, keys).items():
        key = measurement.metric.key
        figures[column] = value_of(result, measurement)
        if ends := holder_of(result, measurement).intervals.get(key):
            figures[f"{column}_low"], figures[f"{column}_high"] = ends
        if paired:
            gaps = differences_at(paired, measurement)
            figures[f"{column}_diff"] = gaps.differences[key]
            figures[f"{column}_diff_low"], figures[f"{column}_diff_high"] = gaps.intervals[key]
    return figures


def grid(rows: Sequence[Row], systems: Sequence[str], keys: Sequence[str], digits: int) -> Grid:
    """A system has a line of figures; after a bootstrap, also its intervals and its gaps."""
    bootstrap = rows[0].result.bootstrap
    baseline = next((row.system for row in rows if not row.paired), "")
    details = dict[str, list[str]]()
    for system in systems:
        details[system] = []
        if bootstrap:
            interval = f"{100 * bootstrap.confidence:g} % interval"
            gaps = [f"less {baseline}", "paired interval"] if system != baseline else []
            details[system] = [interval, *gaps]
    parts = dict[tuple[str | None, str | None], dict[str, _Entry]]()
    for row in rows:
        for entry in _entries(row):
            parts.setdefault((row.set, entry.group), {})[row.system] = entry
    about = _about(rows)
    blocks = []
    for (test_set, group), entries in parts.items():
        row = next(iter(entries.values())).row
        words = [test_set, "pooled" if group is None and row.result.groups else group]
        title = ", ".join(word for word in words if word is not None)
        if any(entry.result for entry in entries.values()):
            blocks.append(_block(title, entries, details, keys, digits))
        else:
            about.append(f"{title}: {row.result.groups[group or ''].status}")
    lines = []
    for system, labels in details.items():
        lines += [(system, False), *((label, True) for label in labels)]
    return Grid(lines, _merged(blocks), about)


def _merged(blocks: list[Block]) -> list[Block]:
    """Where all have one and the same column, its heading is said once, above their titles."""
    heading, *others = {heading for block in blocks for heading in block.headings}
    if others or len(blocks) == 1:
        return blocks
    lines = zip(*(block.cells for block in blocks), strict=True)
    cells = [list(chain.from_iterable(line)) for line in lines]
    return [Block(heading, [block.title for block in blocks], cells)]


def _entries(row: Row) -> list[_Entry]:
    groups = [
        _Entry(row, value, group.result, row.paired_groups.get(value))
        for value, group in row.result.groups.items()
    ]
    return [*groups, _Entry(row, None, row.result, row.paired)]


def _columns(result: Evaluation, keys: Sequence[str]) -> dict[str, Measurement]:
    """By names that hold their points, since a protocol's differ between groups."""
    every = measurements_of(result)
    chosen = [each for key in keys for each in every if each.metric.key == key]
    found = {}
    for measurement in chosen if keys else headlines(result):
        at, column = holder_of(result, measurement), measurement.metric.key
        if isinstance(at, FixedPoint):
            column += f"@{at.asked}={at.value:.12g}"
        elif not isinstance(at, Evaluation):
            column += f"@{at.prior:.12g}"
            if (at.cost_miss, at.cost_fa) != (1, 1):
                column += f":{at.cost_miss:.12g}:{at.cost_fa:.12g}"
        found[column] = measurement
    return found


def _heading(result: Evaluation, measurement: Measurement) -> str:
    metric, at = measurement.metric, holder_of(result, measurement)
    text = "EER" if metric.key == "eer" else name(result, measurement)
    if not isinstance(at, Evaluation | FixedPoint) and (at.cost_miss, at.cost_fa) != (1, 1):
        text = f"{metric.label}({at.prior:g}, {at.cost_miss:g}, {at.cost_fa:g})"
    if isinstance(at, FixedPoint):
        return f"{metric.label} (%) at {held(at)}"
    if metric.minimum_of:
        text = f"min {text}"
    return f"{text} (%)" if metric.is_rate else text


def _block(
    title: str,
    entries: dict[str, _Entry],
    details: dict[str, list[str]],
    keys: Sequence[str],
    digits: int,
) -> Block:
    headings = dict[str, str]()
    own = dict[str, dict[str, Measurement]]()
    for system, entry in entries.items():
        if entry.result:
            own[system] = _columns(entry.result, keys)
            headings |= {k: _heading(entry.result, each) for k, each in own[system].items()}
    columns = []
    for column in headings:
        having = {system: each[column] for system, each in own.items() if column in each}
        cells = {system: _cells(entries[system], m, digits) for system, m in having.items()}
        if len(having) > 1:
            _mark_best(list(cells.values()), next(iter(having.values())).metric)
        columns.append(
            [
                cell
                for system, labels in details.items()
                for cell in [*cells.get(system, [Cell("-")]), *[Cell()] * 3][: 1 + len(labels)]
            ]
        )
    return Block(title, [*headings.values()], [list(line) for line in zip(*columns, strict=True)])


def _cells(entry: _Entry, measurement: Measurement, digits: int) -> list[Cell]:
    """A figure, and as far as there are any: its interval, its gap, and the interval of that."""
    result, metric = entry.result, measurement.metric
    assert result

    def interval(ends: tuple[float, float], sign: str = "") -> Cell:
        return Cell(f"[{', '.join(_figure(metric, end, digits, sign) for end in ends)}]")

    is_void = metric.is_actual and entry.is_raw
    marks = RAW if is_void else star(result, measurement)
    cells = [Cell(_figure(metric, value_of(result, measurement), digits), marks)]
    if ends := holder_of(result, measurement).intervals.get(metric.key):
        cells.append(interval(ends))
    if entry.paired:
        gaps = differences_at(entry.paired, measurement)
        gap = gaps.differences[metric.key]
        mark = CLEAR if is_clear(entry.paired, measurement) and not is_void else ""
        cells.append(Cell("-" if gap is None else _figure(metric, gap, digits, "+"), mark))
        cells.append(interval(gaps.intervals[metric.key], "+"))
    return cells


def _mark_best(systems: list[list[Cell]], metric: Metric) -> None:
    """Figures that are printed alike tie."""
    rivals = [cells for cells in systems if cells[0].marks != RAW]
    values = [float(cells[0].text) for cells in rivals]
    best = (max if metric.higher_is_better else min)(values, default=math.inf)
    for cells, value in zip(rivals, values, strict=True):
        cells[0] = cells[0]._replace(is_best=value == best and math.isfinite(best))


def _figure(metric: Metric, value: float, digits: int, sign: str = "") -> str:
    """A rate in per cent has two places fewer. A small figure keeps two digits of its own."""
    if metric.is_rate:
        value, digits = 100 * value, max(digits - 2, 0)
    if 0 < abs(value) < 10.0**-digits:
        return f"{value:{sign}.2g}"
    return f"{value:{sign}.{digits}f}" if abs(value) < 1e6 else f"{value:{sign}.2e}"


def _about(rows: Sequence[Row]) -> list[str]:
    lines = []
    for row in rows:
        result = row.result
        own = [trials(result), *protocol_line(result.protocol)]
        if result.elub:
            own.append(f"{row.system} is clipped to the ELUB: {bounds_in_words(result.elub)}")
        if result.bootstrap:
            own.append(f"Intervals from {replicates_in_words(result.bootstrap)}")
        lines += [line if row.set is None else f"{row.set}: {line}" for line in own]
    return list(dict.fromkeys(lines))
