import csv
import io

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastpsr
from fastpsr import Scores, evaluate, fit, sweep
from fastpsr.calibration.training import summary
from tests import oracle
from tests.conftest import extrapolating, miscalibrated, trials

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(to collapse|is negative|PAV can only|no fit|uncalibrated|score lower)"
)

GRID = {"rules": [*oracle.COSTS, "3,1.5"], "taus": [0, -3, -6, -10]}


def made(seed, n, systems=1, shape=lambda s: s, weighted=False):
    s, labels = trials(seed, n, systems)
    rng = np.random.default_rng(seed)
    sex, weights = rng.choice(["f", "m"], n), rng.random(n) if weighted else None
    s = shape((s.T + (sex == "m")).T)
    return Scores.from_labels(s, labels, weights, conditions={"sex": sex}), s, labels, weights, sex


CASES = {
    "small": {"n": 1500},
    "histogram": {"n": 20_000},
    "offset": {"n": 20_000, "shape": lambda s: 1e4 + s / 7},
    "ties": {"n": 20_000, "shape": np.round},
    "reversed": {"n": 20_000, "shape": np.negative},
    "weighted": {"n": 20_000, "weighted": True},
    "fusion": {"n": 6000, "systems": 2},
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("by", [None, "sex"])
@extrapolating
@pytest.mark.sampled
def test_each_cell_is_what_fit_and_evaluate_give(case, by, monkeypatch):
    monkeypatch.setattr(summary, "SAMPLE_SIZE", 2000)
    dev, (test, s, labels, weights, sex) = made(0, **CASES[case])[0], made(1, **CASES[case])
    result, statuses = sweep(dev, test, priors=[0.3, 0.01], by=by, **GRID), set()
    for cell in result.cells:
        statuses.add(cell.status)
        if cell.status == "collapsed":
            with pytest.raises(fastpsr.CollapseError):
                fit(dev, cell.rule, tau=cell.tau, by=by)
            continue
        alone = fit(dev, cell.rule, tau=cell.tau, by=by)
        for value in "fm" if by else [None]:
            ours, theirs = (m.models[value] if by else m for m in (cell.model, alone))
            assert_allclose(ours.weights, theirs.weights, rtol=1e-4)
            assert ours.offset == pytest.approx(theirs.offset, rel=1e-4, abs=1e-5)
    assert "ok" in statuses
    assert statuses <= {"ok", "collapsed"}
    assert (result.pav is None) == (case == "fusion")

    for cell in filter(lambda cell: cell and cell.model, [*result.cells, result.pav]):
        llr = cell.model.apply(s, conditions={"sex": sex})
        accepts = [llr >= np.log(odds) for odds in (7 / 3, 99)]
        assert cell.misses == tuple(np.sum(labels & ~accept) for accept in accepts)
        assert cell.false_alarms == tuple(np.sum(accept & ~labels) for accept in accepts)
        costs = [oracle.act_dcf(llr, labels, prior, weights=weights) for prior in (0.3, 0.01)]
        assert cell.c_primary == pytest.approx(np.mean(costs))
    assert result.min_c_primary <= result.best.c_primary or case == "reversed"
    if not by:
        fusion = result.best.model if case == "fusion" else None
        points = evaluate(test, fusion, priors=[0.3, 0.01]).operating_points
        assert result.min_c_primary == pytest.approx(np.mean([point.min_dcf for point in points]))


def test_passes_do_not_grow_with_the_grid():
    rng = np.random.default_rng(0)
    scores = Scores(rng.normal(2, 2, 200_000), rng.normal(-2, 2, 200_000))
    assert (
        sweep(scores, scores, rules=["log"], taus=[0]).passes
        == sweep(scores, scores, taus=np.linspace(-5, 0, 21)).passes
    )


@miscalibrated
def test_a_score_on_a_threshold_and_infinite_scores():
    dev = Scores([1, 1, 1, 0], [1, 0, 0, 0])
    test = Scores([np.inf, 9, 9, 0.5, 0.5 - 2**-30, -np.inf], [np.inf, 0.5, -np.inf])
    result = sweep(dev, test, rules="log", taus=0, priors=[0.5, 0.001])
    for cell in (*result.cells, result.pav):
        points = evaluate(test, cell.model, priors=[0.5, 0.001]).operating_points
        assert cell.misses == tuple(point.misses for point in points)
        assert cell.false_alarms == tuple(point.false_alarms for point in points)


def test_separable_cells_say_so_and_pav_goes_on():
    scores = Scores([2, 3], [0, 1])
    document = sweep(scores, scores, **GRID).to_dict()
    assert {(cell["status"], cell["c_primary"]) for cell in document["cells"]} == {
        ("separable", None)
    }
    assert (document["pav"]["status"], document["min_c_primary"]) == ("ok", 0)
    assert {cell.status for cell in sweep(scores, scores, regularize=1e-4, **GRID).cells} == {"ok"}


def test_bad_test_sets():
    dev = made(0, 500)[0]
    with pytest.raises(fastpsr.InputError, match=r"index 1 of tar, is NaN"):
        sweep(dev, Scores([1, np.nan], [0]), taus=[0])
    with pytest.raises(fastpsr.InputError, match="sex = 'm', and DEV has none"):
        sweep(dev.where(sex="f"), dev, taus=[0], by="sex")


def test_the_command_gives_table_json_and_csv(cli, here):
    for seed, name in enumerate(["dev.h5", "test.h5"]):
        fastpsr.save(made(seed, 400)[0], name)
    command = "sweep", "dev.h5", "test.h5", "--tau", "-10:0:5", "--protocol", "voxsrc"
    expected = sweep(
        fastpsr.load("dev.h5"), fastpsr.load("test.h5"), taus=[-10, -5, 0], protocol="voxsrc"
    )
    assert cli(*command, "--json").json == expected.to_dict()
    table = cli(*command).out
    assert f"> {expected.best.c_primary:.4f}" in table
    assert "collapsed" in table
    rows = list(csv.DictReader(io.StringIO(cli(*command, "--csv", "-").out)))
    assert (float(rows[0]["weight1"]), float(rows[0]["tau"])) == (
        expected.cells[0].model.weights[0],
        -10,
    )
    assert [row["rule"] for row in rows[-2:]] == ["pav", "minimum"]


def test_groups_are_matched_by_value_and_only_those_of_test_matter():
    s, labels = trials()
    dev = Scores.from_labels(
        np.r_[s, 5, -5], np.r_[labels, 1, 0], conditions={"c": ["1"] * len(s) + ["separable"] * 2}
    )
    test = Scores.from_labels(s, labels, conditions={"c": np.resize(["1", "1.0"], len(s))})
    result = sweep(dev, test, rules="log", taus=0, priors=[0.5], by="c")
    point = evaluate(test, result.best.model, priors=[0.5]).operating_points[0]
    assert (result.n_tar, result.best.misses) == (labels.sum(), (point.misses,))
    assert result.best.model.models["1"].training.rule.name == "log"
