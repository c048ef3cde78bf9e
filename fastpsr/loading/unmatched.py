"""What to say of trials that a file lacks, and of trials that do not belong together."""

import re
from collections.abc import Sequence

import numpy as np

from fastpsr.engine.columns import Computed
from fastpsr.engine.counts import count_marked, find_marked
from fastpsr.engine.fields import find_name
from fastpsr.engine.tables import Table
from fastpsr.errors import InputError, counted, listed, option
from fastpsr.loading.align import Aligned
from fastpsr.loading.trial_files import TrialFile
from fastpsr.notes.kinds import ADD_SHARDS
from fastpsr.notes.note import Note
from fastpsr.trials.conditions import census
from fastpsr.trials.filters import Clause
from fastpsr.trials.id_patterns import ADVICE

_SUBSETS = re.compile(r"(?i)progress|hidden(_track)?")  # which ASVspoof 2021 has beside "eval"


def check(table: Table, parts: Sequence[Aligned], is_allowed: bool, *, whole: bool) -> list[Note]:
    """Refuse, or note, the table's trials that a file lacks. Note the scores that it leaves out."""
    base, notes = parts[0].file, []
    for file, own, _, extra in parts[1:]:
        count, rows = 0, list[int]()
        if file.present:
            count, rows = find_marked(table, Computed(np.logical_not, (file.present,)))
        table = table.filtered(file.present)
        if count:
            fault = f"{counted(count, 'trial')} of {base.name} with no score in {file.name}"
            if file.scorer:
                fault = f"{counted(count, 'trial')} of {base.name} with an id that has no vector"
            elif (whole or not is_allowed) and extra == count_marked(own.present, own.rows):
                raise InputError(f"found {fault}: {base.examples(rows)}. {none_match(base, own)}.")
            if not is_allowed:
                lacking = "; ".join(dict.fromkeys(map(file.locate, rows))) if file.scorer else ""
                raise InputError(
                    f"found {fault}: {lacking or base.examples(rows)}. To go on without them, use "
                    f"{option('allow_missing')}."
                )
            kind = "trials_without_vectors" if file.scorer else "unscored_trials"
            notes.append(Note(kind, n=count, key=base.name, file=file.name))
        if extra:
            notes.append(Note("unnamed_scores", n=extra, file=file.name, key=base.name))
    return notes


def none_match(base: TrialFile, other: TrialFile) -> str:
    way = "If other columns hold the ids, name them with --ids and --key-ids"
    if other.layout == "matrix":
        way = "The matrix's rows must be the models. If it has no ids, give them with --ids"
    elif base.meanings:
        way = f"{ADD_SHARDS}. If other columns hold the ids, name them with --ids"
    return f"No id matches: the scores have {other.examples([0])}. {ADVICE}. {way}"


def check_subsets(
    tables: Sequence[Table], clauses: Sequence[Clause], *, labelled: bool
) -> list[Note]:
    """ASVspoof 2021's trials are of three evaluations, whose pooled figures mean nothing.

    A submission needs the LLRs of them all, so a command that needs no labels only warns.
    """
    is_chosen = find_name([clause.name for clause in clauses if clause.operator == "="], "subset")
    if is_chosen or not all(find_name(table.fields, "subset") for table in tables):
        return []
    subsets = census(tables, [table.field("subset").coded for table in tables])
    if len(subsets) < 2 or not any(map(_SUBSETS.fullmatch, subsets)):
        return []
    fault = f"{tables[0].origin.label_file} holds the subsets {listed(subsets)}."
    if labelled:
        raise InputError(f"{fault} Choose one, as with --where subset=eval.")
    return [Note("subsets", file=tables[0].origin.label_file, subsets=list(subsets))]
