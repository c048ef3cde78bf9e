"""What each pair of folds holds, small enough to fit hundreds of models to.

Trials are binned by score, in bins that narrow towards the tails of both classes. For one system
a bin stands at its mean. For a fusion the bins are of a first fusion's LLRs, and each gives some
of its trials: all of them, in the tails where the errors are.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fastpsr._types import Array, Floats, Ints, Mask
from fastpsr.calibration.affine import AffineModel, PavModel
from fastpsr.calibration.training.fitter import Fitter
from fastpsr.calibration.training.pav_fit import calibrator
from fastpsr.calibration.training.summary import Summary
from fastpsr.engine.tables import Block
from fastpsr.kernels import pav as hull
from fastpsr.roc.bins import Cells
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
    cells: Cells
    pairs: Ints
    sums: Floats  # (pair, class, count or weight or weighted excess over the bin's low, bin)

    def summary(self, chosen: Mask) -> Summary:
        (_, non, above_non), (_, tar, above_tar) = self.sums[chosen].sum(axis=0)
        points = [
            (self.cells.low[mass > 0] + above[mass > 0] / mass[mass > 0])[:, None]
            for mass, above in ((non, above_non), (tar, above_tar))
        ]
        return _summary(self.like, points, [non[non > 0], tar[tar > 0]])

    def pav(self, chosen: Mask) -> PavModel:
        tallies = self.sums[chosen].sum(axis=0)[:, :2].swapaxes(0, 1).reshape(4, -1)
        held, cells = tallies.any(axis=0), self.cells
        cells = Cells.of(cells.low[held], cells.high[held], tallies[:, held], cells.tight[held])
        return calibrator(as_pav(cells, hull.pool(*cells.masses)))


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
    axis = source if alone else [fusion._calibrate(table) for table in source]
    cells = Histogram([replace(t, speakers=None) for t in axis], executor, 11).detailed()
    below, above = np.cumsum(cells.shares, axis=1), np.cumsum(np.flip(cells.shares, 1), 1)[:, ::-1]
    levels = np.floor((np.log(below + 1e-300) - np.log(above + 1e-300)) / _STEP)
    cells = cells.pooled(np.flatnonzero(np.r_[True, np.diff(levels).any(axis=0)]))
    if alone:
        sums = np.asarray(
            sum(executor.over_blocks(source, partial(_bin, folds, cells.low), span=8))
        )
        pairs = np.flatnonzero(sums[:, :, 0].any(axis=(1, 2)))
        return Binned(fitter.summary, cells, pairs, sums[pairs])
    chances = _DRAWN / np.maximum(cells.counts, _DRAWN)
    work = partial(_draw, folds, fusion, cells.low, chances)
    parts = [part for result in executor.over_blocks(source, work) for part in result]
    sides = []
    for target in (False, True):
        fields = zip(*(rest for side, *rest in parts if side == target), strict=True)
        scores, weights, pairs = map(np.concatenate, fields)
        sides.append((scores.astype(np.float64), weights, pairs))
    return Drawn(fitter.summary, np.flatnonzero(np.triu(np.ones((folds.count,) * 2))), sides)


def _summary(like: Summary, points: list[Floats], masses: list[Floats]) -> Summary:
    non, tar = masses
    check_both_classes(len(non), len(tar), " in a fold")
    shares = non / non.sum(), tar / tar.sum()
    return replace(like, points=(points[0], points[1]), shares=shares, histogram=None)


def _bin(folds: Folds, low: Floats, blocks: Iterable[Block]) -> Floats:
    sums = np.zeros((folds.count**2, 2, 3, len(low)))
    for block in blocks:
        bins = np.searchsorted(low, block.flat, "right") - 1
        places, excess = folds.pairs(block.speakers) * len(low) + bins, block.flat - low[bins]
        weights = block.weights if len(block.weights) else None
        for i, each in enumerate((None, weights, excess if weights is None else excess * weights)):
            found = np.bincount(places, each, len(sums) * len(low))
            sums[:, int(block.target), i] += found.reshape(len(sums), -1)
    return sums


def _draw(
    folds: Folds, fusion: AffineModel, low: Floats, chances: Floats, blocks: Iterable[Block]
) -> list[tuple[bool, Array, Floats, Ints]]:
    parts = []
    for block in blocks:
        bins = np.searchsorted(low, fusion._llrs(block.scores), "right") - 1
        chance = chances[int(block.target), bins]
        rows = np.flatnonzero(np.random.default_rng(int(bins.sum())).random(len(bins)) < chance)
        weights = (block.weights[rows] if len(block.weights) else 1.0) / chance[rows]
        parts.append((block.target, block.scores[rows], weights, folds.pairs(block.speakers[rows])))
    return parts
