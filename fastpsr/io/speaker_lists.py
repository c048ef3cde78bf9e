"""The files that name the speakers, and perhaps the ids, along the sides of a matrix."""

import os
from dataclasses import replace
from typing import Any, NamedTuple

from fastpsr.engine.codes import Coded
from fastpsr.engine.fields import Field
from fastpsr.engine.files import File
from fastpsr.engine.tables import Table
from fastpsr.errors import InputError, counted, listed
from fastpsr.io.formats.matrices import MatrixSheet
from fastpsr.io.formats.text.streams import TextStream
from fastpsr.io.id_patterns import IdPattern, joined_on
from fastpsr.io.options import ReadOptions
from fastpsr.trials.matrices import check_one_set
from fastpsr.trials.speakers import SIDES


class SpeakerList(NamedTuple):
    """Each line is a speaker or, as in Kaldi's utt2spk, an id and its speaker."""

    name: str
    axis: int  # 0 for the rows
    ids: list[str] | None
    speakers: list[str]
    pattern: IdPattern | None

    def joined(self, ids: list[str], file: str) -> list[str]:
        return joined_on(self.pattern, ids, file)

    def of(self, sheets: list[MatrixSheet]) -> list[str]:
        """The speakers along the first sheet's side. The others hold the same trials."""
        wanted, *others = (self.joined(sheet.ids[self.axis], sheet.name) for sheet in sheets)
        if self.ids is None:
            if any(ids != wanted for ids in others):
                raise InputError(
                    f"{self.name} has no ids, and the matrices differ in the order of theirs. Put "
                    "the id before the speaker in each line."
                )
            self.check_length(sheets[0])
            return self.speakers
        known: dict[str, str] = {}
        for id_, speaker in zip(self.joined(self.ids, self.name), self.speakers, strict=True):
            if known.setdefault(id_, speaker) != speaker:
                raise InputError(f"{self.name} gives {listed([id_])} two speakers. Remove one.")
        if absent := [id_ for id_ in wanted if id_ not in known]:
            raise InputError(
                f"{self.name} has no line for {counted(len(absent), 'id')} of {sheets[0].name}: "
                f"{listed(absent, 3)}. Add them or, to go by position, list only the speakers."
            )
        return [known[id_] for id_ in wanted]

    def check_length(self, sheet: MatrixSheet) -> None:
        if len(self.speakers) != (size := sheet.matrices.shape[self.axis]):
            raise InputError(
                f"{self.name} has {counted(len(self.speakers), 'line')} and the matrix has "
                f"{counted(size, ('row', 'column')[self.axis])}. Give a line for each, in order."
            )


def read_lists(options: ReadOptions) -> list[SpeakerList]:
    """Those of the rows and of the columns, or none."""
    files = [options.get("row_speakers"), options.get("column_speakers")]
    if options.get("mask") is not None:  # one set, so one list will do
        files = [files[0] or files[1], files[1] or files[0]]
    if any(files) and not all(files):
        raise InputError(
            "give --row-speakers and --column-speakers together or, for one set against itself, "
            "one of them with --mask upper."
        )
    lists = [_read(path, axis, options) for axis, path in enumerate(files) if path]
    if lists and (mask := options.get("mask")):
        check_one_set(mask, "speakers", lists[0].speakers, lists[1].speakers)
    return lists


def lend_ids(lists: list[SpeakerList], sheet: MatrixSheet) -> None:
    """Scores with no ids of their own take those of the lists, which must then be in order."""
    if sheet.matrices.ids or not sheet.matrices.scores or not any(each.ids for each in lists):
        return
    for each in lists:
        if each.ids and len(set(each.ids)) < len(each.ids):
            raise InputError(
                f"{each.name} has two words in each line, and the first is no id, as it repeats. "
                "Put the id first, or write each speaker as one word."
            )
        each.check_length(sheet)
    ids = [each.ids or numbers for each, numbers in zip(lists, sheet.ids, strict=True)]
    sheet.matrices = replace(sheet.matrices, ids=ids)


def with_speakers(table: Table, lists: list[SpeakerList], sheets: list[MatrixSheet]) -> Table:
    """A table whose two ids are those of the sheets, with the speaker of each."""
    if not sheets or len(table.ids) != 2:
        raise InputError(
            "--row-speakers is for a matrix, and a key with two ids for each trial. For a list "
            "of trials, use --meta speaker=FILE."
        )
    sheets = [sheet for sheet in sheets if sheet.matrices.ids] or sheets

    def field(each: SpeakerList) -> Field:
        wanted = each.joined(sheets[0].ids[each.axis], sheets[0].name)
        known = dict(zip(wanted, each.of(sheets), strict=True))

        def coded(_: int) -> Coded:
            ids = table.fields[table.ids[each.axis]].coded
            parts = each.joined(ids.values, table.origin.label_file)
            return ids.recoded(known.get(part, "") for part in parts)

        return Field(coded)

    return replace(table, fields={**table.fields, **{SIDES[e.axis]: field(e) for e in lists}})


def _read(path: Any, axis: int, options: ReadOptions) -> SpeakerList:
    stream = TextStream(os.fspath(path), File.at(path), options.get("encoding"))
    lines = [line.split() for piece in stream.pieces() for line in piece.data.decode().splitlines()]
    lines = [line for line in lines if line]
    if {len(line) for line in lines} not in ({1}, {2}) or any("," in line[0] for line in lines):
        raise InputError(
            f"each line of {path} must be a speaker, or an id and its speaker with blanks between."
        )
    ids = [line[0] for line in lines] if len(lines[0]) == 2 else None
    return SpeakerList(stream.name, axis, ids, [line[-1] for line in lines], IdPattern.of(options))
