"""The quick ways to split, read, write and fingerprint text, against Python's and Arrow's."""

import itertools

import numpy as np
import pyarrow as pa
import pytest

from fastpsr import InputError
from fastpsr.sheets import numerals
from fastpsr.sheets.coding import Fingerprinted, TextCoder
from fastpsr.sheets.spans import Spans
from fastpsr.sheets.text.tokens import Tokens


def cells(texts):
    return Spans.of(pa.array(texts, pa.string()))


@pytest.mark.parametrize("mark", ".,")
def test_decimals_are_correctly_rounded(mark):
    rng = np.random.default_rng(0)
    texts = ["-0", "-0.0", ".5", "5.", "+1.5", "1e-3", "-inf", "9007199254740993", "0" * 17]
    texts += ["9.007199254740993", "9.007199254740992", ".9007199254740993", "99999999.99999999"]
    for whole, places, _ in itertools.product(range(12), range(1, 20), range(40)):
        digits = "".join(map(str, rng.integers(10, size=whole + places)))
        texts.append(f"{rng.choice(['', '-'])}{digits[:whole]}.{digits[whole:]}")
    texts += map(str, rng.integers(10**17, size=500) // 10 ** rng.integers(17, size=500))
    found = numerals.parse(cells([text.replace(".", mark) for text in texts]), mark == ",", str)
    assert found.tobytes() == np.array([float(text) for text in texts]).tobytes()


@pytest.mark.parametrize("text", ["-", ".", "-.", "1.2.3", "1-2", "--1", "1,5", "1:", "/1", "1é"])
def test_what_is_nearly_a_decimal_is_located(text):
    with pytest.raises(InputError, match="at row 2 is not a number"):
        numerals.parse(cells(["1.5", "1e3", text, "25"]), False, "row {}".format)


@pytest.mark.parametrize("comma", [False, True])
def test_floats_are_written_as_arrow_writes_them(comma):
    rng = np.random.default_rng(0)
    spread = rng.normal(size=40_000) * 2.0 ** rng.integers(-20, 34, 40_000)
    round_ones = np.r_[2.0 ** np.arange(-20, 34), 10.0 ** np.arange(-7, 12)]
    near = [np.nextafter(round_ones, to) for to in (0, np.inf)]
    halves = rng.integers(1, 1 << 30, 20_000) / 2.0 ** rng.integers(45, size=20_000)
    special = [0.0, -0.0, np.nan, np.inf, -np.inf, 5e-324]
    values = np.concatenate([spread, spread.round(3), round_ones, *near, halves, special])
    texts = numerals.write_many(values, comma).to_pylist()
    assert texts == numerals.write(values, comma).to_pylist()
    assert np.array_equal([float(text.replace(",", ".")) for text in texts], values, equal_nan=True)


@pytest.mark.parametrize("delimiter", ["", ",", "\t"])
def test_plain_text_is_split_as_any_other_or_declined(delimiter):
    rng, accepted = np.random.default_rng(0), 0
    for _ in range(1500):
        width, end = int(rng.integers(1, 5)), rng.choice(["\n", "\r\n"])
        sizes = rng.integers(1, 12, (rng.integers(1, 12), width))
        text = "".join((delimiter or " ").join("é" * n for n in row) + end for row in sizes)
        for at in rng.integers(len(text) - 1, size=rng.integers(3)):
            text = text[:at] + rng.choice(list(' \t\r\n"#!,x\x01')) + text[at + rng.integers(2) :]
        if plain := Tokens.if_plain(text.encode(), delimiter, text.count("\n"), width):
            general = Tokens.of(text.encode(), delimiter)
            assert np.array_equal(plain.rows, general.rows)
            assert np.array_equal(plain.spans, general.spans[: len(plain.spans)])
            accepted += 1
    assert 400 < accepted < 1200


def test_like_texts_have_fingerprints_as_unlike_as_random_ones():
    texts = {"\0" * n for n in range(70)}
    for size in (7, 8, 9, 16, 17, 32, 33):
        for (i, j), (a, b) in itertools.product(
            itertools.combinations(range(size), 2), itertools.product("0123456789a", repeat=2)
        ):
            texts.add("0" * i + a + "0" * (j - i - 1) + b + "0" * (size - j - 1))
    prints = Fingerprinted.of(cells(sorted(texts))).prints
    expected = len(texts) ** 2 / 2 / 2**24
    for half, shift in itertools.product(prints.T, (0, 20, 40)):
        assert len(np.unique(half)) == len(texts)
        collisions = len(texts) - len(np.unique(half >> shift & 0xFFFFFF))
        assert abs(collisions - expected) < 5 * expected**0.5


def test_dictionaries_and_plain_texts_share_one_coding():
    words = pa.array(["unused", "b", None, "a", "b"])
    batches = [
        pa.DictionaryArray.from_arrays(pa.array([4, 3, None, 1, 2], pa.int8()), words)[1:],
        pa.array(["c", "a", None]),
        pa.array([7, None, 7]),
        pa.array([], pa.string()).dictionary_encode(),
    ]
    coder = TextCoder()
    for batch in batches:
        coder.add(Fingerprinted.of(batch))
    codes, values = coder.finish().coded("name", 10)
    assert sorted(values) == ["", "7", "a", "b", "c"]
    found = [values[code] for code in codes.read(0, 10)]
    assert found == ["a", "", "b", "", "c", "a", "", "7", "", "7"]
