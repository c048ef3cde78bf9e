"""Exact PAV in bounded memory, and what else depends only on the scores' order.

PAV runs on a histogram. Only the bins that could hide a vertex of the ROC convex hull are
made finer, until none is left; the order inside the others cannot change the result.
"""

from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from fastpsr._types import Floats, Ints
from fastpsr.engine.cluster import Client
from fastpsr.engine.executor import Executor
from fastpsr.engine.tables import Source
from fastpsr.errors import InputError, counted, warn
from fastpsr.kernels import pav as hull
from fastpsr.roc import histogram
from fastpsr.roc.bins import Bins
from fastpsr.rules.family import Rule, as_rule, expected_cost, prior_log_odds
from fastpsr.support.threads import takes_threads
from fastpsr.trials.converted import Screen, dropped_note
from fastpsr.trials.meaning import Conversion, ScoreType
from fastpsr.trials.scores import Scores, source_of

# The share of all (target, non-target) pairs that a bin may leave unordered.
_MOST_PAIRS = 2.0**-18


@dataclass(frozen=True, eq=False)
class Pav:
    """The PAV blocks of a score set, in rising order. Each array has a value for each block.

    A PAV block is a range of scores, `low` to `high`, that the best rising calibration maps to
    one LLR. The weights equal the counts unless the trials are weighted.
    """

    low: Floats
    high: Floats
    n_tar: Ints
    n_non: Ints
    weight_tar: Floats
    weight_non: Floats

    def __post_init__(self) -> None:
        for field in fields(self):
            getattr(self, field.name).flags.writeable = False

    def __len__(self) -> int:
        return len(self.low)

    def __repr__(self) -> str:
        trials = counted(int(self.n_tar.sum() + self.n_non.sum()), "trial")
        return f"<Pav: {counted(len(self), 'PAV block')} of {trials}>"

    @property
    def llr(self) -> Floats:
        """The reference LLRs. A PAV block of one class has an infinite one."""
        tar, non = self._shares
        with np.errstate(divide="ignore"):
            return np.log(tar) - np.log(non)

    @property
    def posterior(self) -> Floats:
        """The proportion of targets in each PAV block."""
        return self.weight_tar / (self.weight_tar + self.weight_non)

    @property
    def hull(self) -> tuple[Floats, Floats]:
        """(Pmiss, Pfa) at the vertices of the ROC convex hull, from accepting all to none."""
        return error_rates(self.weight_non, self.weight_tar)

    def min_objective(
        self, rule: Rule | str = "log", *, prior: float | None = None, tau: float | None = None
    ) -> float:
        """The least objective that any rising calibration reaches: the discrimination loss."""
        return expected_cost(as_rule(rule), prior_log_odds(prior, tau), self.llr, *self._shares)

    @property
    def _shares(self) -> tuple[Floats, Floats]:
        return self.weight_tar / self.weight_tar.sum(), self.weight_non / self.weight_non.sum()


class Ranking(NamedTuple):
    """All that is measured from the order of the scores."""

    pav: Pav
    eer_interpolated: float
    auc: float
    auc_bound: float


@takes_threads
def pav(
    scores: Scores,
    *,
    score_type: ScoreType = "llr",
    reverse: bool = False,
    drop_invalid: bool = False,
    threads: int | None = None,
    executor: Client = None,
) -> Pav:
    """Pool adjacent violators: the rising calibration that is best for every rule and prior.

    The options are those of `evaluate`, and the score ranges are of the converted scores.

    >>> blocks = pav(Scores([1, 1, 1], [0, 2]))
    >>> blocks.low.tolist(), blocks.high.tolist(), blocks.posterior.tolist()
    ([0.0, 1.0], [0.0, 2.0], [0.0, 0.75])
    """
    screen = Screen(source_of(scores), Conversion(score_type, reverse))
    check_one_system(scores, "PAV")
    with screen.watching():
        blocks = rank(screen.source(drop_invalid), Executor("PAV", executor), auc=False).pav
    for note in dropped_note(scores.n_tar + scores.n_non - int(sum(blocks.n_tar + blocks.n_non))):
        warn(note)
    return blocks


def check_one_system(scores: Scores, job: str) -> None:
    """Refuse several systems where an order of the trials is needed."""
    if scores.n_systems > 1:
        raise InputError(
            f"{job} needs one score for each trial, but there are {scores.n_systems} systems. "
            "Fuse them with `fit` and use that model, `compare` two, or give one. If the files "
            "are parts of one set, add --shards (in Python, give load a list)."
        )


def rank(source: Source, executor: Executor, *, auc: bool = True) -> Ranking:
    """Survey the scores, and `resolve` them."""
    passes = histogram.Histogram(source, executor)
    return resolve(passes, passes.survey(), auc=auc)


def resolve(
    passes: histogram.Histogram, bins: Bins, *, auc: bool = True, exact: bool = False
) -> Ranking:
    """Refine a histogram until the hull and the interpolated EER are exact.

    The AUC depends on the order inside *every* bin, so it is made exact only if that is cheap
    or `exact` asks for it. Otherwise unordered pairs count a half, and bound its error.
    """
    cheap = histogram.load(bins)[bins.mixed].sum() <= histogram.MOST_COLLECTED
    exact, unfinished = auc and (exact or cheap), bins.divisible
    auc_pooled_away = auc_bound = 0.0
    while True:
        non, tar = bins.masses
        starts, wanted = hull.pool(non, tar), np.empty(len(bins), bool)
        hull.mark_promising(non, tar, starts, wanted)
        crossing, eer = equal_error(*error_rates(non, tar))
        wanted[crossing] = True
        pairs, unordered = np.multiply(*bins.shares), unfinished & bins.mixed
        if auc:
            wanted |= exact or pairs > _MOST_PAIRS
        wanted &= unordered
        edges = np.r_[starts, starts - 1]  # whose bounds are reported as scores
        wanted[edges] |= unfinished[edges] & ~bins.tight[edges]
        auc_bound += pairs[unordered & ~wanted].sum() / 2
        if not wanted.any():
            return Ranking(
                as_pav(bins, starts), eer, area(*bins.masses) + auc_pooled_away, auc_bound
            )
        del non, tar, pairs

        # Pool the finished bins within each PAV block, so that memory does not grow.
        apart = wanted.copy()
        apart[crossing] = True
        begins = apart | np.r_[True, apart[:-1]]
        begins[starts] = True
        auc_pooled_away += area(*bins.masses)
        bins, wanted = bins.pooled(np.flatnonzero(begins)), wanted[begins]
        auc_pooled_away -= area(*bins.masses)

        finished = bins.low[~wanted]
        bins = passes.towards_order(bins, wanted)
        unfinished = bins.divisible
        unfinished[np.searchsorted(bins.low, finished)] = False


def error_rates(non: Floats, tar: Floats) -> tuple[Floats, Floats]:
    """(Pmiss, Pfa) at thresholds below, between and above rising groups of trials."""
    # Each is summed from its own small end, where it needs its relative precision.
    misses, false_alarms = np.zeros((2, len(tar) + 1))
    np.cumsum(tar, out=misses[1:])
    np.cumsum(non[::-1], out=false_alarms[-2::-1])
    return misses / misses[-1], false_alarms / false_alarms[0]


def equal_error(p_miss: Floats, p_fa: Floats) -> tuple[int, float]:
    """The segment of a ROC polygon on which Pmiss = Pfa, and their value there."""
    i = int(np.argmax(p_miss >= p_fa)) - 1
    rise, fall = p_miss[i + 1] - p_miss[i], p_fa[i] - p_fa[i + 1]
    return i, float((p_miss[i] * fall + p_fa[i] * rise) / (rise + fall))


def area(non: Floats, tar: Floats) -> float:
    """The chance that a target is in a higher group than a non-target, with half for the same."""
    return float(np.sum(tar * (np.cumsum(non) - non / 2)) / (non.sum() * tar.sum()))


def as_pav(bins: Bins, starts: Ints) -> Pav:
    """The PAV blocks that begin at those bins."""
    blocks = bins.pooled(starts)
    (n_non, n_tar), (non, tar) = np.array(blocks.counts, np.int64), np.array(blocks.masses)
    return Pav(blocks.low + 0.0, blocks.high + 0.0, n_tar, n_non, tar, non)
