"""Pool adjacent violators (PAV), the paper's section 6.1: exact, and in bounded memory.

PAV runs on a histogram, as if the trials in each bin were tied. That is wrong only where the order
inside a bin could put a vertex beyond the ROC convex hull found so far. Those bins are made finer
until none is left, and the result is then that of PAV on all the sorted scores.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Literal, NamedTuple

import numpy as np

from fastpsr._types import Floats, Ints
from fastpsr.engine.cluster import Client
from fastpsr.engine.executor import Executor
from fastpsr.engine.tables import Source
from fastpsr.errors import counted
from fastpsr.kernels.pav import mark_promising
from fastpsr.notes.note import warn
from fastpsr.roc.auc import area_under
from fastpsr.roc.bins import Bins
from fastpsr.roc.cllr import best_objective
from fastpsr.roc.curve import Roc
from fastpsr.roc.dcf import Application
from fastpsr.roc.eer import equal_error_bin
from fastpsr.roc.exact_area import exact_area
from fastpsr.roc.histogram import Histogram
from fastpsr.rules.family import Rule, as_rule
from fastpsr.rules.prior import prior_log_odds
from fastpsr.scores.scores import Scores, check_one_system, meanings_in, source_of
from fastpsr.support.threads import takes_threads
from fastpsr.trials.conversion import ScoreType
from fastpsr.trials.converted import Converted, dropped_note
from fastpsr.trials.meaning import conversion_for, declare

# The share of all (target, non-target) pairs that a bin may leave unordered.
_MOST_PAIRS = 2.0**-18

# The AUC depends on the order inside every bin. "close" is exact only where that is cheap.
Auc = Literal["unused", "close", "exact"]


@dataclass(frozen=True, eq=False)
class Pav:
    """The PAV blocks of a score set, in rising order, as `pav` returns them.

    A PAV block is a range of scores that the best rising calibration maps to one LLR.

    Attributes
    ----------
    low, high : ndarray of float
        Each block's lowest and highest score, once converted to natural logs.
    n_tar, n_non : ndarray of int
        Its numbers of targets and non-targets.
    weight_tar, weight_non : ndarray of float
        Their weights, which equal the numbers unless the trials are weighted.

    Examples
    --------
    >>> blocks = pav(Scores([1, 1, 1], [0, 2]))
    >>> len(blocks), np.exp(blocks.llr).tolist()
    (2, [0.0, 2.0])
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
        return self._roc.llrs

    @property
    def posterior(self) -> Floats:
        """The proportion of targets in each PAV block."""
        return self.weight_tar / (self.weight_tar + self.weight_non)

    @property
    def hull(self) -> tuple[Floats, Floats]:
        """(Pmiss, Pfa) at the vertices of the ROC convex hull, from accepting all to none."""
        return self._roc.rates

    def min_objective(
        self, rule: Rule | str = "log", *, prior: float | None = None, tau: float | None = None
    ) -> float:
        """The least objective (equation 3) that any rising calibration reaches.

        Parameters
        ----------
        rule : Rule or str, default "log"
            The scoring rule, its name, or "ALPHA,BETA".
        prior, tau : float, optional
            The target prior, or its natural log odds. The default is a prior of 0.5.

        Returns
        -------
        float
            The discrimination loss. For the defaults it is minCllr times ln 2.

        Examples
        --------
        >>> round(pav(Scores([0.0], [0.0])).min_objective("brier"), 6)
        0.75
        """
        return best_objective(self._roc, as_rule(rule), prior_log_odds(prior, tau))

    @property
    def _roc(self) -> Roc:
        return Roc(self.weight_non, self.weight_tar)


class Ranking(NamedTuple):
    """The order of the scores, as far as it was asked for."""

    roc: Roc
    pav: Pav  # the blocks of the ROC's hull
    auc_bound: float  # the most by which the order that is still unknown could change the AUC
    bins: Bins  # the ROC's. At each crossing, and on either side of it, a bin is one score
    cut_costs: Floats  # at each point that was named, the least DCF inside a tie, or infinity

    def threshold(self, place: int) -> float:
        """The lowest score that is accepted along with that bin, which must be at a crossing."""
        return float(self.bins.low[place]) + 0.0 if place < len(self.bins) else math.inf

    def with_log_cost(self, log_cost: float) -> "Ranking":
        """A copy with the log cost that Cllr needs, which the order alone does not give."""
        return self._replace(roc=replace(self.roc, log_cost=log_cost))

    def errors(self, place: int) -> tuple[int, int]:
        """The numbers of (false alarms, misses) if `place` is the first bin to accept."""
        non, tar = self.bins.counts
        return int(non[place:].sum()), int(tar[:place].sum())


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

    This is the paper's PAV reference (section 6.1). It is exact at any size, and never cuts a tie.

    Parameters
    ----------
    scores : Scores
        The trials, with one system.
    score_type : {"llr", "log10", "lr", "probability"}, default "llr"
        What the scores are. They are converted to natural logs first.
    reverse : bool, default False
        Lower scores mean target.
    drop_invalid : bool, default False
        Leave out the trials whose score is NaN, with a warning.
    threads : int, optional
        The most threads to use. The default is one for each core.
    executor : distributed.Client, optional
        A Dask cluster to run the passes on.

    Returns
    -------
    Pav
        The blocks, with their reference LLRs and the ROC convex hull.

    Examples
    --------
    >>> blocks = pav(Scores([1, 1, 1], [0, 2]))
    >>> blocks.low.tolist(), blocks.high.tolist(), blocks.posterior.tolist()
    ([0.0, 1.0], [0.0, 2.0], [0.0, 0.75])
    """
    systems = declare(meanings_in(scores), score_type, reverse)
    check_one_system(scores, "PAV")
    conversion, notes = conversion_for(systems)
    warn(*notes)
    converted = Converted(source_of(scores), conversion, drop=drop_invalid)
    with converted.watching() as source:
        blocks = rank(source, Executor("PAV", executor)).pav
    warn(*dropped_note(scores.n_tar + scores.n_non - int(sum(blocks.n_tar + blocks.n_non))))
    return blocks


def rank(source: Source, executor: Executor, auc: Auc = "unused") -> Ranking:
    """The exact hull and EER of some scores."""
    histogram = Histogram(source, executor)
    return resolve(histogram, histogram.survey(), [equal_error_bin], auc)


def resolve(
    histogram: Histogram,
    bins: Bins,
    crossings: Sequence[Callable[[Roc], int]],
    auc: Auc,
    cut_at: Sequence[Application] = (),
) -> Ranking:
    """Refine a histogram until the hull is exact, and so is the order at each crossing.

    Any tie that a cut could take beyond the hull gets a bin of its own on the way, but may then be
    pooled. So what such cuts would cost at the points `cut_at` is found here.
    """
    # The AUC asks for the order in any bin that has more than this share of the pairs.
    most_pairs = _MOST_PAIRS
    if auc == "unused":
        most_pairs = math.inf
    elif histogram.is_cheap_to_sort(bins, bins.mixed):
        most_pairs = -math.inf
    elif auc == "exact":
        area = exact_area(histogram, bins)
        found = resolve(histogram, bins, crossings, "unused", cut_at)
        hidden_area = area - area_under(Roc(found.roc.non, found.roc.tar))
        return found._replace(roc=replace(found.roc, hidden_area=hidden_area), auc_bound=0.0)
    unfinished = bins.divisible
    hidden_area = auc_bound = 0.0
    cut_costs = np.full(len(cut_at), np.inf)
    while True:
        roc = Roc(*bins.masses, hidden_area=hidden_area)
        starts, crossed = roc.pav_starts, [crossing(roc) for crossing in crossings]
        pairs = np.multiply(*bins.shares)
        cut_costs = np.minimum(cut_costs, [_cost_of_cut(at, roc, bins) for at in cut_at])

        # Of the bins whose order is unknown, choose those where it could matter.
        wanted = np.empty(len(bins), bool)
        mark_promising(roc.non, roc.tar, starts, wanted)
        wanted |= pairs > most_pairs
        unordered = unfinished & bins.mixed
        wanted &= unordered
        singly = np.zeros(len(bins), bool)
        singly[np.clip(np.add.outer(crossed, [-1, 0, 1]).astype(int), 0, len(bins) - 1)] = True
        wanted |= singly & unfinished
        edges = np.r_[starts, starts - 1]  # whose bounds are reported as scores
        wanted[edges] |= unfinished[edges] & ~bins.tight[edges]
        auc_bound += float(pairs[unordered & ~wanted].sum()) / 2
        if not wanted.any():
            roc = replace(roc, counts=bins.counts)
            return Ranking(roc, as_pav(bins, starts), auc_bound, bins, cut_costs)

        # Pool the finished bins within each PAV block, so that memory does not grow.
        area = area_under(roc)
        del roc, pairs
        apart = wanted | singly
        begins = apart | np.r_[True, apart[:-1]]
        begins[starts] = True
        bins, wanted, singly = bins.pooled(np.flatnonzero(begins)), wanted[begins], singly[begins]
        hidden_area = area - area_under(Roc(*bins.masses))

        finished = bins.low[~wanted]
        bins = histogram.towards_order(bins, wanted, singly)
        unfinished = bins.divisible
        unfinished[np.searchsorted(bins.low, finished)] = False


def _cost_of_cut(at: Application, roc: Roc, bins: Bins) -> float:
    """The least DCF with a tie's targets accepted and its non-targets rejected."""
    (p_miss, p_fa), ties = roc.rates, np.flatnonzero(bins.mixed & ~bins.divisible)
    return float(at.dcf(p_miss[ties], p_fa[ties + 1]).min(initial=np.inf))


def as_pav(bins: Bins, starts: Ints) -> Pav:
    """The PAV blocks that begin at those bins."""
    blocks = bins.pooled(starts)
    (n_non, n_tar), (non, tar) = np.array(blocks.counts, np.int64), np.array(blocks.masses)
    return Pav(blocks.low + 0.0, blocks.high + 0.0, n_tar, n_non, tar, non)
