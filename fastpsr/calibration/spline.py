"""The spline calibration: a strictly rising map that can be right at every threshold."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from fastpsr._types import Array, Floats
from fastpsr.calibration.affine import AffineModel
from fastpsr.calibration.model import PlainModel
from fastpsr.engine.columns import as_floats
from fastpsr.errors import InputError
from fastpsr.kernels import rows
from fastpsr.kernels.jit import read_only


@dataclass(frozen=True, eq=False)
class SplineModel(PlainModel):
    """A strictly rising map of one system's scores, or of a fusion's, with a few knots.

    It is linear between the points (knots, llrs), and its end pieces extend beyond them.

    Parameters
    ----------
    knots : array_like
        At least two converted scores, or fused ones, strictly rising.
    llrs : array_like
        The natural-log LLR at each knot, strictly rising.
    fusion : array_like, optional
        A weight for each system, and then for each quality measure. The knots are then on the
        weighted sum. It is empty for one system.
    score_type, reverse, clip, quality, elub, training
        Keyword-only, and described under `Model`.

    Raises
    ------
    InputError
        If the knots and the LLRs differ in length, do not rise or are not finite.

    Examples
    --------
    >>> SplineModel([0.0, 1.0, 2.0], [-2.0, 2.0, 3.0]).apply([-1.0, 0.75, 4.0]).tolist()
    [-6.0, 1.0, 5.0]
    """

    kind = "spline"

    knots: Floats
    llrs: Floats
    fusion: Floats = field(default_factory=lambda: np.empty(0))

    def __post_init__(self) -> None:
        self._freeze("knots", "llrs")
        if np.size(self.fusion):
            self._freeze("fusion")
        else:
            object.__setattr__(self, "fusion", read_only(np.empty(0)))
        knots = self.knots
        if not (len(knots) == len(self.llrs) > 1 and (knots[1:] > knots[:-1]).all()):
            raise InputError("a spline needs two or more rising knots, and as many LLRs.")
        if not ((self._slopes > 0) & np.isfinite(self._slopes)).all():
            raise InputError("a spline's LLRs must rise, with slopes that are finite and above 0.")

    @property
    def n_systems(self) -> int:
        """How many scores it takes for each trial, apart from the quality measures."""
        return max(len(self.fusion), 1) - len(self.quality)

    @cached_property
    def _slopes(self) -> Floats:
        with np.errstate(all="ignore"):
            return read_only(np.diff(self.llrs / 2) / np.diff(self.knots / 2))

    @cached_property
    def _fused(self) -> AffineModel | None:
        return AffineModel(self.fusion, 0.0, quality=self.quality) if len(self.fusion) else None

    def _llrs(self, scores: Array) -> Floats:
        scores = self._fused._llrs(scores) if self._fused else as_floats(scores).reshape(-1)
        llrs = np.empty(len(scores))
        knots, at_knots, slopes = map(read_only, (self.knots, self.llrs, self._slopes))
        rows.spline(read_only(np.ascontiguousarray(scores)), knots, at_knots, slopes, llrs)
        return llrs

    def _in_words(self) -> str:
        low, high = self.llrs[[0, -1]]
        words = f"a spline from {low:.4g} to {high:.4g} through {len(self.knots)} knots"
        if self._fused:
            # The fusion needs the training record and the conversion to name its inputs.
            fused = replace(self._fused, training=self.training, **vars(self._conversion))
            words += f", of {fused._in_words().removesuffix(' + 0')}"
        return words
