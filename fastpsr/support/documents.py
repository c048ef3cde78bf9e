"""Results as JSON, CSV and plain text. Users' strings never act as formulas or escape codes."""

import csv
import io
import json
import math
import re
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

from fastpsr.notes.note import Note, as_entries

# Control characters, line and paragraph breaks, what reorders a line, and what XML cannot hold.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
NO_FORMULA = r"-|[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"  # a dash or a number


class Record:
    """A dataclass whose public fields are the keys of a JSON document."""

    def to_dict(self) -> dict[str, Any]:
        """What the command prints with `--json`: plain lists, dicts, numbers and texts."""
        return entries_of(self)


def entries_of(record: Any) -> dict[str, Any]:
    """A dataclass's or a named tuple's public fields, as documents."""
    names = [field.name for field in fields(record)] if is_dataclass(record) else record._fields
    entries = {name: as_document(getattr(record, name)) for name in names if name[0] != "_"}
    return entries | {"notes": as_entries(record.warnings)} if "warnings" in entries else entries


def as_document(value: Any) -> Any:
    """Any result, or part of one, as plain lists, dicts, numbers and texts."""
    if isinstance(value, Note | float):  # as the plain types, and not any class derived from them
        return str(value) if isinstance(value, str) else float(value)
    if isinstance(value, Record):
        return value.to_dict()
    if is_dataclass(value) or hasattr(value, "_fields"):
        return entries_of(value)
    if isinstance(value, Mapping):
        return {key: as_document(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_document(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


def to_json(document: dict[str, Any]) -> str:
    """JSON has no infinity, so it becomes a string that `float` and `Number` both read."""
    return json.dumps(_strict(document), indent=2, allow_nan=False)


def to_csv(rows: list[list[Any]]) -> str:
    """The rows as CSV. A cell that a spreadsheet would run as a formula gets an apostrophe."""

    def safe(cell: Any) -> Any:
        if not isinstance(cell, str):
            return cell
        first = next((c for c in cell if c.isprintable() and c != " "), " ")
        is_formula = first in "=+-@" and not re.fullmatch(NO_FORMULA, cell)
        return "'" + plain(cell) if is_formula else plain(cell)

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(safe, row) for row in rows)
    return text.getvalue()


def plain(text: str) -> str:
    """Text with its control characters spelled out, so that it cannot drive a terminal."""
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def _strict(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    if isinstance(value, float) and math.isinf(value):
        return "Infinity" if value > 0 else "-Infinity"
    return value
