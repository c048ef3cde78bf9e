"""An evaluation, and a comparison of two. Their rows follow from the table of metrics."""

from collections.abc import Sequence

from fastpsr.display.parts import (
    FEW,
    Part,
    TextTable,
    bounds_in_words,
    cost,
    percent,
    protocol_line,
    trials,
)
from fastpsr.errors import counted, listed
from fastpsr.evaluation.compare import Comparison
from fastpsr.evaluation.protocols import DEFAULT_PRIORS
from fastpsr.evaluation.results import Bootstrap, Evaluation, Group, holder_of, value_of
from fastpsr.roc.metrics import AT_EACH_POINT, METRICS, Measurement, Metric, measurements

_IN_GROUPS = {
    "eer": "EER, hull",
    "eer_interpolated": "interpolated",
    "cllr": "Cllr",
    "min_cllr": "min",
}


def evaluation(result: Evaluation) -> list[Part]:
    lines: list[Part] = [f"Evaluated {trials(result)}", *protocol_line(result.protocol)]
    if result.elub:
        bounds = bounds_in_words(result.elub)
        lines.append(f"Clipped {counted(result.n_clipped, 'LLR')} to the ELUB: {bounds}")
        lines.append("Every figure is of the clipped LLRs, the minima and the AUC too.")
    lines += _metrics(result)
    if result.operating_points:
        lines += _operating_points(result)
    if result.bootstrap:
        lines += _intervals(result, result.bootstrap)
    if result.groups:
        lines += _groups(result)
    return lines


def comparison(result: Comparison, names: Sequence[str]) -> list[Part]:
    first, second = result.first, result.second
    rows = [["", "first", "second", "difference", *_interval_heads(result.bootstrap), ""]]
    are_raw = first.looks_uncalibrated or second.looks_uncalibrated
    for measurement in measurements(len(first.operating_points)):
        metric = measurement.metric
        gap = result if measurement.point is None else result.operating_points[measurement.point]
        low, high = gap.intervals[metric.key]
        verdict = _star(first, measurement) or _star(second, measurement)
        if not verdict and (low > 0 or high < 0) and not (metric.is_actual and are_raw):
            verdict = f"{'second' if (low > 0) == metric.higher_is_better else 'first'} is better"
        values = [_formatted(metric, value_of(each, measurement)) for each in (first, second)]
        gaps = [_signed(metric, x) for x in (gap.differences[metric.key], low, high)]
        rows.append([_label(first, measurement), *values, *gaps, verdict])
    withheld = ["Uncalibrated scores get no verdict on an actual cost."] if are_raw else []
    return [
        f"Compared {names[0]} (first) and {names[1]} (second) on {trials(first)}",
        *protocol_line(first.protocol),
        *_starred(rows),
        *withheld,
        f"The intervals are paired, from {_replicates(result.bootstrap)}.",
    ]


def _metrics(result: Evaluation) -> list[Part]:
    """The costs that have a minimum, each beside it, and then the other metrics."""
    values = result.metrics
    minima = {metric.minimum_of: values[metric.key] for metric in METRICS if metric.minimum_of}
    pairs = [["", "actual", "minimum"]]
    others = []
    for metric in METRICS:
        label = metric.label
        value = _formatted(metric, values[metric.key])
        if metric.key == "c_primary":
            label += f" ({_priors(result)})"
        if metric.key == "auc" and result.auc_bound > 0:
            value += f" ± {result.auc_bound:.1e}"
        if metric.key in minima:
            pairs.append([label, value, _formatted(metric, minima[metric.key])])
        elif not metric.minimum_of:
            others.append([label, value])
    losses = result.decomposition
    if (losses.rule, losses.tau) != ("log", 0):
        name = f"Rule {losses.rule}, tau {losses.tau:g}"
        pairs.append([name, f"{losses.value:.6g}", f"{losses.discrimination:.6g}"])
        pairs.append(["  calibration loss", f"{losses.calibration:.6g}"])
    return ["", TextTable(pairs), "", TextTable(others, left=2, header=False)]


def _operating_points(result: Evaluation) -> list[Part]:
    rows = [["", "prior", "Cmiss", "Cfa", "threshold", "DCF", "misses", "false alarms", ""]]
    for at in result.operating_points:
        given = f"{at.prior:g}", f"{at.cost_miss:g}", f"{at.cost_fa:g}"
        actual = at.threshold, at.act_dcf, at.misses, at.false_alarms, at.few_errors
        least = at.min_threshold, at.min_dcf, at.min_misses, at.min_false_alarms, at.min_few_errors
        for name, (threshold, dcf, misses, alarms, few) in (("actual", actual), ("minimum", least)):
            found = f"{threshold:.5g}", cost(dcf, 7), f"{misses:,}", f"{alarms:,}"
            rows.append([name, *given, *found, "*" if few else ""])
    return _starred(rows)


def _intervals(result: Evaluation, bootstrap: Bootstrap) -> list[Part]:
    rows = [["", "value", *_interval_heads(bootstrap), ""]]
    for measurement in measurements(len(result.operating_points)):
        ends = holder_of(result, measurement).intervals[measurement.metric.key]
        values = [_formatted(measurement.metric, x) for x in (value_of(result, measurement), *ends)]
        rows.append([_label(result, measurement), *values, _star(result, measurement)])
    return [*_starred(rows), f"The intervals are from {_replicates(bootstrap)}."]


def _groups(result: Evaluation) -> list[Part]:
    columns = _group_columns(result)
    rows = [[",".join(result.by), "targets", "non-targets", *(title for title, _ in columns)]]
    notes = []
    without_intervals = []
    pooled = Group(result.n_tar, result.n_non, "ok", result)
    for value, group in [*result.groups.items(), ("(pooled)", pooled)]:
        own = group.result
        counts = f"{group.n_tar:,}", f"{group.n_non:,}"
        if not own:
            rows.append([value, *counts, *["-"] * len(columns)])
            notes.append(f"{value}: {group.status}")
            continue
        if own.primary_priors != result.primary_priors:
            notes.append(f"{value}: its Cprimary is at {_priors(own)}")
        places = [_same_in(own, result, measurement) for _, measurement in columns]
        rows.append([value, *counts, *(_cell(own, place) for place in places)])
        if own.intervals:
            for end, word in enumerate(("  from", "  to")):
                rows.append([word, "", "", *(_cell(own, place, end) for place in places)])
        elif result.bootstrap:
            without_intervals.append(value)
    if without_intervals:
        notes.append(f"Too few speakers for intervals: {listed(without_intervals)}")
    if any(cell.endswith("*") for row in rows[1:] for cell in row[3:]):
        notes.insert(0, FEW)
    return ["", TextTable(rows), *notes]


def _group_columns(result: Evaluation) -> list[tuple[str, Measurement]]:
    """The costs that were asked for: a protocol's and the user's own, or else Cprimary."""
    metrics = {metric.key: metric for metric in METRICS}
    titles = dict(_IN_GROUPS)
    points = list(enumerate(result.operating_points))
    asked = [(at.prior, at.cost_miss, at.cost_fa) for _, at in points]
    is_default = asked == [(prior, 1, 1) for prior in DEFAULT_PRIORS]
    if len(result.primary_priors) > 1 if result.protocol else is_default or not points:
        titles |= {"c_primary": "Cprimary", "min_c_primary": "min"}
        points = points[len(result.primary_priors) :] if result.protocol else []
    columns = [(title, Measurement(metrics[key])) for key, title in titles.items()]
    actual, least = AT_EACH_POINT
    for i, at in points:
        columns += [(f"DCF({at.prior:g})", Measurement(actual, i)), ("min", Measurement(least, i))]
    return columns


def _same_in(group: Evaluation, whole: Evaluation, measurement: Measurement) -> Measurement:
    """A group may have other points of a protocol, and the user's own come after those."""
    if measurement.point is None:
        return measurement
    shift = len(group.operating_points) - len(whole.operating_points)
    return measurement._replace(point=measurement.point + shift)


def _cell(result: Evaluation, measurement: Measurement, end: int | None = None) -> str:
    """A figure with any star, or one end of its interval."""
    metric, value = measurement.metric, value_of(result, measurement)
    if end is not None:
        value = holder_of(result, measurement).intervals[metric.key][end]
    text = percent(value) if metric.is_rate else cost(value, 4)
    if metric.few_errors:
        text += (_star(result, measurement) if end is None else "") or " "
    return text


def _priors(result: Evaluation) -> str:
    return ", ".join(f"{prior:g}" for prior in result.primary_priors)


def _label(result: Evaluation, measurement: Measurement) -> str:
    label = measurement.metric.label
    if measurement.point is not None:
        label += f"({result.operating_points[measurement.point].prior:g})"
    return f"{label}, minimum" if measurement.metric.minimum_of else label


def _formatted(metric: Metric, value: float) -> str:
    return percent(value) if metric.is_rate else cost(value)


def _signed(metric: Metric, value: float | None) -> str:
    if value is None:
        return "-"
    return ("-" if value < 0 else "+") + _formatted(metric, abs(value))


def _star(result: Evaluation, measurement: Measurement) -> str:
    """An interval cannot show errors that did not occur."""
    flag = measurement.metric.few_errors
    return "*" if flag and getattr(holder_of(result, measurement), flag) else ""


def _starred(rows: list[list[str]]) -> list[Part]:
    """A table whose last column may have stars, with what they mean."""
    note = [FEW] if any(row[-1] == "*" for row in rows) else []
    return ["", TextTable(rows), *note]


def _interval_heads(bootstrap: Bootstrap) -> list[str]:
    return [f"{100 * bootstrap.confidence:g} % from", "to"]


def _replicates(bootstrap: Bootstrap) -> str:
    drawn = f"{bootstrap.n_speakers:,} speakers" if bootstrap.n_speakers else "trials, not speakers"
    return f"{bootstrap.replicates:,} replicates of {drawn} (seed {bootstrap.seed})"
