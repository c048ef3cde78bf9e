"""Bringing matrices into the first one's order, where they lie.

Two matrices align by two permutations, one of the rows' ids and one of the columns'. The table has
a row for each cell of the first, and its filter leaves out the cells that are no trials.
"""

from collections.abc import Sequence

import numpy as np

from fastpsr.engine.codes import Along, Coded
from fastpsr.engine.columns import Column, Computed
from fastpsr.engine.counts import count_trials
from fastpsr.engine.fields import Field
from fastpsr.engine.matrices import Cells, rearranged
from fastpsr.engine.tables import Origin, Table
from fastpsr.errors import InputError, listed
from fastpsr.io.formats.matrices import MatrixSheet, Side
from fastpsr.io.id_patterns import IdPattern, joined_on
from fastpsr.io.options import ReadOptions
from fastpsr.io.parts import Part
from fastpsr.io.roles import Assignment
from fastpsr.trials.matrices import IDS, along, check_one_set, named_mask


def can_align_in_place(assignments: list[Assignment]) -> bool:
    """A matrix that has an id twice is joined as a list, which names any trial that repeats."""
    return all(
        isinstance(each.sheet, MatrixSheet)
        and each.roles.ids == IDS
        and all(len(set(side)) == len(side) for side in each.sheet.ids)
        for each in assignments
    )


def matrix_parts(assignments: list[Assignment], options: ReadOptions) -> list[Part]:
    """A part for each matrix. The first has the table's ids, and its `present` any --mask."""
    sheets = [each.sheet for each in assignments if isinstance(each.sheet, MatrixSheet)]
    base = sheets[0]
    base.scan_every_cell()
    shape = base.matrices.shape
    named = [sheet for sheet in sheets if sheet.matrices.ids]
    written = named[0].ids if named else base.ids
    pattern = IdPattern.of(options) if len(named) > 1 else None
    joined = {each: [joined_on(pattern, side, each.name) for side in each.ids] for each in named}
    ids = joined[named[0]] if named else written
    are_in_order = all(each == ids for each in joined.values())
    if len(named) < len(sheets) and not are_in_order:
        raise InputError(
            "a matrix has no ids, and the others differ in the order of theirs. Give it ids, or "
            "sort those alike."
        )
    fields = {name: along(written[axis], shape, axis) for axis, name in enumerate(IDS)}
    trials: Column | None = Cells(base.matrices.trials) if base.matrices.trials else None
    parts = [
        _part(each, sheet, base, trials, joined)
        for each, sheet in zip(assignments, sheets, strict=True)
    ]
    if (name := options.get("mask")) is not None:
        mask = named_mask(name, shape)
        check_one_set(name, "ids", *ids)
        if name == "upper" and not are_in_order:
            raise InputError(
                "--mask upper means other trials in each matrix, as their ids differ in order. "
                "Sort them alike, or mark the trials in the key and leave out --mask."
            )
        trials = Computed(np.logical_and, (trials, mask)) if trials else mask
    parts[0] = parts[0]._replace(fields=fields | parts[0].fields, ids=fields, present=trials)
    return parts


def _part(
    assignment: Assignment,
    sheet: MatrixSheet,
    base: MatrixSheet,
    wanted: Column | None,
    joined: dict[MatrixSheet, list[list[str]]],
) -> Part:
    """A sheet's matrices, with their rows and columns in the base's order.

    `wanted` marks the base's trials. `joined` has what the join sees of each sheet's ids, if any.
    """
    held, shape = sheet.matrices, base.matrices.shape
    by_id = bool(held.ids and base.matrices.ids)
    if by_id:
        rows, across = (Side(joined[sheet][i]).positions(joined[base][i]) for i in (0, 1))
    elif held.shape == shape:
        rows, across = np.arange(shape[0]), np.arange(shape[1])
    else:
        raise InputError(
            f"{base.name} has shape {shape} and {sheet.name} {held.shape}. Without ids in both, "
            "cells pair by position: give matrices of the same trials. Is one transposed?"
        )

    def moved(matrix: Column) -> Column:
        return Cells(rearranged(matrix, rows, across))

    masks = [
        Along(side >= 0, shape, axis) for axis, side in enumerate((rows, across)) if side.min() < 0
    ]
    present = _all([*masks, held.trials and moved(held.trials)])
    shared = _all([wanted, present])
    labels: Field | Column | None = None
    fields = {}
    if held.labels and assignment.roles.label == ("label",):
        labels = codes = moved(held.labels)
        if words := held.words:
            labels = Field(lambda _: Coded(codes, words))
        fields["label"] = labels if isinstance(labels, Field) else Field.of("label", codes)
    trials = _count(held.trials and Cells(held.trials), held.shape)

    def ids_along(axis: int) -> Field:
        own = sheet.ids[axis]
        places = (rows, across)[axis].clip(0)  # an id that it lacks is not `present` anyway
        return along([own[place] for place in places.tolist()], shape, axis)

    def locate(cell: int) -> str:
        return sheet.at_cell(rows[cell // shape[1]], across[cell % shape[1]])

    def examples(cells: list[int]) -> str:
        enrol, test = sheet.ids
        places = [divmod(cell, held.shape[1]) for cell in cells]
        return "; ".join(
            f"{listed([f'{enrol[i]} {test[j]}'])} at {sheet.at_cell(i, j)}" for i, j in places
        )

    return Part(
        assignment,
        trials,
        scores=moved(held.scores) if held.scores and assignment.roles.scores else None,
        labels=labels,
        weights=None,
        fields=fields,
        ids={name: ids_along(axis) for axis, name in enumerate(IDS)},
        present=present,
        extra=0 if sheet is base else trials - _count(shared, shape),
        by_id=by_id,
        locate=locate,
        examples=examples,
    )


def _all(masks: Sequence[Column | None]) -> Column | None:
    result = None
    for mask in filter(None, masks):
        result = Computed(np.logical_and, (result, mask)) if result else mask
    return result


def _count(mask: Column | None, shape: tuple[int, int]) -> int:
    if mask is None:
        return shape[0] * shape[1]
    return sum(count_trials([Table(Origin("a mask"), mask, False, keep=mask)]))
