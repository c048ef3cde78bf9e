"""The inputs and the reading options that the pages' tables and text show."""

import gzip
import sys
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.io import savemat

import fastpsr
from tests.released.sample import (
    ATTACK,
    FEMALE,
    LABELS,
    MODEL,
    SECONDS,
    SHAPE,
    SPEAKER,
    TRIALS,
    A,
    B,
    figures,
    figures_of,
    fitted,
    line,
    line_of,
    write,
    write_map,
)

TABLE = pd.DataFrame({"enrol": TRIALS.e, "test": TRIALS.t, "score": A, "label": TRIALS.word})
CLASSES = pd.DataFrame({"same": pd.Series(A[LABELS]), "different": pd.Series(A[~LABELS])})
MODELS, SEGMENTS = TRIALS.e.unique().tolist(), TRIALS.t.unique().tolist()
NIST_SCORES = "modelid\tsegmentid\tside\tLLR\n{e}\t{t}\ta\t{a}"
NIST_KEY = "modelid\tsegmentid\tside\ttargettype\n{e}\t{t}\ta\t{word}"

# The scores, the key if there is one, and any options.
TEXT = {
    "kaldi": ("{e} {t} {a}", "{e} {t} {word}", ""),
    "compute-eer": ("{a} {word}", None, ""),
    "voxceleb": ("{a} {e} {t}", "{bit} {e} {t}", "--protocol voxsrc"),
    "wespeaker": ("{e} {t} {a} {word} {b} {p}", None, ""),
    "speechbrain": ("{e} {t} {bit} {a}", None, ""),
    "espnet": ("{e}*{t} {a} {bit}", None, ""),
    "sre12": (
        "{e},{t},A,{a}",
        NIST_KEY.replace("\ta", "\tA").replace("\t", ","),
        "--protocol sre12",
    ),
    "nist": (NIST_SCORES, NIST_KEY, ""),
    "asvspoof2019": ("{u} {attack} {cm} {a}", None, ""),
    "asvspoof2019-speakers": ("{claimed} {u} - {attack} {cm} {a}", None, ""),
    "asvspoof2021": (
        "{u} {a}",
        "{claimed} {u} alaw ita_tx {attack} {cm} notrim eval",
        "--where subset=eval",
    ),
    "asvspoof5": (
        "filename\tcm-score\n{u}\t{a}",
        "filename\tcm-label\n{u}\t{cm}",
        "--protocol asvspoof5",
    ),
    "bob.measure": ("{sign} {a}", None, ""),
    "bob.bio-4": ("{claimed} {real} {t} {a}", None, ""),
    "bob.bio-5": ("{claimed} {e} {real} {t} {a}", None, ""),
    "json-lines": ('{{"model": "{e}", "test": "{t}", "score": {a}, "label": {bit}}}', None, ""),
    "title": ("My results\nscore;label\n{a};{word}", None, ""),
    "names": ("x,y,z\n{b},{a},{bit}", None, "--score y --label z"),
    "numbers": ("{b},{a},{bit}", None, "--score 2 --label 3"),
    "two-label-columns": ("x,y,score\n{claimed},{real},{a}", None, "--label x,y"),
    "ids": ("x,y,score\n{e},{t},{a}", "q,r,label\n{t},{e},{word}", "--ids x,y --key-ids r,q"),
    "words": ("score,label\n{a},c{bit}", None, "--target c1 --non-target c0"),
    "header": ("x y\n{a} {word}", None, "--header"),
    "no-header": ("{a} {word}", None, "--no-header"),
    "delimiter": ("{a}:{word}", None, "--delimiter :"),
    "tab": ("{a}\t{word}", None, "--delimiter tab"),
    "blanks": ("{a}  {word}", None, "--delimiter blanks"),
    "decimal-point": ("{a},{word}", None, "--decimal point"),
    "ending": ("{u}.flac {a}", "{u} {word}", r"--id-pattern '(.+?)(?:\.flac)?$'"),
    "folder": ("wav/{u} {a}", "{u} {word}", "--id-pattern '[^/]+$'"),
    "both": ("wav/{u}.flac {a}", "{u} {word}", r"--id-pattern '([^/]+?)(?:\.flac)?$'"),
    "llr": ("{a} {word}", None, "--score-type llr"),
    "log10": ("{log10} {word}", None, "--score-type log10"),
    "lr": ("{lr} {word}", None, "--score-type lr"),
    "probability": ("{p} {word}", None, "--score-type probability"),
    "reverse": ("{minus} {word}", None, "--reverse"),
}


@pytest.mark.parametrize("layout", TEXT)
def test_a_layout_of_text(layout, run):
    scores, key, options = TEXT[layout]
    write("scores", scores)
    if key:
        write("key", key, slice(None, None, -1))
        options += " --key key"
    assert figures_of(run(f"evaluate scores {options}")) == figures()


def test_the_known_labels(run):
    targets = "1 true target tgt tar known-target genuine mated same ss same-source same-speaker"
    others = "0 -1 false non-target non known-nontarget unknown-nontarget imp impostor imposter"
    others += " non-mated different ds different-source different-speaker"
    attacks = "spoof spoofed fake deepfake forgery forged attack"
    pairs = [(word, "nontarget") for word in f"{targets} bona-fide real Bona_Fide".split()]
    for words in pairs + [("target", word) for word in f"{others} {attacks}".split()]:
        TABLE.assign(label=np.where(LABELS, *words)).to_csv("words.csv", index=False)
        assert fastpsr.load("words.csv").n_tar == LABELS.sum(), words


def test_text_as_people_save_it(run, monkeypatch):
    TABLE.to_csv("index.csv")
    TABLE.to_csv("wide.csv", index=False, sep="|", encoding="utf-16", lineterminator="\r\n")
    TABLE.to_csv("commas.csv", index=False, sep=";", decimal=",")
    Path("all.csv.gz").write_bytes(gzip.compress(Path("all.csv").read_bytes()))
    write("euro.csv", "score,label,coin\n{a},{word},€", encoding="cp1252")
    write("labels.txt", "{word}")
    for words in (
        "index.csv",
        "wide.csv",
        "commas.csv",
        "commas.csv --decimal comma",
        "all.csv.gz",
        "euro.csv --encoding cp1252 --where coin=€",
        "a.txt --key labels.txt --ids ''",
    ):
        assert figures_of(run(f"evaluate {words}")) == figures(), words
    with Path("all.csv").open() as stream:
        monkeypatch.setattr(sys, "stdin", stream)
        assert figures_of(run("evaluate -")) == figures()


def write_hdf5(name, arrays):
    with h5py.File(name, "w") as file:
        file.update(arrays)


def write_binary_files():
    classes = {"tar": A[LABELS], "non": A[~LABELS]}
    named = {"same": A[LABELS], "different": A[~LABELS]}
    labelled = {"scores": A, "labels": LABELS}
    sides = {"modelset": np.array(MODELS, object), "segset": np.array(SEGMENTS, object)}
    scores, labels, mask = A.reshape(SHAPE), LABELS.reshape(SHAPE), np.ones(SHAPE, bool)
    savemat("classes.mat", classes)
    savemat("scores.mat", labelled)
    savemat("results.mat", {"dev": classes, **named})
    savemat("matrix.mat", {**sides, "scoremat": scores, "scoremask": mask})
    savemat("key.mat", {**sides, "tar": labels, "non": ~labels})
    ids = {"ID/row_ids": np.array(MODELS, "S"), "ID/column_ids": np.array(SEGMENTS, "S")}
    write_hdf5("matrix.h5", {**ids, "scores": scores, "score_mask": mask.astype("i1")})
    write_hdf5("key.h5", {**ids, "trial_mask": np.where(labels, 1, -1).astype("i1")})
    write_hdf5("classes.h5", classes)
    write_hdf5("scores.h5", labelled)
    write_hdf5("f.h5", {"run/s": A, "run/y": LABELS, **named})
    np.savez("scores.npz", **labelled)
    for name, array in {**labelled, "matrix": scores, "matrix_key": labels}.items():
        np.save(f"{name}.npy", array)
    TABLE.to_parquet("table.parquet")
    with pd.ExcelWriter("results.xlsx", engine="openpyxl") as book:
        TABLE.to_excel(book, sheet_name="dev", index=False)
        CLASSES.to_excel(book, sheet_name="classes", index=False)
    CLASSES.to_csv("f.csv", index=False)
    for name, values in named.items():
        np.savetxt(f"{name}.txt", values)
        np.savetxt(f"{name}.csv", [values], delimiter=",")
    pd.DataFrame(scores, MODELS, SEGMENTS).to_csv("matrix.csv")
    write_map("models", TRIALS.e, TRIALS.claimed)
    write_map("segments", TRIALS.t, TRIALS.real)


def test_arrays_workbooks_matrices_and_a_file_for_each_class(run):
    write_binary_files()
    for words in (
        "classes.mat",
        "scores.mat",
        "results.mat:dev",
        "--tar results.mat:same --non results.mat:different",
        "matrix.mat --key key.mat",
        "matrix.h5 --key key.h5",
        "matrix.h5 --key key.tsv",
        "classes.h5",
        "scores.h5",
        "f.h5 --score run/s --label run/y",
        "--tar f.h5:same --non f.h5:different",
        "scores.npz",
        "scores.npy --key labels.npy",
        "table.parquet",
        "results.xlsx:dev",
        "--tar results.xlsx:classes:same --non results.xlsx:classes:different",
        "--tar f.csv:same --non f.csv:different",
        "--tar same.txt --non different.txt",
        "--tar same.csv --non different.csv",
        "matrix.npy --matrix --key matrix_key.npy",
        "matrix.csv --matrix --key key.tsv",
        "matrix.csv --row-speakers models --column-speakers segments",
    ):
        assert figures_of(run(f"evaluate {words}")) == figures(), words


def test_frames_and_arrays_in_python(quiet):
    for scores in (
        fastpsr.load(TABLE),
        fastpsr.load(pl.from_pandas(TABLE)),
        fastpsr.Scores(A[LABELS], A[~LABELS]),
        fastpsr.Scores.from_labels(TABLE.score, TABLE.label),
        fastpsr.Scores.from_matrix(A.reshape(SHAPE), LABELS.reshape(SHAPE)),
    ):
        assert figures_of(fastpsr.evaluate(scores)) == figures()


def test_the_keywords_of_load(run):
    write("scores", "x,y,s,other\nwav/{e},{t},{minus},{b}")
    write("key", "q,r,truth,sex\n{e},{t},c{bit},{gender}", slice(None, None, -1))
    scores = fastpsr.load(
        "scores",
        key="key",
        score="s",
        label="truth",
        ids=["x", "y"],
        key_ids="q,r",
        id_pattern="id.*",
        target="c1",
        non_target="c0",
        speakers=("q", "r"),
        speaker_pattern="^[^/]+",
        where={"sex": "f"},
        reverse=True,
    )
    assert figures_of(fastpsr.evaluate(scores)) == figures(keep=FEMALE)


def test_missing_and_unusable_scores(run, cli):
    write("short.txt", "{e} {t} {a}", slice(5, None))
    TABLE.assign(score=np.r_[[np.nan] * 5, A[5:]]).to_csv("holes.csv", index=False)
    for words, flag in (
        ("evaluate short.txt --key key.tsv", "--allow-missing"),
        ("evaluate holes.csv", "--drop-invalid"),
    ):
        assert cli(*words.split()).code == 2
        assert figures_of(run(f"{words} {flag}")) == figures(keep=slice(5, None))
    fastpsr.AffineModel([1], 0).save("m.json")
    run("apply m.json holes.csv --keep-nan -o llrs.csv")
    assert pd.read_csv("llrs.csv").score.isna().sum() == 5


def test_shards_and_systems(run):
    for number, part in enumerate((slice(200), slice(200, None))):
        for system, folder in (("a", "sys1"), ("b", "sys2")):
            write(f"{folder}/{number}.txt", f"{{e}} {{t}} {{{system}}} {{word}}", part)
        Path("parts").mkdir(exist_ok=True)
        run(f"import sys1/{number}.txt -o parts/{number}.h5")
        for folder, side in (("t", LABELS), ("n", ~LABELS)):
            write(f"{folder}/{number}.txt", "{a}", np.flatnonzero(side)[number::2])
    TABLE.assign(gender=TRIALS.gender).to_parquet("set", partition_cols="gender")
    for words in (
        "parts/",
        "'parts/*.h5'",
        "--shards parts/0.h5 parts/1.h5",
        "sys1/ --key key.tsv",
        "--tar t/ --non n/",
        "set/ --where gender=f,m",
    ):
        assert figures_of(run(f"evaluate {words}")) == figures(), words
    for scores in (
        fastpsr.load("parts"),
        fastpsr.load("parts/*.h5"),
        fastpsr.load(["parts/0.h5", "parts/1.h5"]),
        fastpsr.load(tar="t", non=[["n/0.txt", "n/1.txt"]]),
    ):
        assert figures_of(fastpsr.evaluate(scores)) == figures()
    assert run("info sys1/ sys2/")["n_systems"] == 2
    assert line_of(fastpsr.fit(fastpsr.load("sys1", "sys2"))) == fitted(line(A, B))


def test_the_store_has_its_documented_layout(run, cli):
    run("import a.txt --key key.tsv -o store.h5")
    with h5py.File("store.h5") as file:
        assert file.attrs["format"] == "fastpsr-store"
        assert file["scores"][:].tolist() == A[::-1].tolist()
        assert file["labels"][:].tolist() == LABELS[::-1].tolist()
        place = file["scores"].id.get_offset()
    assert "gender" in run("info store.h5 --verify")["conditions"]
    data = bytearray(Path("store.h5").read_bytes())
    data[place] ^= 1
    Path("store.h5").write_bytes(data)
    assert cli("info", "store.h5", "--verify").code == 2


@pytest.mark.parametrize(
    ("flags", "keywords", "keep"),
    [
        ("gender=f", {"gender": "f"}, FEMALE),
        ("attack=-,A07", {"attack": ["-", "A07"]}, ATTACK != "A08"),
        ("'attack!=A07'", {"attack": {"!=": "A07"}}, ATTACK != "A07"),
        ("'dur>=3' --where 'dur<10'", {"dur": {">=": 3, "<": 10}}, np.isin(SECONDS, range(3, 10))),
    ],
)
def test_filters(flags, keywords, keep, run):
    assert figures_of(run(f"evaluate all.csv --where {flags}")) == figures(keep=keep)
    scores = fastpsr.load("all.csv").where(**keywords)
    assert figures_of(fastpsr.evaluate(scores)) == figures(keep=keep)


def test_weights(run):
    scores = fastpsr.load("all.csv")
    assert figures_of(run("evaluate all.csv --weight dur")) == figures(weights=SECONDS)
    assert figures_of(fastpsr.evaluate(scores.weight_by("dur"))) == figures(weights=SECONDS)
    shares = 1 / TRIALS.groupby(["word", "gender", "dur"]).a.transform("size").to_numpy()
    assert figures_of(run("evaluate all.csv --equalize gender,dur")) == figures(weights=shares)
    assert figures_of(fastpsr.evaluate(scores.equalize("gender", "dur"))) == figures(weights=shares)


def test_tables_of_ids_or_speakers(run):
    write("veri_test.txt", "{bit} {e} {t}")
    speakers = pd.DataFrame({"speaker": TRIALS.claimed, "nationality": "n" + TRIALS.gender})
    speakers.drop_duplicates().to_csv("vox1_meta.csv", index=False)
    groups = run(
        "evaluate a.txt --key veri_test.txt --speaker-pattern '^[^/]+' "
        "--meta vox1_meta.csv --by same_nationality"
    )["groups"]
    alike = MODEL % 2 == SPEAKER % 2
    assert figures_of(groups["1"]) == figures(keep=alike)
    scores = fastpsr.load(
        "a.txt", key="veri_test.txt", speaker_pattern="^[^/]+", meta=speakers.drop_duplicates()
    )
    assert figures_of(fastpsr.evaluate(scores.where(same_nationality=1))) == figures(keep=alike)

    ids = [*TRIALS.e, *TRIALS.t]
    write_map("utt2dur", ids, [*MODEL + 5, *SECONDS])
    write_map("utt2spk", ids, [*TRIALS.claimed, *TRIALS.real])
    write_map("spk2gender", TRIALS.claimed, TRIALS.gender)
    model = run(
        "fit a.txt --key veri_test.txt --meta duration=utt2dur --meta speaker=utt2spk "
        "--meta gender=spk2gender --quality min_duration --by enrol_gender -o model.json"
    )
    shorter = np.minimum(MODEL + 5, SECONDS)
    assert line_of(model["models"]["f"]) == fitted(line(A, shorter, keep=FEMALE))
    scores = fastpsr.load("a.txt", key="veri_test.txt", meta={"duration": "utt2dur"})
    assert figures_of(fastpsr.evaluate(scores.where(test_duration=2))) == figures(keep=SECONDS == 2)


def test_wespeakers_quality_measures(run):
    write("scores", "{e} {t} {a} {word} {b} {p}")
    model = run("fit scores --quality quality1,quality2 -o m.json")
    assert line_of(model) == pytest.approx(line(A, B, TRIALS.p), abs=1e-4)


def test_a_fusion_finds_its_systems_by_name(run):
    expected = line(A, B)
    write("dev.csv", "asv,cm,label\n{a},{b},{word}")
    write("eval.csv", "cm,other,asv,label\n{b},{p},{a},{word}")
    model = run("fit dev.csv --score asv,cm -o fusion.json")
    assert line_of(model) == fitted(expected)
    llrs = np.c_[A, B] @ model["weights"] + model["offset"]
    assert figures_of(run("evaluate eval.csv --model fusion.json")) == figures(llrs)
    run("fit a.txt b.txt --key key.tsv --name plda --name cosine -o two.json")
    run("apply two.json b.txt a.txt --name cosine --name plda -o llrs.txt")
    assert np.loadtxt("llrs.txt", usecols=2) == fitted(llrs)
    assert run("apply two.json --value 2.3,-1")["llr"] == fitted(expected @ [2.3, -1, 1])


@pytest.mark.long
def test_a_dask_cluster_gives_the_same_fit(run):
    from distributed import Client, LocalCluster

    run("import all.csv -o store.h5")
    store = Path("store.h5").resolve()
    options = {"n_workers": 1, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(processes=False, **options) as cluster, Client(cluster) as client:
        assert line_of(fastpsr.fit(fastpsr.load(store), executor=client)) == fitted(line(A))
        model = run(f"fit {store} --scheduler {cluster.scheduler_address} -o model.json")
    assert line_of(model) == fitted(line(A))
