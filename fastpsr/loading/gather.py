"""`gather`: the files that the options name, as tables of trials with their provenance."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from fastpsr.engine.fields import MOST_IDS_HELD, find_name
from fastpsr.engine.tables import Table
from fastpsr.errors import InputError, counted, listed
from fastpsr.formats.opening import split_path
from fastpsr.loading import meanings, shard_checks, side_tables, unmatched
from fastpsr.loading.assembly import Assembly, assemble
from fastpsr.loading.embeddings import read_embeddings
from fastpsr.loading.groups import read_group
from fastpsr.loading.inputs import Group, open_inputs
from fastpsr.loading.options import Options
from fastpsr.loading.roles import score_terms
from fastpsr.loading.side_conditions import check_rows
from fastpsr.loading.side_tables import SideTable
from fastpsr.loading.trial_files import TrialFile
from fastpsr.notes.note import Note, gathering, once, warn
from fastpsr.sheets.names import shape_of
from fastpsr.sheets.sheet import Sheet
from fastpsr.sheets.text.sheet import TextSheet
from fastpsr.trials import filters
from fastpsr.trials.id_patterns import in_halves
from fastpsr.trials.provenance import Action, Provenance, Step
from fastpsr.trials.sides import SPEAKER
from fastpsr.trials.speakers import pattern_note


@dataclass(frozen=True)
class Trials:
    """Tables, with the file whose rows each one follows."""

    tables: list[Table]
    bases: list[TrialFile]
    provenance: Provenance
    labelled: bool
    sharded: bool = False
    scored: TrialFile | None = None  # the first system's file, where the bases are the key's


def gather(
    options: Options,
    *,
    labelled: bool,
    wanted: Sequence[str] = (),
    key_first: bool = False,
    per_vector: Mapping[str, Any] = {},
) -> Trials:
    """Read and join the files that the options name.

    Without `labelled`, labels are optional, and rows follow the first system unless `key_first`.
    If a file has columns with all the `wanted` names, those are the scores, unless the user chose
    others. `per_vector` has further conditions of embeddings, with a value for each vector.
    """
    with gathering() as notes:
        trials = _gathered(options, wanted, per_vector, labelled=labelled, key_first=key_first)
    provenance = replace(trials.provenance, warnings=once(*notes))
    warn(*provenance.warnings)
    return replace(trials, provenance=provenance)


def _gathered(
    options: Options,
    wanted: Sequence[str],
    per_vector: Mapping[str, Any],
    *,
    labelled: bool,
    key_first: bool,
) -> Trials:
    groups, paths, shards = open_inputs(options, labelled=labelled)
    if not (options.columns.scores or options.declared.names) and _has_columns(groups[0], wanted):
        options = replace(options, columns=options.columns._replace(scores=tuple(wanted)))
    read = _read(groups, options, per_vector, labelled=labelled, are_shards=shards > 1)
    follows_key = options.key is not None and (key_first or labelled or not options.systems)
    follows_key = follows_key and not options.targets_only
    assemblies = [
        assemble(
            [key, *systems] if key and follows_key else [*systems, *filter(None, [key])],
            key,
            read.tables,
            options,
            labelled=labelled,
            whole=len(groups) == 1,
        )
        for systems, key in zip(read.systems, read.keys, strict=True)
    ]
    _check_all_used(read.files, options, labelled=labelled)
    provenance = _provenance(read, assemblies, options, paths, shards)
    notes = _check_set(read, assemblies, options, labelled=labelled, are_shards=shards > 1)
    warn(*provenance.warnings, *notes)
    return Trials(
        [each.without_lent_names for each in assemblies],
        [each.base for each in assemblies],
        provenance,
        all(each.has_labels for each in assemblies),
        shards > 1,
        read.systems[0][0] if follows_key else None,
    )


class _Read(NamedTuple):
    """Every file, before any is joined to another."""

    systems: list[list[TrialFile]]  # for each table that is to be made
    keys: list[TrialFile | None]  # likewise
    tables: list[SideTable]  # those that are still to be attached
    sheets: list[Sheet]  # of all the tables of ids or speakers

    @property
    def files(self) -> list[TrialFile]:
        return list(dict.fromkeys([*chain(*self.systems), *filter(None, self.keys)]))


def _read(
    groups: list[Group],
    options: Options,
    per_vector: Mapping[str, Any],
    *,
    labelled: bool,
    are_shards: bool,
) -> _Read:
    lists = options.matrices.speakers if options.matrices else ()
    tables = side_tables.open_values(lists, SPEAKER, "--row-speakers", options.hints)
    read = [read_group(g, options, tables, labelled=labelled, is_shard=are_shards) for g in groups]
    tables += [side_tables.open_meta(file, options.hints) for file in options.meta]
    for name, given in per_vector.items():
        tables += side_tables.open_values(given, name, name, options.hints)
    sheets = [table.sheet for table in tables]
    embedded: list[TrialFile] = []
    if options.embeddings:
        speakers, tables = _of_speakers(tables, options)
        sheets += [table.sheet for table in speakers]
        embedded = read_embeddings(options, speakers, _test_ids(read, options))
    keys = [None if options.key is None else files.pop() for files in read]
    return _Read([[*files, *embedded] for files in read], keys, tables, sheets)


def _check_set(
    read: _Read, assemblies: list[Assembly], options: Options, *, labelled: bool, are_shards: bool
) -> list[Note]:
    """The checks that need all the tables at once, and any warnings."""
    tables = [each.table for each in assemblies]
    check_rows([(each.table, each.known.links) for each in assemblies])
    shard_checks.check_weights([own[0] for own in read.systems], tables)
    filters.check_numbers(tables, options.where)
    notes = [note for each in assemblies for note in each.notes]
    if are_shards:
        shard_checks.check(read.systems, read.keys, tables, options.columns.vocabulary)
        filters.check_values(tables, options.where)
    elif len(options.systems) > 1 and assemblies[0].paired_by_row:
        notes += _numbered_systems_note(read.systems[0])
    if not options.any_subsets:
        notes += unmatched.check_subsets(tables, options.where, labelled=labelled)
    return notes + pattern_note([each.table for each in assemblies if each.has_labels])


def _provenance(
    read: _Read, assemblies: list[Assembly], options: Options, paths: list[Any], shards: int
) -> Provenance:
    named = [
        meanings.named_after_files([(file.first_file, file.meanings) for file in own])
        for own in read.systems
    ]
    sheets = [*read.sheets, *(f.sheet for f in read.files if f.sheet), *assemblies[0].known.sheets]
    steps = dict.fromkeys(step for sheet in sheets for step in sheet.stored.steps)
    paths = [*paths, *chain(*(s.paths for s in sheets)), *chain(*(f.paths for f in read.files))]
    return Provenance(
        meanings.of_the_set(named, [own[-1].name for own in read.systems], options.declared),
        steps=(*steps, *(Step(Action.WHERE, str(clause)) for clause in options.where)),
        simulated=any(sheet.stored.simulated for sheet in sheets),
        description=_description(assemblies, shards),
        paths=_absolute(paths),
        warnings=tuple(note for sheet in sheets for note in sheet.notes),
        by_row=tuple((e.attribute.source, e.attribute.rows_of) for e in assemblies[0].known.links),
    )


def _has_columns(group: Group, wanted: Sequence[str]) -> bool:
    if len(group.systems) != 1 or not wanted:
        return False
    (sheet,) = group.systems
    has_choice = sheet.named and not sheet.roles and len(sheet.names) > 1
    columns, _ = score_terms(sheet, tuple(wanted))
    return has_choice and all(find_name(sheet.names, name) for name in columns)


def _of_speakers(
    tables: list[SideTable], options: Options
) -> tuple[list[SideTable], list[SideTable]]:
    """The tables of the vectors' speakers, which the scoring may need; and the others."""
    parts = [table.split([SPEAKER]) for table in tables]
    lists = side_tables.open_values(options.speakers.files, SPEAKER, "--speakers", options.hints)
    return [*lists, *(own for own, _ in parts if own.columns)], [rest for _, rest in parts]


def _test_ids(read: list[list[TrialFile]], options: Options) -> Sequence[str] | None:
    """The test ids of the listed trials, or None if there is no list. Only models need the ids."""
    assert options.embeddings
    if not options.systems and (options.key is None or options.targets_only):
        return None
    found: dict[str, None] = {}
    for files in read if options.embeddings.enrolments else ():
        ids = [each.coded_up_to(MOST_IDS_HELD) for each in files[-1].ids.values()]
        found |= dict.fromkeys(in_halves(ids)[-1].values if ids else ())
    return list(found)


def _check_all_used(files: list[TrialFile], options: Options, *, labelled: bool) -> None:
    """Refuse an option that had nothing to act on, as it was most likely meant for another file."""
    if (options.columns.scores or options.key_columns.label) and not any(
        f.has_choices for f in files
    ):
        raise InputError(
            f"--score and --label choose among columns, and {files[0].name} has its scores and "
            "labels fixed by its format. Leave them out."
        )
    if labelled and options.columns.vocabulary.is_own and not any(file.labels for file in files):
        raise InputError(
            "--target and --non-target say what the words in a column of labels mean, and no such "
            "column was read. Leave them out, or give the labels with --key."
        )
    known = [name for file in files for name in file.ids]
    unknown = [n for n in options.columns.ids or () if not (n.isdecimal() or find_name(known, n))]
    if unknown and not any(file.has_choices for file in files):
        raise InputError(f"--ids: {files[0].name} has no id {listed(unknown)}. Leave it out.")
    is_text = (file.sheet and isinstance(file.sheet.first_shard, TextSheet) for file in files)
    is_stated = options.hints.header is not None or options.hints.delimiter is not None
    if is_stated and not (any(is_text) or options.embeddings or options.tar):
        raise InputError(
            f"--header and --delimiter are for text, and {files[0].name} is not. Leave them out."
        )
    has_lists = options.meta or options.speakers.files or options.matrices or options.embeddings
    if (
        options.id_pattern
        and not has_lists
        and len(options.systems) + (options.key is not None) < 2
    ):
        raise InputError(
            "--id-pattern finds the part of each id on which files are joined, and there is only "
            "one file. Leave it out."
        )


def _numbered_systems_note(systems: list[TrialFile]) -> list[Note]:
    """A shell turns an unquoted glob of shards into what looks like several systems."""
    names = [each.name for each in systems]
    if len(set(map(shape_of, names))) > 1:
        return []
    return [Note("numbered_systems", files=names, n=len(names))]


def _description(assemblies: list[Assembly], shards: int) -> str:
    lines = [each.description for each in assemblies]
    if shards > 1 and len(lines) > 2:
        lines = [f"{counted(shards, 'shard')} of one set, the first {lines[0]}"]
    return "; ".join([*lines, *assemblies[0].known.meta])


def _absolute(files: list[Any]) -> tuple[str, ...]:
    paths = (split_path(file)[0] for file in files if isinstance(file, str | os.PathLike))
    return tuple(
        dict.fromkeys("/dev/stdin" if p == "-" else str(Path(p).absolute()) for p in paths)
    )
