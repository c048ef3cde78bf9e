"""Several sheets of the same trials as one table."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from fastpsr.engine.arrays import one_each
from fastpsr.engine.columns import Column, Computed, side_by_side
from fastpsr.engine.counts import find_marked
from fastpsr.engine.fields import Field
from fastpsr.engine.matrices import Cells
from fastpsr.engine.tables import Origin, Table
from fastpsr.errors import InputError, NoLabels, counted, listed
from fastpsr.io.alignment import Aligned, Contents, examples, repeats_note, shared_ids
from fastpsr.io.conditions import check_subset, ids_for_options, with_conditions
from fastpsr.io.decisions import note_decisions
from fastpsr.io.embeddings import key_checks
from fastpsr.io.embeddings.parts import embedding_parts
from fastpsr.io.embeddings.sheet import EmbeddingSheet
from fastpsr.io.formats.matrices import MatrixSheet
from fastpsr.io.id_patterns import IdPattern
from fastpsr.io.joins import in_same_order
from fastpsr.io.matrix_alignment import can_align_in_place, matrix_parts
from fastpsr.io.meta_join import MetaJoin
from fastpsr.io.options import ReadOptions, vocabulary_of
from fastpsr.io.parts import Part
from fastpsr.io.roles import Assignment, holds_row_numbers
from fastpsr.io.sheets import Sheet
from fastpsr.io.speaker_lists import lend_ids, read_lists, with_speakers
from fastpsr.io.unmatched import check_matched
from fastpsr.trials.matrices import same_speaker, self_trials_note, with_labels
from fastpsr.trials.speakers import SIDES, narrowed


class Assembly(NamedTuple):
    """A table, and how it was made."""

    table: Table
    description: str
    has_labels: bool
    paired_by_row: bool  # some sheet had no ids to join on
    checked: Table  # its trials in the key's order, for the checks that need every shard
    key_ids: dict[str, Field]  # by its own rows, as a key that does not give the order has them


class _Joined(NamedTuple):
    """Some parts as one table, of the trials that all have and that the options keep."""

    table: Table
    checked: Table  # the same, with its ids by the names and in the spelling that options use
    parts: list[Part]


def assemble(
    assignments: list[Assignment], options: ReadOptions, labelled: bool, *, whole: bool
) -> Assembly:
    """The sheets' table, in the first one's order. A shard is not `whole`.

    A key says which trials there must be, even where it comes last and so does not give the order.
    The checks are therefore made with the key first, and are the same for every command.
    """
    is_key_last = not assignments[-1].roles.scores
    key_first = [assignments[-1], *assignments[:-1]] if is_key_last else assignments
    embedded = [each for each in assignments if isinstance(each.sheet, EmbeddingSheet)]
    files = [each for each in key_first if each not in embedded]
    matrices = [each.sheet for each in files if isinstance(each.sheet, MatrixSheet)]
    lists = read_lists(options)
    for matrix in matrices:
        lend_ids(lists, matrix)
    contents = None if can_align_in_place(files) else _read(files, options, bool(embedded))

    def join(order: list[Assignment], options: ReadOptions, *, check: bool) -> _Joined:
        parts = _file_parts([each for each in order if each in files], contents, options)
        if embedded:
            parts += embedding_parts(embedded, parts, options)
            parts.sort(key=lambda part: [each.sheet for each in order].index(part.assignment.sheet))
        plain = with_speakers(_table(parts), lists, matrices) if lists else _table(parts)
        lent = ids_for_options(plain, parts, options)
        table = replace(plain, fields={**plain.fields, **lent})
        table = with_conditions(table, parts, options, whole=whole and check)
        if check:
            check_subset(table, order[0], options, labelled=labelled)
            check_matched(table, parts, options, whole=whole)
        for part in parts[1:]:
            table = table.filtered(part.present)
        table = narrowed(table)
        added = {name: each for name, each in table.fields.items() if each is not lent.get(name)}
        return _Joined(replace(table, fields={**plain.fields, **added}), table, parts)

    table, checked, parts = join(key_first, options, check=True)
    key_ids: dict[str, Field] = {}
    if is_key_last:
        meta: MetaJoin = options.get("meta") or MetaJoin()
        afresh = options | {"meta": MetaJoin(meta.attributes)}
        table, _, parts = join(assignments, afresh, check=False)
        key_ids = ids_for_options(table, parts, options) | parts[-1].ids
    base = parts[0]
    sheet = base.assignment.sheet
    if _is_labelled_by_speakers(base.assignment) and isinstance(base.scores, Cells):
        sheet.notes += self_trials_note(base.scores.matrix, table, matrices[0].matrices.ids)

    table, has_labels = _with_labels(table, parts, options, are_needed=labelled)
    vectors = [part for part in parts if part.assignment in embedded]
    if vectors and files:
        sheet.notes += key_checks.of_own_enrolments(table, vectors[0], IdPattern.of(options))
        if has_labels and options.get("speaker_pattern") is None:  # which has its own warning
            sheet.notes += key_checks.of_speakers(table)

    line = "; ".join(part.assignment.describe() for part in parts)
    by_row = len(files) > 1 and not all(part.by_id for part in parts)
    if len(parts) > 1:
        line += "; paired by row" if by_row else "; joined by id"
    return Assembly(table, line, has_labels, by_row, checked, key_ids)


def _with_labels(
    table: Table, parts: list[Part], options: ReadOptions, *, are_needed: bool
) -> tuple[Table, bool]:
    """The table with the labels of its files or its speakers, and whether it has any."""
    base = parts[0].assignment
    keys = [part for part in parts if part.labels]
    has_embeddings = any(isinstance(part.assignment.sheet, EmbeddingSheet) for part in parts)
    if has_embeddings and not keys:
        if all(side in table.fields for side in SIDES):
            return with_labels(table, same_speaker(table)), True
        if are_needed:
            raise NoLabels(
                f"nothing says which trials of {table.origin.name} are targets. Give each vector's "
                "speaker with --speakers FILE, FILE:ARRAY or --speaker-pattern (in Python, "
                "speakers=), or a key with labels."
            )
        return table, False
    if _is_labelled_by_speakers(base):
        return with_labels(table, same_speaker(table)), True
    if not keys:
        return table, base.sheet.is_target is not None
    try:
        tables = [vocabulary_of(options).label(table, _labels(part, table)) for part in keys]
    except InputError as error:
        if are_needed:
            raise
        base.sheet.notes.append(f"the labels were not used: {error}")
        return table, base.sheet.is_target is not None
    # Labels that disagree show rows that do not belong together, whatever the command.
    table = _agreed(tables, keys)
    note_decisions(table, keys[0])
    return table, True


def _file_parts(
    assignments: list[Assignment], contents: dict[Sheet, Contents] | None, options: ReadOptions
) -> list[Part]:
    """Those of lists, from their contents; or else of matrices."""
    if contents:
        own = [contents[each.sheet] for each in assignments]
        return [_list_part(Aligned.of(own[0], each)) for each in own]
    return matrix_parts(assignments, options) if assignments else []


def _read(
    assignments: list[Assignment], options: ReadOptions, has_embeddings: bool
) -> dict[Sheet, Contents]:
    """Scan each sheet as a list."""
    if options.get("mask") is not None or _is_labelled_by_speakers(assignments[0]):
        raise InputError(
            "--mask, and labels that follow from speakers, need each input and any key to be a "
            "matrix with no id twice along a side. A key that lists the trials needs neither."
        )
    meta, pattern = options.get("meta"), IdPattern.of(options)
    needs_ids = options.get("speaker_pattern") is not None or bool(meta and meta.attributes)
    needs_ids |= has_embeddings
    ids = shared_ids(assignments)
    first = assignments[0]
    is_unjoined = bool(first.sheet.lengths and first.roles.ids) and first.ids_are_certain
    is_unjoined &= not any(ids)
    if is_unjoined:
        ids[0] = first.roles.ids
    pairs = list(zip(assignments, ids, strict=True))
    glue = _check_ids([(each.sheet, columns) for each, columns in pairs if columns])
    contents = []
    for assignment, columns in pairs:
        certain = assignment.roles.ids if assignment.ids_are_certain or has_embeddings else ()
        roles = assignment.roles._replace(ids=columns or certain)
        contents.append(
            Contents.read(
                replace(assignment, roles=roles),
                columns,
                glued=glue and len(columns) > 1,
                needs_ids=needs_ids and assignment is first,
            )
        )
    if is_unjoined:
        first.sheet.notes += repeats_note(contents[0])
    elif pattern:
        contents = [each.matched_by(replace(pattern, glued=glue)) for each in contents]
    named = [(each.sheet.name, each.prints) for each in contents if each.prints]
    for bare in (each for each in contents if not each.prints):
        for name, prints in named[1:]:
            if not in_same_order(named[0][1], prints):
                raise InputError(
                    f"{bare.sheet.name} has no ids, so its rows could be in the order of "
                    f"{named[0][0]} or of {name}, which differ. Give it ids, or sort those alike."
                )
    return {each.sheet: each for each in contents}


def _is_labelled_by_speakers(base: Assignment) -> bool:
    return isinstance(base.sheet, MatrixSheet) and base.roles.label == SIDES


def _table(parts: list[Part]) -> Table:
    """It has every sheet's other columns. Of two with one name, it has the key's or the earlier."""
    base = parts[0].assignment
    ids = tuple(base.titles[name] for name in base.roles.ids)
    scored = [part for part in parts if part.scores]
    keys = (Origin(part.assignment.sheet.name, part.locate) for part in parts if part.labels)
    locators = [part.locate for part in scored]  # a whole part would keep its sheet in memory
    fields: dict[str, Field] = {}
    for part in parts:
        fields |= {name: field for name, field in part.fields.items() if name not in fields}
        if not part.scores:
            fields |= {name: field for name, field in part.fields.items() if name not in ids}
    return Table(
        Origin(
            " and ".join(part.assignment.sheet.name for part in scored),
            lambda row: " and ".join(locate(row) for locate in locators),
            next(keys, None),
        ),
        side_by_side([part.scores for part in scored if part.scores]),
        bool(base.sheet.is_target),
        next((part.weights for part in parts if part.weights), None),
        parts[0].present,
        fields,
        ids=ids,
    )


def _check_ids(sheets: list[tuple[Sheet, tuple[str, ...]]]) -> bool:
    """Whether pairs of ids must be glued, to meet ids like 'enrol*test'."""
    counts = {len(columns) for _, columns in sheets}
    if len(counts) <= 1:
        return False
    singles = [sheet.sample(columns[0]) for sheet, columns in sheets if len(columns) == 1]
    if counts == {1, 2} and all("*" in text for sample in singles for text in sample):
        return True
    each = " and ".join(f"{sheet.name} by {listed(columns)}" for sheet, columns in sheets)
    raise InputError(
        f"the files name a trial by different numbers of columns: {each}. Choose the same ones "
        "with --ids and --key-ids, or pair rows by position with --ids ''."
    )


def _list_part(aligned: Aligned) -> Part:
    contents = aligned.other
    sheet, roles = contents.sheet, contents.assignment.roles
    titles = contents.assignment.titles
    fields = {}
    for name, title in titles.items():
        spare = name in roles.scores or (contents is not aligned.base and name in roles.ids)
        spare |= name not in roles.ids and holds_row_numbers(sheet, name)
        if not spare and (name,) != roles.label and title != "score":
            fields[title] = aligned.carry(sheet.field(name))
    if labels := contents.labels:
        field = aligned.carry(labels if isinstance(labels, Field) else Field.of("label", labels))
        fields.setdefault("label", field)
        labels = field if aligned.matched or isinstance(labels, Field) else labels
    return Part(
        contents.assignment,
        contents.rows,
        aligned.scores,
        labels,
        sheet.weights and aligned.carry(Field.of("weights", sheet.weights)).numbers,
        fields,
        {titles[name]: aligned.carry(sheet.field(name)) for name in roles.ids},
        aligned.present,
        extra=aligned.matched.extra if aligned.matched else 0,
        by_id=bool(contents.prints),
        locate=aligned.locate,
        examples=partial(examples, contents),
    )


def _labels(part: Part, table: Table) -> Field | Column:
    assert part.labels
    if isinstance(part.labels, Field):
        return part.labels
    return one_each(part.labels, table.scores, "labels")


def _agreed(tables: list[Table], keys: list[Part]) -> Table:
    first = tables[0]
    for table, key in zip(tables[1:], keys[1:], strict=True):
        differs = Computed(np.not_equal, (first.target_column, table.target_column))
        count, rows = find_marked(first.with_systems([0]), differs)  # in blocks of more rows
        if count:
            raise InputError(
                f"the labels of {counted(count, 'trial')} differ between the files, first at "
                f"{keys[0].locate(rows[0])} and {key.locate(rows[0])}. Give files of the same "
                "trials, or the right labels with --key."
            )
    return first
