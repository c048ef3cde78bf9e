"""Reading a model file."""

import json
from dataclasses import fields
from pathlib import Path
from typing import Any

from fastpsr.calibration.affine import AffineModel, ConditionalModel, PavModel
from fastpsr.calibration.model import FORMAT, VERSION, Convergence, Model, Training
from fastpsr.engine.files import reading
from fastpsr.errors import InputError
from fastpsr.roc.elub import Bounds
from fastpsr.rules.family import Rule
from fastpsr.support.atomic import PathLike
from fastpsr.support.checks import check_version, number
from fastpsr.trials.meaning import Conversion


def load_model(path: PathLike) -> Model:
    """Read a model that `Model.save` or `fastpsr fit` wrote."""
    with reading(path), Path(path).open("rb") as stream:
        start = stream.read(64)
        content = start + stream.read() if b"{" in start else b""  # not a huge file of scores
    try:
        document = json.loads(content)
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f"{path} is not a whole fastpsr model. `fastpsr fit -o FILE` writes one.")
    check_version(path, "model", document.get("version"), VERSION)
    try:
        return _from_entries(document)  # type: ignore[no-any-return]
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        cause = f"it has no {error}." if isinstance(error, KeyError) else error
        raise InputError(f"{path} is a damaged model: {cause} Fit it again.") from None


def _from_entries(entries: dict[str, Any]) -> Any:
    conversion = Conversion(entries["score_type"], entries["reverse"])
    common: dict[str, Any] = vars(conversion) | {"quality": tuple(map(str, entries["quality"]))}
    if entries.get("elub") is not None:
        low, high = (number(entries["elub"][end], "a bound") for end in Bounds._fields)
        common["elub"] = Bounds(low, high)
        if not low <= 0 <= high:
            raise InputError("its bounds do not lie on both sides of 0.")
    if "rule" in entries:
        record = _known(Training, entries)
        record["tau"] = number(entries["tau"], "tau")
        record["rule"] = (
            None if entries["rule"] == "pav" else Rule(entries["alpha"], entries["beta"])
        )
        for name in ("score_low", "score_high"):
            record[name] = tuple(number(value, name) for value in record.get(name, ()))
        if record["convergence"]:
            record["convergence"] = Convergence(**_known(Convergence, record["convergence"]))
        common["training"] = Training(**record)
    match entries["kind"]:
        case AffineModel.kind:
            return AffineModel(entries["weights"], entries["offset"], **common)
        case PavModel.kind:
            return PavModel(entries["knots"], entries["llrs"], **common)
        case ConditionalModel.kind:
            models = {value: _from_entries(part) for value, part in entries["models"].items()}
            return ConditionalModel(tuple(map(str, entries["by"])), models, **common)
    raise InputError(f"its kind, {entries['kind']!r}, is unknown.")


def _known(record: Any, entries: dict[str, Any]) -> dict[str, Any]:
    """The entries that a record has fields for. A later release may add notes of its own."""
    found = {field.name: entries[field.name] for field in fields(record) if field.name in entries}
    return {
        name: tuple(value) if isinstance(value, list) else value for name, value in found.items()
    }
