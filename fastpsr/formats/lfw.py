"""The `pairs.txt` of Labeled Faces in the Wild, as a key.

Its first line has the number of folds, if there are several, and of pairs of each class in a fold.
Then `name i j` is a mated pair and `name1 i name2 j` a non-mated one.
"""

import re

from fastpsr.errors import InputError, listed
from fastpsr.formats.base import Format, Request
from fastpsr.sheets.frames import sheet_of_texts
from fastpsr.sheets.sheet import Sheet

_START = re.compile(rb"(\xef\xbb\xbf)?[0-9]+([ \t]+[0-9]+)?\s*\n[^\s0-9]\S*([ \t]+[0-9]+){2}\s*\n")
_PAIR = re.compile(r"(\S+)\s+([0-9]{1,9})\s+(?:(\S+)\s+)?([0-9]{1,9})")


def _recognises(request: Request) -> bool:
    return request.hints.holds == "key" and bool(_START.match(request.unpacked_start))


def _open(request: Request) -> Sheet:
    (_, counts), *lines = request.text().lines()
    *folds, each = map(int, counts.split())
    if len(lines) != (expected := 2 * each * (folds[0] if folds else 1)):
        raise InputError(
            f"{request.name} has {len(lines):,} pairs, and its first line promises {expected:,}. "
            "Copy it again, or correct that line."
        )
    columns: dict[str, list[str]] = {"enrol": [], "test": [], "label": [], "fold": []}
    for row, (number, line) in enumerate(lines):
        if not (pair := _PAIR.fullmatch(line.strip())):
            raise InputError(
                f"line {number} of {request.name} is {listed([line])}. A pair of LFW is "
                "`name i j` or `name1 i name2 j`."
            )
        one, i, other, j = pair.groups()
        columns["enrol"].append(_image(one, i))
        columns["test"].append(_image(other or one, j))
        columns["label"].append("nontarget" if other else "target")
        columns["fold"].append(str(row // (2 * each) + 1))
    return sheet_of_texts(request.name, "LFW pairs", columns)


def _image(person: str, number: str) -> str:
    return f"{person}/{person}_{int(number):04}.jpg"


FORMAT = Format(_recognises, _open, is_text=True)
