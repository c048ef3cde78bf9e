"""fastpsr against the usual tools. At full size this writes its tables and chart into docs/.

python -m benchmarks.speed [--trials 120M] [--peer-repeats 2] [--folder DIR]
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import contenders as jobs
from benchmarks.harness import (
    DOCS,
    Contender,
    Job,
    Measurement,
    machine,
    markdown,
    measure,
    publish,
    race,
)
from fastpsr.cli.parsing import count

FULL, SMALL, MOST_PASSES = 120_000_000, 40_000, 3
RULES = ("log", "brier", "asymmetric", "boosting", "1.3,2.7")
SOLVERS = ("newton-cholesky", "lbfgs")


class Row(NamedTuple):
    job: str
    ours: Measurement
    other: Measurement
    is_cost: bool = False  # the ratio is our time over the other's, not the reverse
    gap: float | None = None  # between the answers

    @property
    def ratio(self) -> float:
        return (self.other.seconds / self.ours.seconds) ** (-1 if self.is_cost else 1)

    def cells(self) -> list[str]:
        return [
            self.job,
            *(self.ours.timing, self.ours.memory),
            str(self.ours.passes or ""),
            *(self.other.name, self.other.timing, self.other.memory),
            f"{self.ratio:.3g}×" + " its time" * self.is_cost,
            "" if self.gap is None else f"{self.gap:.0e}",
        ]


HEADER = [
    *("Job", "fastpsr", "Memory", "Passes", "Against", "Time", "Memory"),
    *("Ratio", "Answers differ by"),
]


def make_data(folder: Path, trials: int) -> Job:
    import h5py

    import fastpsr

    def job() -> None:
        fastpsr.simulate(folder / "main.h5", trials)
        fastpsr.simulate(folder / "five.h5", trials // 5, systems=5)
        fastpsr.simulate(folder / "small.h5", SMALL)
        rng = np.random.default_rng(0)
        with h5py.File(folder / "balanced.h5", "w") as file:
            file["tar"], file["non"] = (rng.normal(m, 1, trials // 2) for m in (0.25, -0.25))
        with h5py.File(folder / "main.h5") as file:
            tar, non = file["tar"][:], file["non"][:]
        with h5py.File(folder / "gzip.h5", "w") as file:
            for name, values in (("tar", tar), ("non", non)):
                chunks = (min(len(values), 1 << 18),)
                file.create_dataset(name, data=values, chunks=chunks, compression=1)
        labels, scores = np.zeros(trials, bool), np.empty(trials, np.float32)
        labels[rng.choice(trials, len(tar), replace=False)] = True
        scores[labels], scores[~labels] = tar, non
        weights = rng.integers(1, 4, trials, np.uint8)
        fastpsr.save(fastpsr.Scores.from_labels(scores, labels), folder / "mixed.h5")
        fastpsr.save(fastpsr.Scores.from_labels(scores, labels, weights), folder / "weighted.h5")
        os.sync()

    return job


def compile_all(folder: Path) -> Job:
    """Compiling takes memory, but only once, so it is done before anything is measured."""
    main, files = folder / "main.h5", [folder / f"{name}.h5" for name in ("balanced", "weighted")]
    every = [jobs.our_pass(main, rule) for rule in RULES] + [jobs.our_fit(main, "brier")]
    every += [jobs.our_fit(path) for path in (*files, folder / "five.h5")]
    every += [jobs.our_evaluation(path) for path in (main, *files)]
    return lambda: len([job() for job in every])


def ours(
    prepare: object, *arguments: object, name: str = "fastpsr", repeats: int = 15
) -> Contender:
    return Contender(name, partial(prepare, *arguments), repeats)


def agreed(job: str, a: Measurement, b: Measurement, digits: int) -> Row:
    np.testing.assert_allclose(a.answer, b.answer, rtol=10.0**-digits, err_msg=job)
    return Row(job, a, b, gap=float(np.abs(np.divide(a.answer, b.answer) - 1).max()))


def against_peers(folder: Path, repeats: int) -> Iterator[Row]:
    main = folder / "main.h5"

    def peer(name: str, prepare: object, *arguments: object, runs: int = repeats) -> Contender:
        return Contender(name, partial(prepare, *arguments), runs, warm=False)

    def fits(job: str, path: Path) -> Row:
        """Each solver runs once, and the faster once in float32. The best then runs again."""

        def solver(name: str, dtype: str, runs: int = 1) -> Contender:
            title = f"scikit-learn {name}, {dtype}"
            return peer(title, jobs.scikit_learn_fit, path, name, dtype, runs=runs)

        once = {(name, "float64"): race(solver(name, "float64"))[0] for name in SOLVERS}
        exact, faster = once["newton-cholesky", "float64"], min(once, key=lambda k: once[k].seconds)
        (narrow,) = race(solver(faster[0], "float32"))
        if np.allclose(narrow.answer, exact.answer, rtol=1e-3, atol=0):
            once[faster[0], "float32"] = narrow
        print(
            *(f"{each.name}: {each.timing}" for each in [*once.values(), narrow]), file=sys.stderr
        )
        best = min(once, key=lambda setting: once[setting].seconds)
        fit, *again = race(ours(jobs.our_fit, path), *[solver(*best, repeats - 1)] * (repeats > 1))
        once[best].times += [seconds for each in again for seconds in each.times]
        agreed(job, fit, exact, 4)
        assert fit.passes <= MOST_PASSES or path != main
        return agreed(job, fit, once[best], 3)

    kernels = [
        ours(jobs.scikit_learn_pass, main, t, name=f"scikit-learn's loss kernel, {t}", repeats=5)
        for t in ("float32", "float64")
    ]
    one, *others = race(ours(jobs.our_pass, main), *kernels)
    yield agreed("One pass, log rule", one, min(others, key=lambda m: m.seconds), 5)
    yield fits("Log-rule fit", main)
    recipe = peer("NumPy with BFGS", jobs.numpy_brier_fit, main)
    yield agreed("Brier fit", *race(ours(jobs.our_fit, main, "brier"), recipe), 4)
    yield fits("Fusion of 5 systems, a fifth of the trials", folder / "five.h5")
    for job, path in (
        ("EER + Cllr + minCllr", main),
        ("The same, balanced overlapping float64", folder / "balanced.h5"),
    ):
        both = race(ours(jobs.our_evaluation, path), peer("llreval", jobs.llreval, path))
        yield agreed(job, *both, 6)

    solvers = [
        ours(jobs.scikit_learn_fit, SMALL, each, name=f"scikit-learn {each}") for each in SOLVERS
    ]
    fit, *others = race(ours(jobs.our_fit, SMALL), *solvers)
    yield agreed(f"Fit, {SMALL:,} trials", fit, min(others, key=lambda m: m.seconds), 3)
    both = race(ours(jobs.our_evaluation, SMALL), ours(jobs.llreval, SMALL, name="llreval"))
    yield agreed(f"Evaluate, {SMALL:,} trials", *both, 6)


def against_ourselves(folder: Path) -> Iterator[Row]:
    main = folder / "main.h5"
    log, *others = race(*(ours(jobs.our_pass, main, rule, name=f"{rule} rule") for rule in RULES))
    for other in others:
        yield Row(f"One pass, {other.name}", other, log, is_cost=True)
    for job, prepare in (
        ("This machine's best: a kernel alone", jobs.bare_kernel),
        ("One pass", jobs.our_pass),
        ("Fit", jobs.our_fit),
        ("Evaluate", jobs.our_evaluation),
    ):
        pair = [ours(partial(prepare, threads=n), main, name="one thread") for n in (2, 1)]
        yield agreed(f"{job}, two threads", *race(*pair), 99)._replace(gap=None)


def harder_files(folder: Path) -> Iterator[Row]:
    main = folder / "main.h5"
    for job, prepare in (("Fit", jobs.our_fit), ("Evaluate", jobs.our_evaluation)):
        plain, mixed, weighted = race(
            *(
                ours(prepare, folder / f"{name}.h5", name="the plain file", repeats=5)
                for name in ("main", "mixed", "weighted")
            )
        )
        gzip, read, cold = race(
            ours(prepare, folder / "gzip.h5", repeats=3),
            ours(jobs.h5py_read, folder / "gzip.h5", name="h5py reading it once", repeats=3),
            ours(jobs.cold, prepare, main, repeats=3),
        )
        for title, result, other in (
            ("classes mixed, with labels", mixed, plain),
            ("cold page cache", cold, plain),
            ("gzip HDF5", gzip, read),
        ):
            gap = agreed(title, result, plain, 8).gap
            yield Row(f"{job}: {title}", result, other, is_cost=True, gap=gap)
        yield Row(f"{job}: mixed and weighted", weighted, plain, is_cost=True)


def whole_commands(folder: Path, rows: list[Row]) -> Iterator[Row]:
    main, small = folder / "main.h5", folder / "small.h5"

    def program(*words: object, name: str = "fastpsr") -> Contender:
        return ours(jobs.command, *words, name=name, repeats=9)

    for job, words in (
        ("Log-rule fit", ["fit", main, "-o", folder / "model.json"]),
        ("EER + Cllr + minCllr", ["evaluate", main]),
    ):
        peer = next(row.other for row in rows if row.job == job)
        times = [peer.set_up + seconds for seconds in peer.times]
        name = f"{peer.name}, plus its start-up and loading"
        whole = Measurement(name, times=times, peak_mib=peer.peak_mib)
        yield Row(f"`fastpsr {words[0]}`", *race(program("fastpsr", *words)), whole)
    script = f"from benchmarks.contenders import *; llreval(Path({str(small)!r}))()"
    evaluate, imports, peer, helps, bare = race(
        program("fastpsr", "evaluate", small),
        program(
            "python", "-c", "import numba, scipy.optimize, h5py", name="importing its libraries"
        ),
        program("python", "-c", script, name="a script with llreval"),
        program("fastpsr", "--help"),
        program("python", "-c", "import typer, rich.console", name="importing Typer and Rich"),
    )
    yield Row(f"`fastpsr evaluate`, {SMALL:,} trials", evaluate, imports, is_cost=True)
    yield Row("The same", evaluate, peer, is_cost=True)
    yield Row("`fastpsr --help`", helps, bare, is_cost=True)


def chart(rows: list[Row], trials: int, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((7.5, 3.6), layout="constrained")
    ax, places = figure.subplots(), np.arange(len(rows))
    for shift, side, colour in ((-0.2, "ours", "#0072b2"), (0.2, "other", "#999999")):
        results = [getattr(row, side) for row in rows]
        bars = ax.barh(places + shift, [each.seconds for each in results], 0.38, color=colour)
        names = [f"{each.seconds:.3g} s, {each.name}" for each in results]
        if side == "ours":
            names = [f"{name}: {row.ratio:.3g}×" for name, row in zip(names, rows, strict=True)]
        ax.bar_label(bars, names, padding=3, fontsize=8)
    ax.set_yticks(places, [row.job.replace(", ", ",\n") for row in rows], fontsize=9)
    ax.set(
        xscale="log", xlabel="Seconds", title=f"{trials:,} simulated trials, {os.cpu_count()} cores"
    )
    ax.set_xlim(right=40 * max(row.other.seconds for row in rows))
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=130)
    print(f"Wrote {path}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=count, default=FULL)
    parser.add_argument("--peer-repeats", type=int, default=2)
    parser.add_argument("--folder", help="where to put the data: 40 bytes a trial, deleted after")
    options = parser.parse_args()
    full = options.trials == FULL

    def table(name: str, found: Iterator[Row]) -> list[Row]:
        rows = []
        for row in found:
            rows.append(row)
            print(*rows[-1].cells(), sep=" | ", file=sys.stderr, flush=True)
        columns = [
            c for c in zip(HEADER, *(row.cells() for row in rows), strict=True) if any(c[1:])
        ]
        header, *cells = map(list, zip(*columns, strict=True))
        publish("benchmarks.md", name, markdown(header, cells), full=full)
        return rows

    packages = ("numba", "numpy", "scipy", "h5py", "scikit-learn", "llreval")
    publish("benchmarks.md", "machine", machine(*packages), full=full)
    with tempfile.TemporaryDirectory(dir=options.folder) as name:
        folder = Path(name)
        measure(make_data, folder, options.trials, repeats=1, warm=False)
        measure(compile_all, folder, repeats=1, warm=False)
        table("ourselves", against_ourselves(folder))
        rows = table("peers", against_peers(folder, options.peer_repeats))
        table("commands", whole_commands(folder, rows))
        table("harder", harder_files(folder))
    place = DOCS / "figures" if full else Path(tempfile.gettempdir())
    chart(rows[:-2], options.trials, place / "speed.png")


if __name__ == "__main__":
    main()
