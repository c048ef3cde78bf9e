"""Sets with three classes, and the speaker (ASV) system that stands behind a countermeasure."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fastpsr._types import Array, Mask
from fastpsr.engine.columns import Column, Computed
from fastpsr.engine.counts import count_trials
from fastpsr.engine.executor import Executor
from fastpsr.engine.fields import find_name, is_missing
from fastpsr.engine.tables import Source, Table
from fastpsr.errors import InputError, MissingTrials, counted, listed
from fastpsr.notes.note import warn
from fastpsr.roc.eer import closest_cut
from fastpsr.roc.pav import rank
from fastpsr.roc.tandem import Form, Tandem
from fastpsr.roc.tandem_eer import Cascade
from fastpsr.roc.thresholds import errors_at
from fastpsr.scores.scores import Scores, check_one_system, meanings_in, source_of
from fastpsr.trials import filters
from fastpsr.trials.conditions import census, value_key
from fastpsr.trials.converted import Converted
from fastpsr.trials.labels import HOW_TO_DECLARE, NON_TARGET_WORDS, SPOOF_WORDS, spelling
from fastpsr.trials.meaning import conversion_for
from fastpsr.trials.speakers import SIDES
from fastpsr.trials.weighting import rebalance

_SUBSET = "subset"  # of ASVspoof 2021, whose keys hold three evaluations


def kind_of(label: str) -> str:
    """The class of a label that is not a target's: "spoof" or "nontarget"."""
    return "spoof" if spelling(label) in SPOOF_WORDS else "nontarget"


def _non_target_counts(source: Source) -> dict[str, int]:
    """How many trials have each label that is not a target's."""
    if not all("label" in table.fields for table in source):
        return {}
    totals = census(source, [table.field("label").coded for table in source])
    return {label: int(n_non) for label, (n_non, _) in totals.items() if n_non}


def read_kinds(source: Source, where: str) -> str:
    """The non-targets and the spoofs, in words. A label that could be either is refused."""
    counts = _non_target_counts(source)
    if unknown := [label for label in counts if spelling(label) not in NON_TARGET_WORDS]:
        raise InputError(
            f"in {where}, the label {listed(unknown)} could mean a non-target or a spoof. Say "
            f"which is which with {HOW_TO_DECLARE}."
        )
    parts = []
    for kind, noun in (("nontarget", "non-target"), ("spoof", "spoof")):
        own = {label: count for label, count in counts.items() if kind_of(label) == kind}
        if own:
            parts.append(f"{counted(sum(own.values()), noun)} ({listed(own)})")
    return " and ".join(parts)


def check_countermeasure(source: Source, protocol: str) -> None:
    """A t-DCF needs a countermeasure's scores, of bona fide trials against spoofs."""
    fields = source[0].fields
    if {"cm-score", "asv-score"} <= set(fields) and fields["cm-score"].is_measure():
        raise InputError(
            f"{protocol} is for a countermeasure, but the column cm-score of "
            f"{source[0].origin.name} was not read as the score. Add --score cm-score."
        )
    if "label" not in fields or fields["label"].is_numeric:  # only words tell spoofs apart
        return
    labels = [label for label in _non_target_counts(source) if spelling(label) in NON_TARGET_WORDS]
    if len(set(map(kind_of, labels))) > 1:
        raise InputError(
            f"{protocol} is for a countermeasure, and these trials have non-targets beside their "
            "spoofs. Those are bona fide, so give their label to --target too. For the a-DCF of "
            "all three classes, use --protocol asvspoof5-sasv."
        )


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
            f"and spoofs. Say which labels those have with {HOW_TO_DECLARE}."
        )
    return rebalance(tables)


def as_cascade(pairs: Source) -> Cascade:
    """From trials of three classes, with the (speaker system's, countermeasure's) scores."""

    def classed(table: Table, system: int, is_target: Column) -> Table:
        unknown = replace(table, labels_seen=(), balance=None, _counted=[])
        return replace(unknown.with_systems([system]), is_target=is_target)

    def only(table: Table, kind: str) -> Column:
        return Computed(np.logical_xor, (table.target_column, of_kind(table, kind)))

    return Cascade(
        [classed(table, 0, only(table, "nontarget")) for table in pairs],
        [classed(table, 0, only(table, "spoof")) for table in pairs],
        [classed(table, 1, of_kind(table, "nontarget")) for table in pairs],
    )


@dataclass(frozen=True)
class Asv:
    """The speaker system's scores. Its trials are not the countermeasure's, and are not joined."""

    converted: Converted

    @classmethod
    def of(cls, scores: Scores) -> "Asv":
        source = source_of(scores)
        check_one_system(scores, "--asv")
        conversion, notes = conversion_for(meanings_in(scores), to_rank=True)
        against_kind(source, "nontarget", "the ASV scores")  # before any doubt about its labels
        read_kinds(source, "the ASV scores")
        warn(*notes)
        return cls(Converted(source, conversion, way_out="Remove such trials from the ASV scores"))

    def has(self, name: str) -> bool:
        return all(find_name(table.fields, name) for table in self.converted.raw)

    def tandem(self, form: Form, countermeasure: Source, chosen_by: Sequence[str]) -> Tandem:
        """The ASV threshold and error rates, on the trials that match the countermeasure's.

        They must match in the columns `chosen_by`, by which the countermeasure's trials were
        filtered or grouped.
        """
        names = self._narrowing_columns(countermeasure, chosen_by)
        executor = Executor("measuring the ASV system")
        with self.converted.watching() as source:
            for name in names:
                source = _alike(source, countermeasure, name)
            _check_codecs(source, countermeasure)
            speakers = against_kind(source, "nontarget", "the ASV scores")
            ranking = rank(speakers, executor)
            last = closest_cut(ranking.roc).last_rejected
            threshold = ranking.bins.high[last] if last >= 0 else ranking.bins.low[0]
            errors = errors_at(np.array([threshold]))
            p_miss, p_fa = executor.reduce(speakers, errors).rates[:, 0].tolist()
            spoofs = against_kind(source, "spoof", "the ASV scores")
            p_fa_spoof = float(executor.reduce(spoofs, errors).rates[1, 0])
        return Tandem._of(form, float(threshold), p_miss, p_fa, p_fa_spoof)

    def _narrowing_columns(self, countermeasure: Source, chosen_by: Sequence[str]) -> list[str]:
        """The columns that chose the countermeasure's trials. Each must narrow these trials too."""
        first, own = countermeasure[0], self.converted.raw
        names = [find_name(first.fields, name) or name for name in chosen_by]
        if self.has(_SUBSET):
            if subset := find_name(first.fields, _SUBSET):
                names.append(subset)
            elif len(subsets := census(own, [table.field(_SUBSET).coded for table in own])) > 1:
                raise InputError(
                    f"the ASV scores hold the subsets {listed(subsets)}, and the countermeasure's "
                    "trials have no column that says which is theirs. Give their key with --key, "
                    "and choose one, as with --where subset=eval."
                )
        names = [name for name in dict.fromkeys(names) if name != "label"]
        ids = {*first.ids, *own[0].ids, *SIDES, "speaker"}
        for name in names:
            is_shared = self.has(name) and name in first.fields and name not in ids
            if not is_shared or first.field(name).is_measure():
                raise InputError(
                    f"the ASV scores cannot be narrowed by {name!r}, as the countermeasure's "
                    "trials were, so the t-DCF would be wrong. Both files need that column, and it "
                    "cannot be an id, a speaker or a measure. Give an ASV key that has it with "
                    "--asv-key, or for ASVspoof's EER alone use --protocol asvspoof5 without --asv."
                )
        return names


def _alike(asv: Source, countermeasure: Source, name: str) -> Source:
    """The ASV trials with the values that the countermeasure's trials of their class have.

    Files differ in what they call the attack of a bona fide trial, so that may match nothing.
    """
    theirs = census(countermeasure, [table.field(name).coded for table in countermeasure])
    spoofed = {_plain(value) for value, (n_non, _) in theirs.items() if n_non}
    bona_fide = {_plain(value) for value, (_, n_tar) in theirs.items() if n_tar}
    ours = set(map(_plain, census(asv, [table.field(name).coded for table in asv])))
    if absent := sorted(spoofed - ours):
        raise InputError(
            f"the ASV scores have no trial with {name} = {listed(absent)}. Give those of the same "
            "set as the countermeasure's."
        )
    if not bona_fide & ours:
        bona_fide = ours

    def kept(table: Table) -> Column:
        is_spoof = filters.matching(table, "label", lambda text: kind_of(text) == "spoof")
        if_spoof = filters.matching(table, name, lambda value: _plain(value) in spoofed)
        otherwise = filters.matching(table, name, lambda value: _plain(value) in bona_fide)
        return Computed(_choose, (is_spoof, if_spoof, otherwise))

    return [table.filtered(kept(table)) for table in asv]


def _check_codecs(asv: Source, countermeasure: Source) -> None:
    """Refuse ASV trials of several codecs if the countermeasure's file holds only one."""
    if not all("codec" in table.fields for table in (*asv, *countermeasure)):
        return
    ours, theirs = (census(s, [t.field("codec").coded for t in s]) for s in (asv, countermeasure))
    if len(theirs) > 1 or len(ours) == 1:
        return
    (codec,) = theirs
    raise InputError(
        f"the countermeasure's trials all have the codec {listed([codec])}, and the ASV trials "
        f"have several, so their t-DCF would mix codecs. Add --where {listed([f'codec={codec}'])}."
    )


def _plain(value: str) -> str:
    """A value in one spelling: for no transmission, ASVspoof 2021's keys have '-' or 'none'."""
    return "-" if is_missing(value) else value_key(value)


def _choose(is_spoof: Array, if_spoof: Array, otherwise: Array) -> Mask:
    return np.where(is_spoof, if_spoof, otherwise)
