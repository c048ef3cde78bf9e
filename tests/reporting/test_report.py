import base64
import csv
import hashlib
import math
import re
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

import fastpsr
from fastpsr import InputError, Scores
from fastpsr.reporting import markup
from tests import oracle
from tests.conftest import ROOT, speaker_trials, trials
from tests.plots.test_plots import KINDS
from tests.protocols import test_files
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
    assert result["rows"][0]["cllr"] == result["cllr"]
    group = result["groups"]["<script>f"]
    for expected in (f"{result['cllr']:.4f}", f"{group['cllr']:.4f}", "<script>f", "<i>$t"):
        assert expected in page.text
    assert f"fastpsr {fastpsr.__version__}" in page.text
    assert "fastpsr report &#x27;&lt;i&gt;s&#x27; --model m.json" in Path("r.html").read_text()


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
    assert not re.search("speaker|target|DCF", text, re.IGNORECASE)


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
    assert f"prior 0.2 actual {math.log(4) / unit:.6g} {math.log(4) - 0.5:.6g}" in text
    assert f"accepted at {log} LR ≥ {1 / unit:.4g}" in text
    assert not re.search(other, " ".join([text, *(ax.get_xlabel() for ax in drawn)]))


def test_several_systems_warn_once_and_raw_scores_are_not_interpreted(cli, drawn):
    llrs, labels = trials()
    for name in "ab":
        fastpsr.save(Scores.from_labels(llrs + 50, labels), f"{name}.h5")
    alone = cli("evaluate", "a.h5", "--json")
    both = cli("report", "a.h5", "b.h5", "--name", "A", "--name", "B", "-o", "r.html", "--json")
    assert [row["system"] for row in both.json["rows"]] == ["A", "B"]
    assert both.json["rows"][1]["cllr"] == pytest.approx(alone.json["cllr"])
    tabled = cli("table", "a.h5", "b.h5", "--name", "A", "--name", "B", "--json").json
    assert both.json == tabled | {"output": "r.html"}
    assert "warning" not in alone.err + both.err
    assert prose().count("do not behave as likelihood ratios") == 1
    assert f"{alone.json['cllr']:.4f}" not in prose()
    assert "Cllr" not in prose().partition("Results")[0]
    asked = cli("report", "a.h5", "b.h5", "--prior", 0.5, "-o", "r.html")
    assert asked.err.count("look uncalibrated") == 1
    assert "‡ This takes the scores as LLRs" in prose()


def test_each_group_is_drawn_for_each_system(here, drawn):
    llrs, labels = trials()
    attacks = np.where(labels, "-", np.resize(["x", "y"], len(llrs)))
    scores = Scores.from_labels(llrs, labels, conditions={"attack": attacks})
    systems = {"plain": scores, "fitted": (scores, fastpsr.fit(scores))}
    results = fastpsr.report(systems, "r.html", against="attack")
    for ax, value in zip(drawn[:2], "xy", strict=True):
        legend = [text.get_text() for text in ax.get_legend().get_texts()]
        eers = {
            row.system: row.result.groups[value].result.eer_interpolated for row in results.rows
        }
        assert legend[:2] == [f"{name}, EER {100 * eer:.2f} %" for name, eer in eers.items()]


@pytest.mark.filterwarnings("ignore::fastpsr.FastpsrWarning")
def test_a_column_and_a_protocols_note_are_not_reworded(here, drawn):
    llrs, labels = trials(n=200)
    scores = Scores.from_labels(llrs, labels, conditions={"speaker": np.where(labels, "a", "b")})
    note = "for the Target team, one speaker each"
    Path("p.toml").write_text(f'priors = [0.5]\nnote = "{note}"')
    words = {"sources": "firearm", "target_name": "same"}
    fastpsr.report(scores, "r.html", by="speaker", protocol="p.toml", bootstrap=20, **words)
    assert note in prose()
    assert "values of 'speaker' have no “same” trials" in prose()
    assert "--against" not in prose()
    assert "The data name no firearms" in prose()


@pytest.mark.filterwarnings("ignore::fastpsr.FastpsrWarning")
def test_a_threshold_is_worded_on_each_systems_scale(here, drawn):
    llrs, labels = trials()
    raw = Scores.from_labels(llrs / 10 + 0.5, labels)
    systems = {"raw": raw, "cal": (raw, fastpsr.AffineModel([10.0], -5.0))}
    result = fastpsr.report(systems, "r.html", thresholds=0.5, bootstrap=20)
    assert "accepted at score ≥ 0.5 (for raw) or log10 LR ≥ 0.2171 (for cal)," in prose()
    assert "(for cal) raw - 0.5 " in prose()
    assert "do not compare" in prose()
    assert result.to_markdown().count("95 % interval") == 2
    assert "paired" not in result.to_markdown()


@pytest.mark.filterwarnings("ignore::fastpsr.FastpsrWarning")
def test_the_sasv_eer_is_named_and_not_called_weighted(here, drawn):
    scores = fastpsr.load(ROOT / "data/asv.txt", non_target=["nontarget", "spoof"])
    result = fastpsr.report(scores, "r.html", protocol="asvspoof5-sasv")
    assert f"The SASV equal error rate is {100 * result.sasv_eer:.2f} %" in prose()
    assert "for every figure but the SASV-EER, SV-EER and SPF-EER" in prose()
    assert (
        f"SASV-EER {100 * result.sasv_eer:.2f} %" in drawn[0].get_legend().get_texts()[1].get_text()
    )


@pytest.mark.filterwarnings("ignore::fastpsr.FastpsrWarning")
def test_an_attack_with_no_t_dcf_keeps_its_row(here, drawn):
    asv = re.sub(r"(?m)^(.*A01 spoof) \S+$", r"\1 -99", (ROOT / "data/asv.txt").read_text())
    Path("asv").write_text(asv)
    scores = fastpsr.load(ROOT / "data/cm_a.txt")
    result = fastpsr.report(scores, "r.html", protocol="asvspoof2019", asv="asv")
    assert re.search(rf"- A02 [^A]* {result.groups['A02'].result.min_t_dcf:.4f}", prose())


def test_a_sweep_has_its_table_in_the_reports_base(here, drawn):
    scores = Scores.from_labels(*trials())
    sweep = fastpsr.sweep(scores, scores, rules=["log"], taus=[-math.log(10)], priors=[0.3])
    fastpsr.report(scores, "r.html", sweep=sweep)
    assert f"(log10) log -1 > {sweep.best.c_primary:.4f} PAV calibrator" in prose()
    assert "spline" not in prose()
    fastpsr.report(scores, "r.html", sweep=replace(sweep, shape="spline"))
    assert "Each calibration is a spline." in prose()


def test_systems_stand_beside_their_fusion_as_in_a_table(cli, drawn):
    fastpsr.save(Scores.from_labels(*trials(systems=2)), "s.h5")
    cli("fit", "s.h5", "-o", "f.json")
    words = "s.h5", "--name", "a", "--name", "b", "--model", "f.json"
    rows = cli("table", *words, "--json").json["rows"]
    assert [row["system"] for row in rows] == ["a", "b", "f.json"]
    assert cli("report", *words, "--each-system", "-o", "r.html", "--json").json["rows"] == rows
    cli("plot", "det", *words, "--each-system", "-o", "p.svg", "--csv", "p.csv")
    with Path("p.csv").open() as stream:
        marks = [point for point in csv.DictReader(stream) if "EER" in point.values()]
    eers = [(row["system"], pytest.approx(row["eer_interpolated"])) for row in rows]
    assert [(point["system"], float(point["x"])) for point in marks] == eers


@pytest.mark.parametrize(
    ("keywords", "named"),
    [
        ({"base": 2}, "--base"),
        ({"sources": "iris"}, "iris,irises"),
        ({"target_name": "a", "non_target_name": "a"}, "different"),
        ({"title": 3}, "title"),
        ({"scores": {}}, "empty"),
        ({"scores": {"a": [1]}}, "expected Scores"),
        ({"scores": {"a": {"dev": Scores([1, 2], [0, 1])}}}, "one test set"),
    ],
)
def test_bad_options_are_refused(keywords, named, here):
    with pytest.raises(InputError, match=named):
        fastpsr.report(**{"scores": Scores([1, 2], [0, 1]), "path": "r.html"} | keywords)


def test_a_nan_among_the_trials_that_are_scored_apart_can_be_dropped(here, drawn):
    llrs, columns = test_files.S.copy(), test_files.COLUMNS
    llrs[np.argmax(test_files.LABELS & (columns["data_source"] == "vast"))] = np.nan
    scores = Scores.from_labels(llrs, test_files.LABELS, conditions=columns)
    result = fastpsr.report(scores, "r.html", protocol="sre18-cts", drop_invalid=True)
    assert (result.n_dropped, result.groups["vast"].result.n_dropped) == (0, 1)
    assert "DET curves by data_source" in prose()


def whole_text(path="r.html"):
    return " ".join(
        Page(Path(path).read_text(encoding="utf-8").partition("<body>")[2]).text.split()
    )


@pytest.fixture
def sources(here):
    raw, labels, (enrol, test) = speaker_trials(speakers=30, n=4000)
    rows = zip(enrol, test, raw, labels.astype(int), np.where(enrol < 10, "x", "y"), strict=True)
    lines = ["a,b,score,label,site", *(",".join(map(str, row)) for row in rows)]
    Path("s.csv").write_text("\n".join(lines))
    return ["s.csv", "--ids", "", "--speakers", "a,b"], enrol, test


@pytest.mark.parametrize("name", ["llrs.h5", "llrs.parquet"])
def test_the_method_travels_with_cross_validated_llrs(name, sources, cli, drawn):
    options = "--regularize", 1e-3, "--folds", 5, "--elub", "--where", "site=x,y"
    assert cli("cross-validate", *sources[0], *options, "-o", name).code == 0
    Path("notes.txt").write_text(
        "# Propositions\nH1: <same> gun\nH2: another\n", encoding="utf-8-sig"
    )
    words = "--terms", "forensic", "--notes", "notes.txt", "--bootstrap", 30, "--crossing"
    assert cli("report", name, *words, "--xlim", "tippett=-3,3", "-o", "r.html").code == 0
    text = whole_text()
    assert (
        "logistic regression at prior 0.5, regularised with a penalty of 0.001, bounded by the "
        "ELUB of its training data, cross-validated by source in 5 folds"
    ) in text
    assert "Propositions H1: <same> gun H2: another" in text
    assert text.index("Cllr") < text.index("Tippett") < text.index("Results")
    assert text.index("from imperfect calibration") < text.index("equal error rate")
    assert (drawn[0].get_xlim(), "Cumulative" in drawn[0].get_ylabel()) == ((-3, 3), True)
    assert not re.search(r"--[a-z]|speaker\b|target|\b[a-z]+_[a-z]+\b", text)


def test_a_biometric_report_leads_with_fixed_rates_and_counts_each_groups_subjects(
    sources, cli, drawn
):
    words, enrol, test = sources
    found = cli(
        "report", *words, "--terms", "biometrics", "--by", "site", "-o", "r.html", "--json"
    ).json
    text = whole_text()
    (at,) = found["fixed_points"]
    assert (at["asked"], at["value"]) == ("p_fa", 0.01)
    assert text.index(f"(FNMR) is {100 * at['p_miss']:.2f} %") < text.index("FMR runs from")
    assert text.index("FMR runs from") < text.index("equal error rate")
    x = found["groups"]["x"]
    subjects = len({*enrol[enrol < 10], *test[enrol < 10]})
    assert f"x {x['n_tar']:,} {x['n_non']:,} {subjects} " in text
    assert "They come from 30 subjects." in text
    assert not re.search(r"--[a-z]|speaker|target|Pfa", text)


def test_the_axes_end_where_the_data_do(here, drawn):
    llrs, labels = trials(n=300)
    fastpsr.report(Scores.from_labels(llrs, labels), "r.html", base="e")
    axes = {ax.get_ylabel(): ax for ax in drawn}
    n_tar, n_non = labels.sum(), (~labels).sum()
    assert axes["Normalised Bayes error rate"].get_xlim() == pytest.approx(
        (-math.log(n_non + 1), math.log(n_tar + 1))
    )
    assert axes["Miss rate (%)"].get_ylim()[0] == pytest.approx(1 / n_tar, rel=0.2)
    low, high = axes["Trials with at least x (%)"].get_xlim()
    assert 0 < llrs.min() - low < 1 and 0 < high - llrs.max() < 1


def test_notes_that_are_not_plain_text_are_refused(sources, cli):
    Path("notes.docx").write_bytes(b"PK\x03\x04\0\xff")
    assert (
        "plain text in UTF-8"
        in cli("report", *sources[0], "--notes", "notes.docx", "-o", "r.html").err
    )
    assert "no 'roc'" in cli("report", *sources[0], "--xlim", "roc=1,2", "-o", "r.html").err


def test_a_cross_validations_warnings_and_inputs_reach_the_report(sources, cli, drawn):
    with Path("s.csv").open("a") as file:
        file.write("\n1,2,nan,0,x")
    cli("cross-validate", *sources[0], "--drop-invalid", "--folds", 3, "-o", "llrs.h5")
    assert cli("report", "llrs.h5", "-o", "r.html").err.count("left out 1 trial") == 1
    assert whole_text().count("In the cross-validation, left out 1 trial") == 1
    assert f"{hashlib.sha256(Path('s.csv').read_bytes()).hexdigest()} s.csv" in whole_text()


def test_speakers_that_the_ids_leave_in_doubt_are_not_counted(cli, drawn):
    words = ROOT / "data/eval_faces.csv", "--reverse", "--terms", "biometrics", "-o", "r.html"
    cli("report", *words)
    assert "They come from" not in whole_text()
    assert "Lower scores were taken to mean mated" in whole_text()
    cli("report", *words, "--speaker-pattern", "^[^/]+")
    assert "They come from 100 subjects" in whole_text()


@pytest.mark.parametrize(
    ("kind", "raw_of", "formula"),
    [
        ("log10", lambda x: x / np.log(10), "ln(10) × score"),
        ("lr", np.exp, "ln(score)"),
        ("probability", lambda x: 1 / (1 + np.exp(-x)), "logit(score)"),
    ],
)
def test_a_reader_can_check_an_lr_by_hand(kind, raw_of, formula, here):
    labels = np.arange(400) % 2 == 0
    raw = raw_of(np.random.default_rng(0).normal(2 * labels - 1, 1.4))
    scores = fastpsr.Scores.from_labels(raw, labels)
    model = fastpsr.fit(scores, score_type=kind)
    fastpsr.report(scores, "r.html", model, terms="forensic")
    assert f"log10 LR = {model.weights[0] / np.log(10):.8g} × {formula} " in whole_text()
    assert f"Training range {raw.min():.6g} to {raw.max():.6g}" in whole_text()
    result = fastpsr.report(scores, "r.html", terms="forensic", score_type=kind)
    unit = {"log10": "base-10 LLRs", "lr": "likelihood ratios", "probability": "probabilities"}
    assert f"The scores were read as {unit[kind]}" in whole_text()
    loss = result.to_frame().set_index("metric").value["calibration_loss"]
    assert loss == result.cllr - result.min_cllr
    assert f"the other {loss:.4f} comes from" in whole_text()
