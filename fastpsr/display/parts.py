"""What the views are made of."""

import math
from typing import Any, NamedTuple

from fastpsr.errors import counted


class Grid(NamedTuple):
    """A table whose first `left` columns are aligned to the left."""

    rows: list[list[str]]
    left: int = 1
    header: bool = True


Document = dict[str, Any]
Part = str | Grid

FEW = "* Under 30 misses or false alarms: too few to trust this DCF."


def trials(result: Document) -> str:
    text = f"{counted(result['n_tar'], 'target')} and {counted(result['n_non'], 'non-target')}"
    if result.get("n_systems", 1) > 1:
        text += f" of {result['n_systems']} systems"
    kinds = [kind for kind in ("simulated", "weighted") if result.get(kind)]
    return text + f" ({', '.join(kinds)})" * bool(kinds)


def bounds_in_words(low: float, high: float) -> str:
    logs = f"log10 {low / math.log(10):.3f} to {high / math.log(10):.3f}"
    return f"LRs from 1/{math.exp(-low):,.1f} to {math.exp(high):,.1f} ({logs})"


def points_in_words(result: Document) -> str:
    return "; ".join(
        f"prior {at['prior']:g}"
        + f", costs {at['cost_miss']:g} and {at['cost_fa']:g}" * (at["cost_miss"] != at["cost_fa"])
        for at in result["operating_points"]
    )


def protocol_line(result: Document) -> list[str]:
    protocol = result["protocol"]
    return [f"Protocol {protocol['name']}: {protocol['statement']}"] if protocol else []


def cost(value: float, places: int = 6) -> str:
    return f"{value:.{places}f}" if value == 0 or 1e-3 <= value < 1e6 else f"{value:.3e}"


def percent(rate: float) -> str:
    return f"{100 * rate:.4f} %" if rate == 0 or rate >= 1e-5 else f"{100 * rate:.2e} %"
