"""Options that have a small language of their own."""

import re
import sys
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


def clauses(texts: list[str]) -> dict[str, dict[str, list[str]]]:
    """The `where` of 'sex=f', 'room!=1,2' or 'duration<10'.

    The first '=' ends the operator, so a name or a value may hold a '<': 'snr<5=yes', 'age=<18'.
    """
    where: dict[str, dict[str, list[str]]] = {}
    for text in texts:
        found = re.fullmatch(r"(?s)([^=]*?)([!<>]?=)(.*)", text)
        found = found or re.fullmatch(r"([^<>]*)([<>])([^<>]*)", text)
        if not found:
            raise InputError(
                f"--where takes NAME=A,B, NAME!=A,B or a comparison such as 'NAME<5', not "
                f"{text!r}. Put quotes around < and >, and give a range as two clauses."
            )
        name, operator, values = found.groups()
        if operator != "=":
            name, values = name.strip(), values.strip()
        tests = where.setdefault(name, {})
        if operator in tests and operator != "!=":
            raise InputError(
                f"--where has {name + operator!r} twice. Give it once; several values go in one "
                "list, with commas."
            )
        parts = re.split(r"(?<!\\),", values)
        tests.setdefault(operator, []).extend(part.replace("\\,", ",") for part in parts)
    return where


def placed(texts: list[str] | None, flag: str, *, are_rates: bool = False) -> list[float] | None:
    """A repeated flag's numbers, each with its place on the command line, which Typer forgets."""
    from fastpsr.roc.fixed import Placed

    if not texts:
        return None
    places = (place for place, word in enumerate(sys.argv) if word.partition("=")[0] == flag)
    values: list[float] = []
    for text in texts:
        place = next(places, 0)
        values += [Placed.of(_number(each, flag, are_rates), place) for each in text.split(",")]
    return values


def _number(text: str, flag: str, is_rate: bool) -> float:
    try:
        if is_rate and text.endswith("%"):
            return float(Decimal(text[:-1]) / 100)
        return float(text)
    except (ValueError, ArithmeticError):
        kinds = "rates, such as 0.001, 1e-3 or 0.1%" if is_rate else "numbers, such as -2.3"
        raise InputError(f"{flag} takes {kinds}, not {text!r}.") from None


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
            "--tau takes numbers, or FROM:TO:STEP with a step that leads from FROM to TO and "
            f"gives at most {_MOST_TAUS:,} values, not {item!r}."
        )
    return [round(first + i * step, 10) for i in range(steps + 1)]
