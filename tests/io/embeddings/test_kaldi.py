import gzip
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from fastpsr.formats import kaldi
from tests.io.embeddings.writers import IDS, X, binary, check, read, refused, text, write_ark

pytestmark = pytest.mark.usefixtures("here")
ENCODINGS = {
    **{kind: partial(binary, kind=kind) for kind in ("FV", "DV", "FM", "DM")},
    **{f"text {kind}": partial(text, kind=kind) for kind in "VM"},
}


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("kind", ENCODINGS)
def test_an_archive_its_scp_and_a_lone_vector(kind, packed):
    expected = X.astype(np.float64) if kind[0] == "D" else X
    Path("x.scp").write_text("".join(write_ark("x", encode=ENCODINGS[kind])[::-1]), "utf-8")
    Path("mean").write_bytes(ENCODINGS[kind](X[0]))
    for path in map(Path, ["x", "x.scp", "mean"] if packed else []):
        path.write_bytes(gzip.compress(path.read_bytes()))
    assert check("ark:x", expected).form == "Kaldi archive"
    assert check("scp,p:x.scp", expected[::-1], IDS[::-1]).paths == ("x.scp", "x")
    check(Path("mean"), expected[:1], None)


def test_entries_that_cross_the_edges_of_reads(monkeypatch):
    monkeypatch.setattr(kaldi, "_READ_BYTES", 50)
    monkeypatch.setattr(kaldi, "_LOOK_AHEAD", 25)
    ids = [f"u{i}" for i in range(200)]
    for width in (2, 7, 40):
        values = np.random.default_rng(1).normal(size=(200, width)).astype(np.float32)
        write_ark("x.ark", ids, values)
        check("x.ark", values, ids)


def test_one_double_vector_keeps_its_precision_among_floats():
    Path("x.ark").write_bytes(b"a " + binary([1, 2]) + b"b " + binary([0.1, 0], "DV"))
    check("x.ark", np.array([[1, 2], [0.1, 0]]), ["a", "b"])


def test_the_real_archive(shared):
    path = shared / "real/vbx/ES2005a.ark.gz"
    layout = [("id", "S30"), ("header", "V11"), ("values", "<f4", 256)]
    entries = np.frombuffer(gzip.decompress(path.read_bytes()), layout)
    assert len(entries) == 1025
    check(path, entries["values"], [id_.decode() for id_ in entries["id"]])


@pytest.mark.parametrize("encode", [binary, text])
def test_no_cut_inside_an_entry_goes_unnoticed(encode):
    lines = write_ark("x.ark", ["a", "last"], X[:2], encode)
    Path("x.scp").write_text("".join(lines))
    whole = Path("x.ark").read_bytes()
    for end in range(whole.index(b"last") + 1, len(whole) - (encode is text)):
        Path("x.ark").write_bytes(whole[:end])
        refused("x.ark", "'last'.*cut short|cut short after vector 'a'|line 2 of x.ark")
        refused("x.scp", "'last'.*cut short")


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (b"a " + binary([1, 2]), "id 'a' is repeated in x.ark, at rows 0 and 1"),
        (b"b " + binary([1, 2, 3]), "'b' of x.ark has 3 values, and vector 'a' of x.ark has 2"),
        (b"b " + binary(np.ones((9, 2)), "FM"), r"'b' of x.ark has shape \(9, 2\).*frames"),
        (b"b \0BCM " + bytes(30), "'b' of x.ark is a compressed matrix"),
        (b"b \0B\4\1\0\0\0\4\7\0\0\0", "'b' of x.ark holds integers"),
        (b"b \0BFV \4\xff\xff\xff\xff", "'b' of x.ark is damaged"),
        (binary([1, 2]), "the id of row 1 is empty"),
        (b"b " + binary([]), "'b' of x.ark has 0 values"),
        (bytes(40), "damaged or cut short after vector 'a'"),
    ],
)
def test_faults_of_a_binary_archive(entry, message):
    Path("x.ark").write_bytes(b"a " + binary([0, 0]) + entry)
    refused("x.ark", message)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("b [ 1,5 2,5 ]", "'b' of x.ark has a value that is no number.*1,5"),
        ("b [ ]", "'b' of x.ark has 0 values"),
        ("b [ 1 2\nc [ 1 2 ]", "'b' of x.ark is cut short"),
        ("b [ 1 2 ] c [ 1 2 ]", "'b' of x.ark has .* after its"),
        ("b [\n 1 2\n 3 4 ]", r"'b' of x.ark has shape \(2, 2\).*frames"),
        ("b 1 2", "line 2 of x.ark is 'b 1 2'"),
    ],
)
def test_faults_of_a_text_archive(entry, message):
    Path("x.ark").write_text(f"a [ 1 2 ]\n{entry}\n")
    refused("x.ark", message)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_text_as_windows_saves_it(encoding):
    Path("x.txt").write_bytes("é\t[1 2]\r\n\r\nb  [ 3 4e0 ] ".encode(encoding))
    check("x.txt", np.float32([[1, 2], [3, 4]]), ["é", "b"])


def test_an_scp_of_several_archives_and_whole_files():
    Path("my data").mkdir()
    one, two = write_ark("my data/1.ark", IDS[:2], X[:2]), write_ark("2.ark", IDS[2:3], X[2:3])
    np.save("u10.npy", X[3])
    Path("u0.vec").write_bytes(binary(X[4]))
    lines = [one[1], "u10 u10.npy\n", two[0], "u0 u0.vec\n", one[0]]
    Path("x.scp").write_text("".join(lines), "utf-8")
    order = [1, 3, 2, 4, 0]
    vectors = check("x.scp", X[order], [IDS[row] for row in order])
    assert vectors.paths == ("x.scp", "my data/1.ark", "u10.npy", "2.ark", "u0.vec")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("b x.ark:4", "vector 'b' of x.scp should start at byte 4 of x.ark"),
        ("b x.ark:9999", "vector 'b' of x.scp should start at byte 9999"),
        ("b gone.ark:3", "'b' of x.scp should be in 'gone.ark'.*working folder"),
        ("b x.ark", "'b' of x.scp has no offset"),
        ("b x.scp", "'b' of x.scp should be all that x.scp holds"),
        ("b touch ran |", "'b' of x.scp is the output of a command.*never run"),
        ("b x.ark:3\nb x.ark:3", "id 'b' is repeated"),
        ("b x.ark:3\nc", "line 2 of x.scp is 'c'"),
    ],
)
def test_faults_of_an_scp(line, message):
    write_ark("x.ark")
    Path("x.scp").write_text(line)
    refused("x.scp", message)
    assert not Path("ran").exists()


def test_a_typed_command_is_not_run():
    refused("ark:touch ran |", "never run")
    assert not Path("ran").exists()


def test_a_file_whose_name_starts_like_a_prefix():
    write_ark("ark:x")
    assert read("ark:x").ids == IDS


def test_an_scp_may_rename_its_vectors_but_not_be_older_than_its_archive():
    lines = write_ark("x.ark", list("abcde"))
    Path("x.scp").write_text("".join("new-" + line for line in lines))
    check("x.scp", X, [f"new-{id_}" for id_ in "abcde"])
    Path("x.scp").write_text("".join(lines))
    write_ark("x.ark", list("abdce"))
    refused("x.scp", "'c' of x.scp .* another vector is there. The archive has changed")


def test_an_scp_may_not_be_older_than_the_split_of_its_archives():
    lines = write_ark("1.ark", "ab", X[:2]) + write_ark("2.ark", "cd", X[2:4])
    Path("x.scp").write_text("".join(lines))
    write_ark("1.ark", "cd", X[2:4])
    write_ark("2.ark", "ab", X[:2])
    refused("x.scp", "'a' of x.scp .* another vector is there. The archive has changed")


def test_an_scp_may_give_a_vector_a_second_name_or_number_on_through_its_archives():
    lines = write_ark("1.ark", "01", X[:2]) + write_ark("2.ark", "01", X[2:4])
    places = [lines[row].split()[1] for row in (0, 0, 1, 2, 3)]
    ids = ["model", "0", "1", "2", "3"]
    Path("x.scp").write_text("".join(map("{} {}\n".format, ids, places)))
    check("x.scp", X[[0, 0, 1, 2, 3]], ids)
