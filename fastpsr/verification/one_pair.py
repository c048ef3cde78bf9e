"""The conditions of one trial, under the names that a table of trials gives them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from fastpsr.engine.fields import is_missing, to_number, to_text
from fastpsr.errors import InputError, counted, listed
from fastpsr.loading.side_tables import PREFIXES
from fastpsr.trials.conditions import Key, escaped, is_like_ids, joint_key, value_key
from fastpsr.trials.measures import LOG
from fastpsr.trials.sides import COUNT, TOTAL

_ENDS = {"min": min, "max": max}


def side_values(given: Mapping[str, Any], count: int) -> dict[str, Any]:
    """A side has any value on which its `count` enrolments agree, and the total of any number."""
    values, totals = {}, {}
    for name, value in given.items():
        name, value = name.casefold(), value.tolist() if hasattr(value, "tolist") else value
        each = list(value) if isinstance(value, list | tuple) else [value]
        if len(each) != count and isinstance(value, list | tuple):
            raise InputError(
                f"{name!r} has {counted(len(each), 'value')} for {counted(count, 'vector')}. Give "
                "one for each, or one value for the side."
            )
        if len(set(each)) == 1:
            values[name] = each[0]
        if len(each) == count:
            totals[TOTAL + name] = sum(map(_number, each))
    return totals | values


def key_of(names: Sequence[str]) -> Key:
    return joint_key([str if is_like_ids(name) else value_key for name in names])


class Pair:
    """What was given for the trial comes before what follows from its sides."""

    def __init__(self, enrol: dict[str, Any], test: dict[str, Any], given: Mapping[str, Any]):
        self._given = {name.casefold(): value for name, value in given.items()}
        self._sides = dict[str, dict[str, Any]]()
        for prefix, known in zip(PREFIXES, (enrol, test), strict=True):
            own = {
                name.removeprefix(prefix): self._given.pop(name)
                for name in list(self._given)
                if name.startswith(prefix)
            }
            self._sides[prefix] = known | side_values(own, known[COUNT]) if own else known

    def number(self, name: str) -> float:
        """A quality measure."""
        if not math.isfinite(number := _number(value := self._needed(name, name.casefold()))):
            raise InputError(
                f"the model needs {name!r} as a finite number, and this trial has {value!r}."
            )
        return number

    def combination(self, names: Sequence[str]) -> str | None:
        """The values as a conditional model joins them, or None if the two sides differ in one."""
        values = []
        for name in names:
            both = self._of_sides(name.casefold())
            if name.casefold() in self._given or len(both) < 2:
                both = [self._needed(name, name.casefold())]
            if len(set(map(key_of([name]), map(to_text, both)))) > 1:
                return None
            values.append(to_text(both[0]))
        return ",".join(map(escaped, values)) if len(values) > 1 else values[0]

    def _needed(self, name: str, key: str) -> Any:
        if (value := self._found(key)) is None:
            known = [*self._given, *(p + own for p, side in self._sides.items() for own in side)]
            raise InputError(
                f"the model needs this trial's {name!r}, which does not follow from "
                f"{listed(known)}. Give it in conditions=, for the trial or for each side."
            )
        return value

    def _found(self, name: str) -> Any:
        if name in self._given:
            return self._given[name]
        first, _, stem = name.partition("_")
        if name.startswith(PREFIXES):
            return self._sides[first + "_"].get(stem)
        if name.startswith(LOG) and (value := self._found(stem)) is not None:
            return math.log(number) if (number := _number(value)) > 0 else math.nan
        if len(both := self._of_sides(stem)) < 2:
            return None
        if first in _ENDS:
            numbers = list(map(_number, both))
            return math.nan if any(map(math.isnan, numbers)) else _ENDS[first](numbers)
        if first != "same":
            return None
        one, other = texts = list(map(to_text, both))
        return (
            "" if any(map(is_missing, texts)) else int((key := key_of([stem]))(one) == key(other))
        )

    def _of_sides(self, stem: str) -> list[Any]:
        return [side[stem] for side in self._sides.values() if stem in side]


def _number(value: Any) -> float:
    return float(value) if isinstance(value, int | float) else to_number(str(value))
