"""What an output calls its scores, so that their unit is not lost."""

import logging
from collections.abc import Iterable
from itertools import chain, count

import numpy as np

from fastpsr.notes.note import Note, warn
from fastpsr.sheets.names import (
    DISTANCE,
    NO_LLR,
    POSTERIORS,
    SUBSYSTEMS,
    canonical,
    matching,
    prior_named,
    unit_named,
)
from fastpsr.trials.meaning import TITLES, Meaning

_log = logging.getLogger("fastpsr")


def title_for(meaning: Meaning, old: str, others: Iterable[str], *, must_tell: bool) -> str:
    """The name under which to write scores: the old one, unless it would mislead.

    It `must_tell` any unit but natural logs where the file has no other place for that.
    """
    unit, stated = meaning.score_type, unit_named(old)
    if stated:
        misleads = stated != unit or prior_named(old) != meaning.prior
    else:
        hides_unit = unit != "llr" and (must_tell or "llr" in old.casefold())
        denies_llr = meaning.calibrated and bool(matching(NO_LLR, [old]))
        is_fusion = bool(meaning.method and meaning.method.systems > 1)
        misleads = hides_unit or denies_llr or (is_fusion and canonical(old) in SUBSYSTEMS)
    return new_title(meaning, set(others) - {old}) if misleads else old


def new_title(meaning: Meaning, taken: Iterable[str]) -> str:
    """A name for a new column of scores, which tells their unit."""
    stem, used = TITLES[meaning.score_type], {name.casefold() for name in taken}
    if meaning.scoring:  # raw cosines
        stem = "score"
    elif not meaning.evidence and matching(DISTANCE, [meaning.header]):  # which says its direction
        stem = "distance"
    elif meaning.prior:
        stem = POSTERIORS + np.format_float_positional(meaning.prior)
    titles = chain([stem], (f"{stem}_{number}" for number in count(2)))
    return next(title for title in titles if title not in used)


def note_no_record(meaning: Meaning, path: object) -> None:
    """Tell the user of a unit or a prior that an output with no names or metadata cannot record."""
    if meaning.prior not in (None, 0.5):
        warn(Note("prior_unrecorded", file=str(path), prior=meaning.prior))
    elif meaning.score_type != "llr":
        fact = "holds probabilities" if meaning.prior else "is in base 10"
        _log.info(
            f"{path} has no place to say that it {fact}. Read it with --score-type "
            f"{meaning.score_type}."
        )
