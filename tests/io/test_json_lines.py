import gzip
import io
import json
import math
import sys
from functools import partial
from operator import itemgetter
from pathlib import Path

import pandas as pd
import pytest

import fastpsr
from fastpsr import InputError, load
from fastpsr.formats import json_lines
from tests.samples import LABELS, ROWS, SCORES, check, contents, expected, write

pytestmark = pytest.mark.usefixtures("here", "small_blocks")
DOUBLE = fastpsr.AffineModel([2], 0)
TRIALS = [{"id": row["i"], "score": float(row["s"]), "label": row["bit"]} for row in ROWS]


def lines(objects):
    return "".join(json.dumps(each) + "\n" for each in objects)


def save(name, objects):
    Path(name).write_text(lines(objects))
    return name


@pytest.mark.parametrize(
    "encode",
    [
        str.encode,
        lambda text: gzip.compress(text.encode()),
        lambda text: text.replace("\n", "\r\n\r\n").strip().encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: ("# a remark\n" + text).encode(),
    ],
    ids=["plain", "gzip", "Windows", "UTF-16", "comment"],
)
def test_an_object_on_each_line(encode, monkeypatch):
    data = encode(lines(TRIALS))
    Path("s.jsonl").write_bytes(data)
    check("s.jsonl")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    check("-")


def test_fractions_and_keys_may_first_appear_late():
    early = [{"score": i, "label": i % 2 == 0, "vector": [i, 0.5]} for i in range(200)]
    late = {"label": True, "score": 0.25, "day": "2024-01-02", "more": {"a": 1}}
    scores = load(save("s.jsonl", [*early, late, late | {"label": False}]))
    whole = [(i % 2 == 0, i) for i in range(200)]
    assert contents(scores) == sorted([*whole, (True, 0.25), (False, 0.25)])
    assert contents(scores.where(day="2024-01-02")) == [(False, 0.25), (True, 0.25)]


@pytest.mark.parametrize("name", [lambda i: 10**30 + i, lambda i: i if i % 2 else f"u{i}"])
def test_ids_may_be_long_numbers_or_of_mixed_kinds(name):
    save("s.jsonl", [{"id": name(row["i"]), "score": row["s"]} for row in ROWS])
    rows = [row | {"i": name(row["i"])} for row in ROWS]
    check("s.jsonl", key=write("k.csv", "id,label\n{i},{word}", rows, shuffled=True))


def test_as_scores_key_meta_and_shards():
    save("s.jsonl", [{"id": each["id"], "score": each["score"]} for each in TRIALS])
    save("k.jsonl", [{"id": row["i"], "label": row["word"]} for row in ROWS[::-1]])
    save("m.jsonl", [{"id": row["i"], "sex": row["sex"]} for row in ROWS])
    check("s.jsonl", key=write("k.csv", "id,label\n{i},{word}", shuffled=True))
    scores = check("s.jsonl", key="k.jsonl", meta="m.jsonl")
    assert contents(scores.where(sex="f")) == expected(SCORES[::2], LABELS[::2])
    shards = [save("a.jsonl", TRIALS[:99]), save("b.jsonl", TRIALS[99:])]
    check(shards)
    fastpsr.apply(DOUBLE, shards, output="o.jsonl")
    assert Path("o.jsonl").read_text() == lines(t | {"score": 2 * t["score"]} for t in TRIALS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (json.dumps(TRIALS), "is a JSON array, and not JSON Lines"),
        (json.dumps(SCORES.tolist(), indent=1), "is a JSON array"),
        (json.dumps({"score": [1.5, 0.5], "label": [1, 0]}), "only lists and objects"),
        (json.dumps({"genuine": [1.5, 2.5], "impostor": [0, 1]}), "only lists and objects"),
        ('{"a": 0.9, "b": 0.1, "a": 0.5}', "has the key 'a' twice"),
        (lines({f"u{i}": 0.5} for i in range(30_000)), "more than 1,024 different keys"),
        (lines(TRIALS) + '\n{"id": 1, "sco\n', "cannot read line 242 of s.json"),
        (lines(TRIALS) + '{"id": 1, "score": "high"}\n', "'high' at line 241 of s.json"),
        (lines(TRIALS) + "null\n", "cannot read line 241 of s.json"),
        ("```json\n" + lines(TRIALS), "cannot read line 1 of s.json"),
        (lines(TRIALS) + '{"id": 1, "score": 0.5', "cannot read line 241 of s.json"),
        (lines(TRIALS) + "[1]\n", "cannot read line 241 of s.json"),
    ],
    ids=[
        "objects",
        "numbers",
        "columns",
        "classes",
        "repeated id",
        "many keys",
        "cut short",
        "word",
        "null",
        "fenced",
        "unclosed",
        "no object",
    ],
)
def test_other_json_is_refused_with_the_cause(text, message):
    Path("s.json").write_text(text)
    with pytest.raises(InputError, match=message):
        load("s.json")


def test_a_missing_score_is_located_by_its_line():
    Path("s.jsonl").write_text(lines(TRIALS) + '\n{"id": 999, "label": 1}\n')
    with pytest.raises(InputError, match=r"line 242 of s\.jsonl"):
        fastpsr.evaluate(load("s.jsonl"))


def test_apply_keeps_lists_objects_and_scores_that_are_not_finite():
    extra = {"vector": [1, 0.5], "more": {"day": "2024-01-02"}}
    save("s.jsonl", [{"score": score} | extra for score in (1.5, math.nan, -math.inf)])
    with pytest.warns(fastpsr.FastpsrWarning, match="wrote NaN for 1 trial"):
        fastpsr.apply(DOUBLE, "s.jsonl", output="o.jsonl", keep_nan=True)
    assert Path("o.jsonl").read_text() == lines(
        {"score": s} | extra for s in (3.0, None, -math.inf)
    )


def test_apply_writes_what_the_name_promises():
    save("s.jsonl", TRIALS)
    doubled = lines(each | {"score": 2 * each["score"]} for each in TRIALS)
    for name in ("o.jsonl", "o.jsonl.gz", "o.csv.gz", "o.parquet"):
        fastpsr.apply(DOUBLE, "s.jsonl", output=name)
        assert contents(load(name)) == expected(2 * SCORES)
    assert Path("o.jsonl").read_text() == doubled
    assert gzip.decompress(Path("o.jsonl.gz").read_bytes()).decode() == doubled
    assert gzip.decompress(Path("o.csv.gz").read_bytes()).startswith(b"id,score,label\n")
    with pytest.raises(InputError, match="only as LLRs of JSON Lines"):
        fastpsr.apply(DOUBLE, write("s", "{e} {t} {s}"), output="text.jsonl.gz")


@pytest.mark.parametrize("output", ["out.jsonl", "out.parquet"])
@pytest.mark.parametrize("classes", [("a", "b"), ("b", "a")])
@pytest.mark.parametrize("rest", [{}, {"extra": "text"}])
@pytest.mark.filterwarnings("ignore:left out the columns")
def test_apply_keeps_only_the_lists_that_both_classes_have(output, classes, rest):
    save("a", [{"score": 1.5, "both": [1], "extra": [2]}])
    save("b", [{"score": 0.5, "both": [1], **rest}])
    fastpsr.apply(DOUBLE, tar=classes[0], non=classes[1], output=output)
    read = pd.read_parquet if output.endswith("parquet") else partial(pd.read_json, lines=True)
    assert list(read(output)) == ["score", "both", "label"]


def test_a_files_class_takes_the_place_of_a_list_named_label():
    tar, non = (save(name, [{"score": 1.5, "label": [name]}]) for name in "ab")
    fastpsr.apply(DOUBLE, tar=tar, non=non, output="out.jsonl")
    written = [{"score": 3.0, "label": label} for label in ("target", "nontarget")]
    assert Path("out.jsonl").read_text() == lines(written)


def by_id(name, value, rows=ROWS, **options):
    Path(name).write_text(json.dumps({f"u{row['i']}": value(row) for row in rows}, **options))
    return name


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("score", [float, str, lambda text: [float(text)]])
def test_one_object_is_a_table_by_id(score, indent):
    by_id("s.json", lambda row: score(row["s"]), indent=indent)
    check("s.json", key=write("k", "u{i} {word}", shuffled=True))
    for label in ("word", "bit"):
        check("s.json", key=by_id("k.json", itemgetter(label), ROWS[::-1]))
    scores = load("s.json", key="k.json", meta=by_id("m.json", itemgetter("sex")))
    assert contents(scores.where(value="f")) == expected(SCORES[::2], LABELS[::2])


def test_an_id_may_have_a_list_or_an_object():
    check(by_id("s.json", lambda row: [float(row["s"]), row["word"]]))
    check(by_id("s.json", lambda row: {"score": float(row["s"]), "label": row["bit"]}))


def test_one_object_may_have_more_ids_than_a_line_has_keys(monkeypatch):
    Path("s.json").write_text(json.dumps({i: i / 4 for i in range(30_000)}))
    fastpsr.apply(DOUBLE, "s.json", output="o.jsonl")
    assert Path("o.jsonl").read_text() == lines(
        {"id": str(i), "score": i / 2} for i in range(30_000)
    )
    monkeypatch.setattr(json_lines, "_LARGEST_OBJECT", 100_000)
    with pytest.raises(InputError, match=r"which is the limit. Save it as CSV or as JSON Lines"):
        load("s.json")


def test_a_list_of_one_number_is_that_number():
    trials = [{"id": each["id"], "value": [each["score"]]} for each in TRIALS]
    check(save("s.jsonl", trials), key=write("k.csv", "id,label\n{i},{word}"))
    fastpsr.apply(DOUBLE, "s.jsonl", output="o.jsonl")
    assert Path("o.jsonl").read_text() == lines(t | {"value": [2 * t["value"][0]]} for t in trials)
