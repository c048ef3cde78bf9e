"""A note is data, and reaches every form of a result once."""

import ast
import json
import pickle
import re
import warnings
from pathlib import Path
from string import Formatter

import numpy as np
import pytest

import fastpsr
from fastpsr import FastpsrWarning, Note, Scores
from fastpsr.notes.kinds import KINDS
from fastpsr.notes.terms import TERMS
from tests.conftest import ROOT, speaker_trials, trials

SOURCES = {path: path.read_text() for path in (ROOT / "fastpsr").rglob("*.py")}


def fields_of(kind):
    names = {name for _, name, _, _ in Formatter().parse(" ".join(KINDS[kind])) if name}
    return names - set(TERMS["detection"].words)


def test_every_note_is_made_with_the_fields_that_its_wording_takes():
    calls = [
        node
        for text in SOURCES.values()
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Note"
    ]
    plain = [call for call in calls if isinstance(call.args[0], ast.Constant)]
    assert len(plain) > 50
    for call in plain:
        given = {keyword.arg for keyword in call.keywords}
        assert None in given or given == fields_of(call.args[0].value), ast.unparse(call)
    elsewhere = " ".join(text for path, text in SOURCES.items() if path.name != "kinds.py")
    assert [kind for kind in KINDS if f'"{kind}"' not in elsewhere] == []


def test_what_was_found_names_no_option_or_key():
    assert [kind for kind, (fact, *_) in KINDS.items() if re.search(r"--[a-z]|`|JSON", fact)] == []


def test_no_code_goes_by_the_words_of_a_note():
    pattern = (
        r"in (note|message)\b(?!\.)|\b(note|message)\.(replace|startswith|endswith|partition|split)"
    )
    pattern += r"|filterwarnings\([^)]*FastpsrWarning|re\.\w+\([^()]*\b(note|message)\)"
    found = [
        (p.name, m[0])
        for p, text in SOURCES.items()
        for m in re.finditer(pattern + r"(?![.\w])", text)
    ]
    assert found == []


def test_a_note_survives_a_pickle():
    note = pickle.loads(pickle.dumps(Note("few_speakers", "for g = 'a'", n=np.int64(5))))
    assert (note.kind, note.fields, note.where) == ("few_speakers", {"n": 5}, "for g = 'a'")
    assert note == "for g = 'a', intervals from only 5 speakers are rough, and may be too narrow."


@pytest.fixture
def case(here):
    """A key that leaves out three scores, in a folder whose name is private."""
    llrs, labels = trials(n=400)
    Path("secret").mkdir()
    Path("secret/s").write_text("".join(f"e{i} t{i} {x}\n" for i, x in enumerate(llrs)))
    words = np.where(labels, "target", "nontarget")[3:]
    Path("secret/k").write_text("".join(f"e{i} t{i} {x}\n" for i, x in enumerate(words, 3)))
    return "secret/s", "--key", "secret/k"


def test_a_note_from_reading_is_in_every_form_once(case, cli):
    said = "3 scores of "
    outcome = cli("evaluate", *case, "--json")
    (note,) = outcome.json["notes"]
    assert (note["kind"], note["fields"]["n"]) == ("unnamed_scores", 3)
    assert (outcome.err.count(said), outcome.out.count(said)) == (1, 1)
    for command, name in [("fit", "m.json"), ("report", "r.html"), ("table", "t.csv")] + [
        (command, f"t.{ending}") for command in ("table", "evaluate") for ending in ("md", "tex")
    ]:
        assert cli(command, *case, "-o", name).err.count(said) == 1
        text = Path(name).read_text()
        assert (text.count(f"{said}s that k"), "secret" in text) == (1, False), name
    (kept,) = fastpsr.load_model("m.json").training.warnings
    assert (kept.kind, kept.fields) == ("unnamed_scores", {"n": 3, "file": "s", "key": "k"})
    cli("report", *case, "--model", "m.json", "-o", "r.html")
    assert Path("r.html").read_text().count(said) == 1


def test_python_warns_of_the_reading_once_and_the_result_keeps_it(case):
    with pytest.warns(FastpsrWarning) as caught:
        scores = fastpsr.load(case[0], key=case[2])
    assert [each.message.args[0].kind for each in caught] == ["unnamed_scores"]
    result = fastpsr.evaluate(scores)
    assert [note.kind for note in result.warnings] == ["unnamed_scores"]
    assert repr(result).count("3 scores") == result._repr_html_().count("3 scores") == 1
    assert result.to_frame().attrs["warnings"] == list(result.warnings)


def test_a_stored_note_of_an_unknown_kind_keeps_its_words(case, cli):
    cli("fit", *case, "-o", "m.json")
    document = json.loads(Path("m.json").read_text())
    document["notes"][0]["kind"] = "from_a_later_release"
    Path("m.json").write_text(json.dumps(document))
    assert list(fastpsr.load_model("m.json").training.warnings) == document["warnings"]


def test_a_groups_note_is_in_every_form_once(cli):
    llrs, labels, (enrol, test) = speaker_trials(speakers=30, n=6000)
    group = {"g": np.where((enrol < 5) & (test < 5), "few", "many")}
    fastpsr.save(Scores.from_labels(llrs, labels, speakers=(enrol, test), conditions=group), "s.h5")
    words, said = ("s.h5", "--by", "g", "--bootstrap", 500), "g = 'few', intervals from only 5 sp"
    outcome = cli("evaluate", *words, "--json")
    assert (outcome.err.count(said), str(outcome.json["warnings"]).count(said)) == (1, 1)
    cli("table", *words, "-o", "t.md")
    assert Path("t.md").read_text().count(said) == 1
    cli("report", *words, "-o", "r.html")
    assert Path("r.html").read_text().count("intervals from only 5 speakers") == 1


def test_many_groups_share_one_note_of_a_kind():
    llrs, labels = trials(n=4000)
    scores = Scores.from_labels(llrs, labels, conditions={"g": np.arange(4000) ** 2 % 97})
    with pytest.warns(FastpsrWarning) as caught:
        fastpsr.evaluate(scores, by="g", at_fa=0.001)
    (note,) = [w.message.args[0] for w in caught if w.message.args[0].kind == "fa_rate_too_low"]
    assert "and likewise" in note.where


def test_a_loop_that_wants_the_eer_gets_no_warning():
    llrs, labels = trials()
    cosines = Scores.from_labels(llrs / 40, labels)
    with warnings.catch_warnings(action="error"):
        result = fastpsr.evaluate(cosines, at_fa=0.1)
    assert result.looks_uncalibrated
    assert [note.kind for note in result.warnings] == ["uncalibrated"]
    with pytest.warns(FastpsrWarning, match="look uncalibrated"):
        fastpsr.evaluate(cosines, priors=0.05)
