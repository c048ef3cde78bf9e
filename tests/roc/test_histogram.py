"""The detailed histogram behind the curves, against counts of the sorted scores."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastpsr import Scores
from fastpsr.engine.executor import Executor
from fastpsr.roc import histogram
from fastpsr.scores.scores import source_of


@pytest.fixture(params=[False, True], ids=["plain", "weighted"])
def trials(request):
    rng = np.random.default_rng(0)
    labels = rng.random(600_000) < 0.01
    scores = (rng.normal(size=len(labels)) + np.where(labels, 3, -2)).astype(np.float32)
    return scores, labels, rng.uniform(0.5, 2, len(labels)) if request.param else None


def histogram_of(trials, bits):
    scores, labels, weights = trials
    source = source_of(Scores.from_labels(scores, labels, weights=weights))
    return histogram.Histogram(source, Executor(), bits)


def assert_holds_its_trials(bins, trials):
    scores, labels, weights = trials
    places = np.searchsorted(bins.low, scores, "right") - 1
    assert (scores <= bins.high[places]).all()
    for side in (0, 1):
        own = labels == side
        assert_array_equal(bins.counts[side], np.bincount(places[own], minlength=len(bins)))
        masses = np.bincount(places[own], None if weights is None else weights[own], len(bins))
        assert_allclose(bins.shares[side], masses / masses.sum(), rtol=1e-12)


@pytest.mark.parametrize("bits", [0, 4, 14])
def test_a_coarser_histogram_can_share_the_first_pass(trials, bits):
    fine, coarse = histogram_of(trials, 14), histogram_of(trials, bits)
    roots, pooled = fine.executor.reduce(fine.source, fine.roots_with(coarse))
    assert_array_equal(roots.table, fine.survey().table)
    assert_array_equal(pooled.low, coarse.survey().low)
    assert_holds_its_trials(pooled, trials)


@pytest.mark.parametrize("lone_trials", [False, True])
def test_the_tails_are_refined_from_one_copy_of_their_trials(trials, lone_trials, monkeypatch):
    monkeypatch.setattr(histogram, "MOST_BINS", 1 << 14)
    own = histogram_of(trials, 11)
    executor = own.executor
    bins = own.detailed(lone_trials=lone_trials)
    assert executor.passes == 2
    assert_holds_its_trials(bins, trials)
    for shares in bins.shares:
        tail = np.minimum(np.cumsum(shares), np.cumsum(shares[::-1])[::-1])
        assert ((shares <= tail / 100) | (bins.sizes == 1) | (bins.low == bins.high)).all()
