"""Plots. Each function draws on the Axes that it is given, or else on a new one, and returns it.

None touches pyplot or Matplotlib's settings. To see a plot in a window or a notebook, pass an
Axes from `pyplot.subplots`.

`paper` has the paper's three figures, `tradeoff` the DET and the ROC, `costs` the Bayes error and
the cross-entropy, `classes` the Tippett plot and the histograms, and `identification` the CMC and
FNIR against FPIR. All draw on a `canvas`, with its `lines`, `scales` and `legend`. `files` saves a
plot or its points.

>>> import fastpsr
>>> from fastpsr import plots
>>> ax = plots.det(fastpsr.curves(fastpsr.Scores([0.5, 2.0], [-1.0, 1.0])))
>>> ax.get_xlabel()
'False-alarm rate (%)'
"""

from fastpsr.plots.classes import distributions, tippett
from fastpsr.plots.costs import bayes, ece
from fastpsr.plots.files import export, save
from fastpsr.plots.identification import cmc, fnir
from fastpsr.plots.paper import omega, pav, sweep
from fastpsr.plots.tradeoff import det, roc

__all__ = [
    "bayes",
    "cmc",
    "det",
    "distributions",
    "ece",
    "export",
    "fnir",
    "omega",
    "pav",
    "roc",
    "save",
    "sweep",
    "tippett",
]
