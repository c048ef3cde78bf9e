"""Small sets go through NumPy and large ones through kernels, with the same result."""

import numpy as np
import pytest

from fastpsr.engine import codes, tables
from fastpsr.engine.columns import InMemory
from fastpsr.engine.tables import Origin, Rows, Table
from fastpsr.errors import InputError


@pytest.mark.parametrize("worth_compiling", [1, 10**6])
@pytest.mark.parametrize("shape", [(1,), (64,), (1000,), (1024,), (700, 3)])
@pytest.mark.parametrize(("targets", "kept"), [(0.02, 1), (0.5, 1), (0.98, 0.97), (0, 0.1), (1, 1)])
@pytest.mark.parametrize("choose", [None, lambda scores: np.flatnonzero(scores[:, 0] > 0.4)])
def test_blocks_hold_each_class_in_order(
    worth_compiling, shape, targets, kept, choose, monkeypatch
):
    monkeypatch.setattr(tables, "WORTH_COMPILING", worth_compiling)
    rng, n = np.random.default_rng(0), shape[0]
    scores, weights = rng.random(shape, np.float32), rng.random(n)
    labels, keep = rng.random(n) < targets, rng.random(n) < kept
    table = Table(Origin("x"), *map(InMemory, (scores, labels, weights, keep)))
    found = {
        block.target: (block.scores.tolist(), block.weights.tolist())
        for block in Rows(table, 0, n).blocks(choose)
    }

    scores = scores.reshape(n, -1)
    wanted = keep & (scores[:, 0] > 0.4) if choose else keep
    assert found == {
        target: (scores[rows].tolist(), weights[rows].tolist())
        for target in (False, True)
        if (rows := wanted & (labels == target)).any()
    }


@pytest.mark.parametrize("stray", [np.uint8(3), np.int32(-1)])
def test_a_code_outside_its_table_is_refused(stray):
    given = np.resize([2, 0, 1], codes.WORTH_COMPILING).astype(stray.dtype)
    assert np.array_equal(codes.look_up(np.arange(3.0), given), given)
    given[-1] = stray
    with pytest.raises(InputError, match="damaged"):
        codes.look_up(np.arange(3.0), given)
