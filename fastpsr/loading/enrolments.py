"""Models, or templates, that are made of several recordings. Each is the mean of their vectors."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from fastpsr.engine.arrays import without_tensors
from fastpsr.engine.fields import to_text
from fastpsr.errors import InputError, counted, listed
from fastpsr.formats.opening import open_file
from fastpsr.sheets import names
from fastpsr.sheets.hints import Hints
from fastpsr.sheets.sheet import Sheet
from fastpsr.sheets.text.sheet import TextSheet
from fastpsr.trials.id_patterns import ADVICE, IdPattern
from fastpsr.trials.sides import Members, Side

Entry = tuple[str, str, list[str]]  # where it stands, a model, and some of the model's ids


class Enrolments(NamedTuple):
    """The ids of each model's recordings, in the order in which the models first appear."""

    name: str
    ids: Mapping[str, list[str]]
    paths: tuple[str, ...] = ()

    def models_of(self, side: Side, pattern: IdPattern | None) -> Side:
        assert side.vectors is not None
        every = [id_ for ids in self.ids.values() for id_ in ids]
        distinct = list(dict.fromkeys(every))
        found = dict(zip(distinct, side.positions(distinct, self.name, pattern), strict=True))
        if absent := [id_ for id_ in distinct if found[id_] < 0]:
            way = "Add them, or take them off the list"
            if len(absent) == len(distinct):
                way = f"It has {listed(side.ids[:2])}. {ADVICE if side.has_ids else 'Give --ids'}"
            raise InputError(
                f"{side.name} has no vector for {counted(len(absent), 'id')} of {self.name}: "
                f"{listed(absent, 3)}. {way}."
            )
        rows = np.array([found[id_] for id_ in every])
        starts = np.cumsum([0, *map(len, self.ids.values())])[:-1]
        means = np.empty((len(starts), side.vectors.shape[1]))
        for mean, own in zip(means, np.split(rows, starts[1:]), strict=True):
            mean[:] = side.vectors[own].mean(axis=0, dtype=np.float64)
        members = Members(side, rows, starts)
        invalid = frozenset(np.flatnonzero(np.isnan(means[:, 0])).tolist())
        return Side(self.name, list(self.ids), vectors=means, members=members, invalid=invalid)


def read_enrolments(source: Any, encoding: str | None) -> Enrolments:
    """From a mapping, a table with a column of models and one of ids, or Kaldi's spk2utt."""
    name, paths = "the enrolments", tuple[str, ...]()
    if isinstance(source, Mapping):
        entries: Iterable[Entry] = ((name, to_text(m), _as_ids(ids)) for m, ids in source.items())
    elif isinstance(source, str | os.PathLike) or hasattr(source, "__arrow_c_stream__"):
        sheet = open_file(source, Hints(encoding=encoding), name)
        name, paths, entries = sheet.name, sheet.paths, _entries(sheet)
    else:
        raise InputError(
            "the enrolments must be a path, a data frame, or a mapping from each model to its ids, "
            f"not a {type(source).__name__}."
        )
    models: dict[str, dict[str, None]] = {}
    for where, model, ids in entries:
        if not model:
            raise InputError(f"in {where}, a model has no name. Give it one.")
        if not ids or "" in ids:
            raise InputError(
                f"in {where}, model {listed([model])} lacks an id. Give each model, and then the "
                "ids of its vectors."
            )
        known = models.setdefault(model, {})
        for id_ in ids:
            if id_ in known:
                raise InputError(
                    f"in {where}, model {listed([model])} has {listed([id_])} for the second "
                    "time, which would double its weight. Remove one."
                )
            known[id_] = None
    if not models:
        raise InputError(f"there is no model in {name}. Give each model, and then its ids.")
    return Enrolments(name, {model: list(ids) for model, ids in models.items()}, paths)


def _as_ids(ids: Any) -> list[str]:
    ids = without_tensors(ids)
    is_one = isinstance(ids, str | bytes) or not isinstance(ids, Iterable)
    ids = [ids] if is_one or getattr(ids, "ndim", 1) == 0 else ids
    return ["" if id_ is None else to_text(id_) for id_ in ids]


def _entries(sheet: Sheet) -> Iterator[Entry]:
    columns = _columns(sheet)
    if isinstance(sheet, TextSheet) and columns in ([], sheet.names):  # lines of any length
        for number, line in sheet.stream.lines():
            if number > sheet.dialect.header_line and line.strip(",;\t "):
                gaps = rf"[\s,{re.escape(sheet.dialect.delimiter)}]+"
                model, *ids = (word.strip('"') for word in re.split(gaps, line.strip()))
                yield f"line {number} of {sheet.name}", model, list(filter(None, ids))
        return
    for batch, parts in sheet.scan(lambda batch: (batch, batch.texts(columns))):
        for row, (model, ids) in enumerate(zip(*(p.to_pylist() for p in parts), strict=True)):
            yield batch.locate(row), model, [id_.strip() for id_ in ids.split(",")]


def _columns(sheet: Sheet) -> list[str]:
    """The column of models and that of ids. A column of speakers serves if none is of models."""
    if not sheet.named:
        return []
    models = names.matching(names.MODEL, sheet.names) or names.matching(names.SPEAKER, sheet.names)
    ids = names.ids_of_rows([name for name in sheet.names if name not in models], ())
    if len(models) != 1 or len(ids) != 1:
        raise InputError(
            f"the header of {sheet.name} has {listed(sheet.names)}. It must have one column of "
            "models and one of ids: call them modelid and segmentid."
        )
    return [*models, *ids]
