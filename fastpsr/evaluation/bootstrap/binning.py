"""The one sorted order that all replicates share: bins of LLRs, within which order is unknown.

A run of one class, or a tie, loses nothing by being one bin. If that makes too many, a bin may
also hold a few trials of its rarer class, where few is measured in standard errors.
"""

from typing import NamedTuple

import numpy as np

from fastpsr._types import Floats, Ints, Mask
from fastpsr.engine.executor import Executor
from fastpsr.engine.tables import Source
from fastpsr.roc.bins import Cells
from fastpsr.roc.histogram import Histogram

MOST_BINS = 2048


class Bins(NamedTuple):
    """Bin i holds the LLRs that reach i of the edges."""

    edges: Floats
    tied: Mask  # the bins whose LLRs are all equal


def find_bins(source: Source, executor: Executor, thresholds: Floats, detail: int) -> Bins:
    """Bins that have an edge at each threshold."""
    passes = Histogram(source, executor)
    cells, step = passes.survey(), 0.0
    while True:
        places = _places(cells)
        while len(starts := _starts(cells, places, step)) > detail * MOST_BINS:
            step = max(1.5 * step, 0.01)
        coarse = cells.mixed & cells.divisible & (np.diff(places).min(axis=0) >= step)
        if not coarse.any():
            break
        cells = passes.split(cells, coarse)
    alone = starts[np.diff(np.r_[starts, len(cells)]) == 1]
    edges = np.union1d(cells.low[starts], thresholds)
    return Bins(edges, np.r_[False, np.isin(edges, cells.low[alone[~cells.divisible[alone]]])])


def _places(cells: Cells) -> Floats:
    """Each class's share below each cell, on the scale where its standard error is always ½."""
    below = np.c_[np.zeros(2), np.cumsum(cells.shares, axis=1)].clip(0, 1)
    return np.asarray(np.sum(cells.counts, axis=1)[:, None] ** 0.5 * np.arcsin(below**0.5))


def _starts(cells: Cells, places: Floats, step: float) -> Ints:
    """The first cells of runs in which only one class takes any step."""
    non, tar = np.diff(np.floor(places / step)) > 0 if step else np.array(cells.counts) > 0
    moves = np.flatnonzero(non | tar)
    kinds = non[moves] + 2 * tar[moves]
    both, turns = moves[kinds == 3], moves[:-1][kinds[1:] != kinds[:-1]]
    starts = np.unique(np.r_[0, both, both + 1, turns + 1])
    return starts[starts < len(cells)]
