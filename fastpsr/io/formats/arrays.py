"""Files of named arrays as sheets, read in place; and HDF5 files of any such arrays."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from typing import NamedTuple, TypeVar

import pyarrow as pa

from fastpsr.engine.arrays import check_array
from fastpsr.engine.columns import Column, pieces, ranges
from fastpsr.engine.fields import Field
from fastpsr.engine.files import File
from fastpsr.errors import InputError, listed
from fastpsr.io import arrow
from fastpsr.io.formats import hdf5
from fastpsr.io.formats.base import Request, Trials
from fastpsr.io.marks import RECORD, new_title, title_for, to_record, with_record
from fastpsr.io.options import names_in
from fastpsr.io.roles import MATRIX
from fastpsr.io.sheets import Batch, Entry, Roles, Sheet
from fastpsr.support.pipes import PathLike

T = TypeVar("T")


class ArraySheet(Sheet):
    """Once it is known which array has the scores, the columns are those of the same length."""

    file: File
    has_arrays = True

    def __init__(self, file: File, form: str, entries: Mapping[str, Entry]):
        super().__init__(file.name, form, list(entries))
        self.file = file
        self.entries = dict(entries)
        self.linked = linked_by(entries)
        self._opened: dict[tuple[str, bool], Column] = {}

    def narrow(self, roles: Roles) -> None:
        if not (roles.scores or roles.label):  # a key of conditions alone, or no key at all
            self.names = [name for name in self.names if len(self.entries[name].shape) == 1]
            return
        main = (*roles.scores, *roles.label)[0]
        for name in (*roles.scores, *roles.label, *roles.ids):
            shape, kind, *_ = self.entries[name]
            check_array(f"{self.name}: {name}", shape, kind if name in roles.scores else None)
            is_too_wide = shape[1:] > (1,) and name not in roles.scores
            if is_too_wide or shape[0] != self.entries[main].shape[0]:
                raise InputError(
                    f"{self.name}: {main} has shape {self.entries[main].shape} and {name} {shape}. "
                    f"There must be one row of each for every trial. {MATRIX}."
                )
        rows = self.entries[main].shape[0]
        fitting = (
            name for name, entry in self.entries.items() if entry.shape in ((rows,), (rows, 1))
        )
        self.names = list(dict.fromkeys([*roles.scores, *fitting]))

    def systems_in(self, name: str) -> int:
        return math.prod(self.entries[name].shape[1:])

    def narrow_to_table(self) -> None:
        """Keep the longest vectors, for a reader that takes every column."""
        shapes = {name: entry.shape for name, entry in self.entries.items()}
        lengths = {n: shape[0] for n, shape in shapes.items() if shape and shape[1:] in ((), (1,))}
        if not lengths:
            raise InputError(f"{self.name} has no vectors. It needs one for each column.")
        self.names = [name for name in lengths if lengths[name] == max(lengths.values())]

    def in_place(self, name: str, *, scores: bool = False) -> Column:
        if (name, scores) not in self._opened:
            self._opened[name, scores] = self.entries[name].open(scores)
        return self._opened[name, scores]

    def field(self, name: str) -> Field:
        field = cache(lambda: Field.of(name, self.in_place(name)))
        return Field(
            lambda most: field().coded_up_to(most),
            lambda: field().numbers,
            (self.texts, name),
            lambda: self.entries[name].kind == "f",
            self.entries[name].kind in "fiub",
        )

    def sample(self, name: str) -> list[str]:
        return []  # arrays are known by their names alone

    def locate(self, row: int) -> str:
        return self.at_index(0, row)

    def scan(self, work: Callable[[Batch], T]) -> Iterator[T]:
        edges = ranges(self.in_place(self.names[0]))
        return self.executor.map(lambda rows: work(self._batch(*rows)), edges)

    def _batch(self, start: int, stop: int) -> Batch:
        def column(name: str) -> pa.Array:
            return arrow.from_numpy(self.in_place(name).read(start, stop).ravel())

        return Batch(stop - start, column, partial(self.at_index, start))


def array_sheets(request: Request, form: str, entries: Mapping[str, Entry]) -> list[Sheet]:
    """The sheets of any file of named arrays. `form` names its kind in messages."""
    file = request.file
    if request.array:
        return [_only(file, form, entries, request.array)]
    if {"tar", "non"} <= set(entries) and not names_in(request.options.get("score")):
        if {"scores", "labels"} <= set(entries):
            raise InputError(
                f"{file.name} has both tar and non, and scores and labels. Choose with --score "
                f"scores, or with --tar {file.name}:tar --non {file.name}:non."
            )
        return by_class(file, form, entries)
    return [ArraySheet(file, form, entries)]


def by_class(file: File, form: str, entries: Mapping[str, Entry]) -> list[Sheet]:
    """One sheet for each of the arrays `tar` and `non`."""
    tar, non = (_only(file, form, entries, name) for name in ("tar", "non"))
    tar.is_target, non.is_target = True, False
    return [tar, non]


def linked_by(entries: Mapping[str, Entry]) -> tuple[str, ...]:
    return tuple({path for entry in entries.values() for path in entry.linked})


class Rewritten(NamedTuple):
    """What changes in a file of arrays."""

    llrs: dict[str, Column]  # under the scores' name if that can stay, and else under a new one
    replaced: set[str]
    record: str


def llr_arrays(trials: Trials) -> Rewritten:
    """LLRs replace the array that they come from. Those of several arrays are added beside them."""
    sheet = trials.own_sheet(ArraySheet)
    if any(table.keep for table in trials.tables):
        raise InputError(
            "leaving trials out would misalign this file's arrays. Use --format store."
        )
    llrs: dict[str, Column] = {}
    replaced = set()
    for base, table in zip(trials.bases, trials.tables, strict=True):
        name, *fused = base.roles.scores
        folder, slash, own = name.rpartition("/")
        if not fused:
            replaced.add(name)
        if fused or title_for(trials.meaning, own, (), must_tell=False) != own:
            prefix = "" if fused else folder + slash
            if base.sheet.is_target is not None:
                prefix += "tar_" if base.sheet.is_target else "non_"
            taken = [each for each in (*sheet.entries, *llrs) if each.startswith(prefix)]
            name = prefix + new_title(trials.meaning, [each[len(prefix) :] for each in taken])
        llrs[name] = table.scores
    kept = {name: known for name, known in sheet.recorded.items() if name not in replaced}
    return Rewritten(llrs, replaced, to_record(kept | dict.fromkeys(llrs, (trials.meaning,))))


def is_hdf5(request: Request) -> bool:
    return request.is_hdf5


def open_hdf5(request: Request) -> list[Sheet]:
    sheets = array_sheets(request, "HDF5", request.catalogue.entries)
    return with_record(sheets, request.hdf5_record)


def rewrite_hdf5(
    trials: Trials, path: PathLike, stamp: Callable[[hdf5.Writer], None] | None = None
) -> None:
    llrs, replaced, record = llr_arrays(trials)
    size = sum(8 * column.shape[0] for column in llrs.values())
    with hdf5.creating(path, trials.provenance.paths, size, checksums=bool(stamp)) as writer:
        for name, column in llrs.items():
            writer.write(name, (values for _, values in pieces(column)), column.shape[0])
        writer.copy_the_rest(trials.own_sheet(ArraySheet).file, replaced)
        writer.file.attrs[RECORD] = record
        if stamp:
            stamp(writer)


def _only(file: File, form: str, entries: Mapping[str, Entry], name: str) -> Sheet:
    """A sheet of one array, as `FILE:NAME` asks for."""
    if (name := name.lstrip("/")) not in entries:
        raise InputError(f"{file.name} has no array {name!r}. It has {listed(entries)}.")
    sheet = ArraySheet(file, form, {name: entries[name]})
    sheet.name = f"{file.name}:{name}"
    sheet.linked = linked_by(entries)
    return sheet
