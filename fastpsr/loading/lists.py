"""A sheet with a trial in each row, read in one scan."""

import re
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastpsr._types import Array, Mask
from fastpsr.engine import arrow
from fastpsr.engine.columns import Column, Computed, InMemory, as_floats, side_by_side, systems_of
from fastpsr.engine.fields import FEW_VALUES, Field, check_few, is_missing
from fastpsr.engine.spool import Spool
from fastpsr.errors import InputError
from fastpsr.loading import joins
from fastpsr.loading.meanings import meanings_in
from fastpsr.loading.roles import Assignment, holds_row_numbers
from fastpsr.loading.trial_files import TrialFile
from fastpsr.sheets import names
from fastpsr.sheets.arrays import ArraySheet
from fastpsr.sheets.coding import MOST_IDS, Fingerprinted, TextCoder, Texts, most_worth_coding
from fastpsr.sheets.sheet import Batch, Sheet
from fastpsr.trials.id_patterns import IdPattern
from fastpsr.trials.labels import BONA_FIDE_WORDS

Id = tuple[str, int | None]  # a column, and which half of its 'enrol*test' if not the whole

_LABELS = "false", "true", "spoof", ""
_ATTACK_ID = re.compile(r"(?i)(attack|spoof)([^a-z].*)?")  # bob.bio writes 'attack/print'


def read_list(
    assignment: Assignment, joined: Sequence[Id], pattern: IdPattern | None, *, needs_ids: bool
) -> TrialFile:
    """Read a list of trials. `joined` has the ids to join on.

    Coding ids makes a scan 50 % slower. So unless the caller `needs_ids`, only the joined ids are
    coded now, and the sheet codes any others if it is asked for them.
    """
    sheet, roles, titles = assignment.sheet, assignment.roles, assignment.titles
    sheet.coded_together = roles.ids
    also = roles.ids if needs_ids and not isinstance(sheet, ArraySheet) else ()
    rows, scores, labels, texts = _scan(assignment, joined, also)
    if not rows and assignment.is_target is None:
        raise InputError(f"{sheet.name} holds no trials.")
    if pattern:
        texts = [
            _parts_of(sheet, id_, own, pattern) for id_, own in zip(joined, texts, strict=True)
        ]

    fields = {name: sheet.field(name) for name in titles}
    ids = {titles[name]: fields[name] for name in roles.ids}
    conditions = {
        title: fields[name]
        for name, title in titles.items()
        if name not in (*roles.scores, *roles.ids) and (name,) != roles.label and title != "score"
        if not holds_row_numbers(sheet, name)
    }
    return TrialFile(
        sheet.name,
        assignment.describe(),
        rows,
        sheet.locate,
        scores=scores and _picked(scores, assignment),
        meanings=meanings_in(assignment),
        labels=labels,
        is_target=assignment.is_target,
        weights=sheet.weights,
        ids=ids,
        conditions=conditions,
        prints=joins.TrialIds(tuple(texts)) if joined else None,
        look_up=partial(_look_up, sheet, roles.ids, list(ids)),
        layout=assignment.layout,
        sheet=sheet,
        roles=roles,
        titles=titles,
        has_choices=assignment.has_choices,
    )


def _scan(
    assignment: Assignment, joined: Sequence[Id], also: Sequence[str]
) -> tuple[int, Column | None, Field | Column | None, list[Texts]]:
    """The number of rows, the scores, the labels and the joined ids.

    Scores and labels are read in place where the format allows, and otherwise into scratch files.
    """
    sheet, roles = assignment.sheet, assignment.roles
    label = roles.label if assignment.is_target is None else ()
    placed = [column for name in roles.scores if (column := sheet.in_place(name, scores=True))]
    placed_labels = sheet.labels_in_place(label[0]) if len(label) == 1 else None
    commas = {} if placed else {name: sheet.decimal_comma(name) for name in roles.scores}
    scans_labels = bool(label and not placed_labels)
    coders = {id_: TextCoder() for id_ in [*joined, *((name, None) for name in also)]}
    spool, words = Spool(), TextCoder()

    def work(
        batch: Batch,
    ) -> tuple[int, list[Array], Fingerprinted | None, dict[Id, Fingerprinted]]:
        return (
            batch.rows,
            [batch.numbers(name, comma, strict=True) for name, comma in commas.items()],
            _labels(sheet, batch, label) if scans_labels else None,
            {id_: _fingerprinted(batch, id_) for id_ in list(coders)},
        )

    rows = 0
    if commas or joined or scans_labels or not (placed or placed_labels):
        for count, scores, labels, parts in sheet.scan(work):
            rows += count
            if scores:
                spool.append(scores[0] if len(scores) == 1 else np.column_stack(scores))
            if labels:
                words.add(labels)
                check_few(",".join(label), words.count, FEW_VALUES)
            _code_ids(coders, parts, joined)
    else:
        rows = (placed_labels or placed[0]).shape[0]
    texts = {id_: coder.finish() for id_, coder in coders.items()}
    sheet.coded |= {name: own for (name, half), own in texts.items() if own.codes and half is None}
    return (
        rows,
        side_by_side(placed) if placed else spool if commas else None,
        Field(partial(words.finish().coded, ",".join(label))) if scans_labels else placed_labels,
        [texts[id_] for id_ in joined],
    )


def _code_ids(
    coders: dict[Id, TextCoder], parts: dict[Id, Fingerprinted], joined: Sequence[Id]
) -> None:
    """Of a column with too many ids, a join keeps the fingerprints, and nothing else is kept."""
    for id_, coder in list(coders.items()):
        coder.add(parts[id_])
        if id_ in joined:
            if coder.count > MOST_IDS:
                coder.forget_values()
        elif coder.count > most_worth_coding(coder.rows):
            del coders[id_]


def _fingerprinted(batch: Batch, id_: Id) -> Fingerprinted:
    return batch.fingerprinted(id_[0]) if id_[1] is None else Fingerprinted.of(_texts(batch, id_))


def _texts(batch: Batch, id_: Id) -> pa.Array:
    name, half = id_
    texts = arrow.as_text(batch.column(name))
    if half is None:
        return texts
    return pc.replace_substring_regex(texts, (r"\*.*", r"^[^*]*\*")[half], "", max_replacements=1)


def _parts_of(sheet: Sheet, id_: Id, ids: Texts, pattern: IdPattern) -> Texts:
    """The same column with the fingerprints of the ids' parts. The sheet keeps them as written."""

    def prints_of(values: Sequence[str]) -> Array:
        return Fingerprinted.of(arrow.from_texts(pattern.parts(values, sheet.name))).prints

    if ids.codes:
        return ids._replace(prints=InMemory(prints_of(ids.coded(id_[0], MOST_IDS).values)))
    prints = Spool()  # the ids were too many to keep, so they are read again
    for values, which in sheet.scan(lambda batch: arrow.encode(_texts(batch, id_))):
        prints.append(prints_of(values).take(which, axis=0))
    if rows := joins.find_clash(prints, Computed(joins.as_number, (ids.prints,))):
        (_, (one,)), (_, (other,)) = sheet.rows(rows, id_[:1])
        raise pattern.merges(one, other, sheet.name)
    return ids._replace(prints=prints)


def _picked(scores: Column, assignment: Assignment) -> Column:
    if assignment.systems:
        scores = systems_of(scores, assignment.systems)
    return Computed(_difference, (scores,)) if assignment.is_difference else scores


def _difference(pairs: Array) -> Array:
    with np.errstate(invalid="ignore"):  # which gives a NaN score, as is right
        return np.asarray(np.subtract(*as_floats(pairs).T, dtype=np.float64))


def _look_up(
    sheet: Sheet, ids: Sequence[str], titles: Sequence[str], rows: Sequence[int] | Array
) -> list[tuple[str, dict[str, str]]]:
    return [(at, dict(zip(titles, own, strict=True))) for at, own in sheet.rows(rows, ids)]


def _labels(sheet: Sheet, batch: Batch, columns: tuple[str, ...]) -> Fingerprinted:
    """The labels in one column, or 'true' where two ids are equal and 'false' where they are not.

    bob.bio marks an attack, which may have its victim's id, by the probe's id or by its type. Two
    empty ids say nothing, so that trial's label is empty too.
    """
    if len(columns) == 1:
        return batch.fingerprinted(columns[0])
    first, second = (arrow.as_text(batch.column(name)) for name in columns)
    codes = arrow.to_mask(pc.equal(first, second)).astype(np.int8)
    is_empty = arrow.to_numpy(pc.binary_length(first)) == 0
    codes[is_empty & (codes == _LABELS.index("true"))] = _LABELS.index("")
    for ids in (first, second):
        may_be_attack = pc.match_substring_regex(ids, "(?i)^(attack|spoof)")
        if pc.any(may_be_attack).as_py():  # which spares most files the coding
            codes[_passing(ids, _ATTACK_ID.fullmatch)] = _LABELS.index("spoof")
    for name in names.matching(names.ATTACK_TYPE, sheet.names):
        codes[_passing(batch.column(name), _names_an_attack)] = _LABELS.index("spoof")
    words = pa.DictionaryArray.from_arrays(arrow.from_numpy(codes), arrow.from_texts(_LABELS))
    return Fingerprinted.of(words)


def _passing(texts: pa.Array, test: Callable[[str], object]) -> Mask:
    values, which = arrow.encode(texts)
    return np.array([bool(test(value)) for value in values], bool).take(which)


def _names_an_attack(attack_type: str) -> bool:
    return not is_missing(attack_type) and attack_type.lower() not in BONA_FIDE_WORDS
