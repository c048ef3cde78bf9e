"""LLRs as a matrix: in BOSARIS's layout, or as a bare array or text like the input."""

import csv
import io
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fastpsr._types import Floats, Ints, Mask
from fastpsr.engine.codes import Along
from fastpsr.engine.columns import Constant, ranges
from fastpsr.engine.executor import Executor
from fastpsr.engine.fields import MOST_IDS_HELD
from fastpsr.engine.pairs import Pairs, Unfolded
from fastpsr.engine.tables import Table
from fastpsr.errors import InputError, listed
from fastpsr.formats.bosaris import BOSARIS, dialect_of
from fastpsr.loading.gather import Trials
from fastpsr.loading.trial_files import TrialFile
from fastpsr.sheets import numerals
from fastpsr.sheets.records import RECORD, to_record
from fastpsr.sheets.text.sheet import TextSheet
from fastpsr.support.pipes import PathLike
from fastpsr.writing import hdf5
from fastpsr.writing.arrays import write_npy
from fastpsr.writing.base import meaning_of, opened
from fastpsr.writing.titles import note_no_record


def write_bosaris(trials: Trials, path: PathLike) -> None:
    """A score matrix: in the input's own dialect if it is one, and otherwise in BOSARIS's."""
    base, table = _only_base(trials), trials.tables[0]
    if len(base.ids) != 2:
        raise InputError(
            f"a matrix needs two ids for each trial, and {base.name} has {len(base.ids)}. Name "
            "them with --ids, or choose another --format."
        )
    own = dialect_of(base.sheet) if base.sheet and base.sheet.format == "hdf5" else None
    dialect, ids = own or BOSARIS, _axes(base)
    shape = len(ids[0]), len(ids[1])
    with hdf5.creating(path, trials.provenance.paths, 9 * shape[0] * shape[1]) as writer:
        for name, side in zip((dialect.row_ids, dialect.column_ids), ids, strict=True):
            writer.file[name] = np.array([text.encode() for text in side])
        # DCA-PLDA's readers know of no mask, so there a cell without a score must not be a number.
        fill = np.nan if dialect.name == "DCA-PLDA" else 0.0
        if base.pairs:
            for name, at, kind in (("scores", 0, np.float64), ("score_mask", 1, np.int8)):
                parts = _rows(table, base.pairs, fill)
                writer.write(name, (np.asarray(part[at], kind) for part in parts), shape[0])
        else:
            _scatter(base, table, writer, ids, fill)
        if own and base.sheet and base.sheet.file:
            writer.copy_the_rest(base.sheet.file)
        writer.file.attrs[RECORD] = to_record({"score": [meaning_of(trials)]})


def _only_base(trials: Trials) -> TrialFile:
    if len(trials.bases) != 1:
        raise InputError("a matrix is written from one input file. Choose another --format.")
    return trials.bases[0]


def _axes(base: TrialFile) -> list[Sequence[str]]:
    """The ids along each side of the matrix to write. Those of a list are sorted."""
    codings = [each.coded_up_to(MOST_IDS_HELD) for each in base.ids.values()]
    if not base.pairs:
        return [values if base.layout == "matrix" else sorted(values) for _, values in codings]
    assert all(isinstance(codes, Along) for codes, _ in codings)
    return [[values[at] for at in codes.table.tolist()] for codes, values in codings]  # type: ignore[attr-defined]


def _rows(table: Table, pairs: Pairs, fill: float) -> Iterator[tuple[Floats, Mask]]:
    """The table as a matrix, some rows at a time, beside which cells are trials."""
    rows, across = pairs.matrix
    if pairs.is_upper:
        keep = Unfolded(table.keep or Constant(True, table.scores.shape), rows)
        table = replace(Table(table.origin, Unfolded(table.scores, rows), False), keep=keep)

    def read(edges: tuple[int, int]) -> tuple[Floats, Mask]:
        start, stop = (edge * across for edge in edges)
        llrs, keep = np.asarray(table.scores.read(start, stop), float), table.kept(start, stop)
        keep = np.ones(len(llrs), bool) if keep is None else keep
        return np.where(keep, llrs, fill).reshape(-1, across), keep.reshape(-1, across)

    return Executor("writing").map(read, ranges(Constant(False, pairs.matrix)))


def _scatter(
    base: TrialFile, table: Table, writer: hdf5.Writer, ids: list[Sequence[str]], fill: float
) -> None:
    """Put each trial of a list in its cell. The mask, as it fills, shows any repeat."""
    shape = len(ids[0]), len(ids[1])
    scores = writer.matrix("scores", shape, np.float64(fill))
    mask = writer.matrix("score_mask", shape, np.int8(0))
    enrol, test = (
        field.coded.lookup(_places(side, field.coded.values))
        for field, side in zip(base.ids.values(), ids, strict=True)
    )
    for edges in ranges(table.scores):
        cells = enrol.read(*edges) * shape[1] + test.read(*edges)
        llrs, keep = np.asarray(table.scores.read(*edges), float), table.kept(*edges)
        if keep is not None:
            cells, llrs = cells[keep], llrs[keep]
        order = np.argsort(cells)
        cells, llrs = cells[order], llrs[order]
        twice = mask.swap(cells, np.ones(len(cells), np.int8)).astype(bool)
        twice[1:] |= cells[1:] == cells[:-1]
        if twice.any():
            i, j = divmod(int(cells[twice.argmax()]), shape[1])
            raise InputError(
                f"{base.name} has the trial {listed([ids[0][i], ids[1][j]])} twice, and a matrix "
                "has one cell for it. Remove one, or choose another --format."
            )
        scores.swap(cells, llrs)


def _places(side: Sequence[str], values: Sequence[str]) -> Ints:
    place = {text: at for at, text in enumerate(side)}
    return np.array([place[value] for value in values], np.int64)


def write_bare_matrix(trials: Trials, path: PathLike) -> None:
    """Text if the input is, and otherwise an .npy array. A cell that is no trial is NaN."""
    base = _only_base(trials)
    if not base.pairs:
        raise InputError(
            f"{base.name} cannot be written as a bare matrix, as its trials are a list. Leave out "
            "--key, use --format bosaris, or end the output's name in .tsv or .h5."
        )
    if base.sides and base.pairs.matrix != tuple(map(len, base.sides)):
        raise InputError(
            f"only some vectors of {base.name} are scored, and an .npy matrix has no ids to "
            "say which. Use --format bosaris, or end the output's name in .tsv or .h5."
        )
    note_no_record(meaning_of(trials), path)
    sheet, shape = base.sheet, base.pairs.matrix
    parts = (llrs for llrs, _ in _rows(trials.tables[0], base.pairs, np.nan))
    with opened(trials, path) as stream:
        if not isinstance(sheet, TextSheet):
            write_npy(stream, shape, parts)
            return
        gap, ids = sheet.dialect.delimiter or " ", iter(_axes(base)[0])
        comma = sheet.writes_comma(*sheet.names[sheet.named :])
        if sheet.named:
            stream.write(_lines([sheet.header[sheet.dialect.lacks_corner :]], gap))
        for llrs in parts:
            texts = numerals.write(llrs.ravel(), comma).to_pylist()
            rows = [texts[at : at + shape[1]] for at in range(0, len(texts), shape[1])]
            stream.write(_lines([[next(ids), *row] for row in rows] if sheet.named else rows, gap))


def _lines(rows: list[list[str]], gap: str) -> bytes:
    text = io.StringIO()
    csv.writer(text, delimiter=gap, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()
