"""The paper's comparison of four rules, on simulated scores."""

import tempfile
from pathlib import Path
from typing import Any

from fastpsr.checks import whole
from fastpsr.errors import CollapseError, OutputError, SeparationError
from fastpsr.fitting.training import fit
from fastpsr.io.loading import load
from fastpsr.metrics import evaluate
from fastpsr.rules import NAMED
from fastpsr.simulation import simulate


def compare_rules(trials: int, out: str | None, seed: int, threads: int | None) -> dict[str, Any]:
    """Train on `trials` and measure on two thirds as many, as the paper's sets are sized."""
    whole(trials, "--trials", 1000)
    with tempfile.TemporaryDirectory(prefix="fastpsr-") as scratch:
        folder = Path(out or scratch)
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise OutputError(f"cannot make the folder {folder}: {error.strerror}.") from None
        sets = []
        for number, (name, size) in enumerate([("dev", trials), ("eval", trials * 2 // 3)]):
            path = folder / f"simulated_{name}.h5"
            simulate(path, size, seed=2 * whole(seed, "--seed", 0) + number, threads=threads)
            sets.append(load(path))
        dev, test = sets

        rows, result = [], None
        for name, (alpha, beta) in NAMED.items():
            row: dict[str, Any] = {"rule": name, "alpha": alpha, "beta": beta}
            try:
                model = fit(dev, name, threads=threads)
            except (SeparationError, CollapseError) as error:
                rows.append(
                    row
                    | {"status": "collapsed" if isinstance(error, CollapseError) else "separable"}
                )
                continue
            model.save(folder / f"simulated_{name}.json")
            result = evaluate(test, model, threads=threads)
            row |= {"status": "ok", "weights": model.weights.tolist(), "offset": model.offset}
            rows.append(row | {"c_primary": result.c_primary, "cllr": result.cllr})
        result = result or evaluate(test, threads=threads)

    development, evaluation = (
        {"n_tar": s.n_tar, "n_non": s.n_non, "simulated": True} for s in sets
    )
    return {
        "simulated": True,
        "development": development,
        "evaluation": evaluation,
        "rules": rows,
        "min_c_primary": result.min_c_primary,
        "min_cllr": result.min_cllr,
        "out": out,
    }
