"""HDF5 matrices of (models, segments), read with a row for each cell that is a trial."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from fastpsr._types import Array
from fastpsr.engine.columns import as_floats, pieces, ranges
from fastpsr.engine.files import File
from fastpsr.errors import InputError, listed
from fastpsr.io import arrow
from fastpsr.io.formats import hdf5
from fastpsr.io.formats.arrays import linked_by
from fastpsr.io.formats.base import Cursor, Request, Trials
from fastpsr.io.options import names_in
from fastpsr.io.roles import Assignment
from fastpsr.io.sheets import Batch, Entry, Roles, Sheet, encode
from fastpsr.support.atomic import PathLike

T = TypeVar("T")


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
_LABELS = ("spoof", "nontarget", "", "target")  # for -2 to 1


def is_matrix(request: Request) -> bool:
    """Unless the user has chosen one of its arrays."""
    if request.array or names_in(request.options.get("score")) or not request.is_hdf5:
        return False
    entries = request.catalogue.entries
    has_matrix = any(len(entries[name].shape) == 2 for name in _MATRICES if name in entries)
    return has_matrix and bool(_dialects(entries))


def open_matrix(request: Request) -> list[Sheet]:
    entries = request.catalogue.entries
    return [MatrixSheet(request.file, _dialects(entries)[0], entries)]


def _dialects(entries: Mapping[str, Entry]) -> list[MatrixDialect]:
    return [each for each in DIALECTS if each.row_ids in entries and each.column_ids in entries]


class MatrixSheet(Sheet):
    """Scores, a key, an Ndx, or scores with their key. It is read some rows at a time."""

    file: File

    def __init__(self, file: File, dialect: MatrixDialect, entries: Mapping[str, Entry]) -> None:
        self.file = file
        self.linked = linked_by(entries)
        self.dialect = dialect
        self.ids = [_ids(entries[name]) for name in (dialect.row_ids, dialect.column_ids)]
        self._matrices = {name: entries[name].open(False) for name in _MATRICES if name in entries}
        shape = tuple(map(len, self.ids))
        for name, matrix in self._matrices.items():
            if matrix.shape != shape or entries[name].kind not in "fiub":
                raise InputError(
                    f"{file.name}: {name} must be numbers of shape (models, segments), which by "
                    f"the ids is {shape}, but it has shape {matrix.shape}. Is it transposed?"
                )
        self._key = next((self._matrices[n] for n in ("trial_mask", "mask") if n in entries), None)
        paired = {"target_mask", "nontarget_mask"} <= set(entries)
        signed = self._key is not None and any((part < 0).any() for _, part in pieces(self._key))
        scores = ("score",) if "scores" in entries else ()
        label = ("label",) if paired or signed else ()
        self.is_ndx = not scores and not label
        self.roles = Roles(scores, label, ("enrol", "test"))
        super().__init__(file.name, f"{dialect.name} matrix", ["enrol", "test", *scores, *label])

    def scan(self, work: Callable[[Batch], T]) -> Iterator[T]:
        edges = ranges(next(iter(self._matrices.values())))
        return self.executor.map(lambda rows: work(self._batch(*rows)), edges)

    def _batch(self, start: int, stop: int) -> Batch:
        def read(name: str) -> Array:
            return self._matrices[name].read(start, stop).ravel()

        width = len(self.ids[1])
        key = np.ones((stop - start) * width, np.int8)
        if self._key:
            key = self._key.read(start, stop).ravel()
        elif {"target_mask", "nontarget_mask"} <= set(self._matrices):
            tar, non = read("target_mask") != 0, read("nontarget_mask") != 0
            key = np.where(tar & non, 2, tar.astype(np.int8) - non)
        if not np.isin(key, (-2, -1, 0, 1)).all():
            raise InputError(
                f"{self.name}: its masks mark a cell as both classes, or with a value other than "
                "1, 0, -1 and -2. Write the key again."
            )
        scored = read("score_mask") != 0 if "score_mask" in self._matrices else True
        labelled = "label" in self.names
        # Where one file has both, a trial of the key without a score must not vanish.
        cells = np.flatnonzero(key != 0 if labelled else (key != 0) & scored)

        def column(name: str) -> pa.Array:
            if name == "score":
                return arrow.from_numpy(np.where(scored, as_floats(read("scores")), np.nan)[cells])
            if name == "label":
                codes = key[cells].astype(np.int8) + 2
                return arrow.from_texts(_LABELS).take(arrow.from_numpy(codes))
            positions = start + cells // width if name == "enrol" else cells % width
            return self.ids[name == "test"].take(arrow.from_numpy(positions))

        def locate(row: int) -> str:
            return f"cell ({start + cells[row] // width}, {cells[row] % width}) of {self.name}"

        return Batch(len(cells), column, locate)


def _ids(entry: Entry) -> pa.Array:
    values = entry.open(False).read(0, entry.shape[0]).ravel() if entry.shape else np.empty(0)
    return arrow.from_texts(text.strip() for text in arrow.as_text(values).to_pylist())


def _axes(base: Assignment) -> list[list[str]]:
    """The ids along each side of the matrix to write."""
    if isinstance(base.sheet, MatrixSheet):
        return [ids.to_pylist() for ids in base.sheet.ids]
    found: list[set[str]] = [set(), set()]
    for parts in base.sheet.scan(lambda b: [encode(b.column(name)) for name in base.roles.ids]):
        for seen, (distinct, _) in zip(found, parts, strict=True):
            seen.update(distinct)
    return [sorted(seen) for seen in found]


def _positions(ids: pa.Array, places: dict[str, int]) -> Array:
    distinct, which = encode(ids)
    return np.array([places.get(text, -1) for text in distinct], np.int64).take(which)


def write_matrix(trials: Trials, path: PathLike) -> None:
    """A score matrix: in the input's own dialect if it is one, and otherwise in BOSARIS's."""
    base = trials.bases[0]
    cursor = Cursor(trials.tables[0])
    if len(trials.bases) > 1:
        raise InputError("a matrix is written from one input file. Choose another --format.")
    if len(base.roles.ids) != 2:
        raise InputError(
            f"a matrix needs two ids for each trial, and {base.sheet.name} has "
            f"{len(base.roles.ids)}. Name them with --ids, or choose another --format."
        )
    sheet = base.sheet
    rows, columns = _axes(base)
    row_of, column_of = ({text: i for i, text in enumerate(ids)} for ids in (rows, columns))
    dialect = sheet.dialect if isinstance(sheet, MatrixSheet) else BOSARIS
    shape = len(rows), len(columns)
    with hdf5.creating(path, trials.provenance.paths, 9 * shape[0] * shape[1]) as writer:
        for name, ids in ((dialect.row_ids, rows), (dialect.column_ids, columns)):
            writer.file[name] = np.array([text.encode() for text in ids])
        # DCA-PLDA's readers know of no mask, so there a cell without a score must not be a number.
        scores = writer.matrix(
            "scores", shape, np.float64(np.nan if dialect.name == "DCA-PLDA" else 0)
        )
        mask = writer.matrix("score_mask", shape, np.int8(0))
        for enrol, test in sheet.texts(list(base.roles.ids)):
            llrs, keep = cursor.take(len(enrol))
            cells = _positions(enrol, row_of) * shape[1] + _positions(test, column_of)
            cells, llrs = (cells, llrs) if keep is None else (cells[keep], llrs[keep])
            order = np.argsort(cells)
            cells, llrs = cells[order], llrs[order]
            twice = mask.swap(cells, np.ones(len(cells), np.int8)).astype(bool)
            twice[1:] |= cells[1:] == cells[:-1]
            if twice.any():
                i, j = divmod(int(cells[twice.argmax()]), shape[1])
                raise InputError(
                    f"{sheet.name} has the trial {listed([rows[i], columns[j]])} twice, "
                    "and a matrix has one cell for it. Remove one, or choose another --format."
                )
            scores.swap(cells, llrs)
        if isinstance(sheet, MatrixSheet):
            writer.copy_the_rest(sheet.file)
