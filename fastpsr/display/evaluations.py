"""An evaluation, and a comparison of two. Their rows follow from the table of metrics."""

from collections.abc import Sequence

from fastpsr.display.groups import groups
from fastpsr.display.measurements import (
    each_once,
    formatted,
    has_one_point,
    has_own_rule,
    held,
    label,
    name,
    primary_priors,
    shown,
    signed,
    star,
)
from fastpsr.display.parts import (
    FEW,
    Part,
    TextTable,
    bounds_in_words,
    cost,
    percent,
    protocol_line,
    starred,
    trials,
)
from fastpsr.errors import counted
from fastpsr.evaluation.compare import Comparison, differences_at
from fastpsr.evaluation.results import Bootstrap, Evaluation, holder_of, value_of
from fastpsr.roc.metrics import Measurement
from fastpsr.trials.rosters import FROM_IDS


def evaluation(result: Evaluation) -> list[Part]:
    lines: list[Part] = [f"Evaluated {trials(result)}", *protocol_line(result.protocol)]
    if result.elub:
        bounds = bounds_in_words(result.elub)
        lines.append(f"Clipped {counted(result.n_clipped, 'LLR')} to the ELUB: {bounds}")
        lines.append("Every figure is of the clipped LLRs, the minima and the AUC too.")
    lines += _metrics(result)
    if result.operating_points:
        lines += _operating_points(result)
    if result.fixed_points:
        lines += _fixed_points(result)
    if result.bootstrap:
        lines += _intervals(result, result.bootstrap)
    if result.groups:
        lines += groups(result)
    if FEW in lines:  # the tables share one footnote, at the end
        lines = [*(line for line in lines if line != FEW), FEW]
    return lines


def comparison(result: Comparison, names: Sequence[str]) -> list[Part]:
    first, second = result.first, result.second
    rows = [["", "first", "second", "difference", *_interval_heads(result.bootstrap), ""]]
    are_raw = first.looks_uncalibrated or second.looks_uncalibrated
    for measurement in each_once(first):
        metric = measurement.metric
        gap = differences_at(result, measurement)
        low, high = gap.intervals[metric.key]
        verdict = star(first, measurement) or star(second, measurement)
        if is_clear(result, measurement):
            verdict = f"{'second' if (low > 0) == metric.higher_is_better else 'first'} is better"
        values = [formatted(metric, value_of(each, measurement)) for each in (first, second)]
        gaps = [signed(metric, x) for x in (gap.differences[metric.key], low, high)]
        rows.append([label(first, measurement), *values, *gaps, verdict])
    withheld = ["Uncalibrated scores get no verdict on an actual cost."] if are_raw else []
    return [
        f"Compared {names[0]} (first) and {names[1]} (second) on {trials(first)}",
        *protocol_line(first.protocol),
        *(
            f"Clipped the {place} to the ELUB: {bounds_in_words(side.elub)}"
            for place, side in (("first", first), ("second", second))
            if side.elub
        ),
        *starred(rows),
        *withheld,
        f"The intervals are paired, from {replicates_in_words(result.bootstrap)}.",
    ]


def is_clear(result: Comparison, measurement: Measurement) -> bool:
    """Whether a paired interval excludes 0, on a figure that can be trusted on both sides."""
    metric, sides = measurement.metric, (result.first, result.second)
    low, high = differences_at(result, measurement).intervals[metric.key]
    is_void = metric.is_actual and any(side.looks_uncalibrated for side in sides)
    has_few = any(star(side, measurement) for side in sides)
    return (low > 0 or high < 0) and not (is_void or has_few)


def _metrics(result: Evaluation) -> list[Part]:
    """The costs that have a minimum, each beside it, and then the other metrics."""
    values = result.metrics
    whole = [each for each in shown(result) if each.point is None]
    minima = {m.minimum_of: formatted(m, values[m.key]) for m, _ in whole if m.minimum_of}
    pairs = [["", "actual", "minimum"]]
    others = []
    for measurement in whole:
        metric, text = measurement.metric, name(result, measurement)
        value = formatted(metric, values[metric.key])
        if metric.key == "c_primary":
            priors = primary_priors(result)
            text = f"DCF({priors})" if has_one_point(result) else f"{text} ({priors})"
        if metric.key == "mean_dcf":
            own = result.operating_points
            if result.protocol:  # whose points come first
                own = own[len(result.primary_priors) :]
            text += f" ({', '.join(f'{at.prior:g}' for at in own)})"
        if metric.key == "auc" and result.auc_bound > 0:
            value += f" ± {result.auc_bound:.1e}"
        if metric.key in minima:
            pairs.append([text, value, minima[metric.key]])
        elif not metric.minimum_of:
            others.append([text, value])
        elif metric.minimum_of not in values:
            pairs.append([text, "", value])
        if metric.key == "eer_interpolated":
            others.append(
                ["  its threshold", _threshold(result.eer_threshold, result.raw_eer_threshold)]
            )
    if has_own_rule(result):
        losses = result.decomposition
        text = f"Rule {losses.rule}, tau {losses.tau:g}"
        pairs.append([text, f"{losses.value:.6g}", f"{losses.discrimination:.6g}"])
        pairs.append(["  calibration loss", f"{losses.calibration:.6g}"])
    return ["", TextTable(pairs), "", TextTable(others, left=2, header=False)]


def _operating_points(result: Evaluation) -> list[Part]:
    has_raw = result.raw_eer_threshold is not None
    heads = ["threshold", "as a score"] if has_raw else ["threshold"]
    rows = [["", "prior", "Cmiss", "Cfa", *heads, "DCF", "misses", "false alarms", ""]]
    for at in result.operating_points:
        given = f"{at.prior:g}", f"{at.cost_miss:g}", f"{at.cost_fa:g}"
        actual = at.act_dcf, at.misses, at.false_alarms, at.few_errors
        least = at.min_dcf, at.min_misses, at.min_false_alarms, at.min_few_errors
        for word, threshold, raw, (dcf, misses, alarms, few) in (
            ("actual", at.threshold, at.raw_threshold, actual),
            ("minimum", at.min_threshold, at.raw_min_threshold, least),
        ):
            places = [f"{threshold:.5g}"]
            if has_raw:
                places.append(_raw(raw, 5))
            found = cost(dcf, 7), f"{misses:,}", f"{alarms:,}"
            rows.append([word, *given, *places, *found, "*" if few else ""])
    return starred(rows)


def _fixed_points(result: Evaluation) -> list[Part]:
    """Their thresholds are printed whole, since they are meant to be used again."""
    has_raw = result.raw_eer_threshold is not None
    heads = ["threshold", "as a score"] if has_raw else ["threshold"]
    rows = [["at", *heads, "Pmiss", "Pfa", "HTER", "misses", "false alarms", ""]]
    for at in result.fixed_points:
        if at.lowest_rate:
            rows.append([held(at), *["-"] * (len(rows[0]) - 2), ""])
            continue
        places = [repr(at.threshold)]
        if has_raw:
            places.append(_raw(at.raw_threshold))
        rates = map(percent, (at.p_miss, at.p_fa, at.hter))
        counts = f"{at.misses:,}", f"{at.false_alarms:,}"
        rows.append([held(at), *places, *rates, *counts, "*" if at.few_errors else ""])
    return starred(rows)


def _threshold(llr: float, raw: float | None) -> str:
    return f"{llr:.6g}" if raw is None else f"{llr:.6g}, or {raw:.6g} as a score"


def _raw(score: float | None, digits: int | None = None) -> str:
    if score is None:
        return "-"
    return f"{score:.{digits}g}" if digits else repr(score)


def _intervals(result: Evaluation, bootstrap: Bootstrap) -> list[Part]:
    rows = [["", "value", *_interval_heads(bootstrap), ""]]
    for measurement in each_once(result):
        ends = holder_of(result, measurement).intervals[measurement.metric.key]
        values = [formatted(measurement.metric, x) for x in (value_of(result, measurement), *ends)]
        rows.append([label(result, measurement), *values, star(result, measurement)])
    return [*starred(rows), f"The intervals are from {replicates_in_words(bootstrap)}."]


def _interval_heads(bootstrap: Bootstrap) -> list[str]:
    return [f"{100 * bootstrap.confidence:g} % from", "to"]


def replicates_in_words(bootstrap: Bootstrap) -> str:
    drawn = f"{bootstrap.n_speakers:,} speakers" if bootstrap.n_speakers else "trials, not speakers"
    if bootstrap.speakers_from == "ids":
        drawn += f", {FROM_IDS}"
    return f"{bootstrap.replicates:,} replicates of {drawn} (seed {bootstrap.seed})"
