from pathlib import Path

import pytest

import fastpsr
from fastpsr import InputError, load
from tests.samples import ROWS, check, write

pytestmark = pytest.mark.usefixtures("here", "small_blocks")


@pytest.mark.parametrize(
    ("target", "non_target"),
    [
        ("real", "fake"),
        ("bona-fide", "spoof"),
        ("Bona fide", "attack"),
        ("genuine", "forgery"),
        ("mated", "non-mated"),
        ("Mated", "NonMated"),
        ("SS", "DS"),
        ("same_source", "different_source"),
    ],
)
@pytest.mark.parametrize("template", ["{u},{s},{w}", "utt,score,kind\n{u},{s},{w}"])
def test_known_words(target, non_target, template):
    rows = [row | {"w": target if row["bit"] else non_target} for row in ROWS]
    check(write("s", template, rows))


def test_forgeries_beside_impostors_are_a_third_class():
    Path("s").write_text("0.9 genuine\n0.1 impostor\n0.5 forgery\n")
    with pytest.raises(InputError, match="more than two classes"):
        load("s")
