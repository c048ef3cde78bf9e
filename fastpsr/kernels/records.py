"""Hash tables of ids' 128-bit fingerprints: to number the distinct ids, and for a hash join.

A join partitions its records into buckets, matches each bucket, and restores the rows' order. A
record is 64 bits of a fingerprint (A), 24 more packed above a row number (B_AND_ROW), and any
values. Further bits of the fingerprint choose its bucket.
"""

import numpy as np

from fastpsr._types import Array, Ints, Mask
from fastpsr.kernels.bits import prefetch
from fastpsr.kernels.jit import BARE, inline, kernel

A, B_AND_ROW, VALUES = range(3)
ROW_BITS = 40
ROW_MASK = (1 << ROW_BITS) - 1
_PLACE_MASK = (1 << 63 - ROW_BITS) - 1  # enough of a row number to find it within its batch
_AHEAD = 16  # rows: far enough for a slot to arrive from memory


@kernel(BARE)
def number(
    prints: Array, first: int, slots: Array, known: Array, count: int, numbers: Array, new: Array
) -> tuple[int, int]:
    """From `first` on, find each fingerprint among the `count` that are known, or else add it.

    A slot holds 1 + a position in `known`, or 0. `new` gets the rows that were added. Returns the
    row at which it stopped, which is early if `known` is full, and the new count.
    """
    last, one, added = np.uint64(len(slots) - 1), np.uint64(1), 0
    for row in range(np.uint64(first), np.uint64(len(prints))):
        if row + _AHEAD < len(prints):
            prefetch(slots, np.int64(prints[row + np.uint64(_AHEAD), 0] & last))  # type: ignore[arg-type]
        a, b = prints[row, 0], prints[row, 1]
        slot = a & last
        while slots[slot] and (known[slots[slot] - one, 0] ^ a) | (known[slots[slot] - one, 1] ^ b):
            slot = slot + one & last
        if not slots[slot]:
            if count == len(known):
                return int(np.int64(row)), count
            known[count, 0], known[count, 1], new[added] = a, b, row
            count, added = count + 1, added + 1
            slots[slot] = count
        numbers[row] = slots[slot] - one
    return len(prints), count


@inline()
def _bucket(half: int, buckets: int) -> np.uint64:
    return np.uint64((half & 0xFFFFFFFF) * buckets >> 32)


@kernel()
def deal(prints: Ints, first_row: int, values: Ints, records: Ints, sizes: Ints) -> None:
    """Write a batch's records in order of bucket, and count those of each."""
    for i in range(len(prints)):
        sizes[_bucket(prints[i, 1], len(sizes))] += 1
    places = np.empty(len(sizes), np.uint64)
    total = 0
    for bucket in range(len(sizes)):
        places[bucket] = total
        total += sizes[bucket]
    for i in range(len(prints)):
        chosen = _bucket(prints[i, 1], len(sizes))
        at = places[chosen]
        places[chosen] += 1
        records[at, A] = prints[i, 0]
        records[at, B_AND_ROW] = prints[i, 1] & ~ROW_MASK | first_row + i
        for j in range(values.shape[1]):
            records[at, VALUES + j] = values[i, j]


@inline(BARE)
def _slot(records: Ints, slots: Array, a: int, b_and_row: int) -> int:
    """The slot that has this fingerprint, or else the empty one where it belongs."""
    slot = a & len(slots) - 1
    while slots[slot] >= 0:
        at = slots[slot]
        if records[at, A] == a and (records[at, B_AND_ROW] ^ b_and_row) >> ROW_BITS == 0:
            break
        slot = slot + 1 & len(slots) - 1
    return slot


@kernel(BARE)
def index(records: Ints, slots: Array, repeated: Mask, second: Mask) -> None:
    """Fill a hash table with the position of each fingerprint's first record.

    `slots` starts as -1s, and its length is a power of two above that of `records`. Where a
    fingerprint occurs again, `repeated` marks its first record and `second` its second.
    """
    for i in range(len(records)):
        slot = _slot(records, slots, records[i, A], records[i, B_AND_ROW])
        if slots[slot] < 0:
            slots[slot] = i
        elif not repeated[slots[slot]]:
            repeated[slots[slot]] = second[i] = True


@kernel(BARE)
def answer(left: Ints, right: Ints, slots: Array, answers: Ints) -> None:
    """Look up each left record in `slots`, the hash table of `right`.

    An answer is (the record's place << ROW_BITS | 1 + its partner's row), and then the partner's
    values. Without a partner, 1 + row and the values are 0.
    """
    for i in range(len(left)):
        there = slots[_slot(right, slots, left[i, A], left[i, B_AND_ROW])]
        found = there >= 0
        row = (right[there, B_AND_ROW] & ROW_MASK) + 1 if found else 0
        answers[i, 0] = (left[i, B_AND_ROW] & _PLACE_MASK) << ROW_BITS | row
        for j in range(right.shape[1] - VALUES):
            answers[i, 1 + j] = right[there, VALUES + j] if found else 0


@kernel(BARE)
def restore(answers: Ints, first_row: int, rows: Ints, values: Ints) -> None:
    """Put a batch's answers in the places of their rows, with -1 for a row without a partner."""
    for i in range(len(answers)):
        at = np.uint64((answers[i, 0] >> ROW_BITS) - first_row & _PLACE_MASK)
        rows[at] = (answers[i, 0] & ROW_MASK) - 1
        for j in range(values.shape[1]):
            values[at, j] = answers[i, 1 + j]
