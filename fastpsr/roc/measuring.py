"""The passes that answer some `Questions`: the exact ROC, and the errors at each threshold."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fastpsr.engine.executor import Executor
from fastpsr.engine.reductions import Reduction, together
from fastpsr.engine.tables import Block, Source
from fastpsr.roc.dcf import Application
from fastpsr.roc.histogram import Histogram
from fastpsr.roc.metrics import Questions
from fastpsr.roc.pav import Auc, Ranking, resolve
from fastpsr.roc.thresholds import errors_at


class Measured(NamedTuple):
    ranking: Ranking
    errors: dict[float, list[int]]  # the (false alarms, misses) at each threshold
    others: list[Any]  # the result of each further reduction


def measure(
    source: Source,
    asked: Questions,
    executor: Executor,
    *others: Reduction[Block, Any],
    auc: Auc = "unused",
    cut_at: Sequence[Application] = (),
) -> Measured:
    """Find the exact ROC. The error counts and the `others` share the histogram's first pass."""
    thresholds, histogram = asked.thresholds, Histogram(source, executor)
    first_pass = together(histogram.roots, errors_at(np.array(thresholds)), *others)
    bins, errors, *results = executor.reduce(source, first_pass)
    ranking = resolve(histogram, bins, asked.crossings("planned"), auc, cut_at)
    rates = dict(zip(thresholds, errors.rates.T.tolist(), strict=True))
    counts = dict(zip(thresholds, errors.counts.T.astype(int).tolist(), strict=True))
    return Measured(ranking._replace(roc=replace(ranking.roc, errors=rates)), counts, results)
