"""The PAV calibrator: the rising map of the paper's section 6.1, for new scores."""

from dataclasses import dataclass

import numpy as np

from fastpsr._types import Array, Floats
from fastpsr.calibration.model import PlainModel
from fastpsr.errors import InputError, counted


@dataclass(frozen=True, eq=False)
class PavModel(PlainModel):
    """The PAV calibrator (the paper's section 6.1): a rising map of one system's scores.

    It is straight between the points (knots, llrs), and level beyond them.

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

    @property
    def _version(self) -> int:
        return 1  # it is level beyond its knots, so a reader that ignores `clip` loses nothing

    def _llrs(self, scores: Array) -> Floats:
        llrs = np.interp(scores.reshape(-1), self.knots, self.llrs)
        llrs[np.isnan(scores.reshape(-1))] = np.nan  # a single knot would hide it
        return np.clip(llrs, self.llrs[0], self.llrs[-1], out=llrs)

    def _in_words(self) -> str:
        knots = counted(len(self.knots), "knot")
        return f"from {self.llrs[0]:.4g} to {self.llrs[-1]:.4g} through {knots}"
