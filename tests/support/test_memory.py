"""Counters in pages of their own."""

import pickle

import numpy as np

from fastpsr.support.memory import counters


def test_many_counters_start_at_0_and_travel_as_any_array():
    many = counters(1 << 21)
    many[-1] += 3
    copy = pickle.loads(pickle.dumps(many))
    assert (copy.dtype, len(copy), copy.sum(), copy[-1]) == (np.uint32, 1 << 21, 3, 3)
