"""Results as strictly valid JSON."""

import json
import math
from typing import Any


def to_json(document: dict[str, Any]) -> str:
    """JSON has no infinity, so it becomes a string that `float` and `Number` both read."""
    return json.dumps(_strict(document), indent=2, allow_nan=False)


def _strict(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    if isinstance(value, float) and math.isinf(value):
        return "Infinity" if value > 0 else "-Infinity"
    return value
