"""The project's own HDF5 layout, which docs/formats.md sets out."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from fastpsr.engine.columns import Column
from fastpsr.engine.fields import Coded, Field
from fastpsr.engine.files import File
from fastpsr.errors import InputError
from fastpsr.io import arrow
from fastpsr.io.formats.arrays import ArraySheet, Entry, by_class
from fastpsr.io.sheets import Batch, Roles, Sheet, are_measures
from fastpsr.support.checks import check_version
from fastpsr.trials.provenance import Provenance

T = TypeVar("T")
FORMAT, VERSION = "fastpsr-store", 1
_FORM = "fastpsr store"
_BATCH_ROWS = 1 << 17


def read_store(
    file: File, entries: Mapping[str, Entry], attributes: Mapping[str, Any]
) -> list[Sheet]:
    version = attributes.get("version")
    check_version(
        file.name, "store", version.item() if isinstance(version, np.generic) else version, VERSION
    )
    try:
        steps, systems = (
            tuple(map(str, json.loads(attributes[name]))) for name in ("steps", "systems")
        )
        if "tar" in entries:
            sheets = by_class(file, _FORM, entries)
        else:
            sheets = [StoreSheet(file, entries, json.loads(attributes["columns"]))]
    except (KeyError, TypeError, json.JSONDecodeError) as error:
        raise InputError(f"{file.name} is a damaged store ({error}). Write it again.") from None
    stored = Provenance.from_record(steps, systems)
    meaning = replace(stored.meaning, calibrated=bool(attributes.get("calibrated")))
    for sheet in sheets:
        sheet.stored = replace(stored, meaning=meaning, simulated=bool(attributes.get("simulated")))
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
        ids = tuple(column["name"] for column in columns if column["id"])
        labels, weights = (
            ("labels",) * ("labels" in entries),
            ("weights",) * ("weights" in entries),
        )
        by_row = tuple(path for kind, path in self._columns.values() if kind != "text")
        super().narrow(Roles(("scores",), labels + weights, by_row))
        self._rows = entries["scores"].shape[0]
        # A user's column may have the name of one of the store's own arrays.
        own = {f"/{name}" if name in self._columns else name: name for name in ("scores", *labels)}
        self.roles, self.names = Roles(tuple(own)[:1], tuple(own)[1:], ids), [*own, *self._columns]
        self._columns |= {name: ("numbers", path) for name, path in own.items()}
        self.entries |= {name: entries[path] for name, path in own.items()}
        self.weights = self.in_place("weights") if "weights" in entries else None
        self._values = cache(self._read_values)

    def narrow(self, roles: Roles) -> None:
        """Its columns are all of one length already."""

    def field(self, name: str) -> Field:
        kind, path = self._columns[name]
        if kind == "codes":
            values = self._values(path).to_pylist
            return Field(
                lambda: Coded(self.in_place(path), values()),
                is_measure=lambda: are_measures(values()),
            )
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
                kind, path = self._columns[name]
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
