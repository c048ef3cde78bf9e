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
    ClusterError,
    CollapseError,
    FastpsrError,
    FastpsrWarning,
    FitError,
    InputError,
    OutputError,
    SeparationError,
)

if TYPE_CHECKING:
    from fastpsr.bounds import Bounds
    from fastpsr.comparison import Comparison, Differences, compare
    from fastpsr.crossvalidation import cross_validate
    from fastpsr.fitting.training import fit
    from fastpsr.inventory import describe
    from fastpsr.io.loading import load, verify
    from fastpsr.io.writing import apply, save
    from fastpsr.isotonic import Pav, pav
    from fastpsr.metrics import elub, evaluate
    from fastpsr.models.base import Convergence, Model, Training
    from fastpsr.models.files import load_model
    from fastpsr.models.kinds import AffineModel, ConditionalModel, PavModel
    from fastpsr.objectives import objective
    from fastpsr.protocols import Application
    from fastpsr.reporting import report
    from fastpsr.results import (
        Bootstrap,
        Decomposition,
        Evaluation,
        Group,
        OperatingPoint,
        Protocol,
    )
    from fastpsr.rules import Rule
    from fastpsr.scores import Scores
    from fastpsr.selecting.choice import select
    from fastpsr.selecting.outcome import Candidate, Selection
    from fastpsr.simulation import simulate
    from fastpsr.sweeping.grid import sweep
    from fastpsr.sweeping.outcome import Sweep, SweepCell
    from fastpsr.tracing import Curves, curves
else:
    # Each name is imported at its first use: Numba and SciPy take most of a second to load.
    _HOMES = {
        "bounds": ["Bounds"],
        "comparison": ["Comparison", "Differences", "compare"],
        "crossvalidation": ["cross_validate"],
        "fitting.training": ["fit"],
        "inventory": ["describe"],
        "io.loading": ["load", "verify"],
        "io.writing": ["apply", "save"],
        "isotonic": ["Pav", "pav"],
        "metrics": ["elub", "evaluate"],
        "models.base": ["Convergence", "Model", "Training"],
        "models.files": ["load_model"],
        "models.kinds": ["AffineModel", "ConditionalModel", "PavModel"],
        "objectives": ["objective"],
        "protocols": ["Application"],
        "reporting": ["report"],
        "results": [
            "Bootstrap",
            "Decomposition",
            "Evaluation",
            "Group",
            "OperatingPoint",
            "Protocol",
        ],
        "rules": ["Rule"],
        "scores": ["Scores"],
        "selecting.choice": ["select"],
        "selecting.outcome": ["Candidate", "Selection"],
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
    "Application",
    "Bootstrap",
    "Bounds",
    "Candidate",
    "ClusterError",
    "CollapseError",
    "Comparison",
    "ConditionalModel",
    "Convergence",
    "Curves",
    "Decomposition",
    "Differences",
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
    "Selection",
    "SeparationError",
    "Sweep",
    "SweepCell",
    "Training",
    "__version__",
    "apply",
    "compare",
    "cross_validate",
    "curves",
    "describe",
    "elub",
    "evaluate",
    "fit",
    "load",
    "load_model",
    "objective",
    "pav",
    "report",
    "save",
    "select",
    "simulate",
    "sweep",
    "verify",
]
