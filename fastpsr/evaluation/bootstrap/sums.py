"""Each class's weight in each bin, and its total cost, under any number of draws of speakers.

One pass sorts each block's trials by bin, and keeps only their speakers and weights, in a scratch
file. Each batch of replicates then reads that file on a thread of its own.

A weight in a bin is usually a sum of small integers, which is quick. A cost is a sum of floats,
which is several times slower. But it needs no bins, so where trials outnumber the pairs of
speakers, each pair's costs are added up once and the pairs then stand in for the trials.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from fastpsr._types import Array, Floats, Ints
from fastpsr.engine.codes import look_up, sort_codes
from fastpsr.engine.counts import count_trials
from fastpsr.engine.executor import Executor
from fastpsr.engine.reductions import Reduction
from fastpsr.engine.spool import Spool
from fastpsr.engine.tables import Block
from fastpsr.kernels.draws import LANES, add_at, add_replicates, number_pairs
from fastpsr.kernels.jit import read_only
from fastpsr.kernels.ranks import SortedValues
from fastpsr.kernels.rows import log_costs
from fastpsr.support.memory import release_freed
from fastpsr.trials.rosters import Roster, pack, packed, speaker_type, unpacked

_MOST_PAIRS = 1 << 23  # whose costs take 64 MiB
_PAIRS_AT_ONCE = 1 << 17
_MOST_DRAWN = 1 << 23  # bytes in a batch: one for each speaker in each replicate
_MOST_AT_ONCE = 8  # blocks or batches
_FINITE, _INFINITE, _BINS = range(3)  # the rows of a class's sums: its costs, then its bins


class Draws(NamedTuple):
    """Some replicates. A trial counts `base` more than the product of its speakers' numbers."""

    numbers: Array  # bytes, by speaker and replicate. The last row is for a trial of one speaker
    base: int


class Totals(NamedTuple):
    """One replicate."""

    non: Floats  # the weight in each bin
    tar: Floats
    costs: list[float]  # each class's total log cost


class _Piece(NamedTuple):
    """Trials of one class. The first sizes[0] of them add to `row`, the next to the row after."""

    target: bool
    row: int
    sizes: Ints
    speakers: Array  # packed
    weights: Floats  # empty when each trial counts once


class ReplicateSums:
    """The trials of one bootstrap, sorted into the bins between some edges."""

    def __init__(self, speakers: Roster, edges: Floats, executor: Executor) -> None:
        self._size, self._rows, self._executor = speakers.size, _BINS + len(edges) + 1, executor
        self._at_once = min(executor.threads, _MOST_AT_ONCE)
        self._spools = Spool(), Spool(), Spool()  # of the pieces' last three fields
        self._pieces: list[tuple[bool, int, list[tuple[int, int]]]] = []
        size = speakers.size
        pairs = size * (size // 2 + 1) if speakers.names else size
        is_pooled = pairs < min(sum(count_trials(speakers.source)), _MOST_PAIRS)
        release_freed()
        by_pair = np.zeros((2, pairs)) if is_pooled else None

        def keep(nothing: list[_Piece], pieces: list[_Piece]) -> list[_Piece]:
            while pieces:  # each is let go at once, for the next block to use its memory
                piece = pieces.pop(0)
                if piece.row == _BINS:
                    self._store(piece)
                elif by_pair is None:
                    self._store_costs(piece.target, piece.speakers, piece.weights)
                else:
                    add_at(piece.speakers, piece.weights, by_pair[int(piece.target)])
            return nothing

        add = partial(_sort, SortedValues.of(edges), len(edges) + 1, size * is_pooled)
        sort = Reduction[Block, None](add, list, keep)
        executor.reduce(packed(speakers.source), replace(sort, span=1, at_once=self._at_once))
        for target, sums in enumerate(() if by_pair is None else by_pair):
            for start in range(0, pairs, _PAIRS_AT_ONCE):
                places = start + np.flatnonzero(sums[start : start + _PAIRS_AT_ONCE])
                gaps, first = np.divmod(places, size)  # as in `number_pairs`
                who = pack(*np.array([first, (first + gaps) % size], speaker_type(size)))
                self._store_costs(bool(target), who, sums[places])
        release_freed()

    @property
    def batch(self) -> int:
        """The most replicates that one of the `Draws` may have."""
        return min(max(_MOST_DRAWN // self._size, 1), LANES)

    def totals(self, batches: Iterable[Draws]) -> Iterator[Totals]:
        """The totals of each replicate in turn. An infinite cost counts only where it is drawn."""
        for sums in self._executor.stream(self._sums, batches, at_once=self._at_once):
            costs = np.where(sums[:, _INFINITE] > 0, np.inf, sums[:, _FINITE]).T.tolist()
            for (non, tar), own in zip(np.moveaxis(sums[:, _BINS:], -1, 0), costs, strict=True):
                yield Totals(non.copy(), tar.copy(), own)

    def _sums(self, draws: Draws) -> Floats:
        """An array of sums, indexed by class, row and replicate."""
        numbers, width = _aligned(draws.numbers), draws.numbers.shape[1]
        most = np.iinfo(np.int16).max // (int(numbers.max()) ** 2 + draws.base)
        sums = np.zeros((2, self._rows, LANES))
        for target, row, spans in self._pieces:
            parts = zip(self._spools, spans, strict=True)
            sizes, speakers, weights = (read_only(spool.read(*span)) for spool, span in parts)
            how = numbers, width, self._size, draws.base, most
            add_replicates(sizes, unpacked(speakers), weights, *how, sums[int(target), row:])
        return sums[..., :width]

    def _store(self, piece: _Piece) -> None:
        spans = []
        for spool, values in zip(self._spools, piece[2:], strict=True):
            spans.append((spool.shape[0], spool.shape[0] + len(values)))
            spool.append(values)
        self._pieces.append((piece.target, piece.row, spans))

    def _store_costs(self, target: bool, speakers: Array, costs: Floats) -> None:
        if (is_infinite := np.isinf(costs)).any():
            who = speakers[is_infinite]
            self._store(_Piece(target, _INFINITE, np.array([len(who)]), who, np.empty(0)))
            costs = np.where(is_infinite, 0.0, costs)
        self._store(_Piece(target, _FINITE, np.array([len(costs)]), speakers, costs))


def _sort(
    edges: SortedValues, bins: int, pooled: int, pieces: list[_Piece], block: Block
) -> list[_Piece]:
    """Add two pieces: the block in the order of its bins, and its costs.

    With `pooled` speakers, the costs are to be summed for each pair of them, so that piece numbers
    the pairs. If `pooled` is 0, each cost keeps its two speakers.
    """
    target, _, weights, speakers = block
    order, sizes = sort_codes(edges.reached_by(block.flat), bins)
    in_order = look_up(speakers, order), look_up(weights, order) if len(weights) else weights
    del order
    costs = np.empty(len(speakers))
    log_costs(block.flat, weights, target, costs)
    if pooled:
        codes, speakers = unpacked(speakers).reshape(-1), np.empty(len(costs), np.uint32)
        number_pairs(codes, pooled, speakers)
    of_costs = _Piece(target, _FINITE, np.array([len(costs)]), speakers, costs)
    return [*pieces, _Piece(target, _BINS, sizes, *in_order), of_costs]


def _aligned(numbers: Array) -> Array:
    """A flat copy with LANES bytes to spare, of which no vector straddles two cache lines."""
    memory = np.zeros(numbers.size + LANES + 64, np.int8)
    flat = memory[-memory.ctypes.data % 64 :]
    flat[: numbers.size] = numbers.ravel()
    return flat
