"""What an evaluation warns of, and what it refuses to go on with."""

import re
from pathlib import Path

import numpy as np
import pytest

import fastpsr
from fastpsr import FastpsrWarning, Scores
from fastpsr.evaluation.evaluator import Evaluator
from tests.conftest import ROOT, trials, uncalibrated
from tests.trials.test_meaning import table

pytestmark = pytest.mark.usefixtures("here")

LLRS, LABELS = trials(n=400)
GROUPS = np.resize(["f", "m"], 400)


def test_a_cllr_far_above_its_minimum_warns():
    scores = Scores.from_labels(np.where(LABELS, 1.1, -1.1) + LLRS / 40, LABELS)
    with pytest.warns(FastpsrWarning, match="look uncalibrated"):
        assert fastpsr.evaluate(scores, priors=0.5).looks_uncalibrated
    with pytest.warns(FastpsrWarning, match="poorly calibrated"):
        assert not fastpsr.evaluate(scores, fastpsr.AffineModel([1], 0)).looks_uncalibrated


@pytest.mark.parametrize("size", [5, 20, 100, 1000])
def test_true_llrs_do_not_warn(size):
    rng = np.random.default_rng(size)
    for mean in np.repeat([2, 8], 20):
        tar, non = rng.normal([[mean], [-mean]], (2 * mean) ** 0.5, (2, size))
        assert fastpsr.evaluate(Scores(tar, non)).warnings == ()


def test_a_tie_that_an_official_scorer_would_cut_is_noted():
    """Cut with the non-targets below, the tie at 4 would cost nothing. Whole, it costs a half."""
    tied, apart = Scores([4, 9], [4, -9, -9, -9]), Scores([4, 9], [3, -9, -9, -9])
    with pytest.warns(FastpsrWarning, match="cuts ties.* up to 0.5,"):
        fastpsr.evaluate(tied, protocol="voxsrc")
    assert fastpsr.evaluate(apart, protocol="voxsrc").warnings == ()
    assert fastpsr.evaluate(tied).warnings == ()
    wide = fastpsr.AffineModel([1.0], 0.0, elub=fastpsr.Bounds(-10.0, 10.0))
    with pytest.warns(FastpsrWarning, match="cuts ties.* up to 0.5,"):
        fastpsr.evaluate(tied, wide, protocol="voxsrc", elub=True)


@uncalibrated
def test_scores_with_no_tie_get_no_such_note():
    scores = fastpsr.load(ROOT / "data/eval_scores.txt", key=ROOT / "data/eval_key.txt")
    assert not [n for n in fastpsr.evaluate(scores, protocol="voxsrc").warnings if "ties" in n]


@pytest.mark.filterwarnings("ignore:.*cuts ties")
@pytest.mark.parametrize("budget", [None, "small_budget"])
@pytest.mark.parametrize("places", [1, 2, 9])
def test_the_note_of_ties_has_what_the_best_cut_would_gain(places, budget, request):
    if budget:
        request.getfixturevalue(budget)
    llrs, labels = trials(seed=3, n=3000)
    llrs = llrs.round(places)
    tar, non = llrs[labels], llrs[~labels]
    whole = min(np.mean(tar < t) + 19 * np.mean(non >= t) for t in [*np.unique(llrs), np.inf])
    cut = min(np.mean(tar < t) + 19 * np.mean(non > t) for t in np.unique(llrs))
    notes = fastpsr.evaluate(Scores(tar, non), protocol="voxsrc").warnings
    gains = re.findall(r"up to ([^,]+),", " ".join(notes))
    assert gains == ([f"{whole - cut:.2g}"] if whole - cut > 5e-5 else [])


def test_a_file_that_changes_inside_a_group_is_an_error(cli, monkeypatch):
    cli("import", table("s.csv", score=LLRS, g=GROUPS), "-o", "s.h5")
    group = Evaluator.group

    def after_a_change(*arguments):
        with Path("s.h5").open("ab") as file:
            file.write(b"more")
        return group(*arguments)

    monkeypatch.setattr(Evaluator, "group", after_a_change)
    outcome = cli("evaluate", "s.h5", "--by", "g")
    assert (outcome.code, "changed" in outcome.err) == (2, True)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_weak_systems_probabilities_look_uncalibrated(sign):
    llrs = np.random.default_rng(0).normal([[0.02], [-0.02]], 0.2, (2, 5000))
    probabilities = sign / (1 + np.exp(-sign * llrs))
    with pytest.warns(FastpsrWarning, match="look uncalibrated"):
        result = fastpsr.evaluate(Scores(*probabilities), priors=0.5)
    assert result.looks_uncalibrated
    assert result.cllr - result.min_cllr < 0.05  # so that the gap alone would not tell
    assert not fastpsr.evaluate(Scores(*llrs)).looks_uncalibrated
    assert not fastpsr.evaluate(
        Scores(*abs(probabilities)), score_type="probability", reverse=sign < 0
    ).looks_uncalibrated


def test_llrs_that_are_all_0_are_calibrated():
    assert not fastpsr.evaluate(Scores([0.0] * 9, [0.0] * 9)).looks_uncalibrated
