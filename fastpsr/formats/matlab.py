"""MATLAB's .mat files: the default kind through SciPy, and -v7.3, which is HDF5, through h5py.

Both readers give each variable in the shape that MATLAB shows, and a struct's fields as `s/field`.
"""

import warnings
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastpsr._types import Array
from fastpsr.engine.columns import Column, Computed, InMemory
from fastpsr.engine.files import File
from fastpsr.errors import InputError, damaged
from fastpsr.formats import hdf5
from fastpsr.formats.base import Format, Request
from fastpsr.sheets import names
from fastpsr.sheets.arrays import ArraySheet, Entry
from fastpsr.sheets.sheet import Sheet

_FORM = "MATLAB"
_HEADER_BYTES = 128  # which end in a mark of the byte order


class Variable(NamedTuple):
    """A matrix, and the same transposed. Texts are a column, with one in each row."""

    shown: Entry
    transposed: Entry

    @classmethod
    def of(cls, values: Array) -> "Variable":
        return cls(Entry.of(values), Entry.of(values.T))

    @property
    def by_trial(self) -> Entry:
        """Trials may run down or across, so they are taken to run along the longer side."""
        rows, columns = self.shown.shape
        entry = self.shown if rows >= columns else self.transposed
        if not rows * columns:
            return Entry((0,), entry.kind, lambda _: InMemory(np.empty(0)))
        if min(rows, columns) > 1:
            return entry
        return Entry(entry.shape[:1], entry.kind, lambda s: Computed(np.ravel, (entry.open(s),)))


def _recognises(request: Request) -> bool:
    header = request.start[:_HEADER_BYTES]
    return header.startswith(b"MATLAB") and header[_HEADER_BYTES - 2 :] in (b"IM", b"MI")


def _open(request: Request) -> Sheet:
    file, wanted = request.file, request.chosen.replace(".", "/").strip("/")
    variables = dict(_read_hdf5(file) if hdf5.is_hdf5(file) else _read_default(file))
    if not variables:
        raise InputError(
            f"{file.name} has no arrays of numbers or text. MATLAB's tables, strings and other "
            "objects cannot be read: convert them with table2struct(t, 'ToScalar', true), cellstr "
            "or struct, or use writetable."
        )
    # A struct that is named, or that is all the file holds, stands for its fields.
    structs = {name.partition("/")[0] for name in variables}
    struct = wanted or (structs.pop() if len(structs) == 1 else "")
    if fields := _fields_of(struct, variables):
        variables, wanted = fields, ""
    entries = {name: variable.by_trial for name, variable in variables.items()}
    matrices = {name: variable.shown for name, variable in variables.items()}
    if request.hints.holds == "vectors":
        matrices = {name: _by_vector(variable, entries) for name, variable in variables.items()}
    sheet = ArraySheet(file.name, _FORM, entries, file=file, matrices=matrices)
    sheet.chosen = wanted
    return sheet


def _by_vector(variable: Variable, others: Mapping[str, Entry]) -> Entry:
    """Vectors are rows, unless the file's lists of ids or speakers fit only the columns."""
    lengths = {
        entry.shape[0]
        for name, entry in others.items()
        if len(entry.shape) == 1 and (entry.kind == "U" or names.is_table_name(name))
    }
    rows, columns = variable.shown.shape
    if min(rows, columns) < 2:
        return variable.by_trial
    return variable.transposed if columns in lengths and rows not in lengths else variable.shown


def _fields_of(struct: str, variables: Mapping[str, Variable]) -> dict[str, Variable]:
    prefix = f"{struct}/"
    return {n.removeprefix(prefix): v for n, v in variables.items() if n.startswith(prefix)}


def _read_default(file: File) -> Iterator[tuple[str, Variable]]:
    from scipy.io import loadmat

    with file.open() as stream, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of objects, which are left out
        try:
            saved = loadmat(stream)  # type: ignore[arg-type]  # it takes a stream too
        except MemoryError:
            raise InputError(
                f"{file.name} is damaged, or its arrays do not fit in memory. Save it with -v7.3, "
                "which is read in blocks."
            ) from None
        except Exception as error:  # SciPy has no one error for a bad file
            raise damaged(file.name, error) from None
    for name, value in saved.items():
        if not name.startswith("__"):
            yield from _in_value(name, value)


def _in_value(name: str, value: Any) -> Iterator[tuple[str, Variable]]:
    if hasattr(value, "toarray"):  # sparse, as a mask may be
        value = value.toarray()
    if type(value) is not np.ndarray:  # SciPy has subclasses for objects and functions
        return
    if value.dtype.names and value.size == 1:
        for field in value.dtype.names:
            yield from _in_value(f"{name}/{field}", value[field].item())
    elif value.dtype.kind == "U":
        yield name, _texts(value.ravel().tolist())
    elif value.ndim != 2:
        return
    elif value.dtype.kind in "fiubc":
        yield name, Variable.of(value)
    elif value.dtype.kind == "O" and min(value.shape) == 1 and all(map(_is_text, value.flat)):
        yield name, _texts(["".join(cell.flat) for cell in value.flat])


def _is_text(cell: Any) -> bool:
    return isinstance(cell, np.ndarray) and cell.dtype.kind == "U" and cell.size <= 1


def _texts(texts: list[str]) -> Variable:
    """The rows of a char matrix are padded with blanks."""
    return Variable.of(np.array([text.rstrip() for text in texts], str).reshape(-1, 1))


def _read_hdf5(file: File) -> Iterator[tuple[str, Variable]]:
    """MATLAB stores each matrix transposed, texts as UTF-16, and a cell as references."""
    import h5py

    with hdf5.reading(file) as source:
        for name, stored in hdf5.catalogue(file).items():
            if name.startswith("#"):  # what cells and objects refer to
                continue
            dataset = source[name]
            attributes = dataset.attrs
            if "MATLAB_object_decode" in attributes or "MATLAB_sparse" in dataset.parent.attrs:
                continue
            if "MATLAB_empty" in attributes:  # it holds its shape in place of values
                yield name, Variable.of(np.empty((0, 0)))
            elif dataset.ndim != 2:
                continue
            elif _is_char(dataset):
                yield name, _texts(_rows_of_text(dataset))
            elif h5py.check_ref_dtype(dataset.dtype):
                cells = (source[reference] for reference in dataset[()].flat)
                if min(dataset.shape) == 1 and (texts := _cells_of_text(cells)):
                    yield name, _texts(texts)
            else:
                shown = Entry(stored.shape[::-1], stored.kind, partial(_transposed, file, name))
                yield name, Variable(shown, stored)


def _is_char(item: Any) -> bool:
    return item.attrs.get("MATLAB_class") in (b"char", "char")


def _rows_of_text(dataset: Any) -> list[str]:
    if "MATLAB_empty" in dataset.attrs:
        return []
    return [row.astype("<u2").tobytes().decode("utf-16-le", "replace") for row in dataset[()].T]


def _cells_of_text(cells: Iterator[Any]) -> list[str]:
    """The text in each cell, or an empty list if any cell holds something else."""
    texts = []
    for cell in cells:
        if not _is_char(cell) or len(rows := _rows_of_text(cell)) > 1:
            return []
        texts.append("".join(rows))
    return texts


def _transposed(file: File, name: str, scores: bool) -> Column:
    from fastpsr.engine.datasets import as_transposed

    with hdf5.reading(file) as source:
        return as_transposed(source[name], file)


FORMAT = Format(_recognises, _open, takes_name=True)
