"""Trials as the cells of a matrix: their ids, their speakers and labels, and which cells count."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from fastpsr._types import Array, Mask
from fastpsr.engine.arrays import as_array, as_column
from fastpsr.engine.codes import Along, Coded, code_type
from fastpsr.engine.columns import Column, Computed, as_floats
from fastpsr.engine.fields import Field, in_one_coding, is_missing, to_text
from fastpsr.engine.matrices import Cells, OffDiagonal
from fastpsr.engine.tables import Origin, Table
from fastpsr.errors import InputError, counted, listed, option, warn
from fastpsr.trials.conditions import census
from fastpsr.trials.labels import Vocabulary
from fastpsr.trials.speakers import SIDES, check_named

MaskName = Literal["upper", "off-diagonal"]

Ids = dict[int, list[str]]  # along each axis

IDS = "enrol", "test"
_CORNER = 32  # the rows and columns in which a matrix is tested for symmetry


def matrix_table(
    scores: ArrayLike,
    labels: ArrayLike | None,
    speakers: tuple[ArrayLike, ArrayLike] | None,
    mask: ArrayLike | MaskName | None,
) -> Table:
    """Users' arrays as a labelled table."""
    matrix = as_column(scores, "scores")
    if len(matrix.shape) != 2 or not all(matrix.shape):
        raise InputError(f"the scores have shape {matrix.shape}; it must be (models, segments).")
    shape = rows, across = matrix.shape

    def cells(values: ArrayLike, name: str) -> Column:
        if (column := as_column(values, name, numeric=False)).shape != shape:
            raise InputError(f"the scores have shape {shape} and the {name} {column.shape}.")
        return Cells(column)

    own = _ids_of(scores)
    ids = [own.get(axis) or numbered(shape[axis]) for axis in (0, 1)]
    fields = {IDS[axis]: along(ids[axis], shape, axis) for axis in (0, 1)}
    others = {"labels": _ids_of(labels), "mask": _ids_of(mask)}
    if speakers is not None:
        sides = [as_array(side, "speakers", numeric=False) for side in speakers]
        if [side.shape for side in sides] != [(rows,), (across,)]:
            raise InputError(
                f"speakers must be a pair: one for each of the {rows:,} rows, and one for each of "
                f"the {across:,} columns."
            )
        people = [list(map(to_text, side.tolist())) for side in sides]
        fields |= {SIDES[axis]: along(people[axis], shape, axis) for axis in (0, 1)}
        others["speakers"] = {axis: _ids_of(speakers[axis]).get(0, []) for axis in (0, 1)}
    elif labels is None:
        raise InputError("give labels, or the speakers from which they follow.")
    _check_same_order(own, others)
    origin = Origin("the scores", lambda cell: f"cell {divmod(int(cell), across)} of the scores")
    table = Table(origin, Cells(matrix), False, fields=fields, ids=IDS)
    has_own_ids = numbered(rows) not in ids
    if isinstance(mask, str):
        table = table.filtered(named_mask(mask, shape))
        if has_own_ids or set(ids[0]) == set(ids[1]):
            check_one_set(mask, "ids", *ids)
        if speakers is not None:
            check_one_set(mask, "speakers", *people)
    elif mask is not None:
        table = table.filtered(Computed(_as_mask, (cells(mask, "mask"),)))
    warn(*self_trials_note(matrix, table, ids if has_own_ids else None))
    return with_labels(table, same_speaker(table) if labels is None else cells(labels, "labels"))


def _ids_of(values: Any) -> Ids:
    """A pandas object's index and columns."""
    return dict(enumerate(list(map(to_text, axis)) for axis in getattr(values, "axes", ())))


def _check_same_order(scores: Ids, others: dict[str, Ids]) -> None:
    for axis, side in enumerate(("rows", "columns")):
        named = {
            name: own[axis] for name, own in ({"scores": scores} | others).items() if own.get(axis)
        }
        for (first, ids), (second, other) in pairwise(named.items()):
            is_counter = numbered(len(ids)) in (ids, other)  # which only a shuffle contradicts
            if ids != other and (not is_counter or set(ids) == set(other)):
                raise InputError(
                    f"the {first} and the {second} have other ids, or another order, along the "
                    f"{side}, and cells pair by position. Align them with .loc or, if they are in "
                    "order, give arrays."
                )


def with_labels(table: Table, labels: Column) -> Table:
    table = replace(table, fields={**table.fields, "label": Field.of("label", labels)})
    return Vocabulary().label(table, labels)


def numbered(size: int) -> list[str]:
    """The ids of a side that has none of its own."""
    return list(map(str, range(size)))


def along(texts: Sequence[str], shape: tuple[int, int], axis: int) -> Field:
    """A field with one text for each row of a matrix, or with `axis` 1 for each column."""
    numbers = np.arange(len(texts), dtype=code_type(len(texts)))
    return Field(lambda _: Coded(Along(numbers, shape, axis), list(texts)).recoded(texts))


def named_mask(name: str, shape: tuple[int, int]) -> Column:
    """The cells that count when one set is scored against itself."""
    if name not in get_args(MaskName):
        raise InputError(f"--mask must be {' or '.join(get_args(MaskName))}, not {name!r}.")
    if shape[0] != shape[1]:
        raise InputError(
            f"--mask {name} is for one set against itself, and the matrix has shape {shape}. "
            "Leave it out."
        )
    return Cells(OffDiagonal(shape[0], both_sides=name == "off-diagonal"))


def check_one_set(mask: str, what: str, rows: Sequence[str], across: Sequence[str]) -> None:
    if rows != across:
        raise InputError(
            f"--mask {mask} is for one set against itself, and the rows have other {what}, or "
            "another order, than the columns. Sort them alike, or leave it out."
        )


def same_speaker(table: Table) -> Column:
    """The labels that follow from a table's speakers."""
    codings = [table.fields[side].coded for side in SIDES]
    for coded in codings:
        try:
            _check_known(coded.values)
        except InputError:  # which matters only in trials that count
            _check_known(census([table], [coded]))
    return Computed(np.equal, tuple(in_one_coding(codings)[0]))


def _check_known(speakers: Collection[str]) -> None:
    """Two unknown speakers would make a target."""
    check_named(speakers)
    if unknown := [name for name in speakers if is_missing(name)]:
        raise InputError(
            f"some trials seem to have no speaker ({listed(unknown)}). Name one, or leave them "
            "out. If that is someone's name, give them another."
        )


def self_trials_note(matrix: Column, table: Table, ids: list[list[str]] | None) -> list[str]:
    """The diagonal of one set against itself holds no real trial. Symmetry is a sign of that."""
    if ids and ids[0] != ids[1] and (shared := sorted(set(ids[0]) & set(ids[1]))):
        return [
            f"both sides of the matrix have {counted(len(shared), 'id')}: {listed(shared, 3)}. If "
            "each is one recording, its trial against itself counts as a target."
        ]
    size = min(_CORNER, *matrix.shape)
    if matrix.shape[0] != matrix.shape[1] or size < 4:
        return []
    corner = as_floats(matrix.read(0, size)[:, :size])
    with np.errstate(all="ignore"):
        is_symmetric = np.allclose(corner, corner.T, atol=1e-4 * corner.std()) and corner.std() > 0
    is_one_set = is_symmetric or (ids and ids[0] == ids[1])
    keep = table.kept(0, 1)
    diagonal_counts = keep is None or keep[0]
    if not (is_one_set and diagonal_counts):
        return []
    return [
        "the matrix looks like one set against itself, and its diagonal counts as trials. To leave "
        f"out that and the mirrored half, use {option('mask', 'upper')}."
    ]


def _as_mask(values: Array) -> Mask:
    if values.dtype != bool and not np.isin(values, (0, 1)).all():
        raise InputError("a mask must hold only True and False, or 1 and 0.")
    return values.astype(bool, copy=False)
