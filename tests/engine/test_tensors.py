"""Tensors are taken wherever arrays are. These tests need torch, which fastpsr does not."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastpsr
from fastpsr import Scores
from fastpsr.estimator import Calibrator
from tests.samples import LABELS, SCORES, contents, expected

torch = pytest.importorskip("torch")
EXACT = np.round(SCORES * 4) / 4  # in bfloat16 too


@pytest.fixture(params=["float64", "float32", "float16", "bfloat16"])
def tensor(request):
    dtype = getattr(torch, request.param)
    return lambda values: torch.tensor(values, dtype=dtype, requires_grad=True)


def test_scores(tensor):
    scores, labels = tensor(EXACT), tensor(LABELS)
    for made in (
        Scores(scores[LABELS], scores[~LABELS]),
        Scores.from_labels(scores, labels, tensor(np.ones(240)), conditions={"c": labels}),
        Scores.from_labels(list(scores), list(labels)),
        Scores.from_matrix(scores.reshape(12, 20), labels.reshape(12, 20)),
    ):
        assert contents(made) == expected(EXACT)


def test_models_and_rules(tensor):
    model = fastpsr.AffineModel(tensor([2.0]), 1.0)
    assert_array_equal(model.apply(tensor(EXACT)), 2 * EXACT + 1)
    assert model.apply(tensor(0.5)) == 2
    rule = fastpsr.Rule(1, 1)
    assert_array_equal(rule.omega(tensor(EXACT)), rule.omega(EXACT))
    fitted = Calibrator().fit(tensor(EXACT[:, None]), tensor(LABELS))
    llrs = Calibrator().fit(EXACT[:, None], LABELS).llr(EXACT[:, None])
    assert fitted.llr(tensor(EXACT[:, None])) == pytest.approx(llrs)
