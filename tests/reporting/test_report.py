import base64
import math
import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

import fastpsr
from fastpsr import InputError, Scores
from fastpsr.reporting import markup
from fastpsr.reporting.wording import Wording
from tests import oracle
from tests.conftest import speaker_trials, trials
from tests.plots.test_plots import KINDS
from tests.samples import write


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_report_is_whole_true_and_inert(cli, here):
    name = write("<i>s", "score,label,<u>c\n{s},{word},<script>{sex}")
    cli("fit", name, "--by", "<u>c", "-o", "m.json")
    named = "--title", "<i>$t", "--target-name", "<u>yes"
    result = cli(
        "report", name, "--model", "m.json", "--by", "<u>c", *named, "-o", "r.html", "--json"
    ).json
    page = Page(Path("r.html").read_text())
    assert not page.tags & {"script", "i", "u", "link", "iframe"}
    assert len(page.sources) == len(set(KINDS) - {"roc"}) + 2  # and the groups' DET and Tippett
    for source in page.sources:
        assert b"<svg" in base64.b64decode(source.removeprefix("data:image/svg+xml;base64,"))
    group = result["groups"]["<script>f"]
    for expected in (f"{result['cllr']:.4f}", f"{group['cllr']:.4f}", "<script>f", "<i>$t"):
        assert expected in page.text
    assert f"fastpsr {fastpsr.__version__}" in page.text
    assert "fastpsr report '<i>s' --model m.json" in page.text


@pytest.fixture
def drawn(monkeypatch):
    """The report's Axes, which are not rendered."""
    axes = []
    monkeypatch.setattr(markup, "render", lambda ax, _: axes.append(ax) or b"")
    return axes


def prose(path="r.html"):
    """All before the verbatim record, on one line."""
    text = Page(Path(path).read_text(encoding="utf-8").partition("<body>")[2]).text
    return " ".join(text.partition("This report was made by")[0].split())


def test_a_forensic_report_has_its_own_words_and_both_cllrs(here, drawn, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "86400")
    raw, labels, speakers = speaker_trials(speakers=8)
    llrs = fastpsr.cross_validate(Scores.from_labels(raw, labels, speakers=speakers))
    names = {"target_name": "same", "non_target_name": "other", "sources": "person,people"}
    result = fastpsr.report(llrs, "r.html", elub=True, **names)
    values, labels = llrs.arrays()
    clipped, whole = (
        oracle.objective(each, labels) / math.log(2)
        for each in (np.clip(values, *result.elub), values)
    )
    text = prose()
    assert f"Cllr is {clipped:.4f} with the clipping and {whole:.4f} without" in text
    assert "2 January 1970" in text
    assert "had not seen that trial's people" in text
    assert "empirical lower and upper bounds" in text
    assert not re.search("speaker|target|DCF|under 30", text, re.IGNORECASE)


@pytest.mark.parametrize(
    ("base", "unit", "log", "other"),
    [(10, math.log(10), "log10", r"\bln\b|natural"), ("e", 1, "ln", "log10|base.10")],
)
def test_one_base_throughout(base, unit, log, other, here, drawn):
    scores = Scores.from_labels(*trials())
    model = fastpsr.AffineModel([1.0], 0.5)
    fastpsr.report(scores, "r.html", model, base=base, priors=[0.2], thresholds=[1.0])
    text = prose()
    assert f"{log} LR = {1 / unit:.8g}" in text
    assert f"Bayes, prior 0.2 {math.log(4) / unit:.6g} {math.log(4) - 0.5:.6g}" in text
    assert f"Pmiss at {log} LR ≥ {1 / unit:.4g}" in text
    assert not re.search(other, " ".join([text, *(ax.get_xlabel() for ax in drawn)]))


def test_several_systems_warn_once_and_raw_scores_are_not_interpreted(cli, drawn):
    llrs, labels = trials()
    for name in "ab":
        fastpsr.save(Scores.from_labels(llrs + 50, labels), f"{name}.h5")
    alone = cli("evaluate", "a.h5", "--json")
    both = cli("report", "a.h5", "b.h5", "--name", "A", "--name", "B", "-o", "r.html", "--json")
    assert [row["system"] for row in both.json["rows"]] == ["A", "B"]
    assert both.json["rows"][1]["cllr"] == pytest.approx(alone.json["cllr"])
    said = [re.findall("warning: .*", each.err) for each in (alone, both)]
    assert said[0] == said[1] != []
    assert prose().count("look uncalibrated") == 1
    assert "Cllr" not in prose().partition("Warnings")[0]


def test_each_group_is_drawn_for_each_system(here, drawn):
    llrs, labels = trials()
    attacks = np.where(labels, "-", np.resize(["x", "y"], len(llrs)))
    scores = Scores.from_labels(llrs, labels, conditions={"attack": attacks})
    systems = {"plain": scores, "fitted": (scores, fastpsr.fit(scores))}
    results = fastpsr.report(systems, "r.html", against="attack")
    for ax, value in zip(drawn[-2:], "xy", strict=True):
        legend = [text.get_text() for text in ax.get_legend().get_texts()]
        eers = {name: own.groups[value].result.eer_interpolated for name, own in results.items()}
        assert legend[:2] == [f"{name}, EER {100 * eer:.2f} %" for name, eer in eers.items()]


def test_rewording_leaves_flags_files_and_quotations():
    words = Wording.of("same", "other", "firearm", 10)
    kept = "--speakers, a/target.txt or 'the target'"
    assert words.reworded(f"2 speakers: {kept}") == f"2 firearms: {kept}"


@pytest.mark.parametrize(
    ("keywords", "named"),
    [
        ({"base": 2}, "--base"),
        ({"sources": "iris"}, "iris,irises"),
        ({"target_name": "a", "non_target_name": "a"}, "different"),
        ({"title": 3}, "title"),
        ({"scores": {}}, "empty"),
        ({"scores": {"a": [1]}}, "must be Scores"),
    ],
)
def test_bad_options_are_refused(keywords, named, here):
    with pytest.raises(InputError, match=named):
        fastpsr.report(**{"scores": Scores([1, 2], [0, 1]), "path": "r.html"} | keywords)
