"""The function that a fit minimises."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from fastpsr._types import Floats
from fastpsr.calibration.training.descent import Descent, Outcome
from fastpsr.engine.executor import Executor
from fastpsr.engine.reductions import Reduction
from fastpsr.engine.tables import Block, Source
from fastpsr.rules.family import Rule, expected_cost
from fastpsr.rules.objective import Derivatives, Frame, Objective

_SHORT = 1e-4  # of a change in the log odds: a sixth of its cube is 2e-13


@dataclass(frozen=True)
class Problem:
    """The objective over the prior-only cost, plus the penalty, in standardised coordinates."""

    source: Source
    executor: Executor
    rule: Rule
    tau: float
    frame: Frame
    reach: Floats
    stiffness: Floats  # the penalty is half of stiffness · theta²
    sampled: "Problem | None" = None  # the same on a sample of the trials
    # The work of the latest pass with a Hessian, and each class's sums from it.
    _latest: list[tuple[Objective, Floats]] = field(default_factory=list, init=False, compare=False)

    @cached_property
    def prior_cost(self) -> float:
        """The objective of LLRs that are all 0."""
        return expected_cost(self.rule, self.tau, 0.0, 1.0, 1.0)

    @property
    def _bend(self) -> float:
        """How fast the log of a trial's curvature can change with its log odds."""
        return max(self.rule.alpha, self.rule.beta, 1.0)

    def _objective(self, theta: Floats, order: int) -> Objective:
        return Objective(self.rule, self.tau, self.frame, theta, order)

    def __call__(self, theta: Floats, order: int = 2) -> Derivatives:
        work = self._objective(theta, order)
        reduction = work.reduction
        unfinished: Reduction[Block, Any] = replace(reduction, finish=lambda sums: sums)
        sums: Floats = self.executor.reduce(self.source, unfinished)
        if order == 2:
            self._latest[:] = [(work, sums.copy())]
        value, gradient, hessian = reduction.finish(sums)
        pull = self.stiffness * theta
        with np.errstate(all="ignore"):
            return Derivatives(
                float(value / self.prior_cost + pull @ theta / 2),
                gradient / self.prior_cost + pull,
                hessian / self.prior_cost + np.diag(self.stiffness),
            )

    def by_class(self, theta: Floats) -> Floats | None:
        """Rows of each class's weight and of its part of the objective, without another pass.

        A descent ends at its latest pass or a short step from it. The quadratic is then off by
        about the cube of the change in the log odds, which must be below rounding, or this is None.
        """
        if not self._latest:
            return None
        work, sums = self._latest[0]
        move = theta - work.theta
        if self._bend * np.abs(move) @ self.reach > _SHORT:
            return None
        masses, parts = sums[:, 0, 1], []
        for own in np.eye(2):  # one class's sums, with the other's zeroed but for its weight
            alone = sums * own[:, None, None]
            alone[:, 0, 1] = masses
            value, gradient, hessian = work.reduction.finish(alone)
            parts.append(value + move @ (gradient + hessian @ move / 2))
        return np.array([masses, parts])

    def descend(self, start: Floats, patience: int | None = None) -> Outcome:
        # A convex problem is known by now to have a minimum, however flat the way there.
        patience = patience or (800 if self.rule.is_convex else 30)
        return Descent(
            self, self.reach, patience, self._bend, self.rule.is_convex, self.sampled
        ).run(start)

    def stiffened(self, more: float) -> "Problem":
        """The same with more penalty on every slope."""
        return replace(
            self, stiffness=self.stiffness + np.r_[np.full(len(self.frame.gain), more), 0]
        )

    def shrunk(self, start: Floats) -> Floats:
        """`start`, scaled down if need be until it costs no more than LLRs of 0."""
        for shrink in 0.25 ** np.arange(16):
            if self(shrink * start, order=0).value <= 1:
                return np.asarray(shrink * start)
        return 0 * start
