"""The search for a score's bin, against NumPy's."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastpsr.kernels.ranks import SortedValues

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "edges",
    [
        [],
        [1.0],
        [-np.inf, np.inf],
        [0.0, 5e-324, 1e-323],
        [-1.7e308, -1.6e308, 0.0, 1.6e308, 1.7e308, np.inf],
        np.arange(100) / 7,
        RNG.normal(-100, 3, 2000),
        [-1e300, 0.0, *RNG.normal(0.7, 0.01, 500).astype(np.float32).tolist(), np.inf],
        RNG.normal(9e37, 1e36, 50),
        1e9 + RNG.normal(0, 1e-5, 300),
        RNG.standard_cauchy(3000) ** 3,
    ],
)
def test_every_score_gets_numpys_bin(edges, dtype):
    edges = np.unique(np.array(edges, float))
    with np.errstate(over="ignore"):
        beside = np.nextafter(edges, -np.inf), np.nextafter(edges, np.inf)
        scores = np.r_[edges, *beside, RNG.normal(0, 9, 999), -np.inf, np.inf, -0.0].astype(dtype)
    assert_array_equal(
        SortedValues.of(edges).reached_by(scores), np.searchsorted(edges, scores, "right")
    )
