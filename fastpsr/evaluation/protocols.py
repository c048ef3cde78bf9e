"""Evaluation protocols: which trials count, with what weights, and at which operating points."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastpsr._types import Array, Mask
from fastpsr.engine.columns import Computed
from fastpsr.engine.counts import count_trials
from fastpsr.engine.fields import find_name
from fastpsr.engine.tables import Source
from fastpsr.errors import InputError, MissingTrials
from fastpsr.evaluation.results import Protocol
from fastpsr.roc.cprimary import PRIMARY_PRIORS, SRE12
from fastpsr.roc.dcf import Application
from fastpsr.support.checks import number
from fastpsr.trials import conditions, filters, weighting
from fastpsr.trials.labels import spelling

DEFAULT_PRIORS = (0.05, *PRIMARY_PRIORS)  # of the points that an evaluation shows

_ONE_POINT = {  # protocols that take the trials as they are
    "voxsrc": (Application(0.05), "Ptar 0.05, unit costs; its EER is the interpolated one"),
    "asvspoof5": (Application(0.95, 1, 10), "P(bona fide) 0.95, Cmiss 1, Cfa 10"),
}
PROTOCOLS = ("sre12", "sre18-cts", *_ONE_POINT)


class Plan(NamedTuple):
    """What a protocol makes of a score set."""

    source: Source
    primary: tuple[Application, ...]
    protocol: Protocol | None = None
    apart: "tuple[str, str, Plan] | None" = None  # a condition, its value, and how those are scored
    cuts_ties: bool = False  # its official scorer does
    notes: tuple[str, ...] = ()


def plan(name: str | None, source: Source, p_known: float | None) -> Plan:
    """The trials, weights and operating points of a named protocol, or of none."""
    if name is not None and name not in PROTOCOLS:
        raise InputError(f"--protocol must be one of {', '.join(PROTOCOLS)}, not {name!r}.")
    if p_known is not None and name != "sre12":
        raise InputError("--p-known belongs to --protocol sre12.")
    if name is None:
        return Plan(source, SRE12)
    if name == "sre12":
        return _sre12(source, p_known)
    if name == "sre18-cts":
        return _sre18_cts(source)
    point, statement = _ONE_POINT[name]
    notes = _track_2_note(source) if name == "asvspoof5" else ()
    return Plan(source, (point,), Protocol(name, statement), cuts_ties=True, notes=notes)


def _track_2_note(source: Source) -> tuple[str, ...]:
    """Track 2's key has the labels of speakers too."""
    has_column = any(re.fullmatch("(?i)s?asv[-_]label", name) for name in source[0].fields)
    if not has_column and not {"target", "spoof"} <= set(map(spelling, source[0].labels_seen)):
        return ()
    return (
        "this looks like a key of track 2, and asvspoof5 is the cost of track 1, bona fide against "
        "spoof. For track 2's a-DCF, use --protocol asvspoof5-sasv.",
    )


def _sre12(source: Source, p_known: float | None) -> Plan:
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
        statement = f"{points}; no non-target is labelled known, so Pknown is 0"
        return Plan(source, SRE12, Protocol("sre12", statement))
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

    tables = [replace(t, balance=again) for t in weighting.reweight(source, codings, shares)]
    return Plan(tables, SRE12, Protocol("sre12", f"{points}, Pknown {known:g}"))


def _sre18_cts(source: Source) -> Plan:
    partition = ("num_enroll_segs", "gender", "source_type", "phone_num_match")
    statement = (
        f"Ptar 0.01 and 0.005, unit costs; equalised over {', '.join(partition)}; "
        "without non-targets whose phone_num_match is Y"
    )
    apart = None
    if all(find_name(table.fields, "data_source") for table in source):
        vast = _from(source, lambda text: text.lower() == "vast")
        source = _from(source, lambda text: text.lower() != "vast")
        if any(count_trials(vast)):
            own = Plan(vast, (Application(0.05),), Protocol("sre18-cts", "Ptar 0.05, unit costs"))
            apart = "data_source", "vast", own
            statement += "; vast rows are scored apart"
            if not any(count_trials(source)):
                return own
    kept = []
    for table in source:
        match = filters.matching(table, "phone_num_match", lambda text: text.lower() == "y")
        kept.append(table.filtered(Computed(_target_or_no_match, (table.target_column, match))))
    primary = Application(0.01), Application(0.005)
    return Plan(
        weighting.equalize(kept, partition), primary, Protocol("sre18-cts", statement), apart, True
    )


def _from(source: Source, wanted: Callable[[str], bool]) -> Source:
    return [table.filtered(filters.matching(table, "data_source", wanted)) for table in source]


def _target_or_no_match(is_target: Array, match: Array) -> Mask:
    return np.asarray(is_target | ~match)


def _applications(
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
        priors = () if protocol else DEFAULT_PRIORS
    return _applications(priors, cost_miss, cost_fa)


def chosen_points(
    planned: Plan, priors: Iterable[float] | None, *costs: float
) -> tuple[Application, ...]:
    """A plan's own points, or else the user's in their place."""
    if priors is None and costs == (1, 1):
        return planned.primary
    if planned.protocol:
        raise InputError("a protocol fixes the operating points. Give it, or --prior and costs.")
    if not (points := _applications(PRIMARY_PRIORS if priors is None else priors, *costs)):
        raise InputError("give at least one prior.")
    return points
