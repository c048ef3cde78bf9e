"""The tandem fusion: a trial must pass both a speaker system and a countermeasure."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fastpsr._types import Array, Floats
from fastpsr.calibration.affine import AffineModel
from fastpsr.calibration.model import PlainModel
from fastpsr.errors import InputError
from fastpsr.kernels.jit import read_only
from fastpsr.kernels.tandem import soft_minimum
from fastpsr.support.checks import number


@dataclass(frozen=True, eq=False)
class TandemModel(PlainModel):
    """The fusion of a speaker system with countermeasures, which is high only where both are.

        LLR = -ln(exp(-v) + exp(-u))

    Here v is an affine function of the speaker system's score, and u of the countermeasures'.
    The LLR is never above the lower of the two, so neither system can make up for the other.

    Parameters
    ----------
    speaker : array_like
        The weights of v: one for each system, and then for each quality measure. `fit` gives 0 to
        the countermeasures.
    speaker_offset : float
        The offset of v, a natural log.
    countermeasure, countermeasure_offset : array_like, and float
        The same for u, in which `fit` gives 0 to the speaker system.
    score_type, reverse, clip, quality, elub, training
        Keyword-only, and described under `Model`.

    Raises
    ------
    InputError
        If a number is not finite, `speaker` and `countermeasure` differ in length, or they are for
        fewer than two systems.

    Examples
    --------
    >>> model = TandemModel([1.0, 0.0], 0.0, [0.0, 1.0], 0.0)
    >>> model.apply([[5, 5], [50, -3], [-3, 50]]).round(3).tolist()
    [4.307, -3.0, -3.0]
    """

    kind = "tandem"

    speaker: Floats
    speaker_offset: float
    countermeasure: Floats
    countermeasure_offset: float

    def __post_init__(self) -> None:
        self._freeze("speaker", "countermeasure")
        for name in ("speaker_offset", "countermeasure_offset"):
            object.__setattr__(self, name, number(getattr(self, name), f"a model's {name}"))
        if len(self.speaker) != len(self.countermeasure) or self.n_systems < 2:
            raise InputError(
                "each line of a tandem model needs a weight for every system, of which there must "
                "be two or more, and for every quality measure."
            )

    @property
    def n_systems(self) -> int:
        """How many scores it takes for each trial, apart from the quality measures."""
        return len(self.speaker) - len(self.quality)

    @cached_property
    def _lines(self) -> tuple[AffineModel, AffineModel]:
        return (
            AffineModel(self.speaker, self.speaker_offset, quality=self.quality),
            AffineModel(self.countermeasure, self.countermeasure_offset, quality=self.quality),
        )

    def _llrs(self, scores: Array) -> Floats:
        v, u = (read_only(line._llrs(scores)) for line in self._lines)
        llrs = np.empty(len(scores))
        soft_minimum(v, u, llrs)
        return llrs

    @property
    def _subsystems(self) -> list[Floats]:
        return [weights[: self.n_systems] for weights in (self.speaker, self.countermeasure)]

    def _in_words(self) -> str:
        # Each line needs the training record and the conversion to name its inputs.
        named = (
            replace(line, training=self.training, **vars(self._conversion)) for line in self._lines
        )
        v, u = (line._in_words(with_zeros=False) for line in named)
        return f"-ln(exp(-v) + exp(-u)), with v = {v} and u = {u}"
