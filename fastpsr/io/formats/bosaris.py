"""HDF5 matrices of (models, segments) with their ids: BOSARIS's layout, and those like it."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from fastpsr._types import Array, Mask
from fastpsr.engine.columns import Column, Computed, as_floats
from fastpsr.engine.executor import Executor
from fastpsr.engine.files import File
from fastpsr.engine.reductions import sum_of
from fastpsr.engine.tables import Origin, Rows, Table
from fastpsr.errors import InputError, listed
from fastpsr.io import arrow
from fastpsr.io.formats import hdf5
from fastpsr.io.formats.arrays import linked_by
from fastpsr.io.formats.base import Cursor, Request, Trials
from fastpsr.io.formats.matrices import Matrices, MatrixSheet, Side, rows_of_llrs
from fastpsr.io.marks import RECORD, to_record, with_record
from fastpsr.io.options import names_in
from fastpsr.io.roles import Assignment
from fastpsr.io.sheets import Entry, Sheet, encode
from fastpsr.support.pipes import PathLike


class MatrixDialect(NamedTuple):
    name: str
    row_ids: str
    column_ids: str


BOSARIS = MatrixDialect("BOSARIS", "ID/row_ids", "ID/column_ids")  # and hyperion
DIALECTS = (
    BOSARIS,
    MatrixDialect("SIDEKIT", "modelset", "segset"),
    MatrixDialect("DCA-PLDA", "enroll_ids", "test_ids"),
    MatrixDialect("DCA-PLDA", "train_ids", "test_ids"),
)
_MATRICES = ("scores", "score_mask", "trial_mask", "mask", "target_mask", "nontarget_mask")
_LABELS = ["spoof", "nontarget", "", "target"]  # for -2 to 1


def is_matrix(request: Request) -> bool:
    """Unless the user has chosen one of its arrays."""
    if request.array or names_in(request.options.get("score")) or not request.is_hdf5:
        return False
    entries = request.catalogue.entries
    has_matrix = any(len(entries[name].shape) == 2 for name in _MATRICES if name in entries)
    return has_matrix and bool(_dialects(entries))


def open_matrix(request: Request) -> list[Sheet]:
    entries = request.catalogue.entries
    sheet = BosarisSheet(request.file, _dialects(entries)[0], entries)
    return with_record([sheet], request.hdf5_record)


def _dialects(entries: Mapping[str, Entry]) -> list[MatrixDialect]:
    return [each for each in DIALECTS if each.row_ids in entries and each.column_ids in entries]


class BosarisSheet(MatrixSheet):
    """Scores, a key, an Ndx, or scores with their key."""

    file: File

    def __init__(self, file: File, dialect: MatrixDialect, entries: Mapping[str, Entry]) -> None:
        self.linked = linked_by(entries)
        self.dialect = dialect
        ids = [_ids(entries[name]) for name in (dialect.row_ids, dialect.column_ids)]
        shape = len(ids[0]), len(ids[1])
        found = {name: entries[name].open(False) for name in _MATRICES if name in entries}
        for name, matrix in found.items():
            if matrix.shape != shape or entries[name].kind not in "fiub":
                raise InputError(
                    f"{file.name}: {name} must be numbers of shape (models, segments), which by "
                    f"the ids is {shape}, but it has shape {matrix.shape}. Is it transposed?"
                )
        if not all(shape):
            raise InputError(f"{file.name} holds no trials.")
        super().__init__(file, file.name, f"{dialect.name} matrix", _matrices(file, ids, found))


def _matrices(file: File, ids: list[list[str]], found: Mapping[str, Column]) -> Matrices:
    """The scores, labels and trials that a file's masks give.

    A signed mask is a key, with the values of `_LABELS`. One of ones and zeros only marks trials.
    A mask that marks every cell is read here once, and in no later pass.
    """
    shape = len(ids[0]), len(ids[1])

    def computed(function: Callable[..., Array], *inputs: Column) -> Column:
        return Computed(function, inputs, shape[1])

    key = found.get("trial_mask") or found.get("mask")
    is_signed = False
    if not key and {"target_mask", "nontarget_mask"} <= set(found):
        key = computed(_signed, found["target_mask"], found["nontarget_mask"])
        is_signed = True
    scores = found.get("scores")
    trials = scored = None
    if key:
        has_zeros, has_negatives, has_others = _mask_facts(key)
        if has_others:
            raise InputError(
                f"{file.name}: its masks mark a cell as both classes, or with a value other than "
                "1, 0, -1 and -2. Write the key again."
            )
        is_signed |= has_negatives
        trials = computed(_is_set, key) if has_zeros else None
    if score_mask := found.get("score_mask"):
        has_zeros, _, _ = _mask_facts(score_mask)
        scored = computed(_is_set, score_mask) if has_zeros else None
    if key and is_signed:
        if scores and scored:  # a trial of the key that has no score must not vanish
            scores = computed(_or_nan, scores, scored)
        return Matrices(shape, ids, scores, computed(_label_codes, key), _LABELS, trials)
    if trials and scored:
        trials = computed(np.logical_and, trials, scored)
    return Matrices(shape, ids, scores, trials=trials or scored)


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


def _ids(entry: Entry) -> list[str]:
    values = entry.open(False).read(0, entry.shape[0]).ravel() if entry.shape else np.empty(0)
    return [text.strip() for text in arrow.as_text(values).to_pylist()]


def _axes(base: Assignment) -> list[list[str]]:
    """The ids along each side of the matrix to write."""
    if isinstance(base.sheet, MatrixSheet):
        return base.sheet.ids
    found: list[set[str]] = [set(), set()]
    for parts in base.sheet.scan(lambda b: [encode(b.column(name)) for name in base.roles.ids]):
        for seen, (distinct, _) in zip(found, parts, strict=True):
            seen.update(distinct)
    return [sorted(seen) for seen in found]


def write_matrix(trials: Trials, path: PathLike) -> None:
    """A score matrix: in the input's own dialect if it is one, and otherwise in BOSARIS's."""
    base = trials.bases[0]
    if len(trials.bases) > 1:
        raise InputError("a matrix is written from one input file. Choose another --format.")
    if len(base.roles.ids) != 2:
        raise InputError(
            f"a matrix needs two ids for each trial, and {base.sheet.name} has "
            f"{len(base.roles.ids)}. Name them with --ids, or choose another --format."
        )
    sheet = base.sheet
    rows, columns = _axes(base)
    dialect = sheet.dialect if isinstance(sheet, BosarisSheet) else BOSARIS
    shape = len(rows), len(columns)
    with hdf5.creating(path, trials.provenance.paths, 9 * shape[0] * shape[1]) as writer:
        for name, ids in ((dialect.row_ids, rows), (dialect.column_ids, columns)):
            writer.file[name] = np.array([text.encode() for text in ids])
        # DCA-PLDA's readers know of no mask, so there a cell without a score must not be a number.
        fill = np.nan if dialect.name == "DCA-PLDA" else 0.0
        if isinstance(sheet, MatrixSheet) and sheet.has_every_cell:
            table = trials.tables[0]
            for name, side, kind in (("scores", 0, np.float64), ("score_mask", 1, np.int8)):
                parts = rows_of_llrs(table, sheet, fill)
                writer.write(name, (np.asarray(part[side], kind) for part in parts), shape[0])
        else:
            _scatter(trials, writer, (rows, columns), fill)
        if isinstance(sheet, BosarisSheet):
            writer.copy_the_rest(sheet.file)
        writer.file.attrs[RECORD] = to_record({"score": [trials.meaning]})


def _scatter(
    trials: Trials, writer: hdf5.Writer, ids: tuple[list[str], list[str]], fill: float
) -> None:
    """Put each trial of a list in its cell. The mask, as it fills, shows any repeat."""
    base, cursor = trials.bases[0], Cursor(trials.tables[0])
    shape = len(ids[0]), len(ids[1])
    rows, columns = map(Side, ids)
    scores = writer.matrix("scores", shape, np.float64(fill))
    mask = writer.matrix("score_mask", shape, np.int8(0))
    for enrol, test in base.sheet.texts(list(base.roles.ids)):
        llrs, keep = cursor.take(len(enrol))
        (models, model), (segments, segment) = encode(enrol), encode(test)
        cells = rows.positions(models)[model] * shape[1] + columns.positions(segments)[segment]
        if keep is not None:
            cells, llrs = cells[keep], llrs[keep]
        order = np.argsort(cells)
        cells, llrs = cells[order], llrs[order]
        twice = mask.swap(cells, np.ones(len(cells), np.int8)).astype(bool)
        twice[1:] |= cells[1:] == cells[:-1]
        if twice.any():
            i, j = divmod(int(cells[twice.argmax()]), shape[1])
            raise InputError(
                f"{base.sheet.name} has the trial {listed([ids[0][i], ids[1][j]])} twice, "
                "and a matrix has one cell for it. Remove one, or choose another --format."
            )
        scores.swap(cells, llrs)
