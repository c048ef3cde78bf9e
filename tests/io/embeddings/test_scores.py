"""`Scores.from_embeddings`, against the definitions."""

import numba
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastpsr
from fastpsr import FastpsrWarning, InputError, Scores
from fastpsr.backends import scoring
from fastpsr.engine import columns
from fastpsr.kernels import products
from tests.conftest import miscalibrated, misfitting, uncalibrated
from tests.io.embeddings.scoring import cohort_moments, matrix, unit, voices, write_lines

X, IDS, WHO = voices()
TEST, TEST_IDS, TEST_WHO = voices(1, 37)
COHORT = voices(2, 45)[0]
UPPER = np.triu_indices(len(X), 1)
SAME = np.equal.outer(WHO, WHO)
RECIPES = [
    {},
    {"centre": COHORT},
    {"centre": np.ones(12), "cohort": COHORT},
    {"centre": COHORT, "cohort": COHORT, "top": 7},
]
pytestmark = [uncalibrated, misfitting, miscalibrated]


def check(scores, expected, labels, tolerance=1e-12):
    values, is_target = scores.arrays()
    assert_allclose(values, expected, rtol=tolerance, atol=tolerance)
    assert_array_equal(is_target, labels)


@pytest.mark.parametrize("recipe", RECIPES)
def test_one_set_two_sets_and_a_list(recipe, small_blocks):
    check(
        Scores.from_embeddings(X, speakers=WHO, **recipe), matrix(X, **recipe)[UPPER], SAME[UPPER]
    )
    cross, same = matrix(X, TEST, **recipe), np.equal.outer(WHO, TEST_WHO)
    both = Scores.from_embeddings(X, TEST, speakers=(WHO, TEST_WHO), **recipe)
    check(both, cross.ravel(), same.ravel())
    i, j = np.divmod(np.random.default_rng(0).permutation(cross.size)[:300], len(TEST))
    rows = [(IDS[a], TEST_IDS[b], same[a, b]) for a, b in zip(i, j, strict=True)]
    listed = Scores.from_embeddings(X, TEST, ids=(IDS, TEST_IDS), trials=rows, **recipe)
    check(listed, cross[i, j], same[i, j])


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-12), (np.float32, 1e-5)])
def test_a_large_set_keeps_its_precision_and_is_untouched(dtype, tolerance, monkeypatch):
    """Float32 rounds a cosine by about 1e-7, which S-norm divides by a deviation."""
    monkeypatch.setattr(scoring, "MOST_WIDENED", 100)
    x = voices(dtype=dtype)[0]
    before, expected = x.copy(), matrix(x, **RECIPES[3])[UPPER]
    for trials in (None, np.transpose(UPPER)):
        scores = Scores.from_embeddings(x, speakers=WHO, trials=trials, **RECIPES[3])
        check(scores, expected, SAME[UPPER], tolerance)
        assert scores.arrays()[0].dtype == dtype
    assert_array_equal(x, before)


@pytest.mark.parametrize(("n", "dimensions"), [(3, 2), (32, 3), (33, 17), (131, 300)])
def test_a_score_has_the_same_bits_however_the_trials_are_cut(n, dimensions, monkeypatch):
    x = np.random.default_rng(n).normal(size=(n, dimensions)).astype(np.float32)
    who, cohort = np.arange(n) % 2, x[::-1] + 1
    monkeypatch.setattr(scoring, "MOST_WIDENED", 100)
    found = []
    for size in (1 << 20, 1000, 61):
        monkeypatch.setattr(columns, "BLOCK_VALUES", size)
        found.append(Scores.from_embeddings(x, speakers=who, cohort=cohort).arrays()[0])
    assert_allclose(found[0], matrix(x, cohort=cohort)[np.triu_indices(n, 1)], atol=1e-4)
    assert_array_equal(found[1], found[0])
    assert_array_equal(found[2], found[0])


def test_every_result_is_that_of_the_stored_scores(small_blocks):
    scores = Scores.from_embeddings(X, speakers=WHO, conditions={"room": np.arange(60) % 4})
    people = tuple(np.array(WHO)[each] for each in UPPER)
    rooms = {"test_room": UPPER[1] % 4}
    stored = Scores.from_labels(*scores.arrays(), speakers=people, conditions=rooms)
    model = fastpsr.fit(scores, threads=1)
    assert model == fastpsr.fit(scores, threads=3)
    assert_array_equal(model.weights, fastpsr.fit(stored).weights)
    with pytest.warns(FastpsrWarning, match="speakers|replicates"):
        ours, theirs = (
            fastpsr.evaluate(each, model, by="test_room", bootstrap=40).to_dict()
            for each in (scores, stored)
        )
    assert ours == theirs


def test_a_list_takes_its_labels_from_the_speakers():
    i, j = UPPER[0][::7], UPPER[1][::7]
    by_row = Scores.from_embeddings(X, speakers=WHO, trials=np.c_[i, j])
    check(by_row, matrix(X)[i, j], SAME[i, j])
    frame = pd.DataFrame({"one": np.array(IDS)[i], "other": np.array(IDS)[j]})
    vectors, speakers = dict(zip(IDS, X, strict=True)), pd.Series(WHO, IDS).iloc[::-1]
    check(Scores.from_embeddings(vectors, speakers=speakers, trials=frame), *by_row.arrays())


def test_pairs_are_left_out_by_their_conditions():
    session, sex = np.arange(60) // 3, np.array([int(s[1]) % 2 for s in WHO])
    scores = Scores.from_embeddings(X, speakers=WHO, conditions={"session": session, "sex": sex})
    keep = (np.not_equal.outer(session, session) & np.equal.outer(sex, sex))[UPPER]
    check(scores.where(same_session=0, same_sex=1), matrix(X)[UPPER][keep], SAME[UPPER][keep])


def test_a_model_is_the_mean_of_its_raw_vectors():
    rows = {s: [i for i, own in enumerate(WHO) if own == s][:3] for s in sorted(set(WHO))}
    models = np.array([X[own].mean(0, dtype=float) for own in rows.values()])
    rest = np.setdiff1d(np.arange(60), sum(rows.values(), []))  # noqa: RUF017
    enrolments = {f"m{s}": [IDS[i] for i in own] for s, own in rows.items()}
    scores = Scores.from_embeddings(X, ids=IDS, speakers=WHO, enrolments=enrolments, **RECIPES[3])
    same = np.equal.outer(list(rows), np.array(WHO)[rest])
    check(scores, matrix(models, X[rest], **RECIPES[3]).ravel(), same.ravel())


def test_lengths_and_cohort_means_are_quality_measures():
    recipe, seconds = RECIPES[3], np.random.default_rng(0).uniform(2, 9, 60)
    scores = Scores.from_embeddings(X, speakers=WHO, conditions={"duration": seconds}, **recipe)
    measures = {
        "duration": seconds,
        "length": np.linalg.norm(X - COHORT.mean(0, dtype=float), axis=1),
        "cohort_mean": cohort_moments(X, COHORT, COHORT, 7)[0],
    }
    wanted = {
        f"{end}_{name}": choose.outer(values, values)[UPPER]
        for name, values in measures.items()
        for end, choose in (("min", np.minimum), ("max", np.maximum))
    }
    inputs = np.column_stack([matrix(X, **recipe)[UPPER], *wanted.values()])
    expected = fastpsr.fit(Scores.from_labels(inputs, SAME[UPPER]))
    assert_allclose(fastpsr.fit(scores, quality=list(wanted)).weights, expected.weights, rtol=1e-4)
    keep = measures["length"][UPPER[1]] > 5
    assert scores.where(test_length={">": 5}).n_tar == SAME[UPPER][keep].sum()


def test_a_condition_of_the_users_keeps_its_name():
    with pytest.warns(FastpsrWarning, match="have their own 'length'"):
        scores = Scores.from_embeddings(X, speakers=WHO, conditions={"length": np.arange(60)})
    assert scores.where(max_length={"<": 30}).n_tar == SAME[UPPER][UPPER[1] < 30].sum()


def test_systems_are_fused_by_id():
    other = voices(7, dimensions=20)[0]
    first, second = dict(zip(IDS, X, strict=True)), dict(zip(IDS[::-1], other[::-1], strict=True))
    scores = fastpsr.load(embeddings=[first, second], speakers=WHO, names=["a", "b"])
    check(scores, np.c_[matrix(X)[UPPER], matrix(other)[UPPER]], SAME[UPPER])
    assert {"min_length_a", "min_length_b"} <= set(scores.conditions)


def test_a_bare_array_is_fused_with_a_set_in_another_order():
    other = voices(7, dimensions=20)[0]
    shuffled = dict(zip(IDS[::-1], other[::-1], strict=True))
    enrolments = {s: [IDS[WHO.index(s)]] for s in sorted(set(WHO))}
    given = {"embeddings": [X, shuffled], "ids": IDS, "speakers": WHO}
    check(fastpsr.load(**given), np.c_[matrix(X)[UPPER], matrix(other)[UPPER]], SAME[UPPER])
    assert fastpsr.load(**given, enrolments=enrolments).n_tar == 60 - 6


def test_a_models_speaker_is_that_of_its_enrolments_whatever_its_name(here):
    rows = [WHO.index(s) for s in sorted(set(WHO))]
    rest = np.setdiff1d(np.arange(60), rows)
    names = [IDS[row] for row in np.roll(rows, 1)]  # each is called after another speaker's vector
    write_lines("utt2spk", IDS, WHO)
    enrolments = {name: [IDS[row]] for name, row in zip(names, rows, strict=True)}
    for way in ({"speaker_pattern": "^[^/]+"}, {"meta": {"speaker": "utt2spk"}}):
        scores = fastpsr.load(embeddings=X, ids=IDS, enrolments=enrolments, **way)
        check(scores, matrix(X[rows], X[rest]).ravel(), SAME[rows][:, rest].ravel())


def test_a_list_of_row_numbers_is_joined_by_them(here):
    write_lines("speakers", range(60)[::-1], WHO[::-1])
    check(Scores.from_embeddings(X, speakers="speakers"), matrix(X)[UPPER], SAME[UPPER])


def test_the_tile_of_narrower_registers_gives_the_same_bits(monkeypatch):
    usual = Scores.from_embeddings(X, speakers=WHO).arrays()[0]
    monkeypatch.setattr(products, "_TILE_ROWS", 6)
    monkeypatch.setattr(products, "_STRIPS", 2)
    monkeypatch.setattr(products, "of_all_pairs", numba.njit(products.of_all_pairs.py_func))
    assert_array_equal(Scores.from_embeddings(X, speakers=WHO).arrays()[0], usual)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"centre": X[4]}, f"{IDS[4]}.* length 0 once it is centred"),
        ({"ids": [*IDS[:-1], IDS[4]]}, f"{IDS[4]}' is repeated"),
        ({"trials": [(IDS[0], IDS[1]), (IDS[0], "lost")]}, "has no 'lost'"),
        ({"trials": [IDS, IDS[::-1]]}, r"zip\(enrol, test\)"),
        ({"cohort": COHORT[:, :5]}, f"has 5 dimensions, and vector '{IDS[0]}'"),
        ({"cohort": COHORT, "top": 46}, "has 45 vectors, and 46 are needed"),
        ({"cohort": COHORT, "top": 1}, "2 or more"),
        ({"cohort": np.tile(COHORT, (3, 1)), "top": 3}, "equal cosines"),
        ({"top": 5}, "goes with --cohort"),
        ({"speakers": None}, "nothing says which trials"),
        ({"speakers": WHO[1:]}, "59 values .* 60 vectors"),
        ({"speakers": [None, *WHO[1:]]}, "no speaker"),
        ({"speakers": ["N/A", "N/A", *WHO[2:]]}, r"no speaker \('N/A'\)"),
        ({"speakers": dict(zip(IDS[1:], WHO[1:], strict=True))}, f"no speaker: '{IDS[0]}'"),
        ({"x": dict(zip(IDS[::-1], X, strict=True))}, "has ids of its own"),
        (
            {"x": dict(enumerate(X)), "ids": None, "speakers": pd.Series(WHO).iloc[::-1]},
            "in another order",
        ),
        ({"test": TEST, "ids": None}, "1 list .* for 2 sets"),
        ({"enrolments": {"m": [IDS[0], "lost"]}}, "no vector for 1 id .* 'lost'"),
        ({"enrolments": {"m": IDS[:9]}}, "model 'm' .* has enrolments of the speakers"),
    ],
)
def test_what_cannot_be_scored_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        Scores.from_embeddings(**{"x": X, "ids": IDS, "speakers": WHO} | arguments)


def test_doubtful_sets_are_warned_of(monkeypatch):
    monkeypatch.setattr(scoring, "MOST_WIDENED", 0)
    with pytest.warns(FastpsrWarning, match="rounding can move its scores"):
        Scores.from_embeddings(X + 100, speakers=WHO, cohort=COHORT + 100)
    with pytest.warns(FastpsrWarning, match="trials against themselves were left out"):
        Scores.from_embeddings(X, X, speakers=(WHO, WHO))


@pytest.mark.filterwarnings("ignore:.*range")
def test_a_model_refuses_scores_that_were_made_in_another_way(tmp_path):
    def made(**changes):
        return Scores.from_embeddings(**{"x": X, "speakers": WHO} | RECIPES[3] | changes)

    fastpsr.fit(made()).save(tmp_path / "model.json")
    model = fastpsr.load_model(tmp_path / "model.json")
    alike = made(centre=COHORT.mean(0), cohort=COHORT[::-1].astype(float))
    assert fastpsr.evaluate(alike, model).cllr == pytest.approx(
        fastpsr.evaluate(made(), model).cllr
    )
    narrow = {"x": X[:, :9], "centre": COHORT[:, :9], "cohort": COHORT[:, :9]}
    for changes, difference in [
        ({"top": 8}, "--cohort-top"),
        ({"cohort": voices(3, 45)[0]}, "--cohort\\."),
        ({"centre": COHORT[1:]}, "--centre"),
        ({"centre": None}, "--centre"),
        (narrow, "the vectors"),
    ]:
        with pytest.raises(InputError, match=f"They differ in {difference}"):
            fastpsr.evaluate(made(**changes), model)
    fastpsr.save(made(top=8), tmp_path / "scores.h5")
    with pytest.raises(InputError, match=r"top 7 of .* top 8 of"):
        fastpsr.evaluate(fastpsr.load(tmp_path / "scores.h5"), model)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_the_rounding_of_unit_lengths_is_no_quality(dtype):
    scores = Scores.from_embeddings(unit(X).astype(dtype), speakers=WHO)
    with pytest.warns(FastpsrWarning, match="min_length"):
        assert fastpsr.fit(scores, quality="min_length").weights[1] == 0


def test_vectors_and_conditions_may_be_those_of_speakers():
    people = sorted(set(WHO))
    means = {s: X[np.array(WHO) == s].mean(0) for s in people}
    tests = dict(zip(TEST_IDS, TEST, strict=True))
    utt2spk = dict(zip(TEST_IDS, TEST_WHO, strict=True))
    genders = dict(zip(people, "ffmmmm", strict=True))
    scores = Scores.from_embeddings(means, tests, speakers=utt2spk, conditions={"gender": genders})
    expected, same = matrix(list(means.values()), TEST), np.equal.outer(people, TEST_WHO)
    check(scores.where(enrol_gender="f"), expected[:2].ravel(), same[:2].ravel())


def test_a_lone_enrolment_has_the_length_that_it_has_among_others(here):
    fastpsr.save(Scores.from_embeddings(X[:1], TEST, speakers=(WHO[:1], TEST_WHO)), "s.csv")
    assert_allclose(pd.read_csv("s.csv").enrol_length, np.linalg.norm(X[0].astype(float)))
