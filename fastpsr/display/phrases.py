"""Phrases that the lines above many kinds of result share."""

import math
from collections.abc import Iterable
from typing import Any

from fastpsr.notes.terms import DETECTION, TERMS, Terms


def trials(of: Any, terms: Terms = DETECTION, systems: int = 1) -> str:
    """The size of anything that has `n_tar` and `n_non`, and if it is simulated or weighted."""
    text = f"{terms.counted(of.n_tar, 'target')} and {terms.counted(of.n_non, 'non_target')}"
    if systems > 1:
        text += f" of {systems} systems"
    if kinds := [kind for kind in ("simulated", "weighted") if getattr(of, kind, False)]:
        text += f" ({', '.join(kinds)})"
    return text


def bounds_in_words(low: float, high: float) -> str:
    logs = f"log10 {low / math.log(10):.3f} to {high / math.log(10):.3f}"
    return f"LRs from 1/{math.exp(-low):,.1f} to {math.exp(high):,.1f} ({logs})"


def point_in_words(at: Any) -> str:
    """Describe an operating point: anything with a `prior`, a `cost_miss` and a `cost_fa`."""
    costs = f", costs {at.cost_miss:.12g} and {at.cost_fa:.12g}"
    return f"prior {at.prior:.12g}" + costs * ((at.cost_miss, at.cost_fa) != (1, 1))


def protocol_line(protocol: Any) -> list[str]:
    return [f"Protocol {protocol.name}: {protocol.statement}"] if protocol else []


def terms_under(protocol: Any) -> Terms:
    return TERMS[protocol.terms] if protocol else DETECTION


def joined(items: Iterable[str]) -> str:
    *rest, last = items
    return f"{', '.join(rest)} and {last}" if rest else last
