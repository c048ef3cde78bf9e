"""Weighting trials by their conditions."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fastpsr._types import Array, Floats
from fastpsr.engine.codes import Coded, code_type, look_up
from fastpsr.engine.columns import Computed
from fastpsr.engine.tables import Source
from fastpsr.trials.conditions import census, partitions, refuse_mixed


def equalize(source: Source, names: Sequence[str]) -> Source:
    """Weight the trials so that, within each class, every partition has the same total weight."""
    refuse_mixed(source, names, "so those have no partition to be weighted in")
    tables = reweight(source, partitions(source, names), lambda _: (1, 1))
    return [replace(table, balance=partial(equalize, names=names)) for table in tables]


def rebalance(source: Source) -> Source:
    """Equalise again, if the trials were equalised before some of them were left out."""
    return source[0].balance(source) if source[0].balance else source


def reweight(
    source: Source, codings: Sequence[Coded], shares: Callable[[str], tuple[float, float]]
) -> Source:
    """Scale the weights so that each value's (non-targets, targets) weigh `shares(value)`."""
    totals = census(source, codings, weighted=True)
    tables = []
    for table, coded in zip(source, codings, strict=True):
        masses = np.array([totals.get(value, np.zeros(2)) for value in coded.values])
        wanted = np.array([shares(value) for value in coded.values], float)
        factors = np.divide(wanted, masses, out=np.zeros_like(masses), where=masses > 0)
        weights = Computed(partial(_factor, factors), (coded.codes, table.target_column))
        tables.append(table.weighted(weights))
        if (counts := table.known_counts) and wanted.all():  # no trial has lost its weight
            tables[-1].remember(*counts)
    return tables


def _factor(factors: Floats, codes: Array, is_target: Array) -> Floats:
    """factors[codes, is_target], by one look-up at 2 * code + is_target, which is quicker."""
    places = codes.astype(code_type(factors.size))
    places += places
    places += is_target
    return look_up(factors.ravel(), places)
