"""Which columns are the score, the label and the ids. Two possible answers are an error."""

from dataclasses import dataclass
from enum import Enum, auto

from fastpsr.errors import InputError, listed
from fastpsr.io import names
from fastpsr.io.arrays import ArraySheet
from fastpsr.io.layouts import Look, matches
from fastpsr.io.options import Options
from fastpsr.io.sheets import Roles, Sheet
from fastpsr.sources.fields import find_name


class Need(Enum):
    """What a sheet is read for."""

    SCORES = auto()
    LABELLED_SCORES = auto()
    CLASS_SCORES = auto()  # of one class, with the score last on the line
    KEY = auto()


@dataclass(frozen=True)
class Reading:
    """A sheet with its roles, and the names by which users know its columns."""

    sheet: Sheet
    roles: Roles
    titles: dict[str, str]
    layout: str = ""
    ids_are_certain: bool = True

    def describe(self, *, labels: bool) -> str:
        def show(columns: tuple[str, ...], between: str = ", ") -> str:
            if self.sheet.named:
                return between.join(map(repr, columns))
            return f"column{'s' * (len(columns) > 1)} {between.join(columns)}"

        scores, label, ids = self.roles
        parts = [f"score = {show(scores)}"] * bool(scores)
        if self.sheet.is_target is not None:
            parts.append("targets" if self.sheet.is_target else "non-targets")
        elif label and labels:
            parts.append(f"label = {show(label, ' and ')}" + " equal" * (len(label) > 1))
        parts += [f"ids = {show(ids)}"] * bool(ids)
        return f"{self.sheet.name} ({self.layout or self.sheet.form}): {', '.join(parts)}"


def assign(sheet: Sheet, need: Need, options: Options, *, labels: bool = True) -> Reading:
    """Read the roles from the format, the options, the header or the layout, in that order."""
    is_key = need is Need.KEY
    ids = options.key_ids if is_key else options.ids
    # With several files, an option for the others does not bind one whose format is fixed.
    free = sheet.roles is None and not (isinstance(sheet, ArraySheet) and len(sheet.names) == 1)
    given = Roles(
        _columns(sheet, options.score, "--score") if free and not is_key else (),
        _columns(sheet, options.label, "--label")
        if free and (is_key or options.key is None)
        else (),
        _columns(sheet, ids or (), "--key-ids" if is_key else "--ids") if free else (),
    )
    if len(given.label) > 2:
        raise InputError("--label takes one column, or two that are equal in a target trial.")
    if sheet.roles:
        reading = Reading(sheet, sheet.roles, {name: name for name in sheet.names})
    elif not free:
        only = (sheet.names[0],)
        reading = Reading(sheet, Roles(label=only) if is_key else Roles(only), {only[0]: only[0]})
    else:
        looks = {name: Look.of(sheet.sample(name), options.vocabulary) for name in sheet.names}
        found = None if sheet.named else _by_layout(sheet, looks, need, given)
        reading = found or _by_columns(sheet, looks, need, given)
    roles = reading.roles
    if ids is not None and (free or not ids):
        roles = roles._replace(ids=given.ids)
    _check(sheet, roles, need, labels)
    if isinstance(sheet, ArraySheet):
        sheet.narrow(roles)
    titles = {name: reading.titles[name] for name in sheet.names}
    return Reading(sheet, roles, titles, reading.layout, reading.ids_are_certain or ids is not None)


def _columns(sheet: Sheet, wanted: tuple[str, ...], flag: str) -> tuple[str, ...]:
    found = []
    for name in wanted:
        match = find_name(sheet.names, name.lstrip("/"))
        if match is None and name.isdecimal() and 1 <= int(name) <= len(sheet.names):
            match = sheet.names[int(name) - 1]
        if match is None:
            raise InputError(
                f"{flag}: {sheet.name} has no column {name!r}. It has {listed(sheet.names)}."
            )
        found.append(match)
    return tuple(found)


def _by_layout(sheet: Sheet, looks: dict[str, Look], need: Need, given: Roles) -> Reading | None:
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
    if not found:
        return None
    least = min(match.doubts for match in found)
    best = [match for match in found if match.doubts == least]
    if len({match.roles.scores for match in best}) > 1 and need is not Need.KEY:
        raise _ambiguous(sheet, "--score", [match.roles.scores[0] for match in best])
    if len({match.roles.label for match in best}) > 1 and need is not Need.SCORES:
        raise _ambiguous(sheet, "--label", [match.roles.label[0] for match in best])
    match = max(best, key=lambda match: len(match.roles.ids))
    return Reading(
        sheet, match.roles, dict(zip(sheet.names, match.names, strict=True)), match.title
    )


def _by_columns(sheet: Sheet, looks: dict[str, Look], need: Need, given: Roles) -> Reading:
    """By names where they are known, and otherwise by the only column that could have a role."""
    index = [name for name in sheet.names if sheet.named and names.is_index(name)]
    free = [name for name in sheet.names if name not in (*index, *sum(given, ()))]
    known = free if sheet.named else []

    label = given.label or names.matching(names.LABEL, known)
    if len(label) > 1 and not given.label:
        label = tuple(name for name in label if looks[name].is_label) or label
    subjects = tuple(name for name in known if names.canonical(name) in names.SUBJECTS)
    scores = given.scores or names.matching(names.SCORE, [n for n in known if n not in label])
    ids = given.ids or names.ids_among(known)
    free = [name for name in free if name not in (*label, *scores, *ids)]

    wants_label = need in (Need.KEY, Need.LABELLED_SCORES)
    if not label and len(subjects) == 2:
        label = subjects
    elif not label and (wants_label or not sheet.named):
        label = tuple(name for name in free if looks[name].is_label)
        label = tuple(name for name in label if looks[name].pure) or label
    if len(label) > 1 and label not in (given.label, subjects):
        if wants_label:
            raise _ambiguous(sheet, "--label", list(label))
        label = ()
    if need is Need.KEY:
        scores = ()
    elif not scores:
        numeric = [n for n in free if looks[n].numeric and not (n in label and wants_label)]
        scores = tuple(name for name in numeric if name not in label) or tuple(numeric)
        if need is Need.CLASS_SCORES and not sheet.named and sheet.names[-1] in numeric:
            last = sheet.names[-1]
            plain = looks[last].fractional or not any(looks[n].fractional for n in numeric)
            scores = (last,) if plain else tuple(numeric)
        label = tuple(name for name in label if name not in scores)
    if len(scores) > 1 and not given.scores:
        raise _ambiguous(sheet, "--score", list(scores))

    certain = bool(ids)
    if not ids and not isinstance(sheet, ArraySheet):
        ids = tuple(n for n in free if n not in (*label, *scores) and not looks[n].fractional)
    titles = {name: name for name in sheet.names}
    return Reading(sheet, Roles(scores, label, ids), titles, ids_are_certain=certain)


def _check(sheet: Sheet, roles: Roles, need: Need, labels: bool) -> None:
    if set(roles.scores) & {*roles.label, *roles.ids}:
        raise InputError(
            f"one column of {sheet.name} cannot be both the score and a label or an id."
        )
    if need is not Need.KEY and not roles.scores:
        raise InputError(
            f"found no scores in {sheet.name}, which has {_contents(sheet)}. Name them with "
            "--score, or if this is a key, give it with --key."
        )
    if not labels or roles.label or need not in (Need.KEY, Need.LABELLED_SCORES):
        return
    if getattr(sheet, "is_ndx", False):
        raise InputError(
            f"{sheet.name} is an Ndx, not a key: it lists trials but marks none as a non-target. "
            "Give the Key file."
        )
    raise InputError(
        f"found no labels in {sheet.name}, which has {_contents(sheet)}. "
        + "Give a key with --key, or a file for each class with --tar and --non. "
        * (need is not Need.KEY)
        + "Name a column of labels with --label, and their words with --target and --non-target."
    )


def _contents(sheet: Sheet) -> str:
    if sheet.named:
        return listed(sheet.names) or "no data"
    return "rows like " + listed(sheet.sample(name)[0] for name in sheet.names)


def _ambiguous(sheet: Sheet, flag: str, columns: list[str]) -> InputError:
    columns = list(dict.fromkeys(columns))
    fuse = f", or fuse them with --score {','.join(columns)}" * (flag == "--score" and sheet.named)
    return InputError(
        f"the {flag[2:]} in {sheet.name} could be any of the columns {listed(columns)}; it has "
        f"{_contents(sheet)}. Choose one with {flag} (in Python, load's {flag[2:]}=){fuse}."
    )
