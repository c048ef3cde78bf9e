"""A small weighted score set that stands in for the full one while a fit finds its way."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from fastpsr._types import Array, Floats, Ints, Mask
from fastpsr.engine.columns import InMemory, width
from fastpsr.engine.executor import Executor
from fastpsr.engine.reductions import sum_of, together
from fastpsr.engine.tables import Block, Origin, Source, Table
from fastpsr.roc.bins import Bins
from fastpsr.roc.histogram import Histogram
from fastpsr.rules.objective import Frame
from fastpsr.trials.converted import UnusableScore
from fastpsr.trials.scores import check_both_classes

SAMPLE_SIZE = 1 << 17  # of each class, for a fusion
_FEW = 1 << 12
_BITS = 11  # of the histogram: a fit on it starts within about 1e-6 of the answer
_HEAVY = 1 / 256  # a bin with more of a class than this is too coarse to stand for its scores


@dataclass(frozen=True)
class Summary:
    """Weighted points for (non-targets, targets), and exact facts about the full set."""

    points: tuple[Floats, Floats]  # (points, systems)
    shares: tuple[Floats, Floats]  # of the class; each sums to 1
    counts: Ints
    low: Floats
    high: Floats
    separable: bool | None  # None where it takes more than a histogram to tell
    histogram: tuple[Histogram, Bins] | None = None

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

    def ends(bins: Bins) -> list[int]:
        return _middle(np.mean(bins.shares, axis=0), bins.low, bins.high)

    def holds_an_end(bins: Bins) -> Mask:
        return np.isin(np.arange(len(bins)), ends(bins))

    spreads = []
    for system in range(width(source[0].scores)):
        histogram = Histogram([table.with_systems([system]) for table in source], executor, _BITS)
        bins = histogram.refined(histogram.survey(), holds_an_end)
        first, last = ends(bins)
        spreads.append(bins.high[last] - bins.low[first])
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
    histogram = Histogram(source, executor, _BITS)
    bins, extents = executor.reduce(source, together(histogram.roots, sum_of(_extent)))
    low, high = np.min(extents, axis=0)[0], np.max(extents, axis=0)[1]
    if np.isinf([low, high]).any():
        raise UnusableScore
    bins = histogram.refined(bins, _too_coarse)
    middles = np.where(bins.divisible, bins.low / 2 + bins.high / 2, bins.low)
    return replace(of_bins(histogram, bins, (middles, middles)), low=low, high=high)


def _extent(block: Block) -> list[tuple[Floats, Floats]]:
    return [block.extent]


def of_bins(histogram: Histogram, bins: Bins, places: tuple[Floats, Floats]) -> Summary:
    """Each bin's (non-targets, targets) as one point, at the given places."""
    (non, tar), (first, last) = bins.shares, _overlap(bins)
    return Summary(
        (places[0][non > 0, None], places[1][tar > 0, None]),
        (non[non > 0], tar[tar > 0]),
        np.sum(bins.counts, axis=1).astype(np.int64),
        bins.low[:1],
        bins.high[-1:],
        separable=first >= last and len(bins) > 1,
        histogram=(histogram, bins),
    )


def _too_coarse(bins: Bins) -> Array:
    coarse = (np.maximum(*bins.shares) > _HEAVY) | bins.is_open_ended
    first, last = _overlap(bins)
    if last - first < 16:  # these few bins decide the fit, and whether there is one
        coarse[first : last + 1] = True
    return np.asarray(coarse)


def _overlap(bins: Bins) -> tuple[int, int]:
    """The first and last bin of the range that both classes reach."""
    non, tar = (np.flatnonzero(count) for count in bins.counts)
    return int(max(non[0], tar[0])), int(min(non[-1], tar[-1]))


class _Drawn(NamedTuple):
    """A random part of a block, and the extent of the whole."""

    target: bool
    scores: Floats
    weights: Floats
    trials: int
    low: Floats
    high: Floats


def _draw(strides: list[int], block: Block) -> list[_Drawn]:
    n, stride = len(block.scores), strides[block.target]
    # One row from each stretch: a fixed stride could fall in step with the trial list.
    starts = np.arange(0, n, stride)
    lengths = np.minimum(stride, n - starts)
    rows = starts + np.random.default_rng(n).integers(lengths)
    weights = lengths * (block.weights[rows] if len(block.weights) else 1.0)
    return [_Drawn(block.target, block.scores.take(rows, 0), weights, n, *block.extent)]


def sample(source: Source, executor: Executor, counts: tuple[int, int]) -> Summary:
    """Up to SAMPLE_SIZE trials of each class: all of them, in a small set."""
    strides = [math.ceil(count / SAMPLE_SIZE) for count in counts]
    parts = executor.reduce(source, sum_of(partial(_draw, strides))) or []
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
