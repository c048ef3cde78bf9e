"""The kinds of model, and reading a model file."""

import json
from dataclasses import fields
from pathlib import Path
from typing import Any

from fastpsr.calibration.affine import AffineModel
from fastpsr.calibration.conditional import ConditionalModel
from fastpsr.calibration.model import FORMAT, VERSION, Convergence, Model, Training, parameters_of
from fastpsr.calibration.pav import PavModel
from fastpsr.engine.files import reading
from fastpsr.errors import InputError
from fastpsr.roc.elub import Bounds
from fastpsr.rules.family import Rule
from fastpsr.support.atomic import PathLike
from fastpsr.support.checks import check_version, number
from fastpsr.trials.meaning import Meaning

# A kind that is listed here can be saved, loaded and applied by every command.
KINDS: dict[str, type[Model]] = {
    kind.kind: kind for kind in (AffineModel, PavModel, ConditionalModel)
}


def load_model(path: PathLike) -> Model:
    """Read a model that `Model.save` or `fastpsr fit` wrote.

    Parameters
    ----------
    path : str or path-like
        The model's JSON file.

    Returns
    -------
    Model
        Of the kind that was saved, with its bounds and the record of its training.

    Raises
    ------
    InputError
        If the file cannot be read, is no model, is damaged or is of a later format version.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     AffineModel([2.0], -1.0).save(f"{folder}/model.json")
    ...     load_model(f"{folder}/model.json").offset
    -1.0
    """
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
        return _from_entries(document)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        cause = f"it has no {error}." if isinstance(error, KeyError) else error
        raise InputError(f"{path} is a damaged model: {cause} Fit it again.") from None


def _from_entries(entries: dict[str, Any]) -> Model:
    meaning = Meaning(entries["score_type"], entries["reverse"])
    common: dict[str, Any] = {"score_type": meaning.score_type, "reverse": meaning.reverse}
    common["quality"] = tuple(map(str, entries["quality"]))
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
    if entries["kind"] not in KINDS:
        raise InputError(f"its kind, {entries['kind']!r}, is unknown.")
    kind = KINDS[entries["kind"]]
    entries = {"fallback": None} | entries  # which the first release did not write
    own = {name: entries[name] for name in parameters_of(kind)}
    if kind is ConditionalModel:
        own["by"] = tuple(map(str, own["by"]))
        own["models"] = {value: _from_entries(part) for value, part in own["models"].items()}
        own["fallback"] = None if own["fallback"] is None else _from_entries(own["fallback"])
    return kind(**own, **common)


def _known(record: Any, entries: dict[str, Any]) -> dict[str, Any]:
    """The entries that a record has fields for. A later release may add notes of its own."""
    found = {field.name: entries[field.name] for field in fields(record) if field.name in entries}
    return {
        name: tuple(value) if isinstance(value, list) else value for name, value in found.items()
    }
