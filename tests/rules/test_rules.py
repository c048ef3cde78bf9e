import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad
from scipy.special import beta as beta_function

import fastpsr
from fastpsr import Rule, Scores
from tests import oracle
from tests.conftest import trials

CLOSED = [(1, 1), (2, 2), (2, 1), (1, 2), (0.5, 0.5)]
GENERAL = [(1.3, 2.7), (0.3, 0.7), (1.5, 1), (2.7, 1 + 1e-9), (1e-3, 0.999), (40, 3), (0.5, 60)]
# Both sides of each branch: the sign, the halved logarithm, the series, and the table's ends.
LOG_ODDS = [0, 1e-9, 0.3, 0.88, 0.9, 0.99, 1.01, 5, 17.3, 36, 39, 43, 120]


@pytest.mark.parametrize(("alpha", "beta"), CLOSED + GENERAL)
def test_costs_and_slopes_match_mpmath(alpha, beta):
    x, rule = np.r_[LOG_ODDS, np.negative(LOG_ODDS)], Rule(alpha, beta)
    expected = np.array([oracle.exact_terms(alpha, beta, value) for value in x]).T
    assert_allclose([rule.cost_non(x), rule.slope_non(x)], expected, rtol=1e-10, atol=1e-300)
    mirror = Rule(beta, alpha)
    assert_allclose([mirror.cost_tar(-x), -mirror.slope_tar(-x)], expected, rtol=1e-10, atol=1e-300)


@pytest.mark.parametrize(("alpha", "beta"), [*CLOSED, *GENERAL, (1e4, 1e4), (1e-9, 1e4)])
def test_any_log_odds_gives_a_rising_cost(alpha, beta):
    far = np.array([700, 750, 1e4, 1e300, np.inf])
    cost = Rule(alpha, beta).cost_non(np.r_[-far[::-1], -1, 0, 1, far])
    assert cost[0] == 0
    assert np.all(cost[1:] >= cost[:-1] * (1 - 1e-10))
    limit = (alpha + beta - 1) / (beta - 1) if beta > 1 else np.inf
    assert cost[-1] == pytest.approx(limit, rel=1e-6 if beta < 1.01 else 1e-10)


@pytest.mark.parametrize("seed", range(10))
def test_rules_are_strictly_proper(seed):
    rng = np.random.default_rng(seed)
    rule, truth = Rule(*rng.uniform(0.2, 4, 2)), rng.uniform(-3, 3)
    p, claims = oracle.sigmoid(truth), truth + np.r_[0, rng.normal(0, 1, 200)]
    expected_cost = p * rule.cost_tar(claims) + (1 - p) * rule.cost_non(claims)
    assert expected_cost.argmin() == 0


@pytest.mark.parametrize("seed", range(6))
def test_the_objective_is_z_times_the_cost_under_omega(seed):
    rng = np.random.default_rng(seed)
    rule, tau = Rule(*rng.uniform(0.5, 3, 2)), rng.uniform(-6, 2)
    tar, non = rng.normal(1, 2, 2), rng.normal(-1, 2, 2)

    def integral(sign, low, high):
        return quad(lambda t: (1 + np.exp(sign * t)) * rule.omega(t, tau), low, high)[0]

    c_omega = np.mean([integral(-1, s, 80) for s in tar]) + np.mean(
        [integral(1, -80, s) for s in non]
    )
    value, _ = fastpsr.objective(Scores(tar, non), [1], 0, rule=rule, tau=tau)
    assert value == pytest.approx(rule.normaliser(tau) * c_omega, rel=1e-7)


@pytest.mark.parametrize(("alpha", "beta", "tau"), [(2, 1, -8), (0.1, 0.2, 3), (30, 50, -2)])
def test_omega_is_the_papers_density(alpha, beta, tau):
    def unnormalised(t):
        r = oracle.sigmoid(-t) * oracle.sigmoid(-tau) / oracle.sigmoid(-t - tau)
        w = oracle.sigmoid(t + tau) ** alpha * oracle.sigmoid(-t - tau) ** beta
        return r * w / beta_function(alpha, beta)

    z = quad(unnormalised, -400, 400, points=[-20, 0, -tau, 20], epsabs=0, epsrel=1e-12, limit=200)[
        0
    ]
    t = np.linspace(-10, 10, 9)
    assert Rule(alpha, beta).normaliser(tau) == pytest.approx(z, rel=1e-10)
    assert_allclose(Rule(alpha, beta).omega(t, tau), unnormalised(t) / z, rtol=1e-10)


@pytest.mark.parametrize("rule", oracle.COSTS)
@pytest.mark.parametrize("systems", [1, 3])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_objective_matches_the_papers_formulas(rule, systems, weighted, small_blocks):
    scores, labels = trials(systems=systems)
    rng = np.random.default_rng(1)
    w, weights = rng.normal(size=systems), rng.random(len(labels)) if weighted else None
    value, _ = fastpsr.objective(
        Scores.from_labels(scores, labels, weights), w, 0.4, rule=rule, tau=-2
    )
    llr = scores.reshape(len(labels), -1) @ w + 0.4
    assert value == pytest.approx(oracle.objective(llr, labels, rule, -2, weights), rel=1e-12)


@pytest.mark.parametrize(("alpha", "beta"), CLOSED + GENERAL[:3])
@pytest.mark.parametrize("systems", [1, 3])
def test_the_gradient_matches_finite_differences(alpha, beta, systems):
    s, labels = trials(systems=systems)
    rng = np.random.default_rng(2)
    scores, theta = (
        Scores.from_labels(s, labels, rng.random(len(s))),
        rng.normal(0, 0.5, systems + 1),
    )

    def at(theta):
        return fastpsr.objective(scores, theta[:-1], theta[-1], rule=Rule(alpha, beta), tau=-3)

    slopes = [(at(theta + h)[0] - at(theta - h)[0]) / 2e-6 for h in 1e-6 * np.eye(systems + 1)]
    assert_allclose(at(theta)[1], slopes, rtol=1e-6, atol=1e-10)


@pytest.mark.parametrize("bad", [(0, 1), (-1, 1), (1, np.nan), (1, np.inf), ("2", 1), (1e5, 1)])
def test_a_bad_shape_names_the_option(bad):
    with pytest.raises(fastpsr.InputError, match="--rule"):
        Rule(*bad)


@pytest.mark.parametrize("rule", oracle.COSTS)
@pytest.mark.parametrize("spread", [0.01, 30])
def test_long_blocks_sum_as_their_trials_do(rule, spread):
    """Products of a million terms must neither overflow near 0 nor lose the tails."""
    llrs = np.random.default_rng(0).normal(0, spread, 1_200_000)
    labels = np.arange(len(llrs)) < 1000
    value, _ = fastpsr.objective(fastpsr.Scores(llrs[labels], llrs[~labels]), [1], 0, rule=rule)
    assert value == pytest.approx(oracle.objective(llrs, labels, rule), rel=1e-12)


@pytest.mark.parametrize(("alpha", "beta"), [(1, 1), (2, 1), (1, 2)])
@pytest.mark.parametrize("depth", [2, 4, 12, 19, 40, 300])
def test_sums_of_tiny_costs_keep_their_digits(alpha, beta, depth):
    x = -depth - np.arange(3) / 7
    scores = fastpsr.Scores(-np.repeat(x, 900), np.repeat(x, 900))
    sides = [
        oracle.exact_terms(*shape, each)[0]
        for shape in ((alpha, beta), (beta, alpha))
        for each in x
    ]
    value, _ = fastpsr.objective(scores, [1], 0, rule=Rule(alpha, beta))
    assert value == pytest.approx(np.mean(sides), rel=1e-12, abs=0)
    alone = fastpsr.Scores([700.0], np.repeat(x, 900))
    value, _ = fastpsr.objective(alone, [1], 0, rule=Rule(alpha, beta))
    assert value == pytest.approx(np.mean(sides[:3]) / 2, rel=1e-12, abs=0)
