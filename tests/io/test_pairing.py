"""Rows are paired by id, or the files are refused. The expected values come from NumPy."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat

import fastpsr
from fastpsr import FastpsrWarning, InputError, Scores, load
from tests import oracle
from tests.conftest import uncalibrated
from tests.io.embeddings.scoring import matrix, unit, voices, write_lines
from tests.io.embeddings.writers import write_ark

pytestmark = [pytest.mark.usefixtures("here"), uncalibrated]

X, _, WHO = voices(n=36, speakers=6)
IDS = [f"u{i}" for i in range(36)]  # whose sorted order is not their natural one
UPPER, SAME = np.triu_indices(36, 1), np.equal.outer(WHO, WHO)
COSINES = matrix(X)


def check(scores, expected, labels):
    values, is_target = scores.arrays()
    assert_allclose(values, expected, atol=1e-6)
    assert_array_equal(is_target, labels)


def refused(cli, words, *arguments):
    outcome = cli(*arguments)
    assert (outcome.code, words in outcome.err) == (2, True), outcome


def test_a_bare_array_takes_no_ids_from_a_list_of_speakers(cli):
    np.save("x.npy", X)
    write_lines("utt2spk", *zip(*sorted(zip(IDS, WHO, strict=True)), strict=True))
    write_lines("from_one", range(1, 37), WHO)
    for way in ("--speakers", "utt2spk"), ("--meta", "speaker=utt2spk"):
        refused(cli, "give that as --ids", "evaluate", "--embeddings", "x.npy", *way)
    off_by_one = "--speakers", "from_one", "--allow-missing"
    refused(cli, "give that as --ids", "evaluate", "--embeddings", "x.npy", *off_by_one)
    write_lines("ids", IDS)
    write_lines("who", WHO)
    for options in {"ids": "ids", "speakers": "utt2spk"}, {"speakers": "who"}:
        check(load(embeddings="x.npy", **options), COSINES[UPPER], SAME[UPPER])


def test_a_shuffled_index_is_not_paired_with_a_key_that_has_no_ids(cli):
    frame = pd.DataFrame({"score": COSINES[UPPER], "label": SAME[UPPER]})
    shuffled = frame.sample(frac=1, random_state=0)
    shuffled[["score"]].to_csv("s.csv")
    frame[["label"]].to_csv("k.csv", index=False)
    refused(cli, "are out of order", "evaluate", "s.csv", "--key", "k.csv")
    with pytest.raises(InputError, match="are out of order"):
        load(shuffled[["score"]], key=frame[["label"]])
    frame[["label"]].to_csv("k.csv")
    check(load("s.csv", key="k.csv"), frame.score, frame.label)
    shuffled[["label"]].to_csv("k.csv", index=False)
    check(load("s.csv", key="k.csv", ids=""), shuffled.score, shuffled.label)


def test_a_sparse_scp_is_checked_against_the_keys_of_its_archive(cli):
    Path("x.scp").write_text("".join(write_ark("x.ark", IDS[10:], X[10:])[::2]))
    write_lines("utt2spk", IDS, WHO)
    inputs = "evaluate", "--embeddings", "x.scp", "--speakers", "utt2spk"
    assert cli(*inputs).code == 0
    write_ark("x.ark", IDS[10:][::-1], X[10:][::-1])
    refused(cli, "The archive has changed", *inputs)


@pytest.mark.parametrize("prefix", ["", "t"])
def test_templates_serve_both_sides(cli, prefix):
    np.save("x.npy", X)
    names = [f"{prefix}{35 - i}" for i in range(12)]
    write_lines("templates", names, *np.arange(36).reshape(12, 3).T)
    i, j = np.triu_indices(12, 1)
    labels = (i + j) % 3 == 0
    write_lines("key", np.array(names)[i], np.array(names)[j], 1 * labels)
    options = {"embeddings": "x.npy", "enrolments": "templates", "key": "key"}
    means = X.reshape(12, 3, -1).mean(axis=1, dtype=float)
    if prefix:
        check(load(**options), matrix(means)[i, j], labels)
        write_lines("key", ["t35", "t35"], ["t34", "7"], [1, 0])
        check(load(**options), [matrix(means)[0, 1], matrix(means, X)[0, 7]], [1, 0])
        return
    inputs = "--embeddings", "x.npy", "--enrolments", "templates", "--key", "key"
    refused(cli, "'34' is both a model of templates and a vector", "evaluate", *inputs)
    check(load(**options, tests="models"), matrix(means)[i, j], labels)
    with pytest.warns(FastpsrWarning, match="one of those enrolled"):
        check(load(**options, tests="vectors"), matrix(means, X)[i, 35 - j], labels)


def test_a_key_beside_embeddings_may_not_have_a_trial_twice(cli):
    write_ark("x.ark", IDS, X)
    Path("key").write_text("1 u0 u1\n0 u0 u2\n0 u0 u1\n")
    refused(cli, "1 trial more than once", "evaluate", "--embeddings", "x.ark", "--key", "key")


@pytest.mark.parametrize("file", ["x.ark", "x.npy"])
def test_no_recording_is_scored_against_itself(file):
    write_ark("x.ark", IDS, X)
    np.save("x.npy", X)
    write_lines("who", WHO)
    with pytest.warns(FastpsrWarning, match="against themselves were left out"):
        scores = load(embeddings=file, test_embeddings=file, speakers="who")
    others = ~np.eye(36, dtype=bool)
    check(scores, COSINES[others], SAME[others])


@pytest.mark.parametrize("top", [None, 7])
def test_a_speaker_is_left_out_of_their_own_cohort(cli, top):
    nearest = [np.sort(row[~own])[-(top or 0) :] for row, own in zip(COSINES, SAME, strict=True)]
    normalised = np.array(
        [(row - own.mean()) / own.std() for row, own in zip(COSINES, nearest, strict=True)]
    )
    expected = (normalised + normalised.T)[UPPER] / 2
    check(Scores.from_embeddings(X, speakers=WHO, cohort=X[::-1], top=top), expected, SAME[UPPER])
    write_ark("x.ark", [f"{who}/{id_}" for who, id_ in zip(WHO, IDS, strict=True)], X)
    options = {"embeddings": "x.ark", "cohort": "x.ark", "cohort_top": top}
    check(load(**options, speaker_pattern="^[^/]+"), expected, SAME[UPPER])
    refused(cli, "Give --speakers", "info", "--embeddings", "x.ark", "--cohort", "x.ark")


def test_the_subsets_of_asvspoof_2021_are_never_pooled(cli):
    rows = range(60)
    names, words = [f"LA_E_{i}" for i in rows], ["bonafide", "spoof"] * 30
    subsets, scores = ["eval", "progress", "hidden"] * 20, np.sin(rows) - np.arange(60) % 2
    fields = ["LA_0009"] * 60, names, ["alaw"] * 60, ["ita_tx"] * 60, ["A07"] * 60, words
    write_lines("key", *fields, ["notrim"] * 60, subsets)
    write_lines("appended", *fields, ["notrim"] * 60, subsets, scores)
    write_lines("scores", names, scores)
    fastpsr.AffineModel([1.0], 0.0).save("m.json")
    assert cli("apply", "m.json", "scores", "--key", "key", "-o", "llr.h5").code == 0
    eer = oracle.Ranking(scores[::3], np.arange(0, 60, 3) % 2 == 0).metrics()["eer"]
    for file in "llr.h5", "appended":
        refused(cli, "--where subset=eval", "evaluate", file)
        assert cli("evaluate", file, "--where", "subset=eval", "--json").json[
            "eer"
        ] == pytest.approx(eer)
    own = pd.DataFrame({"score": scores, "label": words, "subset": ["dev", "dev", "eval"] * 20})
    assert load(own).n_tar == 30


@pytest.mark.parametrize("scores", [(), ("s.csv",)])
def test_speakers_that_are_given_twice_must_agree(cli, scores):
    write_ark("x.ark", IDS, X)
    write_lines("utt2spk", IDS, WHO)
    pairs = {"enrol": np.array(IDS)[UPPER[0]], "test": np.array(IDS)[UPPER[1]]}
    pd.DataFrame(pairs | {"score": COSINES[UPPER], "label": SAME[UPPER]}).to_csv("s.csv")
    inputs = "info", *(scores or ("--embeddings", "x.ark")), "--meta", "meta.csv"
    pd.DataFrame({"utt": IDS, "speaker": WHO}).to_csv("meta.csv", index=False)
    assert cli(*inputs, "--speakers", "utt2spk").code == 0
    pd.DataFrame({"utt": IDS, "speaker": WHO[::-1]}).to_csv("meta.csv", index=False)
    refused(cli, "more than one speaker", *inputs, "--speakers", "utt2spk")
    if scores:
        refused(cli, "given twice, and differ", *inputs, "--speakers", "enrol,test")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["s", "--key-ids", "1,2"], "--key-ids goes with --key"),
        (["--tar", "t", "--non", "n", "--target", "same"], "no such column was read"),
        (["--embeddings", "x.ark", "--speakers", "who", "--non-target", "b"], "no such column"),
        (["--embeddings", "x.ark", "--speakers", "who", "--cohort", ""], "has an empty name"),
        (["s", "--key", ""], "has an empty name"),
        (["s", "--id-pattern", "u.*"], "there is only one file"),
        (["s", "--paired"], "--paired goes with --test-embeddings"),
        (["s.npz", "--header"], "are for text"),
    ],
)
def test_an_option_with_nothing_to_act_on_is_refused(cli, words, message):
    write_ark("x.ark", IDS, X)
    write_lines("who", WHO)
    write_lines("s", IDS, X[:, 0], ["target", "nontarget"] * 18)
    write_lines("t", X[:, 0]), write_lines("n", X[:, 1])
    np.savez("s.npz", tar=X[:, 0], non=X[:, 1])
    refused(cli, message, "evaluate", *words)


def frame_of(**columns):
    return pd.concat([pd.DataFrame(columns), pd.DataFrame(X.astype(float))], axis=1)


TABLES = {
    "bare": (lambda: np.savetxt("x", X, delimiter=","), {"speakers": "who"}),
    "blanks": (lambda: np.savetxt("x", X), {"speakers": "who"}),
    "pandas": (lambda: pd.DataFrame(X).to_csv("x"), {"speakers": "who"}),
    "no index": (lambda: pd.DataFrame(X).to_csv("x", index=False), {"speakers": "who"}),
    "ids as index": (lambda: pd.DataFrame(X, IDS).to_csv("x"), {"speakers": "utt2spk"}),
    "speaker": (lambda: frame_of(speaker=WHO).to_csv("x", index=False), {}),
    "commas": (lambda: frame_of(speaker=WHO).to_csv("x", sep=";", decimal=","), {}),
    "ids first": (
        lambda: frame_of(id=IDS).to_csv("x", index=False, header=False),
        {"speakers": "utt2spk"},
    ),
    "class first": (
        lambda: frame_of(who=WHO).to_csv("x", index=False, header=False),
        {"speakers": "1"},
    ),
    "named ids": (
        lambda: frame_of(clip=IDS).to_csv("x", index=False),
        {"speakers": "utt2spk", "ids": "clip"},
    ),
    "label": (
        lambda: pd.DataFrame({"v": list(X), "label": WHO}).to_parquet("x"),
        {"speakers": "label"},
    ),
    "mat": (lambda: savemat("x", {"x": X, "speaker": WHO}), {}),
    "mat by columns": (lambda: savemat("x", {"x": X.T, "ids": IDS}), {"speakers": "utt2spk"}),
}


@pytest.mark.parametrize("kind", TABLES)
def test_embeddings_in_tables(kind):
    write_lines("who", WHO)
    write_lines("utt2spk", IDS[::-1], WHO[::-1])
    write, options = TABLES[kind]
    write()
    file = "x.mat" if Path("x.mat").exists() else "x"
    check(load(embeddings=file, **options), COSINES[UPPER], SAME[UPPER])


def test_columns_with_names_of_their_own_are_chosen_by_the_first_and_the_last(cli):
    names = ["K39", "Ti49", "Mn55", "Rb85"]
    pd.DataFrame(X[:, :4], columns=names).assign(Item=WHO, Piece=1).to_csv("glass.csv", index=False)
    refused(cli, "as in FILE:K39..Rb85", "info", "--embeddings", "glass.csv")
    scores = load(embeddings="glass.csv:K39..Rb85", speakers="Item")
    check(scores, matrix(X[:, :4])[UPPER], SAME[UPPER])


@pytest.mark.parametrize(
    ("write", "given"),
    [
        (lambda: pd.DataFrame({"c": WHO, "p": IDS}).to_csv("w", index=False, header=False), "w"),
        (lambda: pd.DataFrame({"class": WHO, "path": IDS}).to_csv("w", index=False), "w"),
        (lambda: write_lines("w", ["Talker", *WHO]), "w"),
        (lambda: write_lines("w", ["who", *(who.replace("s", "") for who in WHO)]), "w:who"),
        (lambda: pd.DataFrame({"label": WHO}).to_parquet("w"), "w"),
        (lambda: pd.DataFrame({"id": IDS, "n": 1, "label": WHO})[::-1].to_parquet("w"), "w"),
        (lambda: pd.DataFrame({"id": IDS, "n": 1, "talker": WHO}).to_parquet("w"), "w:talker"),
    ],
)
def test_lists_of_speakers(write, given):
    write_ark("x.ark", IDS, X)
    write()
    check(load(embeddings="x.ark", speakers=given), COSINES[UPPER], SAME[UPPER])


def test_the_pairs_of_lfw():
    ids = [f"Ann_{who}/Ann_{who}_{i:04}.jpg" for i, who in enumerate(WHO)]
    write_ark("x.ark", ids, X)
    mated, others = (np.argwhere(np.triu(each, 1))[:6] for each in (SAME, ~SAME))
    pairs = np.concatenate([mated[:3], others[:3], mated[3:], others[3:]])
    lines = [
        f"Ann_{WHO[i]}\t{i}\t" + f"Ann_{WHO[j]}\t" * (not SAME[i, j]) + f"{j}" for i, j in pairs
    ]
    Path("pairs.txt").write_text("\n".join(["2\t3", *lines]) + "\n")
    scores = load(embeddings="x.ark", key="pairs.txt")
    check(scores, COSINES[*pairs.T], SAME[*pairs.T])
    check(scores.where(fold=2), COSINES[*pairs[6:].T], SAME[*pairs[6:].T])
    Path("pairs.txt").write_text("\n".join(["2\t3", *lines[:-1]]) + "\n")
    with pytest.raises(InputError, match="11 pairs, and its first line promises 12"):
        load(embeddings="x.ark", key="pairs.txt")


def test_two_arrays_are_paired_row_by_row_on_request(cli):
    other, labels = np.roll(X, 1, axis=0), np.array(WHO) == np.roll(WHO, 1)
    np.save("a.npy", X), np.save("b.npy", other), np.save("y.npy", labels)
    inputs = "evaluate", "--embeddings", "a.npy", "--test-embeddings", "b.npy", "--key", "y.npy"
    refused(cli, "add --paired", *inputs)
    expected = (unit(X) * unit(other)).sum(axis=1)
    check(
        load(embeddings="a.npy", test_embeddings="b.npy", key="y.npy", paired=True),
        expected,
        labels,
    )
    check(Scores.from_embeddings(X, other, trials=labels, paired=True), expected, labels)
    assert cli(*inputs, "--paired", "--json").json["n_tar"] == labels.sum()


def test_a_key_may_list_only_the_targets(cli):
    ids, (i, j) = np.array(IDS), np.argwhere(np.triu(SAME, 1)).T
    write_ark("x.ark", IDS, X)
    write_lines("scores", ids[UPPER[0]], ids[UPPER[1]], COSINES[UPPER])
    pd.DataFrame(COSINES, IDS, IDS).to_csv("matrix")
    write_lines("mated", ids[i], ids[j])
    write_lines("turned", ids[j], ids[i])
    refused(cli, "--targets-only", "evaluate", "scores", "--key", "mated")
    for files, options in (
        (["scores"], {"key": "mated"}),
        ([], {"key": "turned", "embeddings": "x.ark"}),
        (["matrix"], {"key": "turned", "mask": "upper"}),
    ):
        check(load(*files, **options, targets_only=True), COSINES[UPPER], SAME[UPPER])
    refused(cli, "other way round", "evaluate", "scores", "--key", "turned", "--targets-only")


@pytest.mark.parametrize("save", [savemat, lambda name, arrays: np.savetxt(name, *arrays.values())])
def test_users_by_attempts(cli, save):
    tar, non = X[:3, :2].astype(float), X[3:6, :3].astype(float)
    save("g.mat", {"g": tar}), save("i.mat", {"i": non})
    refused(cli, "--matrix", "evaluate", "--tar", "g.mat", "--non", "i.mat")
    scores = load(tar="g.mat", non="i.mat", matrix=True)
    check(scores, np.r_[tar.ravel(), non.ravel()], [1] * 6 + [0] * 9)


def test_the_difference_of_two_columns():
    logits, labels = X[:, :2], np.arange(36) % 2
    np.save("s.npy", logits), np.save("y.npy", labels)
    difference = logits[:, 1].astype(float) - logits[:, 0]
    check(load("s.npy", key="y.npy", score="2-1"), difference, labels)
    check(load("s.npy", key="y.npy", score=2), logits[:, 1], labels)
    frame = pd.DataFrame({"log-spoof": logits[:, 0], "log-real": logits[:, 1], "label": labels})
    frame.to_csv("s.csv", index=False)
    check(load("s.csv", score="log-real - log-spoof"), difference, labels)
    fastpsr.apply(fastpsr.AffineModel([2], 0), "s.npy", score="2-1", output="o.npy")
    assert_allclose(np.load("o.npy"), 2 * difference)
    with pytest.raises(InputError, match="no column 3"):
        load("s.npy", key="y.npy", score=3)


def test_the_log_posteriors_of_a_real_system(shared):
    folder = shared / "real/forensic_voice"
    logits = np.load(folder / "scores.npy").astype(float)
    scores = load(folder / "scores.npy", key=folder / "targets.npy", score="2-1")
    check(scores, logits[:, 1] - logits[:, 0], np.load(folder / "targets.npy"))


def test_a_matrix_whose_equal_ids_are_the_targets(cli):
    scores = matrix(X[:18], X[18:])
    pd.DataFrame(scores, IDS[:18], IDS[:18]).iloc[::-1].to_csv("m.csv")
    refused(cli, "add --label enrol,test", "evaluate", "m.csv", "--matrix")
    found = load("m.csv", matrix=True, label="enrol,test")
    check(found, scores[::-1].ravel(), np.eye(18)[::-1].ravel())


def test_the_matrices_of_bssr1(shared):
    path = shared / "real/bssr1/face-C.csv.gz"
    lines = [line.split(",")[1:] for line in gzip.decompress(path.read_bytes()).decode().split()]
    expected = np.array(lines[1:], float)
    check(load(path, matrix=True, label="enrol,test"), expected.ravel(), np.eye(517).ravel())


@pytest.mark.parametrize(
    ("scores", "key"),
    [
        ("u1 0.9\nu2 -0.5\n", "u2 eval spoof\nu1 eval bonafide\n"),
        ("u1 0.9\nu2 -0.5\n", "u2 a nontarget\nu1 a target\n"),
        (
            "m u1 0.9\nm u2 -0.5\n",
            "modelid\tsegmentid\tside\ttargettype\nm\tu2\ta\tnontarget\nm\tu1\ta\ttarget\n",
        ),
        (
            "spk\tfilename\tasv-score\nm\tu1\t0.9\nm\tu2\t-0.5\n",
            "spk\tfilename\tcm-label\tasv-label\nm\tu2\tbonafide\tnontarget\nm\tu1\tbonafide\ttarget\n",
        ),
    ],
)
def test_files_with_different_numbers_of_ids_are_joined(scores, key):
    Path("s").write_text(scores), Path("k").write_text(key)
    check(load("s", key="k"), [-0.5, 0.9], [0, 1])


def test_a_histogram_of_impostors():
    Path("non").write_text("100\n40\n10\n10\n"), Path("tar").write_text("2\n3\n3\n")
    scores = load(tar="tar", non="non", histogram=True)
    check(scores, np.r_[2, 3, 3, np.repeat(range(4), [100, 40, 10, 10])], [1] * 3 + [0] * 160)
    Path("non").write_text("0.5\n1.5\n")
    with pytest.raises(InputError, match="not a histogram"):
        load(tar="tar", non="non", histogram=True)


@pytest.mark.parametrize("value", [np.nan, np.inf, 0])
def test_the_trials_of_an_unusable_vector_can_be_left_out(cli, value):
    write_ark("x.ark", IDS, np.where(np.arange(36)[:, None] == 4, value, X))
    write_lines("who", WHO)
    inputs = "evaluate", "--embeddings", "x.ark", "--speakers", "who", "--json"
    refused(cli, "vector 'u4' of x.ark is all zeros, or has a NaN", *inputs)
    result, kept = cli(*inputs, "--drop-invalid").json, (UPPER[0] != 4) & (UPPER[1] != 4)
    assert result["n_dropped"] == 35
    expected = oracle.Ranking(COSINES[UPPER][kept], SAME[UPPER][kept]).metrics()["eer"]
    assert result["eer"] == pytest.approx(expected)
    refused(cli, "is all zeros, or has a NaN", *inputs, "--cohort", "x.ark", "--drop-invalid")


def test_a_key_of_matrices_alone_is_refused(cli):
    np.save("x.npy", X)
    np.savez("pairs.npz", pairs=np.c_[UPPER], more=np.eye(3))
    refused(cli, "pairs.npz", "evaluate", "--embeddings", "x.npy", "--key", "pairs.npz")


@pytest.mark.parametrize("name", ["x.npy", "x.npz", "x.mat"])
@pytest.mark.parametrize("way", [(), ("--embeddings",)])
def test_a_header_that_claims_too_much_is_refused(cli, name, way):
    import zipfile

    with Path("x.npy").open("wb") as stream:
        header = {"descr": "<f4", "fortran_order": False, "shape": (10**10, 256)}
        np.lib.format.write_array_header_1_0(stream, header)
        stream.write(X.tobytes())
    with zipfile.ZipFile("x.npz", "w") as archive:
        archive.write("x.npy", "scores.npy")
    savemat("x.mat", {"x": X})
    shape = np.int32(X.shape).tobytes()
    Path("x.mat").write_bytes(
        Path("x.mat").read_bytes().replace(shape, np.int32([2e9, 256]).tobytes())
    )
    refused(cli, "damaged", "info", *way, name)


def test_text_in_a_column_of_numbers_is_found_in_its_own_table(cli):
    write_lines(
        "s", np.array(IDS)[UPPER[0]], np.array(IDS)[UPPER[1]], COSINES[UPPER], 1 * SAME[UPPER]
    )
    ages = [*range(10, 15), "unknown", *range(16, 46)]
    pd.DataFrame({"utt": IDS, "age": ages}).to_csv("meta.csv", index=False)
    words = "the text 'unknown' at the row 'u5' of meta.csv"
    refused(cli, words, "evaluate", "s", "--meta", "meta.csv", "--where", "min_age>20")
