"""Where the speaker system accepts no spoof of an attack, there is no t-DCF of that attack."""

from pathlib import Path

import pytest

import fastpsr
from fastpsr.reporting.pictures import Painter
from tests.conftest import ROOT

pytestmark = pytest.mark.filterwarnings("ignore::fastpsr.FastpsrWarning")
OPTIONS = {"protocol": "asvspoof2019", "asv": "asv.txt"}


@pytest.fixture
def sets(here):
    rows = map(str.split, (ROOT / "data/asv.txt").read_text().splitlines())
    lines = (f"{a} {label} {float(score) - 50 * (a == 'A01')}\n" for a, label, score in rows)
    Path("asv.txt").write_text("".join(lines))
    scores = fastpsr.load(ROOT / "data/cm_a.txt")
    return {"all": scores, "one": scores.where(attack=["A01", "-"])}


@pytest.mark.parametrize("order", [("all", "one"), ("one", "all")])
def test_a_report_shows_the_t_dcf_of_the_systems_that_have_one(order, sets, monkeypatch):
    for drawing in ("overall", "groups"):
        monkeypatch.setattr(Painter, drawing, lambda *_: [])
    fastpsr.report({name: sets[name] for name in order}, "r.html", **OPTIONS)
    page, result = Path("r.html").read_text(), fastpsr.evaluate(sets["all"], **OPTIONS)
    assert f"is {result.min_t_dcf:.4f} for all." in page
    assert page.count(f"{result.min_t_dcf:.4f}") == 3  # there, and in two tables
    assert ("It rests on few errors" in page) == result.min_t_dcf_few_errors
    assert "A01&#x27;, the ASV system accepts none" in page


def test_a_table_says_why_it_has_none(sets):
    assert "'A01', the ASV system accepts none" in repr(
        fastpsr.table({"a": sets["all"]}, against="attack", **OPTIONS)
    )
    with pytest.raises(fastpsr.InputError, match="accepts none of the spoofs"):
        fastpsr.table({"a": sets}, metrics="min_t_dcf", **OPTIONS)
