"""The range of a set of vectors, so that one which is plainly of another kind can be refused.

A vector has four *sizes*: its length and its distance from the set's median, each measured in two
ways. The plain Euclidean way suits an embedding. The other divides each column by its typical
deviation, which suits measurements in several units. A *wild* vector is an extreme outlier.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastpsr._types import Array, Floats, Mask
from fastpsr.backends.statistics import Sample
from fastpsr.errors import InputError

WILD = 10  # times the median distance. Such a vector alone outweighs 100 others in a variance
_BEYOND_THE_REST = 5  # times the 99th percentile, so that a long tail is not taken as wild
_SURELY_WILD = 100  # times the median distance, however many there are
_FEWEST = 10  # vectors that can show what is usual
_ENOUGH = 2000  # vectors for the columns' medians
_LEAST_ACTIVE = 0.1  # the share of a column that must be off its median, to show a deviation
_CHANCE = 1e-9  # at most, that a vector of a set around the origin is refused as too short
_IS_LENGTH = np.array([True, True, False, False])  # of the four sizes
_NO_LIMITS = np.outer([0, 1, math.inf], np.ones(4))


class Extent(NamedTuple):
    anchors: Floats  # the origin and the median, from which the sizes are measured
    gains: Floats  # 1 over each column's typical deviation, or 0 if it has none
    limits: Floats  # three rows of the four sizes: the least allowed, the median, and the most

    @property
    def has_limits(self) -> bool:
        return bool(self.gains.any())

    def sizes(self, raw: Array) -> Floats:
        """Of shape (vectors, 4): the length, plain and scaled, and then the distance."""
        apart = raw[:, None] - self.anchors
        both = np.empty((len(raw), 2, 2))
        np.einsum("ijk,ijk->ij", apart, apart, out=both[..., 0])
        apart *= self.gains
        np.einsum("ijk,ijk->ij", apart, apart, out=both[..., 1])
        return np.sqrt(both.reshape(-1, 4))

    def sizes_in(self, sample: Sample) -> Floats:
        return np.vstack(list(sample.in_blocks(self.sizes, "measuring the vectors")))

    def moved(self, shift: Floats) -> "Extent":
        """The extent of the same vectors after a shift. It sets no limits on their lengths."""
        limits = np.where(_IS_LENGTH, _NO_LIMITS, self.limits)
        return Extent(self.anchors + np.outer([0, 1], shift), self.gains, limits)

    def check(self, sizes: Floats, called: Callable[[int], str]) -> None:
        """Raise InputError for the first vector with a size outside the limits. NaN passes."""
        if not np.count_nonzero(is_out := (sizes < self.limits[0]) | (sizes > self.limits[2])):
            return
        row, which = np.argwhere(is_out)[0].tolist()
        what = "length" if _IS_LENGTH[which] else "distance from their centre"
        raise InputError(
            f"{called(row)} is unlike the vectors that the back end was made for: its {what} is "
            f"{sizes[row, which] / self.limits[1, which]:.2g} times the usual one. Preprocess the "
            "vectors exactly as in training, and remove any failed ones from the file. For "
            "another kind of vector, train the back end with --adapt and fit the model again."
        )


def survey(sample: Sample) -> tuple[Extent, Mask]:
    """A set's extent, and which of its vectors are wild. It uses medians, which outliers resist."""
    some = sample.vectors[sample.rows[:: math.ceil(len(sample.rows) / _ENOUGH)]].astype(float)
    median = np.median(some, axis=0)
    gains = np.array([_gain(column) for column in np.abs(some - median).T])
    extent = Extent(np.outer([0, 1], median), gains, _NO_LIMITS)
    if not extent.has_limits:
        return extent, np.zeros(len(sample.rows), bool)
    with np.errstate(all="ignore"):  # a wild vector's sizes may be infinite
        sizes = extent.sizes_in(sample)
        limits = np.transpose([_limits(each) for each in sizes.T])
    least, usual, _ = limits
    least[~_IS_LENGTH] = 0  # no vector is too near the median
    if (usual[_IS_LENGTH] < 2 * usual[~_IS_LENGTH]).any():  # the origin is amid the vectors
        np.minimum(least, usual * _CHANCE ** (1 / np.count_nonzero(gains)), out=least)
    distances = sizes[:, ~_IS_LENGTH]
    tail = _BEYOND_THE_REST * np.quantile(distances, 0.99, axis=0, method="lower")
    most = np.clip(tail, WILD * usual[~_IS_LENGTH], _SURELY_WILD * usual[~_IS_LENGTH])
    return extent._replace(limits=limits), np.asarray((distances > most).any(axis=1))


def _gain(deviations: Floats) -> float:
    active = deviations[deviations > np.finfo(float).tiny]
    if len(deviations) < _FEWEST or len(active) < _LEAST_ACTIVE * len(deviations):
        return 0.0
    return 1 / float(np.median(active))


def _limits(sizes: Floats) -> tuple[float, float, float]:
    """The least size allowed, the median, and the greatest allowed.

    The limits lie a factor of 2 beyond nearly all the sizes, and further for a small set or for
    long tails. For length-normalised vectors √2 is ample, even for a mean of such vectors.
    """
    least, low, high, most = np.quantile(sizes, [0.001, 0.01, 0.99, 0.999], method="nearest")
    median = float(np.median(sizes[sizes > 0]))
    margin = (math.sqrt(2) if high < 1.01 * low else 2) + (100 / len(sizes)) ** 2
    return (
        min(least / margin, low * (low / median) ** 3),
        median,
        max(most * margin, high * (high / median) ** 2),
    )
