"""Speaker-disjoint folds.

Speakers are dealt into folds, so a trial belongs to one fold or to a pair. It is scored by a
model that was trained on the trials with neither side in either. Every trial is scored once.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fastpsr._types import Array, Ints, Mask
from fastpsr.engine.codes import Coded, code_type, look_up
from fastpsr.engine.columns import Column, Computed
from fastpsr.engine.tables import Table
from fastpsr.trials.rosters import sides_of


@dataclass(frozen=True)
class Folds:
    of_speaker: Ints
    count: int

    @classmethod
    def dealt(cls, speakers: int, count: int, seed: int) -> Self:
        """With as many folds as speakers, each is a fold of its own."""
        if count >= speakers:
            return cls(np.arange(speakers), speakers)
        return cls(np.random.default_rng(seed).permutation(speakers) % count, count)

    def pairs_in(self, table: Table) -> Column:
        """The number of each trial's pair of folds, under count², in a roster's table."""
        sides = (Coded(side, ()).lookup(self._narrow) for side in sides_of(table))
        return Computed(self._paired, tuple(sides))

    def pairs(self, speakers: Array) -> Array:
        """The number of the pair of folds for each row of two speakers."""
        return self._paired(*(look_up(self._narrow, side) for side in speakers.T))

    @property
    def _narrow(self) -> Array:
        """Each speaker's fold, in a type that just holds the number of a pair."""
        return self.of_speaker.astype(code_type(self.count**2))

    def _paired(self, enrol: Array, test: Array) -> Array:
        return np.asarray(np.minimum(enrol, test) * self.count + np.maximum(enrol, test))

    def apart(self, pair: int, others: Array) -> Mask:
        """Which other pairs have no fold in common with it."""
        (a, b), (c, d) = divmod(pair, self.count), np.divmod(others, self.count)
        return np.asarray((c != a) & (c != b) & (d != a) & (d != b))
