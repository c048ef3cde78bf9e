"""The work behind `fastpsr demo`: the paper's comparison of four rules, on simulated scores."""

import shlex
import tempfile
from pathlib import Path
from typing import Any

import fastpsr
from fastpsr.cli.terminal import Result
from fastpsr.display.parts import Part, TextTable, cost, trials
from fastpsr.errors import FitError, OutputError, warn
from fastpsr.support.atomic import check_output
from fastpsr.support.checks import whole


def compare_rules(size: int, out: str | None, seed: int) -> Result:
    """Train on `size` trials and measure on two thirds as many, as the paper's sets are sized."""
    whole(size, "--trials", 1000)
    command = shlex.join(["fastpsr", "demo", "--trials", str(size), "--seed", str(seed)])
    with tempfile.TemporaryDirectory(prefix="fastpsr-") as scratch:
        folder = Path(out or scratch)
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise OutputError(f"cannot make the folder {folder}: {error.strerror}.") from None
        dev = _simulated(folder / "simulated_dev.h5", size, 2 * whole(seed, "--seed", 0))
        test = _simulated(folder / "simulated_eval.h5", size * 2 // 3, 2 * seed + 1)
        rules, best = _fit_each_rule(dev, test, folder)
        page = _writable(Path(out or ".", "fastpsr-demo.html"))
        if page:
            sweep = fastpsr.sweep(dev, test, taus=range(-8, 1))
            priors = [at.prior for at in sweep.operating_points]
            result = fastpsr.report(
                test, page, best, sweep=sweep, command=command, base="e", priors=priors
            )
        else:
            result = fastpsr.evaluate(test, best)

    document = {
        "simulated": True,
        "development": {"n_tar": dev.n_tar, "n_non": dev.n_non, "simulated": True},
        "evaluation": {"n_tar": test.n_tar, "n_non": test.n_non, "simulated": True},
        "rules": rules,
        "min_c_primary": result.min_c_primary,
        "min_cllr": result.min_cllr,
        "out": out,
        "report": page,
    }
    parts: list[Part] = [
        f"Trained at prior 0.5 on {trials(dev)}",
        f"Measured on another {trials(test)}",
        "",
        _table(rules, result),
        "",
        "Lower is better. Cprimary counts only high thresholds, and Cllr counts all. The PAV",
        "reference has seen the held-out labels: no rising calibration can beat it.",
        "",
    ]
    if out:
        parts.append(f"The scores and models are in {out}")
    if page:
        parts.append(f"Wrote a report on the best of them to {page}")
    return Result(document, parts)


def _simulated(path: Path, size: int, seed: int) -> "fastpsr.Scores":
    fastpsr.simulate(path, size, seed=seed)
    return fastpsr.load(path)


def _fit_each_rule(
    dev: "fastpsr.Scores", test: "fastpsr.Scores", folder: Path
) -> tuple[list[dict[str, Any]], "fastpsr.Model | None"]:
    """A document for each rule, and the model with the least Cprimary."""
    from fastpsr.rules.family import NAMED

    rows = []
    models = {}
    for name, (alpha, beta) in NAMED.items():
        row: dict[str, Any] = {"rule": name, "alpha": alpha, "beta": beta}
        try:
            model = fastpsr.fit(dev, name)
        except FitError as error:
            rows.append(row | {"status": error.status})
            continue
        model.save(folder / f"simulated_{name}.json")
        result = fastpsr.evaluate(test, model)
        row |= {"status": "ok", "weights": model.weights.tolist(), "offset": model.offset}
        rows.append(row | {"c_primary": result.c_primary, "cllr": result.cllr})
        models[result.c_primary] = model
    return rows, models[min(models)] if models else None


def _writable(page: Path) -> str | None:
    try:
        check_output(page)
    except OutputError as error:
        warn(f"no report: {error}")
        return None
    return str(page)


def _table(rules: list[dict[str, Any]], best: "fastpsr.Evaluation") -> TextTable:
    rows = [["calibration", "alpha", "beta", "Cprimary", "Cllr"]]
    for row in rules:
        figures = ["-", "-", row["status"]]
        if row["status"] == "ok":
            figures = [cost(row["c_primary"], 4), cost(row["cllr"], 4)]
        rows.append([row["rule"], f"{row['alpha']:g}", f"{row['beta']:g}", *figures])
    rows.append(["PAV reference", "", "", cost(best.min_c_primary, 4), cost(best.min_cllr, 4)])
    return TextTable(rows)
