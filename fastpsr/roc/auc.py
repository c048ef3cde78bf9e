"""The area under the ROC."""

import numpy as np

from fastpsr.roc.curve import Roc


def area_under(roc: Roc) -> float:
    """The chance that a target scores above a non-target, with half for a tie."""
    pairs = np.sum(roc.tar * (np.cumsum(roc.non) - roc.non / 2))
    return float(pairs / (roc.non.sum() * roc.tar.sum())) + roc.hidden_area
