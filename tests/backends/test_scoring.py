"""A back end's scores, in sets and through `Scorer`, against the joint Gaussian."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastpsr
from fastpsr import AffineModel, FastpsrWarning, InputError, Scorer, Scores, fit_backend
from fastpsr.backends import placing, scoring
from fastpsr.engine import columns
from fastpsr.scores.scores import source_of
from tests.backends import oracle
from tests.conftest import extrapolating, miscalibrated, misfitting, uncalibrated

pytestmark = [uncalibrated, misfitting, miscalibrated, extrapolating]

TRAINING = oracle.draw([4] * 50)
COHORT = oracle.draw([1] * 7, 5)[0]
RECIPES = {
    "plda": {"dimensions": 6, "length_norm": False},
    "scaled": {"dimensions": 4, "length_norm": True},
    "normed": {"dimensions": 5, "length_norm": True, "cohort": COHORT, "top": 4},
    "lda": {"kind": "lda", "dimensions": 3, "cohort": COHORT},
    "cosine": {"kind": "cosine"},
}
BACKENDS = {name: fit_backend(*TRAINING, **recipe) for name, recipe in RECIPES.items()}
X, WHO = oracle.draw([10] * 12, 2)
SECONDS = np.random.default_rng(0).uniform(1, 20, 120).round(2)
IDENTITY = AffineModel([1.0], 0.0)


def models_of(counts, skip=0):
    """Each of another speaker."""
    return {
        f"m{s}": np.flatnonzero(np.equal(WHO, s))[skip:][:n].tolist() for s, n in enumerate(counts)
    }


@pytest.mark.parametrize("name", ["plda", "scaled"])
def test_plda_is_the_joint_gaussian_for_1_to_10_vectors_on_each_side(name, small_blocks):
    backend, models = BACKENDS[name], models_of(range(1, 11))
    test = X + np.random.default_rng(0).normal(size=X.shape)
    expected = [
        oracle.score(backend, X[a], test[b]) for a in models.values() for b in models.values()
    ]
    given = {"speakers": (WHO, WHO), "enrolments": (models, models), "backend": backend}
    found = Scores.from_embeddings(X, test, **given).arrays()[0]
    assert_allclose(found, expected, rtol=0, atol=1e-9)
    scorer = Scorer(IDENTITY, backend)
    found = [scorer.llr(X[a], test[b]) for a in models.values() for b in models.values()]
    assert_allclose(found, expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("name", BACKENDS)
@pytest.mark.parametrize(
    ("ours", "theirs"), [("111", "11"), ("132", "22"), ("22", "313"), ("13", "21")]
)
def test_every_kind_in_all_pairs_in_a_list_and_in_a_scorer(name, ours, theirs, monkeypatch):
    monkeypatch.setattr(placing, "_AT_ONCE", 12)  # which cuts a model's recordings apart
    backend, sides = BACKENDS[name], (models_of(map(int, ours)), models_of(map(int, theirs), 5))
    pairs = [(a, b) for a in sides[0] for b in sides[1]]
    expected = [oracle.score(backend, X[sides[0][a]], X[sides[1][b]]) for a, b in pairs]
    given = {"speakers": (WHO, WHO), "enrolments": sides, "backend": backend}
    assert_allclose(Scores.from_embeddings(X, X, **given).arrays()[0], expected, atol=1e-9)
    listed = Scores.from_embeddings(X, X, trials=pairs[::-1], **given)
    assert_allclose(listed.arrays()[0], expected[::-1], atol=1e-9)
    scorer = Scorer(IDENTITY, backend)
    found = [scorer.llr(scorer.prepare(X[sides[0][a]]), X[sides[1][b]]) for a, b in pairs]
    assert_allclose(found, expected, atol=1e-9)


@pytest.mark.parametrize("name", ["scaled", "normed"])
def test_one_set_of_vectors_or_of_models(name):
    backend = BACKENDS[name]
    found = Scores.from_embeddings(X[:5], speakers=[0, 0, 1, 1, 2], backend=backend).arrays()[0]
    pairs = list(zip(*np.triu_indices(5, 1), strict=True))
    assert_allclose(found, [oracle.score(backend, X[a], X[b]) for a, b in pairs], atol=1e-9)
    rows = [*models_of([1, 2, 3]).values(), *models_of([2, 4], 5).values()]
    models = {f"m{number}": own for number, own in enumerate(rows)}
    scores = Scores.from_embeddings(
        X, speakers=WHO, enrolments=models, tests="models", backend=backend
    )
    expected = [oracle.score(backend, X[rows[a]], X[rows[b]]) for a, b in pairs]
    assert_allclose(scores.arrays()[0], expected, atol=1e-9)
    sent = pickle.loads(pickle.dumps(source_of(scores)[0].portable()))  # as to a cluster
    assert_allclose(sent.scores.read(0, 10), expected, atol=1e-9)


def test_several_back_ends_leave_each_others_vectors_alone(monkeypatch):
    found = []
    for size in (1 << 20, 61):
        monkeypatch.setattr(columns, "BLOCK_VALUES", size)
        backends = list(BACKENDS.values())[::-1]
        found.append(Scores.from_embeddings(X, speakers=WHO, backend=backends).arrays()[0])
    alone = [Scores.from_embeddings(X, speakers=WHO, backend=b).arrays()[0] for b in backends]
    assert_array_equal(found[0], np.transpose(alone))
    assert_array_equal(*found)


@pytest.mark.parametrize(("spread", "dtype"), [(1, np.float32), (1e5, np.float64)])
def test_a_large_set_is_in_float32_unless_that_would_show(spread, dtype, monkeypatch):
    model = np.zeros(6), spread * np.eye(6), np.eye(6)
    backend = fit_backend(*oracle.draw([4] * 50, model=model), **RECIPES["plda"])
    x, who = oracle.draw([4] * 10, 2, model)
    exact = Scores.from_embeddings(x := x.astype(np.float32), speakers=who, backend=backend)
    monkeypatch.setattr(scoring, "MOST_WIDENED", 0)
    found = Scores.from_embeddings(x, speakers=who, backend=backend).arrays()[0]
    assert found.dtype == dtype
    assert_allclose(found, exact.arrays()[0], atol=1e-3, rtol=1e-5)


def test_a_failed_extraction_spoils_only_its_own_trials():
    x, models = X.copy(), models_of([2, 3, 1])
    x[models["m1"][2]] = 0
    given = {"speakers": WHO, "enrolments": models, "backend": BACKENDS["normed"]}
    ours, whole = (Scores.from_embeddings(v, **given).arrays()[0].reshape(3, -1) for v in (x, X))
    assert np.isnan(ours[1]).all()
    assert_array_equal(ours[::2], whole[::2])


def test_no_speaker_is_their_own_impostor():
    backend = fit_backend(*TRAINING, **RECIPES["plda"], cohort=X[:12])
    found = Scores.from_embeddings(X, speakers=WHO, backend=backend).arrays()[0][0]
    raw, expected = oracle.raw_score(backend, X[0], X[1]), 0
    for row in 0, 1:
        others = [oracle.raw_score(backend, X[row], x) for x in X[:12][WHO[:12] != WHO[row]]]
        expected += (raw - np.mean(others)) / np.std(others) / 2
    assert found == pytest.approx(expected)


def test_a_model_finds_its_own_back_ends_and_refuses_others():
    def scores(*names, **more):
        return Scores.from_embeddings(X, speakers=WHO, backend=[BACKENDS[n] for n in names], **more)

    quality = "min_cohort_mean_lda"
    fusion, alone = (
        fastpsr.fit(scores("normed", "lda"), quality=quality),
        fastpsr.fit(scores("plda")),
    )
    expected = fastpsr.evaluate(scores("normed", "lda"), fusion).cllr
    assert fastpsr.evaluate(scores("lda", "cosine", "normed"), fusion).cllr == expected
    assert fastpsr.evaluate(scores("scaled", "plda"), alone) == fastpsr.evaluate(
        scores("plda"), alone
    )
    for others in scores("scaled"), scores(), scores(centre=TRAINING[0]):
        with pytest.raises(InputError, match=f"{BACKENDS['plda'].checksum}.* differ in --backend"):
            fastpsr.evaluate(others, alone)
    for model, backends in (
        (alone, BACKENDS["scaled"]),
        (fastpsr.fit(scores()), BACKENDS["cosine"]),
    ):
        with pytest.raises(InputError, match="differ in --backend"):
            Scorer(model, backends)
    with pytest.raises(InputError, match="Give its back end too"):
        Scorer(alone)
    with pytest.raises(InputError, match=f"takes 2 systems, 1 .* {BACKENDS['normed'].checksum}"):
        Scorer(fusion, BACKENDS["lda"])


MODELS = models_of([1, 2, 3, 4] * 3)
TESTS = np.setdiff1d(np.arange(120), np.concatenate(list(MODELS.values())))


def enrolled(backend=None, **conditions):
    given = {"speakers": WHO, "enrolments": MODELS, "backend": backend}
    return Scores.from_embeddings(X, conditions={"duration": SECONDS} | conditions, **given)


def test_counts_totals_and_logarithms_are_quality_measures():
    scores = enrolled(BACKENDS["plda"])
    counts = np.repeat([len(rows) for rows in MODELS.values()], len(TESTS))
    totals = np.repeat([SECONDS[rows].sum() for rows in MODELS.values()], len(TESTS))
    tested = np.tile(SECONDS[TESTS], len(MODELS))
    wanted = {
        "max_count": counts,
        "log_enrol_count": np.log(counts),
        "enrol_total_duration": totals,
        "log_min_total_duration": np.log(np.minimum(totals, tested)),
        "log_test_duration": np.log(tested),
    }
    values, labels = scores.arrays()
    expected = fastpsr.fit(Scores.from_labels(np.column_stack([values, *wanted.values()]), labels))
    assert_allclose(fastpsr.fit(scores, quality=list(wanted)).weights, expected.weights, rtol=1e-6)
    assert scores.where(enrol_count=2, test_count=1).n_tar == labels[counts == 2].sum()


def test_a_logarithm_needs_a_positive_number_and_gives_way_to_a_column():
    model = AffineModel([0.0, 1.0], 0.0, quality=("log_snr",))
    assert_allclose(model.apply([0, 0], conditions={"snr": [1, 10]}), [0, np.log(10)])
    assert_allclose(model.apply([0, 0], conditions={"snr": [1, 10], "log_snr": [4, 5]}), [4, 5])
    with pytest.raises(InputError, match="quality measure"):
        model.apply([0, 0], conditions={"snr": [1, 0]})


def test_a_total_that_lacks_a_value_is_no_number():
    seconds = SECONDS.astype(object)
    seconds[MODELS["m3"][0]] = "NA"
    with pytest.raises(InputError, match=f"{len(TESTS)} trials"):
        fastpsr.fit(enrolled(duration=seconds), quality="enrol_total_duration")


@pytest.mark.filterwarnings("ignore:.*(pooled|clipped)")
@pytest.mark.parametrize(
    ("names", "options"),
    [
        ([], {"quality": "log_enrol_count,min_length"}),
        (["scaled"], {"shape": "spline", "elub": True}),
        (["plda"], {"rule": "pav", "clip": 3}),
        (
            ["normed"],
            {
                "quality": "log_min_total_duration,max_cohort_mean,test_length,same_sex",
                "regularize": 1e-3,
            },
        ),
        (["plda", "lda"], {"by": "sex", "fallback": True, "quality": "enrol_cohort_mean_lda"}),
        (["cosine", "normed"], {"by": "enrol_sex,same_sex", "fallback": True}),
    ],
)
def test_a_scorer_gives_what_apply_writes(names, options, here):
    backends, sex = [BACKENDS[name] for name in names], np.array(["f", "m,x"])[WHO % 2]
    if "by" in options and "enrol_sex" not in options["by"]:
        training = enrolled(backends, sex=sex).where(same_sex=1)
    else:
        training = enrolled(backends, sex=sex)
    model = fastpsr.fit(training, **options)
    meta = pd.DataFrame({"id": range(120), "duration": SECONDS, "sex": sex})
    fastpsr.apply(
        model, embeddings=X, enrolments=MODELS, backend=backends, meta=meta, output="l.csv"
    )
    written = pd.read_csv("l.csv")[::7]
    scorer = Scorer(model, backends[::-1])
    sides = {
        name: scorer.prepare(X[rows], {"duration": SECONDS[rows], "sex": sex[rows]})
        for name, rows in MODELS.items()
    }

    def llr(name, row):
        return scorer.llr(
            sides[name], X[row], {"test_duration": SECONDS[row], "test_sex": sex[row]}
        )

    with ThreadPoolExecutor(4) as pool:
        assert_allclose(list(pool.map(llr, written.enrol, written.test)), written.llr, atol=1e-9)
    assert pickle.loads(pickle.dumps(scorer)).conditions == scorer.conditions


def test_a_scorer_fuses_two_extractors():
    other = X[:, :4] + np.random.default_rng(0).normal(size=(120, 4))
    backends = [BACKENDS["plda"], fit_backend(other, kind="cosine")]
    scores = fastpsr.load(embeddings=[X, other], backend=backends, speakers=WHO, names=["a", "b"])
    model = fastpsr.fit(scores)
    found = Scorer(model, backends).llr(*({"b": other[row], "a": X[row]} for row in (0, 1)))
    assert found == pytest.approx(model.apply(scores.arrays()[0][:1])[0])


@pytest.mark.parametrize(
    ("enrol", "conditions", "message"),
    [
        (X[0, :5], {}, "has 5 dimensions"),
        ([X[0], X[1, :5]], {}, "differ in length"),
        (X[:0], {}, "shape"),
        ("ann", {}, "real numbers"),
        ({"x": X[0]}, {}, "the model's systems"),
        ([X[0], np.zeros(6)], {}, "all zeros"),
        (X[0] * np.inf, {}, "infinity"),
        (BACKENDS["cosine"].mean, {}, "length 0 once it is centred"),
        (X[0], {"enrol_duration": 3}, "needs this trial's 'test_total_duration'. Give 'test_d"),
        (X[:2], {"enrol_duration": 3, "test_duration": 3}, "'enrol_duration' has one value for 2"),
        (X[:2], {"enrol_duration": [1, 2, 3]}, "3 values for 2 vectors"),
        (X[0], {"min_total_duration": 0}, "logarithm of 'min_total_duration', which is 0"),
        (X[0], {"enrol_duration": "long", "test_duration": 3}, "finite number"),
        (X[0], {"min_total_duration": 2, "sex": "x"}, "no calibration for sex = 'x'"),
        (X[0], {"min_total_duration": 2, "enrol_sex": "f", "test_sex": "m"}, "differ in sex"),
        (Scorer(IDENTITY).prepare(X[0]), {}, "prepared by another"),
    ],
)
def test_what_a_scorer_refuses(enrol, conditions, message):
    quality = {"quality": ("log_min_total_duration",)}
    model = fastpsr.ConditionalModel(("sex",), {"f": AffineModel([1, 1], 0, **quality)}, **quality)
    scorer = Scorer(model, BACKENDS["cosine"])
    assert scorer.llr(X[1], X[1], {"sex": "F", "min_total_duration": 1}) == pytest.approx(1)
    with pytest.raises(InputError, match=message):
        scorer.llr(enrol, X[1], conditions)


def test_a_scorer_warns_if_its_model_does_not_say_how_it_was_trained(here):
    fastpsr.save(Scores.from_embeddings(X, speakers=WHO), "s.csv")
    with pytest.warns(FastpsrWarning, match="nothing says how the training scores were made"):
        Scorer(fastpsr.fit(fastpsr.load("s.csv")), BACKENDS["plda"])
