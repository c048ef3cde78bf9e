"""A log-rule fit against scikit-learn, and EER + Cllr + minCllr against llreval.

python -m benchmarks.main_job [--trials 120M] [--folder DIR]
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import Job, Measurement, machine, markdown, measure
from fastpsr.cli.options import count


def our_fit(path: Path) -> Job:
    import fastpsr

    def job() -> list[float]:
        model = fastpsr.fit(fastpsr.load(path))
        return [model.weights[0], model.offset]

    return job


def our_evaluation(path: Path) -> Job:
    import fastpsr

    def job() -> list[float]:
        result = fastpsr.evaluate(fastpsr.load(path))
        return [result.eer, result.cllr, result.min_cllr]

    return job


def _in_memory(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """In float64: with float32 neither peer's answer is good to the digits compared."""
    import h5py

    with h5py.File(path) as file:
        return file["tar"].astype(np.float64)[:], file["non"].astype(np.float64)[:]


def scikit_learn(solver: str, path: Path) -> Job:
    from sklearn.linear_model import LogisticRegression

    tar, non = _in_memory(path)
    scores, labels = np.r_[tar, non][:, None], np.repeat([True, False], [len(tar), len(non)])
    weights = np.where(labels, len(labels) / 2 / len(tar), len(labels) / 2 / len(non))
    del tar, non

    def job() -> list[float]:
        peer = LogisticRegression(C=np.inf, solver=solver, tol=1e-6).fit(scores, labels, weights)
        return [peer.coef_[0, 0], peer.intercept_[0]]

    return job


def llreval(path: Path) -> Job:
    from llreval.quick_eval import tarnon_2_eer_cllr_mincllr

    return partial(tarnon_2_eer_cllr_mincllr, *_in_memory(path))


def _row(
    job: str, peer: str, ours: Measurement, theirs: Measurement, tolerance: float
) -> list[str]:
    np.testing.assert_allclose(ours.answer, theirs.answer, rtol=tolerance)
    gap = np.abs(np.divide(ours.answer, theirs.answer) - 1).max()
    return [
        *(job, ours.timing, f"{ours.peak_mib:,.0f} MiB"),
        *(peer, theirs.timing, f"{theirs.peak_mib:,.0f} MiB"),
        *(f"{theirs.seconds / ours.seconds:.0f}×", f"{gap:.0e}"),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=count, default=120_000_000)
    parser.add_argument("--folder", help="where to put the data, which is deleted afterwards")
    options, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        import fastpsr

        path = Path(folder, "simulated.h5")
        fastpsr.simulate(path, options.trials)
        for job in (our_fit, our_evaluation):  # fill the caches of pages and of compiled code
            measure(job, path, repeats=1, warm=False)
        ours = measure(our_fit, path, repeats=7, warm=True)
        for solver in ("lbfgs", "newton-cholesky"):
            theirs = measure(scikit_learn, solver, path, repeats=1, warm=False)
            rows.append(_row("Log-rule fit", f"scikit-learn {solver}", ours, theirs, 1e-4))
        ours = measure(our_evaluation, path, repeats=7, warm=True)
        theirs = measure(llreval, path, repeats=1, warm=False)
        rows.append(_row("EER + Cllr + minCllr", "llreval", ours, theirs, 1e-6))
    header = ["Job", "fastpsr", "Memory", "Peer", "Time", "Memory", "Ratio", "Answers differ by"]
    print(f"{options.trials:,} simulated float32 trials, 1 % targets\n\n{markdown(header, rows)}\n")
    print(machine("numba", "numpy", "scipy", "scikit-learn", "llreval"))


if __name__ == "__main__":
    main()
