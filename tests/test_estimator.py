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
