"""HDF5 matrices of (models, segments), as sheets with a row for each cell that is a trial."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from fastpsr._types import Array
from fastpsr.engine.columns import as_floats, pieces, ranges
from fastpsr.engine.files import File
from fastpsr.errors import InputError
from fastpsr.io import arrow
from fastpsr.io.formats.arrays import Entry
from fastpsr.io.sheets import Batch, Roles, Sheet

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


def matrix_dialect(entries: Mapping[str, Entry]) -> MatrixDialect | None:
    """The dialect whose ids the file has, if it also has a matrix."""
    if not any(len(entries[name].shape) == 2 for name in _MATRICES if name in entries):
        return None
    return next((d for d in DIALECTS if d.row_ids in entries and d.column_ids in entries), None)


class MatrixSheet(Sheet):
    """Scores, a key, an Ndx, or scores with their key. It is read some rows at a time."""

    def __init__(self, file: File, dialect: MatrixDialect, entries: Mapping[str, Entry]) -> None:
        self.file, self.name, self.dialect = file, file.name, dialect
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
        scores, label = ("score",) * ("scores" in entries), ("label",) * (paired or signed)
        self.is_ndx = not scores and not label
        self.roles = Roles(scores, label, ("enrol", "test"))
        super().__init__(file.name, f"{dialect.name} matrix", ["enrol", "test", *scores, *label])

    def scan(self, work: Callable[[Batch], T]) -> Iterator[T]:
        edges = ranges(next(iter(self._matrices.values())))
        return self.executor.map(lambda rows: work(self._batch(*rows)), edges)

    def locate(self, row: int) -> str:
        return self.rows([row], [])[0][0]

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
    return arrow.from_texts(
        text.strip() for text in arrow.as_text(arrow.from_numpy(values)).to_pylist()
    )
