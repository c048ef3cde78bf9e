"""Conditions that are wanted as numbers."""

import pytest

import fastpsr
from fastpsr import InputError, load
from tests.samples import ROWS, write

pytestmark = pytest.mark.usefixtures("here", "small_blocks")


def loaded(value, source, **options):
    rows = [*ROWS[:200], ROWS[200] | {"q": value}, *ROWS[201:]]
    if source == "key":
        key = write("k", "utt\tlabel\tq\n{u}\t{bit}\t{q}", rows)
        return load(write("s", "utt,score\n{u},{s}", shuffled=True), key=key, **options)
    table = write("k", "utt\tscore\tq\n{u}\t{s}\t{q}", rows, shuffled=source == "joined")
    if source == "joined":
        return load(table, key=write("s", "utt,label\n{u},{bit}"), **options)
    return load(write("k", "score\tlabel\tq\n{s}\t{bit}\t{q}", rows), **options)


USES = {
    "weight": lambda scores: scores.weight_by("q"),
    "quality": lambda scores: fastpsr.fit(scores, quality="q", drop_invalid=True),
    "comparison": lambda scores: scores.where(q={">": 1.1}),
}


@pytest.mark.parametrize("source", ["own", "key", "joined"])
@pytest.mark.parametrize("use", USES)
def test_text_among_numbers_is_quoted_with_its_line(use, source):
    with pytest.raises(InputError, match=r"'q' .*'1,528\.3' at line 202 .*thousands"):
        USES[use](loaded("1,528.3", source))


@pytest.mark.parametrize("source", ["own", "key", "joined"])
def test_text_can_be_left_out_as_the_message_says(source):
    with pytest.raises(InputError, match="--where 'q!=loud'"):
        loaded("loud", source).weight_by("q")
    scores = loaded("loud", source, where={"q": {"!=": "loud"}}).weight_by("q")
    assert scores.n_tar + scores.n_non == len(ROWS) - 1


def test_words_as_a_quality_measure_are_not_invalid_scores(cli):
    write("s", "score,label,gender\n{s},{bit},{sex}")
    refused = cli("fit", "s", "--quality", "gender", "-o", "m.json")
    assert refused.code == 2
    assert "'f'" in refused.err
    assert "--drop-invalid" not in refused.err


@pytest.mark.parametrize("value", ["", "NA", "-"])
def test_a_missing_quality_measure_can_still_be_dropped(value):
    with pytest.raises(InputError, match="--drop-invalid"):
        fastpsr.fit(loaded(value, "own"), quality="q")
