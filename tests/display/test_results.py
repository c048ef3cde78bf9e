"""Every result is tidy rows, from which each format is drawn."""

import csv
import io
import math
import re
from pathlib import Path

import numpy as np
import openpyxl
import pytest

import fastpsr
from fastpsr import AffineModel, InputError, Scores, plots
from fastpsr.display import numbers
from fastpsr.roc.metrics import METRICS, Metric
from tests.conftest import ROOT, speaker_trials, trials

pytestmark = pytest.mark.filterwarnings("ignore::fastpsr.FastpsrWarning")

LLRS, LABELS = trials(n=3000)
ATTACKS = np.where(LABELS, "-", np.resize(["A", "B", "=C"], 3000))
CODECS = np.resize(["gsm", "mp3"], 3000)
SPOOFED = LLRS + 2 * (ATTACKS == "B")
SCORES = Scores.from_labels(SPOOFED, LABELS, conditions={"attack": ATTACKS, "codec": CODECS})


def sheet(path, name):
    return list(openpyxl.load_workbook(path)[name].iter_rows())


def test_a_new_metric_shows_everywhere(cli, monkeypatch):
    metric = Metric("corners", "Corners", lambda roc, _: len(roc.hull.tar) + 0.25)
    METRICS.append(metric)
    try:
        fastpsr.save(SCORES, "s.h5")
        result = fastpsr.evaluate(SCORES)
        value = result.metrics["corners"]
        assert value == len(fastpsr.pav(SCORES)) + 0.25
        assert cli("evaluate", "s.h5", "--json").json["corners"] == value
        assert result.to_frame().set_index("metric").value["corners"] == value
        assert fastpsr.table({"a": SCORES}).to_frame()["corners"].tolist() == [value]
        texts = [result._repr_html_(), *(cli(c, "s.h5").out for c in ("evaluate", "table"))]
        for command, name in [("report", "r.html")] + [
            (command, f"t.{ending}")
            for command in ("evaluate", "table")
            for ending in ("md", "tex", "csv")
        ]:
            cli(command, "s.h5", "-o", name)
            texts.append(Path(name).read_text())
        assert all("corners" in text.lower() and str(value) in text for text in texts)
        cli("table", "s.h5", "--metrics", "corners", "-o", "t.xlsx")
        assert [cell.value for cell in sheet("t.xlsx", "Table")[3]] == ["s.h5", value]
    finally:
        METRICS.remove(metric)


def every_result():
    llrs, labels, speakers = speaker_trials(systems=2, speakers=25, n=2000)
    both = Scores.from_labels(llrs, labels, speakers=speakers)
    one = both.system(0)
    yield fastpsr.evaluate(one)
    yield fastpsr.compare(both, bootstrap=50)
    yield fastpsr.table({"<b>": one})
    yield fastpsr.sweep(one, one, rules=["log"], taus=[0])
    yield fastpsr.select(one, priors=[0.5], rules=["log"], shape="affine")
    yield fastpsr.worst(one)
    yield fastpsr.curves(one)


def test_every_result_is_a_frame_a_table_and_a_file(here):
    for result in every_result():
        frame = result.to_frame()
        assert len(frame) == len(list(csv.DictReader(io.StringIO(result.to_csv())))) > 0
        assert isinstance(result, fastpsr.Curves) or repr(result).count("\n") > 3
        assert "<table>" in result._repr_html_() and "<b></" not in result._repr_html_()
        result.save("r.xlsx")
        assert [cell.value for cell in sheet("r.xlsx", "Data")[0]] == list(frame)
        assert "|" in result.to_markdown() and r"\toprule" in result.to_latex()
        with pytest.raises(InputError, match="xlsx"):
            result.save("r.docx")


def test_the_frame_has_each_figure_of_the_result():
    result = fastpsr.evaluate(SCORES, by="codec", at_fa=0.1, priors=0.2, bootstrap=30)
    frame = (
        result.to_frame().fillna({"group": ""}).set_index(["group", "metric", "point"]).sort_index()
    )
    assert frame.index.is_unique
    gsm = result.groups["gsm"].result
    assert frame.value["", "cllr", ""] == result.cllr
    assert frame.value["gsm", "min_dcf", "0.2"] == gsm.operating_points[0].min_dcf
    assert frame.value["gsm", "p_fa", "pooled:p_fa=0.1"] == gsm.at_pooled_thresholds[0].p_fa
    row = frame.loc["gsm", "p_miss", "p_fa=0.1"]
    assert (row.low, row.high) == gsm.fixed_points[0].intervals["p_miss"]


def test_a_workbook_has_numbers_and_no_formula(here):
    result = fastpsr.table({"=1+1": SCORES}, against="attack", metrics="eer")
    result.save("t.xlsx")
    cells = [cell for name in ("Table", "Data") for row in sheet("t.xlsx", name) for cell in row]
    assert {cell.data_type for cell in cells if str(cell.value).startswith("=")} == {"s"}
    (row,) = [row for row in sheet("t.xlsx", "Table") if row[0].value == "=1+1"]
    assert row[-1].value == pytest.approx(100 * result.rows[0].result.eer, rel=1e-14)
    assert row[-1].number_format == "#,##0.00"


def test_one_condition_goes_down_the_side_and_another_across_the_top(cli):
    result = fastpsr.table(
        {"a": SCORES}, against="attack", by="codec", down="attack", metrics="auc"
    )
    head, _, *rows = (
        [cell.strip() for cell in line.split("|")[1:-1]] for line in repr(result).splitlines()[:6]
    )
    assert head == ["AUC by attack", "gsm", "mp3", "(pooled)"]
    assert [row[0] for row in rows] == ["=C", "A", "B", "(pooled)"]
    for attack, *shown in rows:
        for codec, text in zip(("gsm", "mp3", "(pooled)"), shown, strict=True):
            kept = (codec == CODECS) | (codec == "(pooled)")
            non = SPOOFED[kept & ~LABELS & ((attack == ATTACKS) | (attack == "(pooled)"))]
            assert text == f"{np.mean(SPOOFED[kept & LABELS][:, None] > non):.4f}"
    fastpsr.save(SCORES, "s.h5")
    assert re.search(
        r"\ncodec +AUC\ngsm ", cli("table", "s.h5", "--down", "codec", "--metrics", "auc").out
    )


def test_what_was_asked_for_comes_first_and_void_costs_only_if_asked(cli):
    fastpsr.save(Scores.from_labels(LLRS / 40, LABELS), "s.h5")
    plain, asked = cli("evaluate", "s.h5"), cli("evaluate", "s.h5", "--prior", 0.05, "--at-fa", 0.1)
    document = cli("evaluate", "s.h5", "--json").json
    assert document["looks_uncalibrated"]
    assert f"{document['cllr']:.6f}" not in plain.out + asked.out
    assert (plain.out.count("do not look like LLRs"), "warning" in plain.err) == (1, False)
    assert "actual" not in plain.out.partition("\n\n")[2]
    assert asked.out.index("Pfa 10 %") < asked.out.index("1.0000000‡") < asked.out.index("EER")


@pytest.mark.parametrize(
    ("terms", "words"),
    [
        ("biometrics", ["non-mated comparisons", "FNMR", "FMR 10 %", "false matches"]),
        ("spoofing", ["bona fide trials", "spoofs accepted"]),
        ("forensic", ["same-source comparisons", "different-source comparisons"]),
    ],
)
def test_terms_change_the_labels_and_no_key(terms, words, cli):
    fastpsr.save(SCORES, "s.h5")
    fastpsr.save(Scores.from_labels(np.c_[LLRS, SPOOFED], LABELS), "two.h5")
    Path("p.toml").write_text(f'priors = [0.5]\nterms = "{terms}"')
    options = "s.h5", "--at-fa", 0.1, "--by", "codec"
    out = cli("evaluate", *options, "--terms", terms).out
    assert all(word in out for word in words)
    assert all(word in cli("evaluate", *options, "--protocol", "p.toml").out for word in words)
    for command in (
        ["table", *options],
        ["compare", "two.h5", "--bootstrap", 20],
        ["errors", "s.h5"],
        ["fit", "s.h5", "-o", "m.json"],
        ["sweep", "s.h5", "s.h5", "--rule", "log", "--tau", 0],
    ):
        out += cli(*command, "--terms", terms).out
    assert not re.search("target", out, re.IGNORECASE)
    worded, plain = (
        cli("evaluate", *options, *more, "--json").json for more in (["--terms", terms], [])
    )
    assert list(worded) == list(plain)
    assert "--terms must be" in cli("evaluate", "s.h5", "--terms", "medicine").err


def test_plots_take_the_terms():
    curves = fastpsr.curves(SCORES, terms="biometrics")
    assert plots.det(curves).get_xlabel() == "False match rate (%)"
    assert "non-mated" in [
        text.get_text() for text in plots.tippett(curves).get_legend().get_texts()
    ]


def test_small_rates_are_powers_of_ten():
    assert [numbers.rate(x, 2) for x in (0, 1e-6, 2.5e-5, 1e-4, 0.5)] == [
        "0.00 %",
        "1e-6",
        "2.5e-5",
        "0.010 %",
        "50.00 %",
    ]
    scores = Scores([1.0, 3.0], np.r_[np.zeros(99_999), 2.0])
    assert re.search(r"Pfa 1e-5 +1 +0.0000 %\* +1e-5\*", repr(fastpsr.evaluate(scores, at_fa=1e-5)))
    text = repr(fastpsr.table({"a": scores}, thresholds=1, metrics="p_fa"))
    assert "Pfa at threshold 1" in text and "1e-5" in text  # so the column is not in per cent


@pytest.mark.parametrize("seed", range(6))
def test_a_printed_threshold_is_short_and_makes_the_same_decisions(seed):
    rng = np.random.default_rng(seed)
    raw = rng.normal(LABELS * 2.0).astype([np.float32, np.float64][seed % 2]) * (-1) ** seed
    model = AffineModel([1.7], -1.3, reverse=bool(seed % 2))
    result = fastpsr.evaluate(Scores.from_labels(raw, LABELS), model, at_fa=0.01, at_miss=0.2)
    rows = re.findall(r"(?m)^P\w+ \d+ % +(\S+) +(\S+)", repr(result))
    for at, (llr, score) in zip(result.fixed_points, rows, strict=True):
        accepted = model.apply(raw) >= at.threshold
        assert (accepted == (model.apply(raw) >= float(llr))).all()
        assert (accepted == ((-1) ** seed * (raw.astype(float) - float(score)) >= 0)).all()
        assert max(len(llr), len(score)) <= 11


def test_apcer_is_that_of_the_worst_attack():
    result = fastpsr.evaluate(SCORES, against="attack", at_miss=0.1, thresholds=0.5)
    for at in result.fixed_points:
        worst, bpcer = (
            np.mean(SPOOFED[ATTACKS == "B"] >= at.threshold),
            np.mean(SPOOFED[LABELS] < at.threshold),
        )
        assert (at.worst_attack, at.apcer, at.acer) == (
            "B",
            pytest.approx(worst),
            pytest.approx((worst + bpcer) / 2),
        )
        assert re.search(f"{100 * worst:.4f} % +{100 * bpcer:.4f} %.* B", repr(result))
    assert "APCER (%) at Pmiss 10 %" in repr(
        fastpsr.table({"a": SCORES}, against="attack", at_miss=0.1)
    )
    (rare,) = fastpsr.evaluate(SCORES, against="attack", at_miss=0.99).fixed_points
    assert (rare.apcer_few_errors, result.fixed_points[0].apcer_few_errors) == (True, False)
    assert fastpsr.evaluate(SCORES, by="codec", at_miss=0.1).fixed_points[0].apcer is None


def test_failures_are_counted_by_class_and_can_be_rejections(cli):
    scores = LLRS.copy()
    scores[np.flatnonzero(LABELS)[:30]] = scores[np.flatnonzero(~LABELS)[:7]] = np.nan
    failing = Scores.from_labels(scores, LABELS, conditions={"codec": CODECS})
    dropped, rejected = (
        fastpsr.evaluate(failing, thresholds=0, by="codec", drop_invalid=way)
        for way in (True, "reject")
    )
    for result in (dropped, rejected):
        assert (result.failed_tar, result.failed_non) == (30, 7)
        assert sum(group.result.failed_tar for group in result.groups.values()) == 30
        assert [note.kind for note in result.warnings].count(result.warnings[0].kind) == 1
        assert "30 targets and 7 non-targets" in result.warnings[0]
        assert not result.looks_uncalibrated
    assert (dropped.n_dropped, rejected.n_dropped, rejected.n_tar) == (37, 0, LABELS.sum())
    (at,) = rejected.fixed_points
    assert at.p_miss == pytest.approx(np.mean(~(scores[LABELS] >= 0)))
    assert at.p_fa == pytest.approx(np.mean(scores[~LABELS] >= 0))
    assert math.isinf(rejected.cllr)
    (beyond,) = fastpsr.evaluate(failing, at_miss=0.01, drop_invalid="reject").fixed_points
    assert (beyond.lowest_rate, beyond.misses) == (pytest.approx(30 / LABELS.sum()), None)
    curves = fastpsr.curves(failing, drop_invalid="reject")
    assert (curves.warnings[0].kind, curves._raw) == ("rejected", "")
    model = fastpsr.fit(failing, drop_invalid=True)
    assert fastpsr.evaluate(failing, model, drop_invalid="reject").on_training_trials
    with pytest.raises(InputError, match="no bounded LR"):
        fastpsr.evaluate(failing, elub=True, drop_invalid="reject")
    np.savetxt("s.csv", np.c_[scores, LABELS], "%.17g", ",", header="score,label", comments="")
    found = cli("evaluate", "s.csv", "--reject-invalid", "--threshold", 0, "--json").json
    assert found["fixed_points"][0]["misses"] == at.misses
    assert "not both" in cli("evaluate", "s.csv", "--reject-invalid", "--drop-invalid").err


@pytest.mark.parametrize(
    "options", [{}, {"rule": "pav"}, {"by": "codec"}, {"rule": "brier", "elub": True}]
)
def test_the_training_trials_are_recognised_in_any_order(options):
    model = fastpsr.fit(SCORES, **options)
    order = np.random.default_rng(0).permutation(3000)
    shuffled = Scores.from_labels(
        SPOOFED[order], LABELS[order], conditions={"codec": CODECS[order]}
    )
    result = fastpsr.evaluate(shuffled, model)
    assert result.on_training_trials
    assert "on which the calibration was trained" in repr(result).splitlines()[0]
    others = Scores.from_labels(LLRS, LABELS, conditions={"codec": CODECS})  # just as many
    assert not fastpsr.evaluate(others, model).on_training_trials


def test_a_report_and_a_sweep_on_the_training_trials_say_so(cli):
    fastpsr.save(SCORES, "s.h5")
    fastpsr.save(Scores.from_labels(LLRS, LABELS), "other.h5")
    cli("fit", "s.h5", "--rule", "pav", "--elub", "-o", "m.json")
    cli("apply", "m.json", "s.h5", "-o", "llrs.h5")
    for words in (["s.h5", "--model", "m.json"], ["llrs.h5"]):
        assert cli("report", *words, "-o", "r.html", "--json").json["on_training_trials"]
        assert "trained on these same trials" in Path("r.html").read_text().partition("Results")[0]
    grid = "--rule", "log", "--tau", 0
    assert "were trained" in cli("sweep", "s.h5", "s.h5", *grid).out.splitlines()[0]
    found = [cli("sweep", "s.h5", test, *grid, "--json").json for test in ("s.h5", "other.h5")]
    assert [each["on_training_trials"] for each in found] == [True, False]


def test_curves_by_group_are_those_of_each_group():
    found = fastpsr.curves(SCORES, against="attack", label="x")
    assert [each.label for each in found] == ["x: attack = =C", "x: attack = A", "x: attack = B"]
    thresholds = found[2].thresholds[:, None]
    assert found[2].p_fa == pytest.approx(np.mean(SPOOFED[ATTACKS == "B"] >= thresholds, axis=1))
    assert found[2].p_miss == pytest.approx(np.mean(SPOOFED[LABELS] < thresholds, axis=1))


@pytest.mark.parametrize("kind", ["det", "roc"])
def test_a_curve_stops_at_the_rate_of_one_error(kind):
    x, y = getattr(plots, kind)(fastpsr.curves(SCORES)).lines[0].get_xydata().T
    assert x.min() == pytest.approx(1 / (~LABELS).sum())
    assert kind == "roc" or y.min() == pytest.approx(1 / LABELS.sum())


def test_the_legend_of_a_det_has_the_tables_sasv_eer():
    scores = fastpsr.load(ROOT / "data/asv.txt", non_target=["nontarget", "spoof"])
    result = fastpsr.evaluate(scores, protocol="asvspoof5-sasv")
    legend = plots.det(fastpsr.curves(scores, protocol="asvspoof5-sasv", label="a")).get_legend()
    assert abs(result.sasv_eer - result.eer_interpolated) > 0.01
    assert legend.get_texts()[1].get_text() == f"SASV-EER {100 * result.sasv_eer:.2f} %"


@pytest.mark.parametrize("way", [True, "reject"])
def test_a_group_whose_targets_all_failed_stops_no_other(way):
    lost = LABELS & (CODECS == "gsm")
    scores = Scores.from_labels(np.where(lost, np.nan, LLRS), LABELS, conditions={"codec": CODECS})
    result = fastpsr.evaluate(scores, by="codec", at_miss=0.9, drop_invalid=way)
    assert sum(group.n_tar for group in result.groups.values()) == result.n_tar
    assert result.groups["mp3"].result.fixed_points[0].p_miss <= 0.9
    if way == "reject":
        assert "for codec = 'gsm', a miss rate of 90 % has no figure" in repr(result)


def test_at_one_threshold_each_rate_is_starred_by_its_own_errors():
    frame = fastpsr.evaluate(Scores([-1, 5], np.repeat([-3, 1], 99)), thresholds=0).to_frame()
    stars = frame[frame.point == "threshold=0"].set_index("metric").few_errors
    assert (stars["p_miss"], stars["p_fa"], stars["hter"]) == (True, False, True)


def test_the_threshold_at_the_eer_keeps_its_decisions_near_1():
    crowded = 1 / (1 + np.exp(-(LLRS / 2 + 14)))
    result = fastpsr.evaluate(Scores.from_labels(crowded, LABELS))
    printed = float(re.search(r"Threshold at the EER +(\S+)", repr(result))[1])
    assert ((crowded >= printed) == (crowded >= result.eer_threshold)).all()


def test_warnings_are_in_the_terms_too(cli):
    fastpsr.save(SCORES, "s.h5")
    said = "a false match rate of 1e-6 has no figure"
    assert said in cli("evaluate", "s.h5", "--at-fa", 1e-6, "--terms", "biometrics").err
    assert said in repr(fastpsr.evaluate(SCORES, at_fa=1e-6, terms="biometrics"))
