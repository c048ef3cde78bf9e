"""What docs/embeddings.md shows, and the masks of docs/joins.md, against plain cosines."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastpsr
from tests.released.sample import close, figures, figures_of, write_map

SPEAKERS = np.arange(24) // 4
NAMES = [f"s{speaker}" for speaker in SPEAKERS]
IDS = [f"{name}/{number:02}" for number, name in enumerate(NAMES)]
NOISE = np.random.default_rng(0).normal(0, 1024, (50, 8)).round() / 1024  # exact in float32
X, COHORT = NOISE[:6][SPEAKERS] + NOISE[6:30], NOISE[30:]
SAME = SPEAKERS[:, None] == SPEAKERS
UPPER = np.triu(np.ones((24, 24), bool), 1)


def cosines(first, second):
    first, second = (x / np.linalg.norm(x, axis=1, keepdims=True) for x in (first, second))
    return first @ second.T


def of_pairs(matrix=None, keep=UPPER):
    return figures((cosines(X, X) if matrix is None else matrix)[keep], SAME[keep])


def write_archive(name, rows=slice(None), vectors=X):
    lines = [f"{id_} [ {' '.join(map(str, x))} ]\n" for id_, x in zip(IDS, vectors, strict=True)]
    Path(name).write_text("".join(lines[rows]))


@pytest.fixture(autouse=True)
def files(run):
    write_archive("x.ark")
    write_map("utt2spk", IDS, NAMES)
    np.save("x.npy", X)
    np.save("cohort.npy", COHORT)
    Path("ids.txt").write_text("\n".join(IDS))
    Path("speakers.txt").write_text("\n".join(NAMES))


def test_the_files_of_vectors_and_of_speakers(run):
    np.savez("data.npz", x=X, y=SPEAKERS)
    np.savez("by_id.npz", **{id_.replace("/", "-"): x for id_, x in zip(IDS, X, strict=True)})
    pd.DataFrame({"id": IDS, "speaker": NAMES, "vector": list(X)}).to_parquet("x.parquet")
    pd.DataFrame({"speaker": NAMES, "utt": IDS}).to_csv("speakers.csv", index=False)
    Path("each").mkdir()
    for number, x in enumerate(X):
        np.save(f"each/{NAMES[number]}-{number}.npy", x)
    write_map("x.scp", IDS, [f"each/{name}-{number}.npy" for number, name in enumerate(NAMES)])
    for words in (
        "x.ark --speakers utt2spk",
        "x.ark --speakers speakers.csv",
        "x.ark --speaker-pattern '^[^/]+'",
        "x.scp --speakers utt2spk",
        "x.npy --speakers speakers.txt",
        "x.npy --ids ids.txt --speakers utt2spk",
        "data.npz:x --speakers data.npz:y",
        "by_id.npz --speaker-pattern '^[^-]+'",
        "each --speaker-pattern 's[0-9]'",
        "x.parquet",
    ):
        assert figures_of(run(f"evaluate --embeddings {words}")) == of_pairs(), words
    for scores in (
        fastpsr.Scores.from_embeddings(X, speakers=SPEAKERS),
        fastpsr.Scores.from_embeddings(dict(zip(IDS, X, strict=True)), speakers="utt2spk"),
    ):
        assert figures_of(fastpsr.evaluate(scores)) == of_pairs()


def test_two_sets_a_trial_list_and_enrolments(run):
    write_archive("enrol.ark", slice(0, None, 2))
    write_archive("test.ark", slice(1, None, 2))
    expected = figures(cosines(X[::2], X[1::2]).ravel(), SAME[::2, 1::2].ravel())
    pairs = [(i, j) for i in range(0, 24, 2) for j in range(1, 24, 2)]
    Path("trials").write_text("".join(f"{int(SAME[i, j])} {IDS[i]} {IDS[j]}\n" for i, j in pairs))
    for words in ("enrol.ark --test-embeddings test.ark --speakers utt2spk", "x.ark --key trials"):
        assert figures_of(run(f"evaluate --embeddings {words}")) == expected, words
    for scores in (
        fastpsr.Scores.from_embeddings("enrol.ark", "test.ark", speakers="utt2spk"),
        fastpsr.Scores.from_embeddings("x.ark", trials="trials"),
    ):
        assert figures_of(fastpsr.evaluate(scores)) == expected

    write_map("spk2utt", NAMES[::4], [f"{IDS[i]} {IDS[i + 2]}" for i in range(0, 24, 4)])
    expected = figures(cosines(X[::4] + X[2::4], X[1::2]).ravel(), SAME[::4, 1::2].ravel())
    found = run("evaluate --embeddings x.ark --enrolments spk2utt --speakers utt2spk")
    assert figures_of(found) == expected
    scores = fastpsr.Scores.from_embeddings("x.ark", enrolments="spk2utt", speakers="utt2spk")
    assert figures_of(fastpsr.evaluate(scores)) == expected


def test_conditions_of_vectors(run):
    recordings = np.arange(24) // 2
    expected = of_pairs(keep=UPPER & (recordings[:, None] != recordings))
    write_map("utt2rec", IDS, [f"r{number}" for number in recordings])
    found = run(
        "evaluate --embeddings x.ark --speakers utt2spk --meta recording=utt2rec "
        "--where same_recording=0"
    )
    assert figures_of(found) == expected
    conditions = {"recording": recordings}
    scores = fastpsr.Scores.from_embeddings(X, speakers=SPEAKERS, conditions=conditions)
    assert figures_of(fastpsr.evaluate(scores.where(same_recording=0))) == expected


@pytest.mark.parametrize("top", [None, 5])
def test_centring_and_s_norm(top, run):
    x, cohort = X - COHORT.mean(0), COHORT - COHORT.mean(0)
    highest = np.sort(cosines(x, cohort))[:, ::-1][:, :top]
    half = (cosines(x, x) - highest.mean(1)) / highest.std(1) / 2
    words = "--embeddings x.ark --speakers utt2spk --centre cohort.npy --cohort cohort.npy"
    words += f" --cohort-top {top}" if top else ""
    assert figures_of(run(f"evaluate {words}")) == of_pairs(half + half.T)
    options = {"centre": COHORT, "cohort": COHORT, "top": top}
    scores = fastpsr.Scores.from_embeddings(X, speakers=SPEAKERS, **options)
    assert figures_of(fastpsr.evaluate(scores)) == of_pairs(half + half.T)


def test_writing_the_scores(run):
    source = "--embeddings x.ark --speakers utt2spk"
    for name in ("s.tsv", "s.csv", "s.parquet", "s.h5"):
        run(f"import {source} -o {name}")
        assert figures_of(run(f"evaluate {name}")) == of_pairs(), name
    fastpsr.save(fastpsr.Scores.from_embeddings(X, speakers=SPEAKERS), "saved.h5")
    assert figures_of(run("evaluate saved.h5")) == of_pairs()
    fastpsr.apply(fastpsr.AffineModel([2], 1), embeddings=X, output="llrs.npy")
    assert np.load("llrs.npy")[UPPER] == close(2 * cosines(X, X)[UPPER] + 1)
    assert np.isnan(np.load("llrs.npy")[~UPPER]).all()


def test_two_extractors_are_fused_and_two_sets_are_swept(run):
    other = X + NOISE[:24]
    write_archive("y.ark", vectors=other)
    columns = np.c_[cosines(X, X)[UPPER], cosines(other, other)[UPPER]]
    expected = pytest.approx(fastpsr.fit(fastpsr.Scores.from_labels(columns, SAME[UPPER])).weights)
    both = "--embeddings x.ark --embeddings y.ark --speakers utt2spk"
    assert run(f"fit {both} -o m.json")["weights"] == expected
    scores = fastpsr.load(embeddings=["x.ark", "y.ark"], speakers="utt2spk")
    assert fastpsr.fit(scores).weights == expected
    found = run(
        "sweep --embeddings data/dev_vectors.ark --embeddings data/eval_vectors.ark "
        "--speakers data/utt2spk --rule log --tau 0"
    )
    assert found["n_tar"] + found["n_non"] == 240 * 239 // 2


def test_a_matrix_of_one_set_against_itself(run):
    np.save("cosines.npy", cosines(X, X))
    for mask, keep in (("upper", UPPER), ("off-diagonal", UPPER | UPPER.T)):
        found = run(f"evaluate cosines.npy --row-speakers utt2spk --mask {mask}")
        assert figures_of(found) == of_pairs(keep=keep)
