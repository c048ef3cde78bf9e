"""How often 95 % intervals hold the truth. With the default runs, this writes into docs/.

python -m benchmarks.coverage [--runs 2000] [--only metrics|fixed]
"""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
from scipy import integrate, stats

from benchmarks.harness import markdown, publish
from benchmarks.speakers import draw, on_all_cores

RUNS, REPLICATES, PRIOR = 2000, 400, 0.05
RUNS_BY_TRIALS, REPLICATES_BY_TRIALS = 100, 120  # enough to show how far those fall short
KEYS = "cllr", "eer", "act_dcf", "min_cllr", "min_dcf"
ERRORS = 1, 3, 5, 10, 30, 100  # that the fixed rates allow
THRESHOLDS = 0, 3, 6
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


def fixed_truth(setting: Setting) -> dict[str, float]:
    """The rates at the fixed points, in the order of `fixed_intervals`."""
    tar, non, found = stats.norm(MEAN, SPREAD), stats.norm(-MEAN, SPREAD), {}
    for k in ERRORS:
        found[f"Pmiss at Pfa = {k}/n"] = tar.cdf(non.isf(k / setting.n_non))
    for k in ERRORS:
        found[f"Pfa at Pmiss = {k}/n"] = non.sf(tar.ppf(k / setting.n_tar))
    for at in THRESHOLDS:
        rates = {"Pmiss": tar.cdf(at), "Pfa": non.sf(at), "HTER": (tar.cdf(at) + non.sf(at)) / 2}
        found |= {f"{name} at threshold {at}": rate for name, rate in rates.items()}
    return found


def evaluated(
    setting: Setting, by_speakers: bool, run: int, is_wanted: Callable[[Any], bool], **options: Any
) -> Any:
    """No interval depends on another, so those that are not wanted are left out to save time."""
    import fastpsr
    from fastpsr.roc.metrics import Questions

    warnings.filterwarnings("ignore", category=fastpsr.FastpsrWarning)
    normals, labels, speakers = draw(np.random.default_rng([run, *setting[:3]]), *setting)
    llrs = np.where(labels, MEAN, -MEAN) + SPREAD * normals
    scores = fastpsr.Scores.from_labels(llrs, labels, speakers=speakers if by_speakers else None)
    count, every = REPLICATES if by_speakers else REPLICATES_BY_TRIALS, Questions.measurements
    with patch.object(Questions, "measurements", lambda *of: list(filter(is_wanted, every(*of)))):
        return fastpsr.evaluate(scores, bootstrap=count, seed=run, threads=1, **options)


def intervals(setting: Setting, by_speakers: bool, run: int) -> list[tuple[float, float]]:
    result = evaluated(setting, by_speakers, run, lambda m: m.metric.key in KEYS, priors=[PRIOR])
    found = {**result.intervals, **result.operating_points[0].intervals}
    return [found[key] for key in KEYS]


def fixed_intervals(setting: Setting, run: int) -> list[tuple[float, float]]:
    at_fa, at_miss = np.divide.outer(ERRORS, [setting.n_non, setting.n_tar]).T
    points = {"at_fa": at_fa, "at_miss": at_miss, "thresholds": THRESHOLDS}
    result = evaluated(setting, True, run, lambda m: m.is_fixed, **points)
    return [ends for at in result.fixed_points for ends in at.intervals.values()]


def coverage(find: Callable[[int], Any], true: list[float], runs: int) -> np.ndarray:
    """In per cent, for each figure."""
    low, high = np.moveaxis(on_all_cores(find, range(runs)), -1, 0)
    return 100 * np.mean((low <= true) & (true <= high), axis=0)


def of_metrics(runs: int) -> str:
    rows = []
    for setting in SETTINGS:
        covered = np.c_[
            coverage(partial(intervals, setting, True), truth(), runs),
            coverage(partial(intervals, setting, False), truth(), min(runs, RUNS_BY_TRIALS)),
        ]
        sizes = [f"{n:,}" for n in setting[:3]] + [f"{100 * setting.effect:g} %"]
        rows.append(sizes + [f"{ours:.1f} ({trials:.0f})" for ours, trials in covered])
    header = ["Speakers", "Targets", "Non-targets", "Speaker effect"]
    return markdown([*header, "Cllr", "EER", "Actual DCF", "minCllr", "Minimum DCF"], rows)


def of_fixed_points(runs: int) -> str:
    columns = [
        coverage(partial(fixed_intervals, each), list(fixed_truth(each).values()), runs)
        for each in SETTINGS
    ]
    named = zip(fixed_truth(SETTINGS[0]), np.transpose(columns), strict=True)
    header = [f"{each.speakers:,} speakers, {100 * each.effect:g} %" for each in SETTINGS]
    table = markdown(
        ["Figure", *header], [[name, *map("{:.1f}".format, row)] for name, row in named]
    )
    return f"{table}\n\nEach column is from {runs:,} simulated sets."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=RUNS)
    parser.add_argument("--only", choices=["metrics", "fixed"])
    options = parser.parse_args()
    runs = options.runs
    if options.only != "fixed":
        publish("bootstrap.md", "coverage", of_metrics(runs), full=runs == RUNS)
    if options.only != "metrics":
        publish("bootstrap.md", "fixed", of_fixed_points(runs), full=runs == RUNS)


if __name__ == "__main__":
    main()
