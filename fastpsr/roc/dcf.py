"""The detection cost function (DCF) of an application, and its minimum over thresholds."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fastpsr._types import Floats
from fastpsr.errors import InputError
from fastpsr.support.checks import positive, probability


@dataclass(frozen=True)
class Application:
    """An operating point: a target prior and the costs of the two errors.

    Parameters
    ----------
    prior : float
        The probability of a target, strictly between 0 and 1.
    cost_miss, cost_fa : float, default 1
        The cost of a miss and of a false alarm. Only their ratio matters.

    Examples
    --------
    >>> round(Application(0.01).threshold, 4)  # ln 99
    4.5951
    """

    prior: float
    cost_miss: float = 1.0
    cost_fa: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "prior", probability(self.prior, "--prior"))
        object.__setattr__(self, "cost_miss", positive(self.cost_miss, "--cost-miss"))
        object.__setattr__(self, "cost_fa", positive(self.cost_fa, "--cost-fa"))
        _cost_ratio(self)

    @property
    def threshold(self) -> float:
        """The natural-log LLR from which accepting is the cheaper decision."""
        return math.log(_cost_ratio(self))

    def dcf(self, p_miss: Floats | float, p_fa: Floats | float) -> Floats:
        """The expected cost, divided by that of the cheaper of accepting all and accepting none.

        With b = (1 - prior) · cost_fa / (prior · cost_miss), it is (Pmiss + b·Pfa) / min(1, b).

        Parameters
        ----------
        p_miss, p_fa : float or ndarray
            The error rates, as fractions.

        Returns
        -------
        ndarray
            The normalised DCF: 1 is no better than ignoring the scores.

        Examples
        --------
        >>> float(Application(0.2).dcf(0.25, 0.125))
        0.75
        """
        ratio = _cost_ratio(self)
        return np.asarray((p_miss + ratio * p_fa) / min(1.0, ratio))


class BestPoint(NamedTuple):
    """The point of a ROC at which an application costs least."""

    dcf: float
    p_miss: float
    p_fa: float
    place: int  # the first bin to accept


def best_point(at: Application, p_miss: Floats, p_fa: Floats) -> BestPoint:
    """The minimum DCF. It lies on the convex hull, so the hull's rates are enough."""
    costs = at.dcf(p_miss, p_fa)
    best = int(costs.argmin())
    return BestPoint(float(costs[best]), float(p_miss[best]), float(p_fa[best]), best)


@lru_cache(maxsize=1024)
def _cost_ratio(at: Application) -> float:
    """exp(threshold), in exact fractions, so that a prior of 0.05 gives ln 19 to the last bit."""
    prior, miss, fa = (Fraction(repr(x)) for x in (at.prior, at.cost_miss, at.cost_fa))
    ratio = (1 - prior) * fa / (prior * miss)
    if not 1e-300 < ratio < 1e300:
        raise InputError(
            "--prior and the costs put the threshold beyond float64's range. "
            "Give a prior nearer to 0.5, or costs nearer to each other."
        )
    return float(ratio)
