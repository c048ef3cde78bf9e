"""Embeddings on the command line."""

import gzip
import json
import re
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastpsr
from fastpsr.backends import scoring
from fastpsr.engine import columns
from tests.io.embeddings.scoring import matrix, voices, write_lines
from tests.io.embeddings.writers import write_ark

X, IDS, WHO = voices(n=80, speakers=12)
TEST, TEST_IDS, TEST_WHO = voices(1, 37, speakers=12)
COHORT, COHORT_IDS, _ = voices(2, 45)
UPPER = np.triu_indices(len(X), 1)
SAME = np.equal.outer(WHO, WHO)
ENROL, PROBE = UPPER[0][::-5], UPPER[1][::-5]
ONE_SET = "--embeddings", "x.ark", "--speakers", "utt2spk"
AS_NORM = "--cohort", "cohort.ark", "--cohort-top", 7


@pytest.fixture(autouse=True)
def files(here):
    write_ark("x.ark", IDS, X)
    write_ark("test.ark", TEST_IDS, TEST)
    write_ark("cohort.ark", COHORT_IDS, COHORT)
    write_lines("utt2spk", (IDS + TEST_IDS)[::-1], (WHO + TEST_WHO)[::-1])
    write_lines("key", SAME[ENROL, PROBE] * 1, np.array(IDS)[ENROL], np.array(IDS)[PROBE])
    fastpsr.AffineModel([2.0], -1.0).save("line.json")


def test_the_reference_values_are_met_from_the_kaldi_archive(cli, shared):
    expected = json.loads((shared / "reference/embedding_values.json").read_text())
    archive = gzip.decompress((shared / "real/vbx/ES2005a.ark.gz").read_bytes())
    speakers = shared / "real/vbx/ES2005a.utt2spk.gz"
    ids = [line.split()[0] for line in gzip.decompress(speakers.read_bytes()).splitlines()]
    Path("all.ark").write_bytes(archive)
    for first, name in enumerate(("enrol", "cohort", "test")):
        places = [f"all.ark:{archive.index(id_ + b' ') + len(id_) + 1}" for id_ in ids[first::3]]
        write_lines(f"{name}.scp", map(bytes.decode, ids[first::3]), places)
    sets = "--embeddings", "enrol.scp", "--test-embeddings", "test.scp", "--speakers", speakers
    centre, cohort = ("--centre", "cohort.scp"), ("--cohort", "cohort.scp")
    for name, recipe in {
        "cosine_raw": (),
        "cosine_centred": centre,
        "wespeaker_snorm": (*centre, *cohort),
        "wespeaker_asnorm_50": (*centre, *cohort, "--cohort-top", 50),
    }.items():
        assert cli("import", *sets, *recipe, "-o", "s.tsv", "--json").json["n_tar"] == 12731
        table = pd.read_csv("s.tsv", sep="\t")
        trials = table[["enrol", "test"]].to_numpy()[[0, -1]].tolist()
        assert trials == [expected["first_trial"], expected["last_trial"]]
        scores = table.iloc[:, -1].to_numpy()
        result = cli("evaluate", *sets, *recipe, "--prior", 0.01, "--json").json
        found = {"first": scores[0], "last": scores[-1], "mean": scores.mean()}
        found |= {
            "eer": result["eer_interpolated"],
            "min_dcf_001": result["operating_points"][0]["min_dcf"],
        }
        assert found == pytest.approx(expected[name], abs=1e-5), name


def test_all_pairs_are_written_as_a_list_a_matrix_and_a_store(cli, monkeypatch):
    monkeypatch.setattr(scoring, "MOST_WIDENED", 0)  # which makes the scores float32
    monkeypatch.setattr(columns, "BLOCK_VALUES", 999)
    scores = matrix(X, cohort=COHORT, top=7)
    for command, expected in (("import",), scores), (("apply", "line.json"), 2 * scores - 1):
        for output in ("o.csv", "o.npy", "o.h5"):
            assert cli(*command, *ONE_SET, *AS_NORM, "-o", output).code == 0
        assert cli(*command, *ONE_SET, *AS_NORM, "-o", "m.h5", "--format", "bosaris").code == 0
        assert pd.read_csv("o.csv")["test"].tolist() == [IDS[j] for j in UPPER[1]]
        for output in ("o.csv", "o.h5"):
            values, labels = fastpsr.load(output).arrays()
            assert_allclose(values, expected[UPPER], atol=1e-4)
            assert_array_equal(labels, SAME[UPPER])
        is_trial = np.triu(np.ones_like(SAME), 1)
        assert_allclose(np.load("o.npy"), np.where(is_trial, expected, np.nan), atol=1e-4)
        with h5py.File("m.h5") as file:
            assert file["ID/row_ids"].asstr()[:].tolist() == IDS
            assert_array_equal(file["score_mask"], is_trial)
            assert_allclose(file["scores"][:][UPPER], expected[UPPER], atol=1e-4)


def test_llrs_need_no_labels_and_follow_the_list(cli):
    write_lines("pairs", np.array(IDS)[ENROL], np.array(IDS)[PROBE])
    printed = cli("apply", "line.json", "--embeddings", "x.ark", "--key", "pairs", "-o", "out")
    assert printed.code == 0, printed.err
    table = pd.read_csv("out", sep="\t")
    assert table["enrol"].tolist() == [IDS[i] for i in ENROL]
    assert_allclose(table["llr"], 2 * matrix(X)[ENROL, PROBE] - 1, atol=1e-5)
    two = "--embeddings", "x.ark", "--test-embeddings", "test.ark"
    assert cli("apply", "line.json", *two, "-o", "out").code == 0
    assert_allclose(pd.read_csv("out", sep="\t")["llr"], 2 * matrix(X, TEST).ravel() - 1, atol=1e-5)


def test_a_key_may_be_a_matrix_in_any_order():
    rows, across = np.arange(80)[::-3], np.arange(37)[::-1]
    signs = np.where(np.equal.outer(WHO, TEST_WHO), 1, -1)[rows][:, across]
    signs[::2, ::3] = 0
    with h5py.File("key.h5", "w") as file:
        file["ID/row_ids"] = np.array(IDS, "S")[rows]
        file["ID/column_ids"] = np.array(TEST_IDS, "S")[across]
        file["trial_mask"] = signs.astype(np.int8)
    values, labels = fastpsr.load(
        embeddings="x.ark", test_embeddings="test.ark", key="key.h5"
    ).arrays()
    assert_allclose(values, matrix(X, TEST)[rows][:, across][signs != 0], atol=1e-6)
    assert_array_equal(labels, signs[signs != 0] > 0)


def test_embeddings_are_fused_with_a_file_of_scores(cli):
    other = np.random.default_rng(0).normal(SAME[ENROL, PROBE] * 2.0)
    write_lines(
        "plda", *(each[::-1] for each in (np.array(IDS)[ENROL], np.array(IDS)[PROBE], other))
    )
    both = np.c_[other, matrix(X)[ENROL, PROBE]]
    expected = fastpsr.fit(fastpsr.Scores.from_labels(both, SAME[ENROL, PROBE]))
    inputs = "plda", "--embeddings", "x.ark"
    model = cli("fit", *inputs, "--key", "key", "-o", "m.json", "--json").json
    assert_allclose(model["weights"], expected.weights, rtol=1e-5)
    for key in ((), ("--key", "key")):
        assert cli("apply", "m.json", *inputs, *key, "-o", "llrs").code == 0
        assert_allclose(np.loadtxt("llrs", usecols=2)[::-1], expected.apply(both), atol=1e-4)


def test_each_way_to_give_speakers_is_the_same(cli):
    np.save("x.npy", X)
    np.save("who.npy", np.array(WHO))
    write_lines("in_order", IDS, WHO)
    write_lines("ids", IDS)
    write_lines("turned", WHO, IDS)
    pd.DataFrame({"id": IDS, "speaker": WHO, "vector": list(X)}).to_parquet("x.parquet")
    for way in [
        ("x.ark", "--speakers", "utt2spk"),
        ("x.ark", "--meta", "speaker=utt2spk"),
        ("x.ark", "--speaker-pattern", "^[^/]+"),
        ("x.npy", "--speakers", "who.npy"),
        ("x.npy", "--speakers", "in_order", "--ids", "in_order"),
        ("x.ark", "--speakers", "turned"),
        ("x.npy", "--speakers", "utt2spk", "--ids", "ids"),
        ("x.parquet",),
    ]:
        assert cli("import", "--embeddings", *way, "-o", "s.h5").code == 0
        assert_array_equal(fastpsr.load("s.h5").arrays()[1], SAME[UPPER])


def test_no_list_serves_for_other_rows_than_its_own(cli):
    np.save("x.npy", X)
    write_lines("in_order", IDS, WHO)
    write_lines("some", IDS[1:], WHO[1:])
    np.save("other.npy", X[::-1])
    twice = "--embeddings", "x.npy", "--embeddings", "other.npy"
    assert "give that as --ids" in cli("sweep", *twice, "--speakers", "in_order").err
    some = "--embeddings", "x.ark", "--speakers", "some", "--allow-missing"
    assert "no ids to say which" in cli("import", *some, "-o", "m.npy").err


def test_ids_without_a_vector_or_a_speaker_can_be_left_out(cli):
    write_ark("some.ark", IDS[1:], X[1:])
    write_lines("some", IDS[1:], WHO[1:])
    for inputs, left in [
        (("--embeddings", "some.ark", "--key", "key"), np.count_nonzero(ENROL)),
        (("--embeddings", "x.ark", "--speakers", "some"), 79 * 78 // 2),
    ]:
        refused = cli("info", *inputs)
        assert refused.code == 2
        assert repr(IDS[0]) in refused.err
        assert cli("info", *inputs, "--allow-missing", "--json").json["n_trials"] == left


def test_ids_that_are_spelt_otherwise_get_a_pattern(cli):
    write_ark("wav.ark", [f"{id_}.wav" for id_ in IDS], X)
    inputs = "evaluate", "--embeddings", "wav.ark", "--key", "key", "--json"
    assert "find that part with --id-pattern" in cli(*inputs).err
    pattern = r"(.+?)(?:\.wav)?$"
    plain = cli("evaluate", "--embeddings", "x.ark", "--key", "key", "--json").json
    assert cli(*inputs, "--id-pattern", pattern).json == plain


def test_scores_from_a_plain_file_are_warned_of(cli):
    assert cli("fit", *ONE_SET, "-o", "m.json").code == 0
    assert cli("import", *ONE_SET, "-o", "s.tsv").code == 0
    assert "nothing says how" in cli("evaluate", "s.tsv", "--model", "m.json").err
    assert cli("evaluate", *ONE_SET, *AS_NORM, "--model", "m.json").code == 2


@pytest.mark.parametrize(
    ("command", "key"),
    [
        ("errors --top 3", "speakers"),
        ("select --rule log --tau 0 --shape affine --folds 4 --prior 0.5", "candidates"),
        ("compare --bootstrap 40", "differences"),
        ("sweep --rule log --tau 0 --prior 0.5", "min_c_primary"),
    ],
)
def test_the_other_commands_give_what_they_give_for_stored_scores(cli, command, key):
    write_ark("other.ark", IDS, X[:, :8])
    systems = {"x": X, "other": X[:, :8]} if command.startswith(("compare", "sweep")) else {"x": X}
    people = tuple(np.array(WHO)[side] for side in UPPER)
    for name, vectors in systems.items():
        stored = fastpsr.Scores.from_labels(matrix(vectors)[UPPER], SAME[UPPER], speakers=people)
        fastpsr.save(stored, f"{name}.h5")
    if command.startswith("sweep"):  # whose two sets are of one system
        write_ark("other.ark", IDS, np.pad(X[:, :8], ((0, 0), (0, 4))))
    embeddings = [word for name in systems for word in ("--embeddings", f"{name}.ark")]
    ours = cli(*command.split(), *embeddings, "--speakers", "utt2spk", "--json").json[key]
    stores = [f"{name}.h5" for name in systems]
    theirs = cli(*command.split(), *stores, "--ids", "", "--json").json[key]
    ours, theirs = (
        re.findall(r"-?\d+\.\d+(?:e-\d+)?", json.dumps(each)) for each in (ours, theirs)
    )
    assert ours
    assert_allclose(np.array(ours, float), np.array(theirs, float), rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("name", ["x.ark", "utt2spk", "cohort.ark"])
def test_no_output_replaces_an_input(cli, name):
    before = Path(name).read_bytes()
    assert cli("fit", *ONE_SET, *AS_NORM, "-o", name).code == 2
    assert Path(name).read_bytes() == before


def test_row_numbers_stand_only_for_the_rows_of_one_array(cli):
    np.save("x.npy", X)
    np.save("test.npy", TEST)
    np.save("key.npy", np.equal.outer(WHO, TEST_WHO))
    np.save("part.npy", np.equal.outer(WHO, TEST_WHO)[1:])
    write_lines("durations", range(80), np.arange(80) + 1.5)
    bare = "info", "--embeddings", "x.npy", "--test-embeddings", "test.npy", "--matrix", "--key"
    assert "(79, 37) and x.npy (80, 37)" in cli(*bare, "part.npy").err
    assert "or test_duration" in cli(*bare, "key.npy", "--meta", "duration=durations").err
    assert cli(*bare, "key.npy", "--meta", "enrol_duration=durations").code == 0


def test_a_doubtful_key_is_warned_of(cli):
    def err(*options):
        return cli("info", *ONE_SET, *options).err

    assert "warning" not in err("--key", "key")
    assert "joined by id" in err("--key", "key")
    write_lines("key", [1, 1, 1, 0], IDS[:4], [IDS[0], IDS[1], IDS[0], IDS[2]])
    assert f"in 2 trials, such as '{IDS[0]}' against '{IDS[0]}'" in err("--key", "key")
    assert f"1 target trial with a different speaker on each side, such as '{WHO[2]}'" in err(
        "--key", "key"
    )
    own = [id_ for id_, speaker in zip(IDS, WHO, strict=True) if speaker == WHO[0]]
    write_lines("spk2utt", ["model"] * 2, own[:2])
    write_lines("list", ["model"] * 79, IDS[1:])
    assert f"in 1 trial, such as 'model' against '{own[1]}'" in err(
        "--key", "list", "--enrolments", "spk2utt"
    )


def test_speakers_label_a_file_of_scores_beside_the_embeddings(cli):
    write_lines("scores", np.array(IDS)[ENROL], np.array(IDS)[PROBE], ENROL + 0.5)
    assert cli("import", "scores", *ONE_SET, "-o", "s.h5").code == 0
    scores, labels = fastpsr.load("scores", embeddings="x.ark", speakers="utt2spk").arrays()
    assert_allclose(scores, np.c_[ENROL + 0.5, matrix(X)[ENROL, PROBE]])
    assert_array_equal(labels, SAME[ENROL, PROBE])


def test_embeddings_may_be_named_as_shards(cli):
    found = cli("info", *ONE_SET, "--embeddings", "test.ark", "--shards", "--json").json
    assert found["n_tar"] + found["n_non"] == 117 * 116 // 2


def test_a_list_of_cosines_has_a_header_that_says_so(cli):
    write_lines("list", np.array(IDS)[ENROL], np.array(IDS)[PROBE])
    assert cli("import", "--embeddings", "x.ark", "--key", "list", "-o", "s.csv").code == 0
    assert_allclose(pd.read_csv("s.csv").score, matrix(X)[ENROL, PROBE])
    assert list(pd.read_csv("s.csv"))[:2] == ["enrol", "test"]


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("x.ark", "with --embeddings"),
        ("x.scp", "with --embeddings"),
        ("x.npy", "use --embeddings"),
        ("--embeddings test.ark --key two_sets", "with --enrolments"),
        ("--embeddings x.ark --key two_sets", "with --test-embeddings"),
        ("--embeddings x.ark --key headed", "add --header"),
        ("--embeddings x.ark --key sides", "each side needs a vector of its own"),
        ("--embeddings x.ark --key key --quality min_cohort_mean", "and --cohort"),
    ],
)
def test_a_missing_option_is_named(cli, words, advice):
    np.save("x.npy", X)
    Path("x.scp").write_text("".join(write_ark("x.ark", IDS, X)))
    write_lines("two_sets", IDS[:2], TEST_IDS[:2], ["target", "nontarget"])
    write_lines("headed", ["left", *IDS[:5]], ["right", *IDS[5:10]])
    write_lines("sides", ["modelid", *IDS[:2]], ["segmentid", *IDS[2:4]], ["side", "a", "b"])
    assert advice in cli("fit", *words.split(), "-o", "model.json").err


def test_a_store_under_the_name_of_an_array_is_refused(cli):
    assert "nothing as .npz" in cli("import", *ONE_SET, "-o", "s.npz").err


def test_an_array_of_a_file_gives_speakers_wherever_a_file_does():
    np.savez("d.npz", x=X, y=WHO, test=TEST, test_y=TEST_WHO)
    write_lines("ids", IDS)
    write_lines("list", np.array(IDS)[ENROL], np.array(IDS)[PROBE])
    listed = fastpsr.load(embeddings=X, ids="ids", speakers="d.npz:y", key="list")
    assert_array_equal(listed.arrays()[1], SAME[ENROL, PROBE])
    two = fastpsr.Scores.from_embeddings(X, TEST, speakers=("d.npz:y", "d.npz:test_y"))
    assert_array_equal(two.arrays()[1], np.equal.outer(WHO, TEST_WHO).ravel())


@pytest.mark.parametrize("titles", [["utt", "speaker"], ["Speaker ID", "age", "file"]])
def test_a_table_of_speakers_may_have_a_header(titles):
    np.save("x.npy", X)
    values = {"utt": IDS, "file": IDS, "speaker": WHO, "Speaker ID": WHO, "age": range(80)}
    table = pd.DataFrame(values)
    table[titles].to_csv("table.csv", index=False)
    table[["speaker"]].to_csv("who.csv", index=False)
    for options in [
        {"embeddings": "x.ark", "speakers": "table.csv"},
        {"embeddings": "x.npy", "speakers": "table.csv", "ids": "table.csv"},
        {"embeddings": "x.npy", "speakers": "who.csv"},
        {"embeddings": "x.npy", "speakers": "utt2spk", "ids": "table.csv"},
    ]:
        assert_array_equal(fastpsr.load(**options).arrays()[1], SAME[UPPER])


def test_models_that_are_named_as_their_speakers_may_have_rows_of_their_own(cli):
    write_lines("enrolments", WHO[:30], IDS[:30])
    models = list(dict.fromkeys(WHO[:30]))
    write_lines("utt2dur", IDS, np.arange(80) + 0.5)
    write_lines("totals", models, np.arange(len(models)) + 100.5)
    meta = "--meta", "duration=utt2dur", "--meta", "duration=totals"
    assert cli("import", *ONE_SET, "--enrolments", "enrolments", *meta, "-o", "s.csv").code == 0
    table = pd.read_csv("s.csv")
    assert_array_equal(table.enrol_duration, table.enrol.map(models.index) + 100.5)
    assert_array_equal(table.test_duration, table.test.map(IDS.index) + 0.5)


def test_a_table_of_numbered_speakers_is_not_read_by_the_ids_of_enrolments(cli):
    np.save("x.npy", X[:6])
    write_lines("who", [1, 0, 1, 0, 1, 0])
    write_lines("enrolments", ["a", "b"], [0, 1])
    write_lines("spk2gender", [0, 1], "fm")
    inputs = "--embeddings", "x.npy", "--speakers", "who", "--enrolments", "enrolments"
    assert cli("import", *inputs, "--meta", "gender=spk2gender", "-o", "s.csv").code == 0
    table = pd.read_csv("s.csv")
    assert table.enrol_gender.tolist() == list("mmmmffff")
    assert table.test_gender.tolist() == list("mfmfmfmf")


@pytest.mark.parametrize("speakers", [{"speakers": "utt2spk"}, {"meta": "speaker=utt2spk"}])
def test_a_vector_for_each_speaker_needs_no_line_unless_its_id_is_a_recordings(speakers):
    people = sorted(set(WHO))
    write_ark("people.ark", people, COHORT[: len(people)])
    options = {"embeddings": "people.ark", "test_embeddings": "x.ark", **speakers}
    assert_array_equal(fastpsr.load(**options).arrays()[1], np.equal.outer(people, WHO).ravel())
    write_ark("people.ark", range(2), COHORT[:2])
    write_ark("x.ark", range(4), X[:4])
    write_lines("utt2spk", range(4), [0, 0, 1, 1])
    with pytest.raises(fastpsr.InputError, match="speakers or recordings: utt2spk has '1' as each"):
        fastpsr.load(**options)


def test_two_sets_may_use_one_id_for_different_recordings(cli):
    write_lines("key", [1, 1, 0], IDS[:3], [IDS[0], IDS[1], IDS[0]])
    inputs = "info", "--embeddings", "x.ark", "--test-embeddings", "probes.ark", "--key", "key"
    write_ark("probes.ark", IDS[:3], TEST[:3])
    assert "warning" not in cli(*inputs).err
    write_ark("probes.ark", IDS[:3], X[:3].astype(np.float16))
    assert "in 2 trials" in cli(*inputs).err


def test_a_sweep_takes_each_sets_speakers_from_an_array_of_its_own(cli):
    np.savez("d.npz", x=X, y=WHO)
    np.savez("e.npz", x=X[::-1], y=WHO[::-1])
    sweep = "sweep", "--embeddings", "d.npz:x", "--embeddings", "e.npz:x", "--rule", "log"
    found = cli(*sweep, "--tau", 0, "--speakers", "d.npz:y,e.npz:y", "--json").json
    scores = fastpsr.Scores.from_embeddings(X, speakers=WHO)
    expected = fastpsr.evaluate(scores, fastpsr.fit(scores))
    assert found["min_c_primary"] == pytest.approx(expected.min_c_primary)
    write_lines("by_row", range(len(X)), WHO)
    for one in "d.npz:y", "by_row":
        assert "one for TEST" in cli(*sweep, "--speakers", one).err
    by_row = "--speakers", "d.npz:y,e.npz:y", "--meta", "room=by_row"
    assert "cannot serve" in cli(*sweep, *by_row).err


SWEEP = "sweep", "--rule", "log", "--tau", 0, "--json"


@pytest.fixture
def bare():
    """Two arrays without ids, one of them also with its rows' numbers stored, and rooms by row."""
    np.save("x.npy", X)
    np.save("test.npy", TEST)
    np.savez("numbered.npz", ids=np.arange(len(X)).astype(str), vectors=X)
    write_lines("who", WHO)
    write_lines("test_who", TEST_WHO)
    write_lines("rooms", range(80), "ab" * 40)


@pytest.mark.usefixtures("bare")
@pytest.mark.parametrize("first", ["x.npy", "numbered.npz"])
@pytest.mark.parametrize("words", ["sweep --embeddings", "info --test-embeddings"])
def test_a_table_by_row_serves_only_one_set(cli, first, words):
    options = "--embeddings", first, "--speakers", "who,test_who", "--meta", "room=rooms"
    command, flag = words.split()
    refused = cli(command, *options, flag, "test.npy")
    assert re.search("rooms .* cannot serve", refused.err)


@pytest.mark.usefixtures("bare")
def test_a_pattern_lets_no_table_by_row_serve_two_sets(cli):
    write_lines("wavs", [f"{row}.wav" for row in range(80)], "ab" * 40)
    options = "--speakers", "who,test_who", "--meta", "room=wavs", "--id-pattern", "^[^.]+"
    for command, flag in ("sweep", "--embeddings"), ("info", "--test-embeddings"):
        refused = cli(command, "--embeddings", "x.npy", flag, "test.npy", *options)
        assert "cannot serve" in refused.err


@pytest.mark.usefixtures("bare")
def test_a_sweeps_test_embeddings_share_nothing_by_row(cli):
    sets = "--embeddings x.ark --embeddings test.ark"
    sets += " --test-embeddings x.npy --test-embeddings test.npy"
    sweep = *SWEEP, *sets.split(), "--speakers"
    by_row = "utt2spk,who,utt2spk,test_who", "--meta", "test_room=rooms"
    assert "cannot serve" in cli(*sweep, *by_row).err
    assert "no ids for x.npy" in cli(*sweep, "utt2spk").err
    assert "80 values and test.npy has 37" in cli(*sweep, "utt2spk,who").err


@pytest.mark.usefixtures("bare")
def test_one_array_in_both_sets_of_a_sweep_needs_one_list(cli):
    write_ark("other.ark", TEST_IDS, TEST[::-1] + TEST)
    tests = "--test-embeddings", "test.ark", "--test-embeddings", "other.ark"
    sweep = *SWEEP, "--embeddings", "x.npy", "--embeddings", "./x.npy", *tests, "--speakers"
    short, full = (cli(*sweep, ",".join(["who,utt2spk"] * n)).json["cells"] for n in (1, 2))
    assert short == full


@pytest.mark.usefixtures("bare")
def test_beside_files_of_scores_each_set_of_a_sweep_has_its_own_speakers(cli):
    rng = np.random.default_rng(0)
    for name, who in ("dev", WHO), ("test", TEST_WHO):
        pairs = np.triu_indices(len(who), 1)
        table = pd.DataFrame({"enrol": pairs[0], "test": pairs[1]})
        table.assign(score=rng.normal(size=len(table))).to_csv(f"{name}.csv", index=False)
        table.assign(label=np.equal.outer(who, who)[pairs] * 1).to_csv(f"{name}.key", index=False)
    sweep = *SWEEP, "dev.csv", "test.csv", "--embeddings", "x.npy", "--embeddings", "test.npy"
    assert "80 values and test.npy has 37" in cli(*sweep, "--speakers", "who").err
    expected = cli(*sweep, "--dev-key", "dev.key", "--test-key", "test.key").json["cells"]
    assert cli(*sweep, "--speakers", "who,test_who").json["cells"] == expected
    for column in "enrol", "test":  # --ids names columns here, whatever else has their names
        Path(column).mkdir()
    named = "--speakers", "who,test_who", "--ids", "enrol,test"
    assert cli(*sweep, *named).json["cells"] == expected


@pytest.mark.usefixtures("bare")
def test_a_sweeps_sets_share_lists_and_tables_by_id(cli):
    def result(dev, test, *options):
        return cli(*SWEEP, "--embeddings", dev, "--embeddings", test, *options).json["cells"]

    expected = result("x.npy", "test.npy", "--speakers", "who,test_who")
    ids, who = IDS + TEST_IDS, WHO + TEST_WHO
    write_lines("headed", ["speaker", *who], ["room", *"a" * len(ids)], ["utt", *ids])
    assert result("x.ark", "test.ark", "--speakers", "headed") == expected
    write_lines("first", range(80), WHO)
    write_lines("later", range(80, 117), TEST_WHO)
    write_lines("all_rooms", range(117), "a" * 117)
    options = (
        "--speakers",
        "first,later",
        "--ids",
        "first,later",
        "--meta",
        "room=all_rooms",
        "--where",
        "same_room=1",
    )
    assert result("x.npy", "test.npy", *options) == expected
