"""The apostrophe that keeps a spreadsheet from running a cell as a formula.

A formula that has apostrophes before it already gets one more, so every text reads back as it was.
"""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastpsr.engine import arrow
from fastpsr.support.documents import NO_FORMULA

_START = r"'*\s*[=+@-]"
_MAY_START = np.isin(np.arange(256), list(b"'=+@- \t\n\r\f"))  # for each first byte
_GUARD = re.compile(rb"'\s*[=+@-]")


def guarded(texts: pa.Array) -> pa.Array:
    data, edges = arrow.to_bytes(texts)
    if not (len(data) and _MAY_START[data.take(edges[:-1], mode="clip")].any()):
        return texts
    is_formula = pc.match_substring_regex(texts, f"^{_START}")
    is_harmless = pc.match_substring_regex(texts, rf"(?i)^({NO_FORMULA}|-[0-9]+,[0-9]+|[+-]inf)$")
    with_guard = pc.binary_replace_slice(texts, 0, 0, "'")
    return pc.if_else(pc.and_not(is_formula, is_harmless), with_guard, texts)


def may_have_guards(data: bytes) -> bool:
    return b"'" in data and bool(_GUARD.search(data))  # one byte is found much faster


def unguarded(texts: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(texts, f"^'({_START})", r"\1", max_replacements=1)
