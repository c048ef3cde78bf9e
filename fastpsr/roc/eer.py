"""The equal error rate: where the ROC, or its convex hull, has Pmiss = Pfa."""

import math
from typing import NamedTuple

from fastpsr.roc.curve import Roc


def equal_error_rate(roc: Roc) -> float:
    """The EER, by linear interpolation between the curve's points."""
    (p_miss, p_fa), i = roc.rates, equal_error_bin(roc)
    rise, fall = p_miss[i + 1] - p_miss[i], p_fa[i] - p_fa[i + 1]
    return float((p_miss[i] * fall + p_fa[i] * rise) / (rise + fall))


def equal_error_bin(roc: Roc) -> int:
    p_miss, p_fa = roc.rates
    return roc.crossing(p_miss >= p_fa)


def equal_error_place(roc: Roc) -> int:
    """The first bin to accept, for the two rates to be as near as a threshold can make them."""
    (p_miss, p_fa), i = roc.rates, equal_error_bin(roc)
    return i if p_fa[i] - p_miss[i] <= p_miss[i + 1] - p_fa[i + 1] else i + 1


class Cut(NamedTuple):
    """A place between two of the sorted trials."""

    p_miss: float
    p_fa: float
    last_rejected: int  # that trial's bin, or -1 if there is none


def closest_cut(roc: Roc) -> Cut:
    """ASVspoof's way: reject the sorted trials one by one, until the two rates are closest.

    Within a tie, the targets go first. Without `counts`, a bin can be cut anywhere.
    """
    (p_miss, p_fa), i = roc.rates, equal_error_bin(roc)
    n_non, n_tar = (each[i] for each in roc.counts) if roc.counts else (math.inf, math.inf)
    misses = _steps_around(p_fa[i], p_miss[i], p_miss[i + 1], n_tar)
    alarms = _steps_around(p_miss[i + 1], p_fa[i], p_fa[i + 1], n_non)
    cuts = [(miss, p_fa[i]) for miss in misses] + [(p_miss[i + 1], alarm) for alarm in alarms]
    miss, alarm = min(cuts, key=lambda rates: abs(rates[0] - rates[1]))
    is_before_the_bin = (miss, alarm) == (p_miss[i], p_fa[i])
    return Cut(float(miss), float(alarm), i - 1 if is_before_the_bin else i)


def asvspoof_eer(roc: Roc) -> float:
    """The mean of the two rates at their closest."""
    cut = closest_cut(roc)
    return (cut.p_miss + cut.p_fa) / 2


def _steps_around(goal: float, start: float, end: float, steps: float) -> list[float]:
    """The two values nearest to `goal` of a rate that goes from start to end in equal steps."""
    if start == end:
        return [start]
    share = min(max((goal - start) / (end - start), 0), 1)
    shares = [share]
    if math.isfinite(steps):
        shares = [math.floor(share * steps) / steps, math.ceil(share * steps) / steps]
    return [start + each * (end - start) for each in shares]
