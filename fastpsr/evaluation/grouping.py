"""The groups of an evaluation: by some conditions, and of each attack against all the targets."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fastpsr._types import Array
from fastpsr.engine.codes import Coded, code_type
from fastpsr.engine.columns import Column, Computed
from fastpsr.engine.fields import Field
from fastpsr.engine.tables import Source, Table
from fastpsr.trials.conditions import groups, partitions

_COMMON = ""  # in place of a value, for the trials that every group has
_MARK = "="  # before each true value, so that none is empty


def grouped(
    source: Source,
    by: Sequence[str],
    against: Sequence[str],
    common: Callable[[Table], Column],
    *,
    in_place: bool,
) -> Iterator[tuple[str, Source]]:
    """Each value of `by`, of `against`, or of both with a comma between, and its trials."""
    if not against:
        yield from groups(source, by, in_place=in_place)
        return
    for outer, tables in groups(source, by, in_place=in_place) if by else [("", source)]:
        for value, own in _against(tables, against, common, in_place):
            yield f"{outer},{value}" if by else value, own


def _against(
    source: Source, names: Sequence[str], common: Callable[[Table], Column], in_place: bool
) -> Iterator[tuple[str, Source]]:
    """The common trials are dealt out once, as a group of their own that joins each other."""
    column = ",".join(names) + _MARK
    tables = []
    for table in source:
        coded = partitions(table, names)
        values = [*(_MARK + value for value in coded.values), _COMMON]
        codes = Computed(partial(_or_last, len(coded.values)), (coded.codes, common(table)))
        own = Field(partial(_as_it_is, Coded(codes, values)))
        tables.append(replace(table, fields={**table.fields, column: own}))
    shared: Source = ()
    for value, own_tables in groups(tables, [column], in_place=in_place):
        if value == _COMMON:  # which sorts first
            shared = own_tables
        else:
            yield value.removeprefix(_MARK), [*shared, *own_tables]


def _or_last(last: int, codes: Array, is_common: Array) -> Array:
    kind = code_type(last + 1)
    return np.where(is_common, np.array(last, kind), codes.astype(kind, copy=False))


def _as_it_is(coded: Coded, most: int) -> Coded:
    return coded
