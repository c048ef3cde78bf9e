"""One set of simulated trials, written in each of the ways that the benchmarks read."""

import math
import os
from pathlib import Path

import numpy as np

from benchmarks.harness import Job

FULL, SMALL = 120_000_000, 40_000
SPEAKERS = 100  # of a matrix, so that 1 % of its cells are targets
GROUPS = (2, 20, 1000)


def voxceleb_ids(speakers: np.ndarray, rng: np.random.Generator) -> list[str]:
    """Ids of 29 characters, like 'id10270/x6uYqmx31kE/00001.wav'."""
    letters = np.array(list("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"))
    videos = map("".join, rng.choice(letters, (len(speakers), 11)))
    return [f"id{10000 + s}/{v}/00001.wav" for s, v in zip(speakers, videos, strict=True)]


def square(folder: Path, trials: int) -> tuple[np.ndarray, np.ndarray, list[list[str]]]:
    """All pairs of two sets whose speakers come in no order: scores, labels and the ids."""
    import h5py

    import fastpsr

    rng, side = np.random.default_rng(0), round(math.sqrt(trials))
    speakers = [rng.permutation(side) % SPEAKERS for _ in range(2)]
    labels = speakers[0][:, None] == speakers[1]
    fastpsr.simulate(folder / "main.h5", labels.size, target_fraction=labels.mean())
    scores = np.empty(labels.shape, np.float32)
    with h5py.File(folder / "main.h5") as file:
        scores[labels], scores[~labels] = file["tar"][:], file["non"][:]
    return scores, labels, [voxceleb_ids(each, rng) for each in speakers]


def write_bosaris(path: Path, ids: list, **matrices: np.ndarray) -> None:
    import h5py

    with h5py.File(path, "w") as file:
        file["ID/row_ids"], file["ID/column_ids"] = (np.array(each, "S") for each in ids)
        file.update(matrices)


def make_arrays(folder: Path, trials: int) -> Job:
    """The plain file `main.h5`, and the same scores as matrices, as stores and compressed."""
    import h5py

    import fastpsr

    def job() -> None:
        rng = np.random.default_rng(1)
        scores, labels, ids = square(folder, trials)
        key = np.where(labels, np.int8(1), np.int8(-1))
        write_bosaris(folder / "matrix.h5", ids, scores=scores, score_mask=np.ones_like(key))
        write_bosaris(folder / "key.h5", ids, trial_mask=key)
        rows, columns = (rng.permutation(len(each)) for each in ids)
        shuffled = [np.take(ids[0], rows), np.take(ids[1], columns)]
        write_bosaris(folder / "shuffled_key.h5", shuffled, trial_mask=key[rows][:, columns])

        with h5py.File(folder / "gzip.h5", "w") as file:
            for name, values in (("tar", scores[labels]), ("non", scores[~labels])):
                chunks = (min(len(values), 1 << 18),)
                file.create_dataset(name, data=values, chunks=chunks, compression=1)
        scores, labels = scores.ravel(), labels.ravel()
        weights = rng.random(len(scores)) + 0.5
        fastpsr.save(fastpsr.Scores.from_labels(scores, labels, weights), folder / "weighted.h5")
        groups = {f"of{n}": rng.integers(n, size=len(scores), dtype=np.uint16) for n in GROUPS}
        grouped = fastpsr.Scores.from_labels(scores, labels, conditions=groups)
        fastpsr.save(grouped, folder / "groups.h5")
        os.sync()

    return job


def make_store(folder: Path) -> Job:
    """What `fastpsr import` makes of the matrices."""
    import fastpsr

    def job() -> None:
        fastpsr.save(fastpsr.load(folder / "matrix.h5", key=folder / "key.h5"), folder / "store.h5")
        os.sync()

    return job


def make_others(folder: Path, trials: int) -> Job:
    """A fusion, a small set, and balanced classes that overlap."""
    import h5py

    import fastpsr

    def job() -> None:
        fastpsr.simulate(folder / "five.h5", trials // 5, systems=5)
        fastpsr.simulate(folder / "small.h5", SMALL)
        rng = np.random.default_rng(0)
        with h5py.File(folder / "balanced.h5", "w") as file:
            file["tar"], file["non"] = (rng.normal(m, 1, trials // 2) for m in (0.25, -0.25))
        os.sync()

    return job


def make_text(folder: Path, trials: int) -> Job:
    """Kaldi's `scores.txt` in order, its `key.txt` shuffled, and `inline.txt` with both."""
    import pyarrow as pa
    from pyarrow.csv import CSVWriter, WriteOptions

    def job() -> None:
        (own := folder / "text").mkdir()
        scores, labels, ids = square(own, trials)
        enrol, test = map(pa.array, ids)
        words, side = pa.array(["nontarget", "target"]), len(scores)
        options = WriteOptions(include_header=False, delimiter=" ", quoting_style="none")
        in_order = np.arange(scores.size)
        for name, order, kept in (
            ("scores.txt", in_order, ["enrol", "test", "score"]),
            ("key.txt", np.random.default_rng(1).permutation(in_order), ["enrol", "test", "label"]),
            ("inline.txt", in_order, ["enrol", "test", "score", "label"]),
        ):
            schema = pa.schema([(column, pa.string()) for column in kept])
            with CSVWriter(folder / name, schema, write_options=options) as writer:
                for cells in np.array_split(order, math.ceil(len(order) / 1e6)):
                    columns = {
                        "enrol": enrol.take(cells // side),
                        "test": test.take(cells % side),
                        "score": pa.array(scores.take(cells)).cast(pa.string()),
                        "label": words.take(labels.take(cells).astype(np.int8)),
                    }
                    writer.write(pa.record_batch([columns[c] for c in kept], schema=schema))
        os.sync()

    return job


def make_matrices(folder: Path, trials: int) -> Job:
    """Two systems' BOSARIS matrices, their key, and each id's speaker and duration."""

    def job() -> None:
        rng, side = np.random.default_rng(3), round(math.sqrt(trials))
        speakers = rng.integers(min(2019, side // 5), size=(2, side))
        ids = [voxceleb_ids(each, rng) for each in speakers]
        durations = rng.gamma(4, 3, (2, side)).round(2)
        labels = speakers[0][:, None] == speakers[1]
        write_bosaris(folder / "key.h5", ids, trial_mask=np.where(labels, np.int8(1), np.int8(-1)))
        common = 2 * rng.standard_normal(labels.shape, np.float32) - 6
        common += np.add.outer(*(0.08 * durations).astype(np.float32))
        for name, gap in (("a", 11), ("b", 9)):
            scores = common + 2 * rng.standard_normal(labels.shape, np.float32)
            scores[labels] += gap
            write_bosaris(
                folder / f"{name}.h5", ids, scores=scores, score_mask=np.ones_like(labels, np.int8)
            )
        rows = zip(np.ravel(ids), speakers.ravel(), durations.ravel(), strict=True)
        lines = [f"{id_},s{speaker},{duration}\n" for id_, speaker, duration in rows]
        (folder / "meta.csv").write_text("id,speaker,duration\n" + "".join(lines))

    return job


def make_csv(folder: Path, trials: int) -> Job:
    """A list like VoxCeleb's: two ids, a score and a label, with half of the trials targets."""

    def job() -> None:
        rng = np.random.default_rng(3)
        ids = np.array(voxceleb_ids(rng.integers(1200, size=trials // 4), rng))
        enrol, test = np.divmod(rng.choice(len(ids) ** 2, trials, replace=False), len(ids))
        labels = rng.integers(2, size=trials)
        rows = zip(ids[enrol], ids[test], rng.normal(12 * labels - 6, 3.3), labels, strict=True)
        lines = [f"{a},{b},{score:.6f},{label}\n" for a, b, score, label in rows]
        (folder / "trials.csv").write_text("enrol,test,score,label\n" + "".join(lines))

    return job
