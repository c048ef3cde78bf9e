"""Cosines after linear discriminant analysis, which keeps what best tells speakers apart."""

from dataclasses import dataclass
from typing import Self

from fastpsr._types import Floats
from fastpsr.backends.base import times
from fastpsr.backends.cosine import Cosine
from fastpsr.backends.record import Shape
from fastpsr.backends.statistics import Sample, diagonalised


@dataclass(frozen=True, eq=False, repr=False)
class Lda(Cosine):
    """Its projection whitens the within-speaker covariance."""

    kind = "lda"
    _tuned = ("dimensions",)
    _needs_speakers = True

    projection: Floats

    @classmethod
    def _most_dimensions(cls, sample: Sample) -> int:
        return min(sample.components.shape[1], sample.safe_dimensions, sample.n_speakers - 1)

    @classmethod
    def _trained(cls, sample: Sample, shape: Shape) -> Self:
        components = sample.components[:, : sample.safe_dimensions]
        sums = sample.sums.projected(components)
        basis, _ = diagonalised(sums.between_scatter / sums.n_vectors, sums.within)
        return cls(components @ basis[:, : shape.dimensions], mean=sample.mean)

    def _projected(self, centred: Floats) -> Floats:
        return times(centred, self.projection)
