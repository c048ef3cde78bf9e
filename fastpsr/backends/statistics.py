"""All that training needs to know of labelled vectors, summed a block at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from fastpsr._types import Array, Floats, Ints
from fastpsr.engine.executor import Executor

BLOCK_VALUES = 1 << 20
_LEAST_VARIANCE = 1e-12  # of a component, beside the first. Any less is the rounding of float32
_LEAST_SPREAD = 1e-12  # of a column, beside its mean. Any less is the rounding of that mean
_MOST_UNLIKE = 5  # the factor by which a column of the same unit may be wider or narrower than most
_LEAST_NOISE = 1e-9  # of the variance in a direction, as the share that is within speakers


class Sums(NamedTuple):
    """The vectors' scatter, and rows that stand for the speakers' means.

    Speakers with equally many vectors matter only by the sum of [mean, 1]ᵀ·[mean, 1] over them. So
    where they outnumber the dimensions, fewer rows [means, ones] with that sum take their place.
    """

    scatter: Floats  # the sum of xᵀ·x
    means: Floats
    ones: Floats
    counts: Floats  # of the vectors of each row's speakers
    n_vectors: int
    n_speakers: int

    def projected(self, matrix: Floats) -> "Sums":
        return self._replace(scatter=matrix.T @ self.scatter @ matrix, means=self.means @ matrix)

    @property
    def mean(self) -> Floats:
        return np.asarray((self.counts * self.ones) @ self.means / self.n_vectors)

    @property
    def covariance(self) -> Floats:
        return self.scatter / self.n_vectors - np.outer(self.mean, self.mean)

    @property
    def between_scatter(self) -> Floats:
        return np.asarray((self.means.T * self.counts) @ self.means)

    @property
    def within(self) -> Floats:
        """The covariance within speakers. It has an inverse, even if a direction has no noise."""
        scatter = self.scatter - self.between_scatter
        basis, shares = diagonalised(scatter, self.scatter)
        back = self.scatter @ basis
        floored = (back * shares.clip(_LEAST_NOISE)) @ back.T
        return np.asarray(floored / (self.n_vectors - self.n_speakers))


@dataclass(frozen=True, eq=False)
class Sample:
    """Some rows of an array, which is never copied or changed, and their speakers as numbers."""

    vectors: Array
    rows: Ints
    speakers: Ints

    def only(self, chosen: Array) -> "Sample":
        return Sample(self.vectors, self.rows[chosen], self.speakers[chosen])

    @cached_property
    def sizes(self) -> Ints:
        """The number of vectors of each speaker."""
        return np.bincount(self.speakers)

    @property
    def n_speakers(self) -> int:
        return int(np.count_nonzero(self.sizes))

    @property
    def n_repeats(self) -> int:
        """The vectors beyond each speaker's first: the within-speaker degrees of freedom."""
        return len(self.rows) - self.n_speakers

    @property
    def safe_dimensions(self) -> int:
        """With nearly as many dimensions as repeats, some would seem free of noise by chance."""
        return max(self.n_repeats // 2, 1)

    @cached_property
    def mean(self) -> Floats:
        parts = self.in_blocks(partial(np.sum, axis=0, dtype=np.float64), "averaging the vectors")
        return np.asarray(sum(parts) / len(self.rows))

    @cached_property
    def sums(self) -> Sums:
        """The sums of the centred vectors."""
        return self.sums_of(lambda centred: centred)

    @cached_property
    def components(self) -> Floats:
        """The principal components, from the largest, once the columns have one unit.

        Each is a column by which to multiply centred vectors. Constant ones are left out.
        """
        scales = self._scales()
        variances, directions = np.linalg.eigh(self.sums.covariance * scales * scales[:, None])
        kept = directions[:, variances > _LEAST_VARIANCE * variances[-1]]
        return np.asarray(scales[:, None] * kept[:, ::-1])

    def _scales(self) -> Floats:
        """For each column: 1 if it is about as wide as most, or else what makes it just as wide.

        An embedding's columns share a unit, and making them all equal would throw away what their
        widths tell. A width is the deviation times the root of the kurtosis: by its deviation
        alone, a column that a ReLU nearly always leaves at 0 would seem to have another unit.
        """
        variances = np.diag(self.sums.covariance).clip(0)
        varies = np.sqrt(variances) > _LEAST_SPREAD * np.abs(self.mean)
        if not varies.any():
            return np.zeros(len(varies))
        variances = np.where(varies, variances, np.inf)

        def fourth_powers(raw: Array) -> Floats:
            squares = np.square(raw - self.mean) / variances
            return np.asarray(np.einsum("ij,ij->j", squares, squares))

        kurtosis = sum(self.in_blocks(fourth_powers, "scaling the vectors")) / len(self.rows)
        widths = np.sqrt(variances) * np.sqrt(np.maximum(kurtosis, 1))
        scales = np.exp(np.median(np.log(widths[varies]))) / widths  # 0 for a constant column
        return np.where((scales < _MOST_UNLIKE) & (scales > 1 / _MOST_UNLIKE), 1.0, scales)

    def in_blocks(self, function: Callable[[Array], Any], task: str) -> Iterable[Any]:
        """A function of each block of the raw vectors, in order."""
        blocks = self._blocks(self.rows)
        return Executor(task).map(lambda rows: function(self.vectors[rows]), blocks)

    def sums_of(self, function: Callable[[Floats], Floats]) -> Sums:
        """The sums of a function of the centred vectors."""
        scatter: Floats = np.zeros(())
        by_count: dict[int, list[Floats]] = defaultdict(list)
        for more, speakers, means in self._by_speaker(function, with_scatter=True):
            scatter, sizes = scatter + more, self.sizes[speakers]
            rows = np.column_stack([means, np.ones(len(means))])
            for count in np.unique(sizes).tolist():
                by_count[count].append(rows[sizes == count])
                if sum(map(len, by_count[count])) > 8 * rows.shape[1]:
                    by_count[count] = [_fewest_rows(by_count[count])]
        parts = [_fewest_rows(own) for own in by_count.values()]
        counts = np.repeat(np.array(list(by_count), float), list(map(len, parts)))
        rows = np.vstack(parts)
        return Sums(scatter, rows[:, :-1], rows[:, -1], counts, len(self.rows), self.n_speakers)

    def speakers_means(self) -> Floats:
        """Each speaker's mean raw vector."""
        parts = self._by_speaker(lambda centred: centred, with_scatter=False)
        return np.asarray(np.vstack([means for _, _, means in parts]) + self.mean)

    def _by_speaker(
        self, function: Callable[[Floats], Floats], *, with_scatter: bool
    ) -> Iterator[tuple[Floats, Ints, Floats]]:
        """For each block: its scatter, the speakers whose vectors end in it, and their means."""
        from scipy.sparse import csr_array

        mean = self.mean

        def summed(places: Ints) -> tuple[Floats, Ints, Ints, Floats]:
            values = function(np.subtract(self.vectors[self.rows[places]], mean, dtype=float))
            speakers, starts = np.unique(self.speakers[places], return_index=True)
            size = len(places)
            edges = np.append(starts, size)
            totals = csr_array((np.ones(size), np.arange(size), edges)) @ values
            scatter = values.T @ values if with_scatter else np.zeros(())
            return scatter, speakers, np.diff(edges), totals

        order = np.argsort(self.speakers, kind="stable")
        seen, carried = 0, np.zeros(())  # of a speaker who began in an earlier block
        for scatter, speakers, sizes, totals in Executor("training").map(
            summed, self._blocks(order)
        ):
            totals[0] += carried
            sizes[0] += seen
            seen, carried = 0, np.zeros(())
            if sizes[-1] < self.sizes[speakers[-1]]:
                seen, carried = sizes[-1], totals[-1]
                speakers, sizes, totals = speakers[:-1], sizes[:-1], totals[:-1]
            yield scatter, speakers, totals / sizes[:, None]

    def _blocks(self, places: Ints) -> list[Ints]:
        step = max(BLOCK_VALUES // self.vectors.shape[1], 1)
        return [places[start : start + step] for start in range(0, len(places), step)]


def _fewest_rows(parts: list[Floats]) -> Floats:
    """No more rows than there are columns, with the same sum of rowᵀ·row as all the parts."""
    rows = np.vstack(parts)
    return np.asarray(np.linalg.qr(rows, mode="r")) if len(rows) > rows.shape[1] else rows


def diagonalised(matrix: Floats, unit: Floats) -> tuple[Floats, Floats]:
    """The basis that makes `unit` the identity and `matrix` diagonal, and that diagonal.

    This is the generalised eigenproblem. The largest eigenvalue comes first.
    """
    whiten = np.linalg.inv(np.linalg.cholesky(unit))
    values, directions = np.linalg.eigh(whiten @ matrix @ whiten.T)
    return np.ascontiguousarray(whiten.T @ directions[:, ::-1]), values[::-1].copy()
