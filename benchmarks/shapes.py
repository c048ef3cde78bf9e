"""The line, the spline and PAV on public scores. With the default runs, this writes into docs/.

python -m benchmarks.shapes FOLDER [--runs 10]
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import markdown, publish
from benchmarks.real_sets import READERS, real_set, title
from benchmarks.speakers import on_all_cores

RUNS = 10
PRIORS = (0.001, 0.01, 0.05, 0.5)
MAPS = {"Affine": {}, "PAV": {"rule": "pav"}, "Spline": {"shape": "spline"}}


def held_out(folder: Path, name: str, runs: int) -> np.ndarray:
    """Rows of Cllr and each prior's DCF, as means over the runs: each map's, and the minima."""
    import fastpsr

    warnings.simplefilter("ignore", fastpsr.FastpsrWarning)
    costs = []
    for run in range(runs):
        dev, test = (
            fastpsr.Scores.from_labels(half.scores, half.labels)
            for half in real_set(folder, name).halves(run)
        )
        try:
            models = [fastpsr.fit(dev, threads=1, **options) for options in MAPS.values()]
        except fastpsr.SeparationError:
            continue
        results = [fastpsr.evaluate(test, each, priors=PRIORS, threads=1) for each in models]
        rows = [[r.cllr, *(at.act_dcf for at in r.operating_points)] for r in results]
        line = results[0]
        costs.append([*rows, [line.min_cllr, *(at.min_dcf for at in line.operating_points)]])
    assert costs, f"every half of {name} is separable"
    return np.mean(costs, axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of the public score sets")
    parser.add_argument("--runs", type=int, default=RUNS)
    options = parser.parse_args()
    show = partial(publish, "selection.md", full=options.runs == RUNS)
    found = np.array(on_all_cores(partial(held_out, options.folder, runs=options.runs), READERS))
    excess = 100 * (found[:, :-1] / found[:, -1:] - 1)

    rows = []
    for name, costs, own in zip(READERS, found, excess, strict=True):
        affine, pav, spline, _ = cllrs = costs[:, 0]
        rows.append([title(name), f"{len(real_set(options.folder, name).labels):,}"])
        rows[-1] += [*(f"{each:.4f}" for each in cllrs), f"{spline / min(affine, pav) - 1:+.1%}"]
        rows[-1].append(" / ".join(f"{each:.0f}" for each in own[:, 1:].mean(axis=1)))
    header = ["Set", "Trials", *MAPS, "Minimum", "Spline against the better", "Excess DCF, %"]
    show("shapes", markdown(header, rows))

    header = ["Excess, %", "Cllr", *(f"DCF at {prior:g}" for prior in PRIORS), "Mean DCF"]
    means = zip(MAPS, excess.mean(axis=0), strict=True)
    rows = [[name, *(f"{each:.1f}" for each in (*own, own[1:].mean()))] for name, own in means]
    show("excess", markdown(header, rows))


if __name__ == "__main__":
    main()
