"""Matrices give the figures of the list of trials that they stand for."""

import pickle
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastpsr
from fastpsr import FastpsrWarning, InputError, Scores, load
from fastpsr.engine.spool import Spool
from tests import oracle

pytestmark = pytest.mark.usefixtures("here", "small_blocks")

DOUBLE = fastpsr.AffineModel([2.0], 0.0)
STORAGE = [{}, {"chunks": (5, 7), "compression": "gzip", "fletcher32": True}]


def bosaris(path, rows, columns, storage=(), **matrices):
    with h5py.File(path, "w") as file:
        file["ID/row_ids"], file["ID/column_ids"] = np.array(rows, "S"), np.array(columns, "S")
        for name, values in matrices.items():
            file.create_dataset(name, data=values, **dict(storage))
    return path


def some_of(rng, ids):
    """The ids as they are, or with some missing, some more, or in another order."""
    if rng.random() < 0.4:
        ids = [each for each in ids if rng.random() < 0.9]
    if rng.random() < 0.4:
        ids = sorted([*ids, "a0x", "z1", "z2"])
    return rng.permutation(ids).tolist() if rng.random() < 0.5 else ids


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.sampled
def test_matrices_are_joined_as_a_dict_would_join_them(seed, recwarn):
    rng = np.random.default_rng(seed)
    ids = [f"a{i:02}" for i in range(14)], [f"b{i:02}" for i in range(23)]
    key = rng.choice([1, -1, -1, 0][: rng.integers(3, 5)], (14, 23)).astype(
        rng.choice(["i1", "f8"])
    )
    bosaris("key.h5", *ids, STORAGE[seed % 2], trial_mask=key)
    labels = {(ids[0][i], ids[1][j]): key[i, j] > 0 for i, j in np.argwhere(key)}
    systems = []
    for name in "ab"[: 1 + seed // 30]:
        rows, columns = (some_of(rng, side) for side in ids)
        mask = rng.random((len(rows), len(columns))) < rng.choice([0.9, 1])
        values = np.where(mask, rng.normal(size=mask.shape), rng.choice([np.inf, np.nan, 1e30]))
        storage = STORAGE[seed // 2 % 2]
        bosaris(name, rows, columns, storage, scores=values, score_mask=mask.astype("i1"))
        systems.append({(rows[i], columns[j]): values[i, j] for i, j in np.argwhere(mask)})
    files = list("ab"[: len(systems)])

    if missing := len(set(labels) - set(systems[0])):
        with pytest.raises(
            InputError, match=f"found {missing} trials? of key.h5 with no score in a"
        ):
            load(*files, key="key.h5")
    recwarn.clear()
    scores = load(*files, key="key.h5", allow_missing=True)
    extra = len(set(systems[0]) - set(labels))
    notes = [
        str(each.message) for each in recwarn if " of a that key.h5 does not" in str(each.message)
    ]
    assert [int(note.split()[2]) for note in notes] == ([extra] if extra else [])

    trials = [pair for pair in labels if all(pair in system for system in systems)]
    expected = np.array([[system[pair] for system in systems] for pair in trials])
    truth = np.array([labels[pair] for pair in trials])
    assert_array_equal(scores.arrays()[0].reshape(expected.shape), expected)
    assert_array_equal(scores.arrays()[1], truth)
    result = fastpsr.evaluate(scores.system(0)).metrics
    for name, value in oracle.Ranking(expected[:, 0], truth).metrics().items():
        assert result[name] == pytest.approx(value, abs=1e-12)

    fastpsr.save(scores.system(0), "list.csv")
    table = pd.read_csv("list.csv")
    assert list(zip(table.enrol, table.test, strict=True)) == trials
    fastpsr.apply(DOUBLE, "a", key="key.h5", allow_missing=True, output="llrs.h5")
    fastpsr.apply(DOUBLE, "a", key="key.h5", allow_missing=True, output="llrs.parquet")
    table = pd.read_parquet("llrs.parquet")
    doubled = {pair: 2 * score for pair, score in systems[0].items() if pair in labels}
    assert {(row.enrol, row.test): row.score for row in table.itertuples()} == doubled
    with h5py.File("llrs.h5") as file:
        rows, columns = file["ID/row_ids"].asstr()[:], file["ID/column_ids"].asstr()[:]
        llrs, cells = file["scores"][:], np.argwhere(file["score_mask"][:])
    assert {(rows[i], columns[j]): llrs[i, j] for i, j in cells} == doubled


@pytest.fixture
def square():
    """One set against itself, as (speakers, cosines, ids)."""
    rng = np.random.default_rng(0)
    speakers = rng.integers(5, size=20)
    vectors = rng.normal(size=(5, 6))[speakers] + rng.normal(size=(20, 6))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return speakers, vectors @ vectors.T, [f"s{who}/{i}" for i, who in enumerate(speakers)]


def assert_holds(scores, matrix, speakers, cells):
    assert_allclose(scores.arrays()[0], matrix[cells], rtol=1e-15)
    assert_array_equal(scores.arrays()[1], (speakers[:, None] == speakers)[cells])


UPPER, EVERY = np.triu(np.ones((20, 20), bool), 1), np.ones((20, 20), bool)


@pytest.mark.parametrize("storage", STORAGE)
@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1)])
def test_matrices_are_read_in_place_and_can_go_to_a_cluster(square, storage, order, monkeypatch):
    speakers, matrix, ids = square
    key = np.where(speakers[:, None] == speakers, 1, -1) * UPPER
    bosaris("s.h5", ids, ids, storage, scores=matrix)
    bosaris("k.h5", ids[order], ids[::-1], trial_mask=key[order, ::-1])
    if order == slice(None) or not storage:
        monkeypatch.setattr(Spool, "append", None)
    with pytest.warns(FastpsrWarning, match="left out 210 scores"):
        scores = load("s.h5", key="k.h5", speaker_pattern="^[^/]+").where(enrol_speaker="s1")
    wanted = (key != 0) & (speakers == 1)[:, None]
    assert_array_equal(scores.arrays()[0], matrix[order, ::-1][wanted[order, ::-1]])
    if order == slice(None) or not storage:
        (table,) = pickle.loads(pickle.dumps([table.portable() for table in scores._source]))
        assert_array_equal(table.scores.read(0, 400), matrix[order, ::-1].ravel())


def test_an_id_twice_is_named_where_it_repeats_a_trial():
    key = np.array([[1, -1], [-1, 1], [1, 0]])
    bosaris("s.h5", ["a", "b"], ["x", "y"], scores=np.eye(2))
    with pytest.raises(InputError, match=r"1 trial more than once.*'a x'"):
        load("s.h5", key=bosaris("k.h5", ["a", "b", "a"], ["x", "y"], trial_mask=key))


def test_a_bad_score_is_located_in_its_own_matrix():
    bosaris("s.h5", ["b", "a"], ["y", "x"], scores=[[0, np.nan], [1, 2]])
    bosaris("k.h5", ["a", "b"], ["x", "y"], trial_mask=[[1, -1], [-1, 1]])
    with pytest.raises(InputError, match=r"cell \(0, 1\) of s.h5, is NaN"):
        fastpsr.evaluate(load("s.h5", key="k.h5"))


def test_from_matrix(square):
    speakers, matrix, _ = square
    same, pair = speakers[:, None] == speakers, (speakers, speakers.astype(str))
    junk = np.where(UPPER, matrix, np.nan)
    for scores, cells in (
        (Scores.from_matrix(matrix, speakers=pair, mask="upper"), UPPER),
        (Scores.from_matrix(matrix, same, mask="off-diagonal"), UPPER | UPPER.T),
        (Scores.from_matrix(junk, np.where(UPPER, same, 7), mask=UPPER), UPPER),
        (Scores.from_matrix(np.asfortranarray(matrix), 2 * same - 1, mask=1 * UPPER), UPPER),
    ):
        assert_holds(scores, matrix, speakers, cells)
    with pytest.raises(InputError, match=r"one set against itself.*mask='upper'"):
        Scores.from_matrix(matrix, speakers=pair)
    assert_holds(Scores.from_matrix(matrix, speakers=pair, mask="all"), matrix, speakers, EVERY)
    some = Scores.from_matrix(matrix[:8, 8:], speakers=(speakers[:8], speakers[8:]))
    assert some.n_tar == same[:8, 8:].sum()
    row = int(same[:8, 8:].any(axis=1).argmax())
    assert_array_equal(some.where(enrol=row).arrays()[0], matrix[row, 8:])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "give labels"),
        ({"labels": np.eye(3, 2)}, r"\(2, 3\) and the labels \(3, 2\)"),
        ({"labels": [[1, 0, -1], [1, 0, -1]]}, "more than two classes"),
        ({"speakers": ([1, 2, 3], [1, 2])}, "each of the 2 rows"),
        ({"speakers": ([1, np.nan], [1, 2, np.nan])}, "no speaker"),
        ({"labels": np.eye(2, 3), "mask": "upper"}, "against itself"),
        ({"labels": np.eye(2, 3), "mask": "lower"}, "upper, off-diagonal or all"),
        ({"labels": np.eye(2, 3), "mask": -np.ones((2, 3))}, "True and False"),
    ],
)
def test_from_matrix_names_what_is_wrong(arguments, message):
    with pytest.raises(InputError, match=message):
        Scores.from_matrix(np.zeros((2, 3)), **arguments)


def test_an_npy_matrix_with_a_key_or_speakers(square, cli):
    speakers, matrix, ids = square
    np.save("s.npy", matrix)
    np.save("k.npy", speakers[:, None] == speakers)
    np.savetxt("who", speakers, "s%d")
    Path("utt2spk").write_text("".join(f"{name} {name[:2]}\n" for name in ids))
    Path("spk2utt").write_text("".join(f"{name[:2]} {name}\n" for name in ids))
    assert_holds(load("s.npy", key="k.npy", mask="all"), matrix, speakers, EVERY)
    assert_holds(load("s.npy", key="k.npy", mask="upper"), matrix, speakers, UPPER)
    assert_holds(load("s.npy", row_speakers="who", mask="upper"), matrix, speakers, UPPER)
    for labels in (
        {"key": "k.npy", "matrix": True},
        {"row_speakers": "who", "column_speakers": "who"},
    ):
        with pytest.raises(InputError, match=r"against itself.*--mask upper"):
            load("s.npy", **labels)
    both = load("s.npy", row_speakers="who", column_speakers="utt2spk", mask="all")
    assert_holds(both, matrix, speakers, EVERY)

    assert cli("fit", "s.npy", "--row-speakers", "who", "--mask", "upper", "-o", "m").code == 0
    fastpsr.apply(DOUBLE, "s.npy", mask="upper", output="llrs.npy")
    assert_array_equal(np.load("llrs.npy"), np.where(UPPER, 2 * matrix, np.nan))
    for words, message in (
        ("--row-speakers who", "--column-speakers together"),
        ("--row-speakers who --mask upper -o who", "would replace the input"),
        ("--row-speakers spk2utt --mask upper", "is repeated in spk2utt"),
    ):
        outcome = cli("import", "s.npy", *words.split(), *([] if "-o" in words else ["-o", "x.h5"]))
        assert (outcome.code, message in outcome.err) == (2, True), outcome
    assert "400 trials with no labels" in cli("import", "s.npy", "--matrix", "-o", "x.h5").out
    outcome = cli("evaluate", "s.npy", "--matrix")
    assert (outcome.code, "no labels" in outcome.err) == (2, True)


SAVED = {
    "pandas": lambda frame, name: frame.to_csv(name),
    "named corner, tabs": lambda frame, name: frame.to_csv(name, sep="\t", index_label="model"),
    "R": lambda frame, name: frame.to_csv(name, sep=" ", index_label=False, quoting=2),
    "a delimiter after each cell": lambda frame, name: Path(name).write_text(
        frame.to_csv().replace("\n", ",\n")
    ),
    "spreadsheet": lambda frame, name: frame.to_csv(
        name, sep=";", decimal=",", lineterminator="\r\n", encoding="utf-8-sig"
    ),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_text_matrix_with_ids_along_its_edges(square, form):
    speakers, matrix, ids = square
    frame = pd.DataFrame(matrix, ids, ids)
    words = np.where(speakers[:, None] == speakers, "target", "nontarget")
    SAVED[form](frame.iloc[::-1, ::-1], "s")
    SAVED[form](frame, "t")
    SAVED[form](pd.DataFrame(np.where(UPPER, words, ""), ids, ids), "k")
    Path("list").write_text(
        "".join(f"{ids[i]} {ids[j]} {words[i, j]}\n" for i, j in np.argwhere(UPPER))
    )
    Path("utt2spk").write_text("".join(f"{name} {name[:2]}\n" for name in ids[::-1]))
    for key in ("k", "list"):
        with pytest.warns(FastpsrWarning, match="left out 210 scores"):
            assert_holds(load("s", key=key, matrix=True), matrix, speakers, UPPER)
    assert_holds(load("t", speaker_pattern="^[^/]+", mask="upper"), matrix, speakers, UPPER)
    assert_holds(load("t", row_speakers="utt2spk", mask="upper"), matrix, speakers, UPPER)

    fastpsr.apply(DOUBLE, "s", matrix=True, output="llrs")
    with pytest.warns(FastpsrWarning, match="left out 210 scores"):
        assert_holds(load("llrs", key="k", matrix=True), 2 * matrix, speakers, UPPER)


def test_a_text_matrix_without_ids(square):
    speakers, matrix, _ = square
    np.savetxt("s", matrix, delimiter=",")
    np.savetxt("k", speakers[:, None] == speakers, "%d")
    assert_holds(load("s", key="k", mask="all"), matrix, speakers, EVERY)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (",x,y\na,1.5,2.5\nb,0.5\n", "line 3 of s has 2 fields"),
        (",x,y\na,1.5,2.5\nb,0.5,oops\n", "'oops' at line 3 of s, in column 'y'"),
        (",x,y\n", "holds no trials"),
        (",x,z\na,1.5,2.5\nb,0.5,1.0\n", "2 trials of k with no score in s"),
        ("1.5,2.5,0.1\n0.5,1.0,0.2\n", "transposed"),
    ],
)
def test_a_bad_text_matrix_is_named(content, message):
    Path("s").write_text(content)
    Path("k").write_text(",x,y\na,1,0\nb,0,1\n")
    with pytest.raises(InputError, match=message):
        load("s", key="k", matrix=True)


def test_nothing_goes_by_position_where_the_orders_differ(square):
    speakers, matrix, ids = square
    pd.DataFrame(matrix, ids, ids).to_csv("s")
    pd.DataFrame(1 * (speakers[:, None] == speakers), ids, ids).iloc[::-1, ::-1].to_csv("k")
    np.savetxt("who", speakers, "s%d")
    with pytest.raises(InputError, match="--mask upper means other trials"):
        load("s", key="k", mask="upper")
    with pytest.raises(InputError, match="who has no ids"):
        load("s", key="k", row_speakers="who", column_speakers="who")


def test_an_array_takes_the_ids_of_its_lists_of_speakers(square):
    speakers, matrix, ids = square
    same, size = speakers[:, None] == speakers, len(ids)
    np.save("s.npy", matrix[:8, 8:])
    Path("rows").write_text("".join(f"{i} s{speakers[i]}\n" for i in range(8)))
    Path("columns").write_text("".join(f"{i} s{speakers[i]}\n" for i in range(8, size)))
    Path("dur").write_text("".join(f"{i} {i}.5\n" for i in range(size)))
    lists = {"row_speakers": "rows", "column_speakers": "columns"}
    long = load("s.npy", **lists, meta={"dur": "dur"}, where={"test_dur": {">": 10}})
    assert_array_equal(long.arrays()[0], matrix[:8, 10:].ravel())

    key = pd.DataFrame(1 * same[:8, 8:], range(8), range(8, size)).iloc[::-1, ::-1]
    key.to_csv("matrix_key", index_label="model")
    key.stack().to_csv("list_key", header=False)
    for name in ("matrix_key", "list_key"):
        joined = load("s.npy", key=name, **lists).where(enrol_speaker=f"s{speakers[0]}")
        own = np.flatnonzero(speakers[:8] == speakers[0])[::-1]
        assert_array_equal(joined.arrays()[0], matrix[own, :7:-1].ravel())
        assert_array_equal(joined.arrays()[1], same[own, :7:-1].ravel())


def test_one_set_against_itself_is_told_from_two(square):
    speakers, matrix, ids = square
    frame = pd.DataFrame(np.triu(matrix), ids, ids)
    frame.to_csv("s")
    np.savetxt("who", speakers, "s%d")
    np.savetxt("others", speakers[::-1] + 1, "s%d")
    with pytest.raises(InputError, match="against itself"):
        load("s", row_speakers="who", column_speakers="who")
    with pytest.raises(InputError, match="against itself"):
        Scores.from_matrix(frame, speakers=(speakers, speakers))
    with pytest.raises(InputError, match="rows have other speakers"):
        load("s", row_speakers="who", column_speakers="others", mask="upper")
    same = pd.DataFrame(speakers[:, None] == speakers, ids, ids)
    with pytest.raises(InputError, match=f"both sides of the matrix have {len(ids)} ids"):
        Scores.from_matrix(frame.iloc[:, ::-1], speakers=(speakers, speakers[::-1]))
    with pytest.raises(InputError, match="the scores and the labels have other ids"):
        Scores.from_matrix(pd.DataFrame(matrix), pd.DataFrame(same.to_numpy()).iloc[::-1])
    with pytest.raises(InputError, match="rows have other ids"):
        Scores.from_matrix(frame.iloc[:, ::-1], same.iloc[:, ::-1], mask="upper")
    with pytest.raises(InputError, match="the scores and the labels have other ids"):
        Scores.from_matrix(frame, same.iloc[::-1])
    with pytest.raises(InputError, match="the scores and the speakers have other ids"):
        Scores.from_matrix(frame, speakers=(pd.Series(speakers, ids)[::-1], speakers))


@pytest.mark.parametrize("edge", ["index", "header"])
def test_numbers_along_one_edge_are_not_taken_for_scores(square, edge):
    frames = [pd.DataFrame(square[1]), pd.DataFrame(square[1].round())]
    if edge == "header":
        frames.append(pd.DataFrame(square[1][:, :2], 100 + np.arange(len(square[1])) // 2))
    for frame in frames:
        frame.to_csv("s", **{edge: False})
        with pytest.raises(InputError, match="looks like ids"):
            fastpsr.apply(DOUBLE, "s", matrix=True, output="out")
