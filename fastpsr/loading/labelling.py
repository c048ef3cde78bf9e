"""Which trials are targets: by a column of labels, by a list of the targets, or by the speakers."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from fastpsr.engine.arrays import one_each
from fastpsr.engine.columns import Computed
from fastpsr.engine.counts import find_marked
from fastpsr.engine.fields import Field, in_one_coding
from fastpsr.engine.matrices import Cells
from fastpsr.engine.tables import Table
from fastpsr.errors import InputError, NoLabels, counted
from fastpsr.formats.store import StoreSheet
from fastpsr.loading.align import Aligned
from fastpsr.loading.decisions import decisions_note
from fastpsr.loading.options import Options
from fastpsr.loading.target_lists import listed_targets
from fastpsr.loading.trial_files import TrialFile, among
from fastpsr.notes.note import Note
from fastpsr.trials.labels import Vocabulary
from fastpsr.trials.matrices import (
    IDS,
    check_filled,
    check_no_self_trials,
    same_speaker,
    with_labels,
)
from fastpsr.trials.speakers import SIDES, split_targets


class Labelled(NamedTuple):
    table: Table
    found: bool
    notes: Sequence[Note] = ()


def labelled(
    table: Table,
    parts: Sequence[Aligned],
    key: TrialFile | None,
    options: Options,
    *,
    are_needed: bool,
) -> Labelled:
    """The table with its labels, if it has any."""
    files = [part.file for part in parts]
    having = [file for file in files if file.labels]
    has_own_speakers = any(file.sides for file in files) or options.speakers.files
    by_speakers = False
    if key and options.targets_only:
        is_target, notes = listed_targets(table, files, key, options)
        found = Labelled(with_labels(table, is_target), True, notes)
    elif having:
        found = _from_files(table, having, options.columns.vocabulary, are_needed=are_needed)
    elif files[0].is_target is not None:
        found = Labelled(table, True)
    elif files[0].layout == "matrix" and options.key_columns.label == IDS:
        sides = tuple(in_one_coding([table.fields[name].coded for name in IDS])[0])
        found = Labelled(with_labels(table, Computed(np.equal, sides)), True)
    elif has_own_speakers and all(side in table.fields for side in SIDES):
        found, by_speakers = Labelled(with_labels(table, same_speaker(table)), True), True
    elif are_needed:
        raise _no_labels(files, key)
    else:
        found = Labelled(table, False)

    notes, mask = list(found.notes), options.matrices and options.matrices.mask
    for part in parts:
        if mask != "all" and (are_needed or mask):
            _check_matrix(
                found.table,
                part,
                is_whole=bool(files[0].pairs and not mask),
                by_speakers=by_speakers,
            )
        if part.file.own_pairs and part is not parts[0] and not files[0].scorer:
            notes += _own_enrolments_note(found.table, part.file)
    if having and found.found and options.embeddings and not options.speakers.pattern:
        notes += _split_targets_note(found.table)
    return found._replace(notes=notes)


def _from_files(
    table: Table, files: list[TrialFile], vocabulary: Vocabulary, *, are_needed: bool
) -> Labelled:
    try:
        first, *others = (_by_file(table, file, vocabulary) for file in files)
    except InputError as error:
        if are_needed:
            raise
        return Labelled(
            table, files[0].is_target is not None, [Note("labels_unused", why=str(error))]
        )
    # Labels that disagree show rows that do not belong together, whatever the command.
    for other, file in zip(others, files[1:], strict=True):
        count, rows = _differing(first, other)
        if count:
            raise InputError(
                f"the labels of {counted(count, 'trial')} differ between the files, first at "
                f"{files[0].locate(rows[0])} and {file.locate(rows[0])}. Give files of the same "
                "trials, or the right labels with --key."
            )
    return Labelled(first, True, decisions_note(first, files[0]))


def _differing(one: Table, other: Table) -> tuple[int, list[int]]:
    differs = Computed(np.not_equal, (one.target_column, other.target_column))
    return find_marked(one.with_systems([0]), differs)  # in blocks of more rows


def _by_file(table: Table, file: TrialFile, vocabulary: Vocabulary) -> Table:
    assert file.labels
    labels = file.labels
    if not isinstance(labels, Field):
        labels = one_each(labels, table.scores, "labels")
    if not (
        isinstance(file.sheet, StoreSheet) and file.roles.label != ("label",) and vocabulary.is_own
    ):
        return vocabulary.label(table, labels)
    # A store's classes are fixed. The options may describe them, or the words that they came from.
    fixed = Vocabulary().label(table, labels)
    for words in filter(None, [labels, file.conditions.get("label")]):
        with suppress(InputError):
            if not _differing(fixed, vocabulary.label(table, words))[0]:
                return fixed
    raise InputError(
        f"the classes of {file.name} were fixed when it was written, and --target and --non-target "
        "do not describe them. Leave those out, or give other labels with --key."
    )


def _no_labels(files: Sequence[TrialFile], key: TrialFile | None) -> InputError:
    if key and key.layout == "matrix":
        return InputError(
            f"{key.name} is an Ndx, not a key: it lists trials but marks none as a non-target. "
            "Give the Key file."
        )
    if any(file.layout == "embeddings" for file in files):
        return NoLabels(
            f"nothing says which trials of {files[-1].name} are targets. Give each vector's "
            "speaker with --speakers FILE, --speakers COLUMN or --speaker-pattern (in Python, "
            "speakers=), or a key with labels. For a key of targets alone, add --targets-only."
        )
    return NoLabels(
        f"found no labels for the matrix {files[0].name}. Give a key with --key, or each side's "
        "speakers with --row-speakers and --column-speakers. If a trial is a target where its row "
        "and its column have the same id, add --label enrol,test."
    )


def _check_matrix(table: Table, part: Aligned, *, is_whole: bool, by_speakers: bool) -> None:
    """`is_whole` says that neither a mask nor a list of trials has chosen among its cells."""
    own = part.own
    if own.layout != "matrix" or not isinstance(own.scores, Cells):
        return
    ids = [each.coded for each in part.file.ids.values()]
    if is_whole:
        has_ids = by_speakers and any(side.has_ids for side in own.sides)
        check_no_self_trials(table, own.scores.matrix, ids, by_ids=has_ids)
    if own.sides:
        check_filled(table, own.scores.matrix, ids)


def _own_enrolments_note(table: Table, file: TrialFile) -> list[Note]:
    """Warn of listed trials whose test vector is their enrolment, or is in their model."""
    assert file.own_pairs
    if not len(file.own_pairs[0]):
        return []
    enrol, test = (each.coded for each in file.ids.values())
    count, rows = find_marked(table, among(enrol, test, file.own_pairs))
    if not count:
        return []
    return [Note("test_is_enrolled", n=count, example=file.locate(rows[0]))]


def _split_targets_note(table: Table) -> list[Note]:
    count, example = split_targets([table]) if all(s in table.fields for s in SIDES) else (0, "")
    if not count:
        return []
    return [Note("split_targets_in_key", n=count, example=example)]
