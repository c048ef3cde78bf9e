"""Which form a tandem fusion should have, by cross-validation on a development set alone.

python -m benchmarks.tandem_forms FOLDER

FOLDER has sasv2022/{dev_scores_label,eval_scores}.csv.gz, and the labels and attacks of their rows
in asvspoof2019/asv_{dev,eval}.txt.gz. This writes into docs/. The fits are SciPy's, since fastpsr
has only one of the forms; that one is checked against fastpsr's own fit.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

import fastpsr
from benchmarks.harness import markdown, publish

PROTOCOL, FOLDS = "asvspoof5-sasv", 6
SHARES = {"target": 0.9405, "nontarget": 0.095, "spoof": 0.5}  # each prior times its cost
TAU = np.log(0.9405 / 0.595)

# The inputs of the lines v and u. A knot lies about where each system decides.
FORMS = {
    "Four parameters": lambda a, c: ([a], [c]),
    "Both scores in v": lambda a, c: ([a, c], [c]),
    "Both scores in u": lambda a, c: ([a], [c, a]),
    "Both scores in each": lambda a, c: ([a, c], [c, a]),
    "A spline on each score, with one knot": lambda a, c: ([a, a.clip(0)], [c, c.clip(0)]),
    "A parabola on each score": lambda a, c: ([a, a * a], [c, c * c]),
}


def read(folder: Path, part: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The roughly standardised (ASV, CM) scores, the labels and the attacks."""
    name = "dev_scores_label" if part == "dev" else "eval_scores"
    scores = np.loadtxt(folder / f"sasv2022/{name}.csv.gz", delimiter=",", skiprows=1)[:, :2]
    attacks, labels, _ = np.loadtxt(folder / f"asvspoof2019/asv_{part}.txt.gz", str).T
    return (scores - [0.45, 0]) / [0.2, 5], labels, attacks


def weights(labels: np.ndarray) -> np.ndarray:
    shares = (share * (labels == name) / np.sum(labels == name) for name, share in SHARES.items())
    return sum(shares) / sum(SHARES.values())


def costs(llrs: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each trial's part of the log rule's objective."""
    return weights(labels) * np.logaddexp(0, np.where(labels == "target", -1, 1) * (llrs + TAU))


def fitted(form, scores: np.ndarray, labels: np.ndarray):
    """The function from scores to LLRs."""

    def inputs(scores):
        return [np.column_stack([*own, np.ones(len(scores))]) for own in form(*scores.T)]

    first, second = inputs(scores)
    split, signs, shares = first.shape[1], np.where(labels == "target", -1, 1), weights(labels)

    def objective(theta):
        v, u = first @ theta[:split], second @ theta[split:]
        odds = signs * (TAU - np.logaddexp(-v, -u))
        slopes = shares * signs * expit(odds)
        gradient = np.r_[slopes * expit(u - v) @ first, slopes * expit(v - u) @ second]
        return shares @ np.logaddexp(0, odds), gradient

    start = np.zeros(split + second.shape[1])
    start[[0, split]] = 4, 5
    theta = minimize(objective, start, jac=True, method="BFGS", tol=1e-8).x
    lines = theta[:split], theta[split:]
    return lambda new: -np.logaddexp(*(-x @ own for x, own in zip(inputs(new), lines, strict=True)))


def as_scores(scores: np.ndarray, labels: np.ndarray) -> fastpsr.Scores:
    return fastpsr.Scores.from_labels(scores, labels == "target", conditions={"label": labels})


def a_dcfs(llrs: np.ndarray, labels: np.ndarray) -> str:
    result = fastpsr.evaluate(as_scores(llrs, labels), protocol=PROTOCOL)
    return f"{result.min_a_dcf:.4f}, {result.act_a_dcf:.4f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    warnings.simplefilter("ignore", fastpsr.FastpsrWarning)
    (scores, labels, attacks), (new, new_labels, _) = read(folder, "dev"), read(folder, "eval")
    folds = np.unique(attacks, return_inverse=True)[1]
    for name in ("target", "nontarget"):  # in runs of rows, as the file names no speakers
        count = np.sum(labels == name)
        folds[labels == name] = np.arange(count) * FOLDS // count

    rows, plain = [], None
    for title, form in FORMS.items():
        held_out = np.empty(len(scores))
        for is_out in folds == np.arange(FOLDS)[:, None]:
            held_out[is_out] = fitted(form, scores[~is_out], labels[~is_out])(scores[is_out])
        own, llrs = costs(held_out, labels), fitted(form, scores, labels)(new)
        gain = ""
        if plain is None:
            plain = own
            model = fastpsr.fit(as_scores(scores, labels), shape="tandem", protocol=PROTOCOL)
            np.testing.assert_allclose(model.apply(new), llrs, atol=1e-3)
        else:
            gains = np.bincount(folds, plain - own)
            gain = f"{gains.sum():.4f} ± {gains.std(ddof=1) * FOLDS**0.5:.4f}"
        figures = a_dcfs(held_out, labels), a_dcfs(llrs, new_labels)
        rows.append([title, f"{own.sum():.4f}", gain, *figures])
    header = ["Form", "Held-out objective", "Gain ± standard error"]
    header += ["Held-out a-DCF: minimum, actual", "Evaluation a-DCF: minimum, actual"]
    publish("protocols.md", "forms", markdown(header, rows), full=True)


if __name__ == "__main__":
    main()
