"""What must hold before two files' rows are paired by position, which nothing else could check."""

import numpy as np

from fastpsr.engine.columns import ranges
from fastpsr.errors import InputError, counted
from fastpsr.formats.chains import Chain
from fastpsr.loading.roles import holds_row_numbers
from fastpsr.loading.trial_files import TrialFile
from fastpsr.notes.kinds import ADD_SHARDS


def check_pair_by_position(base: TrialFile, other: TrialFile, *, by_row: bool) -> None:
    """The rows must be equally many, in all and in each shard, and in no known other order."""
    if base.meanings and not other.meanings:  # so that every command words it alike
        base, other = other, base
    if base.rows != other.rows:
        way = f" {ADD_SHARDS}." if base.scores and other.scores else ""
        if other.scorer:
            way = " To score row k of two sets of vectors against each other, add --paired."
        raise InputError(
            f"{base.name} has {counted(base.rows, 'trial')} and {other.name} has {other.rows:,}. "
            "Without ids in both, rows pair by position: give the same trials, or name the ids "
            f"with --ids and --key-ids.{way}"
        )
    if isinstance(base.sheet, Chain) and isinstance(other.sheet, Chain):
        ours, theirs = base.sheet.lengths, other.sheet.lengths
        if len(ours) == len(theirs) and ours != theirs:
            raise InputError(
                f"the shards of {base.name} and of {other.name} differ in length. Without ids, "
                "rows pair by position: give the same trials."
            )
    for file, partner in () if by_row else ((base, other), (other, base)):
        if _is_shuffled(file):
            raise InputError(
                f"the row numbers that were saved with {file.name} are out of order, and "
                f"{partner.name} has no ids, so it is not known which rows belong together. Save "
                "both with their index or, if they are in one order, add --ids ''."
            )


def _is_shuffled(file: TrialFile) -> bool:
    """Whether it has pandas' or R's row numbers, and those ever fall."""
    sheet = file.sheet
    if not sheet or isinstance(sheet, Chain):  # each shard may count from 0
        return False
    for name in (name for name in sheet.names if holds_row_numbers(sheet, name)):
        numbers = sheet.field(name).numbers
        for start, stop in ranges(numbers):
            part = numbers.read(max(start - 1, 0), stop)
            if ((np.diff(part) < 0) & (part[1:] > 1)).any():  # joined frames start again
                return True
    return False
