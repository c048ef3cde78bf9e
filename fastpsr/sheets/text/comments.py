"""Comments that may be trials: a row with a '#' before it, or one whose first field is '#'."""

import re

import numpy as np

from fastpsr.sheets.text.cells import is_value
from fastpsr.sheets.text.tokens import FIELDS, FILLED, Tokens


def could_hide_a_row(text: bytes, delimiter: str, width: int, row: list[str]) -> bool:
    """Whether a comment is as wide as the rows, with a score or a label where `row` has one."""
    indent = rb" *" if delimiter == "\t" else rb"[ \t]*"
    comments = b"".join(re.findall(rb"(?m)^%b(#(?=[ \t#]).*\n)" % indent, text))
    # A comment's quotes need not be in pairs, and a stray one would stop the tokeniser.
    gaps = delimiter.encode() or b" \t"
    comments = re.sub(rb'"([^"\n]*)"?', lambda match: match[1].translate(None, gaps), comments)
    # The '#' may stand before a row, or be its first field.
    without_marks = re.sub(rb"(?m)^#+[ \t]*", b"", comments)
    marks_as_fields = re.sub(rb"(?m)^#", b"x", comments)
    tokens = Tokens.of(without_marks + marks_as_fields, delimiter)
    is_whole = (tokens.rows[:, FIELDS] >= width) & (tokens.rows[:, FILLED] <= width)
    places = [at for at, cell in enumerate(row[:width]) if is_value(cell)] or range(width)
    candidates = map(tokens.cells, np.flatnonzero(is_whole).tolist())
    return any(is_value(cells[at]) for cells in candidates for at in places)
