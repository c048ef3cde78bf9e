"""The project's own HDF5 layout, which docs/formats.md sets out."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from fastpsr._types import Array
from fastpsr.atomic import PathLike
from fastpsr.checks import check_version
from fastpsr.errors import InputError
from fastpsr.executor import Executor
from fastpsr.io import arrow, hdf5
from fastpsr.io.arrays import ArraySheet, Entry, by_class
from fastpsr.io.sheets import Batch, Roles, Sheet
from fastpsr.kernels import text as kernels
from fastpsr.kernels.jit import read_only
from fastpsr.sources.columns import Column, as_floats, pieces, ranges, width
from fastpsr.sources.fields import Coded, Coder, Field, TooManyValues
from fastpsr.sources.files import File
from fastpsr.sources.tables import Source, Table

T = TypeVar("T")
FORMAT, VERSION = "fastpsr-store", 1
_FORM = "fastpsr store"
_BATCH_ROWS = 1 << 17


def stamp(writer: hdf5.Writer, simulated: bool, columns: Sequence[dict[str, Any]] = ()) -> None:
    """Mark a file as a store. This comes last, after its data."""
    writer.file.attrs.update(format=FORMAT, version=VERSION, simulated=simulated)
    writer.file.attrs["columns"] = json.dumps(list(columns))


def read_store(
    file: File, entries: Mapping[str, Entry], attributes: Mapping[str, Any], threads: int | None
) -> list[Sheet]:
    version = attributes.get("version")
    check_version(
        file.name, "store", version.item() if isinstance(version, np.generic) else version, VERSION
    )
    try:
        if "tar" in entries:
            sheets = by_class(file, _FORM, entries, threads)
        else:
            sheets = [StoreSheet(file, entries, json.loads(attributes["columns"]), threads)]
    except (KeyError, TypeError, json.JSONDecodeError) as error:
        raise InputError(f"{file.name} is a damaged store ({error}). Write it again.") from None
    for sheet in sheets:
        sheet.simulated = bool(attributes.get("simulated"))
    return sheets


class StoreSheet(ArraySheet):
    """Scores and labels are read in place, and so are the codes of conditions."""

    def __init__(
        self,
        file: File,
        entries: Mapping[str, Entry],
        columns: list[dict[str, Any]],
        threads: int | None,
    ) -> None:
        super().__init__(file, _FORM, entries, threads)
        self._columns = {c["name"]: (c["kind"], f"columns/{i}") for i, c in enumerate(columns)}
        ids = tuple(column["name"] for column in columns if column["id"])
        self.roles = Roles(("scores",), ("labels",) * ("labels" in entries), ids)
        self._rows = entries["scores"].shape[0]
        by_row = [path for kind, path in self._columns.values() if kind != "text"]
        super().narrow(
            Roles(
                ("scores",), self.roles.label + ("weights",) * ("weights" in entries), tuple(by_row)
            )
        )
        self.names = ["scores", *self.roles.label, *self._columns]
        self.weights = self.in_place("weights") if "weights" in entries else None
        self._values = cache(self._read_values)

    def narrow(self, roles: Roles) -> None:
        """Its columns are all of one length already."""

    def field(self, name: str) -> Field:
        kind, path = self._columns.get(name, ("numbers", name))
        if kind == "codes":
            return Field(lambda: Coded(self.in_place(path), self._values(path).to_pylist()))
        if kind == "text":
            return replace(Sheet.field(self, name), is_measure=bool)
        return super().field(path)

    def scan(self, work: Callable[[Batch], T]) -> Iterator[T]:
        texts = {
            path: _Texts(self.in_place(path), self.name)
            for kind, path in self._columns.values()
            if kind == "text"
        }

        def batch(start: int) -> Batch:
            stop = min(start + _BATCH_ROWS, self._rows)
            taken = {path: reader.take(stop - start) for path, reader in texts.items()}

            def column(name: str) -> pa.Array:
                kind, path = self._columns.get(name, ("numbers", name))
                if kind == "text":
                    return taken[path]()
                values = arrow.from_numpy(self.in_place(path).read(start, stop).ravel())
                return self._values(path).take(values) if kind == "codes" else values

            return Batch(stop - start, column, lambda row: self.locate(start + row))

        return self.executor.stream(work, map(batch, range(0, self._rows, _BATCH_ROWS)))

    def _read_values(self, path: str) -> pa.Array:
        column = self.in_place(f"{path}_values")
        count = int(np.count_nonzero(column.read(0, column.shape[0]) == 0))
        return _Texts(column, self.name).take(count)()


class _Texts:
    """Reads texts that each end in a zero byte, from the start."""

    def __init__(self, column: Column, name: str) -> None:
        self._column, self._name, self._at = column, name, 0

    def take(self, count: int) -> Callable[[], pa.Array]:
        """Move past `count` texts. They are copied out only if the result is called."""
        size, left = 16 * count + 1, self._column.shape[0] - self._at
        while True:
            data = self._column.read(self._at, self._at + min(size, left))
            stops = np.flatnonzero(data == 0)[:count]
            if len(stops) == count:
                break
            if size >= left:
                raise InputError(
                    f"{self._name} is a damaged store: ids are missing. Write it again."
                )
            size *= 4
        self._at += int(stops[-1]) + 1

        def strings() -> pa.Array:
            used = data[: stops[-1]]
            return arrow.from_bytes(
                used[used != 0], np.r_[0, stops - np.arange(count)].astype(np.int32)
            )

        return strings


def write_store(
    source: Source,
    path: PathLike,
    inputs: Iterable[PathLike],
    executor: Executor,
    *,
    simulated: bool,
    labelled: bool = True,
) -> None:
    """The trials that count, in order, with the columns that all their tables have."""
    rows = sum(sum(table.count()) for table in source)

    def kept(get: Callable[[Table], Column], convert: Callable[[Array], Array]) -> Iterator[Array]:
        def read(item: tuple[Table, Column, int, int]) -> Array:
            table, column, start, stop = item
            values, keep = convert(column.read(start, stop)), table.kept(start, stop)
            return values if keep is None else values[keep]

        columns = [(table, get(table)) for table in source]
        return executor.map(
            read, [(t, c, *edges) for t, c in columns for edges in ranges(t.scores)]
        )

    narrow = all(
        as_floats(next(pieces(t.scores))[1]).itemsize == 4 for t in source if t.scores.shape[0]
    )
    dtype = np.dtype(np.float32 if narrow else np.float64)
    with hdf5.creating(path, inputs, rows * width(source[0].scores) * dtype.itemsize) as writer:
        writer.write("scores", kept(lambda t: t.scores, lambda v: np.asarray(v, dtype)), rows)
        if labelled:
            writer.write(
                "labels", kept(lambda t: t.target_column, lambda v: v.astype(np.uint8)), rows
            )
        if source[0].weights:
            writer.write("weights", kept(lambda t: t.weights or t.scores, as_floats), rows)
        columns: list[dict[str, Any]] = []
        for name in _shared_fields(source):
            at, fields = f"columns/{len(columns)}", {id(t): t.fields[name] for t in source}
            is_id = name in source[0].ids
            if not is_id and all(field.is_measure() for field in fields.values()):
                kind = "numbers"
                writer.write(at, kept(lambda t, f=fields: f[id(t)].numbers, as_floats), rows)  # type: ignore[misc]
            elif (
                coded := None
                if is_id and fields[id(source[0])].read_texts
                else _coded(source, name)
            ):
                kind = "codes"
                writer.write(at, (codes for _, codes in pieces(coded.codes)), rows)
                writer.write(f"{at}_values", [_terminated(arrow.from_texts(coded.values))])
            else:
                kind = "text"
                writer.write(at, chain.from_iterable(_kept_texts(table, name) for table in source))
            columns.append({"name": name, "kind": kind, "id": is_id})
        stamp(writer, simulated, columns)


def _shared_fields(source: Source) -> list[str]:
    """Ids first, in their order. A label column's second name is left out."""
    first = source[0]
    names = dict.fromkeys([*first.ids, *first.fields])
    aliases = {
        name
        for name in names
        if name != "label" and first.fields[name] is first.fields.get("label")
    }
    shared = [
        name for name in names if name not in aliases and all(name in t.fields for t in source)
    ]
    if taken := {"scores", "labels"} & set(shared):
        raise InputError(
            f"a store cannot hold a condition named {min(taken)!r}. Rename that column."
        )
    return shared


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
        if not all(table.fields[name].read_texts for table in source):
            raise
        return None
    return coder.finish()


def _kept_texts(table: Table, name: str) -> Iterator[Array]:
    start, read = 0, table.fields[name].read_texts
    for part in read() if read else ():
        texts = part if isinstance(part, pa.Array) else arrow.from_texts(part)
        keep = table.kept(start, start + len(texts)) if len(texts) else None
        start += len(texts)
        yield _terminated(texts if keep is None else texts.filter(arrow.from_numpy(keep)))


def _terminated(texts: pa.Array) -> Array:
    data, ends = arrow.to_bytes(texts)
    data, ends = data[ends[0] : ends[-1]], ends[1:] - ends[0]
    if not data.all():
        raise InputError("an id or a condition holds a zero byte, which a store cannot. Remove it.")
    zeros = read_only(np.zeros(len(ends), np.uint8))
    steps = read_only(np.arange(len(ends) + 1, dtype=np.int32))
    out = np.empty(len(data) + len(ends), np.uint8)
    kernels.splice(data, np.c_[ends, ends], zeros, steps, out)
    return out
