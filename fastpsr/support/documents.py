"""Results as JSON, CSV and plain lines, in each of which users' text stays text."""

import csv
import io
import json
import math
from typing import Any


def to_json(document: dict[str, Any]) -> str:
    """JSON has no infinity, so it becomes a string that `float` and `Number` both read."""
    return json.dumps(_strict(document), indent=2, allow_nan=False)


def to_csv(rows: list[list[Any]]) -> str:
    """A text that a spreadsheet would take for a formula gets an apostrophe before it."""

    def safe(cell: Any) -> Any:
        if not isinstance(cell, str):
            return cell
        return "'" * cell.lstrip().startswith(tuple("=+-@")) + plain(cell)

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(safe, row) for row in rows)
    return text.getvalue()


def plain(text: str) -> str:
    """Text with its control characters spelled out, so that it cannot drive a terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def _strict(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    if isinstance(value, float) and math.isinf(value):
        return "Infinity" if value > 0 else "-Infinity"
    return value
