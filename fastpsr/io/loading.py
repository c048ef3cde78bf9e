"""`load`: users' files to Scores."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Unpack

import numpy as np

from fastpsr import conditions
from fastpsr.errors import InputError, counted, listed, option, warn
from fastpsr.io.alignment import Aligned, Contents, examples, shared_ids
from fastpsr.io.names import is_index
from fastpsr.io.opening import open_sheets, split_path
from fastpsr.io.options import Options, ReadOptions
from fastpsr.io.roles import Need, Reading, assign
from fastpsr.io.sheets import Sheet
from fastpsr.scores import MOST_SYSTEMS, Scores
from fastpsr.sources.arrays import one_each
from fastpsr.sources.columns import Column, Computed, pieces, side_by_side
from fastpsr.sources.fields import Field, find_name
from fastpsr.sources.tables import Origin, Table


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
    return Scores._of(trials.tables, trials.description, trials.simulated, trials.inputs)


@dataclass
class Trials:
    """Tables, with the reading whose rows each one follows."""

    inputs: list[str]
    tables: list[Table] = field(default_factory=list)
    bases: list[Reading] = field(default_factory=list)
    description: str = ""
    simulated: bool = False
    labelled: bool = True


def gather(systems: Sequence[Any], options: Options, *, labelled: bool) -> Trials:
    """Without `labelled`, labels are optional and rows follow the first system, not the key."""
    files = [*systems, *options.tar, *options.non, *[options.key] * (options.key is not None)]
    paths = [split_path(file)[0] for file in files if isinstance(file, str | os.PathLike)]
    if paths.count("-") > 1:
        raise InputError("standard input ('-') can stand for only one file.")
    trials = Trials([os.path.abspath(path) for path in paths if path != "-"])  # noqa: PTH100
    lines = []
    for sheets in _sheets(systems, options, labelled):
        readings = _readings(sheets, options, labelled)
        line, table, has_labels = _assemble(readings, options, labelled)
        lines.append(line)
        trials.tables.append(table)
        trials.bases.append(readings[0])
        trials.simulated |= any(reading.sheet.simulated for reading in readings)
        trials.labelled &= has_labels
    trials.description = "; ".join(lines)
    return trials


def _sheets(systems: Sequence[Any], options: Options, labelled: bool) -> list[list[Sheet]]:
    """For each table to be made, a sheet for each system."""
    if options.tar or options.non:
        if systems or len(options.tar) != len(options.non):
            raise InputError(
                "give --tar and --non together, once for each system, and no other input."
            )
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
        key = assign(key_sheet, Need.KEY, options, labels=labelled)
        key = replace(key, roles=key.roles._replace(scores=()))
        readings = [replace(r, roles=r.roles._replace(label=())) for r in readings]
        return [key, *readings] if labelled else [*readings, key]
    first = assign(sheets[0], Need.LABELLED_SCORES if labelled else Need.SCORES, options)
    others = replace(options, label=())
    return [first, *(assign(sheet, Need.SCORES, others) for sheet in sheets[1:])]


def _assemble(readings: list[Reading], options: Options, labelled: bool) -> tuple[str, Table, bool]:
    ids = shared_ids(readings)
    glue = _check_ids(readings, ids)
    readings = [
        replace(r, roles=r.roles._replace(ids=i or r.roles.ids * r.ids_are_certain))
        for r, i in zip(readings, ids, strict=True)
    ]
    contents = [
        Contents.read(reading, columns, glued=glue and len(columns) > 1, labels=True)
        for reading, columns in zip(readings, ids, strict=True)
    ]
    base, parts = contents[0], [Aligned.of(contents[0], each) for each in contents]
    scored = [part for part in parts if part.scores]
    keys = [part for part in parts if part.other.labels]
    sheet = base.reading.sheet

    key = Origin(keys[0].other.reading.sheet.name, keys[0].locate) if keys else None
    table = Table(
        Origin(" and ".join(p.other.reading.sheet.name for p in scored), _locator(scored), key),
        side_by_side([part.scores for part in scored if part.scores]),
        bool(sheet.is_target),
        next(
            (
                part.carry(Field.of("weights", w)).numbers
                for part in parts
                if (w := part.other.reading.sheet.weights)
            ),
            None,
        ),
        fields=_fields(parts),
        ids=tuple(base.reading.titles[name] for name in base.reading.roles.ids),
    )
    (table,) = conditions.select([table], options.where)
    if labelled:
        _check_subset(table, readings[0], options)
    for part in parts[1:]:
        table = _without_missing(table, part, options)
        if part.matched and part.matched.extra and part.scores:
            _warn_of_extra(part.matched.extra, part.other.reading, base.reading)

    has_labels = sheet.is_target is not None
    if keys:
        try:
            tables = [options.vocabulary.label(table, _labels(part, table)) for part in keys]
            table, has_labels = _agreed(tables, keys), True
        except InputError:
            if labelled:
                raise
    for reading in readings:
        for note in reading.sheet.notes:
            warn(note)
    line = "; ".join(reading.describe(labels=True) for reading in readings)
    if len(readings) > 1:
        line += "; joined by id" if all(ids) else "; paired by row"
    return line, table, has_labels


def _check_ids(readings: list[Reading], ids: list[tuple[str, ...]]) -> bool:
    """Whether pairs of ids must be glued, to meet ids like 'enrol*test'."""
    counts = set(map(len, ids))
    if len(counts) == 1:
        return False
    singles = [r.sheet.sample(i[0]) for r, i in zip(readings, ids, strict=True) if len(i) == 1]
    if counts == {1, 2} and all("*" in text for sample in singles for text in sample):
        return True
    each = " and ".join(
        f"{r.sheet.name} by {listed(i)}" for r, i in zip(readings, ids, strict=True)
    )
    raise InputError(
        f"the files name a trial by different numbers of columns: {each}. Choose the same ones "
        "with --ids and --key-ids."
    )


def _locator(scored: list[Aligned]) -> Any:
    return lambda row: " and ".join(part.locate(row) for part in scored)


def _fields(parts: list[Aligned]) -> dict[str, Field]:
    """Every sheet's other columns, the earlier sheet's where two have the same name."""
    fields: dict[str, Field] = {}
    for part in parts:
        reading, labels = part.other.reading, part.other.labels
        sheet, roles = reading.sheet, reading.roles
        for name, title in reading.titles.items():
            spare = name in roles.scores or (part is not parts[0] and name in roles.ids)
            spare |= sheet.named and is_index(name)
            if not spare and (name,) != roles.label and title not in (*fields, "score"):
                fields[title] = part.carry(sheet.field(name))
        if labels and "label" not in fields:
            field = labels if isinstance(labels, Field) else Field.of("label", labels)
            fields["label"] = part.carry(field)
    return fields


def _labels(part: Aligned, table: Table) -> Field | Column:
    labels = part.other.labels
    assert labels
    if isinstance(labels, Field):
        return part.carry(labels)
    if part.matched:
        return part.carry(Field.of("label", labels))
    return one_each(labels, table.scores, "labels")


def _agreed(tables: list[Table], keys: list[Aligned]) -> Table:
    first = tables[0]
    for table, key in zip(tables[1:], keys[1:], strict=True):
        count, rows = _rows_where(
            first, Computed(np.not_equal, (first.target_column, table.target_column))
        )
        if count:
            raise InputError(
                f"the labels of {counted(count, 'trial')} differ between the files, first at "
                f"{keys[0].locate(rows[0])} and {key.locate(rows[0])}. Give files of the same "
                "trials, or the right labels with --key."
            )
    return first


def _without_missing(table: Table, part: Aligned, options: Options) -> Table:
    base, other = part.base.reading, part.other.reading
    if not (present := part.present):
        return table
    count, rows = _rows_where(table, Computed(np.logical_not, (present,)))
    if count and not other.roles.scores:
        _warn_of_extra(count, base, other)
    elif count:
        fault = (
            f"{counted(count, 'trial')} of {base.sheet.name} with no score in {other.sheet.name}"
        )
        if not options.allow_missing:
            way = f"To go on without them, use {option('allow_missing')}"
            if count == part.base.rows:
                way = f"No id matches: the scores have {examples(part.other, [0])}"
            raise InputError(f"found {fault}: {examples(part.base, rows)}. {way}.")
        warn(f"left out {fault}.")
    return table.filtered(present)


def _warn_of_extra(count: int, scores: Reading, key: Reading) -> None:
    extra = counted(count, "score")
    warn(f"left out {extra} of {scores.sheet.name} that {key.sheet.name} does not name.")


def _check_subset(table: Table, base: Reading, options: Options) -> None:
    """ASVspoof 2021's keys hold three evaluations, whose pooled figures mean nothing."""
    if base.layout.startswith("ASVspoof 2021") and not find_name(options.where, "subset"):
        subsets = (
            conditions.census([table], [table.field("subset").coded])
            if "subset" in table.fields
            else {}
        )
        if len(subsets) > 1:
            raise InputError(
                f"{base.sheet.name} holds the subsets {listed(subsets)}. Choose one, as with "
                "--where subset=eval."
            )


def _rows_where(table: Table, mask: Column) -> tuple[int, list[int]]:
    """How many of the trials that count are marked, and the first few."""
    count, rows = 0, list[int]()
    for start, marked in pieces(mask):
        keep = table.kept(start, start + len(marked))
        found = np.flatnonzero(marked if keep is None else marked & keep)
        count, rows = count + len(found), (rows + (start + found[:3]).tolist())[:3]
    return count, rows
