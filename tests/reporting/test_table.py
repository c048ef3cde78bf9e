"""`table`: its rows against `evaluate` and `compare`, its command line, and its formats."""

import csv
import io
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import fastpsr
from fastpsr import AffineModel, FastpsrWarning, InputError, Scores
from tests import oracle
from tests.conftest import speaker_trials, uncalibrated

pytestmark = [pytest.mark.usefixtures("here"), pytest.mark.filterwarnings("ignore:some DCFs")]

LLRS, LABELS, SPEAKERS = speaker_trials(speakers=30, n=1500, systems=3)
A, B, C = LLRS.T
SEX = np.where(SPEAKERS[0] % 2, "f", "m")
ODD = ["a_b & 5%", "=1+1", "a|b", "<b>", "~^\\{}", "[x] $#", "*y* --z"]


def scores_of(llrs, labels=LABELS, speakers=SPEAKERS):
    return Scores.from_labels(llrs, labels, speakers=speakers, conditions={"sex": SEX})


def write(path, rows=slice(None), **columns):
    ids = {"enrol": [f"s{each}" for each in SPEAKERS[0]]}
    ids["test"] = [f"s{each}/{i}" for i, each in enumerate(SPEAKERS[1])]
    lines = [",".join(map(str, row)) for row in zip(*(ids | columns).values(), strict=True)]
    Path(path).write_text("\n".join([",".join(ids | columns), *lines[rows]]) + "\n")


@pytest.fixture
def files():
    write("a", score=A), write("b", slice(None, None, -1), score=B), write("c", score=C)
    write("key", label=LABELS * 1, sex=SEX, w=1 + SPEAKERS[1] % 3)


@pytest.fixture
def run(cli, files):
    def run(line):
        return cli(*line.split())

    return run


def by_system(outcome, key="cllr"):
    return {row["system"]: row[key] for row in outcome.json["rows"]}


def eer(llrs, rows=slice(None)):
    return pytest.approx(oracle.Ranking(llrs[rows], LABELS[rows]).metrics()["eer"], rel=1e-12)


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--by sex --at-fa 0.05 --threshold 1 --prior 0.2 --elub",
        "--against sex --weight w --protocol voxsrc",
        "--meta speakers.csv --speaker-pattern ^[^/]+ --where enrol_age=old --equalize sex",
    ],
)
@pytest.mark.sampled
def test_a_row_is_what_evaluate_gives(run, options):
    ages = "".join(f"s{i},{'old' if i % 3 else 'young'}\n" for i in range(30))
    Path("speakers.csv").write_text("speaker,age\n" + ages)
    rows = run(f"table a b --key key --json {options}").json["rows"]
    for name, row in zip("ab", rows, strict=True):
        alone = run(f"evaluate {name} --key key --json {options}").json
        assert row == {"system": name, "set": None, "paired": None} | alone
    for words in ("", "--format csv", "--format markdown", "--format latex"):
        assert run(f"table a b --key key {options} {words}").code == 0


def test_models_and_fusions_find_their_systems(run):
    for line in ("a -o ma", "b -o mb", "a b -o ab", "a --rule brier -o ma2"):
        run(f"fit --key key {line}")
    cllr = {
        name: run(f"evaluate {words} --key key --json").json["cllr"]
        for name, words in {
            **{name: name for name in "abc"},
            **{"ma": "a --model ma", "mb": "b --model mb", "ma2": "a --model ma2"},
            "ab": "a b --model ab",
        }.items()
    }
    for words, expected in {
        "a b --model ab": {"a": "a", "b": "b", "ab": "ab"},
        "c b a --model ab --model mb": {"c": "c", "b": "mb", "a": "a", "ab": "ab"},
        "a b --model ma --model ab --model mb": {"a": "ma", "b": "mb", "ab": "ab"},
        "a --model ma --model ma2": {"ma": "ma", "ma2": "ma2"},
        "a --model ma --model ma2 --name x --name y": {"x": "ma", "y": "ma2"},
        "a b --model ab --name x --name y": {"x": "a", "y": "b", "ab": "ab"},
        "a b --model ab --name x --name y --name z": {"x": "a", "y": "b", "z": "ab"},
    }.items():
        found = by_system(run(f"table {words} --key key --json"))
        assert [*found.items()] == [(name, cllr[row]) for name, row in expected.items()], words
    assert "same order" in run("table a b --key key --model mb --model ma").err
    assert (
        "trained on 'a' would be given 'b'" in run("table a b --key key --model ma --model ma2").err
    )
    assert "cannot tell which" in run("table b c --key key --model ma").err
    assert "one for each system" in run("table a b --key key --name x").err
    assert "two rows are called 'x'" in run("table a b --key key --name x --name x").err


def test_the_names_that_models_know_name_the_systems(run):
    write("b", score=10 * B + 3)
    run("fit a --key key --name cosine -o cos"), run("fit b --key key --name plda -o plda")
    cosine = run("evaluate a --key key --model cos --json").json["cllr"]
    plda = run("evaluate b --key key --model plda --json").json["cllr"]
    words = "a b --key key --name cosine --name plda --model plda --model cos"
    assert by_system(run(f"table {words} --json")) == {"cosine": cosine, "plda": plda}
    found = run(f"compare {words} --bootstrap 20 --json").json
    assert (found["first"]["cllr"], found["second"]["cllr"]) == (plda, cosine)
    assert "plda (first) and cosine (second)" in run(f"compare {words} --bootstrap 20").out
    write("both", cosine=A, plda=10 * B + 3)
    words = words.replace("a b", "both --score cosine,plda")
    assert "plda (first) and cosine (second)" in run(f"compare {words} --bootstrap 20").out


def test_each_system_keeps_its_unit_and_direction(run):
    write("minus_a", score=-A), write("minus_b", score=-B), write("tens", score=C / np.log(10))
    run("import minus_b --key key --reverse -o b.h5")
    run("import tens --key key --score-type log10 -o c.h5")
    run("import a --key key -o a.h5")
    expected = list(by_system(run("table a b c --key key --json")).values())
    assert [*by_system(run("table a.h5 b.h5 c.h5 --json")).values()] == pytest.approx(expected)
    run("fit minus_a minus_b --key key --reverse -o fusion")
    found = by_system(run("table minus_a minus_b --key key --model fusion --json"))
    assert [found["minus_a"], found["minus_b"]] == expected[:2]


def test_test_sets(run):
    parts = {"dev": slice(700), "eval": slice(700, None)}
    for name, rows in parts.items():
        write(f"{name}.key", rows, label=LABELS * 1)
        write(f"a.{name}", rows, score=A), write(f"b.{name}", rows, score=B)
    expected = [(name, eer(llrs, rows)) for name, rows in parts.items() for llrs in (A, B)]
    for words in (
        "a b --key dev.key --key eval.key --set dev,eval",
        "a.{set} b.{set} --key {set}.key --set dev --set eval",
    ):
        outcome = run(f"table {words} --json")
        assert [(row["set"], row["eer"]) for row in outcome.json["rows"]] == expected
        assert len(by_system(outcome)) == 2
        assert "warning" not in outcome.err
    latex = run("table a b --key dev.key --key eval.key --metrics eer,cllr --format latex").out
    assert r"\multicolumn{2}{c}{dev.key} & \multicolumn{2}{c}{eval.key}" in latex


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("a --key key --metrics eer,EER2", "'EER2', for which these options"),
        ("a --key key --metrics p_miss", "--at-fa"),
        ("a --key key --baseline a", "Add --bootstrap"),
        ("a --key key --baseline z --bootstrap 20", "none of the systems, 'a'"),
        ("a --key key --set x,y", "Give a --key for each"),
        ("a --key key --key key", "its own name"),
        ("a{set} --key key", "Add --set"),
        ("- --key key --key c", "a pipe"),
        ("a --key key -o t.docx", "does not tell a format"),
        ("a --key key --format html", "csv, markdown, latex or xlsx"),
        ("a --key key --format csv --json", "both print"),
        ("a --key c --key key --format csv -o key", "would replace the input"),
        ("a --key key --digits 99", "at most 12"),
    ],
)
def test_bad_options(run, words, message):
    outcome = run(f"table {words}")
    assert outcome.code == 2
    assert message in outcome.err


@pytest.mark.parametrize(
    "systems", [{}, [1], {"a": A}, {"a": {}}, {1: scores_of(A)}, {"a": (scores_of(A), "m")}]
)
def test_bad_mappings(systems):
    with pytest.raises(InputError):
        fastpsr.table(systems)


@pytest.mark.filterwarnings("ignore::fastpsr.FastpsrWarning")
def test_paired_intervals_are_those_of_compare():
    options = {"bootstrap": 40, "seed": 3, "at_fa": 0.1, "priors": [0.3]}
    systems = {"a": scores_of(A), "b": scores_of(B)}
    result = fastpsr.table(systems, baseline="b", by="sex", **options)
    row, base = result.rows
    both = scores_of(np.c_[B, A])
    for found, trials in ((row.paired, both), (row.paired_groups["f"], both.where(sex="f"))):
        expected = fastpsr.compare(trials, **options)
        assert found.intervals == expected.intervals
        assert found.differences == expected.differences
        assert found.fixed_points == expected.fixed_points
        assert found.second.intervals == expected.second.intervals
    assert base.paired is None
    record = result.to_frame().set_index(["system", "group"]).loc["a", "f"]
    ends = record["p_miss@p_fa=0.1_diff_low"], record["p_miss@p_fa=0.1_diff_high"]
    assert ends == expected.fixed_points[0].intervals["p_miss"]
    assert result.to_dict()["rows"][0]["paired"]["intervals"]["eer"] == [
        *row.paired.intervals["eer"]
    ]


@pytest.mark.parametrize(
    ("other", "what"),
    [
        (scores_of(B, LABELS[::-1]), "their labels"),
        (scores_of(B, speakers=SPEAKERS[::-1]), "enrol_speaker"),
        (scores_of(B, speakers=None), "whether they have speakers"),
        (scores_of(B).where(sex="f"), "numbers of trials"),
        (Scores(B[LABELS], B[~LABELS]), "layout"),
    ],
)
def test_rows_that_differ_are_not_paired(other, what):
    with pytest.raises(InputError, match=f"'b': a paired interval .*{what}"):
        fastpsr.table({"a": scores_of(A), "b": other}, bootstrap=20)


def test_rows_that_leave_out_other_trials_are_not_paired():
    one, other = (np.arange(len(A)) != row for row in np.flatnonzero(LABELS)[:2])
    systems = {"a": Scores.from_labels(A, LABELS, one), "b": Scores.from_labels(B, LABELS, other)}
    with pytest.raises(InputError, match="which trials count"):
        fastpsr.table(systems, bootstrap=20)


def test_invalid_scores_leave_every_row_that_is_paired():
    a, b = A.copy(), B.copy()
    a[3] = b[7] = b[8] = np.nan
    systems = {"a": scores_of(a), "b": scores_of(b)}
    with pytest.raises(InputError, match=r"'a': 1 trial .*drop-invalid"):
        fastpsr.table(systems)
    with pytest.warns(FastpsrWarning):
        alone = fastpsr.table(systems, drop_invalid=True)
    with pytest.warns(FastpsrWarning):
        both = fastpsr.table(systems, drop_invalid=True, bootstrap=20)
    assert [row.result.n_dropped for row in alone.rows + both.rows] == [1, 2, 3, 3]
    assert "not of the same trials" in alone.warnings[-1]
    assert [row.result.eer for row in both.rows] == [eer(x, ~np.isnan(a + b)) for x in (a, b)]


def test_a_warning_names_its_row_unless_all_share_it():
    with pytest.warns(FastpsrWarning) as caught:
        fastpsr.table(
            {"a": scores_of(A, speakers=None), "b": scores_of(-B, speakers=None)}, bootstrap=100
        )
    said = [str(each.message) for each in caught]
    assert [note[:12] for note in said if "name no" in note] == ["the data nam"]
    assert [note[:8] for note in said if "score lower" in note] == ["for 'b',"]


@pytest.mark.filterwarnings("ignore::fastpsr.FastpsrWarning")
def test_one_system_is_compared_with_a_fusion(run):
    both, fusion = scores_of(np.c_[A, B]), AffineModel([0.5, 0.5], 0.0)
    found = fastpsr.compare(both, (1, fusion), bootstrap=20)
    assert (found.first.eer, found.second.eer) == (eer(B), eer(A + B))
    with pytest.raises(InputError, match="--baseline"):
        fastpsr.compare(both, (None, fusion))
    run("fit a b --key key -o ab"), run("fit b --key key -o mb")
    rows = by_system(run("table a b --key key --model ab --model mb --json"))
    raw = run("evaluate b --key key --json").json["cllr"]
    for words, first in {
        "--baseline b": raw,
        "--baseline 2 --model mb": rows["b"],
        "--model mb": rows["b"],
    }.items():
        found = run(f"compare a b --key key {words} --model ab --bootstrap 20 --json").json
        assert (found["first"]["cllr"], found["second"]["cllr"]) == (first, rows["ab"])
    assert "Give one of 'a', 'b'" in run("compare a b --key key --baseline c --model ab").err


@uncalibrated
@pytest.mark.filterwarnings("ignore:.*poorly calibrated")
def test_the_best_is_bold_but_no_cost_of_raw_scores():
    # The raw scores have the best Cllr, and all three tie on the EER.
    systems = {"raw": scores_of(A / 20)}
    systems |= {name: (scores_of(A), AffineModel([0.01], 0.0)) for name in "xy"}
    systems["noisy"] = scores_of(A + 3 * (B - C)), AffineModel([0.001], 0.0)
    result = fastpsr.table(systems, metrics="eer,cllr,auc")
    assert result.rows[0].result.cllr < result.rows[1].result.cllr
    expected = [[True, False, True], [True] * 3, [True] * 3, [False] * 3]
    lines = result.to_markdown().splitlines()[2:6]
    assert [["**" in cell for cell in line.split("|")[2:-1]] for line in lines] == expected
    lines = result.to_latex().split("\\midrule\n")[1].splitlines()[:4]
    assert [["textbf" in cell for cell in line.split("&")[1:]] for line in lines] == expected


def test_a_system_may_lack_a_test_set():
    systems = {"a": {"dev": scores_of(A), "eval": scores_of(B)}, "c": {"eval": scores_of(C)}}
    last = fastpsr.table(systems, metrics="eer").to_markdown().splitlines()[3]
    assert last.replace(" ", "").startswith("|c|-|")
    with pytest.raises(InputError, match="the baseline 'c' on 'dev' has no scores"):
        fastpsr.table(systems, baseline="c", bootstrap=20)


def odd_table(**options):
    sets = {"dev & 1": scores_of(A), "#2": scores_of(B / 20)}
    return fastpsr.table(dict.fromkeys(ODD, sets), metrics="eer,cllr,min_c_primary", **options)


@uncalibrated
def test_names_stay_text():
    from markdown_it import MarkdownIt

    result = odd_table()
    rows = list(csv.DictReader(io.StringIO(result.to_csv())))
    assert [row["system"] for row in rows[:7]] == [ODD[0], "'=1+1", *ODD[2:]]
    assert float(rows[0]["cllr"]) == result.rows[0].result.cllr
    assert result.to_frame()["system"].tolist() == ODD * 2
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(result.to_markdown())
    firsts = [tokens[i + 2].children for i, token in enumerate(tokens) if token.type == "tr_open"]
    assert [[(t.type, t.content) for t in cell] for cell in firsts[1:]] == [
        [("text", name)] for name in ODD
    ]
    latex = result.to_latex()
    assert [line.split(" & ")[0] for line in latex.split("\\midrule\n")[1].splitlines()[:7]] == [
        r"a\_b \& 5\%",
        "=1+1",
        r"a\textbar{}b",
        r"\textless{}b\textgreater{}",
        r"\textasciitilde{}\textasciicircum{}\textbackslash{}\{\}",
        r"{[}x{]} \$\#",
        "{*}y{*} -{}-z",
    ]
    assert r"{dev \& 1} & \multicolumn{3}{c}{\#2}" in latex


def test_a_sets_name_starts_no_heading_or_list():
    from markdown_it import MarkdownIt

    for name in ("# a", "1. a", "- a", "    a"):
        result = fastpsr.table({"a": {name: scores_of(A), "b": scores_of(A).where(sex="f")}})
        html = MarkdownIt().enable("table").render(result.to_markdown())
        assert f"<p>{name.strip()}: {LABELS.sum()} targets" in html


def test_the_ending_chooses_the_format(run):
    for name, kind in {"t.csv": "csv", "t.md": "markdown", "t.TEX": "latex"}.items():
        assert "Wrote" in run(f"table a b --key key -o {name}").out
        assert Path(name).read_text() == run(f"table a b --key key --format {kind}").out


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
@pytest.mark.filterwarnings("ignore::fastpsr.FastpsrWarning")
def test_the_latex_compiles():
    Path("table.tex").write_text(odd_table(bootstrap=20).to_latex())
    Path("paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\pdfpagewidth=40cm"
        r"\begin{document}\input{table}\end{document}"
    )
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout
    if shutil.which("pdftotext"):
        text = subprocess.check_output(["pdftotext", "paper.pdf", "-"], text=True)
        for name in ("b & 5%", "=1+1", "a|b", "<b>", "\\{}", "[x] $#", "*y* --z", "dev & 1"):
            assert name in text


def test_spoofing_systems_on_real_scores(shared, cli):
    folder = shared / "real/asvspoof2019"
    files = [folder / f"{name}_eval.txt.gz" for name in ("air_softmax", "rawgat_mul")]
    options = "--protocol", "asvspoof2019", "--asv", folder / "asv_eval.txt.gz"
    options += "--against", "attack", "--metrics", "min_t_dcf"
    out = cli("table", *files, *options, "--format", "markdown").out
    assert re.match(r"\| min t-DCF \(2019 form\) +\| +A07 ", out)
    assert re.search(r"rawgat.*\*\*0\.0335\*\* \|$", out, re.MULTILINE)
