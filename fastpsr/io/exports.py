"""LLRs in the layouts that users' other tools read."""

import gzip
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastpsr._types import Array, Floats, Mask
from fastpsr.atomic import PathLike, replacing
from fastpsr.errors import InputError, listed
from fastpsr.executor import Executor
from fastpsr.io import arrow, numerals
from fastpsr.io.arrays import ArraySheet
from fastpsr.io.loading import Trials
from fastpsr.io.matrices import BOSARIS, MatrixSheet
from fastpsr.io.roles import Reading
from fastpsr.io.sheets import Batch
from fastpsr.io.text import Cut, TextSheet
from fastpsr.io.tokens import LINE
from fastpsr.kernels import text as kernels
from fastpsr.sources.columns import pieces
from fastpsr.sources.tables import Table

# What a name's ending promises, and the forms of input whose own layout keeps that promise.
_ENDINGS = {
    **dict.fromkeys((".h5", ".hdf5", ".hdf"), ("store", ("HDF5", "matrix"))),
    **dict.fromkeys((".txt", ".tsv", ".csv", ".gz"), ("text", ("text", "SV"))),
    **dict.fromkeys((".parquet", ".pq"), ("parquet", ())),
    ".npy": ("npy", ("npy",)),
    ".npz": ("npz", ("npz",)),
}


def write(trials: Trials, path: PathLike, format: str | None, executor: Executor) -> str:
    """Write tables of LLRs, and return the name of the format."""
    sheet = trials.bases[0].sheet
    if format is None:
        format, own = _ENDINGS.get(Path(path).suffix.lower(), ("same", ()))
        format = "same" if sheet.form.endswith(own) else format
    if format == "same":
        sheets = [base.sheet for base in trials.bases]
        if sheet.form == "fastpsr store" and len(sheets) == 1:
            format = "store"
        elif sheet.form in ("Parquet", "data frame"):
            format = "parquet"
        elif isinstance(sheet, MatrixSheet):
            format = "bosaris"
        elif isinstance(sheet, TextSheet) and len(sheets) == 1:
            _rewrite_text(trials, sheet, path)
        elif len({getattr(each, "file", each) for each in sheets}) == 1:
            _rewrite_arrays(trials, path)
        else:
            raise InputError(
                "a file for each class has no one layout to write. Apply the model to each file "
                "in turn, or choose a --format."
            )
    if format == "store":
        from fastpsr.io.storing import write_store

        write_store(
            trials.tables,
            path,
            trials.inputs,
            executor,
            simulated=trials.simulated,
            labelled=trials.labelled,
        )
    elif format == "parquet":
        _write_parquet(trials, path)
    elif format == "text":
        _write_text(trials, path)
    elif format == "bosaris":
        _write_matrix(trials, path)
    elif format != "same":
        raise InputError(
            f"only an .{format} input is written as .{format}. Choose another name for {path}."
        )
    return format if format != "same" else sheet.form


class _Cursor:
    """Hands out a table's LLRs in step with a scan of its sheet."""

    def __init__(self, table: Table) -> None:
        self._table, self._at = table, 0

    def take(self, rows: int) -> tuple[Floats, Mask | None]:
        start, self._at = self._at, self._at + rows
        if not rows:
            return np.empty(0), None
        return self._table.scores.read(start, self._at), self._table.kept(start, self._at)


@contextmanager
def _output(trials: Trials, path: PathLike) -> Iterator[Any]:
    with replacing(path, trials.inputs) as draft, draft.open("wb") as stream:
        if Path(path).suffix.lower() == ".gz":
            with gzip.GzipFile("", "wb", 1, stream, mtime=0) as packed:
                yield packed
        else:
            yield stream


def _rewrite_text(trials: Trials, sheet: TextSheet, path: PathLike) -> None:
    """Change the scores and nothing else. Where a file has several systems, add a column."""
    cursor, scores = _Cursor(trials.tables[0]), trials.bases[0].roles.scores
    comma = sheet.decimal_comma(scores[0]) and sheet.dialect.delimiter != ","
    gap = sheet.dialect.delimiter or " "

    def rewrite(item: tuple[Cut, Floats, Mask | None]) -> bytes:
        cut, llrs, keep = item
        data, texts, above = cut.tokens.data, numerals.write(llrs, comma), cut.above
        spans = cut.spans(sheet.names.index(scores[0]))
        if len(scores) > 1:
            ends = cut.spans(len(sheet.names) - 1)[:, 1]
            spans = np.c_[ends, ends] + (data[ends] == ord('"'))[:, None]
            texts = pc.binary_replace_slice(texts, 0, 0, gap)
            lines, at = above.split(b"\n"), sheet.dialect.header_line - cut.piece.first_line
            if 0 <= at < len(lines) - 1:
                text = lines[at].rstrip(b"\r" + gap.encode())
                lines[at] = text + f"{gap}llr".encode() + lines[at][len(text) :]
            above = b"\n".join(lines)
        if keep is not None:
            starts = np.r_[0, np.flatnonzero(data == ord("\n")) + 1]
            dropped = cut.tokens.rows[~keep, LINE]
            spans[~keep] = np.c_[starts[dropped], starts[dropped + 1]]
            texts = pc.if_else(arrow.from_numpy(keep), texts, arrow.from_texts([""])[0])
        new, edges = arrow.to_bytes(texts)
        out = np.empty(len(data) + len(new) + 8, np.uint8)
        return cut.piece.restore(
            above + out[: kernels.splice(data, spans, new, edges, out)].tobytes()
        )

    cuts = sheet.executor.stream(sheet.cut, sheet.stream.pieces())
    with _output(trials, path) as stream:
        stream.write(sheet.stream.mark)
        items = ((cut, *cursor.take(len(cut.tokens.rows))) for cut in cuts)
        for data in sheet.executor.stream(rewrite, items):
            stream.write(data)


def _records(trials: Trials) -> Iterator[pa.RecordBatch]:
    """The first input's columns, with the LLR for its score, or after its several scores."""
    shared = set.intersection(*(set(base.titles.values()) for base in trials.bases))
    for base, table in zip(trials.bases, trials.tables, strict=True):
        scores, cursor = base.roles.scores, _Cursor(table)
        names = {title: name for name, title in base.titles.items() if title in shared}
        if isinstance(base.sheet, ArraySheet):  # whose scores may be a matrix
            names = {title: name for title, name in names.items() if name not in scores}
        title = base.titles[scores[0]]
        title = title if len(scores) == 1 and title in names and not title.isdecimal() else "llr"
        if len(scores) == 1:
            names = {title if name in scores else old: name for old, name in names.items()}
        for rows, columns in base.sheet.scan(partial(_columns, names)):
            llrs, keep = cursor.take(rows)
            columns[title] = arrow.from_numpy(llrs)
            if base.sheet.is_target is not None:
                label = arrow.from_texts(["target" if base.sheet.is_target else "nontarget"])
                columns["label"] = pa.repeat(label[0], rows)
            record = pa.RecordBatch.from_arrays(list(columns.values()), list(columns))
            yield record if keep is None else record.filter(arrow.from_numpy(keep))


def _columns(names: dict[str, str], batch: Batch) -> tuple[int, dict[str, pa.Array]]:
    return batch.rows, {title: batch.column(name) for title, name in names.items()}


def _write_parquet(trials: Trials, path: PathLike) -> None:
    from pyarrow.parquet import ParquetWriter

    records = _records(trials)
    first = next(records)
    with _output(trials, path) as stream, ParquetWriter(stream, first.schema) as writer:
        writer.write(first)
        for record in records:
            writer.write(record.cast(first.schema))


def _write_text(trials: Trials, path: PathLike) -> None:
    """A table with a header: comma-separated if the name ends in .csv, else tab-separated."""
    gap = "," if ".csv" in Path(path).name.lower() else "\t"
    joiner, nothing, newline = arrow.from_texts([gap, "", "\n"])

    def lines(columns: list[pa.Array]) -> Array:
        cells = [_quoted(arrow.as_text(column), gap) for column in columns]
        rows = pc.binary_join_element_wise(
            pc.binary_join_element_wise(*cells, joiner), newline, nothing
        )
        data, edges = arrow.to_bytes(rows)
        return data[edges[0] : edges[-1]]

    with _output(trials, path) as stream:
        for number, record in enumerate(_records(trials)):
            if not number:
                stream.write(lines([arrow.from_texts([name]) for name in record.schema.names]))
            stream.write(lines(record.columns))


def _quoted(texts: pa.Array, gap: str) -> pa.Array:
    odd = pc.match_substring_regex(texts, f'^#|["{gap}\r\n]|^ | $')
    if not pc.any(odd).as_py():
        return texts
    quote, nothing = arrow.from_texts(['"', ""])
    inner = pc.replace_substring(texts, '"', '""')
    return pc.if_else(odd, pc.binary_join_element_wise(quote, inner, quote, nothing), texts)


def _rewrite_arrays(trials: Trials, path: PathLike) -> None:
    """The same arrays, with LLRs in those that held scores."""
    sheet = trials.bases[0].sheet
    assert isinstance(sheet, ArraySheet)
    if any(table.keep for table in trials.tables):
        raise InputError(
            "leaving trials out would misalign this file's arrays. Use --format store."
        )
    llrs = {
        base.roles.scores[0] if len(base.roles.scores) == 1 else "llr": table.scores
        for base, table in zip(trials.bases, trials.tables, strict=True)
    }

    def write_npy(stream: IO[bytes], name: str) -> None:
        header = {
            "descr": np.dtype(np.float64).str,
            "fortran_order": False,
            "shape": llrs[name].shape,
        }
        np.lib.format.write_array_header_1_0(stream, header)
        for _, values in pieces(llrs[name]):
            stream.write(values.data)

    if sheet.form == "npy":
        with _output(trials, path) as stream:
            write_npy(stream, next(iter(llrs)))
    elif sheet.form == "npz":
        with (
            _output(trials, path) as stream,
            zipfile.ZipFile(stream, "w") as new,
            zipfile.ZipFile(sheet.file.path) as old,
        ):
            for member in dict.fromkeys([*old.namelist(), *(f"{name}.npy" for name in llrs)]):
                with new.open(member, "w", force_zip64=True) as part:
                    if member.removesuffix(".npy") in llrs:
                        write_npy(part, member.removesuffix(".npy"))
                    else:
                        with old.open(member) as source:
                            shutil.copyfileobj(source, part, 1 << 20)
    else:
        from fastpsr.io import hdf5

        size = sum(8 * column.shape[0] for column in llrs.values())
        with hdf5.creating(path, trials.inputs, size) as writer:
            for name, column in llrs.items():
                writer.write(name, (values for _, values in pieces(column)), column.shape[0])
            writer.copy_the_rest(sheet.file)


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


def _write_matrix(trials: Trials, path: PathLike) -> None:
    """A score matrix: in the input's own dialect if it is one, and otherwise in BOSARIS's."""
    from fastpsr.io import hdf5

    base, cursor = trials.bases[0], _Cursor(trials.tables[0])
    if len(trials.bases) > 1 or len(base.roles.ids) != 2:
        raise InputError(
            f"a matrix needs one file with two ids for each trial, and {base.sheet.name} has "
            f"{len(base.roles.ids)}. Name them with --ids, or choose another --format."
        )
    sheet, (rows, columns) = base.sheet, _axes(base)
    dialect = sheet.dialect if isinstance(sheet, MatrixSheet) else BOSARIS
    shape = len(rows.ids), len(columns.ids)
    with hdf5.creating(path, trials.inputs, 9 * shape[0] * shape[1]) as writer:
        for name, axis in ((dialect.row_ids, rows), (dialect.column_ids, columns)):
            writer.file[name] = np.array([text.encode() for text in axis.ids])
        scores = writer.zeros("scores", shape, np.dtype(np.float64))
        mask = writer.zeros("score_mask", shape, np.dtype(np.int8))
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
