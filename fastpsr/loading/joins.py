"""Matching two files' trials by their ids, in bounded memory.

The scan that read each file has coded its ids. Where their combinations are few or mostly occur, as
when each model meets most segments, a trial's codes make one integer and `grids` joins by direct
indexing. That leaves lists with millions of ids, and sparse ones such as 580,000 trials among
145,000 ids a side.

Those get a partitioned hash join, which also finds the rows of any repeats that a grid has shown.
A trial is represented by a fingerprint of its ids, so only numbers move. The chance that any two
of a billion different trials are taken for one is below 1e-12.

1. Deal. Each batch of each file is written to scratch in order of bucket, as records of a
   fingerprint, a row and any values to carry. The fingerprint picks the bucket, so a trial falls
   in the same one in both files, and so do its repeats.
2. Match. One bucket at a time, the other file's records go into a hash table, where the base's
   look up their partners. Filling such a table also shows any repeats.
3. Gather. A bucket's answers are still in order of batch. So a batch's answers are one slice of
   each bucket's, and each goes straight to its row.

A bucket is small enough for the processor's cache, and nothing is ever sorted. A database that is
given whole files and a memory limit spills too, and must then sort the rows back into order, which
measured three times slower.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from fastpsr._types import Array, Ints, Mask
from fastpsr.engine.columns import Column, Computed
from fastpsr.engine.executor import Executor
from fastpsr.engine.spool import Spool, piece_starts
from fastpsr.kernels import records as kernels
from fastpsr.kernels.jit import read_only
from fastpsr.kernels.records import B_AND_ROW, ROW_MASK, VALUES
from fastpsr.loading.grids import IdGrid
from fastpsr.sheets.coding import Texts

BUCKET_ROWS = 1 << 17
_AT_ONCE = 4  # buckets or batches in memory, however many threads there are
_SPREAD = np.uint64(0xD1342543DE82EF93)  # odd, so that multiplying by it loses nothing


@dataclass(frozen=True)
class TrialIds:
    """A file's id columns. As a column itself, it has each trial's fingerprint."""

    ids: tuple[Texts, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return self._prints[0].shape[0], 2

    def read(self, start: int, stop: int) -> Array:
        return combined([column.read(start, stop) for column in self._prints])

    @cached_property
    def _prints(self) -> list[Column]:
        return [each.row_prints for each in self.ids]


def combined(ids: list[Array]) -> Array:
    """The fingerprints of trials, from those of each of their ids."""
    prints = ids[0]
    for more in ids[1:]:
        prints = prints * _SPREAD
        prints += more
    return prints


class Repeats(Exception):
    """Some trials occur more than once in the base, or else in the other file."""

    def __init__(self, in_base: bool, count: int, rows: list[int]) -> None:
        self.in_base = in_base
        self.count = count
        self.rows = rows


@dataclass(frozen=True)
class Matched:
    """What the other file has for each row of the base."""

    values: Column | None  # those that were carried, with 0 where there is none
    present: Column | None  # None if it has them all
    extra: int  # rows of the other file that the base lacks
    rows: Callable[[], Column]  # the other file's row, or -1. Only messages need these


def in_same_order(base: Column, other: Column) -> bool:
    if base.shape != other.shape:
        return False
    if isinstance(base, TrialIds) and isinstance(other, TrialIds):
        return all(map(_same_texts, base.ids, other.ids))
    return all(np.array_equal(base.read(*rows), other.read(*rows)) for rows in _batches(base))


def _same_texts(ours: Texts, theirs: Texts) -> bool:
    if ours.codes and theirs.codes and in_same_order(ours.prints, theirs.prints):
        return in_same_order(ours.codes, theirs.codes)
    return in_same_order(ours.row_prints, theirs.row_prints)


def check_distinct(prints: Column) -> None:
    """Raise Repeats if there are any."""
    grid = IdGrid.of([prints.ids], value_bytes=0) if isinstance(prints, TrialIds) else None
    if grid and grid.is_distinct():  # a grid can rule repeats out, but only buckets find their rows
        return
    executor = Executor("checking ids")
    dealt = _deal(prints, None, _bucket_count(prints), executor)
    found = executor.map(lambda i: _index(dealt.bucket(i))[1], dealt.buckets, at_once=_AT_ONCE)
    _raise_any(list(found), in_base=True)


def find_clash(prints: Column, numbers: Column) -> list[int]:
    """Two rows whose fingerprints are equal and whose numbers differ, if there are any."""
    executor = Executor("checking ids")
    dealt = _deal(prints, numbers, _bucket_count(prints), executor)

    def find(bucket: int) -> list[int]:
        """Sorting makes neighbours of equal fingerprints. Each carries its number as a value."""
        records = dealt.bucket(bucket)
        records = records[np.argsort(records[:, 0])]
        changes = records[1:] ^ records[:-1]
        is_same = (changes[:, 0] == 0) & (changes[:, B_AND_ROW] & ~ROW_MASK == 0)
        merged = np.flatnonzero(is_same & (changes[:, VALUES] != 0))
        if not len(merged):
            return []
        return sorted((records[merged[0] : merged[0] + 2, B_AND_ROW] & ROW_MASK).tolist())

    return min(filter(None, executor.map(find, dealt.buckets, at_once=_AT_ONCE)), default=[])


def as_number(prints: Array) -> Array:
    """As many bits of each fingerprint as a float holds."""
    return np.asarray(prints[:, 0] >> np.uint64(11), np.float64)


def match(base: TrialIds, other: TrialIds, carried: Column | None) -> Matched:
    """Bring a column into the base's order. Raises Repeats if either file has a trial twice."""
    return _match_in_grid(base, other, carried) or _match_in_buckets(base, other, carried)


def _match_in_grid(base: TrialIds, other: TrialIds, carried: Column | None) -> Matched | None:
    """None if there is no room, or if there are repeats."""
    value_bytes = carried.read(0, 1).nbytes if carried else 0
    grid = IdGrid.of([base.ids, other.ids], value_bytes)  # so the base is file 0, and the other 1
    if not (grid and (found := grid.match(carried))):
        return None
    return Matched(
        found.values,
        found.present,
        other.shape[0] - found.shared,
        cache(lambda: _match_in_buckets(base, other, None).rows()),
    )


def _match_in_buckets(base: Column, other: Column, carried: Column | None) -> Matched:
    executor = Executor("joining")
    count = _bucket_count(base, other)
    ours, theirs = _deal(base, None, count, executor), _deal(other, carried, count, executor)

    def join(bucket: int) -> tuple[Ints, Ints, Ints]:
        left, right = ours.bucket(bucket), theirs.bucket(bucket)
        slots, right_repeats = _index(right)
        answer = np.empty((len(left), right.shape[1] - 1), np.int64)
        kernels.answer(left, right, slots, answer)
        return answer, _index(left)[1], right_repeats

    answers = Spool()
    base_repeats, other_repeats = [], []
    for answer, in_base, in_other in executor.map(join, ours.buckets, at_once=_AT_ONCE):
        answers.append(answer)
        base_repeats.append(in_base)
        other_repeats.append(in_other)
    _raise_any(other_repeats, in_base=False)
    _raise_any(base_repeats, in_base=True)
    rows, values, found = _gather(answers, ours.sizes, base, carried, executor)
    return Matched(
        values if carried else None,
        Computed(_found, (rows,)) if found < base.shape[0] else None,
        other.shape[0] - found,
        lambda: rows,
    )


def _found(rows: Array) -> Mask:
    return np.asarray(rows >= 0)


class _Buckets(NamedTuple):
    """Records on disk, batch after batch, with each batch in order of bucket."""

    records: Spool
    sizes: Ints  # (batches, buckets)
    starts: Ints

    @property
    def buckets(self) -> range:
        return range(self.sizes.shape[1])

    def bucket(self, number: int) -> Array:
        sizes = self.sizes[:, number]
        # Only repeats can overfill a bucket, and a part of it is enough to show them.
        rows_before = np.cumsum(sizes) - sizes
        sizes = np.where(rows_before < 4 * BUCKET_ROWS + 1000, sizes, 0)
        return self.records.gather(self.starts[:, number], sizes)


def _bucket_count(*files: Column) -> int:
    """Small buckets join fastest, but each is read in as many pieces as there are batches."""
    rows = max(file.shape[0] for file in files)
    each = BUCKET_ROWS if rows < 256 * BUCKET_ROWS else 2 * BUCKET_ROWS
    return -(-rows // each)


def _batches(prints: Column) -> list[tuple[int, int]]:
    """Small batches take little memory, but there must not be very many."""
    rows = prints.shape[0]
    step = min(max(rows // 64, BUCKET_ROWS), 16 * BUCKET_ROWS)
    return [(start, min(start + step, rows)) for start in range(0, rows, step)]


def _deal(prints: Column, carried: Column | None, buckets: int, executor: Executor) -> _Buckets:
    def deal(edges: tuple[int, int]) -> tuple[Ints, Ints]:
        keys = read_only(prints.read(*edges).view(np.int64))
        values = carried.read(*edges).reshape(len(keys), -1) if carried else keys[:, :0]
        bits = values.astype(np.float64, order="C").view(np.int64)  # exact for scores and codes
        records = np.empty((len(keys), VALUES + bits.shape[1]), np.int64)
        sizes = np.zeros(buckets, np.int64)
        kernels.deal(keys, edges[0], bits, records, sizes)
        return records, sizes

    spool = Spool()
    counts = []
    for records, count in executor.map(deal, _batches(prints), at_once=_AT_ONCE):
        spool.append(records)
        counts.append(count)
    sizes = np.array(counts)
    return _Buckets(spool, sizes, piece_starts(sizes))


def _gather(
    answers: Spool, sizes: Ints, base: Column, carried: Column | None, executor: Executor
) -> tuple[Spool, Spool, int]:
    """Each base row's partner, the values carried from it, and how many rows have one."""
    starts = piece_starts(sizes.T).T
    edges = _batches(base)
    like = carried.read(0, 1) if carried else np.empty((1, 0))

    def gather(batch: int) -> tuple[Ints, Array]:
        start, stop = edges[batch]
        records = answers.gather(starts[batch], sizes[batch])
        rows = np.empty(stop - start, np.int64)
        bits = np.empty((stop - start, like.size), np.int64)
        kernels.restore(records, start, rows, bits)
        values = bits.view(np.float64).astype(like.dtype, copy=False)
        return rows, values.reshape(len(rows), *like.shape[1:])

    rows = Spool()
    values = Spool()
    found = 0
    for there, moved in executor.map(gather, range(len(edges)), at_once=_AT_ONCE):
        rows.append(there)
        values.append(moved)
        found += int(np.count_nonzero(there >= 0))
    return rows, values, found


def _index(records: Ints) -> tuple[Array, Ints]:
    """A bucket's hash table, and the second row of each trial that it holds more than once."""
    slots = np.full(2 << len(records).bit_length(), -1, np.int32)  # under half will be filled
    repeated, second = np.zeros((2, len(records)), bool)
    kernels.index(records, slots, repeated, second)
    return slots, records[second, B_AND_ROW] & ROW_MASK


def _raise_any(found: list[Ints], *, in_base: bool) -> None:
    if len(rows := np.sort(np.concatenate(found))):
        raise Repeats(in_base, len(rows), rows[:3].tolist())
