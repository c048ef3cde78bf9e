"""Tables of trials, ranges of their rows, and the blocks that every computation sums over."""

import dataclasses
import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from fastpsr._types import Array, Floats, Mask
from fastpsr.engine.columns import (
    Column,
    Computed,
    Constant,
    InMemory,
    as_floats,
    is_portable,
    width,
)
from fastpsr.engine.fields import Field, field_named
from fastpsr.errors import InputError
from fastpsr.kernels import rows
from fastpsr.kernels.jit import read_only

_NONE = read_only(np.empty(0))


class Block(NamedTuple):
    """Trials of one class, as the kernels take them: contiguous, native and read-only."""

    target: bool
    scores: Array  # (trials, systems)
    weights: Floats  # empty when each trial counts once
    speakers: Array = _NONE  # (trials, 2) codes, in the passes that need them

    @property
    def flat(self) -> Array:
        return self.scores.reshape(-1)

    @property
    def mass(self) -> float:
        """The block's total weight."""
        return float(self.weights.sum()) if len(self.weights) else len(self.scores)

    @property
    def extent(self) -> tuple[Floats, Floats]:
        """Each system's lowest and highest score, which are NaN if any of its scores is."""
        systems = np.ascontiguousarray(self.scores.T)  # NumPy is slow along short rows
        return systems.min(axis=1).astype(float), systems.max(axis=1).astype(float)

    def taken(self, rows: Array) -> "Block":
        """A copy of some rows."""
        weights = self.weights.take(rows) if len(self.weights) else self.weights
        return Block(self.target, self.scores.take(rows, axis=0), weights)


@dataclass(frozen=True)
class Origin:
    """Where a table's rows came from, for messages."""

    name: str
    locate: Callable[[int], str] | None = None  # where that is not simply the row's index
    key: "Origin | None" = None  # the file with the labels and conditions, if it is another

    def __call__(self, row: int) -> str:
        return self.locate(row) if self.locate else f"index {row} of {self.name}"

    def label(self, row: int) -> str:
        return (self.key or self)(row)

    @property
    def label_file(self) -> str:
        return (self.key or self).name


@dataclass(frozen=True)
class Table:
    """Columns of equal length, a row for each trial.

    Any of them may be computed from others, which is how a model, a filter or a weighting is
    applied on the fly. A trial of weight 0 is left out, like one that `keep` rejects.
    """

    origin: Origin
    scores: Column
    is_target: Column | bool
    weights: Column | None = None
    keep: Column | None = None
    fields: Mapping[str, Field] = dataclasses.field(default_factory=dict)
    ids: tuple[str, ...] = ()  # the fields that name a trial
    balance: "Callable[[Source], Source] | None" = None  # restores the weights after a filter
    labels_seen: tuple[str, ...] = ()  # among the trials that count, where that is known
    speakers: Column | None = None  # set by `speakers.roster`
    # Shared with the tables made of this one, and good for those with the same labels and filters.
    _counted: list[Any] = dataclasses.field(default_factory=list, repr=False, compare=False)

    @property
    def known_counts(self) -> tuple[int, int] | None:
        """The numbers of (non-targets, targets) that count, if no pass is needed for them."""
        if isinstance(self.is_target, bool) and not (self.keep or self.weights):
            rows = self.scores.shape[0]
            return (0, rows) if self.is_target else (rows, 0)
        *columns, counts = self._counted or [None]
        own = self.is_target, self.keep, self.weights
        return counts if counts and all(map(operator.is_, columns, own)) else None

    @property
    def counts_every_row(self) -> bool:
        """Whether that is known, so that no pass need look for filtered rows or weights of 0."""
        return sum(self.known_counts or ()) == self.scores.shape[0]

    def remember(self, n_non: int, n_tar: int) -> Self:
        self._counted[:] = self.is_target, self.keep, self.weights, (n_non, n_tar)
        return self

    @property
    def target_column(self) -> Column:
        if isinstance(self.is_target, bool):
            return Constant(self.is_target, self.scores.shape[:1])
        return self.is_target

    def targets(self, start: int, stop: int) -> Mask:
        return self.target_column.read(start, stop)

    def portable(self) -> "Table":
        """All that `blocks` needs, to send to another process: paths and offsets, and no rows."""
        columns = self.scores, self.target_column, self.weights, self.keep, self.speakers
        if not all(is_portable(column) for column in columns if column):
            raise InputError(
                "a cluster's workers read stores and plain arrays in place, and "
                f"{self.origin.name} has scores, labels or conditions that only this process "
                "holds. Write a store with `fastpsr import` (in Python, save), or use no cluster."
            )
        return replace(self, origin=Origin(self.origin.name), fields={}, balance=None, _counted=[])

    def field(self, name: str) -> Field:
        return field_named(self.fields, name, self.origin.label_file)

    def mapped(self, function: Callable[[Array], Array], systems: int = 1) -> Self:
        """The same trials with a function of their scores in place of the scores."""
        return replace(self, scores=Computed(function, (self.scores,), systems))

    def with_systems(self, chosen: Sequence[int]) -> Self:
        """The same trials with the scores of some systems alone, given in rising order."""
        if len(chosen) == width(self.scores):
            return self
        pick = operator.itemgetter((slice(None), chosen[0] if len(chosen) == 1 else list(chosen)))
        return self.mapped(pick, len(chosen))

    def filtered(self, keep: Column | None) -> Self:
        """Only the trials for which `keep` is true."""
        if keep is None:
            return self
        keep = Computed(np.logical_and, (self.keep, keep)) if self.keep else keep
        return replace(self, keep=keep, labels_seen=(), _counted=[])

    def weighted(self, factors: Column) -> Self:
        """The same trials with their weights multiplied."""
        weights = Computed(_product, (self.weights, factors)) if self.weights else factors
        return replace(self, weights=weights, labels_seen=(), _counted=[])

    def kept(self, start: int, stop: int) -> Mask | None:
        """Which of those rows count; None when all do."""
        if self.counts_every_row:
            return None
        return _kept(*(c.read(start, stop) if c else None for c in (self.keep, self.weights)))


Source = Sequence[Table]


class Rows(NamedTuple):
    """A range of a table's rows, of which nothing has been read yet."""

    table: Table
    start: int
    stop: int

    def read(self, column: Column) -> Array:
        return column.read(self.start, self.stop)

    def kept(self) -> Mask | None:
        """Which of them count; None when all do."""
        return self.table.kept(self.start, self.stop)

    def counted(self, column: Column) -> Array:
        """The column's values in the rows that count."""
        keep = self.kept()
        return self.read(column) if keep is None else self.read(column)[keep]

    def blocks(self) -> Iterator[Block]:
        """The rows that count, as a block for each class that they hold."""
        table = self.table
        scores = as_floats(self.read(table.scores)).reshape(-1, width(table.scores))
        weights = _NONE
        if table.weights:
            weights = as_floats(self.read(table.weights)).astype(float, copy=False)
        speakers = self.read(table.speakers) if table.speakers else _NONE
        keep = None
        if not table.counts_every_row:
            keep = _kept(
                self.read(table.keep) if table.keep else None, weights if table.weights else None
            )
        parts = [scores, weights, speakers]
        if keep is None and isinstance(table.is_target, bool):
            yield Block(table.is_target, *map(read_only, parts))
            return
        targets = _as_bits(self.read(table.target_column))
        counted = _all_bits(len(scores)) if keep is None else _as_bits(keep)
        for target, chosen in ((False, counted & ~targets), (True, counted & targets)):
            if count := int(np.bitwise_count(chosen).sum()):
                yield Block(target, *(_compress(each, chosen, count) for each in parts))


def in_memory(blocks: Sequence[Block]) -> Source:
    """Blocks as tables, without a copy."""
    origin = Origin("the summary")
    return [
        Table(origin, InMemory(scores), target, InMemory(weights) if len(weights) else None)
        for target, scores, weights, _ in blocks
    ]


def _product(a: Array, b: Array) -> Floats:
    return np.asarray(np.multiply(a, b, dtype=np.float64))


def _kept(keep: Mask | None, weights: Array | None) -> Mask | None:
    if weights is not None and len(weights) and not weights.min() > 0:
        keep = weights > 0 if keep is None else keep & (weights > 0)
    return None if keep is None or keep.all() else keep


def _as_bits(mask: Mask) -> Array:
    """A bit for each row, in words of 64."""
    words = np.zeros(math.ceil(len(mask) / 64), np.uint64)
    packed = np.packbits(mask, bitorder="little")
    words.view(np.uint8)[: len(packed)] = packed
    return words


def _all_bits(rows: int) -> Array:
    words = np.full(math.ceil(rows / 64), ~np.uint64(0))
    words[-1:] >>= np.uint64(-rows % 64)
    return words


def _compress(values: Array, chosen: Array, count: int) -> Array:
    """The `count` rows whose bits are set."""
    if len(values) in (0, count):
        return read_only(values)
    out = np.empty((count + 64, *values.shape[1:]), values.dtype)
    flat = read_only(np.ascontiguousarray(values)).reshape(-1)
    rows.compress(flat, chosen, len(flat) // len(values), out.reshape(-1))
    return read_only(out[:count])
