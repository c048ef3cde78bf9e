"""What `select` costs on fresh data. With the default runs, this writes into docs/.

python -m benchmarks.selection [--share 1] [--voxceleb FOLDER]
"""

import argparse
import warnings
from bisect import bisect_left
from collections import Counter
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import special

from benchmarks.harness import markdown, publish
from benchmarks.speakers import draw, on_all_cores

PRIOR, EFFECT, FRESH = 0.01, 0.2, 4_000_000
TAU = float(special.logit(PRIOR))
RUNS = {2000: 50, 20_000: 30, 200_000: 15, 2_000_000: 6}


def _laplace(z: np.ndarray) -> np.ndarray:
    return -np.sign(z) * (np.log(2) + special.log_ndtr(-np.abs(z)))


# Each class's score, as a rising function of a standard normal.
SHAPES = {
    "Equal Gaussians": (lambda z: 4 + z, lambda z: z),
    "Wider targets": (lambda z: 6 + 2 * z, lambda z: z),
    "Skewed": (lambda z: 20 + 14 * z - 4 * np.exp(-z), lambda z: -15 - 25 * np.exp(-0.6 * z)),
    "Saturating": (lambda z: np.tanh((4 + z) / 2.5), lambda z: np.tanh(z / 2.5)),
    "Exponential": (lambda z: np.exp(4 + z), np.exp),
    "Heavy tails": (lambda z: 7 + _laplace(z), _laplace),
}


@cache
def fresh(shape: str) -> list[np.ndarray]:
    """Sorted scores of each class, from so many speakers that they are independent."""
    rng = np.random.default_rng(0)
    return [np.sort(side(rng.standard_normal(FRESH))) for side in SHAPES[shape]]


def cost(model: Any, tar: np.ndarray, non: np.ndarray) -> float:
    """A rising model's DCF on sorted scores."""

    def llr(score: float) -> float:
        if model.kind == "pav":
            return np.interp(score, model.knots, model.llrs)
        return model.weights[0] * score + model.offset

    p_miss, p_reject = (bisect_left(side, -TAU, key=llr) / len(side) for side in (tar, non))
    return p_miss + (1 - PRIOR) / PRIOR * (1 - p_reject)


def contest(dev: Any, tar: np.ndarray, non: np.ndarray, seed: int) -> tuple[list[float], str]:
    """The costs of the log rule at 0.5 and at the prior, `select`, and the best; and its choice."""
    import fastpsr

    warnings.simplefilter("ignore", fastpsr.FastpsrWarning)
    chosen = fastpsr.select(dev, priors=[PRIOR], seed=seed, threads=1)
    grid = fastpsr.sweep(dev, dev, taus=[0, TAU, TAU + 2, TAU - 2, -8], threads=1)
    costs = [cost(cell.model, tar, non) for cell in (*grid.cells, grid.pav) if cell.model]
    rule = chosen.chosen.rule
    name = "" if chosen.chosen == chosen.candidates[0] else rule.name if rule else "pav"
    return [*costs[:2], cost(chosen.model, tar, non), min(costs)], name


def simulated(shape: str, trials: int, run: int) -> tuple[list[float], str]:
    import fastpsr

    rng = np.random.default_rng([run, trials])
    normals, labels, speakers = draw(
        rng, round(trials**0.5), trials // 10, trials * 9 // 10, EFFECT
    )
    scores = np.where(labels, *(side(normals.astype(np.float64)) for side in SHAPES[shape]))
    return contest(
        fastpsr.Scores.from_labels(scores, labels, speakers=speakers), *fresh(shape), run
    )


def voxceleb(folder: Path, run: int) -> tuple[list[float], str]:
    """Choose on a random half of the speakers, and measure on the other half."""
    import fastpsr

    files = folder / "scores.txt.gz", folder / "veri_test.txt.gz"
    scores = fastpsr.load(files[0], key=files[1], speaker_pattern="^[^/]+")
    names = list(fastpsr.describe(scores)["conditions"]["enrol_speaker"])
    halves = np.array_split(np.random.default_rng(run).permutation(names), 2)
    dev, test = (scores.where(enrol_speaker=half, test_speaker=half) for half in halves)
    values, labels = test.arrays()
    return contest(dev, np.sort(values[labels]), np.sort(values[~labels]), run)


def row(results: list[tuple[list[float], str]]) -> list[str]:
    costs, names = np.array([costs for costs, _ in results]), [name for _, name in results]
    means = costs.mean(axis=0)
    others = ", ".join(f"{name} {n}" for name, n in Counter(filter(None, names)).most_common())
    change = f"{100 * (means[2] / means[1] - 1):+.1f} %"
    return [str(len(results)), *(f"{mean:.4f}" for mean in means), change, others or "never"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--share", type=float, default=1, help="of the default runs")
    parser.add_argument("--voxceleb", type=Path, help="has scores.txt.gz and veri_test.txt.gz")
    options = parser.parse_args()
    show = partial(publish, "choosing.md", full=options.share == 1)
    header = ["Runs", "log at 0.5", "log at 0.01", "`select`", "Best in hindsight"]
    header += ["`select` against log at 0.01", "It chose another rule"]
    if options.voxceleb:
        results = on_all_cores(partial(voxceleb, options.voxceleb), range(int(20 * options.share)))
        show("voxceleb", markdown(header, [row(results)]))
    cases = [
        (shape, trials, run)
        for shape in SHAPES
        for trials, runs in RUNS.items()
        for run in range(max(int(runs * options.share), 1))
    ]
    settings: dict[tuple[str, int], list[Any]] = {}
    for case, result in zip(cases, on_all_cores(_simulated, cases), strict=True):
        settings.setdefault(case[:2], []).append(result)
    rows = [[shape, f"{trials:,}", *row(found)] for (shape, trials), found in settings.items()]
    show("simulated", markdown(["Scores", "Trials", *header], rows))


def _simulated(case: tuple[str, int, int]) -> tuple[list[float], str]:
    return simulated(*case)


if __name__ == "__main__":
    main()
