"""Users' text comes out as it went in, unless it could act."""

import pytest

from fastpsr.support.documents import plain, to_csv


@pytest.mark.parametrize("text", ["-5", "+2.5", "-1e-3", "-", "5\xa0dB", "a\u200cb"])
def test_harmless_text_is_left_alone(text):
    assert to_csv([[text]]) == text + "\n"


@pytest.mark.parametrize("text", ["=1", "-5+A1", "--", "@a", " =1", "\xa0=1", "\u200b=1"])
def test_a_formula_is_marked_as_text(text):
    assert to_csv([[text]]) == f"'{text}\n"


def test_controls_are_spelled_out():
    assert plain("\n\x1b\x9b\u2028\u202e\u2066\udc80") == r"\n\x1b\x9b\u2028\u202e\u2066\udc80"
