"""`apply` in a trial list's order, and as posteriors."""

import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import fastpsr
from fastpsr import AffineModel
from tests.conftest import trials

pytestmark = pytest.mark.usefixtures("files", "small_blocks")

MODEL = AffineModel([2], -1)
SCORES, LABELS = trials(n=300)
SCORES = (SCORES + 1) / 2
LLRS = (2 * SCORES - 1).tolist()
IDS = [(f"{i % 7:03}", f"seg{i // 2}", "ab"[i % 2]) for i in range(300)]
ORDER = np.random.default_rng(0).permutation(300).tolist()


def write(path, lines):
    Path(path).write_text("".join(f"{line}\n" for line in lines))


def lines_of(path):
    return Path(path).read_text().splitlines()


@pytest.fixture
def files(here):
    MODEL.save("m")
    rows = list(zip(IDS, SCORES, LABELS, strict=True))
    write("kaldi", [f"{m} {t} {s}" for (m, t, _), s, _ in rows])
    write("sided", [f"{m} {t} {side} {s}" for (m, t, side), s, _ in rows])
    labelled = [f"{m},{t},{s},{int(label)}" for (m, t, _), s, label in rows]
    write("table.csv", ["enrol,test,score,label", *labelled])
    write("list", [" ".join(IDS[i][:2]) for i in ORDER])
    write("list.tsv", ["modelid\tsegmentid", *("\t".join(IDS[i][:2]) for i in ORDER)])
    write("sides.tsv", ["modelid\tsegmentid\tside", *("\t".join(IDS[i]) for i in ORDER)])
    write("swapped.tsv", ["segmentid\tmodelid", *("\t".join(IDS[i][1::-1]) for i in ORDER)])


@pytest.mark.parametrize(
    ("words", "ids"),
    [
        ("kaldi --key list", 2),
        ("kaldi --key list.tsv", 2),
        ("kaldi --key swapped.tsv", 2),
        ("table.csv --key list.tsv", 2),
        ("sided --key sides.tsv", 3),
        ("kaldi --key sides.tsv --key-ids modelid,segmentid", 3),
    ],
)
def test_a_submission_has_the_lists_order_and_nists_header(words, ids, cli):
    done = cli("apply", "m", *words.split(), "--format", "nist", "-o", "out", "--json").json
    assert (done["format"], done["order"], done["n_trials"]) == ("nist", "key", 300)
    header, *rows = (line.split("\t") for line in lines_of("out"))
    assert header == [*["modelid", "segmentid", "side"][:ids], "LLR"]
    assert [(*row[:-1], float(row[-1])) for row in rows] == [
        (*IDS[i][:ids], LLRS[i]) for i in ORDER
    ]


@pytest.mark.parametrize("count", [2, 100])
@pytest.mark.parametrize("header", [[], ["enrol test"]])
def test_no_line_of_a_list_of_bare_ids_is_taken_for_a_title(count, header):
    pairs = [f"id{i}/a.wav id{i + 1}/b.wav" for i in range(count)]
    write("scores", [f"{i}.5 {pair}" for i, pair in enumerate(pairs)][::-1])
    write("pairs", [*header, *pairs])
    fastpsr.apply(MODEL, "scores", key="pairs", order="key", output="out")
    rows = [line.split(" ", 1) for line in lines_of("out")]
    assert [(float(llr), pair) for llr, pair in rows] == [(2 * i, p) for i, p in enumerate(pairs)]


def test_a_matrix_is_written_in_the_lists_order():
    write("matrix.csv", [",x,z", "a,0.5,1.5", "b,2.5,3.5"])
    fastpsr.apply(MODEL, "matrix.csv", matrix=True, output="matrix.h5", format="bosaris")
    write("few", ["b z", "a x", "b x"])
    with pytest.warns(fastpsr.FastpsrWarning) as said:
        fastpsr.apply(AffineModel([1], 0), "matrix.h5", key="few", output="out", format="nist")
    assert any("left out 1 score" in str(each.message) for each in said)
    rows = [line.split("\t") for line in lines_of("out")[1:]]
    assert [(m, t, float(llr)) for m, t, llr in rows] == [
        ("b", "z", 6),
        ("a", "x", 0),
        ("b", "x", 4),
    ]


def test_the_lists_order_in_other_formats():
    expected = [(*IDS[i][:2], LLRS[i]) for i in ORDER]
    for scores, output, format, header in (
        ("kaldi", "out.txt", "same", []),
        ("kaldi", "out.csv", "text", ["enrol,test,llr"]),
        ("table.csv", "out.csv", "text", ["enrol,test,llr"]),
    ):
        done = fastpsr.apply(MODEL, scores, key="list", order="key", output=output)
        lines = lines_of(output)
        assert (done["format"], lines[: len(header)]) == (format, header)
        rows = [line.split("," if header else " ") for line in lines[len(header) :]]
        assert [(m, t, float(llr)) for m, t, llr in rows] == expected
    fastpsr.apply(MODEL, "kaldi", key="list.tsv", order="key", output="out.parquet")
    assert list(zip(*pq.read_table("out.parquet").to_pydict().values(), strict=True)) == expected


@pytest.mark.parametrize("output", ["out.csv", "out.parquet", "out.h5"])
def test_a_keys_labels_are_kept_and_its_old_scores_are_not(output):
    write("backwards", lines_of("kaldi")[::-1])
    fastpsr.apply(MODEL, "backwards", key="table.csv", order="key", output=output)
    llrs, labels = fastpsr.load(output).arrays()
    assert (llrs.tolist(), labels.tolist()) == (LLRS, LABELS.tolist())


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("kaldi --format nist", "--key"),
        ("kaldi --order key", "--key"),
        ("kaldi --key list --order list", "scores or key"),
        ("kaldi --key list --format nist --order scores", "Leave out --order"),
        ("kaldi --key list --format nist --log10", "natural-log"),
        ("kaldi --key list --format nist --posterior 0.5", "natural-log"),
        ("kaldi --key list --format nist --allow-missing", "every trial"),
        ("kaldi --key longer --format nist", "1 trial of longer with no score"),
        ("kaldi --key twice --format nist", "more than once"),
        ("one --key ones --format nist", "a model, a segment"),
        ("kaldi --key list --order key --format bosaris", "not for the bosaris"),
        ("table.csv --key list --order key --format same", "cannot keep its layout"),
        ("kaldi --posterior 1", "between 0 and 1"),
        ("kaldi --posterior 0", "between 0 and 1"),
        ("kaldi --posterior 0.1 --log10", "not both"),
    ],
)
def test_what_cannot_be_written_is_refused(words, named, cli):
    write("longer", [*lines_of("list"), "000 new"])
    write("twice", [*lines_of("list"), lines_of("list")[0]])
    write("one", ["x 0.5", "y 1.5"])
    write("ones", ["y target", "x nontarget"])
    outcome = cli("apply", "m", *words.split(), "-o", "out")
    assert (outcome.code, named in outcome.err) == (2, True), outcome.err
    assert not Path("out").exists()


@pytest.mark.parametrize("words", ["--format nist", "--order key --posterior 0.2 --format text"])
@pytest.mark.sampled
def test_standard_output_gets_the_bytes_of_the_file(words, cli):
    line = "apply", "m", "kaldi", "--key", "list.tsv", *words.split(), "-o"
    assert cli(*line, "out").code == 0
    piped = subprocess.run([sys.executable, "-m", "fastpsr", *line, "-"], capture_output=True)
    assert piped.stdout == Path("out").read_bytes()
    assert b"Wrote 300" in piped.stderr


def test_posteriors_follow_bayes_rule(cli):
    expected = [0.01 * math.exp(x) / (0.01 * math.exp(x) + 0.99) for x in LLRS]
    assert "posteriors" in cli("apply", "m", "table.csv", "--posterior", 0.01, "-o", "p.csv").out
    header, *rows = lines_of("p.csv")
    assert header == "enrol,test,probability_at_prior_0.01,label"
    assert [float(row.split(",")[2]) for row in rows] == pytest.approx(expected, rel=1e-13)
    assert MODEL.apply(SCORES, posterior=0.01) == pytest.approx(expected, rel=1e-13)


@pytest.mark.parametrize("output", ["p.csv", "p.parquet", "p.h5"])
def test_posteriors_are_never_misread(output, cli):
    cllr = cli("evaluate", "table.csv", "--model", "m", "--json").json["cllr"]
    declared = "--score-type", "probability"
    fastpsr.apply(MODEL, "table.csv", posterior=0.5, output=output)
    assert "--score-type probability" in cli("evaluate", output).err
    assert cli("evaluate", output, *declared, "--json").json["cllr"] == pytest.approx(cllr, 1e-9)
    assert cli("fit", output, *declared, "-o", "even").code == 0

    fastpsr.apply(MODEL, "table.csv", posterior=1e-5, output=output)
    assert cli("import", output, "-o", "again.h5").code == 0
    for path in (output, "again.h5"):
        for words in ((), declared, ("--model", "even")):
            outcome = cli("evaluate", path, *words)
            assert (outcome.code, "at prior 1e-05" in outcome.err) == (2, True), outcome.err


def test_shards_at_two_priors_disagree(cli):
    for number, prior in enumerate((0.5, 0.1)):
        fastpsr.apply(MODEL, "table.csv", posterior=prior, output=f"part{number}.h5")
    said = cli("evaluate", "part?.h5").err
    assert "disagree" in said and "at prior 0.5" in said and "at prior 0.1" in said
    assert "at prior 0.1" in cli("evaluate", "part?.h5", "--score-type", "probability").err


def test_a_file_with_no_header_cannot_keep_the_prior(cli):
    said = cli("apply", "m", "kaldi", "--posterior", 0.1, "-o", "out").err
    assert "warning: out has no place to say that it holds posteriors at prior 0.1" in said
    said = cli("apply", "m", "kaldi", "--posterior", 0.5, "-o", "out").err
    assert "Read it with --score-type probability" in said


def test_posteriors_that_round_to_certainty_are_counted():
    with pytest.warns(fastpsr.FastpsrWarning, match="2 posteriors rounded"):
        found = AffineModel([1], 0).apply([-800, -700, 40, np.inf], posterior=0.5)
    assert found.tolist() == pytest.approx([0, math.exp(-700), 1, 1], rel=1e-12, abs=0)
