"""Picking some systems from a column."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastpsr.engine.columns import InMemory, side_by_side, systems_of
from fastpsr.engine.fields import Field
from fastpsr.engine.tables import Origin, Rows, Table

VALUES = np.arange(3000.0).reshape(500, 6)


class Watched:
    def __init__(self, array):
        self.array, self.shape, self.sizes = array, array.shape, []

    def read(self, start, stop):
        self.sizes.append(self.array[start:stop].size)
        return self.array[start:stop]


@pytest.mark.parametrize("chosen", [[0], [2], [5, 0], [1, 2, 3], [3, 1, 4, 2], [2, 2]])
def test_any_systems_in_any_order(chosen, small_blocks):
    parts = [InMemory(VALUES[:, which]) for which in (0, slice(1, 4), slice(4, 6))]
    expected = VALUES[:, chosen if len(chosen) > 1 else chosen[0]]
    for column in (InMemory(VALUES), side_by_side(parts)):
        picked = pickle.loads(pickle.dumps(systems_of(column, chosen)))
        assert picked.shape == expected.shape
        for start, stop in ((0, 500), (7, 104), (9, 9)):
            assert_array_equal(picked.read(start, stop), expected[start:stop])


def test_only_the_chosen_of_columns_side_by_side_are_read():
    parts = [Watched(column) for column in VALUES.T]
    systems_of(side_by_side(parts), [4, 1]).read(0, 10)
    assert [part.sizes for part in parts] == [[], [10], [], [], [10], []]


def test_a_wide_array_is_read_a_block_at_a_time(small_blocks):
    wide = Watched(VALUES)
    systems_of(wide, [3]).read(0, 97)
    assert max(wide.sizes) <= 97


@pytest.mark.parametrize("kind", [bool, np.uint8, np.int8, np.int16, ">u2", np.int64])
def test_whole_numbers_are_coded_as_their_texts(kind, small_blocks):
    numbers = np.random.default_rng(0).choice([-128, -1, 0, 3, 127], 500).astype(kind)
    numbers[-1] = 2  # within the range of those before it
    codes, values = Field.of("x", InMemory(numbers)).coded
    assert [values[code] for code in codes.read(0, 500)] == list(map(str, numbers.tolist()))
    assert len(values) == len(set(numbers.tolist()))


@pytest.mark.parametrize("is_target", [True, InMemory(np.arange(300) % 7 == 0)])
def test_systems_that_lie_apart_give_the_blocks_of_one_array(is_target):
    rng = np.random.default_rng(0)
    systems = [rng.random(300, np.float32), rng.integers(9, size=300), rng.random(300)]
    apart, whole = (
        [b.flat.tolist() for b in Rows(Table(Origin("x"), scores, is_target), 5, 290).blocks()]
        for scores in (side_by_side([*map(InMemory, systems)]), InMemory(np.column_stack(systems)))
    )
    assert apart == whole
