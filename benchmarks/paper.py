"""The paper's experiment at its own size, on simulated scores, and its three figures.

python -m benchmarks.paper [--trials 120M] [--figures docs/figures] [--folder DIR]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import Job, markdown, measure
from fastpsr.cli.parsing import count

PLOTS = ("det", "bayes", "ece", "tippett", "distributions", "pav")


def make_set(path: Path, trials: int, seed: int) -> Job:
    """Half the trials are of each gender, and the males' scores are 1.15 s + 3."""
    import h5py

    import fastpsr

    def job() -> None:
        fastpsr.simulate(path.with_suffix(".plain"), trials, seed=seed)
        with h5py.File(path.with_suffix(".plain")) as file:
            scores, targets = np.r_[file["tar"], file["non"]], len(file["tar"])
        male, labels = np.resize([False, True], trials), np.arange(trials) < targets
        scores[male] = 1.15 * scores[male] + 3
        gender = {"gender": np.where(male, b"m", b"f")}
        fastpsr.save(fastpsr.Scores.from_labels(scores, labels, conditions=gender), path)
        with h5py.File(path, "r+") as file:
            file.attrs["simulated"] = True

    return job


def one_fit(folder: Path) -> Job:
    import fastpsr

    return lambda: fastpsr.fit(fastpsr.load(folder / "dev.plain")).training.passes


def one_sweep(folder: Path, ending: str, by: str | None) -> Job:
    import fastpsr

    def job() -> dict:
        dev, test = (fastpsr.load(folder / f"{name}.{ending}") for name in ("dev", "eval"))
        return fastpsr.sweep(dev, test, by=by).to_dict()

    return job


def every_plot(folder: Path) -> Job:
    import fastpsr
    from fastpsr import plots

    def job() -> int:
        curves = fastpsr.curves(fastpsr.load(folder / "dev.plain"), fastpsr.AffineModel([0.2], 2))
        for kind in PLOTS:
            plots.save(getattr(plots, kind)(curves), folder / f"{kind}.pdf")
        return max((folder / f"{kind}.pdf").stat().st_size for kind in PLOTS)

    return job


def draw(folder: Path, result: dict, figures: Path) -> None:
    import fastpsr
    from fastpsr import plots

    def curves(rule: str) -> fastpsr.Curves:
        (cell,) = (c for c in result["cells"] if (c["rule"], c["tau"]) == (rule, -2))
        parts = {value: fastpsr.AffineModel(**part) for value, part in cell["models"].items()}
        model, label = fastpsr.ConditionalModel(("gender",), parts), f"{rule}, τ = {cell['tau']:g}"
        return fastpsr.curves(fastpsr.load(folder / "eval.h5"), model, label=label)

    figures.mkdir(exist_ok=True)
    plots.save(plots.omega(), figures / "omega.png")
    plots.save(plots.sweep(result), figures / "sweep.png")
    plots.save(plots.pav(curves("log"), curves("brier")), figures / "pav.png")


def best(result: dict, rule: str) -> dict:
    cells = [cell for cell in result["cells"] if cell["rule"] == rule and cell["status"] == "ok"]
    return min(cells, key=lambda cell: (cell["c_primary"], -cell["tau"]))


def findings(result: dict) -> str:
    rows, near = [], 1.05 * result["min_c_primary"]
    for rule in dict.fromkeys(cell["rule"] for cell in result["cells"]):
        costs = {c["tau"]: c["c_primary"] for c in result["cells"] if c["rule"] == rule}
        good = sum(cost is not None and cost <= near for cost in costs.values())
        cell = best(result, rule)
        rows.append(
            [
                rule,
                f"{costs[0]:.4f}",
                f"{cell['c_primary']:.4f}",
                f"{cell['tau']:g}",
                f"{good} of {len(costs)}",
            ]
        )
    rows.append(["PAV calibrator", "", f"{result['pav']['c_primary']:.4f}", "", ""])
    rows.append(["Test minimum", "", f"{result['min_c_primary']:.4f}", "", ""])
    return markdown(["Rule", "At τ = 0", "Best", "At τ", "Within 5 % of the minimum"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=count, default=120_000_000)
    parser.add_argument("--figures", type=Path, default=Path("docs/figures"))
    parser.add_argument("--folder", help="where to put the data, which is deleted afterwards")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as name:
        folder = Path(name)
        measure(make_set, folder / "dev.h5", options.trials, 0, repeats=1, warm=False)
        measure(make_set, folder / "eval.h5", options.trials * 2 // 3, 1, repeats=1, warm=False)
        measure(one_sweep, folder, "plain", None, repeats=1, warm=False)  # to compile
        jobs = {
            "One log-rule fit": measure(one_fit, folder, repeats=5, warm=True),
            "Sweep of 84 cells": measure(one_sweep, folder, "plain", None, repeats=3, warm=True),
            "The same by gender": measure(one_sweep, folder, "h5", "gender", repeats=1, warm=True),
            "Six plots as PDF": measure(every_plot, folder, repeats=1, warm=True),
        }
        draw(folder, jobs["The same by gender"].answer, options.figures)
    unit = jobs.pop("One log-rule fit").seconds
    rows = [
        [job, m.timing, f"{m.seconds / unit:.1f}", f"{m.peak_mib:.0f} MiB"]
        for job, m in jobs.items()
    ]
    print(findings(jobs["The same by gender"].answer) + "\n")
    table = markdown(["Job", "Time", "In log-rule fits", "Peak memory"], rows)
    text = f"{table}\n\nThe largest PDF is {jobs['Six plots as PDF'].answer / 1000:.0f} kB."
    print(text)


if __name__ == "__main__":
    main()
