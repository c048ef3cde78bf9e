"""New scores against those that a model was trained on: which system is which, and in what unit."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from fastpsr.errors import InputError, counted, listed, option
from fastpsr.trials.conversion import ScoreType
from fastpsr.trials.meaning import IN_WORDS, TITLES, Evidence, Meaning
from fastpsr.trials.scoring import Scoring, check_scoring

_BY_NAME = "Give them in the same order, or name the systems with --name, here and in the fit"
_PLAIN_HEADER = "(?i)sc|scores?|llrs?|array|tar|non|[0-9]*"  # which tell no system from another
_IN_THEIR_PLACE = "which were taken in their place. If that is right, --name says so"


class Trained(NamedTuple):
    """What a model remembers of one of its systems."""

    name: str
    is_named: bool
    score_type: ScoreType | None  # None for raw scores
    reverse: bool
    calibrated: bool
    header: str
    scoring: Scoring | None
    is_recorded: bool = True  # or else the unit is unsure, as of an old or a hand-made model

    @property
    def column(self) -> str:
        """The one to read from a table that has several."""
        is_plain = re.fullmatch(_PLAIN_HEADER, self.header)
        return self.name if self.is_named or is_plain else self.header

    @classmethod
    def of(cls, meaning: Meaning) -> "Trained":
        unit = meaning.score_type if meaning.evidence else None
        return cls(
            meaning.name,
            meaning.is_named,
            unit,
            meaning.reverse,
            meaning.calibrated,
            meaning.header,
            meaning.scoring,
        )


def match_systems(
    trained: Sequence[Trained], given: Sequence[Meaning]
) -> tuple[list[int], list[str]]:
    """For each training system, its place among the given ones; and any warnings."""
    places = by_name(trained, given)
    notes = []
    if places is None:
        places = list(range(len(given)))
        notes = check_positions(trained, given)
    for old, place in zip(trained, places, strict=True):
        new = given[place]
        notes += _check_unit(old, new)
        notes += check_scoring(old.scoring, new.scoring, can_tell=bool(old.name and new.name))
    return places, list(dict.fromkeys(notes))


def by_name(trained: Sequence[Trained], given: Sequence[Meaning]) -> list[int] | None:
    """Those places, if each training system's name is the name of one given system."""
    wanted = [each.name.casefold() for each in trained]
    names = [each.name.casefold() if each.is_named else None for each in given]
    if len(set(wanted)) == len(wanted) and all(names.count(name) == 1 for name in wanted):
        return [names.index(name) for name in wanted]
    return None


def check_positions(trained: Sequence[Trained], given: Sequence[Meaning]) -> list[str]:
    """Where names cannot tell, the order must. Refuse one that is surely wrong; else warn."""
    old, new = [each.name for each in trained], [each.name for each in given]
    both = f"the training scores were {listed(old)}, and these are {listed(new)}"
    if len(old) != len(new):
        fault = f"the model takes {counted(len(old), 'system')} but the scores have {len(new):,}"
        if all(old) and all(new):
            fault += f": {both}"
        fault += ". Give the systems that it was trained on, in the same order."
        if len(old) == 1:
            fault += " For a matrix of models and segments, add --matrix."
        raise InputError(fault)
    if old == new or not (all(old) and all(new)):
        return []
    are_named = all(each.is_named for each in trained) and all(each.is_named for each in given)
    has_moved = any(a != b and b in old for a, b in zip(old, new, strict=True))
    if sorted(old) == sorted(new) or (are_named and has_moved):
        raise InputError(f"{both}. {_BY_NAME}.")
    old_parts, new_parts = _telling_parts(old), _telling_parts(new)
    if old_parts != new_parts and sorted(old_parts) == sorted(new_parts):
        return [f"{both}, which looks like another order. {_BY_NAME}."]
    if are_named and (old_parts != new_parts or len(old) == 1):
        return [f"{both}, {_IN_THEIR_PLACE}."]
    # One system may still be told from another by the name of the column that it was read from.
    first, column = trained[0], given[0].header
    is_known = column.casefold() in (first.name.casefold(), first.header.casefold())
    is_other = not (is_known or re.fullmatch(_PLAIN_HEADER, column))
    if len(trained) == 1 and first.is_named and is_other:
        both = f"the training scores were {listed(old)}, and these are {listed([column])}"
        return [f"{both}, {_IN_THEIR_PLACE}."]
    return []


def _telling_parts(names: Sequence[str]) -> list[list[str]]:
    """The words of each name that not all have: 'a' and 'b', of 'dev_a.txt' and 'dev_b.txt'."""
    words = [re.findall(r"[^\W\d_]+|\d+", name.casefold()) for name in names]
    shared = set.intersection(*map(set, words))
    return [[word for word in own if word not in shared] for own in words]


def _check_unit(trained: Trained, given: Meaning) -> list[str]:
    """Refuse a direction or a unit that is surely not that of training; if it is unsure, warn."""
    if given.reverse and not trained.reverse:
        raise InputError(
            "lower scores mean target here (--reverse), and in the training scores they did not. "
            "The model converts scores as it was fitted to: leave that out here, or fit with it."
        )
    given.check_even_odds()
    notes = []
    if given.calibrated and not trained.calibrated:
        notes.append(
            "these scores are a model's LLRs already, and the training scores were not known to "
            "be. Give the raw scores, or no model."
        )
    is_converted = trained.score_type not in (None, "llr")
    is_renamed = given.header == TITLES["llr"] and trained.header.casefold() not in ("", "llr")
    if is_converted and is_renamed and not given.evidence:
        notes.append(
            f"the training scores were in a column {listed([trained.header])}, and these are in "
            "'llr', as `apply` calls its natural-log LLRs. If they are not those, say so with "
            f"{option('score_type', trained.score_type)}."
        )
    if given.evidence is Evidence.NONE or given.score_type == (trained.score_type or "llr"):
        return notes
    old = IN_WORDS[trained.score_type] if trained.score_type else "not known to be"
    fault = f"{given.in_words()}, and the training scores were {old}."
    if given.score_type == "llr" and not (given.calibrated and trained.is_recorded):
        return [*notes, fault]
    if given.evidence is not Evidence.HEADER:
        raise InputError(
            f"{fault} The model converts scores as it was fitted to: give it scores in that unit, "
            "or fit it to these."
        )
    fault += (
        f" If they are alike after all, add {option('score_type', trained.score_type or 'llr')}."
    )
    is_sure = trained.is_recorded or given.header == TITLES["log10"]
    if given.score_type == "log10" and is_sure:
        raise InputError(fault)
    return [*notes, fault]
