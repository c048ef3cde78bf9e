"""fastpsr against the usual tools. At full size this writes its tables and chart into docs/.

python -m benchmarks.speed [--trials 120M] [--peer-repeats 1] [--folder DIR] [--tables NAME...]
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import contenders as jobs, data, files, text
from benchmarks.contenders import Files
from benchmarks.data import FULL, SMALL
from benchmarks.harness import (
    DOCS,
    Contender,
    Job,
    Measurement,
    measure,
    publish,
    race,
    software,
)
from benchmarks.tables import Row, agreed, table, timed
from fastpsr.cli.parsing import count

MOST_PASSES = 3
TABLES = ("ourselves", "peers", "text", "harder", "groups")
RULES = ("log", "brier", "asymmetric", "boosting", "1.3,2.7")
FIT_MATRIX, FIT_PLAIN = "Log-rule fit, BOSARIS matrix and key", "Log-rule fit, plain file"
EVALUATE_MATRIX = "EER + Cllr + minCllr, BOSARIS matrix and key"
EVALUATE_PLAIN = "EER + Cllr + minCllr, plain file"
SOLVERS = ("newton-cholesky", "lbfgs")


def compile_all(folder: Path) -> Job:
    """Compiling takes memory, but only once, so it is done before anything is measured."""
    main = folder / "main.h5"
    sources = [main, *(folder / f"{name}.h5" for name in ("balanced", "weighted", "gzip"))]
    sources += [Files(folder / "matrix.h5", folder / "shuffled_key.h5")]
    sources += [Files(folder / "groups.h5", equalize="of2")]
    every = [jobs.our_pass(main, rule) for rule in RULES] + [jobs.our_fit(main, "brier")]
    every += [jobs.our_spline(main)]
    every += [jobs.our_fit(path) for path in (*sources, folder / "five.h5")]
    every += [jobs.our_evaluation(path) for path in sources]
    every += [jobs.our_groups(job, folder / "groups.h5", "of20") for job in ("fit", "evaluate")]
    every += [text.our_reading(folder, join=True), text.our_apply(folder)]
    return lambda: len([job() for job in every])


def against_peers(folder: Path, trials: int, repeats: int) -> Iterator[Row]:
    """A matrix holds the same trials as the plain file, so the peer's time serves for both."""
    main, matrix = folder / "main.h5", Files(folder / "matrix.h5", folder / "key.h5")

    def peer(name: str, prepare: object, *arguments: object, runs: int = repeats) -> Contender:
        return Contender(name, partial(prepare, *arguments), runs, warm=False)

    def fits(path: Path, sources: dict[str, Files | Path]) -> Iterator[Row]:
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
        ours = [timed(jobs.our_fit, source) for source in sources.values()]
        results = race(*ours, *[solver(*best, repeats - 1)] * (repeats > 1))
        once[best].times += [seconds for each in results[len(ours) :] for seconds in each.times]
        for job, fit in zip(sources, results, strict=False):
            agreed(job, fit, exact, 4)
            assert fit.passes <= MOST_PASSES or path != main
            yield agreed(job, fit, once[best], 3)

    def evaluations(path: Path, sources: dict[str, Files | Path]) -> Iterator[Row]:
        ours = [timed(jobs.our_evaluation, source) for source in sources.values()]
        *results, other = race(*ours, peer("llreval", jobs.llreval, path))
        for job, result in zip(sources, results, strict=True):
            yield agreed(job, result, other, 6)

    yield from fits(main, {FIT_MATRIX: matrix, FIT_PLAIN: main})
    yield from evaluations(main, {EVALUATE_MATRIX: matrix, EVALUATE_PLAIN: main})
    balanced, five = folder / "balanced.h5", folder / "five.h5"
    yield from evaluations(balanced, {"The same, balanced overlapping float64": balanced})

    kernels = [
        timed(jobs.scikit_learn_pass, main, t, name=f"scikit-learn's loss kernel, {t}", repeats=5)
        for t in ("float32", "float64")
    ]
    one, *others = race(timed(jobs.our_pass, main), *kernels)
    yield agreed("One pass, log rule", one, min(others, key=lambda m: m.seconds), 5)
    recipe = peer("NumPy with BFGS", jobs.numpy_brier_fit, main)
    yield agreed("Brier fit", *race(timed(jobs.our_fit, main, "brier"), recipe), 4)
    yield from fits(five, {"Fusion of 5 systems, a fifth of the trials": five})

    tenth = trials // 10
    for job, prepare, name, other, digits in (
        (
            "Unweighted fit",
            jobs.our_plain_regression,
            "polars-ds",
            jobs.polars_ds_fit,
            3,
        ),
        ("Exact AUC", jobs.our_auc, "scors", jobs.scors_auc, 9),
    ):
        both = race(timed(prepare, tenth, repeats=5), timed(other, tenth, name=name, repeats=3))
        yield agreed(f"{job}, {tenth:,} trials in memory", *both, digits)

    solvers = [
        timed(jobs.scikit_learn_fit, SMALL, each, name=f"scikit-learn {each}") for each in SOLVERS
    ]
    fit, *others = race(timed(jobs.our_fit, SMALL), *solvers)
    yield agreed(f"Fit, {SMALL:,} trials", fit, min(others, key=lambda m: m.seconds), 3)
    both = race(timed(jobs.our_evaluation, SMALL), timed(jobs.llreval, SMALL, name="llreval"))
    yield agreed(f"Evaluate, {SMALL:,} trials", *both, 6)


def against_ourselves(folder: Path) -> Iterator[Row]:
    main = folder / "main.h5"
    log, *others = race(*(timed(jobs.our_pass, main, rule, name=f"{rule} rule") for rule in RULES))
    for other in others:
        yield Row(f"One pass, {other.name}", other, log, is_cost=True)
    line, spline = race(
        timed(jobs.our_fit, main, name="an affine fit"), timed(jobs.our_spline, main)
    )
    yield Row("Fit of a spline", spline, line, is_cost=True)
    for job, prepare in (
        ("This machine's best: a kernel alone", jobs.bare_kernel),
        ("One pass", jobs.our_pass),
        ("Fit", jobs.our_fit),
        ("Evaluate", jobs.our_evaluation),
    ):
        pair = [timed(partial(prepare, threads=n), main, name="one thread") for n in (2, 1)]
        yield agreed(f"{job}, two threads", *race(*pair), 99)._replace(gap=None)


def whole_commands(folder: Path, rows: list[Row]) -> Iterator[Row]:
    main, small = folder / "main.h5", folder / "small.h5"

    def program(*words: object, name: str = "fastpsr") -> Contender:
        return timed(jobs.command, *words, name=name, repeats=9)

    matrix, output = [folder / "matrix.h5", "--key", folder / "key.h5"], folder / "model.json"
    for job, words in (
        (FIT_MATRIX, ["fit", *matrix, "-o", output]),
        (EVALUATE_MATRIX, ["evaluate", *matrix]),
        (FIT_PLAIN, ["fit", main, "-o", output]),
        (EVALUATE_PLAIN, ["evaluate", main]),
    ):
        peer = next(row.other for row in rows if row.job == job)
        times = [peer.set_up + seconds for seconds in peer.times]
        name = f"{peer.name}, plus its start-up and loading"
        whole = Measurement(name, times=times, peak_mib=peer.peak_mib)
        (result,) = race(program("fastpsr", *words))
        yield Row(f"`fastpsr {words[0]}`, {job.partition(', ')[2]}", result, whole)
    first, later = race(
        timed(jobs.first_fit, folder, DOCS.parent, repeats=3)._replace(warm=False),
        program("fastpsr", "fit", main, "-o", output, name="a later one"),
    )
    yield Row("The first `fastpsr fit`, which compiles", first, later, is_cost=True)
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

    figure = Figure((7.5, 4.4), layout="constrained")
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
    parser.add_argument("--peer-repeats", type=int, default=1)
    parser.add_argument("--folder", help="where to put the data: 70 bytes a trial, deleted after")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    options = parser.parse_args()
    full = options.trials == FULL

    packages = ("numba", "numpy", "scipy", "h5py", "scikit-learn", "llreval", "polars")
    publish("benchmarks.md", "software", software(*packages, "polars-ds", "scors"), full=full)
    with tempfile.TemporaryDirectory(dir=options.folder) as name:
        folder, trials = Path(name), options.trials
        for step in (
            partial(data.make_arrays, folder, trials),
            partial(data.make_store, folder),
            partial(data.make_others, folder, trials),
            partial(data.make_text, folder, trials // 10),
            partial(compile_all, folder),
        ):
            measure(step, repeats=1, warm=False)
        for title, rows in (
            ("ourselves", against_ourselves),
            ("text", text.text_files),
            ("harder", files.harder_files),
            ("groups", files.groups),
        ):
            if title in options.tables:
                table(title, rows(folder), full=full)
        if "peers" in options.tables:
            found = table("peers", against_peers(folder, trials, options.peer_repeats), full=full)
            table("commands", whole_commands(folder, found), full=full)
            place = DOCS / "figures" if full else Path(tempfile.gettempdir())
            chart(found[:-4], trials, place / "speed.png")


if __name__ == "__main__":
    main()
