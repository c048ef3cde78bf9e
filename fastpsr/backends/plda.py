"""Two-covariance PLDA: speakers vary around μ by B, and their vectors vary around them by W.

In the basis where W is the identity and B is the diagonal b, let U be the sum of n vectors, less μ
each. Apart from terms that cancel, the log likelihood that they have one speaker is

    f(U, n) = ½ Σ g(n)·U² - ½ Σ ln(1 + n·b),    where g(n) = b / (1 + n·b).

The LLR of two sides is f(U + V, n + m) - f(U, n) - f(V, m). That is Σ g(n + m)·U·V, plus a term for
each side.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from fastpsr._types import Floats, Ints
from fastpsr.backends.base import Backend, Points, of_length_one, times
from fastpsr.backends.blas import one_blas_thread
from fastpsr.backends.products import Factors, Weights
from fastpsr.backends.record import Shape
from fastpsr.backends.statistics import Sample, Sums, diagonalised

_MOST_CACHED = 1024  # pairs of counts whose terms are kept
_MOST_STEPS = 100
_LEAST_GAIN = 1e-6  # in the log likelihood of a speaker, for each dimension
_LEAST_START = 1e-3  # of b, which EM can never raise from 0
_MOST_IN_FLOAT32 = 2000  # a larger side term needs float64: it cancels, but its rounding stays


@dataclass(frozen=True, eq=False, repr=False)
class Plda(Backend):
    """The model is of the vectors' principal components, perhaps scaled to length 1."""

    kind = "plda"
    _tuned = "dimensions", "length_norm"
    _has_covariances = True

    projection: Floats
    length_norm: bool
    offset: Floats
    between: Floats
    within: Floats

    @classmethod
    def _most_dimensions(cls, sample: Sample) -> int:
        return min(sample.components.shape[1], sample.n_repeats)

    @classmethod
    def _trained(cls, sample: Sample, shape: Shape) -> Self:
        projection, length_norm = sample.components[:, : shape.dimensions], bool(shape.length_norm)
        model = two_covariances(_sums(sample, projection, length_norm))
        return cls(projection, length_norm, *model, mean=sample.mean)

    def _adapted(self, sample: Sample, *, covariances: bool) -> dict[str, Floats]:
        """Any variance that the new domain has beyond B + W is shared equally between the two."""
        sums = _sums(sample, self.projection, self.length_norm)
        changes = {"mean": sample.mean, "offset": sums.mean}
        if covariances:
            total = self.between + self.within
            basis, variances = diagonalised(sums.covariance, total)
            back = total @ basis
            excess = (back * np.maximum(variances - 1, 0)) @ back.T
            changes |= {"between": self.between + excess / 2, "within": self.within + excess / 2}
        return changes

    @cached_property
    @one_blas_thread()
    def _diagonal(self) -> tuple[Floats, Floats, Floats]:
        """The matrix that leads into the basis, μ there, and b."""
        basis, b = diagonalised(self.between, self.within)
        matrix = basis if self.length_norm else self.projection @ basis
        return matrix, self.offset @ basis, b.clip(0)

    def _projected(self, centred: Floats) -> Floats:
        matrix, offset, _ = self._diagonal
        if self.length_norm:
            centred = of_length_one(times(centred, self.projection))
        return np.asarray(times(centred, matrix) - offset)

    def _factors(self, enrol: Points, test: Points) -> Factors:
        """Rows whose weighted dot products are the LLRs.

        Beside its point, a row holds its side term for each number of recordings (count) on the
        other side, and a one-hot code of its own count, which picks the right term from the other
        row.
        """
        ours, theirs = self._side_terms(enrol, test.counts), self._side_terms(test, enrol.counts)
        table, which, *marks = self._cached(_weights, enrol.counts, test.counts)
        kind = enrol.values.dtype
        if kind == np.float32 and any((np.abs(t) > _MOST_IN_FLOAT32).any() for t in (ours, theirs)):
            kind = np.dtype(np.float64)
        left = np.concatenate([enrol.values, ours, marks[0].take(enrol.kinds, 0)], 1, dtype=kind)
        right = np.concatenate([test.values, marks[1].take(test.kinds, 0), theirs], 1, dtype=kind)
        weights = Weights(table.astype(kind, copy=False), which, enrol.kinds, test.kinds)
        return Factors.weighted(left, right, weights)

    def _side_terms(self, points: Points, others: tuple[int, ...]) -> Floats:
        """Each point's own term of the LLR, for each of the other side's counts."""
        if others in points.known:
            return np.asarray(points.known[others])
        found = np.empty((len(points.values), len(others)))
        for kind, count in enumerate(points.counts):
            rows = points.kinds == kind if len(points.counts) > 1 else slice(None)
            own = points.values[rows]
            for at, other in enumerate(others):
                weights, constant = self._cached(_own_term, count, other)
                found[rows, at] = np.einsum("ij,ij,j->i", own, own, weights) + constant
        points.known[others] = found
        return found

    @cached_property
    def _cache(self) -> dict[object, Any]:
        return {}

    def _cached(self, function: Callable[..., Any], *counts: Any) -> Any:
        """function(b, *counts), cached: a service meets the same few counts again and again."""
        if (found := self._cache.get((function, counts))) is None:
            found = function(self._diagonal[2], *counts)
            if len(self._cache) < _MOST_CACHED:
                self._cache[function, counts] = found
        return found


def _own_term(b: Floats, n: int, m: int) -> tuple[Floats, float]:
    """The weights of U², and half the constant. Nothing cancels in these forms."""
    cross = _gains(b, n + m)
    return -m / 2 * _gains(b, n) * cross, float(np.log1p(n * m * b * cross).sum()) / 4


def _weights(
    b: Floats, ns: tuple[int, ...], ms: tuple[int, ...]
) -> tuple[Floats, Ints, Floats, Floats]:
    """The weights of U·V for each total n + m, each (n, m)'s row of them, and one-hot codes."""
    totals, which = np.unique(np.add.outer(ns, ms), return_inverse=True)
    table = np.hstack([_gains(b, totals[:, None]), np.ones((len(totals), len(ns) + len(ms)))])
    return table, which.reshape(len(ns), len(ms)), np.eye(len(ns)), np.eye(len(ms))


def _gains(b: Floats, count: Any) -> Floats:
    return np.asarray(b / (1 + count * b))


def _sums(sample: Sample, projection: Floats, length_norm: bool) -> Sums:
    if not length_norm:
        return sample.sums.projected(projection)
    return sample.sums_of(lambda centred: np.nan_to_num(of_length_one(centred @ projection)))


def two_covariances(sums: Sums) -> tuple[Floats, Floats, Floats]:
    """μ, B and W by maximum likelihood: EM, from the estimates that the moments give."""
    speakers, ones, counts = sums.n_speakers, sums.ones[:, None], sums.counts[:, None]
    offset, within = sums.ones @ sums.means / speakers, sums.within
    scatter = within * (sums.n_vectors - speakers)
    apart = sums.means - ones * offset
    basis, b = diagonalised(apart.T @ apart / speakers, within)
    b = np.maximum(b - (ones**2 / counts).sum() / speakers, _LEAST_START)
    best = -np.inf
    for _ in range(_MOST_STEPS):
        back, noise = within @ basis, basis.T @ scatter @ basis  # `back` leads out of the basis
        apart = (sums.means - ones * offset) @ basis
        misfit = np.trace(noise) + (counts * apart**2 / (1 + counts * b)).sum()
        volume = sums.n_vectors * np.linalg.slogdet(within)[1]
        volume += (ones**2 * np.log1p(counts * b)).sum()
        likelihood = -(misfit + volume) / (2 * speakers * len(b))
        shift, between, within = _step(sums, apart, noise, b)
        offset, between, within = (
            offset + back @ shift,
            *(back @ m @ back.T for m in (between, within)),
        )
        if likelihood - best < _LEAST_GAIN:
            break
        best = likelihood
        basis, b = diagonalised(between, within)
        b = b.clip(0)
    return offset, (between + between.T) / 2, (within + within.T) / 2


def _step(sums: Sums, apart: Floats, noise: Floats, b: Floats) -> tuple[Floats, Floats, Floats]:
    """One step of EM, in the basis: the change in μ, and the new B and W.

    A speaker's mean is taken as V·h + c for a standard normal h, with V and c fitted by regression,
    and then h's own mean and covariance are folded in. Plain EM would take hundreds of steps
    wherever B is nearly singular, as it is with fewer speakers than dimensions.
    """
    ones, counts = sums.ones[:, None], sums.counts[:, None]
    hidden = counts * np.sqrt(b) / (1 + counts * b) * apart  # the posterior mean of each h
    variances = ones**2 / (1 + counts * b)  # and its variance, for all the speakers of a row
    inputs, uncertainty = np.hstack([hidden, ones]), np.append((counts * variances).sum(axis=0), 0)
    weighted = (counts * inputs).T
    fitted = np.linalg.solve(weighted @ inputs + np.diag(uncertainty), weighted @ apart)
    rest = apart - inputs @ fitted
    within = noise + (counts * rest).T @ rest + (fitted.T * uncertainty) @ fitted
    centre = sums.ones @ inputs / sums.n_speakers
    spread = hidden - ones * centre[:-1]
    between = fitted[:-1].T @ (spread.T @ spread + np.diag(variances.sum(axis=0))) @ fitted[:-1]
    return centre @ fitted, between / sums.n_speakers, within / sums.n_vectors
