"""Matching two files' trials by their ids, in bounded memory.

This is a partitioned hash join. A trial stands for itself by a fingerprint of its ids, so only
numbers move. The chance that any two of a billion different trials are taken for one is below
1e-12.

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

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fastpsr._types import Array, Ints
from fastpsr.engine.columns import Column, pieces, ranges
from fastpsr.engine.executor import Executor
from fastpsr.engine.spool import Spool
from fastpsr.io import arrow
from fastpsr.kernels import records as kernels, text
from fastpsr.kernels.jit import read_only
from fastpsr.kernels.records import B_AND_ROW, ROW_MASK, VALUES

BUCKET_ROWS = 1 << 17
_AT_ONCE = 4  # buckets or batches in memory, however many threads there are


def fingerprints(ids: list[pa.Array]) -> Array:
    """(rows, 2) unsigned integers."""
    prints = np.zeros((len(ids[0]), 2), np.uint64)
    for texts in ids:
        text.fingerprint(*arrow.to_bytes(arrow.as_text(texts)), prints)
    return prints


class Repeats(Exception):
    """Some trials occur more than once in the base, or else in the other file."""

    def __init__(self, in_base: bool, count: int, rows: list[int]) -> None:
        self.in_base = in_base
        self.count = count
        self.rows = rows


@dataclass(frozen=True)
class Matched:
    """For each row of the base: the other file's row, or -1, and the values carried from it."""

    rows: Column
    values: Column | None
    missing: int  # rows of the base that the other file lacks
    extra: int  # rows of the other file that the base lacks


def in_same_order(base: Column, other: Column) -> bool:
    return base.shape == other.shape and all(
        np.array_equal(prints, other.read(start, start + len(prints)))
        for start, prints in pieces(base)
    )


def check_distinct(prints: Column) -> None:
    """Raise Repeats if there are any."""
    executor = Executor("checking ids")
    dealt = _deal(prints, None, _bucket_count(prints), executor)
    found = executor.map(lambda i: _index(dealt.bucket(i))[1], dealt.buckets, at_once=_AT_ONCE)
    _raise_any(list(found), in_base=True)


def match(base: Column, other: Column, carried: Column | None) -> Matched:
    """Join on fingerprints. Raises Repeats if either file has a trial twice."""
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
    return Matched(rows, values if carried else None, base.shape[0] - found, other.shape[0] - found)


class _Dealt(NamedTuple):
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
        sizes = sizes * (np.cumsum(sizes) - sizes < 4 * BUCKET_ROWS + 1000)
        return _concatenate(self.records, self.starts[:, number], sizes)


def _bucket_count(*files: Column) -> int:
    """Small buckets join fastest, but each is read in as many pieces as there are batches."""
    rows = max(file.shape[0] for file in files)
    return -(-rows // (BUCKET_ROWS * (1 if rows < 256 * BUCKET_ROWS else 2)))


def _batches(prints: Column) -> list[tuple[int, int]]:
    edges = ranges(prints)
    step = 1 if len(edges) < 64 else 2
    return [
        (edges[i][0], edges[min(i + step, len(edges)) - 1][1]) for i in range(0, len(edges), step)
    ]


def _deal(prints: Column, carried: Column | None, buckets: int, executor: Executor) -> _Dealt:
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
    return _Dealt(spool, sizes, _starts(sizes))


def _gather(
    answers: Spool, sizes: Ints, base: Column, carried: Column | None, executor: Executor
) -> tuple[Spool, Spool, int]:
    """Back into the base's order: each batch's answers are a slice of every bucket's."""
    starts = _starts(sizes.T).T
    edges = _batches(base)
    like = carried.read(0, 1) if carried else np.empty((1, 0))

    def gather(batch: int) -> tuple[Ints, Array]:
        start, stop = edges[batch]
        records = _concatenate(answers, starts[batch], sizes[batch])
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


def _starts(sizes: Ints) -> Ints:
    return np.asarray(np.cumsum(sizes).reshape(sizes.shape) - sizes)


def _concatenate(spool: Spool, starts: Ints, sizes: Ints) -> Array:
    out = np.empty((sizes.sum(), *spool.shape[1:]), np.int64)
    at = 0
    for start, size in zip(starts.tolist(), sizes.tolist(), strict=True):
        spool.read_into(start, out[at : at + size])
        at += size
    return out


def _index(records: Ints) -> tuple[Array, Ints]:
    """A bucket's hash table, and the second row of each trial that it holds more than once."""
    slots = np.full(2 << len(records).bit_length(), -1, np.int32)  # under half will be filled
    repeated, second = np.zeros((2, len(records)), bool)
    kernels.index(records, slots, repeated, second)
    return slots, records[second, B_AND_ROW] & ROW_MASK


def _raise_any(found: list[Ints], *, in_base: bool) -> None:
    if len(rows := np.sort(np.concatenate(found))):
        raise Repeats(in_base, len(rows), rows[:3].tolist())
