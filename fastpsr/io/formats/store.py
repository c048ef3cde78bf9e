"""The project's own HDF5 layout, which docs/binary.md sets out."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from fastpsr._types import Array
from fastpsr.engine.codes import Coded, code_type, damaged_codes
from fastpsr.engine.columns import Column, Computed, as_floats, ranges, width
from fastpsr.engine.counts import count_trials, count_values
from fastpsr.engine.executor import Executor
from fastpsr.engine.fields import (
    FEW_VALUES,
    MOST_VALUES,
    Field,
    TextScan,
    TooManyValues,
    in_one_coding,
)
from fastpsr.engine.files import File
from fastpsr.engine.tables import Source, Table
from fastpsr.errors import InputError
from fastpsr.io import arrow
from fastpsr.io.coding import most_worth_coding
from fastpsr.io.formats import hdf5
from fastpsr.io.formats.arrays import ArraySheet, by_class, rewrite_hdf5
from fastpsr.io.formats.base import Request, Trials
from fastpsr.io.marks import RECORD, to_record
from fastpsr.io.sheets import Batch, Entry, Roles, Sheet, are_measures
from fastpsr.kernels import text as kernels
from fastpsr.kernels.words import SPARE
from fastpsr.support.checks import check_version
from fastpsr.support.pipes import PathLike
from fastpsr.trials.meaning import Evidence, Meaning
from fastpsr.trials.provenance import BASE_10, Provenance, steps_in

T = TypeVar("T")
FORMAT, VERSION = "fastpsr-store", 2
_FORM = "fastpsr store"
_BATCH_ROWS = 1 << 17


def is_store(request: Request) -> bool:
    """Unless the user has chosen one of its arrays."""
    if request.array or not request.is_hdf5:
        return False
    return str(request.catalogue.attributes.get("format")) == FORMAT


def open_store(request: Request) -> list[Sheet]:
    file = request.file
    entries, attributes = request.catalogue
    version = attributes.get("version")
    if isinstance(version, np.generic):
        version = version.item()
    check_version(file.name, "store", version, VERSION)
    try:
        steps = tuple(map(str, json.loads(attributes["steps"])))
        meanings = request.hdf5_record.get("scores", ())
        systems = () if meanings else tuple(map(str, json.loads(attributes.get("systems", "[]"))))
        if "tar" in entries:
            sheets = by_class(file, _FORM, entries)
        else:
            sheets = [StoreSheet(file, entries, json.loads(attributes["columns"]))]
    except (KeyError, TypeError, json.JSONDecodeError) as error:
        raise InputError(f"{file.name} is a damaged store ({error}). Write it again.") from None
    if not meanings:  # the first release kept only the names, and whether the base was 10
        unit = Meaning(score_type="log10", evidence=Evidence.RECORD)
        blank = unit if BASE_10 in steps else Meaning()
        count = sheets[0].systems_in(sheets[0].names[0])
        names = systems if len(systems) == count else ("",) * count
        meanings = tuple(replace(blank, name=name) for name in names)
    for sheet in sheets:
        sheet.stored = Provenance(meanings, steps_in(steps), bool(attributes.get("simulated")))
        sheet.recorded = {sheet.names[0]: meanings}
    return sheets


class StoreSheet(ArraySheet):
    """Scores and labels are read in place, and so are the codes of conditions."""

    def __init__(
        self,
        file: File,
        entries: Mapping[str, Entry],
        columns: list[dict[str, Any]],
    ) -> None:
        super().__init__(file, _FORM, entries)
        self._columns = {c["name"]: (c["kind"], f"columns/{i}") for i, c in enumerate(columns)}
        self._ids = tuple(column["name"] for column in columns if column["id"])
        labels = ("labels",) if "labels" in entries else ()
        weights = ("weights",) if "weights" in entries else ()
        by_row = tuple(path for kind, path in self._columns.values() if kind != "text")
        super().narrow(Roles(("scores",), labels + weights, by_row))
        self._rows = entries["scores"].shape[0]
        # A user's column may have the name of one of the store's own arrays.
        own = {f"/{name}" if name in self._columns else name: name for name in ("scores", *labels)}
        # Labels that `apply` could not use, as of three classes, are kept as they were written.
        words = ("label",) if "label" in self._columns else ()
        score, *label = own
        self.roles = Roles((score,), tuple(label) or words, self._ids)
        self.names = [*own, *self._columns]
        self._columns |= {name: ("numbers", path) for name, path in own.items()}
        self.entries |= {name: entries[path] for name, path in own.items()}
        if weights:
            self.weights = Computed(_widened, (self.in_place("weights"),))
        self._known_values: dict[str, pa.Array] = {}

    def narrow(self, roles: Roles) -> None:
        """Its columns are all of one length already."""

    def labels_in_place(self, name: str) -> Column | None:
        return super().labels_in_place(name) if self._columns[name][1] == "labels" else None

    def field(self, name: str) -> Field:
        kind, path = self._columns[name]
        if kind == "codes":
            values = self._values(path).to_pylist
            return Field(
                lambda _: Coded(self.in_place(path), values()),
                texts=(self.texts, name),
                is_measure=lambda: name not in self._ids and are_measures(values()),
            )
        if kind == "text":
            return replace(Sheet.field(self, name), is_measure=lambda: False)
        return super().field(path)

    def scan(self, work: Callable[[Batch], T]) -> Iterator[T]:
        texts = {
            path: _TextReader(self.in_place(path), self.name)
            for kind, path in self._columns.values()
            if kind == "text"
        }

        def batch(start: int) -> Batch:
            stop = min(start + _BATCH_ROWS, self._rows)
            taken = {path: reader.take(stop - start) for path, reader in texts.items()}

            def raw(name: str) -> pa.Array:
                kind, path = self._columns[name]
                if kind == "text":
                    return taken[path]()
                values = self.in_place(path).read(start, stop).ravel()
                if kind != "codes":
                    return arrow.from_numpy(values)
                if values.dtype.kind != "u" or values.max() >= len(self._values(path)):
                    raise damaged_codes()
                codes = arrow.from_numpy(values)
                return pa.DictionaryArray.from_arrays(codes, self._values(path), safe=False)

            def column(name: str) -> pa.Array:
                array = raw(name)
                return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array

            return Batch(stop - start, column, partial(self.at_index, start), raw)

        return self.executor.stream(work, map(batch, range(0, self._rows, _BATCH_ROWS)))

    def _values(self, path: str) -> pa.Array:
        if path not in self._known_values:
            column = self.in_place(f"{path}_values")
            count = int(np.count_nonzero(column.read(0, column.shape[0]) == 0))
            self._known_values[path] = _TextReader(column, self.name).take(count)()
        return self._known_values[path]


def _widened(values: Array) -> Array:
    return np.asarray(values, np.float64)


class _TextReader:
    """Reads texts that each end in a zero byte, from the start."""

    def __init__(self, column: Column, name: str) -> None:
        self._column = column
        self._name = name
        self._at = 0

    def take(self, count: int) -> Callable[[], pa.Array]:
        """Move past `count` texts. They are copied out only if the result is called."""
        size = 16 * count + 1  # a guess, which grows until it holds them all
        left = self._column.shape[0] - self._at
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
            ends = stops - np.arange(count)  # once the zeros before each are gone
            return arrow.from_bytes(used[used != 0], np.r_[0, ends].astype(np.int32))

        return strings


def stamp(
    writer: hdf5.Writer, provenance: Provenance, columns: Sequence[dict[str, Any]] = ()
) -> None:
    """Mark a file as a store. This comes last, after its data."""
    is_by_class = "tar" in writer.file
    writer.file.attrs.update(format=FORMAT, version=VERSION, simulated=provenance.simulated)
    arrays = ["scores", "tar", "non"] if is_by_class else ["scores"]  # FILE:NAME reads one alone
    writer.file.attrs[RECORD] = to_record(dict.fromkeys(arrays, provenance.systems))
    writer.file.attrs["steps"] = json.dumps(provenance.recorded_steps)
    writer.file.attrs["columns"] = json.dumps(list(columns))


def rewrite_store(trials: Trials, path: PathLike) -> None:
    """A store with a dataset for each class keeps those."""
    if trials.bases[0].sheet.roles:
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
        for table in source:
            for name, part in _kept_texts(table, list(texts)):
                writer.append(texts[name], part)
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
    """A store that is shared must not give away the ids of the trials that were left out."""
    used = count_values(table, coded).sum(axis=1) > 0
    if used.all():
        return coded
    places = (np.cumsum(used) - 1).clip(0).astype(code_type(len(used)))
    return Coded(coded.lookup(places), list(compress(coded.values, used)))


def _most_values(field: Field, rows: int) -> int:
    if field.is_measure():
        return FEW_VALUES
    return most_worth_coding(rows) if field.texts else MOST_VALUES


def _kept_texts(table: Table, names: list[str]) -> Iterator[tuple[str, Array]]:
    """Columns of text as they are stored, in pieces. Those of one file share a scan."""
    scans: dict[TextScan, dict[str, str]] = {}
    for name in names:
        origin = table.fields[name].texts
        assert origin
        scan, own_name = origin
        scans.setdefault(scan, {})[name] = own_name
    for scan, own_names in scans.items():
        start = 0
        for parts in scan(list(own_names.values())):
            stop = start + len(parts[0])
            keep = table.kept(start, stop) if stop > start else None
            start = stop
            for name, part in zip(own_names, parts, strict=True):
                texts = arrow.as_text(part)
                if keep is not None:
                    texts = texts.filter(arrow.from_numpy(keep))
                yield name, _terminated(texts)


def _terminated(texts: pa.Array) -> Array:
    """Their bytes, with a zero after each."""
    data, ends = arrow.to_bytes(texts)
    size = ends[-1] - ends[0]
    out = np.empty(size + len(texts) + SPARE, np.uint8)
    kernels.terminate(data, ends, out)
    if np.count_nonzero(out[:-SPARE]) != size:
        raise InputError("an id or a condition holds a zero byte, which a store cannot. Remove it.")
    return out[:-SPARE]
