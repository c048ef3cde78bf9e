"""Passes that count trials. They read labels, weights and conditions, on this machine's threads."""

from functools import partial

import numpy as np

from fastpsr._types import Floats, Ints
from fastpsr.engine.codes import WORTH_COMPILING, Coded, as_input, damaged_codes, look_up
from fastpsr.engine.columns import Column
from fastpsr.engine.executor import Executor
from fastpsr.engine.reductions import Reduction, sum_of
from fastpsr.engine.tables import Origin, Rows, Source, Table
from fastpsr.kernels.codes import count_codes
from fastpsr.support.threads import allowed_threads

_EXAMPLES = 3
_BYTES_AT_ONCE = 48 << 20  # of running totals
_FEW_VALUES = 8  # up to this many, comparing every code with each value is quickest


def count_trials(source: Source) -> tuple[int, int]:
    """The numbers of non-targets and targets that count."""
    n_non = n_tar = 0
    for table in source:
        counts = table.known_counts or Executor().reduce_rows([table], sum_of(_classes))
        non, tar = counts or (0, 0)  # a table may have no rows
        table.remember(non, tar)
        n_non, n_tar = n_non + non, n_tar + tar
    return n_non, n_tar


def count_values(table: Table, coded: Coded, *, weighted: bool = False) -> Floats:
    """For each value, the number or weight of the kept (non-targets, targets) that have it."""
    add = partial(_add_values, coded.codes, table.weights if weighted else None)
    start = partial(np.zeros, (len(coded.values), 2))
    total_bytes = 16 * len(coded.values) + 1  # two floats for each value, and never 0
    at_once = min(max(_BYTES_AT_ONCE // total_bytes, 2), 2 * allowed_threads())
    reduction = Reduction[Rows, Floats](add, start, span=8, at_once=at_once)
    return Executor().reduce_rows([table], reduction)


def find_marked(table: Table, mask: Column) -> tuple[int, list[int]]:
    """The number of kept trials for which the mask is true, and the first few of their rows."""
    count, rows = Executor().reduce_rows([table], sum_of(partial(_marked, mask))) or (0, [])
    return count, rows[:_EXAMPLES]


def count_marked(mask: Column | None, rows: int) -> int:
    """The number of rows for which the mask is true, or `rows` if there is no mask."""
    return sum(count_trials([Table(Origin("a mask"), mask, False, keep=mask)])) if mask else rows


def distinct(table: Table, numbers: Column, most: float = np.inf) -> Ints:
    """The sorted distinct integers of the kept trials. It stops once it has over `most`."""

    def join(found: Ints, more: Ints) -> Ints:
        return found if len(found) > most else np.union1d(found, more)

    def add(found: Ints, rows: Rows) -> Ints:
        values = rows.counted(numbers)
        if values.itemsize <= 2:  # counting is then quicker than sorting
            values = np.flatnonzero(np.bincount(values))
        return join(found, values)

    start = partial(np.empty, 0, np.int64)
    return Executor().reduce_rows([table], Reduction[Rows, Ints](add, start, join))


def _classes(rows: Rows) -> tuple[int, int]:
    labels, keep = rows.read(rows.table.target_column), rows.kept()
    if keep is None:
        trials, targets = len(labels), np.count_nonzero(labels)
    else:
        trials, targets = int(np.count_nonzero(keep)), np.count_nonzero(labels & keep)
    return int(trials - targets), int(targets)


def _add_values(codes: Column, weights: Column | None, total: Floats, rows: Rows) -> Floats:
    values, targets, keep = rows.read(codes), rows.read(rows.table.target_column), rows.kept()
    if len(total) <= _FEW_VALUES and not weights:
        if len(values) and values.max() >= len(total):
            raise damaged_codes()
        for code, sums in enumerate(total):
            having = values == code if keep is None else (values == code) & keep
            n_tar = 0 if rows.table.is_target is False else np.count_nonzero(having & targets)
            sums += np.count_nonzero(having) - n_tar, n_tar
        return total
    masses = rows.read(weights).astype(float, copy=False) if weights else np.empty(0)
    if keep is not None:
        masses = np.where(keep, masses if weights else 1.0, 0.0)
    if len(values) < WORTH_COMPILING:
        places = look_up(2 * np.arange(len(total)), values) + targets
        total += np.bincount(places, masses if len(masses) else None, total.size).reshape(-1, 2)
    elif not count_codes(as_input(values), as_input(targets), as_input(masses), total):
        raise damaged_codes()
    return total


def _marked(mask: Column, rows: Rows) -> tuple[int, list[int]]:
    marks, keep = rows.read(mask), rows.kept()
    found = rows.start + np.flatnonzero(marks if keep is None else marks & keep)
    return len(found), found[:_EXAMPLES].tolist()
