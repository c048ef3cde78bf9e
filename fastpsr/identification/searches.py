"""From the trials to a few numbers for each search, in two passes.

The first finds each search's best mate. The second counts the non-targets that reach that score
or, for a search with no mate, finds their highest. Only maxima and whole numbers are merged, so
the order of the trials does not matter.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from fastpsr._types import Array, Floats, Ints, Mask
from fastpsr.engine.codes import as_input, damaged_codes
from fastpsr.engine.executor import Executor
from fastpsr.engine.reductions import AT_ONCE, Reduction
from fastpsr.engine.tables import Block, Source
from fastpsr.identification.embedding_order import targets_of, upright
from fastpsr.identification.probes import Ranges, joined, no_ranges, widened
from fastpsr.kernels.galleries import count_rivals
from fastpsr.trials.converted import UnusableScore

Totals = tuple[Floats, Ints, Ints]  # the bars, rivals and sizes of `count_rivals`


class Searches(NamedTuple):
    """Each array has an entry for each search."""

    numbers: Ints  # the code of its probe
    is_mated: Mask
    scores: Floats  # its best mate's or, if it has none, its highest
    ranks: Floats  # of that mate. It is infinite if there is none, or if every mate failed
    sizes: Ints  # how many trials it has

    def taken(self, which: Array) -> "Searches":
        return Searches._make(each[which] for each in self)

    def as_detection(self, rank: int) -> Floats:
        """One score per search, whose misses and false alarms at a threshold are FNIR and FPIR."""
        return np.where(self.is_mated & (self.ranks > rank), -np.inf, self.scores)


def search(source: Source, count: int, executor: Executor) -> Searches:
    """The searches that have a trial, of `count`. The tables' `speakers` hold their codes."""
    source = list(map(upright, source))
    mates = Reduction[Block, Ranges](
        _add_mates, partial(no_ranges, count), joined, span=8, at_once=AT_ONCE
    )
    low, best = executor.reduce([targets_of(t) for t in source if t.is_target is not False], mates)
    is_mated = low <= best
    rest = Reduction[Block, Totals](
        partial(_add_rivals, is_mated), partial(_no_rivals, best), _merged, span=8, at_once=AT_ONCE
    )
    scores, rivals, sizes = executor.reduce(source, rest)
    if np.isnan(scores).any():
        raise UnusableScore
    ranks = np.where(is_mated, 1 + rivals, np.inf)
    return Searches(np.arange(count), is_mated, scores, ranks, sizes).taken(sizes > 0)


def _add_mates(ranges: Ranges, block: Block) -> Ranges:
    return widened(ranges, block.flat, block.speakers)


def _no_rivals(best: Floats) -> Totals:
    return best.copy(), np.zeros(len(best), np.int64), np.zeros(len(best), np.int64)


def _add_rivals(is_mated: Mask, totals: Totals, block: Block) -> Totals:
    if block.target:
        np.add.at(totals[2], block.speakers, 1)
    elif not count_rivals(block.flat, as_input(block.speakers), as_input(is_mated), *totals):
        raise damaged_codes()
    return totals


def _merged(totals: Totals, more: Totals) -> Totals:
    for how, own, other in zip((np.maximum, np.add, np.add), totals, more, strict=True):
        how(own, other, out=own)
    return totals
