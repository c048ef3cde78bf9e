"""The work behind `fastpsr demo`: the paper's comparison of four rules, on simulated scores."""

import shlex
import tempfile
from pathlib import Path
from typing import Any, Literal

import fastpsr
from fastpsr.cli.terminal import Result
from fastpsr.display.grids import Grid, Part
from fastpsr.display.numbers import cost
from fastpsr.display.phrases import trials
from fastpsr.errors import FitError, OutputError
from fastpsr.notes.note import Note, gathering, warn
from fastpsr.support.atomic import check_output
from fastpsr.support.checks import whole

Row = dict[str, Any]


def compare_rules(size: int, out: str | None, seed: int) -> Result:
    """Train on `size` trials and measure on two thirds as many, the ratio in the paper."""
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
        rules, spline, best = _fit_each(dev, test, folder)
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
        "spline": spline,
        "min_c_primary": result.min_c_primary,
        "min_cllr": result.min_cllr,
        "out": out,
        "report": page,
    }
    parts: list[Part] = [
        f"Trained at prior 0.5 on {trials(dev)}",
        f"Measured on another {trials(test)}",
        "",
        _table(rules, spline, result),
        "",
        "Lower is better. Cprimary counts only high thresholds, and Cllr counts all. The PAV",
        "reference has seen the held-out labels: no monotonic calibration can beat it.",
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


def _fit_each(
    dev: "fastpsr.Scores", test: "fastpsr.Scores", folder: Path
) -> tuple[list[Row], Row, "fastpsr.Model | None"]:
    """A document for each rule, one for the log rule's spline, and the model of least Cprimary."""
    from fastpsr.rules.family import NAMED

    models = {}

    def measured(rule: str, shape: Literal["affine", "spline"]) -> Row:
        row: Row = {"rule": rule, "alpha": NAMED[rule][0], "beta": NAMED[rule][1]}
        try:
            with gathering() as notes:
                model = fastpsr.fit(dev, rule, shape=shape)
            warn(*(note for note in notes if note.kind != "misfit"))  # the table shows that
        except FitError as error:
            return row | {"status": error.status}
        model.save(folder / f"simulated_{rule if shape == 'affine' else shape}.json")
        result = fastpsr.evaluate(test, model)
        models[result.c_primary] = model
        row["status"] = "ok"
        if shape == "affine":
            row |= {"weights": model.weights.tolist(), "offset": model.offset}
        return row | {"c_primary": result.c_primary, "cllr": result.cllr}

    rules = [measured(rule, "affine") for rule in NAMED]
    return rules, measured("log", "spline"), models[min(models)] if models else None


def _writable(page: Path) -> str | None:
    try:
        check_output(page)
    except OutputError as error:
        warn(Note("no_report", why=str(error)))
        return None
    return str(page)


def _table(rules: list[Row], spline: Row, best: "fastpsr.Evaluation") -> Grid:
    rows = []
    for row in [*rules, spline | {"rule": "log, as a spline"}]:
        figures = ["-", "-", row["status"]]
        if row["status"] == "ok":
            figures = [cost(row["c_primary"], 4), cost(row["cllr"], 4)]
        rows.append([row["rule"], f"{row['alpha']:g}", f"{row['beta']:g}", *figures])
    rows.append(["PAV reference", "", "", cost(best.min_c_primary, 4), cost(best.min_cllr, 4)])
    return Grid.of(["calibration", "alpha", "beta", "Cprimary", "Cllr"], rows)
