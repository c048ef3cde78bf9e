"""How one figure of an evaluation is named and written, and which of them a table shows."""

from collections.abc import Iterable

from fastpsr.display.marks import FEW_MARK
from fastpsr.display.parts import cost, percent
from fastpsr.evaluation.results import (
    Evaluation,
    FixedPoint,
    OperatingPoint,
    holder_of,
    is_measured,
    measurements_of,
)
from fastpsr.protocols.points import DEFAULT_PRIORS
from fastpsr.roc.metrics import Measurement, Metric

PRIMARY = ("c_primary", "min_c_primary")
_SHORT = {"eer": "EER, hull", "eer_interpolated": "interpolated", "asvspoof_eer": "ASVspoof's"}
NO_T_DCF = "no t-DCF, as the speaker system accepts none of the spoofs"


def shown(result: Evaluation) -> list[Measurement]:
    """All its figures, but for a Cprimary in whose place the user has asked for another cost."""
    found = measurements_of(result)
    has_own_mean = result.mean_dcf is not None and not result.protocol
    if has_own_mean or result.min_a_dcf is not None or has_derived_point(result):
        return [each for each in found if each.metric.key not in PRIMARY]
    return found


def has_derived_point(result: Evaluation) -> bool:
    """Whether its t-DCF rests on ASV scores, whose operating point is nobody's choice."""
    return result.tandem is not None and result.tandem.threshold is not None


def has_own_rule(result: Evaluation) -> bool:
    """Whether its decomposition is of something other than Cllr."""
    return (result.decomposition.rule, result.decomposition.tau) != ("log", 0)


def has_one_point(result: Evaluation) -> bool:
    """Such a protocol's Cprimary is just the DCF there, as its own scorer calls it."""
    return bool(result.protocol) and len(result.primary_priors) == 1


def each_once(result: Evaluation) -> list[Measurement]:
    """Those that are `shown`, but for a Cprimary that repeats its DCF, and any with no figure."""
    repeated = PRIMARY if has_one_point(result) else ()
    return [
        each
        for each in shown(result)
        if each.metric.key not in repeated and is_measured(result, each)
    ]


def lacks_t_dcf(result: Evaluation) -> bool:
    return result.tandem is not None and result.min_t_dcf is None


def headlines(result: Evaluation) -> list[Measurement]:
    """For a row of a table: the EERs, Cllr, and the costs and fixed points asked for."""
    asked = [(at.prior, at.cost_miss, at.cost_fa) for at in result.operating_points]
    is_default = not result.protocol and asked in ([], [(p, 1, 1) for p in DEFAULT_PRIORS])
    keys = {each.metric.key for each in shown(result)}
    covered = 0  # how many of the first points get no column, as Cprimary or the like stands in
    if is_default:
        covered = len(asked)
    elif result.protocol and not (has_one_point(result) and "c_primary" in keys):
        covered = len(result.primary_priors)

    def is_headline(measurement: Measurement) -> bool:
        key = measurement.metric.key
        if measurement.point is not None:
            return measurement.is_fixed or measurement.point >= covered
        if key in PRIMARY:
            return bool(covered) or is_default
        if key in _SHORT and result.sasv_eer is not None:
            return False
        return key != "auc" and not key.startswith("misleading")

    return eers_first(filter(is_headline, shown(result)))


def eers_first(found: Iterable[Measurement]) -> list[Measurement]:
    return sorted(found, key=lambda each: "eer" not in each.metric.key)


def label(result: Evaluation, measurement: Measurement) -> str:
    """The figure's whole name."""
    text = name(result, measurement)
    return f"{text}, minimum" if measurement.metric.minimum_of else text


def title(result: Evaluation, measurement: Measurement) -> str:
    """A short one, for a column among the `headlines`, where a minimum follows its actual cost."""
    metric = measurement.metric
    if metric.minimum_of:
        return "min" if metric.key != "min_t_dcf" else f"min {name(result, measurement)}"
    return _SHORT.get(metric.key) or name(result, measurement)


def name(result: Evaluation, measurement: Measurement) -> str:
    """That which a cost shares with its minimum."""
    metric, holder = measurement.metric, holder_of(result, measurement)
    if isinstance(holder, FixedPoint):
        return f"{metric.label} at {held(holder)}"
    if isinstance(holder, OperatingPoint):
        return f"{metric.label}({holder.prior:g})"
    if metric.key == "min_t_dcf" and result.tandem:
        return f"{metric.label} ({result.tandem.form} form)"
    if metric.key in _SHORT and result.sasv_eer is not None and result.weighted:
        return f"{metric.label}, weighted"  # lest it be quoted for the SASV-EER
    return metric.label


def held(point: FixedPoint) -> str:
    """What is fixed, and where."""
    if point.asked == "threshold":
        return f"threshold {in_full(point.value)}"
    return f"{'Pfa' if point.asked == 'p_fa' else 'Pmiss'} {100 * point.value:.6g} %"


def in_full(value: float) -> str:
    """With all the digits that tell it from any other number."""
    return repr(float(value)).removesuffix(".0")


def unweighted(result: Evaluation) -> list[str]:
    """The labels of the metrics to which a protocol's weights do not apply."""
    metrics = [each.metric for each in measurements_of(result)] if result.weighted else []
    return [metric.label for metric in metrics if metric.view != "planned"]


def formatted(metric: Metric, value: float, places: int = 6) -> str:
    return percent(value) if metric.is_rate else cost(value, places)


def signed(metric: Metric, value: float | None) -> str:
    if value is None:
        return "-"
    return ("-" if value < 0 else "+") + formatted(metric, abs(value))


def star(result: Evaluation, measurement: Measurement) -> str:
    """An interval cannot show errors that did not occur."""
    flag = measurement.metric.few_errors
    return FEW_MARK if flag and getattr(holder_of(result, measurement), flag) else ""


def primary_priors(result: Evaluation) -> str:
    return ", ".join(f"{prior:g}" for prior in result.primary_priors)
