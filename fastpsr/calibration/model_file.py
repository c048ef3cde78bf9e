"""The kinds of model, and reading a model file."""

import json
import operator
from collections.abc import Callable
from dataclasses import MISSING, fields
from functools import partial
from pathlib import Path
from typing import Any

from fastpsr.calibration.affine import AffineModel
from fastpsr.calibration.conditional import ConditionalModel
from fastpsr.calibration.model import (
    FORMAT,
    VERSION,
    Convergence,
    Model,
    PlainModel,
    Training,
    parameters_of,
)
from fastpsr.calibration.pav import PavModel
from fastpsr.calibration.spline import SplineModel
from fastpsr.calibration.tandem import TandemModel
from fastpsr.engine.files import reading
from fastpsr.errors import InputError, counted
from fastpsr.notes.note import from_entries
from fastpsr.roc.elub import Bounds
from fastpsr.rules.family import Rule
from fastpsr.rules.prior import prior_log_odds
from fastpsr.support.checks import check_version, number, whole
from fastpsr.support.pipes import PathLike
from fastpsr.trials.conversion import Conversion, ScoreType
from fastpsr.trials.scoring import Scoring

_MOST_BOUND = 700  # so that the LR is a float

# A kind that is listed here can be saved, loaded and applied by every command.
KINDS: dict[str, type[Model]] = {
    kind.kind: kind for kind in (AffineModel, SplineModel, TandemModel, PavModel, ConditionalModel)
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
        If the file cannot be read, is not a model, is damaged or is of a later format version.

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
        raise InputError(
            f"{path} is not a whole fastpsr model, which `fastpsr fit -o FILE` writes. A file "
            "from `fastpsr backend` goes to --backend."
        )
    check_version(path, "model", document.get("version"), VERSION)
    try:
        if document["version"] > 1 and "elub" not in document:  # its LLRs would lose their bounds
            raise KeyError("elub")
        return _from_entries(document)
    except (
        KeyError,
        TypeError,
        ValueError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        cause = f"it has no {error}." if isinstance(error, KeyError) else error
        raise InputError(f"{path} is a damaged model: {cause} Fit it again.") from None


def _from_entries(entries: dict[str, Any]) -> Model:
    entries = {"fallback": None, "clip": None, "elub": None} | entries  # older files lack these
    common = vars(Conversion(entries["score_type"], entries["reverse"], entries["clip"])).copy()
    common["quality"] = _listed(_text, entries["quality"], "quality")
    if entries["elub"] is not None:
        low, high = (number(entries["elub"][end], "a bound") for end in Bounds._fields)
        common["elub"] = Bounds(low, high)
        if not -_MOST_BOUND <= low <= 0 <= high <= _MOST_BOUND:
            raise InputError(f"its bounds do not lie on both sides of 0, within {_MOST_BOUND}.")
    if "rule" in entries:
        common["training"] = _training(entries)
    if entries["kind"] not in KINDS:
        raise InputError(f"its kind, {entries['kind']!r}, is unknown.")
    kind = KINDS[entries["kind"]]
    own = {name: entries[name] for name in parameters_of(kind)}
    if kind is ConditionalModel:
        own["by"] = _listed(_text, own["by"], "by")
        own["models"] = {value: _part(part) for value, part in own["models"].items()}
        own["fallback"] = None if own["fallback"] is None else _part(own["fallback"])
    model = kind(**own, **common)
    _check_lengths(model)
    return model


def _part(entries: dict[str, Any]) -> PlainModel:
    if not isinstance(part := _from_entries(entries), PlainModel):
        raise InputError("one of its parts is itself conditional.")
    return part


def _training(entries: dict[str, Any]) -> Training:
    """The record of training. Unknown keys are ignored, since a later release may add some."""
    count = partial(whole, least=0)
    readers: dict[str, Callable[[Any, str], Any]] = {
        **dict.fromkeys(("tau", "objective", "regularize"), number),
        **dict.fromkeys(("n_tar", "n_non", "n_dropped", "passes"), count),
        **dict.fromkeys(("weighted", "simulated", "named", "calibrated"), _switch),
        **dict.fromkeys(
            ("warnings", "systems", "headers", "files", "steps"), partial(_listed, _text)
        ),
        **dict.fromkeys(("score_low", "score_high"), partial(_listed, number)),
        "clipped_objective": lambda value, name: None if value is None else number(value, name),
        "score_types": partial(_listed, _unit),
        "scorings": partial(_listed, lambda entries, _: Scoring.from_entries(entries)),
    }
    needed = [each.name for each in fields(Training) if each.default is MISSING]
    record = {
        name: read(entries[name], name)
        for name, read in readers.items()
        if name in entries or name in needed
    }
    record["warnings"] = from_entries(record["warnings"], entries.get("notes"))
    prior_log_odds(tau=record["tau"])  # to refuse one that is out of range
    rule = None if entries["rule"] == "pav" else Rule(entries["alpha"], entries["beta"])
    convergence = None
    if stored := entries["convergence"]:
        convergence = Convergence(*(float(stored[each.name]) for each in fields(Convergence)))
    return Training(rule=rule, convergence=convergence, **record)


def _check_lengths(model: Model) -> None:
    if model.n_systems < 1 or (model.quality and isinstance(model, PavModel)):
        raise InputError("it has more quality measures than weights for them.")
    if not (record := model.training):
        return
    inputs = model.n_systems + len(model.quality)
    low, high = record.score_low, record.score_high
    if {len(low), len(high)} not in ({0}, {inputs}) or any(map(operator.gt, low, high)):
        raise InputError(
            f"score_low and score_high must give the range of {counted(inputs, 'input')}."
        )
    for name in ("score_types", "scorings", "files"):
        if len(getattr(record, name)) not in (0, model.n_systems):
            raise InputError(f"{name} must have an entry for each system.")


def _listed(read: Callable[[Any, str], Any], values: Any, name: str) -> tuple[Any, ...]:
    if not isinstance(values, list):
        raise InputError(f"{name} must be a list.")
    return tuple(read(value, f"each of {name}") for value in values)


def _text(value: Any, name: str) -> str:
    if not isinstance(value, str):
        raise InputError(f"{name} must be a text.")
    return value


def _switch(value: Any, name: str) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"{name} must be true or false.")
    return value


def _unit(value: Any, name: str) -> ScoreType | None:
    return None if value is None else Conversion(value).score_type
