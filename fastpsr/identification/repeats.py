"""Refusing a trial that is listed twice, since it would count twice against a mate's rank."""

from functools import partial

import numpy as np

from fastpsr._types import Array, Floats, Ints
from fastpsr.engine.codes import Along, Coded, look_up
from fastpsr.engine.columns import Computed, as_floats, ranges
from fastpsr.engine.executor import Executor
from fastpsr.engine.spool import Spool
from fastpsr.engine.tables import Rows, Table
from fastpsr.errors import InputError, listed
from fastpsr.loading.joins import Repeats, check_distinct

MOST_CHECKED = 1 << 22  # a longer list is checked only where a repeat would change a rank
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def may_repeat(enrol: Coded, test: Coded) -> bool:
    """A matrix has each trial once, and one column of ids cannot show a repeat."""
    return not (enrol is test or isinstance(enrol.codes, Along))


def check_repeats(table: Table, enrol: Coded, test: Coded, bars: Floats | None = None) -> None:
    """Check all the trials or, with `bars`, those that reach their own search's entry in it."""
    pairs = Spool()
    read = partial(_pairs_in, table, enrol, test, bars)
    for part in Executor("checking ids").map(read, ranges(table.scores)):
        pairs.append(part)
    if not pairs.shape[0]:
        return
    try:
        check_distinct(Computed(_fingerprints, (pairs,)))
    except Repeats as repeats:
        row = repeats.rows[0]
        first, second = divmod(int(pairs.read(row, row + 1)[0]), len(test.values))
        raise InputError(
            f"some trials are listed twice, such as {listed([enrol.values[first]])} against "
            f"{listed([test.values[second]])}. Remove the repeats, or give each recording an id."
        ) from None


def _pairs_in(
    table: Table, enrol: Coded, test: Coded, bars: Floats | None, edges: tuple[int, int]
) -> Ints:
    """One number for each chosen trial's two ids."""
    rows = Rows(table, *edges)
    is_chosen = np.ones(rows.stop - rows.start, bool)
    if bars is not None and table.speakers:
        scores = as_floats(rows.read(table.scores)).reshape(-1)
        is_chosen = scores >= look_up(bars.astype(scores.dtype), rows.read(table.speakers))
    if (kept := rows.kept()) is not None:
        is_chosen &= kept
    chosen = np.flatnonzero(is_chosen)
    first, second = (rows.read(side.codes).take(chosen).astype(np.int64) for side in (enrol, test))
    return np.asarray(first * len(test.values) + second)


def _fingerprints(pairs: Ints) -> Array:
    """Each step can be undone, so different pairs never share a fingerprint."""
    mixed = pairs.view(np.uint64) * _MIXER
    mixed ^= mixed >> np.uint64(32)
    return np.column_stack([mixed, mixed])
