"""Matrices with their ids in HDF5 or MATLAB files, as BOSARIS and similar toolkits save them."""

from typing import NamedTuple

from fastpsr.sheets.arrays import ArraySheet
from fastpsr.sheets.sheet import Sheet


class Dialect(NamedTuple):
    """What a toolkit calls the ids along each side."""

    name: str
    row_ids: str
    column_ids: str


BOSARIS = Dialect("BOSARIS", "ID/row_ids", "ID/column_ids")  # and hyperion


_DIALECTS = (
    BOSARIS,
    Dialect("SIDEKIT", "modelset", "segset"),
    Dialect("DCA-PLDA", "enroll_ids", "test_ids"),
    Dialect("DCA-PLDA", "train_ids", "test_ids"),
)


_ARRAYS = {  # each matrix by its names in HDF5 and in MATLAB
    "scores": ("scores", "scoremat"),
    "scored": ("score_mask", "scoremask"),
    "key": ("trial_mask", "mask", "trialmask"),
    "tar": ("target_mask", "tar"),
    "non": ("nontarget_mask", "non"),
}


def dialect_of(sheet: Sheet | None) -> Dialect | None:
    """Which toolkit's layout a sheet is in, or None if it holds no matrix with such ids."""
    if not isinstance(sheet, ArraySheet) or sheet.format not in ("hdf5", "matlab"):
        return None
    shapes = [sheet.matrices[name].shape for name in arrays_in(sheet).values()]
    dialects = (each for each in _DIALECTS if {each.row_ids, each.column_ids} <= set(sheet.names))
    return next(dialects, None) if any(len(shape) == 2 for shape in shapes) else None


def arrays_in(sheet: ArraySheet) -> dict[str, str]:
    """For each role in `_ARRAYS`, the name of the sheet's matrix that has it."""
    found = ((role, name) for role, own in _ARRAYS.items() for name in own if name in sheet.names)
    return dict(reversed(list(found)))
