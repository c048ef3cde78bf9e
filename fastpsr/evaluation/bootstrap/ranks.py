"""Which two of a figure's sorted replicates are the ends of its interval.

Each allowance changes how far out the percentiles are taken, and never the replicates. So an end
is a value that the figure can have, and a difference that rests on one or two errors reaches 0.
"""

import math

import numpy as np
import scipy

from fastpsr._types import Floats

_MOST_DEVIATE = 7.0  # a tail of 1e-12
_MOST_ACCELERATION = 0.1  # more would ask for percentiles that 1,000 replicates do not have


def deviate_for(confidence: float, size: int) -> float:
    """Student's t, in standard deviations of the replicates of `size` speakers.

    Few speakers give a spread that is both too small and uncertain, which this allows for.
    """
    t = -float(scipy.special.stdtrit(size - 1, (1 - confidence) / 2))
    return min(math.sqrt(size / (size - 1)) * t, _MOST_DEVIATE)


def tail_beyond(deviate: float) -> float:
    return float(scipy.special.ndtr(-deviate))


def ranks(of_speakers: Floats, of_pairs: Floats, deviate: float) -> tuple[int, int]:
    """The low end's place from the bottom and the high end's from the top, counted from 1."""
    reaches = [deviate, deviate]
    if np.isfinite(of_speakers).all() and (spread := np.ptp(of_speakers)):
        centred = (of_speakers - np.median(of_speakers)) / spread  # whose cubes cannot overflow
        centred -= centred.mean()
        variance = float(np.mean(centred**2))
        if len(of_pairs) and np.isfinite(of_pairs).all():
            deviate *= _narrowing(float(np.var(of_pairs / spread)) / variance)
        skewness = float(np.mean(centred**3)) / variance**1.5
        reaches = [_stretched(deviate, -skewness), _stretched(deviate, skewness)]
    low, high = (max(round(tail_beyond(each) * (len(of_speakers) + 1)), 1) for each in reaches)
    return low, high


def _narrowing(share: float) -> float:
    """The true standard error over the replicates', if the pairs have this share of the variance.

    The noise of a pair of speakers comes into a replicate with the first, with the second and with
    their product, which is twice too often. What is left cannot truly be less than the pairs' own
    variance, though its estimate can be, and even below 0.
    """
    return math.sqrt(min(max(1 - 2 * share, share), 1))


def _stretched(deviate: float, skewness: float) -> float:
    """Further out on the side of the long tail, by the acceleration of Efron's BCa interval.

    A sample that missed the few hard speakers has both a low cost and a small spread. BCa would
    also pull the other end in, but products of draws overstate the skew too much for that.
    """
    acceleration = min(max(skewness / 6, 0), _MOST_ACCELERATION)
    shifted = acceleration + deviate
    return acceleration + shifted / (1 - acceleration * shifted)
