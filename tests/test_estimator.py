import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastpsr
from benchmarks.logistic import unpenalised
from fastpsr.estimator import Calibrator
from tests.conftest import trials


@pytest.mark.filterwarnings("ignore::fastpsr.FastpsrWarning")
@parametrize_with_checks([Calibrator()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_in_a_pipeline_it_is_prior_weighted_logistic_regression():
    s, labels = trials(systems=2)
    weights, words = np.random.default_rng(0).random(len(s)), np.where(labels, "yes", "no")
    pipeline = make_pipeline(StandardScaler(), Calibrator(prior=0.1))
    pipeline.fit(s, words, calibrator__sample_weight=weights)
    shares = np.where(labels, 0.1 / weights[labels].sum(), 0.9 / weights[~labels].sum())
    peer = unpenalised(solver="newton-cholesky", tol=1e-14).fit(s, words, weights * shares)
    assert_allclose(pipeline.predict_proba(s), peer.predict_proba(s), atol=1e-7)
    assert np.array_equal(pipeline.predict(s), peer.predict(s))


def test_separable_data_warns_unless_the_regulariser_is_off():
    with pytest.warns(fastpsr.FastpsrWarning, match="separable"):
        assert Calibrator().fit([[0], [1]], [0, 1]).predict([[0], [1]]).tolist() == [0, 1]
    with pytest.raises(fastpsr.SeparationError):
        Calibrator(regularize=0).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize(
    ("target", "other"),
    [
        ("bonafide", "spoof"),
        ("Genuine", "Impostor"),
        ("H1", "H2"),
        ("human", "spoof"),
        ("target", "nontarget"),
        ("dog", "cat"),
        (2, 1),
    ],
)
def test_known_words_choose_the_target(target, other):
    s, labels = trials(systems=2)
    words = np.where(labels, target, other)
    fitted = Calibrator(prior=0.1).fit(s, words)
    assert fitted.target_ == target
    expected = fastpsr.fit(fastpsr.Scores.from_labels(s, labels), prior=0.1).apply(s)
    assert_allclose(fitted.llr(s), expected)
    shares = np.where(labels, 0.1 / labels.sum(), 0.9 / (~labels).sum())
    peer = unpenalised(solver="newton-cholesky", tol=1e-14).fit(s, words, shares)
    assert np.array_equal(fitted.classes_, peer.classes_)
    assert_allclose(fitted.decision_function(s), peer.decision_function(s), atol=1e-6)
    assert_allclose(fitted.predict_proba(s), peer.predict_proba(s), atol=1e-7)
    assert np.array_equal(fitted.predict(s), peer.predict(s))


@pytest.mark.parametrize("words", [["bonafide", "spoof"], ["target", "nontarget"]])
def test_even_odds_go_to_the_target(words):
    fitted = Calibrator().fit([[1], [1], [0], [1], [0], [0]], np.repeat(words, 3))
    fitted.model_ = fastpsr.AffineModel([1], 0)
    assert fitted.predict([[0], [-1]]).tolist() == words
