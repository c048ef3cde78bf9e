"""Speaker-disjoint folds.

Speakers are dealt into folds, so a trial belongs to one fold or to a pair. It is scored by a
model that was trained on the trials with neither side in either. Every trial is scored once.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fastpsr._types import Array, Ints, Mask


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

    def pairs(self, speakers: Array) -> Ints:
        """The number of each trial's pair of folds, which is under count²."""
        enrol, test = self.of_speaker.take(speakers).T
        return np.asarray(np.minimum(enrol, test) * self.count + np.maximum(enrol, test))

    def apart(self, pair: int, others: Array) -> Mask:
        """Which other pairs have no fold in common with it."""
        (a, b), (c, d) = divmod(pair, self.count), np.divmod(others, self.count)
        return np.asarray((c != a) & (c != b) & (d != a) & (d != b))
