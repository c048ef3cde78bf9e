"""Cells of several lines, against Python's csv module."""

import csv
import io
from pathlib import Path

import numpy as np
import pytest

import fastpsr
from fastpsr import InputError, load
from tests.samples import ROWS, check, text

pytestmark = pytest.mark.usefixtures("here", "small_blocks")

NOTES = ["plain", "two\nlines", 'a "b"\n\n# c, d', "\nfirst", "last\n", "", "x\n" * 30, '"\n"']


def table(seed, delimiter, newline, score=None, sex="fm"):
    notes = np.random.default_rng(seed).choice(NOTES, (len(ROWS), 2)).tolist()
    rows = [
        [a, score or row["s"], row["word"], row["sex"], b]
        for row, (a, b) in zip(ROWS, notes, strict=True)
        if row["sex"] in sex
    ]
    stream = io.StringIO()
    writer = csv.writer(stream, delimiter=delimiter, lineterminator=newline)
    writer.writerows([["a\nremark", "score", "label", "sex", "note"], *rows])
    return stream.getvalue().encode()


@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize(("delimiter", "newline"), [(",", "\r\n"), (";", "\n"), ("\t", "\n")])
def test_they_are_read_and_written_back(seed, delimiter, newline):
    Path("s").write_bytes(table(seed, delimiter, newline))
    with Path("s").open(newline="") as stream:
        notes = [row["note"] for row in csv.DictReader(stream, delimiter=delimiter)]
    assert len(check("s").where(note="two\nlines").arrays()[0]) == notes.count("two\nlines")
    model = fastpsr.AffineModel([0], 0.5)
    fastpsr.apply(model, "s", output="out")
    assert Path("out").read_bytes() == table(seed, delimiter, newline, "0.5")
    fastpsr.apply(model, "s", output="out", where={"sex": "f"})
    assert Path("out").read_bytes() == table(seed, delimiter, newline, "0.5", "f")


def test_a_fusion_adds_its_column_after_the_last_line():
    Path("s").write_text('a,b,"the\nnote"\n1.5,2.5,"x\ny"\n0.5,1.5,z\n')
    fastpsr.apply(fastpsr.AffineModel([1, 1], 0.5), "s", output="out", score="a,b")
    assert Path("out").read_text() == 'a,b,"the\nnote",llr\n1.5,2.5,"x\ny",4.5\n0.5,1.5,z,2.5\n'


def test_later_lines_keep_their_numbers():
    Path("s").write_text(
        text('score,label,note\n{s},{bit},"a\\nb"').replace("\\n", "\n") + "x,1,\n"
    )
    with pytest.raises(InputError, match="'x' at line 482 "):
        load("s")


@pytest.mark.parametrize("lines", [[5], [200], [5, 6], [5, 90], [150, 230]])
def test_stray_quotes_swallow_no_trial(lines):
    rows = text("score,label,note\n{s},{bit},").splitlines()
    for line in lines:
        rows[line - 1] += '"'
    Path("s").write_text("\n".join(rows))
    with pytest.raises(InputError, match=f"line {lines[0]} of s has a quote"):
        load("s")
