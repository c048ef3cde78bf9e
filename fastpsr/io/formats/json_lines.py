"""JSON Lines: an object for each trial, whose keys are the columns.

The parser is Python's. Arrow's is faster, but its newer versions refuse the NaN and Infinity that
Python writes, and its older ones crash on a line that is `null`.
"""

import json
import math
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, TypeVar

import pyarrow as pa

from fastpsr.engine.fields import to_text
from fastpsr.errors import InputError
from fastpsr.io import arrow
from fastpsr.io.formats.base import Request, Trials, opened
from fastpsr.io.formats.class_columns import table_or_column
from fastpsr.io.formats.records import record_batches
from fastpsr.io.formats.text.streams import Piece, TextStream
from fastpsr.io.sheets import Batch, Sheet
from fastpsr.support.pipes import PathLike

T = TypeVar("T")
ENDINGS = ".jsonl", ".ndjson", ".json", ".jsonl.gz", ".ndjson.gz", ".json.gz"

_MOST_KEYS = 1024
_START_BYTES = 4096
_GZIP = 16 + zlib.MAX_WBITS  # how zlib is told to expect that header
_START = re.compile(
    rb"""\s* (?: (?:\#|//|```) [^\r\n]* [\r\n] \s*+ )*+  # any remarks, and then
    ( \{ \s* "  # an object,
    | \[ \s* \{ \s* "  # an array of objects,
    | \[ [\s\[]* -?[0-9][0-9.eE+-]* \s*,\s* -?[0-9]  # or one of numbers
    )""",
    re.VERBOSE,
)
_NOT_ASCII = bytes([0, *range(128, 256)])  # a byte-order mark, and the zeros of UTF-16
_FORM = 'Each line must be one object, such as {"score": 0.9, "label": 1}'


def is_json(request: Request) -> bool:
    """Any JSON, so that what is not JSON Lines is refused as what it is."""
    with request.file.open() as stream:
        start = stream.read(_START_BYTES)
    with suppress(zlib.error):  # if it is not gzip
        start = zlib.decompressobj(_GZIP).decompress(start, _START_BYTES)
    return starts_as_json(start)


def starts_as_json(start: bytes) -> bool:
    return bool(_START.match(start[:_START_BYTES].translate(None, _NOT_ASCII)))


def open_json(request: Request) -> list[Sheet]:
    file = request.file
    stream = TextStream(file.name, file, request.options.get("encoding"))
    return [table_or_column(request, JsonSheet(stream))]


class JsonSheet(Sheet):
    """Opening it takes a pass, since a key may first appear, or first have a fraction, anywhere."""

    can_chain = True

    def __init__(self, stream: TextStream) -> None:
        self.name, self._stream = stream.name, stream
        if stream.start.translate(None, _NOT_ASCII).lstrip().startswith(b"["):
            raise InputError(
                f"{self.name} is a JSON array, and not JSON Lines. {_FORM}. `jq -c '.[]'` makes "
                "that of an array of objects. In pandas, use to_json(orient='records', lines=True)."
            )
        kinds: dict[str, set[type]] = {}
        for piece in stream.pieces():
            objects = self._objects(piece).values()
            for key in dict.fromkeys(chain.from_iterable(objects)):
                kinds.setdefault(key, set()).update(_kinds([each.get(key) for each in objects]))
            if len(kinds) > _MOST_KEYS:
                raise InputError(f"{self.name} has more than {_MOST_KEYS:,} keys. {_FORM}.")
        flat = [key for key in kinds if not kinds[key] & {list, dict}]
        if not flat:
            raise InputError(f"{self.name} is JSON that holds only lists and objects. {_FORM}.")
        super().__init__(self.name, "JSON Lines", flat)
        self.carried = tuple(key for key in kinds if key not in flat)
        self._kinds = kinds

    def scan(self, work: Callable[[Batch], T]) -> Iterator[T]:
        """On one thread, since the parser holds Python's lock."""
        return (work(self._batch(piece)) for piece in self._stream.pieces())

    def _batch(self, piece: Piece) -> Batch:
        objects = self._objects(piece)

        def column(name: str) -> pa.Array:
            return _as_column([each.get(name) for each in objects.values()], self._kinds[name])

        return Batch(len(objects), column, lambda row: f"line {list(objects)[row]} of {self.name}")

    def _objects(self, piece: Piece) -> dict[int, dict[str, Any]]:
        """By their lines' numbers. As in text, a line may be empty or a comment."""
        objects = {}
        for number, line in enumerate(piece.data.decode().split("\n"), piece.first_line):
            if line.strip()[:1] in ("", "#"):
                continue
            try:
                objects[number] = json.loads(line)
                if not isinstance(objects[number], dict):
                    raise ValueError("it is no object")
            except (ValueError, RecursionError) as error:
                fault = getattr(error, "msg", str(error)).removesuffix(" at")
                raise InputError(
                    f"cannot read line {number} of {self.name} as JSON Lines ({fault}). {_FORM}."
                ) from None
        return objects


def _kinds(values: list[Any]) -> set[type]:
    """Their types, without null's. A whole number past 64 bits is kept as text."""
    kinds = set(map(type, values)) - {type(None)}
    if int in kinds and any(type(value) is int and value.bit_length() > 63 for value in values):
        kinds.add(str)
    return kinds


def _as_column(values: list[Any], kinds: set[type]) -> pa.Array:
    """Of one type for the whole file. Lists and objects are given as JSON."""
    if kinds & {list, dict}:
        return arrow.from_texts(map(json.dumps, values))
    if kinds in ({int}, {bool}):
        return pa.array(values, pa.int64() if int in kinds else pa.bool_())
    if kinds <= {int, float}:
        return pa.array([None if value is None else float(value) for value in values], pa.float64())
    texts = [None if v is None else to_text(v).encode("utf-8", "replace") for v in values]
    return pa.array(texts, pa.string())


def rewrite_json(trials: Trials, path: PathLike) -> None:
    """JSON has no NaN, so that is null. Infinity is written as Python writes it."""
    carried = trials.carried

    def line(row: dict[str, Any]) -> str:
        row |= {key: json.loads(row[key]) for key in carried if isinstance(row[key], str)}
        known = {k: None if isinstance(v, float) and math.isnan(v) else v for k, v in row.items()}
        return json.dumps(known, ensure_ascii=False) + "\n"

    with opened(trials, path) as stream:
        for record in record_batches(trials, carry=True):
            stream.write("".join(map(line, record.to_pylist())).encode("utf-8", "replace"))
