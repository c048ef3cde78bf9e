"""The table of metrics. Results, intervals, comparisons and printed tables all follow from it."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from fastpsr.roc.auc import area_under
from fastpsr.roc.cllr import cllr, min_cllr
from fastpsr.roc.cprimary import mean_actual_dcf, mean_minimum_dcf
from fastpsr.roc.curve import Roc
from fastpsr.roc.dcf import Application
from fastpsr.roc.eer import asvspoof_eer, equal_error_bin, equal_error_rate
from fastpsr.roc.fixed import Fixed
from fastpsr.roc.tandem import Tandem, min_t_dcf

_ABOVE_0 = math.ulp(0.0)  # an LLR of exactly 0 does not count as misleading

# Which trials a metric is computed on:
#   planned           all of them, weighted as the evaluation plan says
#   pooled            of three classes, the targets against non-targets and spoofs as they come
#   nontarget, spoof  the targets against that class alone
#   countermeasure    the countermeasure's scores, where there is a speaker system too
#   cascade           the scores of both those systems, as a `Cascade`
View = Literal["planned", "pooled", "nontarget", "spoof", "countermeasure", "cascade"]


@dataclass(frozen=True, eq=False)
class Metric:
    """A figure that `measure` takes from a ROC, and from the `Questions` or from one point.

    The ROC's hull is always exact. A metric that needs more says so: at each of its `thresholds`
    the exact (Pmiss, Pfa) is put in `Roc.errors`, and the bin that its `crossing` names comes to
    hold one score. For its interval to hold, a better order must never make it worse.

    A metric of the view "cascade" has no one ROC. It takes the `TandemRates`, and has no
    interval.
    """

    key: str  # in Python and in JSON
    label: str  # which may name the words of `Terms` in braces
    measure: Callable[[Any, Any], float]
    when: Callable[[Any], object] = lambda _: True  # it takes the same second argument
    on_request: bool = False  # it is measured only under a protocol that lists its key
    view: View = "planned"
    thresholds: tuple[float, ...] = ()
    crossing: Callable[[Roc], int] | None = None
    is_rate: bool = False  # it is shown in per cent
    of_rates: Callable[[float, float], float] = max  # the most that a rate is, given (Pmiss, Pfa)
    higher_is_better: bool = False
    is_headline: bool = True  # it has a column in a table of systems or of groups
    leads_by_attack: bool = False  # it comes first where the groups are attacks
    is_actual: bool = False  # it takes the scores as LLRs, where the others take only their order
    minimum_of: str | None = None  # the key of the actual cost, if this is its least value
    is_optimistic: bool = False  # like a minimum, it takes the thresholds that suit these trials
    ceiling: float = math.inf  # the most that a minimum or optimistic metric, or its interval, is
    few_errors: str | None = None  # the key of the flag that says it rests on too few errors


def _cost(
    keys: tuple[str, str],
    label: str,
    points: Callable[[Any], Sequence[Application]],
    few_errors: tuple[str, str],
    **rest: Any,
) -> list[Metric]:
    """A mean DCF at some operating points, and its minimum."""
    return [
        Metric(
            keys[0],
            label,
            lambda roc, asked: mean_actual_dcf(roc, points(asked)),
            is_actual=True,
            few_errors=few_errors[0],
            **rest,
        ),
        Metric(
            keys[1],
            label,
            lambda roc, asked: mean_minimum_dcf(roc, points(asked)),
            minimum_of=keys[0],
            ceiling=1.0,
            few_errors=few_errors[1],
            **rest,
        ),
    ]


def _eer(key: str, label: str, measure: Callable[[Roc], float], **rest: Any) -> Metric:
    """An EER of the ROC itself, and not of its convex hull."""
    return Metric(
        key, label, lambda roc, _: measure(roc), crossing=equal_error_bin, is_rate=True, **rest
    )


def _at_fixed(
    key: str, label: str, of_rates: Callable[[float, float], float], when: Callable[[Fixed], bool]
) -> Metric:
    return Metric(
        key,
        label,
        lambda roc, at: of_rates(*at.rates(roc)),
        when,
        is_rate=True,
        of_rates=of_rates,
        few_errors="few_errors",
    )


def _of_misses(p_miss: float, p_fa: float) -> float:
    return p_miss


def _of_false_alarms(p_miss: float, p_fa: float) -> float:
    return p_fa


def _of_both(p_miss: float, p_fa: float) -> float:
    return (p_miss + p_fa) / 2


PRIMARY = ("c_primary", "min_c_primary")
_OF_PRIMARY = ("primary_few_errors", "min_primary_few_errors")

METRICS = [
    Metric("cllr", "Cllr", lambda roc, _: cllr(roc), is_actual=True),
    Metric("min_cllr", "Cllr", lambda roc, _: min_cllr(roc), minimum_of="cllr", ceiling=1.0),
    *_cost(PRIMARY, "Cprimary", lambda asked: asked.primary, _OF_PRIMARY),
    *_cost(
        ("mean_dcf", "min_mean_dcf"),
        "Mean DCF",
        lambda asked: asked.own,
        ("mean_few_errors", "min_mean_few_errors"),
        when=lambda asked: len(asked.own) > 1,
    ),
    *_cost(
        ("act_a_dcf", "min_a_dcf"),
        "a-DCF",
        lambda asked: asked.primary,
        _OF_PRIMARY,
        on_request=True,
    ),
    Metric(
        "min_t_dcf",
        "t-DCF",
        lambda roc, asked: min_t_dcf(roc, asked.tandem),
        when=lambda asked: asked.tandem and asked.tandem.c2,
        view="countermeasure",
        minimum_of="t_dcf",
        ceiling=1.0,
        few_errors="min_t_dcf_few_errors",
    ),
    Metric(
        "eer",
        "EER, convex hull",
        lambda roc, _: equal_error_rate(roc.hull),
        is_rate=True,
        is_optimistic=True,
        ceiling=0.5,
    ),
    _eer("eer_interpolated", "EER, interpolated", equal_error_rate),
    _eer("asvspoof_eer", "EER, ASVspoof's", asvspoof_eer, on_request=True),
    _eer("sasv_eer", "SASV-EER", equal_error_rate, on_request=True, view="pooled"),
    _eer("sv_eer", "SV-EER", equal_error_rate, on_request=True, view="nontarget"),
    _eer(
        "spf_eer", "SPF-EER", equal_error_rate, on_request=True, view="spoof", leads_by_attack=True
    ),
    Metric(
        "t_eer",
        "t-EER",
        lambda rates, _: rates.spoofs_accepted,
        on_request=True,
        view="cascade",
        is_rate=True,
    ),
    Metric("auc", "AUC", lambda roc, _: area_under(roc), higher_is_better=True, is_headline=False),
    Metric(
        "misleading_tar",
        "{Targets} with LR < 1",
        lambda roc, _: roc.errors[0.0][0],
        thresholds=(0.0,),
        of_rates=_of_misses,
        is_rate=True,
        is_actual=True,
        is_headline=False,
    ),
    Metric(
        "misleading_non",
        "{Non_targets} with LR > 1",
        lambda roc, _: roc.errors[_ABOVE_0][1],
        thresholds=(_ABOVE_0,),
        of_rates=_of_false_alarms,
        is_rate=True,
        is_actual=True,
        is_headline=False,
    ),
]

# Each of these is a field of `OperatingPoint`.
AT_EACH_POINT = _cost(
    ("act_dcf", "min_dcf"), "DCF", lambda at: [at], ("few_errors", "min_few_errors")
)

# Each of these is a field of `FixedPoint`. What is held fixed has no interval.
AT_EACH_FIXED = [
    _at_fixed("p_miss", "{p_miss}", _of_misses, lambda at: at.asked != "p_miss"),
    _at_fixed("p_fa", "{p_fa}", _of_false_alarms, lambda at: at.asked != "p_fa"),
    _at_fixed("hter", "HTER", _of_both, lambda at: not at.is_rate),
]


class Measurement(NamedTuple):
    """One number of an evaluation: a metric of the whole, or of an operating or fixed point."""

    metric: Metric
    point: int | None = None

    @property
    def is_fixed(self) -> bool:
        return self.metric in AT_EACH_FIXED


def measurements(whole: Iterable[Metric], points: int, fixed: Sequence[Fixed]) -> list[Measurement]:
    """Those metrics, and all that there are at so many operating points and at some fixed ones."""
    found = [Measurement(metric) for metric in whole]
    found += [Measurement(metric, i) for i in range(points) for metric in AT_EACH_POINT]
    return found + [
        Measurement(metric, i)
        for i, at in enumerate(fixed)
        for metric in AT_EACH_FIXED
        if metric.when(at)
    ]


@dataclass(frozen=True)
class Questions:
    """All that one evaluation asks of the trials."""

    primary: tuple[Application, ...]
    shown: tuple[Application, ...] = ()  # each with figures of its own
    own: tuple[Application, ...] = ()  # those that the user chose
    fixed: tuple[Fixed, ...] = ()
    tandem: Tandem | None = None
    requested: tuple[str, ...] = ()
    views: tuple[View, ...] = ()  # those other than "planned" that have a ROC

    @property
    def metrics(self) -> list[Metric]:
        offered = (each for each in METRICS if not each.on_request or each.key in self.requested)
        return [metric for metric in offered if metric.when(self)]

    def view_of(self, metric: Metric) -> View:
        """The metric's view. A countermeasure that is evaluated alone is the planned view."""
        is_alone = metric.view == "countermeasure" and metric.view not in self.views
        return "planned" if is_alone else metric.view

    def measurements(self, view: View) -> list[Measurement]:
        every = measurements(self.metrics, len(self.shown), self.fixed)
        return [each for each in every if self.view_of(each.metric) == view]

    @property
    def thresholds(self) -> list[float]:
        """Where `Roc.errors` must be known."""
        found = {threshold for metric in self.metrics for threshold in metric.thresholds}
        found |= {at.threshold for at in (*self.primary, *self.shown)}
        found |= {math.inf for at in self.fixed if at.asked == "p_fa"}  # see `is_out_of_reach`
        return sorted(found | {at.value for at in self.fixed if not at.is_rate})

    def crossings(self, view: View) -> list[Callable[[Roc], int]]:
        found = [m.crossing for m in self.metrics if m.crossing and self.view_of(m) == view]
        if view == "planned":
            found += [at.crossing for at in self.fixed if at.is_rate]
        return list(dict.fromkeys(found))

    def answer(self, measurement: Measurement, roc: Roc) -> float:
        metric, point = measurement
        points = self.fixed if measurement.is_fixed else self.shown
        return float(metric.measure(roc, self if point is None else points[point]))
