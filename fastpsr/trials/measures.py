"""Conditions that are wanted as numbers: weights, quality measures and what is compared."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from fastpsr._types import Array, Floats
from fastpsr.engine.codes import Along, Lookup
from fastpsr.engine.columns import Column, Computed
from fastpsr.engine.counts import find_marked
from fastpsr.engine.fields import Field, TooManyValues, find_name, is_missing, to_text
from fastpsr.engine.tables import Table
from fastpsr.errors import InputError, listed

LOG = "log_"  # before a measure's name, for its natural logarithm
ENDS = {"min": np.minimum, "max": np.maximum}  # of the two sides. Either is NaN if a side is


def quality_of(table: Table, name: str) -> Column:
    """A quality measure. If there is no column `log_X`, that is the logarithm of X."""
    if find_name(table.fields, name) or not name.casefold().startswith(LOG):
        return numbers_of(table, name)
    numbers = numbers_of(table, name[len(LOG) :])
    if isinstance(numbers, Lookup | Along):  # then it is taken once for each value
        return replace(numbers, table=logarithms(numbers.table))
    return Computed(logarithms, (numbers,))


def logarithms(values: Array) -> Floats:
    """Natural logs, with NaN for a value that is not above 0."""
    values = values.astype(np.float64, copy=False)
    return np.asarray(np.log(values, out=np.full(values.shape, np.nan), where=values > 0))


def numbers_of(table: Table, name: str) -> Column:
    """A condition's numbers, with NaN where one is missing. Any other text is an error."""
    field = table.field(name)
    if field.is_numeric:
        return field.numbers
    lacking = Computed(np.isnan, (field.numbers,))
    if not find_marked(table, lacking)[0]:
        return field.numbers
    for side in field.inputs:
        numbers_of(table, side)
    find_texts = _scanned if field.texts else _coded
    for row, text in find_texts(table, field, lacking):
        if "," in text:
            way = "Remove any thousands separators, and keep to one decimal mark"
        else:
            clause = listed([f"{name}!={text}"])
            way = f"Name another column, correct that value, or leave it out with --where {clause}"
        raise InputError(
            f"column {name!r} is needed as numbers, and has the text {listed([text])} at "
            f"{(field.locate or table.origin.label)(row)}. {way}."
        )
    return field.numbers


def _scanned(table: Table, field: Field, lacking: Column) -> Iterator[tuple[int, str]]:
    """The rows that hold text and not a number, by a scan of the file that needs no codes."""
    assert field.texts
    scan, name = field.texts
    start = 0
    for (values,) in scan([name]):
        if not len(values):
            continue
        stop = start + len(values)
        marks, keep = lacking.read(start, stop), table.kept(start, stop)
        for row in np.flatnonzero(marks if keep is None else marks & keep).tolist():
            if not is_missing(text := to_text(values[row])):
                yield start + row, text
        start = stop


def _coded(table: Table, field: Field, lacking: Column) -> Iterator[tuple[int, str]]:
    """The first few such rows, from the codes, for a column that cannot be scanned."""
    with suppress(TooManyValues):  # then nearly all are numbers, and any text stays NaN
        coded = field.coded
        present = coded.lookup(not is_missing(value) for value in coded.values)
        texts = Computed(np.logical_and, (lacking, present))
        for row in find_marked(table, texts)[1]:
            yield row, coded.values[coded.codes.read(row, row + 1)[0]]
