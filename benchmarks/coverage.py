"""How often 95 % intervals hold the truth. With the default runs, this writes into docs/.

python -m benchmarks.coverage [--runs 400]
"""

import argparse
import warnings
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import integrate, stats

from benchmarks.harness import markdown, publish
from benchmarks.speakers import draw, on_all_cores

RUNS, REPLICATES, PRIOR = 400, 400, 0.05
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


def intervals(setting: Setting, run: int) -> list[list[tuple[float, float]]]:
    """Those five, by speakers and then by trials."""
    import fastpsr

    warnings.filterwarnings("ignore", "without speakers")
    normals, labels, speakers = draw(np.random.default_rng([run, *setting[:3]]), *setting)
    llrs, found = np.where(labels, MEAN, -MEAN) + SPREAD * normals, []
    for given in (speakers, None):
        scores = fastpsr.Scores.from_labels(llrs, labels, speakers=given)
        result = fastpsr.evaluate(scores, priors=[PRIOR], bootstrap=REPLICATES, seed=run, threads=1)
        every = {**result.intervals, **result.operating_points[0].intervals}
        found.append([every[key] for key in ("cllr", "eer", "act_dcf", "min_cllr", "min_dcf")])
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=RUNS)
    runs, rows = parser.parse_args().runs, []
    for setting in SETTINGS:
        low, high = np.moveaxis(on_all_cores(partial(intervals, setting), range(runs)), -1, 0)
        covered = 100 * np.mean((low <= truth()) & (truth() <= high), axis=0)
        sizes = [f"{n:,}" for n in setting[:3]] + [f"{100 * setting.effect:g} %"]
        rows.append(sizes + [f"{ours:.1f} ({trials:.0f})" for ours, trials in covered.T])
    header = ["Speakers", "Targets", "Non-targets", "Speaker effect"]
    header += ["Cllr", "EER", "Actual DCF", "minCllr", "Minimum DCF"]
    publish("intervals.md", "coverage", markdown(header, rows), full=runs == RUNS)


if __name__ == "__main__":
    main()
