"""The table of metrics. Results, intervals, comparisons and printed tables all follow from it."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fastpsr.roc.auc import area_under
from fastpsr.roc.cllr import cllr, min_cllr
from fastpsr.roc.cprimary import mean_actual_dcf, mean_minimum_dcf
from fastpsr.roc.curve import Roc
from fastpsr.roc.dcf import Application
from fastpsr.roc.eer import equal_error_bin, equal_error_rate

_ABOVE_0 = math.ulp(0.0)  # an LLR of exactly 0 misleads nobody


@dataclass(frozen=True, eq=False)
class Metric:
    """A figure that `measure` takes from a ROC and some operating points.

    The ROC's hull is always exact. A metric that needs more says so: at each of its `thresholds`
    the exact (Pmiss, Pfa) is put in `Roc.errors`, and the order is made exact inside the bin that
    its `crossing` names. For its interval to hold, a better order must never make it worse.
    """

    key: str  # in Python and in JSON
    label: str
    measure: Callable[[Roc, Sequence[Application]], float]
    thresholds: tuple[float, ...] = ()
    crossing: Callable[[Roc], int] | None = None
    is_rate: bool = False  # it is shown in per cent
    higher_is_better: bool = False
    is_actual: bool = False  # it takes the scores as LLRs, where the others take only their order
    minimum_of: str | None = None  # the key of the actual cost, if this is its least value
    ceiling: float = math.inf  # of such a minimum, and so of its interval
    few_errors: str | None = None  # the key of the flag that says it rests on too few


METRICS = [
    Metric("cllr", "Cllr", lambda roc, _: cllr(roc), is_actual=True),
    Metric("min_cllr", "Cllr", lambda roc, _: min_cllr(roc), minimum_of="cllr", ceiling=1.0),
    Metric(
        "c_primary", "Cprimary", mean_actual_dcf, is_actual=True, few_errors="primary_few_errors"
    ),
    Metric(
        "min_c_primary",
        "Cprimary",
        mean_minimum_dcf,
        minimum_of="c_primary",
        ceiling=1.0,
        few_errors="primary_few_errors",
    ),
    Metric("eer", "EER, convex hull", lambda roc, _: equal_error_rate(roc.hull), is_rate=True),
    Metric(
        "eer_interpolated",
        "EER, interpolated",
        lambda roc, _: equal_error_rate(roc),
        crossing=equal_error_bin,
        is_rate=True,
    ),
    Metric("auc", "AUC", lambda roc, _: area_under(roc), higher_is_better=True),
    Metric(
        "misleading_tar",
        "Targets with LR < 1",
        lambda roc, _: roc.errors[0.0][0],
        thresholds=(0.0,),
        is_actual=True,
        is_rate=True,
    ),
    Metric(
        "misleading_non",
        "Non-targets with LR > 1",
        lambda roc, _: roc.errors[_ABOVE_0][1],
        thresholds=(_ABOVE_0,),
        is_actual=True,
        is_rate=True,
    ),
]

# Those are taken at the primary operating points together, and these at each shown point alone.
# Each of these is also a field of `OperatingPoint`.
AT_EACH_POINT = [
    Metric("act_dcf", "DCF", mean_actual_dcf, is_actual=True, few_errors="few_errors"),
    Metric(
        "min_dcf",
        "DCF",
        mean_minimum_dcf,
        minimum_of="act_dcf",
        ceiling=1.0,
        few_errors="min_few_errors",
    ),
]


class Measurement(NamedTuple):
    """One number of an evaluation: a metric of the whole, or of the nth operating point."""

    metric: Metric
    point: int | None = None


def measurements(points: int) -> list[Measurement]:
    """All those of an evaluation that shows that many operating points."""
    each = [Measurement(metric, point) for point in range(points) for metric in AT_EACH_POINT]
    return [*map(Measurement, METRICS), *each]


def measure_all(
    roc: Roc, primary: Sequence[Application], shown: Sequence[Application]
) -> dict[Measurement, float]:
    values = {}
    for measurement in measurements(len(shown)):
        points = primary if measurement.point is None else [shown[measurement.point]]
        values[measurement] = float(measurement.metric.measure(roc, points))
    return values


def needed_thresholds(points: Iterable[Application]) -> list[float]:
    """Where `Roc.errors` must be known, to measure all at those operating points."""
    own = [threshold for metric in METRICS for threshold in metric.thresholds]
    return sorted({*own, *(at.threshold for at in points)})
