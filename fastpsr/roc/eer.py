"""The equal error rate: where the ROC, or its convex hull, has Pmiss = Pfa."""

from fastpsr.roc.curve import Roc


def equal_error_rate(roc: Roc) -> float:
    """With straight lines between the curve's points."""
    (p_miss, p_fa), i = roc.rates, equal_error_bin(roc)
    rise, fall = p_miss[i + 1] - p_miss[i], p_fa[i] - p_fa[i + 1]
    return float((p_miss[i] * fall + p_fa[i] * rise) / (rise + fall))


def equal_error_bin(roc: Roc) -> int:
    p_miss, p_fa = roc.rates
    return roc.crossing(p_miss >= p_fa)
