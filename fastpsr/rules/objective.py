"""The prior-weighted objective and its derivatives: the paper's equation 3.

    π · mean of the targets' costs + (1 - π) · mean of the non-targets' costs

A trial's cost is the rule's at the posterior log odds LLR + τ (equation 4).
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from fastpsr._types import Floats
from fastpsr.engine.arrays import as_array
from fastpsr.engine.cluster import Client
from fastpsr.engine.executor import Executor
from fastpsr.engine.reductions import Reduction
from fastpsr.engine.tables import Block, Source
from fastpsr.errors import InputError, counted
from fastpsr.kernels.costs import Form, Tabulated
from fastpsr.kernels.jit import read_only
from fastpsr.kernels.sums import (
    STRETCH,
    add_cost_sums,
    add_stretch,
    add_weighted,
    make_scratch,
    sum_log_costs,
    weigh_log_costs,
)
from fastpsr.notes.note import warn
from fastpsr.rules.family import LOG, Rule, as_rule, form
from fastpsr.rules.prior import class_priors, prior_log_odds
from fastpsr.scores.scores import Scores, meanings_in, source_of
from fastpsr.support.checks import number
from fastpsr.support.threads import takes_threads
from fastpsr.trials.converted import Converted
from fastpsr.trials.meaning import conversion_for

# A fit has already compiled the weighted kernel, for its summary of the data. Blocks of up to this
# many trials use that kernel too: a faster one would not repay its compilation.
_FEW = 1 << 13


class Frame(NamedTuple):
    """Standardised coordinates: the LLR is theta · ((scores - centre) * gain, 1)."""

    centre: Floats
    gain: Floats

    @classmethod
    def raw(cls, systems: int) -> Self:
        return cls(np.zeros(systems), np.ones(systems))

    def affine(self, theta: Floats) -> tuple[Floats, float]:
        """The same map as weights and an offset on the raw scores."""
        weights = theta[:-1] * self.gain
        return weights, float(theta[-1] - weights @ self.centre)


class Derivatives(NamedTuple):
    """An objective's value, and its gradient and Hessian in theta."""

    value: float
    gradient: Floats
    hessian: Floats


@dataclass(frozen=True)
class Objective:
    """The objective at one theta and, up to `order`, its derivatives, as a pass over the data."""

    rule: Rule
    tau: float
    frame: Frame
    theta: Floats
    order: int

    @classmethod
    def of_llrs(cls, rule: Rule, tau: float) -> Self:
        """The cost alone, of scores that are LLRs already."""
        return cls(rule, tau, Frame.raw(1), np.array([1.0, 0.0]), order=0)

    @property
    def reduction(self) -> Reduction[Block, Derivatives]:
        size = len(self.theta)
        return Reduction(self._add, partial(np.zeros, (2, size + 2, size)), finish=self._finish)

    def over(self, source: Source, executor: Executor) -> Derivatives:
        return executor.reduce(source, self.reduction)

    def _add(self, total: Floats, block: Block) -> Floats:
        """Each class's total is laid out as `add_cost_sums` says, with its weight at [0, 1]."""
        sums = total[int(block.target)]
        cost = form(self.rule, block.target)
        theta = self.theta.copy()
        theta[-1] += self.tau
        if block.target:  # whose cost is a non-target's at the opposite log odds
            theta = -theta
        if len(theta) > 2 or isinstance(cost, Tabulated):
            by_system, scratch = block.scores.flags.f_contiguous, make_scratch(len(theta) - 1)
            trials = block.scores.T.reshape(-1) if by_system else block.flat, block.weights
            add_cost_sums(cost, *trials, *self.frame, theta, self.order, scratch, sums, by_system)
            sums[0, 1] += block.mass
        else:
            self._add_one_system(sums, block, cost, theta)
        return total

    def _add_one_system(self, sums: Floats, block: Block, cost: Form, theta: Floats) -> None:
        """One system under a closed form has quicker kernels, and Cllr the quickest."""
        scores, weights, scratch = block.flat, block.weights, make_scratch(1).reshape(-1)
        line = tuple(np.concatenate([*self.frame, theta]).tolist())
        centre, gain, slope, offset = line
        is_cllr = self.rule == LOG and self.order == 0 and (centre, gain) == (0, 1)
        if len(weights):
            if is_cllr and len(scores) > _FEW:
                sums[0, :2] += weigh_log_costs(scores, weights, slope, offset, scratch)
            else:
                sums[0, 1] += add_weighted(cost, scores, weights, line, scratch, sums)
            return
        sums[0, 1] += len(scores)
        for start in range(0, len(scores), STRETCH):
            stretch = scores[start : start + STRETCH]
            if is_cllr:
                sums[0, 0] += sum_log_costs(stretch, slope, offset, scratch)
            elif len(scores) <= _FEW or not add_stretch(cost, stretch, line, scratch, sums):
                wide = read_only(stretch.astype(np.float64, copy=False))
                add_weighted(cost, wide, read_only(np.ones(len(wide))), line, scratch, sums)

    def _finish(self, sums: Floats) -> Derivatives:
        """Equation 3: each class's mean, weighted by its prior."""
        sums[1, 1] *= -1  # the targets' log odds were negated
        with np.errstate(all="ignore"):  # a cost may overflow; callers look for that
            non, tar = sums / sums[:, :1, 1:2] * class_priors(self.tau)[:, None, None]
            total = non + tar
            upper = total[2:]
            return Derivatives(float(total[0, 0]), total[1], upper + np.triu(upper, 1).T)


@takes_threads
def objective(
    scores: Scores,
    weights: ArrayLike,
    offset: float,
    *,
    rule: Rule | str = "log",
    prior: float | None = None,
    tau: float | None = None,
    threads: int | None = None,
    executor: Client = None,
) -> tuple[float, Floats]:
    """The objective of an affine calibration (the paper's equation 3), and its gradient.

    With LLR = weights · scores + offset (equation 16), it is

        π · mean of cost_tar(LLR + τ) + (1 - π) · mean of cost_non(LLR + τ)

    Parameters
    ----------
    scores : Scores
        The labelled trials. Their weights, if any, weight the means.
    weights : array_like
        A, with a value for each system.
    offset : float
        B, a natural-log LLR.
    rule : Rule or str, default "log"
        A `Rule`, "log", "brier", "asymmetric", "boosting" or "ALPHA,BETA".
    prior : float, optional
        The target prior π that weights the two classes, between 0 and 1. By default 0.5.
    tau : float, optional
        Its log odds, τ = ln(π / (1 - π)) (equation 5), within ±700. Give this or `prior`.
    threads : int, optional
        The most threads to use. By default, one for each core that the process may use.
    executor : distributed.Client, optional
        A Dask cluster on which to run the passes over the scores.

    Returns
    -------
    value : float
        The objective. The log rule's is in nats.
    gradient : ndarray of shape (systems + 1,)
        Its derivatives in the weights, and then in the offset.

    Raises
    ------
    InputError
        If there is not one weight for each system, or a score leaves the gradient undefined.

    Examples
    --------
    >>> value, gradient = objective(Scores([1.0], [-1.0]), [0.0], 0.0, rule="brier")
    >>> value, gradient.tolist()
    (0.75, [-0.75, 0.0])
    """
    conversion, notes = conversion_for(meanings_in(scores))
    warn(*notes)
    converted = Converted(source_of(scores), conversion, finite=True, way_out="Remove such trials")
    slopes = as_array(weights, "weights").reshape(-1).tolist()
    if len(slopes) != scores.n_systems:
        raise InputError(
            f"got {counted(len(slopes), 'weight')} for {counted(scores.n_systems, 'system')}. "
            "Give one weight for each system."
        )
    theta = np.array([*map(partial(number, name="a weight"), slopes), number(offset, "offset")])
    cost = Objective(as_rule(rule), prior_log_odds(prior, tau), Frame.raw(len(slopes)), theta, 1)
    value, gradient, _ = cost.over(converted.source, Executor("objective", executor))
    if not np.isfinite(gradient).all():
        converted.check()
    return value, gradient
