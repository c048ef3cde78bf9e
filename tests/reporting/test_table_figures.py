"""What a table prints: each figure in its place, with all that qualifies it."""

import csv
import io
import re
from dataclasses import replace

import numpy as np
import pytest

import fastpsr
from fastpsr import AffineModel, FastpsrWarning, Scores
from fastpsr.display.text import as_text
from tests import oracle
from tests.conftest import ROOT
from tests.reporting.test_table import LABELS, SEX, A, B, C, scores_of

pytestmark = pytest.mark.filterwarnings("ignore::fastpsr.FastpsrWarning")


def cells(result):
    lines = [line for line in result.to_markdown().splitlines() if line.startswith("|")]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines[:1] + lines[2:]]


def records(result):
    return list(csv.DictReader(io.StringIO(result.to_csv())))


def test_a_whole_table_in_each_format():
    systems = {"good": scores_of(A), "raw": scores_of(A + 3 * (B - C) + 50)}
    options = {"by": "sex", "at_fa": 0.01, "bootstrap": 40}
    result = fastpsr.table(systems, metrics="eer,cllr,p_miss", **options)
    good, raw = result.rows
    columns = [["good", "95 % interval", "raw", "95 % interval", "minus good", "paired interval"]]
    for group in ("f", "m", None):
        pair = raw.paired_groups[group] if group else raw.paired
        whole = pair.first, pair.second, pair
        at = [each.fixed_points[0] for each in whole]
        for key, (a, b, gap), scale, places, marks in (
            ("eer", whole, 100, 2, ["", "", "†"]),
            ("cllr", whole, 1, 4, ["", "‡", ""]),
            ("p_miss", at, 100, 2, ["*", "*", ""]),
        ):
            values = getattr(a, key), getattr(b, key), getattr(b, key) - getattr(a, key)
            columns.append([])
            for value, each, mark, sign in zip(values, (a, b, gap), marks, "--+", strict=True):
                low, high = each.intervals[key]
                value, low, high = (f"{scale * x:{sign}.{places}f}" for x in (value, low, high))
                columns[-1] += [value + mark, f"[{low}, {high}]"]
    assert pair.first is good.result
    expected = [list(line) for line in zip(*columns, strict=True)]

    head, *body = cells(result)
    assert head[:4] == ["System", "f: EER, convex hull (%)", "f: Cllr", "f: Pmiss (%) at Pfa 1 %"]
    assert head[-2] == "(pooled): Cllr"
    assert [[re.sub(r"(?<!\\)\*|\\", "", cell) for cell in line] for line in body] == expected
    assert all(cell.startswith("**") for cell in body[0][1:])
    assert "† The paired interval excludes 0. ‡ This takes the scores" in result.to_markdown()

    latex = result.to_latex().split("\\midrule\n")[1].split("\\bottomrule")[0]
    latex = latex.replace(r"\dagger", "†").replace(r"\ddagger", "‡")
    latex = re.sub(r"\\[a-z]+|[\\${}^]", "", latex).splitlines()
    assert [[cell.strip() for cell in line.split("&")] for line in latex if line] == expected

    text = as_text(result._page().grids)
    bands = [
        [re.split(r"  +", x.strip()) for x in band.splitlines()[2:]] for band in text.split("\n\n")
    ]
    lines = [
        [rows[0][0], *(c for row in rows for c in row[1:])] for rows in zip(*bands, strict=True)
    ]
    assert lines == expected

    flags = [(r["looks_uncalibrated"], r["p_miss@p_fa=0.01_few_errors"]) for r in records(result)]
    assert flags == [("False", "True")] * 3 + [("True", "True")] * 3


def test_groups_at_their_own_thresholds_and_at_the_pooled_one():
    result = fastpsr.table({"a": scores_of(A)}, by="sex", at_fa=0.1)
    *groups, pooled = records(result)
    threshold = float(pooled["threshold@p_fa=0.1"])
    assert np.sum(A[~LABELS] >= threshold) == (~LABELS).sum() // 10
    for record in groups:
        tar, non = (A[(record["group"] == SEX) & kind] for kind in (LABELS, ~LABELS))
        own = float(record["threshold@p_fa=0.1"])
        assert own != threshold
        for column, rate in {
            "p_miss@p_fa=0.1": np.mean(tar < own),
            "p_miss@pooled:p_fa=0.1": np.mean(tar < threshold),
            "p_fa@pooled:p_fa=0.1": np.mean(non >= threshold),
        }.items():
            assert float(record[column]) == pytest.approx(rate, rel=1e-12)
    assert "m: Pfa (%) at pooled Pfa 10 %" in cells(result)[0]
    assert "each group has its own threshold" in result.to_markdown()


def test_a_wide_table_fits_the_terminal(cli, here):
    fastpsr.save(scores_of(A), "a.h5")
    out = cli("table", "a.h5", "--by", "sex", "--at-fa", 0.1).out
    assert out.count("Pfa (%) at pooled") == 3
    assert max(map(len, out.splitlines())) <= 120


def test_thresholds_and_a_rules_objective_are_columns():
    system = {"a": (Scores([1, 3, 4], [-2, 2]), AffineModel([2.0], -1.0))}
    result = fastpsr.table(system, at_fa=0, metrics="threshold,raw_threshold,raw_eer_threshold")
    assert cells(result)[1] == ["a", "5", "3", "2"]
    (record,) = records(fastpsr.table({"a": scores_of(A)}, tau=-1))
    assert float(record["objective@log:-1"]) == pytest.approx(oracle.objective(A, LABELS, tau=-1))


def test_the_rate_that_was_reached_is_a_column():
    result = fastpsr.table({"a": Scores([1, 3], [-2, 0, 2])}, at_fa=0.5, metrics="p_miss,p_fa,hter")
    assert cells(result)[1] == ["a", "0.00\\*", "33.33\\*", "16.67\\*"]
    assert r"Pfa (\%)\\reached at\\Pfa 50~\%\end" in result.to_latex()


def test_close_thresholds_keep_their_own_columns():
    thresholds = [0.6511001, 0.6511004]
    result = fastpsr.table({"a": scores_of(A)}, by="sex", thresholds=thresholds, metrics="p_miss")
    assert cells(result)[0][1:3] == [f"f: Pmiss (%) at threshold {t}" for t in thresholds]


def test_a_threshold_on_two_scales_warns_and_a_lone_rate_is_never_the_best():
    systems = {"raw": scores_of(A / 40), "llrs": scores_of(A)}
    with pytest.warns(FastpsrWarning, match="a plain score for 'raw' and an LLR for the rest"):
        result = fastpsr.table(systems, thresholds=0.5, metrics="p_miss,p_fa,hter")
    bold = [["**" in cell for cell in line[1:]] for line in cells(result)[1:]]
    assert bold == [[False, False, False], [False, False, False]]


def test_what_qualifies_the_figures_is_in_markdown_and_csv(tmp_path):
    fastpsr.simulate(tmp_path / "s.h5", 3000, target_fraction=0.3)
    systems = {"made": fastpsr.load(tmp_path / "s.h5"), "real": scores_of(A)}
    result = fastpsr.table(systems, elub=True, protocol="voxsrc")
    for words in (
        r"made: [^.]*\(simulated\)",
        r"real: Clipped \d+ LLRs to the ELUB",
        "Protocol voxsrc",
    ):
        assert re.search(words, repr(result))
    flags = [(r["simulated"], r["clipped"], r["protocol"]) for r in records(result)]
    assert flags == [("True", "True", "voxsrc"), ("False", "True", "voxsrc")]


def test_no_group_vanishes_or_passes_for_the_pooled_trials():
    values = np.resize(["", "(pooled)", "-5"], len(A))
    values = np.where(LABELS & (np.arange(len(A)) < 20), "lone", values)
    scores = Scores.from_labels(A, LABELS, conditions={"g": values})
    result = fastpsr.table({"a": scores}, by="g", metrics="auc")
    head, line = cells(result)
    shown = dict(zip(head, line, strict=True))
    assert set(shown) == {"AUC", "''", "'(pooled)'", "-5", "lone", "(pooled)"}
    assert shown["lone"] == "-"
    assert "lone: no non-targets" in result.to_markdown()
    found = {(r["group"], r["pooled"]): r["status"] for r in records(result)}
    assert found == {
        **{(value, "False"): "ok" for value in ("", "(pooled)", "-5")},
        ("lone", "False"): "no non-targets",
        ("(pooled)", "True"): "ok",
    }


def test_a_t_dcf_names_its_form_and_may_be_missing():
    options = {"protocol": "asvspoof2019", "asv": ROOT / "data/asv.txt", "against": "attack"}
    system = {"a": fastpsr.load(ROOT / "data/cm_a.txt")}
    for metrics in ("min_t_dcf", None):
        result = fastpsr.table(system, metrics=metrics, **options)
        groups = result.rows[0].result.groups
        groups["A01"] = replace(groups["A01"], result=replace(groups["A01"].result, min_t_dcf=None))
        values = [record["min_t_dcf@2019"] for record in records(result)]
        assert values[:2] == ["", repr(groups["A02"].result.min_t_dcf)]
        missing = [head for head, cell in zip(*cells(result), strict=True) if cell == "-"]
        assert missing == ["A01" if metrics else "A01: min t-DCF (2019 form)"]


def test_the_sasv_eers_are_said_to_be_unweighted():
    scores = fastpsr.load(ROOT / "data/asv.txt", non_target=["nontarget", "spoof"])
    text = fastpsr.table({"a": scores}, protocol="asvspoof5-sasv", at_fa=0.1).to_markdown()
    assert "weights apply to every figure but the SASV-EER, SV-EER and SPF-EER" in text
