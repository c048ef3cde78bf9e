"""Each command's JSON document as lines and tables for a person to read."""

from fastpsr.views.contents import info, model
from fastpsr.views.evaluations import comparison, evaluation
from fastpsr.views.parts import Grid, Part, trials
from fastpsr.views.studies import demo, selection, sweep, sweep_rows

__all__ = [
    "Grid",
    "Part",
    "comparison",
    "demo",
    "evaluation",
    "info",
    "model",
    "selection",
    "sweep",
    "sweep_rows",
    "trials",
]
