"""`load`: users' files to Scores."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from fastpsr.engine.fields import find_name
from fastpsr.engine.tables import Table
from fastpsr.errors import InputError, counted, listed, warn
from fastpsr.io import names, shards
from fastpsr.io.alignment import SHARDS
from fastpsr.io.assembly import assemble
from fastpsr.io.embeddings.systems import read_embeddings
from fastpsr.io.embeddings.trial_rows import as_key
from fastpsr.io.formats import checksums
from fastpsr.io.formats.base import Trials
from fastpsr.io.formats.registry import split_path
from fastpsr.io.look_up import with_look_up
from fastpsr.io.meanings import meanings_of
from fastpsr.io.meta_join import SPEAKER, MetaJoin, check_rows
from fastpsr.io.metadata import meta_files, read_attributes
from fastpsr.io.options import ReadOptions, check_options, inputs_in, names_in
from fastpsr.io.pairing import assignments_of, sheets_of
from fastpsr.io.roles import Assignment
from fastpsr.io.shard_checks import note_repeats
from fastpsr.io.sheets import Sheet
from fastpsr.support.threads import takes_threads
from fastpsr.trials import filters
from fastpsr.trials.provenance import Provenance
from fastpsr.trials.scores import Scores, where_steps
from fastpsr.trials.speakers import pattern_note


@takes_threads
def load(*systems: Any, **options: Unpack[ReadOptions]) -> Scores:
    """Read scores from files, or from a pandas or polars frame.

    A file may be text, JSON Lines, HDF5, Parquet, .npy, .npz, MATLAB's .mat or Excel's .xlsx. Its
    kind is told from its content. Columns need naming only where a file is ambiguous.

    Parameters
    ----------
    *systems : path, data frame or list of paths
        Several arguments are several systems on the same trials. A list, a folder or a glob is one
        argument: its files are shards of one set. "-" is standard input, and "FILE:NAME" is one
        array of a file.
    key : path, data frame or list of paths, optional
        Labels and conditions, joined to the scores by trial id.
    tar, non : path or list of paths, optional
        The target and the non-target scores, in place of `systems`. A list has one for each system.
    score : str, int or list of them, optional
        The score columns, by name or by number from 1. Several are several systems.
    label : str, int or list of them, optional
        The label column, in the key if there is one. Two mean that equal values are a target.
    ids, key_ids : str, int or list of them, optional
        The id columns of the scores and of the key, in matching order. "" pairs rows by position.
        With `embeddings` and no `systems`, `ids` has each vector's.
    id_pattern : str, optional
        A regular expression that finds, in each id, the part on which files are joined.
    target, non_target, spoof : str, int or list of them, optional
        The labels of each class, where they are not the usual words.
    header : bool, optional
        Whether the first row of each table of scores, and of the key, names its columns.
    delimiter : str, optional
        What stands between the fields of those text files: a character, "tab" or "blanks".
    decimal : {"point", "comma"}, optional
        The decimal mark, where a line such as ``3,25`` could be one number or two.
    encoding : str, optional
        That of every text file. By default each is found to be UTF-8, UTF-16, UTF-32 or Latin-1.
    meta : path, data frame, mapping or list of them, optional
        Tables with a row for each id or speaker, named in the first column. ``{"duration":
        "utt2dur"}`` names the values of a file of two columns and no header. A column X gives the
        conditions `enrol_X`, `test_X` and `same_X`, and for numbers `min_X` and `max_X`; or plain
        X, where a trial has one id.
    speakers : str, int or list of them, optional
        The columns of the enrolment and the test speaker; or with `embeddings`, each vector's.
    speaker_pattern : str, optional
        A regular expression that finds the speaker in those columns or, without them, in the ids.
    matrix : bool, default False
        The inputs and the key are matrices of (models, segments): arrays, or text with ids along
        its edges. HDF5 files in BOSARIS's layout need no option. The next three imply it.
    row_speakers, column_speakers : path, optional
        Files with a line for each row or column: its speaker, or its id and its speaker. Without
        a key, the labels follow from the speakers.
    mask : {"upper", "off-diagonal"}, optional
        For one set against itself, the cells that are trials.
    embeddings : path, array_like, mapping, data frame or list of them, optional
        Vectors whose cosines are a system's scores, after any `systems`. A list has one for each
        system. See `Scores.from_embeddings`.
    test_embeddings, centre, cohort : optional
        Its `test`, `centre` and `cohort`. A list has one for each system of `embeddings`.
    enrolments, cohort_top : optional
        Its `enrolments` and `top`.
    names : str or list of str, optional
        A name for each system, by which a model finds it. By default, its column or its file.
    score_type : {"llr", "log10", "lr", "probability"}, optional
        What the scores are. They keep that, so it need not be given again; "llr" overrules a
        column's name that suggests another unit.
    reverse : bool, default False
        Whether lower scores mean target. The scores keep that too.
    where : mapping, optional
        Keeps the trials that pass, as in `Scores.where`: ``{"sex": "f", "duration": {"<": 10}}``.
        It acts before a label or a missing score is checked.
    allow_missing : bool, default False
        Leaves out the key's trials that have no score, which are otherwise an error.
    threads : int, optional
        How many threads to use. By default, all cores.

    Returns
    -------
    Scores
        The trials, in the key's order. Its `description` says how the files were read.

    Examples
    --------
    >>> import tempfile
    >>> from pathlib import Path
    >>> import fastpsr
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     scores, key = Path(folder, "scores"), Path(folder, "key")
    ...     _ = scores.write_text("ann a 2.5\\nann b -1.5\\nbob a 0.5\\n")
    ...     _ = key.write_text("bob a nontarget\\nann a target\\nann b nontarget\\n")
    ...     fastpsr.load(scores, key=key)
    <Scores: 1 target, 2 non-targets, 1 system>
    """
    return load_for((), systems, options)


def load_for(wanted: Sequence[str], systems: Sequence[Any], options: ReadOptions) -> Scores:
    """The same, where some models were trained on the systems that are `wanted`."""
    return scores_of(gather(systems, options, labelled=True, wanted=wanted))


def load_embeddings(conditions: Mapping[str, Any], **options: Unpack[ReadOptions]) -> Scores:
    """For `Scores.from_embeddings`, whose key may be rows, and whose speakers are never columns."""
    conditions = dict(conditions)
    if (speakers := options.pop("speakers")) is not None:
        conditions[SPEAKER] = speakers
    options["key"] = as_key(options["key"])
    return scores_of(gather([], options, labelled=True, conditions=conditions))


def scores_of(trials: Trials) -> Scores:
    """Labelled trials, weighted by any column of weights that fastpsr wrote."""
    scores = Scores._of(trials.tables, trials.provenance)
    if names.WEIGHTS in scores.conditions and not scores.weighted:
        scores = scores.weight_by(names.WEIGHTS)
        described = f"{scores.description}; weights = {names.WEIGHTS!r}"
        scores._provenance = replace(scores._provenance, description=described)
    return scores


def gather(
    systems: Sequence[Any],
    options: ReadOptions,
    *,
    labelled: bool,
    wanted: Sequence[str] = (),
    key_first: bool = False,
    conditions: Mapping[str, Any] = {},
) -> Trials:
    """Without `labelled`, labels are optional and rows follow the first system, or `key_first`.

    A table that has columns with all the `wanted` names gives those, unless the user chose others.
    `conditions` are of each vector, where there are embeddings.
    """
    check_options(options)
    named = [*systems, *inputs_in(options.get("tar")), *inputs_in(options.get("non"))]
    if options.get("key") is not None:
        named.append(options["key"])
    files = [shards.expand(each) for each in named]
    meta = meta_files(options.get("meta"))
    metas = [[each.source] for each in meta]
    given = [
        file
        for each in (named, *files, *metas)
        for file in each
        if isinstance(file, str | os.PathLike)
    ]
    paths = list(dict.fromkeys(split_path(file)[0] for file in given))
    lists = options.get("row_speakers"), options.get("column_speakers")
    paths += [os.fspath(path) for path in lists if path]
    if sum(isinstance(each[0], str) and each[0] == "-" for each in (*files, *metas)) > 1:
        raise InputError("standard input ('-') can stand for only one file.")
    key = files.pop() if options.get("key") is not None else None
    sharded = any(len(f) > 1 for f in files)
    embedded, attributes, options = read_embeddings(
        options, conditions, read_attributes(meta, options), has_scores=bool(systems)
    )
    opened = sheets_of(files, len(systems), key, options, labelled, embedded)
    key_first |= bool(key and embedded and not (systems or labelled))  # nothing else has an order
    has_chosen = names_in(options.get("score")) or options.get("names")
    if not has_chosen and _has_columns(opened[0][0], wanted):
        options = options | {"score": list(wanted)}
    groups = [assignments_of(sheets, key_sheet, options, labelled) for sheets, key_sheet in opened]
    if key_first:
        groups = [[group[-1], *group[:-1]] for group in groups]
    if (names_in(options.get("score")) or names_in(options.get("label"))) and not any(
        each.takes_options for group in groups for each in group
    ):
        raise InputError(
            f"--score and --label choose among columns, and {groups[0][0].sheet.name} has its "
            "scores and labels fixed by its format. Leave them out."
        )
    joins = [MetaJoin(attributes) for _ in groups]
    assemblies = [
        assemble(group, options | {"meta": join}, labelled, whole=len(groups) == 1)
        for group, join in zip(groups, joins, strict=True)
    ]
    tables = list(map(with_look_up, (each.table for each in assemblies), groups))
    lines = [each.description for each in assemblies]
    checked = [each.checked for each in assemblies]
    clauses = filters.clauses_of(options.get("where") or {})
    check_rows(checked, joins)
    _check_weights(groups, tables)
    groups[0][0].sheet.notes += pattern_note([each.table for each in assemblies if each.has_labels])
    filters.check_numbers(checked, clauses)
    if sharded:
        shards.check_alike([_scored(group) for group in groups], tables, options)
        filters.check_values(checked, clauses)
        note_repeats(groups)
        if len(lines) > 2:
            lines = [f"{counted(max(map(len, files)), 'shard')} of one set, the first {lines[0]}"]
    elif len(systems) > 1 and assemblies[0].paired_by_row:
        _note_if_numbered(groups[0])
    sheets = [assignment.sheet for group in groups for assignment in group]
    if attributes:
        lines += filter(None, [joins[0].describe()])
        groups[0][0].sheet.notes += joins[0].notes
        sheets += [sheet for attribute in attributes for sheet in attribute.sheets]
    paths += [path for sheet in sheets for path in sheet.linked]
    stored = [sheet.stored for sheet in sheets]
    steps = dict.fromkeys(step for each in stored for step in each.steps)
    provenance = Provenance(
        meanings_of(groups, options),
        steps=(*steps, *where_steps(options.get("where") or {})),
        simulated=any(each.simulated for each in stored),
        description="; ".join(lines),
        paths=tuple("/dev/stdin" if path == "-" else str(Path(path).absolute()) for path in paths),
        warnings=tuple(dict.fromkeys(note for sheet in sheets for note in sheet.notes)),
    )
    for note in provenance.warnings:
        warn(note)
    has_labels = all(each.has_labels for each in assemblies)
    scored = groups[0][1] if key_first else None
    bases, key_ids = [group[0] for group in groups], [each.key_ids for each in assemblies]
    return Trials(tables, bases, provenance, has_labels, sharded, scored, key_ids)


def _check_weights(groups: list[list[Assignment]], tables: list[Table]) -> None:
    """A column that only some files have is no condition, so its weights would be ignored."""
    files = {
        names.WEIGHTS in table.fields: group[0].sheet.name
        for group, table in zip(groups, tables, strict=True)
    }
    if len(files) > 1:
        raise InputError(
            f"{files[True]} has the column {names.WEIGHTS!r}, and {files[False]} does not. Give it "
            "to both, with ones where trials are not weighted, or to neither."
        )


@takes_threads
def verify(*inputs: Any, threads: int | None = None) -> list[str]:
    """Check every byte of some stores against the checksums that were written with them.

    Parameters
    ----------
    *inputs : path or list of paths
        The stores. A list, a folder or a glob stands for its shards.
    threads : int, optional
        How many threads to use. By default, all cores.

    Returns
    -------
    list of str
        The files that were checked.

    Raises
    ------
    InputError
        If any are damaged or have no checksums. It names them.

    Examples
    --------
    >>> import tempfile
    >>> import fastpsr
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fastpsr.simulate(f"{folder}/scores.h5", 1000)
    ...     len(fastpsr.verify(folder))
    1
    """
    paths = [os.fspath(file) for each in inputs for file in shards.expand(each)]
    faults = {}
    for path in paths:
        try:
            checksums.check(path)
        except InputError as error:
            faults[path] = error
    if faults:
        first, *rest = faults
        also = f" These fail too: {listed(rest, 50)}." if rest else ""
        raise InputError(f"{faults[first]}{also}")
    return paths


def _has_columns(sheets: list[Sheet], wanted: Sequence[str]) -> bool:
    sheet, *others = sheets
    has_choice = sheet.named and not sheet.roles and len(sheet.names) > 1
    has_all = bool(wanted) and all(find_name(sheet.names, name) for name in wanted)
    return has_choice and has_all and not others


def _scored(assignments: list[Assignment]) -> Sheet:
    return next(each.sheet for each in assignments if each.roles.scores)


def _note_if_numbered(assignments: list[Assignment]) -> None:
    """A shell turns an unquoted glob of shards into what looks like several systems."""
    files = [each.sheet.name for each in assignments if each.roles.scores]
    if len({re.sub("[0-9]+", "0", name) for name in files}) == 1:
        assignments[0].sheet.notes.append(
            f"{listed(files, 3)} were taken as {len(files)} systems on the same trials. {SHARDS}."
        )
