"""Vectors, conditions and systems that are not quite those of training."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastpsr
from fastpsr import AffineModel, FastpsrWarning, InputError, Scorer, Scores, fit_backend
from tests.backends import oracle
from tests.conftest import extrapolating, miscalibrated, misfitting, uncalibrated

pytestmark = [uncalibrated, misfitting, miscalibrated, extrapolating]
pytestmark += [pytest.mark.filterwarnings("ignore:the classes barely overlap")]

TRUTH = oracle.truth(16)
TRAINING, PEOPLE = oracle.draw([4] * 100, 1, TRUTH)
X, WHO = oracle.draw([5] * 12, 2, TRUTH)
SECONDS = np.random.default_rng(0).uniform(1, 20, 60).round(2)
IDENTITY = AffineModel([1.0], 0.0)
SHAPES = {
    "cosine": {"kind": "cosine"},
    "lda": {"kind": "lda", "dimensions": 8},
    "plda": {"dimensions": 16, "length_norm": False},
    "scaled": {"dimensions": 12, "length_norm": True},
}
each_kind = pytest.mark.parametrize("kind", SHAPES)


def trained(kind, x=TRAINING, **more):
    return fit_backend(x, PEOPLE, **SHAPES[kind], **more)


def scored(backend, x=X, **more):
    return Scores.from_embeddings(x, speakers=WHO, backend=backend, **more)


def values(backend, x=X):
    return scored(backend, x).arrays()[0]


def applied(model, **given):
    fastpsr.apply(model, output="llrs.csv", **given)
    return pd.read_csv("llrs.csv")


@each_kind
@pytest.mark.parametrize(
    ("before", "after"),
    [(np.asarray, oracle.unit), (oracle.unit, np.asarray), (np.asarray, lambda x: x * 10)],
)
def test_vectors_of_another_scale_are_refused_until_it_is_adapted(kind, before, after, here):
    trained(kind, before(TRAINING)).save("b.h5")
    x, message = after(X), "is unlike the vectors .* exactly as in training.* --adapt"
    with pytest.raises(InputError, match=f"row 0 of the set of embeddings {message}"):
        scored("b.h5", x)
    with pytest.raises(InputError, match=f"the test {message}"):
        Scorer(IDENTITY, "b.h5").llr(before(X)[0], x[1])
    mixed = np.vstack([before(X)[:-1], x[-1]])
    with pytest.raises(InputError, match=f"row 59 of the set of embeddings {message}"):
        scored("b.h5", mixed, enrolments={"m": [0]})
    with pytest.raises(InputError, match=f"row 1 of the side {message}"):
        Scorer(IDENTITY, "b.h5").prepare(mixed[-2:])
    adapted = trained(kind, before(TRAINING), adapt=after(TRAINING))
    assert values(adapted, x)[0] == pytest.approx(oracle.score(adapted, x[0], x[1]))
    with pytest.raises(InputError, match=message):
        scored(adapted, before(X))


def sparse_unit_vectors(seed):
    """As after a ReLU: most columns are often 0, so in their own units they have long tails."""
    x, who = oracle.draw([4] * 400, seed, TRUTH)
    x = np.random.default_rng(0).normal(size=(16, 64)).T @ (x / x.std()).T
    return oracle.unit(np.maximum(x.T / 4 + np.linspace(-1.3, 3, 64), 0)), who


@pytest.mark.parametrize("change", [0.3, 0.5, 3, "centred"])
def test_vectors_of_length_1_must_stay_so(change):
    (training, people), (x, who) = sparse_unit_vectors(1), sparse_unit_vectors(2)
    backend = fit_backend(training, people, dimensions=16, length_norm=True)
    assert np.isfinite(Scorer(IDENTITY, backend).llr(x[:4].mean(axis=0), x[5]))
    assert Scores.from_embeddings(x, speakers=who, backend=backend).n_tar == 400 * 6
    x = x - training.mean(axis=0) if change == "centred" else x * change
    with pytest.raises(InputError, match=r"row 0 .* its length is"):
        Scores.from_embeddings(x, speakers=who, backend=backend)


def test_a_scale_shows_in_the_distance_where_the_mean_is_large():
    with pytest.raises(InputError, match="its distance from their centre is"):
        scored(trained("plda", TRAINING + 100), (X + 100) * 1.3)


@pytest.mark.parametrize("dimensions", [2, 3, 16])
@pytest.mark.parametrize("size", [3, 12, 200, 5000])
def test_vectors_of_the_same_kind_pass_even_if_shifted(dimensions, size):
    rng = np.random.default_rng(size)
    backend = fit_backend(rng.normal(size=(size, dimensions)), kind="cosine")
    x = np.vstack([rng.normal(size=(9000, dimensions)), rng.normal(1, 1.2, (1000, dimensions))])
    labels = np.arange(10_000) % 2
    scores = Scores.from_embeddings(x, x[::-1], paired=True, trials=labels, backend=backend)
    assert np.isfinite(scores.arrays()[0]).sum() == 10_000


def test_adapting_to_a_lone_mean_moves_the_range():
    backend = trained("plda", adapt=TRAINING.mean(0) + 50)
    assert_allclose(values(backend, X + 50), values(trained("plda")), atol=1e-9)
    with pytest.raises(InputError, match="is unlike the vectors"):
        scored(backend)


@each_kind
def test_each_cohort_is_centred_on_its_own_domain(kind, here):
    """The new domain is the old one shifted, so adaptation should undo all of it."""
    some = TRAINING[:50]
    for old, new in ("speakers", "speakers"), (some, some), (some, some + 9):
        trained(kind, adapt=TRAINING + 9, cohort=new, top=20).save("b.h5")
        expected = values(trained(kind, adapt=TRAINING, cohort=old, top=20))
        assert_allclose(values("b.h5", X + 9), expected, atol=1e-8)
        assert Scorer(IDENTITY, "b.h5").llr(X[0] + 9, X[1] + 9) == pytest.approx(expected[0])


@pytest.mark.parametrize("kind", ["lda", "plda"])
@pytest.mark.parametrize("columns", [1, 8])
@pytest.mark.parametrize("unit", [1e-9, 3, 1e6, 1e12])
def test_the_units_of_columns_change_no_score(kind, columns, unit):
    units = np.where(np.arange(16) < columns, unit, 1)
    found = values(trained(kind, TRAINING * units), X * units)
    assert_allclose(found, values(trained(kind)), atol=1e-7)


def test_a_column_of_another_unit_does_not_rule_the_components():
    def cost(unit):
        units = np.r_[unit, np.ones(15)]
        return fastpsr.evaluate(scored(trained("scaled", TRAINING * units), X * units)).min_cllr

    assert cost(1e6) == pytest.approx(cost(1e3)) == pytest.approx(cost(1), abs=0.02)
    assert cost(1e-6) == pytest.approx(cost(1), abs=0.02)


@each_kind
@pytest.mark.parametrize("factor", [20, 1e3, 1e8, 1e200, np.r_[1e8, np.ones(15)]])
def test_a_wild_vector_is_refused_by_name_or_left_out(kind, factor):
    x, who = np.vstack([TRAINING, X[0] * factor]), [*PEOPLE, 0]
    with pytest.raises(InputError, match=r"row 400 of the training set is over 10 times as far"):
        fit_backend(x, who, **SHAPES[kind])
    with pytest.raises(InputError, match="row 400 of the set to adapt to is over"):
        trained(kind, adapt=x)
    with pytest.warns(FastpsrWarning, match="1 invalid vector .* '400'") as caught:
        backend = fit_backend(x, who, **SHAPES[kind], drop_invalid=True)
    assert caught[0].message.args[0].kind == "invalid_vectors"
    assert backend.checksum == trained(kind).checksum


@pytest.mark.parametrize("has_backends", [True, False])
def test_each_extractor_needs_its_own_vectors(has_backends, here):
    other = X + np.random.default_rng(0).normal(size=X.shape)
    backends = [trained("plda"), trained("cosine")] if has_backends else None
    scores = fastpsr.load(embeddings=[X, other], backend=backends, speakers=WHO)
    (model := fastpsr.fit(scores)).save("m.json")
    scorer = Scorer("m.json", backends)
    with pytest.raises(InputError, match=r"is one array\. Give a mapping from each of '1', '2'"):
        scorer.llr(X[0], X[1])
    found = scorer.llr(*({1: X[row], 2: other[row]} for row in (0, 1)))
    assert found == pytest.approx(model.apply(scores.arrays()[0][:1])[0])
    if has_backends:
        with pytest.raises(InputError, match="from different vectors, and here from the same"):
            applied(model, embeddings=X, backend=backends)


def test_conditions_in_any_container():
    scorer = Scorer(AffineModel([0.0, 1.0], 0.0, quality=("enrol_total_duration",)))
    odd = {"tags": {"a": 1}, "frames": np.eye(3), 7: [[]], "enrol_notes": [1, 2, 3]}
    assert scorer.llr(X[0], X[1], pd.Series({"enrol_duration": 3.0})) == 3
    assert scorer.llr(X[:2], X[2], {"enrol_duration": (3, 4), **odd}) == 7
    for given in pd.DataFrame({"duration": [3, 4]}), {"Duration": pd.Series([3, 4]), **odd}:
        assert scorer.llr(scorer.prepare(X[:2], given), X[2]) == 7
    for given in [3, 4], np.array([3, 4]), np.eye(2), 5.0:
        with pytest.raises(InputError, match="must be a mapping from their names"):
            scorer.prepare(X[:2], given)
        with pytest.raises(InputError, match="must be a mapping from their names"):
            scorer.llr(X[:2], X[2], given)
    for value in np.array([[3], [4]]), {"a": 1}:
        with pytest.raises(InputError, match="'duration' must be a number or a text"):
            scorer.prepare(X[:2], {"duration": value})


def test_a_model_of_counts_and_totals_applies_to_single_recordings(here):
    meta = pd.DataFrame({"id": range(60), "duration": SECONDS})
    quality = "log_enrol_total_duration", "min_total_duration", "max_count", "log_test_count"
    model = AffineModel([0.0, 1.0, 10.0, 100.0, 1.0], 0.0, quality=quality)
    llrs = applied(model, embeddings=X, meta=meta)
    enrol, test = SECONDS[llrs.enrol], SECONDS[llrs.test]
    assert_allclose(llrs.llr, np.log(enrol) + 10 * np.minimum(enrol, test) + 100)
    parts = {"1": AffineModel([0.0], 5.0), "2": AffineModel([0.0], 6.0)}
    assert set(applied(fastpsr.ConditionalModel(("enrol_count",), parts), embeddings=X).llr) == {5}
    with pytest.raises(InputError, match="no column 'enrol_count'"):  # these may be of models
        AffineModel([1.0, 1.0], 0.0, quality=("enrol_count",)).apply([0], conditions={"snr": [1]})


@pytest.mark.parametrize(("names", "suffix"), [(["a", "b"], "_b"), (None, "_cosine")])
def test_a_measure_follows_its_back_end_under_any_name(names, suffix, here):
    backends = [trained(kind, cohort="speakers", top=20) for kind in ("plda", "cosine")]
    scores = fastpsr.load(embeddings=X, speakers=WHO, backend=backends, names=names)
    model = fastpsr.fit(scores, quality=[f"min_cohort_mean{suffix}", f"log_test_length{suffix}"])
    expected = applied(model, embeddings=X, backend=backends, names=names).llr
    assert Scorer(model, backends).llr(X[0], X[1]) == pytest.approx(expected[0])
    for order, others in (1, None), (-1, None), (1, ["b", "c"]), (-1, ["x", "cosine"]):
        found = applied(model, embeddings=X, backend=backends[::order], names=others)
        assert_allclose(found.llr, expected)


def test_a_failed_enrolment_is_named():
    x = np.vstack([X[:-1], np.full(16, np.nan)])
    scores = scored(trained("plda"), x, enrolments={"m": [0], "n": np.flatnonzero(WHO[-1] == WHO)})
    with pytest.raises(InputError, match="row 59 of the set of embeddings is all zeros"):
        fastpsr.evaluate(scores)
    with pytest.raises(InputError, match="row 1 of the enrolment is all zeros"):
        Scorer(IDENTITY).llr(x[-2:], X[0])


def test_a_table_may_show_more_back_ends_than_a_model_takes(cli):
    np.savez("x.npz", x=X, speaker=WHO)
    trained("plda").save("plda.h5")
    trained("cosine", cohort="speakers", top=20).save("normed.h5")
    trained("cosine").save("centred.h5")
    two = ["--embeddings", "x.npz", "--backend", "plda.h5", "--backend", "normed.h5"]
    assert cli("fit", *two, "--quality", "max_cohort_mean_cosine", "-o", "m.json").code == 0
    expected = cli("evaluate", *two, "--model", "m.json", "--json").json["cllr"]
    for third in "centred.h5", "none":
        rows = cli("table", *two, "--backend", third, "--model", "m.json", "--json").json["rows"]
        assert rows[-1]["cllr"] == pytest.approx(expected)
    one = [*two[:2], *two[4:]]
    assert cli("fit", *one, "--quality", "max_cohort_mean", "-o", "one.json").code == 0
    rows = cli("table", *two, "--model", "one.json", "--json").json["rows"]
    assert rows[1]["cllr"] == cli("evaluate", *one, "--model", "one.json", "--json").json["cllr"]


def test_the_plain_cosine_can_stand_beside_a_back_end():
    backends = [trained("plda"), "none"]
    scores = scored(backends)
    unit = oracle.unit(X)
    assert_allclose(
        np.sort(scores.arrays()[0][:, 1]), np.sort((unit @ unit.T)[np.triu_indices(60, 1)])
    )
    model = fastpsr.fit(scores)
    expected = model.apply(scores.arrays()[0][:1])[0]
    assert Scorer(model, backends[::-1]).llr(X[0], X[1]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("enrolments", "tests", "wild", "name"),
    [
        (1, 1, 0, "the enrolment"),
        (1, 1, 1, "the test"),
        (2, 3, 1, "row 1 of the enrolment"),
        (2, 3, 2, "row 0 of the test"),
        (3, 1, 3, "the test"),
    ],
)
def test_a_scorer_names_the_vector_that_it_refuses(enrolments, tests, wild, name):
    rng = np.random.default_rng(0)
    speakers = np.arange(400) % 40
    x = rng.normal(size=(40, 8))[speakers] + rng.normal(size=(400, 8))
    scorer = Scorer(IDENTITY, fit_backend(x, speakers, dimensions=4, length_norm=True))
    rows = x[: enrolments + tests].copy()
    sides = rows[:enrolments], rows[enrolments:]
    assert scorer.llr(*sides) == pytest.approx(scorer.llr(*map(scorer.prepare, sides)), abs=1e-12)
    rows[wild] *= 1000
    with pytest.raises(InputError, match=f"^{name} is unlike"):
        scorer.llr(*sides)
