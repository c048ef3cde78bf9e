import csv
import re
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import fastpsr
from fastpsr import Scores, plots
from fastpsr.plots.canvas import lines_on
from tests import oracle
from tests.conftest import trials, uncalibrated

pytestmark = [uncalibrated, pytest.mark.filterwarnings("ignore:.*cross-entropy is infinite")]

KINDS = ["det", "bayes", "ece", "tippett", "distributions", "pav"]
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
    assert np.abs(np.interp(p_miss - p_fa, y - x, y) - p_miss).max() < 0.004
    assert ax.get_xlim()[0] < p_fa[p_fa > 0].min()
    p_fa, p_miss = drawn["actual DCF"][:, 0]
    assert p_miss + 4 * p_fa == pytest.approx(oracle.act_dcf(s, labels, 0.2, weights=weights))
    p_fa, p_miss = drawn["minimum DCF"][:, 0]
    assert p_miss + 4 * p_fa == pytest.approx(ranking.min_dcf(0.2))
    thirty = s >= np.sort(s[~labels])[-30]
    assert drawn["30 errors"][0, 1] == pytest.approx(share(thirty, ~labels, weights))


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
def test_systems_share_an_axes_and_their_names_stay_text(kind, tmp_path):
    settings, ax = dict(matplotlib.rcParams.copy()), Figure().add_subplot()
    for seed, label in enumerate([HOSTILE, "_second"]):
        summary = fastpsr.curves(Scores.from_labels(*trials(seed)), label=label)
        assert getattr(plots, kind)(summary, ax=ax) is ax
    texts = [text.get_text() for text in ax.get_legend().get_texts()]
    assert texts[:2] == [HOSTILE[:-1] + "\\x1b", "_second"]
    assert len({line.get_color() for line in lines_on(ax) if line.system}) == 2
    plots.save(ax, tmp_path / "p.svg")
    assert "<script" not in re.sub("<!--.*?-->", "", (tmp_path / "p.svg").read_text())
    plots.export(ax, tmp_path / "p.csv")
    with (tmp_path / "p.csv").open() as stream:
        first = next(csv.DictReader(stream))
    assert first["system"].startswith("'=")
    assert [float(first["x"]), float(first["y"])] == ax.lines[0].get_xydata()[0].tolist()
    assert dict(matplotlib.rcParams.copy()) == settings


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("tar", "non"),
    [
        ([1], [0]),
        ([0], [0]),
        ([np.inf], [-np.inf]),
        ([1e308], [-1e308]),
        ([np.inf, 0, 1e30], [-np.inf, 1]),
    ],
)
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


def test_curves_warn_as_an_evaluation_does():
    s, labels = trials()
    with pytest.warns(fastpsr.FastpsrWarning, match="--reverse"):
        fastpsr.curves(Scores.from_labels(-s, labels))
