from pathlib import Path

import numpy as np
import pytest

import fastpsr
from fastpsr import InputError, load
from fastpsr.loading import lists
from tests.io.test_apply_reads_alike import MODELS, SEGMENTS
from tests.samples import LABELS, ROWS, SCORES, check, contents, expected, text, write

pytestmark = pytest.mark.usefixtures("here", "small_blocks")

STEM = r"([^/]+?)(?:\.flac)?$"


@pytest.fixture(params=["coded", "too many to code"])
def either_way(request, monkeypatch):
    if request.param != "coded":
        monkeypatch.setattr(lists, "MOST_IDS", 5)


def advised(*files, **options):
    """The error shows an id of each file, and names the option."""
    with pytest.raises(InputError, match="find that part with --id-pattern") as caught:
        load(*files, **options)
    assert "--shards" not in str(caught.value)
    assert ".flac'" in str(caught.value)
    return STEM


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize(
    ("scores", "key"),
    [("{u}.flac", "{u}"), ("{u}.flac", "/data/{u}"), ("{e} wav/{t}.flac", "{e} {t}")],
)
def test_the_error_names_the_option_that_mends_it(scores, key):
    write("s", scores + " {s}"), write("k", key + " {word}", shuffled=True)
    check("s", key="k", id_pattern=advised("s", key="k"))


def test_ids_that_are_just_different_are_refused():
    write("s", "x{u}.flac {s}"), write("k", "{u} {word}")
    with pytest.raises(InputError, match=r"No id matches.*--ids and --key-ids") as caught:
        load("s", key="k", allow_missing=True)
    assert "--shards" not in str(caught.value)
    write("a", "{u} {s} {word}", ROWS[:100]), write("b", "{u} {s} {word}", ROWS[100:])
    with pytest.raises(InputError, match=r"No id matches.*--shards"):
        load("a", "b")


@pytest.mark.usefixtures("either_way")
def test_a_pattern_must_find_a_part_of_its_own_in_each_id():
    write("s", "{e} a/{t} {s}"), write("k", "{e} {t} {word}")
    with pytest.raises(InputError, match="finds nothing in the id 'spk0' of s"):
        load("s", key="k", id_pattern="seg.*")
    write("s", "{e} {dir}/{t} {s}", [row | {"dir": "ab"[row["i"] == 239]} for row in ROWS])
    with pytest.raises(InputError, match="ids 'a/seg019' and 'b/seg019' of s equal"):
        load("s", key="k", id_pattern="[^/]+$")
    with pytest.raises(InputError, match="not a regular expression"):
        load("s", key="k", id_pattern="(")


@pytest.mark.usefixtures("either_way")
def test_merged_ids_are_found_though_they_are_read_in_different_batches():
    rows = [*ROWS[:-1], ROWS[-1] | {"u": "b/" + ROWS[0]["u"]}]
    write("s", "{e} {u} {s}", rows), write("k", "{e} {u} {word}")
    with pytest.raises(InputError, match="'LA_E_00000' and 'b/LA_E_00000' of s equal"):
        load("s", key="k", id_pattern="[^/]+$")


def test_each_half_of_a_glued_id_is_matched():
    write("s", "{e}.flac*{t}.flac {s}"), write("k", "{e} {t} {word}", shuffled=True)
    check("s", key="k", id_pattern=STEM)


def test_apply_keeps_the_ids_as_written_and_filters_by_the_key_s(cli):
    write("s", "{e} wav/{t}.flac {i}.5"), write("k", "{e} {t} {word}", shuffled=True)
    fastpsr.AffineModel([1], 0).save("m.json")
    words = "apply", "m.json", "s", "--key", "k", "--id-pattern", STEM
    assert cli(*words, "-o", "out", "--where", "test=seg000").code == 0
    assert Path("out").read_text() == text("{e} wav/{t}.flac {i}.5", ROWS[:12])
    assert cli(*words, "-o", "out.h5").code == 0
    assert len(contents(load("out.h5", where={"test": "wav/seg001.flac"}))) == 12


@pytest.mark.parametrize(("header", "by"), [("", "enrol"), ("model segment label\n", "model")])
def test_a_model_for_each_id_sees_the_key_s(header, by):
    write("s", "wav/{e}.flac {t} {s}"), write("k", header + "{e} {t} {word}", shuffled=True)
    models = {name: fastpsr.AffineModel([1], i) for i, name in enumerate(MODELS)}
    model = fastpsr.ConditionalModel((by,), models)
    for output in ("out", "out.h5"):
        fastpsr.apply(model, "s", key="k", id_pattern=STEM, output=output)
    llrs = [float(line.split()[2]) for line in Path("out").read_text().splitlines()]
    assert llrs == pytest.approx([score + i % 12 for i, score in enumerate(SCORES)])
    assert len(contents(load("out.h5", where={"enrol": "wav/spk1.flac"}))) == 20


def test_stores_and_matrices():
    one = fastpsr.AffineModel([1], 0)
    write("s", "{e} wav/{t}.flac {s}"), write("k", "{e} {t} {word}", shuffled=True)
    fastpsr.apply(one, "s", output="store.h5")
    fastpsr.apply(one, "s", output="matrix.h5", format="bosaris")
    for name in ("store.h5", "matrix.h5"):
        check(name, key="k", id_pattern=advised(name, key="k"))

    def matrix(name, segments, cells):
        rows = [[model, *map(str, row)] for model, row in zip(MODELS, cells, strict=True)]
        Path(name).write_text("".join(",".join(row) + "\n" for row in [["", *segments], *rows]))

    matrix("s.csv", [f"wav/{each}.flac" for each in SEGMENTS], SCORES.reshape(20, 12).T)
    matrix("k.csv", SEGMENTS[::-1], np.int8(LABELS.reshape(20, 12).T[:, ::-1]))
    options = {"key": "k.csv", "matrix": True}
    check("s.csv", **options, id_pattern=advised("s.csv", **options))
    with pytest.raises(InputError, match="equal"):
        load("s.csv", **options, id_pattern="spk.*|seg0.")

    Path("rows").write_text("".join(f"{each} p{i}\n" for i, each in enumerate(MODELS)))
    Path("columns").write_text("".join(f"{each} p{i}\n" for i, each in enumerate(SEGMENTS)))
    scores = load("s.csv", row_speakers="rows", column_speakers="columns", id_pattern=STEM)
    assert contents(scores) == expected(SCORES, np.eye(20, 12, dtype=bool).ravel())


def test_meta():
    write("s", "wav/{u}.flac {s} {word}"), write("m.csv", "utt,sex\n{u},{sex}", shuffled=True)
    scores = load("s", meta="m.csv", id_pattern=advised("s", meta="m.csv"), where={"sex": "f"})
    assert contents(scores) == expected(SCORES[::2], LABELS[::2])
    write("m.csv", "utt,sex\n{u},{sex}", [*ROWS, ROWS[1] | {"u": "old/" + ROWS[0]["u"]}])
    with pytest.raises(InputError, match=r"of m\.csv equal"):
        load("s", meta="m.csv", id_pattern=STEM)


def test_the_pattern_leaves_speakers_alone():
    write("s", "{e}/{t}.flac {e}/x{i}.flac {s} {word}"), write("m", "{e} {sex}", ROWS[:12])
    options = {"meta": {"sex": "m"}, "speaker_pattern": "^[^/]+", "id_pattern": r"(.*)\.flac"}
    assert contents(load("s", **options, where={"test_sex": "f"})) == expected(
        SCORES[::2], LABELS[::2]
    )
