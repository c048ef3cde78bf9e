"""The exact area under the ROC, at any size, without sorting all the scores.

A histogram orders every pair of a target and a non-target, except those that share a bin. So the
scores of each bin's rarer class are collected and sorted, and one more pass ranks the other class
among them. Where the classes overlap little, as they usually do, very few scores are collected.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from fastpsr._types import Floats, Mask
from fastpsr.engine.reductions import sum_of
from fastpsr.engine.tables import Block
from fastpsr.kernels.bins import Finder
from fastpsr.kernels.jit import read_only
from fastpsr.kernels.ranks import SortedValues, room, sum_ranks
from fastpsr.roc import bin_counts, histogram as budget
from fastpsr.roc.auc import area_under
from fastpsr.roc.bins import Bins
from fastpsr.roc.curve import Roc
from fastpsr.roc.histogram import Histogram, check_same, in_order

_CROWDED = 1 << 13  # a bin with more of both classes is split first: it may be a tie
_IN_CACHE = 1 << 18  # among more collected scores than these, it pays to search in order


class _Collected(NamedTuple):
    """One class's distinct scores in some bins."""

    values: SortedValues
    below: Floats  # the weight of none of them, of the first, of the first two, and so on


def exact_area(histogram: Histogram, bins: Bins) -> float:
    """Two passes for each batch of scores that fits the histogram's budget of memory."""
    most = budget.MOST_COLLECTED // (3 if histogram.is_weighted else 1)
    bins = histogram.refined(bins, lambda bins: np.minimum(*bins.counts) > min(_CROWDED, most))
    rarer = np.minimum(*bins.counts) * bins.divisible
    batches = np.where(rarer > 0, np.cumsum(rarer) // most, -1)
    gain = sum(_gain(histogram, bins, batches == each) for each in np.unique(batches[rarer > 0]))
    non, tar = bins.masses
    return area_under(Roc(non, tar)) + gain / float(non.sum() * tar.sum())


def _gain(histogram: Histogram, bins: Bins, chosen: Mask) -> float:
    """The weight of rightly ordered pairs in those bins, less the half that ties would give."""
    source, executor = histogram.source, histogram.executor
    has_fewer_non = np.less(*bins.counts)
    held = chosen & has_fewer_non, chosen & ~has_fewer_non  # where each class is the rarer
    finders = [histogram.finder(bins, own) for own in held]
    picks = executor.reduce(source, sum_of(partial(_pick, finders)))
    expected = sum(counts[own].sum() for counts, own in zip(bins.counts, held, strict=True))
    check_same(expected, sum(len(pick.scores) for pick in picks))
    collected = [_collected([p for p in picks if p.target == target]) for target in (False, True)]
    del picks
    beneath = executor.reduce(source, sum_of(partial(_rank, finders, collected)))
    for target in (0, 1):
        own, others = (bins.masses[each][held[1 - target]] for each in (target, 1 - target))
        beneath[target] -= np.sum(own * (np.cumsum(others) - others / 2))
    return float(beneath[1] - beneath[0])


def _pick(finders: list[Finder], block: Block) -> list[Block]:
    return [block.taken(bin_counts.rows_in(finders[block.target], block.scores))]


def _collected(picks: list[Block]) -> _Collected:
    scores, weights = in_order(picks)
    lasts = np.flatnonzero(scores != np.r_[scores[1:], np.nan])
    below = np.cumsum(weights)[lasts] if len(weights) else lasts + 1.0
    return _Collected(SortedValues.of(scores[lasts]), np.r_[0, below])


def _rank(finders: list[Finder], collected: list[_Collected], block: Block) -> Floats:
    """The weight of the pairs in which this block's score is above a collected score."""
    beneath, others = np.zeros(2), collected[not block.target]
    block = block.taken(bin_counts.rows_in(finders[not block.target], block.scores))
    scores = block.flat
    if len(others.below) > _IN_CACHE and not len(block.weights):
        scores = read_only(np.sort(scores))
    beneath[int(block.target)] = sum_ranks(scores, block.weights, *others, room())
    return beneath
