import numpy as np
import pytest
from llreval.quick_eval import tarnon_2_eer_cllr_mincllr
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

import fastpsr
from fastpsr import FastpsrWarning, InputError, Scores, evaluate
from tests import oracle
from tests.conftest import trials, uncalibrated

INF = np.inf


@uncalibrated
@pytest.mark.parametrize(
    ("tar", "non", "expected"),
    [
        ([1, 1, 1, 0], [1, 0, 0, 0], {"eer": 1 / 4, "min_cllr": 0.8112781245}),
        ([1, 2, 4], [0, 3], {"eer": 2 / 7, "eer_interpolated": 1 / 2}),
        ([1, 1, 1, 2], [0, 1, 1, 1], {"eer": 0.375, "eer_interpolated": 0.375}),
        ([0.3, 0.4], [0.1, 0.2], {"eer": 0, "eer_interpolated": 0}),
        ([2e-17, 3e-17], [0, 1e-17], {"min_cllr": 0}),
        ([0.0], [-0.0], {"eer": 0.5, "auc": 0.5, "min_cllr": 1}),
        (np.ones(3000, "f2"), np.zeros(3000, "f2"), {"n_tar": 3000, "n_non": 3000, "eer": 0}),
    ],
)
def test_known_rankings(tar, non, expected):
    result = evaluate(Scores(tar, non)).to_dict()
    assert {name: result[name] for name in expected} == pytest.approx(expected, abs=1e-10)


@uncalibrated
@pytest.mark.parametrize(
    ("tar", "non", "score_type", "cllr", "digits"),
    [
        ([5], [-5], "llr", 0.00969, 5),
        ([-800], [-1], "llr", 577.304, 3),
        ([INF, 0], [-INF, 0], "llr", 0.5, 14),
        ([-INF], [0], "llr", INF, 0),
        ([1], [-1], "llr", 0.4519, 4),
        ([1], [-1], "log10", 0.1375, 4),
        ([10], [0.1], "lr", 0.1375, 4),
        ([0.999], [0.001], "llr", 0.7265, 4),
        ([0.999], [0.001], "probability", 0.00144, 5),
        ([1], [0], "probability", 0, 14),
    ],
)
def test_known_cllrs(tar, non, score_type, cllr, digits):
    arrays = np.array(tar, float), np.array(non, float)
    assert round(evaluate(Scores(*arrays), score_type=score_type).cllr, digits) == cllr
    assert [array.tolist() for array in arrays] == [tar, non]


@uncalibrated
@pytest.mark.parametrize(
    ("tar", "non", "prior", "min_dcf"),
    [
        ([1, 1, 1, 3], [0] * 49 + [2], 0.01, 0.75),
        ([1, 1, 1, 3], [0] * 49 + [2], 0.05, 0.38),
        (0.5 + np.arange(100_000), np.arange(100_000), 0.5, 0.99999),
    ],
)
def test_known_minimum_costs(tar, non, prior, min_dcf):
    point = evaluate(Scores(tar, non), priors=[prior]).operating_points[0]
    assert point.min_dcf == pytest.approx(min_dcf, abs=1e-12)


@pytest.mark.parametrize(
    "labels",
    [[True, False] * 2, np.uint8([0, 0, 1, 1]), [1, -1, -1, 1], ["Target", "nontarget"] * 2],
)
def test_a_tie_is_never_cut(labels):
    result = evaluate(Scores.from_labels([0] * 4, labels))
    assert (result.eer, result.operating_points[0].min_dcf) == (0.5, 1)
    assert result.min_cllr == pytest.approx(1, abs=1e-15)


def test_reversed_scores_name_the_option():
    with pytest.warns(FastpsrWarning, match="--reverse"):
        assert evaluate(Scores([0, 1], [2, 3])).eer == 0.5
    with pytest.warns(FastpsrWarning, match="uncalibrated"):
        assert evaluate(Scores([0, 1], [2, 3]), reverse=True, priors=0.5).eer == 0


def test_probabilities_get_a_hint():
    with pytest.warns(FastpsrWarning, match=r"look uncalibrated.*--score-type probability"):
        evaluate(Scores([0.999], [0.001]), priors=0.5)


@uncalibrated
def test_a_light_trial_is_not_lost_beside_a_heavy_one():
    scores = Scores.from_labels(np.float32([0, 2, 5]), [0, 0, 1], np.float32([2**24, 1, 1]))
    assert evaluate(scores, priors=[1 / (1 + np.e)]).operating_points[0].p_fa == 1 / 16777217


@uncalibrated
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("odds", [1, 19, 99, 999])
def test_a_score_at_the_threshold_is_accepted(dtype, odds):
    nearest = dtype(np.log(odds))
    s = np.array([np.nextafter(nearest, -INF), nearest, np.nextafter(nearest, INF)], dtype)
    point = evaluate(Scores(s, s), priors=[1 / (1 + odds)]).operating_points[0]
    accepted = sum(float(score) >= np.log(odds) for score in s)
    assert (point.misses, point.false_alarms) == (3 - accepted, accepted)


def test_the_peers_agree():
    s, labels = trials(n=30_000)
    result = evaluate(Scores.from_labels(s, labels))
    peer = tarnon_2_eer_cllr_mincllr(s[labels], s[~labels])
    assert_allclose([result.eer, result.cllr, result.min_cllr], peer, rtol=1e-7)
    assert result.auc == pytest.approx(roc_auc_score(labels, s), rel=1e-12)


@pytest.mark.parametrize("weighted", [False, True])
def test_operating_points_with_a_model_on_the_fly(weighted, small_blocks):
    s, labels = trials(systems=2)
    weights = np.random.default_rng(3).random(len(s)) if weighted else None
    llr, model = s @ [0.9, 0.1] + 0.2, fastpsr.AffineModel([0.9, 0.1], 0.2)
    scores, ranking = Scores.from_labels(s, labels, weights), oracle.Ranking(llr, labels, weights)
    result = evaluate(scores, model, priors=[0.5, 0.002, 0.9], cost_miss=3, cost_fa=2)
    for point in result.operating_points:
        assert point.act_dcf == pytest.approx(
            oracle.act_dcf(llr, labels, point.prior, 3, 2, weights)
        )
        assert point.min_dcf == pytest.approx(ranking.min_dcf(point.prior, 3, 2))
        for prefix in ("", "min_"):
            accept = model.apply(s) >= getattr(point, prefix + "threshold")
            errors = np.sum(labels & ~accept), np.sum(accept & ~labels)
            assert (
                getattr(point, prefix + "misses"),
                getattr(point, prefix + "false_alarms"),
            ) == errors
            assert getattr(point, prefix + "few_errors") == (min(errors) < 30)
    assert {point.few_errors for point in result.operating_points} == {False, True}
    primary = [
        (oracle.act_dcf(llr, labels, p, weights=weights), ranking.min_dcf(p)) for p in (0.01, 0.001)
    ]
    assert_allclose([result.c_primary, result.min_c_primary], np.mean(primary, axis=0))


def test_nan_is_counted_located_and_droppable():
    scores = Scores([1, 2, 3], np.ma.array([-1, np.nan, 0, -2], mask=[0, 0, 1, 0]))
    with pytest.raises(InputError, match=r"2 trials.*index 1 of non, is NaN.*--drop-invalid"):
        evaluate(scores)
    with pytest.warns(FastpsrWarning, match="left out 2 trials"):
        result = evaluate(scores, drop_invalid=True)
    assert (result.n_non, result.n_dropped) == (2, 2)
    with pytest.raises(InputError, match="no targets with a usable score"):
        evaluate(Scores([np.nan], [0]), drop_invalid=True)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Scores([1], []), "no non-targets"),
        (lambda: Scores.from_labels([1, 2], ["imp", "imp"]), r"no targets.*'imp'"),
        (lambda: Scores.from_labels([1, 2], [1, 2]), "unknown label '2' at index 1"),
        (lambda: Scores.from_labels([1, 2, 3], [1, 0, -1]), "more than two classes"),
        (lambda: Scores.from_labels([1, 2], [1, np.nan]), "unknown label 'nan'"),
        (lambda: Scores.from_labels([1, 2], [1, 0, 0]), "one row of scores"),
        (lambda: Scores.from_labels([1, 2], [1, 0], [1, -1]), "weight at index 1"),
        (lambda: Scores.from_labels([1, 2], [1, 0], [1, 0]), "no non-targets"),
        (lambda: Scores([[1, 2]], [1]), "numbers of systems differ"),
        (lambda: Scores(["a"], [1]), "real numbers"),
        (lambda: Scores(np.zeros((2, 999)), np.zeros((2, 999))), "transposed"),
        (lambda: evaluate(Scores([[1, 2]], [[0, 1]])), "2 systems"),
        (lambda: evaluate(Scores([2], [0.5]), score_type="probability"), "is 2, but --score-type"),
        (lambda: evaluate(Scores([1], [0]), priors=[1]), "--prior"),
        (lambda: evaluate(Scores([1], [0]), cost_fa=0), "--cost-fa"),
        (lambda: evaluate([1, 2]), "expected Scores"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(InputError, match=message):
        make()


@uncalibrated
@pytest.mark.parametrize("n", [1, 319, 320, 321, 1000])
@pytest.mark.parametrize("shift", [0, 40, 600])
def test_cllr_keeps_its_relative_precision(n, shift):
    s = np.random.default_rng(n).normal(shift, 1, n)
    expected = oracle.objective(np.r_[s, -s], np.arange(2 * n) < n) / np.log(2)
    assert evaluate(Scores(s, -s)).cllr == pytest.approx(expected, rel=1e-12, abs=0)
