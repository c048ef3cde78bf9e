"""How often 95 % intervals hold the truth. With the default runs, this writes into docs/.

python -m benchmarks.coverage [--runs 2000]
"""

import argparse
import warnings
from functools import partial
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from scipy import integrate, stats

from benchmarks.harness import markdown, publish
from benchmarks.speakers import draw, on_all_cores

RUNS, REPLICATES, PRIOR = 2000, 400, 0.05
RUNS_BY_TRIALS, REPLICATES_BY_TRIALS = 100, 120  # enough to show how far those fall short
KEYS = "cllr", "eer", "act_dcf", "min_cllr", "min_dcf"
MEAN = 6.0  # of the targets' LLRs. With twice that for variance, they are calibrated
SPREAD = (2 * MEAN) ** 0.5


class Setting(NamedTuple):
    speakers: int
    n_tar: int
    n_non: int
    effect: float


SETTINGS = [
    Setting(40, 2000, 8000, 0.3),
    Setting(200, 4000, 20_000, 0.3),
    Setting(1000, 20_000, 80_000, 0.3),
    Setting(200, 4000, 20_000, 0.05),
]


def truth() -> list[float]:
    """Cllr, EER, actual DCF, minCllr and minimum DCF over all speakers, from the two Gaussians."""
    tar, threshold = stats.norm(MEAN, SPREAD), np.log((1 - PRIOR) / PRIOR)
    cllr = integrate.quad(lambda x: tar.pdf(x) * np.logaddexp(0, -x), -60, 60)[0] / np.log(2)
    dcf = tar.cdf(threshold) + (1 - PRIOR) / PRIOR * tar.cdf(-threshold)
    return [cllr, tar.cdf(0), dcf, cllr, dcf]


def intervals(setting: Setting, by_speakers: bool, run: int) -> list[tuple[float, float]]:
    """Those five. No interval depends on another, so the rest are left out to save time."""
    import fastpsr
    from fastpsr.roc.metrics import Questions

    warnings.filterwarnings("ignore", category=fastpsr.FastpsrWarning)
    normals, labels, speakers = draw(np.random.default_rng([run, *setting[:3]]), *setting)
    llrs = np.where(labels, MEAN, -MEAN) + SPREAD * normals
    scores = fastpsr.Scores.from_labels(llrs, labels, speakers=speakers if by_speakers else None)
    count, every = REPLICATES if by_speakers else REPLICATES_BY_TRIALS, Questions.measurements
    with patch.object(
        Questions, "measurements", lambda *of: [m for m in every(*of) if m.metric.key in KEYS]
    ):
        result = fastpsr.evaluate(scores, priors=[PRIOR], bootstrap=count, seed=run, threads=1)
    found = {**result.intervals, **result.operating_points[0].intervals}
    return [found[key] for key in KEYS]


def coverage(setting: Setting, by_speakers: bool, runs: int) -> np.ndarray:
    """In per cent, for each of the five."""
    found = on_all_cores(partial(intervals, setting, by_speakers), range(runs))
    low, high = np.moveaxis(found, -1, 0)
    return 100 * np.mean((low <= truth()) & (truth() <= high), axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=RUNS)
    runs, rows = parser.parse_args().runs, []
    for setting in SETTINGS:
        covered = np.c_[
            coverage(setting, True, runs), coverage(setting, False, min(runs, RUNS_BY_TRIALS))
        ]
        sizes = [f"{n:,}" for n in setting[:3]] + [f"{100 * setting.effect:g} %"]
        rows.append(sizes + [f"{ours:.1f} ({trials:.0f})" for ours, trials in covered])
    header = ["Speakers", "Targets", "Non-targets", "Speaker effect"]
    header += ["Cllr", "EER", "Actual DCF", "minCllr", "Minimum DCF"]
    publish("intervals.md", "coverage", markdown(header, rows), full=runs == RUNS)


if __name__ == "__main__":
    main()
