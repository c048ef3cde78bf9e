"""Moving the records of a join: a fingerprint, a row number, and the bits of any values."""

import numpy as np

from fastpsr._types import Ints
from fastpsr.kernels.jit import inline, kernel

A, B, ROW, VALUES = range(4)


@inline()
def _bucket(half: int, buckets: int) -> np.uint64:
    return np.uint64((half & 0xFFFFFFFF) * buckets >> 32)


@kernel()
def deal(prints: Ints, first_row: int, values: Ints, records: Ints, sizes: Ints) -> None:
    """Write a batch's records in order of bucket, and count those of each."""
    for i in range(len(prints)):
        sizes[_bucket(prints[i, B], len(sizes))] += 1
    places, total = np.empty(len(sizes), np.uint64), 0
    for bucket in range(len(sizes)):
        places[bucket], total = total, total + sizes[bucket]
    for i in range(len(prints)):
        chosen = _bucket(prints[i, B], len(sizes))
        at = places[chosen]
        places[chosen] += 1
        records[at, A], records[at, B], records[at, ROW] = prints[i, A], prints[i, B], first_row + i
        for j in range(values.shape[1]):
            records[at, VALUES + j] = values[i, j]


@kernel()
def answer(left: Ints, right: Ints, partner: Ints, answers: Ints) -> None:
    """For each left record: its row, and its partner's row and values, or else -1."""
    for i in range(len(left)):
        answers[i, 0], answers[i, 1] = left[i, ROW], -1
        for j in range(right.shape[1] - ROW if partner[i] >= 0 else 0):
            answers[i, 1 + j] = right[partner[i], ROW + j]


@kernel()
def restore(answers: Ints, first_row: int, rows: Ints, values: Ints) -> None:
    """Put a batch's answers in the places of their rows."""
    for i in range(len(answers)):
        at = np.uint64(answers[i, 0] - first_row)
        rows[at] = answers[i, 1]
        for j in range(values.shape[1]):
            values[at, j] = answers[i, 2 + j]
