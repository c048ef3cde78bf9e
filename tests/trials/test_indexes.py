"""pandas objects are paired by position only where their indexes agree."""

import numpy as np
import pandas as pd
import pytest

from fastpsr import AffineModel, ConditionalModel, InputError, Scores
from fastpsr.estimator import Calibrator
from tests.conftest import trials

S, LABELS = trials(n=200)
FRAME = pd.DataFrame({"s": S, "y": LABELS, "w": 1.0, "g": np.arange(200) % 2})
MIXED = FRAME.sample(frac=1, random_state=0)
MODEL = ConditionalModel(("g",), {"0": AffineModel([1], 0), "1": AffineModel([2], 0)})
VECTORS = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 4)), MIXED.index)

CALLS = {
    "labels": lambda other: Scores.from_labels(MIXED.s, other.y),
    "frame": lambda other: Scores.from_labels(MIXED[["s"]], other.y),
    "weights": lambda other: Scores.from_labels(MIXED.s.to_numpy(), MIXED.y, other.w),
    "speakers": lambda other: Scores.from_labels(MIXED.s, MIXED.y, speakers=(MIXED.g, other.g)),
    "conditions": lambda other: Scores.from_labels(MIXED.s, MIXED.y, conditions=other[["g"]]),
    "apply": lambda other: MODEL.apply(MIXED.s, conditions={"g": other.g}),
    "fit": lambda other: Calibrator().fit(MIXED[["s"]], other.y),
    "sample_weight": lambda other: Calibrator().fit(MIXED[["s"]], MIXED.y, other.w),
    "score": lambda other: Calibrator().fit(MIXED[["s"]], MIXED.y).score(MIXED[["s"]], other.y),
    "vectors": lambda other: Scores.from_embeddings(VECTORS, speakers=other.g),
    "of vectors": lambda other: Scores.from_embeddings(
        VECTORS.to_numpy(), speakers=MIXED.g, conditions={"y": other.y}
    ),
}


@pytest.mark.filterwarnings("ignore::fastpsr.FastpsrWarning")
@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_indexes_that_differ_are_refused(call):
    call(MIXED)
    with pytest.raises(InputError, match="different pandas indexes"):
        call(MIXED.sort_index())


def test_a_series_beside_a_bare_array_goes_by_position():
    for pair in (MIXED.s, MIXED.y.to_numpy()), (MIXED.s.to_numpy(), MIXED.y):
        scores, labels = Scores.from_labels(*pair).arrays()
        assert (scores.tolist(), labels.tolist()) == (MIXED.s.tolist(), MIXED.y.tolist())
