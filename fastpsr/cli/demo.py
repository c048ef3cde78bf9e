"""The paper's comparison of four rules, on simulated scores."""

import shlex
import tempfile
from pathlib import Path
from typing import Any

from fastpsr.calibration.fit import fit
from fastpsr.display.parts import Part, TextTable, cost, trials
from fastpsr.errors import FitError, OutputError, warn
from fastpsr.evaluation.evaluate import evaluate
from fastpsr.experiments.sweeps.sweep import sweep
from fastpsr.io.loading import load
from fastpsr.io.simulator import simulate
from fastpsr.reporting.report import report
from fastpsr.rules.family import NAMED
from fastpsr.support.atomic import check_output
from fastpsr.support.checks import whole


def compare_rules(trials: int, out: str | None, seed: int) -> dict[str, Any]:
    """Train on `trials` and measure on two thirds as many, as the paper's sets are sized."""
    whole(trials, "--trials", 1000)
    command = shlex.join(["fastpsr", "demo", "--trials", str(trials), "--seed", str(seed)])
    with tempfile.TemporaryDirectory(prefix="fastpsr-") as scratch:
        folder = Path(out or scratch)
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise OutputError(f"cannot make the folder {folder}: {error.strerror}.") from None
        sets = []
        for number, (name, size) in enumerate([("dev", trials), ("eval", trials * 2 // 3)]):
            path = folder / f"simulated_{name}.h5"
            simulate(path, size, seed=2 * whole(seed, "--seed", 0) + number)
            sets.append(load(path))
        dev, test = sets

        rows, models = [], {}
        for name, (alpha, beta) in NAMED.items():
            row: dict[str, Any] = {"rule": name, "alpha": alpha, "beta": beta}
            try:
                model = fit(dev, name)
            except FitError as error:
                rows.append(row | {"status": error.status})
                continue
            model.save(folder / f"simulated_{name}.json")
            result = evaluate(test, model)
            row |= {"status": "ok", "weights": model.weights.tolist(), "offset": model.offset}
            rows.append(row | {"c_primary": result.c_primary, "cllr": result.cllr})
            models[result.c_primary] = model

        page, best = Path(out or ".", "fastpsr-demo.html"), models[min(models)] if models else None
        try:
            check_output(page)
        except OutputError as error:
            warn(f"no report: {error}")
            written, result = None, evaluate(test, best)
        else:
            grid, written = sweep(dev, test, taus=range(-8, 1)), str(page)
            result = report(test, page, best, sweep=grid, command=command)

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
        "report": written,
    }


def in_words(result: dict[str, Any]) -> list[Part]:
    rows = [["calibration", "alpha", "beta", "Cprimary", "Cllr"]]
    for row in result["rules"]:
        figures = ["-", "-", row["status"]]
        if row["status"] == "ok":
            figures = [cost(row["c_primary"], 4), cost(row["cllr"], 4)]
        rows.append([row["rule"], f"{row['alpha']:g}", f"{row['beta']:g}", *figures])
    rows.append(
        ["PAV reference", "", "", cost(result["min_c_primary"], 4), cost(result["min_cllr"], 4)]
    )
    lines: list[Part] = [
        f"Trained at prior 0.5 on {trials(**result['development'])}",
        f"Measured on another {trials(**result['evaluation'])}",
        "",
        TextTable(rows),
        "",
        "Lower is better. Cprimary counts only high thresholds, and Cllr counts all. The PAV",
        "reference has seen the held-out labels: no rising calibration can beat it.",
        "",
    ]
    if result["out"]:
        lines.append(f"The scores and models are in {result['out']}")
    if result["report"]:
        lines.append(f"Wrote a report on the best of them to {result['report']}")
    return lines
