"""A tandem fit beside an affine fusion, and the t-EER. At full size this writes into docs/.

python -m benchmarks.tandem [--trials 120M] [--folder DIR] [--repeats 3]
"""

import argparse
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import Contender, Found, Job, markdown, measure, processor, publish, race
from fastpsr.cli.parsing import count

FULL, PROTOCOL = 120_000_000, "asvspoof5-sasv"
LABELS = "target", "nontarget", "spoof"
SHARES = 0.05, 0.33, 0.62  # about those of the SASV 2022 evaluation
MEANS = np.array([[0.7, 8], [0.2, 8], [0.5, -4]], np.float32)  # each class's (ASV, CM)
SPREADS = np.array([0.12, 2.5], np.float32)


def make_store(path: Path, trials: int) -> Job:
    """The classes are mixed at random, which is the hardest order to read."""
    import pandas as pd

    import fastpsr

    rng = np.random.default_rng(0)
    kinds = np.cumsum(SHARES[:2]).searchsorted(rng.random(trials, np.float32)).astype(np.int8)
    scores = rng.standard_normal((trials, 2), np.float32)
    scores *= SPREADS
    scores += MEANS[kinds]
    labels = {"label": pd.Categorical.from_codes(kinds, LABELS)}
    return partial(
        fastpsr.save, fastpsr.Scores.from_labels(scores, kinds == 0, conditions=labels), path
    )


def timed(job: str, path: Path) -> Job:
    """Its answer is a figure that must agree with another job's, and the seconds of CPU."""
    import fastpsr

    warnings.simplefilter("ignore", fastpsr.FastpsrWarning)
    fit = partial(fastpsr.fit, protocol=PROTOCOL)
    kept = path.with_suffix(".json")

    def run() -> Found:
        start, scores = time.process_time(), fastpsr.load(path)
        if job in ("affine", "tandem"):
            model = fit(scores, shape=job)
            figure, passes = model.training.objective, model.training.passes
            if job == "tandem":
                model.save(kept)
        else:
            model = fastpsr.load_model(kept)
            if job == "one score":
                scores, model = scores.system(0), None
            result = fastpsr.evaluate(scores, model, protocol=PROTOCOL)
            figure, passes = result.t_eer, result.passes
        return Found((figure, time.process_time() - start), passes)

    return run


def true_t_eer() -> float:
    """Of the Gaussians themselves, at which the pair's three error rates are equal."""
    from scipy.optimize import fsolve
    from scipy.special import ndtr

    def rates(thresholds: np.ndarray) -> np.ndarray:
        passed = ndtr((MEANS - thresholds) / SPREADS).prod(axis=1)
        return np.r_[1 - passed[0], passed[1:]]

    return float(rates(fsolve(lambda at: np.diff(rates(at)), [0.45, 1.0]))[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=count, default=FULL)
    parser.add_argument("--folder", help="where to put the data: 10 bytes a trial, deleted after")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    titles = {
        "affine": "`fit`, an affine fusion",
        "tandem": "`fit --shape tandem`",
        "one score": "`evaluate`, of the speaker system alone",
        "both": "`evaluate`, of the tandem model, with its t-DCF and t-EER",
    }
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        path = Path(folder, "scores.h5")
        measure(make_store, path, 1_000_000, repeats=1, warm=False)
        for job in titles:  # to compile, whose memory is not the job's
            measure(timed, job, path, repeats=1, warm=False)
        measure(make_store, path, options.trials, repeats=1, warm=False)
        jobs = (Contender(job, partial(timed, job, path), options.repeats) for job in titles)
        found = race(*jobs)
    affine, tandem, alone, both = found
    assert tandem.answer[0] < affine.answer[0]
    np.testing.assert_allclose(both.answer[0], true_t_eer(), atol=2 / options.trials**0.5)
    rows = [
        [
            titles[each.name],
            each.timing,
            f"{each.seconds / base.seconds:.1f}",
            f"{each.answer[1]:.3g} s",
            str(each.passes),
            each.memory,
        ]
        for each, base in zip(found, (affine, affine, alone, alone), strict=True)
    ]
    table = markdown(["Job", "Time", "Ratio", "CPU time", "Passes", "Peak memory"], rows)
    about = f"{options.trials:,} trials of two systems, under `{PROTOCOL}`. {processor()}."
    publish("benchmarks.md", "tandem", f"{about}\n\n{table}", full=options.trials == FULL)


if __name__ == "__main__":
    main()
