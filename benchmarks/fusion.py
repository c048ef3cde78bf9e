"""Fusions of many systems, separable or not.

python -m benchmarks.fusion [--trials 1M] [--folder DIR]
"""

import argparse
import tempfile
import warnings
from functools import partial
from pathlib import Path

import h5py
import numpy as np
from scipy.special import expit

from benchmarks.harness import Found, Job, markdown, measure, processor
from fastpsr.cli.parsing import count

FULL = 1_000_000
SYSTEMS = 5, 20, 50, 100
GAPS = {"overlapping": 4.0, "separable": 14.0}  # between two Gaussians, in standard deviations
ROWS = [  # a title, the set, the rule and the penalty
    ("Overlapping classes", "overlapping", "log", 0.0),
    ("Separable classes", "separable", "log", 0.0),
    ("`simulate`, nearly separable", "simulated", "log", 0.0),
    ("The same, `--regularize 1e-4`", "simulated", "log", 1e-4),
    ("The same, `--rule brier`", "simulated", "brier", 0.0),
]


def make_store(path: Path, kind: str, trials: int, systems: int) -> None:
    import fastpsr

    if kind == "simulated":
        fastpsr.simulate(path, trials, systems=systems, target_fraction=0.3)
        return
    tar, non = np.random.default_rng(0).standard_normal((2, trials // 2, systems), np.float32)
    tar += GAPS[kind] / systems**0.5
    if kind == "separable":
        assert tar.sum(axis=1).min() > non.sum(axis=1).max()
    with h5py.File(path, "w") as file:
        file["tar"], file["non"] = tar, non


def fusion(path: Path, rule: str, regularize: float) -> Job:
    import fastpsr

    warnings.simplefilter("ignore", fastpsr.FastpsrWarning)
    fastpsr.objective(fastpsr.Scores([1.0], [0.0]), [0.0], 0.0)  # to start Numba

    def run() -> Found:
        try:
            model = fastpsr.fit(fastpsr.load(path), rule, regularize=regularize)
        except fastpsr.FitError as error:
            return Found(error.status)
        return Found(np.r_[model.weights, model.offset], model.training.passes)

    return run


def check_minimum(path: Path, theta: np.ndarray, rule: str, regularize: float) -> None:
    """By NumPy alone: the classes' pulls on each parameter that has no penalty must cancel."""
    pulls, sizes = np.zeros((2, len(theta)))
    with h5py.File(path) as file:
        for name, sign in (("tar", 1), ("non", -1)):
            scores = file[name]
            for start in range(0, len(scores), 10_000):
                part = scores[start : start + 10_000]
                rows = np.c_[part, np.ones(len(part))]
                wrong = expit(-sign * (rows @ theta))
                slopes = (wrong if rule == "log" else wrong**2 * (1 - wrong)) / len(scores)
                pulls += sign * (slopes @ rows)
                sizes += slopes @ np.abs(rows)
    free = slice(-1, None) if regularize else slice(None)
    np.testing.assert_array_less(np.abs(pulls / sizes)[free], 1e-6)


def cell(path: Path, kind: str, rule: str, regularize: float) -> str:
    found = measure(partial(fusion, path, rule), regularize, repeats=1, warm=False)
    if isinstance(found.answer, str):
        assert found.answer == "separable" or (found.answer, rule) == ("collapsed", "brier")
        return f"{found.timing}, {found.memory}, {found.answer}"
    assert kind != "separable"
    check_minimum(path, found.answer, rule, regularize)
    return f"{found.timing}, {found.memory}, {found.passes} passes"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=count, default=FULL)
    parser.add_argument("--folder", help="where to put the data: 400 bytes a trial, deleted after")
    options = parser.parse_args()
    rows = [[title] for title, *_ in ROWS]
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        path, stored = Path(folder, "scores.h5"), None
        for systems in SYSTEMS:
            for row, (title, kind, rule, regularize) in zip(rows, ROWS, strict=True):
                if stored != (kind, systems):
                    make_store(path, kind, options.trials, systems)
                    stored = kind, systems
                if systems == SYSTEMS[0]:
                    cell(path, kind, rule, regularize)  # to compile
                row.append(cell(path, kind, rule, regularize))
                print(systems, title, row[-1], sep=" | ", flush=True)
    table = markdown(["Set", *(f"{systems} systems" for systems in SYSTEMS)], rows)
    print(f"{table}\n\n{processor()}.")


if __name__ == "__main__":
    main()
