"""The conditions of one trial, from what the caller of a `Scorer` gave.

The rules are those of a table of trials. Numbers go through its functions. Texts go through a
table of one row, which is slow, so each answer is kept.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from fastpsr.engine import arrow
from fastpsr.engine.codes import Coded
from fastpsr.engine.columns import InMemory
from fastpsr.engine.fields import Field, to_number, to_text
from fastpsr.engine.tables import Origin, Table
from fastpsr.errors import InputError, counted
from fastpsr.loading.side_conditions import Link, fields_of
from fastpsr.loading.side_tables import PREFIXES
from fastpsr.trials.conditions import Key, combinations, key_for
from fastpsr.trials.measures import ENDS, LOG, logarithms
from fastpsr.trials.sides import COUNT, TOTAL, Attribute

Values = dict[str, list[Any]]  # by name: one value, or one for each of a side's vectors

_ROW = InMemory(np.zeros(1, np.uint8))
_MOST_KEPT = 4096


def wanted_of(given: Any, conditions: tuple[str, ...]) -> Values:
    """A copy of the entries from which some conditions could follow. The rest may hold anything."""
    if given is None:
        return {}
    if not hasattr(given, "items"):
        raise InputError(
            "the conditions must be a mapping from their names to their values, as in "
            f"{{'duration': 4.2}}, and not a {type(given).__name__}."
        )
    found, sources = {}, _sources(conditions)
    for name, value in given.items():
        if (name := str(name).casefold()) in sources:
            value = value.tolist() if hasattr(value, "tolist") else value
            found[name] = list(value) if isinstance(value, list | tuple) else [value]
            if not all(map(_is_one_value, found[name])):
                raise InputError(
                    f"the condition {name!r} must be a number or a text, or a flat list with one "
                    f"for each vector, and not {value!r:.60}."
                )
    return found


def check_lists(given: Values, count: int) -> None:
    """Each condition of a side with `count` vectors needs one value, or one for each vector."""
    for name, values in given.items():
        if len(values) not in (1, count):
            raise InputError(
                f"{name!r} has {counted(len(values), 'value')} for {counted(count, 'vector')}. "
                "Give one for each, or one value for the side."
            )


class Pair:
    """One trial's conditions. A value that is given for the trial overrides its sides' values."""

    def __init__(self, enrol: Values, test: Values, given: Values) -> None:
        self._known, self._counts = Values(), dict[str, int]()
        for prefix, side in zip(PREFIXES, (enrol, test), strict=True):
            own = {name: each for name, each in given.items() if name.startswith(prefix)}
            self._known |= {prefix + name: each for name, each in side.items()}
            self._counts[prefix] = side[COUNT][0]
            check_lists(own, self._counts[prefix])
        self._known |= given

    def number(self, name: str) -> float:
        """A quality measure."""
        name = name.casefold()
        if name in self._known or not name.startswith(LOG):
            return self._number(name)
        number = self._number(stem := name.removeprefix(LOG))
        if math.isnan(logarithm := logarithms(np.array([number]))[0]):
            raise InputError(
                f"the model needs the logarithm of {stem!r}, which is {number:g} in this trial. "
                "Give a number above 0."
            )
        return float(logarithm)

    def combination(self, names: Sequence[str]) -> tuple[str, Key]:
        """As `combinations` gives it, and how to compare it with a conditional model's values."""
        columns = []
        for name in map(str.casefold, names):
            is_derived = name.partition("_")[0] in ("enrol", "test", "same", *ENDS)
            columns += [name] if is_derived or name in self._known else [p + name for p in PREFIXES]
        texts = tuple((name, to_text(self._value(name))) for name in columns)
        return _combination(texts, tuple(names))

    def _number(self, name: str) -> float:
        return _finite(name, self._value(name))

    def _value(self, name: str) -> Any:
        if (values := self._known.get(name)) is not None:
            if len(values) != 1 and len(set(map(to_text, values))) != 1:
                raise InputError(
                    f"the model needs one value of {name!r}, and this trial has {values!r:.60}. "
                    "Give one."
                )
            return values[0]
        first, _, stem = name.partition("_")
        if first in ENDS and self._has_sides(stem):
            return ENDS[first](self._number(PREFIXES[0] + stem), self._number(PREFIXES[1] + stem))
        if first == "same" and self._has_sides(stem):
            return _same(stem, *(to_text(self._value(prefix + stem)) for prefix in PREFIXES))
        each = f"{first}_{stem.removeprefix(TOTAL)}"
        if name.startswith(PREFIXES) and each in self._known:
            if len(self._known[each]) != (count := self._counts[first + "_"]):
                raise InputError(
                    f"the model needs {name!r}, and {each!r} has one value for {count:,} vectors. "
                    "Give a list with a value for each, or give the total."
                )
            return sum(_finite(each, value) for value in self._known[each])
        way = "Give it in conditions="
        if name.startswith(PREFIXES):
            way = f"Give {each!r} to llr, or {each.partition('_')[2]!r} to prepare"
        elif first in ("same", *ENDS):
            way += ", or " + " and ".join(repr(p + stem.removeprefix(TOTAL)) for p in PREFIXES)
        raise InputError(f"the model needs this trial's {name!r}. {way}.")

    def _has_sides(self, stem: str) -> bool:
        """Whether either side has that condition, so that an error should name the other."""
        stems = stem, stem.removeprefix(TOTAL)
        return any(prefix + each in self._known for prefix in PREFIXES for each in stems)


@lru_cache(_MOST_KEPT)
def _sources(conditions: tuple[str, ...]) -> set[str]:
    """The names from which some conditions could follow: each one's endings, for trial or side."""
    words = [name.casefold().split("_") for name in conditions]
    stems = {"_".join(own[at:]) for own in words for at in range(len(own))}
    return {prefix + stem for prefix in ("", *PREFIXES) for stem in stems}


@lru_cache(_MOST_KEPT)
def _same(stem: str, *texts: str) -> str:
    links = [
        Link(prefix, stem, "ids", Coded(_ROW, [""]), Attribute(arrow.from_texts([text]), ""))
        for prefix, text in zip(PREFIXES, texts, strict=True)
    ]
    return fields_of(links)[f"same_{stem}"].coded.at(0)


@lru_cache(_MOST_KEPT)
def _combination(texts: tuple[tuple[str, str], ...], names: tuple[str, ...]) -> tuple[str, Key]:
    fields = {name: Field.of_codes(Coded(_ROW, [text])) for name, text in texts}
    table = Table(Origin("the trial"), InMemory(np.zeros(1)), False, fields=fields)
    return combinations(table, names).at(0), key_for(table, names)


def _is_one_value(value: Any) -> bool:
    return isinstance(value, str | bytes) or not hasattr(value, "__len__")


def _finite(name: str, value: Any) -> float:
    number = float(value) if isinstance(value, int | float) else to_number(to_text(value))
    if not math.isfinite(number):
        raise InputError(
            f"the model needs {name!r} as a finite number, and this trial has {value!r}."
        )
    return number
