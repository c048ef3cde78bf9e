"""Named values beside the scores: conditions, weights and quality measures.

A field is read only when something asks for it, as codes or as numbers.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from fastpsr._types import Array
from fastpsr.engine.codes import Coded, Lookup, code_type, look_up
from fastpsr.engine.columns import Column, Computed, pieces
from fastpsr.engine.spool import Spool
from fastpsr.errors import InputError, listed

MOST_VALUES = 1 << 21  # of a column that the user names as a condition or as speakers
MOST_IDS_HELD = 1 << 26  # of a column of ids, which are held without Python's objects
FEW_VALUES = 65_535  # of one that is only listed or copied, and could have a new value in each row

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "-nan", "+nan", "null", "none", "<na>"})

# Batches of some named columns. One scan of a file serves all its columns.
TextScan = Callable[[list[str]], Iterable[list[Any]]]


class TooManyValues(InputError):
    """A field has too many distinct values to be coded as a condition."""


def check_few(name: str, values: int, most: int) -> None:
    if values > most:
        raise TooManyValues(
            f"column {name!r} has more than {most:,} distinct values, "
            "which is too many for a condition, a label or speakers. Name another column."
        )


class Coder:
    """Builds a Coded from batches that each have their own list of values."""

    def __init__(self, name: str, most: int) -> None:
        self._name, self._most, self._codes = name, most, Spool()
        self._known: dict[str, int] = {}

    def add(self, values: Iterable[str], which: Array) -> None:
        known = self._known
        codes = [known.setdefault(value, len(known)) for value in values]
        check_few(self._name, len(known), self._most)
        self._codes.append(look_up(np.array(codes, code_type(len(known))), which))

    def finish(self) -> Coded:
        return Coded(self._codes, list(self._known))


@dataclass(frozen=True, eq=False)
class Field:
    """The ways to read one column. Codes and numbers are each made at most once."""

    read_coded: Callable[[int], Coded]  # it may give up beyond that many values
    read_numbers: Callable[[], Column] | None = None
    texts: tuple[TextScan, str] | None = None  # a scan of the raw text, and this column's name
    is_measure: Callable[[], bool] = bool  # real numbers, not categories. `bool()` is False
    is_numeric: bool = False  # it is kept as numbers, so none of it can be text
    locate: Callable[[int], str] | None = None  # where a row's value is, if in another file
    inputs: Mapping[str, "Field"] = field(default_factory=dict)  # the fields it is computed from
    _coded: list[Coded] = field(default_factory=list, init=False, repr=False)

    @classmethod
    def of(cls, name: str, column: Column) -> Self:
        """A field of an array of numbers or texts."""
        kind = column.read(0, min(1, column.shape[0])).dtype.kind
        return cls(
            partial(_encode, name, column),
            read_numbers=(lambda: column) if kind in "fiub" else None,
            texts=(lambda _: ([values.ravel()] for _, values in pieces(column)), name),
            is_measure=lambda: kind == "f",
            is_numeric=kind in "fiub",
        )

    @classmethod
    def of_codes(cls, coded: Coded) -> Self:
        """A field whose codes are known already."""
        return cls(partial(_as_it_is, coded))

    @property
    def coded(self) -> Coded:
        return self.coded_up_to(MOST_VALUES)

    def coded_up_to(self, most: int) -> Coded:
        """The codes. Raises TooManyValues rather than read more than `most` distinct values."""
        if not self._coded:
            self._coded.append(self.read_coded(most))
        return self._coded[0]

    @cached_property
    def numbers(self) -> Column:
        """The values as numbers, with NaN for any that is not one."""
        if self.read_numbers:
            return self.read_numbers()
        return self.coded.lookup(map(to_number, self.coded.values))


def _as_it_is(coded: Coded, most: int) -> Coded:
    return coded


def in_one_coding(codings: Sequence[Coded]) -> tuple[list[Column], list[str]]:
    """Several tables' codes as positions in one list of values."""
    values = list(dict.fromkeys(value for coded in codings for value in coded.values))
    if all(coded.values == values for coded in codings):
        return [coded.codes for coded in codings], values
    place = {value: i for i, value in enumerate(values)}
    # A table with no value has no trial that counts, but its rows are still read.
    places = [[place[value] for value in coded.values] or [0] for coded in codings]
    narrow = code_type(len(values))
    pairs = zip(codings, places, strict=True)
    return [coded.lookup(np.array(own, narrow)) for coded, own in pairs], values


def find_name(names: Iterable[str], wanted: str) -> str | None:
    """The name itself or, failing that, the one name that differs from it only in case."""
    names = list(names)
    if wanted in names:
        return wanted
    alike = [name for name in names if name.casefold() == wanted.strip().casefold()]
    return alike[0] if len(alike) == 1 else None


def field_named(fields: Mapping[str, Field], name: str, where: str) -> Field:
    """A field by name, or an error that lists the names."""
    if (found := find_name(fields, name)) is None:
        others = f"There is {listed(fields)}" if fields else "Give a key or a file that has it"
        if "_cohort_mean" in name:
            others += ". Such a column comes with --embeddings and --cohort"
        elif name.startswith(("enrol_", "test_", "same_", "min_", "max_")):
            others += ". Such a column can come from --meta"
        raise InputError(f"there is no column {name!r} in {where}. {others}.")
    return fields[found]


def to_text(value: object) -> str:
    """A condition's value as text. 1, 1.0 and '1' are the same value."""
    if isinstance(value, bytes):
        return value.decode("utf-8", "replace")
    if isinstance(value, float | np.floating) and math.isfinite(value) and value == int(value):
        return str(int(value))
    return str(value)


def is_missing(text: str) -> bool:
    """Whether a text marks a missing value, such as '', 'NA' or '?'."""
    return text.strip().lower() in MISSING or text.strip() in ("-", ".", "?")


def to_number(text: str) -> float:
    """NaN for a text that is not a number."""
    try:
        return float(text) if "_" not in text else math.nan
    except ValueError:
        return math.nan


def _encode(name: str, column: Column, most: int) -> Coded:
    kind = column.read(0, min(1, column.shape[0])).dtype
    if kind.kind in "iub" and kind.itemsize <= 2 and kind.isnative:
        return _encode_in_place(name, column, most, kind)
    coder = Coder(name, most)
    for _, values in pieces(column):
        if values.dtype.kind == "O":
            values = np.array([to_text(value) for value in values.ravel()])
        distinct, which = np.unique(values.ravel(), return_inverse=True)
        coder.add(map(to_text, distinct), which)
    return coder.finish()


def _encode_in_place(name: str, column: Column, most: int, kind: np.dtype[Any]) -> Coded:
    """Small integers need no copy: their bits are codes into a table of every possible value."""
    bits = Computed(_as_unsigned, (column,))
    occurs = np.zeros(1 << 8 * kind.itemsize, bool)
    for _, part in pieces(bits):
        if part.size and not occurs[part.min() : int(part.max()) + 1].all():
            occurs[part] = True
    values = np.sort(np.flatnonzero(occurs).astype(f"u{kind.itemsize}").view(kind))
    check_few(name, len(values), most)
    codes = np.zeros(len(occurs), code_type(len(values)))
    codes[_as_unsigned(values)] = np.arange(len(values))
    return Coded(Lookup(codes, bits), list(map(to_text, values)))


def _as_unsigned(values: Array) -> Array:
    return values.ravel().view(f"u{values.itemsize}")
