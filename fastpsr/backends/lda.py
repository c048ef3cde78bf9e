"""Cosines after linear discriminant analysis, which keeps what best tells speakers apart."""

from dataclasses import dataclass
from typing import Self

from fastpsr._types import Floats
from fastpsr.backends.base import Shape
from fastpsr.backends.cosine import Cosine
from fastpsr.backends.statistics import Sample, diagonalised


@dataclass(frozen=True, eq=False, repr=False)
class Lda(Cosine):
    """In its dimensions, a speaker's vectors vary equally in every direction."""

    kind = "lda"
    _tuned = ("dimensions",)

    projection: Floats

    @classmethod
    def _most_dimensions(cls, sample: Sample) -> int:
        return min(_components(sample).shape[1], sample.n_speakers - 1)

    @classmethod
    def _trained(cls, sample: Sample, shape: Shape) -> Self:
        components = _components(sample)
        sums = sample.sums.projected(components)
        basis, _ = diagonalised(sums.between_scatter / sums.n_vectors, sums.within)
        return cls(components @ basis[:, : shape.dimensions], mean=sample.mean)

    def _placed(self, centred: Floats) -> Floats:
        return super()._placed(centred @ self.projection)


def _components(sample: Sample) -> Floats:
    """With as many dimensions as repeated vectors, some would seem free of noise by chance."""
    return sample.components[:, : max(sample.n_repeats // 2, 1)]
