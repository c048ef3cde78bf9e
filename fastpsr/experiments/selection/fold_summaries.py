"""What each pair of folds holds, small enough to fit hundreds of models to.

Trials are binned by score, in bins that narrow towards the tails of both classes. For one system
a bin stands at its mean. For a fusion the bins are of a first fusion's LLRs, and each gives some
of its trials: all of them, in the tails where the errors are.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fastpsr._types import Array, Floats, Ints, Mask
from fastpsr.calibration.affine import AffineModel
from fastpsr.calibration.llrs import Llrs
from fastpsr.calibration.pav import PavModel
from fastpsr.calibration.training.fitter import Fitter
from fastpsr.calibration.training.pav_fit import calibrator
from fastpsr.calibration.training.summary import Summary
from fastpsr.engine.reductions import Reduction, sum_of
from fastpsr.engine.tables import Block
from fastpsr.roc.bins import Bins
from fastpsr.roc.curve import Roc
from fastpsr.roc.histogram import Histogram
from fastpsr.roc.pav import as_pav
from fastpsr.trials.folds import Folds
from fastpsr.trials.scores import check_both_classes

_STEP = 0.02  # a bin's width, in the log odds of a class's share below it
_DRAWN = 48  # trials of each class from each bin, for a fusion


@dataclass(frozen=True)
class Binned:
    """One system."""

    like: Summary
    bins: Bins
    pairs: Ints
    sums: Floats  # (pair, class, count or weight or weighted excess over the bin's low, bin)

    def summary(self, chosen: Mask) -> Summary:
        (_, non, above_non), (_, tar, above_tar) = self.sums[chosen].sum(axis=0)
        points = [
            (self.bins.low[mass > 0] + above[mass > 0] / mass[mass > 0])[:, None]
            for mass, above in ((non, above_non), (tar, above_tar))
        ]
        return _summary(self.like, points, [non[non > 0], tar[tar > 0]])

    def pav(self, chosen: Mask) -> PavModel:
        sums = self.sums[chosen].sum(axis=0)[:, :2].swapaxes(0, 1).reshape(4, -1)
        held, bins = sums.any(axis=0), self.bins
        bins = Bins.of(bins.low[held], bins.high[held], sums[:, held], bins.tight[held])
        return calibrator(as_pav(bins, Roc(*bins.masses).pav_starts))


@dataclass(frozen=True)
class Drawn:
    """A fusion."""

    like: Summary
    pairs: Ints
    sides: list[tuple[Array, Array, Array]]  # each class's scores, weights and pairs

    def summary(self, chosen: Mask) -> Summary:
        rows = [np.isin(pairs, self.pairs[chosen]) for _, _, pairs in self.sides]
        points, masses = ([s[i][r] for s, r in zip(self.sides, rows, strict=True)] for i in (0, 1))
        return _summary(self.like, points, masses)


def digest(fitter: Fitter, folds: Folds, fusion: AffineModel) -> Binned | Drawn:
    """`fusion` takes the systems that the fitter uses."""
    source, executor, alone = fitter.source, fitter.executor, len(fusion.weights) == 1
    axis = source if alone else Llrs(source, model=fusion).source
    bins = Histogram([replace(t, speakers=None) for t in axis], executor, 11).detailed()
    below, above = np.cumsum(bins.shares, axis=1), np.cumsum(np.flip(bins.shares, 1), 1)[:, ::-1]
    levels = np.floor((np.log(below + 1e-300) - np.log(above + 1e-300)) / _STEP)
    bins = bins.pooled(np.flatnonzero(np.r_[True, np.diff(levels).any(axis=0)]))
    if alone:
        start = partial(np.zeros, (folds.count**2, 2, 3, len(bins)))
        sums: Floats = executor.reduce(
            source, Reduction(partial(_bin, folds, bins.low), start, span=8)
        )
        pairs = np.flatnonzero(sums[:, :, 0].any(axis=(1, 2)))
        return Binned(fitter.summary, bins, pairs, sums[pairs])
    chances = _DRAWN / np.maximum(bins.counts, _DRAWN)
    drawn = executor.reduce(
        source, sum_of(partial(_draw, folds, fusion, bins.low, chances), span=1)
    )
    sides = []
    for target in (False, True):
        scores, weights, pairs = map(np.concatenate, zip(*drawn[target], strict=True))
        sides.append((scores.astype(np.float64), weights, pairs))
    return Drawn(fitter.summary, np.flatnonzero(np.triu(np.ones((folds.count,) * 2))), sides)


def _summary(like: Summary, points: list[Floats], masses: list[Floats]) -> Summary:
    non, tar = masses
    check_both_classes(len(non), len(tar), " in a fold")
    shares = non / non.sum(), tar / tar.sum()
    return replace(like, points=(points[0], points[1]), shares=shares, histogram=None)


def _bin(folds: Folds, low: Floats, sums: Floats, block: Block) -> Floats:
    bins = np.searchsorted(low, block.flat, "right") - 1
    places = folds.pairs(block.speakers) * len(low) + bins
    weights, excess = None, block.flat - low[bins]
    if len(block.weights):
        weights, excess = block.weights, excess * block.weights
    for i, each in enumerate((None, weights, excess)):
        found = np.bincount(places, each, len(sums) * len(low))
        sums[:, int(block.target), i] += found.reshape(len(sums), -1)
    return sums


def _draw(
    folds: Folds, fusion: AffineModel, low: Floats, chances: Floats, block: Block
) -> dict[bool, list[tuple[Array, Floats, Ints]]]:
    bins = np.searchsorted(low, fusion._llrs(block.scores), "right") - 1
    chance = chances[int(block.target), bins]
    rows = np.flatnonzero(np.random.default_rng(int(bins.sum())).random(len(bins)) < chance)
    weights = (block.weights[rows] if len(block.weights) else 1.0) / chance[rows]
    return {block.target: [(block.scores[rows], weights, folds.pairs(block.speakers[rows]))]}
