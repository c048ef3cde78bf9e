import math

import pytest

import fastpsr
from fastpsr import AffineModel, ConditionalModel, Scores
from tests.conftest import trials


@pytest.fixture(autouse=True)
def models(here):
    AffineModel([2], -1).save("one")
    AffineModel([1, 2], 0.5).save("two")
    AffineModel([1], 0, score_type="probability").save("odds")
    parts = {
        sex: AffineModel([slope, 0.5], 0, quality=("snr",)) for sex, slope in (("f", 1), ("m", 3))
    }
    ConditionalModel(("sex",), parts, quality=("snr",)).save("by")


@pytest.mark.parametrize(
    ("words", "llr"),
    [
        ("one --value 2.3", 3.6),
        ("one --value -2.3", -5.6),
        ("one --value=-1e-1 --threads 1", -1.2),
        ("two --value -1,-3", -6.5),
        ("two --value -1 --value -1", -2.5),
        ("odds --value 0.75", math.log(3)),
        ("by --value 2 --condition sex=m --condition snr=-4", 4),
    ],
)
def test_the_lr_of_typed_scores(words, llr, cli):
    found = cli("apply", *words.split(), "--posterior", 0.2, "--json").json
    lr = math.exp(llr)
    expected = {"llr": llr, "lr": lr, "log10_lr": math.log10(lr), "probability": lr / (lr + 4)}
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=1e-12)


def test_the_printed_figures(cli):
    assert cli("apply", "one", "--value", 2.3).out.split() == (
        ["LR", "36.5982", "log10", "LR", "1.56346", "ln", "LR", "3.6"]
    )
    huge = cli("apply", "one", "--value", 500.5, "--posterior", 0.5).out
    assert "1.97007e+434" in huge
    assert "above 0.999999" in huge
    assert cli("apply", "one", "--value", "1e300", "--json").json["lr"] == "Infinity"
    assert cli("apply", "one", "--value", "-inf", "--json").json["lr"] == 0


def test_a_score_beyond_the_training_data_warns_and_can_be_bounded(cli):
    model = fastpsr.fit(Scores.from_labels(*trials()), elub=True)
    model.save("m")
    assert cli("apply", "m", "--value", 1).err.count("warning") == 0
    outcome = cli("apply", "m", "--value", 15, "--elub", "--json")
    assert "outside the range" in outcome.err
    found = outcome.json
    assert (found["llr"], found["outside"], found["clipped"]) == (model.elub.high, True, True)


def test_a_score_far_beyond_the_training_data_warns_once(cli):
    fastpsr.fit(Scores.from_labels(*trials())).save("m")
    outcome = cli("apply", "m", "--value", 1000, "--json")
    assert outcome.err.count("warning") == 1
    assert "one of the scores, 1000, lies far outside the range" in outcome.err
    assert outcome.json["outside"]


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("one", "-o FILE"),
        ("one --value 2,3", "decimals with a point"),
        ("two --value 2", "takes 2 scores"),
        ("two --value 2 3", "with commas"),
        ("one --value nan", "takes numbers"),
        ("one --value 2 -o out", "no file"),
        ("one --value 2 --score-type log10", "no file"),
        ("one --value 2 --elub", "no bounds"),
        ("one --value 2 --posterior 0", "between 0 and 1"),
        ("one --value 2 --condition sex=f", "no --condition"),
        ("one s -o out --condition sex=f", "goes with --value"),
        ("odds --value 2", "runs from 0 to 1"),
        ("by --value 2 --condition sex=f", "--condition snr=VALUE"),
        ("by --value 2 --condition sex=x --condition snr=1", "no calibration for sex"),
        ("by --value 2 --condition sex=f --condition snr=loud", "snr"),
    ],
)
def test_bad_usage_names_the_way_out(words, named, cli):
    outcome = cli("apply", *words.split())
    assert (outcome.code, named in outcome.err) == (2, True), outcome.err


@pytest.mark.parametrize(
    ("value", "bound", "lr"), [(1523, "at least", 193), (0.001, "at most", 0.05)]
)
def test_a_clipped_case_says_so_beside_its_unclipped_value(value, bound, lr, cli):
    bounds = fastpsr.Bounds(math.log(0.05), math.log(193))
    AffineModel([1], 0, score_type="lr", elub=bounds).save("m")
    words = "apply", "m", "--value", value, "--posterior", 0.5
    lines = [" ".join(line.split()) for line in cli(*words).out.splitlines()]
    assert lines[0] == f"LR {bound} {lr} (unclipped: {value})"
    assert lines[3].endswith(f"{bound} {lr / (1 + lr):.6g} (unclipped: {value / (1 + value):.6g})")
    found = cli(*words, "--json").json
    assert (found["bound"], found["clipped"]) == (bound, True)
    assert (found["lr"], found["unclipped"]["lr"]) == pytest.approx((lr, value))
    for plain in ([value, "--no-elub"], [2]):
        found = cli("apply", "m", "--json", "--value", *plain).json
        assert (found["bound"], found["clipped"], found["unclipped"]) == (None, False, None)
        assert found["lr"] == pytest.approx(plain[0])
