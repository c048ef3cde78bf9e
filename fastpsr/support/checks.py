"""Checks on the plain numbers that users pass as options."""

import math
from numbers import Integral, Real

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
        raise InputError(f"{name} must be strictly between 0 and 1, not {result:g}.")
    return result


def whole(value: object, name: str, least: int) -> int:
    """`value` as an int of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}.")
    return int(value)


def check_version(path: object, what: str, found: object, known: int) -> None:
    """Refuse a file of a later format than this release knows."""
    if whole(found, f"the format version of {path}", 1) > known:
        raise InputError(
            f"{path} is a {what} of format version {found}, and fastpsr {__version__} reads up to "
            f"version {known}. Upgrade fastpsr."
        )
