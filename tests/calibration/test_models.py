import json
import pickle
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastpsr
from fastpsr import InputError, Scores
from fastpsr.cli import contents
from tests.conftest import extrapolating, trials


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
    with pytest.raises(InputError, match=r"declared as base-10 LLRs.* were likelihood ratios"):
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
        ({"version": 7}, "version 7.*up to version 2"),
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


@pytest.mark.parametrize("options", [{"elub": True}, {"rule": "pav"}, {"by": "sex"}])
def test_any_damage_to_one_key_is_refused_or_harmless(options, tmp_path):
    s, labels = trials(n=300)
    sex = {"sex": np.resize(["f", "m"], len(s))}
    scores = Scores.from_labels(s, labels, conditions=sex)
    model = fastpsr.fit(scores, **options)
    document, expected = model.to_dict(), model.apply(s, conditions=sex, elub=False)
    refused = set()
    for key in document:
        for junk in ("gone", None, [], {}, [None], [[1]], [1, 2, 3], 10**400, [10**400], "x"):
            damaged = {k: junk if k == key else v for k, v in document.items()}
            if junk == "gone":
                del damaged[key]
            (tmp_path / "m").write_text(json.dumps(damaged))
            try:
                found = fastpsr.load_model(tmp_path / "m")
                llrs = found.apply(s, conditions=sex, elub=False)
            except InputError:
                refused.add(key)
                continue
            assert np.array_equal(llrs, expected), (key, junk)
            assert contents.model(found)
    assert refused >= {"score_high", "systems", "n_tar", "score_types", "clip", "tau"}


@pytest.mark.parametrize(
    "options",
    [{}, {"rule": "pav"}, {"shape": "spline"}, {"elub": True}, {"score_type": "log10", "clip": 9}],
)
@pytest.mark.parametrize("kind", [float, np.float32])
def test_one_score_gives_what_a_list_of_it_does(options, kind):
    model = fastpsr.fit(Scores.from_labels(*trials()), **options)

    def outcome(given):
        with warnings.catch_warnings(record=True, action="always") as caught:
            llr = model.apply(given)
        return np.ravel(llr).tolist(), np.result_type(llr), [str(w.message) for w in caught]

    scores = list(map(kind, [-np.inf, -100, -8, -0.1, 0, 3.3, 7.5, 100]))
    assert [outcome(score) for score in scores] == [outcome(np.array([s])) for s in scores]
    with pytest.raises(InputError, match="keep_nan"):
        model.apply(kind("nan"))
