"""A model's bounds apply wherever it is used, unless they are turned off."""

import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastpsr
from fastpsr import AffineModel, Bounds, FastpsrWarning, InputError, Scores
from tests import oracle
from tests.conftest import trials
from tests.trials.test_meaning import table

LLRS, LABELS = trials(n=400)
BOUNDS = Bounds(-2.5, 3.0)
MODEL = AffineModel([1], 0, elub=BOUNDS)
CLIPPED = LLRS.clip(*BOUNDS)

either_way = pytest.mark.parametrize(
    ("flags", "llrs"), [([], CLIPPED), (["--elub"], CLIPPED), (["--no-elub"], LLRS)]
)


@pytest.fixture(autouse=True)
def files(here):
    table("s.csv", score=LLRS, room=np.resize(["x", "y"], 400))
    MODEL.save("m")
    AffineModel([1], 0).save("plain")


def cllr(llrs):
    return pytest.approx(oracle.objective(llrs, LABELS) / math.log(2))


@either_way
def test_apply(flags, llrs, cli):
    found = cli("apply", "m", "s.csv", "-o", "out.h5", "--json", *flags).json
    assert found["n_clipped"] == np.count_nonzero(llrs != LLRS)
    assert fastpsr.load("out.h5").arrays()[0] == pytest.approx(llrs)
    assert ("--elub" in fastpsr.load("out.h5").description) == (llrs is CLIPPED)


@either_way
@pytest.mark.parametrize("command", ["evaluate", "report -o r.html"])
def test_evaluations(command, flags, llrs, cli):
    found = cli(*command.split(), "s.csv", "--model", "m", "--json", *flags).json
    assert found["cllr"] == cllr(llrs)


@either_way
def test_a_table_and_a_comparison(flags, llrs, cli):
    words = "s.csv", "--model", "m", "--json", *flags
    assert cli("table", *words).json["rows"][0]["cllr"] == cllr(llrs)
    found = cli("compare", *words, "--model", "m", "--bootstrap", 20, "--speakers", "trials").json
    assert found["second"]["cllr"] == cllr(llrs)


def test_each_side_of_a_comparison_has_its_own_models_bounds(cli):
    words = "s.csv", "--model", "m", "--model", "plain", "--bootstrap", 20, "--speakers", "trials"
    printed = cli("compare", *words).out
    assert ("The first: Clipped" in printed, "The second: Clipped" in printed) == (True, False)
    found = cli("compare", *words, "--json").json
    assert (found["first"]["cllr"], found["second"]["cllr"]) == (cllr(CLIPPED), cllr(LLRS))


@either_way
def test_the_list_of_errors(flags, llrs, cli):
    cli("errors", "s.csv", "--model", "m", "--csv", "worst.csv", *flags)
    assert pd.read_csv("worst.csv")["llr"].min() == pytest.approx(llrs[LABELS].min())


@pytest.mark.parametrize("by", [[], ["--by", "room"]])
def test_plots(by, cli):
    def points(*words):
        outcome = cli(
            "plot", "tippett", "s.csv", "--name", "a", "-o", "p.svg", "--csv", "p.csv", *by, *words
        )
        assert outcome.code == 0, outcome.err
        return Path("p.csv").read_text()

    assert points("--model", "m") == points("--model", "m", "--elub") != points("--model", "plain")
    assert points("--model", "m", "--no-elub") == points("--model", "plain")


def test_python():
    scores = Scores.from_labels(LLRS, LABELS)
    with pytest.warns(FastpsrWarning, match="clipped"):
        assert np.array_equal(MODEL.apply(LLRS), CLIPPED)
    assert np.array_equal(MODEL.apply(LLRS, elub=False), LLRS)
    assert fastpsr.evaluate(scores, MODEL).cllr == cllr(CLIPPED)
    assert fastpsr.evaluate(scores, MODEL, elub=False).cllr == cllr(LLRS)
    assert fastpsr.curves(scores, MODEL).thresholds[[0, -1]] == pytest.approx(BOUNDS)


def test_the_flag_overrules_a_config_file(cli):
    Path("c.toml").write_text("elub = true\n")
    words = "evaluate", "s.csv", "--model", "m", "--config", "c.toml", "--json"
    assert cli(*words, "--no-elub").json["cllr"] == cllr(LLRS)


def test_a_file_that_has_lost_its_bounds_is_refused():
    document = MODEL.to_dict()
    del document["elub"]
    Path("m").write_text(json.dumps(document))
    with pytest.raises(InputError, match="damaged"):
        fastpsr.load_model("m")
