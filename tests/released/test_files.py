"""The files in tests/formats were written by a release, and must never be rewritten."""

import json
import zlib

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastpsr
from fastpsr import InputError
from tests.conftest import ROOT

FORMATS = ROOT / "tests/formats"


def test_no_stored_file_is_lost_changed_or_added_unnoticed():
    """A new file needs its checksum here, and a test below of what it holds."""
    assert {path.name: f"{zlib.crc32(path.read_bytes()):08x}" for path in FORMATS.iterdir()} == {
        "affine_v1.json": "324731c9",
        "base10_v1.h5": "da27cb89",
        "bounded_v1.json": "eaea18a0",
        "clipped_v2.json": "cf5484ce",
        "conditional_v1.json": "32a20e46",
        "cosine_v1.json": "5f41b4e2",
        "cosine_v2.h5": "6c0d7a12",
        "pav_v1.json": "064f2fc4",
        "plda_v1.h5": "69537ed0",
        "simulated_v1.h5": "77964d23",
        "spline_v1.json": "a6932207",
        "store_v1.h5": "20f0ed8b",
        "store_v2.h5": "f1109799",
        "store_v3.h5": "63cdf754",
        "sweep.json": "4f0c6da5",
        "tandem_v2.json": "46e64ac8",
    }


def test_files_of_format_version_1_still_open():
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


def test_a_spline_of_format_version_1_still_opens():
    """Its end knots are at 0 and 405.364, and the scores beyond lie one end piece further out."""
    model = fastpsr.load_model(FORMATS / "spline_v1.json")
    with pytest.warns(fastpsr.FastpsrWarning, match="outside"):
        llrs = model.apply([-0.062, 0.833, 438.124])
    assert_allclose(llrs, [-11.77731244, -0.15466207, 10.50893593], atol=1e-7)


def test_a_tandem_fusion_of_format_version_2_still_opens():
    model, (asv, cm) = (
        fastpsr.load_model(FORMATS / "tandem_v2.json"),
        np.array([[0.8, 0.4], [-4, 1]]),
    )
    expected = -np.logaddexp(12.429048 - 31.674633 * asv, -0.35214969 - 1.3849215 * cm)
    assert_allclose(model.apply(np.c_[asv, cm]), expected, atol=1e-6)


def test_bounds_speakers_and_checksums_of_format_version_1_still_open():
    """The model is of set K twice over, and the store has its LLRs in base 10."""
    model, path = fastpsr.load_model(FORMATS / "bounded_v1.json"), FORMATS / "base10_v1.h5"
    assert_allclose(model.elub, [-np.log(2), np.log(2)])
    assert (model.training.score_low, model.training.score_high) == ((0,), (1,))
    assert fastpsr.verify(path) == [str(path)]
    store = fastpsr.load(path)
    assert store.where(enrol_speaker="a").where(test_speaker=["a", "d"]).n_non == 2
    with pytest.raises(InputError, match="base 10"):
        fastpsr.evaluate(store)
    assert fastpsr.evaluate(store, score_type="log10").cllr == pytest.approx(0.8112781245)


def test_a_store_of_format_version_2_still_opens():
    """Four models meet three segments. Its ids are codes, and its weights are in float32."""
    path = FORMATS / "store_v2.h5"
    assert fastpsr.verify(path) == [str(path)]
    store = fastpsr.load(path)
    facts = fastpsr.describe(store)
    assert (store.n_tar, store.n_non, store.weighted) == (3, 9, True)
    assert facts["ids"] == ["model", "segment"]
    assert facts["conditions"]["enrol_speaker"] == {"a": 3, "b": 3, "c": 3, "é": 3}
    chosen = fastpsr.describe(store.where(model=["b/1", "é/1"], segment="b/007"))
    assert [chosen["systems"][0][name]["mean"] for name in ("tar", "non")] == [4.5, -10.5]
    assert fastpsr.evaluate(store) == fastpsr.evaluate(
        fastpsr.Scores.from_labels(
            [(i + 0.5) * (-1 if i % 4 else 1) for i in range(12)],
            [i % 4 == 0 for i in range(12)],
            [1 + i / 4 for i in range(12)],
        )
    )


def test_a_store_of_format_version_3_still_opens():
    """It has the trials of the one of version 2, named 'plda' and declared to be in base 10."""
    path = FORMATS / "store_v3.h5"
    assert fastpsr.verify(path) == [str(path)]
    store, older = fastpsr.load(path), fastpsr.load(FORMATS / "store_v2.h5")
    assert fastpsr.describe(store)["systems"][0]["name"] == "plda"
    assert fastpsr.describe(store)["conditions"] == fastpsr.describe(older)["conditions"]
    assert fastpsr.evaluate(store).cllr == fastpsr.evaluate(older, score_type="log10").cllr


def test_a_sweep_file_is_still_plotted_whole(cli, here):
    path = FORMATS / "sweep.json"
    assert cli("plot", "sweep", path, "-o", "sweep.svg", "--csv", "points.csv").code == 0
    document, points = json.loads(path.read_text()), (here / "points.csv").read_text()
    assert len(document["cells"]) == 4
    for cell in [*document["cells"], document["pav"]]:
        assert repr(cell["c_primary"]) in points


def test_a_model_of_format_version_2_still_opens():
    """It clips the log odds of probabilities to ±2."""
    model = fastpsr.load_model(FORMATS / "clipped_v2.json")
    assert_allclose(model.apply([0, 0.5, 1]), [-np.log(3), 0, np.log(3)], atol=1e-7)


def embedded(**changes):
    """Twelve vectors of three speakers, S-normalised by five others."""
    x = np.sin(np.arange(17 * 4).reshape(17, 4) ** 2) + np.eye(4)[np.arange(17) % 3]
    options = {"centre": x[12:], "cohort": x[12:], "top": 3} | changes
    return fastpsr.Scores.from_embeddings(x[:12], speakers=np.arange(12) % 3, **options)


def test_files_made_from_embeddings_still_know_their_cohort():
    """So the checksums of a centre and a cohort can never be taken in another way."""
    model, store = fastpsr.load_model(FORMATS / "cosine_v1.json"), FORMATS / "cosine_v2.h5"
    for scores in embedded(), fastpsr.load(store):
        assert fastpsr.evaluate(scores, model).n_tar == 18
    assert fastpsr.evaluate(embedded(), fastpsr.fit(fastpsr.load(store))).n_non == 48
    with pytest.raises(InputError, match="cohort"):
        fastpsr.evaluate(embedded(cohort=np.eye(4) + np.arange(4)), model)
