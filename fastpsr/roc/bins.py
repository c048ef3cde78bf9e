"""A histogram's bins: ranges of the score axis, with the trials that each holds."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fastpsr._types import Array, Floats, Ints, Mask
from fastpsr.kernels.bins import COUNT, HIGH, LOW, MAGNITUDE, SMALLEST


@dataclass(frozen=True)
class Bins:
    """Occupied bins, in rising order. Where `tight`, both bounds are scores that occur."""

    table: Floats  # laid out as in kernels.bins
    tight: Mask

    @classmethod
    def of(cls, low: Floats, high: Floats, sums: Array, tight: Mask) -> Self:
        """`sums` has a row for each class's counts and then, if weighted, for its weights."""
        table = np.empty((len(low), COUNT + len(sums)))
        table[:, LOW], table[:, HIGH], table[:, COUNT:] = low, high, sums.T
        return cls(table, tight)

    def __len__(self) -> int:
        return len(self.table)

    @property
    def low(self) -> Floats:
        return self.table[:, LOW]

    @property
    def high(self) -> Floats:
        return self.table[:, HIGH]

    @property
    def counts(self) -> tuple[Floats, Floats]:
        """The numbers of (non-targets, targets): whole, and exact to 2**53."""
        return self.table[:, COUNT], self.table[:, COUNT + 1]

    @property
    def sizes(self) -> Floats:
        """The number of trials in each bin."""
        return np.asarray(np.add(*self.counts))

    @property
    def masses(self) -> tuple[Floats, Floats]:
        """The weights of (non-targets, targets), which without trial weights are the counts."""
        return self.table[:, -2], self.table[:, -1]

    @property
    def shares(self) -> tuple[Floats, Floats]:
        """The fractions of (non-targets, targets) in each bin."""
        non, tar = self.masses
        return non / non.sum(), tar / tar.sum()

    @property
    def mixed(self) -> Mask:
        non, tar = self.counts
        return (non > 0) & (tar > 0)

    @property
    def divisible(self) -> Mask:
        return self.low < self.high

    @property
    def is_open_ended(self) -> Mask:
        """Beyond the root grid, where a bin's bounds may say little about its scores."""
        ends = np.abs(self.low), np.abs(self.high)
        inner, outer = np.minimum(*ends), np.maximum(*ends)
        return np.asarray((outer / 2 > inner) & (inner >= SMALLEST))

    def pooled(self, starts: Ints) -> Self:
        """The runs of bins that begin at `starts`, each as one bin."""
        lasts = np.r_[starts[1:], len(self)] - 1
        sums = np.array([np.add.reduceat(each, starts) for each in self.table.T[COUNT:]])
        tight = self.tight[starts] & self.tight[lasts]
        return self.of(self.low[starts], self.high[lasts], sums, tight)

    def replaced(self, chosen: Mask, children: Self) -> Self:
        """These bins with finer ones in place of the chosen."""
        kept = self.table.compress(~chosen, axis=0)
        is_old = np.zeros(len(kept) + len(children), bool)
        is_old[np.searchsorted(children.low, kept[:, LOW]) + np.arange(len(kept))] = True
        table, tight = np.empty((len(is_old), kept.shape[1])), np.empty(len(is_old), bool)
        rows = _as_rows(table)
        rows[is_old], rows[~is_old] = _as_rows(kept), _as_rows(children.table)
        tight[is_old], tight[~is_old] = self.tight[~chosen], children.tight
        return type(self)(table, tight)


def to_keys(scores: Floats) -> Ints:
    """Integers that order as the scores do, as the kernels make them."""
    return _flip((scores + 0.0).view(np.int64))


def from_keys(keys: Ints) -> Floats:
    return _flip(keys).view(np.float64)


def _flip(bits: Ints) -> Ints:
    return bits ^ ((bits >> 63) & MAGNITUDE)


def _as_rows(table: Floats) -> Array:
    """Each row as one item, which NumPy selects by mask without making a list of indices."""
    return table.view(f"V{8 * table.shape[1]}")[:, 0]
