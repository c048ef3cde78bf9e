"""What `where` leaves out when files are read."""

from pathlib import Path

import pytest

import fastpsr
from fastpsr import InputError, load

pytestmark = pytest.mark.usefixtures("here")


def test_a_store_holds_nothing_of_the_trials_that_were_left_out():
    header = "enrol,test,score,label,sex\n"
    Path("a.csv").write_text(header + "SECRET,x,3,1,m\na,x,1,1,f\nb,y,0,0,f\n")
    Path("b.csv").write_text(header + "SECRET,y,2,0,m\nHIDDEN,y,2,1,m\n")
    for name in "ab":
        fastpsr.save(load(f"{name}.csv"), f"{name}.h5")
    for files in (["a.csv", "b.csv"], ["a.h5", "b.h5"]):
        fastpsr.save(load(files, where={"sex": "f"}), "s.h5")
        assert b"SECRET" not in Path("s.h5").read_bytes()
        assert load("s.h5").where(enrol=["a", "b"], test=["x", "y"]).arrays()[0].tolist() == [1, 0]


@pytest.mark.parametrize("wanted", [{">": 2}, 5])
def test_a_column_of_the_scores_does_not_hide_a_trial_that_has_none(wanted):
    Path("s").write_text("enrol,test,score,dur\na,z,1,1\na,x,1,5\na,y,0,5\n")
    Path("k").write_text("a x target\na y nontarget\na z target\nb y target\n")
    with pytest.raises(InputError, match=r"1 trial of k with no score.*b y"):
        load("s", key="k", where={"dur": wanted})
