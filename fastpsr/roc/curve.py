"""The ROC, as the one value from which every metric is taken."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from fastpsr._types import Floats, Ints, Mask
from fastpsr.kernels.pav import pool


@dataclass(frozen=True, eq=False)
class Roc:
    """The weight of each class in rising bins of scores. The trials in a bin count as tied.

    That order is all that the EER and the minima need. The actual costs need the LLRs' values, and
    take them from `errors` and `log_cost`.
    """

    non: Floats
    tar: Floats
    errors: Mapping[float, tuple[float, float]] = field(default_factory=dict)  # (Pmiss, Pfa)
    log_cost: float = math.nan  # the log rule's objective at prior 0.5
    hidden_area: float = 0.0  # what the AUC gains from the order inside the bins, as far as known
    counts: tuple[Floats, Floats] | None = None  # of each bin's (non-targets, targets), if known

    @cached_property
    def rates(self) -> tuple[Floats, Floats]:
        """(Pmiss, Pfa) at thresholds below, between and above the bins."""
        # Each is summed from its own small end, where it needs its relative precision.
        misses, false_alarms = np.zeros((2, len(self.tar) + 1))
        np.cumsum(self.tar, out=misses[1:])
        np.cumsum(self.non[::-1], out=false_alarms[-2::-1])
        return misses / misses[-1], false_alarms / false_alarms[0]

    @property
    def shares(self) -> tuple[Floats, Floats]:
        """The fractions of (non-targets, targets) in each bin."""
        return self.non / self.non.sum(), self.tar / self.tar.sum()

    @property
    def llrs(self) -> Floats:
        """Each bin's own LLR, which is infinite where it holds one class."""
        non, tar = self.shares
        with np.errstate(divide="ignore"):
            return np.log(tar) - np.log(non)

    @cached_property
    def pav_starts(self) -> Ints:
        """The first bin of each PAV block."""
        return pool(self.non, self.tar)

    @cached_property
    def hull(self) -> "Roc":
        """The convex hull, whose bins are the PAV blocks."""
        starts = self.pav_starts
        return Roc(np.add.reduceat(self.non, starts), np.add.reduceat(self.tar, starts))

    def crossing(self, beyond: Mask) -> int:
        """The bin inside which the curve crosses a line. `beyond` marks the `rates` past it."""
        return int(np.argmax(beyond)) - 1
