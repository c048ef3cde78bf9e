"""What a protocol makes of a set of trials, or of one group of them."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple, Self

from fastpsr.engine.columns import Column
from fastpsr.engine.counts import count_trials
from fastpsr.engine.fields import find_name
from fastpsr.engine.tables import Source, Table
from fastpsr.errors import InputError, MissingTrials, listed, option
from fastpsr.notes.note import Note
from fastpsr.notes.terms import TermsName
from fastpsr.protocols.definitions import Definition, read_protocol, share_of_known
from fastpsr.protocols.spoofs import (
    Asv,
    against_kind,
    check_countermeasure,
    kind_of,
    of_kind,
    or_target,
    read_kinds,
)
from fastpsr.roc.cprimary import SRE12
from fastpsr.roc.dcf import Application
from fastpsr.roc.metrics import METRICS, View
from fastpsr.roc.tandem import ALONE, OWN_COSTS, Tandem, operating_point
from fastpsr.scores.scores import Scores
from fastpsr.support.pipes import PathLike
from fastpsr.trials import conditions, filters, weighting
from fastpsr.trials.filters import Clause
from fastpsr.trials.labels import HOW_TO_DECLARE, spelling

_KNOWN, _UNKNOWN = "known_nontarget", "unknown_nontarget"
_OF_CASCADE = {metric.key for metric in METRICS if metric.view == "cascade"}


@dataclass(frozen=True)
class Protocol:
    """The protocol that a result follows.

    Attributes
    ----------
    name : str
        The name of a built-in protocol, or the name in a user's file.
    statement : str
        In words, the priors, costs and weights that it used.
    terms : str
        The field whose terminology its results are printed in.

    Examples
    --------
    >>> from fastpsr import Scores, evaluate
    >>> evaluate(Scores([-1, 2, 4], [-2, 1]), protocol="voxsrc").protocol.statement
    'Ptar 0.05, unit costs; its EER is the interpolated one'
    """

    name: str
    statement: str
    terms: TermsName = "detection"


@dataclass(frozen=True)
class Plan:
    """The trials that count, with their weights, and what is to be asked of them."""

    source: Source
    primary: tuple[Application, ...] = SRE12
    protocol: Protocol | None = None
    apart: "ScoredApart | None" = None
    views: Mapping[View, Source] = field(default_factory=dict)  # what some metrics take instead
    tandem: Tandem | None = None
    requested: tuple[str, ...] = ()  # the keys of further metrics
    cuts_ties: bool = False
    notes: tuple[Note, ...] = ()
    chosen_by: tuple[str, ...] = ()  # the columns that were filtered or grouped on
    # The plan for trials that also have their two subsystems' scores, and those trials unweighted.
    with_subsystems: "tuple[Plan, Source] | None" = None


class ScoredApart(NamedTuple):
    """The trials with one value of a condition, which are in no pooled figure."""

    column: str
    value: str
    plan: Plan


@dataclass(frozen=True)
class Planner:
    """A protocol with its options, or none."""

    definition: Definition | None = None
    asv: Asv | None = None
    needs_known: bool = False  # the user gave the known non-targets a share

    @classmethod
    def of(
        cls, protocol: PathLike | None, p_known: float | None = None, asv: Scores | None = None
    ) -> Self:
        found = None if protocol is None else read_protocol(protocol)
        if p_known is not None:
            if not found or found.p_known is None:
                raise InputError("--p-known belongs to --protocol sre12.")
            found = replace(found, p_known=share_of_known(p_known))
        if asv is not None and not (found and found.is_of_countermeasure):
            raise InputError("--asv is for a t-DCF. Add --protocol asvspoof2019 or asvspoof2021.")
        if found and found.t_dcf and not found.asv and asv is None:
            raise InputError(
                f"the t-DCF of {found.name} needs the speaker system's scores. Give them with "
                f"{option('asv', 'FILE')}. For ASVspoof's EER alone, use --protocol asvspoof5."
            )
        if isinstance(asv, str | os.PathLike):  # from `fit`, which cannot import the file readers
            raise InputError("asv must be loaded here, as by load(path, spoof='spoof').")
        return cls(found, None if asv is None else Asv.of(asv), needs_known=bool(p_known))

    def plan(self, source: Source, filtered_by: Sequence[str] = ()) -> Plan:
        """The plan for a whole set, which may have been filtered by some columns already."""
        if not (definition := self.definition):
            return Plan(source)
        clauses = (*definition.where, *definition.where_non_target)
        if definition.path:  # a user's, which may have a misspelling
            for clause in clauses:
                _check_occurs(source, clause, definition.name)
        if definition.is_of_countermeasure:
            check_countermeasure(source, definition.name)
        return self.for_group(source, (*filtered_by, *(clause.name for clause in clauses)))

    def for_group(self, source: Source, chosen_by: tuple[str, ...]) -> Plan:
        """The plan for a part of a set, in which the protocol's values need not all occur."""
        if not (definition := self.definition):
            return Plan(source)
        apart = None
        wanted = definition.apart
        if wanted and all(find_name(table.fields, wanted.column) for table in source):
            column, value, point = wanted
            others = _kept(source, [Clause(column, "=", [value])])
            source = _kept(source, [Clause(column, "!=", [value])])
            if any(count_trials(others)):
                own = Plan(
                    others,
                    (point,),
                    Protocol(definition.name, _in_words([point]), definition.terms),
                )
                if not any(count_trials(source)):
                    return own
                apart = ScoredApart(column, value, own)
        source = _kept(source, definition.where)
        source = _kept(source, definition.where_non_target, non_targets=True)
        tandem = definition.asv if definition.is_of_countermeasure else None
        if self.asv and definition.t_dcf:
            tandem = self.asv.tandem(definition.t_dcf, source, chosen_by)
        kinds = ""
        if definition.has_spoofs or {"nontarget", "spoof"} & set(definition.views):
            kinds = read_kinds(source, "these scores")
        weighted, weights = _weighted(source, definition, self.needs_known)
        points = definition.points
        notes: tuple[Note, ...] = ()
        if tandem and not tandem.c2:
            points = points or (ALONE,)
            notes += (Note("no_t_dcf"),)
        statement = _statement(definition, points, tandem, kinds, weights, apart)
        if tandem and not points:  # after the statement, as nobody chose this point
            points = (operating_point(tandem),)
        plan = Plan(
            source=weighted,
            primary=points,
            protocol=Protocol(definition.name, statement, definition.terms),
            apart=apart,
            views=_views(source, definition.views),
            tandem=tandem,
            requested=tuple(key for key in definition.metrics if key not in _OF_CASCADE),
            cuts_ties=definition.cuts_ties,
            notes=notes,
            chosen_by=chosen_by,
        )
        if not (definition.has_spoofs and (definition.asv or "cascade" in definition.views)):
            return plan
        statement = _statement(definition, points, definition.asv, kinds, weights, apart)
        protocol = Protocol(definition.name, statement, definition.terms)
        fuller = replace(
            plan, protocol=protocol, tandem=definition.asv, requested=definition.metrics
        )
        return replace(plan, with_subsystems=(fuller, source))

    def chosen(self, source: Source) -> Source:
        """The trials that `for_group` would keep, for counting. They may be too few to weight."""
        if not (definition := self.definition):
            return source
        wanted = definition.apart
        if wanted and all(find_name(table.fields, wanted.column) for table in source):
            rest = _passing(source, [Clause(wanted.column, "!=", [wanted.value])])
            if not any(count_trials(rest)):
                return source
            source = rest
        source = _passing(source, definition.where)
        return _passing(source, definition.where_non_target, non_targets=True)

    @property
    def has_spoofs(self) -> bool:
        """Whether its trials are of three classes."""
        return bool(self.definition and self.definition.has_spoofs)

    def in_every_group(self, table: Table) -> Column:
        """The trials against which each attack is set: the targets, or all that are no spoof."""
        return of_kind(table, "nontarget") if self.has_spoofs else table.target_column


def _kept(source: Source, clauses: Sequence[Clause], *, non_targets: bool = False) -> Source:
    """The trials that pass, with their weights restored."""
    source = _passing(source, clauses, non_targets=non_targets)
    return weighting.rebalance(source) if clauses else source


def _passing(source: Source, clauses: Sequence[Clause], *, non_targets: bool = False) -> Source:
    """As `Scores.where`, but letter case does not matter, since keys differ in it."""

    def passed(table: Table, clause: Clause) -> Column:
        if clause.operator not in ("=", "!="):
            return clause.passed(table)
        named = _spellings(table, clause)
        return filters.matching(
            table, clause.name, lambda v: (v in named) == (clause.operator == "=")
        )

    for clause in clauses:
        tests = [passed(table, clause) for table in source]
        if non_targets:
            tests = list(map(or_target, source, tests))
        source = list(map(Table.filtered, source, tests))
    filters.check_numbers(source, clauses)
    return source


def _spellings(table: Table, clause: Clause) -> set[str]:
    """Those of a table's values that a clause names."""
    values = table.field(clause.name).coded.values
    wanted = {value.casefold() for value in clause.values}
    alike = filter(None, filters.same_values(clause.values, values))
    return {*alike, *(value for value in values if value.casefold() in wanted)}


def _check_occurs(source: Source, clause: Clause, protocol: str) -> None:
    """Refuse a value in a protocol's filter that no trial has: it is likely to be misspelt."""
    if clause.operator not in ("=", "!="):
        return
    for value in clause.values:
        one = clause._replace(values=[value])
        if not any(_spellings(table, one) for table in source):
            try:
                filters.check_values(source, [one])
            except InputError as error:
                raise InputError(f"for the protocol {protocol}, {error}") from None


def _weighted(source: Source, definition: Definition, needs_known: bool) -> tuple[Source, str]:
    """The trials under the protocol's weights, and those weights in words."""
    if definition.equalize:
        words = f"equalised over {', '.join(definition.equalize)}"
        return weighting.equalize(source, definition.equalize), words
    if definition.shares:
        words = ", ".join(f"{label} {share:.4g}" for label, share in definition.shares.items())
        kind = kind_of if definition.has_spoofs else spelling
        return _shared_out(source, definition.shares, kind), f"shares of Pfa: {words}"
    if definition.p_known is None:
        return source, ""
    if _KNOWN not in map(_known_or_not, _non_target_masses(source)):
        if needs_known:
            raise MissingTrials(
                f"--p-known {definition.p_known:g} is the share of the non-targets labelled "
                f"{_KNOWN}, and no trial has that label. Give a key that has it, or leave "
                "--p-known out to count every non-target as unknown."
            )
        return source, "no non-target is labelled known, so Pknown is 0"
    shares = {_KNOWN: definition.p_known, _UNKNOWN: 1 - definition.p_known}
    return _shared_out(source, shares, _known_or_not), f"Pknown {definition.p_known:g}"


def _known_or_not(label: str) -> str:
    return _KNOWN if spelling(label) == _KNOWN else _UNKNOWN


def _non_target_masses(source: Source) -> dict[str, float]:
    return {label: non for label, (non, _) in _masses(source).items() if non}


def _masses(source: Source) -> Mapping[str, Sequence[float]]:
    """The weight of each label's (non-targets, targets)."""
    if not all("label" in table.fields for table in source):
        return {}
    codings = [table.field("label").coded for table in source]
    totals = conditions.census(source, codings, weighted=True)
    return {label: pair.tolist() for label, pair in totals.items()}


def _shared_out(source: Source, shares: Mapping[str, float], kind: Callable[[str], str]) -> Source:
    """Weights under which each kind of non-target has its share of Pfa."""
    totals = _masses(source)
    masses = dict.fromkeys(shares, 0.0)
    for label, (non, _) in totals.items():
        if non and kind(label) not in shares:
            raise InputError(f"the protocol gives no share to the label {listed([label])}.")
        if non:
            masses[kind(label)] += non
    for name, share in shares.items():
        if share and not masses[name]:
            raise MissingTrials(
                f"there are no {listed([name])} trials, and the protocol gives them {share:.4g} of "
                f"the false alarms' weight. If they have another label, use {HOW_TO_DECLARE}."
            )

    def weights(label: str) -> tuple[float, float]:
        non, tar = totals.get(label, (0, 0))
        if non:
            non = shares[kind(label)] * non / masses[kind(label)]
        return non, tar

    tables = weighting.reweight(source, [table.field("label").coded for table in source], weights)
    again = partial(_shared_out, shares=shares, kind=kind)
    return [replace(table, balance=again) for table in tables]


def _views(source: Source, wanted: Sequence[View]) -> dict[View, Source]:
    return {
        view: source if view == "pooled" else against_kind(source, view, "these scores")
        for view in wanted
        if view != "cascade"
    }


def _statement(
    definition: Definition,
    points: Sequence[Application],
    tandem: Tandem | None,
    kinds: str,
    weights: str,
    apart: ScoredApart | None,
) -> str:
    """In words, all that a plan does."""
    parts = [_in_words(points), _tandem_in_words(tandem)]
    if kinds:
        parts.append(f"the labels give {kinds}")
    parts.append(weights)
    parts += [f"only trials with {clause}" for clause in definition.where]
    parts += [f"only non-targets with {clause}" for clause in definition.where_non_target]
    if apart:
        parts.append(f"{apart.value} rows are scored apart, and are in no pooled figure")
    return "; ".join(filter(None, [*parts, definition.note]))


def _in_words(points: Sequence[Application]) -> str:
    if not points:
        return ""
    priors = " and ".join(f"{at.prior:g}" for at in points)
    first = points[0]  # all have the same costs
    if first.cost_miss == first.cost_fa == 1:
        return f"Ptar {priors}, unit costs"
    return f"Ptar {priors}, Cmiss {first.cost_miss:g}, Cfa {first.cost_fa:g}"


def _tandem_in_words(tandem: Tandem | None) -> str:
    if not tandem:
        return ""
    rates = f"Pmiss {tandem.p_miss:.2%}, Pfa {tandem.p_fa:.2%}, spoofs {tandem.p_fa_spoof:.2%}"
    place = "fixed" if tandem.threshold is None else f"at {tandem.threshold:.7g}"
    return f"t-DCF in its {tandem.form} form ({OWN_COSTS}), with ASV {place} ({rates})"
