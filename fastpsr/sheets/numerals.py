"""Numbers as people and programs write them."""

import math
import re
from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastpsr._types import Array
from fastpsr.engine import arrow, fields
from fastpsr.engine.codes import as_input
from fastpsr.errors import InputError, listed
from fastpsr.kernels import decimals
from fastpsr.sheets.spans import Spans

MISSING = fields.MISSING

_NUMBER = re.compile(r"[-+]?(([0-9]+[.,]?[0-9]*|[.,][0-9]+)([ed][-+]?[0-9]+)?|inf|infinity)")
_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")

DECIMAL = "--decimal point or --decimal comma (in Python, load's decimal=)"


def _plain(text: str) -> str:
    return text.strip().lower().replace("\N{MINUS SIGN}", "-")


def is_number(text: str) -> bool:
    """Whether the text is a number, with either decimal mark."""
    return bool(_NUMBER.fullmatch(_plain(text)))


def is_whole(text: str) -> bool:
    """Digits alone, as an id might be."""
    return text.lstrip("+-").isdigit()


def are_numbers(values: pa.Array) -> bool:
    """Whether most values are numbers. A stray word is reported later, where it matters."""
    some = arrow.taken(values, np.arange(0, len(values), len(values) // 1000 + 1))
    present = [text for text in arrow.as_text(some).to_pylist() if text.lower() not in MISSING]
    return 2 * sum(map(is_number, present)) >= len(present) > 0


def uses_comma(sample: Iterable[str], likely: bool, where: str) -> bool:
    """Whether a column's decimal mark is the comma. `likely` decides if no value has a mark."""
    numbers = [text for text in sample if is_number(text)]
    commas, points = ([text for text in numbers if mark in text] for mark in ",.")
    if commas and not likely and all(map(_THOUSANDS.fullmatch, commas)):
        raise InputError(
            f"{commas[0]!r} in {where} could have a decimal comma or a thousands separator. "
            f"Say which with {DECIMAL}, and remove any thousands separators."
        )
    return len(commas) > len(points) or (likely and not points)


def parse(array: pa.Array | Spans, comma: bool, fail: Callable[[int], str] | None) -> Array:
    """A column as floats, with NaN for missing values.

    A text that is not a number is an error at the place `fail(row)`, or without `fail` a NaN.
    """
    if isinstance(array, Spans):
        return _parse_cells(array, comma, fail)
    if pa.types.is_floating(array.type) or pa.types.is_integer(array.type):
        floats = array if array.type == pa.float32() else array.cast(pa.float64(), safe=False)
        return arrow.to_numpy(floats.fill_null(math.nan) if floats.null_count else floats)
    texts = arrow.as_text(array)
    try:  # Arrow's parser first. It takes only the usual spellings, and names no row
        if not comma:
            return arrow.to_numpy(texts.cast(pa.float64()))
        if not pc.any(pc.match_substring(texts, ".")).as_py():
            return arrow.to_numpy(pc.replace_substring(texts, ",", ".").cast(pa.float64()))
    except pa.ArrowInvalid:
        pass
    values = np.full(len(texts), np.nan)
    other_mark = "." if comma else ","
    for row, text in enumerate(texts.to_pylist()):
        if is_number(text) and other_mark not in text:
            values[row] = float(_plain(text).replace(",", ".").replace("d", "e"))
        elif fail and _plain(text) not in MISSING:
            why = "Correct it, add --header if it is a header, or choose a column with --score"
            if is_number(text):
                why = f"Its decimal mark is not the file's. Correct it, or use {DECIMAL}"
            raise InputError(f"the value {listed([text])} at {fail(row)} is not a number. {why}.")
    return values


def _parse_cells(cells: Spans, comma: bool, fail: Callable[[int], str] | None) -> Array:
    """Parse short decimals in place with a kernel, and the rest from a copy."""
    values = np.empty(cells.rows)
    if decimals.read(cells.data, cells.edges, cells.step, ord("," if comma else "."), values):
        rest = np.flatnonzero(np.isnan(values))
        locate = (lambda row: fail(int(rest[row]))) if fail else None
        values[rest] = parse(cells.texts(rest), comma, locate)
    return values


def write(values: Array, comma: bool = False) -> pa.Array:
    """The shortest texts that read back as the same floats."""
    texts = arrow.from_numpy(values).cast(pa.string())
    return pc.replace_substring(texts, ".", ",") if comma else texts


def write_many(values: Array, comma: bool) -> pa.Array:
    """The same texts in less time, once a kernel is compiled."""
    if values.dtype != np.float64:
        return write(values, comma)
    data = np.empty((len(values) + 4) * decimals.LONGEST, np.uint8)
    ends = np.empty(len(values) + 1, np.int32)
    others = decimals.write(as_input(values), ord("," if comma else "."), data, ends)
    texts = arrow.from_bytes(data, ends)
    if not others:
        return texts
    empty = np.diff(ends) == 0  # where the kernel has left a number to Arrow
    return pc.replace_with_mask(texts, arrow.from_numpy(empty), write(values[empty], comma))
