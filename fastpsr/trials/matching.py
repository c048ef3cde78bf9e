"""New scores against those that a model was trained on: which system is which, and in what unit."""

import re
import shlex
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from fastpsr.errors import InputError, counted, listed, option
from fastpsr.notes.note import Note
from fastpsr.support.documents import plain
from fastpsr.trials.conversion import ScoreType
from fastpsr.trials.labels import NON_TARGET_WORDS, TARGET_WORDS
from fastpsr.trials.meaning import IN_WORDS, TITLES, Evidence, Meaning
from fastpsr.trials.scoring import Scoring, check_scoring

_PLAIN_HEADER = "(?i)sc|scores?|llrs?|array|tar|non|[0-9]*"  # which tell no system from another
# Words of a name that tell of the unit, the part of the data or the class, and not of the system.
_PLAIN_WORD = re.compile(
    r"sc|scores?|l?lrs?|ln|lg|log|likelihood|ratios?|prob(a|s|ability|abilities)?|posteriors?|at|"
    r"prior|raw|values?|data|arr(ay)?|matrix|dev|eval|test|train|val(id)?"
)
_CLASSES = {word for word in TARGET_WORDS + NON_TARGET_WORDS if word.isalpha()}


class Trained(NamedTuple):
    """What a model remembers of one of its systems."""

    name: str
    is_named: bool
    score_type: ScoreType | None  # None for raw scores
    reverse: bool
    calibrated: bool | None  # None for a model that was built by hand
    header: str
    scoring: Scoring | None
    file: str  # empty unless a file held this system alone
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
            meaning._file or "",
        )


def match_systems(
    trained: Sequence[Trained], given: Sequence[Meaning]
) -> tuple[list[int], list[Note]]:
    """For each training system, its place among the given ones; and any warnings."""
    places = by_name(trained, given)
    notes = []
    if places is None:
        places = list(range(len(given)))
        notes = check_positions(trained, given)
    for old, place in zip(trained, places, strict=True):
        new = given[place]
        notes += _check_unit(old, new) + _check_not_calibrated(old, new)
        notes += check_scoring(old.scoring, new.scoring, can_tell=bool(old.name and new.name))
    _check_extractors(trained, [given[place] for place in places])
    return places, list(dict.fromkeys(notes))


def _check_extractors(trained: Sequence[Trained], given: Sequence[Meaning]) -> None:
    """Refuse one set of vectors for two systems that had a set each in training."""
    old, new = ([s.scoring and s.scoring.vectors for s in own] for own in (trained, given))
    for a, b in combinations(range(len(old)), 2):
        if all([old[a], old[b], new[a]]) and old[a] != old[b] and new[a] == new[b]:
            raise InputError(
                f"the model's systems {listed([trained[a].name, trained[b].name])} were scored "
                "from different vectors, and here from the same. "
                "Give --embeddings for each extractor."
            )


def by_name(trained: Sequence[Trained], given: Sequence[Meaning]) -> list[int] | None:
    """Each training system's place among the given ones, by name or back end; or else None."""
    names = [each.name.casefold() if each.is_named else None for each in given]
    old, new = ([s.scoring and s.scoring.backend for s in own] for own in (trained, given))
    if any(old):  # then a plain cosine among them is known by having none
        old, new = (
            [s.scoring and (s.scoring.backend or "") for s in own] for own in (trained, given)
        )
    return _places([each.name.casefold() for each in trained], names) or _places(old, new)


def _places(wanted: Sequence[object], found: Sequence[object]) -> list[int] | None:
    are_distinct = None not in wanted and len(set(wanted)) == len(wanted)
    if are_distinct and all(found.count(each) == 1 for each in wanted):
        return [found.index(each) for each in wanted]
    return None


def check_positions(trained: Sequence[Trained], given: Sequence[Meaning]) -> list[Note]:
    """Check systems that are matched by position. Refuse an order that looks like a mistake."""
    old, new = [each.name for each in trained], [each.name for each in given]
    both = f"the training scores were {listed(old)}, and these are {listed(new)}"
    backends = [each.scoring and each.scoring.backend for each in trained]
    if len(old) != len(new) and all(backends):
        ours = [each.scoring and each.scoring.backend for each in given]
        if wrong := [each for each in backends if ours.count(each) != backends.count(each)]:
            raise InputError(
                f"the model takes {counted(len(old), 'system')}, {backends.count(wrong[0])} of "
                f"them from the back end {wrong[0]}. Give the back end of each: {listed(old)}."
            )
    if len(old) != len(new):
        fault = f"the model takes {counted(len(old), 'system')} but the scores have {len(new):,}"
        if all(old) and all(new):
            fault += f": {both}"
        fault += ". Give the systems that it was trained on, in the same order."
        if len(old) == 1:
            fault += " For a matrix of models and segments, add --matrix."
        raise InputError(fault)
    if not (all(old) and all(new)):
        return []
    _check_order(trained, given)
    are_named = all(each.is_named for each in trained) and all(each.is_named for each in given)
    if are_named and len(old) > 1 and _distinguishing_words(old) == _distinguishing_words(new):
        return []
    notes = []
    for first, second in zip(trained, given, strict=True):
        if not (names := _other_system(first, second)):
            continue
        fault = f"the training scores were {listed(names[:1])}, and these are {listed(names[1:])}"
        if not second._chosen_by:
            raise InputError(
                f"{fault}. Give the systems that the model was trained on, in their order. "
                f"If this one is meant in its place, {_how_to_name(old)}."
            )
        if first.is_named or second._chosen_by == "--score":
            notes.append(Note("other_system", trained=names[0], given=names[1]))
    return notes


def _check_order(trained: Sequence[Trained], given: Sequence[Meaning]) -> None:
    """Refuse the training systems in another order, as their names or their files' names show."""
    names = [each.name for each in trained], [each.name for each in given]
    # A column of a table has no file of its own, and an older record does not keep one.
    files = (
        [each.file or each.name for each in trained],
        [each._file or each.name for each in given],
    )
    are_named = all(each.is_named for each in trained) and all(each.is_named for each in given)
    has_moved = any(a != b and b in names[0] for a, b in zip(*names, strict=True))
    if _is_reordered(*names) or (are_named and has_moved):
        old, new = names
    elif _is_reordered(*files) and not all(each._chosen_by == "--name" for each in given):
        old, new = files
    else:
        return
    ours, theirs = _distinguishing_words(old), _distinguishing_words(new)
    way = "Give them in the same order"
    if len(set(map(tuple, ours))) == len(ours) and sorted(ours) == sorted(theirs):
        way += f", or say which is which with {_flags([names[0][ours.index(p)] for p in theirs])}"
    raise InputError(
        f"the training scores were {listed(old)}, and these are {listed(new)}, which looks like "
        f"another order. {way}. If they are in the model's order after all, "
        f"{_how_to_name(names[0])}."
    )


def _is_reordered(old: Sequence[str], new: Sequence[str]) -> bool:
    if old == new or not (all(old) and all(new)):
        return False
    old_parts, new_parts = _distinguishing_words(old), _distinguishing_words(new)
    is_alike = old_parts != new_parts and sorted(old_parts) == sorted(new_parts)
    return is_alike or sorted(old) == sorted(new)


def _other_system(trained: Trained, given: Meaning) -> list[str]:
    """The two names, if they show different systems; or else []. File names are no evidence."""
    if trained.is_named and given.is_named:
        old, now = (_own_words(name) or _words(name) for name in (trained.name, given.name))
        return [] if old == now else [trained.name, given.name]
    names = [trained.name] * trained.is_named + [trained.header]
    known = [name for name in names if _own_words(name)]
    new = given.name if given.is_named else given.header
    words = _own_words(new)
    if not (known and words) or any(words <= own or own <= words for own in map(_own_words, known)):
        return []
    return [known[0], new]


def _how_to_name(names: Sequence[str]) -> str:
    if len({name.casefold() for name in names}) < len(names):  # so they cannot serve
        return "give each system a --name of its own (in Python, load's names=)"
    return f"say so with {_flags(names)} (in Python, load's names=, or a data frame's columns)"


def _flags(names: Sequence[str]) -> str:
    return plain(" ".join(f"--name {shlex.quote(name)}" for name in names))


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", name.casefold())


def _own_words(name: str) -> set[str]:
    """Those that may name a system: 'cm', of 'dev-cm-score'. Numbers alone name none."""
    words = {word for word in _words(name) if not (_PLAIN_WORD.fullmatch(word) or word in _CLASSES)}
    return set() if all(map(str.isdecimal, words)) else words


def _distinguishing_words(names: Sequence[str]) -> list[list[str]]:
    """The words of each name that not all have: 'a' and 'b', of 'dev_a.txt' and 'dev_b.txt'."""
    words = list(map(_words, names))
    shared = set.intersection(*map(set, words))
    return [[word for word in own if word not in shared] for own in words]


def _check_unit(trained: Trained, given: Meaning) -> list[Note]:
    """Refuse a direction or a unit that is surely not that of training; if it is unsure, warn."""
    if given.reverse and not trained.reverse:
        raise InputError(
            "lower scores mean target here (--reverse), and in the training scores they did not. "
            "The model converts scores as it did in training. "
            "Leave out --reverse here, or fit the model with it."
        )
    given.check_even_odds()
    notes = []
    is_converted = trained.score_type not in (None, "llr")
    is_renamed = given.header == TITLES["llr"] and trained.header.casefold() not in ("", "llr")
    if is_converted and is_renamed and not given.evidence:
        notes.append(
            Note(
                "renamed_column",
                header=trained.header,
                option=option("score_type", trained.score_type),
            )
        )
    if given.evidence is Evidence.NONE or given.score_type == (trained.score_type or "llr"):
        return notes
    is_overruled = trained.score_type == "llr" and given.header == trained.header
    if given.evidence is Evidence.HEADER and is_overruled:  # by --score-type llr, in the fit
        return notes
    old = IN_WORDS[trained.score_type] if trained.score_type else "not known to be"
    fault = Note("other_unit", given=given.in_words(), trained=old)
    if given.score_type == "llr" and not (given.calibrated and trained.is_recorded):
        return [*notes, fault]
    if given.evidence is not Evidence.HEADER:
        raise InputError(
            f"{fault} The model converts scores as it did in training: "
            "give it scores in that unit, or fit it to these."
        )
    way = option("score_type", trained.score_type or "llr")
    fault = Note("other_unit_by_header", **fault.fields, option=way)
    if trained.is_recorded or given.header == TITLES["log10"]:
        raise InputError(str(fault))
    return [*notes, fault]


def _check_not_calibrated(trained: Trained, given: Meaning) -> list[Note]:
    """Refuse a model's LLRs in the place of raw scores, unless the user has declared their unit."""
    if not given.calibrated or trained.calibrated or given.evidence is Evidence.DECLARED:
        return []
    fault = Note("calibrated_twice")
    if trained.calibrated is None:
        return [fault]
    raise InputError(
        f"{fault} If the model is meant for these, add --score-type {given.score_type} "
        "(in Python, give that to load)."
    )
