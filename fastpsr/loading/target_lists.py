"""`--targets-only`: a key that lists the target trials, so that all others are non-targets.

The trials may be all pairs of a million vectors. So they are not joined to the list as to another
key, but looked up among its pairs of codes.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fastpsr._types import Ints
from fastpsr.engine.codes import Coded
from fastpsr.engine.columns import Column, Computed, both
from fastpsr.engine.counts import distinct
from fastpsr.engine.fields import MOST_IDS_HELD
from fastpsr.engine.tables import Table
from fastpsr.errors import InputError, counted, option
from fastpsr.loading.align import check_no_repeats
from fastpsr.loading.options import Options
from fastpsr.loading.trial_files import TrialFile, among, cell_numbers
from fastpsr.notes.note import Note
from fastpsr.trials.id_patterns import ADVICE, in_halves
from fastpsr.trials.labels import Vocabulary, spelling
from fastpsr.trials.sides import Side


def listed_targets(
    table: Table, files: Sequence[TrialFile], key: TrialFile, options: Options
) -> tuple[Column, list[Note]]:
    """Which of the files' trials the key names; and a note of any that have no score."""
    ours = in_halves([table.fields[name].coded_up_to(MOST_IDS_HELD) for name in table.ids])
    theirs = in_halves([each.coded_up_to(MOST_IDS_HELD) for each in key.ids.values()])
    _check_key(key, options.columns.vocabulary)
    if not 1 <= len(ours) == len(theirs) <= 2:
        raise InputError(
            f"--targets-only needs the same one or two ids of a trial in both files. {key.name} "
            f"has {len(theirs)}, and {table.origin.name} {len(ours)}. Name them with --key-ids "
            "and --ids."
        )
    check_no_repeats(files[0])
    scored = replace(table, keep=both(*(file.present for file in files)), weights=None)

    def codes(columns: Sequence[Coded]) -> Ints:
        """Each listed trial's two codes into the table's sides, with -1 for an unknown id."""
        found = [
            Side(table.origin.name, own.values)
            .positions(ids.values, key.name, options.id_pattern)
            .take(ids.codes.read(0, key.rows))
            for own, ids in zip(ours, columns, strict=True)
        ]
        return np.array([found[0], found[-1]])

    def marked(pairs: Ints) -> Column:
        enrol, test = np.unique(pairs[:, pairs.min(axis=0) >= 0], axis=1)
        return among(ours[0], ours[-1], (enrol, test))

    pairs, turned = codes(theirs), codes(theirs[::-1])
    if pairs.min() < 0 and not all(side.has_ids for side in files[0].sides):
        raise InputError(
            f"{files[0].name} has no ids, only row numbers from 0, and {key.name} has "
            f"{key.examples([int(pairs.min(axis=0).argmin())])}. List its ids in a file, in order, "
            "and give that with --ids."
        )
    is_one_set = _is_one_set(files[0], options)
    is_either = marked(np.hstack([pairs, turned]))
    is_target = is_either if is_one_set else marked(pairs)
    cell_of = partial(cell_numbers, len(ours[-1].values))
    cells = distinct(scored.filtered(is_either), Computed(cell_of, (ours[0].codes, ours[-1].codes)))
    has_score, has_score_turned = (
        np.isin(cell_of(*each), cells) & (each.min(axis=0) >= 0) for each in (pairs, turned)
    )
    if is_one_set:
        has_score |= has_score_turned
    elif (is_turned := has_score_turned & ~has_score).any():
        raise InputError(
            f"{key.name} lists {counted(int(is_turned.sum()), 'pair')} the other way round from "
            f"{table.origin.name}, such as {key.examples([int(is_turned.argmax())])}. Put the two "
            "ids of each pair in the order that the scores have."
        )
    if is_one_set is None and has_score_turned.all():
        is_listed = np.isin(cell_of(*turned), cell_of(*pairs))
        if not is_listed.all():
            raise InputError(
                f"{table.origin.name} has each pair of {key.name} both ways round, so it is not "
                f"known whether the reverse of {key.examples([int(is_listed.argmin())])} is a "
                "target. List both orders, or give a key with a label for each trial."
            )
    if has_score.all():
        return is_target, []
    count = int((~has_score).sum())
    fault = f"{counted(count, 'trial')} of {key.name} with no score in {table.origin.name}"
    if not (options.allow_missing and has_score.any()):
        way = f"To go on without them, use {option('allow_missing')}" if has_score.any() else ADVICE
        raise InputError(f"found {fault}: {key.examples([int(has_score.argmin())])}. {way}.")
    return is_target, [Note("unscored_trials", n=count, key=key.name, file=table.origin.name)]


def _check_key(key: TrialFile, vocabulary: Vocabulary) -> None:
    words = key.label_field.coded.values if key.label_field else ()
    if key.pairs or any(spelling(word) not in vocabulary.targets for word in words):
        raise InputError(
            f"--targets-only is for a plain list of targets, and {key.name} is a matrix or has "
            "other labels too. Leave out that option."
        )


def _is_one_set(file: TrialFile, options: Options) -> bool | None:
    """Whether it is one set against itself, where a pair may be listed either way round.

    It is None where nothing says.
    """
    if mask := options.matrices and options.matrices.mask:
        return mask != "all"
    if file.pairs and file.pairs.is_upper:
        return True
    return False if file.own_pairs and not len(file.own_pairs[0]) else None
