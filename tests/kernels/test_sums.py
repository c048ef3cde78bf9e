"""The kernels for one system give the sums that mpmath does."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastpsr import Rule
from fastpsr.kernels import sums
from fastpsr.kernels.jit import read_only
from fastpsr.rules.family import form
from tests import oracle

CLOSED = [(1, 1), (2, 2), (2, 1), (1, 2), (0.5, 0.5)]


@pytest.mark.parametrize("shape", CLOSED)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("offset", [0.3, -30.0])
def test_sums_match_mpmath(shape, dtype, weighted, offset):
    rng = np.random.default_rng(0)
    distinct, line = rng.normal(1, 4, 12).astype(dtype), (1.0, 0.5, 1.5, offset)
    z = (distinct.astype(float) - 1) / 2
    x = 1.5 * z + offset
    cost, slope = np.array([oracle.exact_terms(*shape, value) for value in x], float).T
    curvature = slope * (shape[0] * oracle.sigmoid(-x) - (shape[1] - 1) * oracle.sigmoid(x))
    rule, scratch = form(Rule(*shape), False), sums.make_scratch(1).reshape(-1)

    for n in (1, sums.LANES, sums.LANES + 1, 2001):
        chosen = rng.integers(12, size=n)
        weights = read_only(rng.random(n) if weighted else np.ones(n))
        scores, found = read_only(distinct[chosen]), np.zeros((4, 2))
        if weighted or not sums.add_stretch(rule, scores, line, scratch, found):
            mass = sums.add_weighted(rule, scores, weights, line, scratch, found)
            assert_allclose(mass, weights.sum(), rtol=1e-13)
        terms = [cost, slope * z, slope, curvature * z * z, curvature * z, curvature]
        expected = np.array(terms)[:, chosen] @ weights
        assert_allclose(found[[0, 1, 1, 2, 2, 3], [0, 0, 1, 0, 1, 1]], expected, rtol=1e-10)
        if shape == (1, 1):
            cllr = sums.weigh_log_costs(scores, weights, 0.75, offset - 0.75, scratch)
            assert_allclose(cllr, [expected[0], weights.sum()], rtol=1e-10)
