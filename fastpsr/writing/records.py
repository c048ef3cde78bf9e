"""Scores or LLRs beside their trials' columns, for the writers of tables."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from fastpsr._types import Array, Mask
from fastpsr.engine import arrow
from fastpsr.engine.codes import Coded
from fastpsr.engine.columns import Computed
from fastpsr.engine.counts import find_marked
from fastpsr.engine.fields import MOST_IDS_HELD, Field
from fastpsr.engine.tables import Table
from fastpsr.formats.store import StoreSheet
from fastpsr.loading.gather import Trials
from fastpsr.loading.trial_files import TrialFile
from fastpsr.notes.note import Note, warn
from fastpsr.sheets.arrays import ArraySheet
from fastpsr.sheets.names import WEIGHTS
from fastpsr.sheets.records import RECORD, to_record
from fastpsr.sheets.sheet import distinct_names
from fastpsr.trials.labels import leaning
from fastpsr.writing.base import in_step, meaning_of
from fastpsr.writing.titles import new_title, title_for

Columns = dict[str, Field | None]  # by their titles, with None where a score stood


def record_batches(trials: Trials, *, carry: bool = False) -> Iterator[pa.RecordBatch]:
    """The first input's columns, with the LLR for its score, or else as one more.

    Trials with no `bases` give all their ids and conditions. An output has one header, so every
    table's columns take the titles and the order of the first's. `carry` says that the writer's
    format can also hold the columns of lists, structs and bytes.
    """
    bases: Sequence[TrialFile | None] = trials.bases or [None] * len(trials.tables)
    every = _columns(trials)
    copied = [t for t, own in every[0].items() if own and all(each.get(t) for each in every)]
    if lost := {title for each in every for title in each if each[title]} - set(copied):
        warn(Note("lost_columns", columns=sorted(lost)))
    old = next((title for title, own in every[0].items() if not own), "")
    meaning = meaning_of(trials)
    is_kept = old and not old.isdecimal()
    llr = title_for(meaning, old, copied, must_tell=True) if is_kept else new_title(meaning, copied)
    titles = [title if title != old else llr for title in every[0] if title in (*copied, old)]

    for base, table, own in zip(bases, trials.tables, every, strict=True):
        fields = {title: field for title in copied if (field := own[title])}
        recorded = {}
        if base and (sheet := base.sheet):
            fields |= {name: sheet.field(name) for name in carried(trials) if carry and name != llr}
            names = (name for name in sheet.recorded if base.titles.get(name) in fields)
            recorded = {base.titles[name]: sheet.recorded[name] for name in names}
        metadata = {RECORD: to_record(recorded | {llr: (meaning,)})}
        for start, stop, copies in in_step(fields, table.scores.shape[0]):
            columns = dict.fromkeys(titles) | copies
            columns[llr] = arrow.from_numpy(table.scores.read(start, stop).ravel())
            if base and base.is_target is not None:
                label = arrow.from_texts(["target" if base.is_target else "nontarget"])
                columns["label"] = pa.repeat(label[0], stop - start)
            elif base and trials.labelled and (base.roles.label[1:] or base.layout == "embeddings"):
                columns["label"] = arrow.from_numpy(table.targets(start, stop))
            if table.weights:
                columns[WEIGHTS] = arrow.from_numpy(table.weights.read(start, stop))
            record = pa.RecordBatch.from_arrays(list(columns.values()), list(columns))
            record = record.replace_schema_metadata(metadata)
            keep = table.kept(start, stop)
            yield record if keep is None else record.filter(arrow.from_numpy(keep))


def carried(trials: Trials) -> list[str]:
    """The columns of lists, structs or bytes that every input has."""
    first, *others = (base.sheet.carried if base.sheet else () for base in trials.bases)
    shared = [name for name in first if all(name in other for other in others)]
    is_by_class = trials.bases[0].is_target is not None  # each file's class is then its label
    return [name for name in shared if not (is_by_class and name == "label")]


def _columns(trials: Trials) -> list[Columns]:
    """Each table's columns. The labels of a store or of `Scores` must read back with no option."""
    tables = trials.tables
    every: list[Columns] = list(map(_columns_of, trials.bases))
    every = every or [{name: t.fields[name] for name in (*t.ids, *t.fields)} for t in tables]
    are_fixed = all(
        isinstance(base.sheet, StoreSheet) and "label" in base.conditions for base in trials.bases
    )
    if not (trials.labelled and are_fixed) or all(map(_has_plain_labels, tables)):
        return every
    for columns, table in zip(every, tables, strict=True):
        bits = Computed(partial(np.asarray, dtype=np.uint8), (table.target_column,))
        if "label" in columns:  # words, so that a --target that was meant for the input is refused
            columns[distinct_names([*columns, "original_label"])[-1]] = columns["label"]
            columns["label"] = Field.of_codes(Coded(bits, ["nontarget", "target"]))
        else:
            columns["label"] = Field.of("label", bits)
    return every


def _has_plain_labels(table: Table) -> bool:
    """Whether its column `label` gives its classes with no option."""
    if "label" not in table.fields:
        return False
    coded = table.fields["label"].coded_up_to(MOST_IDS_HELD)
    usual = np.array(list(map(leaning, coded.values)), np.int8)
    return not find_marked(
        table, Computed(_contradicts, (coded.lookup(usual), table.target_column))
    )[0]


def _contradicts(signs: Array, is_target: Array) -> Mask:
    return np.asarray(signs != np.where(is_target, 1, -1))


def _columns_of(base: TrialFile) -> Columns:
    scores, label, _ = base.roles
    if base.layout in ("matrix", "embeddings"):
        own = {**base.ids, "label": base.label_field, "score": None}
        return {title: own[name] for name, title in base.titles.items()}
    assert base.sheet
    names = {title: name for name, title in base.titles.items()}
    if isinstance(base.sheet, ArraySheet):  # whose scores may be a matrix
        names = {title: name for title, name in names.items() if name not in scores}
    if "label" in names and len(label) == 1 and names["label"] not in label:  # a store has both
        names = {title: name for title, name in names.items() if name not in label}
    return {t: None if (name,) == scores else base.sheet.field(name) for t, name in names.items()}
