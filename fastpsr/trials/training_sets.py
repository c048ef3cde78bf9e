"""Trials by their *cell*: their pair of folds, in their group. Each training set is some cells."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from fastpsr._types import Array, Floats, Ints, Mask
from fastpsr.engine.codes import Coded, Lookup, code_type
from fastpsr.engine.columns import Column, Computed
from fastpsr.engine.counts import count_values, distinct
from fastpsr.engine.dealing import Dealt
from fastpsr.engine.tables import Source, Table
from fastpsr.trials.conditions import partitions
from fastpsr.trials.folds import Folds
from fastpsr.trials.rosters import without_speakers

_MOST_LOOKED_UP = 1 << 16  # keys: more are searched for
_WORTH_DEALING = 1 << 17  # trials in a mean cell: from here, reading cells apart beats filtering


class TrainingSets:
    """The cells that some of a roster's trials are in, in the order of their groups and pairs."""

    def __init__(
        self, source: Source, folds: Folds, by: Sequence[str], groups: Sequence[tuple[str, Source]]
    ) -> None:
        self._folds, self._groups = folds, groups
        self._source = without_speakers(source)
        self._pairs = keys = list(map(folds.pairs_in, source))
        span = folds.count**2
        if by:
            firsts = {value: number * span for number, (value, _) in enumerate(groups)}
            narrow = code_type(len(groups) * span)
            of_groups = (
                coded.lookup(np.array([firsts.get(value, 0) for value in coded.values], narrow))
                for coded in partitions(source, by)
            )
            keys = [Computed(np.add, both) for both in zip(keys, of_groups, strict=True)]
        found = np.unique(np.concatenate(list(map(distinct, source, keys)))).astype(np.int64)
        self.group, self.pair = np.divmod(found, span)  # of each cell
        self.columns: list[Column] = [Computed(partial(_places, found), (own,)) for own in keys]
        if len(groups) * span <= _MOST_LOOKED_UP:
            places = _places(found, np.arange(len(groups) * span))
            self.columns = [Lookup(places, own) for own in keys]

    def training(self, group: int, pair: int) -> Source:
        """A group's trials that have no fold in common with a pair."""
        if self._dealt:
            chosen = np.flatnonzero((self.group == group) & self._folds.apart(pair, self.pair))
            if len(chosen):  # else an empty filter gives the usual error
                return [table for cell in chosen.tolist() for table in self._dealt[cell]]
        keeps = (Computed(partial(self._folds.apart, pair), (own,)) for own in self._pairs)
        return list(map(Table.filtered, without_speakers(self._groups[group][1]), keeps))

    @cached_property
    def _dealt(self) -> list[list[Table]]:
        """If the cells are large, a table for each class of each, which is read on its own."""
        source, count = self._source, len(self.pair)
        if sum(table.scores.shape[0] for table in source) < _WORTH_DEALING * count:
            return []
        codings = (Coded(own, [""] * count) for own in self.columns)
        sizes: Floats = np.sum(list(map(count_values, source, codings)), axis=0)
        with_class = partial(_with_class, code_type(2 * count))
        numbers = [
            Computed(with_class, (own, table.target_column))
            for own, table in zip(self.columns, source, strict=True)
        ]
        dealt = Dealt(source, numbers, sizes.ravel().astype(np.int64))
        return [
            [
                replace(dealt.table(2 * cell + target), is_target=target)
                for target in (False, True)
                if sizes[cell, int(target)]
            ]
            for cell in range(count)
        ]


def _places(found: Ints, keys: Array) -> Array:
    """Each key's cell. A trial that is left out may have no cell, and gets a neighbouring one."""
    return np.searchsorted(found[:-1], keys).astype(code_type(len(found)))


def _with_class(narrow: np.dtype[np.unsignedinteger], cells: Array, is_target: Mask) -> Array:
    return np.asarray(2 * cells.astype(narrow, copy=False) + is_target)
