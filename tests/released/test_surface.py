"""A program that was written against a release keeps working. Each release has a JSON file here."""

import json
from itertools import takewhile
from pathlib import Path

import pytest

import fastpsr
from tests.released import surface
from tests.samples import LABELS, write

RELEASES = sorted(Path(__file__).parent.glob("*.json"))

pytestmark = pytest.mark.usefixtures("here")


@pytest.fixture(params=RELEASES, ids=lambda path: path.stem)
def released(request):
    return json.loads(request.param.read_text())


def breaks(old, new):
    """Why a call that suited the old parameters might not suit the new ones."""

    def positional(words):
        return list(takewhile(lambda word: word[0] != "*", words))

    faults = [f"lost {word}" for word in old if word not in new and word != "*"]
    faults += [f"needs {word}" for word in new if word not in old and word.isidentifier()]
    if positional(new)[: len(positional(old))] != positional(old):
        faults.append("moved a positional parameter")
    return faults


@pytest.mark.parametrize(
    ("new", "fault"),
    [
        (["a", "b=1", "d=0", "*", "c=2", "e=0"], None),
        (["a", "b=1"], "lost c=2"),
        (["a", "b=0", "*", "c=2"], "lost b=1"),
        (["a", "b=1", "*", "c=2", "d"], "needs d"),
        (["a", "d=0", "b=1", "*", "c=2"], "moved a positional parameter"),
        (["a", "*", "b=1", "c=2"], "moved a positional parameter"),
    ],
)
def test_what_counts_as_a_break(new, fault):
    assert next(iter(breaks(["a", "b=1", "*", "c=2"], new)), None) == fault


def test_python_names_keep_their_parameters(released):
    today = surface.python_names()
    assert [name for name in released["python"] if name not in today] == []
    faults = {name: breaks(old, today[name]) for name, old in released["python"].items()}
    assert {name: found for name, found in faults.items() if found} == {}


@pytest.mark.filterwarnings("ignore:.*a different speaker on each side")
def test_load_and_apply_keep_their_keywords():
    """Their signatures say only **options."""
    options = {
        "key": write("key", "a,b,truth,sex\n{e},{t},x{bit},{sex}", shuffled=True),
        "tar": None,
        "non": None,
        "score": "s",
        "label": "truth",
        "ids": ["e", "t"],
        "key_ids": "a,b",
        "target": "x1",
        "non_target": "x0",
        "decimal": "point",
        "speakers": ("a", "b"),
        "speaker_pattern": "[0-9]+",
        "where": {"sex": ["f", "m"]},
        "allow_missing": True,
        "threads": 1,
    }
    path = write("scores", "e,t,s,score\n{e},{t},{s},{q}")
    assert fastpsr.load(path, **options).n_tar == LABELS.sum()
    options["speakers"] = ("e", "t")
    written = fastpsr.apply(fastpsr.AffineModel([1], 0), path, output="llrs", **options)
    assert written["n_trials"] == len(LABELS)


def test_commands_keep_their_arguments_and_flags(released):
    today = surface.commands()
    for name, old in released["commands"].items():
        arguments = old["arguments"]
        if name == "sweep":  # --embeddings can stand in their place
            arguments = [each.replace("True", "False") for each in arguments]
        assert today[name]["arguments"] == arguments, name
        expected = old["flags"].copy()
        if "--score-type" in expected:  # left out, it is still "llr" unless a file says otherwise
            expected["--score-type"] = "value, by default None"
        if name == "report":  # it may now be repeated, and given once it means what it did
            expected["--model"] = "values, by default None"
        if name == "apply":  # --value needs no output
            expected["--output"] = expected["-o"] = "value, by default ''"
        assert {flag: today[name]["flags"].get(flag) for flag in expected} == expected, name
        added = {
            flag: kind for flag, kind in today[name]["flags"].items() if flag not in old["flags"]
        }
        assert [flag for flag, kind in added.items() if kind.startswith("required")] == [], name


def test_json_keeps_its_keys_and_their_types(cli):
    today = surface.json_keys(lambda *words: cli(*words).json)
    for path in RELEASES:
        released = json.loads(path.read_text())["json"]
        lost = {line: sorted(set(keys) - set(today[line])) for line, keys in released.items()}
        assert {line: keys for line, keys in lost.items() if keys} == {}, path.stem
