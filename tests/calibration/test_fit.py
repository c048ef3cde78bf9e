import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

import fastpsr
from benchmarks.logistic import unpenalised
from fastpsr import FastpsrWarning, Rule, Scores, fit
from fastpsr.calibration.training import summary
from tests import oracle
from tests.conftest import extrapolating, trials

T, N = np.array([1.0, 1, 1, 0]), np.array([1.0, 0, 0, 0])
LN3 = np.log(3)
RULES = [*oracle.COSTS, Rule(1.3, 2.7), Rule(0.3, 0.7), Rule(4, 2.5)]


def parameters(model):
    return np.r_[model.weights, model.offset]


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("tau", [0, 3, -8, -12, -30])
def test_two_distinct_scores_have_one_answer_for_every_rule(rule, tau):
    assert_allclose(parameters(fit(Scores(T, N), rule, tau=tau)), [2 * LN3, -LN3], rtol=1e-7)


def test_the_offset_is_not_posterior_odds():
    assert_allclose(parameters(fit(Scores(T, np.tile(N, 100)))), [2 * LN3, -LN3], rtol=1e-7)


@pytest.mark.parametrize("rule", ["log", "brier"])
@pytest.mark.parametrize(
    ("scale", "shift"), [(1e5, 0), (1e-6, 0), (1, 1e6), (1e-200, 0), (1e200, 0)]
)
def test_the_llrs_do_not_depend_on_the_scores_units(rule, scale, shift):
    model = fit(Scores(T * scale + shift, N * scale + shift), rule)
    assert_allclose(model.apply([shift, scale + shift]), [-LN3, LN3], rtol=1e-7)
    s, labels = trials()
    plain, moved = (
        fit(Scores.from_labels(x, labels), rule, tau=-3) for x in (s, s * scale + shift)
    )
    assert_allclose(moved.apply(s * scale + shift), plain.apply(s), atol=1e-6)


def test_reversed_scores_fit_with_a_warning():
    with pytest.warns(FastpsrWarning, match="evidence for a non-target") as caught:
        model = fit(Scores(-T, -N))
    assert caught[0].filename == __file__
    assert_allclose(parameters(model), [-2 * LN3, -LN3], rtol=1e-7)


SEPARABLE = {
    "apart": ([2, 3], [0, 1]),
    "touching": ([1, 2], [0, 1]),
    "reversed": ([0, 1], [2, 3]),
    "one each": ([1], [0]),
    "by one bit": ([1 + 2**-52, 2], [0, 1]),
    "only together": ([[2, 0], [0, 2], [3, -1]], [[1, 0], [0, 1], [3, -2]]),
    "touching together": ([[1, 0], [0, 1], [2, 2]], [[1, 0], [0, 1], [-1, -1]]),
}


@pytest.mark.filterwarnings("ignore:the slope is negative")
@pytest.mark.parametrize("case", SEPARABLE)
@pytest.mark.parametrize("rule", oracle.COSTS)
def test_separable_classes_need_the_regulariser(case, rule):
    scores = Scores(*SEPARABLE[case])
    with pytest.raises(fastpsr.SeparationError, match=r"separable.*--regularize"):
        fit(scores, rule)
    model = fit(scores, rule, regularize=1e-4)
    assert 0 < np.abs(model.weights).max() < 1e3
    assert model.training.convergence.step < 1e-6


def test_one_bit_of_overlap_is_not_separation():
    assert fit(Scores([1, 2], [0, 1 + 2**-30])).weights[0] > 10


def test_a_fusion_whose_sample_is_separable_still_fits(monkeypatch):
    s, labels = trials(systems=2, n=3000)
    s[labels] += 30
    s[np.flatnonzero(labels)[:3]] = [[-2, -2], [-9, 4], [4, -9]]
    whole = fit(Scores.from_labels(s, labels))
    monkeypatch.setattr(summary, "SAMPLE_SIZE", 20)
    assert_allclose(parameters(fit(Scores.from_labels(s, labels))), parameters(whole), rtol=1e-6)


def test_equal_scores_say_nothing():
    with pytest.warns(FastpsrWarning, match="all the scores are equal"):
        assert parameters(fit(Scores([4.2] * 3, [4.2] * 5), "brier", tau=-3)).tolist() == [0, 0]


@pytest.mark.parametrize("copy", [lambda s: s, lambda s: np.float32(3 - 2 * s), np.ones_like])
@pytest.mark.parametrize("regularize", [0, 1e-3])
def test_a_redundant_system_changes_nothing(copy, regularize):
    s, labels = trials()
    both = np.c_[s, copy(s)]
    with pytest.warns(FastpsrWarning, match="system 2"):
        fused = fit(Scores.from_labels(both, labels), regularize=regularize)
    alone = fit(Scores.from_labels(s, labels), regularize=regularize)
    assert_allclose(fused.apply(both), alone.apply(s), atol=1e-7)


@pytest.mark.parametrize("rule", RULES)
def test_calibrated_gaussians_are_left_alone(rule):
    rng = np.random.default_rng(0)
    model = fit(Scores(rng.normal(2, 2, 500_000), rng.normal(-2, 2, 500_000)), rule, tau=-1)
    assert_allclose(parameters(model), [1, 0], atol=0.015)
    assert model.training.passes <= 3


@pytest.mark.parametrize("systems", [1, 3])
@pytest.mark.parametrize("rule", RULES)
@pytest.mark.sampled
def test_a_last_step_that_no_pass_confirms_lands_on_the_minimum(rule, systems):
    s, labels = trials(n=400_000, systems=systems)
    scores = Scores.from_labels(s, labels)
    model = fit(scores, rule, tau=-1)

    def gradient(theta):
        return fastpsr.objective(scores, theta[:-1], theta[-1], rule=rule, tau=-1)[1]

    theta = np.array(parameters(model))
    hessian = [
        (gradient(theta + h) - gradient(theta - h)) / 2e-5 for h in 1e-5 * np.eye(len(theta))
    ]
    assert np.abs(np.linalg.solve(hessian, gradient(theta))).max() < 2e-8
    value, _ = fastpsr.objective(scores, model.weights, model.offset, rule=rule, tau=-1)
    assert model.training.objective == pytest.approx(value, rel=1e-12)


def test_boosting_ignores_the_prior():
    scores = Scores.from_labels(*trials())
    assert_allclose(*(parameters(fit(scores, "boosting", tau=tau)) for tau in (-9, 2)), rtol=1e-7)


@pytest.mark.parametrize("systems", [1, 4])
@pytest.mark.parametrize("tau", [0, -8, -12])
def test_the_log_rule_is_weighted_logistic_regression(systems, tau, small_blocks, monkeypatch):
    monkeypatch.setattr(summary, "SAMPLE_SIZE", 300)
    s, labels = trials(systems=systems)
    weights = np.random.default_rng(1).random(len(s))
    model = fit(Scores.from_labels(s, labels, weights), tau=tau)
    totals = np.where(labels, weights[labels].sum(), weights[~labels].sum())
    peer = unpenalised(solver="newton-cholesky", tol=1e-15)
    peer.fit(s.reshape(len(s), -1), labels, weights / totals * np.where(labels, 1, np.exp(-tau)))
    assert_allclose(parameters(model), [*peer.coef_[0], peer.intercept_[0] - tau], rtol=1e-6)


@pytest.mark.parametrize("rule", oracle.COSTS)
@pytest.mark.parametrize("regularize", [0, 0.01])
def test_the_fit_is_the_oracles_minimum(rule, regularize):
    s, labels = trials()
    model = fit(Scores.from_labels(s, labels), rule, tau=-2, regularize=regularize)
    shares = 1 / np.where(labels, labels.sum(), (~labels).sum())
    spread = np.ptp(np.quantile(s, [1 / 8, 7 / 8], weights=shares, method="inverted_cdf"))
    scale = oracle.objective(0 * s, labels, rule, -2)

    def penalised(theta):
        value = oracle.objective(theta[0] * s + theta[1], labels, rule, -2)
        return value / scale + regularize / 2 * (theta[0] * spread) ** 2

    best = minimize(
        penalised, [1, 0], method="Nelder-Mead", options={"xatol": 1e-9, "fatol": 1e-15}
    )
    assert_allclose(parameters(model), best.x, atol=1e-6)
    assert model.training.objective == pytest.approx(
        oracle.objective(model.apply(s), labels, rule, -2)
    )


def test_the_regulariser_does_not_depend_on_units():
    s, labels = trials(systems=2)
    moved = s * [1e-5, -300] + [7, 1e4]
    plain, other = (fit(Scores.from_labels(x, labels), regularize=0.01) for x in (s, moved))
    assert_allclose(other.apply(moved), plain.apply(s), atol=1e-6)


@pytest.mark.parametrize("rule", oracle.COSTS)
@pytest.mark.parametrize("far", [1e30, 1e300])
@pytest.mark.parametrize("systems", [1, 2])
def test_an_outlier_on_its_own_side_sets_no_scale(rule, far, systems):
    s, labels = trials(systems=systems)
    models = []
    for value in (far, 1e3):
        s[labels.argmax()] = value
        models.append(parameters(fit(Scores.from_labels(s, labels), rule)))
    assert_allclose(*models, rtol=1e-6)


def test_an_outlier_on_the_wrong_side_is_reported_or_shrugged_off():
    s, labels = trials()
    s[labels.argmin()] = 1e30
    with pytest.warns(FastpsrWarning, match="hold the slope near 0"):
        assert abs(fit(Scores.from_labels(s, labels)).weights[0]) < 1e-25
    bounded = fit(Scores.from_labels(s, labels), "brier")
    s[labels.argmin()] = 100
    assert_allclose(
        parameters(bounded), parameters(fit(Scores.from_labels(s, labels), "brier")), rtol=1e-6
    )


@pytest.mark.parametrize("rule", ["brier", "asymmetric"])
def test_a_collapse_is_an_error_that_the_regulariser_mends(rule):
    scores = Scores.from_labels(*trials(n=400))
    with pytest.raises(fastpsr.CollapseError, match=r"step.*--regularize"):
        fit(scores, rule, tau=-9)
    assert 0 < fit(scores, rule, tau=-9, regularize=1e-4).weights[0] < 100


def loss_from_doubling(s, labels, rule, tau):
    """The share of its gain that the oracle's own fit loses when its log odds are doubled.

    A step loses nothing. docs/methods/fitting.md calls a fit collapsed if it loses under 0.1 %.
    """

    def cost(theta, rule):
        llrs = theta[0] * s + theta[1]
        return oracle.objective(llrs, labels, rule, tau) / oracle.objective(
            0 * s, labels, rule, tau
        )

    start = minimize(cost, [1, 0], args=("log",)).x
    end = minimize(cost, start, args=(rule,), options={"gtol": 1e-9})
    return (cost(2 * end.x + [0, tau], rule) - end.fun) / (1 - end.fun)


@pytest.mark.parametrize("seed", range(40))
def test_on_small_sets_a_fit_is_a_true_minimum_or_a_named_failure(seed):
    rng = np.random.default_rng(seed)
    s, labels = trials(seed, n=int(rng.integers(20, 300)))
    rule, tau = str(rng.choice(list(oracle.COSTS))), rng.uniform(-5, 1)
    try:
        theta = parameters(fit(Scores.from_labels(s, labels), rule, tau=tau))
    except fastpsr.SeparationError:
        assert s[labels].min() >= s[~labels].max()
    except fastpsr.CollapseError:
        assert rule in ("brier", "asymmetric")
        assert loss_from_doubling(s, labels, rule, tau) < 1e-3
    else:
        assert loss_from_doubling(s, labels, rule, tau) >= 1e-3
        nearby = theta * np.r_[[[1, 1]], 1 + 1e-3 * rng.normal(size=(50, 2)), [[1.01, 1.01]]]
        assert np.argmin([oracle.objective(a * s + b, labels, rule, tau) for a, b in nearby]) == 0


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize(("rule", "systems"), [("log", 1), ("log", 2), ("pav", 1)])
def test_unusable_scores_are_counted_located_and_droppable(bad, rule, systems):
    s, labels = trials(systems=systems)
    clean = fit(Scores.from_labels(np.delete(s, [7, 90], 0), np.delete(labels, [7, 90])), rule)
    s.reshape(len(s), -1)[[7, 90], -1] = bad
    way_out = "--drop-invalid" if np.isnan(bad) else "--clip"
    with pytest.raises(fastpsr.InputError, match=f"2 trials.*index 7 .*{way_out}"):
        fit(Scores.from_labels(s, labels), rule)
    with pytest.warns(FastpsrWarning, match="left out 2 trials"):
        model = fit(Scores.from_labels(s, labels), rule, drop_invalid=True)
    assert model.training.n_dropped == 2
    assert_allclose(model.apply(s[:5]), clean.apply(s[:5]), rtol=1e-6)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"prior": 0}, "--prior"),
        ({"prior": 1}, "--prior"),
        ({"prior": 0.1, "tau": 1}, "--prior or --tau"),
        ({"tau": np.nan}, "--tau"),
        ({"rule": "hinge"}, "--rule"),
        ({"regularize": -1}, "--regularize"),
        ({"threads": 0}, "--threads"),
        ({"score_type": "odds"}, "--score-type"),
    ],
)
def test_a_bad_option_is_named(options, named):
    with pytest.raises(fastpsr.InputError, match=named):
        fit(Scores(T, N), **options)


@extrapolating
def test_the_pav_calibrator_is_finite_rising_and_near_the_reference():
    s, labels = trials(n=20_000)
    scores = Scores.from_labels(s, labels)
    model = fit(scores, "pav")
    llrs = model.apply(np.r_[-np.inf, -1e300, np.linspace(-30, 30, 5000), 1e300, np.inf])
    assert np.isfinite(llrs).all()
    assert np.all(np.diff(llrs) >= 0)
    assert (
        0
        < fastpsr.evaluate(scores, model).cllr - oracle.Ranking(s, labels).metrics()["min_cllr"]
        < 1e-3
    )
    assert model.training.objective == pytest.approx(oracle.objective(model.apply(s), labels))
    assert_allclose(fit(Scores(T, N), "pav").apply([0, 0.5, 1]), [-LN3, 0, LN3], atol=1e-15)
    assert_allclose(fit(Scores([2, 3], [0, 1]), "pav").apply([1, 2]), np.log([1 / 2, 2]))


@pytest.mark.parametrize("floor", [-999, -9999, -1e7])
def test_floor_scores_do_not_ruin_a_bounded_rule(floor):
    s, labels = trials()
    s[np.flatnonzero(labels)[:5]] = floor
    scores = Scores.from_labels(s, labels)
    assert fit(scores, "brier").training.objective < oracle.objective(s, labels, "brier")
    with pytest.warns(FastpsrWarning, match="hold the slope near 0"):
        fit(scores)


@pytest.mark.filterwarnings("ignore:.*close to collapse")
@pytest.mark.long
def test_a_dimple_beside_the_step_is_a_collapse():
    outcomes = []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        scores = Scores(rng.normal(2, 2, 300), rng.normal(-2, 2, 1500))
        try:
            outcomes.append(
                fit(scores, "asymmetric", tau=-6).weights[0] / fit(scores, tau=-6).weights[0]
            )
        except fastpsr.CollapseError:
            outcomes.append(0)
    assert 0 < max(outcomes) < 20
