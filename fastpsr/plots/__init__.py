"""Plots. Each function draws on the Axes that it is given, or else on a new one, and returns it.

None touches pyplot or Matplotlib's settings. To see a plot in a window or a notebook, pass an
Axes from `pyplot.subplots`.

`paper` has the paper's three figures, and `performance` the DET curve and the field's other
plots. `canvas` is what they all draw with, and `files` saves a plot or its points.

>>> import fastpsr
>>> from fastpsr import plots
>>> ax = plots.det(fastpsr.curves(fastpsr.Scores([0.5, 2.0], [-1.0, 1.0])))
>>> ax.get_xlabel()
'False-alarm rate (%)'
"""

from fastpsr.plots.files import export, save
from fastpsr.plots.paper import omega, pav, sweep
from fastpsr.plots.performance import bayes, det, distributions, ece, tippett

__all__ = [
    "bayes",
    "det",
    "distributions",
    "ece",
    "export",
    "omega",
    "pav",
    "save",
    "sweep",
    "tippett",
]
