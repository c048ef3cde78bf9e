"""What may stand above a text matrix."""

from pathlib import Path

import pytest

from fastpsr import FastpsrWarning, InputError, load

pytestmark = pytest.mark.usefixtures("here")

SCORES = "id,a,b,c,d\nx,1.5,0.25,-1.5,0.5\ny,0.75,2.5,-0.5,1.25\n"
KEY = "id,a,b,c,d\nx,1,0,0,1\ny,0,1,0,0\n"
RIGHT = [[1.5, 0.25, -1.5, 0.5, 0.75, 2.5, -0.5, 1.25], [1, 0, 0, 1, 0, 1, 0, 0]]


def read(scores, key, **options):
    Path("s").write_text(scores)
    Path("k").write_text(key)
    return [each.tolist() for each in load("s", key="k", matrix=True, **options).arrays()]


def bare(text):
    return "".join(line.partition(",")[2] for line in text.splitlines(True)[1:])


@pytest.mark.parametrize("gap", [",", ";", "\t", " "])
@pytest.mark.parametrize("title", ["Results\n", "Results,,,,\n,,,,\n", "sep=,\n", "Run 2\n\nCos\n"])
def test_a_title_above_the_ids(title, gap):
    assert read(*((title + text).replace(",", gap) for text in (SCORES, KEY))) == RIGHT


def test_a_title_above_no_ids_is_reported():
    with pytest.warns(FastpsrWarning, match="line 1 of s was taken as a title"):
        assert read("Results\n" + bare(SCORES), bare(KEY)) == RIGHT


def test_too_few_ids_are_no_title():
    with pytest.raises(InputError, match="a line of ids"):
        read(SCORES.replace("id,a,b,c,d", "a,b"), KEY)


def test_options_settle_the_delimiter_and_the_ids():
    assert read(SCORES.replace(",", ":"), KEY, delimiter=":") == RIGHT
    assert read(SCORES.replace("id", "0"), KEY, header=True) == RIGHT
    counting = "0,1,2,3\n0.75,2.5,-0.5,1.25\n"
    with pytest.raises(InputError, match="--no-header"):
        read(counting, bare(KEY))
    assert read(counting, bare(KEY), header=False)[0][:4] == [0, 1, 2, 3]
