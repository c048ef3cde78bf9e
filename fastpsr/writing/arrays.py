"""LLRs in place of the scores in a file of named arrays: HDF5, .npy or .npz."""

import shutil
import zipfile
from collections.abc import Callable, Iterable
from typing import IO, NamedTuple

import numpy as np

from fastpsr._types import Floats
from fastpsr.engine.columns import Column, pieces
from fastpsr.engine.files import File
from fastpsr.errors import InputError
from fastpsr.loading.gather import Trials
from fastpsr.sheets.arrays import ArraySheet
from fastpsr.sheets.records import RECORD, to_record
from fastpsr.support.pipes import PathLike
from fastpsr.writing import hdf5
from fastpsr.writing.base import meaning_of, opened, own_sheet
from fastpsr.writing.titles import new_title, note_no_record, title_for


class Rewritten(NamedTuple):
    """What changes in a file of arrays."""

    llrs: dict[str, Column]  # under the scores' name if that can stay, and else under a new one
    replaced: set[str]
    record: str


def llr_arrays(trials: Trials) -> Rewritten:
    """LLRs replace the array that they come from. Those of several arrays are added beside them."""
    sheet = own_sheet(trials, ArraySheet)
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
        if fused or title_for(meaning_of(trials), own, (), must_tell=False) != own:
            prefix = "" if fused else folder + slash
            if base.is_target is not None:
                prefix += "tar_" if base.is_target else "non_"
            taken = [each for each in (*sheet.entries, *llrs) if each.startswith(prefix)]
            name = prefix + new_title(meaning_of(trials), [each[len(prefix) :] for each in taken])
        llrs[name] = table.scores
    kept = {name: known for name, known in sheet.recorded.items() if name not in replaced}
    return Rewritten(llrs, replaced, to_record(kept | dict.fromkeys(llrs, (meaning_of(trials),))))


def _file(trials: Trials) -> File:
    file = own_sheet(trials, ArraySheet).file
    assert file
    return file


def rewrite_hdf5(
    trials: Trials, path: PathLike, stamp: Callable[[hdf5.Writer], None] | None = None
) -> None:
    llrs, replaced, record = llr_arrays(trials)
    size = sum(8 * column.shape[0] for column in llrs.values())
    with hdf5.creating(path, trials.provenance.paths, size, checksums=bool(stamp)) as writer:
        for name, column in llrs.items():
            writer.write(name, (values for _, values in pieces(column)), column.shape[0])
        writer.copy_the_rest(_file(trials), replaced)
        writer.file.attrs[RECORD] = record
        if stamp:
            stamp(writer)


def rewrite_npy(trials: Trials, path: PathLike) -> None:
    llrs, *others = llr_arrays(trials).llrs.values()
    if others:  # the fields tar and non of a structured array
        raise InputError(
            "an .npy file of LLRs is one array, and the input has one for each class. Write a "
            "store or a table: end the output's name in .h5 or .csv."
        )
    note_no_record(meaning_of(trials), path)
    with opened(trials, path) as stream:
        _write_npy(stream, llrs)


def rewrite_npz(trials: Trials, path: PathLike) -> None:
    """The record of what the LLRs are is the archive's comment, which NumPy does not see."""
    rewritten = llr_arrays(trials)
    llrs = {f"{name}.npy": column for name, column in rewritten.llrs.items()}
    gone = {f"{name}.npy" for name in rewritten.replaced} - set(llrs)
    with (
        opened(trials, path) as stream,
        zipfile.ZipFile(stream, "w") as new,
        zipfile.ZipFile(_file(trials).path) as old,
    ):
        new.comment = f"{RECORD} {rewritten.record}".encode()
        for member in dict.fromkeys(m for m in (*old.namelist(), *llrs) if m not in gone):
            with new.open(member, "w", force_zip64=True) as part:
                if member in llrs:
                    _write_npy(part, llrs[member])
                else:
                    with old.open(member) as source:
                        shutil.copyfileobj(source, part, 1 << 20)


def _write_npy(stream: IO[bytes], llrs: Column) -> None:
    write_npy(stream, llrs.shape, (values for _, values in pieces(llrs)))


def write_npy(stream: IO[bytes], shape: tuple[int, ...], parts: Iterable[Floats]) -> None:
    header = {"descr": np.dtype(np.float64).str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(stream, header)
    for values in parts:
        stream.write(values.data)
