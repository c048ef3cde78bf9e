import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastpsr
from fastpsr import InputError, Scores
from tests.conftest import extrapolating, trials

FORMATS = Path(__file__).parent / "formats"


@pytest.mark.parametrize(
    "options", [{}, {"rule": "pav"}, {"rule": "1.5,2", "by": "sex", "quality": "length"}]
)
def test_a_saved_model_is_the_same_model(options, tmp_path):
    s, labels = trials()
    conditions = {"sex": np.resize(["f", "m"], len(s)), "length": np.resize([1.5, 2, 7], len(s))}
    model = fastpsr.fit(Scores.from_labels(s, labels, conditions=conditions), **options)
    model.save(tmp_path / "m.json")
    for copy in (fastpsr.load_model(tmp_path / "m.json"), pickle.loads(pickle.dumps(model))):
        assert copy == model
        assert np.array_equal(
            copy.apply(s, conditions=conditions), model.apply(s, conditions=conditions)
        )


def test_the_file_records_the_training():
    s, labels = trials()
    document = fastpsr.fit(
        Scores.from_labels(s, labels), "brier", prior=0.1, regularize=1e-5
    ).to_dict()
    assert (document["rule"], document["alpha"], document["regularize"]) == ("brier", 2, 1e-5)
    assert (document["n_tar"], document["n_non"]) == (labels.sum(), (~labels).sum())
    assert document["prior"] == pytest.approx(0.1)
    assert document["convergence"]["step"] <= 1e-8


@extrapolating
def test_a_model_converts_new_scores_as_it_did_the_old():
    s, labels = trials()
    distances = Scores.from_labels(10 ** (-s / np.log(10)), labels)
    model = fastpsr.fit(distances, score_type="lr", reverse=True)
    plain = fastpsr.fit(Scores.from_labels(s, labels))
    assert_allclose(model.apply(np.exp(-s)), plain.apply(s), atol=1e-6)
    with pytest.raises(InputError, match="--reverse, not --score-type log10"):
        fastpsr.evaluate(distances, model, score_type="log10")


def test_apply_rounds_as_numpy_does_and_refuses_nan():
    model, (s, _) = fastpsr.AffineModel([0.3], -1.7), trials()
    assert np.array_equal(model.apply(s), 0.3 * s - 1.7)
    assert model.apply(2) == 0.3 * 2 - 1.7
    assert fastpsr.AffineModel([0], 2).apply([np.inf]).tolist() == [2]
    for each in (model, fastpsr.AffineModel([0], 0), fastpsr.PavModel([0], [0])):
        with pytest.raises(InputError, match=r"index 1 .*keep_nan"):
            each.apply([0, np.nan])
        assert np.isnan(each.apply([0, np.nan], keep_nan=True)).tolist() == [False, True]


def test_the_wrong_number_of_systems_names_both():
    with pytest.raises(InputError, match="takes 2 systems but the scores have 1"):
        fastpsr.AffineModel([1, 1], 0).apply([1, 2])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 7}, "version 7.*up to version 1"),
        ({"format": "other"}, "not a whole fastpsr model"),
        ({"weights": ["1"]}, "damaged"),
        ({"weights": []}, "damaged"),
        ({"offset": float("nan")}, "damaged"),
        ({"kind": "spline"}, "damaged"),
        ({"reverse": "no"}, "damaged"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(change, message, tmp_path):
    (tmp_path / "m.json").write_text(json.dumps(fastpsr.AffineModel([1], 0).to_dict() | change))
    with pytest.raises(InputError, match=message):
        fastpsr.load_model(tmp_path / "m.json")


def test_files_of_format_version_1_still_open():
    """These files were written once and must never be rewritten."""
    conditions, ln3 = {"sex": ["f", "m"]}, np.log(3)
    for name, expected in (
        ("affine", [-ln3, ln3]),
        ("pav", [-ln3, ln3]),
        ("conditional", [-ln3, ln3]),
    ):
        model = fastpsr.load_model(FORMATS / f"{name}_v1.json")
        assert_allclose(model.apply([0, 1], conditions=conditions), expected, rtol=1e-7)
        assert model.training.n_tar == 8

    store = fastpsr.load(FORMATS / "store_v1.h5")
    facts = fastpsr.describe(store)
    assert (store.n_tar, store.n_non, store.weighted, facts["ids"]) == (
        8,
        8,
        True,
        ["enrol", "test"],
    )
    assert facts["conditions"]["sex"] == {"f": 8, "m": 8}
    assert store.where(test=["007", "014"]).weight_by("length").n_tar == 2
    assert_allclose(fastpsr.fit(store).weights, [2 * ln3], rtol=1e-7)
    simulated = fastpsr.load(FORMATS / "simulated_v1.h5")
    assert (simulated.n_tar, simulated.n_non, simulated.simulated) == (10, 10, True)


def test_bounds_speakers_and_checksums_of_format_version_1_still_open():
    """These too. The model is of set K twice over, and the store has its LLRs in base 10."""
    model, path = fastpsr.load_model(FORMATS / "bounded_v1.json"), FORMATS / "base10_v1.h5"
    assert_allclose(model.elub, [-np.log(2), np.log(2)])
    assert (model.training.score_low, model.training.score_high) == ((0,), (1,))
    assert fastpsr.verify(path) == [str(path)]
    store = fastpsr.load(path)
    assert store.where(enrol_speaker="a").where(test_speaker=["a", "d"]).n_non == 2
    with pytest.raises(InputError, match="base 10"):
        fastpsr.evaluate(store)
    assert fastpsr.evaluate(store, score_type="log10").cllr == pytest.approx(0.8112781245)
