"""The note on trials without a usable score, for a result that is no `Evaluation`."""

from dataclasses import replace

import numpy as np

from fastpsr.calibration.llrs import Llrs
from fastpsr.engine.counts import count_trials
from fastpsr.notes.note import Note


def failure_notes(llrs: Llrs) -> list[Note]:
    """How many of each class were left out or rejected, if any were."""
    if not llrs.drop:
        return []
    usable = replace(llrs, drop=True).source
    non, tar = np.subtract(count_trials(llrs.raw), count_trials(usable)).tolist()
    kind = "rejected" if llrs.drop == "reject" else "dropped_by_class"
    return [Note(kind, n=non + tar, tar=tar, non=non)] if non or tar else []
