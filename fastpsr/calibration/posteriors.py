"""From LLRs to the posterior probability of a target, at a prior: the paper's equation 4."""

from functools import partial

import numpy as np

from fastpsr._types import Array, Floats, Mask
from fastpsr.engine.columns import Computed
from fastpsr.engine.counts import find_marked
from fastpsr.engine.tables import Source, Table
from fastpsr.errors import InputError
from fastpsr.notes.note import Note, warn
from fastpsr.rules.prior import prior_log_odds
from fastpsr.support.checks import probability


def checked_prior(posterior: float | None, *, log10: bool) -> float | None:
    """The prior that the keyword `posterior` gives, if any."""
    if posterior is None:
        return None
    if log10:
        raise InputError("give --posterior or --log10, not both: a probability has no base.")
    return probability(posterior, "the prior of --posterior")


def to_posteriors(prior: float, llrs: Array) -> Floats:
    """σ(LLR + τ), in a form that neither overflows nor loses a small probability."""
    with np.errstate(invalid="ignore"):  # a NaN stays one
        log_odds = np.add(llrs, prior_log_odds(prior), dtype=np.float64)
        return np.asarray(np.exp(-np.logaddexp(0, -log_odds)))


def with_posteriors(source: Source, prior: float) -> list[Table]:
    """Tables of LLRs as tables of posteriors, with a warning of any that round to certainty."""
    tables, rounded = [], 0
    for table in source:
        tables.append(table.mapped(partial(to_posteriors, prior)))
        rounded += find_marked(table, Computed(partial(_is_rounded, prior), (table.scores,)))[0]
    if rounded:
        warn(Note("rounded_posteriors", n=rounded))
    return tables


def _is_rounded(prior: float, llrs: Array) -> Mask:
    posteriors = to_posteriors(prior, llrs)
    return np.asarray(np.isfinite(llrs) & ((posteriors == 0) | (posteriors == 1)))
