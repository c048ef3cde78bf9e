"""The project's own HDF5 layout, which docs/reference/binary.md sets out."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from fastpsr._types import Array
from fastpsr.engine import arrow
from fastpsr.engine.codes import Coded, damaged_codes
from fastpsr.engine.columns import Column, Computed
from fastpsr.engine.fields import Field
from fastpsr.engine.files import File
from fastpsr.errors import InputError
from fastpsr.formats import hdf5
from fastpsr.formats.base import Format, Request
from fastpsr.sheets.arrays import ArraySheet, Entry
from fastpsr.sheets.sheet import Batch, Roles, Sheet, are_measures
from fastpsr.support.checks import check_version
from fastpsr.trials.meaning import Evidence, Meaning
from fastpsr.trials.provenance import BASE_10, Provenance, steps_in

T = TypeVar("T")
NAME, VERSION = "fastpsr-store", 3
_FORM = "fastpsr store"
_BATCH_ROWS = 1 << 17


def _recognises(request: Request) -> bool:
    """Whether it is a store. One given as FILE:NAME is read as plain HDF5 instead."""
    if request.chosen or not hdf5.is_hdf5(request.file):
        return False
    return str(hdf5.attributes(request.file, "format").get("format")) == NAME


def _open(request: Request) -> Sheet:
    file = request.file
    sheet = hdf5.sheet_of(file, _FORM)
    attributes = hdf5.attributes(file, "version", "simulated", "columns", "steps", "systems")
    version = attributes.get("version")
    if isinstance(version, np.generic):
        version = version.item()
    check_version(file.name, "store", version, VERSION)
    try:
        steps = tuple(map(str, json.loads(attributes["steps"])))
        meanings = sheet.recorded.get("scores", ())
        systems = () if meanings else tuple(map(str, json.loads(attributes.get("systems", "[]"))))
        arrays = ["tar", "non"]  # of simulated scores
        if "tar" not in sheet.entries:
            sheet = StoreSheet(file, sheet.entries, json.loads(attributes["columns"]))
            arrays = sheet.names[:1]
    except (KeyError, TypeError, json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{file.name} is a damaged store ({error}). Write it again.") from None
    if not meanings:  # the first release kept only the names, and whether the base was 10
        unit = Meaning(score_type="log10", evidence=Evidence.RECORD)
        blank = unit if BASE_10 in steps else Meaning()
        count = sheet.systems_in(arrays[0])
        names = systems if len(systems) == count else ("",) * count
        meanings = tuple(replace(blank, name=name) for name in names)
    sheet.stored = Provenance(meanings, steps_in(steps), bool(attributes.get("simulated")))
    sheet.recorded = dict.fromkeys(arrays, meanings)
    return sheet


class StoreSheet(ArraySheet):
    """Scores and labels are read in place, and so are the codes of conditions."""

    def __init__(
        self,
        file: File,
        entries: Mapping[str, Entry],
        columns: list[dict[str, Any]],
    ) -> None:
        super().__init__(file.name, _FORM, entries, file=file)
        self._columns = {c["name"]: (c["kind"], f"columns/{i}") for i, c in enumerate(columns)}
        self._ids = tuple(column["name"] for column in columns if column["id"])
        labels = ("labels",) if "labels" in entries else ()
        weights = ("weights",) if "weights" in entries else ()
        by_row = tuple(path for kind, path in self._columns.values() if kind != "text")
        self.check_rows(["scores"], [*labels, *weights, *by_row])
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
            self.weights = Computed(_as_float64, (self.in_place("weights"),))
        self._known_values: dict[str, pa.Array] = {}

    def narrow(self, main: Sequence[str]) -> None:
        """Its columns are all of one length already."""

    def labels_in_place(self, name: str) -> Column | None:
        return super().labels_in_place(name) if self._columns[name][1] == "labels" else None

    def field(self, name: str) -> Field:
        kind, path = self._columns[name]
        if kind == "codes":
            values = partial(arrow.to_texts, self._values(path))
            return Field(
                lambda _: Coded(self.in_place(path), values()),
                texts=(self.columns, name),
                is_measure=lambda: name not in self._ids and are_measures(values()),
            )
        if kind == "text":
            return replace(Sheet.field(self, name), is_measure=lambda: False)
        return replace(super().field(path), texts=(self.columns, name))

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


def _as_float64(values: Array) -> Array:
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


FORMAT = Format(_recognises, _open)
