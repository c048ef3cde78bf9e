"""Operating points, and the evaluations that prescribe them."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from fastpsr._types import Array, Floats, Mask
from fastpsr.engine.columns import Computed
from fastpsr.engine.counts import count_trials
from fastpsr.engine.fields import find_name
from fastpsr.engine.tables import Source, Table
from fastpsr.errors import InputError, MissingTrials
from fastpsr.support.checks import number, positive, probability
from fastpsr.trials import conditions
from fastpsr.trials.labels import spelling


@dataclass(frozen=True)
class Application:
    """A target prior and the costs of the two errors."""

    prior: float
    cost_miss: float = 1.0
    cost_fa: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "prior", probability(self.prior, "--prior"))
        object.__setattr__(self, "cost_miss", positive(self.cost_miss, "--cost-miss"))
        object.__setattr__(self, "cost_fa", positive(self.cost_fa, "--cost-fa"))
        if not 1e-300 < self._ratio < 1e300:
            raise InputError("--prior and the costs put the threshold beyond float64's range.")

    @property
    def threshold(self) -> float:
        """The LLR from which accepting is the cheaper decision."""
        return math.log(self._ratio)

    def dcf(self, p_miss: Floats | float, p_fa: Floats | float) -> Floats:
        """The expected cost, divided by that of the cheaper of accepting all and accepting none."""
        ratio = float(self._ratio)
        return np.asarray((p_miss + ratio * p_fa) / min(1.0, ratio))

    @property
    def _ratio(self) -> Fraction:
        # In decimals, so that a prior of 0.05 has the threshold ln 19 to the last bit.
        prior, miss, fa = (Fraction(repr(x)) for x in (self.prior, self.cost_miss, self.cost_fa))
        return (1 - prior) * fa / (prior * miss)


PRIMARY_PRIORS = (0.01, 0.001)
SRE12 = tuple(map(Application, PRIMARY_PRIORS))


class Plan(NamedTuple):
    """What a protocol makes of a score set."""

    source: Source
    primary: tuple[Application, ...]
    statement: str
    apart: "tuple[str, str, Plan] | None" = None  # a condition, its value, and how those are scored


def plan(name: str | None, source: Source, p_known: float | None) -> Plan:
    """The trials, weights and operating points of a named protocol, or of none."""
    if name is not None and name not in PROTOCOLS:
        raise InputError(f"--protocol must be one of {', '.join(PROTOCOLS)}, not {name!r}.")
    if p_known is not None and name != "sre12":
        raise InputError("--p-known belongs to --protocol sre12.")
    if name is None:
        return Plan(source, SRE12, "")
    return _sre12(source, p_known) if name == "sre12" else PROTOCOLS[name](source)


def _sre12(source: Source, p_known: float | None = None) -> Plan:
    known = 0.5 if p_known is None else number(p_known, "--p-known")
    if not 0 <= known <= 1:
        raise InputError(f"--p-known must be from 0 to 1, not {known:g}.")
    points = "Ptar 0.01 and 0.001, unit costs"
    labelled = all("label" in table.fields for table in source)
    codings = [table.field("label").coded for table in source] if labelled else []
    totals = conditions.census(source, codings, weighted=True) if labelled else {}
    is_known = {label: spelling(label) == "known_nontarget" for label in totals}
    masses = [sum(t[0] for label, t in totals.items() if is_known[label] == k) for k in (0, 1)]
    if not masses[1]:
        return Plan(source, SRE12, f"{points}; no non-target is labelled known, so Pknown is 0")
    if known < 1 and not masses[0]:
        raise MissingTrials(
            "there are no unknown non-targets, which sre12 needs unless --p-known is 1."
        )

    def shares(label: str) -> tuple[float, float]:
        non, tar = totals.get(label, (0, 0))
        k = is_known.get(label, False)
        return (known if k else 1 - known) * non / (masses[k] or 1), tar

    def again(tables: Source) -> Source:
        return _sre12(tables, known).source

    tables = [replace(t, balance=again) for t in conditions.reweight(source, codings, shares)]
    return Plan(tables, SRE12, f"{points}, Pknown {known:g}")


def _sre18_cts(source: Source) -> Plan:
    partition = ("num_enroll_segs", "gender", "source_type", "phone_num_match")
    statement = (
        f"Ptar 0.01 and 0.005, unit costs; equalised over {', '.join(partition)}; "
        "without non-targets whose phone_num_match is Y"
    )
    apart = None
    if all(find_name(table.fields, "data_source") for table in source):
        vast = [_having(table, "data_source", "vast", True) for table in source]
        source = [_having(table, "data_source", "vast", False) for table in source]
        if any(count_trials(vast)):
            apart = "data_source", "vast", Plan(vast, (Application(0.05),), "Ptar 0.05, unit costs")
            statement += "; vast rows are scored apart"
            if not any(count_trials(source)):
                return apart[2]
    kept = []
    for table in source:
        match = conditions.matching(table, "phone_num_match", lambda text: text.lower() == "y")
        kept.append(table.filtered(Computed(_target_or_no_match, (table.target_column, match))))
    primary = Application(0.01), Application(0.005)
    return Plan(conditions.equalize(kept, partition), primary, statement, apart)


def _having(table: Table, name: str, value: str, wanted: bool) -> Table:
    return table.filtered(
        conditions.matching(table, name, lambda t: (t.lower() == value) == wanted)
    )


def _target_or_no_match(is_target: Array, match: Array) -> Mask:
    return np.asarray(is_target | ~match)


PROTOCOLS: dict[str, Callable[[Source], Plan]] = {
    "sre12": _sre12,
    "sre18-cts": _sre18_cts,
    "voxsrc": lambda source: Plan(
        source, (Application(0.05),), "Ptar 0.05, unit costs; its EER is the interpolated one"
    ),
    "asvspoof5": lambda source: Plan(
        source, (Application(0.95, 1, 10),), "P(bona fide) 0.95, Cmiss 1, Cfa 10"
    ),
}


def applications(
    priors: Iterable[float] | float, cost_miss: float, cost_fa: float
) -> tuple[Application, ...]:
    """An operating point for each prior, at the same costs."""
    chosen = priors if isinstance(priors, Iterable) else [priors]
    return tuple(Application(prior, cost_miss, cost_fa) for prior in chosen)


def shown_points(
    protocol: str | None, priors: Iterable[float] | float | None, cost_miss: float, cost_fa: float
) -> tuple[Application, ...]:
    """The points that an evaluation shows beside a protocol's own."""
    if protocol and priors is None and (cost_miss, cost_fa) != (1, 1):
        raise InputError("a protocol fixes its own costs. Add --prior for points of your own.")
    if priors is None:
        priors = () if protocol else (0.05, *PRIMARY_PRIORS)
    return applications(priors, cost_miss, cost_fa)


def chosen_points(
    primary: tuple[Application, ...],
    protocol: str | None,
    priors: Iterable[float] | None,
    *costs: float,
) -> tuple[Application, ...]:
    """A plan's own points, or else the user's in their place."""
    if priors is None and costs == (1, 1):
        return primary
    if protocol:
        raise InputError("a protocol fixes the operating points. Give it, or --prior and costs.")
    if not (points := applications(PRIMARY_PRIORS if priors is None else priors, *costs)):
        raise InputError("give at least one prior.")
    return points
