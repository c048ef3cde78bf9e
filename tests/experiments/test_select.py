import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastpsr
from fastpsr import Scores
from fastpsr.trials.folds import Folds
from tests import oracle
from tests.conftest import miscalibrated, speaker_trials


def skewed(seed=0, n=40_000, systems=1):
    """Scores that no straight line calibrates: a long tail of low targets."""
    llrs, labels, speakers = speaker_trials(seed, 100, n, systems)
    z = (llrs.T - np.where(labels, 2, -2)) / 2
    raw = np.where(labels, 20 + 14 * z - 4 * np.exp(-z), -15 - 25 * np.exp(-0.6 * z)).T
    return Scores.from_labels(raw, labels, speakers=speakers)


@pytest.mark.parametrize(("systems", "weighted"), [(1, False), (1, True), (2, True)])
def test_costs_are_those_of_fits_that_never_heard_a_trials_speakers(systems, weighted):
    raw, labels, (enrol, test) = speaker_trials(1, 30, 1500, systems)
    weights = np.resize([1.0, 2.0, 0.5], 1500) if weighted else np.ones(1500)
    scores = Scores.from_labels(raw, labels, weights if weighted else None, (enrol, test))
    result = fastpsr.select(scores, priors=[0.2], rules=["brier"], taus=[0], folds=4, seed=7)
    fold = Folds.dealt(30, 4, 7).of_speaker
    sides = np.sort([fold[enrol], fold[test]], axis=0).T
    assert len(result.candidates) == (3 if systems == 1 else 2)
    for candidate in result.candidates:
        llrs = np.empty(1500)
        for pair in np.unique(sides, axis=0):
            train, held = ~np.isin(sides, pair).any(axis=1), (sides == pair).all(axis=1)
            part = Scores.from_labels(raw[train], labels[train], weights[train])
            llrs[held] = fastpsr.fit(part, candidate.rule or "pav", tau=candidate.tau)._llrs(
                raw[held]
            )
        # The folds' models are fitted to bins, which can change the decision on a trial or two.
        expected = oracle.act_dcf(llrs, labels, 0.2, weights=weights)
        assert candidate.c_primary == pytest.approx(expected, abs=0.012), candidate


@pytest.mark.parametrize("seed", range(4))
def test_logistic_regression_is_kept_where_it_is_right(seed):
    llrs, labels, speakers = speaker_trials(seed, 60, 4000)
    scores = Scores.from_labels(llrs, labels, speakers=speakers)
    result = fastpsr.select(scores, priors=[0.05], seed=seed)
    assert result.chosen == result.candidates[0]
    assert_allclose(result.model.weights, fastpsr.fit(scores, prior=0.05).weights, rtol=1e-7)
    assert 1.7 < result.critical_value < 2.8  # between one candidate's and Bonferroni's


@pytest.mark.parametrize("systems", [1, 2])
@miscalibrated
def test_another_rule_wins_where_the_scores_are_far_from_affine(systems):
    dev, fresh = skewed(0, systems=systems), skewed(1, 200_000, systems)
    result = fastpsr.select(dev, priors=[0.02])
    chosen = result.chosen
    assert chosen.gain > result.critical_value * chosen.standard_error
    ours, plain = (
        fastpsr.evaluate(fresh, model, priors=[0.02]).operating_points[0].act_dcf
        for model in (result.model, fastpsr.fit(dev, prior=0.02))
    )
    assert ours < 0.97 * plain
    refitted = fastpsr.fit(dev, chosen.rule or "pav", tau=result.model.training.tau)
    assert result.model == refitted


def test_a_collapsed_fit_is_never_chosen():
    llrs, labels, speakers = speaker_trials(2, 40, 1500)
    scores = Scores.from_labels(llrs + 2 * labels, labels, speakers=speakers)
    with pytest.raises(fastpsr.CollapseError):
        fastpsr.fit(scores, "brier", tau=-9)
    result = fastpsr.select(scores, rules=["brier"], taus=[-9])
    assert (result.candidates[1].status, result.chosen.status) == ("collapsed", "ok")
    assert "1 of the 3 candidates collapsed" in repr(result)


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
    assert "without speakers" in outcome.err
    assert outcome.json["model"] == fastpsr.load_model("m.json").to_dict()
    assert outcome.json["candidates"][0]["tau"] == pytest.approx(-np.log(19))
    assert outcome.json["model"]["elub"]["high"] > 0
    assert "Chose the log rule" in cli("select", "dev.h5", "--prior", 0.9).out
