"""LLRs in the input's own .npy, .npz or HDF5 layout."""

import shutil
import zipfile
from typing import IO

import numpy as np

from fastpsr.engine.columns import pieces
from fastpsr.errors import InputError
from fastpsr.io.formats.arrays import ArraySheet
from fastpsr.io.formats.base import llr_name, opened
from fastpsr.io.loading import Trials
from fastpsr.support.atomic import PathLike


def rewrite_arrays(trials: Trials, path: PathLike) -> None:
    """The same arrays, with LLRs in those that held scores."""
    sheet = trials.bases[0].sheet
    assert isinstance(sheet, ArraySheet)
    if any(table.keep for table in trials.tables):
        raise InputError(
            "leaving trials out would misalign this file's arrays. Use --format store."
        )
    llrs = {
        base.roles.scores[0]
        if len(base.roles.scores) == 1
        else llr_name(sheet.entries): table.scores
        for base, table in zip(trials.bases, trials.tables, strict=True)
    }

    def write_npy(stream: IO[bytes], name: str) -> None:
        header = {
            "descr": np.dtype(np.float64).str,
            "fortran_order": False,
            "shape": llrs[name].shape,
        }
        np.lib.format.write_array_header_1_0(stream, header)
        for _, values in pieces(llrs[name]):
            stream.write(values.data)

    if sheet.form == "npy":
        with opened(trials, path) as stream:
            write_npy(stream, next(iter(llrs)))
    elif sheet.form == "npz":
        with (
            opened(trials, path) as stream,
            zipfile.ZipFile(stream, "w") as new,
            zipfile.ZipFile(sheet.file.path) as old,
        ):
            for member in dict.fromkeys([*old.namelist(), *(f"{name}.npy" for name in llrs)]):
                with new.open(member, "w", force_zip64=True) as part:
                    if member.removesuffix(".npy") in llrs:
                        write_npy(part, member.removesuffix(".npy"))
                    else:
                        with old.open(member) as source:
                            shutil.copyfileobj(source, part, 1 << 20)
    else:
        from fastpsr.io.formats import hdf5

        size = sum(8 * column.shape[0] for column in llrs.values())
        with hdf5.creating(path, trials.provenance.paths, size) as writer:
            for name, column in llrs.items():
                writer.write(name, (values for _, values in pieces(column)), column.shape[0])
            writer.copy_the_rest(sheet.file)
