"""What fixed rates add to an evaluation, and a table to ten.

python -m benchmarks.results [--trials 120M] [--folder DIR]
"""

import argparse
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import Found, Job, race
from benchmarks.tables import Row, agreed, table, timed
from fastpsr.cli.parsing import count

FULL = 120_000_000
SYSTEMS = 10
RATES = 1e-3, 1e-4, 1e-5


def evaluations(paths: list[Path], key: Path | None = None, at_fa: tuple[float, ...] = ()) -> Job:
    import fastpsr

    warnings.simplefilter("ignore", fastpsr.FastpsrWarning)

    def run() -> Found:
        sets = (fastpsr.load(path, key=key) for path in paths)
        return found_in([fastpsr.evaluate(scores, at_fa=at_fa) for scores in sets])

    return run


def tabulation(paths: list[Path], key: Path | None = None) -> Job:
    import fastpsr

    warnings.simplefilter("ignore", fastpsr.FastpsrWarning)

    def run() -> Found:
        scores = fastpsr.load(*paths, key=key)
        result = fastpsr.table({str(i): scores.system(i) for i in range(SYSTEMS)})
        return found_in([row.result for row in result.rows])

    return run


def write_texts(paths: list[Path], key: Path, trials: int) -> None:
    rng = np.random.default_rng(0)
    ids = [f"model{i // 1000} segment{i % 1000}" for i in range(trials)]
    labels = rng.random(trials) < 0.01
    words = np.where(labels, "target", "nontarget").tolist()
    key.write_text("".join(map("{} {}\n".format, ids, words)))
    for path in paths:
        llrs = rng.normal(np.where(labels, 4.5, -4.5), 3).tolist()
        path.write_text("".join(map("{} {:.5f}\n".format, ids, llrs)))


def found_in(results: list) -> Found:
    answer = [[each.eer, each.cllr, each.min_c_primary] for each in results]
    return Found(answer, sum(each.passes for each in results))


def rows(folder: Path, trials: int) -> Iterator[Row]:
    import fastpsr

    store = folder / "scores.h5"
    fastpsr.simulate(store, trials)
    fixed, plain = race(
        timed(evaluations, [store], None, RATES, repeats=5),
        timed(evaluations, [store], name="`evaluate`", repeats=5),
    )
    yield agreed("`evaluate` with three `--at-fa` rates", fixed, plain, 12, is_cost=True)

    texts, key = [folder / f"system_{n}.txt" for n in range(SYSTEMS)], folder / "key.txt"
    write_texts(texts, key, trials // 120)
    joined, each = race(
        timed(tabulation, texts, key, repeats=3),
        timed(evaluations, texts, key, name="Ten evaluations", repeats=3),
    )
    yield agreed("`table` of ten text files and a key", joined, each, 12, is_cost=True)

    fastpsr.simulate(store, trials // 4, systems=SYSTEMS)
    paths = [folder / f"system_{number}.h5" for number in range(SYSTEMS)]
    for number, path in enumerate(paths):
        fastpsr.save(fastpsr.load(store).system(number), path)
    apart, together, each = race(
        timed(tabulation, paths, repeats=3),
        timed(tabulation, [store], repeats=3),
        timed(evaluations, paths, name="Ten evaluations", repeats=3),
    )
    yield agreed("`table` of ten stores", apart, each, 12, is_cost=True)
    yield agreed("`table` of one store of ten systems", together, each, 12, is_cost=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=count, default=FULL)
    parser.add_argument("--folder", help="where to put the data: 25 bytes a trial, deleted after")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        table("results", rows(Path(folder), options.trials), full=False)


if __name__ == "__main__":
    main()
