"""LLRs as an HDF5 score matrix."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastpsr._types import Array
from fastpsr.errors import InputError, listed
from fastpsr.io import arrow
from fastpsr.io.formats.base import Cursor
from fastpsr.io.formats.matrices import BOSARIS, MatrixSheet
from fastpsr.io.loading import Trials
from fastpsr.io.roles import Reading
from fastpsr.support.atomic import PathLike


class _Axis(NamedTuple):
    """The ids along one side of a matrix."""

    ids: list[str]
    place: dict[str, int]

    def positions(self, texts: pa.Array) -> Array:
        encoded = pc.dictionary_encode(arrow.as_text(texts))
        known = np.array(
            [self.place.get(text, -1) for text in encoded.dictionary.to_pylist()], np.int64
        )
        return known[arrow.to_numpy(encoded.indices)]


def _axes(base: Reading) -> list[_Axis]:
    if isinstance(base.sheet, MatrixSheet):
        lists = [ids.to_pylist() for ids in base.sheet.ids]
    else:
        found: list[set[str]] = [set(), set()]
        for parts in base.sheet.scan(
            lambda b: [pc.unique(arrow.as_text(b.column(n))) for n in base.roles.ids]
        ):
            for seen, part in zip(found, parts, strict=True):
                seen.update(part.to_pylist())
        lists = [sorted(seen) for seen in found]
    return [_Axis(ids, {text: i for i, text in enumerate(ids)}) for ids in lists]


def write_matrix(trials: Trials, path: PathLike) -> None:
    """A score matrix: in the input's own dialect if it is one, and otherwise in BOSARIS's."""
    from fastpsr.io.formats import hdf5

    base, cursor = trials.bases[0], Cursor(trials.tables[0])
    if len(trials.bases) > 1:
        raise InputError("a matrix is written from one input file. Choose another --format.")
    if len(base.roles.ids) != 2:
        raise InputError(
            f"a matrix needs two ids for each trial, and {base.sheet.name} has "
            f"{len(base.roles.ids)}. Name them with --ids, or choose another --format."
        )
    sheet, (rows, columns) = base.sheet, _axes(base)
    dialect = sheet.dialect if isinstance(sheet, MatrixSheet) else BOSARIS
    shape = len(rows.ids), len(columns.ids)
    with hdf5.creating(path, trials.provenance.paths, 9 * shape[0] * shape[1]) as writer:
        for name, axis in ((dialect.row_ids, rows), (dialect.column_ids, columns)):
            writer.file[name] = np.array([text.encode() for text in axis.ids])
        # DCA-PLDA's readers know of no mask, so there a cell without a score must not be a number.
        scores = writer.matrix(
            "scores", shape, np.float64(np.nan if dialect.name == "DCA-PLDA" else 0)
        )
        mask = writer.matrix("score_mask", shape, np.int8(0))
        for enrol, test in sheet.scan(lambda batch: [batch.column(n) for n in base.roles.ids]):
            llrs, keep = cursor.take(len(enrol))
            cells = rows.positions(enrol) * shape[1] + columns.positions(test)
            cells, llrs = (cells, llrs) if keep is None else (cells[keep], llrs[keep])
            order = np.argsort(cells)
            cells, llrs = cells[order], llrs[order]
            twice = mask.swap(cells, np.ones(len(cells), np.int8)).astype(bool)
            twice[1:] |= cells[1:] == cells[:-1]
            if twice.any():
                i, j = divmod(int(cells[twice.argmax()]), shape[1])
                raise InputError(
                    f"{sheet.name} has the trial {listed([rows.ids[i], columns.ids[j]])} twice, "
                    "and a matrix has one cell for it. Remove one, or choose another --format."
                )
            scores.swap(cells, llrs)
        if isinstance(sheet, MatrixSheet):
            writer.copy_the_rest(sheet.file)
