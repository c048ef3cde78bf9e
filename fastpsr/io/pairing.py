"""Which files belong together, as the systems, the classes or the key of each table."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any

from fastpsr.errors import InputError, NoLabels, listed, warn
from fastpsr.io.alignment import SHARDS
from fastpsr.io.embeddings.sheet import EmbeddingSheet
from fastpsr.io.formats.matrices import MatrixSheet
from fastpsr.io.formats.registry import split_path
from fastpsr.io.options import ReadOptions, inputs_in, names_speakers, wants_matrices
from fastpsr.io.partitions import PartitionFile, open_shard
from fastpsr.io.roles import Assignment, Need, assign
from fastpsr.io.shards import Chain, identity
from fastpsr.io.sheets import Sheet
from fastpsr.trials.matrices import IDS
from fastpsr.trials.scores import MOST_SYSTEMS


def sheets_of(
    files: list[list[Any]],
    systems: int,
    key: list[Any] | None,
    options: ReadOptions,
    labelled: bool,
    embedded: Sequence[Sheet] = (),
) -> list[tuple[list[Sheet], Sheet | None]]:
    """For each table to be made, a sheet for each system, and the key's.

    `files` has the shards of each system, or else of each --tar and then of each --non. The
    `embedded` systems come last in every table.
    """
    n_tar, n_non = len(inputs_in(options.get("tar"))), len(inputs_in(options.get("non")))
    if n_tar or n_non:
        if wants_matrices(options):
            raise InputError("a matrix holds both classes. Give it as the input, not with --tar.")
        if systems or n_tar != n_non:
            raise InputError(
                "give --tar and --non together, once for each system, and no other input."
            )
        tars, nons = files[:n_tar], files[n_tar:]
        if _identities(tars) & _identities(nons):
            raise InputError("--tar and --non name the same file. Give one for each class.")
        pairs = zip(tars, nons, strict=True)
        opened = [_whole(tar, options, True) + _whole(non, options, False) for tar, non in pairs]
    elif not 1 <= systems + len(embedded) <= MOST_SYSTEMS:
        way = f". {SHARDS}" if systems else ", or --tar and --non, or --embeddings"
        raise InputError(f"give from 1 to {MOST_SYSTEMS} files of scores{way}.")
    else:
        alone = key is not None or not labelled or systems > 1
        opened = [_open(each, options, alone) for each in files]
    keys = _whole(key, options | {"score": None}, None) if key else []
    split = [sheets[0] for sheets in opened if sheets[0].is_target is not None]
    if split and (len(split) < len(opened) or keys or embedded):
        raise InputError(
            f"{split[0].name} holds one class, with no trial ids or order, so it cannot be "
            "joined to a key or to a file of both classes."
        )
    if len({len(sheets) for sheets in [*opened, keys] if sheets}) > 1:
        each = " and ".join(f"{len(s):,} with {s[0].name}" for s in [*opened, keys] if s)
        raise InputError(
            f"shards of arrays are joined one by one, so their numbers must agree: there are "
            f"{each}. Import each shard with its own key, and give the stores."
        )
    _note_unlike_numbers([each for each in (*files[:systems], key) if each and len(each) > 1])
    rows = zip(*opened, strict=True) if opened else [()] * max(len(keys), 1)
    return list(zip_longest(([*row, *embedded] for row in rows), keys))


def _identities(inputs: list[list[Any]]) -> set[object]:
    return {identity(file) for files in inputs for file in files}


def _note_unlike_numbers(inputs: list[list[Any]]) -> None:
    """Two array jobs that each lost a different part still have equally many."""

    def steps(files: list[Any]) -> tuple[int, ...]:
        numbers = [sum(map(int, re.findall("[0-9]+", str(file)))) for file in files]
        return tuple(number - numbers[0] for number in numbers)

    inputs = [files for files in inputs if not isinstance(files[0], PartitionFile)]
    if len(set(map(len, inputs))) == 1 and len(set(map(steps, inputs))) > 1:
        firsts = listed(str(files[0]) for files in inputs)
        warn(f"the shards from {firsts} on are paired in order, but are not numbered alike.")


def _open(files: list[Any], options: ReadOptions, alone: bool, is_key: bool = False) -> list[Sheet]:
    """Shards that must be parsed make one sheet, and those that are read in place one each."""
    sheets = open_shard(files[0], options, alone=alone, is_key=is_key)
    if len(files) > 1 and sheets[0].can_chain:
        return [Chain(sheets[0], files, options, alone, is_key)]
    return sheets + [
        sheet
        for file in files[1:]
        for sheet in open_shard(file, options, alone=alone, is_key=is_key)
    ]


def _whole(files: list[Any], options: ReadOptions, is_target: bool | None) -> list[Sheet]:
    """The sheets of a key, or of one class."""
    sheets = _open(files, options, is_target is not None, is_key=is_target is None)
    for sheet in sheets:
        if sheet.is_target is not None:
            raise InputError(
                f"{split_path(sheet.name)[0]} holds the scores of both classes. Give it as the "
                "input, alone."
            )
        sheet.is_target = is_target
    return sheets


def assignments_of(
    sheets: list[Sheet], key_sheet: Sheet | None, options: ReadOptions, labelled: bool
) -> list[Assignment]:
    """The base first. The key is the base where labels are needed, and otherwise last."""
    if sheets[0].is_target is not None:
        return [assign(sheet, Need.CLASS_SCORES, options) for sheet in sheets]
    if key_sheet:
        assignments = [assign(sheet, Need.SCORES, options) for sheet in sheets]
        key = assign(key_sheet, Need.KEY, options, labels=False)
        key = replace(key, roles=key.roles._replace(scores=()))
        if isinstance(sheets[-1], EmbeddingSheet) and key.roles.ids == ("1", "2"):
            key = replace(key, titles=key.titles | dict(zip(key.roles.ids, IDS, strict=True)))
        if key.roles.label:
            assignments = [
                replace(each, roles=each.roles._replace(label=())) for each in assignments
            ]
        elif labelled and not assignments[0].roles.label:  # or else the key gives only conditions
            assign(key_sheet, Need.KEY, options)
        return [key, *assignments] if labelled else [*assignments, key]
    if labelled and isinstance(sheets[0], MatrixSheet) and names_speakers(options):
        sheets[0].label_by_speakers()
    try:
        first = assign(sheets[0], Need.LABELLED_SCORES if labelled else Need.SCORES, options)
    except NoLabels:
        if not isinstance(sheets[-1], EmbeddingSheet):  # whose speakers may give the labels
            raise
        first = assign(sheets[0], Need.SCORES, options)
    others = options | {"label": None}
    return [first, *(assign(sheet, Need.SCORES, others) for sheet in sheets[1:])]
