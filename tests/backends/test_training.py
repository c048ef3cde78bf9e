"""`fit_backend`, against maximum likelihood, scikit-learn and the definitions."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import eigh, subspace_angles
from scipy.optimize import minimize
from scipy.stats import multivariate_normal
from threadpoolctl import threadpool_info

import fastpsr
from fastpsr import FastpsrWarning, InputError, Scores, fit_backend
from fastpsr.backends import plda, statistics
from tests.backends import oracle
from tests.conftest import uncalibrated

X, WHO = oracle.draw(np.arange(60) % 5 + 1)
PLAIN = {"dimensions": 6, "length_norm": False}


def in_raw_space(backend):
    p = backend.projection
    return backend.mean + p @ backend.offset, p @ backend.between @ p.T, p @ backend.within @ p.T


def test_em_finds_the_maximum_of_the_likelihood(monkeypatch):
    """The counts differ widely, so the moments do not give it."""
    monkeypatch.setattr(plda, "_LEAST_GAIN", 1e-13)
    counts = [1, 1, 1, 2, 12] * 8
    x, who = oracle.draw(counts, model=oracle.truth(2))
    rows = {n: [x[who == s].ravel() for s in range(40) if counts[s] == n] for n in set(counts)}

    def model(p):
        b, w = (np.array([[q[0], 0], q[1:]]) for q in (p[2:5], p[5:]))
        return p[:2], b @ b.T, w @ w.T

    def cost(p):
        mean, b, w = model(p)
        joint = {n: np.kron(np.ones((n, n)), b) + np.kron(np.eye(n), w) for n in rows}
        return -sum(
            multivariate_normal(np.tile(mean, n), joint[n]).logpdf(rows[n]).sum() for n in rows
        )

    best = model(minimize(cost, [*x.mean(0), 1, 0, 1, 1, 0, 1]).x)
    found = in_raw_space(fit_backend(x, who, dimensions=2, length_norm=False))
    for ours, theirs in zip(found, best, strict=True):
        assert_allclose(ours, theirs, atol=1e-5)


@pytest.mark.parametrize("block", [1 << 20, 42, 6])
def test_equal_counts_give_the_closed_form_however_the_vectors_are_cut(block, monkeypatch):
    monkeypatch.setattr(statistics, "BLOCK_VALUES", block)
    x, who = oracle.draw([9] * 100)
    means = np.array([x[who == s].mean(0) for s in range(100)])
    within = np.cov((x - means[who]).T, ddof=100)
    expected = x.mean(0), np.cov(means.T, ddof=0) - within / 9, within
    for ours, theirs in zip(in_raw_space(fit_backend(x, who, **PLAIN)), expected, strict=True):
        assert_allclose(ours, theirs, atol=1e-9)


@uncalibrated
@pytest.mark.parametrize("dimensions", [6, 40])
def test_with_2000_speakers_the_scores_are_nearly_the_true_llrs(dimensions):
    mean, between, within = oracle.truth(dimensions)
    model = mean, between * 10 / dimensions, within
    backend = fit_backend(*oracle.draw(np.arange(2000) % 9 + 1, model=model))
    x, who = oracle.draw([2] * 10_000, 2, model)
    enrol, test = x[np.argsort(who)].reshape(-1, 2, dimensions).transpose(1, 0, 2)
    enrol, test = np.vstack([enrol, enrol]), np.vstack([test, np.roll(test, 1, axis=0)])
    labels = np.arange(20_000) < 10_000
    true = oracle.pair_llrs(enrol, test, *model)
    scores = Scores.from_embeddings(enrol, test, paired=True, trials=labels, backend=backend)
    ours, best = fastpsr.evaluate(scores).cllr, oracle.cllr(true[labels], true[~labels])
    assert ours == pytest.approx(best, rel=0.05)


def test_lda_has_the_directions_of_scikit_learn():
    analysis = pytest.importorskip("sklearn.discriminant_analysis").LinearDiscriminantAnalysis
    backend = fit_backend(X, WHO, kind="lda", dimensions=3)
    theirs = analysis(n_components=3).fit(X, WHO)
    assert subspace_angles(backend.projection, theirs.scalings_[:, :3]).max() < 1e-9
    ours, theirs = map(oracle.unit, [(X - backend.mean) @ backend.projection, theirs.transform(X)])
    assert_allclose(ours @ ours.T, theirs @ theirs.T, atol=1e-9)


def test_plda_models_the_scaled_principal_components():
    backend = fit_backend(X, WHO, dimensions=4, length_norm=True)
    components = np.linalg.svd(X - X.mean(0))[2][:4].T
    assert subspace_angles(backend.projection, components).max() < 1e-9
    scaled = oracle.unit((X - X.mean(0)) @ backend.projection)
    expected = in_raw_space(fit_backend(scaled, WHO, dimensions=4, length_norm=False))
    for ours, theirs in zip(
        (backend.offset, backend.between, backend.within), expected, strict=True
    ):
        assert_allclose(ours, theirs, atol=1e-9)


def test_the_choice_follows_the_data():
    """Speakers differ in four of forty dimensions, and then each vector gets a gain of its own."""
    rng = np.random.default_rng(0)
    who = np.repeat(np.arange(40), 4)
    x = rng.normal(0, 0.5, (160, 40))
    x[:, :4] += rng.normal(size=(40, 4))[who]
    backend = fit_backend(x, who)
    assert (4 <= backend.dimensions <= 9, backend.length_norm) == (True, False)
    assert min(backend.training.tried, key=lambda each: each.min_cllr)[:2] == (
        backend.dimensions,
        False,
    )
    x, who = oracle.draw([4] * 200, model=(np.zeros(20), np.eye(20), np.eye(20)))
    assert fit_backend(x * rng.lognormal(0, 0.7, (800, 1)), who, dimensions=20).length_norm
    assert fit_backend(x, who, **PLAIN).training.tried == ()


@uncalibrated
@pytest.mark.parametrize("kind", ["lda", "plda"])
@pytest.mark.parametrize("counts", [[5] * 12, [2] * 8 + [1] * 30, [40] * 4])
def test_few_speakers_and_idle_dimensions(kind, counts):
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(6, 80))

    def widened(x):
        wide = x @ mixing + rng.normal(0, 0.1, (len(x), 80))
        return np.c_[wide, np.zeros(len(x)), np.full(len(x), 0.1), wide[:, 0]].astype(np.float32)

    model = np.zeros(6), 9 * np.eye(6), np.eye(6)
    (x, who), (test, people) = oracle.draw(counts, 1, model), oracle.draw([4] * 30, 2, model)
    backend = fit_backend(widened(x), who, kind=kind)
    scores = Scores.from_embeddings(widened(test), speakers=people, backend=backend)
    assert fastpsr.evaluate(scores).eer < 0.2


def test_a_constant_dimension_changes_no_score():
    wide = np.c_[X, np.full(len(X), 1e3)]
    found = [
        Scores.from_embeddings(x, speakers=WHO, backend=fit_backend(x, WHO, **PLAIN)).arrays()[0]
        for x in (X, wide)
    ]
    assert_allclose(*found, atol=1e-8)


def test_a_dimension_without_noise_still_gives_finite_scores():
    x = np.c_[X, WHO % 2]
    backend = fit_backend(x, WHO, dimensions=7, length_norm=False)
    scores, labels = Scores.from_embeddings(x, speakers=WHO, backend=backend).arrays()
    assert np.isfinite(scores).all()
    assert scores[labels].min() > -20


@pytest.mark.parametrize("length_norm", [False, True])
def test_adapting_the_mean_undoes_a_shift(length_norm):
    options = {"dimensions": 5, "length_norm": length_norm}
    plain, adapted = fit_backend(X, WHO, **options), fit_backend(X, WHO, adapt=X + 7, **options)
    assert_allclose(adapted.mean, plain.mean + 7)
    assert_array_equal(adapted.between, plain.between)
    projected = (X - plain.mean) @ plain.projection
    assert_allclose(
        adapted.offset, (oracle.unit(projected) if length_norm else projected).mean(0), atol=1e-12
    )
    assert_allclose(fit_backend(X, kind="cosine", adapt=X + 7).mean, X.mean(0) + 7)


def test_adapting_the_covariances_shares_out_only_the_excess():
    other = (X - X.mean(0)) * [3, 2, 1, 1, 0.2, 0.1]
    _, b, w = in_raw_space(fit_backend(X, WHO, **PLAIN))
    _, new_b, new_w = in_raw_space(
        fit_backend(X, WHO, adapt=other, adapt_covariances=True, **PLAIN)
    )
    variances, basis = eigh(np.cov(other.T, ddof=0), b + w)
    assert variances.min() < 1 < variances.max()
    assert_allclose(new_b - b, new_w - w, atol=1e-10)
    assert_allclose(basis.T @ (new_b + new_w) @ basis, np.diag(variances.clip(1)), atol=1e-9)


def test_a_cohort_of_speakers_means(monkeypatch):
    monkeypatch.setattr(statistics, "BLOCK_VALUES", 18)
    expected = pd.DataFrame(X).groupby(WHO, sort=False).mean()
    for given in ({"cohort": "speakers"}, {"cohort": X, "cohort_speakers": WHO}):
        assert_allclose(fit_backend(X, WHO, kind="cosine", **given).cohort, expected, atol=1e-12)


def test_training_repeats_whatever_the_threads_and_leaves_blas_as_it_was(monkeypatch):
    monkeypatch.setattr(statistics, "BLOCK_VALUES", 200)
    before, x = threadpool_info(), X.copy()
    one, other = (fit_backend(x, WHO, cohort=x[:9], threads=n) for n in (1, 3))
    assert one.checksum == other.checksum == pickle.loads(pickle.dumps(one)).checksum
    assert_array_equal(x, X)
    assert all(each in threadpool_info() for each in before)


def test_training_makes_no_copy_of_the_vectors(monkeypatch):
    """Nor of the speakers' means, which are here nearly as many."""
    monkeypatch.setattr(statistics, "BLOCK_VALUES", 1 << 15)
    x = np.random.default_rng(0).normal(size=(40_000, 128))
    who = np.arange(40_000) % 35_000
    fit_backend(X, WHO, **PLAIN)  # which imports what it needs
    tracemalloc.start()
    fit_backend(x, who, dimensions=100, length_norm=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 2


def test_unusable_vectors_are_left_out_only_on_request():
    x, who = np.vstack([X, np.zeros(6), X[0] * np.nan, X[1]]), [*WHO, 0, 1, None]
    with pytest.warns(FastpsrWarning) as caught:
        backend = fit_backend(x, who, drop_invalid=True, allow_missing=True, **PLAIN)
    assert ["2 invalid" in str(caught[0].message), "no speaker" in str(caught[1].message)] == [1, 1]
    assert backend.checksum == fit_backend(X, WHO, **PLAIN).checksum


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"kind": "svm"}, "cosine, lda, plda"),
        ({"speakers": None}, "nothing names the speakers"),
        ({"speakers": "who"}, "'who' is neither a file nor a column"),
        ({"speakers": WHO[1:]}, "179 values"),
        ({"speakers": [None, *WHO[1:]]}, "1 vector with no speaker"),
        ({"speakers": np.arange(180)}, "some that have several vectors"),
        ({"speakers": np.zeros(180)}, "needs several speakers"),
        ({"speakers": WHO % 3}, "too few to hold some out"),
        ({"x": pd.DataFrame(X), "speakers": pd.Series(WHO).iloc[::-1]}, "different pandas indexes"),
        ({"x": np.vstack([X[1:], np.full(6, np.inf)])}, "row 179 .* --drop-invalid"),
        ({"x": np.ones((180, 6)) / 3}, "all the same"),
        ({"x": X[:, :1]}, "only one value"),
        ({"dimensions": 7}, "at most 6 dimensions"),
        ({"dimensions": 0}, "1 or more"),
        ({"kind": "cosine", "dimensions": 3}, "keeps every dimension"),
        ({"kind": "lda", "length_norm": False}, "always scales"),
        ({"length_norm": "no"}, "True or False"),
        ({"adapt": X[:, :5]}, "has 5 dimensions"),
        ({"adapt_covariances": True}, "goes with --adapt"),
        ({"adapt": X, "adapt_covariances": True, "kind": "lda"}, "--kind plda"),
        ({"top": 5}, "goes with --cohort"),
        ({"cohort": "speakers", "top": 61}, "has 60 vectors, and 61 are needed"),
        ({"cohort_speakers": WHO}, "goes with a file"),
        (
            {"kind": "cosine", "adapt": X[3], "cohort": X[[3, 3]]},
            "row 0 of the cohort has length 0",
        ),
        ({"cohort": X[:1]}, "^the cohort has 1 vector, and 2 are needed"),
        ({"cohort": X * 30}, "row 0 of the cohort is unlike the vectors"),
    ],
)
def test_what_cannot_be_trained_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        fit_backend(**{"x": X, "speakers": WHO} | arguments)


def test_huge_values_are_an_error():
    with pytest.raises(fastpsr.FastpsrError, match="huge"):
        fit_backend(X * 1e200, WHO)
