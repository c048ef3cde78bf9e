"""Trials dealt into their groups, so that no group has to read the others.

Filtering would take passes over the whole set for every group. Instead each block is sorted once
by *pile* and written to a scratch file. A pile is one large group, or a run of small ones, and is
read back as a piece from each block. A pile of small groups is then sorted again, in memory.
Trials keep their order within a group.

The scores, labels and weights are dealt at once. Any other column is dealt when it is first read.
"""

import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from itertools import accumulate

import numpy as np

from fastpsr._types import Array, Ints
from fastpsr.engine import columns
from fastpsr.engine.codes import Coded, code_type, look_up, sort_codes
from fastpsr.engine.columns import Column, Computed, RowNumbers, as_floats, ranges, width
from fastpsr.engine.executor import Executor
from fastpsr.engine.fields import Field, in_one_coding
from fastpsr.engine.spool import Spool, piece_starts
from fastpsr.engine.tables import Origin, Rows, Source, Table

_MOST_PILES = 2048  # of small groups. Reading a pile takes one read for each block
_PILES_IN_MEMORY = 12  # of any column


class Dealt:
    """A source whose trials have been sorted into groups, in scratch files.

    `groups` has a column of group numbers for each table, and `sizes` each group's trial count.
    """

    def __init__(self, source: Source, groups: Sequence[Column], sizes: Ints) -> None:
        self._source, self._groups, self._sizes = source, groups, sizes
        self._offsets = piece_starts(sizes)
        systems = width(source[0].scores)
        full = max(columns.BLOCK_VALUES // (4 * systems), sizes.sum() // _MOST_PILES, 1)
        # A pile begins at each large group, and after every `full` trials of the small ones.
        begins = (np.diff(self._offsets // full, prepend=-1) > 0) | (sizes > full)
        self._firsts = np.r_[np.flatnonzero(begins), len(sizes)]  # each pile's first group
        self._pile_of = (np.cumsum(begins) - 1).astype(code_type(len(self._firsts)))

        wanted: list[Sequence[Column]] = [
            [Computed(as_floats, (table.scores,), systems) for table in source],
            [table.target_column for table in source],
        ]
        if weights := [table.weights for table in source if table.weights]:
            wanted.append(weights)
        if not begins.all():
            wanted.append(groups)
        self._spools = self._deal(*wanted)
        self._is_weighted = bool(weights)
        me = weakref.proxy(self)  # a reference cycle would delay freeing the scratch files
        self._field = cache(partial(Dealt._dealt_field, me))
        self._sorted = lru_cache(_PILES_IN_MEMORY)(partial(Dealt._sorted_pile, me))
        self._order = lru_cache(2)(partial(Dealt._order_in_pile, me))

    def table(self, group: int) -> Table:
        """One group's trials, with all that the source knows of them."""
        first, rows = self._source[0], partial(_GroupRows, self, group)
        scores, labels, *rest = self._spools
        names = [name for name in first.fields if all(name in t.fields for t in self._source)]
        key = first.origin.key and Origin(first.origin.key.name, partial(self._locate, group, True))
        return Table(
            Origin(first.origin.name, partial(self._locate, group, False), key),
            rows(scores),
            rows(labels),
            rows(rest[0]) if self._is_weighted else None,
            fields={name: self._field(name)(rows) for name in names},
            ids=first.ids,
            balance=first.balance,
            is_independent=first.is_independent,
        )

    def size(self, group: int) -> int:
        return int(self._sizes[group])

    def read(self, spool: Spool, group: int, start: int, stop: int) -> Array:
        """Some of a group's rows of a dealt column."""
        pile = int(self._pile_of[group])
        first, last = self._firsts[pile : pile + 2]
        if last - first == 1:
            return self._pieces(spool, pile, start, stop)
        offset = self._offsets[group] - self._offsets[first]
        return self._sorted(spool, pile)[offset + start : offset + stop]

    def _deal(self, *wanted: Sequence[Column]) -> list[Spool]:
        """One pass. Each of `wanted` has a column for each table."""
        left_out = len(self._firsts) - 1  # the last pile, which is not written

        def deal(item: tuple[int, Rows]) -> tuple[Ints, list[Array]]:
            number, rows = item
            piles = look_up(self._pile_of, rows.read(self._groups[number]))
            if (keep := rows.kept()) is not None:
                piles[~keep] = left_out
            order, sizes = sort_codes(piles, left_out + 1)
            order = order[: len(order) - sizes[-1]]
            return sizes[:-1], [look_up(rows.read(each[number]), order) for each in wanted]

        tables = enumerate(self._source)
        items = [(i, Rows(table, *edges)) for i, table in tables for edges in ranges(table.scores)]
        spools, counts = [Spool() for _ in wanted], []
        for sizes, parts in Executor("grouping").map(deal, items, at_once=4):
            counts.append(sizes)
            for spool, part in zip(spools, parts, strict=True):
                spool.append(part)
        self._lengths = np.array(counts)  # of each block's piece of each pile
        self._starts = piece_starts(self._lengths)
        return spools

    def _pieces(self, spool: Spool, pile: int, start: int, stop: int) -> Array:
        """A range of a pile's rows, gathered from each block's piece of it."""
        ends = np.cumsum(self._lengths[:, pile])
        begins = ends - self._lengths[:, pile]
        lows, highs = np.maximum(begins, start), np.minimum(ends, stop)
        places = self._starts[:, pile] + lows - begins
        return spool.gather(places[lows < highs], (highs - lows)[lows < highs])

    def _order_in_pile(self, pile: int) -> Array:
        first, last = self._firsts[pile : pile + 2].tolist()
        groups = self._pieces(self._spools[-1], pile, 0, self._lengths[:, pile].sum())
        return sort_codes(groups - first, last - first)[0]

    def _sorted_pile(self, spool: Spool, pile: int) -> Array:
        order = self._order(pile)
        return look_up(self._pieces(spool, pile, 0, len(order)), order)

    def _dealt_field(self, name: str) -> Callable[[Callable[[Spool], Column]], Field]:
        """A function that makes a group's field, given how to take its rows of a spool."""
        fields = [table.fields[name] for table in self._source]

        @cache
        def coded() -> tuple[Spool, list[str]]:
            codes, values = in_one_coding([field.coded for field in fields])
            return self._deal(codes)[0], values

        @cache
        def numbers() -> Spool:
            return self._deal([field.numbers for field in fields])[0]

        return lambda rows: Field(
            lambda _: Coded(rows(coded()[0]), coded()[1]),
            lambda: rows(numbers()),
            is_measure=fields[0].is_measure,
        )

    def _locate(self, group: int, in_key: bool, row: int) -> str:
        """Where a group's row came from, for a message. Row numbers are dealt only on demand."""
        firsts = list(accumulate((t.scores.shape[0] for t in self._source), initial=0))
        numbers = [RowNumbers(firsts[i], t.scores.shape[:1]) for i, t in enumerate(self._source)]
        (number,) = self.read(self._deal(numbers)[0], group, row, row + 1)
        table = int(np.searchsorted(firsts, number, "right")) - 1
        origin = self._source[table].origin
        return (origin.label if in_key else origin)(int(number) - firsts[table])


@dataclass(frozen=True)
class _GroupRows:
    """One group's part of a dealt column."""

    dealt: Dealt
    group: int
    spool: Spool

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.dealt.size(self.group), *self.spool.shape[1:])

    def read(self, start: int, stop: int) -> Array:
        return self.dealt.read(self.spool, self.group, start, stop)
