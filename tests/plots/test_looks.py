"""What an editor would check: limits, colours, legends, text and fonts."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

import fastpsr
from fastpsr import Scores, plots
from fastpsr.plots.lines import lines_on, mains_on
from tests import oracle
from tests.conftest import trials, uncalibrated
from tests.plots.test_plots import KINDS
from tests.samples import write

pytestmark = uncalibrated

TEXT = r"_a $\frac{x$ 5% \$ b_1"


@pytest.fixture(scope="module")
def many():
    s, labels = trials(n=600)
    sets = [Scores.from_labels(s + labels * (i - 4) / 3, labels) for i in range(13)]
    return [fastpsr.curves(each, label=f"attack = A{i}") for i, each in enumerate(sets)]


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def pixels(ax):
    canvas = FigureCanvasAgg(ax.figure)
    canvas.draw()
    return np.array(canvas.buffer_rgba())[::-1, :, :3].astype(int)


@pytest.mark.parametrize("count", [1, 13])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.sampled
def test_in_one_column_the_curves_differ_and_the_legend_hides_none(kind, count, many):
    ax = getattr(plots, kind)(*many[:count], width=3.5, title="A long title " * 6)
    looks = {
        (each.get_color(), each._unscaled_dash_pattern[1], each.get_marker())
        for each in mains_on(ax)
    }
    assert len(looks) == count

    pixels(ax)
    box = ax.get_legend().get_window_extent()
    for shown in (box, ax.title.get_window_extent()):
        assert ax.figure.bbox.padded(1).count_contains(shown.corners()) == 4
    assert ax.figure.get_figwidth() == 3.5
    assert ax.bbox.height / ax.figure.dpi > 2
    ax.figure.set_layout_engine("none")
    ax.get_legend().set_visible(False)
    beneath = pixels(ax)[max(int(box.y0), 0) : int(box.y1), max(int(box.x0), 0) : int(box.x1)]
    assert np.ptp(beneath, axis=2).max() == 0  # all is white or grey


def test_the_legend_names_a_condition_once_and_gives_each_eer(many):
    ax = plots.det(*many)
    s, labels = trials(n=600)
    eer = oracle.Ranking(s, labels).metrics()["eer_interpolated"]
    assert ax.get_legend().get_title().get_text() == "attack"
    assert legend_of(ax)[4] == f"A4, EER {100 * eer:.2f} %"
    assert legend_of(ax)[13:] == ["EER"]
    assert "minimum DCF" in legend_of(plots.det(*many, marks=True))


def test_limits_are_as_the_axis_shows_them(many):
    ax = plots.det(many[0], xlim=(1, 20), ylim=(None, 90))
    assert (ax.get_xlim(), ax.get_ylim()[1]) == ((0.01, 0.2), 0.9)
    pixels(ax)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["1", "2", "5", "10", "20"]
    ax = plots.tippett(many[0], xlim=(-2, 3), ylim=(0, 50))
    assert (ax.get_xlim(), ax.get_ylim()) == ((-2, 3), (0, 0.5))


def test_rates_given_as_fractions_draw_a_warning(many):
    with pytest.warns(fastpsr.FastpsrWarning, match="no curve lies within"):
        plots.det(many[0], xlim=(0.001, 0.5), ylim=(0.001, 0.5))


def test_a_det_goes_beyond_a_half_for_a_system_near_chance():
    s, labels = trials()
    ax = plots.det(Scores.from_labels(-s, labels))
    assert ax.get_xlim()[1] > 0.8


def test_raw_scores_are_called_scores_and_make_no_actual_decisions():
    s, labels = trials()
    raw = fastpsr.curves(Scores.from_labels(s / 100 + 0.5, labels))
    assert plots.distributions(raw).get_xlabel() == "Score"
    assert "actual DCF" not in legend_of(plots.det(raw))


@pytest.mark.parametrize("kind", ["tippett", "distributions"])
def test_classes_have_colours_until_systems_need_them(kind, many):
    ax = getattr(plots, kind)(many[0])
    tar, non = lines_on(ax)[:2]
    assert tar.get_color() != non.get_color()
    getattr(plots, kind)(many[1], ax=ax)
    assert tar.get_color() == non.get_color() != mains_on(ax)[1].get_color()


def test_outliers_stretch_no_axis_and_the_legend_counts_them():
    s, labels = trials()
    far = np.flatnonzero(labels)[:30]
    s[far] = np.linspace(30, 70, 30)
    curves = fastpsr.curves(Scores.from_labels(s, labels))
    assert plots.tippett(curves, base="e").get_xlim()[1] < 15
    expected = f"targets, {100 * 30 / labels.sum():.0f} % not shown"
    assert legend_of(plots.distributions(curves)) == [expected, "non-targets"]
    ax = plots.distributions(curves, log_density=True)
    assert (ax.get_yscale(), legend_of(ax)) == ("log", ["targets", "non-targets"])
    assert ax.get_xlim()[1] > 70


@pytest.mark.parametrize("suffix", ["png", "svg", "pdf"])
def test_titles_and_names_stay_text(suffix, tmp_path):
    curves = fastpsr.curves(Scores.from_labels(*trials()), label=TEXT)
    ax = plots.tippett(curves, title=TEXT, target_name=TEXT, non_target_name=TEXT)
    for item in (ax.title, ax.get_legend().get_title(), *ax.get_legend().get_texts()[:2]):
        assert (item.get_text(), item.get_parse_math()) == (TEXT, False)
    plots.save(ax, path := tmp_path / f"p.{suffix}")
    if suffix == "pdf":
        assert b"/FontFile2" in path.read_bytes()  # TrueType
        assert b"/Type3" not in path.read_bytes()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("det --crossing", "`plot det` takes no --crossing, which is for tippett."),
        ("roc --base 10", "takes no --base"),
        ("ece --target-name a", "takes no --target-name"),
        ("tippett --log-density", "takes no --log-density"),
        ("bayes --marks no", "takes no --marks"),
        ("sweep --elub", "takes no --elub"),
        ("det --marks maybe", "yes or no"),
        ("pav --base 2", "'e' or 10"),
        ("det --xlim 5", "two numbers"),
        ("det --xlim 0,50", "--xlim cannot reach 0"),
        ("det --ylim 1,100", "--ylim cannot reach 100"),
        ("roc --ylim 1,200", "per cent"),
        ("ece --xlim 2,-2", "from low to high"),
        ("ece --xlim nan,2", "finite"),
        ("ece --xlim 9,", "Give both ends"),
        ("distributions --log-density --ylim 0,1", "--ylim cannot reach 0"),
        ("det --width 89", "inches"),
    ],
)
def test_options_that_do_not_suit_are_refused_by_name(words, message, cli, here):
    done = cli("plot", *words.split(), write("s", "{s} {word}"), "-o", "p.png")
    assert (done.code, message in done.err) == (2, True), done.err
    assert not (here / "p.png").exists()


def test_the_values_of_by_share_the_bounds_of_all_the_trials(cli, here):
    s, labels = trials()
    pd.DataFrame({"score": s, "label": labels, "room": np.arange(len(s)) % 2}).to_csv(
        "s.csv", index=False
    )
    options = "--by room --elub --base e --crossing --target-name same --xlim -9,9 --width 3.5"
    done = cli("plot", "tippett", "s.csv", *options.split(), "-o", "p.svg", "--csv", "p.csv")
    assert done.code == 0 and "to the ELUB" in done.err
    points = pd.read_csv("p.csv").query("curve == 'same, below x'").groupby("system").x
    assert np.c_[points.min(), points.max()] == pytest.approx(
        np.tile(fastpsr.elub(Scores.from_labels(s, labels)), (2, 1))
    )


@uncalibrated
def test_the_legend_of_a_roc_keeps_well_away_from_the_curve():
    rng = np.random.default_rng(0)
    for shift in (2, 2.1, 2.2):
        ax = plots.roc(Scores(rng.normal(shift, 1, 2000), rng.normal(-shift, 1, 20000)), width=3.5)
        pixels(ax)
        near = ax.get_legend().get_window_extent().padded(9 * ax.figure.dpi / 72)
        assert not near.count_contains(ax.transData.transform(mains_on(ax)[0].get_xydata()))
