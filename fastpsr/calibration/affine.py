"""The affine calibration, LLR = A·score + B: the paper's equation 16, and its fusion of systems."""

from dataclasses import dataclass

import numpy as np

from fastpsr._types import Array, Floats
from fastpsr.calibration.model import PlainModel
from fastpsr.engine.columns import as_floats
from fastpsr.errors import listed
from fastpsr.kernels import rows
from fastpsr.kernels.jit import read_only
from fastpsr.support.checks import number


@dataclass(frozen=True, eq=False)
class AffineModel(PlainModel):
    """The affine calibration or fusion, LLR = weights · scores + offset: the paper's equation 16.

    Parameters
    ----------
    weights : array_like
        A, in natural-log LLR for each unit of converted score: a weight for each system, and
        then for each quality measure. It is kept as a read-only array.
    offset : float
        B, a natural-log LLR.
    score_type, reverse, clip, quality, elub, training
        Keyword-only, and described under `Model`.

    Raises
    ------
    InputError
        If the weights or the offset are not finite numbers.

    Examples
    --------
    >>> AffineModel([2.0], -1.0).apply([0.0, 3.0]).tolist()
    [-1.0, 5.0]
    """

    kind = "affine"

    weights: Floats
    offset: float

    def __post_init__(self) -> None:
        self._freeze("weights")
        object.__setattr__(self, "offset", number(self.offset, "a model's offset"))

    @property
    def n_systems(self) -> int:
        """How many scores it takes for each trial, apart from the quality measures."""
        return len(self.weights) - len(self.quality)

    def _llrs(self, scores: Array) -> Floats:
        flat = read_only(as_floats(scores)).reshape(-1)
        llrs = np.empty(len(scores))
        rows.affine(flat, read_only(self.weights), self.offset, llrs)
        return llrs

    def _in_words(self, *, with_zeros: bool = True) -> str:
        names = map(self._conversion.formula, self._score_names())
        inputs = zip(self.weights, [*names, *self.quality], strict=True)
        products = [f"{weight:.8g} * {name}" for weight, name in inputs if weight or with_zeros]
        words, *terms = [*products, f"{self.offset:.8g}"]
        for term in terms:
            words += f" - {term[1:]}" if term.startswith("-") else f" + {term}"
        return words

    def _score_names(self) -> list[str]:
        """What the formula calls each score: by its system's name, if the names are distinct."""
        if self.n_systems == 1:
            return ["score"]
        systems = [each.name for each in self._trained_on]
        if all(systems) and len(set(systems)) == len(systems):
            return [f"score of {listed([name])}" for name in systems]
        return [f"score{i + 1}" for i in range(self.n_systems)]
