"""Each command's JSON document as lines and tables for a person to read."""

from fastpsr.display.contents import info, model
from fastpsr.display.evaluations import comparison, evaluation
from fastpsr.display.experiments import demo, selection, sweep, sweep_rows
from fastpsr.display.parts import Grid, Part, trials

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
