"""What a format provides, what its reader and its writers are given, and what writers share."""

import gzip
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fastpsr._types import Floats, Mask
from fastpsr.engine.fields import Field
from fastpsr.engine.files import File
from fastpsr.engine.tables import Table
from fastpsr.errors import InputError
from fastpsr.io.formats import hdf5
from fastpsr.io.marks import RECORD, from_record
from fastpsr.io.options import ReadOptions
from fastpsr.io.roles import Assignment
from fastpsr.io.sheets import Sheet
from fastpsr.support.atomic import writing
from fastpsr.support.pipes import PathLike
from fastpsr.trials.meaning import Meaning
from fastpsr.trials.provenance import Provenance

S = TypeVar("S", bound=Sheet)


@dataclass(frozen=True)
class Request:
    """A file to open, with what the user said of it."""

    file: File
    array: str  # the NAME of FILE:NAME, if any
    options: ReadOptions
    alone: bool  # a row may hold only a score
    is_key: bool = False

    def starts_with(self, signature: bytes) -> bool:
        with self.file.open() as stream:
            return stream.read(len(signature)) == signature

    def refuse_array(self) -> None:
        if self.array:
            raise InputError(
                f"{self.file.name} has no named arrays. Choose its columns with --score."
            )

    @cached_property
    def zip_members(self) -> list[str]:
        """The names in a zip archive, by which its several formats are told apart."""
        if not self.starts_with(b"PK\x03\x04"):
            return []
        with self.file.open() as stream:
            try:
                return zipfile.ZipFile(stream).namelist()
            except (zipfile.BadZipFile, ValueError, RuntimeError) as error:
                raise damaged(self.file.name, error) from None

    @cached_property
    def is_hdf5(self) -> bool:
        return hdf5.is_hdf5(self.file)

    @cached_property
    def catalogue(self) -> hdf5.Catalogue:
        """That of an HDF5 file, by which its several formats are told apart."""
        return hdf5.catalogue(self.file)

    @property
    def hdf5_record(self) -> dict[str, tuple[Meaning, ...]]:
        return from_record(self.catalogue.attributes.get(RECORD), self.file.name)


@dataclass(frozen=True)
class Trials:
    """Tables, with the sheet whose rows each one follows."""

    tables: list[Table]
    bases: list[Assignment]
    provenance: Provenance
    labelled: bool
    sharded: bool = False
    scored: Assignment | None = None  # the first system's sheet, where the bases are the key's
    key_ids: Sequence[Mapping[str, Field]] = ()  # each table's, where the key is not the base

    @property
    def for_a_model(self) -> list[Table]:
        """With the ids as the key names and spells them, which is how a fit saw them."""
        pairs = zip(self.tables, self.key_ids, strict=True)
        return [replace(table, fields={**table.fields, **ids}) for table, ids in pairs]

    @property
    def meaning(self) -> Meaning:
        """That of the one system that any format but a store is given to write."""
        return self.provenance.systems[0]

    @property
    def carried(self) -> list[str]:
        """The columns of lists, structs or bytes that every sheet has."""
        first, *others = (base.sheet.carried for base in self.bases)
        shared = [name for name in first if all(name in other for other in others)]
        if self.bases[0].sheet.is_target is None:
            return shared
        return [name for name in shared if name != "label"]  # each file's class is written there

    def own_sheet(self, kind: type[S]) -> S:
        """The first sheet, for a writer of its layout. Any others must be of the same file."""
        first, *others = (base.sheet for base in self.bases)
        if any(not other.file or other.file != first.file for other in others):
            raise InputError(
                "a file for each class has no one layout to write. Apply the model to each file "
                "in turn, or choose a --format."
            )
        assert isinstance(first, kind)
        return first


class Format(NamedTuple):
    """A line of the table of formats."""

    recognises: Callable[[Request], bool]
    open: Callable[[Request], list[Sheet]]  # one sheet, or one for each class
    rewrite: Callable[[Trials, PathLike], None] | None  # LLRs in its input's layout, if it can
    endings: tuple[str, ...]  # of the names of outputs
    write: Callable[[Trials, PathLike], None] | None = None  # the LLRs of any input, if it can


class Cursor:
    """Hands out a table's LLRs in step with a scan of its sheet."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._at = 0

    def take(self, rows: int) -> tuple[Floats, Mask | None]:
        start = self._at
        self._at += rows
        if not rows:
            return np.empty(0), None
        return self._table.scores.read(start, self._at), self._table.kept(start, self._at)


@contextmanager
def opened(trials: Trials, path: PathLike) -> Iterator[Any]:
    with writing(path, trials.provenance.paths) as stream:
        if Path(path).suffix.lower() == ".gz":
            with gzip.GzipFile("", "wb", 1, stream, mtime=0) as packed:
                yield packed
        else:
            yield stream


def damaged(name: str, error: Exception) -> InputError:
    return InputError(f"{name} is damaged or cut short ({error}). Copy or write it again.")
