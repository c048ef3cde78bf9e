"""What `evaluate` returns. Rates are fractions, and thresholds are natural-log LLRs."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from fastpsr.roc.elub import Bounds
from fastpsr.roc.metrics import METRICS, Figure
from fastpsr.roc.thresholds import FEW_ERRORS
from fastpsr.support.documents import Record, entries_of

Intervals = Mapping[str, tuple[float, float]]


@dataclass(frozen=True)
class OperatingPoint(Record):
    """The decisions for one prior and pair of costs: at the Bayes threshold, and at the best one.

    A DCF is divided by the cost of the cheaper trivial decision. `few_errors` says that the
    misses or the false alarms number under 30, so that the figure is not reliable.
    """

    prior: float
    cost_miss: float
    cost_fa: float
    act_dcf: float
    threshold: float
    p_miss: float
    p_fa: float
    misses: int
    false_alarms: int
    few_errors: bool
    min_dcf: float
    min_threshold: float
    min_p_miss: float
    min_p_fa: float
    min_misses: int
    min_false_alarms: int
    min_few_errors: bool
    intervals: Intervals = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class Bootstrap:
    """How intervals were made. `n_speakers` is None where trials were resampled in their place.

    `widening` has, for each metric that binning touches, the most by which it may have moved an
    end of the interval, always outwards.
    """

    replicates: int
    seed: int
    confidence: float
    n_speakers: int | None
    widening: dict[str, float]


@dataclass(frozen=True)
class Decomposition:
    """A rule's objective, as what PAV cannot remove plus what it can."""

    rule: str
    alpha: float
    beta: float
    tau: float
    value: float
    discrimination: float
    calibration: float


@dataclass(frozen=True)
class Protocol:
    """A named protocol, and in words the priors, costs and weights that it used."""

    name: str
    statement: str


@dataclass(frozen=True)
class Group(Record):
    """The trials with one value of a condition. `status` is ok, or says why there is no result."""

    n_tar: int
    n_non: int
    status: str
    result: "Evaluation | None"

    def to_dict(self) -> dict[str, Any]:
        counts = {"status": self.status, "n_tar": self.n_tar, "n_non": self.n_non}
        return counts | (self.result.to_dict() if self.result else {})


@dataclass(frozen=True, repr=False)
class Evaluation(Record):
    """How good a set of LLRs is.

    `eer` is that of the ROC convex hull. `auc` is the ROC's own, and is off by at most
    `auc_bound`. `c_primary` is the mean DCF at `primary_priors`, which a protocol can change.
    The rates of misleading evidence are of targets with an LLR below 0, and of non-targets
    above 0. After a bootstrap, `intervals` has (low, high) for each metric, as each operating
    point does for its DCFs. `passes` counts the times that the scores were read, apart from
    those for `groups`.
    """

    n_tar: int
    n_non: int
    n_dropped: int
    weighted: bool
    simulated: bool
    cllr: float
    min_cllr: float
    eer: float
    eer_interpolated: float
    auc: float
    auc_bound: float
    c_primary: float
    min_c_primary: float
    primary_few_errors: bool
    primary_priors: tuple[float, ...]
    misleading_tar: float
    misleading_non: float
    operating_points: tuple[OperatingPoint, ...]
    decomposition: Decomposition
    warnings: tuple[str, ...]
    passes: int
    protocol: Protocol | None = None
    elub: Bounds | None = None
    n_clipped: int = 0
    bootstrap: Bootstrap | None = None
    intervals: Intervals = field(default_factory=dict)
    by: tuple[str, ...] = ()
    groups: Mapping[str, Group] = field(default_factory=dict)
    _further: Mapping[str, float] = field(default_factory=dict)  # metrics with no field above

    @classmethod
    def _of(cls, metrics: Mapping[str, float], **rest: Any) -> Self:
        names = {each.name for each in fields(cls)}
        rest |= {key: value for key, value in metrics.items() if key in names}
        return cls(**rest, _further={key: metrics[key] for key in metrics if key not in names})

    @property
    def metrics(self) -> dict[str, float]:
        """Every metric of the whole set, by its key in `intervals` and in JSON."""
        values = {**vars(self), **self._further}
        return {metric.key: values[metric.key] for metric in METRICS}

    def to_dict(self) -> dict[str, Any]:
        """The document that `evaluate --json` prints."""
        return entries_of(self) | self.metrics

    def __repr__(self) -> str:
        title = f"Evaluation of {self.n_tar:,} targets and {self.n_non:,} non-targets"
        lines = [
            f"{title} (simulated)" if self.simulated else title,
            f"  Cllr       {self.cllr:.4f}  minimum {self.min_cllr:.4f}",
            f"  Cprimary   {self.c_primary:.4f}  minimum {self.min_c_primary:.4f}",
        ]
        for at in self.operating_points:
            lines.append(f"  {f'DCF({at.prior:g})':10} {at.act_dcf:.4f}  minimum {at.min_dcf:.4f}")
            if at.few_errors or at.min_few_errors:
                lines[-1] += f"  (under {FEW_ERRORS} errors)"
        lines.append(f"  EER        {self.eer:.4%}  interpolated {self.eer_interpolated:.4%}")
        if self.bootstrap:
            low, high = self.intervals["cllr"]
            level = self.bootstrap.confidence
            lines[1] += f"  ({level:.0%}: {low:.4f} to {high:.4f}; see .intervals)"
        if self.groups:
            lines.append(f"  and {len(self.groups):,} more in .groups")
        return "\n".join(lines)


def holder_of(result: Evaluation, figure: Figure) -> Evaluation | OperatingPoint:
    """The part of a result that has a figure, its interval and its flags."""
    return result if figure.point is None else result.operating_points[figure.point]


def value_of(result: Evaluation, figure: Figure) -> float:
    if figure.point is None:
        return result.metrics[figure.metric.key]
    return float(getattr(holder_of(result, figure), figure.metric.key))
