"""A key may have no number and no familiar word, and still every one of its lines is a row."""

from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastpsr
from fastpsr import InputError

pytestmark = pytest.mark.usefixtures("here")


def name(i):
    return chr(97 + i % 26) * (1 + i // 26)


def lines(path, count, line):
    Path(path).write_text("".join(f"{line(i)}\n" for i in range(count)))
    return path


@pytest.mark.parametrize("count", [1, 2, 4, 20, 21, 300])
@pytest.mark.parametrize("gap", [" ", ","])
@pytest.mark.parametrize("spell", [name, "u{}".format])
def test_an_unlabelled_trial_list(count, gap, spell):
    lines("s", count, lambda i: f"e{spell(i)} t{spell(i)} {i}.5")
    lines("k", count, lambda i: f"e{spell(i)}{gap}t{spell(i)}")
    model = fastpsr.AffineModel([1], 0)
    assert fastpsr.apply(model, "s", key="k", output="o")["n_trials"] == count
    if count > 2:
        lines("s", count - 1, lambda i: f"e{spell(i + 1)} t{spell(i + 1)} {i}.5")
        with pytest.raises(InputError, match=r"1 trial of k with no score"):
            fastpsr.apply(model, "s", key="k", output="o")


@pytest.mark.parametrize("count", [4, 60])
@pytest.mark.parametrize("words", [("oui", "nein"), ("client", "impostor")])
def test_the_users_own_words(count, words):
    lines("s", count, lambda i: f"{name(i)} x{name(i)} {i % 7}.5")
    lines("k", count, lambda i: f"{name(i)} x{name(i)} {words[i >= count // 2]}")
    scores = fastpsr.load("s", key="k", target=words[0], non_target=words[1])
    assert (scores.n_tar, scores.n_non) == (count // 2, count // 2)
    with pytest.raises(InputError, match=words[0]):
        fastpsr.load("s", key="k", label=3)


def test_labels_from_a_keys_speakers():
    lines("s", 60, lambda i: f"{name(i)} {i % 7}.5")
    lines("k", 60, lambda i: f"{name(i)} {name(i % 2)} {name(i % 3)}")
    scores = fastpsr.load("s", key="k", label="2,3", key_ids=1)
    assert (scores.n_tar, scores.n_non) == (20, 40)


@pytest.mark.parametrize("sheet", ["", "dev:"])
def test_a_workbook_with_a_column_for_each_class(sheet):
    book = openpyxl.Workbook()
    book.active.title = "dev"
    for row in (["same", "diff"], [2.5, -1.5], [None, 0.5]):
        book.active.append(row)
    book.save("c.xlsx")
    scores = fastpsr.load(tar=f"c.xlsx:{sheet}same", non=f"c.xlsx:{sheet}diff")
    assert scores.arrays()[0].tolist() == [2.5, -1.5, 0.5]


def test_a_parquet_column_whose_name_is_not_utf_8():
    pq.write_table(pa.table({"score": [1.5], "QQQQ": [1]}), "q", store_schema=False)
    Path("q").write_bytes(Path("q").read_bytes().replace(b"QQQQ", b"Q\xff\xfeQ"))
    with pytest.raises(InputError, match="cannot read q"):
        fastpsr.load("q")
