"""A small weighted score set that stands in for the full one while a fit finds its way."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from fastpsr._types import Array, Floats, Ints, Mask
from fastpsr.engine.columns import width
from fastpsr.engine.executor import Executor
from fastpsr.engine.reductions import sum_of, together
from fastpsr.engine.tables import Block, Source, in_memory, take_rows
from fastpsr.errors import FitError
from fastpsr.roc.bins import Bins
from fastpsr.roc.histogram import Histogram
from fastpsr.rules.objective import Frame
from fastpsr.scores.scores import check_both_classes
from fastpsr.trials.converted import UnusableScore

SAMPLE_SIZE = 1 << 17  # of each class, for a fusion
_WIDEST = 10  # systems: a sample of more has fewer trials, and takes the same memory
_MOST_COPIED = 1 << 22  # scores, while their spreads are found
_FEW = 1 << 12
_BITS = 11  # of the histogram: a fit on it starts within about 1e-6 of the answer
_HEAVY = 1 / 256  # a bin with more of a class than this is too coarse to stand for its scores


@dataclass(frozen=True)
class Summary:
    """Weighted points for (non-targets, targets), and exact facts about the full set."""

    classes: Sequence[Block]  # whose weights are shares of the class, and sum to 1
    counts: Ints
    effective_counts: Floats  # how many unweighted trials would tell as much, by Kish's formula
    low: Floats
    high: Floats
    separable: bool | None  # None where it takes more than a histogram to tell
    histogram: tuple[Histogram, Bins] | None = None

    @classmethod
    def of_points(cls, classes: Sequence[Block], counts: Ints, effective: Floats) -> "Summary":
        """The summary of one system, with the given points standing for all its scores."""
        low, high = _range([side.extent for side in classes])
        non, tar = (side.flat for side in classes)
        separable = low[0] < high[0] and (non.max() <= tar.min() or tar.max() <= non.min())
        return cls(classes, counts, effective, low, high, bool(separable))

    def mapped(self, rising: Callable[[Array], Floats]) -> "Summary":
        """The summary after a strictly rising function is applied to one system's scores."""
        classes = [side._replace(scores=rising(side.scores)[:, None]) for side in self.classes]
        low, high = rising(self.low), rising(self.high)
        return replace(self, classes=classes, low=low, high=high, histogram=None)

    @property
    def source(self) -> Source:
        return in_memory(self.classes)

    @property
    def size(self) -> int:
        return sum(len(side.scores) for side in self.classes)

    @cached_property
    def thinned(self) -> "Summary":
        """A few of the points, each with the share of those it stands for."""
        return replace(self, classes=[_thinned(side) for side in self.classes])

    @cached_property
    def frame(self) -> Frame:
        """Centre and scale by quantiles, which no outlier can move."""
        points = np.concatenate([side.scores for side in self.thinned.classes])
        shares = np.concatenate([side.weights for side in self.thinned.classes]) / 2
        ends = np.array([self.low, self.high])
        for system, values in enumerate(points.T):
            order = np.argsort(values, kind="stable")
            low, high = values[order[_middle(shares[order], values[order], values[order])]]
            if low < high:
                ends[:, system] = low, high
        half = ends[1] / 2 - ends[0] / 2
        centre = ends[0] + half
        with np.errstate(over="ignore"):
            gain = 0.5 / np.where(half > 0, half, 0.5)
            # Where a score's distance from the centre would overflow, the centre is 0.
            is_near = np.isfinite([self.low - centre, self.high - centre]).all(axis=0)
        check_slopes(gain)
        return Frame(np.where(is_near, centre, 0.0), gain)


def check_slopes(slopes: Floats) -> None:
    if not np.isfinite(slopes).all():
        raise FitError(
            "the scores lie so close together that their slope would be over 1e308, the largest "
            "float. Multiply them by a large constant."
        )


def summarise(source: Source, executor: Executor, counts: tuple[int, int]) -> Summary:
    """A histogram for one system, a sample of each class for several.

    Raises UnusableScore if a score is not finite.
    """
    if width(source[0].scores) == 1:
        return _from_histogram(source, executor)
    return sample(source, executor, counts)


def exact_spreads(source: Source, executor: Executor, frame: Frame) -> Floats:
    """The standardised range of each system's middle three quarters, the classes weighing alike."""

    def ends(bins: Bins) -> list[int]:
        return _middle(np.mean(bins.shares, axis=0), bins.low, bins.high)

    def holds_an_end(bins: Bins) -> Mask:
        return np.isin(np.arange(len(bins)), ends(bins))

    halves = []  # a whole spread may overflow
    for system, runner in _each_system(source, executor):
        histogram = Histogram(system, runner, _BITS)
        bins = histogram.refined(histogram.survey(), holds_an_end)
        first, last = ends(bins)
        halves.append(bins.high[last] / 2 - bins.low[first] / 2)
    return np.asarray(2 * (np.array(halves) * frame.gain))


def _each_system(source: Source, executor: Executor) -> Iterator[tuple[Source, Executor]]:
    """Each system's scores alone, and the executor to read them with.

    A pass over one system reads them all. So as many as fit are copied out in a single pass.
    """
    systems = width(source[0].scores)
    at_once = _MOST_COPIED // sum(table.scores.shape[0] for table in source)
    if min(at_once, systems) < 2:
        for system in range(systems):
            yield [table.with_systems([system]) for table in source], executor
        return
    for first in range(0, systems, at_once):
        chosen = slice(first, first + at_once)
        parts = executor.reduce(source, sum_of(partial(_copy_systems, chosen)))
        for system in range(parts[0].scores.shape[1]):
            alone = [part._replace(scores=part.scores[:, system, None]) for part in parts]
            yield in_memory([joined(alone, False), joined(alone, True)]), Executor(threads=1)


def _copy_systems(chosen: slice, block: Block) -> list[Block]:
    return [Block(block.target, block.scores[:, chosen].copy(), block.weights.copy())]


def _thinned(side: Block) -> Block:
    starts = np.arange(0, len(side.scores), math.ceil(len(side.scores) / _FEW))
    return Block(side.target, side.scores.take(starts, 0), np.add.reduceat(side.weights, starts))


def _middle(shares: Floats, low: Floats, high: Floats) -> list[int]:
    """The first and last bin of the middle three quarters, or of a wider range if that is tied."""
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
    low, high = _range(extents)
    bins = histogram.refined(bins, _too_coarse)
    middles = np.where(bins.divisible, bins.low / 2 + bins.high / 2, bins.low)
    first, last = _overlap(bins)
    return Summary(
        as_points((middles, middles), bins.shares),
        np.sum(bins.counts, axis=1).astype(np.int64),
        1 / np.sum(np.square(bins.shares) / np.maximum(bins.counts, 1), axis=1),
        low,
        high,
        separable=first >= last and len(bins) > 1,
        histogram=(histogram, bins),
    )


def _extent(block: Block) -> list[tuple[Floats, Floats]]:
    return [block.extent]


def _range(extents: list[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    """Each system's lowest and highest score in any block."""
    low, high = np.min(extents, axis=0)[0], np.max(extents, axis=0)[1]
    if not np.isfinite([low, high]).all():
        raise UnusableScore
    return low, high


def as_points(places: Sequence[Floats], weights: Sequence[Floats]) -> list[Block]:
    """Each class's places, as scores of those weights. A place of no weight is left out."""
    held = [np.flatnonzero(own > 0) for own in weights]
    classes = zip((False, True), places, weights, held, strict=True)
    return [Block(target, place[rows][:, None], own[rows]) for target, place, own, rows in classes]


def masses_at(classes: Sequence[Block]) -> tuple[Floats, Floats]:
    """One system's distinct scores, rising, and a row of each class's weights at them."""
    every = np.concatenate([side.flat for side in classes])
    # With the indices, NumPy sorts by merging, which is quick where each class is in order.
    scores, _, at = np.unique(every, return_index=True, return_inverse=True)
    own = zip(np.split(at, [len(classes[0].scores)]), classes, strict=True)
    return scores, np.array([np.bincount(rows, side.weights, len(scores)) for rows, side in own])


def _too_coarse(bins: Bins) -> Array:
    coarse = (np.maximum(*bins.shares) > _HEAVY) | bins.is_open_ended
    first, last = _overlap(bins)
    if last - first < 16:  # these few bins decide the fit, and whether there is one
        coarse[first : last + 1] = True
    return np.asarray(coarse)


def _overlap(bins: Bins) -> tuple[int, int]:
    """The first and last bin of the range that both classes reach."""
    non, tar = (np.flatnonzero(count > 0) for count in bins.counts)
    return int(max(non[0], tar[0])), int(min(non[-1], tar[-1]))


def sample_size(source: Source) -> int:
    """The most trials of one class that a sample holds."""
    return SAMPLE_SIZE * _WIDEST // max(width(source[0].scores), _WIDEST)


def sample(
    source: Source, executor: Executor, counts: tuple[int, int], size: int | None = None
) -> Summary:
    """Up to so many trials of each class, by default `sample_size`: all, in a small set."""
    strides = [math.ceil(count / (size or sample_size(source))) for count in counts]
    parts, found, extents = executor.reduce(
        source, together(sum_of(partial(_draw, strides)), sum_of(_count), sum_of(_extent))
    )
    n_non, n_tar = found or (0, 0)
    check_both_classes(n_non, n_tar, " with a usable score")
    low, high = _range(extents)
    classes = []
    for target in (False, True):
        classes.append(normalised(joined(parts, target)))
        parts = [part for part in parts if part.target != target]  # to free their memory
    evenness = [1 / (len(side.weights) * np.square(side.weights).sum()) for side in classes]
    return Summary(classes, np.array(found), np.multiply(found, evenness), low, high, None)


def joined(parts: Sequence[Block], target: bool) -> Block:
    """One class's weighted blocks as one, in float64."""
    _, scores, weights, speakers = zip(*(p for p in parts if p.target == target), strict=True)
    points = np.concatenate(scores, dtype=np.float64)
    return Block(target, points, np.concatenate(weights), np.concatenate(speakers))


def normalised(side: Block) -> Block:
    """The block with weights that sum to 1."""
    return Block(side.target, side.scores, side.weights / side.weights.sum())


def _count(block: Block) -> tuple[int, int]:
    return (0, len(block.scores)) if block.target else (len(block.scores), 0)


def _draw(strides: list[int], block: Block) -> list[Block]:
    """A random row from each stride: evenly spaced ones could fall in step with the trial list."""
    n = len(block.scores)
    starts = np.arange(0, n, strides[block.target])
    lengths = np.minimum(strides[block.target], n - starts)
    rows = starts + np.random.default_rng(n).integers(lengths)
    weights = lengths * (block.weights[rows] if len(block.weights) else 1.0)
    return [Block(block.target, take_rows(block.scores, rows), weights)]
