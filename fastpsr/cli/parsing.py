"""Options that have a small language of their own."""

import re
from decimal import Decimal

from fastpsr.errors import InputError

_MOST_TAUS = 1000


def count(trials: str) -> int:
    """A number of trials from '120M', '1.2G', '1e6' or '20,000'."""
    powers = {"": 0, "k": 3, "m": 6, "g": 9, "b": 9}
    pattern = r"((?:[0-9]{1,3}(?:,[0-9]{3})+|[0-9]+)(?:\.[0-9]+)?(?:e[0-9]{1,2})?)([kmgb]?)"
    if match := re.fullmatch(pattern, trials.lower().replace("_", "")):
        value = Decimal(match[1].replace(",", "")) * 10 ** powers[match[2]]
        if value == int(value):
            return int(value)
    raise InputError(
        f"--trials must be a whole number, such as 5000, 500k or 120M, not {trials!r}."
    )


def taus(item: str) -> list[float]:
    """The values of tau in '-2' or 'FROM:TO:STEP'."""
    try:
        first, *rest = map(float, item.split(":"))
        last, step = rest or (first, 1)
        steps = int((last - first) / step + 1e-9)
    except (ValueError, ArithmeticError):
        steps = -1
    if not 0 <= steps < _MOST_TAUS:
        raise InputError(
            f"--tau takes numbers, or FROM:TO:STEP whose step leads from FROM to TO at most "
            f"{_MOST_TAUS:,} times, not {item!r}."
        )
    return [round(first + i * step, 10) for i in range(steps + 1)]
