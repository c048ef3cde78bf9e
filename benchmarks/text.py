"""Kaldi text with VoxCeleb-length ids, against polars."""

from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import contenders as jobs
from benchmarks.harness import Job, race
from benchmarks.tables import Row, agreed, timed

SPEAKER = "^([^/]+)/"


def our_reading(folder: Path, *, join: bool) -> Job:
    """It ends with one pass over the scores, so that nothing is left to be read later."""
    import fastpsr

    def job() -> list[float]:
        if join:
            scores = fastpsr.load(
                folder / "scores.txt", key=folder / "key.txt", speaker_pattern=SPEAKER
            )
        else:
            scores = fastpsr.load(folder / "inline.txt")
        facts = fastpsr.describe(scores)
        means = [facts["systems"][0][side]["mean"] for side in ("tar", "non")]
        answer = [facts["n_tar"], *means]
        if join:
            found = facts["conditions"]
            answer.append(len(found["enrol_speaker"] | found["test_speaker"]))
        return answer

    return job


def polars_frame(folder: Path, *, join: bool) -> Any:
    """Scores and labels. With the join, also speakers, from the distinct ids alone."""
    import polars as pl

    def scan(name: str, **rest: Any) -> Any:
        schema = {"enrol": pl.Categorical, "test": pl.Categorical} | rest
        return pl.scan_csv(folder / name, separator=" ", has_header=False, schema=schema)

    target = (pl.col("label") == "target").alias("target")
    if not join:
        inline = scan("inline.txt", score=pl.Float64, label=pl.String)
        return inline.select("score", target).collect()
    key, scores = scan("key.txt", label=pl.Categorical), scan("scores.txt", score=pl.Float64)
    both = key.join(scores, on=["enrol", "test"], how="left").collect(engine="streaming")

    def speakers(side: str) -> Any:
        ids = both[side].unique()
        names = ids.cast(pl.String).str.extract(SPEAKER).cast(pl.Categorical)
        return pl.col(side).to_physical().replace_strict(ids.to_physical(), names.to_physical())

    return both.select("score", target, speakers("enrol"), speakers("test"))


def polars_reading(folder: Path, *, join: bool) -> Job:
    import polars as pl

    def job() -> list[float]:
        frame = polars_frame(folder, join=join)
        score, target = pl.col("score"), pl.col("target")
        means = score.filter(target).mean().alias("tar"), score.filter(~target).mean()
        answer = list(frame.select(target.sum(), *means).row(0))
        if join:
            answer.append(pl.concat([frame["enrol"].unique(), frame["test"].unique()]).n_unique())
        return answer

    return job


def polars_and_llreval(folder: str) -> None:
    """The script that `fastpsr evaluate` replaces."""
    from llreval.quick_eval import tarnon_2_eer_cllr_mincllr

    frame = polars_frame(Path(folder), join=True)
    scores, target = frame["score"].to_numpy(), frame["target"].to_numpy()
    print(tarnon_2_eer_cllr_mincllr(scores[target], scores[np.logical_not(target)]))


def our_apply(folder: Path) -> Job:
    import fastpsr

    model, runs = fastpsr.AffineModel([jobs.SLOPE], jobs.OFFSET), count()
    return lambda: fastpsr.apply(model, folder / "inline.txt", output=folder / f"{next(runs)}.txt")


def text_files(folder: Path) -> Iterator[Row]:
    def reading(prepare: Any, name: str = "fastpsr", *, join: bool) -> Any:
        return timed(partial(prepare, join=join), folder, name=name, repeats=5)

    ours, peer = race(
        reading(our_reading, join=True),
        reading(polars_reading, "polars, categorical ids", join=True),
    )
    yield agreed("Read scores, a shuffled key and speakers", ours, peer, 9)
    ours, peer, applied = race(
        reading(our_reading, join=False),
        reading(polars_reading, "polars' scan_csv", join=False),
        timed(our_apply, folder, repeats=3),
    )
    yield agreed("Read scores with their labels", ours, peer, 9)
    ours.name = "reading it"
    yield Row("`apply`, text to text", applied, ours, is_cost=True)

    files = folder / "scores.txt", "--key", folder / "key.txt", "--speaker-pattern", SPEAKER
    script = f"from benchmarks.text import *; polars_and_llreval({str(folder)!r})"
    name = "a script with polars and llreval"
    yield Row(
        "`fastpsr evaluate`, with that key and speakers",
        *race(
            timed(jobs.command, "fastpsr", "evaluate", *files, repeats=5),
            timed(jobs.command, "python", "-c", script, name=name, repeats=3),
        ),
    )
