"""A metric is one entry in the table, and all else follows from that."""

from dataclasses import asdict

import numpy as np
import pytest

import fastpsr
from fastpsr import Scores
from fastpsr.roc.metrics import METRICS, Metric
from tests import oracle
from tests.conftest import speaker_trials

pytestmark = [
    pytest.mark.usefixtures("here", "small_budget"),
    pytest.mark.filterwarnings("ignore:some DCFs rest"),
]


def at_a_tenth(roc):
    return roc.crossing(roc.rates[1] <= 0.1)


@pytest.fixture
def new_metric():
    """The miss rate at 10 % false alarms."""
    METRICS.append(
        Metric(
            "miss_at_tenth",
            "Misses at 10 %",
            lambda roc, _: np.interp(-0.1, -roc.rates[1], roc.rates[0]),
            crossing=at_a_tenth,
            is_rate=True,
        )
    )
    yield
    METRICS.pop()


def by_brute_force(llrs, labels):
    ranking = oracle.Ranking(llrs, labels)
    p_miss, p_fa = np.array(ranking.roc(ranking.ties), float).T
    return np.interp(-0.1, -p_fa, p_miss)


@pytest.mark.long
def test_a_new_metric_is_exact_and_shows_everywhere(new_metric, cli, here):
    llrs, labels, speakers = speaker_trials(n=3001, speakers=25, systems=2)
    llrs[:, 1] += np.random.default_rng(1).normal(0, 3, len(llrs))
    assert np.sum(~labels) % 10  # so that the line falls inside a step
    first, second = (by_brute_force(each, labels) for each in llrs.T)
    both = Scores.from_labels(llrs, labels, speakers=speakers)
    fastpsr.save(both, "both.h5")
    fastpsr.save(both.system(0), "one.h5")

    assert fastpsr.evaluate(both.system(0)).metrics["miss_at_tenth"] == pytest.approx(first)
    result = cli("evaluate", "one.h5", "--bootstrap", 100, "--json").json
    low, high = result["intervals"]["miss_at_tenth"]
    assert low < result["miss_at_tenth"] == pytest.approx(first)
    assert first < high < 2 * first
    printed = cli("evaluate", "one.h5", "--bootstrap", 100).out
    (row,) = (line for line in printed.splitlines() if line.startswith("Misses at 10 %"))
    assert row.endswith(f"{100 * first:.4f} %  [{100 * low:.4f} %, {100 * high:.4f} %]")

    gaps = cli("compare", "both.h5", "--bootstrap", 100, "--json").json["differences"]
    assert gaps["miss_at_tenth"] == pytest.approx(second - first)
    printed = cli("compare", "both.h5", "--bootstrap", 100).out
    (row,) = (line for line in printed.splitlines() if line.startswith("Misses at 10 %"))
    assert row.endswith("first is better")
    assert cli("report", "one.h5", "-o", "report.html").code == 0
    assert "Misses at 10\N{NO-BREAK SPACE}%" in (here / "report.html").read_text()


def test_no_metric_depends_on_how_much_may_be_sorted(monkeypatch):
    """One that reads the ROC off its hull, and names no `crossing`, fails here."""
    llrs, labels, _ = speaker_trials(n=3001)
    scores = Scores.from_labels(llrs, labels)
    coarse = fastpsr.evaluate(scores)
    monkeypatch.undo()
    exact = fastpsr.evaluate(scores)
    assert coarse.passes > exact.passes
    for key, value in exact.metrics.items():
        bound = coarse.auc_bound if key == "auc" else 0
        assert coarse.metrics[key] == pytest.approx(value, abs=bound + 1e-12), key


def test_a_result_has_no_private_field():
    result = fastpsr.evaluate(Scores([-1, 2, 4], [-2, 1]))
    assert set(asdict(result)) == set(result.to_dict()) - {"notes"}
