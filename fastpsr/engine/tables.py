"""Tables of trials, ranges of their rows, and the blocks that every computation sums over."""

import dataclasses
import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from fastpsr._types import Array, Floats, Mask
from fastpsr.engine.codes import WORTH_COMPILING
from fastpsr.engine.columns import (
    Column,
    Computed,
    Constant,
    InMemory,
    as_floats,
    is_portable,
    read_some,
    systems_apart,
    systems_of,
    width,
)
from fastpsr.engine.fields import Field, field_named
from fastpsr.errors import InputError
from fastpsr.kernels import rows
from fastpsr.kernels.jit import read_only

_NONE = read_only(np.empty(0))


class Block(NamedTuple):
    """Trials of one class, as the kernels take them: native, read-only and contiguous.

    The scores of several systems may lie trial by trial or system by system (Fortran's order).
    """

    target: bool
    scores: Array  # (trials, systems)
    weights: Floats  # empty when each trial counts once
    speakers: Array = _NONE  # in the passes that need them: two codes, or one packed word

    @property
    def flat(self) -> Array:
        """The scores, trial by trial."""
        return read_only(self.scores.reshape(-1))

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
        weights = read_only(self.weights.take(rows)) if len(self.weights) else self.weights
        return Block(self.target, take_rows(self.scores, rows), weights)


@dataclass(frozen=True)
class Origin:
    """Where a table's rows came from, for messages."""

    name: str
    locate: Callable[[int], str] | None = None  # where that is not simply the row's index
    key: "Origin | None" = None  # the file with the labels and conditions, if it is another
    look_up: Callable[[Array], list[tuple[str, dict[str, str]]]] | None = None  # places and ids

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
    speakers: Column | None = None  # set by `roster`
    is_independent: bool = False  # resample trials and not speakers (--speakers trials)
    # Cached class counts. Derived tables share them while their labels and filters are the same.
    _counted: list[Any] = dataclasses.field(default_factory=list, repr=False, compare=False)

    @property
    def known_counts(self) -> tuple[int, int] | None:
        """The numbers of (non-targets, targets) that count, if no pass is needed for them."""
        if isinstance(self.is_target, bool) and not (self.keep or self.weights):
            rows = self.scores.shape[0]
            return (0, rows) if self.is_target else (rows, 0)
        if not self._counted:
            return None
        *columns, counts = self._counted
        own = self.is_target, self.keep, self.weights
        return counts if all(map(operator.is_, columns, own)) else None

    @property
    def counts_every_row(self) -> bool:
        """Whether every row is known to count, so that no pass need check filters or weights."""
        return sum(self.known_counts or ()) == self.scores.shape[0]

    def remember(self, n_non: int, n_tar: int) -> Self:
        """Cache the class counts in place, with the columns for which they are valid."""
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
                "a cluster's workers read stores and plain arrays in place, "
                f"and {self.origin.name} has scores, labels or conditions "
                "that only this process holds. "
                "Write a store with `fastpsr import` (in Python, save), or use no cluster."
            )
        return replace(self, origin=Origin(self.origin.name), fields={}, balance=None, _counted=[])

    def field(self, name: str) -> Field:
        return field_named(self.fields, name, self.origin.label_file)

    def mapped(self, function: Callable[[Array], Array], systems: int = 1) -> Self:
        """The same trials with a function of their scores in place of the scores."""
        return replace(self, scores=Computed(function, (self.scores,), systems))

    def with_systems(self, chosen: Sequence[int]) -> Self:
        """The same trials with the scores of some systems alone, in that order."""
        if list(chosen) == list(range(width(self.scores))):
            return self
        return replace(self, scores=systems_of(self.scores, chosen))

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
Chooser = Callable[[Array], Array]  # the numbers of the wanted rows of some scores, in order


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

    def blocks(self, choose: Chooser | None = None) -> Iterator[Block]:
        """The rows that count, as a block for each class that they hold.

        `choose` narrows them by their scores, before any label or weight is read.
        """
        table = self.table
        if not choose:
            yield from _by_class(table, _scores_in(self), self.read)
            return
        scores = as_floats(self.read(table.scores)).reshape(-1, width(table.scores))
        if len(chosen := choose(read_only(scores))):
            read = partial(read_some, start=self.start, stop=self.stop, chosen=chosen)
            yield from _by_class(table, [scores.take(chosen, axis=0)], read)


def _scores_in(rows: Rows) -> list[Array]:
    """The scores as one (trials, systems) array, or one for each system that is stored apart."""
    apart = systems_apart(rows.table.scores)
    return [as_floats(rows.read(each)).reshape(-1, width(each)) for each in apart]


def _by_class(
    table: Table, scores: list[Array], read: Callable[[Column], Array]
) -> Iterator[Block]:
    """Blocks of some of a table's scores. `read` gives the same rows of its other columns."""
    weights = as_floats(read(table.weights)).astype(float, copy=False) if table.weights else _NONE
    parts = [weights, read(table.speakers) if table.speakers else _NONE]
    keep = None
    if not table.counts_every_row:
        keep = _kept(read(table.keep) if table.keep else None, weights)
    if keep is None and isinstance(table.is_target, bool):
        whole = scores[0] if len(scores) == 1 else np.vstack([each.T for each in scores]).T
        yield Block(table.is_target, *map(read_only, [whole, *parts]))
        return
    targets = _as_bits(read(table.target_column))
    counted = _all_bits(len(scores[0])) if keep is None else _as_bits(keep)
    classes = np.array([counted & ~targets, counted & targets])
    counts = np.bitwise_count(classes).sum(axis=1).tolist()
    columns = [_split_systems(scores, classes, counts)]
    columns += [_split(each, classes, counts) for each in parts]
    for target in (False, True):
        if counts[target]:
            yield Block(target, *(read_only(each[target]) for each in columns))


def take_rows(scores: Array, rows: Array) -> Array:
    """scores[rows] in C order. On an array in Fortran order, `take` would first copy all of it."""
    if scores.flags.c_contiguous:
        return scores.take(rows, axis=0)
    return np.ascontiguousarray(scores.T.take(rows, axis=1).T)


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


def _split(values: Array, classes: Array, counts: list[int]) -> list[Array]:
    """The values of each class, given each class's bit mask and number of rows."""
    if len(values) in (0, *counts):  # an absent column, or one class has every row
        return [values[:count] for count in counts]
    if len(values) < WORTH_COMPILING:
        masks = np.unpackbits(classes.view(np.uint8), 1, len(values), "little").view(bool)
        return [values.compress(mask, axis=0) for mask in masks]
    non, tar = (np.empty((count + 64, *values.shape[1:]), values.dtype) for count in counts)
    flat = read_only(np.ascontiguousarray(values)).reshape(-1)
    rows.split(flat, classes, len(flat) // len(values), non.reshape(-1), tar.reshape(-1))
    return [non[: counts[0]], tar[: counts[1]]]


def _split_systems(scores: list[Array], classes: Array, counts: list[int]) -> list[Array]:
    """`_split` for scores. Systems that are stored apart stay apart: interleaving is slow."""
    if len(scores) == 1:
        return _split(scores[0], classes, counts)
    kind, (n_non, n_tar) = np.result_type(*scores), counts
    non, tar = (np.empty(len(scores) * count + 64, kind) for count in counts)
    for j, own in enumerate(scores):  # what one system overruns, the next overwrites
        flat = read_only(own.astype(kind, copy=False)).reshape(-1)
        rows.split(flat, classes, 1, non[j * n_non :], tar[j * n_tar :])
    return [each[:-64].reshape(len(scores), -1).T for each in (non, tar)]
