"""A sheet is any file seen as named columns, which can be scanned in batches, again and again."""

from abc import ABC, abstractmethod
from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from fastpsr._types import Array
from fastpsr.engine import arrow
from fastpsr.engine.codes import Coded
from fastpsr.engine.columns import Column
from fastpsr.engine.executor import Executor
from fastpsr.engine.fields import Field, check_few
from fastpsr.engine.files import File, Hole
from fastpsr.engine.spool import Spool
from fastpsr.errors import listed
from fastpsr.notes.note import Note
from fastpsr.sheets import numerals
from fastpsr.sheets.coding import Fingerprinted, TextCoder, Texts
from fastpsr.sheets.spans import Spans
from fastpsr.trials.labels import spelling
from fastpsr.trials.meaning import Meaning
from fastpsr.trials.provenance import Provenance

T = TypeVar("T")
SAMPLE_ROWS = 400
_MOST_LONE_SCANS = 4  # scans for one column, which cost about as much as copying all columns


class Batch(NamedTuple):
    """Some rows of a sheet."""

    rows: int
    column: Callable[[str], pa.Array]
    locate: Callable[[int], str]
    raw: Callable[[str], Spans | pa.Array] | None = None  # a column as it lies, if that is cheaper
    many: Callable[[Sequence[str]], pa.Array] | None = None  # the same for `cells`

    def texts(self, names: Sequence[str]) -> list[pa.Array]:
        return [arrow.as_text(self.column(name)) for name in names]

    def cells(self, names: Sequence[str]) -> pa.Array:
        """Those columns as text, row after row."""
        if self.many:
            return self.many(names)
        order = np.arange(self.rows * len(names)).reshape(len(names), -1).T.ravel()
        return arrow.joined(self.texts(names)).take(arrow.from_numpy(order))

    def block(self, names: Sequence[str], comma: bool) -> Array:
        """Those columns as a matrix of numbers."""
        if not self.many:
            return np.column_stack([self.numbers(name, comma, strict=True) for name in names])

        def locate(cell: int) -> str:
            return f"{self.locate(cell // len(names))}, in column {names[cell % len(names)]!r},"

        return numerals.parse(self.many(names), comma, locate).reshape(-1, len(names))

    def fingerprinted(self, name: str) -> Fingerprinted:
        return Fingerprinted.of((self.raw or self.column)(name))

    def numbers(self, name: str, comma: bool, *, strict: bool) -> Array:
        """Unless `strict`, a text that is not a number is a NaN."""
        column = (self.raw or self.column)(name)
        return numerals.parse(column, comma, self.locate if strict else None)


class Roles(NamedTuple):
    """What a sheet's columns are. Two label columns mean that equal values are a target."""

    scores: tuple[str, ...] = ()
    label: tuple[str, ...] = ()
    ids: tuple[str, ...] = ()


class Sheet(ABC):
    """A file as named columns. The defaults suit one whose columns have names and types."""

    format = ""  # the module that opened it
    is_file = False  # and not data in memory
    chosen = ""  # the array or the column that FILE:NAME asks for
    file: File | None = None  # where it is read in place
    linked: tuple[str, ...] = ()  # other files that hold its data
    named = True  # its names mean something, and are not just the columns' numbers
    index: tuple[str, ...] = ()  # the columns that name the rows, as a pandas index does
    carried: tuple[str, ...] = ()  # columns of lists, structs or bytes, which are not in `names`
    recorded: Mapping[str, tuple[Meaning, ...]] = {}  # the columns of scores that fastpsr wrote
    coded_together: tuple[str, ...] = ()  # whatever needs one of these will need the others

    # A store knows its own trials.
    roles: Roles | None = None
    weights: Column | None = None
    stored = Provenance()

    def __init__(self, name: str, form: str, names: Sequence[str]) -> None:
        self.name = name
        self.form = form  # what messages call its kind, such as "CSV"
        self.names = list(names)
        self.header = list(names)  # as they are written, even if empty or repeated
        self.notes: list[Note] = []
        self.coded: dict[str, Texts] = {}  # the columns that a scan has coded already
        self._samples: dict[str, pa.Array] = {}
        self._lone_scans = 0
        self._copy: _ColumnCopy | None = None

    @property
    def executor(self) -> Executor:
        return Executor(f"reading {self.name}")

    @property
    def paths(self) -> tuple[str, ...]:
        """All that is read, which no output may replace."""
        return (self.name, *self.linked) if self.is_file else self.linked

    @property
    def first_shard(self) -> "Sheet":
        return self

    @abstractmethod
    def scan(self, work: Callable[[Batch], T]) -> Iterator[T]:
        """`work` on each batch, on the executor's threads, in order."""

    def systems_in(self, name: str) -> int:
        """How many scores a column has for each trial."""
        return 1

    def in_place(self, name: str, *, scores: bool = False) -> Column | None:
        """The column itself, if it can be read where it is."""
        return None

    def labels_in_place(self, name: str) -> Column | None:
        """Some file systems store a long run of zeros as a hole, so in labels that only warns."""
        try:
            return self.in_place(name, scores=self.roles is None)
        except Hole as hole:
            self.notes.append(Note("hole_in_labels", hole=hole.fault))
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

    def decimal_comma(self, *names: str) -> bool:
        return False

    def locate(self, row: int) -> str:
        return self.rows([row], [])[0][0]

    def at_index(self, start: int, row: int) -> str:
        """Where a batch's row is, in a file that has no lines."""
        return f"index {start + row} of {self.name}"

    def rows(
        self, wanted: Sequence[int] | Array, names: Sequence[str]
    ) -> list[tuple[str, list[str]]]:
        """The place and values of each wanted row, from a scan. `wanted` must be ascending."""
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

    def columns(self, names: list[str]) -> Iterator[list[pa.Array]]:
        return self.scan(lambda batch: list(map(batch.column, names)))

    def texts(self, names: list[str]) -> Iterator[list[pa.Array]]:
        return self.scan(lambda batch: batch.texts(names))

    def contents(self) -> str:
        """What it has, for a message."""
        if self.named:
            return listed(self.names) or "no data"
        return "rows like " + listed(text for name in self.names for text in self.sample(name)[:1])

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

        return Field(coded, numbers, (self.columns, name), lambda: are_measures(self.sample(name)))

    def _code(self, name: str, most: int) -> Texts:
        """Code a column and, if it is an id, any other id that has no more than `most` values."""
        names = self.coded_together if name in self.coded_together else (name,)
        coders = {each: TextCoder() for each in names if each not in self.coded}
        scan = self.scan if name in self.coded_together else partial(self._scan_for, name)
        for parts in scan(lambda batch: {n: batch.fingerprinted(n) for n in list(coders)}):
            for each, coder in list(coders.items()):
                coder.add(parts[each])
                if each == name:
                    check_few(name, coder.count, most)
                elif coder.count > most:
                    del coders[each]
        if name not in self.coded_together:  # its field keeps it, for as long as it is wanted
            return coders[name].finish()
        self.coded |= {each: coder.finish() for each, coder in coders.items()}
        return self.coded[name]

    def _scan_for(self, name: str, work: Callable[[Batch], T]) -> Iterator[T]:
        """A scan that needs one column. Where many are asked for in turn, they come from a copy."""
        self._lone_scans += 1
        is_wide = len(self.names) > 4 * _MOST_LONE_SCANS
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


def are_labels(cells: Sequence[str], labels: frozenset[str]) -> bool:
    """Whether most are labels or empty, as in a matrix of labels and not in a list of trials."""
    return 3 * sum(not cell or spelling(cell) in labels for cell in cells) >= 2 * len(cells)


def distinct_names(names: Sequence[str]) -> list[str]:
    """Names with a number in place of an empty one, and after a repeated one."""
    result: dict[str, None] = {}
    for number, name in enumerate(names, 1):
        name = name or str(number)
        result[f"{name} ({number})" if name in result else name] = None
    return list(result)
