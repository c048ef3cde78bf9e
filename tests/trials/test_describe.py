import sys
from fractions import Fraction

import pytest

import fastpsr

LARGEST = sys.float_info.max


@pytest.mark.parametrize(
    "tar",
    [
        [LARGEST] * 3,
        [-LARGEST, -1e308, 5.0],
        [1e308] * 150 + [-1e308] * 50,
        [1e306] * 300,  # only the blocks' totals together overflow
        [1e-320, 3e-320],
    ],
)
def test_the_mean_is_right_for_scores_of_any_size(tar, small_blocks):
    found = fastpsr.describe(fastpsr.Scores(tar, [0.0]))["systems"][0]["tar"]["mean"]
    assert found == pytest.approx(float(sum(map(Fraction, tar)) / len(tar)), rel=1e-14, abs=0)
