"""Headers and delimiters: how they are found, and the options that settle them."""

from pathlib import Path

import pytest

import fastpsr
from fastpsr import FastpsrWarning, InputError, load
from tests.conftest import uncalibrated
from tests.samples import ROWS, check, text, write

pytestmark = pytest.mark.usefixtures("here", "small_blocks")


@uncalibrated
def test_a_header_with_digits_and_no_familiar_name(cli):
    Path("s").write_text("item1,item2,hypothesis,ccf\na,a,1,0.9\nb,b,1,0.4\na,b,0,0.5\nb,c,0,0.1\n")
    outcome = cli("evaluate", "s", "--label", "hypothesis", "--score", "ccf", "--json")
    assert outcome.json["eer"] == pytest.approx(0.25)
    assert "taken as a header" not in outcome.err


@pytest.mark.parametrize("header", ["item1,item2,ccf,h", "id1,id2,sys1,same", "x1,x2,ss,h1"])
def test_a_line_with_no_number_above_rows_that_have_one(header):
    with pytest.warns(FastpsrWarning, match="line 1 of s was taken as a header"):
        check(write("s", header + "\n{e},{t},{s},{word}"))
    check("s", header=True)


def test_a_key_of_words_below_names_with_digits():
    key = write("k", "item1,item2,h\n{e},{t},{word}", shuffled=True)
    check(write("s", "{e} {t} {s}"), key=key, label="h", key_ids="item1,item2")


@pytest.mark.parametrize("row", ["LA_E_99999 oops", "x 0.5x", "x NA"])
def test_a_faulty_first_row_is_no_header(row):
    with pytest.raises(InputError, match="line 1 of s"):
        fastpsr.evaluate(load(write("s", row + "\n{u} {s}"), key=write("k", "1\n{bit}")))


@pytest.mark.parametrize(
    ("template", "options"),
    [
        ("spk1,seg001,2024,label\n{e},{t},{s},{bit}", {"score": "2024"}),
        ("Results\n2024,label\n{s},{bit}", {}),
        ("0,1,2\n{u},{s},{bit}", {}),
        ("# cosine verdict\n{s} {bit}", {"label": "verdict"}),
    ],
)
def test_header_makes_the_first_line_names(template, options):
    check(write("s", template), header=True, **options)


def test_header_is_named_where_it_is_the_way_out():
    with pytest.raises(InputError, match="--header"):
        load(write("s", "2024,truth\n{s},{bit}"), label="truth")


def test_header_says_when_it_drops_what_looks_like_a_trial():
    with pytest.warns(FastpsrWarning, match="line 1 of s looks like a trial"):
        check(write("s", "0.5,target\n{s},{word}"), header=True, score=1, label=2)


def test_no_header_makes_the_first_line_a_trial():
    assert load(write("s", "0,1\n{s},{bit}"), header=False).n_tar == 1 + sum(r["bit"] for r in ROWS)
    with pytest.raises(InputError, match="'score' at line 1"):
        load(write("s", "score,label\n{s},{bit}"), header=False)


@pytest.mark.parametrize(
    ("scores", "key", "options"),
    [
        ("enrol,test,7\n{e},{t},{s}", "{e} {t} {word}", {"header": True}),
        ("enrol,test,7\n{e},{t},{s}", "{bit} {e} {t}", {"header": True}),
        ("enrol,test,7\n{e},{t},{s}", "0,1,2\n{bit},{e},{t}", {"header": True}),
        ("{e} {t} {s}", "enrol,test,label\n{e},{t},{bit}", {"header": False}),
        ("{e}:{t}:{s}", "{e} {t} {word}", {"delimiter": ":"}),
        ("{e} {t} {s}", "{e},{t},{word}", {"delimiter": "blanks"}),
    ],
)
def test_a_key_may_be_laid_out_unlike_the_scores(scores, key, options):
    Path("meta").write_text("id,room\n" + "".join(f"spk{i},hall\n" for i in range(12)))
    check(write("s", scores), key=write("k", key, shuffled=True), meta="meta", **options)


@pytest.mark.parametrize(
    ("template", "delimiter"),
    [
        ("{u}:{s}:{word}", ":"),
        ("sep=:\n{u}:{s}:{word}", None),
        ("sep=;\n{u};{s};{word}", None),
        ("a {u}\t{s}\t{word}", "tab"),
        ("a {u}\t{s}\t{word}", "\\t"),
        ("{u}; {s} {word}", "blanks"),
    ],
)
def test_a_stated_delimiter(template, delimiter):
    check(write("s", template), delimiter=delimiter)
    fastpsr.apply(fastpsr.AffineModel([0], 0.5), "s", output="out", delimiter=delimiter)
    assert Path("out").read_text() == text(template.replace("{s}", "0.5"))


@pytest.mark.parametrize("delimiter", ["", "::", "x", '"', "\n", "é", 5])
def test_a_delimiter_that_cannot_be(delimiter):
    with pytest.raises(InputError, match="--delimiter must"):
        load(write("s", "{s} {word}"), delimiter=delimiter)


def test_a_stated_delimiter_is_obeyed_in_the_scores():
    with pytest.raises(InputError, match="check --delimiter"):
        load(write("s", "{e} {t} {s} {word}"), delimiter=":")
