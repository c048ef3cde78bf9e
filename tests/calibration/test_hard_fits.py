import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import fastpsr
from fastpsr import FastpsrWarning, PavModel, Scores, fit
from fastpsr.calibration.training import summary
from fastpsr.notes.note import as_note, of_groups
from tests.conftest import trials


def apart(gap, n, systems=1):
    tar, non = np.random.default_rng(0).standard_normal((2, n, systems))
    return tar + gap / systems**0.5, non


@pytest.mark.filterwarnings("ignore:the classes barely overlap")
def test_a_fusion_with_a_separable_sample_takes_few_passes(monkeypatch):
    monkeypatch.setattr(summary, "SAMPLE_SIZE", 1000)
    tar, non = apart(6, 30_000, 20)
    model = fit(Scores(tar, non))
    misses = expit(-tar @ model.weights - model.offset)
    false_alarms = expit(non @ model.weights + model.offset)
    assert_allclose(misses @ tar, false_alarms @ non, atol=1e-6 * misses.sum())
    assert model.training.passes <= 14
    with pytest.raises(fastpsr.SeparationError):
        fit(Scores(tar + 2, non))


def test_two_errors_warn_unless_regularised():
    scores = Scores(np.r_[-0.1, 0.2, np.linspace(1, 5, 200)], np.r_[0.1, -np.linspace(1, 5, 200)])
    with pytest.warns(FastpsrWarning, match=r"few trials determine the slope.*--regularize"):
        fit(scores)
    assert not fit(scores, regularize=1e-4).training.warnings
    assert not fit(Scores(*apart(4, 2000))).training.warnings


def test_groups_share_a_warning():
    x, y = as_note("x."), as_note("y.")
    found = of_groups(["g"], {"a": [x, y], "b": [x, x]})
    assert found == ["for g = 'a', 'b', x.", "for g = 'a', y."]


def test_a_quality_measure_is_called_by_its_name(tmp_path):
    path = tmp_path / "scores.csv"
    rows = [f"{s},{int(label)},3.5" for s, label in zip(*trials(n=200), strict=True)]
    path.write_text("\n".join(["score,label,quality7", *rows]))
    with pytest.warns(FastpsrWarning, match="quality measure 'quality7' is constant"):
        fit(fastpsr.load(path), quality="quality7")


def test_pav_between_the_nearest_and_the_furthest_knots():
    g = 2e-309
    model = fit(Scores([0, g, g, 1, 1, 1], [0, 0, g, 1]), "pav")
    assert_allclose(model.apply([0, g / 2, g, 1]), np.log([1 / 3, 2 / 3, 4 / 3, 2]))
    wide = PavModel([-1.6e308, 1.6e308], [-2.0, 2.0])
    assert_allclose(wide.apply([-1.6e308, 0, 8e307, 1.6e308]), [-2, 0, 1, 2])


def test_scores_at_the_limits_of_a_float():
    s, labels = trials()
    huge = s / np.abs(s).max() * 1.7e308
    plain = fit(Scores.from_labels(s, labels)).apply(s)
    assert_allclose(fit(Scores.from_labels(huge, labels)).apply(huge), plain, atol=1e-6)
    with pytest.raises(fastpsr.FitError, match="so close together"):
        fit(Scores.from_labels(s * 1e-310, labels))


def test_too_many_replicates_are_refused():
    with pytest.raises(fastpsr.InputError, match="at most 100,000"):
        fastpsr.evaluate(Scores.from_labels(*trials()), bootstrap=10**11)
