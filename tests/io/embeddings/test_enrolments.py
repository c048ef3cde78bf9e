import gzip

import numpy as np
import pytest

from fastpsr import InputError
from fastpsr.loading.enrolments import read_enrolments

EXPECTED = [("m2", ["c", "a"]), ("m1", ["a"])]


@pytest.mark.parametrize(
    "content",
    [
        "m2 c a\nm1 a\n",
        "m2\tc\nm1\ta\n\nm2\ta",
        "# a comment\r\nm2 c,a\r\nm1 a\r\n",
        '"m2","c","a"\nm1,a,\n,,\n',
        "modelid\tsegmentid\tside\nm2\tc\ta\nm1\ta\ta\nm2\ta\tb\n",
        '\ufeffSegment ID,Model ID\nc,m2\n"a", m1\na,m2\n',
        'modelid,segmentids\nm2,"c,a"\nm1,a\n',
        "model;subject;utt\nm2;s;c\nm1;s;a\nm2;s;a\n",
        "My list\n\nmodelid,segmentid\nm2,c\nm1,a\nm2,a\n",
        "spk  utts\nm2 c a\nm1 a\n",
    ],
)
def test_layouts(tmp_path, content):
    (tmp_path / "e").write_bytes(content.encode())
    assert list(read_enrolments(tmp_path / "e", None).ids.items()) == EXPECTED


def test_gzip_and_a_named_encoding(tmp_path):
    (tmp_path / "e").write_bytes(gzip.compress("m Šárka\n".encode("cp1250")))
    assert read_enrolments(tmp_path / "e", "cp1250").ids == {"m": ["Šárka"]}


def test_a_mapping():
    given = {"m": "abc", 2: [1.0, b"x"], "n": np.array([4, 5]), "o": np.array(7)}
    expected = {"m": ["abc"], "2": ["1", "x"], "n": ["4", "5"], "o": ["7"]}
    assert read_enrolments(given, None).ids == expected


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("m a\nn a\nm a\n", "line 3 of e, model 'm' has 'a' for the second time"),
        ("m a\nn\n", "line 2 of e, model 'n' lacks an id"),
        ("m,a\n,b,c\n", "line 2 of e, a model has no name"),
        ("modelid\tsegmentid\tside\nm\t\ta\n", "line 2 of e, model 'm' lacks an id"),
        ("model-id phrase-id file-id1\nm 1 a\n", "one column of models and one of ids"),
        ("modelid,segmentid\n", "no model in e"),
        ("", "e is empty"),
        ({"m": ["a", "a"]}, "model 'm' has 'a' for the second time"),
        ({"m": []}, "model 'm' lacks an id"),
        ({"m": None}, "model 'm' lacks an id"),
        ({}, "no model"),
        (["m", "a"], "not a list"),
    ],
)
def test_faults(here, source, message):
    if isinstance(source, str):
        (here / "e").write_text(source)
        source = "e"
    with pytest.raises(InputError, match=message):
        read_enrolments(source, None)
