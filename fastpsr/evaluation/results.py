"""What `evaluate` returns. Rates are fractions, and thresholds are natural-log LLRs."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from fastpsr.roc.elub import Bounds
from fastpsr.roc.thresholds import FEW_ERRORS

# The thresholds at which a target, and a non-target, begins to mislead: an LLR of 0 does not.
MISLEADING = 0.0, math.ulp(0.0)

Intervals = Mapping[str, tuple[float, float]]


def as_lists(intervals: Intervals) -> dict[str, list[float]]:
    return {key: list(ends) for key, ends in intervals.items()}


@dataclass(frozen=True)
class OperatingPoint:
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

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"intervals": as_lists(self.intervals)}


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
class Group:
    """The trials with one value of a condition. `status` is ok, or says why there is no result."""

    n_tar: int
    n_non: int
    status: str
    result: "Evaluation | None"

    def to_dict(self) -> dict[str, Any]:
        counts = {"status": self.status, "n_tar": self.n_tar, "n_non": self.n_non}
        return counts | (self.result.to_dict() if self.result else {})


@dataclass(frozen=True, repr=False)
class Evaluation:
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

    def to_dict(self) -> dict[str, Any]:
        """The document that `evaluate --json` prints."""
        document = {each.name: getattr(self, each.name) for each in fields(self)}
        document |= {name: list(document[name]) for name in ("primary_priors", "warnings", "by")}
        return document | {
            "operating_points": [point.to_dict() for point in self.operating_points],
            "decomposition": asdict(self.decomposition),
            "protocol": self.protocol and asdict(self.protocol),
            "elub": self.elub and self.elub._asdict(),
            "bootstrap": self.bootstrap and asdict(self.bootstrap),
            "intervals": as_lists(self.intervals),
            "groups": {value: group.to_dict() for value, group in self.groups.items()},
        }

    def __repr__(self) -> str:
        lines = [
            f"Evaluation of {self.n_tar:,} targets and {self.n_non:,} non-targets"
            + " (simulated)" * self.simulated,
            f"  Cllr       {self.cllr:.4f}  minimum {self.min_cllr:.4f}",
            f"  Cprimary   {self.c_primary:.4f}  minimum {self.min_c_primary:.4f}",
            *(
                f"  {f'DCF({point.prior:g})':10} {point.act_dcf:.4f}  minimum {point.min_dcf:.4f}"
                + f"  (under {FEW_ERRORS} errors)" * (point.few_errors or point.min_few_errors)
                for point in self.operating_points
            ),
            f"  EER        {self.eer:.4%}  interpolated {self.eer_interpolated:.4%}",
        ]
        if self.bootstrap:
            low, high = self.intervals["cllr"]
            lines[1] += (
                f"  ({self.bootstrap.confidence:.0%}: {low:.4f} to {high:.4f}; see .intervals)"
            )
        if self.groups:
            lines.append(f"  and {len(self.groups):,} more in .groups")
        return "\n".join(lines)
