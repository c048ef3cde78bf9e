"""LLRs in the order of a trial list, which is then the base of each table.

The ids are copied from the list as it is scanned, so nothing is sorted or held in memory.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pyarrow as pa

from fastpsr.engine import arrow
from fastpsr.errors import InputError, counted, listed
from fastpsr.loading.gather import Trials
from fastpsr.loading.layouts import are_sides
from fastpsr.loading.trial_files import TrialFile
from fastpsr.sheets import names, numerals
from fastpsr.sheets.text.sheet import TextSheet
from fastpsr.support.pipes import PathLike
from fastpsr.writing.base import meaning_of
from fastpsr.writing.records import record_batches
from fastpsr.writing.tables import write_records
from fastpsr.writing.titles import note_no_record

_NIST_IDS = "modelid", "segmentid", "side"


def as_table(trials: Trials) -> Trials:
    """The trials with the list's columns, less any old scores, which could pass for the LLRs."""
    assert trials.scored
    ids = list(trials.scored.ids)

    def retitled(base: TrialFile) -> TrialFile:
        titles = dict(base.titles)
        assert base.sheet
        if not (base.sheet.named or base.layout) and len(ids) == len(base.roles.ids):
            titles |= dict(zip(base.roles.ids, ids, strict=True))  # in place of bare numbers
        old = names.matching(names.SCORE, list(titles.values()))
        kept = {name: title for name, title in titles.items() if title not in old}
        return replace(base, titles=kept)

    return replace(trials, bases=list(map(retitled, trials.bases)))


def write_nist(trials: Trials, path: PathLike) -> None:
    """A submission to NIST's speaker recognition evaluations."""
    pairs = zip(trials.bases, trials.tables, strict=True)
    ids = [_nist_ids(base, table.ids) for base, table in pairs]
    header = [*_NIST_IDS[: len(ids[0])], "LLR"]
    records = (record.rename_columns(header) for record in _ids_and_llrs(trials, ids))
    write_records(trials, path, records, "\t")


def _nist_ids(base: TrialFile, joined: tuple[str, ...]) -> list[str]:
    """The list's columns of the model, the segment and any side: by name, or else in its order."""
    name_of = {title: name for name, title in base.titles.items()}
    used = {name_of[title] for title in joined} or set(base.roles.ids)
    columns = [name for name in base.titles if name in used]
    model, segment, side = (names.matching(each, list(name_of))[:1] for each in names.IDS)
    by_name = [name_of[title] for title in (*model, *segment, *side)]
    ids = by_name if model and segment else columns
    is_sided = len(ids) == 3 and (side or (base.sheet and are_sides(base.sheet.sample(ids[2]))))
    if not (len(ids) == 2 or is_sided) or not used <= set(ids):
        found = f"{counted(len(columns), 'column')} ({listed(columns)})" if columns else "no column"
        raise InputError(
            "--format nist names a trial by a model, a segment and perhaps a side, and "
            f"{base.name} does so by {found}. Choose the columns with --key-ids, or use "
            "--format text --order key."
        )
    return ids


def can_keep_layout(trials: Trials) -> bool:
    """Whether the scores are text with no header, and no column that the list cannot supply."""
    assert trials.scored
    if not trials.scored.sheet or trials.scored.layout == "matrix":
        return False
    sheet, ids = trials.scored.sheet.first_shard, trials.scored.roles.ids
    has_no_more = len(sheet.names) == len(ids) + 1
    are_paired = len(ids) in (0, len(trials.bases[0].roles.ids))
    return isinstance(sheet, TextSheet) and not sheet.named and has_no_more and are_paired


def write_in_layout(trials: Trials, path: PathLike) -> None:
    """Write the score file's own layout in the key's order, with LLRs in place of its scores."""
    assert trials.scored
    sheet, ids = trials.scored.sheet and trials.scored.sheet.first_shard, trials.scored.roles.ids
    if not (isinstance(sheet, TextSheet) and can_keep_layout(trials)):
        raise InputError(
            f"{trials.scored.name} cannot keep its layout in the key's order: only text with ids, "
            "a score and no header can. Use --format text or --format parquet."
        )
    note_no_record(meaning_of(trials), path)
    records = _ids_and_llrs(trials, [base.roles.ids[: len(ids)] for base in trials.bases])
    places = [ids.index(name) if name in ids else len(ids) for name in sheet.names]
    comma = sheet.writes_comma(trials.scored.roles.scores[0])

    def laid_out(record: pa.RecordBatch) -> pa.RecordBatch:
        *columns, llrs = record.columns
        columns.append(numerals.write(arrow.to_numpy(llrs), comma))
        return pa.RecordBatch.from_arrays([columns[at] for at in places], sheet.names)

    gap = sheet.dialect.delimiter or " "
    write_records(trials, path, map(laid_out, records), gap, header=False)


def _ids_and_llrs(trials: Trials, ids: Sequence[Sequence[str]]) -> Iterator[pa.RecordBatch]:
    """Those columns of each base, in that order, and then the LLRs."""
    bases = [
        replace(base, titles={name: f"id{i}" for i, name in enumerate(own)})
        for base, own in zip(trials.bases, ids, strict=True)
    ]
    for record in record_batches(replace(trials, bases=bases)):
        yield record.select(range(len(ids[0]) + 1))
