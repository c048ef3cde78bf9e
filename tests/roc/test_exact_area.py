"""The exact AUC of a set that is too large to sort, and the ranks that it rests on."""

import numpy as np
import pytest
from scipy.stats import mannwhitneyu

import fastpsr
from fastpsr import Scores
from fastpsr.kernels.jit import read_only
from fastpsr.kernels.ranks import SortedValues, count_ranks, room
from fastpsr.roc import exact_area, histogram
from tests import oracle
from tests.conftest import trials, uncalibrated
from tests.roc.test_pav import SHAPES


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("rungs", [0, 1, 17, 900])
def test_ranks_are_those_of_a_binary_search(shape, rungs):
    rng = np.random.default_rng(0)
    scores = SHAPES[shape](trials(n=3000)[0], rng).astype(float)
    values, weights = np.sort(rng.choice(scores, rungs)), rng.integers(9, size=3000) / 4
    counts, masses = np.zeros((2, rungs + 1))
    count_ranks(
        read_only(scores), read_only(weights), SortedValues.of(values), counts, masses, room()
    )
    ranks = values.searchsorted(scores, "right")
    assert counts.tolist() == np.bincount(ranks, minlength=rungs + 1).tolist()
    assert masses.tolist() == np.bincount(ranks, weights, rungs + 1).tolist()


@uncalibrated
@pytest.mark.parametrize("decimals", [1, 9])
@pytest.mark.parametrize("targets", [0.02, 0.5])
def test_it_is_mann_and_whitneys_in_any_number_of_threads(decimals, targets, monkeypatch):
    monkeypatch.setattr(histogram, "MOST_COLLECTED", 3000)
    monkeypatch.setattr(exact_area, "_CROWDED", 100)
    monkeypatch.setattr(exact_area, "_IN_CACHE", 1000)
    monkeypatch.setattr("fastpsr.engine.columns.BLOCK_VALUES", 4000)
    s, labels = trials(n=60_000, targets=targets)
    s = s.round(decimals).astype(np.float32)
    wins = mannwhitneyu(s[labels].astype(float), s[~labels].astype(float)).statistic
    scores = Scores.from_labels(s, labels)
    one, three = (fastpsr.evaluate(scores, exact_auc=True, threads=n) for n in (1, 3))
    assert one.auc == pytest.approx(wins / labels.sum() / (~labels).sum(), abs=1e-14)
    assert (one.auc, one.auc_bound) == (three.auc, 0)


@uncalibrated
def test_with_weights(monkeypatch):
    monkeypatch.setattr(histogram, "MOST_COLLECTED", 300)
    s, labels = trials()
    s, weights = s.round(2), np.random.default_rng(0).lognormal(0, 2, len(s))
    found = fastpsr.evaluate(Scores.from_labels(s, labels, weights), exact_auc=True).auc
    assert found == pytest.approx(oracle.Ranking(s, labels, weights).metrics()["auc"], abs=1e-13)


@pytest.mark.parametrize("bits", [0x7FF0000000000001, 0xFFF8000000000000])
def test_any_nan_is_refused_by_the_histogram(bits):
    nan = np.array([bits], np.uint64).view(float)
    with pytest.raises(fastpsr.InputError, match="NaN"):
        fastpsr.pav(Scores(np.r_[1.0, nan], [0.0]))
