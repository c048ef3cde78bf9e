"""Checks on what users pass as arguments."""

import math
from collections.abc import Mapping
from itertools import pairwise
from numbers import Integral, Real
from typing import Any

from fastpsr._version import __version__
from fastpsr.errors import InputError


def number(value: object, name: str) -> float:
    """`value` as a finite float."""
    if isinstance(value, Real) and not isinstance(value, bool):
        try:
            if math.isfinite(value):
                return float(value)
        except OverflowError:
            raise InputError(f"{name} must be a number of at most 308 digits.") from None
    raise InputError(f"{name} must be a finite number, not {value!r}.")


def positive(value: object, name: str) -> float:
    """`value` as a float above 0."""
    result = number(value, name)
    if result <= 0:
        raise InputError(f"{name} must be above 0, not {result:g}.")
    return result


def probability(value: object, name: str) -> float:
    """`value` as a float strictly between 0 and 1."""
    result = number(value, name)
    if not 0 < result < 1:
        hint = f" For {result:g} %, give {result / 100:g}." * (1 < result < 100)
        raise InputError(f"{name} must be strictly between 0 and 1, not {result:g}.{hint}")
    return result


def whole(value: object, name: str, least: int) -> int:
    """`value` as an int of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}.")
    return int(value)


def check_same_index(named: Mapping[str, Any]) -> None:
    """Refuse pandas objects that are to be paired by position, if their indexes differ."""
    indexes = [(name, each.index) for name, each in named.items() if hasattr(each, "iloc")]
    for (first, one), (second, other) in pairwise(indexes):
        if len(one) == len(other) and not one.equals(other):  # the caller checks the lengths
            raise InputError(
                f"{first} and {second} have different pandas indexes, "
                "so their rows may not belong together. "
                "Put one in the other's order, as with b.loc[a.index]. "
                "If they are in the same order already, pass b.to_numpy()."
            )


def check_version(path: object, what: str, found: object, known: int) -> None:
    """Refuse a file of a later format than this release knows."""
    if whole(found, f"the format version of {path}", 1) > known:
        raise InputError(
            f"{path} is a {what} of format version {found}, "
            f"and fastpsr {__version__} reads up to version {known}. Upgrade fastpsr."
        )
