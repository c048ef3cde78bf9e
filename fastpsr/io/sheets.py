"""A sheet is any file seen as named columns, which can be scanned in batches, again and again."""

from abc import ABC, abstractmethod
from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastpsr._types import Array
from fastpsr.engine.codes import Coded
from fastpsr.engine.columns import Column
from fastpsr.engine.executor import Executor
from fastpsr.engine.fields import Field, check_few
from fastpsr.engine.files import File, Hole
from fastpsr.engine.spool import Spool
from fastpsr.io import arrow, numerals
from fastpsr.io.coding import Fingerprinted, TextCoder, Texts
from fastpsr.io.spans import Spans
from fastpsr.trials.meaning import Meaning
from fastpsr.trials.provenance import Provenance

T = TypeVar("T")
SAMPLE_ROWS = 400
_MOST_LONE_SCANS = 4  # for one column each, which together cost about as much as a copy of them all


class Batch(NamedTuple):
    """Some rows of a sheet."""

    rows: int
    column: Callable[[str], pa.Array]
    locate: Callable[[int], str]
    raw: Callable[[str], Spans | pa.Array] | None = None  # a column as it lies, if that is cheaper

    def fingerprinted(self, name: str) -> Fingerprinted:
        return Fingerprinted.of((self.raw or self.column)(name))

    def numbers(self, name: str, comma: bool, *, strict: bool) -> Array:
        """Unless `strict`, a text that is not a number is a NaN."""
        column = (self.raw or self.column)(name)
        return numerals.parse(column, comma, self.locate if strict else None)


class Entry(NamedTuple):
    """An array that is opened only if it is used. `open(True)` says that it holds scores."""

    shape: tuple[int, ...]
    kind: str
    open: Callable[[bool], Column]
    linked: tuple[str, ...] = ()  # the files that hold its values, where those can be others


class Roles(NamedTuple):
    """What a sheet's columns are. Two label columns mean that equal values are a target."""

    scores: tuple[str, ...] = ()
    label: tuple[str, ...] = ()
    ids: tuple[str, ...] = ()


class Sheet(ABC):
    """The defaults suit a file whose columns have names and types."""

    format = ""  # its key in the table of formats
    file: File | None = None  # where it is read in place, or in part
    named = True  # its names mean something, and are not just the columns' numbers
    roles: Roles | None = None  # where the format itself fixes them
    is_target: bool | None = None  # where all its trials are of one class
    weights: Column | None = None
    lengths: Sequence[int] = ()  # the rows of each shard, once several have been scanned as one
    has_arrays = False  # its columns are read in place, and are not parsed
    can_chain = False  # it is parsed, so its shards are scanned as one sheet
    has_layout = True  # it is a file of trials, which an output can be laid out like
    summary = ""  # how it was read, where that is not a matter of columns
    is_ndx = False  # a matrix that only lists trials
    stored = Provenance()  # what a store says of its trials
    recorded: Mapping[str, tuple[Meaning, ...]] = {}  # the columns of scores that fastpsr wrote
    linked: tuple[str, ...] = ()  # other files that hold its data
    carried: tuple[str, ...] = ()  # columns of lists, structs or bytes, which can only be copied
    ids_of_trials: tuple[str, ...] = ()  # whatever needs one of these will need the others

    def __init__(self, name: str, form: str, names: Sequence[str]) -> None:
        self.name = name
        self.form = form  # what messages call its kind, such as "CSV"
        self.names = list(names)
        self.notes: list[str] = []
        self.coded: dict[str, Texts] = {}  # the columns that a scan has coded already
        self._samples: dict[str, pa.Array] = {}
        self._lone_scans = 0
        self._copy: _ColumnCopy | None = None

    @property
    def executor(self) -> Executor:
        return Executor(f"reading {self.name}")

    @property
    def first_shard(self) -> "Sheet":
        return self

    @abstractmethod
    def scan(self, work: Callable[[Batch], T]) -> Iterator[T]:
        """`work` on each batch, on the executor's threads, in order."""

    def narrow(self, roles: Roles) -> None:  # noqa: B027
        """Drop any columns that, given these roles, do not have a row for each trial."""

    def systems_in(self, name: str) -> int:
        """How many scores a column has for each trial."""
        return 1

    def suits(self, ending: str) -> bool:
        """Whether one of its format's endings, on an output, stands for its very own layout."""
        return True

    def in_place(self, name: str, *, scores: bool = False) -> Column | None:
        """The column itself, if it can be read where it is."""
        return None

    def labels_in_place(self, name: str) -> Column | None:
        """Some file systems store a long run of zeros as a hole, so in labels that only warns."""
        try:
            return self.in_place(name, scores=self.roles is None)
        except Hole as hole:
            fault, _, _advice = str(hole).partition(". ")
            self.notes.append(f"{fault}, which was read as non-targets.")
            return self.in_place(name)

    def sample(self, name: str) -> list[str]:
        """Some of a column's first values. One scan takes those of all the columns."""
        if name not in self._samples:
            names = list(dict.fromkeys([name, *self.names]))
            first = next((batch for batch in self.scan(lambda batch: batch) if batch.rows), None)
            if not first:
                return []
            rows = min(first.rows, 50 * SAMPLE_ROWS)
            some = arrow.from_numpy(np.arange(0, rows, -(-rows // SAMPLE_ROWS)))
            self._samples |= {each: first.column(each).take(some) for each in names}
        return list(arrow.as_text(self._samples[name]).to_pylist())

    def decimal_comma(self, name: str) -> bool:
        return False

    def locate(self, row: int) -> str:
        return self.rows([row], [])[0][0]

    def at_index(self, start: int, row: int) -> str:
        """Where a batch's row is, in a file that has no lines."""
        return f"index {start + row} of {self.name}"

    def rows(
        self, wanted: Sequence[int] | Array, names: Sequence[str]
    ) -> list[tuple[str, list[str]]]:
        """For each of some rising rows, where it is and what it holds. This scans the sheet."""
        rows = np.asarray(wanted, np.int64)
        found: list[tuple[str, list[str]]] = []
        start = 0
        for batch in self.scan(lambda batch: batch):
            own = rows[len(found) : rows.searchsorted(start + batch.rows)] - start
            start += batch.rows
            if len(own):  # or else its columns need not be decoded
                chosen = arrow.from_numpy(own)
                columns = [arrow.as_text(batch.column(name).take(chosen)) for name in names]
                for i, row in enumerate(own.tolist()):
                    found.append((batch.locate(row), [column[i].as_py() for column in columns]))
            if len(found) == len(rows):
                break
        return found

    def texts(self, names: list[str]) -> Iterator[list[pa.Array]]:
        return self.scan(lambda batch: [arrow.as_text(batch.column(name)) for name in names])

    def field(self, name: str) -> Field:
        """A column that is read if and when it is asked for."""

        def coded(most: int) -> Coded:
            texts = self.coded.get(name) or self._code(name, most)
            return texts.coded(name, most)

        def numbers() -> Column:
            spool = Spool()
            comma = self.decimal_comma(name)
            for values in self._scan_for(
                name, lambda batch: batch.numbers(name, comma, strict=False)
            ):
                spool.append(values)
            return spool

        return Field(coded, numbers, (self.texts, name), lambda: are_measures(self.sample(name)))

    def _code(self, name: str, most: int) -> Texts:
        """Code a column and, if it is an id, any other id that has no more than `most` values."""
        names = self.ids_of_trials if name in self.ids_of_trials else (name,)
        coders = {each: TextCoder() for each in names if each not in self.coded}
        scan = self.scan if name in self.ids_of_trials else partial(self._scan_for, name)
        for parts in scan(lambda batch: {n: batch.fingerprinted(n) for n in list(coders)}):
            for each, coder in list(coders.items()):
                coder.add(parts[each])
                if each == name:
                    check_few(name, coder.count, most)
                elif coder.count > most:
                    del coders[each]
        if name not in self.ids_of_trials:  # its field keeps it, for as long as it is wanted
            return coders[name].finish()
        self.coded |= {each: coder.finish() for each, coder in coders.items()}
        return self.coded[name]

    def _scan_for(self, name: str, work: Callable[[Batch], T]) -> Iterator[T]:
        """A scan that needs one column. Where many are asked for in turn, they come from a copy."""
        self._lone_scans += 1
        is_wide = len(self.names) > 4 * _MOST_LONE_SCANS and not self.has_arrays
        if not (is_wide and self._lone_scans > _MOST_LONE_SCANS and name in self.names):
            return self.scan(work)
        self._copy = self._copy or _ColumnCopy(self)
        return map(work, self._copy.batches(name, self.locate))


class _ColumnCopy:
    """A sheet in one scratch file, from which a column can be read without the others."""

    def __init__(self, sheet: Sheet) -> None:
        self._names = list(sheet.names)
        self._spool = Spool()
        self._edges = array("q", [0])  # of each batch's columns in turn
        self._types: list[pa.DataType] = []
        known: dict[pa.DataType, pa.DataType] = {}  # so that each type is held once
        for columns in sheet.scan(lambda batch: [_packed(batch.column(n)) for n in self._names]):
            self._spool.append(np.frombuffer(b"".join(data for _, data in columns), np.uint8))
            for kind, data in columns:
                self._types.append(known.setdefault(kind, kind))
                self._edges.append(self._edges[-1] + len(data))

    def batches(self, name: str, locate: Callable[[int], str]) -> Iterator[Batch]:
        first = 0
        for at in range(self._names.index(name), len(self._types), len(self._names)):
            data = np.empty(self._edges[at + 1] - self._edges[at], np.uint8)
            self._spool.read_into(self._edges[at], data)
            schema = pa.schema([(name, self._types[at])])
            record = pa.ipc.read_record_batch(pa.py_buffer(data), schema)
            yield Batch(len(record), record.column, partial(_located, locate, first))
            first += len(record)


def _packed(column: pa.Array) -> tuple[pa.DataType, pa.Buffer]:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    return column.type, pa.record_batch([column], [""]).serialize()


def _located(locate: Callable[[int], str], first: int, row: int) -> str:
    return locate(first + row)


def are_measures(texts: Sequence[str]) -> bool:
    """Whether a column's values are numbers, and not all whole as an id's or a category's are."""
    present = [text for text in texts if text.lower() not in numerals.MISSING]
    return all(map(numerals.is_number, present)) and not all(map(numerals.is_whole, present))


def encode(column: pa.Array) -> tuple[list[str], Array]:
    """A batch's distinct texts, and each row's position among them."""
    encoded = pc.dictionary_encode(arrow.as_text(column))
    return encoded.dictionary.to_pylist(), arrow.to_numpy(encoded.indices)


def distinct_names(names: Sequence[str]) -> list[str]:
    """Names with a number in place of an empty one, and after a repeated one."""
    result: list[str] = []
    for number, name in enumerate(names, 1):
        if name in result:
            result.append(f"{name} ({number})")
        else:
            result.append(name or str(number))
    return result
