"""Sets with three classes, and the speaker (ASV) system that stands behind a countermeasure."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastpsr._types import Array, Mask
from fastpsr.engine.columns import Column, Computed
from fastpsr.engine.counts import count_trials
from fastpsr.engine.executor import Executor
from fastpsr.engine.fields import find_name, to_number
from fastpsr.engine.tables import Source, Table
from fastpsr.errors import InputError, MissingTrials, counted, listed, warn
from fastpsr.roc.eer import closest_cut
from fastpsr.roc.pav import rank
from fastpsr.roc.tandem import Form, Tandem
from fastpsr.roc.thresholds import errors_at
from fastpsr.trials import filters
from fastpsr.trials.conditions import census
from fastpsr.trials.converted import Converted
from fastpsr.trials.labels import NON_TARGET_WORDS, SPOOF_WORDS, spelling
from fastpsr.trials.meaning import conversion_for
from fastpsr.trials.scores import Scores, check_one_system, meanings_in, source_of
from fastpsr.trials.speakers import SIDES
from fastpsr.trials.weighting import rebalance

# As numbers, ASVspoof labels a target 1, a non-target 2 and a spoof 0.
_SPOOFS = (*SPOOF_WORDS, "0")
BOTH_KINDS = (*NON_TARGET_WORDS, "2")  # all that is no target, among three classes


def kind_of(label: str) -> str:
    """Of a trial that is no target: "spoof" or "nontarget"."""
    return "spoof" if spelling(label) in _SPOOFS else "nontarget"


class Kinds(NamedTuple):
    """How the labels of a set with three classes were read."""

    words: str
    notes: tuple[str, ...]


def read_kinds(source: Source, where: str) -> Kinds:
    """Refuse a label that is not known as a non-target's or a spoof's."""
    counts = {}
    if all("label" in table.fields for table in source):
        totals = census(source, [table.field("label").coded for table in source])
        counts = {label: int(n_non) for label, (n_non, _) in totals.items() if n_non}
    if unknown := [label for label in counts if spelling(label) not in BOTH_KINDS]:
        raise InputError(
            f"in {where}, the label {listed(unknown)} could mean a non-target or a spoof. Write "
            "nontarget or spoof for it, or leave its trials out."
        )
    parts = []
    for kind, noun in (("nontarget", "non-target"), ("spoof", "spoof")):
        own = {label: count for label, count in counts.items() if kind_of(label) == kind}
        if own:
            parts.append(f"{counted(sum(own.values()), noun)} ({listed(own)})")
    words = " and ".join(parts)
    if all(math.isnan(to_number(spelling(label))) for label in counts):
        return Kinds(words, ())
    note = (
        f"the labels of {where} are numbers, which were read as in ASVspoof: {words}. If yours "
        "mean otherwise, write them as target, nontarget and spoof."
    )
    return Kinds(words, (note,))


def of_kind(table: Table, kind: str) -> Column:
    """Which trials are targets, or else of that kind."""
    return or_target(table, filters.matching(table, "label", lambda text: kind_of(text) == kind))


def or_target(table: Table, chosen: Column) -> Column:
    return Computed(np.logical_or, (table.target_column, chosen))


def against_kind(source: Source, kind: str, where: str) -> Source:
    """The targets, and the non-targets or the spoofs."""
    tables = []
    if all("label" in table.fields for table in source):
        tables = [table.filtered(of_kind(table, kind)) for table in source]
    if not count_trials(tables)[0]:
        raise MissingTrials(
            f"there is no trial labelled {kind} in {where}, which must have targets, non-targets "
            "and spoofs."
        )
    return rebalance(tables)


@dataclass(frozen=True)
class Asv:
    """The speaker system's scores. Its trials are not the countermeasure's, and are not joined."""

    converted: Converted

    @classmethod
    def of(cls, scores: Scores) -> "Asv":
        source = source_of(scores)
        check_one_system(scores, "--asv")
        conversion, notes = conversion_for(meanings_in(scores), to_fit=True)
        against_kind(source, "nontarget", "the ASV scores")  # before any doubt about its labels
        warn(*notes, *read_kinds(source, "the ASV scores").notes)
        return cls(Converted(source, conversion, way_out="Remove such trials from the ASV scores"))

    def has(self, name: str) -> bool:
        return all(find_name(table.fields, name) for table in self.converted.raw)

    def ignored(self, names: Iterable[str], countermeasure: Source) -> list[str]:
        """Those of the countermeasure's columns by which these trials are not narrowed."""
        shared = [*self._shared(countermeasure), "label"]
        return [name for name in dict.fromkeys(names) if not find_name(shared, name)]

    def tandem(self, form: Form, countermeasure: Source) -> Tandem:
        """Its threshold and rates, on the attacks, codecs and the like that those trials have."""
        executor = Executor("measuring the ASV system")
        with self.converted.watching() as source:
            for name in self._shared(countermeasure):
                source = _alike(source, countermeasure, name)
            speakers = against_kind(source, "nontarget", "the ASV scores")
            ranking = rank(speakers, executor)
            last = closest_cut(ranking.roc).last_rejected
            threshold = ranking.bins.high[last] if last >= 0 else ranking.bins.low[0]
            errors = errors_at(np.array([threshold]))
            p_miss, p_fa = executor.reduce(speakers, errors).rates[:, 0].tolist()
            spoofs = against_kind(source, "spoof", "the ASV scores")
            p_fa_spoof = float(executor.reduce(spoofs, errors).rates[1, 0])
        return Tandem._of(form, float(threshold), p_miss, p_fa, p_fa_spoof)

    def _shared(self, countermeasure: Source) -> list[str]:
        """The conditions that both sets have, other than those that name a trial or its class."""
        first = countermeasure[0]
        apart = {*first.ids, *self.converted.raw[0].ids, *SIDES, "label", "speaker"}
        return [
            name
            for name, field in first.fields.items()
            if name not in apart and self.has(name) and not field.is_measure()
        ]


def _alike(asv: Source, countermeasure: Source, name: str) -> Source:
    """The ASV trials with the values that the countermeasure's trials of their class have.

    Files differ in what they call the attack of a bona fide trial, so that may match nothing.
    """
    theirs = census(countermeasure, [table.field(name).coded for table in countermeasure])
    spoofed = {value for value, (n_non, _) in theirs.items() if n_non}
    bona_fide = {value for value, (_, n_tar) in theirs.items() if n_tar}
    ours = census(asv, [table.field(name).coded for table in asv])
    if absent := sorted(spoofed - set(ours)):
        raise InputError(
            f"the ASV scores have no trial with {name} = {listed(absent)}. Give those of the same "
            "set as the countermeasure's."
        )
    if not bona_fide & set(ours):
        bona_fide = set(ours)

    def kept(table: Table) -> Column:
        is_spoof = filters.matching(table, "label", lambda text: kind_of(text) == "spoof")
        among = [filters.matching(table, name, each.__contains__) for each in (spoofed, bona_fide)]
        return Computed(_choose, (is_spoof, *among))

    return [table.filtered(kept(table)) for table in asv]


def _choose(is_spoof: Array, if_spoof: Array, otherwise: Array) -> Mask:
    return np.where(is_spoof, if_spoof, otherwise)
