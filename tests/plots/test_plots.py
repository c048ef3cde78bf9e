import csv
import pickle
import re
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import fastpsr
from fastpsr import Scores, plots
from fastpsr.plots.lines import lines_on
from tests import oracle
from tests.conftest import trials, uncalibrated

pytestmark = [uncalibrated, pytest.mark.filterwarnings("ignore:.*cross-entropy is infinite")]

KINDS = ["det", "roc", "bayes", "ece", "tippett", "distributions", "pav"]
LARGEST = np.finfo(float).max
HOSTILE = "=_<script>$\\frac{x$&\x1b"


def lines(ax):
    return {line.kind: line.points.T for line in lines_on(ax)}


@pytest.fixture(scope="module", params=["plain", "ties", "weighted"])
def case(request):
    s, labels = trials(n=4000)
    s = np.round(s) if request.param == "ties" else s
    weights = (
        np.random.default_rng(0).random(len(s)) if request.param == "weighted" else np.ones(len(s))
    )
    scores = Scores.from_labels(s, labels, weights if request.param == "weighted" else None)
    return (
        fastpsr.curves(scores, priors=[0.2, 0.01]),
        s,
        labels,
        weights,
        oracle.Ranking(s, labels, weights),
    )


def share(chosen, among, weights):
    return np.average(chosen[among], weights=weights[among])


def test_det(case):
    curves, s, labels, weights, ranking = case
    ax = plots.det(curves)
    drawn, (p_miss, p_fa) = lines(ax), np.array(ranking.roc(ranking.ties), float).T
    x, y = drawn["DET"]  # Pmiss - Pfa rises along a ROC, so it names a point on it
    assert_allclose(y, np.interp(y - x, p_miss - p_fa, p_miss), atol=1e-12)
    measured = (p_miss > 0) & (p_fa > 0)
    assert np.abs(np.interp(p_miss - p_fa, y - x, y) - p_miss)[measured].max() < 0.004
    assert ax.get_xlim()[0] < p_fa[(p_fa > 0) & (p_miss < 0.5)].min()
    assert ax.get_xlim()[1] == ax.get_ylim()[1] == 0.5
    assert_allclose(drawn["EER"], ranking.metrics()["eer_interpolated"])
    p_fa, p_miss = drawn["actual DCF"][:, 0]
    assert p_miss + 4 * p_fa == pytest.approx(oracle.act_dcf(s, labels, 0.2, weights=weights))
    p_fa, p_miss = drawn["minimum DCF"][:, 0]
    assert p_miss + 4 * p_fa == pytest.approx(ranking.min_dcf(0.2))
    thirty = s >= np.sort(s[~labels])[-30]
    assert drawn["30 errors"][0, 1] == pytest.approx(share(thirty, ~labels, weights))


def test_the_public_arrays_are_exact_and_read_only(case):
    curves, s, labels, weights, _ = case
    accepted = s >= curves.thresholds[:, None]
    for rates, wrong, among in (
        (curves.p_miss, ~accepted, labels),
        (curves.p_fa, accepted, ~labels),
    ):
        assert_allclose(rates, [share(row, among, weights) for row in wrong], atol=1e-12)
    assert (np.diff(curves.thresholds) > 0).all()
    assert curves.p_fa[[0, -1]].tolist() == curves.p_miss[[-1, 0]].tolist() == [1, 0]
    for each in (curves, pickle.loads(pickle.dumps(curves))):
        for name in ("thresholds", "p_miss", "p_fa"):
            with pytest.raises(ValueError, match="read-only"):
                getattr(each, name)[0] = 0
            with pytest.raises(AttributeError):
                setattr(each, name, None)


def test_the_thresholds_of_a_small_set_are_its_scores():
    s, labels = trials(n=40)
    assert fastpsr.curves(Scores.from_labels(s, labels)).thresholds[:-1].tolist() == sorted(s)


def test_roc(case):
    curves, *_, ranking = case
    ax = plots.roc(curves)
    p_miss, p_fa = np.array(ranking.roc(ranking.ties), float).T
    x, y = lines(ax)["ROC"]
    assert_allclose(1 - y, np.interp(1 - y - x, p_miss - p_fa, p_miss), atol=1e-12)
    assert ax.get_xscale() == "log"
    assert ax.get_xlim() == pytest.approx((p_fa[p_fa > 0].min(), 1))


def test_a_crossing_tippett_plot(case):
    curves, s, labels, weights, _ = case
    drawn = lines(plots.tippett(curves, crossing=True, base="e"))
    x, y = drawn["targets, below x"]
    assert_allclose(y, [share(s < t, labels, weights) for t in x], atol=1e-12)
    x, y = drawn["non-targets, at least x"]
    assert_allclose(y, [share(s >= t, ~labels, weights) for t in x], atol=1e-12)


@pytest.mark.parametrize(
    ("kind", "power"),
    [("bayes", 0), ("ece", 0), ("tippett", 0), ("distributions", 1), ("pav", -1), ("omega", 1)],
)
def test_either_base(kind, power):
    given = [] if kind == "omega" else [fastpsr.curves(Scores.from_labels(*trials()))]
    natural, ten = (getattr(plots, kind)(*given, base=base) for base in ("e", 10))
    assert "(natural log)" in natural.get_xlabel()
    assert "(base 10)" in ten.get_xlabel()
    assert_allclose(np.array(ten.get_xlim()) * np.log(10), natural.get_xlim())
    assert_allclose(ten.lines[0].points, natural.lines[0].points * np.log(10) ** np.r_[-1, power])
    with pytest.raises(fastpsr.InputError, match="another base"):
        getattr(plots, kind)(*given, base="e", ax=ten)


def test_bayes_error(case):
    curves, s, labels, weights, ranking = case
    drawn = lines(plots.bayes(curves))
    for log_odds, actual, least in np.c_[drawn["actual"].T, drawn["minimum"][1]][7::20]:
        prior = oracle.sigmoid(log_odds)
        assert actual == pytest.approx(oracle.act_dcf(s, labels, prior, weights=weights))
        assert least == pytest.approx(ranking.min_dcf(prior))


def test_cross_entropy(case):
    curves, s, labels, weights, ranking = case
    drawn = lines(plots.ece(curves))
    for name, llr in (("actual", s), ("prior alone", 0 * s)):
        x, y = drawn[name]
        expected = [oracle.objective(llr, labels, "log", tau, weights) for tau in x * np.log(10)]
        assert_allclose(y * np.log(2), expected, rtol=1e-4)
    assert np.interp(0, *drawn["after PAV"]) == pytest.approx(ranking.metrics()["min_cllr"])


def test_tippett_and_distributions(case):
    curves, s, labels, weights, _ = case
    for name, among in (("targets", labels), ("non-targets", ~labels)):
        x, y = lines(plots.tippett(curves))[name]
        for threshold, percent in zip(x * np.log(10), y, strict=True):
            low, high = (share(s >= threshold + d, among, weights) for d in (1e-12, -1e-12))
            assert low - 1e-9 <= percent <= high + 1e-9
        x, y = lines(plots.distributions(curves))[name]
        masses = np.histogram(s[among], x[::2], weights=weights[among])[0]
        assert_allclose(y[1:-1:2] * np.diff(x[::2]), masses / weights[among].sum(), atol=1e-12)


def test_the_pav_reference(case):
    curves, *_, ranking = case
    drawn = lines(plots.pav(curves))
    mixed = [block for block in ranking.blocks if block[2] and block[3]]
    llrs = [np.log(float(b[3] / ranking.tar / (b[2] / ranking.non))) for b in mixed]
    assert_allclose(drawn["PAV reference"], [np.ravel([b[:2] for b in mixed]), np.repeat(llrs, 2)])
    assert drawn["operating threshold"][0, 0] == pytest.approx(np.log(99))


def test_omega_and_sweep():
    t, y = lines(plots.omega(["log"], [0]))["τ = 0"]
    assert_allclose(y, oracle.sigmoid(t) * oracle.sigmoid(-t))
    dev, test = (Scores.from_labels(*trials(seed, 400)) for seed in (0, 1))
    result = fastpsr.sweep(dev, test, rules=["brier"], taus=[0, -9, -1])
    drawn = lines(plots.sweep(result))
    assert_allclose(
        drawn["cost"], [[-9, -1, 0], [np.nan, result.cells[2].c_primary, result.cells[0].c_primary]]
    )
    assert drawn["test minimum"][1, 0] == result.min_c_primary
    with pytest.raises(fastpsr.InputError, match="not a sweep"):
        plots.sweep(result.to_dict() | {"min_c_primary": "n/a"})


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.sampled
def test_systems_share_an_axes_and_their_names_stay_text(kind, tmp_path):
    settings, ax = dict(matplotlib.rcParams.copy()), Figure().add_subplot()
    for seed, label in enumerate([HOSTILE, "_second"]):
        summary = fastpsr.curves(Scores.from_labels(*trials(seed)), label=label)
        assert getattr(plots, kind)(summary, ax=ax) is ax
    texts = [text.get_text() for text in ax.get_legend().get_texts()]
    names = [text.partition(", EER")[0] for text in texts[:2]]
    assert names == [HOSTILE[:-1] + "\\x1b", "_second"]
    assert len({line.get_color() for line in lines_on(ax) if line.system}) == 2
    plots.save(ax, tmp_path / "p.svg")
    assert "<script" not in re.sub("<!--.*?-->", "", (tmp_path / "p.svg").read_text())
    plots.export(ax, tmp_path / "p.csv")
    with (tmp_path / "p.csv").open() as stream:
        first = next(csv.DictReader(stream))
    assert first["system"].startswith("'=")
    assert [float(first["x"]), float(first["y"])] == ax.lines[0].points[0].tolist()
    assert dict(matplotlib.rcParams.copy()) == settings


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("tar", "non"),
    [
        ([1], [0]),
        ([0], [0]),
        ([np.inf], [-np.inf]),
        ([1e308], [-1e308]),
        ([LARGEST, -LARGEST, LARGEST], [-LARGEST, LARGEST, -LARGEST]),
        ([-1.4e308, -1.6e308], [-LARGEST, -1.7e308, -1.5e308]),
        ([np.inf, 0, 1e30], [-np.inf, 1]),
    ],
)
@pytest.mark.sampled
def test_degenerate_scores_still_draw(kind, tar, non, tmp_path):
    plots.save(getattr(plots, kind)(Scores(tar, non)), tmp_path / "p.pdf")
    assert (tmp_path / "p.pdf").read_bytes().startswith(b"%PDF")


def test_the_command_draws_a_curve_for_each_system_or_model(cli, here):
    fastpsr.simulate("s.h5", 20_000, systems=2)
    cli("fit", "s.h5", "-o", "fused.json")
    for options, expected in (
        ([], ["system 1", "system 2"]),
        (["--model", "fused.json"], ["fused.json"]),
    ):
        assert cli("plot", "det", "s.h5", *options, "-o", "p.png", "--csv", "p.csv").code == 0
        with Path("p.csv").open() as stream:
            names = dict.fromkeys(row["system"] for row in csv.DictReader(stream))
        assert list(names) == [f"{name} (simulated)" for name in expected]
    assert Path("p.png").read_bytes().startswith(b"\x89PNG")


def test_an_export_has_the_true_rates_of_marks_drawn_at_the_edge(tmp_path):
    s, labels = trials()
    plots.export(
        plots.det(fastpsr.curves(Scores.from_labels(s / 10, labels), priors=[0.01])),
        tmp_path / "p.csv",
    )
    with (tmp_path / "p.csv").open() as stream:
        (row,) = [row for row in csv.DictReader(stream) if row["curve"] == "actual DCF"]
    assert (row["detail"], row["x"], row["y"], row["y_is"]) == (
        "prior 0.01",
        "0.0",
        "1.0",
        "Miss rate (fraction)",
    )


def test_offsets_and_floor_scores_leave_the_curves_in_view():
    s, labels = trials()
    assert plots.pav(Scores.from_labels(s + 40, labels)).get_xlim()[1] > 40
    s[np.flatnonzero(~labels)[:20]] = -1e30
    assert plots.distributions(Scores.from_labels(s, labels)).get_xlim()[0] > -100
    assert plots.tippett(Scores.from_labels(s, labels)).get_xlim()[0] > -100


def test_curves_warn_as_an_evaluation_does():
    s, labels = trials()
    with pytest.warns(fastpsr.FastpsrWarning, match="--reverse"):
        fastpsr.curves(Scores.from_labels(-s, labels))
    with pytest.warns(fastpsr.FastpsrWarning, match="^for the curve 'b', targets score lower"):
        fastpsr.curves(Scores.from_labels(-s, labels), label="b")


def test_elub_clips_to_the_bounds_of_the_llrs_or_of_the_model():
    s, labels = trials()
    scores = Scores.from_labels(s, labels)
    assert_allclose(fastpsr.curves(scores, elub=True).thresholds[[0, -1]], fastpsr.elub(scores))
    model = fastpsr.fit(Scores.from_labels(*trials(1, 300)), elub=True)
    assert_allclose(fastpsr.curves(scores, model, elub=True).thresholds[[0, -1]], model.elub)
    with pytest.raises(fastpsr.InputError, match="no bounds"):
        fastpsr.curves(scores, fastpsr.fit(scores), elub=True)


def test_bars_hold_equal_numbers_of_whole_scores():
    every = np.arange(130.0).repeat(20)
    ax = plots.distributions(Scores(every + 2, every))
    heights = lines(ax)["non-targets"][1]
    assert_allclose(heights[heights > 0][2:-2], 1 / 130)
