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
from fastpsr.engine.columns import Column, Computed, as_floats, width
from fastpsr.engine.counts import count_trials, find_marked
from fastpsr.engine.fields import Field, in_one_coding, is_missing, to_text
from fastpsr.engine.matrices import Cells, OffDiagonal
from fastpsr.engine.tables import Origin, Table
from fastpsr.errors import InputError, counted, listed, option
from fastpsr.trials.conditions import census
from fastpsr.trials.labels import Vocabulary
from fastpsr.trials.speakers import SIDES, check_named

MaskName = Literal["upper", "off-diagonal", "all"]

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
        is_named = has_own_ids or set(ids[0]) == set(ids[1])
        table = table.filtered(named_mask(mask, shape, ids if is_named else None))
        if speakers is not None and mask == "upper":
            check_one_set(mask, "speakers", *people)
    elif mask is not None:
        table = table.filtered(Computed(_as_mask, (cells(mask, "mask"),)))
    table = with_labels(table, same_speaker(table) if labels is None else cells(labels, "labels"))
    if mask is None:
        codings = [fields[name].coded for name in IDS]
        check_no_self_trials(table, matrix, codings, by_ids=has_own_ids and labels is None)
    if not (isinstance(mask, str) and mask == "all"):
        check_filled(table, matrix, [along(numbered(shape[at]), shape, at).coded for at in (0, 1)])
    return table


def _ids_of(values: Any) -> Ids:
    """A pandas object's index and columns."""
    return dict(enumerate(list(map(to_text, axis)) for axis in getattr(values, "axes", ())))


def _check_same_order(scores: Ids, others: dict[str, Ids]) -> None:
    for axis, side in enumerate(("rows", "columns")):
        named = {
            name: own[axis] for name, own in ({"scores": scores} | others).items() if own.get(axis)
        }
        for (first, ids), (second, other) in pairwise(named.items()):
            is_counter = numbered(len(ids)) in (ids, other)  # default ids clash only if shuffled
            if ids != other and (not is_counter or set(ids) == set(other)):
                raise InputError(
                    f"the {first} and the {second} have other ids, or another order, "
                    f"along the {side}. Cells are paired by position, so align them with .loc. "
                    "If they are in the same order already, pass NumPy arrays."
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


def named_mask(
    name: str, shape: tuple[int, int], ids: Sequence[Sequence[str]] | None
) -> Column | None:
    """The cells that count when one set is scored against itself. `ids` are those of each side."""
    if name not in get_args(MaskName):
        raise InputError(f"--mask must be upper, off-diagonal or all, not {name!r}.")
    if name == "all":
        return None
    if name == "off-diagonal" and ids and not set(ids[0]).isdisjoint(ids[1]):
        sides = [along(ids[axis], shape, axis).coded for axis in (0, 1)]
        return Computed(np.not_equal, tuple(in_one_coding(sides)[0]))
    if shape[0] != shape[1]:
        raise InputError(
            f"--mask {name} is for one set against itself, and the matrix has shape {shape}. "
            "Leave it out."
        )
    if ids:
        check_one_set(name, "ids", *ids)
    return Cells(OffDiagonal(shape[0], both_sides=name == "off-diagonal"))


def check_one_set(mask: str, what: str, rows: Sequence[str], across: Sequence[str]) -> None:
    if rows != across:
        raise InputError(
            f"--mask {mask} is for one set against itself, and the rows have other {what}, "
            "or another order, than the columns. Put both in the same order, or leave out --mask."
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
    """Refuse missing speakers: a trial between two of them would be labelled a target."""
    check_named(speakers)
    if unknown := [name for name in speakers if is_missing(name)]:
        raise InputError(
            f"some trials seem to have no speaker ({listed(unknown)}). "
            "Give those trials a speaker, or leave them out. "
            "If that really is a speaker's name, rename the speaker."
        )


def check_no_self_trials(table: Table, matrix: Column, ids: list[Coded], *, by_ids: bool) -> None:
    """Refuse trials of a recording against itself, which are targets that no system can miss.

    They show in a symmetric or triangular matrix. `by_ids` says that an id on both sides shows them
    too, unless all the targets are such, in which case the ids are the people's.
    """
    if (
        _is_one_set(matrix)
        and find_marked(table, Computed(np.equal, (ids[0].codes, ids[1].codes)))[0]
    ):
        fault = "the matrix looks like one set against itself, and its diagonal counts as trials"
        first = "transpose it and " * (_empty_half(matrix) == "above")
        way = f"To leave out that and the mirrored half, {first}use {option('mask', 'upper')}"
    elif by_ids and (shared := sorted(set(ids[0].values) & set(ids[1].values))):
        count, _ = find_marked(table, Computed(np.equal, tuple(in_one_coding(ids)[0])))
        if not 0 < count < count_trials([table])[1]:
            return
        fault = f"both sides of the matrix have {counted(len(shared), 'id')}: {listed(shared, 3)}"
        way = f"To leave out each one's trial against itself, use {option('mask', 'off-diagonal')}"
    else:
        return
    raise InputError(f"{fault}. {way}. If the two sides are different recordings, use --mask all.")


def check_filled(table: Table, matrix: Column, ids: list[Coded]) -> None:
    """Refuse trials in the empty half of a triangular matrix. The codes are rows and columns."""
    if not (empty := _empty_half(matrix)):
        return
    is_empty = Computed(np.less if empty == "above" else np.greater, (ids[0].codes, ids[1].codes))
    if count := find_marked(table, is_empty)[0]:
        way = "Transpose it" if empty == "above" else f"Use {option('mask', 'upper')}"
        raise InputError(
            f"the matrix has no scores {empty} its diagonal, and {counted(count, 'trial')} would "
            f"be taken from there. {way}, or fill both halves."
        )


def _is_one_set(matrix: Column) -> bool:
    above, below = _halves(matrix)
    if _empty_half(matrix) or not len(above):
        return bool(len(above))
    with np.errstate(all="ignore"):
        spread = np.nan_to_num(above).std()
        return bool(spread > 0 and np.allclose(above, below, atol=1e-4 * spread))


def _empty_half(matrix: Column) -> str:
    """The side of the diagonal, "above" or "below", that has one value where the other has many."""
    above, below = _halves(matrix)
    fewer, more = sorted(len(np.unique(half)) for half in (above, below))
    if matrix.shape[0] <= 3 or fewer != 1 or more < min(len(above), 10):
        return ""
    return "above" if len(np.unique(above)) == 1 else "below"


def _halves(matrix: Column) -> tuple[Array, Array]:
    """Some cells above the diagonal of a square matrix, and their mirror images."""
    size = min(_CORNER, *matrix.shape)
    if matrix.shape[0] != width(matrix) or size < 3:
        return np.empty(0), np.empty(0)
    corner = as_floats(matrix.read(0, size)[:, :size])
    cells = np.triu_indices(size, 1)
    return corner[cells], corner.T[cells]


def _as_mask(values: Array) -> Mask:
    if values.dtype != bool and not np.isin(values, (0, 1)).all():
        raise InputError("a mask must hold only True and False, or 1 and 0.")
    return values.astype(bool, copy=False)
