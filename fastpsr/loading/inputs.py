"""The files that the user named, opened as sheets and sorted into those that make each table."""

import re
from dataclasses import replace
from itertools import zip_longest
from typing import Any, NamedTuple

from fastpsr.errors import InputError, listed
from fastpsr.formats.chains import open_shards
from fastpsr.formats.opening import split_path
from fastpsr.formats.shards import PartitionFile, expand, identity
from fastpsr.loading.class_files import ClassColumn
from fastpsr.loading.options import Options
from fastpsr.loading.roles import columns_named
from fastpsr.notes.kinds import ADD_SHARDS
from fastpsr.notes.note import Note, warn
from fastpsr.sheets.arrays import ArraySheet
from fastpsr.sheets.hints import Hints, Holds
from fastpsr.sheets.sheet import Sheet
from fastpsr.trials.meaning import MOST_SYSTEMS


class Group(NamedTuple):
    """The sheets of one table: a class, a shard of arrays, or else the whole set."""

    systems: list[Sheet]
    key: Sheet | None = None
    is_target: bool | None = None


class Inputs(NamedTuple):
    groups: list[Group]
    paths: list[Any]  # every file, with folders and globs expanded
    shards: int  # the most that any input of scores has


def open_inputs(options: Options, *, labelled: bool) -> Inputs:
    systems, tars, nons = (
        [*map(expand, each)] for each in (options.systems, options.tar, options.non)
    )
    key = [] if options.key is None else expand(options.key)
    files = [file for each in (*systems, *tars, *nons, key) for file in each]
    if [*map(str, files), *(str(each.source) for each in options.meta)].count("-") > 1:
        raise InputError("standard input ('-') can stand for only one file.")
    hints = replace(options.hints, has_columns=bool(options.columns.scores))
    if tars:
        if systems or len(tars) != len(nons):
            raise InputError(
                "give --tar and --non together, once for each system, and no other input."
            )
        groups = _of_classes(tars, nons, replace(hints, alone=True), options)
    else:
        count = len(systems) + (options.embeddings.n_systems if options.embeddings else 0)
        if not 1 <= count <= MOST_SYSTEMS:
            way = f". {ADD_SHARDS}" if systems else ", or --tar and --non, or --embeddings"
            raise InputError(f"give from 1 to {MOST_SYSTEMS} files of scores{way}.")
        hints = replace(hints, alone=bool(key) or not labelled or len(systems) > 1)
        groups = _of_systems(systems, key, hints, options)
    return Inputs(groups, files, max(map(len, [*systems, *tars, *nons]), default=1))


def _of_classes(
    tars: list[list[Any]], nons: list[list[Any]], hints: Hints, options: Options
) -> list[Group]:
    ours, theirs = ({identity(file) for files in each for file in files} for each in (tars, nons))
    if ours & theirs:
        raise InputError("--tar and --non name the same file. Give one for each class.")

    def sheets(files: list[Any]) -> list[Sheet]:
        names = hints.names | {split_path(files[0])[1].rpartition(":")[2].casefold()} - {""}
        holds: Holds = "matrix" if options.matrices else "class"
        found = open_shards(files, replace(hints, holds=holds, names=names))
        if both := [sheet.name for sheet in found if _classes_in(sheet, hints)]:
            raise InputError(
                f"{both[0]} holds the scores of both classes. Give it as the input, alone."
            )
        return [_chosen(sheet, of_class=True) for sheet in found]

    return [
        Group(list(row), None, is_target)
        for is_target, inputs in ((True, tars), (False, nons))
        for row in _shard_by_shard(list(map(sheets, inputs)))
    ]


def _of_systems(
    systems: list[list[Any]], key: list[Any], hints: Hints, options: Options
) -> list[Group]:
    hints = replace(hints, holds="matrix" if options.matrices else "scores")
    opened = [open_shards(files, hints) for files in systems]
    split = [[_classes_in(sheet, hints) for sheet in sheets] for sheets in opened]
    if first := next((pair for pairs in split for pair in pairs if pair), None):
        if key or options.embeddings or not all(map(all, split)):
            raise InputError(
                f"{first[0].name} holds one class, with no trial ids or order, so it cannot be "
                "joined to a key or to a file of both classes."
            )
        _shard_by_shard(opened)
        return [
            Group([pair[at] for pair in pairs], None, is_target)
            for pairs in zip(*split, strict=True)
            for at, is_target in enumerate((True, False))
        ]
    hints = replace(hints, holds="key", alone=False, has_columns=bool(options.key_columns.label))
    keys = _open_key(key, hints, may_be_matrix=bool(options.matrices)) if key else []
    _note_unlike_numbers([each for each in (*systems, key) if len(each) > 1])
    _shard_by_shard([*opened, *filter(None, [keys])])
    rows = zip(*opened, strict=True) if opened else [()] * max(len(keys), 1)
    return [
        Group([_chosen(sheet, of_class=False) for sheet in row], own)
        for row, own in zip_longest(rows, keys)
    ]


def _open_key(files: list[Any], hints: Hints, *, may_be_matrix: bool) -> list[Sheet]:
    sheets = open_shards(files, replace(hints, may_be_matrix=may_be_matrix))
    return [_chosen(sheet, of_class=False) for sheet in sheets]


def _classes_in(sheet: Sheet, hints: Hints) -> list[Sheet]:
    """The arrays `tar` and `non`, if those are what a file holds."""
    is_open = isinstance(sheet, ArraySheet) and not (sheet.chosen or hints.has_columns)
    if not (is_open and {"tar", "non"} <= set(sheet.names)) or "modelset" in sheet.names:
        return []
    assert isinstance(sheet, ArraySheet)
    if {"scores", "labels"} <= set(sheet.names):
        raise InputError(
            f"{sheet.name} has both tar and non, and scores and labels. Choose with --score "
            f"scores, or with --tar {sheet.name}:tar --non {sheet.name}:non."
        )
    return [sheet.only("tar"), sheet.only("non")]


def _chosen(sheet: Sheet, *, of_class: bool) -> Sheet:
    """The array or the column that `FILE:NAME` asks for."""
    if not sheet.chosen:
        return sheet
    if isinstance(sheet, ArraySheet):
        return sheet.only(sheet.chosen)
    if not of_class:  # the column would be parted from its ids
        raise InputError(f"{sheet.name} has no named arrays. Choose its columns with --score.")
    return ClassColumn(sheet, columns_named(sheet, [sheet.chosen], "FILE:NAME")[0])


def _shard_by_shard(inputs: list[list[Sheet]]) -> list[tuple[Sheet, ...]]:
    if len(set(map(len, inputs))) > 1:
        each = " and ".join(f"{len(sheets):,} with {sheets[0].name}" for sheets in inputs)
        raise InputError(
            f"shards of arrays are joined one by one, so their numbers must agree: there are "
            f"{each}. Import each shard with its key, or with the whole key and "
            "--allow-missing, and give the stores."
        )
    return list(zip(*inputs, strict=True))


def _note_unlike_numbers(inputs: list[list[Any]]) -> None:
    """Warn if the inputs' shards are numbered differently, as when each has lost another part."""

    def steps(files: list[Any]) -> tuple[int, ...]:
        numbers = [sum(map(int, re.findall("[0-9]+", str(file)))) for file in files]
        return tuple(number - numbers[0] for number in numbers)

    inputs = [files for files in inputs if not isinstance(files[0], PartitionFile)]
    if len(set(map(len, inputs))) == 1 and len(set(map(steps, inputs))) > 1:
        firsts = listed(str(files[0]) for files in inputs)
        warn(Note("unlike_shards", files=firsts))
