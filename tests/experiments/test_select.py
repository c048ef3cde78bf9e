import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastpsr
from fastpsr import Scores
from fastpsr.experiments.selection.candidates import in_order_of_preference
from fastpsr.experiments.selection.fold_models import FoldFitter
from fastpsr.experiments.selection.results import Candidate
from fastpsr.trials.folds import Folds
from tests import oracle
from tests.conftest import miscalibrated, misfitting, speaker_trials


def skewed(seed=0, n=40_000, systems=1):
    """Scores that no straight line calibrates: a long tail of low targets."""
    llrs, labels, speakers = speaker_trials(seed, 100, n, systems)
    z = (llrs.T - np.where(labels, 2, -2)) / 2
    raw = np.where(labels, 20 + 14 * z - 4 * np.exp(-z), -15 - 25 * np.exp(-0.6 * z)).T
    return Scores.from_labels(raw, labels, speakers=speakers)


def refitted(scores, candidate, tau=None):
    tau = tau if candidate.tau is None else candidate.tau
    return fastpsr.fit(scores, candidate.rule or "pav", tau=tau, shape=candidate.shape or "affine")


@misfitting
@pytest.mark.parametrize(
    ("systems", "weighted", "shape"),
    [(1, False, None), (1, True, None), (2, True, None), (1, True, "spline"), (2, False, "spline")],
)
@pytest.mark.sampled
def test_costs_are_those_of_fits_that_never_heard_a_trials_speakers(systems, weighted, shape):
    raw, labels, (enrol, test) = speaker_trials(1, 30, 1500, systems)
    raw = np.exp(raw / 3) if shape else raw
    weights = np.resize([1.0, 2.0, 0.5], 1500) if weighted else np.ones(1500)
    scores = Scores.from_labels(raw, labels, weights if weighted else None, (enrol, test))
    grid = {"rules": ["brier"], "taus": [0], "shape": shape}
    result = fastpsr.select(scores, priors=[0.2], folds=4, seed=7, **grid)
    fold = Folds.dealt(30, 4, 7).of_speaker
    sides = np.sort([fold[enrol], fold[test]], axis=0).T
    assert len(result.candidates) == (3 if systems == 1 or shape else 2)
    for candidate in result.candidates:
        llrs = np.empty(1500)
        for pair in np.unique(sides, axis=0):
            train, held = ~np.isin(sides, pair).any(axis=1), (sides == pair).all(axis=1)
            part = Scores.from_labels(raw[train], labels[train], weights[train])
            llrs[held] = refitted(part, candidate)._llrs(raw[held])
        # The folds' models are fitted to bins, which can change the decision on a trial or two.
        expected = oracle.act_dcf(llrs, labels, 0.2, weights=weights)
        assert candidate.c_primary == pytest.approx(expected, abs=0.012), candidate


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.sampled
def test_where_a_line_is_right_the_fallback_is_one_halfway_to_the_prior(seed):
    _, labels, speakers = speaker_trials(seed, 60, 4000)
    llrs = np.random.default_rng(seed + 10).normal(np.where(labels, 2, -2), 2)
    scores = Scores.from_labels(llrs, labels, speakers=speakers)
    result = fastpsr.select(scores, priors=[0.05], seed=seed)
    assert result.chosen == result.fallback
    assert (result.criterion, result.chosen.cost) == ("dcf", result.chosen.c_primary)
    assert result.candidates[0].tau == pytest.approx(-np.log(19))
    halfway = fastpsr.fit(scores, tau=-np.log(19) / 2)
    assert_allclose(result.model.weights, halfway.weights, rtol=1e-7)
    assert 1.7 < result.critical_value < 2.8  # between one candidate's and Bonferroni's


@pytest.mark.parametrize("systems", [1, 2])
@miscalibrated
@misfitting
@pytest.mark.sampled
def test_another_rule_wins_where_the_scores_are_far_from_affine(systems):
    dev, fresh = skewed(0, systems=systems), skewed(1, 200_000, systems)
    result = fastpsr.select(dev, priors=[0.02])
    chosen = result.chosen
    assert systems == 1 or result.model.kind == "affine"
    assert chosen.gain > result.critical_value * chosen.standard_error
    ours, plain = (
        fastpsr.evaluate(fresh, model, priors=[0.02]).operating_points[0].act_dcf
        for model in (result.model, fastpsr.fit(dev, prior=0.02))
    )
    assert ours < 0.97 * plain
    assert result.model._map() == refitted(dev, chosen, result.model.training.tau)._map()


@pytest.mark.parametrize(("shape", "share"), [(None, 1), ("affine", 1), ("spline", 0.5)])
def test_for_bent_scores_the_fallback_is_a_line_at_the_prior_or_a_spline_on_request(shape, share):
    result = fastpsr.select(skewed(n=3000), priors=[0.05], rules=["log"], folds=4, shape=shape)
    assert result.fallback.shape == (shape or "affine")
    assert result.fallback.tau == pytest.approx(-np.log(19) * share)
    tried = {each.shape for each in result.candidates[1:]}
    assert tried == ({shape} if shape else {"affine", "spline", None})


def test_a_fallback_that_clearly_loses_gives_way_to_the_operating_prior():
    base = Candidate(fastpsr.Rule(1, 1), -4.0, "ok", 0.2, 0.0, 0.0)
    fallback = Candidate(fastpsr.Rule(1, 1), -2.0, "ok", 0.3, -0.1, 0.02)
    assert in_order_of_preference([base, fallback], fallback, 2.5, None) == [base]
    assert in_order_of_preference([base, fallback], fallback, 6.0, None) == [fallback]


@pytest.mark.parametrize(
    ("fallbacks_gain", "others_gain", "expected"),
    [
        (1, 2, "fallback"),
        (1, 3, "other"),
        (5, 4, "fallback"),
        (9, 11, "fallback"),
        (9, 13, "other"),
    ],
)
def test_the_fallback_is_left_only_for_a_clear_gain_that_is_larger(
    fallbacks_gain, others_gain, expected
):
    """The bar is 2.5 standard errors: a gain of 7.5 for the fallback, and 2.5 for the other."""
    gains = {"base": (0, 0), "fallback": (fallbacks_gain, 3), "other": (others_gain, 1)}
    named = {
        name: Candidate(fastpsr.Rule(1, 1), -tau, "ok", 20 - gain, gain, noise)
        for tau, (name, (gain, noise)) in enumerate(gains.items())
    }
    order = in_order_of_preference([*named.values()], named["fallback"], 2.5, None)
    assert order[0] is named[expected]


def test_a_spline_is_chosen_for_probabilities_of_0_and_1():
    llrs, labels, speakers = speaker_trials(0, 40, 2000)
    scores = Scores.from_labels((1 / (1 + np.exp(-2 * llrs))).round(2), labels, speakers=speakers)
    grid = {"rules": ["log"], "taus": [0], "folds": 4, "shape": "spline"}
    result = fastpsr.select(scores, priors=[0.2], score_type="probability", **grid)
    assert np.abs(result.model.apply([0.0, 1.0])).max() < np.log(2000)


def test_a_spline_that_wins_unasked_takes_a_later_0_or_1_as_that_of_fit_does():
    raw, labels = skewed(n=10_000).arrays()
    chances = 1 / (1 + np.exp(-np.clip(raw / 40, -30, 30)))
    scores = Scores.from_labels(chances, labels, speakers=speaker_trials(0, 100, 10_000)[2])
    grid = {"rules": ["log"], "taus": [-2], "folds": 4}
    model = fastpsr.select(scores, priors=[0.05], score_type="probability", **grid).model
    assert model == fastpsr.fit(
        scores, tau=model.training.tau, shape="spline", score_type="probability"
    )
    with pytest.warns(fastpsr.FastpsrWarning, match="outside the range"):
        assert np.abs(model.apply([0.0, 1.0])).max() < 20


def test_scores_that_fall_get_a_line_as_no_spline_can_follow_them():
    llrs, labels, speakers = speaker_trials(0, 40, 1500)
    scores = Scores.from_labels(-llrs, labels, speakers=speakers)
    with pytest.warns(fastpsr.FastpsrWarning, match="slope is negative"):
        assert fastpsr.select(scores, priors=[0.2], rules=["log"]).model.weights[0] < 0


def test_a_collapsed_fit_is_never_chosen():
    llrs, labels, speakers = speaker_trials(2, 40, 1500)
    scores = Scores.from_labels(llrs + 2 * labels, labels, speakers=speakers)
    with pytest.raises(fastpsr.CollapseError):
        fastpsr.fit(scores, "brier", tau=-9)
    result = fastpsr.select(scores, rules=["brier"], taus=[-9])
    assert (result.candidates[1].status, result.chosen.status) == ("collapsed", "ok")
    assert "1 of the 3 candidates could not" in repr(result)


def test_with_too_few_speakers_the_log_rule_stands():
    llrs, labels, speakers = speaker_trials(speakers=3)
    with pytest.warns(fastpsr.FastpsrWarning, match="only 3 speakers"):
        result = fastpsr.select(Scores.from_labels(llrs, labels, speakers=speakers))
    assert (result.critical_value, result.model.training.rule.name) == (None, "log")
    assert "too few speakers" in repr(result)


@pytest.mark.usefixtures("here")
def test_the_command_saves_the_model_and_explains(cli):
    llrs, labels, _ = speaker_trials(n=2000)
    fastpsr.save(Scores(llrs[labels], llrs[~labels]), "dev.h5")
    outcome = cli("select", "dev.h5", "--protocol", "voxsrc", "--elub", "-o", "m.json", "--json")
    assert "name no speakers" in outcome.err
    assert outcome.json["model"] == fastpsr.load_model("m.json").to_dict()
    assert outcome.json["candidates"][0]["tau"] == pytest.approx(-np.log(19))
    assert outcome.json["model"]["elub"]["high"] > 0
    assert "Chose the log rule" in cli("select", "dev.h5", "--prior", 0.9).out


@misfitting
@pytest.mark.parametrize("systems", [1, 2])
def test_by_cllr_the_cost_and_its_error_are_those_of_held_out_llrs(systems):
    raw, labels, (enrol, test) = speaker_trials(1, 30, 1500, systems)
    weights = np.resize([1.0, 2.0, 0.5], 1500)
    scores = Scores.from_labels(raw, labels, weights, (enrol, test))
    grid = {"rules": ["brier"], "taus": [-2], "shape": "affine", "folds": 4}
    result = fastpsr.select(scores, criterion="cllr", priors=[0.2], **grid)
    assert (result.criterion, result.candidates[0].tau) == ("cllr", 0)
    fold = Folds.dealt(30, 4, 0).of_speaker
    sides, bits = np.sort([fold[enrol], fold[test]], axis=0).T, []
    for candidate in result.candidates:
        llrs = np.empty(1500)
        for pair in np.unique(sides, axis=0):
            train, held = ~np.isin(sides, pair).any(axis=1), (sides == pair).all(axis=1)
            part = Scores.from_labels(raw[train], labels[train], weights[train])
            llrs[held] = refitted(part, candidate)._llrs(raw[held])
        cllr = oracle.objective(llrs, labels, weights=weights) / np.log(2)
        assert candidate.cost == pytest.approx(cllr, rel=1e-3)
        dcf = oracle.act_dcf(llrs, labels, 0.2, weights=weights)
        assert candidate.c_primary == pytest.approx(dcf, abs=0.012)
        bits.append(np.logaddexp(0, np.where(labels, -llrs, llrs)) / np.log(4))
    terms = bits[0] - bits[1]
    for side in (labels, ~labels):
        shares = weights[side] / weights[side].sum()
        terms[side] = shares * (terms[side] - shares @ terms[side])
    influences = [terms[(enrol == each) | (test == each)].sum() for each in range(30)]
    error = np.linalg.norm(influences) * (30 / 29) ** 0.5
    assert result.candidates[1].standard_error == pytest.approx(error, rel=0.02)


def test_by_cllr_a_curve_wins_where_no_line_calibrates():
    result = fastpsr.select(skewed(n=10_000), criterion="cllr", rules=["log"], folds=4)
    assert result.chosen.shape != "affine"
    assert result.chosen.gain == result.candidates[0].cost - result.chosen.cost
    assert "cross-validated Cllr" in repr(result) and "is significant" in repr(result)
    with pytest.raises(fastpsr.InputError, match="dcf or cllr"):
        fastpsr.select(skewed(n=100), criterion="eer")


@pytest.mark.filterwarnings("ignore::fastpsr.FastpsrWarning")
@pytest.mark.parametrize(("sign", "prior"), [(1, 0.05), (-1, 0.05), (1, 1e-9), (1, 0.9)])
def test_the_trials_that_are_passed_over_hold_no_error(sign, prior, monkeypatch):
    llrs, labels, speakers = speaker_trials(0, 40, 6000)
    scores = Scores.from_labels(np.float32(sign * llrs), labels, speakers=speakers)
    options = {"priors": [prior, 0.2], "rules": ["log"], "folds": 4}
    quick = fastpsr.select(scores, **options)
    monkeypatch.setattr(FoldFitter, "landmarks", None)
    assert quick.candidates == fastpsr.select(scores, **options).candidates
