from pathlib import Path

import pytest

import fastpsr
from fastpsr import FastpsrWarning, InputError, load
from tests.conftest import uncalibrated
from tests.samples import LABELS, ROWS, check, write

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
        ("H1", "H2"),
        ("same_source", "different_source"),
    ],
)
@pytest.mark.parametrize("template", ["{u},{s},{w}", "utt,score,kind\n{u},{s},{w}"])
def test_known_words(target, non_target, template):
    rows = [row | {"w": target if row["bit"] else non_target} for row in ROWS]
    check(write("s", template, rows))


@pytest.mark.parametrize("template", ["{u} {s} {w}", "{s} {w}", "utt,score,label\n{u},{s},{w}"])
def test_yes_and_no(template):
    check(write("s", template, [row | {"w": "Yes" if row["bit"] else "No"} for row in ROWS]))


@pytest.mark.parametrize("flags", [("yes", "no"), ("H1", "H2")])
@pytest.mark.parametrize(
    "template",
    [
        "{u} {f} {s} {w}",
        "e {u} {s} {f} {bit}",
        "e {u} {f} {s} {bit}",
        "utt,score,other,kind\n{u},{s},{f},{w}",
        "utt,score,other,true_label\n{u},{s},{f},{bit}",
    ],
)
def test_a_flag_beside_the_labels_is_a_condition(template, flags):
    rows = [
        row | {"w": "mated" if row["bit"] else "nonmated", "f": flags[i % 3 == 0]}
        for i, row in enumerate(ROWS)
    ]
    check(write("s", template, rows))


def test_yes_and_no_under_an_unfamiliar_name_must_be_asked_for():
    rows = [row | {"w": "yes" if row["bit"] else "no"} for row in ROWS]
    path = write("s", "utt,score,noisy\n{u},{s},{w}", rows)
    with pytest.raises(InputError, match="found no labels"):
        load(path)
    check(path, label="noisy")
    check(path, target="yes")


def test_forgeries_beside_impostors_are_a_third_class():
    Path("s").write_text("0.9 genuine\n0.1 impostor\n0.5 forgery\n")
    with pytest.raises(InputError, match="more than two classes"):
        load("s")


BOB = {
    "four columns": "a a p1 0.9\na a p2 0.4\na b p3 0.1\na b p4 0.2\n"
    "a attack p5 0.8\na attack/print p6 0.7\n",
    "mostly attacks": "a a p1 0.9\na a p2 0.4\na b p3 0.1\na b p4 0.2\n"
    + "".join(f"a attack q{i} 0.7\n" for i in range(9)),
    "CSV": "probe_subject_id,probe_attack_type,bio_ref_subject_id,score\n"
    "a,,a,0.9\na,None,a,0.4\nb,,a,0.1\nb,,a,0.2\na,print,a,0.15\nb,replay,a,0.7\n",
}


@uncalibrated
@pytest.mark.parametrize("form", BOB)
def test_bobs_attacks_are_a_third_class(form, cli):
    Path("s").write_text(BOB[form])
    with pytest.raises(InputError, match=r"more than two classes.*--where label=true,false"):
        load("s")
    result = cli("evaluate", "s", "--where", "label=true,false", "--json").json
    assert (result["n_tar"], result["n_non"], result["eer"]) == (2, 2, 0)
    attacks = len(BOB[form].splitlines()) - 4 - (form == "CSV")
    assert load("s", where={"label": ["true", "spoof"]}).n_non == attacks
    assert load("s", non_target="false,spoof").n_non == 2 + attacks


DECIDED = [row | {"bit": int(float(row["s"]) > 0.25)} for row in ROWS]


@pytest.mark.parametrize(
    ("template", "options"),
    [
        ("{u} {s} {bit}", {}),
        ("score,label\n{s},{bit}", {}),
        ("score,label\n{s},{bit}", {"target": 0, "non_target": 1}),
        ("a,b,verdict\n{q},{s},{bit}", {"score": "a,b", "label": "verdict"}),
    ],
)
@pytest.mark.parametrize("rows", [DECIDED, sorted(DECIDED, key=lambda row: row["bit"])])
def test_labels_that_are_a_threshold_on_the_score(template, options, rows):
    with pytest.warns(FastpsrWarning, match="own decisions.*--key"):
        load(write("s", template, rows), **options)


def test_few_decisions_and_rounded_ones():
    Path("s").write_text("u1 0.9 1\nu2 0.2 0\nu3 0.8 1\nu4 0.1 0\n")
    with pytest.warns(FastpsrWarning, match="column 3 of s .*own decisions"):
        load("s")
    Path("s").write_text("".join(f"{i / 300:.1f} {int(i > 150)}\n" for i in range(300)))
    with pytest.warns(FastpsrWarning, match="own decisions"):
        load("s")


@pytest.mark.filterwarnings("error")
def test_true_labels_that_are_free_of_errors_do_not_warn():
    write("s", "{u} {s} {bit}", DECIDED)
    fastpsr.save(load("s", key=write("k", "{u} {bit}", DECIDED)), "store.h5")
    assert load("store.h5").n_tar == sum(row["bit"] for row in DECIDED)
    assert check("s", key=write("k", "{u} {bit}")).n_tar == LABELS.sum()
    tar, non = ([row for row in DECIDED if row["bit"] == bit] for bit in (1, 0))
    assert load(tar=write("t", "{s}", tar), non=write("n", "{s}", non)).n_tar == len(tar)
    Path("s").write_text("score,label,g\n3,1,a\n2,1,a\n1,0,a\n0,0,a\n4,0,b\n")
    assert load("s", where={"g": "a"}).n_non == 2


def test_a_group_without_a_class_does_not_list_the_labels_of_the_others():
    scores = fastpsr.Scores.from_labels([3, 2, 1], [1, 0, 1], conditions={"g": list("aab")})
    with pytest.raises(InputError, match="no non-targets") as refused:
        scores.where(g="b")
    assert "'0'" not in str(refused.value)


def test_two_empty_ids_are_not_a_target():
    Path("s").write_text("one,two,score\na,a,1.5\na,b,-1.5\n,,0.5\n,b,0.25\n")
    with pytest.raises(InputError, match="'' at line 4 of s"):
        load("s", label=["one", "two"])
    known = load("s", label=["one", "two"], where={"label": ["true", "false"]})
    assert [each.tolist() for each in known.arrays()] == [[1.5, -1.5, 0.25], [True, False, False]]
