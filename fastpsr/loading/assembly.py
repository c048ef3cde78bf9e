"""The files of the same trials as one table, with its conditions, its filters and its labels."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastpsr.engine import arrow
from fastpsr.engine.columns import Computed, both, either, side_by_side
from fastpsr.engine.fields import Field, find_name
from fastpsr.engine.matrices import Cells
from fastpsr.engine.tables import Origin, Table
from fastpsr.errors import InputError, listed
from fastpsr.loading import labelling, unmatched
from fastpsr.loading.align import Aligned, align, in_same_order
from fastpsr.loading.metadata import Keyed, Metadata
from fastpsr.loading.options import Options, Speakers
from fastpsr.loading.side_conditions import Link, fields_of
from fastpsr.loading.side_tables import PREFIXES, SideTable, open_values
from fastpsr.loading.trial_files import TrialFile
from fastpsr.sheets.sheet import Sheet
from fastpsr.trials import conditions, filters, speakers
from fastpsr.trials.id_patterns import IdPattern
from fastpsr.trials.matrices import MaskName, check_filled, check_one_set, named_mask
from fastpsr.trials.sides import SPEAKER, Attribute


class Assembly(NamedTuple):
    """A table, and how it was made."""

    table: Table  # its ids are as the key has them
    base: TrialFile  # whose rows it follows
    links: list[Link]
    has_labels: bool
    description: str
    meta: list[str]  # what was taken from each table of ids or speakers
    paired_by_row: bool
    notes: list[str]
    sheets: list[Sheet]  # of the lists of speakers
    lent: tuple[str, ...]  # the other files' names for its ids, which only the options may use

    @property
    def without_lent_names(self) -> Table:
        fields = {name: each for name, each in self.table.fields.items() if name not in self.lent}
        return replace(self.table, fields=fields)


def assemble(
    files: Sequence[TrialFile],
    key: TrialFile | None,
    tables: Sequence[SideTable],
    options: Options,
    *,
    labelled: bool,
    whole: bool,
) -> Assembly:
    """The table of some files, in the order of the first. A shard is not `whole`.

    The key, which is one of them, says which trials there must be, wherever it stands.
    """
    pattern, mask = options.id_pattern, options.matrices and options.matrices.mask
    joined = [each for each in files if not (options.targets_only and each is key)]
    parts = align(joined, pattern, by_row=options.columns.ids == ())
    if mask:
        parts[0] = _masked(parts, mask, pattern)
    keyed = next((part for part, file in zip(parts, joined, strict=True) if file is key), None)
    table = _table(parts, keyed)
    lent = _other_names(table, parts, options)
    metadata = Metadata(
        replace(table, fields=lent | dict(table.fields)), _sides(parts, pattern), pattern
    )
    columns, lists = _speakers(metadata.table, parts, options)
    is_done = any(part.file.layout == "embeddings" and part.file.sides[0].members for part in parts)
    by_pattern = None if is_done and not columns else options.speakers.pattern
    metadata.add([*lists, *tables], columns, by_pattern)
    notes = [*metadata.notes, *(note for file in files for note in file.notes)]
    table = _with_measures(metadata.table, parts, options.declared.names, notes)
    links = list(metadata.links.values())
    if mask == "upper" and len(found := [e for e in links if e.stem == SPEAKER]) > 1:
        check_one_set(mask, "speakers", *(each.attribute.values.to_pylist() for each in found))

    table = _filtered(table, parts, links, options.where, whole=whole)
    if labelled and not options.any_subsets:  # before the other subsets' scores are missed
        unmatched.check_subsets([table], options.where, labelled=True)
    if keyed is None or keyed is parts[0]:
        notes += unmatched.check(table, parts, options.allow_missing, whole=whole)
    elif any(
        part.extra or part.file.present for part in parts[1:]
    ):  # what is missing from the key?
        order = [key, *(each for each in files if each is not key)]
        notes += assemble(order, key, tables, options, labelled=False, whole=whole).notes  # type: ignore[arg-type]
    table = speakers.narrowed(table.filtered(both(*(part.file.present for part in parts[1:]))))

    labels = labelling.labelled(table, parts, key, options, are_needed=labelled)
    table, notes = labels.table, [*notes, *labels.notes]
    description = "; ".join(file.description for file in files)
    by_row = len(parts) > 1 and not all(part.by_id for part in parts[1:])
    if len(files) > 1:
        description += "; paired by row" if by_row else "; joined by id"
    base = parts[0].file
    return Assembly(
        table,
        base,
        links,
        labels.found,
        description,
        metadata.describe(),
        by_row,
        notes,
        [each.sheet for each in lists],
        tuple(lent),
    )


def _masked(parts: list[Aligned], mask: MaskName, pattern: IdPattern | None) -> Aligned:
    """The base, with only the cells that the mask takes."""
    base, matrices = parts[0].file, [part.own for part in parts if not part.own.scorer]
    if not (base.pairs and all(each.pairs and not each.prints for each in matrices)):
        raise InputError(
            "--mask needs each input and any key to be a matrix, and several need ids that do not "
            "repeat along a side. A key that lists the trials needs no mask."
        )
    first, *others = [m for m in matrices if any(side.has_ids for side in m.sides)] or matrices
    if mask == "upper" and not all(in_same_order(first, each, pattern) for each in others):
        raise InputError(
            "--mask upper means other trials in each matrix, as their ids differ in order. Sort "
            "them alike, or mark the trials in the key and leave out --mask."
        )
    ids = [side.ids for side in first.sides if side.has_ids]
    present = both(base.present, named_mask(mask, base.pairs.matrix, ids))
    for scores in (each.scores for each in matrices if isinstance(each.scores, Cells)):
        check_filled(mask, scores.matrix)
    return parts[0]._replace(file=replace(base, present=present))


def _table(parts: list[Aligned], key: Aligned | None) -> Table:
    """It has every file's conditions. Of two with one name, it has the key's or the earlier."""
    files = [part.file for part in parts]
    base, scored = files[0], [file for file in files if file.meanings]
    ranked = [key.file, *files] if key else files
    ids = next((file.ids for file in ranked if _names_its_trials(file)), base.ids)
    fields = dict(ids)
    for file in ranked:
        fields |= {name: each for name, each in file.conditions.items() if name not in fields}
        if labels := file.label_field:
            fields.setdefault("label", labels)
            if "label" in file.conditions and file.has_choices and len(file.roles.label) == 1:
                fields.setdefault(file.titles[file.roles.label[0]], labels)  # by its own name
    locators = [file.locate for file in scored]  # a whole file would keep its sheet in memory
    origin = Origin(
        " and ".join(file.name for file in scored),
        lambda row: " and ".join(locate(row) for locate in locators),
        next((Origin(file.name, file.locate) for file in ranked if file.labels), None),
        next((file.look_up for file in files if file.look_up and file.ids), base.look_up),
    )
    return Table(
        origin,
        side_by_side([file.scores for file in scored if file.scores]),
        bool(base.is_target),
        next((file.weights for file in files if file.weights), None),
        base.present,
        fields,
        ids=tuple(ids),
    )


def _names_its_trials(file: TrialFile) -> bool:
    return bool(file.ids) and all(side.has_ids for side in file.sides)


def _other_names(table: Table, parts: list[Aligned], options: Options) -> dict[str, Field]:
    """An option may call an id what any joined file does."""
    asked = [*(clause.name for clause in options.where), *options.speakers.columns]
    lent = {}
    for ids in (part.file.ids for part in parts if len(part.file.ids) == len(table.ids)):
        for name in (name for name in asked if not find_name(table.fields, name)):
            if title := find_name(ids, name):
                lent[title] = table.fields[table.ids[list(ids).index(title)]]
    return lent


def _sides(parts: list[Aligned], pattern: IdPattern | None) -> list[Keyed]:
    """Those of the first embeddings, or else of a matrix, with the trials' codes into them."""
    found = [part for part in parts if part.file.sides]
    if not found:
        return []
    ranks = [(part.file.layout != "embeddings", not part.file.sides[0].has_ids) for part in found]
    first = found[ranks.index(min(ranks))]
    sides = list(first.file.sides)
    if first.file.layout == "matrix":
        others = (part.own for part in found if part.file.sides[0].has_ids)
        is_in_order = all(in_same_order(first.own, each, pattern) for each in others)
        is_one_set = parts[0].file.present is not parts[0].own.present  # as a mask says
        name = first.file.name if is_one_set else ""
        sides = [replace(s, is_in_order=is_in_order, name=name or s.name) for s in sides]
    return [(side, ids.coded) for side, ids in zip(sides, first.file.ids.values(), strict=True)]


def _speakers(
    table: Table, parts: list[Aligned], options: Options
) -> tuple[list[str], list[SideTable]]:
    """The columns that name the speakers, or else the lists that do."""
    given: Speakers = options.speakers
    by_number = dict(enumerate(parts[0].file.titles.values(), 1))
    columns = [
        by_number.get(int(name), name) if name.isdecimal() and name not in table.fields else name
        for name in given.columns
    ]
    are_columns = bool(columns) and all(find_name(table.fields, name) for name in columns)
    if options.embeddings:  # which have taken any lists, and any column of their own
        has_own = any(
            SPEAKER in part.file.sides[0].attributes() for part in parts if part.file.sides
        )
        is_of_trials = are_columns and not (has_own and given.columns[0].isdecimal())
        return [] if given.files or (has_own and not is_of_trials) else columns, []
    if are_columns or not given.files:
        return columns, []
    return [], open_values(given.files, SPEAKER, "--speakers", options.hints)


def _with_measures(
    table: Table, parts: list[Aligned], names: Sequence[str], notes: list[str]
) -> Table:
    """With the vectors' quality measures. Those of several systems end in their names."""
    files = [part.file for part in parts if part.file.measures]
    suffixes = [f"_{name}" for name in names[-len(files) :] or range(1, len(files) + 1)]
    for file, suffix in zip(files, suffixes if len(files) > 1 else [""], strict=False):
        for name in file.measures[0]:
            each_side = zip(PREFIXES, file.ids.values(), file.measures, strict=True)
            fields = fields_of(
                [
                    Link(
                        prefix,
                        name + suffix,
                        "ids",
                        ids.coded,
                        Attribute(arrow.from_numpy(own[name]), file.name),
                    )
                    for prefix, ids, own in each_side
                ]
            )
            if any(find_name(table.fields, title) for title in fields):
                notes.append(
                    f"the trials have their own {listed([name])}, so that is not taken from the "
                    f"vectors of {file.name}."
                )
            else:
                table = replace(table, fields={**table.fields, **fields})
    return table


def _filtered(
    table: Table,
    parts: list[Aligned],
    links: list[Link],
    clauses: Sequence[filters.Clause],
    *,
    whole: bool,
) -> Table:
    """A trial that lacks the value to test passes, so that it is reported later and not lost."""
    if whole:
        filters.check_values([table], clauses)
    linked = {name for link in links for name in link.conditions}
    for clause in clauses:
        name = find_name(table.fields, conditions.columns_of(table, clause.name)[0])
        unknown = [link.faulty for link in links if name in linked]
        for file in (part.file for part in parts[1:]):
            is_its = table.fields.get(name or "") in (*file.ids.values(), *file.conditions.values())
            is_its |= bool((name == "label" and file.labels) or (name in linked and file.sides))
            if file.present and is_its:
                unknown.append(Computed(np.logical_not, (file.present,)))
        table = table.filtered(either(clause.passed(table), *unknown))
    return table
