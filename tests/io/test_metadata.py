"""`--meta`, against pandas' own look-ups."""

from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastpsr
from fastpsr import InputError, OutputError, Scores, load
from fastpsr.scores.scores import source_of

pytestmark = [pytest.mark.usefixtures("files"), pytest.mark.filterwarnings("ignore:.*outside the")]

rng = np.random.default_rng(0)
PEOPLE = pd.DataFrame(
    {
        "VoxCeleb1 ID": [f"id{i}" for i in range(10)],
        "Full Name": [f"Ann, the {i}th" for i in range(10)],
        "Gender": list("fm") * 5,
    }
)
UTTS = pd.DataFrame({"utt": [f"id{i % 8}/u{i}" for i in range(40)]})
UTTS["spk"], UTTS["dur"] = UTTS.utt.str.split("/").str[0], rng.uniform(1, 20, 40).round(2)
T = pd.DataFrame([(a, b) for a in UTTS.utt[:24] for b in UTTS.utt[16:]], columns=["enrol", "test"])
T = T.sample(frac=1, random_state=0).reset_index(drop=True)
for side in ("enrol", "test"):
    T[f"{side}_speaker"] = T[side].map(UTTS.set_index("utt").spk)
    T[f"{side}_dur"] = T[side].map(UTTS.set_index("utt").dur)
    T[f"{side}_gender"] = T[f"{side}_speaker"].map(PEOPLE.set_index("VoxCeleb1 ID").Gender)
T["same_gender"] = (T.enrol_gender == T.test_gender).astype(int)
T["min_dur"], T["max_dur"] = np.sort(T[["enrol_dur", "test_dur"]]).T
T["label"] = (T.enrol_speaker == T.test_speaker).astype(int)
T["score"] = rng.normal(2 * T.label, 1.5).round(6)
DERIVED = list(T.columns[2:-2])
META = ["vox1_meta.csv", {"dur": "utt2dur"}, "speaker=utt2spk"]


def kaldi(name, frame):
    frame.to_csv(name, sep=" ", header=False, index=False)
    return name


@pytest.fixture
def files(here):
    PEOPLE.to_csv("vox1_meta.csv", sep="\t", index=False)
    kaldi("utt2spk", UTTS[["utt", "spk"]])
    kaldi("utt2dur", UTTS[["utt", "dur"]])
    kaldi("scores", T[["enrol", "test", "score"]].sort_values("score"))
    kaldi("key", T[["label", "enrol", "test"]])


def read(meta=META, **options):
    return load("scores", key="key", meta=meta, **options)


def column(scores, name):
    found = []
    for table in source_of(scores):
        codes, values = table.field(name).coded
        rows = codes.shape[0]
        keep = table.kept(0, rows)
        found += [values[c] for c in codes.read(0, rows)[slice(None) if keep is None else keep]]
    return found


def check(scores, names=DERIVED, rows=T):
    assert_array_equal(scores.arrays()[0], rows.score)
    for name in names:
        assert list(pd.Series(column(scores, name)).astype(rows[name].dtype)) == list(rows[name])


@pytest.mark.usefixtures("small_blocks")
def test_the_columns_are_those_of_a_merge_and_survive_import():
    scores = read()
    check(scores)
    assert "'enrol_gender', 'test_gender' by speakers" in scores.description
    assert {"enrol_full_name", "same_speaker"} < set(scores.conditions)
    assert "min_gender" not in scores.conditions
    for name in ("store.h5", "table.csv"):
        fastpsr.save(scores, name)
        check(load(name))
    with pytest.raises(InputError, match="'enrol_dur', and they have one already"):
        load("store.h5", meta="dur=utt2dur")


def test_the_columns_serve_every_option():
    named = {name: T[name].to_numpy() for name in DERIVED}
    plain = Scores.from_labels(T.score, T.label, conditions=named)

    def fitted(scores):
        scores = scores.where(max_dur={">": 5}).equalize("same_gender")
        return fastpsr.fit(scores, by="test_gender", quality="min_dur").models["f"].weights

    assert_allclose(fitted(read()), fitted(plain), rtol=1e-9)
    rows = T.query("same_gender == 1 and 3 <= min_dur < 9")
    check(read(where={"same_gender": True, "min_dur": {">=": 3, "<": 9}}), rows=rows)


@pytest.mark.parametrize(
    "options",
    [
        {"meta": ["vox1_meta.csv"], "speaker_pattern": "^[^/]+"},
        {"meta": [PEOPLE, UTTS], "speakers": "enrol_spk,test_spk"},
        {"meta": [PEOPLE.set_index("VoxCeleb1 ID"), {"speaker": UTTS.set_index("utt").spk}]},
    ],
)
def test_speakers_from_anywhere_key_a_table(options):
    check(read(**options), ["enrol_speaker", "test_gender", "same_gender"])


@pytest.mark.parametrize(
    "write",
    [
        lambda: UTTS.to_csv("meta"),
        lambda: UTTS.to_csv("meta", sep=";", decimal=",", index=False, encoding="utf-16"),
        lambda: UTTS.to_csv("meta", sep=" ", index=False),
        lambda: UTTS.sample(frac=1, random_state=0).to_parquet("meta"),
        lambda: UTTS.set_index("utt").to_parquet("meta"),
        lambda: pd.concat([UTTS, UTTS]).to_csv("meta", index=False),
    ],
)
def test_kinds_of_table(write):
    write()
    check(read(Path("meta")), ["enrol_dur", "min_dur"])


def test_titles_decimal_commas_and_blanks_that_only_look_alike():
    kaldi("dur", UTTS[["utt"]].assign(dur=UTTS.dur.astype(str).str.replace(".", ",")))
    rooms = "".join(
        f"{utt};big{' ' if i % 2 else chr(160)}hall\n" for i, utt in enumerate(UTTS.utt)
    )
    Path("rooms").write_text(f"Rooms\n\nutt;room\n{rooms}", encoding="utf-8")
    with pytest.warns(match="line 1 of rooms was taken as a title"):
        scores = read(["dur=dur", "rooms"])
    check(scores, ["min_dur", "same_room"], T.assign(same_room=1))


def test_shards_and_more_values_than_a_store_has_codes_for(monkeypatch):
    for module in ("loading.side_conditions", "writing.store", "engine.arrow"):
        monkeypatch.setattr(f"fastpsr.{module}.FEW_VALUES", 5)
    for name, rows in (("0.h5", T[:300]), ("1.h5", T[300:])):
        fastpsr.save(load(rows[["enrol", "test", "score", "label"]]), name)
    fastpsr.save(load(["0.h5", "1.h5"], meta=META), "both.h5")
    check(load("both.h5"))


def test_each_side_in_its_own_file():
    durations = UTTS[["utt", "dur"]]
    check(read({"dur": [kaldi("a", durations[:24]), kaldi("b", durations[16:])]}), ["max_dur"])
    kaldi("b", durations[16:].assign(dur=99))
    with pytest.raises(InputError, match=r"more than one dur for 8 ids.*enrol_dur or test_dur"):
        read({"dur": ["a", "b"]})
    scores = read({"enrol_dur": "a", "test_dur": "b"})
    check(scores, ["min_dur"], T.assign(min_dur=T.enrol_dur))
    assert "enrol_dur" not in read("test_dur=b").conditions


def test_an_id_without_a_row_is_an_error_only_in_a_trial_that_counts():
    kaldi("utt2dur", UTTS[["utt", "dur"]].drop([0, 20]))
    lacking = T.enrol.isin(UTTS.utt[[0, 20]]) | T.test.isin(UTTS.utt[[0, 20]])
    fault = f"utt2dur has no row for 2 ids, in {lacking.sum()} trials: 'id0/u0', 'id4/u20'"
    for where in ({}, {"min_dur": {">": 15}}, {"enrol_gender": "m"}):
        with pytest.raises(InputError, match=fault):
            read(where=where)
    gone = {"!=": UTTS.utt[[0, 20]]}
    check(read(where={"enrol": gone, "test": {"!=": "id4/u20"}}), rows=T[~lacking])
    kaldi("scores", T[~lacking][["enrol", "test", "score"]])
    with pytest.warns(match="left out"):
        scores = read(allow_missing=True, where={"min_dur": {">": 2}})
    check(scores, rows=T[~lacking & (T.min_dur > 2)])


def test_a_masked_row_of_a_matrix_needs_no_row():
    with h5py.File("m.h5", "w") as file:
        file["ID/row_ids"], file["ID/column_ids"] = [b"a", b"junk"], [b"a", b"b"]
        file["scores"], file["score_mask"] = [[1.0, 0.0], [9, 9]], [[True, True], [False, False]]
    Path("key").write_text("a a target\na b nontarget\n")
    Path("room").write_text("a hall\nb cell\n")
    assert column(load("m.h5", key="key", meta="room=room"), "same_room") == ["1", "0"]


def test_a_missing_value_is_not_a_number_and_not_the_same():
    gaps = UTTS.assign(dur=UTTS.dur.where(UTTS.index != 20))
    scores, lacking = read(gaps), (T.enrol == "id4/u20") | (T.test == "id4/u20")
    for name in ("same_dur", "min_dur", "max_dur"):
        assert [value == "" for value in column(scores, name)] == list(lacking)
    with pytest.raises(InputError, match=f"max_dur is not a number in {lacking.sum()} trials"):
        scores.where(max_dur={"<": 10})
    check(scores.where(max_dur={"<": 10, "!=": ""}), [], T[~lacking & (T.max_dur < 10)])


def test_trials_of_one_id_get_plain_names():
    rows = UTTS.assign(score=np.arange(40.5, 80), label=[0, 1] * 20)
    rows["gender"] = rows.spk.map(PEOPLE.set_index("VoxCeleb1 ID").Gender)
    scores = load(rows[["utt", "score", "label"]], meta=META)
    check(scores, ["dur", "gender", "test_speaker"], rows.assign(test_speaker=rows.spk))


def test_numbers_that_could_be_ids_or_speakers():
    frame = pd.DataFrame({"enrol": [1, 2], "test": [2, 3], "score": [0.5, 1.5], "label": [0, 1]})
    speakers = {"speaker": pd.DataFrame({"utt": [1, 2, 3], "s": [3, 1, 1]})}
    rooms = pd.DataFrame({"id": [1, 2, 3], "room": list("abc")})
    with pytest.raises(InputError, match="could be of ids or of speakers"):
        load(frame, meta=[speakers, rooms])
    for header, expected in (("utterance", ["a", "b"]), ("Speaker ID", ["c", "a"])):
        scores = load(frame, meta=[speakers, rooms.rename(columns={"id": header})])
        assert column(scores, "enrol_room") == expected


@pytest.mark.parametrize(
    ("meta", "fault"),
    [
        ("utt2dur", "needs a header.*NAME=FILE"),
        ("utt2spk", "needs a header.*NAME=FILE"),
        ("gender=vox1_meta.csv", "takes two columns"),
        ("vox1_meta.csv", "no row .* is for any trial.*--speaker-pattern"),
        ("nowhere", "nowhere"),
        ("=utt2dur", "need a name each"),
        (UTTS.assign(DUR=1), "differs in more than case"),
        (UTTS[:0], "needs rows"),
        ({"dur": 3}, "paths or data frames"),
    ],
)
def test_what_cannot_be_used(meta, fault):
    with pytest.raises(InputError, match=fault):
        read(meta)


def test_apply_and_the_command_line(cli):
    meta = "--meta", "dur=utt2dur", "--meta", "vox1_meta.csv", "--speaker-pattern", "^[^/]+"
    how = "--by", "enrol_gender", "--quality", "min_dur", "--where", "max_dur>=2", "--json"
    model = cli("fit", "scores", "--key", "key", *meta, *how, "-o", "model").json
    assert model["steps"] == ["--where max_dur>=2"]
    assert "utt2dur: 'enrol_dur'" in cli("apply", "model", "scores", *meta, "-o", "out").err
    rows = T.sort_values("score")
    parts = [model["models"][gender] for gender in rows.enrol_gender]
    inputs = zip(parts, rows.score, rows.min_dur, strict=True)
    expected = [np.dot(part["weights"], each) + part["offset"] for part, *each in inputs]
    assert_allclose(np.loadtxt("out", usecols=2), expected, atol=1e-12)
    refusal = cli("import", "scores", "--key", "key", *meta, "-o", "utt2dur")
    assert "would replace the input" in refusal.err
    with pytest.raises(OutputError, match="would replace"):
        fastpsr.save(read(), "vox1_meta.csv")


@pytest.mark.long
def test_a_table_may_have_more_rows_than_a_condition_may_have_values():
    numbers = np.random.default_rng(1).permutation(2_200_000)
    ids = np.char.add("u", numbers.astype(str))
    pd.DataFrame({"utt": ids, "score": numbers, "label": numbers % 2}).to_parquet("all.parquet")
    pd.read_parquet("all.parquet")[:1000].to_parquet("few.parquet")
    table = pd.DataFrame({"utt": ids, "codec": np.where(numbers % 7, "gsm", "none")})
    table.sort_values("utt").to_parquet("meta.parquet", index=False)
    for name, own in ("all.parquet", numbers), ("few.parquet", numbers[:1000]):
        scores = load(name, meta="meta.parquet", where={"codec": "none"})
        assert_array_equal(scores.arrays()[0], own[own % 7 == 0])
