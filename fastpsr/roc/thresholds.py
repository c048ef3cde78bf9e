"""Exact counts of errors at many thresholds, in one pass."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from fastpsr._types import Floats
from fastpsr.engine.executor import Executor
from fastpsr.engine.tables import Block, Source
from fastpsr.kernels import rows
from fastpsr.trials.converted import UnusableScore


def tally_between(source: Source, executor: Executor, edges: Floats) -> Floats:
    """(class, number or weight, bin) of the scores below, between and from rising edges."""
    return np.asarray(sum(executor.over_blocks(source, partial(_tally, edges), span=4)))


def _tally(edges: Floats, blocks: Iterable[Block]) -> Floats:
    bins = np.zeros((2, 2, len(edges) + 1))
    for block in blocks:
        counts, masses = bins[int(block.target)]
        if rows.tally_between(block.flat, block.weights, edges, counts, masses):
            raise UnusableScore
        if not len(block.weights):
            masses[:] = counts
    return bins
