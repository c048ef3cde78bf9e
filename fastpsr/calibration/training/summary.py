"""A small weighted score set that stands in for the full one while a fit finds its way."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from fastpsr._types import Array, Floats, Ints
from fastpsr.engine.columns import InMemory, width
from fastpsr.engine.executor import Executor
from fastpsr.engine.tables import Block, Origin, Source, Table
from fastpsr.roc.bins import Cells
from fastpsr.roc.histogram import Histogram
from fastpsr.rules.objective import Frame
from fastpsr.trials.converted import UnusableScore
from fastpsr.trials.scores import check_both_classes

SAMPLE_SIZE = 1 << 17  # of each class, for a fusion
_FEW = 1 << 12
_BITS = 11  # of the histogram: a fit on it starts within about 1e-6 of the answer
_HEAVY = 1 / 256  # a cell with more of a class than this is too coarse to stand for its scores


@dataclass(frozen=True)
class Summary:
    """Weighted points for (non-targets, targets), and exact facts about the full set."""

    points: tuple[Floats, Floats]  # (points, systems)
    shares: tuple[Floats, Floats]  # of the class; each sums to 1
    counts: Ints
    low: Floats
    high: Floats
    separable: bool | None  # None where it takes more than a histogram to tell
    histogram: tuple[Histogram, Cells] | None = None

    @property
    def source(self) -> Source:
        return [
            Table(Origin("the summary"), InMemory(points), target, InMemory(shares))
            for target, points, shares in zip((False, True), self.points, self.shares, strict=True)
        ]

    @cached_property
    def thinned(self) -> "Summary":
        """A few of the points, each with the share of those it stands for."""
        points, shares = [], []
        for places, weights in zip(self.points, self.shares, strict=True):
            starts = np.arange(0, len(weights), -(-len(weights) // _FEW))
            points.append(places.take(starts, axis=0))
            shares.append(np.add.reduceat(weights, starts))
        return replace(self, points=(points[0], points[1]), shares=(shares[0], shares[1]))

    @cached_property
    def frame(self) -> Frame:
        """Centre and scale by quantiles, which no outlier can move."""
        points, shares = (
            np.concatenate(self.thinned.points),
            np.concatenate(self.thinned.shares) / 2,
        )
        ends = np.array([self.low, self.high])
        for system, values in enumerate(points.T):
            order = np.argsort(values, kind="stable")
            low, high = values[order[_middle(shares[order], values[order], values[order])]]
            if low < high:
                ends[:, system] = low, high
        half = ends[1] / 2 - ends[0] / 2
        return Frame(ends[0] + half, 0.5 / np.where(half > 0, half, 0.5))


def summarise(source: Source, executor: Executor, counts: tuple[int, int]) -> Summary:
    """A histogram for one system, a sample of each class for several.

    Raises UnusableScore if a score is not finite.
    """
    if width(source[0].scores) == 1:
        return _from_histogram(source, executor)
    return sample(source, executor, counts)


def exact_spreads(source: Source, executor: Executor) -> Floats:
    """The range of each system's middle three quarters, with the classes weighted equally."""
    spreads = []
    for system in range(width(source[0].scores)):
        scores = [table.with_systems([system]) for table in source]
        passes = Histogram(scores, executor, _BITS)
        cells = passes.survey()
        while True:
            ends = _middle(np.mean(cells.shares, axis=0), cells.low, cells.high)
            chosen = np.isin(np.arange(len(cells)), ends) & cells.divisible
            if not chosen.any():
                break
            cells = passes.split(cells, chosen)
        spreads.append(cells.high[ends[1]] - cells.low[ends[0]])
    return np.array(spreads)


def _middle(shares: Floats, low: Floats, high: Floats) -> list[int]:
    """The groups that end the middle three quarters or, if that is one tie, a wider range."""
    from_below, from_above = np.cumsum(shares), np.cumsum(shares[::-1])
    for tail in (1 / 8, 1 / 64):
        edge = tail + 1e-9  # so that rounding does not decide an exact hit
        first = int(np.searchsorted(from_below, edge))
        last = len(shares) - 1 - int(np.searchsorted(from_above, edge))
        if low[first] < high[last]:
            return [first, last]
    return [0, len(shares) - 1]


def _from_histogram(source: Source, executor: Executor) -> Summary:
    passes = Histogram(source, executor, _BITS)
    cells = passes.survey(_extent)
    low, high = np.min(passes.ridden, axis=0)[0], np.max(passes.ridden, axis=0)[1]
    if np.isinf([low, high]).any():
        raise UnusableScore
    while (coarse := _too_coarse(cells)).any():
        cells = passes.split(cells, coarse)
    middles = np.where(cells.divisible, cells.low / 2 + cells.high / 2, cells.low)
    return replace(of_cells(passes, cells, (middles, middles)), low=low, high=high)


def _extent(block: Block) -> Floats:
    return np.array(block.extent)


def of_cells(passes: Histogram, cells: Cells, places: tuple[Floats, Floats]) -> Summary:
    """Each cell's (non-targets, targets) as one point, at the given places."""
    (non, tar), (first, last) = cells.shares, _overlap(cells)
    return Summary(
        (places[0][non > 0, None], places[1][tar > 0, None]),
        (non[non > 0], tar[tar > 0]),
        np.sum(cells.counts, axis=1).astype(np.int64),
        cells.low[:1],
        cells.high[-1:],
        separable=first >= last and len(cells) > 1,
        histogram=(passes, cells),
    )


def _too_coarse(cells: Cells) -> Array:
    coarse = (np.maximum(*cells.shares) > _HEAVY) | cells.is_open_ended
    first, last = _overlap(cells)
    if last - first < 16:  # these few cells decide the fit, and whether there is one
        coarse[first : last + 1] = True
    return np.asarray(coarse & cells.divisible)


def _overlap(cells: Cells) -> tuple[int, int]:
    """The first and last cell of the range that both classes reach."""
    non, tar = (np.flatnonzero(count) for count in cells.counts)
    return int(max(non[0], tar[0])), int(min(non[-1], tar[-1]))


class _Drawn(NamedTuple):
    """A random part of a block, and the extent of the whole."""

    target: bool
    scores: Floats
    weights: Floats
    trials: int
    low: Floats
    high: Floats


def _sample(strides: list[int], blocks: Iterable[Block]) -> list[_Drawn]:
    parts = []
    for block in blocks:
        n, stride = len(block.scores), strides[block.target]
        # One row from each stretch: a fixed stride could fall in step with the trial list.
        starts = np.arange(0, n, stride)
        lengths = np.minimum(stride, n - starts)
        rows = starts + np.random.default_rng(n).integers(lengths)
        weights = lengths * (block.weights[rows] if len(block.weights) else 1.0)
        parts.append(_Drawn(block.target, block.scores.take(rows, 0), weights, n, *block.extent))
    return parts


def sample(source: Source, executor: Executor, counts: tuple[int, int]) -> Summary:
    """Up to SAMPLE_SIZE trials of each class: all of them, in a small set."""
    work = partial(_sample, [-(-count // SAMPLE_SIZE) for count in counts])
    parts = [part for result in executor.over_blocks(source, work, span=4) for part in result]
    non, tar = ([part for part in parts if part.target == target] for target in (False, True))
    found = np.array([sum(part.trials for part in side) for side in (non, tar)])
    check_both_classes(found[0], found[1], " with a usable score")
    low, high = np.min([part.low for part in parts], 0), np.max([part.high for part in parts], 0)
    if not np.isfinite([low, high]).all():
        raise UnusableScore
    (non_points, non_shares), (tar_points, tar_shares) = map(_joined, (non, tar))
    return Summary((non_points, tar_points), (non_shares, tar_shares), found, low, high, None)


def _joined(parts: list[_Drawn]) -> tuple[Floats, Floats]:
    weights = np.concatenate([part.weights for part in parts])
    return np.concatenate(
        [part.scores for part in parts], dtype=np.float64
    ), weights / weights.sum()
