"""A submission to ASVspoof 5's track 2: each trial's two subsystems' scores, and their fusion."""

from collections.abc import Iterator
from itertools import zip_longest

import pyarrow as pa
import pyarrow.compute as pc

from fastpsr.calibration.llrs import Llrs
from fastpsr.calibration.subsystems import subsystems_of
from fastpsr.engine import arrow
from fastpsr.engine.fields import find_name
from fastpsr.engine.tables import Table
from fastpsr.errors import InputError, counted, listed
from fastpsr.loading.gather import Trials
from fastpsr.sheets.names import IDS, SPEAKER, matching
from fastpsr.sheets.text.dialects import delimiter_named
from fastpsr.support.pipes import PathLike
from fastpsr.writing.base import in_step
from fastpsr.writing.outputs import format_named
from fastpsr.writing.tables import write_records

_IDS = ["spk", "filename"]
_HEADER = [*_IDS, "cm-score", "asv-score", "sasv-score"]


def is_expected(trials: Trials, llrs: Llrs, path: PathLike) -> bool:
    """Whether a tandem model fuses files of that challenge that have one subsystem each.

    In such a file's own layout, the LLRs would stand under the name of a subsystem's scores. The
    five-column file's own layout will do, unless a subsystem's scores must be negated.
    """
    base, method = trials.scored or trials.bases[0], llrs.method
    is_plain_text = format_named(path) in (None, "text") and delimiter_named(path) != ","
    is_tandem = bool(method and method.shape == "tandem")
    has_ids = bool(_named_ids(trials.tables[0]))
    lines = llrs.model._subsystems if llrs.model else []
    is_reversed = any((weights.sum() < 0) != llrs.conversion.reverse for weights in lines)
    return is_tandem and is_plain_text and has_ids and (len(base.meanings) == 1 or is_reversed)


def write_submission(trials: Trials, llrs: Llrs, path: PathLike) -> None:
    """Write the submission. The tables of `trials` must already hold the LLRs of `llrs`."""
    pairs = subsystems_of(llrs)
    if pairs is None and len(llrs.systems) > 1:
        raise InputError(
            "--format asvspoof5 needs to know which system is the speaker system and which the "
            "countermeasure. Fit with --shape tandem, or say so with --name asv --name cm."
        )
    each = zip_longest(trials.tables, pairs or ())
    parts = [_records(table, _ids(table), pair) for table, pair in each]
    write_records(trials, path, (record for part in parts for record in part), "\t")


def _named_ids(table: Table) -> list[str]:
    """The columns spk and filename, if the table has both. The join may have used only one."""
    found = [find_name(table.fields, name) for name in _IDS]
    return list(filter(None, found)) if all(found) else []


def _ids(table: Table) -> list[str]:
    """The claimed speaker and the recording: by their names, or else in their order."""
    if named := _named_ids(table):
        return named
    if len(table.ids) != 2:
        found = f"{counted(len(table.ids), 'column')} ({listed(table.ids)})"
        raise InputError(
            f"--format asvspoof5 names a trial by a speaker and a file, and {table.origin.name} "
            f"does so by {found if table.ids else 'no column'}. Choose the two with --ids."
        )
    first, second = table.ids
    is_turned = matching(IDS[1], [first]) or matching(SPEAKER, [second])
    return [second, first] if is_turned else [first, second]


def _records(table: Table, ids: list[str], pair: Table | None) -> Iterator[pa.RecordBatch]:
    """A subsystem's score that is not known is '-', as the challenge has it for a single system."""
    (dash,) = arrow.from_texts(["-"])
    fields = {name: table.fields[name] for name in ids}
    for start, stop, copies in in_step(fields, table.scores.shape[0]):
        scores = [pa.repeat(dash, stop - start)] * 2
        if pair:
            numbers = (arrow.from_numpy(each.copy()) for each in pair.scores.read(start, stop).T)
            scores = [pc.if_else(pc.is_nan(each), dash, arrow.as_text(each)) for each in numbers]
        llrs = arrow.from_numpy(table.scores.read(start, stop))
        record = pa.RecordBatch.from_arrays([*copies.values(), *scores[::-1], llrs], _HEADER)
        keep = table.kept(start, stop)
        yield record if keep is None else record.filter(arrow.from_numpy(keep))
