"""A printed table answers the question that was asked."""

import re

import numpy as np
import pytest

import fastpsr
from fastpsr import Scores
from tests.conftest import speaker_trials, trials
from tests.trials.test_meaning import table

pytestmark = pytest.mark.usefixtures("here")

LLRS, LABELS = trials(n=400)
GROUPS = np.resize(["f", "m"], 400)


def group_table(outcome):
    lines = outcome.out[outcome.out.index("\ng ") + 1 :].splitlines()
    return [re.split(r"\s{2,}", line) for line in lines]


@pytest.mark.parametrize("asked", [["--prior", 0.05], ["--protocol", "voxsrc"]])
def test_groups_show_the_points_that_were_asked_for(asked, cli):
    words = "evaluate", table("s.csv", score=LLRS, g=GROUPS), "--by", "g", *asked
    header, first, *_, note = group_table(cli(*words))
    group = cli(*words, "--json").json["groups"]["f"]
    (at,) = group["operating_points"]
    names = [
        "EER, convex hull",
        "EER, interpolated",
        "Cllr",
        "min Cllr",
        "DCF(0.05)",
        "min DCF(0.05)",
    ]
    assert header[3:] == names
    assert first[3:5] == [f"{100 * group[key]:.4f} %" for key in ("eer", "eer_interpolated")]
    assert first[7:] == [f"{at[key]:.4f}*" for key in ("act_dcf", "min_dcf")]
    assert "Under 30" in note[0]


def test_without_a_question_groups_show_cprimary(cli):
    header = group_table(cli("evaluate", table("s.csv", score=LLRS, g=GROUPS), "--by", "g"))[0]
    assert header[-2:] == ["Cprimary", "min Cprimary"]


def test_raw_scores_get_no_verdict_on_an_actual_cost(cli):
    noise = np.random.default_rng(0).normal(0, 2.5, 400)
    table("s.csv", a=LLRS / 40, b=(LLRS + noise) / 15)
    outcome = cli("compare", "s.csv", "--score", "a,b", "--ids", "", "--bootstrap", 200)
    assert "second is better" not in outcome.out
    assert re.search("EER, convex hull.*first is better", outcome.out)
    assert "do not look like LLRs" in outcome.out


def stars_of(result):
    frame = result.to_frame()
    return {row.metric: "*" * row.few_errors for row in frame.itertuples()}


@pytest.mark.filterwarnings("ignore")
def test_a_minimum_is_starred_by_its_own_errors():
    def stars(tar, non):
        scores = Scores(np.repeat(*tar), np.repeat(*non))
        found = stars_of(fastpsr.evaluate(scores, protocol="asvspoof5", priors=[0.4, 0.5]))
        return [found[key] for key in ("c_primary", "mean_dcf")], [
            found[key] for key in ("min_c_primary", "min_mean_dcf", "min_t_dcf")
        ]

    # The Bayes thresholds accept all. The best one makes 40 errors of each kind, or else 20.
    assert stars(([8, 9], [40, 900]), ([8, 9], [900, 40])) == (["*"] * 2, [""] * 3)
    assert stars(([8, 9], [20, 900]), ([8, 9], [900, 20])) == (["*"] * 2, ["*"] * 3)
    # The Bayes thresholds make 40 misses or more, and the best one makes none.
    assert stars(([-5, 9], [40, 90]), ([-9, 5], [900, 40])) == ([""] * 2, ["*"] * 3)


def test_a_result_prints_the_level_of_its_interval_unrounded():
    llrs, labels, speakers = speaker_trials(speakers=40)
    scores = Scores.from_labels(llrs, labels, speakers=speakers)
    assert "97.5 % interval" in repr(fastpsr.evaluate(scores, bootstrap=400, confidence=0.975))


def test_no_group_passes_for_the_pooled_trials(cli):
    path = table("s.csv", score=LLRS, g=np.resize(["f", "(pooled)"], 400))
    rows = group_table(cli("evaluate", path, "--by", "g"))
    assert sorted(row[0] for row in rows[1:4]) == ["'(pooled)'", "(pooled)", "f"]


def test_a_fusions_formula_names_its_systems(cli):
    other = np.random.default_rng(1).normal(-1.0 * LABELS)
    path = table("s.csv", **{"a+ -b": LLRS, "c": other})
    outcome = cli("fit", path, "--score", "a+ -b,c", "-o", "m.json")
    first, second = fastpsr.load_model("m.json").weights
    assert f"{first:.8g} * score of 'a+ -b' - {-second:.8g} * score of 'c'" in outcome.out
