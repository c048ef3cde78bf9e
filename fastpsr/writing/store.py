"""Any trials as a store, whose layout docs/reference/binary.md sets out."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa

from fastpsr._types import Array
from fastpsr.engine import arrow
from fastpsr.engine.codes import Coded, code_type
from fastpsr.engine.columns import Column, as_floats, ranges, width
from fastpsr.engine.counts import count_trials, count_values
from fastpsr.engine.executor import Executor
from fastpsr.engine.fields import FEW_VALUES, MOST_VALUES, Field, TooManyValues, in_one_coding
from fastpsr.engine.tables import Source, Table
from fastpsr.errors import InputError
from fastpsr.formats.store import NAME, VERSION
from fastpsr.kernels import text as kernels
from fastpsr.kernels.words import SPARE
from fastpsr.loading.gather import Trials
from fastpsr.sheets.coding import most_worth_coding
from fastpsr.sheets.records import RECORD, to_record
from fastpsr.support.pipes import PathLike
from fastpsr.trials.provenance import Provenance
from fastpsr.writing import hdf5
from fastpsr.writing.arrays import rewrite_hdf5
from fastpsr.writing.base import in_step


def stamp(
    writer: hdf5.Writer, provenance: Provenance, columns: Sequence[dict[str, Any]] = ()
) -> None:
    """Mark a file as a store. This comes last, after its data."""
    is_by_class = "tar" in writer.file
    writer.file.attrs.update(format=NAME, version=VERSION, simulated=provenance.simulated)
    arrays = ["scores", "tar", "non"] if is_by_class else ["scores"]  # FILE:NAME reads one alone
    writer.file.attrs[RECORD] = to_record(dict.fromkeys(arrays, provenance.systems))
    writer.file.attrs["steps"] = json.dumps(provenance.recorded_steps)
    writer.file.attrs["columns"] = json.dumps(list(columns))


def rewrite_store(trials: Trials, path: PathLike) -> None:
    """Write a store's LLRs. If it has a dataset for each class, so does the output."""
    if trials.bases[0].is_target is None:
        write_store(trials, path)
    else:
        rewrite_hdf5(trials, path, partial(stamp, provenance=trials.provenance))


def write_store(trials: Trials, path: PathLike) -> None:
    """The trials that count, in order, with the columns that all their tables have."""
    source = trials.tables
    executor = Executor(f"writing {path}")
    rows = sum(count_trials(source))
    kinds = {as_floats(table.scores.read(0, 1)).dtype for table in source if table.scores.shape[0]}
    dtype = np.result_type(*kinds)

    def write(name: str, columns: list[Column], dtype: Any) -> None:
        writer.write(name, _kept(source, columns, executor, lambda v: np.asarray(v, dtype)), rows)

    size = rows * width(source[0].scores) * dtype.itemsize
    with hdf5.creating(path, trials.provenance.paths, size, checksums=True) as writer:
        write("scores", [table.scores for table in source], dtype)
        if trials.labelled:
            write("labels", [table.target_column for table in source], np.uint8)
        if weights := [table.weights for table in source if table.weights]:
            write("weights", weights, _exact_type(source, weights, executor))
        columns = []
        texts = {}
        for number, name in enumerate(_shared_fields(source)):
            at = f"columns/{number}"
            # Copies, since a field keeps what it has read, and there may be hundreds of columns.
            fields = [replace(table.fields[name]) for table in source]
            is_id = name in source[0].ids
            is_measure = not is_id and all(field.is_measure() for field in fields)
            codes, values = _coded(source, fields) or ([], [])
            # Codes keep the spelling, as of 1.10 beside 1.1, but not the meaning of a comma.
            if is_measure and (not codes or any("," in value for value in values)):
                kind = "numbers"
                write(at, [field.numbers for field in fields], np.float64)
            elif codes:
                kind = "codes"
                write(at, codes, code_type(len(values)))
                data = _terminated(arrow.from_texts(values))
                writer.write(f"{at}_values", [data], len(data))
            else:
                kind = "text"
                texts[name] = at
            columns.append({"name": name, "kind": kind, "id": is_id})
        for table in source if texts else ():
            fields = [table.fields[name] for name in texts]
            for start, stop, parts in in_step(
                dict(zip(texts.values(), fields, strict=True)), table.scores.shape[0]
            ):
                keep = table.kept(start, stop)
                for at, part in parts.items():
                    kept = part if keep is None else part.filter(arrow.from_numpy(keep))
                    writer.append(at, _terminated(arrow.as_text(kept)))
        stamp(writer, trials.provenance, columns)


def _kept(
    source: Source, columns: list[Column], executor: Executor, convert: Callable[[Array], Array]
) -> Iterator[Array]:
    """A column of each table, in pieces, for the trials that count."""

    def read(item: tuple[Table, Column, int, int]) -> Array:
        table, column, start, stop = item
        values = convert(column.read(start, stop))
        keep = table.kept(start, stop)
        return values if keep is None else values[keep]

    pairs = zip(source, columns, strict=True)
    return executor.map(
        read, [(t, column, *edges) for t, column in pairs for edges in ranges(column)]
    )


def _shared_fields(source: Source) -> list[str]:
    """Ids first, in their order."""
    names = dict.fromkeys([*source[0].ids, *source[0].fields])
    return [name for name in names if all(name in table.fields for table in source)]


def _exact_type(source: Source, columns: list[Column], executor: Executor) -> type[np.floating]:
    """float32 if that changes no value."""

    def fits(values: Array) -> Array:
        with np.errstate(over="ignore", under="ignore"):
            return np.asarray(values.astype(np.float32) == values)

    return np.float32 if all(map(np.all, _kept(source, columns, executor, fits))) else np.float64


def _coded(source: Source, fields: list[Field]) -> tuple[list[Column], list[str]] | None:
    """Each table's codes and their values, or None if the column is better kept otherwise."""
    try:
        codings = [
            field.coded_up_to(_most_values(field, table.scores.shape[0]))
            for field, table in zip(fields, source, strict=True)
        ]
    except TooManyValues:
        if not all(field.texts or field.is_measure() for field in fields):
            raise
        return None
    return in_one_coding(list(map(_only_used, source, codings)))


def _only_used(table: Table, coded: Coded) -> Coded:
    """The coding without unused values, so that a store gives away no id of a trial left out."""
    used = count_values(table, coded).sum(axis=1) > 0
    if used.all():
        return coded
    places = (np.cumsum(used) - 1).clip(0).astype(code_type(len(used)))
    return Coded(coded.lookup(places), list(compress(coded.values, used)))


def _most_values(field: Field, rows: int) -> int:
    if field.is_measure():
        return FEW_VALUES
    return most_worth_coding(rows) if field.texts else MOST_VALUES


def _terminated(texts: pa.Array) -> Array:
    """Their bytes, with a zero after each."""
    data, ends = arrow.to_bytes(texts)
    size = ends[-1] - ends[0]
    out = np.empty(size + len(texts) + SPARE, np.uint8)
    kernels.terminate(data, ends, out)
    if np.count_nonzero(out[:-SPARE]) != size:
        raise InputError("an id or a condition holds a zero byte, which a store cannot. Remove it.")
    return out[:-SPARE]
