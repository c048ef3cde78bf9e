import csv
import io
import math
from pathlib import Path

import numpy as np
import pytest

import fastpsr
from fastpsr import AffineModel, Scores
from fastpsr.engine import fields
from fastpsr.evaluation import trial_costs
from fastpsr.sheets.sheet import Sheet
from tests.conftest import speaker_trials, uncalibrated

pytestmark = pytest.mark.usefixtures("here")

LLRS, LABELS, (ENROL, TEST) = speaker_trials(n=500)
WEIGHTS = np.random.default_rng(1).integers(0, 4, len(LLRS)).astype(float)


def terms(llrs, labels, weights=None, rule="log", prior=0.5):
    """Each trial's term of the objective, from the rules' textbook forms."""
    weights = np.ones(len(llrs)) if weights is None else weights
    log_odds = np.where(labels, 1, -1) * (llrs + math.log(prior / (1 - prior)))
    wrong = 1 / (1 + np.exp(log_odds))
    cost = -np.log1p(-wrong) if rule == "log" else 3 * wrong**2
    share = np.where(labels, prior / weights[labels].sum(), (1 - prior) / weights[~labels].sum())
    return cost * weights * share / (math.log(2) if (rule, prior) == ("log", 0.5) else 1)


def write(path, lines):
    Path(path).write_text("".join(f"{line}\n" for line in lines))
    return path


def kaldi_files():
    rows = [f"s{e}/{i} s{t}/x" for i, (e, t) in enumerate(zip(ENROL, TEST, strict=True))]
    write("scores", [f"{row} {llr}" for row, llr in zip(rows, LLRS, strict=True)][::-1])
    words = np.where(LABELS, "target", "nontarget")
    write("key", [f"{row} {word}" for row, word in zip(rows, words, strict=True)])
    return rows


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize(("rule", "prior"), [("log", 0.5), ("log", 0.1), ("brier", 0.2)])
def test_the_lists_are_those_of_a_full_sort(rule, prior, weights, monkeypatch):
    monkeypatch.setattr(trial_costs, "_ROWS_AT_ONCE", 40)
    scores = Scores.from_labels((LLRS + 1) / 2, LABELS, weights, (ENROL, TEST))
    result = fastpsr.worst(scores, AffineModel([2], -1), top=7, rule=rule, prior=prior)
    costs = terms(LLRS, LABELS, weights, rule, prior)
    rows = np.argsort(-costs)[:7]
    assert [each.place for each in result.trials] == [f"index {i} of the scores" for i in rows]
    assert [each.target for each in result.trials] == LABELS[rows].tolist()
    assert [each.scores for each in result.trials] == [((x + 1) / 2,) for x in LLRS[rows]]
    assert [each.llr for each in result.trials] == pytest.approx(LLRS[rows], rel=1e-12)
    assert [each.cost for each in result.trials] == pytest.approx(costs[rows], rel=1e-10)
    assert result.trials[0].share == pytest.approx(costs.max() / costs.sum(), rel=1e-10)

    counts = np.ones(len(LLRS), bool) if weights is None else weights > 0
    accepted = math.log((1 - prior) / prior) <= LLRS
    own = {str(who): counts & ((who == ENROL) | (who == TEST)) for who in range(12)}
    assert [each.speaker for each in result.speakers] == sorted(
        own, key=lambda who: -costs[own[who]].sum()
    )[:7]
    for each in result.speakers:
        tar, non = own[each.speaker] & LABELS, own[each.speaker] & ~LABELS
        assert (each.n_tar, each.n_non) == (tar.sum(), non.sum())
        assert (each.misses, each.false_alarms) == ((tar & ~accepted).sum(), (non & accepted).sum())
        assert each.cost == pytest.approx(costs[tar | non].sum(), rel=1e-10)


@pytest.mark.filterwarnings("ignore::fastpsr.FastpsrWarning")
@pytest.mark.parametrize("elub", [False, True])
def test_the_costs_add_up_to_the_figures_of_evaluate(elub):
    llrs = np.where(np.arange(len(LLRS)) % 50, LLRS, np.nan)
    scores = Scores.from_labels(llrs, LABELS, conditions={"room": ENROL % 3}).equalize("room")
    both = {"drop_invalid": True, "elub": elub}
    measured = fastpsr.evaluate(scores, rule="3,1.5", tau=-2, **both)
    for options, figure in (
        ({}, measured.cllr),
        ({"rule": "3,1.5", "tau": -2}, measured.decomposition.value),
    ):
        result = fastpsr.worst(scores, top=1000, **options, **both)
        assert (len(result.trials), result.n_dropped) == (490, 10)
        assert sum(each.cost for each in result.trials) == pytest.approx(figure, rel=1e-10)
        assert result.total == pytest.approx(figure, rel=1e-10)
        assert result.warnings == measured.warnings


@uncalibrated
def test_ties_go_by_the_order_of_the_rows_however_the_work_is_cut(request):
    labels = np.arange(600) % 2 == 0
    scores = np.where(labels, -1.0, 1.0)
    who = [f"s{i % 12}" for i in range(600)]
    found = [fastpsr.worst(Scores.from_labels(scores, labels), top=5, threads=1)]
    request.getfixturevalue("small_blocks")
    found.append(fastpsr.worst(Scores.from_labels(scores, labels, speakers=(who, who)), top=5))
    for result in found:
        assert [each.place.split()[1] for each in result.trials] == list("01234")
    same = fastpsr.worst(Scores.from_labels(0 * scores, labels, speakers=(who, who)), top=12)
    targets = [each.speaker for each in same.speakers if each.n_tar]
    assert targets == ["s0", "s2", "s4", "s6", "s8", "s10"]


@pytest.mark.usefixtures("small_blocks")
def test_ids_and_places_come_from_one_scan_of_the_key(cli, monkeypatch):
    rows = kaldi_files()
    order = np.argsort(-terms(LLRS, LABELS))
    scores = fastpsr.load("scores", key="key")
    scans, look_up = [], Sheet.rows
    monkeypatch.setattr(Sheet, "rows", lambda *given: scans.append(1) or look_up(*given))
    result = fastpsr.worst(scores, top=30)
    assert len(scans) == 1
    assert [(" ".join(each.ids.values()), each.place) for each in result.trials] == [
        (rows[i], f"line {i + 1} of key") for i in order[:30]
    ]
    assert (result.speakers_by, result.n_speakers) == ("enrolment", 500)
    assert result.speakers[0].speaker == rows[order[0]].split()[0]
    printed = cli("errors", "scores", "--key", "key", "--top", 30, "--json").json
    assert printed == result.to_dict()


@pytest.mark.parametrize("name", ["all.h5", "all.parquet", "all.csv"])
def test_other_formats_name_the_same_trials(name):
    kaldi_files()
    scores = fastpsr.load("scores", key="key", speaker_pattern="^[^/]+")
    fastpsr.save(scores, name)
    text, other = fastpsr.worst(scores), fastpsr.worst(fastpsr.load(name))
    assert [each.ids for each in other.trials] == [each.ids for each in text.trials]
    assert other.speakers == text.speakers
    assert (other.speakers_by, other.n_speakers) == ("speaker", 12)


@uncalibrated
def test_shards_matrices_and_files_by_class():
    write("part1", ["a x 2.5 target", "a y -1.5 nontarget"])
    write("part2", ["b x 4.5 nontarget", "b y 1.5 target"])
    first = fastpsr.worst(fastpsr.load(["part1", "part2"])).trials[0]
    assert (first.ids, first.place) == ({"enrol": "b", "test": "x"}, "line 1 of part2")

    matrix = Scores.from_matrix([[2.5, -1.5], [4.5, 1.5]], np.eye(2, dtype=bool))
    result = fastpsr.worst(matrix)
    assert result.trials[0].ids == {"enrol": "1", "test": "0"}
    assert [each.speaker for each in result.speakers] == ["1", "0"]

    classes = fastpsr.load(tar=write("tar", [2.5, 1.5]), non=write("non", [-1.5, 4.5]))
    result = fastpsr.worst(classes)
    assert (result.trials[0].place, result.speakers_by) == ("line 2 of non", None)

    by_row = fastpsr.load(write("s", ["a x 2.5", "b x 4.5"]), key=write("k", [1, 0]))
    assert fastpsr.worst(by_row).trials[0].ids == {"enrol": "b", "test": "x"}


def test_too_many_enrolment_ids_cost_only_the_second_list(monkeypatch):
    kaldi_files()
    scores = fastpsr.load("scores", key="key")
    monkeypatch.setattr(fields, "MOST_VALUES", 10)
    with pytest.warns(fastpsr.FastpsrWarning, match="too many"):
        result = fastpsr.worst(scores)
    assert (len(result.trials), result.speakers) == (20, ())


def test_an_infinite_cost_has_no_share(cli):
    write("s", ["a x -inf target", "a y -1.5 nontarget", "b y 1.5 target"])
    result = cli("errors", "s", "--json").json
    assert result["total"] == result["trials"][0]["cost"] == "Infinity"
    assert [each["share"] for each in result["trials"]] == [None, 0, 0]
    assert [each["share"] for each in result["speakers"]] == [None, 0]
    assert cli("errors", "s").code == 0


def test_users_text_stays_text_in_tables_and_csv(cli):
    write("s.csv", ["enrol,test,score,label", "=1+1,\x1b[2Jx,-2.5,1", "b,y,-1.5,0", "b,z,3.5,1"])
    outcome = cli("errors", "s.csv", "--csv", "trials.csv", "--speakers-csv", "speakers.csv")
    assert "\\x1b[2Jx" in outcome.out
    first = next(csv.DictReader(io.StringIO(Path("trials.csv").read_text())))
    assert (first["enrol"], first["test"], first["llr"]) == ("'=1+1", "\\x1b[2Jx", "-2.5")
    assert Path("speakers.csv").read_text().splitlines()[1].startswith("'=1+1,1,0,1,0,")
    assert cli("errors", "s.csv", "--csv", "-").out == Path("trials.csv").read_text()


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("--top 0", "--top"),
        ("--top 1000000", "at most"),
        ("--rule pav", "not a scoring rule"),
        ("--prior 0.1 --tau 1", "not both"),
        ("--csv - --json", "both print"),
        ("--csv a --speakers-csv ./a", "its own file"),
        ("--csv s", "would replace the input"),
        ("--csv a --speakers-csv b", "--speaker-pattern"),
    ],
)
def test_bad_options_are_refused_and_write_nothing(words, named, cli, here):
    write("s", ["2.5 target", "-1.5 nontarget"])
    outcome = cli("errors", "s", *words.split())
    assert (outcome.code, named in outcome.err) == (2, True), outcome.err
    assert [path.name for path in here.iterdir()] == ["s"]


def test_a_protocol_gives_the_trials_and_their_weights(cli):
    words = np.where(LABELS, "target", np.resize(["nontarget", "spoof", "spoof"], len(LLRS)))
    rooms = np.resize(["a", "b"], len(LLRS))
    write("s.csv", ["score,label,room", *map("{},{},{}".format, LLRS, words, rooms)])
    write("own.toml", ["priors = [0.1]", "where.room = 'a'", "shares = {nontarget = 3, spoof = 1}"])
    kept = rooms == "a"
    shares = {"target": 1, "nontarget": 3, "spoof": 1}
    weights = np.array([shares[word] / np.sum(words[kept] == word) for word in words[kept]])
    costs = terms(LLRS[kept], LABELS[kept], weights)
    command = "errors", "s.csv", "--protocol", "own.toml"
    result = cli(*command, "--json").json
    assert result["total"] == pytest.approx(costs.sum())
    assert [each["cost"] for each in result["trials"]] == pytest.approx(np.sort(costs)[:-21:-1])
    assert "Protocol own" in cli(*command).out
    assert "replace the input" in cli(*command, "--csv", "own.toml").err
