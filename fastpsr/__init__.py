"""Calibrate and evaluate detector scores with prior-weighted proper scoring rules.

>>> import fastpsr
>>> scores = fastpsr.Scores(tar=[1, 1, 1, 0], non=[1, 0, 0, 0])
>>> model = fastpsr.fit(scores, rule="brier", prior=0.01)
>>> round(fastpsr.evaluate(scores, model=model).cllr, 4)
0.8113
"""

from importlib import import_module
from typing import TYPE_CHECKING

from fastpsr._version import __version__
from fastpsr.errors import (
    CollapseError,
    FastpsrError,
    FastpsrWarning,
    FitError,
    InputError,
    OutputError,
    SeparationError,
)

if TYPE_CHECKING:
    from fastpsr.fitting.training import fit
    from fastpsr.inventory import describe
    from fastpsr.io.loading import load
    from fastpsr.io.writing import apply, save
    from fastpsr.isotonic import Pav, pav
    from fastpsr.metrics import evaluate
    from fastpsr.models.base import Convergence, Model, Training
    from fastpsr.models.files import load_model
    from fastpsr.models.kinds import AffineModel, ConditionalModel, PavModel
    from fastpsr.objectives import objective
    from fastpsr.reporting import report
    from fastpsr.results import Decomposition, Evaluation, Group, OperatingPoint, Protocol
    from fastpsr.rules import Rule
    from fastpsr.scores import Scores
    from fastpsr.simulation import simulate
    from fastpsr.sweeping.grid import sweep
    from fastpsr.sweeping.outcome import Sweep, SweepCell
    from fastpsr.tracing import Curves, curves
else:
    # Each name is imported at its first use: Numba and SciPy take most of a second to load.
    _HOMES = {
        "fitting.training": ["fit"],
        "inventory": ["describe"],
        "io.loading": ["load"],
        "io.writing": ["apply", "save"],
        "isotonic": ["Pav", "pav"],
        "metrics": ["evaluate"],
        "models.base": ["Convergence", "Model", "Training"],
        "models.files": ["load_model"],
        "models.kinds": ["AffineModel", "ConditionalModel", "PavModel"],
        "objectives": ["objective"],
        "reporting": ["report"],
        "results": ["Decomposition", "Evaluation", "Group", "OperatingPoint", "Protocol"],
        "rules": ["Rule"],
        "scores": ["Scores"],
        "simulation": ["simulate"],
        "sweeping.grid": ["sweep"],
        "sweeping.outcome": ["Sweep", "SweepCell"],
        "tracing": ["Curves", "curves"],
    }

    def __getattr__(name):
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{home}"), name)
        if name == "plots":
            return import_module(f"{__name__}.plots")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return __all__


__all__ = [
    "AffineModel",
    "CollapseError",
    "ConditionalModel",
    "Convergence",
    "Curves",
    "Decomposition",
    "Evaluation",
    "FastpsrError",
    "FastpsrWarning",
    "FitError",
    "Group",
    "InputError",
    "Model",
    "OperatingPoint",
    "OutputError",
    "Pav",
    "PavModel",
    "Protocol",
    "Rule",
    "Scores",
    "SeparationError",
    "Sweep",
    "SweepCell",
    "Training",
    "__version__",
    "apply",
    "curves",
    "describe",
    "evaluate",
    "fit",
    "load",
    "load_model",
    "objective",
    "pav",
    "report",
    "save",
    "simulate",
    "sweep",
]
