"""Passes that count trials. They read labels, weights and conditions, on this machine's threads."""

from functools import partial

import numpy as np

from fastpsr._types import Floats, Ints
from fastpsr.engine.columns import Column
from fastpsr.engine.executor import Executor
from fastpsr.engine.fields import Coded
from fastpsr.engine.reductions import Reduction, sum_of
from fastpsr.engine.tables import Rows, Source, Table

_EXAMPLES = 3


def count_trials(source: Source) -> tuple[int, int]:
    """The numbers of non-targets and targets that count."""
    counts, unknown = [0, 0], []
    for table in source:
        if isinstance(table.is_target, bool) and not (table.keep or table.weights):
            counts[table.is_target] += table.scores.shape[0]
        else:
            unknown.append(table)
    non, tar = Executor().reduce_rows(unknown, sum_of(_classes)) or (0, 0)
    return counts[0] + non, counts[1] + tar


def count_values(table: Table, coded: Coded, *, weighted: bool = False) -> Floats:
    """The number, or weight, of (non-targets, targets) that count and have each value."""
    add = partial(_add_values, coded.codes, table.weights if weighted else None)
    start = partial(np.zeros, (2, len(coded.values)))
    return Executor().reduce_rows([table], Reduction[Rows, Floats](add, start))


def find_marked(table: Table, mask: Column) -> tuple[int, list[int]]:
    """How many of the trials that count the mask marks, and the first few of their rows."""
    count, rows = Executor().reduce_rows([table], sum_of(partial(_marked, mask))) or (0, [])
    return count, rows[:_EXAMPLES]


def distinct(table: Table, numbers: Column, most: float = np.inf) -> Ints:
    """The integers that the trials that count have, in order. The search stops beyond `most`."""

    def join(found: Ints, more: Ints) -> Ints:
        return found if len(found) > most else np.union1d(found, more)

    def add(found: Ints, rows: Rows) -> Ints:
        return join(found, rows.counted(numbers))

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
    places = rows.read(rows.table.target_column) * total.shape[1] + rows.read(codes)
    masses = rows.read(weights) if weights else None
    if (keep := rows.kept()) is not None:
        places, masses = places[keep], None if masses is None else masses[keep]
    total += np.bincount(places, masses, total.size).reshape(total.shape)
    return total


def _marked(mask: Column, rows: Rows) -> tuple[int, list[int]]:
    marks, keep = rows.read(mask), rows.kept()
    found = rows.start + np.flatnonzero(marks if keep is None else marks & keep)
    return len(found), found[:_EXAMPLES].tolist()
