import statistics
from pathlib import Path

import numpy as np
import pytest

from fastpsr import FastpsrWarning, InputError, Scores, accuracy
from tests.conftest import trials
from tests.identification import oracle


def agree(result, expected):
    thresholds, rates = zip(*expected, strict=True)
    assert tuple(each.threshold for each in result.folds) == thresholds
    assert [each.accuracy for each in result.folds] == pytest.approx(rates, abs=1e-14)
    deviation = statistics.stdev(rates)
    assert (result.mean, result.deviation, result.standard_error) == pytest.approx(
        (statistics.mean(rates), deviation, deviation / len(rates) ** 0.5), abs=1e-14
    )


@pytest.mark.usefixtures("small_blocks", "small_budget")
@pytest.mark.parametrize("seed", range(8))
def test_against_brute_force(seed):
    raw, labels = trials(seed, 240, targets=(0.5, 0.04, 0.95, 0.3)[seed % 4])
    raw, folds = raw.round(seed % 3), np.arange(240) % 10 + 1
    weights = 1.0 + np.arange(240) % 3 * (seed > 4)
    scores = Scores.from_labels(raw, labels, weights, conditions={"split": folds})
    agree(accuracy(scores, folds="split"), oracle.accuracies(raw, labels, folds, weights))


def test_no_threshold_accepts_a_failure():
    raw, labels = trials(0, 200, targets=0.8)
    raw[::3], folds = np.nan, np.arange(200) % 4
    scores = Scores.from_labels(raw, labels, conditions={"fold": folds})
    with pytest.raises(InputError, match="--drop-invalid"):
        accuracy(scores)
    with pytest.warns(FastpsrWarning, match="counted as rejected"):
        result = accuracy(scores, drop_invalid="reject")
    agree(result, oracle.accuracies(raw, labels, folds, np.ones(200)))


def test_lfws_list_of_pairs_with_distances(cli):
    labels, folds = np.arange(200) // 10 % 2 == 0, np.arange(200) // 20
    distances = np.random.default_rng(0).normal(1 - 0.4 * labels, 0.2).round(2)
    pairs, lines = ["10\t10"], []
    for n, (label, distance) in enumerate(zip(labels, distances, strict=True)):
        one, other = f"A{n}", f"A{n}" if label else f"B{n}"
        pairs.append(f"{one}\t1\t2" if label else f"{one}\t1\t{other}\t2")
        lines.append(f"{one}/{one}_0001.jpg {other}/{other}_0002.jpg {distance}")
    Path("pairs.txt").write_text("\n".join(pairs) + "\n")
    Path("scores.txt").write_text("\n".join(lines[::-1]) + "\n")
    command = "accuracy", "scores.txt", "--key", "pairs.txt", "--reverse"
    found = cli(*command, "--json").json["folds"]
    expected = oracle.accuracies(-distances, labels, folds, np.ones(200))
    assert np.allclose([(-each["raw_threshold"], each["accuracy"]) for each in found], expected)
    assert "in 10 folds" in cli(*command, "-o", "folds.csv").out
    assert "standard_error" in Path("folds.csv").read_text()
    assert "--reverse" in cli(*command[:-1]).err


@pytest.mark.parametrize(
    ("folds", "named"),
    [([1] * 4, "from 2 to 100"), ([1, 2, 1, 2], "outside the fold"), ([*"112", ""], "have no")],
)
def test_folds_that_cannot_serve(folds, named):
    with pytest.raises(InputError, match=named):
        accuracy(Scores.from_labels([3, 0, 2, 1], [1, 0, 1, 0], conditions={"fold": folds}))


def test_rounding_does_not_choose_among_equally_accurate_thresholds():
    """In the first fold, accepting from 1 or from 4 costs the same weight: 0.1 + 0.2, or 0.3."""
    raw, labels = [1, 2, 3, 4, 0, 2.5, -1], [1, 0, 0, 1, 0, 1, 0]
    weights, folds = [0.3, 0.1, 0.2, 9, 9, 1, 1], [1] * 5 + [2] * 2
    for scale in np.arange(1, 30) / 7:
        scores = Scores.from_labels(
            raw, labels, scale * np.array(weights), conditions={"fold": folds}
        )
        assert accuracy(scores).folds[1].threshold == 1
