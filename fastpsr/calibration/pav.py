"""The PAV calibrator: the rising map of the paper's section 6.1, for new scores."""

from dataclasses import dataclass

import numpy as np

from fastpsr._types import Array, Floats
from fastpsr.calibration.model import PlainModel
from fastpsr.errors import InputError, counted


@dataclass(frozen=True, eq=False)
class PavModel(PlainModel):
    """The PAV calibrator (the paper's section 6.1): a rising map of one system's scores.

    It is linear between the points (knots, llrs), and constant beyond them.

    Parameters
    ----------
    knots : array_like
        Converted scores, strictly rising.
    llrs : array_like
        The natural-log LLR at each knot. They never fall.
    score_type, reverse, clip, quality, elub, training
        Keyword-only, and described under `Model`.

    Raises
    ------
    InputError
        If the two differ in length, are out of order or are not finite.

    Examples
    --------
    >>> PavModel([0.0, 1.0], [-2.0, 2.0]).apply([-9.0, 0.75, 9.0]).tolist()
    [-2.0, 1.0, 2.0]
    """

    kind = "pav"

    knots: Floats
    llrs: Floats

    def __post_init__(self) -> None:
        self._freeze("knots", "llrs")
        knots, llrs = self.knots, self.llrs
        if len(knots) != len(llrs) or np.any((knots[1:] <= knots[:-1]) | (llrs[1:] < llrs[:-1])):
            raise InputError("a PAV model needs rising knots, and as many LLRs that never fall.")

    @property
    def n_systems(self) -> int:
        """How many scores it takes for each trial: always 1."""
        return 1

    def _llrs(self, scores: Array) -> Floats:
        scores = scores.reshape(-1)
        llrs = np.interp(scores, self.knots, self.llrs)
        for left in self._extreme_segments:
            ends = slice(left, left + 2)
            inside = (scores >= self.knots[left]) & (scores < self.knots[left + 1])
            llrs[inside] = _on_segment(scores[inside], self.knots[ends], self.llrs[ends])
        llrs[np.isnan(scores)] = np.nan  # a single knot would hide it
        return np.clip(llrs, self.llrs[0], self.llrs[-1], out=llrs)

    @property
    def _extreme_segments(self) -> list[int]:
        """The first knot of each segment whose slope overflows or underflows in np.interp."""
        with np.errstate(all="ignore"):
            rises = np.diff(self.llrs)
            slopes = rises / np.diff(self.knots)
        is_extreme = ~np.isfinite(slopes) | (slopes < np.finfo(float).smallest_normal)
        return [int(left) for left in np.flatnonzero(is_extreme & (rises > 0))]

    def _in_words(self) -> str:
        knots = counted(len(self.knots), "knot")
        return f"from {self.llrs[0]:.4g} to {self.llrs[-1]:.4g} through {knots}"


def _on_segment(scores: Array, knots: Floats, llrs: Floats) -> Floats:
    """Interpolation by the fraction of the way along, which cannot overflow."""
    scale = 0.5 if np.abs(knots).max() > 1 else 1.0  # halving would round the smallest floats
    low, high = scale * knots
    fractions = (scale * scores.astype(np.float64) - low) / (high - low)
    return np.asarray((1 - fractions) * llrs[0] + fractions * llrs[1])
