"""The sets of vectors that a back end is made from: to train on, to adapt to, and its cohort."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from fastpsr._types import Ints
from fastpsr.backends.base import vectors_of
from fastpsr.backends.extent import WILD, Extent, survey
from fastpsr.backends.statistics import Sample
from fastpsr.engine import arrow
from fastpsr.engine.arrays import without_tensors
from fastpsr.engine.fields import is_missing
from fastpsr.errors import InputError, counted, listed, option
from fastpsr.loading.attaching import with_listed_ids
from fastpsr.loading.options import for_each_side, names_a_column
from fastpsr.loading.side_tables import open_values
from fastpsr.loading.vector_speakers import with_speaker_pattern, with_speakers
from fastpsr.loading.vectors import check_no_unnamed_ids, invalid_rows, read_vectors
from fastpsr.notes.note import Note, warn
from fastpsr.sheets.hints import Hints
from fastpsr.support.checks import check_same_index
from fastpsr.trials.id_patterns import IdPattern
from fastpsr.trials.sides import SPEAKER, Side
from fastpsr.trials.speakers import compiled_pattern


class Labelling(NamedTuple):
    """How a set's speakers are found: the keywords of `fit_backend`."""

    speakers: Any = None
    ids: Any = None
    speaker_pattern: str | None = None
    id_pattern: str | None = None
    allow_missing: bool = False


class Read(NamedTuple):
    sample: Sample
    side: Side
    extent: Extent


def read_sample(
    source: Any, name: str, hints: Hints, labelling: Labelling | None, *, drop_invalid: bool
) -> Read:
    """Without `labelling`, all the vectors count as one speaker's."""
    side = _side(source, name, hints, labelling)
    vectors = vectors_of(side)

    def leave_out(rows: Ints, fault: str, *, of: int) -> None:
        if len(rows) and not (drop_invalid and len(rows) < of):
            raise InputError(
                f"{side.called(int(rows[0]))} {fault}. Extract it again. To go on without "
                f"{counted(len(rows), 'such vector')}, use {option('drop_invalid')}."
            )
        if len(rows):
            ids = [side.ids[row] for row in rows[:3].tolist()]
            warn(Note("invalid_vectors", n=len(rows), source=side.name, ids=ids))

    invalid = invalid_rows(vectors)
    speakers = np.zeros(len(side), np.int64)
    leave_out(invalid, "is all zeros, or has a NaN or an infinity", of=len(side))
    if labelling:
        speakers = _speaker_codes(side, allow_missing=labelling.allow_missing)
    speakers[invalid] = -1
    if not len(rows := np.flatnonzero(speakers >= 0)):
        raise InputError(f"no valid vector of {side.name} has a speaker. Check the speakers.")
    extent, is_wild = survey(sample := Sample(vectors, rows, speakers[rows]))
    if is_wild.any():
        fault = f"is over {WILD} times as far from the other vectors as is usual among them"
        leave_out(rows[is_wild], fault, of=len(rows))
        extent, _ = survey(sample := sample.only(~is_wild))
    return Read(sample, side, extent)


def _side(source: Any, name: str, hints: Hints, labelling: Labelling | None) -> Side:
    speakers, ids, speaker_pattern, id_pattern, _ = labelling or Labelling()
    speaker_column, id_column = (each if names_a_column(each) else "" for each in (speakers, ids))
    by_row = isinstance(ids, str) and not ids
    source = without_tensors(source)
    if (
        isinstance(source, np.ndarray)
        and source.dtype.kind == "f"
        and min(*source.shape, 2) > 1
        and source.ndim == 2
    ):
        side = Side.of_rows(name, len(source), source)  # which `read_vectors` would copy
    else:
        side = read_vectors(
            source, name, hints, ids=id_column, speakers=speaker_column, by_row=by_row
        )
    if not labelling:
        return side
    if getattr(getattr(speakers, "index", None), "dtype", np.dtype("O")).kind in "iu":
        check_same_index({"the vectors": source, "speakers": speakers})
    if ids is not None and not names_a_column(ids):
        side = with_listed_ids(side, ids, hints)
    elif id_column and not side.has_ids:
        raise InputError(f"--ids: {ids!r} is neither a file nor a column of {side.name}.")
    if speakers is not None and not speaker_column:
        if not by_row:
            check_no_unnamed_ids(side)
        pattern = None if id_pattern is None else IdPattern.of(id_pattern)
        tables = open_values(for_each_side(speakers), SPEAKER, "--speakers", hints)
        side = with_speakers([side, side], tables, pattern)[0]
        side = replace(side, paths=(*side.paths, *tables[0].sheet.paths))
    if speaker_pattern is not None:
        if speakers is not None:
            raise InputError("give --speakers or --speaker-pattern, and not both.")
        (side,) = with_speaker_pattern([side], compiled_pattern(speaker_pattern))
    if SPEAKER not in side.columns:
        fault = "nothing names the speakers of"
        if speakers:
            fault = f"{speakers!r} is neither a file nor a column of"
        raise InputError(
            f"{fault} {side.name}. Give --speakers a list such as utt2spk or a column's name, or "
            "use --speaker-pattern."
        )
    return side


def _speaker_codes(side: Side, *, allow_missing: bool) -> Any:
    """A number for each vector's speaker, or -1."""
    speakers = side.columns[SPEAKER]
    for row, rival in speakers.rivals.items():
        raise InputError(
            f"{speakers.source} gives {side.called(row)} the speakers "
            f"{listed([speakers.values[row].as_py(), rival])}. Keep one row for each id."
        )
    encoded = pc.dictionary_encode(speakers.values.fill_null(""))
    is_nobody = np.array([is_missing(each) for each in encoded.dictionary.to_pylist()])
    codes = arrow.to_numpy(encoded.indices).astype(np.int64)
    if len(lacking := np.flatnonzero(is_nobody[codes])):
        ids = [side.ids[row] for row in lacking[:3].tolist()]
        if not allow_missing or is_nobody.all():
            raise InputError(
                f"found {counted(len(lacking), 'vector')} with no speaker, such as {listed(ids)}. "
                f"Give their speakers or, to go on without them, use {option('allow_missing')}."
            )
        warn(Note("vectors_without_speakers", n=len(lacking), ids=ids))
        codes[lacking] = -1
    return codes
