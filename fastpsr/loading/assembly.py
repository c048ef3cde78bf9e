"""The files of the same trials as one table, with its conditions, its filters and its labels."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastpsr.engine.columns import Computed, both, either, side_by_side
from fastpsr.engine.fields import find_name
from fastpsr.engine.tables import Origin, Table
from fastpsr.errors import InputError
from fastpsr.loading import labelling, unmatched
from fastpsr.loading.align import Aligned, align, in_same_order
from fastpsr.loading.describing import Described, described
from fastpsr.loading.options import Options
from fastpsr.loading.side_conditions import Link
from fastpsr.loading.side_tables import SideTable
from fastpsr.loading.trial_files import TrialFile
from fastpsr.notes.note import Note
from fastpsr.sheets.names import SUBSYSTEMS, canonical, of_file
from fastpsr.support.paths import short_paths
from fastpsr.trials import conditions, filters, speakers
from fastpsr.trials.id_patterns import IdPattern
from fastpsr.trials.matrices import MaskName, named_mask


class Assembly(NamedTuple):
    """A table, and how it was made."""

    table: Table  # its ids are as the key has them
    base: TrialFile  # whose rows it follows
    known: Described
    has_labels: bool
    description: str
    paired_by_row: bool
    notes: list[Note]

    @property
    def without_lent_names(self) -> Table:
        own = (name for name in self.table.fields if name not in self.known.lent)
        return replace(self.table, fields={name: self.table.fields[name] for name in own})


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
    known = described(_table(parts, keyed), parts, tables, options)
    notes = [*known.notes, *(note for file in files for note in file.notes)]

    table = _filtered(known.table, parts, known.links, options.where, whole=whole)
    if labelled and not options.any_subsets:  # before other subsets' scores are reported missing
        unmatched.check_subsets([table], options.where, labelled=True)
    if keyed is None or keyed is parts[0]:
        notes += unmatched.check(table, parts, options.allow_missing, whole=whole)
    elif key and any(part.extra or part.file.present for part in parts[1:]):
        # The key's trials that have no score are no rows here, so only its own order shows them.
        order = [key, *(each for each in files if each is not key)]
        notes += assemble(order, key, tables, options, labelled=False, whole=whole).notes
    table = speakers.narrowed(table.filtered(both(*(part.file.present for part in parts[1:]))))

    labels = labelling.labelled(table, parts, key, options, are_needed=labelled)
    description = "; ".join(file.description for file in files)
    by_row = len(parts) > 1 and not all(part.by_id for part in parts[1:])
    if len(files) > 1:
        description += "; paired by row" if by_row else "; joined by id"
    notes += labels.notes
    return Assembly(labels.table, parts[0].file, known, labels.found, description, by_row, notes)


def _masked(parts: list[Aligned], mask: MaskName, pattern: IdPattern | None) -> Aligned:
    """The base, with only the cells that the mask takes."""
    base, matrices = parts[0].file, [part.own for part in parts if not part.own.scorer]
    if not (base.pairs and all(each.pairs and not each.prints for each in matrices)):
        raise InputError(
            "--mask needs each input and any key to be a matrix. If there are several, no id may "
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
    return parts[0]._replace(file=replace(base, present=present))


def _table(parts: list[Aligned], key: Aligned | None) -> Table:
    """A table with every file's conditions. If names clash, the key's wins, or else the first."""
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
    short = short_paths(file.first_file for file in scored)
    for file in scored if len(scored) > 1 else ():  # each fusion has subsystems of its own
        own = {canonical(name): each for name, each in file.conditions.items()}
        if set(SUBSYSTEMS) <= set(own):
            fields |= {of_file(name, short[file.first_file]): own[name] for name in SUBSYSTEMS}
    locators = [file.locate for file in scored]  # a whole file would keep its sheet in memory
    origin = Origin(
        " and ".join(dict.fromkeys(file.name for file in scored)),
        lambda row: " and ".join(dict.fromkeys(locate(row) for locate in locators)),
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
