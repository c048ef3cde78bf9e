"""Matrices of (models, segments): in BOSARIS's layout, or any array or table said to be one.

An array or a table could also have a trial in each row, so neither is ever taken for a matrix
unless the user says so. The trials have a row for each cell, and `present` marks those that count.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastpsr._types import Array, Mask
from fastpsr.engine import arrow
from fastpsr.engine.arrays import check_array
from fastpsr.engine.codes import Coded
from fastpsr.engine.columns import Column, Computed, Constant, as_floats, ranges
from fastpsr.engine.executor import Executor
from fastpsr.engine.fields import FEW_VALUES, Coder, Field
from fastpsr.engine.matrices import Cells
from fastpsr.engine.reductions import sum_of
from fastpsr.engine.spool import Spool
from fastpsr.engine.tables import Origin, Rows, Table
from fastpsr.errors import InputError, listed
from fastpsr.formats.bosaris import Dialect, arrays_in, dialect_of
from fastpsr.loading.attaching import with_ids_of, with_listed_ids
from fastpsr.loading.side_tables import SideTable
from fastpsr.loading.trial_files import Axes, TrialFile, id_fields
from fastpsr.sheets import numerals
from fastpsr.sheets.arrays import ArraySheet
from fastpsr.sheets.hints import Hints
from fastpsr.sheets.sheet import Batch, Roles, Sheet
from fastpsr.sheets.text.sheet import TextSheet
from fastpsr.trials.matrices import IDS, numbered
from fastpsr.trials.meaning import Meaning
from fastpsr.trials.sides import Side, first_repeat

_CORNER = 32  # the rows and columns in which ids are looked for
_LABELS = ["spoof", "nontarget", "", "target"]  # what -2, -1, 0 and 1 mean in a signed mask


class Matrices(NamedTuple):
    """The matrices that one file holds, which all have the same shape."""

    form: str
    shape: tuple[int, ...]
    ids: Sequence[list[str]] = ()  # of the rows and of the columns, if the file has any
    scores: Column | None = None
    labels: Column | None = None  # or, with `words`, their positions in that
    words: Sequence[str] = ()
    trials: Column | None = None  # which cells are trials; None if all are


def read_matrix(
    sheet: Sheet, hints: Hints, ids: Sequence[Any], speakers: Sequence[SideTable], *, is_key: bool
) -> TrialFile:
    """Scores with no ids take those of the lists of `ids`, or else of --row-speakers."""
    if not isinstance(sheet, ArraySheet):
        held = _of_table(sheet, is_key=is_key, header=hints.header)
    elif dialect := dialect_of(sheet):
        held = _of_dialect(sheet, dialect)
    else:
        held = _of_array(sheet, is_key=is_key)
    if is_key:
        held = held._replace(scores=None)
    elif not held.scores:
        raise InputError(f"found no scores in {sheet.name}. If it is a key, give it with --key.")

    names = [f"the {axis} of {sheet.name}" for axis in ("rows", "columns")]
    sides = [*map(Side, names, held.ids)] or [*map(Side.of_rows, names, held.shape)]
    if ids and not is_key:
        sides = [with_listed_ids(sides[at], ids[at], hints) for at in (0, -1)]
    elif speakers and not is_key:
        sides = [with_ids_of(sides[at], speakers[at]) for at in (0, -1)]
    axes = Axes.whole(sides)
    labels: Field | Column | None = held.labels and Cells(held.labels)
    if held.labels and held.words:
        labels = Field.of_codes(Coded(Cells(held.labels), held.words))
    roles = Roles(("score",) if held.scores else (), ("label",) if labels else (), IDS)
    found = [
        f"{role} = {listed(own)}"
        for role, own in zip(("score", "label", "ids"), roles, strict=True)
        if own
    ]
    file = TrialFile(
        sheet.name,
        f"{sheet.name} ({held.form}): {', '.join(found)}",
        axes.pairs.size,
        lambda cell: f"cell {divmod(int(cell), held.shape[1])} of {sheet.name}",
        scores=held.scores and Cells(held.scores),
        meanings=sheet.recorded.get("score", (Meaning(header="score"),)) if held.scores else (),
        labels=labels,
        present=held.trials and Cells(held.trials),
        ids=id_fields(sides, axes.codes),
        sides=tuple(sides),
        pairs=axes.pairs,
        paths=sides[0].paths + sides[1].paths,
        layout="matrix",
        sheet=sheet,
        roles=roles,
        titles={name: name for name in (*IDS, *roles.scores, *roles.label)},
    )
    if any(first_repeat(side.ids) for side in sides):  # so it is joined as a list, which names them
        fields = {name: Field(partial(_distinct, each.coded)) for name, each in file.ids.items()}
        return replace(file, ids=fields, sides=())
    return file


def _distinct(coded: Coded, most: int) -> Coded:
    return coded.recoded(coded.values)


def _of_array(sheet: ArraySheet, *, is_key: bool) -> Matrices:
    shapes = {name: sheet.matrices[name].shape for name in sheet.names}
    found = [name for name, shape in shapes.items() if len(shape) == 2 and all(shape)]
    if len(found) != 1:
        raise InputError(
            f"--matrix needs one array of shape (models, segments), and {sheet.name} has "
            f"{listed(f'{name} {shape}' for name, shape in shapes.items())}. Name it as FILE:NAME."
        )
    entry = sheet.matrices[found[0]]
    check_array(sheet.name, entry.shape, None if is_key else entry.kind)
    held, column = Matrices(f"{sheet.form} matrix", entry.shape), entry.open(not is_key)
    return held._replace(labels=column) if is_key else held._replace(scores=column)


def _of_table(sheet: Sheet, *, is_key: bool, header: bool | None) -> Matrices:
    """A table with a header has ids along both edges. In a key, an empty cell is no trial."""
    is_text = isinstance(sheet, TextSheet)
    has_words = not numerals.are_numbers(arrow.from_texts(sheet.sample(sheet.names[0])))
    has_edge = sheet.named and (is_text or (has_words and not is_key))
    edge = (*sheet.index, *(sheet.names[:1] if has_edge else ()), "")[0]
    names = [name for name in sheet.names if name != edge]
    comma = not is_key and sheet.decimal_comma(*names)
    row_ids, scores, coder, rows = list[str](), Spool(), Coder(sheet.name, FEW_VALUES), 0

    def work(batch: Batch) -> tuple[int, list[str], Array | tuple[list[str], Array]]:
        ids = arrow.as_text(batch.column(edge)).to_pylist() if edge else []
        if is_key:
            return batch.rows, ids, arrow.encode(batch.cells(names))
        return batch.rows, ids, batch.block(names, comma)

    for count, ids, cells in sheet.scan(work) if names else ():
        rows += count
        row_ids += ids
        if isinstance(cells, tuple):
            coder.add(*cells)
        elif count:
            scores.append(cells)
    if not rows:
        raise InputError(f"{sheet.name} holds no trials.")
    across = [text for name, text in zip(sheet.names, sheet.header, strict=True) if name != edge]
    has_ids = edge or (sheet.named and across != numbered(len(across)))
    edges = [row_ids or numbered(rows), across] if has_ids else []
    held = Matrices(
        "text matrix" if sheet.format == "text" else sheet.form, (rows, len(names)), edges
    )
    if is_key:
        return _with_words(held, coder.finish())
    if not edge and header is None and not sheet.named:
        _check_no_ids(sheet.name, scores.read(0, min(rows, _CORNER))[:, :_CORNER])
    return held._replace(scores=scores)


def _with_words(held: Matrices, coded: Coded) -> Matrices:
    """Add a key's labels, from the coded words of its cells, row after row."""
    across, labels = held.shape[1], Spool()
    for top, bottom in ranges(Constant(False, held.shape)):
        labels.append(coded.codes.read(top * across, bottom * across).reshape(-1, across))
    trials = None
    if "" in coded.values:
        trials = Computed(partial(np.not_equal, coded.values.index("")), (labels,), across)
    return held._replace(labels=labels, words=coded.values, trials=trials)


def _check_no_ids(name: str, corner: Array) -> None:
    """Whole numbers along one edge of real ones are ids, as pandas saves them by default."""
    is_whole = corner == np.rint(corner)
    rest_are_real = 2 * is_whole[1:, 1:].sum() < is_whole[1:, 1:].size
    for edge, what in ((corner[0], "line"), (corner[:, 0], "column")):
        counts_up = np.array_equal(edge, np.arange(len(edge)))
        stands_out = rest_are_real and np.array_equal(edge, np.rint(edge)) and len(set(edge)) > 2
        if len(edge) >= 4 and (counts_up or stands_out):
            raise InputError(
                f"the first {what} of {name} looks like ids. Save the matrix with ids along both "
                "its top and its left edge, or along neither. --header says that it has both, and "
                "--no-header that it has neither."
            )


def _of_dialect(sheet: ArraySheet, dialect: Dialect) -> Matrices:
    """Scores, a key, an Ndx, or scores with their key."""
    ids = [
        [text.strip() for text in arrow.as_text(values.ravel()).to_pylist()]
        for values in sheet.load([dialect.row_ids, dialect.column_ids])
    ]
    shape = len(ids[0]), len(ids[1])
    found = {}
    for role, name in arrays_in(sheet).items():
        entry = sheet.matrices[name]
        if entry.shape != shape or entry.kind not in "fiub":
            raise InputError(
                f"{sheet.name}: {name} must be numbers of shape (models, segments), which by the "
                f"ids is {shape}, but it has shape {entry.shape}. Is it transposed?"
            )
        found[role] = entry.open(False)
    if not all(shape):
        raise InputError(f"{sheet.name} holds no trials.")
    toolkit = "BOSARIS" if sheet.format == "matlab" else dialect.name
    return _with_masks(sheet.name, Matrices(f"{toolkit} matrix", shape, ids), found)


def _with_masks(name: str, held: Matrices, found: Mapping[str, Column]) -> Matrices:
    """A signed mask is a key, with the values of `_LABELS`. One of ones and zeros marks trials.

    A mask that marks every cell is read here once, and in no later pass.
    """

    def computed(function: Callable[..., Array], *inputs: Column) -> Column:
        return Computed(function, inputs, held.shape[1])

    key, scores = found.get("key"), found.get("scores")
    is_signed = not key and {"tar", "non"} <= set(found)
    if is_signed:
        key = computed(_signed, found["tar"], found["non"])
    trials = scored = None
    if key:
        has_zeros, has_negatives, has_others = _mask_facts(key)
        if has_others:
            raise InputError(
                f"{name}: its masks mark a cell as both classes, or with a value other than "
                "1, 0, -1 and -2. Write the key again."
            )
        is_signed |= has_negatives
        trials = computed(_is_set, key) if has_zeros else None
    if (score_mask := found.get("scored")) and _mask_facts(score_mask)[0]:
        scored = computed(_is_set, score_mask)

    if key and is_signed:
        if scores and scored:  # a trial of the key that has no score must not vanish
            scores = computed(_or_nan, scores, scored)
        labels = computed(_label_codes, key)
        return held._replace(scores=scores, labels=labels, words=_LABELS, trials=trials)
    if trials and scored:
        trials = computed(np.logical_and, trials, scored)
    return held._replace(scores=scores, trials=trials or scored)


def _mask_facts(mask: Column) -> list[bool]:
    """Whether any cell is 0, any is negative, and any is other than 1, 0, -1 and -2."""

    def look(rows: Rows) -> Array:
        cells = rows.read(mask)
        low, high = cells.min(), cells.max()
        has_fractions = cells.dtype.kind == "f" and not np.array_equal(cells, np.rint(cells))
        has_zeros = low <= 0 and np.count_nonzero(cells) < cells.size
        return np.array([has_zeros, low < 0, has_fractions or not -2 <= low <= high <= 1])

    table = Table(Origin("a mask"), mask, False)
    return list(Executor().reduce_rows([table], sum_of(look)).tolist())


def _signed(is_target: Array, is_non_target: Array) -> Array:
    """1 for a target and -1 for a non-target. A cell that is both gets 2, which is refused."""
    tar, non = is_target != 0, is_non_target != 0
    return np.asarray(tar.view(np.int8) - non.view(np.int8) + 2 * (tar & non).view(np.int8))


def _is_set(cells: Array) -> Mask:
    return np.asarray(cells != 0)


def _or_nan(scores: Array, scored: Mask) -> Array:
    return np.where(scored, as_floats(scores), np.nan)


def _label_codes(key: Array) -> Array:
    return np.asarray(key.astype(np.int8, copy=False) + np.int8(2)).view(np.uint8)
