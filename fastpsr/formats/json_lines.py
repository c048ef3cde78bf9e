"""JSON Lines: an object for each trial, whose keys are the columns.

A file that is one object, such as {"a": 0.9, "b": 0.1}, is a table whose keys are ids.

The parser is Python's. Arrow's is faster, but its newer versions refuse the NaN and Infinity that
Python writes, and its older ones crash on a line that is `null`.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any, TypeVar

import pyarrow as pa

from fastpsr.engine import arrow
from fastpsr.engine.fields import to_text
from fastpsr.errors import InputError
from fastpsr.formats.base import Format, Request
from fastpsr.sheets import names
from fastpsr.sheets.numerals import is_number
from fastpsr.sheets.sheet import Batch, Sheet
from fastpsr.sheets.text.cells import is_value
from fastpsr.sheets.text.streams import Piece, TextStream

T = TypeVar("T")
Objects = dict[Any, dict[str, Any]]  # by their lines' numbers, or by their ids

_MOST_KEYS = 1024
_LARGEST_OBJECT = 16 << 20  # bytes of a file that is one object, which is parsed whole
_ROWS_AT_ONCE = 1 << 13
_NEXT_OBJECT = re.compile(rb"\}[ \t]*+[\r\n]\s*+[{#]")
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


def _recognises(request: Request) -> bool:
    """Any JSON, so that JSON of another shape gets an error about JSON and is not read as text."""
    return bool(_START.match(request.unpacked_start.translate(None, _NOT_ASCII)))


def _open(request: Request) -> Sheet:
    return JsonSheet(request.text(), is_key=request.hints.holds == "key")


class JsonSheet(Sheet):
    """Opening it takes a pass, since a key may first appear, or first have a fraction, anywhere."""

    def __init__(self, stream: TextStream, *, is_key: bool = False) -> None:
        self.name, self._stream = stream.name, stream
        if stream.start.translate(None, _NOT_ASCII).lstrip().startswith(b"["):
            raise InputError(
                f"{self.name} is a JSON array, and not JSON Lines. {_FORM}. Convert it with "
                "`jq -c '.[]'`. In pandas, use to_json(orient='records', lines=True)."
            )
        self._by_id = _by_id(stream)
        # The name of the column, where each id has a single value.
        first = _unwrapped(next(iter(self._by_id.values()))) if self._by_id else None
        is_word = isinstance(first, str | bool) and not is_number(str(first))
        self._title = "label" if is_key else "value" if is_word else "score"
        kinds: dict[str, set[type]] = {}
        with_lists = set()
        for objects in self._parts():
            columns = defaultdict(list)
            for each in objects.values():
                for key, value in each.items():
                    columns[key].append(value)
            if len(kinds.keys() | columns.keys()) > _MOST_KEYS:
                raise InputError(
                    f"{self.name} has more than {_MOST_KEYS:,} different keys, which is the limit, "
                    f"since each key is a column. {_FORM}."
                )
            for key, values in columns.items():
                if list in (found := _kinds(values)):
                    with_lists.add(key)
                    found = _kinds(list(map(_unwrapped, values)))
                kinds.setdefault(key, set()).update(found)
        for key in with_lists:  # [3] under an unfamiliar name is more likely tags than a score
            if float not in kinds[key] and not _is_title(key):
                kinds[key].add(list)
        flat = [key for key in kinds if not kinds[key] & {list, dict}]
        if not flat:
            raise InputError(f"{self.name} is JSON that holds only lists and objects. {_FORM}.")
        super().__init__(self.name, "JSON" if self._by_id else "JSON Lines", flat)
        self.carried = tuple(key for key in kinds if key not in flat)
        self.wrapped = with_lists.intersection(flat)  # columns whose numbers are written as [0.9]
        self._kinds = kinds

    def scan(self, work: Callable[[Batch], T]) -> Iterator[T]:
        """On one thread, since the parser holds Python's lock."""
        return (work(self._batch(objects)) for objects in self._parts())

    def _batch(self, objects: Objects) -> Batch:
        def column(name: str) -> pa.Array:
            values = [each.get(name) for each in objects.values()]
            if name in self.wrapped:
                values = list(map(_unwrapped, values))
            return _as_column(values, self._kinds[name])

        def locate(row: int) -> str:
            return f"{'id' if self._by_id else 'line'} {list(objects)[row]!r} of {self.name}"

        return Batch(len(objects), column, locate)

    def _parts(self) -> Iterator[Objects]:
        if not self._by_id:
            yield from map(self._objects, self._stream.pieces())
            return
        items = iter(self._by_id.items())
        while part := list(islice(items, _ROWS_AT_ONCE)):
            yield {key: {"id": key} | _as_row(value, self._title) for key, value in part}

    def _objects(self, piece: Piece) -> Objects:
        """As in text, a line may be empty or a comment."""
        objects = {}
        for number, line in enumerate(piece.data.decode().split("\n"), piece.first_line):
            if line.strip()[:1] in ("", "#"):
                continue
            try:
                objects[number] = json.loads(line)
                if not isinstance(objects[number], dict):
                    raise ValueError("it is not an object")
            except (ValueError, RecursionError) as error:
                fault = getattr(error, "msg", str(error)).removesuffix(" at")
                raise InputError(
                    f"cannot read line {number} of {self.name} as JSON Lines ({fault}). {_FORM}."
                ) from None
        return objects


def _by_id(stream: TextStream) -> dict[str, Any] | None:
    """The whole file, if it is one object in which no key is the name of a column or a class."""
    text = bytearray()
    for data in stream.parts():
        if _NEXT_OBJECT.search(data):
            return None
        text += data
        if len(text) > _LARGEST_OBJECT:
            raise InputError(
                f"{stream.name} has a JSON object of more than {_LARGEST_OBJECT >> 20} MiB, which "
                f"is the limit. Save it as CSV or as JSON Lines. {_FORM}."
            )
    repeated: list[str] = []
    try:
        whole = json.loads(text.decode(), object_pairs_hook=partial(_as_object, repeated))
    except (ValueError, RecursionError):
        return None  # the reader of lines will say where the fault is
    if not isinstance(whole, dict):
        return None
    if len(whole) <= _MOST_KEYS and any(map(_is_title, whole)):
        return None
    if repeated:
        raise InputError(f"{stream.name} has the key {repeated[0]!r} twice. Keep only one of them.")
    if any(type(value) is list and len(value) > _MOST_KEYS for value in whole.values()):
        raise InputError(
            f"{stream.name} has a list of more than {_MOST_KEYS:,} values for one id, which is the "
            f"limit. Save it as CSV or as JSON Lines. {_FORM}."
        )
    return whole


def _as_object(repeated: list[str], pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Python's parser would keep the last value of a repeated key, and so lose a trial."""
    if len(result := dict(pairs)) < len(pairs):
        repeated.append(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return result


def _is_title(key: str) -> bool:
    """Whether a key names a column or a class, as "score", "value" and "impostor" do."""
    is_class = bool(key) and is_value(key) and not is_number(key)
    return is_class or key == "value" or names.is_known(key)


def _as_row(value: Any, title: str) -> dict[str, Any]:
    """An id's value as columns. `title` is the name for a single value."""
    if isinstance(value, dict):
        return value
    if isinstance(value, list) and len(value) != 1:
        return {f"value_{number}": each for number, each in enumerate(value, 1)}
    return {title: value[0] if isinstance(value, list) else value}


def _unwrapped(value: Any) -> Any:
    """A list of one number is that number, as a model with one output gives it."""
    is_single = type(value) is list and len(value) == 1 and type(value[0]) in (int, float)
    return value[0] if is_single else value


def _kinds(values: list[Any]) -> set[type]:
    """Their types, without null's. A whole number past 64 bits is kept as text."""
    kinds = set(map(type, values)) - {type(None)}
    if int in kinds and any(type(value) is int and value.bit_length() > 63 for value in values):
        kinds.add(str)
    return kinds


def _as_column(values: list[Any], kinds: set[type]) -> pa.Array:
    """The values in the one type that suits all the `kinds`. Lists and objects stay JSON text."""
    if kinds & {list, dict}:
        return arrow.from_texts(map(json.dumps, values))
    if kinds in ({int}, {bool}):
        return pa.array(values, pa.int64() if int in kinds else pa.bool_())
    if kinds <= {int, float}:
        return pa.array([None if value is None else float(value) for value in values], pa.float64())
    texts = [None if v is None else to_text(v).encode("utf-8", "replace") for v in values]
    return pa.array(texts, pa.string())


FORMAT = Format(_recognises, _open, is_text=True)
