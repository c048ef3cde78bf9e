"""What must hold between the parts of one set: they are alike, and no trial is in two of them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fastpsr._types import Array, Ints
from fastpsr.engine.columns import Column, Computed, RowNumbers, pieces, width
from fastpsr.engine.fields import FEW_VALUES, TooManyValues
from fastpsr.engine.spool import Spool
from fastpsr.engine.tables import Table
from fastpsr.errors import InputError, counted, listed
from fastpsr.formats.chains import Chain
from fastpsr.formats.shards import unlike
from fastpsr.loading import joins
from fastpsr.loading.align import as_list
from fastpsr.loading.trial_files import TrialFile
from fastpsr.sheets import names
from fastpsr.sheets.coding import MOST_IDS
from fastpsr.trials.labels import Vocabulary
from fastpsr.trials.provenance import Action, Provenance


def check_weights(files: Sequence[TrialFile], tables: Sequence[Table]) -> None:
    """A column that only some files have is no condition, so its weights would be ignored."""
    pairs = zip(files, tables, strict=True)
    having = {names.WEIGHTS in table.fields: file.name for file, table in pairs}
    if len(having) > 1:
        raise InputError(
            f"{having[True]} has the column {names.WEIGHTS!r}, and {having[False]} does not. Give "
            "it to both, with ones where trials are not weighted, or to neither."
        )


def check(
    systems: Sequence[Sequence[TrialFile]],
    keys: Sequence[TrialFile | None],
    tables: Sequence[Table],
    vocabulary: Vocabulary,
) -> None:
    """Refuse shards that differ or overlap. `systems` and `keys` have an item for each table."""
    firsts = [own[0] for own in systems]
    facts = list(map(_facts, firsts, tables))
    for file, its in zip(firsts, facts, strict=True):
        for ours, theirs in zip(facts[0], its, strict=True):
            if ours != theirs:
                raise unlike(firsts[0].name, ours, file.name, theirs)
    seen = sorted({word for table in tables for word in table.labels_seen})
    vocabulary.check_two(seen, "the shards", listed(seen))
    if any(step.action is Action.EQUALIZE for step in _stored(firsts[0]).steps):
        raise InputError(
            f"{firsts[0].name} and the other shards were each equalised on their own, which is not "
            "the same as equalising the whole set. Import them without --equalize, and give that "
            "option to the command that reads them."
        )

    alike: dict[object, list[TrialFile]] = {}
    for own, key in zip(systems, keys, strict=True):
        group = [file for file in (*own, key) if file and file.layout != "embeddings"]
        if named := next((f for f in group if f.ids and all(s.has_ids for s in f.sides)), None):
            alike.setdefault((named.is_target, *named.ids), []).append(named)
    for shards in alike.values():
        _check_no_trial_twice(shards)


def _stored(file: TrialFile) -> Provenance:
    return file.sheet.stored if file.sheet else Provenance()


def _facts(file: TrialFile, table: Table) -> list[str]:
    stored = _stored(file)
    steps = tuple(step for step in stored.steps if step.action is not Action.WHERE)
    is_fused = width(table.scores) > 1
    return [
        counted(width(table.scores), "system"),
        f"the systems {listed(each.name for each in stored.systems)}" if is_fused else "",
        f"the columns {listed(sorted(set(table.fields) - {'label'}), 30) or 'none'}",
        "weights" if table.weights else "no weights",
        f"been stored with {listed(replace(stored, steps=steps).recorded_steps) or 'no option'}",
    ]


def _check_no_trial_twice(files: list[TrialFile]) -> None:
    """A job that ran twice leaves its trials in two shards. One shard may repeat its own."""
    first = files[0]
    if isinstance(first.sheet, Chain) and first.prints and len(files) == 1:
        prints: Column = first.prints
        ends = np.cumsum(first.sheet.lengths)
    elif len(files) == 1 or any(_is_split_by(name, files) for name in first.ids):
        return
    else:
        files = [as_list(file, None) if file.pairs else file for file in files]
        prints, ends = _end_to_end(files), np.cumsum([file.rows for file in files])
    try:
        joins.check_distinct(prints)
    except joins.Repeats:
        shards = Computed(partial(_shard_of, ends), (RowNumbers(0, prints.shape[:1]),))
        if not (rows := joins.find_clash(prints, shards)):
            return
        starts = np.cumsum([0, *(file.rows for file in files)])
        places = (int(starts.searchsorted(row, "right")) - 1 for row in rows)
        found = [
            files[at].examples([row - starts[at]]) for at, row in zip(places, rows, strict=True)
        ]
        raise InputError(
            f"two shards have the same trial, which would count twice: {'; '.join(found)}. Remove "
            "the copy or, if other columns tell the two apart, name all the id columns with --ids."
        ) from None


def _shard_of(ends: Ints, rows: Array) -> Array:
    return ends.searchsorted(rows, "right").astype(np.float64)


def _is_split_by(name: str, files: Sequence[TrialFile]) -> bool:
    """Whether no two files share a value of this id. A store lists those, so no trial is read."""
    seen: set[str] = set()
    for file in files:
        try:
            values = file.ids[name].coded_up_to(FEW_VALUES).values
        except TooManyValues:
            return False
        if len(seen) > MOST_IDS or not seen.isdisjoint(values):
            return False
        seen.update(values)
    return True


def _end_to_end(files: Sequence[TrialFile]) -> Column:
    """The fingerprints of all their trials."""
    spool = Spool()
    for file in files:
        if file.prints:
            parts = (part for _, part in pieces(file.prints))
        else:
            assert file.sheet
            ids = file.roles.ids
            batches = file.sheet.scan(lambda batch, ids=ids: list(map(batch.fingerprinted, ids)))  # type: ignore[misc]
            parts = (
                joins.combined([each.for_rows(each.prints) for each in own]) for own in batches
            )
        for part in parts:
            spool.append(part)
    return spool
