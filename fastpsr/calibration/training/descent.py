"""Minimising an objective by Newton's method and BFGS, in as few passes over the data as can be.

There are few parameters and very many trials, so the cost is in the passes, and one pass gives
the value, the gradient and the exact Hessian together. From them follows the Newton step: the
move to the bottom of the quadratic that matches the objective at this point. The descent goes in
rounds, each from the best point so far:

1. If the Hessian is positive definite and the Newton step is negligible, this is the minimum. A
   step that is short, but not negligible, is taken without a pass to confirm it (`_landed`).
2. Far from the minimum the quadratic misleads and, for a non-convex rule, may have no bottom. So
   SciPy's BFGS runs for a few iterations, for the sake of its line search (`_bfgs`). Its
   coordinates make the Hessian ±1, so that its first step is Newton's, turned downhill where the
   curvature is negative. Steps are kept short, since a long one could leap into another valley.
3. Near the minimum, or where BFGS gained nothing, a plain Newton step is taken (`_newton`). There
   the value changes by less than its rounding error, which stalls a line search, while the
   gradient is still exact. A convex objective has one valley, so there the first few rounds go
   straight to this step, and are usually enough.

Where a sample of the trials is at hand, it tells how the gradient departs from the quadratic along
a Newton step, and the step is corrected for that (`_corrected`). This often saves a pass.

It gives up when no step helps, or when too many rounds gain nothing that rounding can show.

SciPy's own verdict on convergence is not used: its tolerance is absolute, and it can report
failure at the right answer and success at a wrong one. The relative length of the Newton step
means the same at any scale or prior.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy  # whose `optimize` takes time to import, and is loaded at its first use

from fastpsr._types import Floats
from fastpsr.rules.objective import Derivatives

TOLERANCE = 1e-8
_TOLERANCE_AT_ROUNDING = 1e-6  # accepted when rounding error leaves no better point to find
_NEAR = 1e-3  # from a Newton step this short, more of them beat BFGS's updates
_SHORT = 2e-5  # the longest Newton step that may be taken without a pass to confirm it
_SINGULAR = 1e-14  # of the scaled Hessian's eigenvalues
_NOISE = 1e-14  # the relative rounding error of an objective
_STRIDE = 0.5  # the longest first step of a round, relative to the size of theta
_ITERATIONS = 3  # in a round, after which BFGS starts afresh from the exact Hessian
_NEWTON_ROUNDS = 8  # of a convex objective, before BFGS joins in
_CORRECTED = 0.2  # the longest Newton step that a sample corrects
_MOST_ROUNDS = 1000


@dataclass(frozen=True)
class Point:
    """The objective, its gradient and its curvature at one value of the parameters, theta."""

    theta: Floats
    value: float
    gradient: Floats
    basis: Floats  # columns along which the Hessian is ±1
    condition: float  # infinite unless the Hessian is positive definite
    step: float  # the Newton step's largest relative change to a parameter

    @property
    def newton(self) -> Floats:
        return -self.basis @ (self.basis.T @ self.gradient)

    @property
    def gain(self) -> float:
        """What the Newton step should take off the objective."""
        return float(-self.newton @ self.gradient / 2)

    def within(self, tolerance: float) -> bool:
        return self.step <= tolerance and self.condition < np.inf


class Outcome(NamedTuple):
    """Where a descent ended, and whether that is a minimum."""

    point: Point
    converged: bool


class _Stop(Exception):
    """Ends a round of BFGS from inside its line search."""


@dataclass
class Descent:
    """Follows a function downhill to the nearest minimum.

    `reach` is the largest magnitude that each parameter multiplies. It makes the test of
    convergence one on the LLRs, so that a far outlier cannot fake it. `patience` is how many
    steps may go by with no gain that rounding can show: a collapsing fit takes them for ever.
    `bend` is how fast the log of a trial's curvature changes with its log odds.
    `sampled` is the function on a sample of the trials.
    """

    function: Callable[[Floats], Derivatives]
    reach: Floats
    patience: int
    bend: float
    is_convex: bool = False
    sampled: Callable[[Floats], Derivatives] | None = None

    def run(self, start: Floats) -> Outcome:
        with np.errstate(all="ignore"):
            self.best = self._at(start)
            idle = 0
            for number in range(_MOST_ROUNDS):
                here = self.best
                if (landed := self._landed(here)).within(TOLERANCE):
                    return Outcome(landed, True)
                if here.value == np.inf or idle > self.patience:
                    break
                is_far = here.gain > 100 * _NOISE * here.value and not here.within(_NEAR)
                is_early = self.is_convex and number < _NEWTON_ROUNDS
                if is_far and not (is_early and here.condition < np.inf):
                    self._bfgs(here)
                if self.best is here:
                    self._newton(here)
                if self.best.value >= here.value * (1 - 100 * _NOISE):
                    idle += 1
                    if here.within(_TOLERANCE_AT_ROUNDING) and self.best.step >= here.step:
                        self.best = here
                if self.best is here:
                    break
        return Outcome(self.best, self.best.within(_TOLERANCE_AT_ROUNDING))

    def _landed(self, here: Point) -> Point:
        """The point a Newton step away, if the step that would then be left is negligible.

        The Hessian changes along a step by at most `bend` times the largest change in any
        trial's log odds, and that fraction of the step is left. For the log and boosting rules
        this is a bound; for the others it is an estimate, so the step itself must be short too.
        """
        if here.step <= TOLERANCE or not here.within(_SHORT):
            return here
        left = self.bend * float(np.abs(here.newton) @ self.reach) * here.condition**0.5
        landed = replace(here, theta=here.theta + here.newton, value=here.value - here.gain)
        return replace(landed, gradient=here.gradient * left, step=here.step * left)

    def _bfgs(self, origin: Point) -> None:
        """A few iterations, in coordinates that make the first one a Newton step."""
        basis = origin.basis * np.sqrt(_brake(origin))

        def function(u: Floats) -> tuple[float, Floats]:
            move = basis @ u
            if not _length(origin, move) <= 2 * _STRIDE:  # it might leap over the minimum
                raise _Stop
            point = self._at(origin.theta + move) if u.any() else origin
            if point.value < self.best.value:
                self.best = point
            if self.best.within(_NEAR) or point.value == np.inf:
                raise _Stop
            if self.best.gain <= 100 * _NOISE * self.best.value:  # too small for a line search
                raise _Stop
            return point.value, basis.T @ point.gradient

        with suppress(_Stop):
            start = np.zeros(len(basis))
            scipy.optimize.minimize(
                function, start, jac=True, method="BFGS", tol=0, options={"maxiter": _ITERATIONS}
            )

    def _newton(self, origin: Point) -> None:
        """A step that trusts the gradient, which stays exact where the value is flat."""
        move = self._corrected(origin) * _brake(origin)
        for shrink in 0.25 ** np.arange(12):
            theta = origin.theta + shrink * move
            if np.array_equal(theta, origin.theta):
                return
            point = self._at(theta)
            if point.value <= origin.value * (1 + _NOISE):
                self.best = point
                return

    def _corrected(self, origin: Point) -> Floats:
        """The Newton step, and the next one as the sample foretells it, if that is much shorter."""
        move = origin.newton
        if not (self.sampled and origin.within(_CORRECTED)):
            return move
        before, after = self.sampled(origin.theta), self.sampled(origin.theta + move)
        left = after.gradient - before.gradient - before.hessian @ move
        more = replace(origin, gradient=left).newton
        return move + more if _length(origin, more) < _length(origin, move) / 4 else move

    def _at(self, theta: Floats) -> Point:
        value, gradient, hessian = self.function(theta)
        scale = np.sqrt(np.abs(hessian.diagonal()))
        scaled = hessian / scale / scale[:, None]
        if not (np.isfinite(value + gradient).all() and np.isfinite(scaled).all()):
            return Point(theta, np.inf, gradient, np.eye(len(theta)), np.inf, np.inf)
        curvatures, axes = np.linalg.eigh(scaled)
        basis = axes / np.sqrt(np.maximum(np.abs(curvatures), _SINGULAR)) / scale[:, None]
        condition = curvatures[-1] / curvatures[0] if curvatures[0] > _SINGULAR else np.inf
        step = np.abs(basis @ (basis.T @ gradient)) / (np.abs(theta) + 1 / self.reach)
        return Point(theta, value, gradient, basis, float(condition), float(step.max()))


def _length(origin: Point, move: Floats) -> float:
    return float(np.abs(move).max() / (1 + np.abs(origin.theta).max()))


def _brake(origin: Point) -> float:
    """The fraction of the Newton step that stays within the stride."""
    return _STRIDE / max(_length(origin, origin.newton), _STRIDE)
