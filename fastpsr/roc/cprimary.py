"""Cprimary, the paper's equation 17: the mean DCF at a few operating points."""

from collections.abc import Sequence
from statistics import fmean

from fastpsr.roc.curve import Roc
from fastpsr.roc.dcf import Application, best_point

PRIMARY_PRIORS = (0.01, 0.001)  # NIST SRE12's, whose thresholds are ln 99 and ln 999
SRE12 = tuple(map(Application, PRIMARY_PRIORS))


def mean_actual_dcf(roc: Roc, points: Sequence[Application]) -> float:
    """The mean DCF over the operating points, each at its Bayes threshold."""
    return fmean(float(at.dcf(*roc.errors[at.threshold])) for at in points)


def mean_minimum_dcf(roc: Roc, points: Sequence[Application]) -> float:
    """The mean DCF over the operating points, each at its best threshold."""
    return fmean(best_point(at, *roc.hull.rates).dcf for at in points)
