"""`load`: users' files to Scores."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

from fastpsr.errors import InputError, warn
from fastpsr.io.assembly import assemble
from fastpsr.io.opening import open_sheets, split_path
from fastpsr.io.options import Options, ReadOptions
from fastpsr.io.roles import Need, Reading, assign
from fastpsr.io.sheets import Sheet
from fastpsr.scores import MOST_SYSTEMS, Provenance, Scores, where_steps
from fastpsr.sources.tables import Table


def load(*systems: Any, **options: Unpack[ReadOptions]) -> Scores:
    """Read scores from text, HDF5, Parquet, .npy or .npz, or from a pandas or polars frame.

    Several arguments are several systems on the same trials. "-" is standard input, and
    "FILE:NAME" one array of a file. The result's `description` says how the files were read.

    `key` is a file of labels and conditions, joined by trial id; or `tar` and `non` give a file
    for each class. Where a file is ambiguous, `score`, `label`, `ids` and `key_ids` name its
    columns (or number them from 1), `target` and `non_target` its labels, and `decimal` its
    decimal mark. `where` keeps the trials with given values of some conditions, before a label
    or a missing score is checked. `allow_missing` leaves out the key's trials that have no score.

    >>> load("data/dev_scores.txt", key="data/dev_key.txt", where={"gender": "f"}).n_systems
    1
    """
    trials = gather(systems, Options.of(options), labelled=True)
    return Scores._of(trials.tables, trials.provenance)


@dataclass(frozen=True)
class Trials:
    """Tables, with the reading whose rows each one follows."""

    tables: list[Table]
    bases: list[Reading]
    provenance: Provenance
    labelled: bool


def gather(systems: Sequence[Any], options: Options, *, labelled: bool) -> Trials:
    """Without `labelled`, labels are optional and rows follow the first system, not the key."""
    files = [*systems, *options.tar, *options.non, *[options.key] * (options.key is not None)]
    paths = [split_path(file)[0] for file in files if isinstance(file, str | os.PathLike)]
    if paths.count("-") > 1:
        raise InputError("standard input ('-') can stand for only one file.")
    groups = [
        _readings(sheets, options, labelled) for sheets in _sheets(systems, options, labelled)
    ]
    if (options.score or options.label) and not any(
        r.takes_options for group in groups for r in group
    ):
        raise InputError(
            f"--score and --label choose among columns, and {groups[0][0].sheet.name} has its "
            "scores and labels fixed by its format. Leave them out."
        )
    lines, tables, has_labels = zip(
        *(assemble(group, options, labelled) for group in groups), strict=True
    )
    sheets = [reading.sheet for group in groups for reading in group]
    paths += [path for sheet in sheets for path in sheet.linked]
    provenance = Provenance(
        "; ".join(lines),
        any(sheet.simulated for sheet in sheets),
        tuple("/dev/stdin" if path == "-" else str(Path(path).absolute()) for path in paths),
        tuple(note for sheet in sheets for note in sheet.notes),
        _system_names(groups[0]),
        (
            *dict.fromkeys(step for sheet in sheets for step in sheet.steps),
            *where_steps(options.where),
        ),
    )
    for note in provenance.warnings:
        warn(note)
    return Trials(list(tables), [group[0] for group in groups], provenance, all(has_labels))


def _system_names(readings: list[Reading]) -> tuple[str, ...]:
    """Each system by its column where a file has several, and otherwise by its file."""
    names: list[str] = []
    for reading in readings:
        sheet, columns = reading.sheet, reading.roles.scores
        several = max(columns, sheet.systems, key=len) if columns else ()
        names += several if len(several) > 1 else [Path(sheet.name).name] * len(columns)
    return tuple(names)


def _sheets(systems: Sequence[Any], options: Options, labelled: bool) -> list[list[Sheet]]:
    """For each table to be made, a sheet for each system."""
    if options.tar or options.non:
        if systems or len(options.tar) != len(options.non):
            raise InputError(
                "give --tar and --non together, once for each system, and no other input."
            )
        if any(
            tar is non or (isinstance(tar, str | os.PathLike) and tar == non)
            for tar, non in zip(options.tar, options.non, strict=True)
        ):
            raise InputError("--tar and --non name the same file. Give one for each class.")
        opened = [
            [_single(file, options, target) for file, target in ((tar, True), (non, False))]
            for tar, non in zip(options.tar, options.non, strict=True)
        ]
    elif not 1 <= len(systems) <= MOST_SYSTEMS:
        raise InputError(f"give from 1 to {MOST_SYSTEMS} files of scores, or --tar and --non.")
    else:
        alone = options.key is not None or not labelled or len(systems) > 1
        opened = [open_sheets(system, options, alone=alone) for system in systems]
    split = [sheets for sheets in opened if len(sheets) > 1]
    if split and (len(split) < len(opened) or options.key is not None):
        raise InputError(
            f"{split[0][0].name} holds one class, with no trial ids or order, so it cannot be "
            "joined to a key or to a file of both classes."
        )
    return [list(sheets) for sheets in zip(*opened, strict=True)]


def _single(file: Any, options: Options, is_target: bool | None) -> Sheet:
    sheet, *rest = open_sheets(file, options, alone=is_target is not None)
    if rest:
        raise InputError(f"{file} holds the scores of both classes. Give it as the input, alone.")
    sheet.is_target = is_target
    return sheet


def _readings(sheets: list[Sheet], options: Options, labelled: bool) -> list[Reading]:
    """The base first. The key is the base where labels are needed, and otherwise last."""
    if sheets[0].is_target is not None:
        return [assign(sheet, Need.CLASS_SCORES, options) for sheet in sheets]
    if options.key is not None:
        readings = [assign(sheet, Need.SCORES, options) for sheet in sheets]
        key_sheet = _single(options.key, replace(options, score=()), None)
        key = assign(key_sheet, Need.KEY, options, labels=False)
        key = replace(key, roles=key.roles._replace(scores=()))
        if key.roles.label:
            readings = [replace(r, roles=r.roles._replace(label=())) for r in readings]
        elif labelled and not readings[0].roles.label:  # or else the key gives only conditions
            assign(key_sheet, Need.KEY, options)
        return [key, *readings] if labelled else [*readings, key]
    first = assign(sheets[0], Need.LABELLED_SCORES if labelled else Need.SCORES, options)
    others = replace(options, label=())
    return [first, *(assign(sheet, Need.SCORES, others) for sheet in sheets[1:])]
