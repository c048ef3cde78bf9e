import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastpsr
from fastpsr import Scores
from fastpsr.engine.spool import Spool
from fastpsr.roc import histogram
from tests import oracle
from tests.conftest import trials, uncalibrated

pytestmark = uncalibrated

SHAPES = {
    "plain": lambda s, rng: s,
    "float32": lambda s, rng: s.astype(np.float32),
    "ties": lambda s, rng: np.round(s),
    "one big tie": lambda s, rng: np.where(rng.random(len(s)) < 0.7, 0.3, s),
    "offset": lambda s, rng: s + 1e9,
    "last bits": lambda s, rng: 1 + np.round(s * 4) * 2.0**-52,
    "tiny": lambda s, rng: s * 1e-310,
    "huge range": lambda s, rng: np.sign(s) * 10 ** np.clip(np.abs(s) * 60 - 200, -300, 300),
    "no information": lambda s, rng: rng.permutation(s),
    "reversed": lambda s, rng: -s,
    "infinite": lambda s, rng: np.where(np.abs(s) > 4, np.copysign(np.inf, s), s),
    "zeros": lambda s, rng: np.where(np.abs(s) < 1, np.copysign(0, s), s),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("budget", ["ample", "small", "small, compiled"])
@pytest.mark.sampled
def test_pav_and_its_metrics_match_brute_force(shape, seed, budget, request, monkeypatch):
    if budget != "ample":
        request.getfixturevalue("small_budget")
    if budget == "small, compiled":
        monkeypatch.setattr(histogram, "WORTH_COMPILING", 0)
    rng = np.random.default_rng(seed)
    s, labels = trials(seed, n=500, targets=[0.5, 0.03, 0.9, 0.3][seed])
    s = SHAPES[shape](s, rng)
    weights = rng.integers(0, 9, len(s)) / 4 if seed % 2 else None
    scores, expected = Scores.from_labels(s, labels, weights), oracle.Ranking(s, labels, weights)

    pav = fastpsr.pav(scores)
    columns = pav.low, pav.high, pav.weight_non, pav.weight_tar, pav.n_non, pav.n_tar
    assert np.transpose(columns).tolist() == expected.blocks

    metrics = expected.metrics()
    result = fastpsr.evaluate(scores, priors=[0.5, 0.05], exact_auc=seed < 2)
    assert result.auc_bound == 0 or (seed >= 2 and budget != "ample")
    assert abs(result.auc - metrics.pop("auc")) <= result.auc_bound + 1e-13
    assert {name: getattr(result, name) for name in metrics} == pytest.approx(metrics, abs=1e-13)
    for point in result.operating_points:
        assert point.min_dcf == pytest.approx(expected.min_dcf(point.prior), abs=1e-13)


def test_a_small_budget_is_kept_and_runs_every_path(small_budget, monkeypatch):
    calls = []

    def watch(name):
        real = getattr(histogram.Histogram, name)

        def spy(self, bins, chosen, *parts):
            calls.append((name, chosen.sum(), bins.sizes[chosen].sum(), len(bins)))
            return real(self, bins, chosen, *parts)

        monkeypatch.setattr(histogram.Histogram, name, spy)

    watch("split")
    watch("_collect")
    s, labels = trials(n=3000)
    result = fastpsr.evaluate(Scores.from_labels(s + 1e9, labels), exact_auc=True)
    assert result.auc == pytest.approx(oracle.Ranking(s + 1e9, labels).metrics()["auc"], abs=1e-13)
    assert max(size for name, _, size, _ in calls if name == "_collect") <= 40
    assert {min(bins, 2) for name, bins, _, _ in calls if name == "split"} == {1, 2}
    assert max(total for *_, total in calls) < 200


def test_the_auc_bound_holds_when_it_is_not_exact(monkeypatch):
    monkeypatch.setattr(histogram, "MOST_COLLECTED", 3000)
    s, labels = trials(n=20_000)
    result = fastpsr.evaluate(Scores.from_labels(s, labels))
    assert (
        0 < abs(result.auc - oracle.Ranking(s, labels).metrics()["auc"]) <= result.auc_bound < 1e-3
    )


def test_posteriors_hull_and_llrs():
    pav = fastpsr.pav(Scores([1, 1, 1], [0, 2]))
    assert pav.posterior[np.searchsorted(pav.high, [0, 1, 2])].tolist() == [0, 0.75, 0.75]
    assert_allclose(pav.llr, [-np.inf, np.log(2)])
    assert np.transpose(pav.hull).tolist() == [[0, 1], [0, 0.5], [1, 0]]


@pytest.mark.parametrize("rule", oracle.COSTS)
def test_pav_gives_every_rules_minimum(rule):
    s, labels = trials()
    scores = Scores.from_labels(s, labels)
    ranking = oracle.Ranking(s, labels)
    _, highs, non, tar, _, _ = np.array(ranking.blocks, float).T
    with np.errstate(divide="ignore"):
        llrs = np.clip(np.log(tar / tar.sum()) - np.log(non / non.sum()), -300, 300)
    least = oracle.objective(llrs[np.searchsorted(highs, s)], labels, rule, -2)
    actual = oracle.objective(s, labels, rule, -2)

    split = fastpsr.evaluate(scores, rule=rule, tau=-2).decomposition
    assert_allclose([split.value, split.discrimination], [actual, least], rtol=1e-12)
    assert split.calibration == pytest.approx(actual - least, rel=1e-9)
    assert fastpsr.pav(scores).min_objective(rule, tau=-2) == pytest.approx(least, rel=1e-12)
    assert split.discrimination < fastpsr.fit(scores, rule, tau=-2).training.objective


@uncalibrated
@pytest.mark.parametrize("weighted", [False, True])
def test_many_scores_near_the_hull_are_set_aside_in_a_scratch_file(weighted, monkeypatch):
    rng = np.random.default_rng(0)
    labels = rng.random(3000) < 0.5
    s = 1 + rng.normal(labels / 2) / 1000  # nearly all in two root bins
    weights = rng.uniform(0.5, 2, 3000) if weighted else None
    monkeypatch.setattr(histogram, "MOST_COLLECTED", 2500)
    monkeypatch.setattr(histogram, "MOST_SORTED", 100)
    made = []
    monkeypatch.setattr(histogram, "Spool", lambda: made.append(Spool()) or made[-1])
    result = fastpsr.evaluate(Scores.from_labels(s, labels, weights))
    assert sum(spool.shape[0] for spool in made) == 3000 * (2 if weighted else 1)
    for key, value in oracle.Ranking(s, labels, weights).metrics().items():
        assert result.metrics[key] == pytest.approx(
            value, abs=1e-12 + result.auc_bound * (key == "auc")
        )
