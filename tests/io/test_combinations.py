"""Reading options in combination. The expected values come from NumPy."""

from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat

import fastpsr
from fastpsr import FastpsrWarning, InputError, Scores, load
from tests.conftest import uncalibrated
from tests.io.embeddings.scoring import matrix, unit, write_lines
from tests.io.embeddings.writers import write_ark
from tests.io.test_pairing import COSINES, SAME, UPPER, WHO, X, check, refused

pytestmark = [pytest.mark.usefixtures("here"), uncalibrated]

IDS = np.array([f"u{i}" for i in range(36)])
ORDER = (5 * np.arange(36) + 3) % 36  # which moves every row
MATED = np.argwhere(np.triu(SAME, 1)).T
WIDE = np.random.default_rng(1).normal(size=(36, 16))


def write_scores(name="scores"):
    write_lines(name, IDS[UPPER[0]], IDS[UPPER[1]], COSINES[UPPER])


def test_one_set_takes_one_list_of_speakers():
    write_ark("x.ark", IDS, X)
    write_lines("utt2spk", IDS, WHO)
    with pytest.raises(InputError, match="Give one list"):
        load(embeddings="x.ark", speakers="utt2spk,utt2spk")


def test_listed_targets_of_two_sets_keep_their_sides():
    write_ark("gallery.ark", IDS, X), write_ark("probes.ark", IDS, WIDE[:, : X.shape[1]])
    write_lines("mated", IDS, IDS[ORDER])
    files = {"embeddings": "gallery.ark", "test_embeddings": "probes.ark", "key": "mated"}
    expected = unit(X) @ unit(WIDE[:, : X.shape[1]]).T
    check(load(**files, targets_only=True), expected.ravel(), np.eye(36)[ORDER].ravel())


def test_listed_targets_of_one_set_count_both_ways_round():
    pd.DataFrame(COSINES, IDS, IDS).to_csv("matrix")
    write_lines("mated", IDS[MATED[0]], IDS[MATED[1]])
    cells = ~np.eye(36, dtype=bool)
    scores = load("matrix", key="mated", mask="off-diagonal", targets_only=True)
    check(scores, COSINES[cells], SAME[cells])


def test_listed_targets_get_the_checks_of_any_key(cli):
    write_scores()
    write_lines("mated", IDS[MATED[0]], IDS[MATED[1]], ["target"] * MATED.shape[1])
    options = {"key": "mated", "targets_only": True}
    check(load("scores", **options), COSINES[UPPER], SAME[UPPER])
    lines = Path("scores").read_text().splitlines(keepends=True)
    Path("twice").write_text("".join(lines + lines[:1]))
    with pytest.raises(InputError, match="more than once"):
        load("twice", **options)
    del lines[SAME[UPPER].argmax()]
    Path("fewer").write_text("".join(lines))
    with pytest.raises(InputError, match="1 trial of mated with no score"):
        load("fewer", **options)
    with pytest.warns(FastpsrWarning, match="left out 1 trial of mated"):
        assert load("fewer", **options, allow_missing=True).n_tar == MATED.shape[1] - 1
    write_lines("labelled", IDS[UPPER[0]], IDS[UPPER[1]], COSINES[UPPER], 1 * ~SAME[UPPER])
    check(load("labelled", **options), COSINES[UPPER], SAME[UPPER])
    i, j = np.argwhere(~np.eye(36, dtype=bool)).T
    write_lines("both_ways", IDS[i], IDS[j], COSINES[i, j])
    with pytest.raises(InputError, match="both ways round"):
        load("both_ways", **options)
    write_lines("all_mated", IDS[i[SAME[i, j]]], IDS[j[SAME[i, j]]])
    check(load("both_ways", key="all_mated", targets_only=True), COSINES[i, j], SAME[i, j])
    fastpsr.AffineModel([1.0], 0.0).save("m.json")
    words = "apply m.json scores --key mated --targets-only --format nist -o out.tsv"
    refused(cli, "all the trials", *words.split())


def test_a_listed_target_that_a_matrix_masks_out_is_missed():
    with h5py.File("m.h5", "w") as file:
        file["ID/row_ids"], file["ID/column_ids"] = [b"m0", b"m1"], [b"t0", b"t1"]
        file["scores"], file["score_mask"] = np.eye(2), [[1, 1], [1, 0]]
    write_lines("mated", ["m0", "m1"], ["t0", "t1"])
    with pytest.raises(InputError, match="'m1 t1'"):
        load("m.h5", key="mated", targets_only=True)


def test_listed_targets_by_their_rows_numbers():
    np.save("x.npy", X[:4])
    write_lines("mated", [0, 1], [1, 3]), write_lines("from_1", [1, 2], [2, 4])
    options = {"embeddings": "x.npy", "targets_only": True, "allow_missing": True}
    check(load(**options, key="mated"), COSINES[np.triu_indices(4, 1)], [1, 0, 0, 0, 1, 0])
    with pytest.raises(InputError, match="--ids"):
        load(**options, key="from_1")


def test_listed_targets_may_have_one_id():
    write_lines("scores", IDS, X[:, 0]), write_lines("genuine", IDS[ORDER[:9]])
    check(load("scores", key="genuine", targets_only=True), X[:, 0], np.isin(range(36), ORDER[:9]))


def test_paired_vectors_meet_their_key_by_id():
    tests = np.char.add("t", IDS)
    write_ark("a.ark", IDS, X), write_ark("b.ark", tests, X[ORDER])
    labels = np.equal(WHO, np.take(WHO, ORDER)) | (np.arange(36) < 5)
    write_lines("key", IDS[::-1], tests[::-1], np.where(labels, "target", "nontarget")[::-1])
    scores = load(embeddings="a.ark", test_embeddings="b.ark", paired=True, key="key")
    check(scores, COSINES[range(36), ORDER][::-1], labels[::-1])


def test_paired_vectors_go_by_row_where_their_ids_do_not_say_otherwise():
    labels, expected = np.arange(36) % 2, COSINES[range(36), ORDER]
    write_ark("a.ark", IDS, X), write_ark("b.ark", IDS[ORDER], X[ORDER])
    write_ark("repeats.ark", ["u"] * 36, X[ORDER]), write_lines("key", labels)
    for tests in "b.ark", "repeats.ark":
        files = {"embeddings": "a.ark", "test_embeddings": tests, "key": "key", "paired": True}
        with pytest.raises(InputError, match="--ids ''"):
            load(**files)
        check(load(**files, ids=""), expected, labels)
    series = pd.Series(labels)
    check(Scores.from_embeddings(X, X[ORDER], paired=True, trials=series), expected, labels)
    with pytest.raises(InputError, match="index"):
        Scores.from_embeddings(
            pd.DataFrame(X), pd.DataFrame(X).iloc[ORDER], paired=True, trials=labels
        )


@pytest.mark.parametrize("output", ["o.csv", "o.parquet", "o.h5"])
def test_declared_classes_are_saved(output):
    columns = {"score": X[:, 0], "label": np.arange(36) % 2, "gender": np.resize(list("ffm"), 36)}
    pd.DataFrame(columns).to_csv("s.csv", index=False)
    for options, expected in (
        ({"label": "gender", "target": "f", "non_target": "m"}, columns["gender"] == "f"),
        ({"target": "0", "non_target": "1"}, columns["label"] == 0),
    ):
        fastpsr.save(load("s.csv", **options), output)
        check(load(output), X[:, 0], expected)
        assert "gender" in load(output).conditions
        if output == "o.h5":
            check(load(output, target=1, non_target=0), X[:, 0], expected)
            fastpsr.apply(fastpsr.AffineModel([1.0], 0.0), output, output="llrs.csv")
            check(load("llrs.csv"), X[:, 0], expected)
    # One --config may give the same words for the input and for the output.
    if output == "o.h5":
        check(load(output, **options), X[:, 0], expected)
        fastpsr.save(load("s.csv"), output)
        with pytest.raises(InputError, match="were fixed"):
            load(output, **options)
    else:
        with pytest.raises(InputError, match="unknown label"):
            load(output, **options)


def test_a_list_of_trials_weights_embeddings():
    columns = {"enrol": ["0", "0", "1"], "test": ["1", "2", "2"], "label": [1, 0, 0]}
    trials = pd.DataFrame(columns | {"trial_weight": [1.0, 5.0, 9.0]})
    expected = Scores.from_labels(COSINES[[0, 0, 1], [1, 2, 2]], [1, 0, 0], [1, 5, 9])
    found = fastpsr.evaluate(Scores.from_embeddings(X, trials=trials))
    assert found.cllr == pytest.approx(fastpsr.evaluate(expected).cllr)


def test_a_list_of_speakers_labels_a_list_of_scores_whatever_its_header():
    pd.DataFrame({"enrol": IDS[UPPER[0]], "test": IDS[UPPER[1]], "score": COSINES[UPPER]}).to_csv(
        "s"
    )
    write_lines("utt2spk", IDS[ORDER], np.take(WHO, ORDER))
    check(load("s", speakers="utt2spk", header=True), COSINES[UPPER], SAME[UPPER])


def test_options_that_find_nothing_are_refused():
    write_ark("x.ark", IDS, X), write_lines("utt2spk", IDS, WHO)
    write_lines("models", ["M", "N"], IDS[:2])
    with pytest.raises(InputError, match="finds no speaker"):
        load(embeddings="x.ark", enrolments="models", speakers="utt2spk", speaker_pattern="none")
    fastpsr.save(load(embeddings="x.ark", speakers="utt2spk"), "s.h5")
    with pytest.raises(InputError, match="no id 'nope'"):
        load("s.h5", ids="nope")


@pytest.mark.parametrize(
    ("name", "save"), [("e.npz", np.savez), ("e.mat", lambda n, **a: savemat(n, a))]
)
def test_numbers_choose_the_columns_of_an_array_among_others(name, save):
    logits, labels = X[:, :2].astype(float), np.arange(36) % 2
    save(name, labels=labels, logits=logits)
    check(load(name, score="2-1"), logits[:, 1] - logits[:, 0], labels)
    check(load(name, score=2), logits[:, 1], labels)
    save(name, labels=labels, logits=logits, others=logits)
    with pytest.raises(InputError, match="could be columns of any"):
        load(name, score="2-1")


def test_a_difference_is_of_two_columns_and_the_model_remembers_them(cli):
    frame = pd.DataFrame({"0": X[:, 0], "1": X[:, 1], "label": np.arange(36) % 2}).astype(float)
    check(load(frame, score="1-0"), frame["1"] - frame["0"], frame["label"])
    for score, words in ("2-1", "names or their places"), ("1-1", "twice"), ("1-0,1", "difference"):
        with pytest.raises(InputError, match=words):
            load(frame, score=score)
    frame.rename(columns={"0": "no", "1": "yes"}).to_csv("s.csv", index=False)
    trained = cli("fit", "s.csv", "--score", "yes-no", "-o", "m.json", "--json").json
    result = cli("evaluate", "s.csv", "--model", "m.json", "--json").json
    assert result["cllr"] == pytest.approx(trained["objective"] / np.log(2))


def test_a_histogram_is_one_column_of_one_file(cli):
    write_lines("tar", [3, 4]), write_lines("two", [0, 1, 5], [100, 40, 10])
    Path("parts").mkdir()
    write_lines("parts/1", [100, 40]), write_lines("parts/2", [10, 4])
    for non in "two", "parts":
        refused(cli, "one count on each", "info", "--tar", "tar", "--non", non, "--histogram")


def test_a_missing_first_or_last_shard_is_noticed(cli):
    def folder(name, *files):
        Path(name).mkdir()
        for file in files:
            write_lines(f"{name}/{file}", X[:, 0], np.arange(36) % 2)
        return name

    refused(cli, "one of 4 shards", "info", folder("a", "p-0-of-4", "p-1-of-4", "p-2-of-4"))
    refused(cli, "one of 4 shards", "info", folder("b", "p-0-of-4"))
    assert load(folder("best-1-of-10", "p1", "p2", "p3")).n_tar == 54
    assert load(folder("days", "01-03", "01-04", "01-05")).n_tar == 54
    with pytest.raises(InputError, match="skip '1'"):
        load(folder("c", "p2", "p3", "p4"))


def test_whole_numbers_and_gaps_in_a_condition():
    sides = {"enrol_age": ["15", "15", "", "", "19"], "test_age": ["15.0", "15", "", "", "19.0"]}
    scores = Scores.from_labels([1, 2, 3, 4, 5], [1, 0, 1, 0, 1], conditions=sides)
    assert scores.where(test_age=15).arrays()[0].tolist() == [1, 2]
    with pytest.warns(FastpsrWarning):
        result = fastpsr.evaluate(scores, by="age")
    assert (list(result.groups), result.n_mixed) == (["15", "19"], 2)


def test_a_table_may_have_its_ids_in_a_later_column(cli):
    write_scores(), write_lines("utt2spk", IDS, WHO)
    ages = np.arange(36) + 0.5
    pd.DataFrame({"age": ages, "utterance": IDS}).iloc[ORDER].to_csv("meta.csv", index=False)
    scores = load("scores", speakers="utt2spk", meta="meta.csv", where={"min_age": {">": 20}})
    check(scores, COSINES[UPPER][UPPER[0] >= 20], SAME[UPPER][UPPER[0] >= 20])
    ages[5] = np.nan
    pd.DataFrame({"utterance": IDS, "age": ages}).to_csv("meta.csv", index=False)
    words = "info scores --speakers utt2spk --meta meta.csv --where min_age>2"
    refused(cli, "the row 'u5' of meta.csv", *words.split())


def test_the_empty_half_of_a_matrix_is_never_counted():
    def both_ways(values, mask):
        np.save("m.npy", values), write_lines("who", WHO)
        yield lambda: load("m.npy", row_speakers="who", mask=mask)
        yield lambda: Scores.from_matrix(values, speakers=(WHO, WHO), mask=mask)

    for read in both_ways(np.triu(COSINES), "upper"):
        check(read(), COSINES[UPPER], SAME[UPPER])
    for half, mask in (np.tril, "upper"), (np.tril, "off-diagonal"), (np.triu, "off-diagonal"):
        for read in both_ways(half(COSINES), mask):
            with pytest.raises(InputError, match="has no scores"):
                read()


def test_a_key_cannot_take_the_empty_half_either():
    pd.DataFrame(np.tril(COSINES), IDS, IDS).to_csv("m.csv")
    write_lines("key", IDS[UPPER[0]], IDS[UPPER[1]], np.where(SAME[UPPER], "target", "nontarget"))
    with pytest.raises(InputError, match="no scores above"):
        load("m.csv", matrix=True, key="key")
    with pytest.raises(InputError, match="no scores above"):
        Scores.from_matrix(np.tril(COSINES), SAME, mask=np.triu(np.ones_like(SAME), 1))
    sparse = np.eye(36) + np.eye(36, k=-30)  # as a matcher that gives most impostors 0
    assert Scores.from_matrix(sparse, np.eye(36)).n_non == 36 * 35


def test_sparse_vectors_are_known_again():
    values = np.maximum(np.random.default_rng(2).normal(size=(300, 512)) - 1.3, 0)
    who = np.arange(300) // 3
    with pytest.warns(FastpsrWarning, match="against themselves"):
        assert Scores.from_embeddings(values, values.copy(), speakers=(who, who)).n_tar == 600


def test_a_matrix_with_speakers_along_its_edges_needs_a_mask():
    pd.DataFrame(COSINES, WHO, WHO).to_csv("m.csv")
    with pytest.raises(InputError, match="one set against itself"):
        load("m.csv", matrix=True, label="enrol,test")
    check(load("m.csv", mask="upper", label="enrol,test"), COSINES[UPPER], SAME[UPPER])


def test_a_recording_is_known_again_after_scaling_and_rounding():
    copies = unit(WIDE)[ORDER].round(6)
    expected = Scores.from_embeddings(WIDE, speakers=WHO, cohort=WIDE, top=10).arrays()
    found = Scores.from_embeddings(WIDE, speakers=WHO, cohort=copies, top=10).arrays()
    assert_allclose(found[0], expected[0], atol=1e-3)
    with pytest.warns(FastpsrWarning, match="against themselves"):
        scores = Scores.from_embeddings(WIDE, copies, speakers=(WHO, np.take(WHO, ORDER)))
    assert scores.n_tar == SAME.sum() - 36


def test_rows_numbers_never_stand_in_for_other_numbers():
    frame = pd.DataFrame(X[ORDER]).add_prefix("e")
    frame.assign(sample_no=ORDER).to_csv("x.csv", index=False)
    write_lines("key", *UPPER, np.where(SAME[UPPER], "target", "nontarget"))
    with pytest.raises(InputError, match="'sample_no'"):
        load(embeddings="x.csv", key="key")
    check(load(embeddings="x.csv", key="key", ids="sample_no"), COSINES[UPPER], SAME[UPPER])

    np.save("x.npy", X)
    write_lines("from_1", UPPER[0] + 1, UPPER[1] + 1, np.where(SAME[UPPER], "target", "nontarget"))
    with pytest.raises(InputError, match="0 to 35"):
        load(embeddings="x.npy", key="from_1", allow_missing=True)

    frame.set_index(ORDER).to_csv("shuffled.csv"), write_lines("who", np.take(WHO, ORDER))
    with pytest.raises(InputError, match="numbered out of order"):
        load(embeddings="shuffled.csv", speakers="who")
    assert load(embeddings="shuffled.csv", speakers="who", ids="").n_tar == MATED.shape[1]

    numbers = list(map(str, range(18)))
    write_ark("a.ark", numbers, X[:18]), write_ark("b.ark", numbers, X[18:])
    write_lines("utt2spk", numbers, WHO[:18])
    with pytest.raises(InputError, match="Give a pair"):
        load(embeddings="a.ark", test_embeddings="b.ark", speakers="utt2spk")


def test_other_columns_are_not_taken_for_vectors():
    frame = pd.DataFrame(WIDE).add_prefix("e").assign(bbox=WIDE[:, :4].tolist(), speaker=WHO)
    frame.to_parquet("x.parquet")
    with pytest.raises(InputError, match=r"x\.parquet:e0\.\.e15"):
        load(embeddings="x.parquet")
    check(load(embeddings="x.parquet:e0..e15"), matrix(WIDE)[UPPER], SAME[UPPER])
    np.savetxt("x.txt", np.c_[WIDE, np.arange(36) % 6])
    with pytest.raises(InputError, match=r"FILE:1\.\.16"):
        load(embeddings="x.txt")


def test_vectors_as_pandas_and_numpy_save_them():
    frame = pd.DataFrame({"id": IDS, "speaker": WHO, "embedding": WIDE.tolist()})
    frame.to_csv("x.csv", index=False), np.savetxt("mean.txt", WIDE.mean(axis=0))
    expected = matrix(WIDE - WIDE.mean(axis=0))[UPPER]
    check(load(embeddings="x.csv", centre="mean.txt"), expected, SAME[UPPER])
    frame.loc[3, "embedding"] = None
    frame.to_parquet("x.parquet")
    values, _ = load(embeddings="x.parquet").arrays()
    assert_array_equal(np.isnan(values), (UPPER[0] == 3) | (UPPER[1] == 3))


def test_speakers_by_row_as_pandas_saves_them():
    np.save("x.npy", X)
    pd.DataFrame({"speaker": WHO, "gender": np.resize(["f", "m"], 36)}).to_csv(
        "two.csv", index=False
    )
    pd.Series(WHO).to_csv("one.csv", index=False)
    for speakers in "two.csv", "two.csv:speaker", "one.csv:0":
        check(load(embeddings="x.npy", speakers=speakers), COSINES[UPPER], SAME[UPPER])


def test_trials_are_drawn_on_request_and_still_joined_by_id():
    write_scores()
    labels = np.where(SAME[UPPER], "target", "nontarget")
    parts = np.arange(len(labels)) % 5
    columns = {"enrol": IDS[UPPER[0]], "test": IDS[UPPER[1]], "label": labels, "part": parts}
    key = pd.DataFrame(columns)[::-1]
    bare = Scores.from_labels(
        COSINES[UPPER][::-1], key["label"].to_numpy(), conditions={"part": parts[::-1]}
    )
    with pytest.warns(FastpsrWarning, match="independent"):
        expected = fastpsr.evaluate(bare, bootstrap=50, by="part")
    found = fastpsr.evaluate(load("scores", key=key, speakers="trials"), bootstrap=50, by="part")
    assert found.bootstrap.speakers_from == "trials"
    for ours, theirs in (found, expected), (found.groups["3"].result, expected.groups["3"].result):
        assert_allclose(ours.intervals["eer"], theirs.intervals["eer"])
