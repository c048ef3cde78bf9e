"""What each pair of folds holds, small enough to fit hundreds of models to.

Trials are binned by score, in bins that narrow towards the tails of both classes. For one system
a bin stands at its mean. For a fusion the bins are of a first fusion's LLRs, and each gives some
of its trials: all of them, in the tails where the errors are.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fastpsr._types import Floats, Ints, Mask
from fastpsr.calibration.affine import AffineModel
from fastpsr.calibration.llrs import Llrs
from fastpsr.calibration.pav import PavModel
from fastpsr.calibration.training.fitter import Fitter
from fastpsr.calibration.training.pav_fit import calibrator
from fastpsr.calibration.training.summary import as_points, joined
from fastpsr.engine.executor import Executor
from fastpsr.engine.reductions import AT_ONCE, Reduction, sum_of
from fastpsr.engine.tables import Block, Source
from fastpsr.kernels.folds import add_to_histograms
from fastpsr.kernels.jit import read_only
from fastpsr.kernels.ranks import SortedValues
from fastpsr.roc.bins import Bins
from fastpsr.roc.curve import Roc
from fastpsr.roc.histogram import Histogram
from fastpsr.roc.pav import as_pav
from fastpsr.scores.scores import check_both_classes
from fastpsr.trials.folds import Folds

_STEP = 0.02  # a bin's width, in the log odds of a class's share below it
_TINY = 1e-300  # keeps those log odds finite beyond a class's last score
_PER_BIN = 48  # trials of each class from each bin, for a fusion


@dataclass(frozen=True)
class FoldHistograms:
    """One system's scores, as a histogram for each pair of folds."""

    bins: Bins
    pairs: Ints
    sums: Floats  # (pair, class, count or weight or weighted excess over the bin's low, bin)

    def points(self, chosen: Mask) -> list[Block]:
        _, masses, excesses = self.sums[chosen].sum(axis=0).swapaxes(0, 1)
        means = self.bins.low + excesses / np.where(masses > 0, masses, 1)
        return _checked(as_points(means, masses))

    def pav(self, chosen: Mask) -> PavModel:
        counts, masses, _ = self.sums[chosen].sum(axis=0).swapaxes(0, 1)
        sums = np.concatenate([counts, masses])
        held = sums.any(axis=0)
        low, high = self.bins.low[held], self.bins.high[held]
        bins = Bins.of(low, high, sums[:, held], self.bins.tight[held])
        return calibrator(as_pav(bins, Roc(*bins.masses).pav_starts))


@dataclass(frozen=True)
class FoldSamples:
    """A fusion's scores, as a weighted sample of each class."""

    pairs: Ints
    classes: list[Block]  # with each trial's pair of folds in place of its speakers

    def points(self, chosen: Mask) -> list[Block]:
        rows = (np.flatnonzero(np.isin(side.speakers, self.pairs[chosen])) for side in self.classes)
        return _checked(list(map(Block.taken, self.classes, rows)))


def summarise_folds(
    fitter: Fitter, speakers: Source, folds: Folds, fusion: AffineModel
) -> FoldHistograms | FoldSamples:
    """`speakers` has the fitter's trials with their speakers. `fusion` takes its systems."""
    source, executor = fitter.source, fitter.executor
    tables = [  # with each trial's pair of folds in place of its speakers
        replace(table, speakers=folds.pairs_in(own))
        for table, own in zip(source, speakers, strict=True)
    ]
    if fusion.n_systems == 1:
        bins = _tail_bins(source, executor)
        start = partial(np.zeros, (2, folds.count**2, len(bins), 3))
        add = partial(_bin, SortedValues.of(bins.low[1:]), bins.low.copy())
        sums: Floats = executor.reduce(tables, Reduction(add, start, span=8, at_once=AT_ONCE))
        sums = sums.transpose(1, 0, 3, 2)
        pairs = np.flatnonzero(sums[:, :, 0].any(axis=(1, 2)))  # those that have trials
        return FoldHistograms(bins, pairs, sums[pairs])
    bins = _tail_bins(Llrs(source, model=fusion).source, executor)
    chances = _PER_BIN / np.maximum(bins.counts, _PER_BIN)
    draw = partial(_draw, fusion, bins.low, chances)
    drawn = executor.reduce(tables, sum_of(draw, span=1))
    pairs = np.flatnonzero(np.triu(np.ones((folds.count, folds.count))))  # all that there can be
    return FoldSamples(pairs, [joined(drawn, target) for target in (False, True)])


def _tail_bins(source: Source, executor: Executor) -> Bins:
    """A new bin starts wherever the log odds of either class's share below it take a step."""
    bins = Histogram(source, executor, bits=11).detailed()
    below = np.cumsum(bins.shares, axis=1)
    above = np.cumsum(np.flip(bins.shares, axis=1), axis=1)[:, ::-1]
    levels = np.floor((np.log(below + _TINY) - np.log(above + _TINY)) / _STEP)
    is_start = np.r_[True, np.diff(levels).any(axis=0)]
    return bins.pooled(np.flatnonzero(is_start))


def _checked(classes: list[Block]) -> list[Block]:
    non, tar = classes
    check_both_classes(len(non.scores), len(tar.scores), " in a fold")
    return classes


def _bin(edges: SortedValues, low: Floats, sums: Floats, block: Block) -> Floats:
    bins, own = edges.reached_by(block.flat), sums[int(block.target)]
    add_to_histograms(block.flat, block.weights, bins, block.speakers, read_only(low), own)
    return sums


def _draw(fusion: AffineModel, low: Floats, chances: Floats, block: Block) -> list[Block]:
    """A sample of a block. Each trial that is drawn weighs as much as all that it stands for."""
    bins = np.searchsorted(low, fusion._llrs(block.scores), "right") - 1
    chance = chances[int(block.target), bins]
    rng = np.random.default_rng(int(bins.sum()))  # so that no order of the blocks changes a draw
    rows = np.flatnonzero(rng.random(len(bins)) < chance)
    weights = (block.weights[rows] if len(block.weights) else 1.0) / chance[rows]
    return [Block(block.target, block.scores[rows], weights, block.speakers[rows])]
