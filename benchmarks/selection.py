"""What `select` costs on fresh data. With the default runs, this writes into docs/.

python -m benchmarks.selection [--share 1] [--real FOLDER]
"""

import argparse
import warnings
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import special

from benchmarks.harness import markdown, publish
from benchmarks.real_sets import READERS, real_set, title
from benchmarks.speakers import draw, on_all_cores

PRIOR, EFFECT, FRESH = 0.01, 0.2, 4_000_000
TAU = float(special.logit(PRIOR))
RUNS = {2000: 30, 20_000: 12, 200_000: 4, 2_000_000: 2}
REAL_RUNS = 6

Result = tuple[list[float], str] | None  # None where the classes are separable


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
    p_miss, p_reject = (bisect_left(side, -TAU, key=model.apply) / len(side) for side in (tar, non))
    return p_miss + (1 - PRIOR) / PRIOR * (1 - p_reject)


def contest(dev: Any, tar: np.ndarray, non: np.ndarray, seed: int) -> Result:
    """The costs of the log rule at 0.5 and at the prior, and of `select`; and its choice."""
    import fastpsr

    warnings.simplefilter("ignore", fastpsr.FastpsrWarning)
    try:
        lines = [fastpsr.fit(dev, tau=tau, threads=1) for tau in (0, TAU)]
    except fastpsr.SeparationError:
        return None
    found = fastpsr.select(dev, priors=[PRIOR], seed=seed, threads=1)
    name = "fallback" if found.chosen == found.fallback else found.chosen.shape or "PAV"
    return [cost(model, tar, non) for model in (*lines, found.model)], name


def simulated(case: tuple[str, int, int]) -> Result:
    import fastpsr

    shape, trials, run = case
    rng = np.random.default_rng([run, trials])
    normals, labels, speakers = draw(
        rng, round(trials**0.5), trials // 10, trials * 9 // 10, EFFECT
    )
    scores = np.where(labels, *(side(normals.astype(np.float64)) for side in SHAPES[shape]))
    return contest(
        fastpsr.Scores.from_labels(scores, labels, speakers=speakers), *fresh(shape), run
    )


def real(folder: Path, case: tuple[str, int]) -> Result:
    """Choose on one half of a public set, and measure on the other."""
    import fastpsr

    name, run = case
    half, (values, labels, _) = real_set(folder, name).halves(run)
    speakers = None if half.speakers is None else tuple(half.speakers)
    dev = fastpsr.Scores.from_labels(half.scores, half.labels, speakers=speakers)
    return contest(dev, np.sort(values[labels]), np.sort(values[~labels]), run)


def by_setting(work: Callable[[Any], Result], cases: list[Any]) -> dict[Any, list[Any]]:
    """The results of each setting, which is a case without its run."""
    settings: dict[Any, list[Any]] = {}
    for case, result in zip(cases, on_all_cores(work, cases), strict=True):
        if result:
            settings.setdefault(case[:-1], []).append(result)
    return settings


def changes(results: list[Any]) -> np.ndarray:
    """The mean cost of `select` against each baseline's."""
    means = np.mean([costs for costs, _ in results], axis=0)
    return means[2] / means[:2] - 1


def row(results: list[Any]) -> list[str]:
    means = np.mean([costs for costs, _ in results], axis=0)
    chosen = Counter(name for _, name in results).most_common()
    return [
        *(f"{mean:.4f}" for mean in means),
        *(f"{change:+.1%}" for change in changes(results)),
        ", ".join(f"{name} {n}" for name, n in chosen),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--share", type=float, default=1, help="of the default runs")
    parser.add_argument("--real", type=Path, help="study this folder of public score sets instead")
    options = parser.parse_args()
    show = partial(publish, "selection.md", full=options.share == 1)
    header = ["log at 0.5", "log at 0.01", "`select`", "Against 0.5", "Against 0.01", "It chose"]

    def runs(default: int) -> range:
        return range(max(int(default * options.share), 1))

    if options.real:
        cases = [(name, run) for name in READERS for run in runs(REAL_RUNS)]
        settings = by_setting(partial(real, options.real), cases)
        rows = [[title(name), *row(found)] for (name,), found in settings.items()]
        means = np.mean(list(map(changes, settings.values())), axis=0)
        rows.append(["Mean", "", "", "", *(f"{mean:+.1%}" for mean in means), ""])
        show("real", markdown(["Set", *header], rows))
        return
    cases = [(shape, n, run) for shape in SHAPES for n in RUNS for run in runs(RUNS[n])]
    settings = by_setting(simulated, cases)
    rows = [[shape, f"{trials:,}", *row(found)] for (shape, trials), found in settings.items()]
    show("simulated", markdown(["Scores", "Trials", *header], rows))


if __name__ == "__main__":
    main()
