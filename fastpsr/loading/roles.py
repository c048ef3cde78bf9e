"""Which columns are the score, the label and the ids. Two possible answers are an error."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from fastpsr.engine.fields import find_name
from fastpsr.errors import InputError, NoLabels, listed
from fastpsr.loading.layouts import ASV_KEY, ASVSPOOF5_KEY, HEADERS, Look, matches, without_flags
from fastpsr.loading.options import Columns
from fastpsr.notes.note import Note
from fastpsr.sheets import names
from fastpsr.sheets.arrays import MATRIX, ArraySheet
from fastpsr.sheets.sheet import Roles, Sheet
from fastpsr.trials.meaning import EVERY_CELL

_HEADER = "If its first line names the columns, add --header"
_MOST_FUSED = 8  # of the columns that a message offers to fuse


class Need(Enum):
    """What a sheet is read for."""

    SCORES = auto()
    LABELLED_SCORES = auto()
    CLASS_SCORES = auto()  # of one class, with the score last on the line
    KEY = auto()


@dataclass(frozen=True)
class Assignment:
    """A sheet with its roles, and the names by which users know its columns."""

    sheet: Sheet
    roles: Roles
    titles: dict[str, str]  # by the sheet's own names, which may be only numbers
    layout: str = ""  # what a known layout is called, such as "Kaldi"
    ids_are_certain: bool = True  # or else they are just the columns that could be ids
    has_choices: bool = True  # --score and --label apply, as the format does not fix those
    is_chosen: bool = False  # the user named the scores' column
    systems: tuple[int, ...] = ()  # the columns of an array of scores that the user chose
    is_difference: bool = False  # the score is the first of two minus the second
    is_target: bool | None = None  # where all its trials are of one class

    def describe(self) -> str:
        """How the sheet was read, as in "scores.csv (CSV): score = 'llr', label = 'class'"."""

        def show(columns: tuple[str, ...], between: str = ", ") -> str:
            if self.sheet.named:
                return between.join(map(repr, columns))
            return f"{'columns' if len(columns) > 1 else 'column'} {between.join(columns)}"

        scores, label, ids = self.roles
        between = " minus " if self.is_difference else ", "
        picked = between.join(f"column {at + 1}" for at in self.systems)
        parts = [f"score = {picked or show(scores, between)}"] if scores else []
        if self.is_target is not None:
            parts.append("targets" if self.is_target else "non-targets")
        elif len(label) > 1:
            parts.append(f"label = {show(label, ' and ')} equal")
        elif label:
            parts.append(f"label = {show(label)}")
        if ids:
            parts.append(f"ids = {show(ids)}")
        if steps := self.sheet.stored.recorded_steps:
            parts.append(f"stored with {' '.join(steps)}")
        return f"{self.sheet.name} ({self.layout or self.sheet.form}): {', '.join(parts)}"


def assign(sheet: Sheet, need: Need, chosen: Columns, *, labels: bool = True) -> Assignment:
    """Read the roles from the format, the options, the header or the layout, in that order.

    If `labels` is false, a key needs no labels, and may give only conditions.
    """
    scores, is_difference = score_terms(sheet, chosen.scores)
    array, systems = _columns_of_array(sheet, scores)
    # With several files, an option for the others does not bind one whose format is fixed.
    is_fixed = bool(sheet.roles) or (isinstance(sheet, ArraySheet) and len(sheet.names) == 1)
    if is_fixed:
        assignment = _by_format(sheet, need, chosen)
    else:
        assignment = _by_contents(sheet, need, chosen._replace(scores=array or scores))
    roles = assignment.roles._replace(ids=()) if chosen.ids == () else assignment.roles
    _check(sheet, roles, need, labels)
    if isinstance(sheet, ArraySheet):
        _narrow(sheet, roles)
    certain = bool(roles.ids) or chosen.ids is not None or need is Need.CLASS_SCORES
    has_choices = not is_fixed or bool(systems)
    assignment = replace(
        assignment,
        roles=roles if certain else roles._replace(ids=_possible_ids(sheet, roles)),
        titles={name: assignment.titles[name] for name in sheet.names},
        ids_are_certain=certain,
        has_choices=has_choices,
        is_chosen=bool(chosen.scores),
        systems=systems,
        is_difference=is_difference and has_choices,
    )
    sheet.notes += [] if chosen.scores else _other_score_note(assignment)
    return assignment


def _by_format(sheet: Sheet, need: Need, chosen: Columns) -> Assignment:
    """A store may lack ids, and still have columns that can serve as them."""
    only = tuple(sheet.names)
    roles = sheet.roles or (Roles(label=only) if need is Need.KEY else Roles(scores=only))
    if sheet.roles and not roles.ids:
        roles = roles._replace(ids=_chosen_ids(sheet, need, chosen))
    return Assignment(sheet, roles, {name: name for name in sheet.names})


def _by_contents(sheet: Sheet, need: Need, chosen: Columns) -> Assignment:
    given = Roles(
        columns_named(sheet, chosen.scores, "--score"),
        columns_named(sheet, chosen.label, "--label"),
        _chosen_ids(sheet, need, chosen),
    )
    looks = {name: Look.of(sheet.sample(name), chosen.vocabulary) for name in sheet.names}
    looks = without_flags(looks)
    found = None if sheet.named else _by_layout(sheet, looks, need, given, chosen.system)
    if not found:
        known = _with_known_header(sheet, given, "" if need is Need.KEY else chosen.system)
        found = _by_columns(sheet, looks, need, known)
    return replace(found, roles=found.roles._replace(ids=given.ids or found.roles.ids))


def _chosen_ids(sheet: Sheet, need: Need, chosen: Columns) -> tuple[str, ...]:
    return columns_named(sheet, chosen.ids or (), "--key-ids" if need is Need.KEY else "--ids")


def _narrow(sheet: ArraySheet, roles: Roles) -> None:
    """Leave it only the arrays that have a row for each trial."""
    main = [*roles.scores, *roles.label, *roles.ids]
    if main and not sheet.roles:
        sheet.check_rows(roles.scores, [*roles.label, *roles.ids])
    sheet.narrow(main)
    if not sheet.names:
        raise InputError(
            f"{sheet.name} has no array with one value for each trial. Save each id, and the "
            "labels, as an array of its own."
        )


def _other_score_note(assignment: Assignment) -> list[Note]:
    """Warn if another column may be the score that was meant."""
    sheet, (scores, label, _) = assignment.sheet, assignment.roles
    later = [name for name in sheet.names if re.fullmatch("(llr|log10_lr)_[0-9]+", name)]
    if later and scores in (("llr",), ("log10_lr",)):
        column, rest = listed(scores), f"not {listed(later)}"
    elif assignment.layout and "quality1" in assignment.titles.values() and not label:
        column, rest = scores[0], "the numbers after it as quality measures"
    else:
        return []
    return [Note("score_column", column=column, file=sheet.name, rest=rest)]


def score_terms(sheet: Sheet, wanted: tuple[str, ...]) -> tuple[tuple[str, ...], bool]:
    """The columns of --score, and whether it is A-B: one of them minus the other."""
    if len(wanted) == 1 and not find_name(sheet.names, wanted[0]):
        for minus in re.finditer("-", wanted[0]):
            terms = wanted[0][: minus.start()].strip(), wanted[0][minus.end() :].strip()
            if all(each.isdecimal() or find_name(sheet.names, each) for each in terms):
                return terms, True
    return wanted, False


def _columns_of_array(
    sheet: Sheet, wanted: tuple[str, ...]
) -> tuple[tuple[str, ...], tuple[int, ...]]:
    """Where a file has an array of several systems, numbers choose among its columns.

    The result is that array and the columns' places, or nothing.
    """
    arrays = sheet.roles.scores if sheet.roles else sheet.names
    wide = tuple(name for name in arrays if sheet.systems_in(name) > 1)
    are_numbers = all(name.isdecimal() and name not in sheet.names for name in wanted)
    if not (wide and wanted and are_numbers):
        return (), ()
    if len(wide) > 1:
        raise InputError(
            f"--score: the numbers could be columns of any of {listed(wide)} in {sheet.name}. Name "
            f"the array as {sheet.name}:{wide[0]}, and any labels with --key."
        )
    count = sheet.systems_in(wide[0])
    if absent := [number for number in wanted if not 1 <= int(number) <= count]:
        raise InputError(f"--score: {sheet.name} has {count:,} columns, and no column {absent[0]}.")
    return wide, tuple(int(number) - 1 for number in wanted)


def columns_named(sheet: Sheet, wanted: Sequence[str], flag: str) -> tuple[str, ...]:
    found = []
    for name in wanted:
        match = find_name(sheet.names, name.lstrip("/"))
        if match is None and name.isdecimal() and 1 <= int(name) <= len(sheet.names):
            match = sheet.names[int(name) - 1]
        if match is None:
            way = "" if sheet.named or name.isdecimal() else f" {_HEADER}."
            if flag == "--score" and score_terms(sheet, (name,))[1]:
                way = " A difference of two columns cannot be one of several systems."
            raise InputError(
                f"{flag}: {sheet.name} has no column {name!r}. It has {listed(sheet.names)}.{way}"
            )
        repeat = re.compile(re.escape(match) + r" \([0-9]+\)")  # as `distinct_names` calls one
        if not name.isdecimal() and any(map(repeat.fullmatch, sheet.names)):
            raise InputError(
                f"{flag}: {sheet.name} has two columns {name!r}. Give the number of one."
            )
        found.append(match)
    if len({name in sheet.names for name in wanted if name.isdecimal()}) > 1:
        raise InputError(
            f"{flag}: the columns of {sheet.name} are called {listed(sheet.names)}, so "
            f"{listed(wanted)} could be their names or their places. Give their names."
        )
    return tuple(found)


def _with_known_header(sheet: Sheet, given: Roles, system: str) -> Roles:
    """The user's choices, and for any other role that of a header that is known as a whole."""
    spelt = {names.canonical(name): name for name in sheet.names}
    header = ASVSPOOF5_KEY if set(ASVSPOOF5_KEY.split()) <= set(spelt) else " ".join(spelt)
    score, label, ids = HEADERS.get(header, ("", "", ""))
    if system and f"{system}_score" in spelt:
        score = f"{system}_score"
    usual = (tuple(spelt[word] for word in words.split()) for words in (score, label, ids))
    return Roles(*(own or other for own, other in zip(given, usual, strict=True)))


def _by_layout(
    sheet: Sheet, looks: dict[str, Look], need: Need, given: Roles, system: str
) -> Assignment | None:
    """The least doubtful of the layouts that suit the columns, the need and the user's choices."""

    def serves(roles: Roles) -> bool:
        agrees = all(not hint or hint == role for hint, role in zip(given, roles, strict=True))
        if need is Need.KEY:
            return agrees and len(roles.label) == 1
        if need is Need.CLASS_SCORES:
            return agrees and roles.scores == (sheet.names[-1],) and not roles.label
        return agrees and bool(roles.scores) and (need is Need.SCORES or bool(roles.label))

    found = [match for match in matches(list(looks.values())) if serves(match.roles)]
    if need is Need.KEY:  # a column of ids could pass for whole-numbered scores
        found = [match for match in found if not match.roles.scores] or found
    if system == "asv":  # its key looks like a countermeasure's if the first rows are all spoofs
        found = [match for match in found if match.title == ASV_KEY] or found
    if not found:
        return None
    least = min(match.doubts for match in found)
    best = [match for match in found if match.doubts == least]
    if len({match.roles.scores for match in best}) > 1 and need is not Need.KEY:
        raise _ambiguous(sheet, "--score", [match.roles.scores[0] for match in best])
    if len({match.roles.label for match in best}) > 1 and need is not Need.SCORES:
        raise _ambiguous(sheet, "--label", [match.roles.label[0] for match in best])
    match = max(best, key=lambda match: len(match.roles.ids))
    return Assignment(
        sheet, match.roles, dict(zip(sheet.names, match.names, strict=True)), match.title
    )


def _by_columns(sheet: Sheet, looks: dict[str, Look], need: Need, given: Roles) -> Assignment:
    """By names where they are known, and otherwise by the only column that could have a role."""
    index = [name for name in sheet.names if sheet.named and names.is_index(name)]
    taken = (*index, *given.scores, *given.label, *given.ids)
    free = [name for name in sheet.names if name not in taken]
    known = free if sheet.named else []

    ids = given.ids or names.ids_among(known)
    free = [name for name in free if name not in ids]
    label = given.label or _label_column(sheet, looks, need, free)
    scores: tuple[str, ...] = ()
    if need is not Need.KEY:
        free = [name for name in free if name not in label]
        scores = given.scores or _score_column(sheet, looks, need, free)
    return Assignment(sheet, Roles(scores, label, ids), {name: name for name in sheet.names})


def _label_column(
    sheet: Sheet, looks: dict[str, Look], need: Need, free: list[str]
) -> tuple[str, ...]:
    """By a usual name, or else by its values. Several are an error only where labels are needed."""
    known = free if sheet.named else []
    subjects = tuple(name for name in known if names.canonical(name) in names.SUBJECTS)
    alike = [name for name in free if looks[name].is_label]
    if found := names.matching(names.LABEL, known):
        found = tuple(name for name in found if name in alike) or found
    elif len(subjects) == 2:
        return subjects
    elif found := names.matching(names.LIKE_LABEL, known):
        found = tuple(dict.fromkeys([*found, *alike]))
    elif sheet.named:  # a 0, a TRUE or a yes under an unknown name could be any flag
        flags = {"0", "1", "-1", "true", "false"}
        found = tuple(
            name
            for name in alike
            if looks[name].labels - flags - ({"yes", "no"} if looks[name].could_be_flag else set())
        )
    elif len(sheet.names) > 1 or need is Need.KEY:
        found = tuple(name for name in alike if looks[name].pure) or tuple(alike)
    if len(found) > 1 and need in (Need.KEY, Need.LABELLED_SCORES):
        raise _ambiguous(sheet, "--label", list(found))
    return found if len(found) == 1 else ()


def _score_column(
    sheet: Sheet, looks: dict[str, Look], need: Need, free: list[str]
) -> tuple[str, ...]:
    """By a usual name, or else the one column of numbers. A class's list may end in its score."""
    known = free if sheet.named else []
    numeric = [name for name in free if looks[name].numeric and names.canonical(name) != "fold"]
    fractional = [name for name in numeric if looks[name].fractional]
    found = list(names.matching(names.SCORE, known))
    if not found and (like := names.matching(names.LIKE_SCORE, known)):
        found = list(dict.fromkeys([*like, *fractional]))
    elif not found:
        found = numeric or list(names.matching(names.UNIT, known))  # arrays have only names
        last = sheet.names[-1]
        is_list = need is Need.CLASS_SCORES and not sheet.named and last in numeric
        if is_list and set(fractional) <= {last} and (fractional or len(numeric) <= 3):
            found = [last]
    if len(found) > 1 and need is Need.CLASS_SCORES:
        raise InputError(f"{_ambiguous(sheet, '--score', found)} {EVERY_CELL}.")
    if len(found) > 1:
        raise _ambiguous(sheet, "--score", found)
    return tuple(found)


def holds_row_numbers(sheet: Sheet, name: str) -> bool:
    return sheet.named and names.is_index(name) and all(map(str.isdecimal, sheet.sample(name)))


def _possible_ids(sheet: Sheet, roles: Roles) -> tuple[str, ...]:
    """The columns that could name a trial where none is known to. Row numbers are a last resort."""
    taken = (*roles.scores, *roles.label, "label")
    spare = [
        name for name in sheet.names if name not in taken and not sheet.field(name).is_measure()
    ]
    counters = [name for name in spare if holds_row_numbers(sheet, name)]
    return tuple(name for name in spare if name not in counters) or tuple(counters)


def _check(sheet: Sheet, roles: Roles, need: Need, labels: bool) -> None:
    if set(roles.scores) & {*roles.label, *roles.ids}:
        raise InputError(
            f"one column of {sheet.name} cannot be both the score and a label or an id."
        )
    if len(set(roles.scores)) < len(roles.scores):
        raise InputError(f"--score names a column of {sheet.name} twice. Give each once.")
    if need is Need.CLASS_SCORES and roles.label and len(set(sheet.sample(roles.label[0]))) > 1:
        raise InputError(
            f"{sheet.name} has labels of both classes. Give it as the input, not as one class."
        )
    if need is not Need.KEY and not roles.scores:
        raise InputError(
            f"found no scores in {sheet.name}, which has {sheet.contents()}. Name them with "
            "--score. Give a key as --key, and vectors as --embeddings. If its lines were split "
            "wrongly, use --delimiter."
        )
    if not labels or roles.label or need not in (Need.KEY, Need.LABELLED_SCORES):
        return
    fault = f"found no labels in {sheet.name}, which has {sheet.contents()}."
    if need is Need.KEY:
        fault += " If it lists only the target trials, add --targets-only."
    else:
        fault += " Give a key with --key, or a file for each class with --tar and --non."
        if len(sheet.names) == 1:
            fault += f" {MATRIX}."
    raise NoLabels(
        f"{fault} Name the column of labels with --label, and its values with --target and "
        "--non-target. If equal ids mean a target, give --label the two id columns."
    )


def _ambiguous(sheet: Sheet, flag: str, columns: list[str]) -> InputError:
    columns = list(dict.fromkeys(columns))
    if flag != "--score" or not sheet.named:
        fuse = ""
    elif len(columns) > _MOST_FUSED:
        fuse = f", or several to fuse them. {MATRIX}"
    else:
        fuse = f", or fuse them with --score {','.join(columns)}"
        if len(columns) == 2:
            difference = "-".join(columns[::-1])
            fuse += f". For two classes' logits, give their difference: --score {difference}"
    return InputError(
        f"the {flag[2:]} in {sheet.name} could be any of the columns {listed(columns)}; it has "
        f"{sheet.contents()}. Choose one with {flag} (in Python, load's {flag[2:]}=){fuse}."
    )
