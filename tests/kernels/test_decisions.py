"""Both ways to count errors give what a comparison of every score does."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastpsr.kernels.decisions import count_errors
from fastpsr.kernels.jit import read_only


@pytest.mark.parametrize("thresholds", [0, 1, 5, 41])
@pytest.mark.parametrize("target", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
def test_errors_and_totals(thresholds, target, weighted):
    rng = np.random.default_rng(0)
    scores, weights = rng.normal(0, 2, 2500).round(), rng.random(2500) if weighted else np.empty(0)
    edges = np.linspace(-10, 10, thresholds)
    wrong = [scores < edge if target else scores >= edge for edge in edges]
    rows = np.array([*wrong, np.ones(2500, bool)])
    counts, masses = count_errors(read_only(scores), read_only(weights), edges, target)
    assert counts.tolist() == rows.sum(axis=1).tolist()
    assert_allclose(masses, rows @ weights if weighted else counts, rtol=1e-13)
