"""What a display is made of: lines and tables, and the ways to write a figure."""

import math
from collections.abc import Iterable
from types import SimpleNamespace
from typing import TYPE_CHECKING, NamedTuple

from fastpsr.errors import counted

if TYPE_CHECKING:
    from fastpsr.calibration.model import Training
    from fastpsr.evaluation.results import Evaluation
    from fastpsr.evaluation.worst_results import Worst
    from fastpsr.experiments.sweeps.results import Sweep
    from fastpsr.protocols.plans import Protocol
    from fastpsr.roc.dcf import Application
    from fastpsr.roc.elub import Bounds
    from fastpsr.scores.scores import Scores


class TextTable(NamedTuple):
    """A table whose first `left` columns are aligned to the left."""

    rows: list[list[str]]
    left: int = 1
    header: bool = True


Part = str | TextTable

FEW = "* Under 30 misses or false alarms: too few to trust this figure."


def trials(
    of: "Scores | Training | Evaluation | Sweep | Worst | SimpleNamespace", systems: int = 1
) -> str:
    """The size of the set behind a result, and whether it is simulated or weighted."""
    text = f"{counted(of.n_tar, 'target')} and {counted(of.n_non, 'non-target')}"
    if systems > 1:
        text += f" of {systems} systems"
    if kinds := [kind for kind in ("simulated", "weighted") if getattr(of, kind, False)]:
        text += f" ({', '.join(kinds)})"
    return text


def bounds_in_words(bounds: "Bounds") -> str:
    low, high = bounds
    logs = f"log10 {low / math.log(10):.3f} to {high / math.log(10):.3f}"
    return f"LRs from 1/{math.exp(-low):,.1f} to {math.exp(high):,.1f} ({logs})"


def points_in_words(points: Iterable["Application"]) -> str:
    def one(at: "Application") -> str:
        if at.cost_miss == at.cost_fa:
            return f"prior {at.prior:g}"
        return f"prior {at.prior:g}, costs {at.cost_miss:g} and {at.cost_fa:g}"

    return "; ".join(map(one, points))


def protocol_line(protocol: "Protocol | None") -> list[str]:
    return [f"Protocol {protocol.name}: {protocol.statement}"] if protocol else []


def cost(value: float, places: int = 6) -> str:
    return f"{value:.{places}f}" if value == 0 or 1e-3 <= value < 1e6 else f"{value:.3e}"


def percent(rate: float) -> str:
    return f"{100 * rate:.4f} %" if rate == 0 or rate >= 1e-5 else f"{100 * rate:.2e} %"


def starred(rows: list[list[str]]) -> list[Part]:
    """A table whose last column may have stars, with what they mean."""
    note = [FEW] if any(row[-1] == "*" for row in rows) else []
    return ["", TextTable(rows), *note]
