"""Speakers that are found from the ids. The oracle is the true speakers, given by name."""

import json
from pathlib import Path

import numpy as np
import pytest

import fastpsr
from fastpsr import InputError, Scores, evaluate
from fastpsr.scores.scores import source_of
from fastpsr.trials.rosters import roster
from tests.conftest import speaker_trials

pytestmark = pytest.mark.filterwarnings("ignore::fastpsr.FastpsrWarning")

PATTERN = "^[^/]+"


def write(rows, name="trials.csv", header="enrol,test,label,score"):
    Path(name).write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n")
    return name


def recordings(n=900, speakers=12):
    """Trials of four recordings for each speaker, who is the start of an id."""
    llrs, labels, sides = speaker_trials(speakers=speakers, n=n)
    takes = np.random.default_rng(1).integers(4, size=(2, n))
    ids = [
        [f"s{s}/{t}" for s, t in zip(*own, strict=True)] for own in zip(sides, takes, strict=True)
    ]
    return list(zip(*ids, labels.astype(int), llrs, strict=True))


def drawn(scores):
    """The roster, and each trial's two speakers."""
    found, pairs = roster(source_of(scores), ""), []
    for table in found.source:
        rows = table.scores.shape[0]
        keep = table.kept(0, rows)
        pairs.append(table.speakers.read(0, rows)[slice(None) if keep is None else keep])
    return found, np.concatenate(pairs)


def assert_same_people(found, true):
    found, true = np.ravel(found).tolist(), np.ravel(true).tolist()
    assert len(set(zip(found, true, strict=True))) == len(set(found)) == len(set(true))


def test_voxceleb_has_the_intervals_of_its_speakers(shared):
    folder = shared / "real/voxceleb1_o"
    files = folder / "scores.txt.gz", folder / "veri_test.txt.gz"
    found, given = (
        evaluate(fastpsr.load(files[0], key=files[1], **options), bootstrap=200)
        for options in ({}, {"speaker_pattern": PATTERN})
    )
    assert (found.bootstrap.n_speakers, found.bootstrap.speakers_from) == (40, "ids")
    assert given.bootstrap.speakers_from == "given"
    assert (found.intervals, found.operating_points) == (given.intervals, given.operating_points)


@pytest.mark.parametrize("seed", range(4))
def test_sparse_links_across_blocks_are_those_of_a_plain_search(here, small_blocks, seed):
    rng = np.random.default_rng(seed)
    targets = rng.integers(300, size=(130, 2)).tolist()
    sets = []
    for pair in map(set, targets):
        sets = [s for s in sets if not s & pair] + [pair.union(*(s for s in sets if s & pair))]
    person = {id_: number for number, own in enumerate(sets) for id_ in own}
    others = [(a, b) for a, b in rng.choice(list(person), (400, 2)) if person[a] != person[b]]
    pairs = rng.permutation([*targets, *others]).tolist()
    rows = [(f"u{a}", f"u{b}", int(person[a] == person[b]), rng.normal()) for a, b in pairs]
    found, speakers = drawn(fastpsr.load(write(rows)))
    assert_same_people(speakers, [[person[a], person[b]] for a, b in pairs])
    assert (found.size, found.notes) == (len(sets), [])


def test_every_command_draws_the_true_speakers(cli):
    rows = [(*row, row[3] / 2 + i % 3) for i, row in enumerate(recordings())]
    name = write(rows, header="enrol,test,label,score,other")
    both, named = ["--score", "score,other", "--bootstrap", 50], ["--speaker-pattern", PATTERN]
    for command in (["select", "--rule", "log"], ["compare", *both], ["table", *both]):
        found, given = (cli(*command, name, "--json", *more).json for more in ([], named))
        assert '"speakers_from": "ids"' in json.dumps(found)
        assert without_sources(found) == without_sources(given)
        assert "12 speakers, found from the ids" in " ".join(cli(*command, name).out.split())
    assert cli("report", name, "--bootstrap", 50, "-o", "report.html").code == 0
    assert "12 speakers, found from the ids" in Path("report.html").read_text()


def without_sources(document):
    if isinstance(document, dict):
        others = document.keys() - {"speakers_from", "read"}
        return {key: without_sources(document[key]) for key in others}
    return list(map(without_sources, document)) if isinstance(document, list) else document


def test_cross_validation_holds_out_the_true_speakers(here):
    name = write(recordings(speakers=6))
    found, given = (
        fastpsr.cross_validate(fastpsr.load(name, **options))
        for options in ({}, {"speaker_pattern": PATTERN})
    )
    assert evaluate(found).cllr == evaluate(given).cllr
    assert found.conditions == fastpsr.load(name).conditions
    fastpsr.report(found, "report.html")
    assert "speakers (found from the ids" in Path("report.html").read_text()


def test_a_matrix_s_rows_and_columns_are_different_ids():
    rng = np.random.default_rng(0)
    rows, columns = rng.permutation(24) % 8, rng.permutation(40) % 8
    labels = rows[:, None] == columns
    _, speakers = drawn(Scores.from_matrix(rng.normal(size=labels.shape), labels))
    assert_same_people(speakers, np.c_[rows.repeat(40), np.tile(columns, 24)])


def test_those_of_one_set_against_itself_are_the_same():
    rng = np.random.default_rng(0)
    people = rng.permutation(24) % 8
    scores = Scores.from_matrix(rng.normal(size=(24, 24)), people[:, None] == people, mask="upper")
    assert_same_people(drawn(scores)[1], people[np.transpose(np.triu_indices(24, 1))])


def test_shards_share_their_ids(here):
    rows = list({row[:2]: row for row in recordings()}.values())
    Path("parts").mkdir()
    for part in (0, 1):
        fastpsr.save(fastpsr.load(write(rows[part::2])), f"parts/{part + 1}.h5")
    true = [[id_.split("/")[0] for id_ in row[:2]] for row in rows[::2] + rows[1::2]]
    assert_same_people(drawn(fastpsr.load("parts"))[1], true)


def test_shards_of_a_bare_matrix_number_their_own_rows():
    rng = np.random.default_rng(0)
    rows, columns = rng.permutation(24) % 8, rng.permutation(40) % 8
    labels = rows[:, None] == columns
    parts = [Scores.from_matrix(rng.normal(size=(12, 40)), half) for half in np.split(labels, 2)]
    both = parts[0]._with([table for part in parts for table in source_of(part)])
    assert_same_people(drawn(both)[1], np.c_[rows.repeat(40), np.tile(columns, 24)])


def test_an_id_may_hold_both_sides(here):
    rows = recordings()
    name = write([(f"{a}*{b}", *rest) for a, b, *rest in rows], header="trial,label,score")
    true = [[id_.split("/")[0] for id_ in row[:2]] for row in rows]
    assert_same_people(drawn(fastpsr.load(name))[1], true)


def test_the_trials_of_a_single_id_go_together(here):
    rows = [(a, *rest) for a, _, *rest in recordings()]
    _, speakers = drawn(fastpsr.load(write(rows, header="utt,label,score")))
    assert_same_people(speakers, [[row[0]] * 2 for row in rows])


def test_a_placeholder_links_nothing(here):
    rows = [(a, "x", *rest) for a, _, *rest in recordings()]
    found, speakers = drawn(fastpsr.load(write(rows)))
    assert_same_people(speakers, [[row[0]] * 2 for row in rows])
    assert "only one id" in found.notes[0]


def test_trials_are_drawn_if_they_are_read_without_ids(here):
    rows = recordings()
    bare = Scores.from_labels([row[3] for row in rows], [row[2] for row in rows])
    found = evaluate(fastpsr.load(write(rows), ids=()), bootstrap=50)
    assert found.intervals == evaluate(bare, bootstrap=50).intervals


@pytest.mark.parametrize("header", ["enrol,test,label,score", "other,utt,label,score"])
def test_trials_are_drawn_where_no_id_repeats(here, header):
    llrs, labels, _ = speaker_trials()
    rows = [(f"a{i}", f"b{i}", int(labels[i]), llrs[i]) for i in range(len(llrs))]
    found = evaluate(fastpsr.load(write(rows, header=header)), bootstrap=50)
    assert (found.bootstrap.n_speakers, found.bootstrap.speakers_from) == (None, "trials")
    assert found.intervals == evaluate(Scores.from_labels(llrs, labels), bootstrap=50).intervals


def test_ids_of_non_targets_alone(here):
    rows = recordings()
    true = [[id_.split("/")[0] for id_ in row[:2]] for row in rows]
    rows += [("s1/0", "often", 0, 0), ("s2/0", "often", 0, 0)]
    true += [["s1", "often"], ["s2", "often"]]
    rows += [("s1/0", "once", 0, 0), ("only", "s2/0", 0, 0), ("x", "y", 0, 0)]
    true += [["s1", "s1"], ["s2", "s2"], ["x", "x"]]
    found, speakers = drawn(fastpsr.load(write(rows)))
    assert_same_people(speakers, true)
    assert "the speaker of 5 ids" in found.notes[0]


@pytest.mark.parametrize("groups", [2, 6])
def test_groups_have_the_speakers_of_the_whole_set(here, groups):
    rows = [(*row, i % groups) for i, row in enumerate(recordings())]
    name = write(rows, header="enrol,test,label,score,room")
    found, given = (
        evaluate(fastpsr.load(name, **options), by="room", bootstrap=50).groups
        for options in ({}, {"speaker_pattern": PATTERN})
    )
    assert len(found) == groups
    for value, group in found.items():
        assert group.result.bootstrap.n_speakers == 12
        assert group.result.intervals == given[value].result.intervals


def test_a_wrong_label_is_told_of_and_can_be_filtered_out(here):
    rows = [*((*row, "good") for row in recordings()), ("s1/0", "s2/0", 1, 0, "bad")]
    scores = fastpsr.load(write(rows, header="enrol,test,label,score,kind"))
    found, _ = drawn(scores)
    between = sum({a[:3], b[:3]} == {"s1/", "s2/"} for a, b, *_ in rows[:-1])
    assert found.size == 11
    assert f"of {between} non-target trials" in found.notes[0]
    assert drawn(scores.where(kind="good"))[0].size == 12


def test_labels_that_link_everybody_are_refused(here):
    rows = [(a, b, i % 2, llr) for i, (a, b, _, llr) in enumerate(recordings())]
    with pytest.raises(InputError, match=r"450 of the 450 non-target trials.*--speakers"):
        evaluate(fastpsr.load(write(rows)), bootstrap=50)


def test_rows_with_and_without_ids_are_not_paired(here):
    rows = recordings()
    bare = Scores.from_labels([row[3] for row in rows], [row[2] for row in rows])
    with pytest.raises(InputError, match="the ids that show their speakers"):
        fastpsr.table({"a": fastpsr.load(write(rows)), "b": bare}, bootstrap=50)
