"""Writing the project's own HDF5 layout."""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from fastpsr._types import Array
from fastpsr.engine.columns import Column, as_floats, pieces, ranges, width
from fastpsr.engine.counts import count_trials
from fastpsr.engine.executor import Executor
from fastpsr.engine.fields import Coded, Coder, TextScan, TooManyValues
from fastpsr.engine.tables import Source, Table
from fastpsr.errors import InputError
from fastpsr.io import arrow
from fastpsr.io.formats import hdf5
from fastpsr.io.formats.store import FORMAT, VERSION
from fastpsr.kernels import text as kernels
from fastpsr.support.atomic import PathLike
from fastpsr.trials.provenance import Provenance


def stamp(
    writer: hdf5.Writer, provenance: Provenance, columns: Sequence[dict[str, Any]] = ()
) -> None:
    """Mark a file as a store. This comes last, after its data."""
    writer.file.attrs.update(format=FORMAT, version=VERSION, simulated=provenance.simulated)
    writer.file.attrs["calibrated"] = provenance.meaning.calibrated
    writer.file.attrs["systems"] = json.dumps(provenance.meaning.systems)
    writer.file.attrs["steps"] = json.dumps(provenance.recorded_steps)
    writer.file.attrs["columns"] = json.dumps(list(columns))


def write_store(
    source: Source,
    path: PathLike,
    provenance: Provenance,
    executor: Executor,
    *,
    labelled: bool = True,
) -> None:
    """The trials that count, in order, with the columns that all their tables have."""
    rows = sum(count_trials(source))
    kinds = {as_floats(table.scores.read(0, 1)).dtype for table in source if table.scores.shape[0]}
    dtype = np.result_type(*kinds)

    def write(name: str, columns: list[Column], dtype: Any) -> None:
        writer.write(name, _kept(source, columns, executor, lambda v: np.asarray(v, dtype)), rows)

    size = rows * width(source[0].scores) * dtype.itemsize
    with hdf5.creating(path, provenance.paths, size, checksums=True) as writer:
        write("scores", [table.scores for table in source], dtype)
        if labelled:
            write("labels", [table.target_column for table in source], np.uint8)
        if weights := [table.weights for table in source if table.weights]:
            write("weights", weights, np.float64)
        columns, texts = [], {}
        for number, name in enumerate(_shared_fields(source)):
            at, fields = f"columns/{number}", [table.fields[name] for table in source]
            is_id = name in source[0].ids
            is_measure = not is_id and all(field.is_measure() for field in fields)
            coded = None if is_id and fields[0].texts else _coded(source, name)
            # Codes keep the spelling, as of 1.10 beside 1.1, but not the meaning of a comma.
            if is_measure and not (coded and not any("," in value for value in coded.values)):
                kind = "numbers"
                write(at, [field.numbers for field in fields], np.float64)
            elif coded:
                kind = "codes"
                writer.write(at, (codes for _, codes in pieces(coded.codes)), rows)
                writer.append(f"{at}_values", _terminated(arrow.from_texts(coded.values)))
            else:
                kind, texts[name] = "text", at
            columns.append({"name": name, "kind": kind, "id": is_id})
        for table in source:
            for name, part in _kept_texts(table, list(texts)):
                writer.append(texts[name], part)
        stamp(writer, provenance, columns)


def _kept(
    source: Source, columns: list[Column], executor: Executor, convert: Callable[[Array], Array]
) -> Iterator[Array]:
    def read(item: tuple[Table, Column, int, int]) -> Array:
        table, column, start, stop = item
        values, keep = convert(column.read(start, stop)), table.kept(start, stop)
        return values if keep is None else values[keep]

    pairs = zip(source, columns, strict=True)
    return executor.map(
        read, [(t, column, *edges) for t, column in pairs for edges in ranges(column)]
    )


def _shared_fields(source: Source) -> list[str]:
    """Ids first, in their order."""
    names = dict.fromkeys([*source[0].ids, *source[0].fields])
    return [name for name in names if all(name in table.fields for table in source)]


def _coded(source: Source, name: str) -> Coded | None:
    """One coding of the trials that count, or None if there are too many values."""
    coder = Coder(name)
    try:
        for table in source:
            coded = table.fields[name].coded
            for start, codes in pieces(coded.codes):
                keep = table.kept(start, start + len(codes))
                coder.add(coded.values, codes if keep is None else codes[keep])
    except TooManyValues:
        if not all(t.fields[name].texts or t.fields[name].is_measure() for t in source):
            raise
        return None
    return coder.finish()


def _kept_texts(table: Table, names: list[str]) -> Iterator[tuple[str, Array]]:
    scans: dict[TextScan, dict[str, str]] = {}
    for name in names:
        scan, own_name = table.fields[name].texts or (None, "")
        assert scan
        scans.setdefault(scan, {})[name] = own_name
    for scan, own_names in scans.items():
        start = 0
        for parts in scan(list(own_names.values())):
            stop = start + len(parts[0])
            keep, start = table.kept(start, stop) if stop > start else None, stop
            for name, part in zip(own_names, parts, strict=True):
                texts = (
                    part if isinstance(part, pa.Array) else arrow.as_text(arrow.from_numpy(part))
                )
                yield (
                    name,
                    _terminated(texts if keep is None else texts.filter(arrow.from_numpy(keep))),
                )


def _terminated(texts: pa.Array) -> Array:
    data, ends = arrow.to_bytes(texts)
    size = ends[-1] - ends[0]
    out = np.empty(size + len(texts) + 8, np.uint8)
    kernels.terminate(data, ends, out)
    if np.count_nonzero(out[:-8]) != size:
        raise InputError("an id or a condition holds a zero byte, which a store cannot. Remove it.")
    return out[:-8]
