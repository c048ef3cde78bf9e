"""Importing Kaldi text with a shuffled key, against pandas' read_csv and merge.

python -m benchmarks.text_import [--trials 12M 120M] [--folder DIR]
"""

import argparse
import itertools
import math
import os
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import Job, machine, markdown, measure

MOST_FOR_PANDAS = 30_000_000  # it needs about 270 MiB for each million trials
_MODELS = 5000


def make_files(folder: Path, trials: int) -> Job:
    """Simulated scores in order, and their key in a random order. 1 % are targets."""
    import pyarrow as pa
    from pyarrow.csv import CSVWriter, WriteOptions

    def write(path: Path, order: np.ndarray, last: str) -> None:
        models = pa.array([f"spk{i:05}" for i in range(_MODELS)])
        tests = pa.array([f"seg{i:07}" for i in range(math.ceil(trials / _MODELS))])
        schema = pa.schema([("enrol", pa.string()), ("test", pa.string()), (last, pa.string())])
        options = WriteOptions(include_header=False, delimiter=" ", quoting_style="none")
        rng = np.random.default_rng(1)
        with CSVWriter(path, schema, write_options=options) as writer:
            for rows in np.array_split(order, math.ceil(trials / 1e6)):
                test, model = np.divmod(rows, _MODELS)
                target = (test + model) % 100 == 0
                values = pa.array(["nontarget", "target"]).take(target.astype(np.int8))
                if last == "score":
                    scores = rng.normal(np.where(target, 20, -22), 12).round(5)
                    values = pa.array(scores).cast(pa.string())
                writer.write(
                    pa.record_batch([models.take(model), tests.take(test), values], schema=schema)
                )

    def job() -> None:
        write(folder / "scores.txt", np.arange(trials), "score")
        write(folder / "key.txt", np.random.default_rng(0).permutation(trials), "label")

    return job


def with_fastpsr(folder: Path) -> Job:
    import fastpsr

    runs = itertools.count()

    def job() -> None:
        scores = fastpsr.load(folder / "scores.txt", key=folder / "key.txt")
        fastpsr.save(scores, folder / f"{next(runs)}.h5")

    return job


def check_store(folder: Path) -> Job:
    import fastpsr

    facts = fastpsr.describe(fastpsr.load(folder / "0.h5"))
    return lambda: [facts["n_tar"], *(facts["systems"][0][side]["mean"] for side in ("tar", "non"))]


def with_pandas(folder: Path) -> Job:
    import pandas as pd

    def job() -> list[float]:
        scores, key = (
            pd.read_csv(folder / name, sep=" ", names=["enrol", "test", last])
            for name, last in (("scores.txt", "score"), ("key.txt", "label"))
        )
        both = key.merge(scores, on=["enrol", "test"])
        target = both["label"] == "target"
        return [target.sum(), both["score"][target].mean(), both["score"][~target].mean()]

    return job


def main() -> None:
    from fastpsr.cli.parsing import count

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", nargs="+", type=count, default=[12_000_000, 120_000_000])
    parser.add_argument("--folder", help="where to put the data: 200 bytes a trial, deleted after")
    options, rows = parser.parse_args(), []
    for trials in [100_000, *options.trials]:  # the first only fills the cache of compiled code
        with tempfile.TemporaryDirectory(dir=options.folder) as name:
            folder, repeats = Path(name), 5 if 1e5 < trials <= MOST_FOR_PANDAS else 1
            measure(make_files, folder, trials, repeats=1, warm=False)
            os.sync()  # or writing the inputs would go on during the measurement
            ours = measure(with_fastpsr, folder, repeats=repeats, warm=False)
            row = [f"{trials:,}", ours.timing, f"{ours.peak_mib:,.0f} MiB", "", ""]
            if trials <= MOST_FOR_PANDAS:
                peer = measure(with_pandas, folder, repeats=repeats, warm=False)
                stored = measure(check_store, folder, repeats=1, warm=False)
                np.testing.assert_allclose(stored.answer, peer.answer, rtol=1e-12)
                row[3:] = peer.timing, f"{peer.peak_mib:,.0f} MiB"
            rows.append(row)
    table = markdown(["Trials", "fastpsr", "Peak memory", "pandas", "Peak memory"], rows[1:])
    text = f"{table}\n\n{machine('pyarrow', 'pandas')}"
    print(text)


if __name__ == "__main__":
    main()
