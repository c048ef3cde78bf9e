"""The user's own operating points, beside or in place of a protocol's."""

from collections.abc import Iterable, Sequence
from statistics import fmean

from fastpsr.errors import InputError
from fastpsr.protocols.plans import Plan
from fastpsr.roc.cprimary import PRIMARY_PRIORS
from fastpsr.roc.dcf import Application

DEFAULT_PRIORS = (0.05, *PRIMARY_PRIORS)  # of the points that an evaluation shows

Priors = Iterable[float] | float | None


def shown_points(
    has_protocol: bool, priors: Priors, cost_miss: float, cost_fa: float
) -> tuple[Application, ...]:
    """The points that an evaluation shows beside a protocol's own."""
    if has_protocol and priors is None and (cost_miss, cost_fa) != (1, 1):
        raise InputError("a protocol fixes its own costs. Add --prior for points of your own.")
    if priors is None:
        priors = () if has_protocol else DEFAULT_PRIORS
    return _applications(priors, cost_miss, cost_fa)


def chosen_points(planned: Plan, priors: Priors, *costs: float) -> tuple[Application, ...]:
    """A plan's own points, or else the user's in their place."""
    if priors is None and costs == (1, 1):
        return planned.primary
    if planned.protocol:
        raise InputError(
            "a protocol fixes the operating points. "
            "Leave out either --protocol, or --prior and the costs."
        )
    if not (points := _applications(PRIMARY_PRIORS if priors is None else priors, *costs)):
        raise InputError("give at least one prior.")
    return points


def mean_log_odds(points: Sequence[Application]) -> float:
    """The τ that stands for some points together."""
    return 0.0 - fmean(at.threshold for at in points)  # which, unlike a negation, never gives -0


def _applications(
    priors: Iterable[float] | float, cost_miss: float, cost_fa: float
) -> tuple[Application, ...]:
    """An operating point for each prior, at the same costs."""
    chosen = priors if isinstance(priors, Iterable) else [priors]
    return tuple(Application(prior, cost_miss, cost_fa) for prior in chosen)
