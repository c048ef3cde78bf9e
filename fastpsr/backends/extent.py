"""Where a set of vectors lies, so that one which is plainly of another kind can be refused.

A vector has two sizes: its length, and its distance from the set's median. Each column is measured
by its own typical deviation, so neither depends on the columns' units.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastpsr._types import Array, Floats, Mask
from fastpsr.backends.statistics import Sample
from fastpsr.errors import InputError

WILD = 100  # times the median distance. Such a vector alone outweighs 10,000 others in a variance
_FEWEST = 10  # vectors that can show what is usual
_ENOUGH = 2000  # vectors for the columns' medians
_LEAST_ACTIVE = 0.1  # the share of a column that must be off its median, to show a deviation
_CHANCE = 1e-9  # at most, that a vector of a set around the origin is refused as too short
_NO_LIMITS = np.array([[0, 0], [1, 1], [math.inf, math.inf]])


class Extent(NamedTuple):
    anchors: Floats  # the origin and the median, from which the two sizes are measured
    gains: Floats  # 1 over each column's typical deviation, or 0 if it has none
    limits: Floats  # three rows of the two sizes: the least allowed, the median, and the most

    @property
    def has_limits(self) -> bool:
        return bool(self.gains.any())

    def sizes(self, raw: Array) -> Floats:
        """Of shape (vectors, 2)."""
        apart = raw[:, None] - self.anchors
        apart *= self.gains
        return np.asarray(np.sqrt(np.einsum("ijk,ijk->ij", apart, apart)))

    def sizes_in(self, sample: Sample) -> Floats:
        return np.vstack(list(sample.in_blocks(self.sizes, "measuring the vectors")))

    def moved(self, shift: Floats) -> "Extent":
        """That of the same vectors in another place, whose lengths there are unknown."""
        limits = np.where([True, False], _NO_LIMITS, self.limits)
        return Extent(self.anchors + np.outer([0, 1], shift), self.gains, limits)

    def check(self, sizes: Floats, called: Callable[[int], str]) -> None:
        """A vector that is NaN passes."""
        if not np.count_nonzero(is_out := (sizes < self.limits[0]) | (sizes > self.limits[2])):
            return
        row, which = np.argwhere(is_out)[0].tolist()
        what = ("length", "distance from their centre")[which]
        raise InputError(
            f"{called(row)} is unlike the vectors that the back end was made for: its {what} is "
            f"{sizes[row, which] / self.limits[1, which]:.2g} times the usual one. Give vectors as "
            "the extractor gave them, scaled only as in training, and leave out any that failed. "
            "For another kind of vector, train the back end with --adapt and fit the model again."
        )


def survey(sample: Sample) -> tuple[Extent, Mask]:
    """A set's extent, and which of its vectors are wild. Medians keep those from hiding."""
    some = sample.vectors[sample.rows[:: math.ceil(len(sample.rows) / _ENOUGH)]].astype(float)
    median = np.median(some, axis=0)
    gains = np.array([_gain(column) for column in np.abs(some - median).T])
    extent = Extent(np.outer([0, 1], median), gains, _NO_LIMITS)
    if not extent.has_limits:
        return extent, np.zeros(len(sample.rows), bool)
    with np.errstate(all="ignore"):  # a wild vector's sizes may be infinite
        sizes = extent.sizes_in(sample)
        limits = np.transpose([_limits(each) for each in sizes.T])
    limits[0, 1] = 0  # no vector is too near the median
    if limits[1, 0] < 2 * limits[1, 1]:  # nor, in few dimensions, too near an origin in their midst
        limits[0, 0] = min(limits[0, 0], limits[1, 0] * _CHANCE ** (1 / np.count_nonzero(gains)))
    return extent._replace(limits=limits), sizes[:, 1] > WILD * limits[1, 1]


def _gain(deviations: Floats) -> float:
    active = deviations[deviations > np.finfo(float).tiny]
    if len(deviations) < _FEWEST or len(active) < _LEAST_ACTIVE * len(deviations):
        return 0.0
    return 1 / float(np.median(active))


def _limits(sizes: Floats) -> tuple[float, float, float]:
    """A factor of 2 beyond nearly all the sizes, and more for a small set or for long tails."""
    least, low, high, most = np.quantile(sizes, [0.001, 0.01, 0.99, 0.999], method="nearest")
    median, margin = float(np.median(sizes[sizes > 0])), 2 + (100 / len(sizes)) ** 2
    return (
        min(least / margin, low * (low / median) ** 3),
        median,
        max(most * margin, high * (high / median) ** 2),
    )
