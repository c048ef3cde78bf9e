"""Rates at the edge of what the trials can show, and the counts behind them."""

import csv
import io
import math
import re
from pathlib import Path

import numpy as np
import pytest

from fastpsr import Scores, compare, evaluate
from tests import oracle

pytestmark = pytest.mark.filterwarnings("ignore::fastpsr.FastpsrWarning")

RNG = np.random.default_rng(0)
TAR, NON = RNG.normal(2, 2, 300), RNG.normal(-2, 2, 1000)


@pytest.mark.parametrize(("option", "trials"), [("at_fa", 1000), ("at_miss", 300)])
def test_a_rate_below_one_error_has_no_figure(option, trials):
    rates = [0.999 / trials, 1 / trials, 0]
    result = evaluate(Scores(TAR, NON), bootstrap=50, **{option: rates})
    low, one, none = result.fixed_points
    assert (low.lowest_rate, low.misses, low.false_alarms) == (1 / trials, None, None)
    assert np.isnan([low.p_miss, low.p_fa, low.hter, low.threshold]).all()
    assert not low.intervals
    for at, errors in ((one, 1), (none, 0)):
        assert at.lowest_rate is None
        if option == "at_fa":
            assert at.p_miss == np.mean(np.sort(NON)[-1 - errors] >= TAR)
        else:
            assert at.p_fa == np.mean(np.sort(TAR)[errors] <= NON)
    (advised,) = re.findall(rf"is 1/{trials:,}\. Ask for (\S+)", " ".join(result.warnings))
    assert 1 <= float(advised) * trials < 1.01


def test_no_output_has_a_figure_for_it(cli):
    scores, rows = np.r_[TAR, NON], np.arange(1300)
    rooms = np.where(rows % 10, "large", "small")
    lines = map("{},{},{:d},{}".format, scores, scores / 2, (rows < 300).tolist(), rooms)
    Path("s.csv").write_text("\n".join(["score,other,label,room", *lines]))
    asked = "s.csv", "--at-fa", "1e-6,0.005", "--bootstrap", 50
    by, both = ("--by", "room"), ("--score", "score,other")

    result = cli("evaluate", *asked, *by, "--json").json
    assert [at["p_miss"] is None for at in result["fixed_points"]] == [True, False]
    small = result["groups"]["small"]
    assert [at["lowest_rate"] for at in small["fixed_points"]] == [0.01, 0.01]
    absent, pooled = small["at_pooled_thresholds"]
    assert absent["p_fa"] is None
    assert pooled["misses"] == np.sum(TAR[::10] < result["fixed_points"][1]["threshold"])
    assert [note["kind"] for note in small["notes"]].count("fa_rate_too_low") == 2
    gaps = cli("compare", *asked, *both, "--json").json["fixed_points"]
    assert [each["differences"] for each in gaps] == [{}, {"p_miss": 0}]

    assert cli("table", *asked, *by, *both, "-o", "t.csv").code == 0
    records = list(csv.DictReader(io.StringIO(Path("t.csv").read_text())))
    assert {each["p_miss@p_fa=1e-06"] for each in records} == {""}
    assert {each["group"] for each in records if not each["p_miss@p_fa=0.005"]} == {"small"}
    assert cli("report", *asked, *by, "-o", "r.html").code == 0
    texts = [re.sub(r'"data:[^"]*"', "", Path("r.html").read_text()), Path("t.csv").read_text()]
    every = "--metrics", "p_miss,p_fa,hter,threshold,p_fa@pooled"
    for command in (["evaluate", *by], ["compare", *both], ["table", *by, *both, *every]):
        outcome = cli(*command, *asked)
        assert outcome.code == 0
        assert "1/1,000" in outcome.err + outcome.out
        texts.append(outcome.out)
    assert not re.search(r"\b(nan|None)\b", " ".join(texts))


@pytest.mark.parametrize(("confidence", "errors"), [(0.9, 3), (0.95, 3), (0.99, math.log(100))])
def test_a_rate_with_no_errors_may_be_three_in_n(confidence, errors):
    scores = Scores(np.abs(TAR) + 1, -np.abs(NON) - 1)
    result = evaluate(scores, at_fa=0.01, thresholds=0, bootstrap=50, confidence=confidence)
    at_rate, at_0 = (at.intervals for at in result.fixed_points)
    of_tar = result.intervals["misleading_tar"], at_rate["p_miss"], at_0["p_miss"]
    for ends in (*of_tar, result.intervals["eer"], result.intervals["eer_interpolated"]):
        assert ends == pytest.approx((0, errors / 300))
    for ends in (result.intervals["misleading_non"], at_0["p_fa"]):
        assert ends == pytest.approx((0, errors / 1000))
    assert at_0["hter"] == pytest.approx((0, (errors / 300 + errors / 1000) / 2))


@pytest.mark.parametrize("size", [8, np.inf])
def test_without_errors_a_cost_may_be_that_of_three_of_each_kind(size):
    labels = np.arange(1300) < 300
    llrs = np.where(labels, size, -size) + np.r_[TAR, NON] / 20
    result = evaluate(Scores.from_labels(llrs, labels), priors=[0.2], bootstrap=50)
    found = {**result.intervals, **result.operating_points[0].intervals}
    flawed = np.where(labels, 8.0, -8.0)
    flawed[:3], flawed[-3:] = -9, 9
    ranking = oracle.Ranking(flawed, labels, np.ones(1300))
    expected = {
        "act_dcf": 3 / 300 + 4 * 3 / 1000,
        "min_dcf": ranking.min_dcf(0.2),
        "c_primary": 3 / 300 + (99 + 999) / 2 * 3 / 1000,
        "min_c_primary": np.mean([ranking.min_dcf(0.01), ranking.min_dcf(0.001)]),
        "min_cllr": ranking.metrics()["min_cllr"],
    }
    for key, high in expected.items():
        assert found[key] == pytest.approx((0, high)), key
    assert found["auc"] == pytest.approx((ranking.metrics()["auc"], 1))
    assert all(low < high for low, high in found.values())

    gaps = compare(Scores.from_labels(np.c_[llrs, 2 * llrs], labels), priors=[0.2], bootstrap=50)
    between = {**gaps.intervals, **gaps.operating_points[0].intervals}
    for key in found.keys() - {"cllr"}:
        width = found[key][1] - found[key][0]
        assert between[key] == pytest.approx((-width, width)), key


@pytest.mark.parametrize(
    ("option", "trials", "key"), [("at_fa", 1000, "p_miss"), ("at_miss", 300, "p_fa")]
)
def test_a_rate_of_under_five_errors_may_need_a_threshold_beyond_every_trial(option, trials, key):
    rates = {option: np.array([0, 1, 4.9, 5]) / trials}
    result = evaluate(Scores(TAR, NON), bootstrap=200, **rates)
    lows, highs = np.transpose([at.intervals[key] for at in result.fixed_points])
    assert (lows > 0).all() and (highs == 1).tolist() == [True, True, True, False]


def test_a_non_target_at_infinity_is_a_false_alarm_at_every_threshold():
    tar, non = np.r_[TAR, np.inf], np.r_[NON, np.inf]
    result = evaluate(Scores(tar, non), at_fa=[0, 0.002], bootstrap=50)
    for at in result.fixed_points:
        errors = np.sum(tar < at.threshold), np.sum(non >= at.threshold)
        assert (at.misses, at.false_alarms) == errors
        assert (at.p_miss, at.p_fa) == (errors[0] / 301, errors[1] / 1001)
    assert result.fixed_points[0].false_alarms == 1
    assert sum("no threshold keeps to" in note for note in result.warnings) == 1


def test_a_group_with_no_result_counts_only_the_protocol_s_trials(here):
    Path("p.toml").write_text('priors = [0.1]\n[where_non_target]\nkind = "hard"\n')
    rows = np.arange(1300)
    labels, kinds = rows < 300, np.where(rows % 3, "easy", "hard")
    rooms = np.where(rows >= 1000, "no targets", np.where(rows % 3 == 1, "all easy", "full"))
    scores = Scores.from_labels(np.r_[TAR, NON], labels, conditions={"kind": kinds, "room": rooms})
    groups = evaluate(scores, protocol="p.toml", by="room").groups
    assert [value for value, group in groups.items() if group.result] == ["full"]
    for value, group in groups.items():
        own = rooms == value
        assert group.n_tar == np.sum(own & labels)
        assert group.n_non == np.sum(own & ~labels & (kinds == "hard"))
