"""LLRs in the layouts that users' other tools read."""

from pathlib import Path

from fastpsr.engine.executor import Executor
from fastpsr.errors import InputError
from fastpsr.io.formats.arrays import ArraySheet
from fastpsr.io.formats.frames import FrameSheet
from fastpsr.io.formats.matrices import MatrixSheet
from fastpsr.io.formats.text.sheet import TextSheet
from fastpsr.io.formats.text.writers import rewrite_text
from fastpsr.io.loading import Trials
from fastpsr.io.sheets import Sheet
from fastpsr.io.writers.arrays import rewrite_arrays
from fastpsr.io.writers.matrix import write_matrix
from fastpsr.io.writers.tables import write_parquet, write_text
from fastpsr.support.atomic import PathLike, is_store_name


def write(trials: Trials, path: PathLike, format: str | None, executor: Executor) -> str:
    """Write tables of LLRs, and return the format that was chosen."""
    sheets = [base.sheet for base in trials.bases]
    sheet, format = sheets[0], format or _by_name(sheets[0], path)
    if format == "same" and trials.sharded:
        format = "store" if sheet.has_arrays else "text"  # many files have no one layout
    same = format == "same"
    if format == "store" or (same and isinstance(sheet, ArraySheet) and sheet.roles):
        from fastpsr.io.storing import write_store

        write_store(
            trials.tables,
            path,
            trials.provenance,
            executor,
            labelled=trials.labelled,
        )
    elif format == "parquet" or (same and isinstance(sheet, FrameSheet)):
        write_parquet(trials, path)
    elif format == "bosaris" or (same and isinstance(sheet, MatrixSheet)):
        write_matrix(trials, path)
    elif format == "text":
        write_text(trials, path)
    elif isinstance(sheet, TextSheet) and len(sheets) == 1:
        rewrite_text(trials, sheet, path)
    elif len({getattr(each, "file", each) for each in sheets}) == 1:
        rewrite_arrays(trials, path)
    else:
        raise InputError(
            "a file for each class has no one layout to write. Apply the model to each file in "
            "turn, or choose a --format."
        )
    return format


def _by_name(sheet: Sheet, path: PathLike) -> str:
    """The input's own layout, unless the end of the output's name promises another."""
    ending = Path(path).suffix.lower()
    is_text = isinstance(sheet, TextSheet)
    if ending in (".parquet", ".pq"):
        return "parquet"
    if is_store_name(path):
        return "same" if sheet.linked else "store"  # only HDF5 has linked files: itself at least
    if ending in (".txt", ".gz"):
        return "same" if is_text else "text"
    if ending in (".csv", ".tsv"):
        alike = sheet.form == ending[1:].upper() or ending in sheet.name.lower()
        return "same" if is_text and alike else "text"
    if ending in (".npy", ".npz") and sheet.form != ending[1:]:
        raise InputError(f"only an {ending} input is written as {ending}. Choose another name.")
    return "same"
