"""The table of an evaluation's groups."""

from fastpsr.display.marks import FEW_MARK, group_title
from fastpsr.display.measurements import formatted, headlines, held, primary_priors, star, title
from fastpsr.display.parts import FEW, Part, TextTable, percent, starred
from fastpsr.errors import listed
from fastpsr.evaluation.results import Evaluation, Group, holder_of, is_measured, value_of
from fastpsr.roc.metrics import Measurement


def groups(result: Evaluation) -> list[Part]:
    """The fixed points have tables of their own, so that none is too wide."""
    parts = _table(result, [each for each in headlines(result) if not each.is_fixed])
    if fixed := [each for each in headlines(result) if each.is_fixed]:
        notes = parts[2:]  # which follow a blank line and the table, and are not said twice
        parts += [part for part in _table(result, fixed) if part not in notes]
    for number in range(len(result.fixed_points)):
        parts += _at_pooled_threshold(result, number)
    return parts


def _table(result: Evaluation, columns: list[Measurement]) -> list[Part]:
    rows = [
        [",".join(result.by), "targets", "non-targets", *(title(result, each) for each in columns)]
    ]
    notes = []
    without_intervals = []
    pooled = Group(result.n_tar, result.n_non, "ok", result)
    for value, group in [*result.groups.items(), (None, pooled)]:
        own, heading = group.result, group_title(value)
        counts = f"{group.n_tar:,}", f"{group.n_non:,}"
        if not own:
            rows.append([heading, *counts, *["-"] * len(columns)])
            notes.append(f"{heading}: {group.status}")
            continue
        if own.primary_priors != result.primary_priors and not result.tandem:
            notes.append(f"{heading}: its Cprimary is at {primary_priors(own)}")
        places = [same_in(own, result, measurement) for measurement in columns]
        rows.append([heading, *counts, *(_cell(own, place) for place in places)])
        if own.intervals:
            for end, word in enumerate(("  from", "  to")):
                rows.append([word, "", "", *(_cell(own, place, end) for place in places)])
        elif result.bootstrap and value is not None:
            without_intervals.append(value)
    if without_intervals:
        notes.append(f"Too few speakers for intervals: {listed(without_intervals)}")
    if any(cell.endswith(FEW_MARK) for row in rows[1:] for cell in row[3:]):
        notes.append(FEW)
    return ["", TextTable(rows), *notes]


def _at_pooled_threshold(result: Evaluation, number: int) -> list[Part]:
    """One threshold for everybody, as a deployed system has."""
    whole = result.fixed_points[number]
    if whole.asked == "threshold" or whole.lowest_rate:  # the table above has all there is
        return []
    rows = [[",".join(result.by), "Pmiss", "Pfa", "misses", "false alarms", ""]]
    results = {value: group.result for value, group in result.groups.items() if group.result}
    points = [(value, own.at_pooled_thresholds[number]) for value, own in results.items()]
    for value, at in [*points, (None, whole)]:
        errors = percent(at.p_miss), percent(at.p_fa), f"{at.misses:,}", f"{at.false_alarms:,}"
        rows.append([group_title(value), *errors, FEW_MARK if at.few_errors else ""])
    heading = f"At the pooled threshold for {held(whole)}, which is {whole.threshold:.8g}:"
    return ["", heading, *starred(rows)[1:]]


def same_in(group: Evaluation, whole: Evaluation, measurement: Measurement) -> Measurement:
    """A group may have other points of a protocol, and the user's own come after those."""
    if measurement.point is None or measurement.is_fixed:
        return measurement
    shift = len(group.operating_points) - len(whole.operating_points)
    return measurement._replace(point=measurement.point + shift)


def _cell(result: Evaluation, measurement: Measurement, end: int | None = None) -> str:
    """A figure with any star, or one end of its interval."""
    if not is_measured(result, measurement):
        return "- "
    metric = measurement.metric
    value, mark = value_of(result, measurement), star(result, measurement)
    if end is not None:
        value, mark = holder_of(result, measurement).intervals[metric.key][end], ""
    if metric.few_errors:  # so that the digits line up, with a star or without
        mark = mark.ljust(1)
    return formatted(metric, value, 4) + mark
