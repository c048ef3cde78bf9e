"""The function that a fit minimises."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastpsr._types import Floats
from fastpsr.calibration.training.descent import Descent, Outcome
from fastpsr.engine.executor import Executor
from fastpsr.engine.tables import Source
from fastpsr.rules.family import Rule, expected_cost
from fastpsr.rules.objective import Derivatives, Frame, Objective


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

    @cached_property
    def prior_cost(self) -> float:
        """The objective of LLRs that are all 0."""
        return expected_cost(self.rule, self.tau, 0.0, 1.0, 1.0)

    def __call__(self, theta: Floats, order: int = 2) -> Derivatives:
        work = Objective(self.rule, self.tau, self.frame, theta, order)
        value, gradient, hessian = work.over(self.source, self.executor)
        pull = self.stiffness * theta
        with np.errstate(all="ignore"):
            return Derivatives(
                float(value / self.prior_cost + pull @ theta / 2),
                gradient / self.prior_cost + pull,
                hessian / self.prior_cost + np.diag(self.stiffness),
            )

    def descend(self, start: Floats, patience: int | None = None) -> Outcome:
        # A convex problem is known by now to have a minimum, however flat the way there.
        patience = patience or (800 if self.rule.is_convex else 30)
        bend = max(self.rule.alpha, self.rule.beta, 1.0)
        return Descent(self, self.reach, patience, bend).run(start)

    def shrunk(self, start: Floats) -> Floats:
        """`start`, scaled down if need be until it is no worse than saying nothing."""
        for shrink in 0.25 ** np.arange(16):
            if self(shrink * start, order=0).value <= 1:
                return np.asarray(shrink * start)
        return 0 * start
