"""The files that name the speakers along the sides of a matrix."""

import os
from typing import Any

from fastpsr.engine.fields import Field
from fastpsr.engine.files import File
from fastpsr.errors import InputError, counted, listed
from fastpsr.io.formats.text.streams import TextStream
from fastpsr.io.options import ReadOptions
from fastpsr.trials.matrices import along
from fastpsr.trials.speakers import SIDES

Ids = list[list[str]]  # of the rows, and of the columns


def listed_speakers(
    orders: list[Ids], shape: tuple[int, int], options: ReadOptions
) -> dict[str, Field]:
    """The fields of the speakers that two files list, for the rows and for the columns.

    `orders` has the ids of each matrix that has any. The fields are in the first one's order.
    """
    files = [options.get("row_speakers"), options.get("column_speakers")]
    if options.get("mask") is not None:  # one set, so one list will do
        files = [files[0] or files[1], files[1] or files[0]]
    if not any(files):
        return {}
    if not all(files):
        raise InputError(
            "give --row-speakers and --column-speakers together or, for one set against itself, "
            "one of them with --mask upper."
        )
    return {
        side: along(
            _read_speakers(files[axis], [ids[axis] for ids in orders], shape, axis, options),
            shape,
            axis,
        )
        for axis, side in enumerate(SIDES)
    }


def _read_speakers(
    path: Any, orders: list[list[str]], shape: tuple[int, int], axis: int, options: ReadOptions
) -> list[str]:
    """Each line is a speaker, or as in Kaldi's utt2spk an id and its speaker."""
    stream = TextStream(os.fspath(path), File.at(path), options.get("encoding"))
    lines = [line.split() for piece in stream.pieces() for line in piece.data.decode().splitlines()]
    lines = [line for line in lines if line]
    if {len(line) for line in lines} not in ({1}, {2}) or any("," in line[0] for line in lines):
        raise InputError(
            f"each line of {path} must be a speaker, or an id and its speaker with blanks between."
        )
    if not orders or len(lines[0]) == 1:
        if any(ids != orders[0] for ids in orders):
            raise InputError(
                f"{path} has no ids, and the matrices differ in the order of theirs. Put the id "
                "before the speaker in each line."
            )
        if len(lines) != shape[axis]:
            raise InputError(
                f"{path} has {counted(len(lines), 'line')} and the matrix has "
                f"{counted(shape[axis], ('row', 'column')[axis])}. Give a line for each, in order."
            )
        if len(lines[0]) == 2 and len({name for name, _ in lines}) < len(lines):
            raise InputError(
                f"{path} has two words in each line, and the first is no id, as it repeats. Put "
                "the id first, or write each speaker as one word."
            )
        return [line[-1] for line in lines]
    ids, speakers = orders[0], dict[str, str]()
    for name, speaker in lines:
        if speakers.setdefault(name, speaker) != speaker:
            raise InputError(f"{path} gives {listed([name])} two speakers. Remove one.")
    if absent := [name for name in ids if name not in speakers]:
        raise InputError(
            f"{path} has no line for {counted(len(absent), 'id')}: {listed(absent, 3)}. Add them."
        )
    return [speakers[name] for name in ids]
