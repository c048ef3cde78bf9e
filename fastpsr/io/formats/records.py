"""LLRs with their input's columns, for the writers of tables."""

from collections.abc import Iterator
from functools import partial

import pyarrow as pa

from fastpsr.errors import listed, warn
from fastpsr.io import arrow
from fastpsr.io.formats.base import Trials
from fastpsr.io.marks import RECORD, new_title, title_for, to_record
from fastpsr.io.names import WEIGHTS
from fastpsr.io.roles import Assignment
from fastpsr.io.sheets import Batch


def record_batches(trials: Trials, *, carry: bool = False) -> Iterator[pa.RecordBatch]:
    """The first input's columns, with the LLR for its score, or else as one more.

    An output has one header, so every table's columns take the titles and the order of the first's.
    `carry` says that the writer's format can also hold the `carried` columns.
    """
    llr_title, order = _titles(trials, trials.bases[0])
    own_names = [_titles(trials, base)[1] for base in trials.bases]
    copied = [t for t in order if t != llr_title and all(t in own for own in own_names)]
    titles = [title for title in order if title == llr_title or title in copied]
    _warn_of_lost(trials)
    for base, table, own in zip(trials.bases, trials.tables, own_names, strict=True):
        names = {title: own[title] for title in copied}
        if carry:
            names |= {name: name for name in trials.carried if name != llr_title}
        recorded = base.sheet.recorded
        meanings = {title: recorded[name] for title, name in names.items() if name in recorded}
        metadata = {RECORD: to_record(meanings | {llr_title: (trials.meaning,)})}
        start = 0
        for rows, copies in base.sheet.scan(partial(_columns, names)):
            if not rows:
                continue
            stop = start + rows
            columns = dict.fromkeys(titles) | copies
            columns[llr_title] = arrow.from_numpy(table.scores.read(start, stop))
            if base.sheet.is_target is not None:
                label = arrow.from_texts(["target" if base.sheet.is_target else "nontarget"])
                columns["label"] = pa.repeat(label[0], rows)
            if len(base.roles.label) > 1 and trials.labelled:
                columns["label"] = arrow.from_numpy(table.targets(start, stop))
            if table.weights:
                columns[WEIGHTS] = arrow.from_numpy(table.weights.read(start, stop))
            record = pa.RecordBatch.from_arrays(list(columns.values()), list(columns))
            record = record.replace_schema_metadata(metadata)
            keep = table.kept(start, stop)
            yield record if keep is None else record.filter(arrow.from_numpy(keep))
            start = stop


def _shared_titles(trials: Trials) -> set[str]:
    return set.intersection(*(set(base.titles.values()) for base in trials.bases))


def _warn_of_lost(trials: Trials) -> None:
    shared = _shared_titles(trials)
    lost = {
        title
        for base in trials.bases
        for name, title in base.titles.items()
        if title not in shared and name not in base.roles.scores
    }
    if lost:
        warn(f"left out the columns that not every input has: {listed(sorted(lost))}.")


def _titles(trials: Trials, base: Assignment) -> tuple[str, dict[str, str]]:
    """The title of the LLRs, and each title to write with the sheet's own name for it."""
    scores, label, _ = base.roles
    shared = _shared_titles(trials)
    names = {title: name for name, title in base.titles.items() if title in shared}
    if base.sheet.has_arrays:  # whose scores may be a matrix
        names = {title: name for title, name in names.items() if name not in scores}
    if "label" in names and len(label) == 1 and names["label"] not in label:  # a store has both
        names = {title: name for title, name in names.items() if name not in label}
    old = base.titles[scores[0]] if scores else ""  # a key has no scores
    if len(scores) != 1 or old not in names or old.isdecimal():
        llr_title = new_title(trials.meaning, names)
    else:
        llr_title = title_for(trials.meaning, old, names, must_tell=True)
    if len(scores) == 1:
        names = {llr_title if name in scores else title: name for title, name in names.items()}
    return llr_title, names


def _columns(names: dict[str, str], batch: Batch) -> tuple[int, dict[str, pa.Array]]:
    columns = {title: batch.column(name) for title, name in names.items()}
    for title, column in columns.items():
        if pa.types.is_dictionary(column.type):  # each batch may have a dictionary of its own
            columns[title] = column.dictionary_decode()
    return batch.rows, columns
